"""A simulated field with its ground truth."""

from dataclasses import dataclass, field

import numpy as np

from wellscope.core.arrays import Array


@dataclass
class SimulatedField:
    """The images of one simulated field and the label images that they were rendered from.

    Parameters:
        images: A uint16 plane (Y, X) or stack (Z, Y, X) for each channel name, in camera counts.
        masks: The ground-truth label image of each object set. Empty if the field has no discrete objects.

    >>> SimulatedField({"DNA": np.zeros((4, 5)), "GFP": np.ones((4, 5))}).stack.shape
    (2, 1, 4, 5)
    """

    images: dict[str, Array]
    masks: dict[str, Array] = field(default_factory=dict)

    @property
    def stack(self) -> Array:
        """All of `images` as one array with axes (C, Z, Y, X). Z has length 1 for planes."""
        return np.stack([image.reshape(-1, *image.shape[-2:]) for image in self.images.values()])
