"""A process that stops answering, or dies."""

import os
import signal
import time
from pathlib import Path

import pytest
import simulated as sim
from harness import launched, sets, start, wait_for

ENDLESS = sets("model.kind=lstm", "train.epochs=9000", "train.patience=0")
IMPATIENT = sets("dataflow.timeout_seconds=3")


def process(launcher, index):
    def is_it(pid):
        variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
        return f"OMPI_COMM_WORLD_RANK={index}" in variables or f"PMI_RANK={index}" in variables

    return next(filter(is_it, launched(launcher.pid)))


def ended(launcher):
    try:
        said = launcher.communicate(timeout=90)[1]
    finally:
        launcher.terminate()
    assert launcher.returncode != 0 and "panicked" not in said, said
    return said


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    return sim.write_run(tmp_path_factory.mktemp("hangs") / "run", iterations=6000)


@pytest.mark.parametrize("index", [0, 2])
def test_a_stopped_trainer_is_named_and_given_up(example_dataset, out, index):
    train = ["train", example_dataset, "--job", 1, "--out", out, *ENDLESS, *IMPATIENT]
    launcher = start(*train, processes=3)
    assert any("epoch 1:" in line for line in launcher.stderr)
    os.kill(process(launcher, index), signal.SIGSTOP)
    said = ended(launcher)
    assert said.count(f"warning: waiting for process {index} on ") == 1
    assert said.count(f"error: process {index} on ") == 1 and "timeout_seconds" in said


def test_a_stopped_reader_is_named_and_nothing_is_committed(long_run, out):
    launcher = start("dataset", long_run, "--out", out, *IMPATIENT, processes=2)
    wait_for(out.exists, pause=0.001)
    os.kill(process(launcher, 1), signal.SIGSTOP)
    assert "error: process 1 on " in ended(launcher) and not (out / "manifest.json").exists()


def test_a_dead_reader_costs_the_others_one_line(long_run, out):
    launcher = start("dataset", long_run, "--out", out, processes=3)
    wait_for(out.exists, pause=0.001)
    os.kill(process(launcher, 2), signal.SIGKILL)
    said = ended(launcher)
    assert 1 <= said.count("error: ") == said.count("error: process 2 on ") <= 2


def test_a_job_that_is_suspended_as_a_whole_goes_on(long_run, out):
    launcher = start("dataset", long_run, "--out", out, *IMPATIENT, processes=2)
    wait_for(out.exists, pause=0.001)
    for number in signal.SIGSTOP, signal.SIGCONT:
        for pid in launched(launcher.pid):
            os.kill(pid, number)
        time.sleep(5 * (number == signal.SIGSTOP))
    said = launcher.communicate(timeout=90)[1]
    assert launcher.returncode == 0 and "error" not in said, said
