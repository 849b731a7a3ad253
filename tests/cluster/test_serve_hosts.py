"""Which machines `smart serve` admits, in network namespaces that have no route out."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import lacking
from harness import ROOT, command

# The server is at 10.77.0.1. The namespace `other` is two machines, at 10.77.0.2 and 10.77.0.3.
NETWORK = """
mkdir -p /run/netns && mount -t tmpfs none /run/netns && ip netns add other
ip link add here type veth peer name there netns other
ip address add 10.77.0.1/24 dev here && ip link set here up && ip link set lo up
for n in 2 3; do ip -n other address add 10.77.0.$n/24 dev there; done
ip -n other link set there up
exec "$@"
"""
CALLER = """
import os
from director import Client, frame

server = os.environ["ZMQML_ENDPOINT"].removeprefix("tcp://")
for source in "10.77.0.2", "10.77.0.3":
    print(Client(f"tcp://{source}:0;{server}").send(frame({"cmd": "nothing"}))["status"])
"""


@pytest.mark.parametrize(
    "nodes, flags, expected",
    [
        ("10.77.0.[1-2]", [], ["done", "failed"]),
        ("", ["--allow", "10.77.0.3"], ["failed", "done"]),
        ("", ["--allow", "10.77.0.0/24"], ["done", "done"]),
        ("", ["--bind", "tcp://10.77.0.1:*"], ["failed", "failed"]),
    ],
)
def test_only_the_jobs_nodes_and_the_allowed_ones_are_admitted(tmp_path, nodes, flags, expected):
    if os.geteuid() or not shutil.which("ip"):
        lacking("network namespaces need root and iproute2")
    caller = ["ip", "netns", "exec", "other", sys.executable, "-B", "-c", CALLER]
    words = ["unshare", "--net", "--mount", "sh", "-ec", NETWORK, "-"]
    words += command("serve", *flags, "--", *caller)
    (tmp_path / "slurm.conf").touch()
    env = {"SLURM_JOB_NODELIST": nodes, "SLURM_CONF": str(tmp_path / "slurm.conf")}
    env = os.environ | env | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout.split()[:2] == expected, done.stderr
