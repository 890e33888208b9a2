"""The app's state: the selected images, plate map, settings and output directory."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import polars as pl

from wellscope.app.jobs import Job
from wellscope.errors import InputError, ResultsError, WellscopeError
from wellscope.imaging.rendering import Color
from wellscope.pipeline.analysis import PLATEMAP_FILE, analyze
from wellscope.pipeline.inspection import Inspection, inspect
from wellscope.pipeline.running import run
from wellscope.pipeline.settings import Settings, format_assignments, load_settings, parse_assignment
from wellscope.plates.fields import Field
from wellscope.plates.wells import infer_plate_format, parse_well_position
from wellscope.readers.locations import is_remote
from wellscope.readers.platemaps.loading import read_platemap
from wellscope.results.directory import (
    is_results_directory,
    lock_output_directory,
    read_manifest,
    validate_output_directory,
)
from wellscope.results.files import write_bytes, write_csv
from wellscope.results.manifest import RunManifest
from wellscope.results.reader import Results, open_results
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.settings import ImageSettings

_INSPECTED_SETTINGS = ("input", "platemap", "controls", "group_by", "factors")
"""A change to any of these invalidates the inspection."""


class Workspace:
    """The inputs of a run. Methods that change them raise `ResultsError` while the job is running."""

    def __init__(self) -> None:
        self.image_location: str | None = None
        self.output_directory = Path.cwd() / "results"
        self.platemap_path: Path | None = None
        self.assignments: dict[str, str] = {}
        self.inspection: Inspection | None = None
        self.error_message: str | None = None
        self.job = Job()

    @property
    def settings(self) -> Settings:
        """The defaults, overridden by `assignments`."""
        return _parse_settings(self.assignments)

    @property
    def preset(self) -> Preset | None:
        """The calibration that the inspection estimated, if there is one."""
        return self.inspection.preset if self.inspection else None

    @property
    def results(self) -> Results:
        """The results in `output_directory`. Raises `ResultsError` unless they are complete."""
        return open_results(self.output_directory)

    def open_directory(self, location: str) -> None:
        """Open the images or the results at `location`, a path or a URL. Existing results restore their settings."""
        self.job.require_idle()
        path = Path(location).expanduser().resolve()
        if not is_remote(location) and not path.exists():
            raise InputError(f"{location} does not exist. Check the path.")
        self.image_location = location if is_remote(location) else str(path)
        self.platemap_path = None
        self.assignments = {}
        screen_name = path.parent.name if path.name.lower() == "images" else path.name
        self.output_directory = path if is_results_directory(path) else Path.cwd() / f"{screen_name}-results"

        manifest = self._read_manifest()
        stored_location = manifest.inputs.images_argument
        if self.output_directory == path or stored_location == self.image_location:
            self.image_location = stored_location
            self.assignments = format_assignments(manifest.settings)
            if (self.output_directory / PLATEMAP_FILE).exists():
                self.platemap_path = self.output_directory / PLATEMAP_FILE
        self.job = Job()
        self.refresh_inspection()

    def _read_manifest(self) -> RunManifest:
        """Return the output directory's manifest, or an empty one if it has none."""
        return read_manifest(self.output_directory) if is_results_directory(self.output_directory) else RunManifest()

    def read_outline_colors(self) -> dict[str, Color]:
        """Return the color of each outlined object set of the stored results."""
        workflow = self._read_manifest().workflow
        object_sets = workflow.object_sets if workflow else ()
        return {record.name: record.outline_color for record in object_sets if record.outline_color}

    def refresh_inspection(self) -> None:
        """Inspect the images again. A failure clears `inspection` and sets `error_message`."""
        inspection = None
        error_message = None
        if self.image_location:
            try:
                inspection = inspect(self.image_location, self.platemap_path, settings=self.settings)
            except WellscopeError as error:
                error_message = str(error)
        self.inspection = inspection
        self.error_message = error_message

    def update_settings(self, assignments: dict[str, str], output_directory: str | None = None) -> None:
        """Apply `assignments` (text by settings key; blank restores the default) and any new `output_directory`.

        An invalid value raises a `WellscopeError` and changes nothing.
        """
        self.job.require_idle()
        merged_assignments = {key: value for key, value in (self.assignments | assignments).items() if value.strip()}
        old_settings = self.settings
        new_settings = _parse_settings(merged_assignments)
        if output_directory:
            path = Path(output_directory).expanduser().resolve()
            validate_output_directory(path)
            self.output_directory = path
        self.assignments = merged_assignments
        is_stale = any(getattr(old_settings, name) != getattr(new_settings, name) for name in _INSPECTED_SETTINGS)
        if is_stale or not self.inspection:
            self.refresh_inspection()

    def save_platemap(self, file_name: str, content: bytes | pl.DataFrame) -> None:
        """Save `content` in the results' `platemaps/` as a numbered `file_name`, and select it if it can be read."""
        self.job.require_idle()
        directory = self.output_directory / "platemaps"
        with lock_output_directory(self.output_directory):
            sequence_number = len(list(directory.glob("*"))) + 1
            path = directory / f"{sequence_number}-{Path(file_name).name}"
            if isinstance(content, bytes):
                write_bytes(path, content)
            else:
                write_csv(path, content)
        read_platemap(path, self.settings.platemap)
        self.platemap_path = path
        self.refresh_inspection()

    def get_field(self, index: int) -> Field:
        """Return the field at `index` of the inspected screen. Raises `InputError` if there is none."""
        if not self.inspection or not 0 <= index < len(self.inspection.screen.fields):
            raise InputError(
                self.error_message or f"There is no field with index {index}. Open a directory of images first."
            )
        return self.inspection.screen.fields[index]

    def start_run(self) -> None:
        """Start to measure and analyze the images in the background. Without images, start only the analysis."""
        location = self.image_location
        if location is None:
            self.start_analysis()
            return
        self.job.start_task(
            lambda: run(location, self.platemap_path, self.output_directory, settings=self.settings, progress=self.job)
        )

    def start_analysis(self) -> None:
        """Start to analyze the stored measurements in the background. Raises `ResultsError` if there are none."""
        if not is_results_directory(self.output_directory):
            raise ResultsError(f"There are no results in {self.output_directory} yet. Run the screen first.")
        # The stored settings are the base layer, so a value that the user cleared must be reset explicitly.
        resets = Settings().model_dump(exclude={*ImageSettings.model_fields, "input", "calibration"})
        self.job.start_task(
            lambda: analyze(
                self.output_directory, self.platemap_path, settings=[resets, self.settings], progress=self.job
            )
        )

    def format_command(self) -> str:
        """Return the command line that is equivalent to `start_run`, quoted for this platform's shell."""
        subcommand = ["run", self.image_location, "-o"] if self.image_location else ["analyze"]
        arguments = ["wellscope", *subcommand, str(self.output_directory)]
        if self.platemap_path:
            arguments += ["--platemap", str(self.platemap_path)]
        for key, value in self.assignments.items():
            arguments += ["--set", f"{key}={value}"]
        return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)

    def get_state(self) -> dict[str, Any]:
        """Return what the page displays. The keys that describe the screen are absent without an inspection."""
        is_complete = self._read_manifest().complete
        measured_wells = self.results.table("readouts").select("plate", "well").rows() if is_complete else []
        state = {
            "images": self.image_location,
            "out": str(self.output_directory),
            "platemap": self.platemap_path.name if self.platemap_path else None,
            "assignments": self.assignments,
            "command": self.format_command(),
            "problem": self.error_message,
            "finished": is_complete,
            "measured": [f"{plate} {well}" for plate, well in measured_wells],
            "job": self.job.get_status(),
        }
        return state | self._describe_screen()

    def _describe_screen(self) -> dict[str, Any]:
        if self.inspection is None:
            return {}
        screen = self.inspection.screen
        first_plate = self.inspection.design.table.filter(plate=screen.plates[0]).unique("well", maintain_order=True)
        map_columns = ["well", "treatment", "dose", "unit", "role"] if self.platemap_path else ["well"]
        return {
            "notes": self.inspection.notes,
            "channels": screen.channels,
            "fields": [str(field.key) for field in screen.fields],
            "format": infer_plate_format(screen.wells),
            "wells": {well: parse_well_position(well) for well in screen.wells},
            "map": first_plate.select(map_columns).to_dicts(),
        }


def _parse_settings(assignments: dict[str, str]) -> Settings:
    return load_settings(dict(parse_assignment(f"{key}={value}") for key, value in assignments.items()))
