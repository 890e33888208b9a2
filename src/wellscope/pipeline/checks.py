"""Refusing a mistyped feature before the images are measured, not after."""

from collections.abc import Sequence

from wellscope.analyses.readout import COUNT_READOUT_NAMES, DISTANCE_READOUT
from wellscope.core.features import find_feature
from wellscope.curate.derived import may_name_derived_feature
from wellscope.curate.expressions import list_comparisons, parse_gate
from wellscope.pipeline.settings import Settings
from wellscope.plates.fields import Field
from wellscope.workflow.execution import FieldResult, run_workflow
from wellscope.workflow.graph import Workflow
from wellscope.workflow.plate_calibration import PlateCalibration

_MAX_ATTEMPT_COUNT = 5


def validate_feature_names(workflow: Workflow, fields: Sequence[Field], settings: Settings) -> None:
    """Raise `SettingsError` if `settings` name a feature that `workflow` does not measure on one of `fields`."""
    queries = _list_feature_queries(settings)
    if not queries:
        return
    for field in fields[:_MAX_ATTEMPT_COUNT]:
        (outcome,) = run_workflow(workflow, [field], PlateCalibration())
        if isinstance(outcome, FieldResult):
            feature_names = [feature.name for feature in outcome.features[workflow.primary_set]]
            for setting, query in queries:
                find_feature(query, feature_names, setting)
            return


def _list_feature_queries(settings: Settings) -> list[tuple[str, str]]:
    """Return each setting's key with the measured feature that it names."""
    well_queries = [("readout", settings.readout or DISTANCE_READOUT), *(("curves", name) for name in settings.curves)]
    queries = [
        (setting, query)
        for setting, query in well_queries
        if query.casefold() not in (DISTANCE_READOUT, *COUNT_READOUT_NAMES) and not may_name_derived_feature(query)
    ]
    for gate, expression in settings.gates.items():
        for comparison in list_comparisons(parse_gate(gate, expression)):
            queries += [(f"gates.{gate}", query) for query in comparison.features]
    return queries + [("curate.class_features", query) for query in settings.curate.class_features]
