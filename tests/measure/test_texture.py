"""Texture features against Haralick's definitions on dense co-occurrence matrices."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy.stats import entropy
from skimage.feature import graycomatrix, graycoprops


def count_cooccurrences(levels, offset):
    padded = np.pad(levels, 10)
    partners = np.roll(padded, np.negative(offset), axis=range(levels.ndim))
    is_pair = (padded > 0) & (partners > 0)
    counts = np.zeros((int(levels.max()) + 1,) * 2)
    np.add.at(counts, (padded[is_pair], partners[is_pair]), 1)
    return counts + counts.T


def compute_expected_statistics(counts):
    probabilities = counts / counts.sum()
    i, j = np.indices(counts.shape)
    sums = np.bincount((i + j).ravel(), probabilities.ravel())
    differences = np.bincount(np.abs(i - j).ravel(), probabilities.ravel())
    mean = (probabilities * i).sum()
    variance = (probabilities * (i - mean) ** 2).sum()
    joint_entropy = entropy(probabilities.ravel(), base=2)
    marginal_entropy = entropy(probabilities.sum(axis=0), base=2)
    mutual_information = 2 * marginal_entropy - joint_entropy
    return {
        "AngularSecondMoment": (probabilities**2).sum(),
        "Contrast": (probabilities * (i - j) ** 2).sum(),
        "Correlation": (probabilities * (i - mean) * (j - mean)).sum() / variance,
        "Variance": variance,
        "InverseDifferenceMoment": (probabilities / (1 + (i - j) ** 2)).sum(),
        "SumAverage": 2 * mean,
        "SumVariance": (probabilities * (i + j - 2 * mean) ** 2).sum(),
        "SumEntropy": entropy(sums, base=2),
        "Entropy": joint_entropy,
        "DifferenceVariance": differences.var(),
        "DifferenceEntropy": entropy(differences, base=2),
        "InfoMeas1": -mutual_information / marginal_entropy,
        "InfoMeas2": np.sqrt(1 - np.exp(-2 * mutual_information)),
    }


@pytest.mark.parametrize(
    ("shape", "suffix", "offset"),
    [
        ((72, 90), "3_00", (0, 3)),
        ((72, 90), "3_01", (3, 3)),
        ((72, 90), "5_02", (5, 0)),
        ((72, 90), "10_03", (10, -10)),
        ((9, 30, 40), "3_04", (3, 0, 0)),
        ((9, 30, 40), "3_12", (3, -3, -3)),
    ],
)
def test_texture_matches_definition(shape, suffix, offset):
    levels = np.random.default_rng(0).integers(0, 40, shape, np.uint8)
    for mask, row in iterate_objects(build_label_image(shape), {"DNA": levels}, "texture"):
        counts = count_cooccurrences(levels * mask, offset)
        if counts.any():
            expected = compute_expected_statistics(counts)
            assert {name: row[f"Texture_{name}_DNA_{suffix}_256"] for name in expected} == pytest.approx(expected)
        else:
            assert np.isnan(row[f"Texture_Contrast_DNA_{suffix}_256"])


def test_entropy_of_counts_beyond_lookup_table():
    levels = np.random.default_rng(0).integers(1, 3, (150, 150), np.uint8)
    [(_, row)] = iterate_objects(np.ones_like(levels), {"DNA": levels}, "texture")
    expected = compute_expected_statistics(count_cooccurrences(levels, (0, 3)))
    assert {name: row[f"Texture_{name}_DNA_3_00_256"] for name in expected} == pytest.approx(expected)


def test_contrast_of_16_bit_image_matches_scikit_image():
    image = build_image()
    levels = np.rint(image / 257).astype(np.uint8)
    for mask, row in iterate_objects(build_label_image(), {"DNA": image}, "texture"):
        counts = graycomatrix(levels * mask, [3], [0], symmetric=True)[1:, 1:]
        assert row["Texture_Contrast_DNA_3_00_256"] == pytest.approx(graycoprops(counts, "contrast").item())
