"""Responses and combinations of options that are refused by name."""

import numpy as np
import pytest
from family_reference import GROUPS, KINDS, features, problem

import proxfast as pf

X, ROWS = features(), np.arange(60)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("logistic", ROWS * 0, "two classes"),
        ("logistic", ROWS % 3, "multinomial"),
        ("logistic", np.where(ROWS % 2, np.nan, 1), "NaN|missing"),
        ("logistic", ROWS[1:] % 2, "60 rows"),
        ("multinomial", ROWS / 7, "continuous"),
        ("multinomial", ["a", "b", None] * 20, "missing|None"),
        ("poisson", ROWS - 1, "negative"),
        ("poisson", ROWS * 0, "lacks a count above zero"),
        ("cox", ROWS, "time and event"),
        ("cox", np.c_[ROWS, ROWS % 3], "1 for an event"),
        ("cox", np.c_[ROWS, ROWS * 0], "lacks an event"),
        ("gaussian", np.c_[ROWS, ROWS], "fit_batch.*multitask"),
    ],
)
def test_responses(family, y, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(X, y, 0.1, family=family)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("logistic", {"ties": "breslow"}, "ties"),
        ("efron", {"ties": "exact"}, "ties"),
        ("logistic", {"multitask": True}, "multitask"),
        ("poisson", {"multitask": True}, "multitask"),
        ("efron", {"multitask": True}, "multitask"),
        ("group", {"multitask": True}, "multitask"),
        ("group", {"bounds": (0.1, None)}, "exclude zero.*feature_groups"),
        ("multitask", {"bounds": (None, -1)}, "exclude zero.*multitask"),
        ("group", {"feature_groups": GROUPS[1:]}, "feature_groups"),
        ("group", {"penalty_factor": np.ones(8)}, "4 groups"),
        ("group", {"penalty_factor": {"unknown": 1}}, "labels of penalty_factor"),
        ("multinomial", {"offset": np.ones((60, 2))}, "offset"),
        ("poisson", {"scoring": "auc"}, "scoring"),
        ("multinomial", {"scoring": "auc"}, "scoring"),
        ("efron", {"scoring": "mse"}, "scoring"),
        ("logistic", {"scoring": "concordance"}, "scoring"),
    ],
)
def test_options(name, given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_cv(*problem(KINDS[name]), 3, **KINDS[name] | given)


def test_a_class_without_weight():
    with pytest.raises(ValueError, match="class 2"):
        pf.fit(X, ROWS % 3, 0.1, family="multinomial", sample_weight=ROWS % 3 != 2)


def test_a_start_with_other_classes():
    start = pf.fit(X, ROWS % 3, 0.1, family="multinomial")
    with pytest.raises(ValueError, match="other classes"):
        pf.fit(X, ROWS % 4, 0.1, family="multinomial", start=start)
