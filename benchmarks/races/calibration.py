"""Find each peer's loosest decade of tolerance that counts, and store it.

A stored peer is skipped, so calibration resumes where it stopped. To redo one, delete
its record from tolerances.json.
"""

import json
import math
from pathlib import Path

from benchmarks.races.clock import format_time
from benchmarks.races.judge import OBJECTIVE_LIMIT, score
from benchmarks.races.launch import Failed, NotRun, TooSlow

FILE = Path(__file__).parent / "tolerances.json"
SHARED = {"wide-raw": "wide"}  # The peers get the same problem.
TIGHTEST = 18
# A peer is given up at this multiple of the best peer's time.
PATIENCE, LEAST_CAP = 4, 0.5


def load_all():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def load(race):
    """Return peer: {"decade", "seconds"}, or {"hopeless": why}."""
    return load_all().get(SHARED.get(race, race), {})


def store(race, peer, record):
    records = load_all()
    records.setdefault(SHARED.get(race, race), {})[peer.name] = record
    FILE.write_text(json.dumps(records, indent=1, sort_keys=True) + "\n")


def tighter(decade, error):
    # An error seldom falls by more than two decades for one of tolerance.
    excess = math.log10(min(max(error / OBJECTIVE_LIMIT, 1), 1e6))
    return min(decade + max(1, int(excess / 2)), TIGHTEST)


def search(runner, problem, peer, judge, cap):
    # One core suffices for a path, where threads may well lose.
    threads = max(peer.thread_counts(problem)) if problem.task != "path" else 1
    trials = {}

    def counts(decade):
        if decade not in trials:
            seconds, answer = runner.run(decade, threads, cap)
            trials[decade] = seconds, score(problem, answer)
            judge.note(trials[decade][1])
        return judge.counts(trials[decade][1])

    decade = peer.decade
    while not counts(decade):
        error = judge.error(trials[decade][1])
        if decade in (None, TIGHTEST):
            return {"hopeless": f"wrong, by {error:.0e}"}
        decade = tighter(decade, error)
    while decade is not None and decade > 1 and counts(decade - 1):
        decade -= 1
    seconds = trials[decade][0]
    if seconds < 0.1:  # Too short to rank by one call.
        seconds = min(runner.run(decade, threads, cap)[0] for _ in range(3))
    return {"decade": decade, "seconds": float(f"{seconds:.2g}")}


def calibrate(race, track, peers, judge, longest):
    for peer in peers:
        records = load(race)
        if peer.name in records:
            continue
        best = min(
            (r.get("seconds", longest) for r in records.values()), default=longest
        )
        cap = min(longest, max(LEAST_CAP, PATIENCE * best))
        try:
            with track.start(peer) as runner:
                record = search(runner, track.problem, peer, judge, cap)
        except TooSlow:
            record = {"hopeless": f"not there within {format_time(cap)}"}
        except (NotRun, Failed) as error:
            print(f"- {race}, {peer.name}: not calibrated ({error})", flush=True)
            continue
        store(race, peer, record)
        print(f"- {race}, {peer.name}: {record}", flush=True)
