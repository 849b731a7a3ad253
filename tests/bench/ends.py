"""`finish` beside the Python peer, and the cost of `watch`'s updates as a run grows."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import unfinished
from growing import edges, rewrite, watching
from harness import BINARY, smart
from measure import codes, header, measure, peer, row

PIECES = 100
REPEATS = 5


def shown(error: float) -> str:
    return "bounds" if np.isnan(error) else f"{error:+.1f}"


def accuracy(folder: Path) -> None:
    cases = list(unfinished.cases(codes(), folder))
    header("Run, job", "`--past`", "Without", "Baseline")
    for name in dict.fromkeys(case.name for case in cases):
        errors = [(c.error, c.error_alone, c.peer_error) for c in cases if c.name == name]
        row(name, *(" / ".join(map(shown, column)) for column in zip(*errors)))
    means = np.nanmean(np.abs([(c.error, c.error_alone, c.peer_error) for c in cases]), axis=0)
    row("Mean absolute error", *(f"{mean:.2f}" for mean in means))
    held = np.sum([(case.holds, case.holds_alone) for case in cases], axis=0)
    row("Intervals that contain the end", *(f"{count} of {len(cases)}" for count in held), "")
    every = unfinished.backtested(codes(), folder)
    print(f"\nOver every cut of the backtests, {sum(every)} of {len(every)} intervals hold.")


def speed() -> None:
    header("Ends of df1056-rand", "Seconds", "Peak MB")
    run = codes() / "df1056-rand"
    for name, command in [
        ("smart finish", [BINARY, "finish", run, "--iterations", "0=1000,1=1000"]),
        ("finish.py", peer("finish.py", run)),
    ]:
        costs = [measure(command) for _ in range(REPEATS)]
        seconds = statistics.median(cost.seconds for cost in costs)
        row(name, f"{seconds:.3f}", f"{costs[0].megabytes:.0f}")


def update_costs(source: Path, run: Path, seed: int) -> list[float]:
    """The seconds of each piece's updates. The sixtieth piece also rewrites the five before it."""
    content = b"".join(unfinished.mark_lines(source))
    path = unfinished.without_output(source, run) / "iteration-logs"
    ends, counts = edges(len(content), PIECES, seed), unfinished.counts(source)
    costs = []
    with watching(run, "--timed", "--iterations", counts) as watcher:
        for piece, (start, end) in enumerate(zip([0, *ends], ends), 1):
            if piece == 60:
                start = ends[53]
                rewrite(path, start, b"")
                watcher.until()
            rewrite(path, start, content[start:end])
            costs.append(watcher.until()["seconds"])
        watcher.end()
    watcher.updates[-1].pop("seconds")
    assert watcher.updates[-1] == smart("finish", run, "--iterations", counts)
    return costs


def updates(folder: Path) -> None:
    header("`watch`, 100 pieces", "10th update, ms", "50th", "Last", "Last over 10th")
    for name in "df72-rand", "df1056-rand":
        runs = [update_costs(codes() / name, folder / f"{name}-{n}", n) for n in range(REPEATS)]
        tenth, middle, last = 1e3 * np.median(runs, axis=0)[[9, 49, -1]]
        row(name, f"{tenth:.2f}", f"{middle:.2f}", f"{last:.2f}", f"{last / tenth:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(Path(scratch))
        speed()
        updates(Path(scratch))
