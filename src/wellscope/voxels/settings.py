"""Settings of voxel profiles."""

from typing import Annotated

from pydantic import Field

from wellscope.core.settings import BaseSettings, Names

_BlockSize = Annotated[int, Field(ge=1, le=40)]
"""At most 40, so that the voxel count of a block fits in uint16."""
_CategoryCount = Annotated[int, Field(ge=2, le=250)]
"""At most 250, so that a category fits in uint8."""
BlockShape = tuple[int, int, int]
"""The size of a block along (Z, Y, X)."""


class VoxelProfileSettings(BaseSettings):
    """The parameters of a voxel model. The field names are keys in its saved JSON."""

    supervoxel: tuple[_BlockSize, _BlockSize, _BlockSize] | None = None
    """The size of a supervoxel in pixels, as [Z, Y, X]; the paper uses [3, 10, 10]. Default: selected from the data."""
    megavoxel: tuple[_BlockSize, _BlockSize, _BlockSize] | None = None
    """The size of a megavoxel in supervoxels; the paper uses [2, 6, 6]. Default: selected from the data."""
    pixel_categories: _CategoryCount = 15
    """The number of pixel categories."""
    supervoxel_categories: _CategoryCount = 15
    """The number of supervoxel categories."""
    megavoxel_categories: _CategoryCount = 40
    """The number of megavoxel categories, which is the length of the profile."""
    threshold: Annotated[float, Field(ge=0.25, le=0.75)] = 0.5
    """The quantile of the training planes' thresholds that is used, from 0.25 to 0.75."""
    count_background: bool = False
    """Include the fraction of background in each block's histogram and in the profile."""
    texture: bool = False
    """Add four texture features of the supervoxel map."""
    trim: bool = False
    """Exclude empty and out-of-focus planes at both ends of each stack. Each stack is then read twice."""
    training_stacks: Annotated[int, Field(ge=1, le=1000)] = 10
    """The number of stacks on which the categories are trained."""


class VoxelSettings(VoxelProfileSettings):
    """The `voxels` and `organoids` assays."""

    channels: Names = ()
    """The channels to profile. Default: all that are stacks."""
    tiles: Annotated[int, Field(ge=1, le=32)] = 1
    """Split each field into this many tiles along each axis, with a row for each tile."""
    level: bool = True
    """For `voxels`: scale each stack to the median brightness, and store its brightness as separate features.
    The paper does not. `bounds_by` disables it."""
    train_wells: Names = ()
    """Train the categories on these wells. Default: on a random sample."""
    balance_by: str | None = None
    """Train on the same number of stacks for each value of this plate map column."""
    bounds_by: str | None = None
    """Scale intensities separately for each `plate`, or each value of a plate map column."""
