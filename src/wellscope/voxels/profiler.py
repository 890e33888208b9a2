"""Voxel profiles with scikit-learn's estimator interface."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from wellscope.core.arrays import Array, to_spacing
from wellscope.errors import InputError
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.settings import VoxelProfileSettings
from wellscope.voxels.stacks import Stack, validate_stack
from wellscope.voxels.training import train_voxel_model


class VoxelProfiler:
    """Describes a stack by the fractions of its megavoxel categories (Mergenthaler et al. 2021).

    A stack is a (C, Z, Y, X) array of any size and numeric type, or the `channels` of a field, which are read one
    plane at a time.

    Parameters:
        seed: Seeds the sampling and the k-means clustering.
        spacing: The voxel size as (Z, Y, X), in any unit. It affects only the default block sizes.
        options: The `voxels.*` settings of the profile, such as `supervoxel=(3, 10, 10)`.

    >>> stacks = list(np.random.default_rng(0).poisson(20, (3, 2, 1, 8, 8)).repeat(6, 2).repeat(8, 3).repeat(8, 4))
    >>> profiler = VoxelProfiler(seed=0, megavoxel_categories=4).fit(stacks)
    >>> profiler.transform(stacks).sum(axis=1).round(6)
    array([1., 1., 1.])
    >>> profiler.feature_names[-1]
    'Stack_Voxels_Category04'
    """

    def __init__(self, *, seed: int = 0, spacing: Sequence[float] | None = None, **options: object) -> None:
        self.seed = seed
        self.spacing = None if spacing is None else to_spacing(spacing)
        self.settings = VoxelProfileSettings.from_mapping(options, prefix="voxels")
        self._model: VoxelModel | None = None

    @property
    def model(self) -> VoxelModel:
        """The fitted model. Raises `InputError` before `fit` or `load`."""
        if self._model is None:
            raise InputError("This profiler has not been fitted. Call fit(stacks), or VoxelProfiler.load(path).")
        return self._model

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of `transform`."""
        return [feature.name for feature in self.model.describe_features("Stack")]

    def fit(self, stacks: Sequence[Stack | Array]) -> Self:
        """Train on a random sample of at most `training_stacks` of `stacks`, and return this profiler.

        Raises `InputError` if the stacks differ in their number of channels, or have no foreground.
        """
        indices = np.random.default_rng(self.seed).permutation(len(stacks))[: self.settings.training_stacks]
        training_stacks = [validate_stack(stacks[index]) for index in indices]
        channel_counts = sorted({len(stack) for stack in training_stacks})
        if len(channel_counts) != 1:
            raise InputError(
                f"The channel counts of stacks are {channel_counts}. "
                "Give at least one stack, and the same number of channels in each."
            )
        self._model = train_voxel_model(training_stacks, self.settings, self.spacing, self.seed)
        return self

    def transform(self, stacks: Sequence[Stack | Array]) -> Array:
        """Return the profiles of `stacks` as (stacks, features). A stack without foreground gets a row of NaN."""
        profiles = [self.model.compute_profile(*self.maps(stack)) for stack in stacks]
        return np.array(profiles).reshape(len(stacks), len(self.feature_names))

    def fit_transform(self, stacks: Sequence[Stack | Array]) -> Array:
        """Return `fit(stacks).transform(stacks)`."""
        return self.fit(stacks).transform(stacks)

    def maps(self, stack: Stack | Array) -> tuple[Array, Array]:
        """Return the categories of the supervoxels and of the megavoxels of `stack`: (Z, Y, X), 0 for background."""
        supervoxels = self.model.classify_supervoxels(validate_stack(stack))
        return supervoxels, self.model.classify_megavoxels(supervoxels)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to the JSON file `path`, replacing any file there."""
        Path(path).write_text(self.model.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Return the fitted profiler that `save` wrote to `path`. Raises `InputError` for any other file."""
        try:
            model = VoxelModel.model_validate_json(Path(path).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(
                f"{path} is not a saved voxel model. Give a file written by VoxelProfiler.save."
            ) from error
        profiler = cls()
        profiler.settings = model.settings
        profiler._model = model
        return profiler
