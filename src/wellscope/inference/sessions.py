"""ONNX models as functions of arrays."""

from collections.abc import Callable

import numpy as np

from wellscope.core.arrays import Array

type Predictor = Callable[[Array], Array]
"""Maps a (Y, X) float32 plane to (C, Y, X) float32 outputs."""


def load_predictor(model_bytes: bytes) -> Predictor:
    """Return the predictor of the serialized ONNX model `model_bytes`, which maps (1, 1, Y, X) to (1, C, Y, X).

    Each call of the predictor runs on one CPU thread, and several threads may call it concurrently.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # A memory pattern is cached for each input shape, so the arena would grow with each new tile shape.
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(model_bytes, options, providers=["CPUExecutionProvider"])
    input_name = session.get_inputs()[0].name

    def predict(plane: Array) -> Array:
        (batch_output,) = session.run(None, {input_name: np.ascontiguousarray(plane[None, None])})
        return np.asarray(batch_output[0])

    return predict
