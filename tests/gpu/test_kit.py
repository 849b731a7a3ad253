"""The kit, and with it the build that has CUDA and no MPI."""

import json
import os
import subprocess

from harness import ROOT, sets

KINDS = {"smart", "gnn", "llm", "dcrnn", "lstm", "mlp"}


def run(kit, *args, **variables):
    """With nothing but the system's programs, no GPU, and no way to GPT-2."""
    env = {"PATH": "/usr/bin:/bin", "HOME": str(kit), "HF_HUB_OFFLINE": "1", "PYTHON": "false"}
    env |= {"CUDA_VISIBLE_DEVICES": ""} | variables
    return subprocess.run(args, cwd=kit, env=env, capture_output=True, text=True, timeout=600)


def test_it_is_small_and_needs_no_mpi(kit):
    assert (ROOT / "dist/gpu-kit.tar.gz").stat().st_size < 60e6
    libraries = run(kit, "ldd", "smart").stdout
    assert "libc.so" in libraries and "mpi" not in libraries and "cuda" not in libraries


def test_its_script_checks_and_times_every_kind_on_the_cpu(kit, tmp_path):
    # It stands in for a Python that has PyTorch: `-B peer.py DEVICE FILE`.
    timings = {"gnn": {"window_seconds": 1.234, "forecast_seconds": None}}
    timings["gnn"]["large_window_seconds"] = None
    peer = json.dumps({"version": "2", "timings": timings})
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\n[ $1 = -c ] || echo '{peer}' >\"$4\"")
    python.chmod(0o755)

    done = run(kit, "./run.sh", "cpu", "my results.json", PYTHON=str(python))
    assert done.returncode == 0, done.stderr
    report = json.loads((kit / "my results.json").read_text())
    assert report["ok"] and report["complete"] and report["gpu"] is None
    assert KINDS < {one["name"] for one in report["comparisons"]}
    for comparison in report["comparisons"]:
        assert len(comparison["differences"]) == 5
        assert all(one["found"] <= one["bound"] for one in comparison["differences"])
    assert {one["kind"] for one in report["timings"]} == KINDS
    assert report["pytorch"]["timings"] == timings and "1234.00" in done.stdout
    assert sum(one["large_window_seconds"] is not None for one in report["timings"]) == len(KINDS)
    trained = json.loads((kit / "my results-run.json").read_text())["models"]
    assert [model["metrics"]["test"]["smart"]["mape"] < 10 for model in trained] == [True] * 2


def test_a_script_that_is_cut_off_leaves_what_it_has(kit):
    done = run(kit, "./run.sh", "cpu", "cut.json", KIT_SECONDS="12")
    assert done.returncode == 1 and "cut off after 12 s" in done.stderr
    assert not json.loads((kit / "cut.json").read_text())["complete"]


def test_without_a_gpu_cuda_is_a_clear_error(kit):
    done = run(kit, "./run.sh")
    assert done.returncode == 2 and done.stderr.startswith("error: no ")
    assert "NVIDIA driver" in done.stderr and not (kit / "gpu-kit.json").exists()
    assert run(kit, "./run.sh", "tpu").stderr.startswith("usage:")


def test_its_binary_runs_the_pipeline_alone_and_refuses_a_launcher(kit):
    assert run(kit, "./smart", "example", "demo").returncode == 0
    words = "./smart", "run", "demo/smart.toml", *sets("model.kind=lstm", "train.epochs=1")
    done = run(kit, *words)
    assert done.returncode == 0 and "using the CPU" in done.stderr
    assert (kit / "demo/results/report.html").exists()

    root = ["--allow-run-as-root"] * (os.geteuid() == 0)
    done = run(kit, "mpirun", *root, "--oversubscribe", "-np", "2", *words)
    assert done.returncode != 0 and "without MPI" in done.stderr
