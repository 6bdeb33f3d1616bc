"""Several engines that share each pass over the data."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from proxfast._runtime._team import Team
from proxfast._runtime._threads import one_blas_thread
from proxfast.distributed._sums import Query, Sums

T = TypeVar("T")


class Lockstep:
    """Runs engines in threads, and makes a pass when all that run are waiting for one.

    Passes are made in the calling thread, where Ctrl-C and Dask's settings arrive.
    """

    def __init__(
        self, make_pass: Callable[[list[Query]], list[Sums]], team: Team
    ) -> None:
        self.make_pass, self.team = make_pass, team
        self.caller = threading.get_ident()
        self.changed = threading.Condition()
        self.waiting: list[tuple[Query, Future[Sums]]] = []

    def ask(self, query: Query) -> Sums:
        """Return the answer from the next pass."""
        if threading.get_ident() == self.caller:
            self.team.check()
            return self.make_pass([query])[0]
        answer: Future[Sums] = Future()
        with self.changed:
            self.team.check()
            self.waiting.append((query, answer))
            self.changed.notify()
        return answer.result()

    def run(self, tasks: Sequence[Callable[[], T]], width: int) -> list[T]:
        """Return the tasks' results, running `width` of them at once."""
        with ThreadPoolExecutor(width) as pool:
            try:
                running = [pool.submit(one_blas_thread()(task)) for task in tasks]
                for task in running:
                    task.add_done_callback(self._notify)
                while self._wait_for_all(running, width):
                    answers = self.make_pass([query for query, _ in self.waiting])
                    # They stay listed until all are served, for Ctrl-C to cancel.
                    with self.changed:
                        for (_, future), sums in zip(
                            self.waiting, answers, strict=True
                        ):
                            future.set_result(sums)
                        self.waiting = []
            except BaseException:
                with self.changed:
                    self.team.cancel()
                    for _, future in self.waiting:
                        future.cancel()
                raise
        return [task.result() for task in running]

    def _notify(self, _: object) -> None:
        with self.changed:
            self.changed.notify()

    def _wait_for_all(self, tasks: list[Future[T]], width: int) -> bool:
        """Return whether a pass is wanted, once no engine can go on without one."""
        with self.changed:
            while True:
                done = [task.result() for task in tasks if task.done()]
                if len(self.waiting) == min(width, len(tasks) - len(done)):
                    return bool(self.waiting)
                self.team.check()
                self.changed.wait(0.05)
