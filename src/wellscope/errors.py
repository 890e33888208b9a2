"""The exception hierarchy, and helpers for messages that name the file, well or setting, the value and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MIN_NAME_SIMILARITY = 0.5
"""The `difflib` similarity ratio, from 0 to 1, that a valid name must have to be suggested."""


class WellscopeError(Exception):
    """The base of every error that the user can correct. The command line prints it and exits with status 2.

    Its one parameter is the message, which names the cause and the remedy.

    >>> try:
    ...     raise InputError("map.csv does not exist. Check the path.")
    ... except WellscopeError as error:
    ...     print(error)
    map.csv does not exist. Check the path.
    """


class InputError(WellscopeError):
    """An image, a plate map, a table or an array is invalid."""


class SettingsError(WellscopeError):
    """A setting is unknown, out of range, or required to resolve an ambiguity."""


class FieldError(InputError):
    """One field cannot be read or measured. A run records it in the exclusion log and continues."""


class ResultsError(WellscopeError):
    """A results directory cannot be opened or written."""


class NotTestableError(WellscopeError):
    """The design cannot support an analysis. A run lists the analysis as skipped, with the message as the reason."""


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Return the first `max_count` of `items` separated by commas, followed by the number omitted.

    >>> format_list("abcd", 2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def format_count(count: int, singular: str) -> str:
    """Return `count` with thousands separators, followed by `singular` with an `s` unless `count` is 1.

    >>> format_count(1, "well"), format_count(1536, "well")
    ('1 well', '1,536 wells')
    """
    suffix = "" if count == 1 else "s"
    return f"{count:,} {singular}{suffix}"


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names` to `name`, or lists them if none is close.

    >>> suggest_name("dns", ["DNA", "GFP"])
    "Did you mean 'DNA'?"
    >>> suggest_name("actin", ["DNA", "GFP"])
    'Choose from: DNA, GFP.'
    """
    by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    matches = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=_MIN_NAME_SIMILARITY)
    if matches:
        return f"Did you mean '{by_lowercase[matches[0]]}'?"
    return f"Choose from: {format_list(by_lowercase.values())}."


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert an `ImportError` in the block to a `WellscopeError` that gives the command to install `extra`."""
    try:
        yield
    except ImportError as error:
        raise WellscopeError(f'This needs {error.name}. Install it with: pip install "wellscope[{extra}]"') from error
