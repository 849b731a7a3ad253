"""`place` beside the baseline, and `compare --by`, for docs/placements.md."""

import tempfile
import time
from pathlib import Path

import numpy as np
import placed
import placements as baseline
from harness import command
from measure import codes, header, measure, row

DATA = codes().parent / "placements"
DRAWS = 20


def spelt(errors: np.ndarray) -> str:
    return " / ".join(f"{error:.2f}" for error in np.nanmean(errors, axis=0))


def accuracy() -> None:
    rows, runs = placed.index(DATA), baseline.read_runs(DATA / "runs", DATA / "traffic")
    header("Learnt from", "smart", "Intervals that hold", "Declined", "Baseline", "Mean pace")
    errors, held = placed.cross_validate(DATA)
    theirs = [
        spelt(100 * np.abs(baseline.cross_validate(model, runs) / runs.pace - 1))
        for model in (baseline.flow_model, baseline.mean_model)
    ]
    shares = [f"{100 * share:.0f} %" for share in (np.nanmean(held), np.isnan(held).mean())]
    row("96 runs, cross-validated", spelt(errors), *shares, *theirs)

    random = np.random.default_rng(0)
    by_routing = [np.flatnonzero(runs.routing == name) for name in np.unique(runs.routing)]
    for each in 20, 10:
        scores: list[list[np.ndarray]] = []
        for _ in range(DRAWS):
            chosen = np.hstack([random.choice(alike, each, replace=False) for alike in by_routing])
            others = np.setdiff1d(np.arange(len(rows)), chosen)
            ours = placed.score(DATA, [rows[at] for at in chosen], [rows[at] for at in others])
            scores.append(list(ours))
            for model in baseline.flow_model, baseline.mean_model:
                found = baseline.predict(model, runs.take(chosen), runs.take(others))
                # Only the cases that smart answers count for the baselines.
                scores[-1].append(100 * np.abs(found / runs.pace[others] - 1) + 0 * ours[0])
        errors, held, flow, mean = (np.vstack(it) for it in zip(*scores, strict=True))
        shares = [f"{100 * share:.0f} %" for share in (np.nanmean(held), np.isnan(held).mean())]
        row(f"{each} runs of each routing", spelt(errors), *shares, spelt(flow), spelt(mean))


def time_baseline(past: Path, cases: list[Path], traffic: Path, routing: str) -> float:
    """Without the start of Python and its imports, and with one machine for all cases."""
    start = time.perf_counter()
    known = baseline.read_runs(past, traffic)
    network = baseline.Dragonfly(cases[0], baseline.read_settings(cases[0] / "network.conf"))
    features = []
    for case in cases:
        jobs = list(baseline.read_jobs(case, traffic, network).values())
        features.append(
            baseline.flow_features(network, jobs, True) + baseline.placement_features(network, jobs)
        )
    baseline.flow_model(known.take(known.routing == routing), np.array(features))
    return time.perf_counter() - start


def speed(folder: Path) -> None:
    template, random = DATA / "runs/run-000", np.random.default_rng(0)
    for number in range(1000):
        case = placed.copy_inputs(template, folder / f"small/cases/{number}")
        placed.allocate(case, random.permutation(72))
    for seed in range(10):
        placed.write_large(template, folder / f"large/runs/{seed}", seed)
    placed.write_large(template, folder / "large/cases/0", 15)
    (folder / "large/traffic").mkdir()
    for job in placed.JOBS:
        placed.write_stencil(folder / f"large/traffic/{job}.csv")

    header("Work, with the reading and the learning", "smart (s)", "Baseline (s)")
    for name, data, cases in (
        ("1,000 cases of 72 nodes, from 120 runs", DATA, folder / "small/cases"),
        ("One case of 1,056 nodes, from 10 made-up runs", folder / "large", folder / "large/cases"),
    ):
        words = command("place", cases, "--past", data / "runs", "--traffic", placed.traffic(data))
        ours = min(measure(words).seconds for _ in range(3))
        folders = sorted(cases.iterdir())
        theirs = time_baseline(data / "runs", folders, data / "traffic", "prog-adaptive")
        row(name, f"{ours:.2f}", f"{theirs:.1f}")
    words = command("place", template, "--past", DATA / "runs", "--traffic", placed.traffic(DATA))
    search = measure([*words, "--search", "--out", folder / "best"])
    row("A search of 5,000 allocations of 72 nodes", f"{search.seconds:.2f}", "")
    words = command("compare", DATA / "runs", "--labels", DATA / "index.csv")
    grouped = measure([*words, "--by", "kind,routing"])
    row("`compare --by kind,routing` of the 120 runs", f"{grouped.seconds:.2f}", "")


if __name__ == "__main__":
    accuracy()
    with tempfile.TemporaryDirectory() as temporary:
        speed(Path(temporary))
