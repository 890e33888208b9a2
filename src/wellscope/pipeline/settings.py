"""All settings together, and their text forms."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.settings import Names, flatten_keys, iter_setting_fields
from wellscope.curate.settings import CurationSettings
from wellscope.errors import SettingsError
from wellscope.readers.settings import InputSettings, PlatemapSettings
from wellscope.workflow.settings import ImageSettings

_TOML_VALUE_PREFIXES = ("[", "{", '"', "'")


class Settings(CurationSettings, AnalysisSettings, ImageSettings):
    """Every setting, frozen. `docs/settings.md` lists them.

    Passed as `settings=`, it overrides exactly the settings that were given to it, even with their default values.

    >>> Settings.from_mapping({"hits.fdr": 0.1}).hits.fdr
    0.1
    """

    calibration: str | None = None
    """An earlier results directory whose calibration to measure with, such as its voxel categories."""
    factors: Names | None = None
    """Further columns that identify a treatment, such as a co-treatment and its dose. Their values share the controls.
    Default: the experimental variables that differ among the wells of one treatment."""
    input: InputSettings = InputSettings()
    platemap: PlatemapSettings = PlatemapSettings()

    @property
    def image_settings(self) -> ImageSettings:
        """The settings of the workflow."""
        return ImageSettings.model_validate(
            self.model_dump(include=set(ImageSettings.model_fields), exclude_unset=True)
        )

    def to_toml(self) -> str:
        """Return every setting that has a value, as the text of `settings.toml`."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def dump_overrides(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, as nested JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)


type _SettingsLayer = str | PathLike[str] | Mapping[str, Any] | Settings | None
type SettingsSource = _SettingsLayer | list[_SettingsLayer]


class SettingDescription(NamedTuple):
    """One row of the list of settings."""

    key: str
    default: str
    """As TOML; empty if there is none."""
    description: str


def load_settings(*sources: SettingsSource) -> Settings:
    """Return the defaults overridden by each of `sources` in turn, with absolute paths.

    A source is a TOML file, a mapping with nested or dotted keys, a `Settings`, None, or a list of these.

    >>> load_settings({"hits.fdr": 0.001}, Settings(hits={"fdr": 0.05})).hits.fdr
    0.05
    """
    settings = Settings()
    for source in sources:
        for layer in source if isinstance(source, list) else [source]:
            settings = Settings.from_mapping(_read_layer(layer), base=settings)
    paths = {
        "segmentation.masks": settings.segmentation.masks,
        "segmentation.cell_masks": settings.segmentation.cell_masks,
        "calibration": settings.calibration,
        "curate.labels": settings.curate.labels,
        "hits.primary": settings.hits.primary,
        "genes.expression": settings.genes.expression,
        "genes.sets": settings.genes.sets,
    }
    paths |= {f"objects.{name}.directory": options.directory for name, options in settings.objects.items()}
    absolute_paths = {key: str(Path(path).expanduser().resolve()) for key, path in paths.items() if path}
    return Settings.from_mapping(absolute_paths, base=settings)


def _read_layer(layer: _SettingsLayer) -> Mapping[str, Any]:
    if layer is None:
        return {}
    if isinstance(layer, Settings):
        return layer.model_dump(exclude_unset=True)
    if isinstance(layer, Mapping):
        return {key: str(value) if isinstance(value, PathLike) else value for key, value in flatten_keys(layer)}
    try:
        return tomllib.loads(Path(layer).expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"The settings file {layer} cannot be read ({error}). It must be TOML in UTF-8.") from error


def parse_assignment(text: str) -> tuple[str, Any]:
    """Return the key and value of `KEY=VALUE`.

    A value in brackets, braces or quotes is TOML; an empty one is None, which restores the default; any other is
    text, which the setting's type then parses.

    >>> parse_assignment("curves=[a,b]"), parse_assignment("readout=")
    (('curves', ['a', 'b']), ('readout', None))
    """
    key, separator, value = (part.strip() for part in text.partition("="))
    if not separator or not key:
        raise SettingsError(f"--set takes KEY=VALUE, as in --set controls.negative=DMSO, not '{text}'.")
    if value.startswith(_TOML_VALUE_PREFIXES):
        try:
            return key, tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            if value.startswith("[") and value.endswith("]"):
                return key, [item.strip() for item in value[1:-1].split(",")]
    return key, value or None


def format_assignments(overrides: Mapping[str, Any]) -> dict[str, str]:
    """Return nested `overrides` as the keys and values that `parse_assignment` reads.

    >>> format_assignments({"hits": {"fdr": 0.1}, "readout": "count"})
    {'hits.fdr': '0.1', 'readout': 'count'}
    """
    assignments = {}
    for key, value in flatten_keys(overrides):
        is_plain_text = isinstance(value, str) and value and not value.startswith(_TOML_VALUE_PREFIXES)
        assignments[key] = value if is_plain_text else json.dumps(value, ensure_ascii=False)
    return assignments


def describe_settings() -> Iterator[SettingDescription]:
    """Yield every setting's key, default and help text."""
    for key, field in iter_setting_fields(Settings):
        default = "" if field.default in (None, (), {}) else json.dumps(field.default)
        yield SettingDescription(key, default, " ".join((field.description or "").split()))
