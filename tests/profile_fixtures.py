"""Normalized profiles with given z-scores."""

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.features import FeatureSpec
from wellscope.plates.design import build_design
from wellscope.plates.wells import format_well_name


def build_normalized_profiles(design_columns, z_scores):
    """Return one plate with a well for each row of `z_scores`, whose features are `f0`, `f1`, ..."""
    settings = AnalysisSettings()
    well_names = [format_well_name(*divmod(index, 24)) for index in range(len(z_scores))]
    metadata = pl.DataFrame({"well": well_names, "plate": "plate1", "time": "0"} | design_columns)
    design = build_design(metadata, None, settings.controls, settings.group_by)
    features = [FeatureSpec(f"f{index}", "Imported", "", "") for index in range(z_scores.shape[1])]
    wells = design.table.with_columns(count=100, found=100, fields=1)
    dataset = WellDataset(wells=wells, group_by=design.group_by, settings=settings, features=features, values=z_scores)
    return NormalizedProfiles(dataset, np.arange(len(features)), z_scores, "robust", position=None, scales=None)
