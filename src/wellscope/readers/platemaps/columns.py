"""The mapping from a plate map's column names to the standard columns, and the normalization of their values."""

import re

import polars as pl

from wellscope.errors import InputError, SettingsError, format_list, suggest_name
from wellscope.plates.design import NEGATIVE, SAMPLE, normalize_role
from wellscope.plates.doses import DILUTION
from wellscope.plates.wells import parse_well
from wellscope.readers.platemaps.doses import standardize_doses
from wellscope.readers.settings import PlatemapSettings

_SYNONYMS = {
    "well": "well wellname wellposition wellid welllocation destinationwell destwell wells pertwell position",
    "row": "row wellrow",
    "column": "column col wellcolumn wellcol",
    "file": "file filename image imagename",
    "folder": "folder directory",
    "plate": "plate platename plateid barcode platebarcode assayplatebarcode",
    "treatment": "treatment compound compoundname drug drugname gene genesymbol genename perturbation pertiname "
    "compoundid broadsample condition sample samplename treatment1 compound1 drug1 treatmenta compounda druga",
    "reagent": "reagent sirna sirnaid guide sgrna grna shrna oligo oligoid",
    "dose": "dose concentration conc drugconc compoundconcentration mmolesperliter "
    "dose1 concentration1 conc1 dosea concentrationa conca",
    "dilution": "dilution",
    "unit": "unit units doseunit doseunits concentrationunit concunit unit1 doseunit1 concunit1",
    "role": "role controltype welltype control perttype",
    "mechanism": "mechanism moa mechanismofaction",
    "cell_line": "cellline celltype line",
    "replicate": "replicate biologicalreplicate biorep experiment rep",
    "batch": "batch",
}
"""The normalized column names that match each standard column, in order of preference."""
_UNIT_SUFFIX_PATTERN = re.compile(r"(?i)[\s_(\[]+(?:in )?([munpµμ]M|[munµμ]g[/_]ml|%)[)\]]?$")


def normalize_column_name(column_name: str) -> str:
    """Return `column_name` in lowercase, without punctuation, a `Metadata` prefix or a concentration unit.

    >>> normalize_column_name("Metadata_Drug Conc. (µM)")
    'drugconc'
    """
    without_unit = _UNIT_SUFFIX_PATTERN.sub("", column_name)
    alphanumeric = re.sub(r"[\W_]", "", without_unit.casefold())
    return re.sub(r"^(?:image)?metadata", "", alphanumeric)


def match_synonyms(column_names: list[str], synonyms: dict[str, str]) -> dict[str, str]:
    """Return, for each key of `synonyms` that has one, the first of `column_names` with the most preferred synonym.

    Each value of `synonyms` lists normalized names, separated by spaces, in order of preference.

    >>> match_synonyms(["FOV", "Field"], {"site": "site field fov", "time": "time"})
    {'site': 'Field'}
    """
    by_normalized_name = {normalize_column_name(name): name for name in reversed(column_names)}
    matches = {}
    for standard_name, candidates in synonyms.items():
        synonym = next((candidate for candidate in candidates.split() if candidate in by_normalized_name), None)
        if synonym:
            matches[standard_name] = by_normalized_name[synonym]
    return matches


def match_standard_columns(column_names: list[str], settings: PlatemapSettings) -> dict[str, str]:
    """Return the one of `column_names` for each standard column that has one: from `settings`, else by synonym.

    Raises `SettingsError` if `settings` names a column that does not exist.

    >>> match_standard_columns(["Well ID", "Cpd", "Notes"], PlatemapSettings(treatment="cpd"))
    {'treatment': 'Cpd', 'well': 'Well ID'}
    """
    matches: dict[str, str] = {}
    for standard_name, requested in settings.model_dump(exclude_none=True).items():
        match = next((name for name in column_names if name.casefold() == requested.casefold()), None)
        if match is None:
            raise SettingsError(
                f"platemap.{standard_name}: there is no column '{requested}'. {suggest_name(requested, column_names)}"
            )
        matches[standard_name] = match
    unassigned_names = [name for name in column_names if name not in matches.values()]
    for standard_name, name in match_synonyms(unassigned_names, _SYNONYMS).items():
        matches.setdefault(standard_name, name)
    return matches


def has_key_column(column_names: list[str], settings: PlatemapSettings) -> bool:
    """Return whether `column_names` include `settings.well`, `well`, `file`, `folder`, or both `row` and `column`.

    >>> has_key_column(["Row", "Col", "Drug"], PlatemapSettings())
    True
    """
    if settings.well and settings.well.casefold() in map(str.casefold, column_names):
        return True
    standard_names = match_synonyms(column_names, _SYNONYMS).keys()
    return not standard_names.isdisjoint({"well", "file", "folder"}) or standard_names >= {"row", "column"}


def join_row_and_column(row: pl.Expr, column: pl.Expr) -> pl.Expr:
    """Return well names for `parse_well` from the text columns `row` (letters, or numbers from 1) and `column`."""
    row = row.str.replace(r"\.0$", "")
    column = column.str.replace(r"\.0$", "")
    return pl.when(row.str.contains(r"^\d+$")).then("r" + row + "c" + column).otherwise(row + column)


def map_well_names(texts: pl.Series, source: str) -> dict[str, str] | None:
    """Return the standard well name of each distinct value of `texts`, or None if none is a well, as for slides.

    Raises `InputError`, which names the file `source`, if only some are wells.

    >>> map_well_names(pl.Series(["b3", None]), "map.csv")
    {'b3': 'B03'}
    """
    distinct_texts = texts.drop_nulls().unique(maintain_order=True)
    well_names = {text: well for text in distinct_texts if (well := parse_well(text))}
    if not well_names:
        return None
    invalid_texts = [repr(text) for text in distinct_texts if text not in well_names]
    if invalid_texts:
        raise InputError(
            f"{source}: {format_list(invalid_texts, 5)} in the well column is not a well name. Write wells as B03."
        )
    return well_names


def standardize_columns(table: pl.DataFrame, settings: PlatemapSettings, source: str) -> pl.DataFrame:
    """Return the text `table` with standard column names, wells formatted as `B03`, and numeric doses.

    `settings` assigns columns explicitly. `source` names the file in the `InputError` for an invalid well or dose.

    >>> standardize_columns(pl.DataFrame({"Well": "b3", "Conc (nM)": "5"}), PlatemapSettings(), "map.csv").to_dicts()
    [{'well': 'B03', 'dose': 5.0, 'unit': 'nM'}]
    """
    matches = match_standard_columns(table.columns, settings)
    is_treatment_inferred = "treatment" in matches and not settings.treatment
    if "role" not in matches and is_treatment_inferred and _contains_roles(table[matches["treatment"]]):
        matches = match_standard_columns(table.columns, settings.model_copy(update={"role": matches["treatment"]}))
    renames = {name: f"{name}_original" for name in matches if name in table and name not in matches.values()}
    renames |= {name: standard_name for standard_name, name in matches.items()}
    table = table.rename(renames)

    if "well" not in table and "row" in table and "column" in table:
        table = table.with_columns(well=join_row_and_column(pl.col("row"), pl.col("column")))
    if "well" in table and "file" not in table and (well_names := map_well_names(table["well"], source)):
        table = table.with_columns(pl.col("well").replace_strict(well_names, default=None, return_dtype=pl.String))
    solvent_columns = [name for name in table.columns if normalize_column_name(name) in ("solvent", "vehicle")]
    if solvent_columns and "treatment" in table:
        table = table.with_columns(treatment=pl.coalesce("treatment", solvent_columns[0]))
    if "dilution" in table and "dose" not in table:
        table = table.rename({"dilution": "dose"}).with_columns(unit=pl.lit(DILUTION))
    if "dose" in table:
        unit_match = _UNIT_SUFFIX_PATTERN.search(matches.get("dose", ""))
        default_unit = unit_match[1].replace("_", "/") if unit_match else None
        table = standardize_doses(table, default_unit, source)
    return table


def _contains_roles(values: pl.Series) -> bool:
    roles = {normalize_role(value) for value in values.drop_nulls().unique()}
    return {SAMPLE, NEGATIVE} <= roles
