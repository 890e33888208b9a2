"""The control objects from which gates and built-in classes take their thresholds."""

from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array, group_indices_by_code

MIN_CONTROL_OBJECT_COUNT = 50
"""The number of control objects that a block needs for shape classes and for DNA content."""


@dataclass(frozen=True)
class Block:
    """The objects of the wells that share their controls."""

    object_indices: Array
    control_values: Array
    """The finite values of the block's control objects. If it has none, those of all control objects of the table."""


@dataclass(frozen=True)
class ControlWells:
    """Which wells are the reference for which. Both arrays have one entry for each well of the design."""

    block_ids: Array
    is_control: Array

    def split_into_blocks(self, well_indices: Array, values: Array) -> list[Block]:
        """Return the blocks of one table. `well_indices` (-1 if excluded) and `values` have an entry for each object.

        >>> controls = ControlWells(block_ids=np.array([0, 0, 1]), is_control=np.array([True, False, True]))
        >>> blocks = controls.split_into_blocks(np.array([0, 1, 2, -1]), np.array([5.0, 6.0, 7.0, 8.0]))
        >>> [(block.object_indices.tolist(), block.control_values.tolist()) for block in blocks]
        [([0, 1], [5.0]), ([2], [7.0])]
        """
        is_included = well_indices >= 0
        is_control_object = self.is_control[well_indices] & is_included & np.isfinite(values)
        blocks = []
        for object_indices in group_indices_by_code(np.where(is_included, self.block_ids[well_indices], -1)):
            control_indices = object_indices[is_control_object[object_indices]]
            control_values = values[control_indices] if len(control_indices) else values[is_control_object]
            blocks.append(Block(object_indices, control_values))
        return blocks
