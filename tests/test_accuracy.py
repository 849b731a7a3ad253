"""What `auto` promises, on the reference runs."""

import json
import shutil
from statistics import geometric_mean

import codes_run
import numpy as np
import polars as pl
import pytest
from harness import predictions, sets, smart

AUTO = sets("model.kind=auto")
# The lowest test error among the predictors of tests/peers/baselines.py.
BEST_PEER = {
    ("df72-rand", 0): 2.71,
    ("df72-rand", 1): 4.08,
    ("df72-cont", 0): 2.52,
    ("df72-cont", 1): 5.77,
    ("df72-bursty", 0): 4.27,
    ("example", 0): 2.87,
    ("example", 1): 3.49,
}


@pytest.fixture(scope="module")
def reference(codes, tmp_path_factory):
    dataset = tmp_path_factory.mktemp("reference") / "dataset"
    runs = {run for run, _ in BEST_PEER} | {"df1056-rand"}
    smart("dataset", *(codes / run for run in runs), "--out", dataset)
    return dataset


@pytest.fixture(scope="module")
def models(reference):
    folders = {(run, job): reference.parent / f"{run}-{job}" for run, job in BEST_PEER}
    for (run, job), out in folders.items():
        smart("train", reference, "--run", run, "--job", job, "--out", out, *AUTO)
    return folders


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_auto_beats_the_cheap_peers(models):
    ratios = {
        job: metrics_of(folder)["test"]["auto"]["mape"] / BEST_PEER[job]
        for job, folder in models.items()
    }
    assert geometric_mean(ratios.values()) <= 0.76 and max(ratios.values()) <= 1.05
    del ratios["df72-rand", 1]
    assert geometric_mean(ratios.values()) <= 0.95


def test_its_intervals_hold_nine_in_ten_values(models):
    inside = pl.col("actual_ns").is_between("lower_ns", "upper_ns").mean()
    tests = [predictions(folder).filter(split="test") for folder in models.values()]
    assert 0.87 <= pl.concat(tests).select(inside).item() <= 0.93
    assert min(test.select(inside).item() for test in tests) >= 0.8


def test_it_beats_the_mean_on_a_machine_that_it_never_saw(reference, out, tmp_path):
    smart("train", reference, "--run", "df72-*", "--job", "milc", "--out", out, *AUTO)
    scored = smart("evaluate", out, reference, "--run", "df1056-rand", "--out", tmp_path / "e")
    assert scored["test"]["auto"]["mape"] < scored["test"]["mean"]["mape"]


def test_it_beats_last_and_mean_in_the_first_iterations_of_unseen_runs(reference, out):
    smart("cross-validate", reference, "--job", "lammps", "--out", out, *AUTO)
    rows = smart("table", out, "--iterations", "5-30")["rows"]
    errors = {row["model"]: row["mape"]["mean"] for row in rows if row["run"] is None}
    assert errors["auto"] < min(errors["last"], errors["mean"])


@pytest.mark.parametrize("factor", [10, 1000])
def test_one_freak_iteration_spoils_no_later_forecast(codes, models, run, out, tmp_path, factor):
    end_ns = codes_run.read_jobs(codes / "df72-rand")[1].end_ns
    freak = int(0.85 * len(end_ns))
    delay = (factor - 1) * (end_ns[freak] - end_ns[freak - 1]).mean()
    path = next(shutil.copytree(codes / "df72-rand", run).glob("*/pe=0*"))
    lines = [line.split() for line in codes_run.read_bytes(path).decode().splitlines()]
    for words in (words for words in lines if words[5] == "1" and int(words[1]) >= freak):
        words[9] = f"{float(words[9]) + delay:f}"
    path.chmod(0o644)
    path.write_text("".join(" ".join(words) + "\n" for words in lines))
    smart("dataset", run, "--out", tmp_path / "dataset")
    smart("evaluate", models["df72-rand", 1], tmp_path / "dataset", "--out", out)

    later = [
        predictions(f).filter(pl.col("iteration") > freak) for f in (out, models["df72-rand", 1])
    ]
    np.testing.assert_allclose(*(rows["predicted_ns"] for rows in later), rtol=0.1)
