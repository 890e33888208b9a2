"""Classifying channels by their names."""

import re

_NUCLEAR = r"dapi|hoechst|hoe|h33342|draq|dna|nucle(?:i|us|ar)|nuc|h2b|topro|h(?:a?e)matoxylin"
_TRANSMITTED = r"bright ?field|bf|phase(?:contrast)?|dic|dpc|trans(?:mitted)?|tl"
_OTHER = (
    r"[em]?[gycrb]fp|fitc|tritc|cy[2357]|m?cherry|t(?:e?xas|x)red|dsred|alexa|af\d{3}|actin|phalloidin|tubulin|"
    r"mito(?:tracker)?|lyso(?:tracker)?|agp|rna|er|cellmask|membrane|cyto(?:plasm)?|mdc|lc3b?|"
    r"farred|red|green|blue"
)
_STAIN = re.compile(rf"(?:orig)?(?:{_NUCLEAR}|{_TRANSMITTED}|{_OTHER})\d*", re.IGNORECASE)

# Distinctive names match anywhere in a channel's name. Short ones, such as `nuc` and `bf`, must be the whole name.
_NUCLEAR_CHANNEL = re.compile(rf"dapi|hoechst|draq|h2b|h(?:a?e)matoxylin|^(?:orig)?(?:{_NUCLEAR})\d*$", re.IGNORECASE)
_TRANSMITTED_CHANNEL = re.compile(rf"brightfield|phase|^(?:orig)?(?:{_TRANSMITTED})\d*$", re.IGNORECASE)


def is_stain(token: str) -> bool:
    """Return whether the whole of `token`, a part of a file name, names a stain, a filter or a contrast method.

    >>> is_stain("mCherry"), is_stain("plate")
    (True, False)
    """
    return _STAIN.fullmatch(token) is not None


def is_nuclear(channel: str) -> bool:
    """Return whether the name `channel` indicates a nuclear stain.

    >>> is_nuclear("HOECHST33342"), is_nuclear("Nucleolin")
    (True, False)
    """
    return _NUCLEAR_CHANNEL.search(channel) is not None


def is_transmitted(channel: str) -> bool:
    """Return whether the name `channel` indicates transmitted light.

    >>> is_transmitted("BF"), is_transmitted("BFP")
    (True, False)
    """
    return _TRANSMITTED_CHANNEL.search(channel) is not None
