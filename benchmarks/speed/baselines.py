"""Timings of other libraries. This module runs under the Python of `--peers`, and prints seconds as JSON."""

import json
import sys
from functools import partial
from itertools import combinations

import numpy as np

from benchmarks.speed.timing import measure_wall_time, time_call

_MAX_INTENSITY = 65535


def time_cp_measure(path):
    """Return cp-measure's seconds for each feature family, and for `full`, on the field saved at `path`."""
    from cp_measure import bulk
    from cp_measure.featurizer import featurize, make_featurizer_config

    arrays = np.load(path)
    label_images = list(arrays["label_images"])
    images = list(arrays["images"] / np.float32(_MAX_INTENSITY))
    measurements = bulk.get_core_measurements()
    correlations = bulk.get_correlation_measurements()
    correlations["costes"] = partial(correlations["costes"], scale_max=_MAX_INTENSITY)
    neighbor_measurement = bulk.get_multimask_measurements()["neighbors"]
    config = make_featurizer_config(
        list("abc"), objects=list("xyz"), correlation_costes_params={"scale_max": _MAX_INTENSITY}
    )

    def measure_labels(*names):
        return [measurements[name](labels, None) for labels in label_images for name in names]

    def measure_channels(name, **options):
        return [measurements[name](labels, image, **options) for labels in label_images for image in images]

    def measure_texture(*scales):
        return [measure_channels("texture", scale=scale) for scale in scales]

    def measure_colocalization():
        for labels in label_images:
            for image_pair in combinations(images, 2):
                for correlate in correlations.values():
                    correlate(*image_pair, labels)

    def measure_neighbors():
        return [neighbor_measurement(labels, labels) for labels in label_images[:2]]

    def measure_all_families():
        featurize(np.stack(images)[None], np.stack(label_images)[None], config)
        measure_texture(5, 10)  # The featurizer measures only scale 3, and no neighbors.
        measure_neighbors()

    families = {
        "shape": partial(measure_labels, "sizeshape", "feret"),
        "zernike": partial(measure_labels, "zernike"),
        "intensity": partial(measure_channels, "intensity"),
        "texture": partial(measure_texture, 3, 5, 10),
        "granularity": partial(measure_channels, "granularity"),
        "radial": partial(measure_channels, "radial_distribution"),
        "colocalisation": measure_colocalization,
        "neighbours": measure_neighbors,
        "full": measure_all_families,
    }
    return {name: measure_wall_time(function, 3) for name, function in families.items()}


def time_pycytominer(path, level):
    """Return pycytominer's seconds from a Parquet file to selected features. `level` is "cells" or "wells"."""
    import pandas as pd
    import pycytominer

    def build_profiles():
        table = pd.read_parquet(path)
        if level == "cells":
            strata = ["Metadata_Plate", "Metadata_Well", "Metadata_treatment"]
            table = pycytominer.aggregate(table, strata, operation="mean")
        normalized_plates = [
            pycytominer.normalize(plate, samples="Metadata_treatment == 'DMSO'", method="mad_robustize")
            for _, plate in table.groupby("Metadata_Plate")
        ]
        operations = ["variance_threshold", "correlation_threshold", "drop_na_columns"]
        pycytominer.feature_select(pd.concat(normalized_plates), operation=operations)

    return measure_wall_time(build_profiles, 3, warm_up=False)


def time_minisom(path):
    """Return MiniSom's seconds for a 50 × 50 map of the matrix saved at `path`."""
    from minisom import MiniSom

    values = np.load(path)

    def train_map():
        model = MiniSom(50, 50, values.shape[1], 30, 0.05, neighborhood_function="bubble", random_seed=0)
        model.train_random(values, 50_000)

    return time_call(train_map)


BASELINES = {"cp_measure": time_cp_measure, "pycytominer": time_pycytominer, "minisom": time_minisom}

if __name__ == "__main__":
    print(json.dumps(BASELINES[sys.argv[1]](*sys.argv[2:])))
