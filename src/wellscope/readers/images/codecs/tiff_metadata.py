"""Channel names and voxel sizes in the OME, ImageJ and MetaSeries metadata of TIFF files."""

from dataclasses import dataclass
from typing import Any

import tifffile

from wellscope.readers.locations import open_binary

# Both the micro sign and the Greek letter occur, and ImageJ writes an escape sequence.
_MICROMETERS_PER_UNIT = {
    "nm": 1e-3,
    "um": 1.0,
    "µm": 1.0,
    "μm": 1.0,
    "\\u00B5m": 1.0,
    "micron": 1.0,
    "microns": 1.0,
    "mm": 1e3,
}


@dataclass(frozen=True)
class SeriesMetadata:
    """What a TIFF file states about one series. Lengths are in µm, and None is unknown."""

    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    z_step: float | None = None


def read_series_metadata(file: tifffile.TiffFile, series_index: int) -> SeriesMetadata:
    """Return the metadata of the series at `series_index`, from whichever type of metadata `file` has."""
    if file.is_ome and file.ome_metadata:
        return _parse_ome_metadata(file.ome_metadata, series_index)
    if file.is_imagej and file.imagej_metadata:
        unit = file.imagej_metadata.get("unit")
        pixels_per_unit = file.pages.first.resolution[0]
        return SeriesMetadata(
            pixel_size=_convert_to_micrometers(1 / pixels_per_unit, unit) if pixels_per_unit else None,
            z_step=_convert_to_micrometers(file.imagej_metadata.get("spacing"), unit),
        )
    if file.is_metaseries and file.metaseries_metadata:
        plane_info = file.metaseries_metadata["PlaneInfo"]
        channel_name = plane_info.get("_IllumSetting_")
        unit = plane_info.get("spatial-calibration-units")
        return SeriesMetadata(
            channel_names=(str(channel_name),) if channel_name else (),
            pixel_size=_convert_to_micrometers(plane_info.get("spatial-calibration-x"), unit),
        )
    return SeriesMetadata()


def read_metaseries_plane_info(path: str) -> dict[str, Any]:
    """Return the `PlaneInfo` that MetaXpress stores in the TIFF file at `path`. It is empty for other files."""
    with open_binary(path) as stream, tifffile.TiffFile(stream) as file:
        return dict((file.metaseries_metadata or {}).get("PlaneInfo", {}))


def _parse_ome_metadata(xml: str, series_index: int) -> SeriesMetadata:
    pixels = _ensure_list(tifffile.xml2dict(xml)["OME"]["Image"])[series_index]["Pixels"]
    names = tuple(str(channel.get("Name", "")) for channel in _ensure_list(pixels.get("Channel", [])))
    return SeriesMetadata(
        channel_names=names if all(names) else (),
        pixel_size=_convert_to_micrometers(pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit", "µm")),
        z_step=_convert_to_micrometers(pixels.get("PhysicalSizeZ"), pixels.get("PhysicalSizeZUnit", "µm")),
    )


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _convert_to_micrometers(length: float | None, unit: str | None) -> float | None:
    return float(length) * _MICROMETERS_PER_UNIT[unit] if length and unit in _MICROMETERS_PER_UNIT else None
