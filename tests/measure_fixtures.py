"""Label images and intensity images for the tests of the feature families."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

import wellscope as ws


def build_label_image(shape=(72, 90), seed=0):
    """Return irregular objects with nonconsecutive labels. Some touch each other or the border, or are disconnected."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2.5)
    label_image = expand_labels(ndimage.label(noise > noise.std())[0], 3)
    label_image[label_image == label_image.max()] = 1
    label_image[noise > 2.8 * noise.std()] = 0
    return (3 * label_image).astype(np.int32)


def build_image(shape=(72, 90), seed=0):
    """Return a textured uint16 image with a skewed distribution and no zeros."""
    noise = np.random.default_rng([1, seed]).gamma(0.2, 5000, shape)
    return (ndimage.gaussian_filter(noise, 1) + ndimage.gaussian_filter(noise, 5) + 1).astype(np.uint16)


def iterate_objects(label_image, images, family, **options):
    """Yield each object's mask and its row of the features of `family`, without the object set in their names."""
    table = ws.measure.objects({"Cells": label_image}, images, features=[family], **options)
    assert table["Metadata_Object"].to_list() == np.unique(label_image[label_image > 0]).tolist()
    assert len(table)
    for row in table.rename(lambda name: name.removeprefix("Cells_")).iter_rows(named=True):
        yield label_image == row["Metadata_Object"], row
