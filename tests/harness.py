"""Running the binary as a user does, and reading what it stores with Polars."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/cases"
BINARY = os.environ.get("SMART_BINARY", str(ROOT / "target/release/smart"))
OPEN_MPIRUN = "mpirun --oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split()
OPEN_MPIRUN += ["--allow-run-as-root"] * (os.geteuid() == 0)
# The launcher of another MPI, for a binary that was built with it.
MPIRUN = os.environ.get("SMART_MPIRUN", "").split() or OPEN_MPIRUN
KEYS = ("run", "job", "iteration", "horizon", "rank", "group", "router", "port", "class")


def command(*args: object, processes: int = 1) -> list[str]:
    launcher = [*MPIRUN, "-np", str(processes)] if processes > 1 else []
    return [*launcher, BINARY, *map(str, args)]


def sets(*changes: str) -> list[str]:
    return [word for change in changes for word in ("--set", change)]


def attempt(
    *args: object, processes: int = 1, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    full = command(*args, processes=processes)
    environment = os.environ | (env or {})
    return subprocess.run(full, capture_output=True, text=True, env=environment, timeout=3600)


def smart(*args: object, processes: int = 1, env: dict[str, str] | None = None) -> Any:
    """The JSON of a command that must succeed."""
    done = attempt(*args, "--json", processes=processes, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*args: object, status: int = 2, env: dict[str, str] | None = None) -> str:
    """The error of a command that must fail."""
    done = attempt(*args, env=env)
    assert done.returncode == status and "panicked" not in done.stderr, done.stderr
    return done.stderr[done.stderr.index("error: ") :]


def doctor(store: object, env: dict[str, str] | None = None) -> dict[str, Any]:
    """The checks of `smart doctor`, by name."""
    return {check["name"]: check for check in smart("doctor", store, env=env)["checks"]}


def manifest(dataset: Path) -> Any:
    return json.loads((dataset / "manifest.json").read_text())


def in_order(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.sort([key for key in KEYS if key in frame.columns])


def table(dataset: Path, name: str) -> pl.DataFrame:
    files = manifest(dataset)["tables"][name]
    return in_order(pl.read_parquet([dataset / file for file in files]))


def tables(dataset: Path) -> dict[str, pl.DataFrame]:
    """Every table that has files, without the run's name."""
    names = [name for name, files in manifest(dataset)["tables"].items() if files]
    return {name: table(dataset, name).drop("run") for name in names}


def same_tables(a: Path, b: Path) -> bool:
    ours, theirs = tables(a), tables(b)
    return ours.keys() == theirs.keys() and all(ours[name].equals(theirs[name]) for name in ours)


def predictions(results: Path) -> pl.DataFrame:
    return in_order(pl.read_parquet(results / "predictions.parquet"))


def start(
    *args: object, processes: int = 1, env: dict[str, str] | None = None
) -> subprocess.Popen[str]:
    full, pipe = command(*args, processes=processes), subprocess.PIPE
    return subprocess.Popen(full, stdout=pipe, stderr=pipe, text=True, env=os.environ | (env or {}))


def children(parent: int) -> list[int]:
    tasks = Path(f"/proc/{parent}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


def launched(launcher: int) -> list[int]:
    """The processes of `smart` under a launcher. MPICH's starts them through a proxy."""
    found = []
    for pid in children(launcher):
        is_proxy = "hydra" in Path(f"/proc/{pid}/comm").read_text()
        found += children(pid) if is_proxy else [pid]
    return found


def wait_for(condition: Callable[[], object], pause: float = 0.01) -> None:
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def weights(model: Path) -> bytes:
    return (model / "model.safetensors").read_bytes()
