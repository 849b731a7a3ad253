"""Bad input gets an error with the file, the place and the cause."""

import json
import os
import random
import shutil
import struct
import subprocess

import pytest
import simulated as sim
import zstandard
from harness import attempt, command, manifest, refusal, smart, table

LOG, MARKS, RECORDS = "router-bw-tracker-0", "iteration-logs", "ross-stats-analysis-lps.bin"
RECORD = 48 + 72 + 32 * sim.Dragonfly().radix


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        (LOG, 8, "1,5", 'busy-time is "1,5", not a number'),
        (LOG, 5, "nan", 'bw-consumed is "nan", not a number'),
        (LOG, 1, "4000000000", "router 4000000000 is outside the topology"),
        (LOG, 3, "5", "port 5 of router"),
        (LOG, 9, "0:0", "not 4 values"),
        (LOG, 2, "-1", "the sample time is -1"),
        (MARKS, 9, "nan", "not a number"),
        (MARKS, 9, "1.0", "time running backwards"),
        (MARKS, 1, "3", "conflicting marks for iteration 3"),
        (MARKS, 3, "9", "conflicting marks, on node"),
        (MARKS, 3, "12", "node 12 is outside the machine"),
        (MARKS, 7, "4000000000", "rank is 4000000000"),
        (MARKS, 0, "#!@\0", "no mark for iteration 12"),
    ],
)
def test_damage_in_a_line_names_it(run, out, name, field, value, cause):
    lines = (sim.write_run(run) / name).read_text().split("\n")
    fields = lines[49].split(" ")
    lines[49] = " ".join([*fields[:field], value, *fields[field + 1 :]])
    (run / name).write_text("\n".join(lines))
    error = refusal("dataset", run, "--out", out)
    assert f"{run / name}:{54 if field == 0 else 50}: " in error and cause in error
    assert not (out / "manifest.json").exists() and not list(out.rglob("*.parquet"))


@pytest.mark.parametrize(
    ("offset", "damage", "cause"),
    [
        (44, struct.pack("<i", 7), "no record starts here"),
        (40, struct.pack("<i", 2**31 - 1), "no record starts here"),
        (48, struct.pack("<Q", 4 * 10**9), "router 4000000000 is outside"),
        (120, struct.pack("<d", float("nan")), "busy_ns of router 4 port 0 is NaN"),
        (24, struct.pack("<d", 1.0), "time runs backwards"),
    ],
)
def test_damage_in_a_record_names_its_offset(run, out, offset, damage, cause):
    with open(sim.write_run(run, "binary") / RECORDS, "r+b") as file:
        file.seek(100 * RECORD + offset)
        file.write(damage)
    error = refusal("dataset", run, "--out", out)
    assert f"{RECORDS}: byte offset {100 * RECORD}: " in error and cause in error


@pytest.mark.parametrize("change", ["missing", "empty", "cut"])
@pytest.mark.parametrize("name", ["*.conf", "*-inter", "*-intra", "*/pe=0*", "*/*lps.bin.zst"])
def test_a_missing_empty_or_cut_file_is_refused(example, run, out, name, change):
    path = next(shutil.copytree(example, run).glob(name.replace("*.conf", "network.conf")))
    content = path.read_bytes()
    path.unlink()
    if change != "missing":
        path.write_bytes(content[: len(content) // 2 + 1] if change == "cut" else b"")
    error = refusal("dataset", run, "--out", out)
    assert str(run) in error and (change == "missing" or path.name in error)
    assert not (out / "manifest.json").exists()


def test_samples_without_router_records_are_no_run_of_marks_alone(run, out):
    terminal = struct.pack("<24xd8xii152x", 1000.0, 152, 3)
    (sim.write_run(run, "none") / RECORDS).write_bytes(terminal * 50)
    assert f"{RECORDS}: the file has no router records" in refusal("dataset", run, "--out", out)


def test_an_unreadable_folder_is_no_run_of_marks_alone(example, run, out):
    folder = shutil.copytree(example, run) / "stats-output"
    folder.chmod(0)
    # Root reads everything, unless it gives that right up.
    modest = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = subprocess.run(modest + command("dataset", run, "--out", out), capture_output=True)
    folder.chmod(0o700)
    assert done.returncode == 2 and b"stats-output: cannot read this folder" in done.stderr


def test_a_cut_end_is_dropped_with_a_warning_and_a_whole_last_line_counts(run, out):
    marks = (sim.write_run(run) / MARKS).read_text()
    (run / MARKS).write_text(marks[:-12])
    cut, unfinished = smart("dataset", run, "--out", out)["runs"][0]["warnings"]
    assert f"{MARKS}:120: " in cut and "from iteration 29" in unfinished
    assert len(table(out, "iterations")) == 29 * 4
    (run / MARKS).write_text(marks[:-1])
    assert smart("dataset", run, "--out", out)["runs"][0]["warnings"] == []
    assert len(table(out, "iterations")) == 30 * 4


@pytest.mark.parametrize("name", [LOG, MARKS])
@pytest.mark.parametrize("packed", [False, True])
def test_a_line_of_a_gigabyte_is_refused_in_little_memory(run, out, name, packed):
    path = sim.write_run(run) / name
    if packed:
        block = zstandard.compress(b"7" * 2**20)
        path.write_bytes(zstandard.compress(path.read_bytes()) + block * 1024)
    else:
        os.truncate(path, 2**30)
    limit = ["prlimit", f"--data={600 * 2**20}"]
    full = limit + command("dataset", run, "--out", out, "--threads", 2)
    done = subprocess.run(full, capture_output=True, text=True)
    assert done.returncode == 2 and name in done.stderr and "over 64 KiB" in done.stderr


def test_one_bad_run_leaves_the_others_stored(tmp_path, out):
    runs = [sim.write_run(tmp_path / name) for name in "abc"]
    smart("dataset", runs[1], "--out", out)
    (runs[1] / MARKS).write_text("ITERATION x\n" * 3)
    done = attempt("dataset", *runs, tmp_path / "absent", "--out", out, "--json", processes=2)
    outcomes = [run["outcome"] for run in json.loads(done.stdout)["runs"]]
    assert done.returncode == 2 and outcomes == ["built", "failed", "built", "failed"]
    assert [run["name"] for run in manifest(out)["runs"]] == ["a", "b", "c"]
    assert len(table(out, "iterations")) == 3 * 30 * 4


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at, length = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 4, 8, 300])
        words = [b"", b"\n", b" ", b'"', b"-", b"}", b"0", b"9" * 11, b"1e300", b"\xff" * 8, b"."]
        other = chance.randrange(len(content) + 1)
        words += [chance.randbytes(length), content[other : other + 200]]
        content[at : at + length] = chance.choice(words)
    return content[: chance.randrange(len(content) + 1)] if chance.random() < 0.1 else content


@pytest.mark.parametrize("form", ["log", "sparse", "binary", "tables", "legacy"])
def test_fuzzed_files_are_read_or_refused(example, tmp_path, out, form):
    seed = tmp_path / "seed"
    if form == "tables":
        for name, frame in sim.fat_tree(seed, 6).items():
            (frame.write_parquet if name == "marks" else frame.write_csv)(seed / name)
    else:
        sim.write_run(seed, "binary" if form == "binary" else "log", 6)
        (seed / "workload.conf").write_text("4 milc 0 0\n")
    if form == "sparse":
        rows = (seed / LOG).read_text().split("\n")
        (seed / LOG).write_text("\n".join(" ".join(row.split(" ")[:9]) for row in rows))
    if form == "legacy":
        for name in "network.conf", "net-intra", "net-inter", MARKS:
            (seed / name).unlink()
        (seed / "out.txt").write_text("".join(sim.marks(sim.ends(0, 6), word=" MARK_")))
        shutil.copy(example / "lp-io/dragonfly-link-stats", seed)
    chance = random.Random(f"{form} {os.environ.get('SMART_FUZZ_SEED', '')}")
    for number in range(150):
        path = chance.choice(sorted(shutil.copytree(seed, tmp_path / f"runs/{number}").iterdir()))
        path.write_bytes(mutated(path.read_bytes(), chance))
    done = attempt("dataset", tmp_path / "runs/*", "--out", out, "--json")
    assert done.returncode == 2 and "panicked" not in done.stderr, done.stderr[-2000:]
    runs = json.loads(done.stdout)["runs"]
    assert {run["outcome"] for run in runs} == {"built", "failed"}
    assert all(f"runs/{run['name']}" in run["error"] for run in runs if run["error"])


def test_a_time_far_ahead_in_a_log_is_damage(run, out):
    text = (sim.write_run(run) / LOG).read_text()
    (run / LOG).write_text(text.replace("\n 2 9000.000000 1 ", "\n 2 9000000000 1 "))
    error = refusal("dataset", run, "--out", out)
    assert f"{LOG}:255: router 2's time runs backwards, from 9000000000 to 9000 ns" in error


def test_an_empty_file_of_marks_does_not_shrink_a_job(run, out):
    (run / MARKS).mkdir(parents=True)
    (run / MARKS / "pe=0.txt").write_text("".join(sim.marks(sim.ends(0, 9, ranks=2))))
    (run / MARKS / "pe=1.txt").touch()
    assert (
        "pe=1.txt: the file is empty"
        in smart("dataset", run, "--out", out)["runs"][0]["warnings"][1]
    )
    (run / "workload.conf").write_text("4 milc 0 0\n")
    assert "job 0 lacks ranks 2 to 3" in refusal("dataset", run, "--out", out)


def test_a_spreadsheets_error_is_no_comment_and_an_empty_table_no_run_of_marks(run, out):
    for name, frame in sim.fat_tree(run, 6).items():
        frame.write_csv(run / f"{name}.csv")
    text = (run / "samples.csv").read_text()
    (run / "samples.csv").write_text(text.replace("\n2,", "\n# a note\n#N/A,", 1))
    assert 'router is "#N/A", not a number' in refusal("dataset", run, "--out", out)
    (run / "samples.csv").write_text("")
    assert "samples.csv: the file has no router records" in refusal("dataset", run, "--out", out)
