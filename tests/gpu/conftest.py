import os
import subprocess
from pathlib import Path

import pytest
from harness import ROOT


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    """The kit, unpacked in an empty folder."""
    folder = tmp_path_factory.mktemp("a 'kit'")
    subprocess.run(["tar", "-xf", ROOT / "dist/gpu-kit.tar.gz"], cwd=folder, check=True)
    return folder / "gpu-kit"


@pytest.fixture(scope="session")
def mock(tmp_path_factory):
    """The variables of a machine with the real toolkit, and a driver that runs nothing."""
    if "CUDA_HOME" not in os.environ:
        skip = pytest.fail if os.environ.get("SMART_TEST_ALL") else pytest.skip
        skip("set CUDA_HOME to a CUDA 13 toolkit; .ci/run shows how to install one")
    toolkit, folder = Path(os.environ["CUDA_HOME"]), tmp_path_factory.mktemp("driver")
    source = ROOT / "tests/gpu/driver.c"
    flags = "-O2 -Wall -Wextra -Werror -shared -fPIC".split()
    subprocess.run(["cc", *flags, source, "-o", folder / "libcuda.so"], check=True)
    return {
        "CUDA_HOME": str(toolkit),
        "LD_LIBRARY_PATH": f"{folder}:{toolkit}/lib64:{toolkit}/lib",
        "SMART_KERNEL_CACHE": str(folder / "kernels"),
    }
