"""Inputs that would give a wrong number without anyone noticing."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import attempt, refusal, sets, smart, table

RIDGE = sets("model.kind=ridge")


def marks(ends_ns, ranks=2, jobs=1):
    rows = [
        {"job": job, "rank": rank, "iteration": at, "end_ns": int(end)}
        for at, end in enumerate(ends_ns)
        for job in range(jobs)
        for rank in range(ranks)
    ]
    return pl.DataFrame(rows)


def write(run, frame):
    run.mkdir(parents=True, exist_ok=True)
    frame.write_csv(run / "marks.csv")
    return run


def steady(count, ns=1e6):
    return (ns * np.random.default_rng(0).normal(1, 0.03, count)).cumsum()


@pytest.mark.parametrize(
    "log, part, named",
    [
        ("_delta_log/00000000000000000000.json", "part-0.parquet", "Delta"),
        ("_delta_log/00000000000000000000.json", "day=1/part-0.parquet", "Delta"),
        ("metadata/00001-9f3c.metadata.json", "data/00000-0-9f3c.parquet", "Iceberg"),
        (".hoodie/hoodie.properties", "9f3c-0_0-1-2_2024.parquet", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused_wherever_it_is_entered(run, out, log, part, named):
    for file in log, part:
        (run / "marks" / file).parent.mkdir(parents=True, exist_ok=True)
    (run / "marks" / log).write_text("{}")
    marks(steady(40)).write_parquet(run / "marks" / part)
    for folder in run, run / "marks", (run / "marks" / part).parent:
        assert named in refusal("dataset", folder, "--out", out)
        assert named in refusal("finish", folder)
    (linked := out / "linked").mkdir(parents=True)
    (linked / "marks.parquet").symlink_to(run / "marks" / part)
    assert named in refusal("finish", linked)
    assert named in refusal("patterns", run / "marks")
    shutil.rmtree(run / "marks" / log.split("/")[0])
    assert smart("finish", run)["jobs"][0]["done"] == 40


def test_a_logged_table_that_is_not_read_does_no_harm(run):
    (write(run, marks(steady(40))) / "notes/_delta_log").mkdir(parents=True)
    pl.DataFrame({"note": [1]}).write_parquet(run / "notes/part-0.parquet")
    assert smart("finish", run)["jobs"][0]["done"] == 40


def test_link_statistics_without_port_numbers_give_no_wrong_peer(example, example_dataset, out):
    unwired = shutil.ignore_patterns("network.conf", "*-inter", "*-intra")
    smart("dataset", shutil.copytree(example, out / "run", ignore=unwired), "--out", out / "data")
    both = table(example_dataset, "links").join(table(out / "data", "links"), ["router", "port"])
    known = both.filter(pl.col("peer_router_right").is_not_null())
    assert len(known) >= len(both.filter(kind="local")) > 0
    for column in "peer_router", "peer_port":
        assert known[column].equals(known[f"{column}_right"])
    smart(
        "train",
        out / "data",
        "--job",
        1,
        "--out",
        out / "gnn",
        *sets("model.kind=gnn", "train.epochs=1"),
    )


def test_several_jobs_need_terminals_only_beside_samples(run, out):
    frames = sim.fat_tree(run, 40)
    frames["marks"] = marks(steady(40, 3 * sim.INTERVAL), jobs=2)
    shutil.rmtree(run, ignore_errors=True)
    run.mkdir()
    for name, frame in frames.items():
        frame.write_csv(run / f"{name}.csv")
    for words in (
        ("dataset", "--out", out),
        ("explain", "--job", 1),
        ("watch", "--network", "--idle", 0.1),
    ):
        assert "add the column `terminal`" in refusal(*words, run)
    assert len(smart("finish", run)["jobs"]) == 2


@pytest.mark.parametrize("seconds", [0.04, 0.4, 0.93])
def test_a_clock_coarser_than_an_iteration_gives_sums_and_nothing_else(run, tmp_path, seconds):
    ends_ns = steady(400, seconds * 1e9)
    write(run, marks(ends_ns[:200] // 1e9 * 1e9))
    smart("dataset", run, "--out", tmp_path / "coarse")
    smart("dataset", write(tmp_path / "fine", marks(ends_ns)), "--out", tmp_path / "data")
    smart("train", tmp_path / "data", "--out", tmp_path / "model", *RIDGE)
    for words in (
        ("train", tmp_path / "coarse", "--out", tmp_path / "other", *RIDGE),
        ("evaluate", tmp_path / "model", tmp_path / "coarse", "--out", tmp_path / "scores"),
        ("predict", tmp_path / "model", run),
        ("explain", run),
        ("compare", tmp_path / "fine", run),
    ):
        assert "coarser than an iteration" in refusal(*words)
    (job,) = smart("finish", run, "--iterations", "0=400")["jobs"]
    assert job["low_ns"] <= ends_ns[-1] <= job["high_ns"] and not job["pace_change"]
    assert job["end_ns"] == pytest.approx(ends_ns[-1], rel=0.15)


def test_a_model_that_left_a_run_out_counts_as_finished(tmp_path, out):
    write(tmp_path / "runs/good", marks(steady(80)))
    stalled = write(tmp_path / "runs/stalled", marks(steady(80, 2e6).clip(max=40e6)))
    (config := tmp_path / "c.toml").write_text("out = 'out'\nruns = [{ path = 'runs' }]")
    for _ in range(2):
        smart("run", config, *RIDGE)
        smart("nightly", config, *RIDGE)
    assert json.loads((out / "models/job-0/checksums.json").read_text())["version"] == 1
    assert len(list((out / "nightly/job-0").glob("0*"))) == 1
    assert not re.search(r"\b(inf|NaN)", attempt("explain", stalled).stdout)

    write(stalled, marks(steady(90, 2e6)))
    smart("run", config, *RIDGE)
    assert smart("info", out / "models/job-0")["provenance"]["runs"] == ["good", "stalled"]


@pytest.mark.parametrize("last", ["end_ns", "iteration", "rank"])
def test_a_live_table_may_be_cut_within_any_number(run, last):
    frame = marks(steady(40), ranks=12)
    text = frame.select(pl.exclude(last), last).write_csv()
    run.mkdir()
    for cut in range(1, len(text.splitlines()[-1]) + 1):
        (run / "marks.csv").write_text(text[:-cut])
        (job,) = smart("finish", run)["jobs"]
        assert job["done"] == (40 if cut == 1 else 39), cut


def test_workload_slots_are_not_guessed_where_that_decides_the_ports(run, out):
    config = sim.write_run(run) / "network.conf"
    text, count = re.subn(r'nw-lp="(\d+)";', r'left="\1"; right="7";', config.read_text())
    config.write_text(text)
    assert count and "rename the right one" in refusal("dataset", run, "--out", out)
    smart("finish", run)
