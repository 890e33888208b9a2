"""Fitting calibrations, and deciding whether a saved one still applies."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from wellscope.core.settings import flatten_keys
from wellscope.errors import ResultsError, SettingsError, format_list
from wellscope.pipeline.sampling import PLATE_SAMPLE_SIZE, SCREEN_SAMPLE_SIZE, FieldSampler, fingerprint_field
from wellscope.pipeline.settings import Settings, load_settings
from wellscope.plates.fields import Field
from wellscope.results import calibration as files
from wellscope.results.calibration import SampledField, SavedCalibration
from wellscope.results.directory import read_manifest
from wellscope.results.files import write_bytes
from wellscope.results.store import PlateStore
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.sample import CalibrationSample

_UNCALIBRATED_SETTINGS = (
    "features",
    "segmentation.border",
    "segmentation.masks",
    "segmentation.cell_masks",
    "organoids.save_crops",
)
"""No fitted parameter depends on these, so they may differ from those of a calibration that is reused."""


def adopt_calibration_settings(settings: Settings) -> tuple[Settings, list[str]]:
    """Return `settings` with the image settings of `settings.calibration`, and the user's keys that those replace.

    The user's value stands for the settings that no fitted parameter depends on: `features`, the border rule,
    directories of label images, Python functions, and object sets that the calibration does not have.
    """
    if not settings.calibration:
        return settings, []
    saved = _load_external_preset(Path(settings.calibration)).settings
    saved_values = dict(flatten_keys(saved.model_dump()))
    overrides = {}
    replaced_keys = []
    for key, value in flatten_keys(settings.image_settings.model_dump(exclude_unset=True)):
        group, _, remainder = key.partition(".")
        name, _, object_key = remainder.partition(".")
        is_object_override = name not in saved.objects or object_key == "directory" or callable(value)
        if key in _UNCALIBRATED_SETTINGS or (group == "objects" and name and is_object_override):
            overrides[key] = value
        elif key in saved_values and value != saved_values[key]:
            replaced_keys.append(key)
    return load_settings(settings, {"objects": {}}, saved_values, overrides), replaced_keys


def _load_external_preset(directory: Path) -> Preset:
    read_manifest(directory)
    return files.read_screen_calibration(directory).content


class Calibrator:
    """Provides the calibrations for `settings`, from the samples of `sampler`."""

    def __init__(self, sampler: FieldSampler, settings: Settings) -> None:
        self.sampler = sampler
        self._settings = settings
        self._fields_by_position: dict[tuple[str, ...], list[Field]] = defaultdict(list)
        for field in sampler.fields:
            self._fields_by_position[field.key[1:]].append(field)

    def fit_preset(self) -> tuple[Preset, Sequence[Field]]:
        """Return a new calibration of the screen, and the fields that it was fitted on."""
        settings = self._settings.image_settings
        if not self._settings.calibration:
            candidates, size = self.sampler.select_screen_candidates()
            return self.sampler.fit_on_readable(
                candidates, size, lambda sample: PRESETS[settings.assay].fit(sample, settings)
            )
        preset = _load_external_preset(Path(self._settings.calibration)).model_copy(update={"settings": settings})
        if not set(preset.channels) <= set(self.sampler.screen.channels):
            raise SettingsError(
                f"calibration: {self._settings.calibration} was made for channels {format_list(preset.channels)}, but"
                f" these are {format_list(self.sampler.screen.channels)}. Name them alike with input.channel_names."
            )
        return self.sampler.fit_on_readable(
            self.sampler.fields, SCREEN_SAMPLE_SIZE, lambda sample: preset.fit_segmenters(sample.fields)
        )

    def load_or_fit_preset[Result](self, directory: Path, prepare: Callable[[Preset], Result]) -> tuple[Preset, Result]:
        """Return the calibration saved in `directory` if it still applies, else a new one, and `prepare` of it.

        A new calibration is saved only if `prepare` raises no error.
        """
        settings = self._settings.image_settings
        input_overrides = self._settings.dump_overrides().get("input", {})
        channels = self.sampler.screen.channels
        cache_key = files.compute_screen_key(settings, input_overrides, channels, self._settings.calibration)
        saved = None
        with suppress(ResultsError):
            saved = files.read_screen_calibration(directory)
        if saved and self._is_current(saved, cache_key):
            # The saved settings lack any Python functions.
            preset = saved.content.model_copy(update={"settings": settings})
            return preset, prepare(preset)
        preset, fields = self.fit_preset()
        prepared = prepare(preset)
        legend, _ = self.sampler.fit_on_readable(fields, len(fields), preset.render_legend)
        for path in (directory / "calibration").glob("*.*"):
            path.unlink()
        for name, content in legend.items():
            write_bytes(directory / "calibration" / name, content)
        files.write_screen_calibration(directory, SavedCalibration(cache_key, preset, _describe_sample(fields)))
        return preset, prepared

    def load_or_fit_plate(self, preset: Preset, store: PlateStore) -> PlateCalibration:
        """Return the saved calibration of the plate of `store` if it applies under `preset`, else a new one."""
        groups = self.sampler.list_well_groups(store.plate)
        cache_key = files.compute_plate_key(preset, [list(group.wells) for group in groups])
        path = store.calibration_file
        if path.exists() and self._is_current(saved := files.read_plate_calibration(path), cache_key):
            return saved.content

        def fit_plate(sample: CalibrationSample) -> PlateCalibration:
            grouped_sample = replace(sample, groups=[self.sampler.sample_well_group(group) for group in groups])
            return preset.fit_plate(grouped_sample, store.plate)

        candidates = [field for field in self.sampler.fields if field.key.plate == store.plate]
        plate, fields = self.sampler.fit_on_readable(candidates, PLATE_SAMPLE_SIZE, fit_plate)
        files.write_plate_calibration(path, SavedCalibration(cache_key, plate, _describe_sample(fields)))
        return files.read_plate_calibration(path).content

    def _is_current(self, saved: SavedCalibration[Any], cache_key: str) -> bool:
        """Whether `saved` has `cache_key`, and at least half of the fields that it was fitted on are unchanged."""
        if saved.cache_key != cache_key:
            return False
        unchanged_count = sum(
            any(fingerprint_field(field) == fingerprint for field in self._fields_by_position.get(position, ()))
            for position, fingerprint in saved.sample
        )
        return 2 * unchanged_count >= len(saved.sample)


def _describe_sample(fields: Sequence[Field]) -> list[SampledField]:
    return [(field.key[1:], fingerprint_field(field)) for field in fields]
