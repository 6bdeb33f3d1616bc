"""What a release saved or pickled opens whole, and predicts as it did."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import InconsistentVersionWarning
from stored.make import facts

import proxfast as pf

FOLDERS = sorted(Path(__file__).parent.glob("format*"))
FILES = [file for folder in FOLDERS for file in sorted(folder.glob("*.npz"))]


def known(folder):
    return pickle.loads((folder / "facts.pickle").read_bytes())


def assert_says(found, expected, where):
    """Later versions may say more, but nothing else."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_says(found[name], value, f"{where}.{name}")
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, 1e-9, 1e-12, err_msg=where)
    else:
        assert found == expected, where


@pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}/{f.stem}")
def test_saved_file(file):
    assert_says(facts(pf.load(file)), known(file.parent)[file.stem], file.stem)


@pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}/{f.stem}")
def test_saved_again(file):
    stream = io.BytesIO()
    pf.load(file).save(stream)
    stream.seek(0)
    assert_says(facts(pf.load(stream)), known(file.parent)[file.stem], file.stem)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_pickles(folder, recwarn):
    objects = pickle.loads((folder / "objects.pickle").read_bytes())
    # scikit-learn warns of any pickle that another version of it made.
    assert all(w.category is InconsistentVersionWarning for w in recwarn)
    assert objects.keys() == known(folder).keys()
    for name, expected in known(folder).items():
        assert_says(facts(objects[name]), expected, name)
        assert repr(objects[name])
