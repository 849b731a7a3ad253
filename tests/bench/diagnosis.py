"""`compare` and `explain` beside Polars, and how often `explain` finds what was planted."""

import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import interference
from harness import command, smart
from measure import codes, header, measure, peer, row

SEEDS = range(1000, 1300)
REPEATS = 5


def speed(dataset: Path) -> None:
    smart("dataset", codes() / "df1056-rand", "--out", dataset)
    page = ["--out", dataset.with_name("page")]
    header("On df1056-rand's dataset", "Seconds", "Peak MB")
    commands: list[tuple[str, Sequence[object]]] = [
        ("`compare`, with itself", command("compare", dataset, dataset)),
        ("`explain`", command("explain", dataset, "--job", 0)),
        ("`explain` with its page", command("explain", dataset, "--job", 0, *page)),
        ("Polars, the links' correlations alone", peer("correlate.py", dataset, 0)),
    ]
    for name, words in commands:
        costs = [measure(words) for _ in range(REPEATS)]
        seconds = statistics.median(cost.seconds for cost in costs)
        row(name, f"{seconds:.2f}", f"{costs[0].megabytes:.0f}")


def planted(run: Path) -> None:
    header("The job is slow", "That job is first, %", "That link is first, %", "Any is blamed, %")
    for cause, name in [
        ("job", "In the bursts of one job and one link"),
        ("nobody", "In bursts of its own"),
        ("never", "Never"),
    ]:
        jobs = links = blamed = 0
        for seed in SEEDS:
            truth = interference.write(run, seed, cause)
            found = smart("explain", run, "--job", 0)
            jobs += [job["job"] for job in found["jobs"][:1]] == [truth.job]
            firsts = [(link["router"], link["port"]) for link in found["links"][:1]]
            links += firsts == [(truth.router, truth.port)]
            blamed += bool(found["jobs"] or found["links"])
        shares = [f"{100 * count / len(SEEDS):.1f}" for count in (jobs, links, blamed)]
        row(name, *(shares if cause == "job" else ["", "", shares[2]]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch) / "dataset")
        planted(Path(scratch) / "run")
