"""Extending a preset's workflow with the object sets that `objects.NAME.*` adds."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from wellscope.errors import SettingsError, suggest_name
from wellscope.plates.fields import find_channel
from wellscope.workflow.graph import Workflow
from wellscope.workflow.object_settings import METHODS, ObjectSettings
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.segmenters.factory import create_segmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.step import Step
from wellscope.workflow.steps.filters import NO_LIMITS, FilterStep, Limits
from wellscope.workflow.steps.measurement import MeasureStep
from wellscope.workflow.steps.relations import CHILDREN_FAMILY, RelateStep, SummarizeChildrenStep
from wellscope.workflow.steps.segmentation import SegmentStep

DEFAULT_FEATURES = ("basic",)


def add_object_sets(workflow: Workflow, settings: ImageSettings, *, is_3d: bool) -> Workflow:
    """Return `workflow` with the steps of every set in `settings.objects` that it does not have.

    Parents are segmented before their children, and children are summarized before their parents are.
    `is_3d` says whether the images are stacks after any projection.
    """
    builtin_names = {name.lower() for name in (workflow.primary_set, *(item.name for item in workflow.object_sets))}
    added = {name: options for name, options in settings.objects.items() if name.lower() not in builtin_names}
    parents = _resolve_parents(workflow, added)
    names = _sort_parents_first(parents)
    steps = [step for name in names for step in _build_steps(workflow, name, added[name], parents[name], is_3d)]
    summaries = [SummarizeChildrenStep(name, parents[name]) for name in _sort_children_first(names, parents)]
    summaries += [
        SummarizeChildrenStep(record.name, record.parent, family=CHILDREN_FAMILY)
        for record in workflow.object_sets
        if record.has_table and record.name in parents.values()
    ]
    records = [ObjectSetRecord(name=name, parent=parents[name], has_table=True) for name in names]
    return workflow.extend([*steps, *summaries], records)


def _resolve_parents(workflow: Workflow, added: Mapping[str, ObjectSettings]) -> dict[str, str | None]:
    measured = [
        record.name
        for record in workflow.object_sets
        if record.has_table or record.name in workflow.traits.compartments
    ]
    candidates = {name.lower(): name for name in (*measured, *added)}
    for name, options in added.items():
        if options.method_name is None:
            hint = f" To change one of the assay's own sets: {suggest_name(name, measured)}" if measured else ""
            raise SettingsError(f"objects.{name} needs a method: {', '.join(METHODS)}.{hint}")
        if options.parent is not None and options.parent.lower() not in candidates:
            others = [candidate for candidate in candidates.values() if candidate != name]
            remedy = suggest_name(options.parent, others) if others else "Remove the setting."
            raise SettingsError(f"objects.{name}.parent: there is no object set '{options.parent}'. {remedy}")
    return {name: options.parent and candidates[options.parent.lower()] for name, options in added.items()}


def _sort_parents_first(parents: Mapping[str, str | None]) -> list[str]:
    """Sets at one depth are in alphabetical order, so the order of the settings changes nothing."""
    graph = {name: [parent] if parent in parents else [] for name, parent in sorted(parents.items())}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name is not None]
    except CycleError as error:
        raise SettingsError(f"objects: the parents form a cycle, {' > '.join(error.args[1])}. Change one.") from None


def _sort_children_first(names: Sequence[str], parents: Mapping[str, str | None]) -> list[str]:
    graph = {name: [child for child in names if parents[child] == name] for name in names}
    return list(TopologicalSorter(graph).static_order())


def _build_steps(workflow: Workflow, name: str, options: ObjectSettings, parent: str | None, is_3d: bool) -> list[Step]:
    screen_channels = list(workflow.intensity_ranges)
    channels = tuple(find_channel(channel, screen_channels, f"objects.{name}.channels") for channel in options.channels)
    limits = Limits.from_settings(options)
    needs_channels = options.method_name not in ("ring", "file") or limits.has_intensity_limit
    if not channels and needs_channels and len(screen_channels) > 1:
        raise SettingsError(f"objects.{name} needs channels. Choose from: {', '.join(screen_channels)}.")
    assert workflow.traits.main_channel is not None
    channels = channels or (workflow.traits.main_channel,)
    segmenter = create_segmenter(name, options, parent=parent, is_3d=is_3d)

    steps: list[Step] = [
        SegmentStep(name, segmenter, channels, parent, avoids_excluded_parents=segmenter.keeps_parent_labels)
    ]
    if limits != NO_LIMITS:
        steps.append(FilterStep(name, limits, channels))
    if parent:
        steps.append(RelateStep(name, parent, has_parent_labels=segmenter.keeps_parent_labels))
    measured_channels = dict.fromkeys((*workflow.traits.channels, *channels))
    intensity_ranges = {channel: workflow.intensity_ranges[channel] for channel in measured_channels}
    features = DEFAULT_FEATURES if options.features is None else options.features
    return [*steps, MeasureStep((name,), features, intensity_ranges)]
