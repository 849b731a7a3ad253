"""Made-up traces of states, and the gain and loss of a partition by their definitions."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

SLOW = (7, 21)
PAJE_HEADER = "".join(
    f"%EventDef Paje{name} {number}\n"
    + "".join(f"% {field} string\n" for field in fields.split())
    + "%EndEventDef\n"
    for number, (name, fields) in enumerate(
        [
            ("DefineContainerType", "Alias Type Name"),
            ("DefineStateType", "Alias Type Name"),
            ("CreateContainer", "Time Alias Type Container Name"),
            ("DestroyContainer", "Time Type Name"),
            ("SetState", "Time Type Container Value"),
            ("PushState", "Time Type Container Value"),
            ("PopState", "Time Type Container"),
            ("ResetState", "Time Type Container"),
        ]
    )
)


def cluster(path: Path, seed: int = 0, tasks: int = 60, nodes: int = 30) -> Path:
    """StarVZ's CSV of workers that factorise and then solve. Two nodes take twice as long."""
    random, lines = np.random.default_rng(seed), ["ResourceId, Start, End, Value, JobId"]
    for node in range(nodes):
        for worker in range(4):
            durations = random.uniform(0.9, 1.1, tasks) * (2 if node in SLOW else 1)
            for task, end in enumerate(durations.cumsum()):
                name = "factorise" if task < tasks // 2 else "solve"
                start = end - durations[task]
                lines.append(f"{node}_CPU{worker}, {start:f}, {end:f}, {name}, {task}")
    path.write_text("\n".join(lines) + "\n")
    return path


def objective(tradeoff: Any) -> float:
    return float(tradeoff["p"] * tradeoff["gain"] - (1 - tradeoff["p"]) * tradeoff["loss"])


def measured(micro: pl.DataFrame, parts: list[Any]) -> tuple[float, float]:
    """The normalised gain and loss of blocks that must tile a full table of a micro model."""
    leaves = micro["leaf"].unique().sort()
    shape = (len(leaves), micro["slice"].n_unique(), -1)
    values = micro.sort("leaf", "slice", "state")["value"].to_numpy().reshape(shape)

    def of(block: np.ndarray) -> np.ndarray:
        cells = block.reshape(-1, block.shape[2])
        shares = np.where(cells > 0, cells / np.maximum(cells.sum(0), 1e-300), 1)
        gain = -(cells * np.log2(shares)).sum()
        return np.array([gain, cells.sum() * np.log2(len(cells)) - gain])

    total, covered = np.zeros(2), np.zeros(values.shape[:2], int)
    for part in parts:
        rows = (leaves + "/").str.starts_with(part["node"] + "/").to_numpy()
        total += of(values[rows, part["first"] : part["last"] + 1])
        covered[rows, part["first"] : part["last"] + 1] += 1
    assert (covered == 1).all()
    gain, loss = total / of(values)
    return gain, loss
