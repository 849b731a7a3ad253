"""What a release stored must open in every later one.

tests/fixtures/format1 and format2 were each written once, by the script of that name beside them.
Never write them again.
"""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from director import serving
from harness import ROOT, attempt, predictions, refusal, same_tables, sets, smart, weights

STORED = ROOT / "tests/fixtures/format1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.fixture
def format2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED.with_name("format2"), tmp_path / "format2"))
    return tmp_path / "format2"


def assert_same_forecasts(ours, theirs, rtol):
    np.testing.assert_allclose(*(predictions(one)["predicted_ns"] for one in (ours, theirs)), rtol)


@pytest.mark.parametrize("kind", "smart gnn llm dcrnn lstm mlp auto ridge trees mean last".split())
def test_a_model_of_format_2_predicts_and_scores_as_it_did(format2, out, request, kind):
    if kind == "smart":
        request.getfixturevalue("gpt2")
    model, forecasts = (
        format2 / "models" / kind,
        json.loads((format2 / "forecasts.json").read_text()),
    )
    np.testing.assert_allclose(
        smart("predict", model, "run")["predicted_ns"], forecasts[kind], 1e-5
    )
    smart("evaluate", model, "dataset", "--out", out)
    assert_same_forecasts(out, model, 1e-4)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("lstm", ["model.start=none", "train.epochs=12", "train.patience=0"]), ("mlp", [])],
)
def test_a_checkpoint_of_format_2_resumes_with_the_defaults_that_it_began_with(
    format2, kind, changes
):
    resumed, model = format2 / "stopped" / kind, format2 / "models" / kind
    options = sets(f"model.kind={kind}", "model.t_in_llm=6", *changes)
    done = attempt("train", "dataset", *options, "--out", resumed)
    assert done.returncode == 0 and "resuming from the checkpoint" in done.stderr
    assert_same_forecasts(resumed, model, 1e-4)
    ours, theirs = (smart("predict", one, "run")["predicted_ns"] for one in (resumed, model))
    np.testing.assert_allclose(ours, theirs, 1e-4)


def test_the_dataset_of_format_2_is_whole_and_is_what_its_run_gives_today(format2, out):
    assert attempt("info", ".", "--verify").returncode == 0
    smart("dataset", "run", "--out", out)
    assert same_tables(out, format2 / "dataset")


def test_results_of_format_2_give_their_table_and_their_pages(format2, out):
    smart("table", "scores", "--out", out)
    ours, theirs = (pl.read_csv(one / "table.csv") for one in (out, format2 / "scores"))
    assert ours["model", "against"].equals(theirs["model", "against"])
    np.testing.assert_allclose(ours["mape", "p_value"], theirs["mape", "p_value"])
    smart("report", "project")
    assert "can be forecast to within" in (format2 / "project/report.html").read_text()
    best = pl.read_csv("project/sweep/leaderboard.csv")["model.t_in_llm"][0]
    page = (format2 / "project/sweep/report.html").read_text()
    assert f"the best setting is model.t_in_llm={best}." in page and "not tested" in page


def test_a_project_of_format_2_stays_as_it_is_until_it_is_overwritten(format2):
    model = format2 / "project/models/job-0"
    before = weights(model)
    run = ["run", "project.toml", *sets("model.kind=mlp", "model.t_in_llm=6")]
    assert smart(*run)["models"][0]["metrics"]["format_version"] == 2 and weights(model) == before
    assert "train.epochs = 6, not 7" in refusal(*run, *sets("train.epochs=7"))
    assert "train.epochs = 6, not 60" in refusal(*run, *sets("train.epochs=60"))
    assert smart(*run, "--overwrite")["models"][0]["metrics"]["format_version"] == 3


def test_a_trial_that_was_begun_in_format_2_is_ranked_and_marked(format2):
    shutil.copytree("stopped/mlp", "project/sweep/trials/model.t_in_llm=6/job-0")
    sweep = ["sweep", "project.toml", *sets("model.kind=mlp", "model.t_in_llm=4,6")]
    for _ in range(2):
        notes = {
            entry["trial"]: entry["error"] for entry in smart(*sweep)["trials"] if entry["rank"]
        }
        assert not notes["model.t_in_llm=4"] and "earlier release" in notes["model.t_in_llm=6"]
    assert smart(*sweep, "--overwrite", "--dry-run")["pending"] == ["model.t_in_llm=6"]


def test_a_journal_and_a_saved_model_of_format_2_give_the_same_answers(format2, out):
    answers = json.loads((format2 / "forecasts.json").read_text())["served"]
    with serving(format2 / "served") as server:
        assert server.records() == 81 and [server.ask(node) for node in range(3)] == answers
    out.mkdir()
    shutil.copy("served/saved-model", out)
    with serving(out) as server:
        server.call("load", "saved-model")
        assert [server.ask(node) for node in range(3)] == answers


@pytest.mark.parametrize("name", ["model", "dcrnn"])
def test_the_model_predicts_and_scores_as_it_did(stored, out, name):
    model, forecasts = stored / name, json.loads((stored / "forecasts.json").read_text())
    np.testing.assert_allclose(
        smart("predict", model, stored / "run")["predicted_ns"], forecasts[name], rtol=1e-6
    )
    smart("evaluate", model, stored / "dataset", "--out", out)
    np.testing.assert_allclose(
        *(predictions(folder)["predicted_ns"] for folder in (out, model)), rtol=1e-6
    )
    smart("report", model)
    assert "over time" in (model / "report.html").read_text()


def test_the_checkpoint_resumes_to_the_model(stored):
    options = ["--config", stored / "model/config.toml", "--out", stored / "stopped"]
    assert "resuming from the checkpoint" in attempt("train", stored / "dataset", *options).stderr
    ours, theirs = (predictions(stored / name)["predicted_ns"] for name in ("stopped", "model"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("dataset/versions/00000001.json", "info dataset"),
        ("model/model.json", "predict model run"),
        ("model/metrics.json", "report model"),
        (
            "stopped/checkpoint.safetensors",
            "train dataset --config model/config.toml --out stopped",
        ),
    ],
)
def test_a_newer_version_is_refused(stored, monkeypatch, file, command):
    content = (stored / file).read_bytes()
    at = content.index(b"1", content.index(b"format_version"))
    (stored / file).write_bytes(content[:at] + b"9" + content[at + 1 :])
    monkeypatch.chdir(stored)
    assert f"{file}: format version 9 is newer" in refusal(*command.split())
