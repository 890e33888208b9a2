"""The treatments of a plate map that have no measured well."""

import polars as pl

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.plates.conditions import normalize_levels
from wellscope.plates.design import SAMPLE, STANDARD_COLUMNS, VEHICLE_PATTERN, Design, normalize_role
from wellscope.plates.treatments import infer_treatments

_MAX_UNMEASURED_FRACTION = 0.5
"""If more of a plate map's treatments lack data, it describes a larger screen than the one that is analyzed."""


def list_unmeasured_treatments(platemap: pl.DataFrame, design: Design, identity_columns: list[str]) -> pl.DataFrame:
    """Return `identity_columns` of each sample treatment in `platemap` that no well of `design` has.

    The result is empty if most treatments lack data. A column that `platemap` lacks is null.
    """
    missing_columns = {name: pl.lit(None, dtype) for name, dtype in STANDARD_COLUMNS.items() if name not in platemap}
    table = infer_treatments(platemap.with_columns(**missing_columns), DiagnosticLog())
    roles = table["role"].fill_null(SAMPLE)
    is_sample = roles.replace({text: normalize_role(text) for text in roles.unique()}) == SAMPLE
    is_control_name = pl.col("treatment").is_in(design.table.filter(pl.col("role") != SAMPLE)["treatment"].implode())
    is_sample_name = pl.col("treatment").is_in(design.table.filter(role=SAMPLE)["treatment"].implode())
    samples = table.filter(
        is_sample,
        is_sample_name | ~(is_control_name | pl.col("treatment").str.contains(VEHICLE_PATTERN)),
        pl.col("treatment").is_not_null(),
        pl.col("dose").ne_missing(0),
    )
    key_columns = [name for name in identity_columns if name == "treatment" or name in platemap]

    def build_keys(rows: pl.DataFrame) -> pl.Series:
        further_columns = [name for name in key_columns if name not in STANDARD_COLUMNS]
        keys = rows.select(pl.selectors.by_name(key_columns))
        keys = keys.with_columns(normalize_levels(keys[name]) for name in further_columns)
        return keys.select(pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator="\0")).to_series()

    samples = samples.filter(build_keys(samples).is_first_distinct())
    unmeasured = samples.filter(~build_keys(samples).is_in(build_keys(design.table).implode()))
    if len(unmeasured) > _MAX_UNMEASURED_FRACTION * len(samples):
        unmeasured = unmeasured.clear()
    empty_table = design.table.select(pl.selectors.by_name(identity_columns)).clear()
    return pl.concat([empty_table, unmeasured.select(pl.selectors.by_name(key_columns))], how="diagonal_relaxed")
