"""The device's kernels, run on any Vulkan device. Mesa's lavapipe is one without a GPU."""

import json
import subprocess

import numpy as np
import pytest
from harness import BINARY, MPIRUN, attempt, predictions, sets, smart


@pytest.fixture(autouse=True)
def kernels(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SMART_KERNEL_CACHE", str(tmp_path_factory.getbasetemp() / "kernels"))


def test_every_network_agrees_with_the_cpu():
    report = smart("check-device", "--no-timing", *sets("train.device=gpu"))
    assert report["ok"] and report["gpu"]["api"] == "vulkan"
    assert {one["name"] for one in report["comparisons"] if one["skipped"]} <= {"llm, bf16"}


@pytest.mark.parametrize("kind", ["gnn", "smart"])
def test_two_processes_train_the_model_of_one_and_of_the_cpu(gpt2, dataset, tmp_path, kind):
    """With GPT-2, the processes exchange a part of the gradient before they compute the rest."""

    def train(device, processes):
        out = tmp_path / f"{device}{processes}"
        changes = sets(f"model.kind={kind}", "model.llm_layers=1", "train.epochs=2")
        changes += sets(f"train.device={device}")
        done = attempt("train", dataset, "--out", out, *changes, processes=processes)
        assert done.returncode == 0 and ("using GPU" in done.stderr) == (device == "gpu")
        epochs = json.loads((out / "metrics.json").read_text())["epochs"]
        weights = np.frombuffer((out / "model.safetensors").read_bytes()[-1_000_000:], np.float32)
        return [epoch["train_loss"] for epoch in epochs], predictions(out)["predicted_ns"], weights

    one = train("gpu", 1)
    for other in train("gpu", 2), train("cpu", 1):
        np.testing.assert_allclose(other[0], one[0], rtol=1e-4)
        np.testing.assert_allclose(other[1], one[1], rtol=1e-4)
        assert np.linalg.norm(other[2] - one[2]) < 1e-3 * np.linalg.norm(one[2])


def test_a_process_without_a_gpu_is_named_and_keeps_in_step(dataset, out):
    train = [BINARY, "train", dataset, "--out", out, *sets("model.kind=lstm", "train.epochs=1")]
    both = [*MPIRUN, "-np", "1", *train, *sets("train.device=gpu")]
    both += [":", "-np", "1", *train, *sets("train.device=cpu")]
    done = subprocess.run(both, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "wait for the CPU of process 1 on" in done.stderr


def test_auto_takes_no_emulated_device(dataset, out):
    done = attempt("train", dataset, "--out", out, *sets("model.kind=lstm", "train.epochs=1"))
    assert done.returncode == 0
    assert ("llvmpipe" in done.stderr) == ("using the CPU" in done.stderr)
