"""Stock CODES runs against the NumPy oracle."""

import json
import re
import subprocess
import sys

import codes_run
import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import ROOT, same_tables, smart, table
from polars.testing import assert_frame_equal

FEATURES = [f"{counter}_{stat}" for counter in codes_run.COUNTERS for stat in codes_run.STATS]


def assert_equals_oracle(run, dataset):
    windows, iterations = table(dataset, "windows"), table(dataset, "iterations")
    samples, jobs = codes_run.read_samples(run), codes_run.read_jobs(run)
    assert set(windows["job"]) == set(iterations["job"]) == set(jobs)
    for number, job in jobs.items():
        wanted = codes_run.window_features(job, *samples).reshape(-1, len(FEATURES))
        np.testing.assert_allclose(windows.filter(job=number)[FEATURES], wanted, rtol=3e-7)
        rows = iterations.filter(job=number)
        np.testing.assert_array_equal(rows["end_ns"], job.end_ns.ravel())
        np.testing.assert_array_equal(rows["duration_ns"], job.duration_ns.ravel())
        np.testing.assert_array_equal(rows["terminal"][: len(job.nodes)], job.nodes)
    radix, links = codes_run.read_shape(run).radix, table(dataset, "links").drop_nulls("peer_port")
    ends = links["router"] * radix + links["port"]
    pairs = zip(ends, links["peer_router"] * radix + links["peer_port"])
    assert list(pairs) == codes_run.read_links(run)


def test_the_example_equals_the_oracle(example, example_dataset):
    assert_equals_oracle(example, example_dataset)


@pytest.mark.parametrize("name", ["df72-parallel", "df72-rand", "df1056-rand"])
def test_reference_runs_equal_the_oracle_on_any_number_of_processes(codes, tmp_path, name):
    for count in 1, 2, 3:
        out = tmp_path / str(count)
        smart("dataset", codes / name, "--out", out, "--threads", 4 - count, processes=count)
        assert same_tables(out, tmp_path / "1")
    assert_equals_oracle(codes / name, tmp_path / "1")


def test_aggregates_are_the_means_over_each_link_class(example_dataset):
    placed = table(example_dataset, "iterations").unique(["job", "terminal"])
    ports = table(example_dataset, "windows").join(
        table(example_dataset, "links"), on=["run", "router", "port"]
    )
    ports = ports.join(placed["job", "terminal", "rank"], on=["job", "terminal"], how="left")
    terminals = pl.when(pl.col("rank").is_null()).then(pl.lit("other_terminals"))
    kind = pl.when(pl.col("kind") != "terminal").then("kind")
    kind = kind.otherwise(terminals.otherwise(pl.lit("job_terminals"))).alias("class")
    means = ports.group_by("run", "job", "iteration", kind).agg(
        pl.len().alias("ports"), pl.col(FEATURES).cast(pl.Float64).mean()
    )
    found = table(example_dataset, "aggregates")
    assert_frame_equal(found, means, check_row_order=False, check_dtypes=False, rel_tol=1e-6)


def test_one_simulation_gives_the_same_tables_in_three_dialects(codes, out):
    smart("dataset", *(codes / "same-run").iterdir(), "--out", out)
    shared = pl.col("job", "iteration", "router", "port", "samples", "^(traffic_bytes|busy_ns)_.*$")

    def read(run, name):
        entry = next(
            r for r in json.loads((out / "manifest.json").read_text())["runs"] if r["name"] == run
        )
        jobs = entry["jobs"]
        files = {
            "links": [entry["links"]],
            "iterations": [file for job in jobs for file in job["files"]],
            "windows": [file for job in jobs for part in job["parts"] for file in part["windows"]],
        }
        frame = pl.read_parquet([out / file for file in files[name]]).drop("run")
        return frame.select(shared) if name == "windows" else frame

    for run in "text", "legacy":
        for name in "iterations", "links", "windows":
            # The text logs print six decimals.
            close = {"abs_tol": 1e-5, "rel_tol": 1e-6, "check_exact": name != "windows"}
            order = {"check_row_order": False, "check_column_order": False}
            assert_frame_equal(read(run, name), read("binary", name), **close, **order)
    counters = {run["name"]: run["counters"] for run in smart("info", out)["runs"]}
    assert len(counters["text"]) == len(counters["legacy"]) == 11


@pytest.mark.parametrize("library", ["polars", "duckdb"])
def test_the_lines_in_the_docs_open_runs_with_different_counters(tmp_path, out, library):
    runs = [sim.write_run(tmp_path / form, form) for form in ("binary", "log", "none")]
    smart("dataset", *runs, "--out", out)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.S)
    (code,) = [block for block in blocks if library in block]
    script = f"{code}\nprint(windows.shape)"
    shape = subprocess.check_output([sys.executable, "-c", script], cwd=out, text=True)
    counters = {name for run in smart("info", out)["runs"] for name in run["counters"]}
    assert shape.strip() == str((2 * 30 * 30, 6 + 6 * len(counters)))
