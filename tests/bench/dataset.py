"""`smart dataset` beside Polars and DuckDB. It needs about 16 GB in TMPDIR."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import simulated as sim
import zstandard
from harness import command, same_tables, table
from measure import Cost, codes, header, measure, on_own_cores, peer, row

REPEATS = 3


def build(run: Path, out: Path, processes: int | None = None) -> Cost:
    """A fresh build: by so many processes of one core, or else with every core."""
    shutil.rmtree(out, ignore_errors=True)
    words = "dataset", run, "--out", out
    return measure(on_own_cores(words, processes) if processes else command(*words))


def in_turns(*works: Callable[[], Cost]) -> list[Cost]:
    """The median of each. They take turns, so that a machine whose speed drifts favours none."""
    rounds = [[work() for work in works] for _ in range(REPEATS)]
    return [median(list(costs)) for costs in zip(*rounds)]


def one_and_two(run: Path, out: Path) -> list[Callable[[], Cost]]:
    """Builds by one process and by two, which must write the same files."""
    counts = set()

    def by(processes: int) -> Cost:
        cost = build(run, out, processes)
        counts.add(files(out))
        assert len(counts) == 1, counts
        return cost

    return [lambda: by(1), lambda: by(2)]


def median(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def show(work: str, cost: Cost, remark: str = "") -> None:
    row(work, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", remark)


def files(dataset: Path) -> int:
    return len(list(dataset.glob("parts/**/*.parquet")))


def ratios(large: Cost, small: Cost) -> str:
    times, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    return f"{times:.1f}× the time, {memory:.2f}× the memory"


def tile(run: Path, copies: int) -> Path:
    measure(peer("tile_run.py", codes() / "same-run/text", run, copies))
    return run


def assert_equal_values(dataset: Path, theirs: Path) -> None:
    """Polars has no rows for windows without samples."""
    names = {"router_id": "router", "port_id": "port", "qos_data": "traffic_bytes"}

    def renamed(name: str) -> str:
        name = name.replace("-", "_").replace("busy_time", "busy_ns")
        return next((name.replace(a, b) for a, b in names.items() if a in name), name)

    wanted = pl.read_parquet(theirs).rename(renamed).sort("job", "iteration", "router", "port")
    found = table(dataset, "windows").filter(pl.col("samples") > 0)
    for name in wanted.columns:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-6, err_msg=name)


def text_log(work: Path) -> None:
    run, out = tile(work / "log", 50), work / "out"
    duckdb = measure(peer("windows_duckdb.py", run, work / "duckdb.parquet"))
    polars, one, two, ours = in_turns(
        lambda: measure(peer("windows_polars.py", run, work / "polars.parquet")),
        *one_and_two(run, out),
        lambda: build(run, out),
    )
    show("Polars, 1.07 GB log", polars)
    show("DuckDB", duckdb)
    assert_equal_values(out, work / "polars.parquet")
    speedup = min(polars.seconds, duckdb.seconds) / ours.seconds
    show("smart", ours, f"{speedup:.1f}× faster than the faster peer, and equal in values")
    show("smart, one core", one)
    show("smart, two processes of one core", two, f"{one.seconds / two.seconds:.2f}× faster")
    again = measure(command("dataset", run, "--out", out))
    show("smart, unchanged input", again, f"{100 * again.seconds / ours.seconds:.1f} % of a build")

    grown = tile(work / "grown", 51)
    for name in "router-bw-tracker-0", "iteration-logs/pe=0.txt":
        (grown / name).replace(run / name)
    build(run, work / "fresh")
    copies = [shutil.copytree(out, work / f"copy{at}") for at in range(REPEATS)]
    update = median([measure(command("dataset", run, "--out", copy)) for copy in copies])
    assert same_tables(copies[0], work / "fresh")
    share = 100 * update.seconds / ours.seconds
    show("smart, log grown by 2 %", update, f"{share:.0f} % of a build, and equal to a fresh one")


def tenfold_log(work: Path) -> None:
    short, long, out = tile(work / "short", 50), tile(work / "long", 500), work / "out"
    small, large, one, two = in_turns(
        lambda: build(short, out), lambda: build(long, out), *one_and_two(long, out)
    )
    show("smart, ten times the log", large, ratios(large, small))
    show("smart, that on one core", one)
    remark = f"{one.seconds / two.seconds:.2f}× faster; {files(out):,} files either way"
    show("smart, that on two processes of one core", two, remark)


def binary(work: Path) -> None:
    machine, ticks, run = sim.Dragonfly(groups=65, size=16, terminals=14), 1000, work / "binary"
    machine.write(run)
    (run / "iteration-logs").write_text("".join(sim.marks(sim.ends(0, 230, 512, 5 * sim.INTERVAL))))
    path = run / "ross-stats-analysis-lps.bin"
    with open(path, "wb") as file:
        for first in range(1, ticks, 20):
            file.writelines(sim.records(sim.counters(first, machine, 19 * sim.INTERVAL), first))
    ports = machine.routers * machine.radix
    for form in "plain", "zstd":
        (cost,) = in_turns(lambda: build(run, work / "out"))
        rate = ticks * ports / cost.seconds / 1e6
        show(f"smart, binary, {ports:,} ports, {form}", cost, f"{rate:.1f} million rows a second")
        if form == "plain":
            with open(path, "rb") as plain, open(f"{path}.zst", "wb") as packed:
                zstandard.ZstdCompressor().copy_stream(plain, packed)
            os.remove(path)


def main() -> None:
    print(subprocess.check_output(command("--version"), text=True).strip(), end=", ")
    print(f"Polars {pl.__version__}, {len(os.sched_getaffinity(0))} cores")
    header("Work", "Seconds", "Peak MB", "")
    for benchmark in text_log, tenfold_log, binary:
        with tempfile.TemporaryDirectory() as work:
            benchmark(Path(work))


if __name__ == "__main__":
    main()
