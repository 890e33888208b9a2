"""What curation starts from, and loading it from a results directory."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import COUNT_COLUMN, FeatureSpec, build_feature_table
from wellscope.core.traits import AssayTraits
from wellscope.errors import ResultsError, format_list
from wellscope.plates.fields import KEY_COLUMNS, WELL_COLUMNS, FieldKey
from wellscope.plates.wells import get_natural_sort_key
from wellscope.results import serialization as columns
from wellscope.results.calibration import FEATURES_FILE, read_measured_features, read_plate_calibration
from wellscope.results.manifest import RunManifest
from wellscope.results.store import iter_plate_stores

WELL_KEYS = dict(zip(WELL_COLUMNS, ("plate", "well", "time"), strict=True))
"""The design's name for each key column of a well."""
_BOOKKEEPING_COLUMNS = (
    columns.METADATA_COLUMN,
    columns.EXCLUDED_COLUMN,
    columns.EXCLUDED_CHILDREN_COLUMN,
    columns.FINGERPRINT_COLUMN,
    columns.CACHE_KEY_COLUMN,
)


@dataclass(frozen=True)
class MeasurementSource:
    """Stored measurements, or another program's tables."""

    wells: pl.DataFrame
    """`plate`, `well`, `time` and whatever the data says about each well."""
    features: list[FeatureSpec]
    objects: dict[str, pl.LazyFrame] = field(default_factory=dict)
    """The primary objects, in tables that hold whole plates."""
    by_well: pl.DataFrame | None = None
    """In place of `objects`: a row for each of `wells`, with the features and any counts."""
    fields: pl.DataFrame | None = None
    traits: AssayTraits = field(default_factory=AssayTraits)
    background_levels: dict[str, float] = field(default_factory=dict)
    """Of the nuclear channel, by the name of the table of objects."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """To be saved with the results as they are."""
    diagnostics: DiagnosticLog = field(default_factory=DiagnosticLog)


def build_well_table(keys: Sequence[FieldKey], metadata: Sequence[Mapping[str, str]]) -> pl.DataFrame:
    """Return a row for each plate, well and time among `keys`, with the `metadata` of its last field.

    >>> build_well_table([FieldKey("p", "B02", "1"), FieldKey("p", "B02", "2")], [{}, {}]).rows()
    [('p', 'B02', '1')]
    """
    by_well = {(key.plate, key.well, key.time): values for key, values in zip(keys, metadata, strict=True)}
    rows = [{**dict(zip(WELL_KEYS.values(), key, strict=True)), **values} for key, values in by_well.items()]
    return pl.DataFrame(rows, infer_schema_length=None)


def load_measurements(directory: Path, manifest: RunManifest) -> MeasurementSource:
    """Return the measurements in `directory`, which `manifest` describes. Raises `ResultsError` if any is pending."""
    stores = sorted(iter_plate_stores(directory), key=lambda store: get_natural_sort_key(store.plate))
    is_measured = stores and (directory / FEATURES_FILE).exists() and not any((directory / "pending").glob("*"))
    if manifest.workflow is None or not is_measured:
        raise ResultsError(
            f"{directory} is not completely measured. Run the same wellscope run command again; finished fields are"
            " kept."
        )
    traits = manifest.workflow.traits
    fields = pl.concat([store.read_fields() for store in stores], how="diagonal_relaxed")
    keys = [FieldKey(*row) for row in fields.select(KEY_COLUMNS).rows()]
    features = read_measured_features(directory)
    primary_features = features.pop(manifest.workflow.primary_set)
    diagnostics = DiagnosticLog()
    objects = {}
    background_levels = {}
    for store in stores:
        plate = read_plate_calibration(store.calibration_file).content
        for text in plate.notes:
            diagnostics.add_note(text)
        if store.objects_file.exists():
            objects[store.objects_file.stem] = pl.scan_parquet(store.objects_file, glob=False)
            background_levels[store.objects_file.stem] = plate.background_levels.get(traits.nuclear_channel or "", 0.0)
    other_features = [feature for table_features in features.values() for feature in table_features]
    return MeasurementSource(
        wells=build_well_table(keys, list(map(json.loads, fields[columns.METADATA_COLUMN]))),
        features=primary_features,
        objects=objects,
        fields=fields.drop(_BOOKKEEPING_COLUMNS, strict=False),
        traits=traits,
        background_levels=background_levels,
        tables={"object_features": build_feature_table(other_features)} if other_features else {},
        diagnostics=diagnostics
        + _log_failures(fields)
        + _log_excluded_objects(fields, traits)
        + _check_pixel_sizes(fields),
    )


def _log_failures(fields: pl.DataFrame) -> DiagnosticLog:
    log = DiagnosticLog()
    failed = fields.filter(Metadata_Status=columns.FAILED)
    for *key, reason in failed.select(*KEY_COLUMNS, "Metadata_Reason").rows():
        log.exclude("field", [str(FieldKey(*key))], reason)
    for plate in failed.partition_by("Metadata_Plate", maintain_order=True):
        log.add_note(
            f"{len(plate)} fields of plate {plate['Metadata_Plate'][0]} could not be measured; see excluded.csv. The"
            f" first: {plate['Metadata_Reason'][0]}",
            warning=True,
        )
    return log


def _log_excluded_objects(fields: pl.DataFrame, traits: AssayTraits) -> DiagnosticLog:
    primary_counts: Counter[tuple[str, str]] = Counter()
    child_counts: Counter[tuple[str, str, str]] = Counter()
    children = fields.get_column(columns.EXCLUDED_CHILDREN_COLUMN, default=pl.Series([None] * len(fields)))
    rows = zip(fields.select(KEY_COLUMNS).rows(), fields[columns.EXCLUDED_COLUMN], children, strict=True)
    for key_values, primary_json, children_json in rows:
        key = FieldKey(*key_values)
        well = f"{key.plate} {key.well}"
        for reason, count in json.loads(primary_json).items():
            primary_counts[well if traits.counts_objects else str(key), reason] += count
        for name, counts in json.loads(children_json or "{}").items():
            for reason, count in counts.items():
                child_counts[well, name, reason] += count
    log = DiagnosticLog()
    for (location, reason), count in primary_counts.items():
        text = f"{count} of its {traits.object_type} left out: {reason}"
        log.exclude("object" if traits.counts_objects else "field", [location], text)
    for (well, name, reason), count in child_counts.items():
        log.exclude("object", [well], f"{count} of its {name} left out: {reason}")
    if primary_counts and not fields[COUNT_COLUMN].sum():
        reasons = format_list(sorted({reason for _, reason in primary_counts}))
        log.add_note(
            f"All {traits.object_type} were excluded ({reasons}). Check the limits in objects.*.", warning=True
        )
    return log


def _check_pixel_sizes(fields: pl.DataFrame) -> DiagnosticLog:
    pixel_size = pl.col("Metadata_PixelSize").drop_nulls().round_sig_figs(3).first()
    sizes = fields.group_by("Metadata_Plate", maintain_order=True).agg(pixel_size).drop_nulls()
    log = DiagnosticLog()
    if sizes["Metadata_PixelSize"].n_unique() > 1:
        plates = format_list(f"{plate} {size:g} µm" for plate, size in sizes.rows())
        log.add_note(
            f"Plates differ in pixel size: {plates}. Texture and granularity cannot be compared between them.",
            warning=True,
        )
    return log
