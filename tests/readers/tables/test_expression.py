"""Reading of expression matrices and gene sets."""

import pytest
from helpers import write_file

from wellscope.errors import InputError
from wellscope.readers.tables.expression import read_expression, read_gene_sets


def test_read_expression_keeps_named_genes_and_numeric_columns(tmp_path):
    path = write_file(tmp_path / "genes.tsv", "id\tinfo\ta\tb\n007\tkinase\t1\t2.5\n\tnone\t3\t4")
    assert read_expression(path).to_dicts() == [{"gene": "007", "a": 1, "b": 2.5}]


def test_read_gene_sets_skips_description_and_blank_cells(tmp_path):
    path = write_file(tmp_path / "sets.gmt", "cycle\tdescription\tCDK1\t\tPLK1\n\nstress\t\tTP53")
    assert read_gene_sets(path).rows() == [("cycle", "CDK1"), ("cycle", "PLK1"), ("stress", "TP53")]


@pytest.mark.parametrize(("read", "message"), [(read_expression, "each sample"), (read_gene_sets, "GMT")])
def test_file_in_other_format_is_rejected(tmp_path, read, message):
    with pytest.raises(InputError, match=message):
        read(write_file(tmp_path / "genes.csv", "gene,a\nTP53,1"))
