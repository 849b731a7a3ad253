"""Inputs, datasets, checkpoints and models on a real S3 server, also while it fails."""

import json
import re
import time

import pytest
import racing
import simulated as sim
from harness import attempt, doctor, refusal, sets, smart, start, weights
from services import KEY, SECRET


@pytest.fixture
def s3(minio):
    return minio.env


def test_a_run_on_s3_gives_a_model_on_s3_like_a_local_one(s3, example, example_dataset, out):
    build = ["dataset", "s3://lab/runs/*", "--out", "s3://lab/dataset"]
    built = smart(*build, processes=2, env=s3)["runs"]
    assert [(run["name"], run["computed"]) for run in built] == [("example", 719), ("other", 719)]
    assert {run["outcome"] for run in smart(*build, "--prune", env=s3)["runs"]} == {"unchanged"}
    train = ["--job", 1, "--run", "example", *sets("model.kind=gnn", "train.epochs=1"), "--out"]
    remote = smart("train", "s3://lab/dataset", *train, "s3://lab/model", env=s3)
    assert remote["test"] == smart("train", example_dataset, *train, out)["test"]
    forecast = smart("predict", "s3://lab/model", "s3://lab/runs/other", env=s3)
    assert forecast["predicted_ns"] == smart("predict", out, example)["predicted_ns"]


def test_racing_trainings_leave_a_whole_model_and_damage_is_named(minio, run, out):
    smart("dataset", sim.write_run(run, iterations=200), "--out", out)
    assert racing.race(out, "s3://lab/raced", 25, minio.env) > 0
    minio.request("lab/raced/linear.json", "-T", run / "network.conf")
    error = refusal("info", "s3://lab/raced", "--verify", env=minio.env)
    assert error.startswith("error: s3://lab/raced/linear.json: cut or damaged")


def test_a_wrong_secret_or_bucket_is_an_error_that_shows_no_credential(s3, example):
    for name in "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID":
        error = refusal(
            "dataset", example, "--out", "s3://lab/denied", status=1, env=s3 | {name: "wrongtext"}
        )
        assert "s3://lab/denied" in error and "denies access" in error
        assert not any(text in error for text in ("wrongtext", KEY, SECRET))
    error = refusal("dataset", example, "--out", "s3://absent/x", status=1, env=s3)
    assert "s3://absent/x" in error and "the bucket does not exist" in error
    assert SECRET not in refusal("info", f"s3://{KEY}:{SECRET}@lab/x", env=s3)
    done = attempt("doctor", "s3://absent/x", env=s3)
    assert done.returncode == 1 and "the bucket does not exist" in done.stdout
    assert doctor("s3://lab/x", s3)["store"]["ok"]


def test_a_restart_costs_only_time_and_large_objects_go_in_parts(gpt2, minio, example_dataset, out):
    changes = sets("model.kind=llm", "model.llm_layers=1", "train.epochs=2", "online.every=0")
    train = ["train", example_dataset, "--job", 1, *changes, "--out"]
    job = start(*train, "s3://lab/restarted", env=minio.env)
    assert any("epoch 1:" in line for line in job.stderr)
    minio.kill()
    time.sleep(3)
    minio.start()
    assert job.wait(120) == 0, job.stderr.read()
    smart(*train, out)
    assert minio.request("lab/restarted/model.safetensors") == weights(out)

    job = start(*train, "s3://lab/stopped", env=minio.env)
    assert any("epoch 1:" in line for line in job.stderr)
    job.terminate()
    assert job.wait(60) == 1
    assert re.search(
        rb'ETag: "\w+-[2-9]"', minio.request("lab/stopped/checkpoint.safetensors", "-I")
    )
    assert "resuming" in attempt(*train, "s3://lab/stopped", env=minio.env).stderr
    assert minio.request("lab/stopped/model.safetensors") == weights(out)


def test_a_server_that_stays_down_is_an_error_and_leaves_the_version_before(minio, run):
    build = ["dataset", sim.write_run(run), "--out", "s3://lab/down"]
    smart(*build, env=minio.env)
    before = minio.request("lab/down/manifest.json")
    sim.write_run(run, iterations=12000, seed=1)
    job = start(*build, "--threads", 1, env=minio.env)
    while not any((minio.folder / "lab/down/parts").glob("2-*")) and job.poll() is None:
        time.sleep(0.001)
    minio.kill()
    try:
        assert job.wait(120) == 1
    finally:
        job.kill()
        minio.start()
    assert re.search("error: s3://lab/down/.*the server has been failing for", job.stderr.read())
    assert minio.request("lab/down/manifest.json") == before
    assert all(
        minio.request(f"lab/down/{file}") for file in json.loads(before)["tables"]["windows"]
    )
    assert smart(*build, env=minio.env)["version"] == 2
