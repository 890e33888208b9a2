"""The experimental design: the treatment, the role and the condition of each well."""

import re
from dataclasses import dataclass, field
from unicodedata import normalize

import polars as pl

from wellscope.core.diagnostics import Diagnostic, DiagnosticLog, Exclusion
from wellscope.core.settings import BaseSettings, Names
from wellscope.errors import SettingsError, format_list, suggest_name
from wellscope.plates.column_kinds import ABSENT_LEVEL, ColumnKind, classify_column
from wellscope.plates.conditions import ColumnRoles, infer_column_roles, normalize_levels, resolve_columns
from wellscope.plates.matching import MAPPED_COLUMN, join_platemap
from wellscope.plates.treatments import infer_treatments

NEGATIVE = "negative"
POSITIVE = "positive"
SAMPLE = "sample"
EMPTY = "empty"
STANDARD_COLUMNS = {
    "treatment": pl.String,
    "reagent": pl.String,
    "dose": pl.Float64,
    "unit": pl.String,
    "role": pl.String,
    "mechanism": pl.String,
    "cell_line": pl.String,
    "replicate": pl.String,
    "batch": pl.String,
}
_KEY_COLUMNS = ("plate", "well", "time", "file", "folder", "row", "column")
_ROLE_SYNONYMS = {
    NEGATIVE: "negative neg negcon negctrl negcontrol negativecontrol nc dmso vehicle untreated",
    POSITIVE: "positive pos poscon posctrl poscontrol positivecontrol pc",
    SAMPLE: "sample samples treatment treated trt test compound library experimental",
    EMPTY: "empty blank unused",
}
_ROLES_BY_SYNONYM = {synonym: role for role, synonyms in _ROLE_SYNONYMS.items() for synonym in synonyms.split()}
VEHICLE_PATTERN = (
    r"(?i)^[\d.,\s%]*(dmso|vehicle|untreated|nt|control|ctrl|neg(ative)?)"
    r"([\s_-]*(control|ctrl|only|\(?[\d.,\s]+%\)?))?$"
)


def normalize_role(text: str) -> str:
    """Return the standard role of which `text` is a synonym, or else `text`, which then names a control.

    >>> normalize_role("Neg. Ctrl"), normalize_role("siPLK1")
    ('negative', 'siPLK1')
    """
    return _ROLES_BY_SYNONYM.get(re.sub(r"[\W_]", "", normalize("NFKC", text).lower()), text)


class ControlSettings(BaseSettings):
    """Which wells are the controls. A value from any column of the plate map, or `column=value`, or a well."""

    negative: Names = ()
    """Default: wells whose role is negative, else DMSO, vehicle and untreated wells."""
    positive: Names = ()
    """Default: wells whose role is positive."""


@dataclass
class Design:
    """The result of `build_design`."""

    table: pl.DataFrame
    """A row for each plate, well and time point, with `STANDARD_COLUMNS` and the other columns of the plate map."""
    group_by: tuple[str, ...] = ()
    """The columns of `table` that are conditions."""
    notes: list[Diagnostic] = field(default_factory=list)
    excluded: list[Exclusion] = field(default_factory=list)
    factors: tuple[str, ...] = ()
    """The columns of `table`, such as a co-treatment, that are part of a treatment's identity."""


def build_design(
    wells: pl.DataFrame,
    platemap: pl.DataFrame | None,
    controls: ControlSettings,
    group_by: tuple[str, ...] | None,
    factors: tuple[str, ...] | None = None,
) -> Design:
    """Join `platemap` to `wells`, and determine the treatment and the role of each well, and the conditions.

    `wells` has the columns `plate`, `well`, `time` and any metadata. `controls` overrides the roles of the plate map.
    `group_by` names the condition columns, and `factors` the further columns that identify a treatment; None infers
    them. A well that `platemap` lacks has the role `empty`.

    >>> wells = pl.DataFrame({"plate": "1", "well": ["A01", "A02"], "time": "1", "treatment": ["DMSO", "taxol"]})
    >>> build_design(wells, None, ControlSettings(), None).table["role"].to_list()
    ['negative', 'sample']
    """
    log = DiagnosticLog()
    if platemap is None:
        table = wells.with_columns(pl.lit(True).alias(MAPPED_COLUMN))
    else:
        table = join_platemap(wells, platemap, log)
    missing_columns = {name: pl.lit(None, dtype) for name, dtype in STANDARD_COLUMNS.items() if name not in table}
    table = infer_treatments(table.with_columns(**missing_columns), log)
    table = table.with_columns(role=_assign_roles(table, controls, log)).drop(MAPPED_COLUMN)
    control_role = pl.when(pl.col("role") != SAMPLE).then("role")
    table = table.with_columns(treatment=pl.coalesce("treatment", control_role, "well"))
    roles = _resolve_column_roles(table, group_by, factors, log)
    table = _assign_batches(table, roles.batches, log)
    inferred_columns = [name for name in (*roles.conditions, *roles.factors) if name not in STANDARD_COLUMNS]
    table = table.with_columns(_unify_spellings(table[name]) for name in inferred_columns)
    table = _reassign_cotreated_controls(table, roles, log)
    return Design(table, tuple(roles.conditions), log.notes, log.exclusions, tuple(roles.factors))


def _list_text_columns(table: pl.DataFrame) -> list[str]:
    return [name for name, dtype in table.schema.items() if dtype == pl.String and name not in _KEY_COLUMNS]


def _match_wells(table: pl.DataFrame, selectors: tuple[str, ...], setting: str) -> pl.Series:
    """Return a mask of the rows that match any of `selectors`. One that matches no row is an error in `setting`."""
    text_columns = _list_text_columns(table)
    by_casefolded_name = {name.casefold(): name for name in [*text_columns, "well", "column", "row"] if name in table}
    is_selected = pl.repeat(False, len(table), eager=True)
    for selector in selectors:
        column_name = ""
        value = selector
        if selector.partition("=")[0].casefold() in by_casefolded_name:
            column_name, _, value = selector.rpartition("=")
        searched_columns = [by_casefolded_name[column_name.casefold()]] if column_name else [*text_columns, "well"]
        is_equal = pl.col(searched_columns).str.to_lowercase() == value.strip().lower()
        is_match = table.select(pl.any_horizontal(is_equal).fill_null(False)).to_series()
        if not is_match.any():
            hint = _suggest_value(table.select(searched_columns if column_name else text_columns), value)
            raise SettingsError(f"{setting}: no well is named '{selector}'. {hint}")
        is_selected |= is_match
    return is_selected


def _suggest_value(table: pl.DataFrame, value: str) -> str:
    """Return a hint that lists the most frequent values in `table` and the closest one to `value`."""
    counts = table.unpivot()["value"].drop_nulls().value_counts()
    values = counts.sort("count", "value", descending=True)["value"].to_list()
    if not values:
        return "Give a plate map with --platemap."
    return f"The names found are {format_list(values, 20)}. {suggest_name(value, values)}"


def _assign_roles(table: pl.DataFrame, controls: ControlSettings, log: DiagnosticLog) -> pl.Series:
    """Return the role of each row: from `controls`, else from the column `role`, else inferred."""
    role = pl.col("role").replace({text: normalize_role(text) for text in table["role"].drop_nulls().unique()})
    if not table["treatment"].is_null().all():
        role = pl.coalesce(role, pl.when(pl.col("treatment").is_null()).then(pl.lit(EMPTY)))
    roles = table.select(pl.when(MAPPED_COLUMN).then(role.fill_null(SAMPLE)).otherwise(pl.lit(EMPTY))).to_series()

    masks_by_role = {}
    for control_role, selectors in ((NEGATIVE, controls.negative), (POSITIVE, controls.positive)):
        if selectors:
            masks_by_role[control_role] = _match_wells(table, selectors, f"controls.{control_role}")
            # Wells with this role in the plate map remain controls, so that they are not reported as hits.
            roles = roles.replace(control_role, f"other {control_role}")
    if controls.negative and controls.positive:
        conflicts = table["well"].filter(masks_by_role[NEGATIVE] & masks_by_role[POSITIVE])
        if len(conflicts):
            raise SettingsError(
                f"controls.negative and controls.positive both name {format_list(conflicts)}. Use column=value."
            )
    for control_role, mask in masks_by_role.items():
        roles = roles.set(mask, control_role)
    if (roles == NEGATIVE).any():
        return roles
    return _infer_negative_controls(table, roles, log)


def _infer_negative_controls(table: pl.DataFrame, roles: pl.Series, log: DiagnosticLog) -> pl.Series:
    """Return `roles` with `negative` for the wells of the first rule that matches any; unchanged if none does."""
    is_generic_control = table["role"].str.contains(r"(?i)^(control|ctrl)$").fill_null(False)
    is_eligible = (roles.is_in([SAMPLE, EMPTY]) | is_generic_control) & table[MAPPED_COLUMN]
    masks_by_description = {
        "DMSO, vehicle and untreated wells": table["treatment"].str.contains(VEHICLE_PATTERN),
        "wells at dose 0": table["dose"] == 0,
        "wells whose role is control": is_generic_control,
    }
    for description, mask in masks_by_description.items():
        is_negative = mask.fill_null(False) & is_eligible
        if is_negative.any():
            well_count = table.filter(is_negative).select("plate", "well").n_unique()
            log.add_note(f"The {well_count} {description} are taken as the negative controls.")
            return roles.set(is_negative, NEGATIVE)
    _warn_of_missing_negatives(table, roles, log)
    return roles


def _warn_of_missing_negatives(table: pl.DataFrame, roles: pl.Series, log: DiagnosticLog) -> None:
    """List the named controls, or else the treatments, as candidates. A panel of cell lines needs no controls."""
    names = roles.filter(~roles.is_in([SAMPLE, EMPTY, POSITIVE]))
    if names.is_empty() and not table["treatment"].equals(table["cell_line"]):
        names = table["treatment"].drop_nulls()
    if names.is_empty():
        return
    candidates = names.alias("name").value_counts().sort("count", "name", descending=[True, False])["name"]
    log.add_note(
        f"No negative control was recognised. Candidates: {format_list(candidates, 8)}. "
        f'Name one, as in: --set "controls.negative={candidates[0]}"',
        warning=True,
    )


def _resolve_column_roles(
    table: pl.DataFrame, group_by: tuple[str, ...] | None, factors: tuple[str, ...] | None, log: DiagnosticLog
) -> ColumnRoles:
    """Return the roles that the settings `group_by` and `factors` give the columns; a role that is None is inferred."""
    wells = table.filter(pl.col("role") != EMPTY).unique(["plate", "well"], keep="first", maintain_order=True)
    roles = infer_column_roles(
        wells.with_columns(is_negative=pl.col("role") == NEGATIVE, is_sample=pl.col("role") == SAMPLE),
        [name for name in _list_text_columns(wells) if name not in STANDARD_COLUMNS],
        None if group_by is None else resolve_columns(table.columns, group_by, "group_by"),
        None if factors is None else resolve_columns(table.columns, factors, "factors"),
    )
    if roles.conditions and group_by is None:
        log.add_note(
            f"Each value of {format_list(roles.conditions)} is a condition with its own controls. "
            "To pool them: --set group_by=[]"
        )
    if roles.factors and factors is None:
        log.add_note(
            f"Wells that differ in {format_list(roles.factors)} are different treatments, tested against the same"
            " controls. To pool them as replicates: --set factors=[]"
        )
    if roles.ignored and factors is None:
        log.add_note(
            f"Wells that differ only in {format_list(roles.ignored, 6)} are replicates. If a column is an experimental"
            f' factor, name it, as in: --set "factors={roles.ignored[0]}"'
        )
    return roles


def _assign_batches(table: pl.DataFrame, batch_columns: list[str], log: DiagnosticLog) -> pl.DataFrame:
    """Return `table` with the first of `batch_columns` as its `batch`, unless it has batches."""
    if not batch_columns or not table["batch"].is_null().all():
        return table
    name = batch_columns[0]
    log.add_note(
        f"{name} is constant within each plate, so it is the batch, and treatments are pooled over it. To analyse its"
        f' values separately: --set "group_by={name}"'
    )
    return table.with_columns(batch=table[name])


def _unify_spellings(values: pl.Series) -> pl.Series:
    """Return `values` with one spelling for each level: the first in sort order."""
    spellings = pl.DataFrame({"value": values, "level": normalize_levels(values)})
    return spellings.select(pl.col("value").min().over("level").alias(values.name)).to_series()


def _reassign_cotreated_controls(table: pl.DataFrame, roles: ColumnRoles, log: DiagnosticLog) -> pl.DataFrame:
    """Return `table` without the role `negative` in wells that have a factor's agent, if other controls have none.

    Such a well has the second compound alone, so it is a sample. A well with a name but a zero dose has no agent.
    """
    dose_columns = [name for name in roles.factors if classify_column(name) == ColumnKind.SECOND_DOSE]
    is_negative = table["role"] == NEGATIVE
    is_cotreated = pl.repeat(False, len(table), eager=True)
    for name in roles.factors:
        if dose_columns and classify_column(name) == ColumnKind.SECOND_AGENT:
            continue
        has_agent = normalize_levels(table[name]) != ABSENT_LEVEL
        if (is_negative & ~is_cotreated & ~has_agent).any():
            is_cotreated |= is_negative & has_agent
    if not is_cotreated.any():
        return table
    well_count = table.filter(is_cotreated).select("plate", "well").n_unique()
    log.add_note(
        f"{well_count} wells have no first treatment but a value of {format_list(roles.factors)}, so they are samples,"
        " not negative controls."
    )
    return table.with_columns(role=table["role"].set(is_cotreated, SAMPLE))
