"""slurm/hybrid.sbatch on a real Slurm, with a mock simulator."""

import os
import signal
import sys

import pytest
from harness import BINARY, ROOT, wait_for

# It skips ten iterations, tells who started it, and exits once there is a file with its status.
MOCK = """
import os, sys
from pathlib import Path
from director import Client
from harness import wait_for

server = Client(os.environ["ZMQML_ENDPOINT"])
node = int(os.environ.get("SLURM_PROCID", 0))
server.record(node, [1e6] * 9)
print("forecast", sum(server.ask(node) for _ in range(10)), sys.argv[1:], flush=True)
Path(f"draft{node}").write_text(str(os.getppid()))
Path(f"draft{node}").rename("started")
wait_for(lambda: Path("status").exists() and Path("status").read_text())
sys.exit(int(Path("status").read_text()))
"""
SIMULATOR = [sys.executable, "-B", "mock.py", "--synch=1", "--", "net work.conf"]


class Hybrid:
    def __init__(self, slurm, folder):
        self.slurm, self.folder = slurm, folder
        folder.mkdir()
        (folder / "mock.py").write_text(MOCK)

    def submit(self, *args, nodes=1):
        site = (ROOT / "slurm/site.sh").read_text() + f"smart='{BINARY}'\n"
        (self.folder / "site.sh").write_text(site)
        env = {"SMART_SITE": str(self.folder / "site.sh"), "PYTHONPATH": str(ROOT / "tests")}
        sbatch = ["sbatch", "--parsable", f"--nodes={nodes}", ROOT / "slurm/hybrid.sbatch"]
        self.job = self.slurm.call(*sbatch, *args, cwd=self.folder, env=env)

    def started(self):
        """The server's process."""
        wait_for((self.folder / "started").exists)
        return int((self.folder / "started").read_text())

    def end(self, status=None):
        """The job's exit status and its output."""
        if status is not None:
            (self.folder / "status").write_text(str(status))
        self.slurm.drain()
        shown = self.slurm.call("scontrol", "show", "job", self.job)
        output = (self.folder / f"slurm-{self.job}.out").read_text()
        return int(shown.split("ExitCode=")[1].split(":")[0]), output


@pytest.fixture
def hybrid(slurm, tmp_path):
    yield Hybrid(slurm, tmp_path / "it's a $RUN")
    slurm.call("scancel", "--me")
    slurm.drain()


@pytest.mark.parametrize("status", [0, 7])
def test_the_job_has_the_simulators_status_and_the_servers_summary(hybrid, status):
    hybrid.submit("--dir", "my records", "--", *SIMULATOR)
    ended, output = hybrid.end(status)
    assert ended == status and "listening on ipc://" in output, output
    assert "forecast 10000000.0 ['--synch=1', '--', 'net work.conf']" in output
    assert "sent 9 records, and its jobs skipped 10 iterations" in output
    assert (hybrid.folder / "my records/smart-serve.jsonl").exists()


def test_several_nodes_reach_the_server(hybrid):
    hybrid.submit("--", "srun", *SIMULATOR, nodes=2)
    status, output = hybrid.end(0)
    assert status == 0 and "sent 18 records" in output and "tcp://" in output, output


@pytest.mark.parametrize(
    "args, nodes, named",
    [
        (["--allow", "", "--", *SIMULATOR], 2, "has no address"),
        (["--past", "absent", "--", *SIMULATOR], 1, "absent"),
        (["--past", "absent"], 1, "must follow --"),
    ],
)
def test_without_a_server_the_simulator_does_not_start(hybrid, args, nodes, named):
    hybrid.submit(*args, nodes=nodes)
    status, output = hybrid.end(0)
    assert status == 2 and named in output and "forecast" not in output, output


def test_a_killed_server_ends_the_job(hybrid, slurm):
    hybrid.submit("--", *SIMULATOR)
    os.kill(hybrid.started(), signal.SIGKILL)
    hybrid.end()
    assert slurm.states(hybrid.job) == ["FAILED"]


def test_a_cancelled_job_still_prints_the_summary(hybrid, slurm):
    hybrid.submit("--", *SIMULATOR)
    hybrid.started()
    slurm.call("scancel", hybrid.job)
    _, output = hybrid.end()
    assert slurm.states(hybrid.job) == ["CANCELLED"] and "skipped 10 iterations" in output, output
