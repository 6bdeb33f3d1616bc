"""`help` shows every parameter by name, truly, and no expanded types."""

import inspect
import pydoc
import re

import numpy as np
import pytest

import proxfast as pf
from proxfast import estimators, explore, plot
from proxfast._options._penalties import PENALTIES

PUBLIC = [
    getattr(module, name)
    for module in (pf, pf.families, estimators, plot, explore)
    for name in module.__all__
    if callable(getattr(module, name))
]
RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 6)) * [1, 2, 3, 4, 5, 6]
Y = X[:, :2] + RNG.standard_normal((40, 2))
CALLS = {
    pf.fit: ((X, Y[:, 0], 0.1), lambda result: result.coef),
    pf.fit_path: ((X, Y[:, 0]), lambda result: result.objective),
    pf.fit_cv: ((X, Y[:, 0]), lambda result: result.mean_error),
    pf.fit_batch: ((X, Y, 0.1), lambda result: result.objective),
    pf.fit_batch_cv: ((X, Y), lambda result: result.mean_error),
    pf.fit_stability: ((X, Y[:, 0]), lambda result: result.frequency),
    pf.fit_debiased: ((X, Y[:, 0]), lambda result: result.coef),
}


def test_no_types_are_expanded():
    for thing in PUBLIC:
        text = pydoc.plain(pydoc.render_doc(thing))
        signatures = re.findall(r"^[ |]*\w+\(.*\)(?: -> .*)?$", text, re.MULTILINE)
        expanded = [s for s in signatures if re.search(r"numpy\.(_typ|ndarray\[)", s)]
        assert not expanded, thing


@pytest.mark.parametrize("function", CALLS)
def test_every_parameter_is_named_and_described(function):
    names = list(inspect.signature(function).parameters)
    heads = re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(function), re.MULTILINE)
    assert sorted(", ".join(heads).split(", ")) == sorted(names)
    assert {"family", "tol", "n_threads"} <= set(names)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("function", CALLS)
def test_the_defaults_shown_are_the_defaults(function):
    data, outcome = CALLS[function]
    bound = inspect.signature(function).bind(*data)
    bound.apply_defaults()
    spelled_out = function(*bound.args, **bound.kwargs)
    assert np.array_equal(outcome(spelled_out), outcome(function(*data)))


def test_fit_names_every_family_and_penalty():
    for kind in PENALTIES:
        assert kind.__name__ in pf.fit.__doc__
    for name, family in pf.families.FAMILIES.items():
        assert f'"{name}"' in pf.fit.__doc__ or f"{family.__name__}(" in pf.fit.__doc__
