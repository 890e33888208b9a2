"""Small simulated screens on disk, with the ground truth of each well."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl
import tifffile
from numpy.random import Generator

from wellscope.errors import SettingsError, suggest_name
from wellscope.simulate import layouts
from wellscope.simulate.colonies import COLONY_KINDS
from wellscope.simulate.fields import SimulatedField
from wellscope.simulate.layouts import SimulatedWell

_PIXEL_SIZE_UM = 0.65
_THREAD_COUNT = 4
_GENE_COUNT = 1000
_MARKER_GENES_PER_KIND = 5
_MARKER_LOG_FOLD_CHANGE = 2.5


@dataclass(frozen=True)
class _ScreenSpec:
    iter_wells: Callable[[], Iterator[SimulatedWell]]
    z_step_um: float = 2.0
    has_expression: bool = False


_SCREENS = {
    "cells": _ScreenSpec(layouts.iter_cell_wells),
    "puncta": _ScreenSpec(layouts.iter_puncta_wells),
    "voxels": _ScreenSpec(layouts.iter_neuron_wells),
    "organoids": _ScreenSpec(layouts.iter_organoid_wells, z_step_um=3.9),
    "colonies": _ScreenSpec(layouts.iter_colony_wells, has_expression=True),
}


def write_screen(assay: str, folder: str | PathLike[str], *, seed: int = 0) -> pl.DataFrame:
    """Write a simulated screen: `images/`, `platemap.csv`, `planted.csv` and, for colonies, `expression.csv`.

    Parameters:
        assay: `cells`, `puncta`, `voxels`, `organoids` or `colonies`. Any other value raises `SettingsError`.
        folder: The output directory. It is created if needed, and files with these names are replaced.
        seed: The random seed. It changes the images, not the plate map.

    Returns:
        The table of `planted.csv`: the plate map, with the ground truth in the columns named `planted_*`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     ground_truth = write_screen("puncta", directory)
    >>> ground_truth.select("well", "treatment", "planted_effect").row(0)
    ('A01', 'reference', 1.0)
    """
    if assay not in _SCREENS:
        raise SettingsError(f"There is no assay '{assay}'. {suggest_name(assay, _SCREENS)}")
    screen = _SCREENS[assay]
    wells = list(screen.iter_wells())
    output_directory = Path(folder)
    image_directory = output_directory / "images"
    image_directory.mkdir(parents=True, exist_ok=True)

    def write_well(well_index: int, well: SimulatedWell) -> None:
        for site in range(1, well.site_count + 1):
            field = well.simulate_field(np.random.default_rng([seed, well_index, site]))
            _write_field(image_directory / f"{well.name}_s{site}.ome.tif", field, screen.z_step_um)

    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        list(executor.map(write_well, range(len(wells)), wells))

    ground_truth = pl.DataFrame([{"well": well.name} | well.metadata for well in wells], infer_schema_length=None)
    ground_truth.write_csv(output_directory / "planted.csv")
    ground_truth.drop(pl.selectors.starts_with("planted")).write_csv(output_directory / "platemap.csv")
    if screen.has_expression:
        simulate_expression(np.random.default_rng(seed), ground_truth).write_csv(output_directory / "expression.csv")
    return ground_truth


def _write_field(path: Path, field: SimulatedField, z_step_um: float) -> None:
    metadata = {
        "axes": "CZYX",
        "Channel": {"Name": list(field.images)},
        "PhysicalSizeX": _PIXEL_SIZE_UM,
        "PhysicalSizeY": _PIXEL_SIZE_UM,
        "PhysicalSizeZ": z_step_um,
    }
    tifffile.imwrite(path, field.stack, photometric="minisblack", metadata=metadata)


def simulate_expression(rng: Generator, cell_lines: pl.DataFrame) -> pl.DataFrame:
    """Return log expression values: the column `gene`, then a column for each `cell_line` in `cell_lines`.

    Five marker genes are named after each kind of colony and are upregulated in the lines of that `planted_kind`.
    The other genes are noise.
    """
    baselines = rng.normal(8, 1.5, (_GENE_COUNT, 1))
    noise = rng.normal(0, 1, (_GENE_COUNT, len(cell_lines)))
    noise_stds = rng.uniform(0.4, 0.8, (_GENE_COUNT, 1))
    expression = baselines + noise * noise_stds
    gene_names = [f"GENE{index + 1}" for index in range(_GENE_COUNT)]
    for index, kind in enumerate(np.repeat(COLONY_KINDS, _MARKER_GENES_PER_KIND)):
        is_of_kind = (cell_lines["planted_kind"] == kind).to_numpy()
        expression[index, is_of_kind] += _MARKER_LOG_FOLD_CHANGE
        prefix = kind.split("-")[0].upper()
        gene_names[index] = f"{prefix}{index % _MARKER_GENES_PER_KIND + 1}"
    sample_columns = dict(zip(cell_lines["cell_line"], expression.round(3).T, strict=True))
    return pl.DataFrame({"gene": gene_names} | sample_columns)


def get_demo_settings(assay: str, directory: Path) -> dict[str, object]:
    """Return the settings that show all that the screen of `assay`, written into `directory`, has to show.

    >>> get_demo_settings("cells", Path("screen"))
    {}
    """
    settings: dict[str, dict[str, object]] = {
        "colonies": {"genes.expression": str(directory / "expression.csv")},
        "voxels": {"clusters.maps": ["pca", "sammon", "kohonen"]},
    }
    return settings.get(assay, {})
