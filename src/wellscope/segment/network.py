"""Segmentation and size estimation of nuclei in a plane by a U-Net. See `docs/nucleus-model.md`."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import product
from math import ceil

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import rescale, resize
from wellscope.imaging.labels import count_label_voxels, fill_holes, filter_and_relabel
from wellscope.imaging.watershed import find_markers, run_watershed
from wellscope.inference.sessions import Predictor, load_predictor
from wellscope.inference.tiling import Tiling, predict_tiled
from wellscope.segment.network_input import NETWORK_DIAMETER, STRIDE, compress_intensities, standardize_intensities

_TILING = Tiling(max_size=900, margin=32, stride=STRIDE)

# Size estimation.
_INITIAL_DIAMETER_PX = 56.0
_DIAMETER_RANGE_PX = (5.0, 400.0)
_MAX_ITERATIONS = 4
_RETRY_SCALE_FACTOR = 0.4
"""If no nuclei are detected, the next iteration assumes this fraction of the diameter."""
_MIN_RETRY_DIAMETER_PX = 12
_LOG_SCALE_TOLERANCE = 0.6
"""An estimate is final if its log ratio to the assumed diameter is within this."""
_CROP_SIZE_PX = 384
_CROP_FOREGROUND_LEVEL = 0.4
"""The standardized intensity above which a pixel counts as foreground when the crop is selected."""
_MIN_INTERIOR_LOGIT = -0.5
_MIN_INTERIOR_PIXEL_COUNT = 3

# Post-processing, tuned on the validation split.
_MIN_MARKER_DISTANCE = 0.4
"""Markers lie above this normalized boundary distance."""
_SADDLE_RATIO = 0.7
_MIN_AREA_PX = 4
_MIN_AREA_DIVISOR = 25
"""Objects with an area below the squared diameter over this are removed."""
_MIN_LOGIT = -30
"""Prevents overflow in the float32 logistic function."""


@dataclass(frozen=True)
class _NetworkOutput:
    foreground_logit: Array
    distance_logit: Array
    """The logit of the normalized boundary distance: 0 at the boundary of a nucleus, and 1 at its center."""
    log_scale: Array
    """The log of the nucleus's diameter over `NETWORK_DIAMETER`."""


@cache
def load_default_predictor() -> Predictor:
    """Return the predictor of the bundled model, which is loaded once in each process."""
    return load_predictor(files(__package__).joinpath("nuclei.onnx").read_bytes())


def estimate_diameter_by_network(plane: Array, predictor: Predictor | None = None) -> float | None:
    """Return the diameter of a typical nucleus of the (Y, X) `plane` in pixels, or None if it has no nuclei.

    `predictor` defaults to the bundled model.
    """
    standardized = standardize_intensities(plane)
    assumed_diameter = _INITIAL_DIAMETER_PX
    estimate = None
    for _ in range(_MAX_ITERATIONS):
        crop = _select_foreground_crop(rescale(standardized, NETWORK_DIAMETER / assumed_diameter))
        scale_factor = _estimate_scale_factor(_run_network(crop, predictor))
        if scale_factor is None:
            if estimate is not None or assumed_diameter < _MIN_RETRY_DIAMETER_PX:
                break
            assumed_diameter = float(np.clip(assumed_diameter * _RETRY_SCALE_FACTOR, *_DIAMETER_RANGE_PX))
            continue
        estimate = float(np.clip(assumed_diameter * scale_factor, *_DIAMETER_RANGE_PX))
        if abs(np.log(scale_factor)) < _LOG_SCALE_TOLERANCE:
            break
        assumed_diameter = estimate
    return estimate


def predict_nuclei(plane: Array, diameter: float, predictor: Predictor | None = None) -> Array:
    """Return the int32 label image of the nuclei in the (Y, X) `plane`, whose typical `diameter` is in pixels.

    `predictor` defaults to the bundled model. Its three outputs are the foreground logit, the logit of the normalized
    boundary distance, and the log of the diameter over `NETWORK_DIAMETER`.
    """
    output = _run_network(rescale(standardize_intensities(plane), NETWORK_DIAMETER / diameter), predictor)
    mask = fill_holes(resize(output.foreground_logit, plane.shape) > 0)
    distance = resize(1 / (1 + np.exp(-np.maximum(output.distance_logit, _MIN_LOGIT))), plane.shape)
    markers = find_markers(distance, mask & (distance > _MIN_MARKER_DISTANCE), _SADDLE_RATIO)
    labels = run_watershed(-distance, markers, mask)
    min_area = max(_MIN_AREA_PX, diameter**2 / _MIN_AREA_DIVISOR)
    return filter_and_relabel(labels, count_label_voxels(labels) >= min_area)


def _run_network(standardized: Array, predictor: Predictor | None) -> _NetworkOutput:
    if predictor is None:
        predictor = load_default_predictor()
    return _NetworkOutput(*predict_tiled(predictor, compress_intensities(standardized), _TILING, channel_count=3))


def _estimate_scale_factor(output: _NetworkOutput) -> float | None:
    """Return the median diameter over `NETWORK_DIAMETER`, or None without nuclei.

    Each pixel is weighted by 1 / diameter, so each nucleus by its diameter, and debris has little influence.
    """
    log_scales = output.log_scale[(output.foreground_logit > 0) & (output.distance_logit > _MIN_INTERIOR_LOGIT)]
    if len(log_scales) < _MIN_INTERIOR_PIXEL_COUNT:
        return None
    return float(np.exp(np.quantile(log_scales, 0.5, weights=np.exp(-log_scales), method="inverted_cdf")))


def _select_foreground_crop(standardized: Array) -> Array:
    """Return the crop with the most foreground pixels, from a grid of crops that covers the plane."""
    height, width = standardized.shape
    crops = (
        standardized[y : y + _CROP_SIZE_PX, x : x + _CROP_SIZE_PX]
        for y, x in product(_compute_crop_origins(height), _compute_crop_origins(width))
    )
    return max(crops, key=lambda crop: np.count_nonzero(crop > _CROP_FOREGROUND_LEVEL))


def _compute_crop_origins(axis_length: int) -> Array:
    return np.linspace(0, max(0, axis_length - _CROP_SIZE_PX), ceil(axis_length / _CROP_SIZE_PX), dtype=int)
