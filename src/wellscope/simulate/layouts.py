"""The plate layouts of the simulated screens, with the ground truth of each well."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from wellscope.plates.wells import format_well_name
from wellscope.simulate.colonies import COLONY_KINDS, colony_field
from wellscope.simulate.fields import SimulatedField
from wellscope.simulate.monolayers import cell_field, puncta_field
from wellscope.simulate.volumes import neuron_stack, organoid_stack

FieldFactory = Callable[[Generator], SimulatedField]

_DOSES_UM = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_HILL_SLOPE = 1.3
_ROWS_PER_COMPOUND = 2


@dataclass(frozen=True)
class SimulatedWell:
    """One well of a simulated plate."""

    name: str
    metadata: dict[str, object]
    """Its row of `planted.csv`. Keys that start with `planted` are ground truth, which `platemap.csv` omits."""
    simulate_field: FieldFactory
    site_count: int = 1


def _iter_dose_response_wells(
    ec50_by_compound: dict[str, float | None],
    doses: tuple[float, ...],
    create_factory: Callable[[str, float], FieldFactory],
) -> Iterator[SimulatedWell]:
    """Yield two rows for each compound, with ascending `doses` (µM) between two columns of controls.

    An inert compound has the EC50 None. `create_factory` takes the treatment and its effect, from 0 to 1.
    """
    compounds = [compound for compound in ec50_by_compound for _ in range(_ROWS_PER_COMPOUND)]
    for row, compound in enumerate(compounds):
        ec50 = ec50_by_compound[compound]
        # The controls swap sides in alternate rows, so that their role is not confounded with the column.
        positive_column = len(doses) + 1 if row % 2 else 0
        for column, dose in enumerate((None, *doses, None)):
            metadata: dict[str, object]
            if dose is not None:
                effect = 1 / (1 + (ec50 / dose) ** _HILL_SLOPE) if ec50 else 0.0
                metadata = {"treatment": compound, "dose": dose, "unit": "µM", "role": "sample", "planted_ec50": ec50}
            elif column == positive_column:
                effect = 1.0
                metadata = {"treatment": "reference", "role": "positive"}
            else:
                effect = 0.0
                metadata = {"treatment": "DMSO", "role": "negative"}
            metadata["planted_effect"] = effect
            factory = create_factory(str(metadata["treatment"]), effect)
            yield SimulatedWell(format_well_name(row, column), metadata, factory)


def iter_cell_wells() -> Iterator[SimulatedWell]:
    """Yield 96 wells: dose series of two compounds that translocate GFP, a toxic compound and an inert one."""

    def create_factory(treatment: str, effect: float) -> FieldFactory:
        if treatment == "toxic":
            return partial(cell_field, count=round(55 * (1 - 0.9 * effect)))
        return partial(cell_field, translocation=effect)

    ec50_by_compound = {"potent": 0.1, "weak": 3.0, "toxic": 5.0, "inert": None}
    return _iter_dose_response_wells(ec50_by_compound, _DOSES_UM, create_factory)


def iter_puncta_wells() -> Iterator[SimulatedWell]:
    """Yield 36 wells: dose series of a compound that induces LC3 spots and of an inert one."""

    def create_factory(_treatment: str, effect: float) -> FieldFactory:
        return partial(puncta_field, spots=1.5 + 12 * effect, bleed_through=0.1)

    return _iter_dose_response_wells({"inducer": 0.3, "inert": None}, _DOSES_UM[1:8], create_factory)


def iter_organoid_wells() -> Iterator[SimulatedWell]:
    """Yield 28 wells: dose series of a compound that induces lumens and of a toxic one."""

    def create_factory(treatment: str, effect: float) -> FieldFactory:
        if treatment == "toxic":
            return partial(organoid_stack, count=round(5 * (1 - effect)), hollow=0)
        return partial(organoid_stack, hollow=effect)

    return _iter_dose_response_wells({"hollowing": 1.0, "toxic": 1.0}, (0.03, 0.3, 1.0, 3.0, 30.0), create_factory)


def iter_neuron_wells() -> Iterator[SimulatedWell]:
    """Yield 28 wells of neurons in four rows, each of which holds the same treatments at other columns."""
    treatments = ("DMSO", "inert", "reference", "displacing", "DMSO", "beading", "reference")
    kinds = {
        "DMSO": "healthy",
        "inert": "healthy",
        "displacing": "displaced",
        "beading": "beaded",
        "reference": "beaded",
    }
    roles = {"DMSO": "negative", "reference": "positive"}
    for row in range(4):
        for index, treatment in enumerate(treatments):
            column = (index + 2 * row) % len(treatments)
            kind = kinds[treatment]
            yield SimulatedWell(
                format_well_name(row, column),
                {"treatment": treatment, "role": roles.get(treatment, "sample"), "planted_kind": kind},
                partial(neuron_stack, kind=kind),
                site_count=3,
            )


def iter_colony_wells() -> Iterator[SimulatedWell]:
    """Yield 24 wells, one for each cell line. 84% of a line's colonies are of its own kind."""
    for index in range(24):
        kind_index = index % len(COLONY_KINDS)
        mixture = tuple(np.roll([0.84, 0.08, 0.08], kind_index))
        yield SimulatedWell(
            format_well_name(*divmod(index, 6)),
            {"cell_line": f"line{index + 1:02d}", "planted_kind": COLONY_KINDS[kind_index]},
            partial(colony_field, mixture=mixture, count=7 + index % 5, dark=index % 2 == 1),
            site_count=2,
        )
