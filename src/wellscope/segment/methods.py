"""The public functions for nuclei: input validation and selection of the method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array, to_spacing
from wellscope.errors import SettingsError, suggest_name
from wellscope.imaging.filters import to_stack
from wellscope.imaging.labels import validate_image
from wellscope.segment.network import estimate_diameter_by_network, predict_nuclei
from wellscope.segment.threshold import estimate_diameter_by_threshold, threshold_nuclei

_MIN_DIAMETER_PX = 3
_MAX_DIAMETER_PX = 2000


@dataclass(frozen=True)
class _NucleusMethod:
    estimate_diameter: Callable[[Array], float | None]
    segment_plane: Callable[[Array, float], Array]


_METHODS = {
    "network": _NucleusMethod(estimate_diameter_by_network, predict_nuclei),
    "threshold": _NucleusMethod(estimate_diameter_by_threshold, threshold_nuclei),
}


def nucleus_diameter(image: Array, *, method: str = "network") -> float | None:
    """Estimate the diameter of a typical nucleus.

    Parameters
    ----------
    image
        A (Y, X) or (Z, Y, X) image of a DNA stain. A stack is reduced to its maximum projection.
    method
        `network` or `threshold`.

    Returns
    -------
    The diameter in pixels, or None if the image has no nuclei.

    Examples
    --------
    >>> y, x = np.indices((128, 128))
    >>> image = 1000 * (np.hypot(y - 64, x - 64) < 10)
    >>> 18 < nucleus_diameter(image, method="threshold") < 22
    True
    """
    estimate_diameter = _get_method(method).estimate_diameter
    plane = to_stack(validate_image(image, "image")).max(axis=0)
    if plane.min() == plane.max():
        return None
    return estimate_diameter(plane)


def nuclei(
    image: Array, *, diameter: float | None = None, method: str = "network", spacing: Sequence[float] | None = None
) -> Array:
    """Segment the nuclei in an image of a DNA stain.

    Parameters
    ----------
    image
        A (Y, X) or (Z, Y, X) array of intensities, with any offset and bit depth.
    diameter
        The diameter of a typical nucleus, from 3 to 2000 pixels. It is estimated by default.
    method
        `network` or `threshold`. A stack is always thresholded, and `method` only estimates its `diameter`.
    spacing
        The (Z, Y, X) voxel size of a stack, in any one unit. The default is isotropic.

    Returns
    -------
    An int32 label image of the shape of `image`, with sequential labels from 1. Nuclei on the border are included.

    Examples
    --------
    >>> y, x = np.indices((64, 128))
    >>> image = 1000 * (np.hypot(y - 32, x % 64 - 32) < 10)
    >>> int(nuclei(image, diameter=20).max())
    2
    """
    image = validate_image(image, "image")
    if diameter is not None and not _MIN_DIAMETER_PX <= diameter <= _MAX_DIAMETER_PX:
        raise SettingsError(
            f"diameter must be {_MIN_DIAMETER_PX} to {_MAX_DIAMETER_PX} pixels; got {diameter}. "
            "Omit it to have it estimated."
        )
    segment_plane = _get_method(method).segment_plane
    if diameter is None:
        diameter = nucleus_diameter(image, method=method)
    if diameter is None or image.min() == image.max():
        return np.zeros(image.shape, np.int32)
    stack = to_stack(image)
    if len(stack) > 1:
        return threshold_nuclei(stack, diameter, to_spacing(spacing))
    return segment_plane(stack[0], diameter).reshape(image.shape)


def _get_method(name: str) -> _NucleusMethod:
    if name not in _METHODS:
        raise SettingsError(f"Unknown method '{name}' for nuclei. {suggest_name(name, _METHODS)}")
    return _METHODS[name]
