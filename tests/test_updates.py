"""A second call does only new work, and leaves what a fresh build would."""

import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import simulated as sim
import zstandard
from harness import command, manifest, same_tables, sets, smart, table, wait_for

ITERATIONS = 4000
LOG, MARKS, RECORDS = "router-bw-tracker-0", "iteration-logs", "ross-stats-analysis-lps.bin"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Runs of several parts and many chunks, and their datasets."""
    folder = tmp_path_factory.mktemp("whole")
    for form in "log", "binary":
        sim.write_run(folder / form, form, ITERATIONS)
    sparse = shutil.copytree(folder / "log", folder / "sparse")
    rows = (sparse / LOG).read_text().split("\n")
    busy = [row for at, row in enumerate(rows) if at < 200 or at // 70 % 3]
    (sparse / LOG).write_text("\n".join(" ".join(row.split(" ")[:9]) for row in busy))
    for form in "log", "binary", "sparse":
        smart("dataset", folder / form, "--out", folder / f"{form}.out")
    return folder


def update(run, out, *args, **options):
    return smart("dataset", run, "--out", out, *args, **options)["runs"][0]


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_an_unchanged_run_is_not_read_and_nothing_is_written(run, out):
    assert update(sim.write_run(run), out)["outcome"] == "built"
    before, again = files(out), update(run, out)
    assert (again["outcome"], again["computed"], again["reused"]) == ("unchanged", 0, 30)
    assert files(out) == before
    (run / LOG).touch()
    assert update(run, out)["computed"] == 0


@pytest.mark.parametrize(
    ("form", "pack"),
    [("log", bytes), ("log", zstandard.compress), ("binary", bytes), ("sparse", bytes)],
)
def test_a_growing_run_recomputes_its_end_and_equals_a_fresh_build(whole, run, out, form, pack):
    shutil.copytree(whole / form, run)
    samples = RECORDS if form == "binary" else LOG
    for step, shares in enumerate([(0.7001, 0.6003), (0.8, 0.9001), (1, 1)]):
        for name, share in zip([MARKS, samples], shares):
            content = (whole / form / name).read_bytes()
            (run / name).write_bytes(pack(content[: int(share * len(content))]))
        report = update(run, out, processes=1 + step % 2)
        assert report["reused"] >= 1000 * bool(step)
        assert any("cut" in warning for warning in report["warnings"]) == (step < 2)
        fresh = out.with_name(f"fresh{step}")
        update(run, fresh)
        assert same_tables(out, fresh)
    assert same_tables(out, whole / f"{form}.out")


@pytest.mark.parametrize("name", [LOG, MARKS])
def test_a_correction_recomputes_only_what_it_touches(whole, run, out, tmp_path, name):
    update(shutil.copytree(whole / "log", run), out)
    lines = (run / name).read_text().split("\n")
    at = len(lines) // 3
    if name == LOG:
        lines[at] = lines[at].replace(" 7:7:7:", " 9:7:7:")
    else:
        head, end = lines[at].rsplit(" ", 1)
        lines[at] = f"{head} {float(end) + 100:f}"
    (run / name).write_text("\n".join(lines))
    plan = update(run, out, "--dry-run")
    assert manifest(out)["version"] == 1
    assert 0 < update(run, out)["computed"] == plan["computed"] < ITERATIONS / 2
    update(run, tmp_path / "fresh")
    assert same_tables(out, tmp_path / "fresh") and not same_tables(out, whole / "log.out")


def test_other_counters_rebuild_and_prune_keeps_what_kept_versions_need(run, out):
    sim.write_run(run)
    for counter in "busy_ns", "traffic_bytes", "bw_consumed":
        assert update(run, out, *sets(f"dataset.counters={counter}"))["reused"] == 0
        assert f"{counter}_q75" in table(out, "windows").columns
    before = files(out)
    planned = smart("dataset", "--out", out, "--prune", "--dry-run")["pruned"]
    assert files(out) == before
    assert smart("dataset", "--out", out, "--prune")["pruned"] == planned
    assert smart("info", out)["versions"] == [2, 3]
    kept = [json.loads(path.read_text())["tables"] for path in (out / "versions").iterdir()]
    needed = {out / file for version in kept for paths in version.values() for file in paths}
    assert set(out.rglob("*.parquet")) == needed < set(before)


def test_of_two_writers_one_wins_and_the_other_says_so(whole, run, out):
    first = subprocess.Popen(
        command("dataset", whole / "log", "--out", out), stderr=subprocess.PIPE
    )
    try:
        while not out.exists() and first.poll() is None:
            time.sleep(0.001)
        first.send_signal(signal.SIGSTOP)
        assert not (out / "versions").exists()
        update(sim.write_run(run), out)
    finally:
        first.send_signal(signal.SIGCONT)
    assert b"another writer committed version 1 first" in first.communicate()[1]
    assert first.returncode == 1 and [entry["name"] for entry in manifest(out)["runs"]] == ["run"]
    assert len(list(out.rglob("*.parquet"))) == sum(map(len, manifest(out)["tables"].values()))


def draft_parts(out):
    """The parts of version 2, whether it is committed or not."""
    return list(out.glob("parts/2-*/*/*.parquet"))


def kill_update(run, out, seconds=0, parts=0):
    """Kills a writer once it has had that long, and has written that many parts."""
    writer = subprocess.Popen(command("dataset", run, "--out", out), stdout=subprocess.DEVNULL)
    try:
        time.sleep(seconds)
        wait_for(lambda: writer.poll() is not None or len(draft_parts(out)) >= parts, pause=0.001)
    finally:
        writer.kill()
        writer.wait()


def test_after_a_kill_at_any_moment_a_version_reads_whole_and_a_rerun_finishes(
    whole, run, tmp_path
):
    base, undisturbed, finished = tmp_path / "base", tmp_path / "undisturbed", whole / "log.out"
    update(sim.write_run(run), base)
    shutil.copytree(whole / "log", run, dirs_exist_ok=True)
    start = time.monotonic()
    update(run, shutil.copytree(base, undisturbed))
    seconds = time.monotonic() - start

    def kill_and_recover(**moment):
        """Whether the kill came between the first part and the commit."""
        out = tmp_path / "killed"
        kill_update(run, shutil.copytree(base, out), **moment)
        in_draft = bool(draft_parts(out)) and smart("info", out)["versions"] == [1]
        assert same_tables(out, base if manifest(out)["version"] == 1 else finished)

        update(run, out, "--prune")
        assert same_tables(out, finished)
        assert len(draft_parts(out)) == len(draft_parts(undisturbed)), "the killed draft is pruned"
        shutil.rmtree(out)
        return in_draft

    for share in np.linspace(0.05, 1.1, 12):
        kill_and_recover(seconds=share * seconds)

    # By the clock, every kill may miss the draft, so these go by what is on disk. On a busy
    # machine the writer can still commit before the kill arrives, and then it is tried again.
    for parts in 1, len(draft_parts(undisturbed)) // 2:
        assert any(kill_and_recover(parts=parts) for _ in range(20)), f"no kill after {parts} parts"


def test_a_training_job_is_not_disturbed_by_an_update(run, out, tmp_path):
    update(sim.write_run(run, iterations=200), out)
    train = ["train", out, *sets("model.kind=gnn", "train.epochs=3", "train.memory_mb=0"), "--out"]
    alone = smart(*train, tmp_path / "alone")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    reader = subprocess.Popen(command(*train, tmp_path / "beside", "--json"), **pipes)
    next(line for line in reader.stderr if "epoch 1" in line)
    smart("dataset", sim.write_run(run, seed=1), "--out", out, "--prune", "--overwrite")
    assert json.loads(reader.communicate()[0])["test"] == alone["test"]


def test_a_corrected_header_recomputes_every_window(whole, run, out):
    text = (shutil.copytree(whole / "log", run) / LOG).read_text()
    (run / LOG).write_text(text.replace("qos-data busy-time", "busy-time qos-data", 1))
    update(run, out)
    (run / LOG).write_text(text)
    assert update(run, out)["reused"] == 0 and same_tables(out, whole / "log.out")


def test_a_replaced_sparse_log_gets_its_own_clocks(run, out, tmp_path):
    sim.write_run(run, "none")
    for phase, ticks in (0, [1, 2, 9]), (400, [1, 2, 9, 30, 90]):
        rows = [f"\n{r} {1000 * t + phase} 0 0 1 1 5 0" for t in ticks for r in range(6)]
        (run / LOG).write_text(sim.LOG_HEADER + "".join(rows))
        update(run, out)
    update(run, tmp_path / "fresh")
    assert same_tables(out, tmp_path / "fresh")


def test_a_part_that_is_gone_is_rebuilt(run, out, tmp_path):
    update(sim.write_run(run), out)
    before = shutil.copytree(out, tmp_path / "before")
    (out / manifest(out)["tables"]["windows"][0]).unlink()
    assert "were missing" in update(run, out)["warnings"][0] and same_tables(out, before)
