"""`smart simulate` and the wall-clock time, on a stand-in for the simulator."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from growing import watching
from harness import MPIRUN, ROOT, command, smart, wait_for

STAND_IN = [sys.executable, "-S", str(ROOT / "tests/stand_in.py")]
FLAGS = ["--synch=1", "--workload_conf_file=workload.conf", "--alloc_file=alloc.conf"]
MILC = {"app": "milc", "iteration_cnt": 2000, "msg_size": 497664, "dimension_cnt": 4}
LAMMPS = {"app": "lammps", "num_time_steps": 6000}
NEKBONE = {"app": "nekbone", "Pbegin": 2, "Pend": 12, "Pstep": 1}
AGGRESSOR = {"app": "periodic_aggressor", "iteration_cnt": 200, "noise": 0.005}
PERIODS = "--workload_period_file=periods.conf"


class Case:
    """Jobs of 20 ranks, and background traffic, in a folder."""

    def __init__(self, folder, *jobs, changes=(), flags=()):
        self.folder, self.flags, self.start = folder / "case", [*FLAGS, *flags], STAND_IN
        self.out, self.log = folder / "out", folder / "starts"
        self.env = {"STAND_IN_SECONDS": "0.002", "STAND_IN_LOG": str(self.log)}
        shutil.copytree(ROOT / "tests/codes/case", self.folder)
        self.plan(*jobs)
        if changes:
            line = " ".join(f"{time_ns:.0f}:{interval}" for time_ns, interval in changes)
            self.write("periods.conf", ["0"] * len(jobs) + [f"{len(changes)} {line}"])
            self.flags.append(PERIODS)

    def write(self, name, lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def plan(self, *jobs):
        for number, cfg in enumerate(jobs):
            self.write(f"{number}.json", [json.dumps({"jobs": {"cfg": cfg}})])
        lines = [f"20 {number}.json 0 0" for number in range(len(jobs))]
        self.write("workload.conf", [*lines, "4 synthetic1 0 8000"])
        slots = [range(20 * number, 20 * number + 20) for number in range(len(jobs))]
        self.write("alloc.conf", [" ".join(map(str, job)) for job in [*slots, range(68, 72)]])

    def words(self):
        return [*self.start, *self.flags, "--", "network.conf"]

    def in_full(self, name="full"):
        """The ends of a full run, which stays in a folder of that name."""
        run = shutil.copytree(self.folder, self.folder.parent / name)
        text = subprocess.run(self.words(), cwd=run, capture_output=True, text=True).stdout
        return [float(ns) for ns in re.findall(r"node 0 Rank \d+ App \d+ finished at (.+)", text)]

    def begin(self, *args):
        words = command("simulate", "--json", "--out", self.out, *args, "--", *self.words())
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, cwd=self.folder, env=os.environ | self.env, **pipes)

    def simulate(self, *args, status=0):
        process = self.begin(*args)
        out, log = process.communicate(timeout=600)
        assert process.returncode == status and not self.alive(), log
        return json.loads(out)

    def started(self):
        return self.log.read_text().split() if self.log.exists() else []

    def alive(self):
        return [pid for pid in self.started() if is_alive(pid)]


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def assert_right(found, true_ns, within=1):
    assert len(found["jobs"]) == len(true_ns)
    for job, ns in zip(found["jobs"], true_ns):
        assert job["end_ns"] == pytest.approx(ns, rel=0.025 * within)
        assert 0 <= job["high_ns"] / job["end_ns"] - 1 <= 0.01 * within


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


STEPS = [(5e7 * n, [400, 8000, 230][n % 3]) for n in range(1, 200)]
ANY_RATES = [(5e7 * n, 200 + n * 37 % 300) for n in range(1, 200)]
BURSTS = [change for n in range(1, 30) for change in [(2e8 * n, 20), (2e8 * n + 2e6, 8000)]]


@pytest.mark.parametrize(
    ("jobs", "changes"),
    [
        pytest.param([MILC, LAMMPS], (), id="two jobs"),
        pytest.param([LAMMPS, MILC, MILC | {"iteration_cnt": 900}], (), id="three jobs"),
        pytest.param([MILC, {"app": "allreduce", "iteration_cnt": 900}], (), id="no marks"),
        pytest.param([MILC | {"iteration_cnt": 8000}, AGGRESSOR], (), id="aggressor"),
        pytest.param([MILC, NEKBONE], (), id="growing iterations"),
        pytest.param([MILC, LAMMPS | {"num_time_steps": 4}], (), id="one short job"),
        pytest.param([LAMMPS, MILC | {"cpu_freq": 2e9}], (), id="another frequency"),
        pytest.param([MILC, LAMMPS], STEPS, id="three rates"),
        pytest.param([MILC | {"iteration_cnt": 4000}], ANY_RATES, id="many rates"),
        pytest.param([MILC], BURSTS, id="bursts with a backlog"),
    ],
)
def test_the_ends_are_those_of_the_full_run_for_a_part_of_its_work(tmp_path, jobs, changes):
    case = Case(tmp_path, *jobs, changes=changes)
    true_ns, found = case.in_full(), case.simulate("--parallel", 2)
    assert_right(found, true_ns)
    assert found["simulated_ns"] < max(true_ns) / 2 and not found["in_full"]

    phases = found["phases"]
    assert [0, *(phase["to_ns"] for phase in phases[:-1])] == [phase["from_ns"] for phase in phases]
    for job in found["jobs"]:
        assert max(it["to_ns"] for it in phases if job["job"] in it["jobs"]) == job["end_ns"]


def test_the_intervals_hold_over_many_seeds(tmp_path):
    held = []
    for seed in range(1, 21):
        flags = [f"--rng-seed{number}={seed}" for number in range(1, 5)]
        case = Case(tmp_path / str(seed), MILC, LAMMPS | {"noise": 0.05}, flags=flags)
        jobs = zip(case.simulate()["jobs"], case.in_full())
        held += [job["low_ns"] <= ns <= job["high_ns"] for job, ns in jobs]
    assert sum(held) >= 28


def test_a_short_case_is_simply_run(tmp_path):
    case = Case(tmp_path, MILC | {"iteration_cnt": 9}, LAMMPS | {"num_time_steps": 7})
    found = case.simulate()
    assert found["in_full"]
    for job, ns in zip(found["jobs"], case.in_full()):
        assert job["low_ns"] == job["end_ns"] == job["high_ns"] == ns


def test_every_start_of_the_simulator_counts_as_a_sample(tmp_path):
    """Side by side, a sample may be stopped before the stand-in has logged its start."""
    case = Case(tmp_path, MILC, LAMMPS)
    found = case.simulate("--within", 2, "--parallel", 1)
    assert len(case.started()) == found["samples"] > 1


def test_samples_are_kept_for_other_counts_and_added_to_for_a_tighter_margin(tmp_path):
    case = Case(tmp_path, MILC, LAMMPS)
    first = case.simulate("--within", 2)
    started = case.started()
    again = case.simulate("--within", 2)
    assert (again["samples"], again["simulator_cpu_s"]) == (0, 0)
    assert again["jobs"][0]["end_ns"] == pytest.approx(first["jobs"][0]["end_ns"], rel=0.01)

    case.plan(MILC | {"iteration_cnt": 20_000}, LAMMPS | {"num_time_steps": 60_000})
    longer = case.simulate("--within", 2)
    assert longer["samples"] == 0 and case.started() == started
    assert len(list(case.out.glob("samples/*/*/output.txt"))) == first["samples"]
    tighter = case.simulate("--within", 0.3)
    assert tighter["samples"] > 0 and tighter["kept_samples"] == first["samples"]
    assert_right(tighter, case.in_full(), within=0.3)


@pytest.mark.parametrize("change", ["flag", "parameter", "placement", "config", "wiring"])
def test_any_other_change_gets_samples_of_its_own(tmp_path, change):
    case = Case(tmp_path, MILC)
    case.simulate("--within", 5)
    edits = {"placement": ("alloc.conf", "19", "50"), "config": ("network.conf", "4.7", "4.8")}
    edits |= {"parameter": ("0.json", "497664", "8"), "wiring": ("dfdally-72-inter", "\1", "\2")}
    if change == "flag":
        case.flags.append("--payload_sz=2048")
    else:
        name, old, new = edits[change]
        (case.folder / name).write_text((case.folder / name).read_text().replace(old, new))
    assert case.simulate("--within", 5)["kept_samples"] == 0


def test_earlier_runs_save_their_phases_unless_they_had_other_traffic(tmp_path):
    case = Case(tmp_path, MILC, LAMMPS)
    true_ns = case.in_full("same")
    smart("dataset", tmp_path / "same", "--out", tmp_path / "same-set")
    found = case.simulate("--past", tmp_path / "same-set")
    assert_right(found, true_ns)
    assert (found["samples"], found["lent_by"]) == (1, ["same"])

    case.flags.append("--payload_sz=30000")
    found = case.simulate("--past", tmp_path / "same-set")
    assert_right(found, case.in_full())
    assert found["lent_by"] == [] and "--past" in found["notes"][0]


def test_the_users_files_stay_as_they_are_wherever_they_lie(tmp_path):
    case = Case(tmp_path, MILC, LAMMPS)
    config = (case.folder / "network.conf").read_text().replace('"dfdally-72-inter', '"../inter')
    (case.folder / "network.conf").write_text(config)
    (case.folder / "dfdally-72-inter").rename(tmp_path / "inter")
    case.write("run.sh", ["#!/bin/sh", f'{" ".join(STAND_IN)} "$@"'])
    (case.folder / "run.sh").chmod(0o755)
    case.start = ["./run.sh"]
    true_ns = case.in_full()
    case.write("ross.csv", ["mine"])
    (case.folder / "iteration-logs").mkdir()
    case.write("flags", ["--synch=1  # sequential", *case.flags[1:], f"--lp-io-dir={tmp_path}/io"])
    case.flags = ["--args-file=flags"]
    before = contents(case.folder)
    assert_right(case.simulate(), true_ns)
    assert contents(case.folder) == before and not (tmp_path / "io").exists()


def test_the_command_may_have_a_launcher(tmp_path):
    case = Case(tmp_path, MILC, LAMMPS)
    true_ns, case.start = case.in_full(), [*MPIRUN, "-np", "1", *STAND_IN]
    assert_right(case.simulate("--within", 2), true_ns, within=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_the_next_call_goes_on(tmp_path, number):
    case = Case(tmp_path, MILC, LAMMPS)
    true_ns = case.in_full()
    case.start = ["sh", "-c", '"$@"; true', "sh", *STAND_IN]
    case.env["STAND_IN_SECONDS"] = "0.1"
    process = case.begin("--parallel", 2, "--within", 0.5)
    kept = case.out.rglob if number == signal.SIGKILL else lambda _: case.started()[1:]
    wait_for(lambda: list(kept("sample.json")))
    process.send_signal(number)
    assert process.wait() != 0
    wait_for(lambda: not case.alive())

    case.env["STAND_IN_SECONDS"] = "0.002"
    found = case.simulate()
    assert found["kept_samples"] > 0
    assert_right(found, true_ns)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash", "was killed by signal 11"),
        ("fail", "failed with status 3"),
        ("quit", "ended when job 0 had marked"),
        ("hang", "seems to hang"),
    ],
)
def test_a_simulator_that_fails_is_quoted_and_its_marks_are_not_kept(tmp_path, fault, words):
    case = Case(tmp_path, MILC)
    case.env["STAND_IN_FAULT"] = fault
    error = case.simulate("--parallel", 1, "--idle", 2 if fault == "hang" else 600, status=1)
    assert words in error["error"] and error["error"].endswith(f"about to {fault}")
    del case.env["STAND_IN_FAULT"]
    assert case.simulate()["kept_samples"] == 0


@pytest.mark.parametrize(
    ("name", "lines", "words"),
    [
        (
            "workload.conf",
            ["20 0.json 0 0", "", "4 synthetic1 0 8"],
            "workload.conf:2: CODES needs",
        ),
        ("workload.conf", ["20 milc 0 0"], "copy its JSON file"),
        ("workload.conf", ["20 gone.json 0 0"], "gone.json: No such file"),
        ("workload.conf", ["4 synthetic1 0 8000"], "no application"),
        ("0.json", ['{"jobs":{"cfg":{"app":"nearest_neighbor","iteration_cnt":9}}}'], "no marks"),
        ("alloc.conf", ["0 1 2"], "alloc.conf:1: "),
        ("periods.conf", ["0", "2 10:5"], "periods.conf:2: the file ends"),
        ("periods.conf", ["0", "1 10:x"], "periods.conf:2: "),
    ],
)
def test_a_case_that_cannot_be_sampled_is_refused_before_anything_starts(
    tmp_path, name, lines, words
):
    case = Case(tmp_path, MILC, changes=[(1e6, 100)])
    case.write(name, lines)
    assert words in case.simulate(status=2)["error"] and not case.started()


def test_the_page_has_the_answer_and_spares_other_files(tmp_path):
    case = Case(tmp_path, MILC, flags=["--end=1e9"])
    case.out.mkdir()
    (case.out / "simulate.json").write_text("mine")
    assert "did not write this file" in case.simulate(status=2)["error"] and not case.started()
    (case.out / "simulate.json").unlink()
    found = case.simulate()
    page = Path(found["page"]).read_text()
    assert f"{found['jobs'][0]['end_ns'] / 1e6:.3f}" in page and "raise its --end" in page


def unfinished(tmp_path, share, seconds):
    """A run that has written so much of its marks in so many seconds. MILC sends the most."""
    lammps = LAMMPS | {f"num_{axis}_replicas": 1 for axis in "xyz"}
    case = Case(tmp_path, MILC | {"msg_size": 10**9}, lammps)
    case.in_full()
    marks = tmp_path / "full/iteration-logs/pe=0.txt"
    marks.write_bytes(marks.read_bytes()[: int(share * marks.stat().st_size)])
    os.utime(marks.parent, (1e9, 1e9))
    os.utime(marks, (1e9 + seconds, 1e9 + seconds))
    return tmp_path / "full"


def test_finish_says_how_long_the_simulator_still_needs_by_the_work_that_is_left(tmp_path):
    found = smart("finish", unfinished(tmp_path, 0.2, 7200))
    milc = found["jobs"][0]
    expected = 7200 * (milc["planned"] / milc["done"] - 1)
    assert found["wall_seconds_left"] == pytest.approx(expected, rel=0.001)
    assert re.fullmatch(r"0-07:\d\d:00", found["slurm_time"])


def test_a_copied_run_has_no_wall_clock_time(tmp_path):
    assert smart("finish", unfinished(tmp_path, 0.2, 0.01))["wall_seconds_left"] is None


def test_watch_ends_once_the_ends_are_known_well_enough(tmp_path):
    case = Case(tmp_path, MILC)
    case.in_full()
    marks = tmp_path / "full/iteration-logs/pe=0.txt"
    lines = marks.read_text().splitlines(True)
    marks.write_text("".join(lines[: 20 * 15]))
    with watching(tmp_path / "full", "--within", 0.5) as watcher:
        assert watcher.until()["jobs"][0]["done"] == 15
        with marks.open("a") as file:
            file.writelines(lines[20 * 15 : 20 * 600])
        status, _ = watcher.end()
    (job,) = watcher.updates[-1]["jobs"]
    assert status == 0 and job["done"] > 15 and job["high_ns"] <= 1.005 * job["end_ns"]
