"""Cases for `smart place`: the inputs of a run, in other placements."""

import csv
import re
import shutil
import struct
from collections.abc import Iterable
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np
from harness import smart

JOBS = ("milc", "lammps")


def index(placements: Path) -> list[dict[str, str]]:
    with (placements / "index.csv").open() as lines:
        return list(csv.DictReader(lines))


def traffic(placements: Path) -> str:
    return ",".join(f"{job}={placements}/traffic/{job}.csv" for job in JOBS)


def copy_inputs(run: Path, folder: Path) -> Path:
    shutil.copytree(run, folder, ignore=shutil.ignore_patterns("iteration-logs", "lp-io"))
    return folder


def allocate(folder: Path, nodes: Iterable[int]) -> None:
    """Gives the jobs these nodes, in order."""
    left = iter(nodes)
    sizes = [int(line.split()[0]) for line in (folder / "workload.conf").read_text().splitlines()]
    lines = [" ".join(str(next(left)) for _ in range(size)) + "\n" for size in sizes]
    (folder / "alloc.conf").write_text("".join(lines))


def predict(placements: Path, known: list[dict[str, str]], cases: list[Path]) -> Any:
    past = [word for row in known for word in ("--past", placements / "runs" / row["run"])]
    return smart("place", *cases, *past, "--traffic", traffic(placements))["cases"]


def score(
    placements: Path, known: list[dict[str, str]], new: list[dict[str, str]]
) -> tuple[np.ndarray, np.ndarray]:
    """By run and job, the error in percent and whether the interval holds. NaN where declined."""
    errors, held = np.full((2, len(new), len(JOBS)), np.nan)
    cases = predict(placements, known, [placements / "runs" / row["run"] for row in new])
    for at, (row, case) in enumerate(zip(new, cases, strict=True)):
        for job in case["jobs"]:
            true_ns = 1e6 * float(row[f"{job['workload']}_ms"])
            if job["pace_ns"] is not None:
                errors[at, job["job"]] = 100 * abs(job["pace_ns"] / true_ns - 1)
                held[at, job["job"]] = job["low_ns"] <= true_ns <= job["high_ns"]
    return errors, held


def cross_validate(placements: Path, folds: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """The folds are consecutive runs, as in the baseline."""
    rows, scores = index(placements), []
    for fold in range(folds):
        start, end = (len(rows) * edge // folds for edge in (fold, fold + 1))
        scores.append(score(placements, rows[:start] + rows[end:], rows[start:end]))
    errors, held = zip(*scores, strict=True)
    return np.vstack(errors), np.vstack(held)


def write_large(template: Path, folder: Path, seed: int) -> Path:
    """A made-up run of two jobs on 1,056 nodes, which is the slower the more nodes are shuffled."""
    groups, routers, nodes, globals_ = 33, 8, 4, 4
    config = copy_inputs(template, folder) / "network.conf"
    text = config.read_text()
    sizes = {"num_groups": groups, "num_routers": routers, "num_cns_per_router": nodes}
    sizes |= {"num_global_channels": globals_, "repetitions": groups * routers}
    sizes |= dict.fromkeys(["nw-lp", "modelnet_dragonfly_dally"], nodes)
    for key, value in sizes.items():
        text = re.sub(rf'(?<![\w-]){key}="\d+"', f'{key}="{value}"', text)
    config.write_text(text)
    local = [struct.pack("<3i", a, b, 0) for a, b in permutations(range(routers), 2)]
    (folder / "dfdally-72-intra").write_bytes(b"".join(local))
    wires = []
    for a, b in combinations(range(groups), 2):
        ends = a * routers + (b - 1) // globals_, b * routers + a // globals_
        wires += [struct.pack("<2i", *ends), struct.pack("<2i", *ends[::-1])]
    (folder / "dfdally-72-inter").write_bytes(b"".join(wires))

    (folder / "workload.conf").write_text("512 milc.json 0 0\n512 lammps.json 0 0\n")
    random, order = np.random.default_rng(seed), np.arange(1056)
    share = seed % 10 / 9
    moved = random.choice(1056, int(1056 * share), replace=False)
    order[moved] = random.permutation(order[moved])
    allocate(folder, order)
    (folder / "iteration-logs").mkdir()
    (folder / "iteration-logs/pe=0.txt").write_text(
        "".join(
            f"ITERATION {step} node {order[512 * job + rank]} job {job} rank {rank} "
            f"time {(step + 1) * 1e6 * (1 + share):f}\n"
            for step in range(4)
            for job in range(2)
            for rank in range(512)
        )
    )
    return folder


def write_stencil(file: Path) -> Path:
    """The traffic of an 8×8×8 stencil."""
    grid = np.arange(512).reshape(8, 8, 8)
    rolled = [np.roll(grid, by, axis).ravel() for axis in range(3) for by in (-1, 1)]
    rows = [f"{a},{b},100000\n" for others in rolled for a, b in enumerate(others)]
    file.write_text("source,destination,bytes\n" + "".join(rows))
    return file
