"""Reading of gene expression matrices and gene sets."""

from pathlib import Path

import polars as pl

from wellscope.errors import InputError
from wellscope.readers.tables.delimited import scan_table
from wellscope.readers.tables.numbers import parse_numeric_columns
from wellscope.readers.tables.sheets import decode_text

_MIN_SAMPLE_COUNT = 2


def read_expression(path: Path) -> pl.DataFrame:
    """Return the first column of the table `path` as the text column `gene`, then every numeric column as floats.

    Rows without a gene name are dropped. Raises `InputError` if there are fewer than two numeric columns.
    """
    if not path.is_file():
        raise InputError(f"The expression table {path} does not exist. Check the path.")
    lazy_table = scan_table(path)
    schema = lazy_table.collect_schema()
    gene_column, *sample_columns = schema.names()
    text_columns = [name for name in sample_columns if schema[name] == pl.String]
    table = parse_numeric_columns(lazy_table, text_columns, str(path)).collect()
    expression = table.drop(gene_column).select(pl.selectors.numeric()).cast(pl.Float64)
    if expression.width < _MIN_SAMPLE_COUNT:
        raise InputError(f"{path} must have gene names in its first column, and a column of numbers for each sample.")
    gene_names = table[gene_column].cast(pl.String).str.strip_chars().alias("gene")
    return expression.insert_column(0, gene_names).filter(pl.col("gene") != "")


def read_gene_sets(path: Path) -> pl.DataFrame:
    """Return the columns `set` and `gene`, with a row for each member of each set in the GMT file `path`.

    A line of the file has a name, a description and genes, separated by tabs. Raises `InputError` if none has genes.
    """
    if not path.is_file():
        raise InputError(f"The gene sets {path} do not exist. Check the path.")
    rows = []
    for line in decode_text(path.read_bytes(), path).splitlines():
        cells = [cell.strip() for cell in line.split("\t")]
        rows += [(cells[0], gene) for gene in cells[2:] if gene]
    if not rows:
        raise InputError(
            f"{path} is not a GMT file: each line needs a name, a description and genes, separated by tabs."
        )
    return pl.DataFrame(rows, schema=["set", "gene"], orient="row")
