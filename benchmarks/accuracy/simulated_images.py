"""Segmentation and profiling of simulated images, against their ground truth. No check here reads public data."""

import numpy as np
import polars as pl
import tifffile
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wellscope as ws
from benchmarks.metrics import Metric
from wellscope.imaging.filters import blur
from wellscope.simulate.volumes import NEURON_KINDS

_FIRST_SEED = 100
_SEEDS = range(_FIRST_SEED, _FIRST_SEED + 4)
_PUNCTA_CONDITIONS = {"plain": {}, "bleed-through": {"bleed_through": 0.3}, "noise": {"photons": 50}}
_MAX_PLANE_ERROR = 2
_SHUFFLE_COUNT = 20


def _score_fields(fields, object_set, segment_field):
    """Return the metrics of `segment_field(field)` against the ground truth of `object_set`, pooled over `fields`."""
    return ws.segment.score(map(segment_field, fields), (field.masks[object_set] for field in fields))


def _segment_cells(field):
    return ws.segment.cells(ws.segment.nuclei(field.images["DNA"]), [field.images["GFP"]])


def _segment_spots(field):
    return ws.segment.spots(field.images["LC3"])


def _segment_vesicles_by_zone(field):
    nucleus_labels = field.masks["Nuclei"]
    return ws.segment.local_vesicles(field.images["LC3"], ws.segment.influence_zones(nucleus_labels), nucleus_labels)


def check_cells(data_directory, temporary_directory):
    """Yield F1 for cell bodies in planes, and for nuclei in stacks."""
    fields = [ws.simulate.cell_field(seed) for seed in _SEEDS]
    yield Metric("Simulated cell bodies: F1", _score_fields(fields, "Cells", _segment_cells).f1, min_value=0.9)
    stacks = [ws.simulate.nuclei_stack(seed) for seed in _SEEDS[:3]]
    score = _score_fields(stacks, "Nuclei", lambda field: ws.segment.nuclei(field.images["DNA"], spacing=(2, 1, 1)))
    yield Metric("Simulated 3D nuclei: F1", score.f1, min_value=0.9)


def check_spots(data_directory, temporary_directory):
    """Yield the accuracy of spot detection under three imaging conditions, and its false positives."""
    fields_by_condition = {
        condition: [ws.simulate.puncta_field(seed, **options) for seed in _SEEDS]
        for condition, options in _PUNCTA_CONDITIONS.items()
    }
    for condition, fields in fields_by_condition.items():
        score = _score_fields(fields, "Spots", _segment_spots)
        count_ratio = score.found_objects / score.true_objects
        yield Metric(f"Simulated puncta, {condition}: pixel F-measure", score.pixel_f_measure, min_value=0.82)
        yield Metric(f"Simulated puncta, {condition}: found over planted", count_ratio, min_value=0.9, max_value=1.1)
    score = _score_fields(fields_by_condition["noise"], "Spots", _segment_vesicles_by_zone)
    yield Metric("Simulated puncta, noise, Isodata in each zone: pixel F-measure", score.pixel_f_measure)

    negative_fields = [ws.simulate.puncta_field(seed, spots=0) for seed in _SEEDS]
    spot_count = sum(_segment_spots(field).max() for field in negative_fields)
    cell_count = sum(field.masks["Cells"].max() for field in negative_fields)
    yield Metric("Simulated cells without puncta: spots for each", spot_count / cell_count, max_value=0.5)


def check_neurons(data_directory, temporary_directory):
    """Yield the accuracy with which voxel profiles classify neuron phenotypes, under four conditions."""
    phenotypes = NEURON_KINDS * 12
    stacks = [
        ws.simulate.neuron_stack(seed, kind=phenotype, size=192).stack
        for seed, phenotype in enumerate(phenotypes, start=_FIRST_SEED)
    ]
    rng = np.random.default_rng(0)
    noisy_stacks = [stack + rng.normal(0, 80, stack.shape).astype(np.float32) for stack in stacks]
    blurred_stacks = [np.stack([blur(channel, (0, 1.5, 1.5)) for channel in stack]) for stack in stacks]
    conditions = {
        "as they are": (stacks, {}),
        "added noise": (noisy_stacks, {}),
        "added blur": (blurred_stacks, {}),
        "other blocks": (stacks, {"supervoxel": (1, 4, 4), "megavoxel": (2, 3, 3)}),
    }
    for condition, (input_stacks, options) in conditions.items():
        profiles = np.nan_to_num(ws.voxels.VoxelProfiler(seed=0, **options).fit_transform(input_stacks))
        classifier = make_pipeline(StandardScaler(), LogisticRegression())
        accuracy = cross_val_score(classifier, profiles, phenotypes, cv=6).mean()
        yield Metric(f"Simulated neurons, {condition}: cross-validated accuracy", accuracy, min_value=0.95)


def _match_organoid_planes(mask, true_labels):
    """Return the plane indices of the true organoid whose projection has IoU above 0.5 with `mask`, or None."""
    label = np.bincount(true_labels.max(axis=0)[mask]).argmax()
    true_volume = true_labels == label
    true_mask = true_volume.any(axis=0)
    if label == 0 or (mask & true_mask).sum() <= (mask | true_mask).sum() / 2:
        return None
    return np.flatnonzero(true_volume.any(axis=(1, 2)))


def check_organoids(data_directory, temporary_directory):
    """Yield the recall of organoid detection, without and with the correct range of planes."""
    image_directory = temporary_directory / "images"
    image_directory.mkdir()
    true_labels_by_well = {}
    for index in range(8):
        well = f"B{index + 1:02d}"
        field = ws.simulate.organoid_stack(_FIRST_SEED + index, size=320, depth=30, count=7)
        tifffile.imwrite(image_directory / f"{well}.ome.tif", field.stack, metadata={"axes": "CZYX"})
        true_labels_by_well[well] = field.masks["Organoids"]
    results = ws.run(image_directory, out=temporary_directory / "out", assay="organoids", analyses=[])

    plane_errors = []
    for well, true_labels in true_labels_by_well.items():
        label_image = results.masks(well)["Organoids"]
        for organoid in results.objects.filter(Metadata_Well=well).to_dicts():
            true_planes = _match_organoid_planes(label_image == organoid["Metadata_Object"], true_labels)
            if true_planes is not None:
                first_plane_error = abs(organoid["Metadata_FirstPlane"] - true_planes[0])
                last_plane_error = abs(organoid["Metadata_LastPlane"] - true_planes[-1])
                plane_errors.append(max(first_plane_error, last_plane_error))
    true_count = sum(true_labels.max() for true_labels in true_labels_by_well.values())
    yield Metric(f"{true_count} simulated organoids: found", len(plane_errors) / true_count, min_value=0.95)
    accurate_count = sum(error <= _MAX_PLANE_ERROR for error in plane_errors)
    label = f"Simulated organoids: found, with both end planes within {_MAX_PLANE_ERROR}"
    yield Metric(label, accurate_count / true_count, min_value=0.95)


def _estimate_false_gene_list_rate(results, expression, temporary_directory):
    """Return the fraction of gene lists with any q < 0.05, when the cell lines of `expression` are shuffled."""
    path = temporary_directory / "shuffled.csv"
    shuffled = expression.clone()
    rates = []
    for seed in range(_SHUFFLE_COUNT):
        shuffled.columns = ["gene", *np.random.default_rng(seed).permutation(shuffled.columns[1:])]
        shuffled.write_csv(path)
        genes = ws.analyze(results.path, expression=path, analyses=["subtypes", "genes"], genes={"svm": False}).genes
        methods = genes.group_by("method").agg(has_discovery=(pl.col("q_value") < 0.05).any())
        rates.append(methods["has_discovery"].mean())
    return np.mean(rates)


def check_colonies(data_directory, temporary_directory):
    """Yield the IoU of colony segmentation, and the recovery of the colonies demo's subtypes and genes."""
    fields = [
        ws.simulate.colony_field(_FIRST_SEED + index, dark=index % 2 == 1, well_edge=index % 3 == 0)
        for index in range(12)
    ]
    score = _score_fields(fields, "Colonies", lambda field: ws.segment.colonies(field.images["Phase"]))
    yield Metric("Simulated colonies: IoU", score.pixel_iou, min_value=0.85)

    results = ws.demo("colonies", temporary_directory / "out")
    input_directory = results.path / "simulated/colonies"
    cell_lines = results.table("subtypes").join(pl.read_csv(input_directory / "planted.csv"), on="cell_line")
    yield Metric("24 simulated lines: subtypes", cell_lines["subtype"].n_unique(), min_value=3, max_value=3)
    agreement = ws.discover.agreement(cell_lines["subtype"], cell_lines["planted_kind"])
    yield Metric("24 simulated lines: adjusted Rand index", agreement.adjusted_rand_index, min_value=0.8)
    top_genes = results.genes.filter(method="moderated t").sort("p_value").group_by("comparison").head(5)
    marker_count = (~top_genes["gene"].str.starts_with("GENE")).sum()  # Background genes are named GENE*.
    yield Metric("24 simulated lines: planted genes among each subtype's top 5", marker_count, min_value=15)

    rate = _estimate_false_gene_list_rate(results, pl.read_csv(input_directory / "expression.csv"), temporary_directory)
    label = f"Shuffled lines, {_SHUFFLE_COUNT} draws: share of methods' lists with any gene at q < 0.05"
    yield Metric(label, rate, max_value=0.05)
