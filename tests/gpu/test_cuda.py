"""The CUDA back end up to its launches, on the driver of `driver.c`."""

import fcntl
import json
import os
from pathlib import Path

import pytest
from harness import attempt, refusal, sets, smart

QUICK = sets("train.epochs=1", "online.every=0", "model.kind=lstm")


def gpu_check(env, *changes):
    done = attempt("doctor", "--json", *sets(*changes), env=env)
    (check,) = (one for one in json.loads(done.stdout)["checks"] if one["name"] == "GPU")
    assert "panicked" not in done.stderr
    return check


def test_the_probe_compiles_a_product_once_and_names_the_device(driver, tmp_path):
    env = driver | {"SMART_KERNEL_CACHE": str(tmp_path)}
    check = gpu_check(env)
    assert check["ok"] and "Mock H100" in check["detail"] and "NVRTC 13" in check["detail"]
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith("Mock-H100-CUDA-driver-13.0-NVRTC-13")

    # With these headers nothing compiles, so the kernel must come from the cache.
    broken = tmp_path / "broken"
    (broken / "include").mkdir(parents=True)
    (broken / "include/cuda_runtime.h").write_text("#error cut")
    assert gpu_check(env | {"CUDA_PATH": str(broken)})["ok"]
    fresh = {"CUDA_PATH": str(broken), "SMART_KERNEL_CACHE": str(tmp_path / "other")}
    with (folder / "owner").open() as owner:
        fcntl.flock(owner, fcntl.LOCK_EX)
        assert gpu_check(env | {"CUDA_PATH": str(broken)})["ok"]
    assert "#error directive: cut" in gpu_check(env | fresh)["detail"]


def test_a_cache_that_cannot_be_written_is_a_warning(mocks, tmp_path):
    (tmp_path / "file").touch()
    done = attempt("doctor", env=mocks | {"SMART_KERNEL_CACHE": str(tmp_path / "file")})
    assert "multiplies rightly" in done.stdout and "set SMART_KERNEL_CACHE" in done.stderr


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"MOCK_VERSION": "12080"}, "is newer than the driver, which runs the code of CUDA 12.8"),
        ({"MOCK_VALUE": "0"}, "multiplies wrongly"),
        ({"MOCK_FAIL_FROM": "1"}, "CUDA_ERROR_LAUNCH_FAILED"),
        ({"MOCK_FREE_MB": "1"}, "has no memory left"),
        ({"CUDA_HOME": "/nowhere", "CUDA_PATH": "/nowhere"}, "set CUDA_HOME"),
    ],
)
def test_auto_falls_back_from_a_gpu_that_does_not_work(driver, dataset, out, fault, cause):
    if "CUDA_HOME" in fault and Path("/usr/local/cuda").exists():
        pytest.skip("this machine has a toolkit in the usual place")
    env = driver | fault
    assert cause in gpu_check(env)["detail"]
    train = ["train", dataset, "--out", out, *QUICK]
    assert cause in refusal(*train, *sets("train.device=cuda"), env=env)
    done = attempt(*train, env=env)
    assert done.returncode == 0 and "using the CPU, since" in done.stderr and cause in done.stderr


def test_headers_are_found_beside_nvcc(mocks, tmp_path):
    for name in "bin/nvcc", "include/cuda_runtime.h":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    assert gpu_check(mocks | {"CUDA_HOME": "", "CUDA_PATH": "/nowhere", "PATH": path})["ok"]


def test_nvrtc_compiles_a_whole_training(driver, dataset, out):
    done = attempt(
        "train",
        dataset,
        "--out",
        out,
        *QUICK,
        *sets("model.kind=mlp", "train.device=cuda"),
        env=driver,
    )
    assert done.returncode == 0 and "using GPU 0 (Mock H100" in done.stderr, done.stderr


def test_every_network_launches_within_an_h100s_limits_and_with_few_kernels(mocks, tmp_path):
    """A kernel takes NVRTC about a third of a second, and the kit has eight minutes."""
    check = "check-device", "--json", *sets("train.device=cuda")
    done = attempt(*check, env=mocks | {"MOCK_LOG": str(tmp_path / "log")})
    report = json.loads(done.stdout)
    assert report["complete"] and len(report["timings"]) == 8
    assert (tmp_path / "log").read_text().count("k") < 700
    # Nothing was computed, and every comparison notices.
    assert done.returncode == 1 and not any(one["ok"] for one in report["comparisons"])


def test_a_second_process_reads_the_kernels_and_adds_none(mocks, dataset, tmp_path):
    env = mocks | {"SMART_KERNEL_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "tmp")}
    (tmp_path / "tmp").mkdir()
    assert gpu_check(env)["ok"]
    (kernels,) = (tmp_path / "cache").rglob("*.cbor")
    before = kernels.read_bytes()
    with next((tmp_path / "cache").glob("*/owner")).open() as owner:
        fcntl.flock(owner, fcntl.LOCK_EX)
        smart("train", dataset, "--out", tmp_path / "model", *QUICK, env=env)
    assert kernels.read_bytes() == before and not any((tmp_path / "tmp").iterdir())


def test_a_failure_in_training_ends_it_with_its_cause(mocks, dataset, out):
    train = ["train", dataset, "--out", out, *QUICK]
    error = refusal(*train, status=1, env=mocks | {"MOCK_FAIL_FROM": "500"})
    assert "Mock H100" in error and "CUDA_ERROR_LAUNCH_FAILED" in error
    assert not (out / "model.json").exists()


def test_running_out_of_memory_names_a_setting_that_helps(mocks, dataset, out):
    train = ["train", dataset, "--out", out, *QUICK, *sets("model.kind=dcrnn", "train.batch=32")]
    env = mocks | {"MOCK_FREE_MB": "50"}
    assert "out of memory. Lower model.pass_mb" in refusal(*train, status=1, env=env)
    assert smart(*train, *sets("model.pass_mb=1"), env=env)["epochs"]


def test_a_step_reads_once_and_later_epochs_reuse_the_kernels(gpt2, mocks, dataset, tmp_path):
    def events(name, *changes):
        changes = "model.kind=smart", "model.llm_layers=1", "model.rank_groups=each", *changes
        env = mocks | {"MOCK_LOG": str(tmp_path / f"{name}.log")}
        metrics = smart(
            "train", dataset, "--out", tmp_path / name, *QUICK, *sets(*changes), env=env
        )
        return (tmp_path / f"{name}.log").read_text(), metrics["epochs"][0]["windows"]

    whole, windows = events("whole", "train.batch=64")
    split, _ = events("split", "train.batch=8")
    longer, _ = events("longer", "train.batch=8", "train.epochs=2")
    assert split.count("r") - whole.count("r") == -(-windows // 8) - 1 > 0
    assert longer.count("k") == split.count("k")

    # The launches of a step do not grow with its windows and ranks.
    busiest = [max(part.count("l") for part in log.split("r")) for log in (whole, split)]
    assert busiest[0] < 1.1 * busiest[1]
