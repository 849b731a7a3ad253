"""Validation MAPE and training time of `gnn` against aggregate.p. No test error is looked at."""

import argparse
import json
from pathlib import Path

from accuracy import Results
from harness import sets
from measure import header, row

JOBS = [("df72-bursty", 0), ("df72-rand", 1), ("df1056-rand", 0)]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    results = Results(parser.parse_args().out)
    header("p", "coarsen", *(f"{run} {job}: regions, MAPE, ms" for run, job in JOBS))
    for p in 0, 0.45, 0.5, 1:
        for coarsen in "false", "true":
            cells = []
            for run, job in JOBS:
                name = f"regions-{run}-{job}-{p}-{coarsen}"
                changes = sets("model.kind=gnn", f"aggregate.p={p}", f"aggregate.coarsen={coarsen}")
                train = ["train", results.dataset, "--run", run, "--job", job, *changes]
                metrics = results.metrics(name, *train)
                fitted = json.loads((results.out / name / "linear.json").read_text())
                window = min(epoch["seconds"] / epoch["windows"] for epoch in metrics["epochs"])
                count, mape = (
                    len(fitted["regions"][0]["names"]),
                    metrics["validation"]["gnn"]["mape"],
                )
                cells.append(f"{count}, {mape:.3f}, {1000 * window:.1f}")
            row(p, coarsen, *cells)
