"""Streaming access to XML index files, ignoring namespaces."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from wellscope.errors import InputError
from wellscope.readers.locations import open_binary

MAX_XML_BYTES = 2_000_000_000


def strip_namespace(name: str) -> str:
    """Return the local part of the tag or attribute `name`.

    >>> strip_namespace("{HarmonyV7}Image")
    'Image'
    """
    return name.rpartition("}")[2]


def iterate_elements(path: str, *tags: str) -> Iterator[tuple[str, Element]]:
    """Yield the local tag and the element for each element of `path` that has one of `tags`, in order of closing.

    Each element is cleared afterwards, to bound memory. A file over `MAX_XML_BYTES` raises `InputError`.
    """
    with open_binary(path) as file:
        if file.seek(0, io.SEEK_END) > MAX_XML_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_XML_BYTES // 10**9} GB. Export fewer wells.")
        file.seek(0)
        for _, element in iterparse(file):
            if element.tag.endswith(tags) and (tag := strip_namespace(element.tag)) in tags:
                yield tag, element
                element.clear()


def get_properties(element: Element) -> dict[str, str]:
    """Return the attributes of `element` and the stripped text of its children, by local name."""
    properties = {strip_namespace(name): value for name, value in element.attrib.items()}
    for child in element:
        # `strip_namespace` is inlined: a plate's index has millions of these elements.
        properties[child.tag.rpartition("}")[2]] = (child.text or "").strip()
    return properties
