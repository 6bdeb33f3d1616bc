"""Time proxfast on one problem, and search for the fastest peer that counts."""

import json
import math
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from benchmarks.map.server import FINAL_SECONDS
from benchmarks.races import exchange
from benchmarks.races.calibration import TIGHTEST, tighter
from benchmarks.races.contestants import CORES, PROXFAST, peers_for
from benchmarks.races.judge import OBJECTIVE_LIMIT, Judge, Score, score
from benchmarks.races.launch import Failed, NotRun, TooSlow, Track

# A peer is stopped at this multiple of our time, and its ratio is then a lower bound.
LEAD, LEAST_CAP = 30, 0.05
SHORT = 0.003  # In fewer seconds, a peer gains nothing from a second core.
# A fork starts OpenBLAS's threads anew, and by default they would then spin through a
# whole short trial. This lets them spin for 2**20 cycles.
QUIET_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "20"}


class Server:
    """Our end of the exchange that server.py describes."""

    def __init__(self, entry, python=None):
        self.process = subprocess.Popen(
            [python or sys.executable, "-m", "benchmarks.map.server", entry],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            cwd=Path(__file__).parents[2],
            env=os.environ | QUIET_BLAS,
            start_new_session=True,
        )

    def reply(self):
        line = self.process.stdout.readline()
        if not line:
            raise NotRun("its process ended")
        reply = json.loads(line)
        if "late" in reply:
            raise TooSlow
        if "failure" in reply:
            raise Failed(reply["failure"])
        return reply

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.reply()

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)  # The group includes its fork.
        self.process.wait()


@dataclass
class Trial:
    name: str
    seconds: float
    score: Score | None = None  # None if it was stopped at `seconds`
    work: dict | None = None
    setting: tuple = ()  # the contestant, its decade and its threads


@dataclass
class Outcome:
    ours: Trial | None = None
    rival: Trial | None = None
    fault: str = ""  # what is wrong with our answer
    log: list = field(default_factory=list)  # a line for each trial
    failures: list = field(default_factory=list)  # of the peers

    @property
    def ratio(self):
        if self.rival and not self.fault:
            return self.rival.seconds / self.ours.seconds


class Contest:
    def __init__(self, track, servers, cap):
        self.track, self.servers, self.cap = track, servers, cap
        self.judge, self.trials, self.outcome = None, [], Outcome()

    def attempt(self, contestant, decade, threads, cap, final=False):
        tol = None if decade is None else 10.0**-decade
        folder, method = self.track.folder, (contestant.steps, contestant.solver)
        label = f"{contestant.name}, decade {decade}, threads {threads}"
        try:
            server = self.servers[contestant.entry]
            reply = server.ask(str(folder), tol, threads, *method, cap, final)
        except TooSlow:
            self.outcome.log.append(f"{label}: over {cap:.3g} s")
            return Trial(contestant.name, cap)
        with np.errstate(all="ignore"):
            result = score(self.track.problem, exchange.read_answer(folder))
            # Only objectives are judged: there is no reference for a curve of errors.
            result = replace(result, curve=np.empty(0))
            self.judge = self.judge or Judge(result)
            self.judge.note(result)
            error = self.judge.error(result)
        self.outcome.log.append(f"{label}: {reply['seconds']:.3g} s, error {error:.0e}")
        setting = contestant, decade, threads
        return Trial(contestant.name, reply["seconds"], result, reply["work"], setting)

    def counts(self, trial):
        return trial.score is not None and self.judge.counts(trial.score)

    def fastest(self):
        counting = filter(self.counts, self.trials)
        return min(counting, key=lambda trial: trial.seconds, default=None)

    def try_peer(self, peer, decade, threads=1, slack=1.0):
        """Run a peer for no longer than it could still win in, times `slack`."""
        cap = min(self.cap, max(LEAST_CAP, LEAD * self.outcome.ours.seconds))
        if fastest := self.fastest():
            cap = min(cap, slack * fastest.seconds)
        self.trials.append(self.attempt(peer, decade, threads, cap))
        return self.trials[-1]

    def leads(self, trial):
        """Tell whether no other answer confirms this one, which may then improve."""
        others = [t.score for t in (self.outcome.ours, *self.trials) if t is not trial]
        least = np.min([s.objectives for s in others if s] or [np.inf], axis=0)
        return (least / trial.score.objectives).max() > 1 + OBJECTIVE_LIMIT

    def loosen(self, peer, decade, trial):
        """Return the loosest decade that counts, given one that does, and its trial."""
        floor = 0  # a decade known not to count
        while decade - 1 > floor:
            spare = self.judge.error(trial.score) < OBJECTIVE_LIMIT / 100
            looser = max(decade - (3 if spare else 1), floor + 1)
            if self.counts(new := self.try_peer(peer, looser, slack=2)):
                decade, trial = looser, new
            else:
                floor = looser
        return decade, trial

    def tighten(self, peer, decade, trial):
        """Go on until the peer counts, is stopped, or gains no more."""
        last = math.inf
        while trial.score and decade < TIGHTEST:
            error = self.judge.error(trial.score)
            settled = self.counts(trial) and not self.leads(trial)
            if settled or (decade > peer.decade + 2 and error > 0.9 * last > 0):
                break
            decade, last = tighter(decade, error), error
            trial = self.try_peer(peer, decade, slack=1.5 if error else math.inf)
        return decade, trial

    def search(self, peer, decade):
        # A looser tolerance or a second core may yet halve the time.
        trial = self.try_peer(peer, decade, slack=2.5)
        if decade:
            settled = self.counts(trial) and not self.leads(trial)
            walk = self.loosen if settled else self.tighten
            decade, trial = walk(peer, decade, trial)
        if self.counts(trial) and SHORT < trial.seconds < 2 * self.fastest().seconds:
            self.try_peer(peer, decade, CORES)

    def search_all(self):
        """Search each peer; if none counts, search again from looser tolerances."""
        peers = [p for p in peers_for(self.track.problem) if p.entry in self.servers]
        starts = [(peer, peer.decade) for peer in peers]
        again = [
            (peer, decade * 2 // 3) for peer, decade in starts if (decade or 0) > 2
        ]
        for index, (peer, decade) in enumerate(starts + again):
            if index >= len(starts) and self.fastest():
                break
            try:
                self.search(peer, decade)
            except Failed as error:
                self.outcome.failures.append(f"{peer.name} failed: {error}")

    def run(self):
        outcome = self.outcome
        try:
            outcome.ours = ours = self.attempt(
                PROXFAST, None, CORES, 4 * self.cap, final=True
            )
        except Failed as error:
            outcome.fault = f"FAILED: {error}"
            return outcome
        self.search_all()
        if (best := self.fastest()) and best.seconds < FINAL_SECONDS:
            self.trials.append(self.attempt(*best.setting, self.cap, final=True))
        outcome.rival = self.fastest()
        if not outcome.rival and ours.score:
            stopped = [trial for trial in self.trials if trial.score is None]
            outcome.rival = min(stopped, key=lambda trial: trial.seconds, default=None)
        if ours.score and not self.counts(ours):
            error = self.judge.error(ours.score)
            outcome.fault = f"WRONG: our objective is {error:.1e} above the best known"
        return outcome


def contest(problem, servers, cap):
    with Track(problem, {}) as track:
        return Contest(track, servers, cap).run()
