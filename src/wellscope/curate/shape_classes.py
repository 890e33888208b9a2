"""Round, normal and pseudopod cells (Caie et al. 2010).

The paper's thresholds suit one cell line, so these are percentiles of the control cells of each block.
"""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.curate.controls import MIN_CONTROL_OBJECT_COUNT, ControlWells

_MAX_ROUND_AREA_PERCENTILE = 20
_MAX_ROUND_IRREGULARITY_PERCENTILE = 30
_MIN_PSEUDOPOD_IRREGULARITY_PERCENTILE = 85


def classify_shapes(
    areas: Array, shape_indices: Array, densities: Array, well_indices: Array, controls: ControlWells
) -> dict[str, Array]:
    """Return the membership masks `Round`, `Normal` and `Pseudopod`, or no classes if a block has too few controls.

    `areas`, `shape_indices` and `densities` are the cells' `AreaShape` features, and `well_indices` their wells (-1 if
    excluded). Irregularity is shape index over density. Round cells have a small area and a low irregularity, and
    pseudopod cells a high irregularity.
    """
    irregularities = shape_indices / densities
    is_round = np.zeros(len(areas), bool)
    is_pseudopod = np.zeros(len(areas), bool)
    area_blocks = controls.split_into_blocks(well_indices, areas)
    irregularity_blocks = controls.split_into_blocks(well_indices, irregularities)
    for area_block, irregularity_block in zip(area_blocks, irregularity_blocks, strict=True):
        if len(area_block.control_values) < MIN_CONTROL_OBJECT_COUNT:
            return {}
        indices = area_block.object_indices
        control_irregularities = irregularity_block.control_values
        is_small = areas[indices] < np.percentile(area_block.control_values, _MAX_ROUND_AREA_PERCENTILE)
        is_compact = irregularities[indices] < np.percentile(control_irregularities, _MAX_ROUND_IRREGULARITY_PERCENTILE)
        is_round[indices] = is_small & is_compact
        pseudopod_threshold = np.percentile(control_irregularities, _MIN_PSEUDOPOD_IRREGULARITY_PERCENTILE)
        is_pseudopod[indices] = irregularities[indices] > pseudopod_threshold
    return {"Round": is_round, "Normal": ~is_round & ~is_pseudopod, "Pseudopod": is_pseudopod}
