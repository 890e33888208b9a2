"""Assignment of each pixel to the nearest centroid in intensity space."""

from collections.abc import Sequence

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_vector_kernel

_CHUNK_SIZE = 1024
"""The number of pixels that are processed together, so that their buffers stay in the CPU cache."""
_RUN_LENGTH = 16
"""The number of successive pixels that are skipped together if all are background: two 64-bit words of the mask."""
_CENTROID_BATCH_SIZE = 4
_PADDING_SCORE = 1e30
"""The score of the unused centroids that complete the last batch."""


def classify_pixels(planes: Sequence[Array], bounds: Array, thresholds: Array, centroids: Array) -> Array:
    """Return each pixel's nearest centroid, from 1, or 0 where every channel is below its threshold.

    `planes` has one (Y, X) array for each channel. `thresholds` and `centroids` (categories, channels) are on the
    scale on which each channel's `bounds` are 0 and 1.

    >>> plane, bounds = np.uint8([[1, 6, 9]]), np.array([[0.0, 10.0]])
    >>> classify_pixels([plane], bounds, np.array([0.3]), np.array([[0.5], [1.0]])).tolist()
    [[0, 1, 2]]
    """
    lower_bounds = bounds[:, 0]
    intensity_ranges = bounds[:, 1] - bounds[:, 0]
    # The centroid c that minimizes |x - c|² also minimizes the linear score |c|²/2 - c·x. The weights absorb the scale.
    padded_count = -(-len(centroids) // _CENTROID_BATCH_SIZE) * _CENTROID_BATCH_SIZE
    weights = np.zeros((padded_count, len(bounds) + 1), np.float32)
    weights[: len(centroids), :-1] = -centroids / intensity_ranges
    weights[: len(centroids), -1] = (centroids**2).sum(axis=1) / 2
    weights[len(centroids) :, -1] = _PADDING_SCORE
    fits_uint16 = all(plane.dtype.kind == "u" and plane.itemsize <= 2 for plane in planes)
    dtype = np.uint16 if fits_uint16 else np.float32
    categories = _find_nearest_centroids(
        tuple(np.require(plane, dtype, ["C", "W"]).ravel() for plane in planes),
        lower_bounds.astype(np.float32),
        (thresholds * intensity_ranges).astype(np.float32),
        weights,
        2 ** padded_count.bit_length() - 1,
    )
    return categories.reshape(planes[0].shape)


@compile_vector_kernel
def _find_nearest_centroids(
    planes: tuple[Array, ...], lower_bounds: Array, thresholds: Array, weights: Array, category_mask: int
) -> Array:
    """Score only the runs that contain foreground, packed contiguously so that the loops vectorize.

    The low bits `category_mask` of each score are replaced by its category, so one minimum finds both.
    """
    channel_count = len(planes)
    pixel_count = len(planes[0])
    score_mask = np.int32(~category_mask)
    categories = np.zeros(pixel_count + _CHUNK_SIZE, np.uint8)
    category_words = categories[: len(categories) // 8 * 8].view(np.uint64)
    packed_values = np.zeros((channel_count, _CHUNK_SIZE), np.float32)
    run_starts = np.empty(_CHUNK_SIZE // _RUN_LENGTH, np.uint64)
    min_scores = np.empty(_CHUNK_SIZE, np.float32)
    for chunk_start in range(0, pixel_count, _CHUNK_SIZE):
        chunk_size = min(_CHUNK_SIZE, pixel_count - chunk_start)
        # Mark the foreground in `categories`, and list the runs that contain some.
        for x in range(chunk_size):
            is_foreground = False
            for channel in range(channel_count):
                value = np.float32(planes[channel][np.uint64(chunk_start + x)])
                is_foreground |= value - lower_bounds[channel] >= thresholds[channel]
            categories[np.uint64(chunk_start + x)] = category_mask if is_foreground else 0
        run_count = 0
        for start in range(chunk_start, chunk_start + chunk_size, _RUN_LENGTH):
            run_starts[np.uint64(run_count)] = start
            run_count += (category_words[np.uint64(start // 8)] | category_words[np.uint64(start // 8 + 1)]) != 0

        for channel in range(channel_count):
            plane = planes[channel]
            channel_values = packed_values[channel]
            lower_bound = lower_bounds[channel]
            for run in range(run_count):
                for x in range(min(_RUN_LENGTH, pixel_count - int(np.int64(run_starts[run])))):
                    value = np.float32(plane[run_starts[run] + np.uint64(x)])
                    channel_values[np.uint64(run * _RUN_LENGTH + x)] = value - lower_bound

        min_scores[: run_count * _RUN_LENGTH] = np.inf
        for batch_start in range(0, len(weights), _CENTROID_BATCH_SIZE):
            for x in range(run_count * _RUN_LENGTH):
                min_score = min_scores[x]
                for step in range(_CENTROID_BATCH_SIZE):
                    centroid = batch_start + step
                    score = weights[centroid, channel_count]
                    for channel in range(channel_count):
                        score += weights[centroid, channel] * packed_values[channel, x]
                    score_bits = np.int32(np.float32(score).view(np.int32) & score_mask)
                    score = np.int32(score_bits | np.int32(centroid + 1)).view(np.float32)
                    min_score = score if score < min_score else min_score
                min_scores[x] = min_score

        for run in range(run_count):
            run_start = run_starts[run]
            for x in range(_RUN_LENGTH):
                min_score_bits = np.float32(min_scores[np.uint64(run * _RUN_LENGTH + x)]).view(np.int32)
                categories[run_start + np.uint64(x)] &= min_score_bits
    return categories[:pixel_count]
