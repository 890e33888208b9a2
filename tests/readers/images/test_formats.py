import pytest

from wellscope.readers.images.formats import CODECS, IMAGE_EXTENSIONS
from wellscope.readers.images.planes import Codec


@pytest.mark.parametrize("name", CODECS)
def test_registered_codec_resolves(name):
    assert isinstance(CODECS[name], Codec)


def test_every_extension_has_registered_codec():
    assert set(IMAGE_EXTENSIONS.values()) <= set(CODECS)
