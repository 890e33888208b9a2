"""Comparison of label images with ground truth: F1 by IoU, split and merge counts, and pixel metrics."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import InputError
from wellscope.imaging.labels import count_label_overlaps, validate_label_image

IOU_THRESHOLDS = tuple(np.round(np.arange(0.5, 0.96, 0.05), 2).tolist())


@dataclass(frozen=True)
class SegmentationMetrics:
    """The result of `score`. Counts are pooled over the images and include border objects. A ratio of 0 / 0 is 1.

    >>> metrics = score(np.array([[1, 1, 0, 0]]), np.array([[1, 1, 0, 2]]))
    >>> metrics.found_objects, metrics.true_objects, metrics.pixel_precision
    (1, 2, 1.0)
    """

    true_objects: int
    """The number of ground-truth objects."""
    found_objects: int
    """The number of predicted objects."""
    f1_by_iou: dict[float, float]
    """The object F1 score at each threshold on the intersection over union (IoU)."""
    splits: int
    """The number of true objects that contain more than half of each of two or more predicted objects."""
    merges: int
    """The number of predicted objects that contain more than half of each of two or more true objects."""
    pixel_precision: float
    """The fraction of the predicted foreground that is true foreground."""
    pixel_recall: float
    """The fraction of the true foreground that is predicted foreground."""
    pixel_f_measure: float
    """The harmonic mean of `pixel_precision` and `pixel_recall`."""
    pixel_iou: float
    """The IoU of the predicted and the true foreground."""

    @property
    def f1(self) -> float:
        """The object F1 score at IoU 0.5."""
        return self.f1_by_iou[0.5]

    @property
    def mean_f1(self) -> float:
        """The mean object F1 score over IoU 0.5 to 0.95."""
        return float(np.mean(list(self.f1_by_iou.values())))


@dataclass(frozen=True)
class _ImageCounts:
    predicted_count: int
    true_count: int
    match_counts: dict[float, int]
    split_count: int
    merge_count: int
    predicted_area: int
    true_area: int
    intersection_area: int


def score(found: Array | Iterable[Array], truth: Array | Iterable[Array]) -> SegmentationMetrics:
    """Compare predicted label images with their ground truth.

    Parameters
    ----------
    found
        A predicted (Y, X) or (Z, Y, X) label image, or an iterable of them. A boolean mask is labeled by its
        connected components.
    truth
        The ground truth of each, in the same order and shape. Label values need not correspond.

    Returns
    -------
    The `SegmentationMetrics`, pooled over the images.

    Examples
    --------
    >>> score(np.array([[5, 5, 0, 7]]), np.array([[1, 1, 2, 0]])).f1
    0.5
    """
    pairs = [(found, truth)] if isinstance(found, np.ndarray) else zip(found, truth, strict=True)
    images = [_count_matches(predicted, np.asarray(expected)) for predicted, expected in pairs]
    match_counts: Counter[float] = Counter()
    for image in images:
        match_counts.update(image.match_counts)
    predicted_count = sum(image.predicted_count for image in images)
    true_count = sum(image.true_count for image in images)
    predicted_area = sum(image.predicted_area for image in images)
    true_area = sum(image.true_area for image in images)
    intersection_area = sum(image.intersection_area for image in images)
    return SegmentationMetrics(
        true_objects=true_count,
        found_objects=predicted_count,
        f1_by_iou={iou: _compute_ratio(2 * match_counts[iou], true_count + predicted_count) for iou in IOU_THRESHOLDS},
        splits=sum(image.split_count for image in images),
        merges=sum(image.merge_count for image in images),
        pixel_precision=_compute_ratio(intersection_area, predicted_area),
        pixel_recall=_compute_ratio(intersection_area, true_area),
        pixel_f_measure=_compute_ratio(2 * intersection_area, predicted_area + true_area),
        pixel_iou=_compute_ratio(intersection_area, predicted_area + true_area - intersection_area),
    )


def _count_matches(predicted: Array, truth: Array) -> _ImageCounts:
    predicted = validate_label_image(predicted, "The predicted label image")
    truth = validate_label_image(truth, "The ground truth")
    if predicted.shape != truth.shape:
        raise InputError(
            f"The predicted label image has shape {predicted.shape}, but the ground truth has shape {truth.shape}. "
            "Pass label images of the same shape."
        )
    predicted_labels, predicted_areas = np.unique(predicted[predicted > 0], return_counts=True)
    true_labels, true_areas = np.unique(truth[truth > 0], return_counts=True)
    overlaps = count_label_overlaps(predicted, truth)
    intersections = overlaps.voxel_counts
    predicted_indices = np.searchsorted(predicted_labels, overlaps.left_labels)
    true_indices = np.searchsorted(true_labels, overlaps.right_labels)
    ious = intersections / (predicted_areas[predicted_indices] + true_areas[true_indices] - intersections)
    match_counts = {}
    for threshold in IOU_THRESHOLDS:
        is_match = ious >= threshold
        # At an IoU of exactly 0.5 an object can match two others. It is counted once.
        match_counts[threshold] = min(len(set(predicted_indices[is_match])), len(set(true_indices[is_match])))
    return _ImageCounts(
        predicted_count=len(predicted_labels),
        true_count=len(true_labels),
        match_counts=match_counts,
        split_count=_count_repeated(true_indices[intersections > predicted_areas[predicted_indices] / 2]),
        merge_count=_count_repeated(predicted_indices[intersections > true_areas[true_indices] / 2]),
        predicted_area=int(predicted_areas.sum()),
        true_area=int(true_areas.sum()),
        intersection_area=int(intersections.sum()),
    )


def _count_repeated(indices: Array) -> int:
    return int((np.bincount(indices) > 1).sum())


def _compute_ratio(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else 1.0
