"""Writers that overlap or die, and folders that cannot be written."""

import os
import signal
import subprocess
import time

import pytest
import racing
import simulated as sim
from harness import attempt, command, manifest, refusal, sets, smart, start, wait_for


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("writers")
    smart("dataset", sim.write_run(folder / "run", "binary", 200), "--out", folder / "dataset")
    return folder / "dataset"


def test_fifty_races_each_end_with_a_whole_model(dataset, out):
    assert racing.race(dataset, out, 50) > 0
    assert len(list((out / "commits").iterdir())) == 1


def test_a_training_that_is_overtaken_stops_and_leaves_the_winner(dataset, out):
    endless = sets("model.kind=lstm", "train.epochs=9000", "train.patience=0")
    old = start("train", dataset, "--out", out, *endless)
    assert any("epoch 1:" in line for line in old.stderr)
    smart("train", dataset, "--out", out, "--overwrite", *sets("model.kind=ridge"))
    assert "another writer committed" in old.communicate(timeout=60)[1] and old.returncode == 1
    assert smart("info", out, "--verify")["settings"]["model"]["kind"] == "ridge"


def test_a_kill_at_any_moment_leaves_a_whole_model(dataset, out):
    train = ["train", dataset, "--out", out, "--overwrite", *sets("model.kind=ridge")]
    smart(*train)
    for step in range(30):
        drafts = set(out.glob("commits/*-*"))
        writer = start(*train, *sets(f"model.t_in_llm={4 + step % 2}"))
        while writer.poll() is None and set(out.glob("commits/*-*")) <= drafts:
            pass
        time.sleep(step / 2000)
        writer.kill()
        writer.communicate()
        assert smart("info", out)["type"] == "model" and smart("report", out)
    smart(*train)
    assert len(list((out / "commits").iterdir())) == 1


def test_prune_removes_what_dead_writers_left_and_spares_a_live_one(run, out):
    smart("dataset", sim.write_run(run), "--out", out)
    sim.write_run(run, iterations=4000)

    def paused_writer():
        before = set(out.glob("parts/2-*"))
        writer = subprocess.Popen(command("dataset", run, "--out", out))
        wait_for(lambda: set(out.glob("parts/2-*")) - before, pause=0.0005)
        writer.send_signal(signal.SIGSTOP)
        return writer, (set(out.glob("parts/2-*")) - before).pop()

    dead, abandoned = paused_writer()
    dead.kill()
    dead.wait()
    (abandoned / "x.parquet#1").write_text("half")
    (leftover := out / f"{manifest(out)['tables']['links'][0]}#1").write_text("half")
    recent, stale = (out / f"parts/2-0000000{n}-elsewhere-7/a.parquet" for n in (1, 2))
    for path in recent, stale:
        path.parent.mkdir()
        path.write_text("part")
    os.utime(stale, (0, time.time() - 7200))

    live, draft = paused_writer()
    try:
        (draft / "y.parquet#1").write_text("half")
        assert smart("dataset", "--out", out, "--prune")["pruned"]["parts"] >= 3
        assert (draft / "y.parquet#1").exists() and recent.exists()
        assert not any(path.exists() for path in (abandoned, leftover, stale.parent))
    finally:
        live.send_signal(signal.SIGCONT)
    assert live.wait() == 0
    (out / "manifest.json#1").write_text("half")
    smart("dataset", "--out", out, "--prune")
    assert not list(out.rglob("*#1")) and not recent.exists()
    assert smart("info", out, "--verify")["version"] == 2


def test_an_out_that_cannot_be_written_is_found_before_the_work(dataset, example):
    for words in [
        ["train", dataset, *sets("model.kind=lstm")],
        ["aggregate", dataset],
        ["patterns", example.parent / "communication"],
    ]:
        done = attempt(*words, "--out", "/proc/smart/out")
        assert "error: /proc/smart/out: nothing can be written" in done.stderr
        assert "epoch" not in done.stderr


def test_a_refused_command_leaves_no_folder(dataset, out):
    assert "--phases" in refusal("aggregate", dataset, "--slices", 2, "--phases", 3, "--out", out)
    assert not out.exists()
