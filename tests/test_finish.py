"""`smart finish`: ends, their intervals, what is lent, and the backtest."""

import subprocess
from pathlib import Path

import codes_run
import numpy as np
import pytest
import simulated as sim
import unfinished
from harness import BINARY, attempt, refusal, sets, smart


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    folder = tmp_path_factory.mktemp("past")
    earlier = unfinished.write(folder / "earlier", unfinished.pair(99))
    smart("dataset", earlier, "--out", folder / "dataset")
    return folder / "dataset"


def test_real_runs_end_within_three_percent_and_near_the_peer(codes, tmp_path):
    cases = list(unfinished.cases(codes, tmp_path))
    ours, peers = np.abs([(case.error, case.peer_error) for case in cases]).T
    assert len(cases) == 27 and ours.max() < 3 and ours.mean() <= 1.1 * peers.mean()
    # Without the past an end is as good, or else it is not given.
    alone = np.abs([case.error_alone for case in cases])
    assert np.nanmax(alone) < 3 and np.isnan(alone).sum() <= 9
    assert np.mean([(case.holds, case.holds_alone) for case in cases]) >= 0.85
    # Those cuts are too few to tell 90 % from 98 %, so the upper bound is held on all 19 a job.
    assert 0.85 <= np.mean(unfinished.backtested(codes, tmp_path)) <= 0.97


def test_without_noise_the_ends_are_those_of_the_arithmetic(run, tmp_path):
    jobs = unfinished.pair(0, noise=0)
    smart("dataset", unfinished.write(tmp_path / "earlier", jobs), "--out", tmp_path / "past")
    found = smart("finish", unfinished.write(run, jobs, 67e6), "--past", tmp_path / "past")
    assert found["now_ns"] == 66e6 + 300 and not found["ended"]
    assert [(job["done"], job["planned"]) for job in found["jobs"]] == [(22, 100), (11, 200)]
    # The second does 50 iterations in the first's 300 ms, and 150 of 3 ms after them.
    ends = [job["end_ns"] for job in found["jobs"]]
    np.testing.assert_allclose(ends, [300e6 + 300, 750e6 + 300], rtol=1e-9)
    assert found["jobs"][1]["lent_by"] == ["earlier"] and not found["notes"]


def test_without_a_past_only_the_bounds_are_given(run):
    jobs = unfinished.pair(1)
    found = smart("finish", unfinished.write(run, jobs, 100e6))
    first, job = found["jobs"]
    assert first["end_ns"] and job["end_ns"] is None
    assert job["low_ns"] < jobs[1].max() < job["high_ns"]
    (note,) = found["notes"]
    assert "job 1 (lammps)" in note and "alone is unknown" in note and "--past" in note
    assert "will end between" in attempt("finish", run).stdout
    # A job that outlasts the other by two iterations cannot gain much.
    assert smart("finish", run, "--iterations", "lammps=52")["jobs"][1]["end_ns"]

    # Once it has run alone, it needs no past.
    found = smart("finish", unfinished.write(run, jobs, 400e6))
    assert found["jobs"][0]["end_ns"] == jobs[0].max() and not found["notes"]
    assert found["jobs"][1]["end_ns"] == pytest.approx(jobs[1].max(), rel=0.01)
    assert abs(found["jobs"][1]["pace_change"]["iteration"] - 50) <= 2


def test_intervals_from_five_iterations_on_hold_nine_ends_in_ten(tmp_path, past):
    held = []
    for seed in range(60):
        jobs = unfinished.pair(seed)
        run = unfinished.write(tmp_path / str(seed), jobs, (31e6, 100e6, 500e6)[seed % 3])
        for job, ends in zip(smart("finish", run, "--past", past)["jobs"], jobs):
            if job["done"] < job["planned"]:
                held.append(job["low_ns"] <= ends.max() <= job["high_ns"])
                assert job["high_ns"] - job["low_ns"] < 0.2 * ends.max()
    assert 0.85 <= np.mean(held) < 1


def test_the_interval_allows_for_the_end_of_a_co_runner_without_a_plan(run):
    jobs = unfinished.pair(1)
    (unfinished.write(run, jobs, 100e6) / "workload.conf").unlink()
    job = smart("finish", run, "--iterations", "1=200")["jobs"][1]
    assert job["low_ns"] < jobs[1].max() < job["high_ns"]


def test_a_clock_that_has_hardly_moved_shows_no_pace(run):
    unfinished.write(run, [(np.arange(90) // 60 * 1e9)[:, None] + np.zeros(4)])
    found = smart("finish", run, "--iterations", "0=200")
    assert found["jobs"][0]["high_ns"] is None and "coarser" in found["notes"][0]


def test_a_past_of_other_parameters_lends_nothing(run, past):
    found = smart("finish", unfinished.write(run, unfinished.pair(1), 100e6, 2), "--past", past)
    assert found["jobs"][1]["lent_by"] == [] and "alone is unknown" in found["notes"][0]


def test_a_model_lends_its_runs_and_its_next_iterations(run, past, out):
    smart("train", past, "--job", "lammps", "--out", out, *sets("model.kind=ridge"))
    jobs = unfinished.pair(1)
    unfinished.write(run, jobs, 150e6)
    lent, trained = (smart("finish", run, *more) for more in (("--past", past), ("--model", out)))
    assert trained["jobs"][1]["end_ns"] == pytest.approx(jobs[1].max(), rel=0.01)
    assert trained["jobs"][1]["end_ns"] != lent["jobs"][1]["end_ns"]


def test_a_model_lends_the_same_runs_from_any_folder(run, tmp_path, monkeypatch):
    for project, counts in ("a", (100, 200)), ("b", (300, 100)):
        unfinished.write(
            tmp_path / project / "run", unfinished.pair(len(project) + counts[0], counts)
        )
        monkeypatch.chdir(tmp_path / project)
        smart("dataset", "run", "--out", "data")
    monkeypatch.chdir(tmp_path / "a")
    smart("train", "data", "--job", 1, "--out", "model", *sets("model.kind=ridge"))
    unfinished.write(run, unfinished.pair(1), 100e6)
    found = smart("finish", run, "--model", "model")
    assert found["jobs"][1]["end_ns"]
    monkeypatch.chdir(tmp_path / "b")
    assert smart("finish", run, "--model", tmp_path / "a/model") == found

    # The project moves, and another's dataset takes its place.
    (tmp_path / "a").rename(tmp_path / "moved")
    (tmp_path / "b").rename(tmp_path / "a")
    assert smart("finish", run, "--model", tmp_path / "moved/model") == found


def test_a_shortened_run_is_not_taken_for_a_full_one(run, tmp_path):
    """MILC is skipped from 57 to 273 ms, and LAMMPS meanwhile runs at its pace alone."""
    full = unfinished.pair(1, (220, 100))
    lammps = np.diff(full[1], axis=0, prepend=0)
    lammps[10:19] /= 2
    for folder, jobs in (run, [full[0], lammps.cumsum(0)]), (tmp_path / "full", full):
        unfinished.write(folder, jobs)
    director = (
        'DIRECTOR { surrogate_enabled=1; inferencing_enabled=1; start_iter="19"; end_iter="90"; }'
    )
    sim.Dragonfly().write(run, blocks=director)

    job = smart("finish", run)["jobs"][1]
    assert job["end_ns"] == pytest.approx(lammps.sum(0).max())
    assert job["end_ns"] < 0.97 * full[1].max()
    assert job["low_ns"] <= job["end_ns"] and full[1].max() <= job["high_ns"]
    assert job["full_end_ns"] == pytest.approx(full[1].max(), rel=0.02)
    assert "full_end_ns" not in smart("finish", tmp_path / "full")["jobs"][1]

    compared = smart("compare", tmp_path / "full", run)
    shortened = compared["workloads"][1]["runs"][1]
    assert shortened["slowdown"] == pytest.approx(1, abs=0.03) and shortened["left_out"] > 72
    assert any("skipped in run" in sentence for sentence in compared["sentences"])


def test_any_horizon_and_any_name_of_a_job(run):
    unfinished.write(run, unfinished.pair(2)[:1], 50e6)
    job = smart("finish", run, "--iterations", "MILC=2000000000")["jobs"][0]
    assert job["planned"] == 2e9 and job["low_ns"] < 3e6 * 2e9 < job["high_ns"]


def test_a_job_without_a_plan_or_a_mark_has_no_end(run):
    unfinished.write(run, unfinished.pair(3), 4e6)
    found = smart("finish", run)
    assert [(job["done"], job["end_ns"] is None) for job in found["jobs"]] == [
        (1, False),
        (0, True),
    ]
    assert "fewer than 5" in found["notes"][0] and "outlast" in found["notes"][1]
    (run / "workload.conf").unlink()
    found = smart("finish", run)
    assert found["jobs"][0]["end_ns"] is None and "--iterations 0=N" in found["notes"][0]


def test_predicted_iterations_move_the_clock_and_not_the_pace(run):
    durations = np.r_[np.full(20, 1e6), np.full(30, 9e6), np.full(10, 1e6)]
    director = (
        'DIRECTOR { surrogate_enabled=1; inferencing_enabled=1; start_iter="20"; end_iter="49"; }'
    )
    sim.Dragonfly().write(run, blocks=director)
    unfinished.write(run, [durations.cumsum()[:, None] + np.zeros(4)])
    job = smart("finish", run, "--iterations", "0=100")["jobs"][0]
    assert job["done"] == 60 and job["end_ns"] == pytest.approx(durations.sum() + 40e6)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--iterations", "7=10"], "no job 7; the run has job 0 (milc), job 1 (lammps)"),
        (["--iterations", "milc=3"], "more than 3"),
        (["--iterations", "milc"], "looks like 0=760"),
        (["--iterations", "milc=0"], "whole number"),
        (["--past", "/no/such"], "/no/such"),
        (["--model", "/no/such"], "/no/such"),
    ],
)
def test_bad_arguments_are_named(run, words, cause):
    assert cause in refusal("finish", unfinished.write(run, unfinished.pair(0), 50e6), *words)


def test_the_backtest_equals_finish_on_the_cut_run(run, past, tmp_path):
    jobs = unfinished.pair(4)
    found = smart("finish", unfinished.write(run, jobs), "--backtest", "--past", past)
    for job, ends in zip(found["jobs"], jobs):
        assert job["end_ns"] == ends.max() and len(job["cuts"]) == 19
        for cut in job["cuts"][::6]:
            assert cut["done"] == round(cut["share"] * len(ends))
            unfinished.write(tmp_path / "cut", jobs, cut["now_ns"])
            then = smart("finish", tmp_path / "cut", "--past", past)["jobs"][job["job"]]
            assert all(then[key] == cut[key] for key in ("end_ns", "low_ns", "high_ns"))
            assert cut["error"] == pytest.approx(100 * (cut["end_ns"] / ends.max() - 1))
        bad = [cut["share"] for cut in job["cuts"] if abs(cut["error"]) > 1]
        assert job["skippable"] == pytest.approx(0.95 - max(bad, default=0))


def test_a_backtest_is_not_lent_its_own_run(past):
    found = smart("finish", past.parent / "earlier", "--backtest", "--past", past)
    assert found["jobs"][1]["lent_by"] == [] and found["jobs"][1]["skippable"] <= 0.75


def test_the_report_draws_the_backtest(example, out):
    smart("run", example.parent / "smart.toml", *sets(f"out={out}", "model.kind=mean"))
    page = (out / "report.html").read_text()
    assert page.count("How early its end was known, run example</h3>") == 2
    for job in smart("finish", example, "--backtest")["jobs"]:
        assert f"The last <strong>{100 * job['skippable']:.0f} %</strong>" in page


def test_the_example_program_forecasts_the_mean_of_the_last_eight(example):
    program = Path(BINARY).parent / "examples/forecast"
    lines = subprocess.check_output([program, example], text=True).splitlines()
    jobs = codes_run.read_jobs(example).values()
    expected = [job.duration_ns[-8:].mean(0).max() / 1e6 for job in jobs]
    assert [float(line.split()[-2]) for line in lines] == pytest.approx(expected, abs=1e-4)


def test_a_dataset_remembers_the_parameters_of_a_folder_that_is_used_again(run, out):
    smart("dataset", unfinished.write(run, unfinished.pair(1)), "--out", out)
    for size, lenders in (1, ["run"]), (999, []):
        unfinished.write(run, unfinished.pair(2), 100e6, size)
        assert smart("finish", run, "--past", out)["jobs"][1]["lent_by"] == lenders


def test_a_job_whose_marks_have_stopped_gets_a_wide_interval_and_a_note(run):
    jobs = unfinished.pair(0, noise=0)
    unfinished.write(run, jobs)
    lines = unfinished.lines([jobs[0][:10], jobs[1][:140]])
    (run / "iteration-logs").write_text("".join(lines))
    found = smart("finish", run)
    assert found["jobs"][0]["high_ns"] >= found["now_ns"] + 90 * 3e6
    assert any("marks of job 0 (milc) have stopped" in note for note in found["notes"])


def test_missing_ranks_and_cut_parameters_are_noted(run):
    jobs = unfinished.pair(0)
    unfinished.write(run, [jobs[0][:, :2], jobs[1]], 100e6)
    (run / "lammps.json").write_text('{"jobs": {')
    notes = " ".join(smart("finish", run)["notes"])
    assert "Only 2 of the 4 ranks of job 0" in notes and "lammps.json is cut" in notes
