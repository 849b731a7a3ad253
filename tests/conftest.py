import inspect
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import simulated as sim
from harness import BINARY, ROOT, attempt, smart
from services import Minio, Slurm, site
from simulator import Simulator


def pytest_collection_modifyitems(items):
    """Marks the tests that start several processes, so that they can be run with another MPI."""
    for item in items:
        if re.search(r"processes=|MPIRUN", inspect.getsource(item.function)):
            item.add_marker("processes")


def lacking(reason):
    """CI sets SMART_TEST_ALL, so that nothing is skipped unnoticed."""
    (pytest.fail if os.environ.get("SMART_TEST_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if "SMART_TEST_DATA" not in os.environ:
        lacking("set SMART_TEST_DATA to the folder of reference data, which holds codes/")
    return Path(os.environ["SMART_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def codes(data):
    return data / "codes"


@pytest.fixture(scope="session")
def placements(data):
    return data / "placements"


@pytest.fixture(scope="session")
def gpt2():
    done = attempt("fetch")
    if done.returncode:
        lacking(done.stderr)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    return Path(smart("example", tmp_path_factory.mktemp("demo"))["run"])


@pytest.fixture(scope="session")
def example_dataset(example):
    smart("dataset", example, "--out", example.parent / "dataset")
    return example.parent / "dataset"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture(scope="session")
def minio(tmp_path_factory, example):
    """An S3 server whose bucket `lab` holds the example twice."""
    if not shutil.which("minio"):
        lacking("put minio (conda-forge: minio-server) on the PATH")
    server = Minio(tmp_path_factory.mktemp("minio"))
    try:
        server.start()
        server.request("lab", "-X", "PUT")
        for path in (path for path in example.rglob("*") if path.is_file()):
            for run in "example", "other":
                server.request(f"lab/runs/{run}/{path.relative_to(example)}", "-T", path)
        yield server
    finally:
        server.kill()


@pytest.fixture(scope="session")
def slurm():
    if os.geteuid() or not shutil.which("slurmctld"):
        lacking("Slurm's tests need root, and `scripts/packages.sh cluster`")
    with tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp") as folder:
        cluster = Slurm(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture
def home(tmp_path, slurm):
    """A folder with an awkward name, a copy of the scripts, a run and a config."""
    home = tmp_path / 'it\'s a "$HOME" `dir`'
    shutil.copytree(ROOT / "slurm", home / "slurm")
    sim.write_run(home / "runs/a", iterations=60)
    (home / "c.toml").write_text("out = 'out'\nruns = [{ path = 'runs/*' }]")
    site(home, f"smart='{BINARY}'")
    yield home
    slurm.call("scancel", "--me")
    slurm.drain()


@pytest.fixture(scope="session")
def simulator(tmp_path_factory):
    binary, source = (Path(os.environ.get(name, "")) for name in ("CODES_REPLAY", "CODES_SOURCE"))
    if not binary.is_file() or not (source / "src/surrogate/zmqml/zmqmlserver.py").is_file():
        lacking(
            "set CODES_REPLAY to CODES's model-net-mpi-replay, built with ZeroMQ and SWM, "
            "and CODES_SOURCE to its source tree; see docs/hybrid.md"
        )
    kept = os.environ.get("CODES_RUNS") or tmp_path_factory.mktemp("codes")
    return Simulator(binary.resolve(), source, Path(kept).resolve())
