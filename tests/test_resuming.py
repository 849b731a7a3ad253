"""Checkpoints, signals, and folders that hold other results."""

import os
import signal

import numpy as np
import pytest
from harness import attempt, launched, predictions, refusal, sets, smart, start, wait_for, weights

CHANGES = sets("model.llm_layers=1", "model.t_in_llm=8", "train.epochs=3", "online.every=0")
CHECKPOINT = "checkpoint.safetensors"


@pytest.fixture(scope="module")
def train(gpt2, example_dataset):
    return ["train", example_dataset, "--job", 1, "--threads", 1, *CHANGES, "--out"]


@pytest.fixture(scope="module")
def calm(train, tmp_path_factory):
    """By the number of processes, an undisturbed model."""
    folders = {count: tmp_path_factory.mktemp("calm") for count in (1, 2)}
    for count, folder in folders.items():
        smart(*train, folder, processes=count)
    return folders


def test_a_training_that_is_stopped_twice_ends_with_the_same_weights(train, calm, out):
    for number, line in (signal.SIGUSR1, "epoch 1:"), (signal.SIGTERM, "resuming"):
        job = start(*train, out)
        assert any(line in logged for logged in job.stderr)
        job.send_signal(number)
        assert job.wait(60) == 1 and "with a checkpoint after" in job.stderr.read()
    assert "holds a checkpoint with train.seed = 0, not 1" in refusal(
        *train, out, "--set", "train.seed=1"
    )
    assert len(smart(*train, out)["epochs"]) == 3
    assert weights(out) == weights(calm[1]) and not (out / CHECKPOINT).exists()


def test_a_job_whose_process_is_killed_resumes_exactly(train, calm, out):
    job = start(*train, out, "--set", "train.checkpoint_seconds=0", processes=2)
    wait_for((out / CHECKPOINT).exists)
    os.kill(launched(job.pid)[-1], signal.SIGKILL)
    assert job.wait(60) != 0
    assert "resuming from the checkpoint, after step" in attempt(*train, out, processes=2).stderr
    assert weights(out) == weights(calm[2])


def test_a_signal_to_one_process_stops_all_and_another_number_resumes(train, calm, out):
    job = start(*train, out, processes=2)
    wait_for((out / CHECKPOINT).exists)
    os.kill(launched(job.pid)[-1], signal.SIGUSR1)
    assert job.wait(60) == 1 and job.stderr.read().count("stopped by a signal") == 1
    whole = (out / CHECKPOINT).read_bytes()
    (out / CHECKPOINT).write_bytes(whole[:-9])
    assert f"{CHECKPOINT}: cut or damaged" in refusal(*train, out)
    (out / CHECKPOINT).write_bytes(whole)
    assert "resuming" in attempt(*train, out).stderr
    np.testing.assert_allclose(
        *(predictions(folder)["predicted_ns"] for folder in (out, calm[2])), rtol=1e-3
    )


def test_another_configs_results_stay_unless_overwriting_is_asked_for(example_dataset, out):
    train = ["train", example_dataset, "--out", out, *sets("model.kind=ridge")]
    before = smart(*train, "--job", 1)
    assert smart(*train, "--job", "lammps", "--set", "train.memory_mb=9")["test"] == before["test"]
    assert "model.t_in_llm = 16, not 8" in refusal(*train, "--job", 1, "--set", "model.t_in_llm=8")
    assert "job lammps, not milc" in refusal(*train, "--job", 0)
    assert "pass --overwrite" in refusal("evaluate", out, example_dataset, "--job", 0, "--out", out)
    scores = out.with_name("scores")
    smart("evaluate", out, example_dataset, "--out", scores)
    assert "holds scores with" in refusal("train", example_dataset, "--job", 0, "--out", scores)
    smart(
        "train",
        example_dataset,
        "--job",
        0,
        "--out",
        scores,
        "--overwrite",
        *sets("model.kind=ridge"),
    )
    assert "whose own scores" in refusal(
        "evaluate", scores, example_dataset, "--job", 1, "--out", out
    )
    assert smart("info", out)["provenance"] == before["provenance"]
    assert smart(*train, "--job", 0, "--overwrite")["provenance"]["workload"] == "milc"
