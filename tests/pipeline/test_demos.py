"""Each demo recovers its ground truth."""

import polars as pl
import pytest

import wellscope as ws


def read_ground_truth(results):
    return pl.read_csv(next(results.path.glob("simulated/*/planted.csv")))


@pytest.mark.parametrize(
    ("assay", "compounds"), [("cells", ["potent", "weak"]), ("puncta", ["inducer"]), ("organoids", ["hollowing"])]
)
def test_ec50_is_recovered_within_factor_of_two(open_demo, assay, compounds):
    results = open_demo(assay)
    expected = dict(read_ground_truth(results).select("treatment", "planted_ec50").rows())
    actual = dict(results.curves.filter(readout=results.facts["readout"]).select("treatment", "ec50").rows())
    for compound in compounds:
        assert 0.5 < actual[compound] / expected[compound] < 2
    assert actual.get("inert") is None


def test_hits_and_toxicity_are_recovered(open_demo):
    results = open_demo("cells")
    hits = results.hits.join(read_ground_truth(results).unique(["treatment", "dose"]), on=["treatment", "dose"])
    calls = hits.filter(pl.col("planted_effect") > 0.8).select("treatment", "call")
    assert set(calls.rows()) == {("potent", "hit"), ("weak", "hit"), ("toxic", "toxic")}
    assert not hits.filter(treatment="inert")["hit"].any()
    assert 2.5 < results.curves.filter(treatment="toxic", readout="count")["ec50"].item() < 10


def test_voxel_profiles_detect_spatial_rearrangement(open_demo):
    is_hit = dict(open_demo("voxels").hits.select("treatment", "hit").rows())
    assert is_hit == {"displacing": True, "beading": True, "inert": False}


def test_dose_without_organoids_is_included_in_curve(open_demo):
    results = open_demo("organoids")
    empty_wells = results.wells.filter(Metadata_treatment="toxic", Metadata_dose=30.0)
    assert empty_wells["Metadata_ObjectCount"].to_list() == [0, 0]
    assert empty_wells["Image_Organoids_TotalVolume"].to_list() == [0, 0]
    assert results.curves.filter(treatment="toxic", readout="count")["ec50"].item() == pytest.approx(1, abs=0.7)


def test_subtypes_and_marker_genes_are_recovered(open_demo):
    results = open_demo("colonies")
    subtypes = results.table("subtypes").join(read_ground_truth(results), on="cell_line")
    assert ws.discover.agreement(subtypes["subtype"], subtypes["planted_kind"]).adjusted_rand_index == 1
    top_genes = results.genes.filter(method="moderated t").sort("p_value").group_by("comparison").head(5)
    assert len(top_genes) == 15
    assert not top_genes["gene"].str.starts_with("GENE").any()


def test_demo_does_not_replace_other_results(plate_copy):
    with pytest.raises(ws.WellscopeError, match="holds other results"):
        ws.demo("cells", plate_copy / "results")
    assert not (plate_copy / "results/simulated").exists()
