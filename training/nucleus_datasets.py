"""The public datasets of labeled nuclei, and their fixed splits."""

import hashlib
from pathlib import Path

import cv2

DATASETS = ("nuclei-dsb2018", "nuclei-u2os-coelho", "nuclei-nih3t3-coelho")
SPLIT_RANGES = {"test": (0.0, 0.25), "validation": (0.25, 0.35), "train": (0.35, 1.0), "all": (0.0, 1.0)}
"""Fractions of a dataset, ordered by the SHA-256 of the file names. `test` is never used for training or tuning."""


def load_split(data_directory, dataset, split):
    """Return the (image, label image) pairs of `split`, a key of `SPLIT_RANGES`, in `data_directory`/`dataset`."""
    directory = Path(data_directory, dataset)
    file_names = [path.name for path in (directory / "images").glob("*.png")]
    file_names.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
    start, stop = (round(fraction * len(file_names)) for fraction in SPLIT_RANGES[split])
    return [
        (_read_image(directory / "images" / name), _read_image(directory / "labels" / name))
        for name in file_names[start:stop]
    ]


def _read_image(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
