"""Made-up runs in which it is known who slows a job down, and over which link."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import simulated as sim

MACHINE = sim.Dragonfly(groups=5, size=2, terminals=2)
ITERATIONS = 200
JOBS = 5
"""The victim, one more job with marks, and three without."""
USUAL_NS = 3 * sim.INTERVAL


@dataclass
class Planted:
    run: Path
    job: int
    router: int
    port: int


def bursts(random: np.random.Generator, length: float) -> np.ndarray:
    """By iteration, 1 for about `length` at a time, and 0 for four times as long."""
    is_on = False
    series: list[bool] = []
    while sum(series) < 5:
        series = []
        for _ in range(ITERATIONS):
            is_on ^= random.random() < (1 if is_on else 0.25) / length
            series.append(is_on)
    return np.array(series, float)


def write(run: Path, seed: int, cause: str, machine: sim.Dragonfly = MACHINE) -> Planted:
    """Every job and link has bursts. Job 0 is slow in those of a `job`, of `nobody`, or `never`."""
    random = np.random.default_rng(seed)
    link_ports = machine.radix - machine.terminals
    ranks = machine.routers * machine.terminals // JOBS
    length = random.uniform(1.5, 10)
    of_jobs = [bursts(random, length) for _ in range(JOBS)]
    aggressor = int(random.integers(1, JOBS))
    router, port = int(random.integers(machine.routers)), int(random.integers(link_ports))
    slow = {"job": of_jobs[aggressor], "nobody": of_jobs[0], "never": np.zeros(ITERATIONS)}[cause]
    noise = random.normal(0, 0.03, ITERATIONS)
    ends = (USUAL_NS * (1 + random.uniform(0.15, 0.5) * slow + noise)).cumsum()

    terminals = random.permutation(JOBS * ranks).reshape(JOBS, ranks)
    shape = (ITERATIONS, machine.routers, machine.radix)
    traffic = np.ones(shape)
    stalls = np.transpose([bursts(random, length) for _ in np.ndindex(shape[1:])]).reshape(shape)
    for job in range(1, JOBS):
        routers, slots = np.divmod(terminals[job], machine.terminals)
        traffic[:, routers, link_ports + slots] += 2 * of_jobs[job][:, None]
    if cause == "job":
        stalls[:, router, port] = slow

    times = np.arange(sim.INTERVAL, ends[-1] + sim.INTERVAL, sim.INTERVAL)
    windows = np.searchsorted(ends, times).clip(max=ITERATIONS - 1)
    ticks, routers, ports = np.indices((len(times), *shape[1:])).reshape(3, -1)
    samples = {"router": routers, "port": ports, "time_ns": times[ticks]}
    for name, level in ("traffic_bytes", 1000 * traffic), ("stalled_chunks", 5 + 20 * stalls):
        samples[name] = level[windows].ravel() * random.lognormal(0, 0.4, len(ticks))

    machine.write(run)
    pl.DataFrame(samples).write_parquet(run / "samples.parquet")
    steady = np.linspace(0, ends[-1], 101)[1:]
    (run / "iteration-logs").write_text(
        "".join(
            f"ITERATION {iteration} node {node} job {job} rank {rank} time {end:f}\n"
            for job, of_job in enumerate([ends, steady])
            for iteration, end in enumerate(of_job)
            for rank, node in enumerate(terminals[job])
        )
    )
    names = ["milc", "lammps", "synthetic1", "synthetic2", "synthetic3"]
    (run / "workload.conf").write_text("".join(f"{ranks} {name} 0 0\n" for name in names))
    np.savetxt(run / "alloc.conf", terminals, fmt="%d")
    return Planted(run, aggressor, router, port)
