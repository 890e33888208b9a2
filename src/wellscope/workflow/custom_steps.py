"""Extending a workflow with steps that a user wrote in Python."""

from collections.abc import Sequence

from wellscope.errors import SettingsError
from wellscope.plates.fields import Field
from wellscope.workflow.execution import fit_steps
from wellscope.workflow.graph import Workflow
from wellscope.workflow.object_settings import validate_object_name
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.step import BaseStep, Scope, Step

_FIT_FIELD_COUNT = 8


def append_custom_steps(workflow: Workflow, steps: Sequence[Step], sample_fields: Sequence[Field]) -> Workflow:
    """Return `workflow` followed by `steps`, each fitted on the first of `sample_fields`.

    Every new set among their outputs is stored with its table. Fitted values are not saved: each run fits again.
    """
    for step in steps:
        if not isinstance(step, Step) or isinstance(step, type):
            raise SettingsError(f"steps: {step!r} is not a step. Pass an instance of a subclass of BaseStep.")
        if step.scope not in tuple(Scope):
            raise SettingsError(f"steps: {type(step).__name__} has scope {step.scope!r}. Use {', '.join(Scope)}.")
    existing_names = {name for step in workflow.steps for name in step.outputs}
    new_names = dict.fromkeys(name for step in steps for name in step.outputs if name not in existing_names)
    for name in new_names:
        validate_object_name(name, [*existing_names, *new_names])
    extended = workflow.extend(steps, [ObjectSetRecord(name=name, has_table=True) for name in new_names])
    # Fitting runs all the earlier steps on the sample, which a step without a fit of its own does not need.
    fitted_indices = [
        len(workflow.steps) + index for index, step in enumerate(steps) if type(step).fit is not BaseStep.fit
    ]
    return fit_steps(extended, sample_fields[:_FIT_FIELD_COUNT], fitted_indices)
