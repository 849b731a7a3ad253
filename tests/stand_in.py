"""A stand-in for `model-net-mpi-replay`, with its flags, files, buffering and failures.

Jobs slow each other down, and background traffic slows them all, also while its backlog drains.
`STAND_IN_FAULT` makes it fail, `STAND_IN_SECONDS` is the time that an iteration takes it, and
`STAND_IN_LOG` names a file that gets a line for each start.
"""

import json
import math
import os
import random
import signal
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

BLOCK = 4096
START_UP = 2
PACES_NS = {"milc": 3e6, "lammps": 2e6, "nekbone": 1e6, "allreduce": 4e6}
PACES_NS |= {"periodic_aggressor": 60e6, "nearest_neighbor": 1e6}
LINK_BYTES_PER_NS = 5.25 * 1.073741824


@dataclass
class Job:
    number: int
    nodes: list[str]
    cfg: dict[str, float]
    app: str
    planned: int
    noise: random.Random
    done: int = 0
    work: float = 0.0
    """What is left of the present part of its iteration, in usual iterations."""
    parts: list[float] = field(default_factory=list)
    end_ns: float = 0.0

    def begin(self) -> None:
        work = self.noise.gauss(1, self.cfg.get("noise", 0.03))
        work *= 1.4 if self.app == "lammps" and self.done % 10 == 0 else 1
        work *= 1 + self.done if self.app == "nekbone" else 1
        shares = [0.45, 0.1, 0.45] if self.app == "periodic_aggressor" else [1]
        self.work, *self.parts = [share * work for share in shares]
        self.work += START_UP if self.done == 0 else 0

    def pressure(self) -> float:
        """How much it slows the others. The aggressor does only in its burst."""
        if self.app == "periodic_aggressor":
            return 6.0 if len(self.parts) == 1 else 0.0
        return 0.5

    def marks(self) -> list[int]:
        """The numbers that it marks as a part ends."""
        if self.app == "periodic_aggressor":
            return [2 - len(self.parts)] if self.parts else []
        if self.app == "allreduce":
            return [2 * self.done, 2 * self.done + 1] if self.cfg.get("show_iterations") else []
        return [] if self.app == "nearest_neighbor" else [self.done]


def fail(cause: str) -> None:
    print(f"node: 0: error: {cause}", file=sys.stderr)
    sys.exit(1)


def read(flags: dict[str, str]) -> tuple[list[Job], list[tuple[float, float]]]:
    """The applications, and the times at which the background's interval changes."""
    slots = Path(flags["alloc_file"]).read_text().splitlines()
    periods = Path(flags.get("workload_period_file", os.devnull)).read_text().splitlines()
    seed = " ".join(flags.get(f"rng-seed{number}", "") for number in range(1, 5))
    jobs, changes = [], [(0.0, math.inf)]
    for number, line in enumerate(Path(flags["workload_conf_file"]).read_text().splitlines()):
        if len(line.split()) != 4:
            fail(f"Invalid format at line {number + 1}: expected 4 fields")
        ranks, name, _, interval = line.split()
        if name.startswith("synthetic"):
            changes = [(0.0, float(interval))]
            for change in periods[number].split()[1:] if periods else []:
                changes.append((float(change.split(":")[0]), float(change.split(":")[1])))
            continue
        cfg = json.loads(Path(name).read_text())["jobs"]["cfg"]
        planned = cfg.get("num_time_steps", cfg.get("iteration_cnt"))
        if cfg["app"] == "nekbone":
            planned = math.ceil((cfg["Pend"] - cfg["Pbegin"]) / cfg["Pstep"])
        nodes, noise = slots[number].split()[: int(ranks)], random.Random(f"{seed} {number}")
        jobs.append(Job(number, nodes, cfg, cfg["app"], planned, noise))
    return jobs, changes


class Log:
    """Marks reach the file in blocks, so a kill loses the last."""

    def __init__(self) -> None:
        if Path("iteration-logs").exists():
            fail("mkdir(iteration-logs/) failed")
        Path("iteration-logs").mkdir()
        self.file = Path("iteration-logs/pe=0.txt").open("wb", buffering=0)
        self.held = b""

    def add(self, job: Job, number: int, now_ns: float) -> None:
        for rank, node in enumerate(job.nodes):
            line = f"ITERATION {number} node {node} job {job.number} rank {rank} time {now_ns:f}\n"
            self.held += line.encode()
        while len(self.held) >= BLOCK:
            self.file.write(self.held[:BLOCK])
            self.held = self.held[BLOCK:]


def suffer(fault: str) -> None:
    print(f"about to {fault}", flush=True)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang":
        time.sleep(3600)
    sys.exit(0 if fault == "quit" else 3)


def simulate(jobs: list[Job], changes: list[tuple[float, float]], payload: float) -> None:
    log, now_ns, backlog, load = Log(), 0.0, 0.0, 0.0
    seconds, fault = float(os.getenv("STAND_IN_SECONDS", "0")), os.getenv("STAND_IN_FAULT")
    # All compute at the frequency of the job that is loaded last.
    frequency = max(jobs, key=lambda job: max(map(int, job.nodes))).cfg.get("cpu_freq", 4e9)
    for job in jobs:
        job.begin()
    while running := [job for job in jobs if job.done < job.planned]:
        while changes and changes[0][0] <= now_ns:
            load = payload / changes.pop(0)[1] / LINK_BYTES_PER_NS
        crowding = sum(job.pressure() for job in running) + (1 if backlog else min(load, 1)) ** 2
        paces = [PACES_NS[j.app] * 4e9 / frequency * (1 + crowding - j.pressure()) for j in running]
        steps = [job.work * pace for job, pace in zip(running, paces)]
        steps += [changes[0][0] - now_ns] if changes else []
        steps += [backlog / (1 - load)] if backlog and load < 1 else []
        step_ns = min(steps)
        now_ns += step_ns
        backlog += (load - 1) * step_ns
        backlog = backlog if backlog > 1e-3 else 0.0

        for job, pace in zip(running, paces):
            job.work -= step_ns / pace
            if job.work > 1e-9:
                continue
            for number in job.marks():
                log.add(job, number, now_ns)
            if job.parts:
                job.work = job.parts.pop(0)
                continue
            job.done, job.end_ns = job.done + 1, now_ns
            job.begin()
            time.sleep(seconds * (1 if job.app == "milc" else 0.3))
            if fault and job.done == 8:
                suffer(fault)
    log.file.write(log.held)


def main() -> None:
    flags = dict(word[2:].split("=", 1) for word in sys.argv[1 : sys.argv.index("--")])
    with open(os.getenv("STAND_IN_LOG", os.devnull), "a") as starts:
        print(os.getpid(), file=starts)
    for line in Path(sys.argv[-1]).read_text().splitlines():
        if "connections" in line and not Path(line.split('"')[1]).is_file():
            fail(f"connection file not found: {line}")
    with open("ross.csv", "a") as statistics:
        print("0,0", file=statistics)
    jobs, changes = read(flags)
    simulate(jobs, changes, float(flags.get("payload_sz", 1024)))
    if "lp-io-dir" in flags:
        Path(flags["lp-io-dir"]).mkdir()
    for job in jobs:
        for rank, node in enumerate(job.nodes):
            print(f"Network node {rank} Rank {node} App {job.number} finished at {job.end_ns:f}")


if __name__ == "__main__":
    main()
