"""The step that describes a colony's interior."""

from dataclasses import dataclass

import cv2
import numpy as np

from wellscope.core.features import FeatureSpec, Measurements
from wellscope.imaging.filters import blur
from wellscope.measure.regions import Regions
from wellscope.measure.zernike import ZERNIKE_ORDERS, compute_zernike_magnitudes
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import BuiltinStep, StepResult

COLONIES = "Colonies"
_GRADIENT_SIGMA_PX = 1.0
_MIN_MEAN_GRADIENT = 1e-12


@dataclass(frozen=True)
class GradientMomentStep(BuiltinStep):
    """Measures Zernike moments of the gradient magnitude of `channel`, divided by its mean in the colony.

    They depend on neither the sign nor the strength of the contrast.
    """

    channel: str
    inputs = (COLONIES,)
    outputs = (COLONIES,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the `Colonies_Gradient_Zernike_*` columns."""
        regions = Regions(data.get_labels(COLONIES))
        moments = np.empty((0, len(ZERNIKE_ORDERS)))
        if len(regions):
            smoothed = blur(data.get_image(self.channel)[0], _GRADIENT_SIGMA_PX)
            magnitude = cv2.magnitude(cv2.Sobel(smoothed, cv2.CV_32F, 1, 0), cv2.Sobel(smoothed, cv2.CV_32F, 0, 1))
            gradients = regions.gather_values(magnitude)
            means = np.maximum(regions.sum_values(gradients) / regions.voxel_counts, _MIN_MEAN_GRADIENT)
            moments = compute_zernike_magnitudes(regions, gradients / np.repeat(means, regions.voxel_counts))
        table = Measurements(regions.ids)
        for (order, symmetry), values in zip(ZERNIKE_ORDERS, moments.T, strict=True):
            description = (
                f"{COLONIES}: Zernike moment of the image's gradient, of order {order} with {symmetry}-fold symmetry."
            )
            feature = FeatureSpec.from_parts(
                COLONIES, "Gradient", f"Zernike_{order}_{symmetry}", unit="ratio", description=description
            )
            table.add(feature, values)
        return StepResult(columns={COLONIES: table})

    def describe(self) -> str:
        """Name the features."""
        return "They were described by their shape and the Zernike moments of their gradient."
