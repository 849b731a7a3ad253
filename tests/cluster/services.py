"""A real S3 server and a real Slurm of two nodes, both on loopback."""

import os
import socket
import subprocess
import urllib.request
from pathlib import Path

from harness import wait_for

KEY, SECRET = "testkey", "testsecret"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Minio:
    def __init__(self, folder: Path) -> None:
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "NO_PROXY": "127.0.0.1",
        }

    def start(self) -> None:
        quiet = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
        self.server = subprocess.Popen(
            ["minio", "server", "--quiet", "--address", self.address, self.folder],
            env=os.environ | quiet | {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET},
        )
        wait_for(self.is_ready)

    def is_ready(self) -> bool:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            opener.open(f"http://{self.address}/minio/health/cluster").close()
        except OSError:
            return False
        return True

    def kill(self) -> None:
        self.server.kill()
        self.server.wait()

    def request(self, path: str, *options: object) -> bytes:
        curl = ["curl", "-fsS", "--noproxy", "*", "--retry", "5", "-u", f"{KEY}:{SECRET}"]
        curl += ["--aws-sigv4", "aws:amz:us-east-1:s3"]
        curl += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *map(str, options)]
        return subprocess.check_output([*curl, f"http://{self.address}/{path.replace('=', '%3D')}"])


class Slurm:
    """It must run as root, in a folder with a short path."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.daemons = folder, list[subprocess.Popen[bytes]]()
        self.env = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_mpi_yield_when_idle": "1",
        }

    def start(self) -> None:
        folder, ports = self.folder, [free_port() for _ in range(3)]
        for name in "state", "spool/n1", "spool/n2", "tmp/n1", "tmp/n2":
            (folder / name).mkdir(parents=True)
        for name in "slurm.conf", "gres.conf":
            text = (Path(__file__).parent / f"{name}.in").read_text().replace("@DIR@", str(folder))
            for number, port in enumerate(ports):
                text = text.replace(f"@PORT{number}@", str(port))
            (folder / name).write_text(text)
        # Slurm takes any character device for a GPU.
        (folder / "gpu0").symlink_to("/dev/null")
        (folder / "gpu1").symlink_to("/dev/zero")
        self.call("mungekey", "--create", f"--keyfile={folder}/key-file")
        files = [f"--{kind}={folder}/{kind}" for kind in ("key-file", "pid-file", "seed-file")]
        self.spawn("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        wait_for((folder / "munge.sock").exists)
        self.spawn("slurmctld", "-D", "-c")
        for node in "n1", "n2":
            self.spawn("slurmd", "-D", "-N", node)
        wait_for(lambda: self.call("sinfo", "-h", "-t", "idle", "-o", "%D") == "2")

    def spawn(self, *command: str) -> None:
        quiet = subprocess.DEVNULL
        self.daemons.append(subprocess.Popen(command, env=os.environ | self.env, stderr=quiet))

    def stop(self) -> None:
        if len(self.daemons) == 4:
            self.call("scancel", "--me")
            self.drain()
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()

    def call(
        self, *command: object, cwd: Path | None = None, env: dict[str, str] | None = None
    ) -> str:
        full = os.environ | self.env | (env or {})
        return subprocess.check_output(
            list(map(str, command)), cwd=cwd, env=full, text=True
        ).strip()

    def jobs(self) -> list[str]:
        """Each queued job's number, state and reason."""
        return self.call("squeue", "-h", "-o", "%i %T %r").splitlines()

    def drain(self) -> None:
        wait_for(lambda: not self.jobs(), pause=0.3)

    def states(self, job: str) -> list[str]:
        """How a job ended, or each task of an array."""
        fields = self.call("scontrol", "show", "job", job).split()
        return sorted(field.split("=")[1] for field in fields if field.startswith("JobState="))


def site(home: Path, *lines: str) -> None:
    """Adds to the site's settings."""
    with open(home / "slurm/site.sh", "a") as file:
        print(*lines, sep="\n", file=file)


def logs(home: Path) -> str:
    return "".join(path.read_text() for path in sorted(home.glob("slurm-*.out")))
