"""Campaigns, concurrent jobs, and what the processes send each other. It needs 8 GB in TMPDIR."""

import argparse
import json
import os
import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import simulated as sim
from dataset import build, files, in_turns, median, one_and_two, ratios, show, tile
from harness import command, sets, smart
from measure import Cost, codes, header, measure, on_own_cores, row
from model import shortened


def campaign(folder: Path, run: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:03}").symlink_to(run)
    return folder


def unrelated(runs: Path, out: Path) -> Cost:
    """Two builds at once, each on a core of its own: the most that two processes could reach."""
    shutil.rmtree(out, ignore_errors=True)
    lines = []
    for core in sorted(os.sched_getaffinity(0))[:2]:
        words = command("dataset", runs, "--out", out / str(core), "--threads", 1)
        lines.append(f"taskset --cpu-list {core} {shlex.join(words)}")
    return measure(["sh", "-ec", f"{lines[0]} & {lines[1]}; wait $!"])


def runs(work: Path) -> None:
    header("Work", "Seconds", "Peak MB", "")
    few, many = (campaign(work / str(count), codes() / "example", count) for count in (20, 200))
    out = work / "out"
    half = campaign(work / "half", codes() / "example", 100)
    small, apart, one, two, both = in_turns(
        lambda: build(few, out, processes=1),
        lambda: unrelated(half, work / "apart"),
        *one_and_two(many, out),
        lambda: build(many, out),
    )
    show("200 runs", both, f"{files(out):,} files")
    show("20 runs, one core", small)
    show("200 runs, one core", one, ratios(one, small))
    show(
        "Two unrelated commands on 100 runs each",
        apart,
        f"{one.seconds / apart.seconds:.2f}× faster",
    )
    share = 100 * apart.seconds / two.seconds
    remark = f"{one.seconds / two.seconds:.2f}× faster, or {share:.0f} % of that"
    show("200 runs, two processes of one core", two, remark)
    for named in "it", "all":
        costs = []
        for new in (many / f"{named}{number}" for number in range(3)):
            new.symlink_to(codes() / "example")
            costs.append(measure(command("dataset", new if named == "it" else many, "--out", out)))
        show(f"One run more, naming {named}", median(costs))


def jobs(work: Path) -> None:
    header("Work", "Seconds", "Peak MB", "")
    run, out = tile(work / "run", 1), work / "out"
    (run / "workload.conf").unlink(missing_ok=True)
    marks = run / "iteration-logs/pe=0.txt"
    end_ns = max(float(line.split()[-1]) for line in marks.read_text().splitlines())
    costs = []
    for count in 10, 100:
        lines = []
        for job in range(count):
            ends = np.random.default_rng(job).uniform(0.7, 1.3, 200).cumsum()
            lines += sim.marks((ends * end_ns / ends[-1])[:, None] + [0, 1], job)
        marks.write_text("".join(lines))
        costs += in_turns(lambda: build(run, out))
        remark = f"{files(out)} files" + (f"; {ratios(*costs[::-1])}" if count > 10 else "")
        show(f"{count} concurrent jobs of 200 iterations, on a log of 21 MB", costs[-1], remark)


def training(work: Path) -> None:
    header("Training on 50 runs", "One process", "Two", "")

    def train(run: Path, count: int, *changes: str, processes: int = 1) -> Cost:
        dataset = work / f"{run.name}-{count}-dataset"
        if not dataset.exists():
            smart("dataset", campaign(work / f"{run.name}-{count}", run, count), "--out", dataset)
        shutil.rmtree(work / "model", ignore_errors=True)
        options = ["--job", 1, "--out", work / "model", "--json"]
        options += sets("train.epochs=1", "online.every=0", *changes)
        return measure(on_own_cores(["train", dataset, *options], processes))

    short = shortened(codes() / "example", work / "short", 40)
    one, two = in_turns(
        *(partial(train, short, 50, "model.kind=smart", processes=count) for count in (1, 2))
    )
    steps = [json.loads(cost.output)["epochs"][0]["seconds"] for cost in (one, two)]
    for name, (a, b) in ("the command", (one.seconds, two.seconds)), ("its steps", steps):
        row(f"`smart`, {name}, s", f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}× faster")

    # What two short runs take is the program, and not data.
    def data_megabytes(processes: int) -> float:
        changes = "model.kind=gnn", "aggregate.coarsen=true"
        full = train(codes() / "example", 50, *changes, processes=processes)
        return full.megabytes - train(short, 2, *changes, processes=processes).megabytes

    a, b = data_megabytes(1), data_megabytes(2)
    row("`gnn`, MB of data in a process", f"{a:.0f}", f"{b:.0f}", f"{100 * b / a:.0f} %")


def loopback() -> np.ndarray:
    """The bytes and the packets that have been sent on it."""
    line = next(line for line in open("/proc/net/dev") if line.strip().startswith("lo:"))
    return np.array(line.split()[9:11], float)


def traffic(work: Path) -> None:
    """MPI is held to TCP, so that the loopback interface carries all. Nothing else may use that."""
    counts = 2, 4, 16
    header("MB; packets, sent by each process", *(f"{count} processes" for count in counts))
    env = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    many = campaign(work / "runs", codes() / "example", 10)
    smart("dataset", many, "--out", work / "dataset")
    train = ["train", work / "dataset", "--job", 1]
    commands: dict[str, list[object]] = {
        "Starting alone": ["count-processes"],
        "128 small runs, each whole": [
            "dataset",
            campaign(work / "small", sim.write_run(work / "one"), 128),
        ],
        "A log of 1.07 GB, by time": ["dataset", tile(work / "long", 50)],
        "A log of 43 MB, by router": ["dataset", tile(work / "short", 2)],
        "An epoch of `gnn` on 10 runs": [*train, *sets("model.kind=gnn", "train.epochs=1")],
    }
    for name, words in commands.items():
        cells = []
        for count in counts:
            out = ["--out", work / f"{name}-{count}"] * (len(words) > 1)
            before = loopback()
            smart(*words, *out, "--threads", 1, processes=count, env=env)
            sent_bytes, packets = (loopback() - before) / count
            cells.append(f"{sent_bytes / 1e6:.2f}; {packets:,.0f}")
        row(name, *cells)
        if words[0] == "dataset":
            # A file's name has its checksum.
            first, last = (
                sorted(f.name for f in work.glob(f"{name}-{n}/parts/*/*/*")) for n in (2, 16)
            )
            assert first and first == last


if __name__ == "__main__":
    parts = {part.__name__: part for part in (runs, jobs, training, traffic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for part in [parts[only]] if only else parts.values():
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
