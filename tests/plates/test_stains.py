import pytest

from wellscope.plates.stains import is_nuclear, is_stain, is_transmitted


def test_is_stain_matches_whole_token():
    tokens = ["DAPI", "OrigER", "Alexa488", "mCherry", "interaction", "plate1", "B02"]
    assert list(filter(is_stain, tokens)) == ["DAPI", "OrigER", "Alexa488", "mCherry"]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [(is_nuclear, ["UVDAPI", "OrigDNA", "Haematoxylin"]), (is_transmitted, ["TL20", "DigitalPhase"])],
)
def test_channel_classification(predicate, expected):
    channels = ["UVDAPI", "OrigDNA", "Haematoxylin", "mtDNA", "Nucleolin", "TL20", "DigitalPhase", "BFP", "ch1"]
    assert list(filter(predicate, channels)) == expected
