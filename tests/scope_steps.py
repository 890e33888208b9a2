"""Steps of well and series scope. They are in a module of their own, so that workers can import them."""

import numpy as np

import wellscope as ws
from wellscope.workflow import BaseStep, StepResult


class GroupPositionStep(BaseStep):
    """Gives each cell its field's position in the group, and the group's total nuclear area."""

    inputs = ("Nuclei",)
    outputs = ("Nuclei",)
    scope = "field"

    def __init__(self, scope):
        self.scope = scope

    def apply(self, fields):
        total_area = sum(np.count_nonzero(data.get_labels("Nuclei")) for data in fields)
        results = []
        for index, data in enumerate(fields):
            table = ws.Measurements(data.object_sets["Nuclei"].table.ids)
            for measure, value in (("Index", index), ("TotalArea", total_area)):
                feature = ws.FeatureSpec.from_parts("Nuclei", self.scope, measure, unit="", description=measure)
                table.add(feature, np.full(len(table.ids), value))
            results.append(StepResult(columns={"Nuclei": table}))
        return results

    def fingerprint(self, field):
        return "1"


class BrightRegionStep(BaseStep):
    """Creates a set at a threshold that is fitted on the sample."""

    outputs = ("Bright",)

    def __init__(self, threshold=None):
        self.threshold = threshold

    def fit(self, fields):
        return BrightRegionStep(np.mean([data.get_image("DNA").max() for data in fields]) / 2)

    def apply(self, fields):
        masks = (data.get_image("DNA") > self.threshold for data in fields)
        return [StepResult([ws.ObjectSet("Bright", mask.astype(np.int32))]) for mask in masks]
