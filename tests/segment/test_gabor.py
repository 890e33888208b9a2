import numpy as np
import pytest

import wellscope as ws
from wellscope.errors import InputError


@pytest.mark.parametrize("is_dark", [False, True])
def test_colonies_match_ground_truth_beside_a_well_edge(is_dark):
    field = ws.simulate.colony_field(7, dark=is_dark, well_edge=True)
    assert ws.segment.score(ws.segment.colonies(field.images["Phase"]), field.masks["Colonies"]).f1 == 1


def test_well_edge_is_not_a_colony():
    field = ws.simulate.colony_field(1, count=0, well_edge=True)
    assert not ws.segment.colonies(field.images["Phase"]).any()


def test_stack_is_rejected():
    with pytest.raises(InputError, match="Project the stack"):
        ws.segment.colonies(np.zeros((2, 8, 8)))
