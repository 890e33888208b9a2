"""The settings of one named object set: `objects.NAME.*`."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from wellscope.core.settings import BaseSettings, Names
from wellscope.errors import SettingsError, format_list, suggest_name
from wellscope.measure.families import resolve_families

METHODS = ("network", "threshold", "spots", "ring", "file")
CALLABLE_METHOD = "callable"
"""What a Python function is saved as."""
_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_RESERVED_NAMES = ("image", "metadata", "class")
_MAX_OBJECT_SETS = 32
_Function = Annotated[Callable[..., Any], PlainSerializer(lambda _: CALLABLE_METHOD, when_used="json")]


class ObjectSettings(BaseSettings):
    """A set of objects to add to the assay, or changes to one of the assay's own sets."""

    method: Literal["network", "threshold", "spots", "ring", "file", "callable"] | _Function | None = None
    """network, threshold, spots, ring or file. In Python, also a function from the channels' arrays to labels."""
    channels: Names = ()
    """The channels to segment. Several are averaged; a function gets each as an argument."""
    parent: str | None = None
    """The set that contains these objects, or that a ring surrounds. It gets their count, sums and means.
    Default: none, and the field gets their count and sums."""
    diameter: Annotated[float, Field(ge=1, le=2000)] | None = None
    """Of a typical object, in pixels. Default: estimated."""
    min_diameter: NonNegativeFloat | None = None
    """Exclude objects whose equivalent diameter, in pixels, is smaller."""
    max_diameter: PositiveFloat | None = None
    """Exclude objects whose equivalent diameter, in pixels, is larger."""
    min_intensity: float | None = None
    """Exclude objects whose mean intensity in `channels`, in camera counts, is lower."""
    max_intensity: float | None = None
    """Exclude objects whose mean intensity in `channels`, in camera counts, is higher."""
    threshold: float | None = None
    """For `threshold`: a fixed intensity in camera counts. Default: worked out from a sample of the screen.
    For `spots`: as `spots.threshold`."""
    width: Annotated[float, Field(ge=1, le=500)] | None = None
    """For `ring`: in pixels. Default: a quarter of the parent's typical diameter, and at least 3."""
    directory: str | None = None
    """For `file`: a directory of label images, named as the images are."""
    features: Names | None = None
    """What is measured on each object, in every channel. Default: `basic`."""

    @field_validator("method", mode="wrap")
    @classmethod
    def _validate_method(cls, method: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(method, str):
            method = method.lower()
        if method is not None and not callable(method) and method not in (*METHODS, CALLABLE_METHOD):
            raise ValueError(f"There is no such method. {suggest_name(str(method), METHODS)}")
        return handler(method)

    @field_validator("features")
    @classmethod
    def _validate_features(cls, features: tuple[str, ...] | None) -> tuple[str, ...] | None:
        resolve_families(features or ())
        return features

    @property
    def method_name(self) -> str | None:
        """The method as text. A `directory` without a method means `file`."""
        if callable(self.method):
            return CALLABLE_METHOD
        return self.method or ("file" if self.directory else None)


def validate_object_name(name: str, all_names: Iterable[str]) -> None:
    """Raise `SettingsError` unless `name` can name a file and columns, and differs from the rest of `all_names`."""
    if not _NAME_PATTERN.fullmatch(name) or name.lower() in _RESERVED_NAMES:
        raise SettingsError(
            f"objects: '{name}' cannot name a set. Use up to 40 letters, digits and underscores, starting with a"
            " letter, and not Image, Metadata or Class."
        )
    if len(same_names := [other for other in all_names if other.lower() == name.lower()]) > 1:
        raise SettingsError(f"objects: {format_list(same_names)} differ only in letter case. Use one spelling.")


def validate_object_settings(objects: Mapping[str, ObjectSettings]) -> None:
    """Raise `SettingsError` for an invalid name, crossed limits, or a key that the set's method does not read."""
    if len(objects) > _MAX_OBJECT_SETS:
        raise SettingsError(f"objects has {len(objects)} sets; the limit is {_MAX_OBJECT_SETS}. Remove some.")
    for name, settings in objects.items():
        validate_object_name(name, objects)
        for quantity, low, high in (
            ("diameter", settings.min_diameter, settings.max_diameter),
            ("intensity", settings.min_intensity, settings.max_intensity),
        ):
            if low is not None and high is not None and low > high:
                raise SettingsError(
                    f"objects.{name}.min_{quantity} ({low:g}) exceeds max_{quantity} ({high:g}). Swap or change them."
                )
        if settings.method_name:
            _validate_method_keys(name, settings.method_name, settings)


def _validate_method_keys(name: str, method: str, settings: ObjectSettings) -> None:
    for key, value, methods in (
        ("threshold", settings.threshold, ("threshold", "spots")),
        ("width", settings.width, ("ring",)),
        ("directory", settings.directory, ("file",)),
    ):
        if value is not None and method not in methods:
            raise SettingsError(
                f"objects.{name}.{key} applies to the method {' or '.join(methods)}, not to {method}. Remove it."
            )
    if method == "file" and not settings.directory:
        raise SettingsError(f"objects.{name}.method is file. Name the label images with objects.{name}.directory.")
    if method == "spots" and settings.threshold is not None and settings.threshold <= 0:
        raise SettingsError(f"objects.{name}.threshold is {settings.threshold:g}. For spots it must be above 0.")
