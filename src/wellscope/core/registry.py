"""Explicit maps from public names to objects that are imported on first use."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import cast


class Registry[Value](Mapping[str, Value]):
    """Maps each name to the object at a `package.module:attribute` path. Listing the names imports nothing.

    >>> registry = Registry({"square root": "math:sqrt"})
    >>> list(registry), registry["square root"](9)
    (['square root'], 3.0)
    """

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = dict(paths)

    def __getitem__(self, name: str) -> Value:
        return cast(Value, resolve_name(self._paths[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
