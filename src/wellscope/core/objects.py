"""A named set of objects in one field."""

from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import Measurements


@dataclass(frozen=True)
class ObjectSet:
    """The objects of one kind, such as the nuclei of a field.

    >>> ObjectSet("Nucleoli", np.zeros((1, 4, 4), np.int32), parent="Nuclei").parent
    'Nuclei'
    """

    name: str
    label_image: Array
    """Shape (Z, Y, X). 0 is background, and every other value is one object's `Metadata_Object`."""
    table: Measurements | None = None
    """One row for each label, once a step has measured the set."""
    parent: str | None = None
    """The name of the set whose labels the table's `Metadata_Parent` holds."""
    unfiltered_label_image: Array | None = None
    """The labels before any filter; None if no filter has run."""

    def find_excluded_voxels(self) -> Array:
        """Return a (Z, Y, X) mask of the objects that filters removed."""
        if self.unfiltered_label_image is None:
            return np.zeros(self.label_image.shape, bool)
        return np.asarray((self.unfiltered_label_image > 0) & (self.label_image == 0))
