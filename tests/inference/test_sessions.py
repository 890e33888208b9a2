from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np

from wellscope.inference.sessions import load_predictor


def test_predictor_accepts_strided_planes_from_concurrent_threads():
    predictor = load_predictor(files("wellscope.segment").joinpath("nuclei.onnx").read_bytes())
    planes = np.random.default_rng(0).random((4, 32, 96), np.float32)[..., ::2]
    with ThreadPoolExecutor(4) as executor:
        outputs = np.stack(list(executor.map(predictor, planes)))
    assert outputs.shape == (4, 3, 32, 48)
    np.testing.assert_array_equal(outputs, [predictor(plane.copy()) for plane in planes])
