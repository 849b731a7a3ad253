"""One-step forecasts of a pretrained time-series model on CODES runs, with no training at all.

usage: chronos_peer.py MODEL OUT RUN_DIR...      writes OUT/errors.parquet, for `smart table`
MODEL is amazon/chronos-2 or amazon/chronos-bolt-small. Each test iteration is forecast from the
job's earlier mean durations, and scored on every rank.
"""

import sys
import time
from pathlib import Path

import numpy as np
import scores
import torch
from chronos import BaseChronosPipeline
from codes_run import read_jobs

CONTEXT = 512


def medians(pipeline: BaseChronosPipeline, pasts: list[np.ndarray]) -> np.ndarray:
    """The median forecast of each series, as [series, 1]."""
    inputs = [torch.tensor(past[-CONTEXT:], dtype=torch.float32) for past in pasts]
    quantiles, _ = pipeline.predict_quantiles(inputs, 1, quantile_levels=[0.5])
    return np.stack([np.asarray(q).reshape(1) for q in quantiles])


def main(model: str, out: Path, runs: list[Path]) -> None:
    pipeline = BaseChronosPipeline.from_pretrained(model, device_map="cpu")
    tables = []
    for run in runs:
        for number, job in read_jobs(run).items():
            duration = job.duration_ns
            count = len(duration)
            if count < 40:
                continue
            level, test = duration.mean(axis=1), range(int(0.8 * count), count)
            start = time.perf_counter()
            guess = medians(pipeline, [level[1:t] for t in test])
            each = (time.perf_counter() - start) / len(test)
            tables.append(scores.errors(run.name, number, test, guess, duration[test], each))
    scores.write(out, model.rsplit("/")[-1], False, tables)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(run) for run in sys.argv[3:]])
