"""Commands that work on single files: scoring label images, and training a classifier."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl

from wellscope.curate.classifier import CLASSIFIER_SUFFIX
from wellscope.curate.learning import train_classifier
from wellscope.errors import InputError, ResultsError, SettingsError, format_list
from wellscope.readers.images.label_images import index_images_by_name, read_image
from wellscope.readers.tables.labels import LABEL_COLUMN, read_labels
from wellscope.results.files import write_atomically
from wellscope.segment.methods import nuclei
from wellscope.segment.scoring import score


def score_files(masks: Path, truth: Path, *, segment: bool = False) -> dict[str, float]:
    """Return the segmentation metrics of the label images `masks` against `truth`, by the metric's name.

    Both are files, or directories whose images are paired by name. If `segment` is true, `masks` holds images of
    nuclei, which are segmented first. Raises `InputError` if a path is missing or the names do not pair.
    """
    predicted_paths = _index_images(masks)
    true_paths = _index_images(truth)
    unpaired_names = sorted(set(predicted_paths) ^ set(true_paths))
    has_duplicates = any(len(paths) > 1 for paths in (*predicted_paths.values(), *true_paths.values()))
    if not true_paths or unpaired_names or has_duplicates:
        raise InputError(
            f"{masks} and {truth} must hold one image each under the same names. These differ:"
            f" {format_list(unpaired_names, 5)}."
        )
    images = (read_image(predicted_paths[name][0]) for name in true_paths)
    true_label_images = (read_image(paths[0]) for paths in true_paths.values())
    metrics = score(map(nuclei, images) if segment else images, true_label_images)
    scalar_metrics = {name: value for name, value in asdict(metrics).items() if name != "f1_by_iou"}
    f1_scores = {f"f1_at_{iou_threshold:.2f}": f1 for iou_threshold, f1 in metrics.f1_by_iou.items()}
    return {"images": len(true_paths), "f1": metrics.f1, "mean_f1": metrics.mean_f1} | scalar_metrics | f1_scores


def _index_images(path: Path) -> dict[str, list[Path]]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return {"": [path]} if path.is_file() else index_images_by_name(path)


def train_from_file(path: Path, out: Path, label: str | None, method: str, test: str | None, seed: int) -> list[str]:
    """Train a classifier on the table at `path`, save it to `out` (.npz), and return the lines of a summary.

    `label` names the column of classes (default: `label` or `class`). `method` and `seed` are as for
    `train_classifier`. `test` is `COLUMN=VALUE`: the matching rows are held out of training and scored once.
    """
    if out.suffix != CLASSIFIER_SUFFIX:
        raise ResultsError(f"A classifier is saved as {CLASSIFIER_SUFFIX}, not as {out.name}.")
    table = read_labels(path, label)
    is_test_row = _select_test_rows(table, test)
    training_table = table.filter(~is_test_row)
    wells = training_table.get_column("Metadata_Well", default=None)
    classifier = train_classifier(training_table, training_table[LABEL_COLUMN], method=method, wells=wells, seed=seed)
    with write_atomically(out) as temporary_path:
        classifier.save(temporary_path)

    summary = classifier.summary
    best_features = format_list(classifier.features, 7)
    accuracy = f"{summary['accuracy']:.1%} ± {summary['accuracy_error']:.1%}"
    lines = [
        f"Model: {summary['model']}, from {summary['objects']} objects. Best features: {best_features}.",
        f"Cross-validated accuracy: {accuracy} (the commonest class is {summary['commonest_class']:.1%}).",
    ]
    if test:
        test_table = table.filter(is_test_row)
        is_correct = classifier.predict(test_table) == test_table[LABEL_COLUMN].to_numpy()
        lines.append(f"Accuracy on {test}: {np.mean(is_correct):.1%} ({is_correct.sum()} of {len(is_correct)}).")
    lines.append(f"Saved {out}. Apply it with: --set curate.labels={out}")
    return lines


def _select_test_rows(table: pl.DataFrame, assignment: str | None) -> pl.Series:
    if not assignment:
        return pl.repeat(False, len(table), eager=True)
    column_name, _, value = assignment.partition("=")
    if column_name in table:
        is_test_row = table[column_name].cast(pl.String).eq_missing(value)
        if is_test_row.any():
            return is_test_row
    raise SettingsError(f"--test: no row has {assignment}. Give a column of text and one of its values.")
