"""Reading of labeled objects."""

import pytest
from helpers import write_file

from wellscope.errors import InputError
from wellscope.readers.tables.labels import read_labels


def test_read_labels_normalizes_keys_and_labels(tmp_path):
    path = write_file(tmp_path / "labels.csv", "Well,Object No,Class,Area\nb2,1,Dead,5\nb2,2,,6\nslide,3,dead,7")
    assert read_labels(path).to_dict(as_series=False) == {
        "Metadata_Well": ["B02", "slide"],
        "Metadata_Object": ["1", "3"],
        "Metadata_Label": ["Dead", "Dead"],
        "Area": [5, 7],
    }


def test_other_label_column_must_be_named(tmp_path):
    path = write_file(tmp_path / "labels.csv", "Phenotype,Area\nround,5")
    assert read_labels(path, "phenotype")["Metadata_Label"].item() == "round"
    with pytest.raises(InputError, match="only Phenotype, Area"):
        read_labels(path)
