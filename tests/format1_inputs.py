"""The simulated inputs behind the format 1 results in `tests/format1`.

To write those archives again, put the source of commit 18d2fc2 first on the path:

    PYTHONPATH=RELEASE/src python tests/format1_inputs.py /data/example tests/format1
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import tifffile

import wellscope as ws

WELLS = ("B02", "B03", "C02", "C03")
SIMULATORS = {
    "cells": lambda seed: ws.simulate.cell_field(seed, size=160, count=16),
    "puncta": lambda seed: ws.simulate.puncta_field(seed, size=160, count=3),
    "voxels": lambda seed: ws.simulate.neuron_stack(seed, size=96),
    "organoids": lambda seed: ws.simulate.organoid_stack(seed, size=128, count=1),
    "colonies": lambda seed: ws.simulate.colony_field(seed, size=256, count=2),
}
SETTINGS = {
    "cells": {"gates.large": "Nuclei_AreaShape_Area > 250", "exclude.C03": "a hair", "hits.fdr": 0.01},
    "voxels": {"voxels.bounds_by": "plate", "voxels.megavoxel_categories": 6},
    "organoids": {"organoids.save_crops": True, "voxels.megavoxel_categories": 6},
}


def write_inputs(directory, assay):
    """Write `images/` and `platemap.csv` for `assay` into `directory`."""
    (directory / "images").mkdir(parents=True)
    for seed, well in enumerate(WELLS):
        field = SIMULATORS[assay](seed)
        metadata = {"axes": "CZYX", "Channel": {"Name": list(field.images)}}
        path = directory / "images" / f"{well}.ome.tif"
        tifffile.imwrite(path, field.stack, photometric="minisblack", metadata=metadata)
    pl.DataFrame({"well": WELLS, "treatment": ["DMSO", "DMSO", "drug", "drug"]}).write_csv(directory / "platemap.csv")


def write_archives(work_directory, archive_directory):
    """Run every assay, a classifier and an imported table in `work_directory`, and archive what each stored."""
    for assay in SIMULATORS:
        directory = work_directory / assay
        write_inputs(directory, assay)
        settings = {"assay": assay, "features": "basic"} | SETTINGS.get(assay, {})
        ws.run(directory / "images", directory / "platemap.csv", directory / "results", settings=settings)

    cells = ws.open_results(work_directory / "cells/results")
    area = pl.col("Nuclei_AreaShape_Area")
    labels = cells.objects.select(
        well="Metadata_Well",
        object="Metadata_Object",
        label=pl.when(area > area.median()).then(pl.lit("big")).otherwise(pl.lit("small")),
    )
    labels.write_csv(cells.path / "labels.csv")
    cells = ws.analyze(cells.path, settings={"curate.labels": str(cells.path / "labels.csv")})

    (work_directory / "table").mkdir()
    table_path = work_directory / "table/objects.csv"
    cells.objects.select("Metadata_Well", pl.col("^Nuclei_AreaShape_.*$")).write_csv(table_path)
    ws.analyze(table_path, work_directory / "cells/platemap.csv", work_directory / "table/results")

    stacks = [SIMULATORS["voxels"](seed).stack for seed in range(2)]
    profiler = ws.voxels.VoxelProfiler(seed=0, megavoxel_categories=6).fit(stacks)
    profiler.save(work_directory / "voxels/model.json")
    np.save(work_directory / "voxels/profiles.npy", profiler.transform(stacks))

    for name in (*SIMULATORS, "table"):
        directory = work_directory / name
        shutil.rmtree(directory / "images", ignore_errors=True)
        shutil.rmtree(directory / "results/report")  # It is static, and 5 MB of it is Plotly.
        shutil.make_archive(archive_directory / name, "xztar", directory)


if __name__ == "__main__":
    write_archives(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
