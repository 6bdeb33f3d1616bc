"""A process that imports one library, and forks for each trial.

The map makes thousands of short trials, so it cannot pay for an import each time that
one is stopped. A timer's signal ends a fork even within compiled code. Requests and
replies are lines of JSON.
"""

import importlib
import json
import os
import signal
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from benchmarks.races import exchange, loops
from benchmarks.races.worker import miniature

# Calls repeat while they have taken less than this. A time that is reported gets
# longer, since a fork's first call pays for fresh pages and threads.
SEARCH_SECONDS, FINAL_SECONDS, MOST_CALLS = 0.01, 0.5, 5
SETUP_SECONDS = 20  # for what is not timed


def trial(entry, folder, tol, threads, steps, solver, cap, final):
    signal.alarm(SETUP_SECONDS)
    problem, method = exchange.read_problem(folder), (threads, steps, solver)
    run = loops.prepare(entry, problem, tol, *method)
    signal.setitimer(signal.ITIMER_REAL, cap + 1)
    with suppress(ValueError):  # A corner may lack a class.
        loops.prepare(entry, miniature(problem), None, *method)()
    times, budget = [], FINAL_SECONDS if final else SEARCH_SECONDS
    while sum(times) < budget and len(times) < MOST_CALLS:
        signal.setitimer(signal.ITIMER_REAL, cap + 0.005)
        start = time.perf_counter()
        finish = run()
        times.append(time.perf_counter() - start)
    signal.alarm(SETUP_SECONDS)
    answer = finish()
    exchange.write_answer(folder, answer)
    # A cross-validation tells the work of its path on all the data.
    result = getattr(answer.result, "path", answer.result)
    return {"seconds": min(times), "work": getattr(result, "work", None)}


def serve(name):
    # Libraries print too, so the replies keep the pipe to themselves.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")

    def say(**reply):
        print(json.dumps(reply), file=replies)

    try:
        entry = importlib.import_module(f"benchmarks.races.entries.{name}")
        importlib.import_module("pandas")
    except ImportError as error:
        return say(failure=str(error).partition("\n")[0])
    say()
    for line in sys.stdin:
        folder, *request = json.loads(line)
        if os.fork() == 0:
            try:
                say(**trial(entry, Path(folder), *request))
            except Exception as error:
                say(failure=f"{type(error).__name__}: {error}".partition("\n")[0])
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.wait()[1])
        if code == -signal.SIGALRM:
            say(late=True)
        elif code:
            say(failure=f"crashed with code {code}")


if __name__ == "__main__":
    serve(sys.argv[1])
