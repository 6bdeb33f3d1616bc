"""Run any contestant in a process of its own, under a time cap."""

import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.races import exchange

HERE = Path(__file__).parent
START_SECONDS = 180  # for imports and compilation


class NotRun(Exception):
    """The contestant is not installed."""


class Failed(Exception):
    """The contestant crashed."""


class TooSlow(Exception):
    """The contestant passed the cap."""


class Track:
    """A problem on disk, and the programs that contestants need other than ours."""

    def __init__(self, problem, programs):
        self.problem, self.programs = problem, programs

    def __enter__(self):
        self.directory = tempfile.TemporaryDirectory()
        self.folder = Path(self.directory.name)
        exchange.write_problem(self.folder, self.problem)
        return self

    def __exit__(self, *_):
        self.directory.cleanup()

    def command(self, contestant):
        programs = map(self.programs.get, (contestant.name, contestant.entry))
        program = next(filter(None, programs), sys.executable)
        if contestant.entry == "glmnet":
            script = [HERE / "entries" / "glmnet.R"]
        else:
            script = ["-m", "benchmarks.races.worker"]
        method = contestant.entry, str(contestant.steps), contestant.solver
        return [program, *script, self.folder, *method]

    @contextmanager
    def start(self, contestant):
        with open(self.folder / "log", "w") as log:
            try:
                process = subprocess.Popen(
                    self.command(contestant),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                    cwd=HERE.parents[1],
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                raise NotRun(f"no {Path(error.filename).name}") from None
        try:
            yield Runner(process, self.folder)
        finally:
            with suppress(ProcessLookupError):  # The group includes its own workers.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Runner:
    """Our end of the exchange that worker.py describes."""

    def __init__(self, process, folder):
        self.process, self.folder, self.lines = process, folder, queue.SimpleQueue()
        threading.Thread(target=self.listen, daemon=True).start()
        word, _, reason = self.reply(START_SECONDS).partition(" ")
        if word == "missing":
            raise NotRun(reason)

    def listen(self):
        for line in self.process.stdout:
            self.lines.put(line.strip())
        self.lines.put(None)

    def reply(self, seconds):
        try:
            line = self.lines.get(timeout=seconds)
        except queue.Empty:
            raise TooSlow from None
        if line is None:
            log = (self.folder / "log").read_text().strip()
            raise Failed(log.rpartition("\n")[2] or "crashed")
        return line

    def run(self, decade, threads, cap, repeat=False):
        """Return the time and answer at tolerance 10**-decade, or at the defaults."""
        tol = None if decade is None else f"1e-{decade}"
        print(tol, threads, repeat, file=self.process.stdin, flush=True)
        first = float(self.reply(cap))
        best = float(self.reply(START_SECONDS + 3 * cap))
        return min(first, best), exchange.read_answer(self.folder)
