"""What curation returns. The pipeline writes it, and the analyses read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.curate.classifier import Classifier
from wellscope.profiles.objects import ObjectTable


@dataclass(frozen=True)
class CurationResult:
    """The well-level values of a screen, and the decisions about fields and objects behind them."""

    wells: pl.DataFrame
    """The design's table, with `fields`, `found` (objects, if known) and `count` (those that no filter dropped)."""
    features: list[FeatureSpec]
    values: Array
    """Shape (wells, features)."""
    excluded_indices: Array
    """The rows of `wells` that the user excluded."""
    object_tables: Sequence[ObjectTable]
    object_features: Sequence[FeatureSpec]
    annotations: Mapping[str, pl.DataFrame]
    """By the name of an object table, row for row with it: whether each object is used, and its classes."""
    classifier: Classifier | None
    """The classifier that was applied, if any."""
    is_classifier_trained: bool
    """Whether `classifier` was trained from labels here, rather than loaded."""
    tables: Mapping[str, pl.DataFrame]
    diagnostics: DiagnosticLog
