"""`inspect`: what a run would work on."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import polars as pl

from wellscope.analyses.design_index import DesignIndex
from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import WellscopeError, format_count, format_list
from wellscope.pipeline.calibration import Calibrator, adopt_calibration_settings
from wellscope.pipeline.curation import resolve_design
from wellscope.pipeline.executor import create_executor, estimate_worker_count
from wellscope.pipeline.sampling import FieldSampler
from wellscope.pipeline.settings import Settings, SettingsSource, load_settings
from wellscope.pipeline.sources import build_well_table
from wellscope.plates.design import Design
from wellscope.plates.fields import Field, Screen, find_channel
from wellscope.readers.images.screens import open_screen
from wellscope.readers.platemaps.loading import PlatemapSource, read_platemap
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.presets.base import Preset


@dataclass(frozen=True)
class Inspection:
    """The images, the design and, for the assays that are quick to fit, the calibration."""

    screen: Screen
    settings: Settings
    platemap: pl.DataFrame | None
    design: Design
    preset: Preset | None = None
    error_message: str | None = None
    """Why the images could not be calibrated."""

    @property
    def first_field(self) -> Field:
        """The first complete field, or else the first."""
        return next((field for field in self.screen.fields if not field.problem), self.screen.fields[0])

    @property
    def input_notes(self) -> list[Diagnostic]:
        """What was found, inferred and skipped when the images were listed."""
        screen = self.screen
        well_count = len({(field.key.plate, field.key.well) for field in screen.fields})
        text = (
            f"Found {format_count(len(screen.fields), 'field')} in {format_count(well_count, 'well')} on"
            f" {format_count(len(screen.plates), 'plate')} ({screen.layout}){_describe_size(self.first_field)}."
            f" Channels: {format_list(screen.channels)}."
        )
        notes = [Diagnostic(text), *screen.notes]
        if screen.skipped:
            counts = sorted(Counter(exclusion.reason for exclusion in screen.skipped).items())
            notes.append(
                Diagnostic(f"Files skipped: {format_list(f'{count} ({reason})' for reason, count in counts)}.")
            )
        return notes

    @property
    def notes(self) -> list[Diagnostic]:
        """`input_notes`, then what the calibration inferred and what the design can support."""
        notes = self.input_notes
        if incomplete_fields := [field for field in self.screen.fields if field.problem]:
            example = incomplete_fields[0]
            text = (
                f"{format_count(len(incomplete_fields), 'field')} cannot be measured. {example.key}: {example.problem}."
            )
            notes.append(Diagnostic(text, warning=True))
        if self.preset:
            notes += map(Diagnostic, self.preset.build_workflow().notes)
        if self.error_message:
            notes.append(Diagnostic(self.error_message, warning=True))
        design_index = DesignIndex(self.design.table, self.design.group_by, self.settings, factors=self.design.factors)
        return [*notes, *self.design.notes, *design_index.validate_design()]

    def estimate_worker_count(self) -> int:
        """Return how many fields this machine can process at a time."""
        loads_whole_stacks = bool(self.settings.objects) or not PRESETS[self.settings.assay].streams_stacks
        return estimate_worker_count(self.first_field, loads_whole_stacks=loads_whole_stacks)

    def to_json(self) -> dict[str, Any]:
        """Return what `wellscope inspect --json` prints."""
        screen = self.screen
        return {
            "layout": screen.layout,
            "plates": screen.plates,
            "wells": screen.wells,
            "channels": list(screen.channels),
            "fields": len(screen.fields),
            "sites": list(dict.fromkeys(field.key.site for field in screen.fields)),
            "times": list(dict.fromkeys(field.key.time for field in screen.fields)),
            "planes": {channel.name: channel.depth for channel in self.first_field.channels},
            "pixel_size": self.first_field.pixel_size,
            "z_step": self.first_field.z_step,
            "nuclei": self.preset.nuclear_channel if self.preset else None,
            "diameter": self.preset.diameter if self.preset else None,
            "incomplete_fields": {str(field.key): field.problem for field in screen.fields if field.problem},
            "skipped": list(map(asdict, screen.skipped)),
            "notes": list(map(asdict, self.notes)),
        }


def _describe_size(field: Field) -> str:
    text = f", {field.shape[1]} × {field.shape[0]} pixels" if field.channels else ""
    if field.pixel_size:
        text += f" of {field.pixel_size:.3g} µm"
    if field.depth > 1:
        text += f", {field.depth} planes"
    return text


def open_inputs(images: str | PathLike[str], platemap: PlatemapSource | None, settings: Settings) -> Inspection:
    """List `images`, read `platemap` and build the design under `settings`. No pixel is read."""
    platemap_table = None if platemap is None else read_platemap(platemap, settings.platemap)
    screen = open_screen(images, settings.input)
    for role, value in settings.channels:
        names = [value] if isinstance(value, str) else value or ()
        for name in names:
            if name.lower() != "none":
                find_channel(name, screen.channels, f"channels.{role}")
    for object_set, options in settings.objects.items():
        for name in options.channels:
            find_channel(name, screen.channels, f"objects.{object_set}.channels")
    wells = build_well_table([field.key for field in screen.fields], [field.metadata for field in screen.fields])
    design = resolve_design(wells, platemap_table, settings)
    return Inspection(screen, settings, platemap_table, design)


def inspect(
    images: str | PathLike[str],
    platemap: PlatemapSource | None = None,
    *,
    settings: SettingsSource = None,
    **options: Any,
) -> Inspection:
    """Return what is in `images`, what a run would infer, and what the design can support. Nothing is written.

    `images`, `platemap`, `settings` and `options` are those of `run`.

    >>> inspection = inspect(getfixture("plate") / "images")
    >>> len(inspection.screen.fields), inspection.to_json()["nuclei"]
    (16, 'DNA')
    """
    resolved_settings, _ = adopt_calibration_settings(load_settings(settings, options))
    inspection = open_inputs(images, platemap, resolved_settings)
    if not PRESETS[resolved_settings.assay].is_quick_to_fit:
        return inspection
    try:
        with create_executor(inspection.estimate_worker_count()) as executor:
            sampler = FieldSampler(inspection.screen, resolved_settings, inspection.design.table, executor.map)
            preset, _ = Calibrator(sampler, resolved_settings).fit_preset()
    except WellscopeError as error:
        return replace(inspection, error_message=str(error))
    return replace(inspection, preset=preset)
