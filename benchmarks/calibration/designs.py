"""Simulated screens: a layout, an artifact, a fraction of active compounds and a number of replicate plates."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.preparation import prepare_screen
from wellscope.analyses.running import run_analyses
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.features import FeatureSpec
from wellscope.plates.design import build_design
from wellscope.plates.wells import format_well_name

LAYOUTS = ("randomized", "outer controls", "dose rows", "library")
ARTIFACTS = ("none", "edge", "gradient", "plate gain", "outlier wells", "heavy tails", "experiments")
DOSES = 100 / 3.0 ** np.arange(10)
_FEATURE_COUNT = 100
_FACTOR_COUNT = 8
_FACTOR_VARIANCE = 0.6
_BASELINE_SD = 100
_OBJECT_COUNT = 500
_POSITION_EFFECT_SD = 2
_EDGE_DECAY_LENGTH_WELLS = 1.5
_OUTLIER_FRACTION = 0.05
_OUTLIER_SHIFT_SD = 10
_TAIL_DEGREES_OF_FREEDOM = 5
_PLATE_GAINS = (1.0, 2.0, 0.7, 1.4)
_EXPERIMENT_OFFSET_SD = 2
_EXPERIMENT_INTERACTION_SD = 0.7
_EXPERIMENT_LOG_EC50_SD = 0.3


@dataclass(frozen=True)
class SimulatedScreen:
    """`wells` has the plate map, `count`, and the truth: `_effect` (from 0 to 1) and `_ec50` (null if inert)."""

    wells: pl.DataFrame
    values: np.ndarray


def build_layout(rng, layout, replicate_count):
    """Return 96-well plates of 8 dose series, or 384-well plates of 320 samples for a library.

    Each plate is one `replicate`. A quarter of the controls of a dose plate are positive, and half of a library's.
    """
    row_count, column_count, margin = (16, 24, 2) if layout == "library" else (8, 12, 1)
    positions = np.array(list(np.ndindex(row_count, column_count)))
    is_outer = (positions[:, 1] < margin) | (positions[:, 1] >= column_count - margin)
    controls = rng.permutation(positions[is_outer])
    samples = rng.permutation(positions[~is_outer]) if layout == "outer controls" else positions[~is_outer]
    positive_count = len(controls) // (2 if layout == "library" else 4)
    entries = [("reference", None, "positive", -1)] * positive_count
    entries += [("DMSO", None, "negative", -1)] * (len(controls) - positive_count)
    doses = [None] if layout == "library" else DOSES.tolist()
    entries += [(f"c{index}", dose, "sample", index) for index in range(len(samples) // len(doses)) for dose in doses]
    rows = []
    for replicate in range(replicate_count):
        plate_positions = rng.permutation(positions) if layout == "randomized" else np.vstack([controls, samples])
        rows += [
            (f"P{replicate}", format_well_name(row, column), str(replicate), *entry, replicate, row, column)
            for (row, column), entry in zip(plate_positions.tolist(), entries, strict=True)
        ]
    names = ["plate", "well", "replicate", "treatment", "dose", "role", "_compound", "_plate", "_row", "_column"]
    return pl.DataFrame(rows, names, orient="row", schema_overrides={"dose": pl.Float64})


def draw_noise(rng, well_count):
    """Return unit-variance normal noise, of which 8 factors that all features share explain 60%."""
    loadings = rng.normal(size=(_FACTOR_COUNT, _FEATURE_COUNT))
    shared = rng.normal(size=(well_count, _FACTOR_COUNT)) @ (loadings / np.linalg.norm(loadings, axis=0))
    independent = rng.normal(size=(well_count, _FEATURE_COUNT))
    return np.sqrt(_FACTOR_VARIANCE) * shared + np.sqrt(1 - _FACTOR_VARIANCE) * independent


def draw_phenotypes(rng, count, feature_count):
    """Return `count` rows in which a random tenth of the features are 1 or -1."""
    is_shifted = rng.permuted(np.tile(np.arange(feature_count), (count, 1)), axis=1) < feature_count // 10
    return is_shifted * rng.choice([-1, 1], (count, feature_count))


def simulate_screen(rng, layout, artifact, replicate_count, active_fraction=0.0, *, is_shared=True, effect_sd=5):
    """Return a screen in which `active_fraction` of the compounds shift a tenth of the features by `effect_sd`.

    With `is_shared` they have the phenotype of the positive controls, which raises `f0`; else each has its own.
    """
    wells = build_layout(rng, layout, replicate_count)
    compounds, plates = wells["_compound"].to_numpy(), wells["_plate"].to_numpy()
    compound_count = compounds.max() + 1
    is_active = (compounds >= 0) & (rng.permutation(compound_count) < round(active_fraction * compound_count))[
        compounds
    ]
    ec50s = 10 ** rng.uniform(-1, 0.3, compound_count)[compounds]
    well_ec50s = ec50s
    if artifact == "experiments":
        well_ec50s = ec50s * rng.lognormal(0, _EXPERIMENT_LOG_EC50_SD, (compound_count, 4))[compounds, plates]
    effects = is_active * np.nan_to_num(1 / (1 + well_ec50s / wells["dose"].to_numpy()), nan=1)
    phenotypes = draw_phenotypes(rng, compound_count + 1, _FEATURE_COUNT)
    phenotypes[-1] = np.arange(_FEATURE_COUNT) < _FEATURE_COUNT // 10
    shifts = effect_sd * effects[:, None] * phenotypes[-1 if is_shared else compounds]
    shifts[(wells["role"] == "positive").to_numpy()] = max(effect_sd, 10) * phenotypes[-1]

    # The last column is the object count, which has every artifact but the gain.
    noise = np.column_stack([draw_noise(rng, len(wells)), rng.normal(size=len(wells))])
    noise = _add_artifact(rng, artifact, wells, noise)
    values = _BASELINE_SD + shifts + noise[:, :-1]
    if artifact == "plate gain":
        values *= np.take(_PLATE_GAINS, plates)[:, None]
    counts = np.maximum(np.rint(_OBJECT_COUNT + np.sqrt(_OBJECT_COUNT) * noise[:, -1]), 0).astype(int)
    truth = {"_effect": effects, "_ec50": pl.Series(np.where(is_active, ec50s, np.nan)).fill_nan(None)}
    return SimulatedScreen(wells.with_columns(count=counts, **truth), values)


def _add_artifact(rng, artifact, wells, noise):
    well_count, width = noise.shape
    plates, rows, columns = wells.select("_plate", "_row", "_column").to_numpy().T
    direction = rng.normal(size=width) * (rng.random(width) < 0.5)
    match artifact:
        case "edge":
            distances = np.minimum.reduce([rows, rows.max() - rows, columns, columns.max() - columns])
            return noise + _POSITION_EFFECT_SD * np.outer(np.exp(-distances / _EDGE_DECAY_LENGTH_WELLS), direction)
        case "gradient":
            angles = rng.uniform(0, 2 * np.pi, plates.max() + 1)[plates]
            ramp = np.cos(angles) * rows / rows.max() + np.sin(angles) * columns / columns.max()
            return noise + _POSITION_EFFECT_SD * np.outer(ramp, direction)
        case "outlier wells":
            return noise + _OUTLIER_SHIFT_SD * np.outer(rng.random(well_count) < _OUTLIER_FRACTION, direction)
        case "heavy tails":
            chi_squares = rng.chisquare(_TAIL_DEGREES_OF_FREEDOM, (well_count, 1))
            return noise * np.sqrt((_TAIL_DEGREES_OF_FREEDOM - 2) / chi_squares)
        case "experiments":
            groups = wells.select(pl.struct("plate", "treatment", "dose").rank("dense")).to_series().to_numpy() - 1
            interactions = np.column_stack([draw_noise(rng, groups.max() + 1), rng.normal(size=groups.max() + 1)])
            is_sample = (wells["role"] == "sample").to_numpy()[:, None]
            offsets = rng.normal(0, _EXPERIMENT_OFFSET_SD, (plates.max() + 1, width))
            return noise + offsets[plates] + _EXPERIMENT_INTERACTION_SD * interactions[groups] * is_sample
    return noise


def build_dataset(screen, **options):
    """Return the `WellDataset` of `screen` under the analysis settings `options`. Features are `f0`, `f1`, ..."""
    settings = AnalysisSettings.from_mapping(options)
    metadata = screen.wells.drop(pl.selectors.starts_with("_"), "count").with_columns(time=pl.lit("0"))
    design = build_design(metadata, None, settings.controls, settings.group_by)
    counts = screen.wells["count"]
    features = [FeatureSpec(f"f{index}", "Imported", "", "") for index in range(screen.values.shape[1])]
    wells = design.table.with_columns(count=counts, found=counts, fields=1)
    return WellDataset(wells, design.group_by, settings, features, screen.values)


def analyze_screen(screen, **options):
    """Return the `AnalysisResult` of `screen` under the analysis settings `options`."""
    prepared, result = prepare_screen(build_dataset(screen, **options))
    return result.merge(run_analyses(prepared, {}))
