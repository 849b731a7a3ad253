"""Runs as they were at some moment, and made-up ones whose ends are known."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import codes_run
import finish
import numpy as np
from harness import smart

FINISHED_RUNS = ("df72-rand", "df72-cont", "df72-bursty", "df72-ending", "example")
RANKS = 4


def mark_lines(run: Path) -> list[bytes]:
    files = sorted((run / "iteration-logs").iterdir())
    return [line for file in files for line in codes_run.read_bytes(file).splitlines(True)]


def without_output(run: Path, to: Path) -> Path:
    """A copy of a run's inputs."""
    to.mkdir(parents=True)
    for file in (file for file in run.iterdir() if file.is_file()):
        shutil.copyfile(file, to / file.name)
    return to


def cut(run: Path, now_ns: float, to: Path) -> Path:
    lines = [line for line in mark_lines(run) if float(line.split()[-1]) <= now_ns]
    (without_output(run, to) / "iteration-logs").write_bytes(b"".join(lines))
    return to


def counts(run: Path) -> str:
    """The value of --iterations that takes each job's marks for its plan."""
    return ",".join(f"{n}={len(job.end_ns)}" for n, job in codes_run.read_jobs(run).items())


@dataclass
class Case:
    """One job from one cut. Errors are in percent of the time that remained."""

    name: str
    share: float
    error: float
    holds: bool
    error_alone: float
    holds_alone: bool
    peer_error: float


def cases(codes: Path, folder: Path) -> Iterator[Case]:
    """The finished runs, cut as the peer cuts them, with and without the others as --past."""
    for name in FINISHED_RUNS:
        run, others = codes / name, [codes / other for other in FINISHED_RUNS if other != name]
        past = dataset_of_marks(others, folder / f"past-{name}")
        jobs, paces = codes_run.read_jobs(run), finish.paces_alone(others)
        for number, job in jobs.items():
            peer = finish.peers(paces.get(finish.workload(run, number) or ""))["aware"]
            company = [other for n, other in jobs.items() if n != number]
            peer_errors = finish.scores(peer, job, company, horizons=())[0]
            for share, peer_error in zip(finish.SHARES, peer_errors):
                now_ns = job.end_ns[int(share * len(job.end_ns)) - 1].max()
                cut_run = cut(run, now_ns, folder / f"{name}-{number}-{share}")
                asked = ("finish", cut_run, "--iterations", counts(run))
                lent, alone = (
                    judged(smart(*asked, *more)["jobs"][number], now_ns, job.end_ns.max())
                    for more in (("--past", past), ())
                )
                yield Case(f"{name} {number}", share, *lent, *alone, peer_error)


def backtested(codes: Path, folder: Path) -> list[bool]:
    """Whether each interval of the backtests holds. `cases` has left its datasets in `folder`."""
    held = []
    for name in FINISHED_RUNS:
        for more in ("--past", folder / f"past-{name}"), ():
            for job in smart("finish", codes / name, "--backtest", *more)["jobs"]:
                held += [cut["low_ns"] <= job["end_ns"] <= cut["high_ns"] for cut in job["cuts"]]
    return held


def judged(job: Any, now_ns: float, truth_ns: float) -> tuple[float, bool]:
    """The error is NaN where only bounds are given."""
    error = 100 * ((job["end_ns"] or np.nan) - truth_ns) / (truth_ns - now_ns)
    return error, job["low_ns"] <= truth_ns <= job["high_ns"]


def dataset_of_marks(runs: list[Path], out: Path) -> Path:
    config = out.with_name(f"{out.name}.toml")
    config.write_text("".join(f"[[runs]]\npath = '{run}'\nsamples = []\n" for run in runs))
    smart("dataset", "--config", config, "--out", out)
    return out


def pair(seed: int, counts: tuple[int, int] = (100, 200), noise: float = 0.03) -> list[np.ndarray]:
    """Each job's ends as [iteration, rank]. The second takes 6 ms beside the first, then 3 ms."""
    random = np.random.default_rng(seed)
    first = np.cumsum(3e6 * (1 + noise * random.standard_normal(counts[0])))
    second = [0.0]
    for factor in 1 + noise * random.standard_normal(counts[1]):
        second.append(second[-1] + factor * (6e6 if second[-1] < first[-1] else 3e6))
    lags = np.arange(RANKS) * 100.0
    return [(np.array(ends)[:, None] + lags).round(3) for ends in (first, second[1:])]


def lines(jobs: list[np.ndarray], until_ns: float = np.inf) -> list[str]:
    """Their marks, in the order of time."""
    marks = [
        (end, f"ITERATION {at} node {RANKS * job + rank} job {job} rank {rank} time {end:f}\n")
        for job, ends in enumerate(jobs)
        for (at, rank), end in np.ndenumerate(ends)
    ]
    return [line for end, line in sorted(marks) if end <= until_ns]


def write(run: Path, jobs: list[np.ndarray], until_ns: float = np.inf, size: int = 1) -> Path:
    """A run whose workload files plan all of `jobs`. `size` is one of their parameters."""
    run.mkdir(parents=True, exist_ok=True)
    apps = list(zip(("milc", "lammps"), ("iteration_cnt", "num_time_steps"), jobs))
    for app, key, ends in apps:
        parameters = {"jobs": {"cfg": {"app": app, key: len(ends), "msg_size": size}}}
        (run / f"{app}.json").write_text(json.dumps(parameters))
    (run / "workload.conf").write_text("".join(f"{RANKS} {app}.json 0 0\n" for app, *_ in apps))
    (run / "iteration-logs").write_text("".join(lines(jobs, until_ns)))
    return run
