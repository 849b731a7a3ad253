"""What format version 1 stored must open in every later release.

tests/fixtures/format1 was written once, by tests/fixtures/make_format1.py. Never write it again.
"""

import json
import shutil

import numpy as np
import pytest
from harness import ROOT, attempt, predictions, refusal, smart

STORED = ROOT / "tests/fixtures/format1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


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
    assert "ports over the same time" in (model / "report.html").read_text()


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
