"""Cases for `smart simulate`: the reference runs' inputs, and cheap ones on the same machine."""

import json
import random
import resource
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import command
from simulator import CASE, Simulator, digest, ends_ns

PAYLOAD, PERIODS = "--payload_sz=16384", "--workload_period_file=periods.conf"
REFERENCE_FLAGS = {"df72-ending": [], "df72-cont": [PAYLOAD], "df72-bursty": [PAYLOAD, PERIODS]}
Job = tuple[int, dict[str, Any]]


def parameters(name: str, **changes: object) -> dict[str, Any]:
    return dict(json.loads((CASE / f"{name}.json").read_text())["jobs"]["cfg"] | changes)


def milc(count: int, message: int, sizes: list[int]) -> Job:
    cfg = parameters("milc", iteration_cnt=count, msg_size=message)
    return sizes[0] * sizes[1], cfg | {"dimension_cnt": 2, "dimension_sizes": sizes}


def lammps(count: int) -> Job:
    return 8, parameters("lammps", num_time_steps=count)


def aggressor(count: int) -> Job:
    incast = {"size": 8, "iters_per_iter": 4, "dest_rank_id": 7, "src_rank_id_interval": [0, 6]}
    incast |= {"msg_req_bytes": 1 << 20, "msg_rsp_bytes": 0}
    cfg = parameters("lammps", app="periodic_aggressor", lammps_iters_per_iter=2, debug=False)
    del cfg["num_time_steps"]
    return 8, cfg | {f"incast_{key}": it for key, it in incast.items()} | {"iteration_cnt": count}


ALLREDUCE = {"app": "allreduce", "cpu_freq": 4e9, "compute_delay": 0, "msg_req_bytes": 1 << 19}
BURSTS = [f"{4e7 * n:.0f}:1500 {4e7 * n + 1e6:.0f}:400000" for n in range(1, 12)]
CHEAP: dict[str, list[Job]] = {
    "three-jobs": [milc(900, 1 << 17, [4, 4]), lammps(90), milc(400, 1 << 18, [3, 3])],
    "rare-bursts": [milc(900, 1 << 17, [4, 4])],
    "aggressor": [milc(1500, 1 << 17, [4, 4]), aggressor(20)],
    "unmarked": [milc(900, 1 << 17, [4, 4]), (8, ALLREDUCE | {"iteration_cnt": 400})],
}


@dataclass
class Case:
    simulator: Simulator
    folder: Path
    flags: list[str] = field(default_factory=list)
    processes: int = 1

    def words(self) -> list[str]:
        *start, dashes, config = self.simulator.command(self.processes)
        return [*start, *self.flags, dashes, config]

    def simulate(self, out: Path, *args: object) -> Any:
        words = command("simulate", "--json", "--out", out, *args, "--", *self.words())
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def in_full(self) -> tuple[list[float], float]:
        """The jobs' ends and the CPU seconds of the full run, which is simulated only once."""
        inputs = digest([self.simulator.binary, *sorted(self.folder.iterdir())])
        run = self.simulator.kept / inputs / " ".join(["full", *self.flags])
        if not (run / "seconds").exists():
            shutil.rmtree(run, ignore_errors=True)
            shutil.copytree(self.folder, run)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.start(run).wait()
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            (run / "seconds").write_text(str(sum(after[:2]) - sum(before[:2])))
        applications = (run / "workload.conf").read_text().count(".json")
        return ends_ns(run)[:applications], float((run / "seconds").read_text())

    def start(self, run: Path) -> subprocess.Popen[bytes]:
        with (run / "out.txt").open("w") as out:
            return subprocess.Popen(self.words(), cwd=run, stdout=out, stderr=subprocess.STDOUT)

    def lengthen(self, factor: int) -> None:
        for file in self.folder.glob("*.json"):
            content = json.loads(file.read_text())
            for key in {"iteration_cnt", "num_time_steps"} & content["jobs"]["cfg"].keys():
                content["jobs"]["cfg"][key] *= factor
            file.write_text(json.dumps(content))

    def estimates_of_length(self) -> tuple[float, list[tuple[float, float]]]:
        """Runs it. Returns its seconds, and at some of them what `finish` expected in all."""
        began, process, estimates = time.monotonic(), self.start(self.folder), []
        while process.poll() is None:
            time.sleep(0.5)
            done = subprocess.run(command("finish", self.folder, "--json"), capture_output=True)
            now, left = time.monotonic() - began, json.loads(done.stdout).get("wall_seconds_left")
            estimates.append((now, now + (float("inf") if left is None else left)))
        return time.monotonic() - began, estimates


def seeded(seed: int) -> list[str]:
    return [f"--rng-seed{number}={1000 * seed + number}" for number in range(1, 5)]


def reference(simulator: Simulator, folder: Path, name: str, codes: Path) -> Case:
    folder.mkdir()
    for file in (CASE if name == "pair" else codes / name).iterdir():
        if file.is_file():
            shutil.copyfile(file, folder / file.name)
    return Case(simulator, folder, list(REFERENCE_FLAGS.get(name, [])))


def cheap(simulator: Simulator, folder: Path, name: str, seed: int) -> Case:
    """Some small jobs on random nodes, beside 16 nodes of background traffic."""
    shutil.copytree(CASE, folder, ignore=shutil.ignore_patterns("*.json"))
    free = random.Random(0).sample(range(72), 72)
    lines, slots = [], []
    for number, (ranks, cfg) in enumerate(CHEAP[name]):
        (folder / f"{number}.json").write_text(json.dumps({"jobs": {"size": ranks, "cfg": cfg}}))
        lines.append(f"{ranks} {number}.json 0 0\n")
    lines.append("16 synthetic1 0 400000\n")
    for line in lines:
        slots.append(" ".join(str(free.pop()) for _ in range(int(line.split()[0]))) + "\n")
    (folder / "workload.conf").write_text("".join(lines))
    (folder / "alloc.conf").write_text("".join(slots))
    case = Case(simulator, folder, [PAYLOAD, *seeded(seed)])
    if name == "rare-bursts":
        (folder / "periods.conf").write_text(f"0\n{2 * len(BURSTS)} {' '.join(BURSTS)}\n")
        case.flags.append(PERIODS)
    return case
