import numpy as np
import pytest
from analysis_fixtures import analyze_in_memory, shift_features
from helpers import build_well_table
from sklearn.metrics import adjusted_rand_score

import wellscope as ws


@pytest.mark.parametrize(("rule", "search_key"), [("separation", "silhouette"), ("knee", "preference")])
def test_rule_recovers_planted_clusters(rule, search_key):
    table = build_well_table(["DMSO", "a", "b", "c"] * 20, 6)
    for treatment, names in {"a": ["f0", "f1"], "b": ["f2", "f3"], "c": ["f4", "f5"]}.items():
        table = shift_features(table, treatment, names, 30)
    result = analyze_in_memory(table, analyses="clusters", clusters={"rule": rule}, profiles={"redundancy": 1})
    clusters = result.tables["clusters"]
    assert search_key in result.summary.cluster_search
    assert adjusted_rand_score(clusters["treatment"], clusters["cluster"]) == 1
    assert sorted(clusters.filter("exemplar")["cluster"]) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("level", "maps"), [("wells", ["tsne", "sammon"]), ("fields", ["tsne", "sammon"]), ("objects", "pca")]
)
def test_every_level_is_clustered_and_mapped(plate_copy, level, maps):
    options = {"of": level, "count": 2, "maps": maps}
    results = ws.analyze(plate_copy / "results", clusters=options, analyses=["maps", "clusters"])
    expected_count = len(results.objects) if level == "objects" else 16
    assert len(results.table("maps")) == len(results.clusters) == expected_count
    assert np.isfinite(results.table("maps").select(r"^.*_\d$").to_numpy()).all()
    if level == "wells":
        is_translocated = results.clusters["treatment"].is_in(["active", "reference"])
        assert adjusted_rand_score(is_translocated, results.clusters["cluster"]) == 1
