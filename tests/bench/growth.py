"""What ten times the jobs, ranks, iterations or runs cost in each command."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import simulated as sim
from harness import command, sets
from measure import header, measure, row
from mixtures import edges, world

REPEATS = 3
Commands = dict[str, list[object]]


def write_marks(run: Path, jobs: int, ranks: int, iterations: int, seed: int = 0) -> float:
    """The jobs end one after the other, in the second half of the run. Returns its end."""
    random, tables = np.random.default_rng(seed), []
    for job in range(jobs):
        pace_ns = 3 * sim.INTERVAL * (1 + job / jobs) / 2
        ends = pace_ns * random.uniform(0.9, 1.1, iterations).cumsum()
        step, rank = np.divmod(np.arange(iterations * ranks), ranks)
        columns = {"rank": rank, "iteration": step, "end_ns": ends[step] + rank % 7}
        tables.append(pl.DataFrame(columns).with_columns(job=job, terminal=job * ranks + rank))
    run.mkdir(parents=True, exist_ok=True)
    pl.concat(tables).write_csv(run / "marks.csv", float_precision=3)
    return float(ends[-1])


def write_run(run: Path, jobs: int, ranks: int, iterations: int, seed: int = 0) -> Path:
    """With samples of a machine of 72 nodes."""
    machine = sim.Dragonfly(groups=4, size=2, terminals=9, slots=9)
    machine.write(run)
    values = sim.counters(seed, machine, write_marks(run, jobs, ranks, iterations, seed))
    (run / "ross-stats-analysis-lps.bin").write_bytes(b"".join(sim.records(values)))
    return run


def of_marks(run: Path, jobs: int, iterations: int) -> Commands:
    plan = ",".join(f"{job}={2 * iterations}" for job in range(jobs))
    return {
        "finish": ["finish", run, "--iterations", plan],
        "finish --backtest": ["finish", run, "--backtest"],
        "compare": ["compare", run, run],
        "explain": ["explain", run, "--job", 0],
    }


def of_dataset(runs: Path, work: Path) -> Commands:
    train = ["train", work / "dataset", "--job", 0, "--out", work / "model"]
    return {
        "dataset": ["dataset", runs, "--out", work / "dataset"],
        "train, ridge": [*train, *sets("model.kind=ridge")],
        "train, auto": [*train, *sets("model.kind=auto")],
        "report": ["report", work / "model"],
    }


def jobs(work: Path, factor: int) -> Commands:
    run = write_run(work / "run", 6 * factor, 1, 1000)
    return of_marks(run, 6 * factor, 1000) | of_dataset(run, work)


def many_jobs(work: Path, factor: int) -> Commands:
    write_marks(work / "run", 25 * factor, 4, 500)
    commands = of_marks(work / "run", 25 * factor, 500) | of_dataset(work / "run", work)
    return {name: commands[name] for name in ("finish", "compare", "explain", "dataset")}


def ranks(work: Path, factor: int) -> Commands:
    write_marks(work / "run", 2, 800 * factor, 100)
    dims = [16, 16, 16 * factor]
    stencil = {"kind": "stencil", "dims": dims, "periodic": [True] * 3, "root": None}
    lines, count = ["source,destination,bytes"], 4096 * factor
    for pattern, volume in (stencil, 4096), ({"kind": "broadcast", "root": 5}, 512):
        pairs = edges(pattern | {"groups": world(count)}, count)
        lines += [f"{a},{b},{volume}" for _, a, b in pairs]
    (work / "edges.csv").write_text("\n".join(lines))
    commands = of_marks(work / "run", 2, 100) | of_dataset(work / "run", work)
    return commands | {"patterns": ["patterns", work / "edges.csv"]}


def iterations(work: Path, factor: int) -> Commands:
    run = write_run(work / "run", 2, 8, 1500 * factor)
    commands = of_marks(run, 2, 1500 * factor) | of_dataset(run, work)
    return commands | {"aggregate": ["aggregate", work / "dataset"]}


def runs(work: Path, factor: int) -> Commands:
    for seed in range(10 * factor):
        write_run(work / f"runs/{seed}", 2, 8, 200, seed)
    finish = ["finish", work / "runs/0", "--iterations", "0=400,1=400", "--past", work / "dataset"]
    commands: Commands = {"compare": ["compare", work / "runs"]}
    return commands | of_dataset(work / "runs", work) | {"finish --past": finish}


def seconds(words: list[object]) -> float:
    """The median. A command with an output starts without it each time."""
    times = []
    for _ in range(REPEATS):
        if "--out" in words:
            shutil.rmtree(str(words[words.index("--out") + 1]), ignore_errors=True)
        times.append(measure(command(*words)).seconds)
    return float(np.median(times))


def grow(axis: Callable[[Path, int], Commands], work: Path) -> None:
    small, large = axis(work / "small", 1), axis(work / "large", 10)
    for name in small:
        before, after = seconds(small[name]), seconds(large[name])
        row(axis.__name__, name, f"{before:.3f}", f"{after:.3f}", f"{after / before:.1f}")


if __name__ == "__main__":
    axes = {axis.__name__: axis for axis in (jobs, many_jobs, ranks, iterations, runs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=axes)
    only = parser.parse_args().only
    header("Ten times the", "Command", "Seconds before", "After", "Ratio")
    for axis in [axes[only]] if only else axes.values():
        with tempfile.TemporaryDirectory() as folder:
            grow(axis, Path(folder))
