"""The statistics of Haralick et al. (1973), from sparse gray-level co-occurrence matrices."""

import math

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel

GRAY_LEVEL_COUNT = 256
HARALICK_STATISTICS = {
    "AngularSecondMoment": "uniformity",
    "Contrast": "mean squared difference",
    "Correlation": "correlation",
    "Variance": "variance",
    "InverseDifferenceMoment": "similarity",
    "SumAverage": "mean of the sum",
    "SumVariance": "variance of the sum",
    "SumEntropy": "entropy of the sum",
    "Entropy": "entropy",
    "DifferenceVariance": "unevenness of the differences",
    "DifferenceEntropy": "entropy of the difference",
    "InfoMeas1": "first measure of mutual information",
    "InfoMeas2": "second measure of mutual information",
}
"""The name and description of each statistic, in the order of `compute_haralick_statistics`."""
_STATISTIC_COUNT = len(HARALICK_STATISTICS)
_TABLE_SIZE = 4096
_N_LOG_N = np.arange(_TABLE_SIZE) * np.log2(np.maximum(np.arange(_TABLE_SIZE), 1))
"""A lookup table of n log₂ n."""
_ZERO_TOLERANCE = 1e-12


def compute_haralick_statistics(
    levels: Array, buffer_indices: Array, voxel_offsets: Array, pair_offsets: Array, buffer_size: int
) -> Array:
    """Return (`pair_offsets`, `HARALICK_STATISTICS`, objects); NaN where an object has no pair.

    Object `k` has the entries `voxel_offsets[k] : voxel_offsets[k + 1]` of the uint8 `levels` and of `buffer_indices`.
    Two of its voxels are a pair if their indices differ by the pair offset. An index plus a pair offset must be below
    `buffer_size`. As in CellProfiler, a pair with a voxel at level 0 is not counted.
    """
    return _measure_cooccurrence(levels, buffer_indices, voxel_offsets, pair_offsets, buffer_size, _N_LOG_N)


@compile_kernel
def _measure_cooccurrence(
    levels: Array, buffer_indices: Array, voxel_offsets: Array, pair_offsets: Array, buffer_size: int, n_log_n: Array
) -> Array:
    statistics = np.full((len(pair_offsets), _STATISTIC_COUNT, len(voxel_offsets) - 1), np.nan)
    buffer = np.zeros(buffer_size, np.uint8)
    pair_counts = np.zeros(GRAY_LEVEL_COUNT**2, np.uint32)  # The key is the lower level << 8 | the upper level.
    nonzero_keys = np.empty(GRAY_LEVEL_COUNT**2 + 1, np.uint16)
    level_histogram = np.zeros(GRAY_LEVEL_COUNT, np.int64)
    sum_histogram = np.zeros(2 * GRAY_LEVEL_COUNT, np.int64)
    difference_histogram = np.zeros(GRAY_LEVEL_COUNT, np.int64)
    for k in range(len(voxel_offsets) - 1):
        object_levels = levels[voxel_offsets[k] : voxel_offsets[k + 1]]
        object_indices = buffer_indices[voxel_offsets[k] : voxel_offsets[k + 1]]
        min_level = GRAY_LEVEL_COUNT - 1
        max_level = 0
        for index in range(len(object_levels)):
            buffer[object_indices[index]] = object_levels[index]
            min_level = min(min_level, object_levels[index])
            max_level = max(max_level, object_levels[index])
        for offset_index in range(len(pair_offsets)):
            shifted_buffer = buffer[pair_offsets[offset_index] :]
            key_count = np.uint64(0)
            for index in range(len(object_levels)):
                level = np.uint64(object_levels[index])
                partner_level = np.uint64(shifted_buffer[object_indices[index]])
                key = (min(level, partner_level) << np.uint64(8)) | max(level, partner_level)
                previous_count = pair_counts[key]
                nonzero_keys[key_count] = key
                key_count += np.uint64(previous_count == 0)  # A branchless append.
                pair_counts[key] = previous_count + np.uint32(1)
            pair_total = 0
            sum_of_squares = 0.0
            sum_n_log_n = 0.0
            for index in range(key_count):
                key = np.uint64(nonzero_keys[index])
                lower_level = key >> np.uint64(8)
                upper_level = key & np.uint64(0xFF)
                count = int(pair_counts[key])
                pair_counts[key] = 0
                if lower_level:
                    pair_total += count
                    level_histogram[lower_level] += count
                    level_histogram[upper_level] += count
                    sum_histogram[lower_level + upper_level] += count
                    difference_histogram[upper_level - lower_level] += count
                    # The matrix is symmetric: a pair increments two entries, or one diagonal entry twice.
                    sum_of_squares += count * count * (2 if lower_level == upper_level else 1)
                    sum_n_log_n += n_log_n[np.uint64(count)] if count < _TABLE_SIZE else count * math.log2(count)
            if pair_total:
                _write_statistics(
                    statistics[offset_index, :, k],
                    level_histogram,
                    sum_histogram,
                    difference_histogram,
                    min_level,
                    max_level,
                    pair_total,
                    sum_of_squares / (2 * pair_total * pair_total),
                    math.log2(2 * pair_total) - (sum_n_log_n + difference_histogram[0]) / pair_total,
                    n_log_n,
                )
        for index in range(len(object_levels)):
            buffer[object_indices[index]] = 0
    return statistics


@compile_kernel
def _write_statistics(
    output: Array,
    level_histogram: Array,
    sum_histogram: Array,
    difference_histogram: Array,
    min_level: int,
    max_level: int,
    pair_total: int,
    angular_second_moment: float,
    joint_entropy: float,
    n_log_n: Array,
) -> None:
    """Write `HARALICK_STATISTICS` to `output`, and clear the histograms."""
    max_difference = max_level - min_level
    similarity_sum = 0.0
    squared_count_sum = 0.0
    for difference in range(max_difference + 1):
        count = difference_histogram[difference]
        similarity_sum += count / (1 + difference * difference)
        squared_count_sum += count * count
    _, variance, marginal_entropy = _flush_histogram(level_histogram, min_level, max_level, 2 * pair_total, n_log_n)
    sum_mean, sum_variance, sum_entropy = _flush_histogram(
        sum_histogram, 2 * min_level, 2 * max_level, pair_total, n_log_n
    )
    zero = min_level - min_level  # A literal would compile a second specialization of the callee.
    difference_mean, difference_variance, difference_entropy = _flush_histogram(
        difference_histogram, zero, max_difference, pair_total, n_log_n
    )
    contrast = difference_variance + difference_mean**2
    output[0] = angular_second_moment
    output[1] = contrast
    output[2] = 1 - contrast / (2 * variance) if variance > _ZERO_TOLERANCE else 1.0
    output[3] = variance
    output[4] = similarity_sum / pair_total
    output[5] = sum_mean
    output[6] = sum_variance
    output[7] = sum_entropy
    output[8] = joint_entropy
    # CellProfiler's DifferenceVariance is the variance of the probabilities of the differences 0 to `max_level`.
    output[9] = squared_count_sum / (pair_total * pair_total) / (max_level + 1) - 1 / (max_level + 1) ** 2
    output[10] = difference_entropy
    normalizer = marginal_entropy if marginal_entropy > _ZERO_TOLERANCE else 1.0
    output[11] = (joint_entropy - 2 * marginal_entropy) / normalizer
    output[12] = math.sqrt(max(0.0, 1 - math.exp(-2 * (2 * marginal_entropy - joint_entropy))))


@compile_kernel
def _flush_histogram(
    histogram: Array, min_bin: int, max_bin: int, total: int, n_log_n: Array
) -> tuple[float, float, float]:
    """Return the mean, variance and entropy in bits of the bins `min_bin` to `max_bin`, and set them to 0."""
    first_moment = second_moment = 0
    sum_n_log_n = 0.0
    counts = histogram[min_bin : max_bin + 1]
    for index in range(len(counts)):
        count = counts[index]
        counts[index] = 0
        first_moment += count * index
        second_moment += count * index * index
        sum_n_log_n += n_log_n[np.uint64(count)] if count < _TABLE_SIZE else count * math.log2(count)
    mean = first_moment / total
    variance = max(second_moment / total - mean * mean, 0.0)
    entropy = max(math.log2(total) - sum_n_log_n / total, 0.0)
    return min_bin + mean, variance, entropy
