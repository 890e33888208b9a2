"""Reading the tables of object sets."""

from pathlib import Path

import polars as pl

from wellscope.core.features import OBJECT_COLUMN, PARENT_COLUMN
from wellscope.errors import ResultsError, suggest_name
from wellscope.plates.fields import KEY_COLUMNS
from wellscope.results.store import OBJECT_SETS_DIRECTORY
from wellscope.workflow.record import WorkflowRecord


def scan_primary_objects(directory: Path) -> pl.LazyFrame:
    """Return the primary objects in the results `directory`, with the columns that curation added."""
    parts = []
    for path in sorted((directory / "objects").glob("*.parquet")):
        columns = [pl.scan_parquet(path, glob=False)]
        if (annotation_path := directory / "curated" / path.name).exists():
            columns.append(pl.scan_parquet(annotation_path, glob=False))
        parts.append(pl.concat(columns, how="horizontal"))
    if not parts:
        raise ResultsError(f"{directory} holds no objects. Run wellscope run again.")
    return pl.concat(parts, how="diagonal")


def list_object_tables(workflow: WorkflowRecord) -> list[str]:
    """Return the sets of `workflow` that have rows: the primary set, its other compartments, then the rest."""
    return list(dict.fromkeys((workflow.primary_set, *workflow.traits.compartments, *workflow.table_names)))


def scan_object_set(directory: Path, workflow: WorkflowRecord, name: str) -> pl.LazyFrame:
    """Return the rows of the set `name`, in any letter case, which `workflow` measured into `directory`."""
    names = {candidate.lower(): candidate for candidate in list_object_tables(workflow)}
    if name.lower() not in names:
        if any(
            object_set.name.lower() == name.lower() and object_set.outline_color for object_set in workflow.object_sets
        ):
            raise ResultsError(
                f"{directory} was measured before {name} had rows; it has their masks only. Run wellscope run again."
            )
        raise ResultsError(f"{directory} has no table of objects '{name}'. {suggest_name(name, names.values())}")
    name = names[name.lower()]
    if name == workflow.primary_set:
        return scan_primary_objects(directory)
    if name in workflow.traits.compartments:
        return _select_compartment(directory, name)
    paths = sorted((directory / OBJECT_SETS_DIRECTORY / name).glob("*.parquet"))
    if not paths:
        raise ResultsError(f"The rows of {name} are missing from {directory}. Run wellscope run again.")
    return pl.concat([pl.scan_parquet(path, glob=False) for path in paths], how="diagonal")


def _select_compartment(directory: Path, name: str) -> pl.LazyFrame:
    """A compartment has the label of its primary object. An object that lacks it has no center, and gets no row."""
    from wellscope.results.calibration import read_measured_features

    primary_features = next(iter(read_measured_features(directory).values()))
    feature_names = [feature.name for feature in primary_features if feature.object_set == name]
    objects = scan_primary_objects(directory).filter(pl.col(f"Metadata_{name}_CenterX").is_not_nan())
    return objects.select(
        *KEY_COLUMNS,
        OBJECT_COLUMN,
        pl.col(OBJECT_COLUMN).alias(PARENT_COLUMN),
        pl.selectors.by_name([f"Metadata_{name}_Center{axis}" for axis in "ZYX"], require_all=False),
        pl.selectors.by_name(feature_names),
    )
