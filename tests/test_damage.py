"""Any fault in any stored file gives the same result, or an error whose remedy restores it."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import simulated as sim
from harness import (
    ROOT,
    attempt,
    manifest,
    refusal,
    same_tables,
    sets,
    smart,
    start,
    tables,
    weights,
)

SEED = int(os.environ.get("SMART_FUZZ_SEED", 0))
NETWORK = sets("model.kind=gnn", "train.epochs=1")
RIDGE = sets("model.kind=ridge")


def damage(path, fault, random):
    content = bytearray(path.read_bytes())
    at = int(random.integers(len(content)))
    if fault == "flip":
        content[at] ^= 1 << int(random.integers(8))
        path.write_bytes(content)
    elif fault == "cut":
        path.write_bytes(content[:at])
    else:
        path.unlink()


def damaged_copies(whole, copy):
    """Yields each file's name, once for each fault, while `copy` has that fault."""
    random = np.random.default_rng(SEED)
    names = sorted(path.relative_to(whole) for path in whole.rglob("[!.]*") if path.is_file())
    assert len(names) > 5
    for name in names:
        for fault in "flip", "cut", "delete":
            shutil.rmtree(copy, ignore_errors=True)
            damage(shutil.copytree(whole, copy) / name, fault, random)
            yield str(name), fault


def same_or_named(command, result, expected, name, remedy):
    """Whether the command failed."""
    done = attempt(*command, "--json")
    if done.returncode == 0:
        assert json.loads(done.stdout)[result] == expected, name
    else:
        assert done.returncode == 2 and name in done.stderr and remedy in done.stderr, done.stderr
    return done.returncode != 0


def found_by_verify(folder):
    done = attempt("info", folder, "--verify", "--json")
    damaged = json.loads(done.stdout)["verified"]["damaged"]
    assert done.returncode == (2 if damaged else 0)
    return [str(Path(entry["file"]).relative_to(folder)) for entry in damaged]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A run, its dataset of two versions, and a model."""
    folder = tmp_path_factory.mktemp("stored")
    for iterations in 50, 60:
        run = sim.write_run(folder / "run", "binary", iterations)
        smart("dataset", run, "--out", folder / "dataset", "--threads", 1)
    smart("train", folder / "dataset", "--out", folder / "model", *NETWORK)
    return folder


def test_every_file_of_a_dataset(stored, out, tmp_path):
    score = ["evaluate", stored / "model", out, "--out", tmp_path / "scores"]
    expected = json.loads((stored / "model/metrics.json").read_text())["test"]
    listed = manifest(stored / "dataset")["tables"]
    needed = [file for name in listed.keys() - {"groups", "routers"} for file in listed[name]]
    for name, fault in damaged_copies(stored / "dataset", out):
        assert same_or_named(score, "test", expected, name, "--overwrite") == (name in needed)
        is_pruning = (name, fault) == ("versions/00000001.json", "delete")
        assert found_by_verify(out) == ([] if is_pruning else [name])
        smart("dataset", stored / "run", "--out", out, "--overwrite")
        assert same_tables(out, stored / "dataset") and not found_by_verify(out)


def test_every_file_of_a_model(stored, out):
    predict = ["predict", out, stored / "run"]
    expected = smart("predict", stored / "model", stored / "run")["predicted_ns"]
    for name, _ in damaged_copies(stored / "model", out):
        has_failed = same_or_named(predict, "predicted_ns", expected, name, "--overwrite")
        assert has_failed == name.startswith(("model.", "linear.", "tuned."))
        same_or_named(["report", out], "report", f"{out}/report.html", name, "--overwrite")
        assert found_by_verify(out) == [name]
        smart("train", stored / "dataset", "--out", out, *NETWORK, "--overwrite")
        assert smart(*predict)["predicted_ns"] == expected and not found_by_verify(out)


def test_every_file_of_a_nightly_job(stored, out, tmp_path):
    (config := tmp_path / "c.toml").write_text(f"runs = [{{ path = '{stored}/run' }}]")
    night = ["nightly", config, *RIDGE, *sets(f"out={out}")]
    smart(*night)
    home = out / "nightly/job-0"
    predict = ["predict", home, stored / "run"]
    expected = smart(*predict)["predicted_ns"]
    for name, _ in damaged_copies(shutil.copytree(home, tmp_path / "whole"), home):
        remedy = "smart nightly" if name == "latest.json" else "--overwrite"
        same_or_named(predict, "predicted_ns", expected, name, remedy)
        smart(*night, *["--overwrite"] * (remedy == "--overwrite"))
        assert smart(*predict)["predicted_ns"] == expected


def test_a_damaged_checkpoint_is_refused(stored, out, tmp_path):
    train = ["train", stored / "dataset", *sets("model.kind=gnn", "train.epochs=900"), "--out"]
    job = start(*train, out, *sets("train.patience=0"))
    assert any("epoch 1:" in line for line in job.stderr)
    job.send_signal(signal.SIGUSR1)
    job.communicate()
    assert smart("info", out, "--verify")["verified"]["checked"] == 1
    whole, random = (
        (path := out / "checkpoint.safetensors").read_bytes(),
        np.random.default_rng(SEED),
    )
    for fault in ["flip"] * 10 + ["cut"]:
        path.write_bytes(whole)
        damage(path, fault, random)
        error = refusal(*train, out, *sets("train.patience=0"))
        assert f"{path}: cut or damaged" in error and "--overwrite" in error
        assert found_by_verify(out) == [path.name]
    smart("train", stored / "dataset", "--out", out, *NETWORK, "--overwrite")
    assert weights(out) == weights(stored / "model")


@pytest.mark.parametrize("name", ["model.safetensors", "linear.json", "tuned.safetensors"])
def test_another_models_file_is_refused(stored, run, out, name):
    smart("dataset", sim.write_run(run, iterations=60, seed=9), "--out", run / "dataset")
    smart("train", run / "dataset", "--out", out, *NETWORK)
    shutil.copyfile(stored / "model" / name, out / name)
    assert f"{name}: cut or damaged" in refusal("predict", out, stored / "run")


def test_run_mends_a_cut_part_and_a_damaged_model_unasked(stored, out, tmp_path):
    (config := tmp_path / "c.toml").write_text(f"out = 'out'\nruns = [{{ path = '{stored}/run' }}]")
    before = smart("run", config, *RIDGE)["models"][0]["metrics"]["test"]
    random = np.random.default_rng(SEED)
    damage(out / "dataset" / manifest(out / "dataset")["tables"]["aggregates"][0], "cut", random)
    damage(out / "models/job-0/linear.json", "flip", random)
    assert len(found_by_verify(out)) == 2
    assert smart("run", config, *RIDGE)["models"][0]["metrics"]["test"] == before
    assert not found_by_verify(out)


def test_a_deleted_newest_version_is_restored_and_not_rolled_back(stored, out):
    newest = shutil.copytree(stored / "dataset", out) / "versions/00000002.json"
    newest.unlink()
    assert smart("info", out)["runs"][0]["jobs"][0]["iterations"] == 60
    assert smart("dataset", stored / "run", "--out", out, "--prune")["version"] == 2
    assert newest.read_bytes() == (out / "manifest.json").read_bytes()
    assert same_tables(out, stored / "dataset")


def test_a_version_that_is_lost_with_its_copy_is_rebuilt_when_asked(stored, out):
    shutil.copytree(stored / "dataset", out)
    for name in "versions/00000002.json", "manifest.json":
        (out / name).write_text("{")
    assert "00000002.json" in refusal("dataset", stored / "run", "--out", out)
    assert smart("dataset", stored / "run", "--out", out, "--overwrite")["version"] == 3
    assert same_tables(out, stored / "dataset") and not found_by_verify(out)


def test_format_1_is_parsed_and_overwrite_gives_it_checksums(tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format1", tmp_path / "old")
    found = smart("info", old, "--verify")["verified"]
    assert (found["checked"], found["damaged"]) == (0, []) and found["unchecked"] > 10
    for name in "model/model.safetensors", "dcrnn/predictions.parquet":
        (old / name).write_bytes((old / name).read_bytes()[:-9])
        assert name in found_by_verify(old)
    smart("dataset", old / "run", "--out", old / "dataset", "--overwrite")
    assert smart("info", old / "dataset", "--verify")["verified"]["checked"] > 0
    new, before = tables(old / "dataset"), tables(ROOT / "tests/fixtures/format1/dataset")
    assert new.keys() - before.keys() == {"groups", "routers"}
    assert all(new[name].equals(before[name]) for name in before)


def test_a_flipped_bit_in_a_part_of_format_1_is_no_panic(out):
    whole = ROOT / "tests/fixtures/format1/dataset"
    random = np.random.default_rng(SEED)
    parts = list(shutil.copytree(whole, out).rglob("*.parquet"))
    found = 0
    for _ in range(60):
        for part in parts:
            shutil.copyfile(whole / part.relative_to(out), part)
            damage(part, "flip", random)
        found += len(found_by_verify(out))
    assert found > 0


def test_a_version_that_is_deleted_with_its_copy_is_not_pruned_away(stored, out):
    shutil.copytree(stored / "dataset", out)
    for name in "versions/00000002.json", "manifest.json":
        (out / name).unlink()
    assert "00000002.json: not found" in refusal("dataset", "--out", out, "--prune")
    smart("dataset", stored / "run", "--out", out, "--overwrite")
    assert same_tables(out, stored / "dataset") and not found_by_verify(out)


def test_a_nightly_job_keeps_its_models_and_its_choice_past_damage(stored, out, tmp_path):
    (config := tmp_path / "c.toml").write_text(f"out = 'out'\nruns = [{{ path = '{stored}/run' }}]")
    home = out / "nightly/job-0"

    def night(kind):
        smart("nightly", config, *sets(f"model.kind={kind}"))
        return json.loads((home / "latest.json").read_text())["model"]

    assert [night("ridge"), night("last")] == ["00001", "00001"]
    rejected = (home / "00002/model.json").read_bytes()
    (home / "latest.json").write_text("{")
    assert night("last") == "00001"
    (home / "history.json").write_text("{")
    assert night("last") == "00001" and (home / "00003").exists()
    assert (home / "00002/model.json").read_bytes() == rejected
    shutil.rmtree(home / "00001")
    assert found_by_verify(out) == ["nightly/job-0/00001"]
