import imagecodecs
import numpy as np
import pytest

import wellscope as ws

PIXELS = np.arange(80, dtype=np.uint8).reshape(8, 10)


@pytest.mark.parametrize(
    ("name", "encode", "tolerance"), [("a.png", imagecodecs.png_encode, 0), ("a.JPG", imagecodecs.jpeg8_encode, 4)]
)
def test_pixels_round_trip(tmp_path, name, encode, tolerance):
    (tmp_path / name).write_bytes(encode(PIXELS))
    np.testing.assert_allclose(ws.open_screen(tmp_path).fields[0].read()[0, 0], PIXELS.astype(int), atol=tolerance)
