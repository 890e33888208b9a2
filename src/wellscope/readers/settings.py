"""Settings for opening images and plate maps."""

from typing import Literal

from pydantic import PositiveFloat

from wellscope.core.settings import BaseSettings, Names


class InputSettings(BaseSettings):
    """How image files are assembled into fields."""

    pattern: str | None = None
    """The template of the file paths, as in `{plate}/{well}_s{site}_{channel}.tif`; `*` matches anything, and `{row}`,
    `{column}`, `{z}` and `{time}` are also valid. A regular expression with such named groups works too.
    Default: inferred from the paths."""
    channel_names: Names = ()
    """Names for the channels, in their order. Default: the names in the files, else ch1, ch2 and so on."""
    pixel_size: PositiveFloat | None = None
    """In µm. Default: from the files, else lengths are in pixels."""
    z_step: PositiveFloat | None = None
    """The distance between planes, in µm. Default: from the files, else one pixel."""
    colour: Literal["split", "grey", "red", "green", "blue", "h-dab"] | None = None
    """What to extract from RGB images: a channel for each colour, their mean, one colour, or `h-dab`: the
    optical densities of haematoxylin and DAB. Needed only where the colours differ."""
    pages: Literal["planes", "channels", "times"] | None = None
    """The axis along the pages of a TIFF, if its metadata does not specify it. Default: planes."""


class PlatemapSettings(BaseSettings):
    """The plate map's column for each standard column, where it cannot be inferred from the column names."""

    well: str | None = None
    """The column of wells."""
    plate: str | None = None
    """The column of plate names."""
    treatment: str | None = None
    """The compound, drug or gene."""
    reagent: str | None = None
    """The siRNA or guide."""
    dose: str | None = None
    """The concentration."""
    dilution: str | None = None
    """The fold dilution, in place of a dose."""
    unit: str | None = None
    """The unit of the dose."""
    role: str | None = None
    """Negative, positive, sample, empty, or the name of another control."""
    mechanism: str | None = None
    """The known mechanism of action."""
    cell_line: str | None = None
    """The cell line."""
    replicate: str | None = None
    """The independent experiment."""
    batch: str | None = None
    """The batch."""
