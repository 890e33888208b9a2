"""Training examples: augmented crops of labeled and simulated fields, with their target maps."""

from dataclasses import dataclass

import cv2
import numpy as np
from augmentation import augment_intensity, sample_warped_crop
from nucleus_datasets import load_split
from scipy import ndimage

from wellscope.imaging.filters import rescale, resize_labels
from wellscope.segment.network_input import NETWORK_DIAMETER, compress_intensities, standardize_intensities
from wellscope.simulate.chromatin import nuclei_field

_SAMPLING_WEIGHTS = {"nuclei-dsb2018": 0.44, "nuclei-u2os-coelho": 0.1, "nuclei-nih3t3-coelho": 0.14, "simulated": 0.32}
_MAX_DIAMETER_PX = 3 * NETWORK_DIAMETER
_DOWNSCALED_DIAMETER_PX = 2.5 * NETWORK_DIAMETER
"""Fields with nuclei above `_MAX_DIAMETER_PX` are downscaled to this diameter, to save memory."""
_SIMULATED_SIZE_PX = 256
_SIMULATED_DIAMETER_RANGE_PX = (9, 36)
_EMPTY_FIELD_PROBABILITY = 0.04
_WIDE_SCALE_PROBABILITY = 0.2
"""The fraction of crops whose scale is drawn from `_WIDE_LOG_SCALE_RANGE`, which trains the size estimation."""
_WIDE_LOG_SCALE_RANGE = (-1.7, 1.3)
_LOG_SCALE_STD = 0.18


@dataclass(frozen=True)
class TrainingField:
    """A field with its targets."""

    layers: np.ndarray
    """(Y, X, 4): standardized intensity, foreground, normalized boundary distance, and diameter in pixels."""
    median_diameter: float
    """In pixels; `NETWORK_DIAMETER` if the field has no nuclei."""


def build_training_field(image, label_image):
    """Return the `TrainingField` of a (Y, X) `image` and its `label_image`, downscaled if its nuclei are large."""
    plane = standardize_intensities(image)
    field = _attach_targets(plane, label_image)
    if field.median_diameter <= _MAX_DIAMETER_PX:
        return field
    plane = rescale(plane, _DOWNSCALED_DIAMETER_PX / field.median_diameter)
    return _attach_targets(plane, resize_labels(label_image, plane.shape))


def _attach_targets(plane, label_image):
    foreground, distance_map, diameter_map = np.zeros((3, *label_image.shape), np.float32)
    padded_labels = np.pad(label_image, 1, mode="edge")
    diameters = []
    for label, box in enumerate(ndimage.find_objects(label_image), start=1):
        if box is None:
            continue
        padded_mask = padded_labels[tuple(slice(axis.start, axis.stop + 2) for axis in box)] == label
        distance = cv2.distanceTransform(padded_mask.astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
        mask = padded_mask[1:-1, 1:-1]
        diameter = 2 * np.sqrt(mask.sum() / np.pi)
        diameters.append(diameter)
        foreground[box][mask] = 1
        distance_map[box][mask] = distance[mask] / distance.max()
        diameter_map[box][mask] = diameter
    median_diameter = float(np.median(diameters)) if diameters else NETWORK_DIAMETER
    return TrainingField(np.dstack([plane, foreground, distance_map, diameter_map]), median_diameter)


def load_training_fields(data_directory, datasets, simulated_count, rng):
    """Return lists of `TrainingField` by source: the training split of `datasets`, and `simulated_count` simulated."""
    fields_by_source = {}
    for dataset in datasets:
        fields_by_source[dataset] = [
            build_training_field(*pair) for pair in load_split(data_directory, dataset, "train")
        ]
    fields_by_source["simulated"] = [_simulate_training_field(rng) for _ in range(simulated_count)]
    return fields_by_source


def _simulate_training_field(rng):
    diameter = rng.uniform(*_SIMULATED_DIAMETER_RANGE_PX)
    coverage = 0 if rng.random() < _EMPTY_FIELD_PROBABILITY else None
    return build_training_field(*nuclei_field(rng, size=_SIMULATED_SIZE_PX, diameter=diameter, cover=coverage))


def sample_example(fields_by_source, rng):
    """Return a random (4, Y, X) float32 crop: network input, foreground, boundary distance and log scale."""
    sources = list(fields_by_source)
    weights = np.array([_SAMPLING_WEIGHTS[source] for source in sources])
    fields = fields_by_source[sources[rng.choice(len(sources), p=weights / weights.sum())]]
    field = fields[rng.integers(len(fields))]
    if rng.random() < _WIDE_SCALE_PROBABILITY:
        log_scale = rng.uniform(*_WIDE_LOG_SCALE_RANGE)
    else:
        log_scale = rng.normal(0, _LOG_SCALE_STD)
    scale_factor = NETWORK_DIAMETER * np.exp(log_scale) / field.median_diameter
    image, foreground, distance, diameter = np.unstack(sample_warped_crop(field.layers, scale_factor, rng), axis=-1)
    # Interpolation mixes the diameter with the background's 0, which the division by the foreground reverses.
    diameter = np.maximum(diameter / np.maximum(foreground, 1e-3), 1)
    log_scale_map = np.log(diameter * scale_factor / NETWORK_DIAMETER)
    network_input = compress_intensities(augment_intensity(image, rng))
    return np.stack([network_input, foreground, distance, log_scale_map]).astype(np.float32)
