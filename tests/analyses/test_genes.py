import numpy as np
import polars as pl
import pytest
from analysis_fixtures import analyze_in_memory, build_object_table, join_notes
from helpers import build_well_table

from wellscope.analyses.line_expression import match_expression_samples
from wellscope.core.traits import AssayTraits
from wellscope.errors import InputError


def test_genes_and_gene_set_of_planted_subtype_rank_first():
    rng = np.random.default_rng(0)
    lines = [f"line{index:02d}" for index in range(12)]
    is_round = np.arange(12) < 7
    well_indices = np.repeat(np.arange(12), 60)
    objects = build_object_table(rng.normal(size=(720, 3)) + 3 * is_round[well_indices, None], well_indices)
    genes = [f"gene{index}" for index in range(200)]
    levels = rng.normal(size=(200, 12))
    levels[:15] += 6 * is_round
    expression = pl.DataFrame({"gene": genes} | dict(zip(lines, levels.T, strict=True)))
    expression = expression.with_columns(LINE01_rep2="line01", other="line02").drop("line11")
    gene_sets = pl.DataFrame({"set": ["round"] * 20 + ["random"] * 20, "gene": genes[:20] + genes[100:120]})
    result = analyze_in_memory(
        build_well_table(lines, 3),
        object_tables=[objects],
        auxiliary_tables={"genes.expression": expression, "genes.sets": gene_sets},
        analyses="genes",
        genes={"svm": False},
    )
    subtypes = result.tables["subtypes"].sort("treatment")["subtype"]
    assert (subtypes == subtypes[0]).to_list() == is_round.tolist()
    comparison = f"subtype {subtypes[0]}"
    assert set(result.tables["genes"].filter(comparison=comparison)["gene"][:15]) == set(genes[:15])
    scores = dict(result.tables["gene_sets"].filter(comparison=comparison).select("set", "es").rows())
    assert scores["round"] > 0.7 > abs(scores["random"])
    assert "no cell line: other." in join_notes(result)
    assert "without expression data: line11." in join_notes(result)


@pytest.mark.parametrize(("line_shift", "expected_count"), [(0, 1), (6, 2)])
def test_subtypes_require_lines_to_differ_more_than_their_wells(line_shift, expected_count):
    rng = np.random.default_rng(1)
    lines = [f"line{index // 2}" for index in range(16)]
    well_means = rng.normal(size=(16, 3)) + line_shift * (np.arange(16) < 8)[:, None]
    well_indices = np.repeat(np.arange(16), 30)
    objects = build_object_table(rng.normal(size=(480, 3)) + well_means[well_indices], well_indices)
    traits = AssayTraits(has_subtypes=True)
    result = analyze_in_memory(build_well_table(lines, 3), object_tables=[objects], traits=traits, analyses="subtypes")
    assert result.tables["subtypes"]["subtype"].n_unique() == expected_count


def test_replicate_samples_are_averaged():
    table = pl.DataFrame({"gene": ["g"], "MCF-7": 1.0, "mcf7_rep2": 3.0, "B": 4.0, "C": 5.0, "D": 6.0})
    expression, log = match_expression_samples(table, ["MCF7", "B", "C", "D"])
    assert expression.values.tolist() == [[2, 4, 5, 6]]
    assert not log.notes


def test_too_few_matching_lines_are_rejected():
    with pytest.raises(InputError, match="Only 1 cell lines"):
        match_expression_samples(pl.DataFrame({"gene": ["g"], "A": 1.0, "X": 2.0}), ["A", "B", "C", "D"])
