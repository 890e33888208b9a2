"""Random geometric and intensity transforms of training crops."""

import cv2
import numpy as np

from wellscope.imaging.filters import blur, rescale
from wellscope.simulate.shapes import generate_texture

CROP_SIZE_PX = 128
_MAX_OVERSAMPLING = 3
_LOG_STRETCH_STD = 0.12
_CENTER_MARGIN_FRACTION = 0.35
"""The center of a crop is at least this fraction of the crop size from the image border, where possible."""


def sample_warped_crop(layers, scale_factor, rng):
    """Return a randomly positioned, rotated, stretched and mirrored crop of (Y, X, C) `layers` at `scale_factor`."""
    # A large reduction is oversampled and then averaged, as in inference.
    oversampling = int(min(_MAX_OVERSAMPLING, max(1, round(1 / scale_factor))))
    sampled_size = CROP_SIZE_PX * oversampling
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    stretch = np.exp(rng.normal(0, _LOG_STRETCH_STD))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = rotation @ np.diag([stretch, rng.choice([-1, 1]) / stretch]) / (scale_factor * oversampling)
    extent = np.array([layers.shape[1], layers.shape[0]], float)
    margin = np.minimum(_CENTER_MARGIN_FRACTION * CROP_SIZE_PX / scale_factor, extent / 2)
    translation = rng.uniform(margin, extent - margin) - matrix @ np.full(2, sampled_size / 2)
    crop = cv2.warpAffine(
        layers,
        np.column_stack([matrix, translation]),
        (sampled_size, sampled_size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return rescale(crop, 1 / oversampling)


def augment_intensity(image, rng):
    """Return the standardized (Y, X) `image` with a random gain and a random subset of imaging artifacts."""
    if rng.random() < 0.5:  # Gamma.
        image = np.sign(image) * np.abs(image) ** np.exp(rng.normal(0, 0.2))
    if rng.random() < 0.4:  # Non-uniform illumination.
        image = image * np.exp(0.3 * generate_texture(rng, image.shape, rng.uniform(15, 40)))
    if rng.random() < 0.35:  # Non-uniform background.
        image = image + rng.uniform(0, 0.25) * np.exp(0.5 * generate_texture(rng, image.shape, rng.uniform(15, 50)))
    if rng.random() < 0.25:  # Defocus.
        image = blur(image, rng.uniform(0.5, 1.8))
    if rng.random() < 0.12:  # Saturation.
        image = np.minimum(image, rng.uniform(0.4, 1))
    if rng.random() < 0.35:  # White or correlated noise.
        image = image + rng.uniform(0, 0.09) * generate_texture(rng, image.shape, rng.choice([0, 0.6, 1.0]))
    # After standardization, nuclei are dim in a field with bright debris, and very bright in a sparse field.
    log_gain = rng.uniform(-1.8, 2.5) if rng.random() < 0.25 else rng.normal(0, 0.3)
    return image * np.exp(log_gain)
