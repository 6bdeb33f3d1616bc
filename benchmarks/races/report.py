"""The regression races' tables, in Markdown."""

from benchmarks.races.clock import format_time


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join([*row, *[""] * (len(header) - len(row))]), "|")
    print(flush=True)


def counts(result, judge):
    return result.score is not None and judge.counts(result.score)


def time_and_error(result, judge):
    if result.score is None:
        return [result.note, ""]
    error = f"{judge.error(result.score):.1e}"
    if len(judge.reference.curve):
        error += f", curve {judge.curve_error(result.score):.1e}"
    verdict = "" if counts(result, judge) else " (does not count)"
    return [format_time(result.seconds), error + verdict]


def print_detail(race):
    if race.note:
        return
    print(f"### {race.name}\n")
    print(f"Non-zeros at the last alpha: {race.judge.reference.support}.\n")
    header = ["contestant", "time", "error", "tolerance", "threads"]
    if race.defaults:
        header += ["time at defaults", "error at defaults"]
    rows = [["proxfast", *time_and_error(race.ours, race.judge)]]
    for name, result in race.peers.items():
        row = [name, *time_and_error(result, race.judge)]
        row.append(f"1e-{result.decade}" if result.decade else "")
        row.append(str(result.threads) if result.score else "")
        if name in race.defaults:
            row += time_and_error(race.defaults[name], race.judge)
        rows.append(row)
    print_table(header, rows)


def summary_row(race):
    if race.note:
        return [race.name, race.note]
    times = {n: r.seconds for n, r in race.peers.items() if counts(r, race.judge)}
    rival, ratio = ["none", "", ""], ""
    if times:
        fastest = min(times, key=times.get)
        result = race.peers[fastest]
        tolerance = f"1e-{result.decade}" if result.decade else "exact"
        rival = [fastest, f"{tolerance}, {result.threads}", format_time(result.seconds)]
        if counts(race.ours, race.judge):
            speedup = times[fastest] / race.ours.seconds
            ratio = f"{speedup:.2f}×"
    alone = time_and_error(race.alone, race.judge)[0] if race.alone else ""
    return [race.name, alone, *time_and_error(race.ours, race.judge), *rival, ratio]


def print_summary(races):
    print("### Summary\n")
    header = ["race", "one thread", "two threads", "error", "fastest peer"]
    header += ["its tolerance, threads", "its time", "ratio"]
    print_table(header, map(summary_row, races))
