"""The report's colors, as CSS hexadecimal strings."""

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7B5EA7", "#8C6D31", "#B5B800", "#222222")
"""Six of Okabe and Ito's colors, which are distinguishable with color blindness, and four more."""
BLUE = PALETTE[0]
VERMILION = PALETTE[5]
GRAY = "#9AA3AD"
DIVERGING_SCALE = [[0, "#2166AC"], [0.5, "#F7F7F7"], [1, "#B2182B"]]
SEQUENTIAL_SCALE = [[0, "#FFFFFF"], [1, "#08306B"]]


def get_color(index: int) -> str:
    """Return the color at `index` of `PALETTE`, which repeats cyclically.

    >>> get_color(10) == get_color(0)
    True
    """
    return PALETTE[index % len(PALETTE)]
