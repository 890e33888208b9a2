"""Consensus clustering, against simulated subtypes."""

import numpy as np
import pytest
from cluster_fixtures import simulate_clusters
from sklearn.metrics import adjusted_rand_score

import wellscope as ws
from wellscope.errors import InputError

VALUES, _ = simulate_clusters(3, 80)


@pytest.mark.parametrize(("method", "count"), [("overlap", None), ("ks", 3)])
def test_consensus_recovers_simulated_subtypes(method, count):
    consensus = ws.discover.consensus_clusters(VALUES, np.arange(240) // 20, method=method, count=count)
    assert adjusted_rand_score(consensus.labels, np.arange(12) // 4) == 1


@pytest.mark.parametrize("method", ["overlap", "ks"])
def test_consensus_finds_no_subtypes_among_equal_mixtures(method):
    assert not ws.discover.consensus_clusters(VALUES, np.arange(240) % 12, method=method).labels.any()


def test_consensus_rejects_three_groups():
    with pytest.raises(InputError, match="at least 4 groups"):
        ws.discover.consensus_clusters(VALUES, np.arange(240) % 3)
