"""Nucleus segmentation of annotated images, beside a classical baseline."""

import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, filters, segmentation

import wellscope as ws
from benchmarks.metrics import Metric
from training.nucleus_datasets import load_split

_MIN_F1_BY_DATASET = {"nuclei-dsb2018": 0.88, "nuclei-u2os-coelho": 0.9, "nuclei-nih3t3-coelho": 0.9}
_CELLS3D_SPACING_UM = (0.29, 0.26, 0.26)
_DISTANCE_SIGMA_DIAMETERS = 0.1
_MIN_MARKER_DISTANCE_DIAMETERS = 0.35
_MIN_AREA_SQUARED_DIAMETERS = 0.05


def _segment_with_otsu_watershed(image, diameter):
    smoothed = ndimage.gaussian_filter(image.astype(float), 1)
    mask = ndimage.binary_fill_holes(smoothed > filters.threshold_otsu(smoothed))
    distances = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), _DISTANCE_SIGMA_DIAMETERS * diameter)
    min_distance = max(1, round(_MIN_MARKER_DISTANCE_DIAMETERS * diameter))
    peaks = feature.peak_local_max(distances, min_distance, labels=mask.astype(int), exclude_border=False)
    markers = np.zeros(image.shape, int)
    markers[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    label_image = segmentation.watershed(-distances, markers, mask=mask)
    is_large = np.bincount(label_image.ravel()) >= _MIN_AREA_SQUARED_DIAMETERS * diameter**2
    return np.where(is_large[label_image], label_image, 0)


def _compute_median_diameter(label_images):
    areas = [np.unique(label_image[label_image > 0], return_counts=True)[1] for label_image in label_images]
    return 2 * np.sqrt(np.median(np.concatenate(areas)) / np.pi)


def check_nuclei(data_directory, temporary_directory):
    """Yield F1 on the test split of each annotated data set, and the nucleus count of a real stack."""
    for dataset, min_f1 in _MIN_F1_BY_DATASET.items():
        images, true_labels = zip(*load_split(data_directory / "images", dataset, "test"), strict=True)
        diameter = _compute_median_diameter(true_labels)
        actual = ws.segment.score(map(ws.segment.nuclei, images), true_labels)
        baseline = ws.segment.score((_segment_with_otsu_watershed(image, diameter) for image in images), true_labels)
        yield Metric(f"{dataset}, {len(images)} test images: F1 at IoU 0.5", actual.f1, min_value=min_f1)
        label = f"{dataset}: mean F1, against Otsu and watershed given the size"
        yield Metric(label, actual.mean_f1, min_value=baseline.mean_f1)
    stack = tifffile.imread(data_directory / "images/stack-cells3d/nuclei.tif")
    nucleus_count = ws.segment.nuclei(stack, spacing=_CELLS3D_SPACING_UM).max()
    yield Metric("cells3d: nuclei", nucleus_count, min_value=17, max_value=23)
