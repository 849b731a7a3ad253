"""Validation MAPE and training time of `gnn` against aggregate.p. No test error is looked at."""

import argparse
import json
from pathlib import Path

from harness import sets
from results import Results, metrics, publish

JOBS = [("example", 1), ("df1056-rand", 0)]


def cell(results: Results, run: str, job: int, p: float, coarsen: str) -> str:
    changes = sets("model.kind=gnn", f"aggregate.p={p}", f"aggregate.coarsen={coarsen}")
    train = ["train", results.dataset, "--run", run, "--job", job, *changes]
    folder = results.folder(f"regions/{run}-{job}-{p}-{coarsen}", *train)
    regions = json.loads((folder / "linear.json").read_text())["regions"][0]["names"]
    scores = metrics(folder)
    window = min(epoch["seconds"] / epoch["windows"] for epoch in scores["epochs"])
    return f"{len(regions)}, {scores['validation']['gnn']['mape']:.3f}, {1000 * window:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    results = Results(parser.parse_args().out)
    settings = [(p, coarsen) for p in (0, 0.5, 1) for coarsen in ("false", "true")]
    rows = [[*one, *(cell(results, *job, *one) for job in JOBS)] for one in settings]
    publish("regions", ["`p`", "`coarsen`", *(f"{run} {job}" for run, job in JOBS)], rows)
