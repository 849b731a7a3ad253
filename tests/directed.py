"""Made-up simulations that call a server as CODES's director does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import unfinished
from director import BATCH, Client

LEAST_FLUSH = 5
Window = tuple[int, int]


def ends(durations_ns: np.ndarray, seed: int = 0) -> np.ndarray:
    """[iteration, rank] of a job whose ranks wait for each other."""
    lags = np.random.default_rng(seed).uniform(0, 0.02, (len(durations_ns), unfinished.RANKS))
    return np.asarray(durations_ns.cumsum()[:, None] + lags * durations_ns.min())


def describe(run: Path, jobs: list[np.ndarray], *windows: Window) -> Path:
    """The inputs of a simulation that has not begun."""
    (unfinished.write(run, jobs, until_ns=0) / "iteration-logs").unlink()
    nodes = np.arange(len(jobs) * unfinished.RANKS).reshape(len(jobs), -1)
    np.savetxt(run / "alloc.conf", nodes, fmt="%d")
    settings = {"surrogate_enabled": 1, "training_enabled": 1, "inferencing_enabled": 1}
    settings["second_surrogate_enabled"] = int(len(windows) > 1)
    for prefix, (start, end) in zip(("", "second_"), windows):
        settings |= {f"{prefix}start_iter": start, f"{prefix}end_iter": end}
    block = "".join(f'{key}="{value}";\n' for key, value in settings.items())
    machine = 'LPGROUPS { NODES { dir-nw-lp="2"; } }\nPARAMS { num_routers="4"; }\n'
    (run / "network.conf").write_text(f"{machine}DIRECTOR {{\n{block}}}\n")
    return run


@dataclass
class Job:
    nodes: range
    durations_ns: np.ndarray
    clock_ns: float = 0
    done: int = 0
    held: list[np.ndarray] = field(default_factory=list)

    def skips(self, windows: Sequence[Window]) -> bool:
        """Whether its next iteration is predicted."""
        return any(start < self.done <= end for start, end in windows)

    def step(self, server: Client, windows: Sequence[Window], pace_ns: float | None) -> None:
        if self.skips(windows):
            durations_ns = np.array([server.ask(node) for node in self.nodes])
        else:
            durations_ns = self.durations_ns[self.done]
            if pace_ns:
                durations_ns = np.full_like(durations_ns, pace_ns)
            self.held.append(durations_ns)
        self.clock_ns += durations_ns.mean()
        self.done += 1

        if len(self.held) == BATCH or self.skips(windows):
            if len(self.held) >= LEAST_FLUSH:
                for node, records in zip(self.nodes, np.transpose(self.held)):
                    server.record(node, records)
            self.held = []


def simulate(
    server: Client, true_ends: list[np.ndarray], *windows: Window, alone_ns: float | None = None
) -> list[float]:
    """Each job's error in percent. Beside a skipped job, an iteration takes `alone_ns`."""
    ranks = unfinished.RANKS
    jobs = [
        Job(range(ranks * at, ranks * (at + 1)), np.diff(ends_ns, axis=0, prepend=0))
        for at, ends_ns in enumerate(true_ends)
    ]
    server.begin()
    while going := [job for job in jobs if job.done < len(job.durations_ns)]:
        job = min(going, key=lambda job: job.clock_ns)
        is_exposed = any(other.skips(windows) for other in going if other is not job)
        job.step(server, windows, alone_ns if is_exposed else None)
    return [100 * (job.clock_ns / ends_ns[-1].mean() - 1) for job, ends_ns in zip(jobs, true_ends)]
