"""Real CODES on the case in this folder: MILC, LAMMPS and background traffic on 72 nodes."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zmq
from director import CONTEXT, STOCK_TRAINABLE, Client, frame, serving_stock
from harness import MPIRUN

CASE = Path(__file__).parent / "case"
FINISHED = re.compile(r"^Network node \S+ Rank \S+ App (\d+) finished at ([\d.]+)", re.M)
Window = tuple[int, int]


def skipping(window: Window) -> dict[str, int]:
    """The settings of a DIRECTOR block."""
    switches = {f"{name}_enabled": 1 for name in ("surrogate", "training", "inferencing")}
    return switches | {"start_iter": window[0], "end_iter": window[1]}


def prepare(run: Path, workload: str, director: dict[str, int]) -> Path:
    """The inputs of `pair`, or of `solo`, which leaves LAMMPS out."""
    shutil.copytree(CASE, run)
    if workload == "solo":
        for file in run / "workload.conf", run / "alloc.conf":
            milc, _, background = file.read_text().splitlines(True)
            file.write_text(milc + background)
    if director:
        text = (run / "network.conf").read_text()
        text = text.replace('nw-lp="2";', 'nw-lp="2";\n      dir-nw-lp="2";')
        block = "".join(f'   {key}="{value}";\n' for key, value in director.items())
        (run / "network.conf").write_text(f"{text}DIRECTOR\n{{\n{block}}}\n")
    return run


def ends_ns(run: Path) -> list[float]:
    """By job, when its last rank finished."""
    ends: dict[int, float] = {}
    for job, ns in FINISHED.findall((run / "out.txt").read_text()):
        ends[int(job)] = max(ends.get(int(job), 0), float(ns))
    return [ends[job] for job in sorted(ends)]


def errors(run: Path, full: Path) -> list[float]:
    """By job, the error of its end in percent."""
    return [100 * (ns / true - 1) for ns, true in zip(ends_ns(run), ends_ns(full), strict=True)]


def marks_ns(run: Path) -> dict[int, list[float]]:
    """By node, when it finished each iteration."""
    marks: dict[int, list[float]] = {}
    for words in map(str.split, (run / "iteration-logs/pe=0.txt").read_text().splitlines()):
        marks.setdefault(int(words[3]), []).append(float(words[-1]))
    return marks


@contextmanager
def serving_truth(full: Path, window: Window) -> Iterator[Client]:
    """A server that knows each node's durations in the full run."""
    left = {node: list(np.diff(ends)[window[0] :]) for node, ends in marks_ns(full).items()}
    listener = CONTEXT.socket(zmq.REP)
    client = Client(f"tcp://127.0.0.1:{listener.bind_to_random_port('tcp://127.0.0.1')}")

    def answer() -> None:
        head = {"cmd": ""}
        while head["cmd"] != "exit":
            head = json.loads(listener.recv().split(b"\0")[0])
            reply = {"status": "done", "et": "0"}
            if head.get("operation") == "inference":
                # A job that ends within the window asks once more, and gets its last again.
                durations = left[int(head["args"][1])]
                reply["predictions"] = str(durations.pop(0) if durations[1:] else durations[0])
            listener.send_json(reply)
        listener.close()

    threading.Thread(target=answer, daemon=True).start()
    try:
        yield client
    finally:
        client.send(frame({"cmd": "exit"}))


@dataclass
class Simulator:
    binary: Path
    source: Path
    kept: Path
    """Holds the runs in which smart has no part, so that each is simulated once."""

    def command(self, processes: int) -> list[str]:
        """Several processes run optimistically, with rollbacks."""
        launcher = [*MPIRUN, "-np", str(processes)] if processes > 1 else []
        words = [*launcher, str(self.binary), f"--synch={3 if launcher else 1}"]
        words += ["--workload_type=swm-online", "--workload_conf_file=workload.conf"]
        return [*words, "--alloc_file=alloc.conf", "--", "network.conf"]

    def simulate(self, run: Path, server: Client | None, processes: int = 1) -> Path:
        words = self.command(processes)
        env = os.environ | ({"ZMQML_ENDPOINT": server.endpoint} if server else {})
        with (run / "out.txt").open("w") as out:
            done = subprocess.run(
                words, cwd=run, env=env, stdout=out, stderr=subprocess.PIPE, text=True, timeout=3600
            )
        assert done.returncode == 0, done.stderr[-2000:]
        return run

    def full(self, workload: str) -> Path:
        return self.once(f"{workload}-full", workload, {}, nullcontext())

    def stock(self, workload: str, window: Window, trained: bool) -> Path:
        """Alone, a job trains the ridge on every batch; a pair does once, at the window."""
        director, env = skipping(window), STOCK_TRAINABLE if trained else {}
        if trained and workload == "solo":
            env = env | {"ZMQML_AUTO_TRAIN_ON_RECORDS": "1"}
        elif trained:
            director |= {"retrain_enabled": 1, "retrain_iter": window[0]}
        name = f"{workload}-{window[0]}-{window[1]}-{'trained' if trained else 'untrained'}"
        return self.once(name, workload, director, serving_stock(self.source, env))

    def truth(self, workload: str, window: Window) -> Path:
        server = serving_truth(self.full(workload), window)
        name = f"{workload}-{window[0]}-{window[1]}-truth"
        return self.once(name, workload, skipping(window), server)

    def once(
        self,
        name: str,
        workload: str,
        director: dict[str, int],
        server: AbstractContextManager[Client | None],
    ) -> Path:
        run = self.kept / digest([self.binary, *sorted(CASE.iterdir())]) / name
        if not run.exists():
            run.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.kept) as draft, server as started:
                self.simulate(prepare(Path(draft) / name, workload, director), started).rename(run)
        return run


def digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
