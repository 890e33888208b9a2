"""Autophagic vesicle (AV) fold change and cytotoxicity, as Kriston-Vizi et al. (2010) define them."""

import numpy as np

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.result import AnalysisResult
from wellscope.profiles.aggregation import WellGroupBy


def compute_autophagy_metrics(inputs: AnalysisInput) -> AnalysisResult:
    """Return `autophagy`: each well's median spot intensity and cell count, relative to the negative controls."""
    dataset = inputs.dataset
    feature_name = _list_spot_intensity_features(dataset)[0]
    medians = np.full(len(dataset.wells), np.nan)
    for table in dataset.object_tables:
        by_well = WellGroupBy(table.well_indices)
        if len(by_well.well_indices):
            medians[by_well.well_indices] = by_well.compute_median(
                by_well.sort_by_well(table.read_column(feature_name))
            )
    metrics = dataset.describe_wells().with_columns(
        av_fold=dataset.compute_fold_changes(medians), cytotox_percent=100 * dataset.viability
    )
    return AnalysisResult({"autophagy": metrics})


def _list_spot_intensity_features(dataset: WellDataset) -> list[str]:
    return [
        feature.name
        for feature in dataset.features
        if (feature.object_set, feature.family, feature.measure) == ("Cells", "Spots", "MeanIntensity")
    ]


def _has_spot_intensity(inputs: AnalysisInput) -> bool:
    return bool(_list_spot_intensity_features(inputs.dataset))


def _has_negative_controls(inputs: AnalysisInput) -> bool:
    return bool(inputs.dataset.is_negative.any())


AUTOPHAGY = Analysis(
    compute_autophagy_metrics, requirements=(Requirement(_has_spot_intensity), Requirement(_has_negative_controls))
)
