"""Steps that tie children to their parents, and summarize them there."""

from dataclasses import dataclass, replace

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import IMAGE_SET, PARENT_COLUMN, FeatureSpec, Measurements
from wellscope.core.objects import ObjectSet
from wellscope.imaging.labels import count_label_voxels, remove_labels
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import BuiltinStep, StepResult
from wellscope.workflow.steps.segmentation import extrude_plane

CHILDREN_FAMILY = "Children"
_ADDITIVE_MEASURES = ("Area", "Volume", "Perimeter", "Surface", "IntegratedIntensity")
_MIN_OVERLAP_FRACTION = 0.5
"""Of the child or of the parent, whichever is smaller."""


@dataclass(frozen=True)
class RelateStep(BuiltinStep):
    """Starts the table of `name` with `Metadata_Parent`, and removes the objects that lie in no `parent`.

    A child belongs to the parent that it overlaps most, if the overlap is half of it or of that parent.
    """

    name: str
    parent: str
    has_parent_labels: bool = False
    """Whether each child already has its parent's label, as a ring does."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The children and the parents."""
        return self.name, self.parent

    @property
    def outputs(self) -> tuple[str, ...]:
        """The children."""
        return (self.name,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the children that have a parent."""
        label_image = data.get_labels(self.name)
        sizes = count_label_voxels(label_image)
        labels = np.flatnonzero(sizes[1:]) + 1
        if self.has_parent_labels:
            parent_ids = labels
        else:
            parent_labels = extrude_plane(data.get_labels(self.parent), label_image.shape)
            parent_ids = _find_parents(label_image, sizes, parent_labels)[labels]
        is_orphan = parent_ids == 0
        table = Measurements(labels[~is_orphan], metadata={PARENT_COLUMN: parent_ids[~is_orphan]})
        children = ObjectSet(self.name, remove_labels(label_image, labels[is_orphan]), table, self.parent)
        excluded_voxels = extrude_plane(data.object_sets[self.parent].find_excluded_voxels(), label_image.shape)
        excluded_overlaps = np.bincount(label_image[excluded_voxels], minlength=len(sizes))[labels]
        has_excluded_parent = is_orphan & (excluded_overlaps >= _MIN_OVERLAP_FRACTION * sizes[labels])
        excluded_counts = {
            (self.name, f"outside the {self.parent}"): int((is_orphan & ~has_excluded_parent).sum()),
            (self.name, f"inside excluded {self.parent}"): int(has_excluded_parent.sum()),
        }
        return StepResult([children], excluded_counts=excluded_counts)


def _find_parents(label_image: Array, sizes: Array, parent_labels: Array) -> Array:
    """Return the parent's label, or 0, indexed by the child's label."""
    is_shared = (label_image > 0) & (parent_labels > 0)
    codes = label_image[is_shared].astype(np.int64) << 32 | parent_labels[is_shared]
    pairs, overlaps = np.unique(codes, return_counts=True)
    children, parents = np.divmod(pairs, 1 << 32)
    smaller_sizes = np.minimum(sizes[children], count_label_voxels(parent_labels)[parents])
    candidates = np.flatnonzero(overlaps >= _MIN_OVERLAP_FRACTION * smaller_sizes)
    largest_first = candidates[np.argsort(-overlaps[candidates], kind="stable")]
    matched_children, first_indices = np.unique(children[largest_first], return_index=True)
    parent_ids = np.zeros(len(sizes), np.int64)
    parent_ids[matched_children] = parents[largest_first[first_indices]]
    return parent_ids


@dataclass(frozen=True)
class SummarizeChildrenStep(BuiltinStep):
    """Gives each `parent` the count of its children of the set `name`, and the sums and means of their features.

    Sizes, integrated intensities and counts are summed; every feature is averaged. Without a parent, the field
    gets the count and the sums.
    """

    name: str
    parent: str | None
    family: str | None = None
    """If given, only the features of this family are summarized, and the children are not counted."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The children and any parents."""
        return (self.name, *self.outputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The parents, if there are any."""
        return (self.parent,) if self.parent else ()

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the parents' columns, or the field's totals. A mean over no children is NaN."""
        children = data.object_sets[self.name].table
        assert children is not None
        if self.parent is None:
            return StepResult(totals=self._summarize(children, np.array([1]), np.zeros(len(children.ids), int)))
        parents = data.object_sets[self.parent].table
        assert parents is not None
        parent_ids = children.metadata[PARENT_COLUMN]
        parent_rows = np.where(parent_ids > 0, np.searchsorted(parents.ids, parent_ids), -1)
        return StepResult(columns={self.parent: self._summarize(children, parents.ids, parent_rows)})

    def _summarize(self, children: Measurements, parent_ids: Array, parent_rows: Array) -> Measurements:
        owner = self.parent or IMAGE_SET
        summary = Measurements(parent_ids)
        count_feature = FeatureSpec.from_parts(
            owner, CHILDREN_FAMILY, f"{self.name}_Count", unit="count", description=f"{owner}: number of {self.name}."
        )
        if self.family is None:
            summary.add(count_feature, np.bincount(parent_rows, minlength=len(parent_ids)))
        for feature in children.features:
            if self.family not in (None, feature.family):
                continue
            values = children.columns[feature.name]
            is_finite = np.isfinite(values) & (parent_rows >= 0)
            rows = parent_rows[is_finite]
            sums = np.bincount(rows, values[is_finite], len(parent_ids))
            is_count = feature.family == CHILDREN_FAMILY and feature.unit == "count" and not feature.channels
            if feature.measure in _ADDITIVE_MEASURES or is_count:
                summary.add(self._describe_statistic(owner, "Sum", feature), sums)
            if self.parent:
                counts = np.bincount(rows, minlength=len(parent_ids))
                summary.add(self._describe_statistic(owner, "Mean", feature), sums / np.where(counts, counts, np.nan))
        return summary

    def _describe_statistic(self, owner: str, statistic: str, feature: FeatureSpec) -> FeatureSpec:
        child_suffix = feature.name.removeprefix(f"{self.name}_")
        return replace(
            feature,
            name=f"{owner}_{CHILDREN_FAMILY}_{self.name}_{statistic}_{child_suffix}",
            family=CHILDREN_FAMILY,
            object_set=owner,
            measure=f"{self.name}_{statistic}_{feature.family}_{feature.measure}",
            description=f"{owner}: the {statistic.lower()} over its {feature.description}",
        )
