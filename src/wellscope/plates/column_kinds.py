"""What the name and the values of a plate map's column suggest about it, where the layout is ambiguous."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import pairwise

from wellscope.plates.doses import parse_dose


class ColumnKind(Enum):
    """The prior meaning of a column that is not a standard one."""

    BOOKKEEPING = auto()
    """Records how or where a well was made, or annotates its compound."""
    SECOND_AGENT = auto()
    """Names a second compound or reagent."""
    SECOND_DOSE = auto()
    """The dose or the unit of a second compound."""
    BIOLOGICAL = auto()
    """Another experimental variable, such as the medium or an infection."""
    UNKNOWN = auto()


def _compile_words(patterns: str) -> re.Pattern[str]:
    """Return a regular expression that matches any of the space-separated `patterns` as a word, or its plural."""
    return re.compile(rf"\b(?:{'|'.join(patterns.split())})s?\b")


_BOOKKEEPING_WORDS = _compile_words(
    "operator user(name)? technician tech analyst scientist experimenter researcher person owner author initial by who "
    r"date timestamp measured \w*well plate\w* \w*note comment remark description flag qc observation source "
    r"src stock dest destination \w*barcode \w*lot batch(es)? run map screen measurement acquisition "
    "instrument microscope reader imager incubator dispenser robot tip rack tube vial aliquot box freezer "
    r"vendor supplier manufacturer catalog(ue)? library project lab volume vol rep \w*replicate repeat duplicate "
    r"passage file(name)? path url uuid smiles inchi(key)? cas pubchem moa mechanism annotation formula purity weight"
)
_LOCATION_WORDS = _compile_words("row col column pos position quadrant edge site field order index")
_STATE_WORDS = _compile_words("day week month year status")
_AGENT_WORDS = _compile_words("treatment trt compound cpd cmpd drug agent perturbation pert gene sirna guide reagent")
_DOSE_WORDS = _compile_words("dose dosage conc concentration dilution unit")
_SECOND_WORDS = _compile_words("[23bc] ii 2nd second secondary third co col combo combination partner anchor pre")
_SECOND_AGENT_WORDS = _compile_words(
    r"(co|pre)(treat\w*|drug|compound) (treatment|compound|drug)b combo combination partner anchor"
)
_BIOLOGICAL_WORDS = _compile_words(
    r"stimul\w+ inhibitor \w*agonist ligand cytokine inducer induc(ed|tion) dox(ycycline)? additive supplement\w* "
    r"virus(es)? bacteri\w+ pathogen infect\w+ moi strain genotype mutant mutation variant knock(out|down) construct "
    r"plasmid transfect\w+ clone donor patient sex age species tissue medium media serum fbs glucose oxygen "
    r"hypoxia (ir)?radiat\w+ starv\w+ stress matrix coating substrate stiffness density condition duration "
    r"incubation time timepoint hour"
)
_ABSENT_PATTERN = re.compile(
    r"|[-–]|none|no|n/?a|nan|null|false|off|nt|ni|mock|dmso|pbs|water|vehicle|control|ctrl|alone|without|minus"
    r"|un(treated|stimulated|infected|induced)|(no|without)[\s_-].+"
)
_BIOLOGICAL_VALUE_PATTERN = re.compile(
    r"[+-] ?[a-z][\w-]*|\+|wt|ko|wild[ -]?type|(norm|hyp)oxia|mock|(un)?(treated|stimulated|infected|induced)"
    r"|[\d.]+ ?(h|hrs?|hours?|min|gy|[munµμ]m|[munµμ]g/ml)"
)
_DATE_PATTERN = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ t].*)?|20\d{6}|\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?")
_MAX_READING_STEP = 0.02
_MAX_READING_RANGE = 0.1
"""Numbers within this relative range, two of them within `_MAX_READING_STEP`, are readings such as 69.8 h."""
ABSENT_LEVEL = ""
"""What `normalize_level` returns for a value that means that nothing was added."""


def normalize_level(value: str | None) -> str:
    """Return a key that is equal for the spellings of one value, and `ABSENT_LEVEL` for none, vehicle or zero.

    >>> normalize_level("1.0 uM") == normalize_level("1uM"), normalize_level("None"), normalize_level("0 nM")
    (True, '', '')
    """
    text = (value or "").strip().casefold()
    if _ABSENT_PATTERN.fullmatch(text):
        return ABSENT_LEVEL
    try:
        dose = parse_dose(text)
    except ValueError:
        return text
    return f"{dose.amount!r} {dose.unit or ''}" if dose.amount else ABSENT_LEVEL


def classify_column(name: str, values: Iterable[str | None] = ()) -> ColumnKind:
    """Return the kind of column that `name` suggests, or else that its distinct `values` suggest.

    >>> [classify_column(name).name for name in ("Drug2", "conc_b (nM)", "Drug2 lot", "Medium")]
    ['SECOND_AGENT', 'SECOND_DOSE', 'BOOKKEEPING', 'BIOLOGICAL']
    """
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+(?:nd)?", name.removesuffix("_platemap"))).casefold()
    texts = [value.strip().casefold() for value in values if value]
    if _BOOKKEEPING_WORDS.search(words) or (texts and all(map(_DATE_PATTERN.fullmatch, texts))):
        return ColumnKind.BOOKKEEPING
    if _is_nominally_constant(texts):
        return ColumnKind.BOOKKEEPING
    is_second = bool(_SECOND_WORDS.search(words) or _SECOND_AGENT_WORDS.search(words))
    is_biological = bool(_BIOLOGICAL_WORDS.search(words))
    if _DOSE_WORDS.search(words) and (is_second or is_biological):
        return ColumnKind.SECOND_DOSE
    if _SECOND_AGENT_WORDS.search(words) or (is_second and _AGENT_WORDS.search(words)):
        return ColumnKind.SECOND_AGENT
    if is_biological or any(map(_BIOLOGICAL_VALUE_PATTERN.fullmatch, texts)):
        return ColumnKind.BIOLOGICAL
    if _LOCATION_WORDS.search(words) or _STATE_WORDS.search(words):
        return ColumnKind.BOOKKEEPING
    return ColumnKind.UNKNOWN


def _is_nominally_constant(texts: list[str]) -> bool:
    """Return whether `texts` are numbers that scatter around one nominal value."""
    try:
        numbers = sorted({float(text) for text in texts})
    except ValueError:
        return False
    has_close_pair = any(upper - lower < _MAX_READING_STEP * upper for lower, upper in pairwise(numbers))
    return has_close_pair and numbers[-1] - numbers[0] < _MAX_READING_RANGE * numbers[-1]
