import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from image_fixtures import encode_c01, encode_dib

import wellscope as ws
from wellscope.errors import InputError


@pytest.mark.parametrize(("extension", "encode"), [("C01", encode_c01), ("DIB", encode_dib)])
@given(pixels=arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_pixels_and_pixel_size_round_trip(tmp_path, extension, encode, pixels):
    (tmp_path / f"p_B03f00d0.{extension}").write_bytes(encode(pixels))
    (field,) = ws.open_screen(tmp_path).fields
    np.testing.assert_array_equal(field.read()[0, 0], pixels, strict=True)
    assert field.pixel_size == 0.5


def test_oversized_header_is_rejected(tmp_path):
    (tmp_path / "p_B03f00d0.C01").write_bytes(encode_c01(np.ones((1, 1)), declared_shape=(10**6, 10**6)))
    with pytest.raises(InputError, match="limit"):
        ws.open_screen(tmp_path)


@pytest.mark.parametrize("extension", ["dib", "c01"])
def test_real_pixels_match_reference_decoder(data_directory, extension):
    directory = data_directory / "images/vendor-cellomics"
    (field,) = ws.open_screen(directory / extension).fields
    reference_fields = {reference.key: reference for reference in ws.open_screen(directory / "decoded").fields}
    np.testing.assert_array_equal(field.read()[0], reference_fields[field.key].read()[0])
