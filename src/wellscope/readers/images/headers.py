"""Reading the headers of an acquisition's files, with as few reads as possible."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from wellscope.errors import FieldError
from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord
from wellscope.readers.images.formats import CODECS, get_codec, get_extension
from wellscope.readers.images.planes import Codec, ImageHeader, PlaneIndex, wrap_read_errors
from wellscope.readers.locations import join_path

_SAMPLE_SIZE = 5
"""The minimum number of headers that are read for each channel of a plate."""
_MAX_PLANE_TYPE_COUNT = 2
"""With more combinations of shape and dtype in a sample, every header of the channel is read."""

type HeaderResult = list[ImageHeader] | FieldError
"""The header of each image in a file, or the reason that the file is unreadable."""


class HeaderReader:
    """Reads the headers of the files of `acquisition` under `root`. `page_axis` is a value of `input.pages`."""

    def __init__(self, root: str, acquisition: AcquisitionIndex, page_axis: str) -> None:
        self._root = root
        self._acquisition = acquisition
        self._page_axis = page_axis
        self._codecs: dict[str, Codec] = {}

    def get_codec(self, path: str) -> Codec:
        """Return the codec that the acquisition specifies, or else the codec for the extension of `path`."""
        extension = get_extension(path)
        if extension not in self._codecs:
            codec_name = self._acquisition.codec_name
            self._codecs[extension] = CODECS[codec_name] if codec_name else get_codec(extension)
        return self._codecs[extension]

    def iterate_headers(self) -> Iterator[tuple[ImageFileRecord, HeaderResult]]:
        """Yield each record with its headers. A plate's single-plane files of one channel share a sampled header."""
        for records in self._group_records():
            stride = max(1, len(records) // _SAMPLE_SIZE)
            sample = {record: self._read_headers(record) for record in records[::stride]}
            shared_headers = None if self._acquisition.page_indices else _find_modal_headers(sample.values())
            for record in records:
                yield record, shared_headers or sample.get(record) or self._read_headers(record)

    def _group_records(self) -> Iterable[list[ImageFileRecord]]:
        groups: dict[tuple[str, ...], list[ImageFileRecord]] = defaultdict(list)
        for record in self._acquisition.records:
            # Images without wells may each have a different size.
            image_name = "" if self._acquisition.has_wells else record.well
            file_type = record.path[-3:].lower()
            groups[record.plate, image_name, record.channel, file_type].append(record)
        return groups.values()

    def _read_headers(self, record: ImageFileRecord) -> HeaderResult:
        path = join_path(self._root, record.path)
        page_index = self._acquisition.page_indices.get(record)
        try:
            with wrap_read_errors(path):
                headers = self.get_codec(path).read_headers(path, self._page_axis)
                if page_index is None:
                    return headers
                address = list(headers[0].addresses.values())[page_index]
                return [replace(headers[0], addresses={PlaneIndex(): address}, has_unnamed_axes=False)]
        except FieldError as error:
            return error


def _find_modal_headers(sample: Iterable[HeaderResult]) -> list[ImageHeader] | None:
    """Return the headers of the commonest shape and dtype, or None unless `sample` is of similar single planes."""
    readable = [headers for headers in sample if isinstance(headers, list)]
    if not readable or not all(len(headers) == len(headers[0].addresses) == 1 for headers in readable):
        return None
    plane_types = [(headers[0].shape, headers[0].dtype) for headers in readable]
    counts = Counter(plane_types)
    if len(counts) > _MAX_PLANE_TYPE_COUNT:
        return None
    modal_type, _ = counts.most_common(1)[0]
    return readable[plane_types.index(modal_type)]
