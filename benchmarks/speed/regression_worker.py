"""The process that runs one job of `regression` under one source tree, once for each line on its standard input.

It must run under older releases too, so it uses only public names that they have, and does not import `inputs`.
Each function takes the job's input directory, and returns the function to time.
"""

import pickle
import sys
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import wellscope as ws
from benchmarks.speed.parameters import DEMO_ASSAYS, PUBLISHED_BLOCK_SHAPES

DONE_MESSAGE = "done\n"


def _load_field(directory):
    return pickle.loads((directory / "field.pickle").read_bytes())


def _prepare_run(directory, assay):
    inputs = (directory / "images", directory / "platemap.csv")
    return lambda: ws.run(*inputs, mkdtemp(dir=directory), assay=assay, progress=False)


def _prepare_features(directory):
    images, label_images = _load_field(directory)
    return partial(ws.measure.objects, label_images, images, features="full")


def _prepare_nuclei(directory):
    images, _ = _load_field(directory)
    return partial(ws.segment.nuclei, images["DNA"])


def _prepare_voxel_profiles(directory):
    stacks = [field.channels for field in ws.open_screen(directory / "images").fields]
    profiler = ws.voxels.VoxelProfiler(**PUBLISHED_BLOCK_SHAPES).fit(stacks[:1])
    return partial(profiler.transform, stacks)


def _prepare_analysis(directory):
    return lambda: ws.analyze(directory / "table.parquet", out=mkdtemp(dir=directory), progress=False)


def _prepare_listing(directory):
    return partial(ws.open_screen, directory / "images")


_JOB_FACTORIES = {
    **{f"demo_{assay}": partial(_prepare_run, assay=assay) for assay in DEMO_ASSAYS},
    "bbbc013": partial(_prepare_run, assay="cells"),
    "features_sparse": _prepare_features,
    "features_dense": _prepare_features,
    "nuclei": _prepare_nuclei,
    "voxel_profiles": _prepare_voxel_profiles,
    "well_table": _prepare_analysis,
    "open_screen": _prepare_listing,
}


def main():
    job_name, directory = sys.argv[1:]
    run_job = _JOB_FACTORIES[job_name](Path(directory))
    for _ in sys.stdin:
        run_job()
        print(DONE_MESSAGE, end="", flush=True)


if __name__ == "__main__":
    main()
