"""A family as an object is the same as its name."""

import numpy as np
import pytest
from family_reference import problem

import proxfast as pf
from proxfast.families import FAMILIES, Cox


@pytest.mark.parametrize(
    "name", sorted(FAMILIES.keys() - {"tweedie", "negative_binomial", "quantile"})
)
def test_an_object_fits_as_its_name(name):
    X, y = problem({"family": name})
    family = getattr(pf.families, name.title())()
    assert family == FAMILIES[name]()
    by_object, by_name = (pf.fit(X, y, 0.02, family=each) for each in (family, name))
    assert by_object.family == by_name.family == name
    np.testing.assert_array_equal(by_object.coef, by_name.coef)
    np.testing.assert_array_equal(by_object.predict(X), by_name.predict(X))


def test_parameters_reach_the_fit_and_its_result():
    X, y = problem({"family": "cox"})
    model = pf.fit(X, y, 0.02, family=Cox(ties="breslow"))
    breslow, efron = (
        pf.fit(X, y, 0.02, family="cox", ties=ties) for ties in ("breslow", "efron")
    )
    assert model.family_parameters == breslow.family_parameters == {"ties": "breslow"}
    np.testing.assert_array_equal(model.coef, breslow.coef)
    assert not np.allclose(model.coef, efron.coef, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [("tweedie", r"Tweedie\(power="), ("negative_binomial", r"Binomial\(size=")],
)
def test_a_name_cannot_stand_for_a_required_parameter(name, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(*problem({"family": "poisson"}), 0.1, family=name)


@pytest.mark.parametrize("power", [0, 1, 2, 3])
def test_other_powers_are_refused(power):
    with pytest.raises(ValueError, match=r"poisson.*gamma"):
        pf.families.Tweedie(power)


@pytest.mark.parametrize("size", [0, -1, np.inf, np.nan])
def test_a_size_is_positive_and_finite(size):
    with pytest.raises(ValueError, match="size"):
        pf.families.NegativeBinomial(size)
