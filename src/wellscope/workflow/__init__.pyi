from .field_data import FieldData as FieldData
from .step import BaseStep as BaseStep
from .step import Scope as Scope
from .step import Step as Step
from .step import StepResult as StepResult
