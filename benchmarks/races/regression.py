"""The regression races: proxfast at its defaults against peers at equal accuracy."""

from dataclasses import dataclass, field

from benchmarks.races import calibration
from benchmarks.races.contestants import CORES, OTHER, PROXFAST, peers_for
from benchmarks.races.judge import Judge, Score, score
from benchmarks.races.launch import Failed, NotRun, TooSlow, Track
from benchmarks.races.problems import PROBLEMS, Unavailable
from benchmarks.races.reference import reference

EXTRA_DECADES = 3  # A stored tolerance may fall short under another seed.


@dataclass
class Result:
    note: str = ""  # why there is no time
    seconds: float | None = None
    score: Score | None = None
    decade: int | None = None
    threads: int = 1


@dataclass
class Race:
    name: str
    note: str = ""  # why it was not run
    judge: Judge | None = None
    ours: Result | None = None
    alone: Result | None = None  # ours, on one thread
    peers: dict = field(default_factory=dict)
    defaults: dict = field(default_factory=dict)


def measure(track, contestant, judge, cap, decade=None, thread_counts=(CORES,)):
    """Return the fastest result over the thread counts, preferring one that counts."""
    results = []
    for threads in thread_counts:
        try:
            with track.start(contestant) as runner:
                ladder = range(decade, decade + EXTRA_DECADES + 1) if decade else [None]
                for rung in ladder:
                    seconds, answer = runner.run(rung, threads, cap, repeat=True)
                    result = Result(
                        "", seconds, score(track.problem, answer), rung, threads
                    )
                    if judge is None:
                        return result
                    judge.note(result.score)
                    if judge.counts(result.score):
                        break
            results.append(result)
        except NotRun as error:
            return Result(f"not run: {error}")
        except Failed as error:
            note = f"failed: {error}"
        except TooSlow:
            note = f"over {cap:g} s"
    if not results:
        return Result(note)
    return min(results, key=lambda r: (not judge.counts(r.score), r.seconds))


def compete(race, track, peers, options):
    records, judge, cap = calibration.load(race.name), race.judge, options.cap
    if options.fastest_only:
        times = {name: r["seconds"] for name, r in records.items() if "seconds" in r}
        peers = sorted(
            (p for p in peers if p.name in times), key=lambda p: times[p.name]
        )
        # The runner-up matters only when it is close.
        peers = [p for p in peers[:2] if times[p.name] <= 2 * times[peers[0].name]]
    race.ours = race.ours or measure(track, PROXFAST, judge, cap)
    race.alone = measure(track, PROXFAST, judge, cap, thread_counts=(1,))
    for peer in peers:
        record = records.get(peer.name, {"hopeless": "not calibrated"})
        if "hopeless" in record:
            result = Result(f"not run: {record['hopeless']}")
        else:
            threads = peer.thread_counts(track.problem)
            result = measure(track, peer, judge, cap, record["decade"], threads)
        race.peers[peer.name] = result
        if options.defaults and peer.steps == 1:
            race.defaults[peer.name] = measure(track, peer, judge, cap, None, (1,))


def compare(name, track, cap):
    """Race two installations of proxfast. Each is judged by the better of the two."""
    ours, other = (measure(track, c, None, cap) for c in (PROXFAST, OTHER))
    if ours.score is None:
        return Race(name, ours.note)
    judge = Judge(ours.score)
    judge.note(other.score or ours.score)
    return Race(name, judge=judge, ours=ours, peers={OTHER.name: other})


def run(name, options):
    """Run one race, or calibrate it."""
    programs = {
        "proxfast": options.proxfast_python,
        OTHER.name: options.versus,
        "adelie": options.adelie_python,
        "glmnet": options.rscript,
    }
    try:
        problem = PROBLEMS[name](seed=options.seed, data=options.data)
        peers = [p for p in peers_for(problem) if p.entry not in options.skip]
        with Track(problem, programs) as track:
            if options.versus:
                return compare(name, track, options.cap)
            if options.own_reference:
                ours = measure(track, PROXFAST, None, options.cap)
                race = Race(name, judge=Judge(ours.score), ours=ours)
            else:
                race = Race(name, judge=Judge(reference(track)))
            if options.calibrate:
                calibration.calibrate(name, track, peers, race.judge, options.cap)
            else:
                compete(race, track, peers, options)
    except (Unavailable, NotRun) as error:
        return Race(name, f"not run: {error}")
    return race
