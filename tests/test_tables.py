"""The three tables as Polars, DuckDB and pandas save them, whole or damaged."""

import gzip
import shutil

import duckdb
import polars as pl
import pytest
import simulated as sim
from harness import ROOT, manifest, refusal, same_tables, smart, table

TIMES = {"marks": "end_ns", "samples": "time_ns"}
PARTITIONS = {"marks": "rank", "samples": "router", "links": "kind"}
NOON_NS = 1_772_366_400 * 10**9


@pytest.fixture
def frames(run):
    """With whole times, which every type holds."""
    made = sim.fat_tree(run, 20)
    for name, column in TIMES.items():
        made[name] = made[name].with_columns(pl.col(column).cast(pl.Int64))
    return made


def build(run, out, *args):
    """The interval is given, since the clocks jitter and its estimate follows the rows' order."""
    config = run.with_suffix(".toml")
    config.write_text(f'[[runs]]\npath = "{run.name}"\ninterval_ns = 1000')
    return smart("dataset", run, "--out", out, "--config", config, *args)["runs"][0]


@pytest.fixture
def plain(frames, tmp_path):
    (tmp_path / "csv").mkdir()
    for name, frame in frames.items():
        frame.write_csv(tmp_path / f"csv/{name}.csv")
    build(tmp_path / "csv", tmp_path / "plain")
    return tmp_path / "plain"


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_codec_is_read(frames, plain, run, out, codec):
    for number, frame in enumerate(frames.values()):
        frame.write_parquet(run / f"{number}.parquet", compression=codec)
    assert build(run, out)["warnings"] == [] and same_tables(out, plain)


DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "head": lambda content: bytes(8) + content[8:],
    "footer": lambda content: content[:-200] + b"\xff" * 192 + content[-8:],
    "cut gzip": lambda content: gzip.compress(content)[:-500],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_table_of_any_name_is_refused_and_the_run_stays(frames, run, out, damage):
    for name, frame in frames.items():
        frame.write_parquet(run / f"my-{name}.parquet")
    smart("dataset", run, "--out", out)
    before, path = manifest(out), run / "my-samples.parquet"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert f"{path}: " in refusal("dataset", run, "--out", out)
    assert manifest(out)["runs"] == before["runs"]


@pytest.mark.parametrize("form", ["polars", "parquet", "csv"])
def test_partitioned_tables_are_the_plain_ones(frames, plain, run, out, tmp_path, form):
    for name, frame in frames.items():
        if form == "polars":
            frame.write_parquet(run / name, partition_by=PARTITIONS[name])
        else:
            frame.write_parquet(tmp_path / "whole.parquet")
            options = f"format {form}, partition_by ({PARTITIONS[name]})"
            duckdb.sql(f"copy (from '{tmp_path}/whole.parquet') to '{run / name}' ({options})")
        (run / name / "_SUCCESS").touch()
        (run / name / "._SUCCESS.crc").write_bytes(b"crc\0\0\0\2\0")
    assert build(run, out, "--threads", 3)["warnings"] == [] and same_tables(out, plain)
    assert build(run, out)["outcome"] == "unchanged"

    next((run / "samples/router=2").iterdir()).touch()
    build(run, out)
    assert same_tables(out, plain)


@pytest.mark.parametrize(
    ("kind", "origin"),
    [(pl.Duration("ns"), 0), (pl.Datetime("ns"), 0), (pl.Datetime("ns", "UTC"), NOON_NS)],
)
def test_durations_and_timestamps_are_nanoseconds(frames, plain, run, out, kind, origin):
    for name, frame in frames.items():
        times = [(pl.col(TIMES[name]) + origin).cast(kind)] if name in TIMES else []
        frame.with_columns(times).write_parquet(run / f"{name}.parquet")
    warnings = "".join(build(run, out)["warnings"])
    assert ("count from 2026-03-01 12:00:00" in warnings) == (origin > 0)
    assert same_tables(out, plain)


@pytest.mark.parametrize("name", ["indexed", "partitioned", "durations", "intervals", "dates"])
def test_what_pandas_saved_has_one_counter_and_its_times(run, out, name):
    smart("dataset", shutil.copytree(ROOT / "tests/fixtures/tables" / name, run), "--out", out)
    assert smart("info", out)["runs"][0]["counters"] == ["load"]
    assert table(out, "iterations")["end_ns"].to_list()[:3] == [3000, 3001, 6000]
    windows = table(out, "windows").filter(router=1, port=1)
    assert windows["load_mean"].to_list() == [112, 115, 118, 121]


def test_a_partitioned_trace_has_the_states_of_its_folders():
    result = smart("aggregate", ROOT / "tests/fixtures/tables/trace", "--slices", 8)
    assert result["states"] == ["a/b", "wait"]


def save(frames, run):
    for name, frame in frames.items():
        frame.write_parquet(run / f"{name}.parquet")


def test_two_tables_with_other_values_for_one_port_and_time_are_refused(frames, plain, run, out):
    save(frames, run)
    frames["samples"].write_parquet(run / "twin.parquet")
    build(run, out)
    assert same_tables(out, plain)
    frames["samples"].with_columns(pl.col("drops") * 2).write_parquet(run / "twin.parquet")
    error = refusal("dataset", run, "--out", out)
    assert "twin.parquet" in error and "samples.parquet has other values" in error


@pytest.mark.parametrize(
    "lost", ["1 of job 0's 4 ranks", "the counter drops", "the samples of b.parquet"]
)
def test_an_update_that_loses_a_rank_a_counter_or_a_file_is_refused(frames, run, out, lost):
    samples = frames.pop("samples")
    is_odd = pl.col("time_ns") // 1000 % 2 == 1
    frames |= {"a": samples.filter(is_odd), "b": samples.filter(~is_odd)}
    save(frames, run)
    build(run, out)
    if "ranks" in lost:
        save({"marks": frames["marks"].filter(pl.col("rank") < 3)}, run)
    elif "counter" in lost:
        save({name: frames[name].drop("drops") for name in "ab"}, run)
    else:
        (run / "b.parquet").unlink()
    config = run.with_suffix(".toml")
    assert f"would drop {lost}" in refusal("dataset", "--config", config, "--out", out)
    assert build(run, out, "--overwrite")["outcome"] == "updated"


def test_a_table_that_is_not_read_is_named(frames, run, out):
    samples = frames.pop("samples")
    save(frames, run)
    samples.write_ipc(run / "ports.arrow")
    samples.rename({"router": "box"}).write_csv(run / "switches.csv")
    warnings = " ".join(build(run, out)["warnings"])
    assert "ports.arrow: it is no CSV" in warnings and "switches.csv: it is no CSV" in warnings
    (run / "job1.csv").write_bytes(bytes(512) + b"0,0,1000\n")
    assert "job1.csv: cannot be read: it is damaged" in refusal("dataset", run, "--out", out)


def test_a_script_that_quotes_a_header_is_no_table(frames, plain, run, out):
    save(frames, run)
    (run / "plot.py").write_text("import polars\n# router,port,time_ns,drops\nprint(1)\n")
    frames["samples"].write_ipc(run / "cache.feather")
    assert build(run, out)["warnings"] == [] and same_tables(out, plain)


def test_what_a_table_leaves_out_or_lacks_is_said(frames, run, out):
    first, later = frames["samples"].head(200).drop("drops"), frames["samples"].tail(-200)
    save(frames | {"samples": first, "samples2": later}, run)
    assert "first file lacks drops" in build(run, out)["warnings"][0]
    duckdb.sql(
        "copy (select * replace (to_microseconds(end_ns) as end_ns) "
        f"from '{run}/marks.parquet') to '{run}/marks.parquet'"
    )
    assert "whole milliseconds" in build(run, out, "--overwrite")["warnings"][0]
    save(frames | {"links": frames["links"].drop("kind")}, run)
    assert "links.parquet" in refusal("dataset", run, "--out", out)
