"""Step times as real applications log them, and the ends that follow from them."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from growing import watching
from harness import CASES, attempt, manifest, refusal, smart, table

SECONDS = np.random.default_rng(0).uniform(0.49, 0.51, 60).round(6)
ENDS = SECONDS.cumsum().round(6)
DATE = 1_750_000_000


def job(run, planned, *args):
    return smart("finish", run, "--iterations", f"0={planned}", *args)["jobs"][0]


def of_case(name):
    return CASES / name / "run"


def write(run, header, rows, name="steps.csv"):
    run.mkdir(exist_ok=True, parents=True)
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (run / name).write_text("\n".join(lines) + "\n")
    return run


@pytest.mark.parametrize(
    ("folder", "planned", "done", "end_ms", "tolerance", "warning"),
    [
        ("steps-counted-from-one/run", 40, 20, 4000, 0.01, "from 1"),
        ("marks-every-tenth-step/run", 1000, 400, 2000, 0.02, "an iteration is 10 steps"),
        ("marks-every-tenth-step/later", 1000, 400, 2000, 0.02, "an iteration is 10 steps"),
        ("marks-every-tenth-step/run", 405, 400, 810, 0.002, ""),
        ("step-times-with-other-columns/run", 100, 20, 5000, 0.02, ""),
        ("run-resumed-from-a-checkpoint/run", 300, 100, 320e3, 0.01, "did 20 steps again"),
        ("one-long-pause/run", 1000, 100, 4600e3, 0.005, "leaves out iteration 50"),
    ],
)
def test_a_log_gives_its_steps_and_its_end(folder, planned, done, end_ms, tolerance, warning):
    ran = attempt("finish", CASES / folder, "--iterations", f"0={planned}", "--json")
    (found,) = json.loads(ran.stdout)["jobs"]
    assert (found["done"], found["planned"]) == (done, planned)
    assert found["end_ns"] / 1e6 == pytest.approx(end_ms, rel=tolerance)
    assert found["low_ns"] < found["end_ns"] < found["high_ns"] < 1.1 * found["end_ns"]
    assert warning in ran.stdout + ran.stderr
    assert smart("finish", CASES / folder, "--iterations", f"0={done}")["ended"]


def test_times_of_the_wall_clock_count_from_the_start(out):
    run = of_case("marks-in-unix-time")
    ran = attempt("finish", run, "--iterations", "0=600")
    assert "count from 2025-06-15 15:06:40" in ran.stderr
    assert int(ran.stdout.split(" % is done")[0].split()[-1]) <= 10
    assert smart("finish", run, "--backtest")["jobs"][0]["skippable"] <= 1 / 3
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["duration_ns"].max() < 2e9


def dates(form):
    return [datetime.fromtimestamp(DATE + end, UTC).strftime(form) for end in ENDS]


@pytest.mark.parametrize(
    ("header", "times", "args"),
    [
        ("step,end_ms", ENDS * 1e3, ()),
        ("Step,Time (s)", ENDS, ()),
        ("step,time_s", SECONDS, ()),
        ("iter,duration_us", SECONDS * 1e6, ()),
        ("step,timestamp", (DATE + ENDS) * 1e3, ()),
        ("step,timestamp", dates("%Y-%m-%dT%H:%M:%S.%fZ"), ()),
        ("iteration,end_ns", dates("%Y-%m-%d %H:%M:%S.%f"), ()),
        ("iteration,end_s", 86_400 + ENDS, ()),
        ("n,took", SECONDS / 60, ("--columns", "iteration=n,duration_min=took")),
        ("n,ticks", ENDS * 100, ("--columns", "iteration=n,end_ms=ticks*10")),
        ("n,took", SECONDS, ("--set", "dataset.columns.duration_s=took")),
    ],
)
def test_other_columns_and_units_give_the_same_marks(run, out, header, times, args):
    write(run, header, enumerate(times, 1))
    smart("dataset", run, "--out", out, *args)
    marks = table(out, "iterations")
    assert marks["iteration"].to_list() == list(range(60))
    assert marks["end_ns"].to_numpy() == pytest.approx(ENDS * 1e9, abs=1e3)
    assert smart("dataset", run, "--out", out, *args)["runs"][0]["outcome"] == "unchanged"


@pytest.mark.parametrize(
    ("header", "times", "args", "words"),
    [
        ("step,time", ENDS, (), "steps.csv:2: the unit of the column time is unknown"),
        ("step,time_s", 100 + ENDS, (), "--columns duration_s=time_s"),
        ("step,loss", ENDS, (), "steps.csv: no iteration marks here: it has no column of times"),
        ("step,end_s", ENDS, ("--columns", "rank=process"), "no column process"),
        ("step,end_s", ENDS, ("--columns", "end=end_s"), "add the unit"),
        ("step,end_s", [*ENDS[:9], "x", *ENDS[10:]], (), 'steps.csv:11: end_s is "x"'),
        ("step,end_s", [*ENDS[:9], 0.1, *ENDS[10:]], (), "steps.csv:11: job 0 rank 0 has its time"),
        ("step,end_s", ENDS, ("--columns", "step=step*10"), "only a time or a counter"),
        ("step,end_s", ENDS, ("--pattern", "(?<end_s"), "pattern: "),
        ("step,end_s", ENDS, ("--pattern", "(\\d+)"), "it needs a group for the time"),
        ("step,end_s", ENDS, ("--pattern", "took (?<end_s>.+)"), "matches the pattern"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(run, header, times, args, words):
    assert words in refusal("finish", write(run, header, enumerate(times)), *args)


def test_a_tensorboard_export_has_some_of_the_steps_and_may_be_resumed(run, out):
    random = np.random.default_rng(1)
    steps = np.concatenate([np.arange(6000), np.arange(5000, 8000)])
    kept = np.sort(random.choice(len(steps), 1000, replace=False))
    write(run, "Wall time,Step,Value", ((DATE + 0.2 * at, steps[at], 1.5) for at in kept))
    found = job(run, 20_000)
    assert found["end_ns"] / 1e9 == pytest.approx(0.2 * (21_000 - kept[0]), abs=1.5)
    smart("dataset", run, "--out", out)
    stride = manifest(out)["runs"][0]["jobs"][0]["numbering"]["stride"]
    assert table(out, "iterations")["duration_ns"].median() == pytest.approx(stride * 2e8, rel=1e-4)


LAMMPS = r"^(?<iteration>\d+)\s+(?<end_s>[\d.e+-]+)$"
WRF = r"Timing for main: .* on domain +1: +(?<duration_s>[\d.]+) elapsed"


def test_the_log_of_lammps_goes_on_through_several_runs(run):
    run.mkdir()
    blocks = [
        "run 500\n   Step          CPU\n"
        + "".join(f"{first + step:10}   {step * 0.002:g}\n" for step in range(0, 501, 50))
        + "Loop time of 1 on 4 procs for 500 steps with 4000 atoms\n"
        for first in (0, 500)
    ]
    (run / "log.lammps").write_text("LAMMPS (2 Aug 2023)\n" + "".join(blocks))
    found = job(run, 3000, "--pattern", LAMMPS)
    assert (found["done"], found["end_ns"]) == (1000, pytest.approx(6e9))


def test_the_log_of_wrf_has_no_step_numbers_and_is_written_twice(run):
    run.mkdir()
    line = "Timing for main: time 2000-01-24_12:03:00 on domain   {}:    {:.5f} elapsed seconds\n"
    log = "".join(line.format(2, 9) + line.format(1, seconds) for seconds in SECONDS)
    for name in "rsl.error.0000", "rsl.out.0000":
        (run / name).write_text(log + "Timing for main: time 2000-01-24_1")
    assert "name one with --marks" in refusal("finish", run, "--pattern", WRF)
    found = job(run, 60, "--pattern", WRF, "--marks", "rsl.error.0000")
    assert found["end_ns"] == pytest.approx(ENDS[-1] * 1e9, rel=1e-5)


def test_a_config_names_the_columns_of_every_run_of_a_campaign(tmp_path, out):
    for name in "ab":
        write(tmp_path / "runs" / name, "n,took", enumerate(SECONDS))
    config = tmp_path / "c.toml"
    config.write_text("[[runs]]\npath = 'runs'\ncolumns = { iteration = 'n', duration_s = 'took' }")
    smart("dataset", "--config", config, "--out", out, processes=2)
    assert table(out, "iterations").group_by("run").len()["len"].to_list() == [60, 60]


def test_jobs_may_have_slurm_ids_and_ranks_may_have_hosts(run, out):
    rows = [
        (slurm_id, rank, f"node{rank}", step, end * 1e9)
        for slurm_id in (4711023, 4711009)
        for rank in range(2)
        for step, end in enumerate(ENDS)
    ]
    write(run, "job,rank,terminal,iteration,end_ns", rows)
    jobs = smart("finish", run, "--iterations", "4711023=70,4711009=80")["jobs"]
    assert [(job["workload"], job["planned"]) for job in jobs] == [("4711009", 80), ("4711023", 70)]


def test_a_large_table_is_converted_alike_by_any_number_of_workers(run, out):
    run.mkdir()
    steps = np.concatenate([np.arange(1, 30_001), np.arange(25_001, 40_001)])
    frame = pl.DataFrame({"iteration": steps, "end_ns": 1000 * np.arange(1, len(steps) + 1)})
    frame.join(pl.DataFrame({"rank": range(4)}), how="cross").write_csv(run / "marks.csv")
    for processes in 1, 2:
        smart("dataset", run, "--out", out / str(processes), processes=processes)
        marks = table(out / str(processes), "iterations")
        assert len(marks) == 160_000 and marks["end_ns"].max() == 45e6
        assert marks.filter(pl.col("duration_ns") != 1000)["iteration"].to_list() == [25_000] * 4


@pytest.mark.parametrize("stride", [1, 5])
def test_watch_follows_a_restart(run, stride):
    steps = [*range(stride, 61, stride), *range(40 + stride, 101, stride)]
    rows = [(0, step - (stride == 1), at * stride * 10**9) for at, step in enumerate(steps, 1)]
    write(run, "rank,iteration,end_ns", rows[: 60 // stride])
    with watching(run, "--iterations", "0=100") as watcher:
        watcher.until(lambda status: status["jobs"][0]["done"] == 60)
        write(run, "rank,iteration,end_ns", rows[: 70 // stride], ".next")
        (run / ".next").rename(run / "steps.csv")
        found = watcher.until(lambda status: status["jobs"][0]["done"] == 50)["jobs"][0]
        assert found["end_ns"] == pytest.approx(120e9)
        write(run, "rank,iteration,end_ns", rows, ".next")
        (run / ".next").rename(run / "steps.csv")
        status, log = watcher.end()
    assert status == 0 and watcher.updates[-1]["ended"] and "more than the ends" not in log


def test_long_iterations_that_recur_are_part_of_the_pace(run):
    seconds = np.where(np.arange(400) % 100 == 50, 51, 1)
    write(run, "step,duration_s", enumerate(seconds))
    assert job(run, 1000)["end_ns"] == pytest.approx(1500e9, rel=0.05)


@pytest.mark.parametrize("is_simulated", [False, True])
def test_the_interval_holds_a_pace_that_has_changed_lately(run, is_simulated):
    shutil.copytree(of_case("pace-that-changed-lately"), run)
    if is_simulated:
        rows = pl.read_csv(run / "marks.csv").rows()
        lines = (f"ITERATION {at} node 0 job 0 rank 0 time {end}.0\n" for _, at, end in rows)
        (run / "iteration-logs").write_text("".join(lines))
    found = job(run, 1000)
    assert found["pace_change"]["iteration"] == 200
    assert found["low_ns"] < 1200e6 and 1800e6 < found["high_ns"]
    assert is_simulated or found["end_ns"] == pytest.approx(1800e6, rel=0.05)


def held(run):
    """By cut, whether its interval holds, its width as a share of the run, and its error."""
    (test,) = smart("finish", run, "--backtest")["jobs"]
    low, high, error = np.array(
        [(cut["low_ns"], cut["high_ns"], cut["error_of_remaining"]) for cut in test["cuts"]]
    ).T
    end = test["end_ns"]
    return np.array([(low <= end) & (end <= high), (high - low) / end, abs(error)])


def test_the_intervals_hold_a_pace_that_settles():
    holds, _, errors = held(of_case("pace-that-settles-slowly"))
    assert holds.sum() >= 15 and errors.mean() < 9.4


def test_nine_in_ten_intervals_hold_on_real_machines(data):
    holds, widths, _ = np.hstack([held(run) for run in (data / "steps").iterdir() if run.is_dir()])
    assert len(holds) == 304 and 0.85 <= holds.mean() <= 0.95 and np.median(widths) < 0.15


def test_explain_names_a_period_of_the_applications_own(example):
    for run, number in (of_case("slow-at-every-tenth-iteration"), 0), (example, 1):
        assert smart("explain", run, "--job", number)["period"]["iterations"] == 10
        assert "comes every 10 iterations" in attempt("explain", run, "--job", number).stdout
    assert smart("explain", example, "--job", 0)["period"] is None


@pytest.mark.parametrize(
    "steps", [np.repeat(np.arange(30), 2), np.tile(np.arange(30), 2)], ids=["ranks", "epochs"]
)
def test_durations_whose_steps_come_again_are_no_restart(run, steps):
    assert "comes again" in refusal("finish", write(run, "step,duration_s", zip(steps, SECONDS)))


@pytest.mark.parametrize(
    ("usual_s", "long", "expected_s"),
    [
        pytest.param(300, {50: 3900}, 303_600, id="an hour among long steps"),
        pytest.param(1, {30: 3601, 55: 3001, 170: 4001}, 11_600, id="irregular suspensions"),
        pytest.param(1, {100: 121, 200: 121}, 1830, id="two checkpoints"),
    ],
)
def test_pauses_are_left_out_of_the_pace_and_habits_are_not(run, usual_s, long, expected_s):
    write(run, "step,duration_s", [(step, long.get(step, usual_s)) for step in range(290)])
    assert job(run, 1000)["end_ns"] == pytest.approx(expected_s * 1e9, rel=0.02)


@pytest.mark.parametrize(
    ("header", "rows", "done"),
    [
        ("step,Time (s),Wall Time (s)", [(n, 60 * n, 2 * n) for n in range(1, 51)], 50),
        ("step,elapsed", [(n, f"0:{n // 30:02}:{2 * n % 60:02}") for n in range(1, 51)], 50),
        ("step,rank,end_s", [(n, r, 2 * n) for n in range(1, 51) for r in (1, 2, 3)], 50),
        ("step,end_s", [(n, 2 * n) for n in range(21, 51)], 50),
        ("step,end_s", [(n, 2 * n if n <= 60 else 2 * n - 90) for n in range(1, 63)], 62),
    ],
    ids=["simulated time", "hours and minutes", "ranks from 1", "late start", "new clock"],
)
def test_steps_of_two_seconds_are_read_as_that(run, header, rows, done):
    found = job(write(run, header, rows), 100)
    assert found["done"] == done and found["end_ns"] == pytest.approx(200e9)


def test_a_progress_display_gives_each_of_its_updates(run):
    run.mkdir()
    (run / "train.log").write_text("".join(f"step {n}: 2.0\r" for n in range(50)) + "\n")
    assert job(run, 100, "--pattern", r"step (?<iteration>\d+): (?<duration_s>\S+)")["done"] == 50
