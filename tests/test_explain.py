"""`smart explain`: slow episodes, and who is blamed for them."""

import shutil

import codes_run
import interference
import numpy as np
import pytest
import simulated as sim
import unfinished
from harness import ROOT, attempt, refusal, smart, table

SEEDS = range(40)


def test_bursts_of_background_traffic_are_blamed_without_their_schedule(codes, run):
    shutil.copytree(codes / "df72-bursty", run, ignore=shutil.ignore_patterns("periods.conf"))
    found = smart("explain", run, "--job", 0)
    durations = np.diff(codes_run.read_jobs(run)[0].end_ns, axis=0, prepend=0).mean(axis=1)
    excess = durations - np.median(durations)
    slow = [at for it in found["episodes"] for at in range(it["first"], it["last"] + 1)]
    assert sorted(slow) == list(np.flatnonzero(durations > 1.2 * np.median(durations)))
    lost = [episode["lost_ns"] for episode in found["episodes"]]
    assert len(slow) == 63 and lost == sorted(lost, reverse=True)
    assert sum(lost) == pytest.approx(excess[slow].sum())
    assert "The worst: iteration 677, 121 and 613" in found["sentences"][0]
    assert [(job["job"], job["workload"]) for job in found["jobs"]] == [(1, "synthetic1")]
    assert [link["name"] for link in found["links"][:3]] == [
        f"router {ends}, local" for ends in ("34 → 32", "14 → 12", "5 → 7")
    ]
    assert found["jobs"][0]["in_episodes"] and found["explained"] > 0.8
    assert "correlation" in found["sentences"][-1]


def test_a_steady_job_blames_nobody_and_its_co_runner_blames_it(codes, out):
    smart("dataset", codes / "df72-rand", "--out", out)
    steady = smart("explain", out, "--job", "milc")
    assert steady["episodes"] == steady["jobs"] == steady["links"] == []
    assert "Nothing stands out" in attempt("explain", out, "--job", 0).stdout
    (first, *_) = smart("explain", out, "--job", "lammps")["jobs"]
    assert first["workload"] == "milc" and first["slowdown"] == pytest.approx(2.4, abs=0.05)


def test_a_planted_aggressor_and_a_planted_link_come_first(tmp_path):
    jobs = links = 0
    for seed in SEEDS:
        planted = interference.write(tmp_path / str(seed), seed, "job")
        found = smart("explain", planted.run, "--job", 0)
        jobs += [job["job"] for job in found["jobs"][:1]] == [planted.job]
        firsts = [(link["router"], link["port"]) for link in found["links"][:1]]
        links += firsts == [(planted.router, planted.port)]
    assert min(jobs, links) >= 0.95 * len(SEEDS)


@pytest.mark.parametrize("cause", ["nobody", "never"])
def test_with_nothing_planted_something_is_seldom_blamed(tmp_path, cause):
    blamed = 0
    for seed in SEEDS:
        run = interference.write(tmp_path / str(seed), seed, cause).run
        found = smart("explain", run, "--job", 0)
        blamed += bool(found["jobs"] or found["links"])
    assert blamed <= 0.05 * len(SEEDS)


def test_a_links_score_is_numpys_correlation(run, out):
    planted = interference.write(run, 1, "job")
    smart("dataset", run, "--out", out)
    link = table(out, "windows").filter(job=0, router=planted.router, port=planted.port)
    durations = table(out, "iterations").filter(job=0, rank=0)["duration_ns"]
    expected = np.corrcoef(link["stalled_chunks_mean"][1:], durations[1:])[0, 1]
    assert smart("explain", out, "--job", 0)["links"][0]["score"] == pytest.approx(expected, 1e-4)


def test_the_dataset_keeps_the_allocation_and_without_one_terminals_are_blamed(run, out):
    planted = next(it for n in SEEDS if (it := interference.write(run, n, "job")).job > 1)
    expected = smart("explain", run, "--job", 0)
    smart("dataset", run, "--out", out)
    (run / "alloc.conf").unlink()
    assert smart("explain", out, "--job", 0) == expected
    assert expected["jobs"][0]["job"] == planted.job
    assert smart("explain", run, "--job", 0)["jobs"][0]["job"] is None


def test_marks_alone_show_a_co_runner(run):
    found = smart("explain", unfinished.write(run, unfinished.pair(3)), "--job", 1)
    ((episode,), (job,)) = found["episodes"], found["jobs"]
    assert (episode["first"], job["job"], job["evidence"]) == (1, 0, "alive")
    assert abs(episode["last"] - 49.5) < 2 and job["slowdown"] == pytest.approx(2, abs=0.05)
    assert "cannot be judged" in found["notes"][0]


def test_a_job_that_starts_late_is_not_alive_before(run):
    noise = 1 + 0.02 * np.random.default_rng(0).standard_normal((2, 350))
    victim = np.cumsum(1e6 * noise[0] * np.repeat([1, 2], [300, 50]))
    late = victim[299] + np.cumsum(1e6 * noise[1, :100])
    unfinished.write(run, [ends[:, None] + np.arange(4) for ends in (victim, late)])
    (job,) = smart("explain", run, "--job", 0)["jobs"]
    assert (job["job"], job["in_episodes"]) == (1, True)
    assert job["slowdown"] == pytest.approx(2, abs=0.05)
    (figures,) = smart("compare", run)["workloads"][1]["runs"]
    assert figures["mean_ns"] == pytest.approx(1e6, rel=0.01)


def test_a_co_runner_is_not_blamed_for_a_jobs_own_spikes(run):
    factors = np.repeat([1.08, 1.0], 50) * (1 + 0.01 * np.random.default_rng(0).random(100))
    factors[[10, 30, 60, 80]] *= 1.3
    victim = np.cumsum(1e6 * factors)
    other = np.linspace(0, victim[49], 101)[1:]
    unfinished.write(run, [ends[:, None] + np.arange(4) for ends in (victim, other)])
    found = smart("explain", run, "--job", 0)
    assert len(found["episodes"]) == 4 and [job["in_episodes"] for job in found["jobs"]] == [False]
    assert "does not explain those" in found["sentences"][1]


@pytest.mark.parametrize("iterations", [1, 2, 11])
def test_a_short_job_is_no_error(run, out, iterations):
    found = smart("explain", sim.write_run(run, iterations=iterations), "--out", out)
    assert found["iterations"] == iterations and found["jobs"] == []
    assert smart("compare", run, run, "--out", out)["workloads"][0]["runs"][1]["slowdown"] == 1


def test_a_dataset_of_the_first_release_is_explained():
    assert smart("explain", ROOT / "tests/fixtures/format1/dataset")["iterations"] == 40


def test_what_is_ambiguous_is_refused_with_the_choices(tmp_path, out):
    runs = [unfinished.write(tmp_path / "runs" / name, unfinished.pair(0)) for name in "ab"]
    smart("dataset", *runs, "--out", out)
    assert "choose one with --run: a, b" in refusal("explain", out, "--job", 0)
    assert "there is no run c" in refusal("explain", out, "--run", "c")
    assert "name one's folder" in refusal("explain", tmp_path / "runs", "--job", 0)
    for job in [], ["--job", 7]:
        assert "--job: 0 (milc), 1 (lammps)" in refusal("explain", out, "--run", "a", *job)


def test_a_job_that_is_slow_for_most_of_its_run_is_measured_against_its_fast_pace(run):
    # 150 iterations of 6 ms, and 50 of 3 ms.
    found = smart("explain", unfinished.write(run, unfinished.pair(0, (300, 200))), "--job", 1)
    assert found["median_ns"] > 5.5e6 and found["baseline_ns"] == pytest.approx(3e6, rel=0.02)
    assert found["lost_ns"] == pytest.approx(149 * 3e6, rel=0.03)
    assert found["episodes"][0]["lost_ns"] == pytest.approx(found["lost_ns"], rel=0.02)
    assert "slow for most of its run" in found["sentences"][0] and found["jobs"][0]["job"] == 0
    assert "never ran without job 1" in smart("explain", run, "--job", 0)["notes"][1]


def test_a_few_iterations_alone_show_what_a_co_runner_cost(run):
    found = smart("explain", unfinished.write(run, unfinished.pair(0, (100, 54))), "--job", 1)
    assert found["lost_ns"] / found["total_ns"] == pytest.approx(0.47, abs=0.04)


def test_milc_costs_lammps_nearly_half_of_its_time(codes):
    found = smart("explain", codes / "df72-rand", "--job", "lammps")
    jobs = codes_run.read_jobs(codes / "df72-rand")
    durations = jobs[1].duration_ns.mean(1)
    alone = durations[jobs[1].end_ns.min(1) > jobs[0].end_ns.max()][1:].mean()
    assert found["lost_ns"] / found["total_ns"] == pytest.approx(
        1 - alone / durations.mean(), abs=0.03
    )
