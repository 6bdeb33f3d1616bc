"""A slice of the hunt, and proof that the hunt would notice each kind of fault."""

import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import proxfast as pf
from hunt import concave, dense, limits, planted, quantile, regression, run, splitting
from hunt.judge import require_convergence
from hunt.problems import Problem
from hunt.worker import Worker

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the judge needs a real long double"
)


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def faults_of(seed):
    outcomes = run.GROUNDS[seed % len(run.GROUNDS)].examine(seed)
    return [each for each in outcomes if each[0] in run.FAULTS]


def test_a_slice_has_no_fault():
    command = [sys.executable, run.__file__, "1000", "250"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_seed_fixes_its_problem():
    for seed in range(20):
        first, second = regression.draw(seed), regression.draw(seed)
        assert str(first) == str(second)
        assert np.array_equal(first.problem.X, second.problem.X)
        assert np.array_equal(first.problem.y, second.problem.y)


@pytest.mark.parametrize("name", planted.FAULTS)
def test_a_planted_fault_is_caught(worker, name):
    outcomes = worker.run(planted.search, name, time_cap=120)
    assert [outcome for outcome, _ in outcomes] == ["caught"], outcomes


def test_a_hang_is_reported_and_the_hunt_goes_on():
    with Worker() as worker:
        outcomes = worker.run(time.sleep, 60, time_cap=0.3)
        assert outcomes == [("hang", "no answer in 0.3 s")]
        assert worker.run(abs, -1) == 1


def test_a_crash_is_reported_and_the_hunt_goes_on():
    with Worker() as worker:
        assert worker.run(os._exit, 3) == [("crash", "exit code 3")]
        assert worker.run(abs, -1) == 1


@pytest.mark.parametrize("seed", [3018, 25632], ids=["newton", "clarabel"])
def test_a_rival_gains_nothing_from_the_rounding_of_twin_columns(seed):
    assert regression.examine(seed) == []


def test_a_limit_excuses_only_the_gap_that_rounding_explains(rng):
    X, y = rng.standard_normal((10, 30)), rng.standard_normal(10)

    def outcome(options, alpha, gap):
        model = replace(pf.fit(X, y, 0.1), alpha=alpha, gap=gap)
        problem = Problem("normal", X, y, options)
        ((found, _),) = require_convergence(problem, "fit", [model])
        return found

    fused = {"fused": (1, 1)}
    assert outcome(fused, 1e-12, 1e-5) == limits.OUTCOME
    assert outcome(fused, 1e-12, 1) == "not converged"
    assert outcome(fused, 1e-6, 1e-5) == "not converged"
    assert outcome({}, 1e-12, 1e-5) == "not converged"


def test_a_quantile_converges_where_few_rows_hold_the_weight():
    assert quantile.examine(32356) == []


def test_the_gap_of_an_exact_fit_counts_the_rounding_of_its_loss():
    assert dense.examine(40039) == []


def test_a_start_at_which_every_row_is_saturated_is_left():
    assert regression.examine(49687) == []


def test_separation_is_seen_where_events_are_tied():
    assert concave.examine(44765) == []


def test_conjugate_gradients_do_not_overflow_on_a_huge_float32_operator():
    assert splitting.examine(41600) == []


def test_a_bounded_twin_of_a_free_column_is_certified():
    assert concave.examine(39892) == []


def test_a_far_start_is_not_left_in_the_null_space_of_a_wide_matrix():
    assert splitting.examine(132207) == []


def test_the_judge_keeps_its_digits_at_an_exact_negative_binomial_fit():
    assert dense.examine(113145) == []


def test_a_row_is_refitted_if_a_feature_could_enter_far_without_it():
    assert regression.examine(60371) == []


def test_separation_is_seen_where_some_rows_recede_far_faster():
    assert concave.examine(101712) == []


def test_a_sparse_group_drops_a_twin_that_is_all_but_zero():
    assert regression.examine(110660) == []


def test_a_tiny_group_does_not_block_the_steps_of_other_classes(worker):
    assert worker.run(dense.examine, 110648) == []


@pytest.mark.parametrize(
    "seed",
    [21981, 96416, 155401, 199959],
    ids=["dummies", "separation", "faint ridge", "indefinite"],
)
def test_total_variation_alone(seed):
    assert regression.draw(seed).problem.options["fused"] == (0, 1)
    assert not faults_of(seed)


@pytest.mark.parametrize(
    "seed",
    [318273, 310701, 340137, 343697],
    ids=["free twin of a group", "exact and flat", "huge counts", "ties and intercept"],
)
def test_nearly_degenerate_fits(seed):
    assert not faults_of(seed)


def test_a_deviance_may_overflow_without_a_warning():
    assert not faults_of(837080)


@pytest.mark.parametrize("seed", [523002, 535142])
def test_the_intercepts_of_classes_do_not_run_off_together(seed):
    assert not faults_of(seed)


@pytest.mark.parametrize(
    "seed",
    [408632, 411094, 412661, 420606],
    ids=["free in all classes", "saturated in bounds", "fused factors", "empty model"],
)
def test_free_features_of_every_kind(seed):
    assert not faults_of(seed)


@pytest.mark.parametrize("seed", [35379, 130059, 430302])
def test_saturated_rows_do_not_stop_a_fit(seed):
    assert not faults_of(seed)
