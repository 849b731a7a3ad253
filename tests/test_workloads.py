"""CODES's stock workloads, its director's switches, and the layout of its experiments."""

import json
import shutil

import directed
import numpy as np
import pytest
import unfinished
from director import serving
from harness import CASES, attempt, manifest, refusal, smart, table


def copied(case, to):
    return shutil.copytree(CASES / case / "run", to)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def ends(run, *args):
    return [(job["done"], job["planned"]) for job in smart("finish", run, *args)["jobs"]]


@pytest.mark.parametrize("has_workload_file", [True, False])
def test_a_job_that_repeats_its_numbers_is_background_traffic(run, out, has_workload_file):
    copied("co-runner-that-repeats-its-marks", run)
    if not has_workload_file:
        (run / "workload.conf").unlink()
    for command in "finish", "watch":
        done = attempt(command, run, "--iterations", "0=40", "--json")
        status = json.loads(done.stdout.splitlines()[-1] if command == "watch" else done.stdout)
        assert done.returncode == 0 and status["ended"] and "background" in done.stderr
        assert [round(job["end_ns"] / 1e6, 3) for job in status["jobs"]] == [10.747]
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["job"].unique().to_list() == [0]
    assert smart("dataset", run, "--out", out)["runs"][0]["outcome"] == "unchanged"


def test_a_job_that_never_marks_keeps_nobody_waiting():
    run = CASES / "job-that-never-marks/run"
    status = smart("finish", run)
    assert status["ended"] and "job 1 (allreduce)" in status["notes"][0]
    assert attempt("watch", run).returncode == 0


def test_two_marks_are_one_iteration(out):
    run = CASES / "two-marks-an-iteration/run"
    (job,) = smart("finish", run)["jobs"]
    assert (job["done"], job["planned"]) == (15, 50)
    assert job["end_ns"] == pytest.approx(1e6, rel=0.03)
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["duration_ns"].to_numpy() == pytest.approx(20e3, rel=0.05)


@pytest.mark.parametrize(
    ("cfg", "ranks", "marks"),
    [
        ({"app": "incast", "src_rank_id_interval": [0, 3], "dst_rank_id": 1}, [0, 2, 3], 2),
        ({"app": "many_to_many", "src_rank_id_interval": [2, 3]}, [2, 3], 1),
        ({"app": "spread", "dst_rank_id_interval": [2, 3], "src_rank_id": 0}, [0, 2, 3], 1),
    ],
)
def test_a_job_whose_receivers_never_mark_has_the_iterations_of_the_others(run, cfg, ranks, marks):
    run.mkdir()
    cfg = cfg | {"iteration_cnt": 20, "show_iterations": True}
    (run / "app.json").write_text(json.dumps({"jobs": {"cfg": cfg}}))
    (run / "workload.conf").write_text("4 app.json 0 0\n")
    lines = (
        f"ITERATION {at} node {rank} job 0 rank {rank} time {(at + 1) * 1000 / marks:f}\n"
        for at in range(10 * marks)
        for rank in ranks
    )
    (run / "iteration-logs").write_text("".join(lines))
    status = smart("finish", run)
    assert [(job["done"], job["end_ns"]) for job in status["jobs"]] == [(10, 20_000)]
    assert status["notes"] == []


def test_nekbone_counts_its_orders_and_gets_no_end_from_the_first(run):
    copied("nekbone-counts-by-order", run)
    assert smart("finish", run)["ended"] and ends(run) == [(12, 12)]
    log = run / "iteration-logs/pe=0.txt"
    log.write_text("".join(log.read_text().splitlines(True)[: 8 * 6]))
    status = smart("finish", run)
    assert ends(run) == [(6, 12)] and status["jobs"][0]["high_ns"] is None
    assert "not alike" in status["notes"][0]


@pytest.mark.parametrize("has_list", [True, False])
def test_named_workloads_have_their_plans(run, has_list):
    copied("plan-of-a-named-workload", run)
    if has_list:
        (run / "milc_skeleton.json").rename(run / "mine.json")
        edit(run / "workloads-json.conf", "milc_skeleton", "mine")
    else:
        (run / "workloads-json.conf").unlink()
    assert [planned for _, planned in ends(run)] == [60, 45]


def test_settings_above_the_runs_are_each_runs_own(tmp_path, out):
    trial = shutil.copytree(CASES / "settings-beside-the-runs/trial", tmp_path / "trial")
    (job,) = smart("finish", trial / "detailed")["jobs"]
    assert (job["workload"], job["done"], job["planned"]) == ("milc", 16, 50)
    done = attempt("dataset", trial, "--out", out)
    assert done.returncode == 2 and "machine-shortened.conf:21: NETWORK_SURROGATE" in done.stderr
    (setup,) = manifest(out)["setups"].values()
    assert setup["jobs"][0]["terminals"] == [1, 4, 9]

    shutil.rmtree(trial / "shortened")
    assert ends(trial) == [(16, 50)]


def test_the_settings_of_a_run_above_are_not_borrowed(tmp_path):
    outer = copied("job-that-never-marks", tmp_path / "outer")
    inner = copied("ross-csv-beside-the-marks", outer / "inner")
    assert smart("finish", inner)["jobs"][0]["workload"] is None


@pytest.mark.parametrize(
    ("old", "new", "iterations"),
    [
        ("", "", 40),
        ("training_enabled", "inferencing_enabled", 17),
        ('training_enabled="1"', 'inferencing_enabled="true"', 40),
        ('surrogate_enabled="1";\n   training', "inferencing", 40),
        (
            'training_enabled="1"',
            'inferencing_enabled="2"; second_start_iter="33"; second_end_iter="35"',
            17,
        ),
    ],
)
def test_the_director_skips_only_if_codes_would(run, out, old, new, iterations):
    edit(copied("director-that-is-switched-off", run) / "network.conf", old, new)
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["iteration"].n_unique() == iterations
    edit(run / "network.conf", 'dir-nw-lp="2";', "")
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["iteration"].n_unique() == 40


def test_iterations_that_were_jumped_over_are_counted_and_ross_is_not_mentioned(out):
    runs = (
        CASES / name / "run"
        for name in ("count-of-skipped-iterations", "ross-csv-beside-the-marks")
    )
    skipped, plain = (smart("dataset", run, "--out", out, "--overwrite")["runs"][0] for run in runs)
    assert any("has 25 predicted iterations" in warning for warning in skipped["warnings"])
    assert not any("ross.csv" in warning for warning in plain["warnings"])


def test_a_job_that_is_skipped_to_its_end_gets_that_from_the_output(run):
    copied("job-that-ends-in-the-window", run)
    text = attempt("finish", run).stdout
    assert "the rest was skipped" in text and "is done" not in text
    assert attempt("watch", run, "--idle", 0.2).returncode == 0

    lines = [f"Network node {n} Rank {n} App 0 finished at {11016000 + n}.5 \n" for n in range(8)]
    (run / "slurm-7.out").write_text("".join(lines[:7]))
    assert not smart("finish", run)["ended"]
    (run / "slurm-7.out").write_text("".join(lines))
    status = smart("finish", run)
    assert status["ended"] and status["jobs"][0]["end_ns"] == 11016007.5
    assert attempt("watch", run).returncode == 0


def test_or_else_from_the_journal_of_the_server(run):
    job = directed.ends(np.full(40, 1e6))
    directed.describe(run, [job], (8, 100))
    with serving(run) as server:
        for node in range(unfinished.RANKS):
            server.record(node, np.full(9, 1e6))
        answer_ns = max(server.ask(node) for node in range(unfinished.RANKS))
    (run / "iteration-logs").write_text("".join(unfinished.lines([job[:9]])))
    status = smart("finish", run)
    assert status["ended"]
    assert status["jobs"][0]["end_ns"] == pytest.approx(job[8].max() + 32 * answer_ns)


def test_a_run_of_background_traffic_alone_says_why_it_has_no_iterations(run, out):
    log = copied("co-runner-that-repeats-its-marks", run) / "iteration-logs/pe=0.txt"
    log.write_text("".join(line for line in log.read_text().splitlines(True) if "job 1" in line))
    assert "marks that are no iterations" in refusal("dataset", run, "--out", out)
