"""The links whose stalls go with a job's iteration time, as a user would find them in Polars.

correlate.py DATASET JOB
"""

import json
import sys
from pathlib import Path

import polars as pl


def scan(dataset: Path, table: str, job: int) -> pl.LazyFrame:
    files = json.loads((dataset / "manifest.json").read_text())["tables"][table]
    return pl.scan_parquet([dataset / file for file in files]).filter(job=job)


if __name__ == "__main__":
    dataset, job = Path(sys.argv[1]), int(sys.argv[2])
    durations = scan(dataset, "iterations", job).group_by("iteration").agg(pl.mean("duration_ns"))
    ports = scan(dataset, "windows", job).join(durations, "iteration").group_by("router", "port")
    scores = ports.agg(score=pl.corr("stalled_chunks_mean", "duration_ns")).drop_nans()
    print(scores.top_k(10, by="score").collect())
