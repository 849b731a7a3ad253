"""Campaigns, many jobs and many processes: the same results, from the same files."""

import json
import shutil
import signal
import subprocess

import duckdb
import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import (
    BINARY,
    MPIRUN,
    attempt,
    manifest,
    predictions,
    same_tables,
    sets,
    smart,
    start,
    table,
    wait_for,
)


def files(dataset):
    """By table, each file's name, which has its size and its checksum."""
    listed = manifest(dataset)["tables"].items()
    return {name: sorted(path.rsplit("/", 1)[1] for path in paths) for name, paths in listed}


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    runs = tmp_path_factory.mktemp("campaign") / "runs"
    for seed in range(9):
        sim.write_run(runs / str(seed), "binary", iterations=40 + 7 * seed, seed=seed)
    smart("dataset", runs, "--out", runs.parent / "dataset", "--threads", 1)
    return runs


def test_sixteen_processes_write_the_files_of_one(campaign, example, tmp_path):
    """The example is large enough among these to be sharded."""
    for name, processes in ("one", 1), ("sixteen", 16):
        options = ["--out", tmp_path / name, "--threads", 1]
        smart("dataset", campaign, example, *options, processes=processes)
    assert files(tmp_path / "one") == files(tmp_path / "sixteen")
    assert same_tables(tmp_path / "one", tmp_path / "sixteen")


def test_groups_and_routers_are_the_means_of_their_ports(run, out):
    sim.write_run(run, iterations=40)
    # The last windows have no samples.
    (run / "iteration-logs").write_text("".join(sim.marks(sim.ends(0, 45))))
    smart("dataset", run, "--out", out, "--threads", 3)
    windows = table(out, "windows").with_columns(group=pl.col("router") // sim.Dragonfly.size)
    features = [name for name in windows.columns if name.endswith(sim.STATS)]
    for name, keys in ("groups", ["group"]), ("routers", ["group", "router"]):
        means = pl.col(features).cast(pl.Float64).mean(), pl.col(features[0]).count().alias("ports")
        wanted = windows.group_by("iteration", *keys).agg(*means).sort("iteration", *keys)
        found = table(out, name).sort("iteration", *keys).select(wanted.columns)
        assert 0 in found["ports"]
        np.testing.assert_allclose(found.to_numpy(), wanted.to_numpy(), rtol=1e-6)


def test_a_job_has_the_same_files_among_many_as_alone(run, tmp_path):
    """Together these hold more than a worker's budget, so some rows wait on disk."""
    machine, jobs = sim.Dragonfly(groups=9, size=4), 24
    end_ns = sim.ends(0, 150, mean=sim.INTERVAL)
    machine.write(run)
    rows = sim.log_rows(sim.counters(0, machine, end_ns.max()))
    (run / "router-bw-tracker-0").write_text("".join(rows))
    for count in 1, jobs:
        marks = (line for job in range(count) for line in sim.marks(end_ns, job))
        (run / "iteration-logs").write_text("".join(marks))
        smart("dataset", run, "--out", tmp_path / str(count), "--threads", 1)
    alone, among = files(tmp_path / "1"), files(tmp_path / str(jobs))
    assert len(among["windows"]) == jobs * len(alone["windows"])
    windows = table(tmp_path / str(jobs), "windows")
    assert (
        windows.filter(job=jobs - 1)
        .drop("job")
        .equals(table(tmp_path / "1", "windows").drop("job"))
    )
    done = attempt(
        "dataset", run, "--out", tmp_path / "x", "--threads", 1, env={"TMPDIR": "/absent"}
    )
    assert done.returncode == 1 and "set TMPDIR" in done.stderr


@pytest.mark.parametrize("fault", ["none", "rollback", "late", "garbage"])
def test_a_long_log_is_read_in_stretches_as_by_one_worker(run, tmp_path, fault):
    machine, end_ns = sim.Dragonfly(groups=9, size=4), sim.ends(0, 2000)
    machine.write(run)
    (run / "iteration-logs").write_text("".join(sim.marks(end_ns) + sim.marks(end_ns * 0.9, 1)))
    rows = sim.log_rows(sim.counters(0, machine, end_ns.max()))
    middle = len(rows) // 2
    again = {"rollback": rows[middle - 2000 : middle], "late": rows[9000:9007], "garbage": ["\n x"]}
    at = len(rows) * 3 // 4 if fault == "late" else middle
    rows[at:at] = [row.replace(" 7:7:7", " 8:7:7") for row in again.get(fault, [])]
    assert (run / "router-bw-tracker-0").write_text("".join(rows)) > 64 << 20

    build = ["dataset", run, "--json", "--out"]
    one, two = (attempt(*build, tmp_path / str(n), "--threads", n) for n in (1, 2))
    assert json.loads(one.stdout)["runs"] == json.loads(two.stdout)["runs"]
    assert one.returncode == two.returncode == 2 * (fault == "garbage")
    if fault != "garbage":
        assert files(tmp_path / "1") == files(tmp_path / "2")
        assert (
            manifest(tmp_path / "1")["runs"][0]["sampling"]
            == manifest(tmp_path / "2")["runs"][0]["sampling"]
        )


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_update_that_is_cut_off_keeps_its_finished_runs(example, out, tmp_path, how):
    (tmp_path / "runs").mkdir()
    for number in range(12):
        (tmp_path / f"runs/{number}").symlink_to(example)
    seconds = 0 if how == signal.SIGKILL else 600
    build = ["dataset", tmp_path / "runs", "--out", out, *sets(f"dataset.commit_seconds={seconds}")]
    job = start(*build, "--threads", 1)
    wait_for(lambda: len(list(out.glob("parts/*/links/*.parquet"))) >= 4, pause=0.002)
    job.send_signal(how)
    assert job.wait() == (1 if how == signal.SIGTERM else -how)
    outcomes = [run["outcome"] for run in smart(*build, "--prune")["runs"]]
    assert set(outcomes) == {"built", "unchanged"} and outcomes.count("unchanged") >= 3
    assert len(list(out.glob("versions/*.json"))) == 2
    assert table(out, "iterations").height == 12 * table(out, "iterations").filter(run="0").height


def test_a_commit_reads_no_part_of_an_unchanged_run(campaign, run, out):
    smart("dataset", campaign, "--out", out)
    parts = list(out.glob("parts/**/*.parquet"))
    for part in parts:
        part.write_bytes(bytes(part.stat().st_size))
    outcomes = smart("dataset", campaign, sim.write_run(run, seed=99), "--out", out)["runs"]
    assert [run["outcome"] for run in outcomes] == ["unchanged"] * 9 + ["built"]
    assert not any(any(part.read_bytes()) for part in parts)


@pytest.mark.parametrize("kind", ["gnn", "auto"])
def test_processes_that_share_the_runs_train_and_score_as_one(campaign, tmp_path, kind):
    dataset = campaign.parent / "dataset"
    changes = sets(f"model.kind={kind}", "train.epochs=2", "model.horizon=2", "split.test_runs=4")
    one, three = (
        smart("train", dataset, "--out", tmp_path / str(n), *changes, "--threads", 1, processes=n)
        for n in (1, 3)
    )
    assert one["provenance"] == three["provenance"] and one["blend"] == pytest.approx(
        three["blend"], abs=1e-3
    )
    assert (tmp_path / "1/linear.json").read_bytes() == (tmp_path / "3/linear.json").read_bytes()
    ours, theirs = (
        predictions(tmp_path / name).select("predicted_ns", "upper_ns") for name in "13"
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    forecasts = [smart("predict", tmp_path / name, campaign / "8")["predicted_ns"] for name in "13"]
    np.testing.assert_allclose(*forecasts, rtol=1e-3)
    scored = smart("evaluate", tmp_path / "1", dataset, "--out", tmp_path / "e", processes=2)
    assert scored["test"][kind]["mape"] == pytest.approx(one["test"][kind]["mape"])


def test_a_process_opens_only_its_share_of_the_runs(campaign, out, tmp_path):
    """The second process is given a copy of the dataset that lacks the first runs."""
    copy = shutil.copytree(campaign.parent / "dataset", tmp_path / "copy")
    for part in copy.glob("parts/*/*/[0-3]-*"):
        part.unlink()
    train = ["--out", out, *sets("model.kind=gnn", "train.epochs=1")]
    first, second = (
        ["-np", "1", BINARY, "train", data, *train] for data in (campaign.parent / "dataset", copy)
    )
    assert subprocess.run([*MPIRUN, *first, ":", *second], capture_output=True).returncode == 0
    assert predictions(out)["run"].n_unique() == 9


def test_predictions_are_stored_in_row_groups(run, out, tmp_path):
    run.mkdir()
    (run / "iteration-logs").write_text("".join(sim.marks(sim.ends(0, 100, ranks=1000))))
    smart("dataset", run, "--out", tmp_path / "dataset")
    smart("train", tmp_path / "dataset", "--out", out, *sets("model.kind=mean", "model.horizon=32"))
    path = out / "predictions.parquet"
    groups = duckdb.sql(f"select max(row_group_id) + 1 from parquet_metadata('{path}')").fetchall()
    assert groups[0][0] > 1 and pl.read_parquet(path).height == 40 * 1000 * 32
    assert smart("info", out, "--verify")
