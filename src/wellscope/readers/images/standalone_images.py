"""Indexing images whose names have no well. Each image is its own well."""

from collections import Counter

from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord
from wellscope.readers.images.tokens import Token, strip_guid_and_extension

_INDEX_NAME = "images without wells"
_AMBIGUOUS_PREFIXES = ("p", "d")
"""Without a well, `p2` and `d2` are more often a passage and a day than a plane and a channel."""


def index_standalone_images(paths: list[str], token_lists: list[list[Token]]) -> AcquisitionIndex:
    """Index `paths`, given the tokens of each. Files that differ only in channel, plane or time point are one image."""
    role_counts: Counter[str | None] = Counter()
    for tokens in token_lists:
        role_counts.update({_get_role(token) for token in tokens})
    common_roles = {role for role, count in role_counts.items() if role and count > len(paths) / 2}
    stains = {token.text for tokens in token_lists for token in tokens if token.is_stain}
    acquisition = AcquisitionIndex(_INDEX_NAME, has_wells=False)
    if len(stains) == 1 and "channel" not in common_roles and "stain" in common_roles:
        common_roles.remove("stain")
        acquisition.channel_names["1"] = stains.pop()
    for path, tokens in zip(paths, token_lists, strict=True):
        image_name, values = _split_name(path, tokens, common_roles)
        channel = values.get("channel") or values.get("stain", "")
        if "channel" in values and "stain" in values:
            acquisition.channel_names[channel] = values["stain"]
        acquisition.records.append(
            ImageFileRecord(path, well=image_name, time=values.get("time", ""), channel=channel, z=values.get("z", ""))
        )
    image_names = {record.well for record in acquisition.records}
    coordinates = {(record.time, record.channel, record.z) for record in acquisition.records}
    if len(image_names) == len(paths) and len(coordinates) > 1:
        # No two files were grouped, so the tokens are parts of the images' names, not coordinates.
        records = [ImageFileRecord(path, well=strip_guid_and_extension(path)) for path in paths]
        return AcquisitionIndex(_INDEX_NAME, records, has_wells=False)
    return acquisition


def _get_role(token: Token) -> str | None:
    if token.coordinate in ("channel", "z", "time") and token.prefix not in _AMBIGUOUS_PREFIXES:
        return token.coordinate
    return "stain" if token.is_stain else None


def _split_name(path: str, tokens: list[Token], roles: set[str]) -> tuple[str, dict[str, str]]:
    """Remove one token for each of `roles` from `path`. Return the image's name, and the value of each role."""
    name = strip_guid_and_extension(path)
    file_name = name.rpartition("/")[2]
    stain_tokens = [token for token in tokens if token.is_stain and token.text in file_name]
    values: dict[str, str] = {}
    # The last stain in the file name takes precedence: an earlier one may describe the sample.
    for token in [*stain_tokens[-1:], *tokens]:
        role = _get_role(token)
        if role in roles and role not in values:
            values[role] = token.text if role == "stain" else token.number
            start = name.rindex(token.text)
            name = name[:start].rstrip("_- ") + name[start + len(token.text) :]
    levels = [level.strip("_- ") for level in name.split("/")]
    return "/".join(filter(None, levels)) or "image", values
