"""The tables of docs/accuracy.md on the models without a network, through `smart table`.

CSV and LaTeX go to --out/tables.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import polars as pl
from harness import sets, smart
from measure import codes, peer
from results import SEVEN, Job, Results, metrics, publish

HALVED, MARKS_ALONE = ("df72-rand", 1), ("rand-par", 0)
JOBS = [*SEVEN, ("df1056-rand", 0), MARKS_ALONE]
SETTINGS = {f"`{kind}`": f"model.kind={kind}" for kind in ("auto", "ridge", "trees")}
CROSS_VALIDATED = ["`auto`", "`ridge`"]
CAMPAIGNS = {
    "milc": "df72-rand,df72-cont,df72-bursty,df1056-rand",
    "lammps": "df72-rand,df72-cont,example",
}
CHRONOS = "amazon/chronos-bolt-small"


def slug(label: str) -> str:
    return "-".join(re.findall(r"\w+", label.lower()))


def options(label: str) -> list[str]:
    return sets(*SETTINGS[label].split())


def trained(results: Results, label: str, job: Job) -> Path:
    train = ["train", results.dataset, "--run", job[0], "--job", job[1], *options(label)]
    return results.folder(f"{slug(label)}/{job[0]}-{job[1]}", *train)


def peers(results: Results) -> list[Path]:
    """Chronos is left out where its weights cannot be had."""
    folders = []
    for script, *model in ["stacked.py"], ["chronos_peer.py", CHRONOS]:
        out = results.out / Path(script).stem
        command = list(map(str, peer(script, *model, out, *results.runs)))
        if not (out / "errors.parquet").exists() and subprocess.run(command).returncode:
            print(f"{script} failed, and is left out", file=sys.stderr)
        else:
            folders.append(out)
    return folders


def best_cheap(results: Results) -> dict[Job, float]:
    """By job, the lowest test error among the predictors of baselines.py."""
    best = {}
    for run in {run for run, _ in SEVEN}:
        path = results.out / f"baselines-{run}.txt"
        if not path.exists():
            command = list(map(str, peer("baselines.py", codes() / run)))
            path.write_bytes(subprocess.check_output(command))
        for job, errors in re.findall(r"job (\d+) .*: (.*)", path.read_text()):
            best[run, int(job)] = min(map(float, errors.split()[1::2]))
    return best


def table(results: Results, name: str, folders: list[Path], *more: object) -> dict[str, Any]:
    """By the label of a model, its rows by job. The row of all jobs is that of (None, None)."""
    labels = {slug(label): label for label in SETTINGS}
    by_label: dict[str, Any] = {}
    for row in smart("table", *folders, *more, "--out", results.out / "tables" / name)["rows"]:
        known = [labels[part] for part in Path(row["folders"][0]).parts if part in labels]
        label = {"last": "LAST", "mean": "MEAN", "ridge": "`ridge`"}.get(row["model"])
        label = label or (known[-1] if known else f"`{row['model']}`")
        by_label.setdefault(label, {})[row["run"], row["job"]] = row
    return by_label


def cell(row: Any, measure: str = "mape", unit: float = 1, digits: int = 2) -> str:
    if not row or not row[measure]:
        return ""
    mean, deviation = row[measure]["mean"], row[measure]["deviation"] or 0
    spread = f" ± {deviation / unit:.{digits}f}" if round(deviation / unit, digits) else ""
    return f"{mean / unit:.{digits}f}{spread}"


def predictors(results: Results) -> None:
    def folders(jobs: list[Job]) -> list[Path]:
        return [trained(results, label, job) for label in SETTINGS for job in jobs]

    others, best = peers(results), best_cheap(results)
    found = table(results, "predictors", folders(JOBS) + others)

    def ratio(label: str, jobs: list[Job]) -> str:
        if not all(job in found[label] for job in jobs):
            return ""
        return (
            f"{geometric_mean(found[label][job]['mape']['mean'] / best[job] for job in jobs):.3f}"
        )

    def marked(row: Any) -> str:
        return cell(row) + "\\*" * bool(row and row["against"] and row["p_value"] < 0.05)

    six = [job for job in SEVEN if job != HALVED]
    order = [*SETTINGS, *sorted(found.keys() - SETTINGS.keys())]
    rows = [
        [label, *(marked(found[label].get(job)) for job in JOBS)]
        + [ratio(label, jobs) for jobs in (SEVEN, six)]
        for label in order
    ]
    rows.append(["Best cheap baseline", *(str(best.get(job, "")) for job in JOBS), "1", "1"])
    publish("predictors", ["", *(f"{run} {job}" for run, job in JOBS), "Seven", "Six"], rows)

    # A row on all jobs is of the models that have them all.
    names = {run for run, _ in SEVEN}
    for at, folder in enumerate(others):
        others[at] = folder.with_name(folder.name + "-seven")
        others[at].mkdir(exist_ok=True)
        errors = pl.read_parquet(folder / "errors.parquet").filter(pl.col("run").is_in(names))
        errors.write_parquet(others[at] / "errors.parquet")
    found = table(results, "seven", folders(SEVEN) + others)
    measures = {
        "MAPE, %": ("mape", 1, 2),
        "MAE, µs": ("mae_ns", 1e3, 1),
        "RMSE, µs": ("rmse_ns", 1e3, 1),
        "Sum of 10, %": ("sum_10", 1, 2),
        "Coverage, %": ("coverage", 1, 1),
        "Cost, ms": ("cost_ms", 1, 1),
    }
    order = [label for label in order if (None, None) in found.get(label, {})]
    rows = [[a, *(cell(found[a][None, None], *how) for how in measures.values())] for a in order]
    publish("measures", ["", *measures], rows)


def folds(results: Results, label: str) -> list[Path]:
    folders = []
    for job, runs in CAMPAIGNS.items():
        out = results.out / slug(label) / job
        choice = ["--job", job, "--run", runs, "--out", out]
        smart("cross-validate", results.dataset, *choice, *options(label))
        folders += [out / run for run in runs.split(",")]
    return folders


def on_the_large_machine(results: Results, label: str) -> Any:
    small = ["--run", "df72-*", "--job", "milc", *options(label)]
    model = results.folder(f"{slug(label)}/df72", "train", results.dataset, *small)
    evaluate = ["evaluate", model, results.dataset, "--run", "df1056-rand"]
    return metrics(results.folder(f"{slug(label)}/df1056", *evaluate))


def unseen(results: Results) -> None:
    folders = [folder for label in CROSS_VALIDATED for folder in folds(results, label)]
    tables = [
        table(results, "unseen", folders),
        table(results, "young", folders, "--iterations", "5-30"),
    ]
    rows = []
    for label in [*CROSS_VALIDATED, "MEAN", "LAST"]:
        is_trained = label in CROSS_VALIDATED
        large = on_the_large_machine(results, label if is_trained else CROSS_VALIDATED[0])
        mape = large["test"][large["kind"] if is_trained else label.lower()]["mape"]
        rows.append([label, *(cell(found[label][None, None]) for found in tables), f"{mape:.2f}"])
    publish("unseen", ["", "Unseen runs", "Their iterations 5 to 30", "Unseen machine"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    stored = Results(parser.parse_args().out)
    unseen(stored)
    predictors(stored)
