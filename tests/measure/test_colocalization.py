"""Colocalization features against their definitions in NumPy and SciPy."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy import stats

from wellscope.measure.correlation import compute_costes_thresholds


def build_correlated_images(shape):
    """Return two images with a common foreground and independent noise."""
    rng = np.random.default_rng(0)
    foreground = np.maximum(build_image(shape).astype(int) - 2000, 0)
    return {name: rng.integers(1, 400, shape) + gain * foreground for name, gain in (("A", 1), ("B", 2))}


def compute_expected_costes_thresholds(x, y):
    principal_axis = np.linalg.eigh(np.cov(x, y)).eigenvectors[:, -1]
    slope = principal_axis[1] / principal_axis[0]
    intercept = y.mean() - slope * x.mean()
    for x_threshold in np.linspace(x.max(), x.min(), 4096):
        y_threshold = slope * x_threshold + intercept
        is_below = (x < x_threshold) | (y < y_threshold)
        if np.cov(x[is_below], y[is_below])[0, 1] < 0:
            return x_threshold, y_threshold
    pytest.fail("No threshold gives a negative correlation.")


@pytest.mark.parametrize("shape", [(72, 90), (9, 30, 40)])
@pytest.mark.parametrize(("x_name", "y_name"), ["AB", "BA"])
def test_colocalization_matches_definition(shape, x_name, y_name):
    label_image = build_label_image(shape)
    images = build_correlated_images(shape)
    ranks = {name: np.zeros(shape) for name in images}
    for name, image in images.items():
        ranks[name][label_image > 0] = stats.rankdata(image[label_image > 0], "dense")
    rank_weights = 1 - np.abs(ranks["A"] - ranks["B"]) / max(ranks["A"].max(), ranks["B"].max())
    costes_thresholds = compute_costes_thresholds(*(image.astype(np.float32).ravel() for image in images.values()))
    is_above_costes = {name: images[name] >= value for name, value in zip("AB", costes_thresholds, strict=True)}
    for mask, row in iterate_objects(label_image, images, "colocalisation"):
        x = images[x_name][mask].astype(float)
        y = images[y_name][mask].astype(float)
        is_x_foreground = x >= 0.15 * x.max()
        is_overlap = is_x_foreground & (y >= 0.15 * y.max())
        overlap_x = x * is_overlap
        overlap_y = y * is_overlap
        costes_x = x * is_above_costes[x_name][mask]
        with np.errstate(invalid="ignore"):
            expected = {
                "Correlation_A_B": stats.pearsonr(x, y).statistic,
                "Overlap_A_B": overlap_x @ overlap_y / np.linalg.norm(overlap_x) / np.linalg.norm(overlap_y),
                f"Manders_{x_name}_{y_name}": overlap_x.sum() / x[is_x_foreground].sum(),
                f"K_{x_name}_{y_name}": overlap_x @ overlap_y / (overlap_x @ overlap_x),
                f"RWC_{x_name}_{y_name}": overlap_x @ rank_weights[mask] / x[is_x_foreground].sum(),
                f"Costes_{x_name}_{y_name}": costes_x[is_above_costes[y_name][mask]].sum() / costes_x.sum(),
            }
        assert {name: row[f"Correlation_{name}"] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_costes_thresholds_match_exhaustive_search():
    x, y = (image.ravel() for image in build_correlated_images((40, 40)).values())
    actual = compute_costes_thresholds(x.astype(np.float32), y.astype(np.float32))
    assert actual == pytest.approx(compute_expected_costes_thresholds(x, y))


def test_correlation_with_constant_channel_is_nan():
    images = {"A": build_image(), "B": np.full((72, 90), 0.1)}
    for _, row in iterate_objects(build_label_image(), images, "colocalisation"):
        assert np.isnan(row["Correlation_Correlation_A_B"])
