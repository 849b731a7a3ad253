"""The client of CODES's director, and the two servers that it can call. All on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zmq
from harness import ROOT, command, wait_for

BATCH = 9
CONTEXT = zmq.Context()
TIMEOUT_MS = 120_000
# With its defaults, the stock server needs 34 records of a client before it can train.
STOCK_TRAINABLE = {
    "ZMQML_ITERATION_HISTORY_LEN": "2",
    "ZMQML_ITERATION_HORIZON": "3",
    "ZMQML_ITERATION_TRAIN_STRIDE": "1",
}


def frame(head: object, payload: str = "") -> bytes:
    return f"{json.dumps(head)}\0{payload}".encode()


def request(operation: str, *args: object, payload: str = "") -> bytes:
    """A frame as the simulator writes it, with the count before the arguments."""
    head = {"cmd": "director-request", "surrogate_family": "iteration-time"}
    counted = [str(arg) for arg in (len(args), *args)]
    return frame(head | {"operation": operation, "args": counted}, payload)


def forecast_in(reply: dict[str, str]) -> str:
    """The simulator lists the fields that are there, and takes the third."""
    return [reply[key] for key in ("status", "et", "id", "predictions") if key in reply][2]


class Client:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint

    def send(self, *frames: bytes) -> dict[str, str]:
        """One request on a fresh socket, as in the simulator. Every reply must have this form."""
        with CONTEXT.socket(zmq.REQ) as connection:
            connection.linger = 0
            connection.connect(self.endpoint)
            connection.send_multipart(frames)
            assert connection.poll(TIMEOUT_MS), f"no reply to {frames[0][:200]!r}"
            (text,) = connection.recv_multipart()
        reply: dict[str, str] = json.loads(text)
        assert all(isinstance(value, str) for value in reply.values()), reply
        return reply

    def call(self, operation: str, *args: object, payload: str = "") -> dict[str, str]:
        reply = self.send(request(operation, *args, payload=payload))
        assert reply["status"] == "done", reply
        return reply

    def failure(self, operation: str, *args: object, payload: str = "") -> str:
        reply = self.send(request(operation, *args, payload=payload))
        assert reply["status"] == "failed", reply
        return reply["error"]

    def begin(self) -> None:
        """What each of a simulator's processes sends first."""
        assert self.send(frame({"cmd": "set-debug", "args": ["1", "0"]}))["status"] == "done"

    def record(self, node: int, durations_ns: Iterable[float], batch: int = BATCH) -> None:
        words = [f"{ns:f}" for ns in durations_ns]
        for part in (words[at : at + batch] for at in range(0, len(words), batch)):
            self.call("send-records", node, len(part), payload=" ".join(part))

    def ask(self, node: int) -> float:
        return float(forecast_in(self.call("inference", node, 1)))

    def records(self) -> int:
        return int(self.call("model-status", "all")["total_records"])


class Server(Client):
    """A process. Its log goes to a file, since a full pipe would stop it."""

    def __init__(self, words: list[str], log: Path, env: dict[str, str]) -> None:
        self.log_file = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                words, stdout=subprocess.PIPE, stderr=file, text=True, env=env, cwd=log.parent
            )

    def log(self) -> str:
        return self.log_file.read_text()

    def output(self) -> str:
        """What it printed, once it has ended in good order."""
        output, _ = self.process.communicate(timeout=120)
        assert self.process.returncode == 0 and "panicked" not in self.log(), self.log()
        return output

    def stop(self) -> str:
        assert self.send(frame({"cmd": "exit", "args": ["dummy"]}))["status"] == "none"
        return self.output()

    def summary(self) -> Any:
        return json.loads(self.stop())


@contextmanager
def running(words: list[str], env: dict[str, str]) -> Iterator[Server]:
    """Kills the process at the end, as `kill -9` does."""
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(words, Path(scratch) / "log", os.environ | env)
        try:
            yield server
        finally:
            server.process.kill()
            server.process.communicate()


@contextmanager
def serving(
    folder: Path, *args: object, bind: str = "tcp://127.0.0.1:*", as_json: bool = True
) -> Iterator[Server]:
    words = command("serve", "--dir", folder, "--bind", bind, *args, *["--json"] * as_json)
    with running(words, {}) as server:
        listening = re.compile(r"listening on (\S+)\n")
        wait_for(lambda: listening.search(server.log()) or server.process.poll() is not None)
        assert (found := listening.search(server.log())), server.log()
        server.endpoint = found[1]
        yield server


@contextmanager
def serving_stock(source: Path, env: dict[str, str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-B", ROOT / "tests/codes/stock_server.py", source.resolve(), port]
    with running(list(map(str, words)), env) as server:
        server.endpoint = f"tcp://127.0.0.1:{port}"
        assert server.send(frame({"cmd": "nothing"}))["status"] == "done"
        yield server
