"""An opened results directory."""

from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import ResultsError, format_list, suggest_name
from wellscope.plates.fields import KEY_COLUMNS, FieldKey, Screen
from wellscope.plates.wells import parse_well
from wellscope.results.directory import read_manifest
from wellscope.results.manifest import FORMAT_VERSION, RunManifest
from wellscope.results.objects import scan_object_set, scan_primary_objects
from wellscope.results.store import PlateStore
from wellscope.results.summary import summarize_results
from wellscope.results.tables import ROOT_TABLES, get_table_path
from wellscope.workflow.record import WorkflowRecord


class _TableAttribute:
    """Reads the table that has the attribute's name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, results: Results, owner: type | None = None) -> pl.DataFrame:
        return self if results is None else results.table(self.name)


class Results:
    """The results in the directory `path`, described by `manifest`. `ws.open_results` opens them.

    Tables are Polars frames, read on first use. `docs/results.md` lists them.

    >>> getfixture("example_results").wells.height
    16
    """

    hits = _TableAttribute()
    curves = _TableAttribute()
    quality = _TableAttribute()
    mechanisms = _TableAttribute()
    clusters = _TableAttribute()
    genes = _TableAttribute()
    wells = _TableAttribute()
    profiles = _TableAttribute()
    fields = _TableAttribute()
    features = _TableAttribute()
    excluded = _TableAttribute()

    def __init__(self, path: Path, manifest: RunManifest) -> None:
        self.path = path
        self.manifest = manifest
        self._tables: dict[str, pl.DataFrame] = {}

    @cached_property
    def table_names(self) -> list[str]:
        """The names that `table` accepts."""
        root_names = [name for name in ROOT_TABLES if get_table_path(self.path, name).exists()]
        return root_names + sorted(path.stem for path in (self.path / "tables").glob("*.parquet"))

    def has(self, name: str) -> bool:
        """Return whether the table `name` exists and has rows."""
        return name in self.table_names and len(self.table(name)) > 0

    def table(self, name: str) -> pl.DataFrame:
        """Return the table `name`. Raises `ResultsError` if there is none.

        >>> results = getfixture("example_results")
        >>> results.table("hits")["treatment"].to_list()
        ['active', 'inert']
        """
        if name not in self.table_names:
            raise ResultsError(f"{self.path} has no table '{name}'. {suggest_name(name, self.table_names)}")
        if name not in self._tables:
            self._tables[name] = self._read_table(name)
        return self._tables[name]

    @property
    def facts(self) -> dict[str, Any]:
        """The analyses' summary values, such as `readout`, by their keys in `run.json`."""
        return self.manifest.summary.model_dump(mode="json", exclude_none=True)

    @property
    def notes(self) -> list[Diagnostic]:
        """What was inferred, and the warnings."""
        return list(self.manifest.notes)

    @property
    def report(self) -> Path:
        """The report's first page."""
        return self.path / "report" / "index.html"

    @property
    def workflow(self) -> WorkflowRecord:
        """The object sets and steps. Raises `ResultsError` for results that were made from a table."""
        if self.manifest.workflow is None:
            raise ResultsError(
                f"{self.path} was made from a table, so it has no images, masks or objects. Read the table with"
                " read_table."
            )
        return self.manifest.workflow

    @property
    def objects(self) -> pl.DataFrame:
        """The primary objects, with the columns of all their compartments and the classes that curation gave them."""
        return self.scan_objects().collect()

    def scan_objects(self, name: str | None = None) -> pl.LazyFrame:
        """Return `get_objects(name)` as a lazy frame, for tables that are too large to hold. Default: `objects`."""
        workflow = self.workflow
        return scan_primary_objects(self.path) if name is None else scan_object_set(self.path, workflow, name)

    def get_objects(self, name: str) -> pl.DataFrame:
        """Return a row for each object of the set `name`, in any letter case.

        `Metadata_Object` is its label in `masks`, and `Metadata_Parent` the label of its parent in the same field.
        The primary set gives `objects`; one of its compartments gives that compartment's columns alone.

        >>> nuclei = getfixture("example_results").get_objects("Nuclei")
        >>> "Nuclei_AreaShape_Area" in nuclei, "Cells_AreaShape_Area" in nuclei
        (True, False)
        """
        return self.scan_objects(name).collect()

    def masks(
        self, well: str, site: str | int | None = None, *, plate: str | None = None, time: str | int | None = None
    ) -> dict[str, Array]:
        """Return the label images of one field of `well`, by object set, as (Y, X) or (Z, Y, X) arrays.

        `site`, `plate` and `time` default to the first that there is.

        >>> list(getfixture("example_results").masks("B02"))
        ['Nuclei', 'Cells', 'Cytoplasm']
        """
        values = (plate, parse_well(well) or well, site, time)
        conditions = [
            pl.col(name) == str(value) for name, value in zip(KEY_COLUMNS, values, strict=True) if value is not None
        ]
        matches = self.fields.filter(*conditions)
        if not len(matches):
            wells = format_list(self.fields["Metadata_Well"].unique(maintain_order=True))
            raise ResultsError(f"There is no such field in well {well}. The wells are {wells}.")
        key = FieldKey(*matches.select(KEY_COLUMNS).row(0))
        return PlateStore(self.path, key.plate).read_label_images(key)

    def screen(self) -> Screen:
        """Return the original images, which must still be where they were.

        >>> getfixture("example_results").screen().channels
        ('DNA', 'GFP')
        """
        from wellscope.readers.images.screens import open_screen

        if self.manifest.inputs.images_argument is None:
            raise ResultsError(f"{self.path} was made from a table, so it has no images or masks.")
        return open_screen(self.manifest.inputs.images_argument, **self.manifest.settings.get("input", {}))

    def to_anndata(self, level: str = "profiles") -> Any:
        """Return `level` as AnnData: features in `X`, metadata in `obs`, the features' descriptions in `var`.

        `level` is `profiles`, `wells`, `objects` or the name of an object set. It needs the `anndata` extra.

        >>> getfixture("example_results").to_anndata("wells").n_obs
        16
        """
        from wellscope.results.anndata_export import build_anndata

        if level in self.table_names:
            table = self.table(level)
        else:
            table = self.objects if level == "objects" else self.get_objects(level)
        features = [self.table(name) for name in ("features", "object_features") if name in self.table_names]
        return build_anndata(table, pl.concat(features), (self.path / "settings.toml").read_text(encoding="utf-8"))

    def __repr__(self) -> str:
        lines = [f"Results in {self.path}"]
        for item in summarize_results(self):
            title = item.title if item.title.endswith("?") else f"{item.title}:"
            lines.append(f"  {title} {item.value}. {item.detail}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(item.title)}</th><td><b>{escape(item.value)}</b></td>"
            f"<td style='text-align:left'>{escape(item.detail)}</td></tr>"
            for item in summarize_results(self)
        )
        warnings = "".join(f"<p>⚠ {escape(note.text)}</p>" for note in self.notes if note.warning)
        return f"<table>{rows}</table>{warnings}"

    def _read_table(self, name: str) -> pl.DataFrame:
        path = get_table_path(self.path, name)
        try:
            table = pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise ResultsError(f"{path} is damaged. Run wellscope analyze on {self.path}.") from error
        if name == "features" and self.manifest.format_version < FORMAT_VERSION:
            from wellscope.results.migration import convert_feature_table

            return convert_feature_table(table, self.manifest)
        return table


def open_results(path: str | PathLike[str]) -> Results:
    """Open the results directory `path`, of this or an earlier format. Nothing is written.

    Raises `ResultsError` if `path` is no results directory, or if its run is not finished.

    >>> open_results(getfixture("example_results").path).manifest.complete
    True
    """
    directory = Path(path).expanduser().resolve()
    manifest = read_manifest(directory)
    if not manifest.complete:
        raise ResultsError(f"{directory} is not finished. Run the same command again; finished fields are kept.")
    return Results(directory, manifest)
