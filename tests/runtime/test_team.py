"""The thread team."""

import threading

import pytest

from proxfast._runtime._threads import team_of


@pytest.mark.parametrize("size", [1, 2, 5])
def test_results_keep_their_order(size):
    with team_of(size) as team:
        for count in (0, 1, 2, 100) * 20:
            assert team.map(lambda index, _: index, count) == list(range(count))


def test_every_worker_takes_part():
    together = threading.Barrier(3, timeout=60)
    with team_of(3) as team:
        results = team.map(lambda _, worker: (worker, together.wait()), 3)
    assert sorted(worker for worker, _ in results) == [0, 1, 2]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_cancels_the_others_and_reaches_the_caller(failing):
    together, started = threading.Barrier(2, timeout=60), []

    def task(index, worker):
        started.append(index)
        together.wait()
        if worker == failing:
            raise KeyError("from a task")
        while True:
            team.check()

    with team_of(2) as team, pytest.raises(KeyError, match="from a task"):
        team.map(task, 50)
    assert len(started) == 2


def test_nested_work_stays_in_its_thread():
    def task(*_):
        inner = team.map(lambda *_: threading.get_ident(), 4)
        return inner == [threading.get_ident()] * 4

    with team_of(3) as team:
        assert team.map(task, 20) == [True] * 20
