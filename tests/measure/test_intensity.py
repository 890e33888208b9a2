"""Intensity features against NumPy and SciPy."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy import ndimage

SUMMARIES = {"Integrated": np.sum, "Mean": np.mean, "Std": np.std, "Min": np.min, "Max": np.max}


def compute_cellprofiler_quantile(values, quantile):
    return np.interp(quantile * len(values), np.arange(len(values)), np.sort(values))


@pytest.mark.parametrize(("shape", "spacing"), [((72, 90), (0.5, 0.5)), ((9, 30, 40), (2, 0.5, 0.5))])
def test_intensity_matches_definition(shape, spacing):
    image = build_image(shape).astype(float)
    for mask, row in iterate_objects(build_label_image(shape), {"DNA": image}, "intensity", spacing=spacing):
        values = image[mask]
        edge_values = image[mask & ~ndimage.binary_erosion(mask, border_value=1)]
        median = compute_cellprofiler_quantile(values, 0.5)
        displacement = np.subtract(ndimage.center_of_mass(image * mask), ndimage.center_of_mass(mask))
        expected = {
            "LowerQuartileIntensity": compute_cellprofiler_quantile(values, 0.25),
            "MedianIntensity": median,
            "UpperQuartileIntensity": compute_cellprofiler_quantile(values, 0.75),
            "MADIntensity": compute_cellprofiler_quantile(np.abs(values - median), 0.5),
            "MassDisplacement": np.linalg.norm(displacement * spacing),
        }
        for statistic, summarize in SUMMARIES.items():
            expected[f"{statistic}Intensity"] = summarize(values)
            expected[f"{statistic}IntensityEdge"] = summarize(edge_values)
        assert {measure: row[f"Intensity_{measure}_DNA"] for measure in expected} == pytest.approx(expected)
