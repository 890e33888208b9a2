"""The registry of image formats."""

from wellscope.core.registry import Registry
from wellscope.readers.images.planes import Codec

CODECS = Registry[Codec](
    {
        "cellomics": "wellscope.readers.images.codecs.cellomics:CODEC",
        "leica": "wellscope.readers.images.codecs.leica:CODEC",
        "ngff": "wellscope.readers.images.codecs.ngff:CODEC",
        "nikon": "wellscope.readers.images.codecs.nikon:CODEC",
        "png_jpeg": "wellscope.readers.images.codecs.png_jpeg:CODEC",
        "scanr": "wellscope.readers.images.codecs.scanr:CODEC",
        "tiff": "wellscope.readers.images.codecs.tiff:CODEC",
        "zeiss": "wellscope.readers.images.codecs.zeiss:CODEC",
    }
)

IMAGE_EXTENSIONS = {
    "tif": "tiff",
    "tiff": "tiff",
    "png": "png_jpeg",
    "jpg": "png_jpeg",
    "jpeg": "png_jpeg",
    "c01": "cellomics",
    "dib": "cellomics",
    "nd2": "nikon",
    "czi": "zeiss",
    "lif": "leica",
    "zarr": "ngff",
}
"""The key of `CODECS` for each lowercase file extension."""


def get_extension(path: str) -> str:
    """Return the text after the last period of `path`, in lowercase, or all of `path` if it has no period.

    >>> get_extension("plate/B03.ome.TIF")
    'tif'
    """
    return path.rpartition(".")[2].lower()


def get_codec(extension: str) -> Codec:
    """Return the codec for `extension`, a key of `IMAGE_EXTENSIONS`. Its library is imported on first use."""
    return CODECS[IMAGE_EXTENSIONS[extension]]
