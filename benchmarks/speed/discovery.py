"""Clustering and self-organizing maps, on one thread."""

import sys
from functools import partial

import numpy as np
from sklearn.cluster import AffinityPropagation

import wellscope as ws
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import SEED
from benchmarks.speed.timing import measure_process, measure_wall_time, time_baseline, time_call

_CLUSTER_SCRIPT = "import sys, numpy, wellscope as ws; ws.discover.cluster(numpy.load(sys.argv[1]))"


def benchmark_discovery(options, temporary_directory):
    """Yield the times of affinity propagation, automatic clustering and a Kohonen map."""
    rng = np.random.default_rng(SEED)
    noise = rng.normal(size=(8100, 40))
    centroids = 1.5 * rng.normal(size=(14, 40))
    points = noise + centroids[rng.integers(len(centroids), size=len(noise))]

    similarities = ws.discover.similarities(points[:3000])
    baseline = AffinityPropagation(
        damping=0.9, max_iter=1000, convergence_iter=100, affinity="precomputed", random_state=0
    )
    seconds = measure_wall_time(partial(ws.discover.affinity_propagation, similarities), 3)
    speedup = time_call(partial(baseline.fit, similarities)) / seconds
    yield Metric("Affinity propagation of 3,000 points: times as fast as scikit-learn", speedup, min_value=4)

    path = temporary_directory / "values.npy"
    np.save(path, points)
    usage = measure_process(sys.executable, "-c", _CLUSTER_SCRIPT, path)
    yield Metric("Automatic clusters of 8,100 × 40: s", usage.seconds, max_value=60)
    yield Metric("The same: MB", usage.peak_megabytes, max_value=1500)

    profiles = rng.normal(size=(2000, 150))
    seconds = measure_wall_time(partial(ws.discover.kohonen, profiles), 1)
    yield Metric("Kohonen map, 50 × 50, 50,000 steps, 150 features: s", seconds)
    if options.peers:
        np.save(path, profiles)
        speedup = time_baseline(options.peers, "minisom", path) / seconds
        yield Metric("The same: times as fast as MiniSom", speedup, min_value=5)
