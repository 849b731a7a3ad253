"""Held-out runs, several models at once, plain networks, and what `auto` chooses."""

import json
import shutil

import learnable
import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import attempt, predictions, refusal, sets, smart, weights

RIDGE = sets("model.kind=ridge")
LSTM = sets("model.kind=lstm", "train.epochs=1", "model.t_in_llm=4")


def campaign_of(folder, seed_of_c):
    for name, seed in ("a", 0), ("b", 1), ("c", seed_of_c):
        sim.write_run(folder / "runs" / name, iterations=60, seed=seed)
    smart("dataset", folder / "runs", "--out", folder / "dataset")
    return folder / "dataset"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return campaign_of(tmp_path_factory.mktemp("campaign"), 2)


def test_a_test_run_is_scored_whole_and_nothing_is_fitted_to_it(campaign, out, tmp_path):
    options = [*LSTM, *sets("split.test_runs=c")]
    metrics = smart("train", campaign, "--out", out, *options)
    tested = predictions(out).filter(split="test")
    assert tested["run"].unique().to_list() == ["c"] == list(metrics["test"]["lstm"]["by_run"])
    assert tested["iteration"].unique().sort().to_list() == list(range(2, 60))
    assert set(predictions(out).filter(split="validation")["run"]) == {"a", "b"}

    other = tmp_path / "other"
    smart("train", campaign_of(tmp_path, 9), "--out", other, *options)
    assert weights(other) == weights(out)
    assert (other / "linear.json").read_bytes() == (out / "linear.json").read_bytes()
    assert smart("evaluate", out, campaign, "--out", tmp_path / "e")["test"] == metrics["test"]


@pytest.mark.parametrize(
    ("runs", "cause"),
    [("d", "has d, but the runs with this job are a, b, c"), ("a,b,c", "leaves no run to train")],
)
def test_bad_test_runs_are_refused(campaign, out, runs, cause):
    change = sets(f"split.test_runs={runs}")
    assert cause in refusal("train", campaign, "--out", out, *RIDGE, *change)


@pytest.mark.parametrize("processes", [1, 2])
def test_cross_validation_holds_out_each_run_once(campaign, out, tmp_path, processes):
    command = ["cross-validate", campaign, "--out", out, *RIDGE]
    rows = [row for row in smart(*command, processes=processes)["rows"] if row["model"] == "ridge"]
    assert [(row["run"], row["seen"]) for row in rows] == [(run, False) for run in [*"abc", None]]
    alone = smart("train", campaign, "--out", tmp_path / "b", *RIDGE, *sets("split.test_runs=b"))
    assert rows[1]["mape"]["mean"] == pytest.approx(alone["test"]["ridge"]["mape"])
    assert "] training " not in attempt(*command).stderr
    assert "needs two runs" in refusal(*command, "--run", "a")


def test_evaluate_names_each_model_and_whether_it_saw_the_run(campaign, out, tmp_path):
    for name, kind in ("a", "ridge"), ("b", "ridge"), ("c", "trees"):
        kind = sets(f"model.kind={kind}")
        smart("train", campaign, "--run", name, "--out", tmp_path / f"on-{name}", *kind)
    # A simulation is known again under another name.
    renamed = shutil.copytree(campaign.parent / "runs/a", tmp_path / "runs/renamed")
    smart("dataset", renamed, campaign.parent / "runs/c", "--out", tmp_path / "dataset")
    smart("evaluate", *sorted(tmp_path.glob("on-*")), tmp_path / "dataset", "--out", out)
    rows = pl.read_csv(out / "table.csv").drop_nulls("job")
    rows = rows.filter(~pl.col("model").is_in(["last", "mean", "ridge"]))
    assert set(rows.select("run", "model", "seen").rows()) == {
        (run, model, (run, model) in {("renamed", "ridge (on-a)"), ("c", "trees")})
        for run in ("renamed", "c")
        for model in ("ridge (on-a)", "ridge (on-b)", "trees")
    }
    assert "no model" in refusal("evaluate", tmp_path / "on-a", tmp_path, campaign, "--out", out)


def test_a_plain_network_starts_from_the_centre_of_the_jobs_levels(campaign, out):
    changes = sets("model.start=none", "train.epochs=0", "online.every=0")
    metrics = smart("train", campaign, "--run", "a", "--out", out, *LSTM, *changes)
    assert metrics["blend"]["lstm"] == 1
    levels = np.log(np.diff(sim.ends(0, 60), axis=0, prepend=0).mean(axis=1))
    # The mean of the middle half, without the start-up.
    centres = [np.sort(levels[1:at])[at // 4 : at - 1 - at // 4].mean() for at in range(36, 60)]
    forecasts = predictions(out).filter(rank=0)["predicted_ns"]
    np.testing.assert_allclose(np.log(forecasts), centres, rtol=1e-6)


def test_auto_takes_a_network_only_where_validation_shows_a_gain(campaign, out, tmp_path):
    auto = sets("model.kind=auto")
    said = attempt("train", campaign, "--out", out, *auto).stdout
    assert "auto ends with " in said and "no neural network" in said
    assert not (out / "model.safetensors").exists()
    blend = json.loads((out / "metrics.json").read_text())["blend"]
    assert set(blend) == {"centre", "ridge", "roll_ups", "trees"}
    assert sum(blend.values()) == pytest.approx(1)

    run = learnable.alternating_run(tmp_path / "run", 0)
    smart("dataset", run, "--out", tmp_path / "dataset")
    model = tmp_path / "model"
    assert (
        "a neural network adds"
        in attempt("train", tmp_path / "dataset", "--out", model, *auto).stdout
    )
    scores = json.loads((model / "metrics.json").read_text())["test"]
    assert scores["auto"]["mape"] < 0.8 * scores["ridge"]["mape"]
    assert len(smart("predict", model, run)["predicted_ns"]) == learnable.RANKS


def test_pretraining_follows_its_seed(campaign, tmp_path):
    def pretrained(name, jobs):
        changes = sets("model.features=true", f"model.pretrain={jobs}")
        smart("train", campaign, "--run", "a", "--out", tmp_path / name, *LSTM, *changes)
        return weights(tmp_path / name)

    assert pretrained("a", 2) == pretrained("b", 2) != pretrained("c", 0)
    changes = sets("model.kind=gnn", "model.pretrain=2")
    assert "synthetic jobs lack" in refusal("train", campaign, "--out", tmp_path / "d", *changes)


def test_models_are_compared_on_shared_iterations_and_only_seeds_are_averaged(campaign, tmp_path):
    held_out, other = tmp_path / "held-out", tmp_path / "other"
    smart("train", campaign, "--out", held_out, *RIDGE, *sets("split.test_runs=c"))
    smart("train", campaign, "--run", "a,b", "--out", other, *RIDGE, *sets("train.seed=1"))
    done = attempt("evaluate", held_out, other, campaign, "--run", "a,c", "--out", tmp_path / "e")
    assert "counting the 12 iterations" in done.stderr and "fitted to all of run a" in done.stderr
    rows = [row for row in smart("table", tmp_path / "e", held_out)["rows"] if row["run"] == "c"]
    assert {(row["model"], row["seeds"], row["iterations"]) for row in rows} == {
        (name, 1, 12) for name in ("ridge (held-out)", "ridge (other)", "last", "mean")
    }
    unfair = ["--run", "a", "--out", tmp_path / "f", *sets("split.test_runs=a")]
    assert "no fair test" in attempt("evaluate", other, campaign, *unfair).stderr


def test_a_run_that_is_too_short_to_train_on_can_be_the_test(run, out, tmp_path):
    short = sim.write_run(tmp_path / "short", iterations=10, seed=1)
    smart("dataset", sim.write_run(run, iterations=60), short, "--out", tmp_path / "dataset")
    options = ["--out", out, *RIDGE, *sets("split.test_runs=short")]
    assert smart("train", tmp_path / "dataset", *options)["test"]["ridge"]["forecasts"] == 8 * 4
