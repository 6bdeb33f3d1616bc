"""How often the data are read, and what a failed pass leaves behind."""

import io
import pickle
import threading
from concurrent.futures import Future

import dask
import numpy as np
import pytest
from chunked_reference import WIDE, Source, blas_threads, chunked, problem

import proxfast as pf
from proxfast._batch import _solve
from proxfast.distributed import _chunks
from proxfast.distributed._source import Chunked

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
CALLS = {
    "fit": lambda X, y, **options: pf.fit(X, y, 0.1, **options),
    "path": lambda X, y, **options: pf.fit_path(
        X, y, 100, alpha_min_ratio=0.2, **options
    ),
    "cv": lambda X, y, **options: pf.fit_cv(
        X, y, 10, cv=3, alpha_min_ratio=0.2, **options
    ),
    "batch": lambda X, y, **options: pf.fit_batch(X, y[:, None], 0.1, **options),
}


@pytest.mark.parametrize("call", CALLS)
def test_tall_least_squares_take_one_pass(call):
    X, y = map(Source, problem())
    assert CALLS[call](X.array, y.array).n_passes == X.passes == y.passes == 1


def test_x_and_y_from_one_source_share_its_reads():
    table = Source(np.column_stack(problem()))
    result = pf.fit_cv(table.array[:, :-1], table.array[:, -1], relax=True)
    assert result.n_passes == table.passes == 1


def test_absolute_errors_take_a_second_pass():
    X, y = problem()
    source = Source(X)
    assert pf.fit_cv(source.array, y, scoring="mae").n_passes == source.passes == 2


@pytest.mark.parametrize(
    ("family", "shape", "ceilings"),
    [
        ("gaussian", WIDE, (12, 20, 15)),
        ("logistic", {}, (8, 45, 30)),
        ("logistic", WIDE, (12, 60, 55)),
        ("poisson", {}, (10, 60, 30)),
        ("poisson", WIDE, (20, 60, 55)),
    ],
)
def test_alphas_and_folds_share_passes(family, shape, ceilings):
    X, y = problem(family, **shape)
    for call, ceiling in zip(["fit", "path", "cv"], ceilings, strict=True):
        source = Source(X)
        result = CALLS[call](source.array, y, family=family)
        assert result.n_passes == source.passes <= ceiling


def test_measuring_unknown_lengths_counts_as_a_pass():
    X, y = problem()
    source, kept = Source(X), X[:, 0] > 0
    model = pf.fit(source.array[chunked(kept)], y[kept], 0.1)
    assert model.n_passes == source.passes == 2


@pytest.mark.parametrize("call", CALLS)
def test_the_count_is_kept(call):
    X, y = problem("poisson")
    assert CALLS[call](X, y, family="poisson").n_passes is None
    result, file = CALLS[call](chunked(X), y, family="poisson"), io.BytesIO()
    result.save(file)
    file.seek(0)
    assert pf.load(file).n_passes == result.n_passes > 0
    assert pickle.loads(pickle.dumps(result)).n_passes == result.n_passes
    if call == "cv":
        assert result.model().n_passes == result.n_passes


@pytest.mark.usefixtures("two_blas_threads")
@pytest.mark.parametrize("call", CALLS)
def test_tasks_hold_blas_to_one_thread(call, monkeypatch):
    seen = set()

    def spy(module, name):
        original = getattr(module, name)

        def watched(*arguments):
            seen.update(blas_threads())
            return original(*arguments)

        monkeypatch.setattr(module, name, watched)

    spy(_chunks, "as_matrix")
    spy(_solve, "solve_batch")
    X, y = problem()
    before = blas_threads()  # A serial BLAS, which CVXPY brings, stays at one.
    with dask.config.set(scheduler="threads"):
        CALLS[call](chunked(X), y, n_threads=2)
    assert (seen, blas_threads()) == ({1}, before)


def outcome_of(function):
    """Return what a call raises, having checked that all its threads ended."""
    before, raised = set(threading.enumerate()), []

    def run():
        try:
            function()
        except BaseException as error:
            raised.append(error)

    caller = threading.Thread(target=run, daemon=True)
    caller.start()
    caller.join(60)
    assert set(threading.enumerate()) <= before
    return raised[0]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("read", [1, 2, 4, 6])
def test_a_failed_pass_ends_all_folds(error, read):
    def fail(count):
        if count == read:
            raise error

    X, y = problem("logistic")
    X = Source(X, on_read=fail).array
    assert type(outcome_of(lambda: pf.fit_cv(X, y, family="logistic"))) is error


def test_an_interrupt_between_two_answers_ends_all_folds(monkeypatch):
    served = []

    class Interrupted(Future):
        def set_result(self, result):
            served.append(self)
            if len(served) == 2:
                raise KeyboardInterrupt
            super().set_result(result)

    monkeypatch.setattr("proxfast.distributed._lockstep.Future", Interrupted)
    X, y = problem("logistic")
    raised = outcome_of(lambda: pf.fit_cv(chunked(X), y, family="logistic"))
    assert type(raised) is KeyboardInterrupt


def test_a_failed_fold_ends_the_others(monkeypatch):
    solver = Chunked.solver

    def failing(source, lockstep, held_out, options):
        if held_out == 1:
            raise OSError
        return solver(source, lockstep, held_out, options)

    monkeypatch.setattr(Chunked, "solver", failing)
    X, y = problem("logistic")
    raised = outcome_of(lambda: pf.fit_cv(chunked(X), y, cv=3, family="logistic"))
    assert type(raised) is OSError
