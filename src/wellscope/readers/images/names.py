"""Inferring plate, well, site, channel, plane and time point from file names that follow no known pattern.

Keyed tokens (`s1`, `ch02`, `ZStep_3`) and stains identify themselves, and one token may be the well. The residual
tokens are classified by how they vary across all the files.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from wellscope.core.diagnostics import Exclusion
from wellscope.errors import SettingsError, format_list
from wellscope.readers.images.acquisition import COORDINATES, AcquisitionIndex, ImageFileRecord, strip_leading_zeros
from wellscope.readers.images.standalone_images import index_standalone_images
from wellscope.readers.images.tokens import Token, tokenize_path

_WELL_SAMPLE_SIZE = 5000
"""The approximate number of paths from which the well token is chosen."""
_WAVELENGTH_RANGE_NM = range(340, 801)
"""Numbers that all lie in this range are the wavelengths of channels."""
_MAX_INFERRED_CHANNEL_COUNT = 12
"""A residual token with more distinct values is not a channel."""
_MAX_AMBIGUOUS_VALUE_COUNT = 8
"""A residual number with more distinct values is a site, even if no other token is a channel."""

type _Column = list[str]
"""One value for each file."""


class _ResidualTokens(NamedTuple):
    """The text of one path's tokens that do not identify themselves."""

    directories: list[str]
    before_well: list[str]
    after_well: list[str]


def infer_index(paths: list[str]) -> AcquisitionIndex:
    """Index `paths`, which are relative and not empty. Raise `SettingsError` if a varying token is ambiguous.

    If most names have no well, each image is its own well. Otherwise, names without a well are skipped.

    >>> [(record.well, record.site) for record in infer_index(["B3_s1.tif", "C4_s2.tif"]).records]
    [('B03', '1'), ('C04', '2')]
    """
    token_lists = [tokenize_path(path) for path in paths]
    candidate_index = _select_well_candidate(token_lists)
    if candidate_index is None:
        return index_standalone_images(paths, token_lists)
    acquisition = AcquisitionIndex("wells in file names")
    columns: dict[str, _Column] = defaultdict(list)
    residuals: list[_ResidualTokens] = []
    for path, tokens in zip(paths, token_lists, strict=True):
        well_indices = [index for index, token in enumerate(tokens) if token.well]
        if len(well_indices) <= candidate_index:
            acquisition.skipped.append(Exclusion("file", path, "its name has no well, unlike the others"))
            continue
        values, residual = _parse_tokens(tokens, well_indices[candidate_index])
        for name in (*COORDINATES, "stain"):
            columns[name].append(values.get(name, ""))
        columns["path"].append(path)
        residuals.append(residual)
    stains = columns.pop("stain")
    channels = columns["channel"]
    if _is_varying(stains) and not _is_varying(channels):
        columns["channel"] = stains
    elif _is_determined(stains, [channels]) and _is_determined(channels, [stains]):
        acquisition.channel_names = {key or "1": stain for key, stain in zip(channels, stains, strict=True) if stain}
    _assign_plates(columns, residuals)
    _assign_channels_and_sites(columns, residuals)
    rows = zip(*(columns[name] for name in ImageFileRecord._fields), strict=True)
    acquisition.records = [ImageFileRecord(*row) for row in rows]
    return acquisition


def _select_well_candidate(token_lists: list[list[Token]]) -> int | None:
    """Return which of a path's well-like tokens is the well, or None. `c01` and `f02` may be a channel and a site."""
    # An odd stride does not alias with an even number of channels.
    stride = max(1, len(token_lists) // _WELL_SAMPLE_SIZE) | 1
    candidate_lists = [[token for token in tokens if token.well] for tokens in token_lists[::stride]]
    best_index = None
    best_score = 0
    for index in range(max(map(len, candidate_lists))):
        tokens = [candidates[index] for candidates in candidate_lists if len(candidates) > index]
        if len(tokens) > len(candidate_lists) / 2 and (score := _score_well_tokens(tokens)) > best_score:
            best_index = index
            best_score = score
    return best_index


def _score_well_tokens(tokens: list[Token]) -> int:
    """Return 0 if `tokens` are not wells, 1 if only their format suggests it, and more for each distinct row."""
    rows = {token.prefix for token in tokens}
    coordinate = tokens[0].coordinate
    if len(rows) > 1 or not coordinate:
        return 2 + len(rows)
    has_well_format = all(token.text[0].isupper() and token.text[-2:].isdigit() for token in tokens)
    return 1 if has_well_format and coordinate not in ("z", "time") else 0


def _parse_tokens(tokens: list[Token], well_index: int) -> tuple[dict[str, str], _ResidualTokens]:
    """Return the coordinates and the stain that `tokens` identify, and the residual tokens."""
    values = {"well": tokens[well_index].well or ""}
    residual = _ResidualTokens([], [], [])
    # Tokens after the well take precedence: the instrument writes them, but the user may have chosen those before it.
    for index in (*range(well_index + 1, len(tokens)), *range(well_index)):
        token = tokens[index]
        coordinate = token.coordinate
        if coordinate and token.prefix == "p" and index < well_index:
            coordinate = "plate"
        if coordinate and coordinate not in values:
            values[coordinate] = token.text if coordinate == "plate" else token.number
        elif token.is_stain:
            values["stain"] = values.get("stain", "") + token.text
        elif token.well == values["well"]:
            continue
        elif token.is_directory_name:
            residual.directories.append(token.text)
        elif index < well_index:
            residual.before_well.append(token.text)
        else:
            residual.after_well.append(token.text)
    return values, residual


def _assign_plates(columns: dict[str, _Column], residuals: list[_ResidualTokens]) -> None:
    """Set the plate in `columns` from the directories, or else from the text before the well."""
    directories = ["/".join(residual.directories) for residual in residuals]
    prefixes = ["_".join(residual.before_well) for residual in residuals]
    if _is_plate_candidate(directories, columns):
        columns["plate"] = directories
    if _is_plate_candidate(prefixes, columns):
        has_barcodes = all(re.search(r"\d{3}", prefix) for prefix in set(prefixes))
        if has_barcodes or _is_varying(columns["channel"]):
            columns["plate"] = prefixes
    if not any(columns["plate"]) and not _is_varying(directories):
        columns["plate"] = directories


def _is_plate_candidate(column: _Column, columns: dict[str, _Column]) -> bool:
    return not (_is_redundant(column, columns) or len(set(column)) > len(column) / 2 or _is_varying(columns["plate"]))


def _assign_channels_and_sites(columns: dict[str, _Column], residuals: list[_ResidualTokens]) -> None:
    """Set the channel or the site in `columns` from each informative residual token, or raise `SettingsError`."""
    candidates = _transpose_tokens([residual.after_well for residual in residuals])
    candidates += _transpose_tokens([residual.before_well for residual in residuals])
    for column in sorted(candidates, key=lambda candidate: len(set(candidate))):
        if _is_redundant(column, columns):
            continue
        values = sorted(set(column))
        is_numeric = all(value.isdigit() for value in values)
        # Nine digits are enough to leave the range, and `int` rejects very long strings.
        is_wavelength = is_numeric and all(int(value[:9]) in _WAVELENGTH_RANGE_NM for value in values)
        has_sites = _is_varying(columns["site"])
        can_be_channel = not _is_varying(columns["channel"]) and len(values) <= _MAX_INFERRED_CHANNEL_COUNT
        if can_be_channel and (is_wavelength or not is_numeric or has_sites):
            columns["channel"] = list(map(strip_leading_zeros, column))
        elif is_numeric and not has_sites and (any(columns["channel"]) or len(values) > _MAX_AMBIGUOUS_VALUE_COUNT):
            columns["site"] = list(map(strip_leading_zeros, column))
        else:
            example = columns["path"][0].rpartition("/")[2]
            raise SettingsError(
                f"In file names such as '{example}', the part with the values {format_list(values, 4)} could be a "
                "site, channel, plane, time point or plate. Specify which with input.pattern, as in: "
                '--set "input.pattern=*{well}_{site}_{channel}.tif"'
            )


def _transpose_tokens(rows: list[list[str]]) -> list[_Column]:
    """Return a column for each token index, or one column of joined tokens if `rows` differ in length."""
    if len(set(map(len, rows))) > 1:
        return [["_".join(row) for row in rows]]
    return [list(column) for column in zip(*rows, strict=True)]


def _is_varying(column: _Column) -> bool:
    return any(value != column[0] for value in column)


def _is_determined(column: _Column, key_columns: list[_Column]) -> bool:
    """Return whether `column` is a function of `key_columns`."""
    return len(set(zip(*key_columns, strict=True))) == len(set(zip(column, *key_columns, strict=True)))


def _is_redundant(column: _Column, columns: dict[str, _Column]) -> bool:
    """Return whether the coordinates determine `column`, as they do a serial number or a treatment's name."""
    return _is_determined(column, [columns[name] for name in COORDINATES])
