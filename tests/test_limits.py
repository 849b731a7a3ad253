"""Large input under `ulimit -v` is refused, and never aborts."""

import subprocess

import pytest
import simulated as sim
import zstandard
from harness import attempt, command, same_tables, smart

MARK = "ITERATION {} node {rank} job 0 rank {rank} time {}.5\n"


def capped(*args, kib=4_000_000):
    full = ["bash", "-c", f'ulimit -v {kib} && exec "$@"', "-", *command(*args)]
    return subprocess.run(full, capture_output=True, text=True, timeout=240)


def refused(*args, **options):
    done = capped(*args, **options)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("cycle", [1, 7])
def test_a_file_of_repeated_marks(run, out, cycle):
    block = "".join(MARK.format(at, at, rank=0) for at in range(cycle)) * (2_000_000 // cycle)
    run.mkdir()
    (run / "iteration-logs.zst").write_bytes(zstandard.compress(block.encode()) * 200)
    for words in ["dataset", run, "--out", out], ["finish", run], ["watch", run, "--idle", 1]:
        error = refused(*words)
        assert "iteration-logs.zst:" in error and "repeats its marks over 16 times" in error


def test_more_marks_than_the_memory_holds(run, out):
    run.mkdir()
    marks = "".join(MARK.format(at, at, rank=0) for at in range(3_000_000))
    (run / "iteration-logs").write_text(marks)
    error = refused("dataset", run, "--out", out, kib=2_000_000)
    assert "iteration-logs: has too many marks" in error


@pytest.mark.parametrize(
    "words", [["--slices", 2500], ["--slices", 2500, "--memory-mb", 99999], ["--slices", 1048576]]
)
def test_too_many_slices(example_dataset, tmp_path, words):
    rows = [f"a/{leaf},{at},busy,{1 + leaf % 3}\n" for leaf in range(200) for at in range(3)]
    (tmp_path / "micro.csv").write_text("leaf,slice,state,value\n" + "".join(rows))
    for source in example_dataset, tmp_path / "micro.csv":
        assert "use fewer --slices" in refused("aggregate", source, *words)


def test_threads_beyond_the_cores_are_not_started(run, out, tmp_path):
    done = capped("dataset", sim.write_run(run), "--out", out, "--threads", 1024)
    assert done.returncode == 0 and "1024 threads are too many" in done.stderr
    smart("dataset", run, "--out", tmp_path / "usual")
    assert same_tables(out, tmp_path / "usual")
    assert "too many" not in attempt("info", out, "--threads", 8).stderr
