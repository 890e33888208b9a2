"""Evaluation of an exported model with the package's preprocessing and post-processing."""

from pathlib import Path

import numpy as np

from wellscope.inference.sessions import load_predictor
from wellscope.segment.network import estimate_diameter_by_network, predict_nuclei
from wellscope.segment.scoring import score


def evaluate_model(model_path, samples):
    """Return the F1 at IoU 0.5 of the ONNX file `model_path` on `samples`, a list of (image, label image) pairs."""
    predictor = load_predictor(Path(model_path).read_bytes())
    images, truths = zip(*samples, strict=True)
    return score((_segment_image(image, predictor) for image in images), truths).f1


def _segment_image(image, predictor):
    diameter = estimate_diameter_by_network(image, predictor)
    if diameter is None:
        return np.zeros(image.shape, np.int32)
    return predict_nuclei(image, diameter, predictor)
