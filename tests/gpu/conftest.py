import os
import subprocess
from pathlib import Path

import pytest
import simulated as sim
from harness import ROOT, smart


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    """The kit, unpacked in an empty folder."""
    folder = tmp_path_factory.mktemp("a 'kit'")
    subprocess.run(["tar", "-xf", ROOT / "dist/gpu-kit.tar.gz"], cwd=folder, check=True)
    return folder / "gpu-kit"


def library(folder, source, name):
    flags = "-O2 -Wall -Wextra -Werror -shared -fPIC".split()
    subprocess.run(["cc", *flags, ROOT / "tests/gpu" / source, "-o", folder / name], check=True)


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """The variables of a machine with the real toolkit, and a driver that runs nothing."""
    if "CUDA_HOME" not in os.environ:
        skip = pytest.fail if os.environ.get("SMART_TEST_ALL") else pytest.skip
        skip("set CUDA_HOME to a CUDA 13 toolkit; .ci/run shows how to install one")
    toolkit, folder = Path(os.environ["CUDA_HOME"]), tmp_path_factory.mktemp("driver")
    library(folder, "driver.c", "libcuda.so")
    return {
        "LD_LIBRARY_PATH": f"{folder}:{toolkit}/lib64:{toolkit}/lib",
        "SMART_KERNEL_CACHE": str(folder / "kernels"),
    }


@pytest.fixture(scope="session")
def mocks(driver, tmp_path_factory):
    """The same with a compiler that compiles nothing."""
    folder = tmp_path_factory.mktemp("compiler")
    library(folder, "compiler.c", "libnvrtc.so")
    return {
        "LD_LIBRARY_PATH": f"{folder}:{driver['LD_LIBRARY_PATH']}",
        "SMART_KERNEL_CACHE": str(folder / "kernels"),
    }


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    smart("dataset", sim.write_run(folder / "run", iterations=80), "--out", folder / "dataset")
    return folder / "dataset"
