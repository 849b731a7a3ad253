"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, command


@dataclass
class Cost:
    seconds: float
    megabytes: float
    output: str


def measure(command: Sequence[object]) -> Cost:
    """The wall time of a command, and the peak memory of its largest process."""
    # A child starts with its parent's peak, so a small process stands between the two.
    relay = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True); seconds = time.perf_counter() - start;"
        "print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    os.sync()
    time.sleep(0.2)
    full = [sys.executable, "-c", relay, *map(str, command)]
    done = subprocess.run(full, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(full[3:])} failed:\n{done.stderr}")
    *output, last = done.stdout.splitlines()
    seconds, kibibytes = map(float, last.split())
    return Cost(seconds, kibibytes * 1024 / 1e6, "\n".join(output))


def on_own_cores(args: Sequence[object], processes: int) -> list[str]:
    """As under Slurm. Otherwise a single process would write its files on the spare core."""
    full = command(*args, "--threads", 1, processes=processes)
    if processes == 1:
        return ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *full]
    full[full.index("--bind-to") + 1] = "core"
    return full


def peer(script: str, *args: object) -> list[object]:
    return [sys.executable, "-B", ROOT / "tests/peers" / script, *args]


def codes() -> Path:
    if "SMART_TEST_DATA" not in os.environ:
        sys.exit("set SMART_TEST_DATA to the folder of reference data, which holds codes/")
    return Path(os.environ["SMART_TEST_DATA"]).resolve() / "codes"


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")
