"""A peer's forecasts as `errors.parquet`, which `smart table` reads."""

from pathlib import Path

import numpy as np
import polars as pl


def errors(
    run: str, job: int, span: range, predicted: np.ndarray, actual: np.ndarray, seconds: float
) -> pl.DataFrame:
    """Test forecasts [iteration of span, rank], which took `seconds` each."""
    predicted = np.broadcast_to(predicted, actual.shape).astype(float)
    error = np.abs(predicted - actual)
    by_iteration = {
        "iteration": np.array(span, np.int32),
        "actual_ns": actual.mean(axis=1),
        "predicted_ns": predicted.mean(axis=1),
        "relative": (error / actual).mean(axis=1),
        "absolute_ns": error.mean(axis=1),
        "rms_ns": np.sqrt((error**2).mean(axis=1)),
    }
    return pl.DataFrame(by_iteration).with_columns(
        run=pl.lit(run),
        job=pl.lit(job, pl.Int32),
        horizon=pl.lit(1, pl.Int32),
        split=pl.lit("test"),
        inside=pl.lit(None, pl.Float64),
        seconds=pl.lit(seconds, pl.Float64),
    )


def write(out: Path, name: str, seen: bool, jobs: list[pl.DataFrame]) -> None:
    """`seen` says whether the peer was fitted to those runs."""
    out.mkdir(parents=True, exist_ok=True)
    table = pl.concat(jobs).with_columns(model=pl.lit(name), predictor=pl.lit(name), seen=seen)
    table.write_parquet(out / "errors.parquet")
