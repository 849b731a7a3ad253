"""`smart compare`: runs, campaigns and traces side by side."""

import json
import re

import codes_run
import numpy as np
import polars as pl
import pytest
import simulated as sim
import traces
import unfinished
from harness import attempt, refusal, smart, table


def by_workload(found):
    return {entry["workload"]: entry["runs"] for entry in found["workloads"]}


def test_a_placement_study(codes, out):
    runs = [codes / "df72-cont", codes / "df72-rand"]
    found = smart("compare", *runs)
    milc, lammps = by_workload(found).values()
    for run, job in zip(runs, milc):
        durations = np.diff(codes_run.read_jobs(run)[0].end_ns, axis=0, prepend=0).mean(axis=1)
        expected = [durations.mean(), *np.percentile(durations, [50, 95])]
        assert [job[f"{key}_ns"] for key in ("mean", "median", "p95")] == pytest.approx(expected)
    assert 1 < milc[1]["low"] < milc[1]["slowdown"] == pytest.approx(1.024, abs=1e-3)
    assert "2.0× the traffic and 2.8× the stalls on global links" in found["sentences"][0]
    alone, beside = lammps[1]["companies"]
    assert (alone["alive"], beside["alive"]) == ([], ["milc"])
    assert beside["against_first"]["slowdown"] == pytest.approx(2.3, abs=0.05)
    assert "beside milc, it is 2.3× slower" in found["sentences"][1]
    placements = [run["labels"]["milc.placement"].split()[0] for run in found["runs"]]
    assert placements == ["contiguous", "scattered"]

    smart("dataset", *runs, "--out", out)
    assert smart("compare", out) == found
    reverse = smart("compare", out, "--run", "df72-rand,df72-cont")
    assert by_workload(reverse)["milc"][1]["slowdown"] == pytest.approx(1 / milc[1]["slowdown"])
    assert "beside milc, it is 2.3× faster" in reverse["sentences"][1]
    assert smart("compare", out, runs[1], "--run", "df72-cont") == found
    assert "no dataset is given" in refusal("compare", *runs, "--run", "df72-cont")


def test_a_classs_load_is_the_mean_of_its_ports_over_time(run, out):
    sim.write_run(run, "binary")
    sim.Dragonfly().write(run, 'local_bandwidth="2"; global_bandwidth="4"; cn_bandwidth="8";')
    smart("dataset", run, "--out", out)
    durations = table(out, "iterations").group_by("iteration").agg(pl.mean("duration_ns"))
    ports = table(out, "windows").join(
        table(out, "links").filter(kind="global"), ["router", "port"]
    )
    ports = ports.join(durations, "iteration")
    sent, stalled = (
        np.average(ports[f"{counter}_mean"], weights=ports["duration_ns"]) / sim.INTERVAL
        for counter in ("traffic_bytes", "busy_ns")
    )
    load = by_workload(smart("compare", out))["job 0"][0]["links"][1]
    found = [load[key] for key in ("bytes_per_ns", "utilisation", "stalled_share")]
    assert found == pytest.approx([sent, sent / (4 * 2**30 / 1e9), stalled], 1e-5)


def test_a_run_against_itself_shows_no_difference(run):
    unfinished.write(run, unfinished.pair(0))
    (run / "workload.conf").write_text("4 milc.json 0 0\n" * 2)
    found = smart("compare", run, run)
    assert [job["slowdown"] for job in by_workload(found)["milc"]] == [1] * 4
    assert found["differences"] == [] and "no clear difference" in found["sentences"][0]


def test_jobs_are_matched_by_workload_and_not_by_number(tmp_path):
    jobs = unfinished.pair(0)
    first = unfinished.write(tmp_path / "a", jobs)
    second = unfinished.write(tmp_path / "b", [jobs[1], 1.5 * jobs[0]])
    (second / "workload.conf").write_text("4 lammps.json 0 0\n4 milc.json 0 0\n")
    milc, lammps = (runs[1] for runs in by_workload(smart("compare", first, second)).values())
    assert (milc["job"], milc["slowdown"], lammps["slowdown"]) == (1, pytest.approx(1.5), 1)


def test_a_job_without_a_name_meets_its_number_and_what_is_unknown_does_not_differ(tmp_path):
    named, bare = (unfinished.write(tmp_path / name, unfinished.pair(0)) for name in "ab")
    (named / "network.conf").write_text('PARAMS { routing="minimal"; }')
    (bare / "workload.conf").unlink()
    for runs in (named, bare), (bare, named):
        found = smart("compare", *runs)
        milc, lammps = by_workload(found).values()
        assert (milc[1]["slowdown"], lammps[1]["slowdown"], found["differences"]) == (1, 1, [])
        assert [of["against_first"]["slowdown"] for of in lammps[1]["companies"]] == [1, 1]


def test_jobs_of_one_workload_are_told_apart(tmp_path):
    jobs = unfinished.pair(0)
    runs = [unfinished.write(tmp_path / str(by), [jobs[0], by * jobs[0]]) for by in (1, 2)]
    for run in runs:
        (run / "workload.conf").write_text("4 milc.json 0 0\n" * 2)
    same, slower = smart("compare", *runs)["sentences"][:2]
    assert same.startswith("milc (job 0) shows no") and slower.startswith("milc (job 1) is 2.0× sl")
    (runs[1] / "workload.conf").unlink()
    marks = runs[1] / "iteration-logs"
    marks.write_text(marks.read_text().replace("node 7 ", "node 9 "))
    assert [of["key"] for of in smart("compare", *runs)["differences"]] == ["milc′.placement"]


def test_two_iterations_are_too_few_to_tell(tmp_path):
    runs = [unfinished.write(tmp_path / str(by), [by * unfinished.pair(0)[0][:2]]) for by in (1, 5)]
    assert "too few iterations" in smart("compare", *runs)["sentences"][0]


def test_a_campaign_has_labels_from_its_configs_and_goes_on_past_a_bad_run(tmp_path):
    for size in range(1, 6):
        jobs = [size * ends for ends in unfinished.pair(size)]
        run = unfinished.write(tmp_path / f"size-{size}", jobs, size=size)
        (run / "network.conf").write_text(f'PARAMS {{ routing="r{size % 2}"; packet_size="64"; }}')
    (tmp_path / "size-3/iteration-logs").write_text("ITERATION x\n" * 3)
    done = attempt("compare", tmp_path, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 2 and "size-3/iteration-logs" in found["skipped"][0]
    labels = {"lammps.msg_size": "4", "milc.msg_size": "4", "routing": "r0"}
    assert found["runs"][2] == {"run": "size-4", "labels": labels}
    assert "milc differs from size-1 in 3 of 3 other runs" in found["sentences"][0]
    assert "milc is 5.0× slower in size-5" in found["sentences"][1]


def test_two_traces_differ_in_the_state_and_the_node_that_were_slowed(tmp_path):
    first = traces.cluster(tmp_path / "a.csv", nodes=6)
    rows = pl.read_csv(first).rename(str.strip)
    rows = rows.with_columns(pl.col("Start", "End").str.strip_chars().cast(float))
    is_slowed = pl.col("ResourceId").str.starts_with("4_") & (pl.col("Value") == " solve")
    start = pl.col("Start").filter(is_slowed).min().over("ResourceId")
    slowed = {
        name: pl.when(is_slowed).then(2 * pl.col(name) - start).otherwise(name) + 1000
        for name in ("Start", "End")
    }
    later = rows.with_columns(**slowed)
    later.write_csv(tmp_path / "b.csv")
    lost = rows.filter(is_slowed).select((pl.col("End") - pl.col("Start")).sum()).item()

    found = smart("compare", first, tmp_path / "b.csv")
    assert found["durations"] == pytest.approx([rows["End"].max(), later["End"].max() - 1000])
    states = {state["name"]: state["difference"] for state in found["states"]}
    assert (states["solve"], states["factorise"]) == pytest.approx((lost / 24, 0), abs=1e-6)
    assert sum(states.values()) == pytest.approx(np.diff(found["durations"])[0])
    node, *others = found["nodes"]
    assert (node["name"], node["difference"]) == ("root/n4", pytest.approx(lost / 4))
    assert all(abs(other["difference"]) < 1e-6 for other in others)
    assert (found["blocks"][0]["state"], found["blocks"][0]["node"][:7]) == ("solve", "root/n4")

    same = smart("compare", first, first)
    assert (same["slowdown"], same["blocks"]) == (1, [])


def test_the_runtimes_idle_states_are_no_work(tmp_path):
    first = traces.cluster(tmp_path / "a.csv", nodes=3)
    rows = pl.read_csv(first).rename(str.strip)
    is_dropped = pl.col("ResourceId").str.starts_with("1_") & (pl.col("Value") == " solve")
    idling = rows.with_columns(Value=pl.when(is_dropped).then(pl.lit("Idle")).otherwise("Value"))
    idling.write_csv(tmp_path / "b.csv")
    times = rows.filter(is_dropped).select(pl.col("Start", "End").str.strip_chars().cast(float))
    lost = (times["End"] - times["Start"]).sum()

    found = smart("compare", first, tmp_path / "b.csv")
    assert [node["difference"] for node in found["nodes"]] == [pytest.approx(-lost / 4), 0, 0]
    assert "idle time changes by +" in found["sentences"][2]


def test_real_traces_of_other_machines_and_formats_are_compared(data):
    folder = data / "aggregation/traces"
    found = smart("compare", folder / "starvz_lu", folder / "starvz_qr")
    assert {"dgemm", "lapack_geqrt", "(idle)"} <= {state["name"] for state in found["states"]}
    paje = next((folder / "paje_native_sample").glob("*.trace*"))
    assert smart("compare", paje, paje)["slowdown"] == 1
    assert "its times are in" in refusal("compare", folder / "starvz_lu", paje)


def test_a_wide_interval_is_too_few_to_tell_and_not_the_same(tmp_path):
    def verdict(first, second):
        for name, durations in ("a", first), ("b", second):
            unfinished.write(tmp_path / name, [1e6 * np.cumsum(durations)[:, None] + np.zeros(4)])
        return smart("compare", tmp_path / "a", tmp_path / "b")["sentences"][0]

    erratic = np.array([1, 1, 1, 4, 1, 1, 3, 1])
    assert "8 iterations are too few to tell" in verdict(erratic, 1.32 * erratic)
    calm = np.random.default_rng(0).normal(1, 0.03, 200)
    assert "no clear difference" in verdict(calm, calm[::-1])


def test_the_runs_of_a_page_share_their_colour_scales_and_their_time_axis(codes, out):
    def scales(*names):
        """By run, the numbers on its axes and colour bars."""
        smart("compare", *(codes / name for name in names), "--out", out)
        sections = (out / "compare.html").read_text().split("<h2>The network of ")[1:]
        numbers = [re.findall(r"<text[^>]*>\s*([\d.]+)\s*</text>", text) for text in sections]
        # Single digits number the groups and the hottest links.
        return [[number for number in found if len(number) > 1] for found in numbers]

    quiet, busy = scales("df72-cont", "df72-rand")
    assert quiet == busy == scales("df72-rand")[0] != scales("df72-cont")[0]
