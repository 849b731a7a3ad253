"""Test MAPE of the predictors on the reference runs, with default settings.

Results that are in --out already are reused, so an interrupted call can go on.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from harness import sets, smart
from measure import codes, header, row

# The best cheap predictor of tests/peers/baselines.py, for the five jobs that are averaged.
BEST = {
    ("df72-rand", 0): 2.71,
    ("df72-rand", 1): 4.08,
    ("df72-cont", 0): 2.52,
    ("df72-cont", 1): 5.77,
    ("df72-bursty", 0): 4.27,
}
MARKS_ALONE = ("rand-par", 0)
JOBS = [*BEST, ("example", 0), ("example", 1), ("df1056-rand", 0), MARKS_ALONE]
# The better on validation of the rates 0.002 and 0.01, with twice the epochs of the others.
RECURRENT = ["train.learning_rate=0.01", "train.epochs=12"]
VARIANTS = {
    "ridge": ["model.kind=ridge"],
    "lstm": ["model.kind=lstm", *RECURRENT],
    "dcrnn": ["model.kind=dcrnn", *RECURRENT],
    "gnn": ["model.kind=gnn"],
    "llm": ["model.kind=llm"],
    "attention": ["model.backbone=attention"],
}


class Results:
    def __init__(self, out: Path) -> None:
        self.out, self.dataset = out, out / "dataset"
        names = {run for run, _ in JOBS} - {MARKS_ALONE[0]}
        runs = [*(codes() / name for name in sorted(names)), codes() / "mfnetsim/rand-par"]
        smart("dataset", *runs, "--out", self.dataset)

    def metrics(self, name: str, *args: object) -> Any:
        path = self.out / name / "metrics.json"
        if not path.exists():
            smart(*args, "--out", path.parent)
        return json.loads(path.read_text())

    def trained(self, run: str, job: int, variant: str | int) -> Any:
        """A number is a seed of SMART."""
        changes = VARIANTS[variant] if isinstance(variant, str) else [f"train.seed={variant}"]
        train = ["train", self.dataset, "--run", run, "--job", job, *sets(*changes)]
        return self.metrics(f"{run}-{job}-{variant}", *train)

    def evaluated(self, model: str, run: str, job: int, *changes: str) -> Any:
        evaluate = ["evaluate", self.out / model, self.dataset, "--run", run, "--job", job]
        return self.metrics("-".join([model, "on", run, *changes]), *evaluate, *sets(*changes))


def mape(metrics: Any, suffix: str = "") -> float:
    return float(metrics["test"][metrics["kind"] + suffix]["mape"])


def predictors(
    results: Results, jobs: list[tuple[str, int]], variants: list[str], seeds: int
) -> None:
    header("Run, job", "LAST", "MEAN", *variants, "SMART", "SMART, not tuned online")
    ratios = []
    for run, job in jobs:
        has_ports = (run, job) != MARKS_ALONE
        cheap = results.trained(run, job, "ridge")["test"]
        columns = [[cheap["last"]["mape"]], [cheap["mean"]["mape"]]]
        for variant in variants:
            can = has_ports or variant in ("ridge", "lstm", "llm")
            columns.append([mape(results.trained(run, job, variant))] if can else [])
        trained = [results.trained(run, job, seed) for seed in range(seeds) if has_ports]
        columns += [[mape(metrics, suffix) for metrics in trained] for suffix in ("", "_offline")]
        row(f"{run} {job}", *map(cell, columns))
        if (run, job) in BEST:
            ratios.append([mean(scores) / BEST[run, job] for scores in columns])
    row("Ratio to the best peer", *(f"{geometric_mean(column):.3f}" for column in zip(*ratios)))


def cell(scores: list[float]) -> str:
    spread = f" ({min(scores):.2f}–{max(scores):.2f})" if len(scores) > 1 else ""
    return f"{mean(scores):.2f}{spread}" if scores else ""


def other_figures(results: Results, full: bool) -> None:
    header("Figure", "Value")
    five = [results.trained(run, job, 0) for run, job in BEST]
    counts = [m["test"]["smart"]["forecasts"] for m in five]
    inside = sum(m["interval_coverage"] * count for m, count in zip(five, counts)) / sum(counts)
    row("Test values inside their 90 % interval, five jobs pooled", f"{100 * inside:.1f} %")
    for run, job in ("df72-bursty", 0), MARKS_ALONE:
        metrics = results.trained(run, job, "llm")
        row(
            f"`llm` on {run} {job}",
            f"{mape(metrics):.2f}; MEAN {metrics['test']['mean']['mape']:.2f}",
        )
    if not full:
        return
    seconds, updates = (sum(m["online"][key] for m in five) for key in ("seconds", "updates"))
    row("One update of online tuning", f"{seconds / updates:.2f} s")
    small = ",".join(sorted({run for run, _ in BEST}))
    results.metrics("small", "train", results.dataset, "--run", small, "--job", "milc")
    unseen = results.evaluated("small", "df1056-rand", 0)
    text = f"{mape(unseen):.2f}; {mape(unseen, '_offline'):.2f} not tuned online"
    row("Trained on the three df72 runs, scored on df1056-rand 0", text)
    for run, job in ("example", 0), ("example", 1), ("df1056-rand", 0):
        model, off = f"{run}-{job}-0", "online.every=0"
        each = mape(results.evaluated(model, run, job, off, "model.rank_groups=each"))
        auto = mape(results.trained(run, job, 0), "_offline")
        row(f"Rank groups `auto` against `each`, {run} {job}", f"{auto:.3f} against {each:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--full", action="store_true", help="every run and variant, three seeds")
    args = parser.parse_args()
    stored = Results(args.out)
    if args.full:
        predictors(stored, JOBS, list(VARIANTS), seeds=3)
    else:
        predictors(stored, list(BEST), ["ridge", "lstm", "dcrnn", "gnn"], seeds=1)
    other_figures(stored, args.full)
