"""Training, evaluation and prediction, on the example."""

import json
import shutil

import codes_run
import numpy as np
import polars as pl
import pytest
import simulated as sim
import zstandard
from harness import predictions, refusal, sets, smart

SMALL = sets("model.llm_layers=1", "model.t_in_llm=10", "train.epochs=2")


def train(dataset, out, *changes, job=1, **options):
    return smart("train", dataset, "--job", job, "--out", out, *SMALL, *sets(*changes), **options)


def losses(metrics):
    return [epoch["train_loss"] for epoch in metrics["epochs"]]


@pytest.fixture(scope="module")
def model(gpt2, example_dataset, tmp_path_factory):
    """SMART, without online tuning."""
    out = tmp_path_factory.mktemp("model")
    train(example_dataset, out, "online.every=0", "model.horizon=3", "train.dropout=0")
    return out


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_every_later_iteration_is_scored_and_the_metrics_follow_from_the_table(model, example):
    rows, metrics = predictions(model), metrics_of(model)
    durations = codes_run.read_jobs(example)[1].duration_ns
    for horizon in 1, 2, 3:
        step = rows.filter(horizon=horizon)
        np.testing.assert_array_equal(step["actual_ns"], durations[97:].ravel())
        assert step["split"].to_list() == ["validation"] * 33 * 32 + ["test"] * 33 * 32
        seen = np.arange(130, 163) - horizon
        cheap = {
            "smart": step.filter(split="test")["predicted_ns"].to_numpy().reshape(33, 32),
            "last": durations[seen],
            "mean": np.stack([durations[at - 7 : at + 1].mean(0) for at in seen]),
        }
        for name, forecast in cheap.items():
            mape = 100 * np.abs(forecast / durations[130:] - 1).mean()
            assert metrics["test"][name]["by_horizon"][horizon - 1] == pytest.approx(mape)
    test = rows.filter(split="test")
    inside = test.select(pl.col("actual_ns").is_between("lower_ns", "upper_ns").mean()).item()
    assert metrics["interval_coverage"] == pytest.approx(inside)


def test_smart_keeps_the_lead_of_its_linear_start_over_the_mean(model):
    """The linear start alone passes this. test_learning.py holds the networks to account."""
    scores = metrics_of(model)["test"]
    assert scores["ridge"]["mape"] < 0.85 * scores["mean"]["mape"]
    assert scores["smart"]["mape"] < 0.85 * scores["mean"]["mape"]


def cut_off(example, run, last):
    """The example as it was when job 1 had finished an iteration, with half-written ends."""
    end = codes_run.read_jobs(example)[1].end_ns[last].max()
    marks, samples = (
        next(shutil.copytree(example, run, dirs_exist_ok=True).glob(p))
        for p in ["*/pe=0*", "*/*.bin.zst"]
    )
    lines = codes_run.read_bytes(marks).splitlines(keepends=True)
    marks.write_bytes(
        b"".join(line for line in lines if float(line.split()[-1]) <= end) + b"ITERATI"
    )
    records = np.frombuffer(codes_run.read_bytes(samples), np.uint8).reshape(-1, 48 + 72 + 32 * 7)
    samples.write_bytes(
        records[records[:, 24:32].copy().view("<f8")[:, 0] <= end].tobytes() + b"\1\0"
    )
    return run


def assert_stored(model, forecast, last):
    assert forecast["iteration"] == last + 1 and forecast["covered"]
    for horizon, found in enumerate([forecast["predicted_ns"], *forecast["later_ns"]], 1):
        stored = predictions(model).filter(iteration=last + horizon, horizon=horizon)
        np.testing.assert_allclose(found, stored["predicted_ns"], rtol=1e-6)


@pytest.mark.parametrize("last", [110, 151])
def test_predict_on_a_run_cut_off_equals_the_stored_prediction(model, example, run, last):
    assert_stored(model, smart("predict", model, cut_off(example, run, last)), last)


@pytest.mark.parametrize("kind", ["ridge", "auto", "gnn"])
def test_predict_goes_on_from_online_tuning(example, example_dataset, out, tmp_path, kind):
    train(example_dataset, out, f"model.kind={kind}", "online.every=4")
    # The stored state has seen 161 iterations: the first cut tunes again, and the second loads it.
    for last in 130, 161:
        run = cut_off(example, tmp_path / str(last), last)
        tuned = smart("predict", out, run)
        assert_stored(out, tuned, last)
        untuned = smart("predict", out, run, *sets("online.every=0"))
        assert not np.allclose(tuned["predicted_ns"], untuned["predicted_ns"], rtol=1e-5)


def test_predict_learns_from_what_a_run_has_done_since_training(example, out, tmp_path):
    smart("dataset", cut_off(example, tmp_path / "early", 90), "--out", tmp_path / "dataset")
    train(tmp_path / "dataset", out, "model.kind=ridge")
    found = smart("predict", out, example)["predicted_ns"]
    # Another first iteration makes it another simulation, which gets the stored state as it is.
    path = next(shutil.copytree(example, tmp_path / "other").glob("*/pe=0*"))
    lines = [line.split() for line in codes_run.read_bytes(path).decode().splitlines()]
    for words in (words for words in lines if words[1] == "0"):
        words[9] = f"{float(words[9]) - 1000:f}"
    path.write_text("".join(" ".join(words) + "\n" for words in lines))
    stored = smart("predict", out, tmp_path / "other")["predicted_ns"]
    assert not np.allclose(found, stored, rtol=1e-5) and np.allclose(found, stored, rtol=0.1)


@pytest.mark.parametrize("last", [0, 1, 4])
def test_predict_takes_a_job_of_any_length(model, example, run, last):
    forecast = smart("predict", model, cut_off(example, run, last))
    seen = codes_run.read_jobs(example)[1].duration_ns[: last + 1]
    assert forecast["iteration"] == last + 1
    assert seen.min() / 2 < min(forecast["predicted_ns"]) < 2 * seen.max()


def test_with_online_tuning_the_future_changes_no_forecast(example, example_dataset, run, tmp_path):
    path = next(shutil.copytree(example, run).glob("*/pe=0*"))
    lines = [line.split() for line in codes_run.read_bytes(path).decode().splitlines()]
    for words in lines:
        words[9] = f"{float(words[9]) + 1e6 * max(0, int(words[1]) - 139) * (words[5] == '1'):f}"
    path.write_bytes(zstandard.compress("".join(" ".join(w) + "\n" for w in lines).encode()))
    smart("dataset", run, "--out", tmp_path / "changed")
    forecasts = []
    for name, dataset in ("a", example_dataset), ("b", tmp_path / "changed"):
        metrics = train(
            dataset, tmp_path / name, "model.kind=gnn", "model.horizon=2", "online.every=3"
        )
        assert metrics["online"]["updates"] == 21
        assert metrics["test"]["gnn"] != metrics["test"]["gnn_offline"]
        forecasts.append(predictions(tmp_path / name))
    same = forecasts[0]["predicted_ns", "upper_ns"] == forecasts[1]["predicted_ns", "upper_ns"]
    blind = forecasts[0]["iteration"] - forecasts[0]["horizon"] < 140
    assert all(column.filter(blind).all() and not column.filter(~blind).any() for column in same)


def test_losses_agree_for_one_two_and_three_processes(model, example_dataset, out):
    for count in 2, 3:
        changes = "online.every=0", "model.horizon=3", "train.dropout=0"
        metrics = train(example_dataset, out, *changes, processes=count)
        assert losses(metrics) == pytest.approx(losses(metrics_of(model)), rel=1e-3)
        ours, alone = (predictions(folder)["predicted_ns"] for folder in (out, model))
        np.testing.assert_allclose(ours, alone, rtol=1e-3)


def test_dropout_and_online_tuning_do_not_depend_on_the_processes(example_dataset, tmp_path):
    changes = "model.kind=gnn", "train.dropout=0.5", "train.learning_rate=0.003"
    one, three = (train(example_dataset, tmp_path / str(n), *changes, processes=n) for n in (1, 3))
    assert losses(one) == pytest.approx(losses(three), rel=1e-3)
    assert one["test"]["gnn"]["mape"] == pytest.approx(three["test"]["gnn"]["mape"], rel=1e-3)


def test_one_seed_gives_one_result_whatever_the_memory(gpt2, example_dataset, tmp_path):
    cases = {"a": "train.seed=5", "b": "train.memory_mb=0", "c": "train.seed=6"}
    for name, change in cases.items():
        train(example_dataset, tmp_path / name, "train.seed=5", change)
    a, b, c = ((tmp_path / name / "model.safetensors").read_bytes() for name in cases)
    assert a == b != c and predictions(tmp_path / "a").equals(predictions(tmp_path / "b"))


def test_evaluate_repeats_what_train_scored(model, example_dataset, out):
    assert (
        smart("evaluate", model, example_dataset, "--out", out)["test"] == metrics_of(model)["test"]
    )
    assert predictions(out).equals(predictions(model))
    each = smart("evaluate", model, example_dataset, "--out", out, *sets("model.rank_groups=each"))
    ours, theirs = (m["test"]["smart"]["mape"] for m in (each, metrics_of(model)))
    assert ours != theirs and ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("kind", "gnn llm dcrnn lstm mlp auto ridge trees mean last".split())
def test_every_kind_trains_and_predicts(example, example_dataset, out, kind):
    metrics = train(example_dataset, out, f"model.kind={kind}", "model.backbone=attention")
    assert len(metrics["epochs"]) == (0 if kind in ("ridge", "trees", "mean", "last") else 2)
    assert metrics["test"][kind]["mape"] <= metrics["test"]["last"]["mape"]
    forecast = smart("predict", out, example)
    recent = codes_run.read_jobs(example)[1].duration_ns[-8:].mean(0)
    np.testing.assert_allclose(
        forecast["predicted_ns"], recent, rtol=1e-9 if kind == "mean" else 0.2
    )
    assert smart("info", out)["settings"]["model"]["kind"] == kind


def test_training_stops_early_and_keeps_the_best_epoch(example_dataset, out):
    changes = "model.kind=lstm", "train.epochs=200", "train.patience=2", "online.every=0"
    metrics = train(example_dataset, out, *changes, "train.learning_rate=0.01")
    errors = [epoch["validation_mape"] for epoch in metrics["epochs"]]
    assert len(errors) < 200 and min(errors) == errors[-3]
    assert metrics["validation"]["lstm"]["mape"] == pytest.approx(errors[-3])


def test_a_loss_that_is_not_finite_stops_the_job_and_keeps_a_good_model(
    example, example_dataset, out
):
    changes = sets("model.kind=gnn", "train.learning_rate=1e20")
    assert "not finite" in refusal(
        "train", example_dataset, "--job", 1, "--out", out, *changes, status=1
    )
    assert np.isfinite(smart("predict", out, example)["predicted_ns"]).all()
    assert not (out / "metrics.json").exists()
    again = ["train", example_dataset, "--job", 1, "--out", out, "--overwrite"]
    smart(*again, "--set", "model.kind=ridge")
    refusal(*again, *changes, status=1)
    assert smart("info", out)["settings"]["model"]["kind"] == metrics_of(out)["kind"] == "ridge"


def test_a_model_serves_another_machine_but_needs_its_counters(model, run, out, tmp_path):
    smart("dataset", sim.write_run(run, "binary", 60), "--out", out)
    metrics = smart("evaluate", model, out, "--job", 0, "--out", tmp_path / "scores")
    assert metrics["test"]["smart"]["forecasts"] == 12 * 4 * 3
    log = sim.write_run(tmp_path / "log")
    smart("dataset", log, "--out", out)
    error = refusal(
        "evaluate", model, out, "--job", 0, "--run", "log", "--out", tmp_path / "scores"
    )
    assert "run log lacks counters" in error and "stalled_chunks, vc_bytes, queued_bytes" in error
    assert "no counter stalled_chunks" in refusal("predict", model, log, "--job", 0)


@pytest.mark.parametrize("name", ["model.json", "linear.json", "model.safetensors"])
def test_a_cut_or_newer_model_is_refused(model, example, out, name):
    path = shutil.copytree(model, out) / name
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    assert name in refusal("predict", out, example)
    if name.endswith("json"):
        path.write_text(json.dumps(json.loads(content) | {"format_version": 99}))
        assert "upgrade smart" in refusal("predict", out, example)


def test_the_graph_branch_alone_learns_from_real_counters(codes, out, tmp_path):
    """The same layers reach 4.39 in PyTorch, and repeating the last duration gives 5.95."""
    smart("dataset", codes / "df72-bursty", "--out", out)
    changes = sets("model.kind=gnn", "model.start=none", "train.epochs=3", "online.every=0")
    assert smart("train", out, "--out", tmp_path / "m", *changes)["test"]["gnn"]["mape"] < 4.5


def test_a_model_keeps_to_its_job_where_two_have_its_workload(run, out, tmp_path):
    lines = [*sim.marks(sim.ends(0, 40)), *sim.marks(sim.ends(1, 50), job=1)]
    (sim.write_run(run, "none") / "iteration-logs").write_text("".join(lines))
    (run / "workload.conf").write_text("4 milc 0 0\n4 milc 0 0\n")
    smart("dataset", run, "--out", out)
    trained = train(out, tmp_path / "m", "model.kind=ridge")
    assert (
        smart("evaluate", tmp_path / "m", out, "--out", tmp_path / "e")["test"] == trained["test"]
    )
    rows = predictions(tmp_path / "e")
    assert (
        (rows["lower_ns"] < rows["predicted_ns"]) & (rows["predicted_ns"] < rows["upper_ns"])
    ).all()
    (tmp_path / "c.toml").write_text("runs = [{ path = 'run', predicted_iterations = [[45, 80]] }]")
    forecast = smart("predict", tmp_path / "m", run, "--config", tmp_path / "c.toml")
    assert (forecast["job"], forecast["iteration"]) == (1, 50)
