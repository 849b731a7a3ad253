"""The command line, the config, and failures among processes."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import simulated as sim
from harness import BINARY, MPIRUN, ROOT, attempt, command, doctor, launched, refusal, sets, smart

QUICK = sets("model.kind=gnn", "train.epochs=1")


def test_run_trains_every_job_and_skips_one_that_is_too_short(tmp_path):
    config = smart("example", tmp_path)["config"]
    done = attempt("run", config, *sets("model.kind=ridge", "model.t_in_llm=100"))
    assert done.returncode == 0 and "job 1 has 163 iterations" in done.stderr
    assert all(word in done.stdout for word in ("job 0 (milc)", "ridge", "last", "mean"))
    assert "\x1b" not in done.stderr and "\r" not in done.stderr
    result = smart("run", config, "--set", "model.kind=ridge", "--overwrite", processes=2)
    assert result["dataset"]["runs"][0]["outcome"] == "unchanged" and len(result["models"]) == 2
    folder = tmp_path / "results/models/job-1"
    again = ["train", tmp_path / "results/dataset", "--job", "lammps", "--out", tmp_path / "again"]
    repeated = smart(*again, "--config", folder / "config.toml")
    assert repeated["test"] == json.loads((folder / "metrics.json").read_text())["test"]


def test_a_terminal_gets_a_progress_bar_with_the_time_left(example_dataset, out):
    ours, theirs = pty.openpty()
    endless = sets("model.kind=gnn", "train.epochs=9999", "train.patience=0")
    full = command("train", example_dataset, "--job", 1, "--out", out, *endless)
    job = subprocess.Popen(full, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = ""
    try:
        while not re.search(r"training ░+ +\d+ %, about \d+ \w+ left", shown):
            assert "epoch 200:" not in shown
            shown += os.read(ours, 1 << 16).decode(errors="replace")
    finally:
        job.kill()
        job.wait()


def test_the_bundled_configs_train_smart_and_say_what_to_do_without_gpt2(tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    config = smart("example", tmp_path)["config"]
    paths = sets(f"runs={tmp_path}/example", f"out={tmp_path}/results")
    for words in ["run", config], ["nightly", ROOT / "configs/nightly.toml"]:
        error = refusal(*words, *paths, status=1, env=offline)
        assert "smart fetch" in error and "model.kind=auto" in error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("model.t_in_lm=4", "unknown key `model.t_in_lm`; did you mean `t_in_llm`?"),
        ("modle.kind=gnn", "did you mean `model`?"),
        ("model.kind=GNN", "did you mean `gnn`?"),
        ("train.epochs=many", "train.epochs: invalid type"),
        ("train.dropout=1", "train.dropout is 1"),
        ("model.patch_len=17", "longer than model.t_in_llm (16)"),
        ("model.rank_groups=0", "expected `auto`, `each` or a number"),
        ("model.llm=./absent", "absent/config.json: not found"),
        ("model.t_in_llm=120", "has 163 iterations"),
        ("train.device=cuda", "train.device is cuda, but"),
        ("model", "expected KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(example_dataset, out, change, cause):
    train = ["train", example_dataset, "--job", 1, "--out", out, "--set", change]
    assert cause in refusal(*train, env={"CUDA_VISIBLE_DEVICES": ""})
    assert not out.exists()


def test_a_config_error_names_the_line_and_is_json_on_request(tmp_path):
    config = tmp_path / "c.toml"
    config.write_bytes(b"\xef\xbb\xbfout = 'x'\r\n\r\n[train]\r\nepoch = 3\r\n")
    done = attempt("run", config, "--json")
    assert done.returncode == 2
    assert json.loads(done.stdout)["error"].startswith(f"{config}:4: unknown key `train.epoch`")
    assert "--out" in json.loads(attempt("train", "x", "--json").stdout)["error"]
    config.write_text("a = " + "[" * 100_000)
    assert f"{config}:1: " in refusal("run", config)


@pytest.mark.parametrize("config", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.name)
def test_the_shipped_configs_are_valid(example_dataset, config):
    assert smart("info", example_dataset, "--config", config)["type"] == "dataset"


def test_without_gpt2_the_error_names_three_ways_out(example_dataset, out, tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    train = ["train", example_dataset, "--job", 1, "--out", out]
    error = refusal(*train, status=1, env=offline)
    assert all(way in error for way in ("smart fetch", "model.llm", "model.kind=auto"))
    assert "gnn" in smart(*train, *QUICK, env=offline)["test"]


def test_gpt2_can_be_a_folder(gpt2, example_dataset, out, tmp_path):
    changes = sets(f"model.llm={smart('fetch')['folder']}", "model.llm_layers=1", "train.epochs=1")
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    metrics = smart("train", example_dataset, "--job", 1, "--out", out, *changes, env=offline)
    assert len(metrics["epochs"]) == 1


def test_an_error_on_one_process_ends_all_and_commits_nothing(run, out):
    """The second process runs in a folder where the run is missing."""
    sim.write_run(run)
    one = ["-np", "1", BINARY, "dataset", "run", "--out", out, "--threads", "1"]
    full = [*MPIRUN, "-wdir", run.parent, *one, ":", "-wdir", run, *one]
    (run / "iteration-logs").rename(run / "a")
    (run / "b").write_text((run / "a").read_text())
    done = subprocess.run(full, capture_output=True, text=True, timeout=30)
    assert done.returncode == 2 and "run/b: cannot be read" in done.stderr
    assert not (out / "manifest.json").exists()


def test_a_process_that_fails_alone_ends_those_that_train(example_dataset, out):
    one = ["-np", "1", BINARY, "train", example_dataset, "--job", "1", "--out", out, *QUICK]
    full = [*MPIRUN, *one, ":", *one, "--set", "train.epoch=1"]
    done = subprocess.run(full, capture_output=True, text=True, timeout=30)
    assert done.returncode == 2 and "unknown key" in done.stderr and not out.exists()


def test_a_killed_process_ends_all_and_commits_nothing(run, out):
    sim.write_run(run, iterations=6000)
    full = command("dataset", run, "--out", out, "--threads", 1, processes=3)
    launcher = subprocess.Popen(full, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not out.exists() and launcher.poll() is None:
        time.sleep(0.001)
    started = launched(launcher.pid)
    os.kill(started[-1], signal.SIGKILL)
    assert launcher.wait(30) != 0 and len(started) == 3
    assert not (out / "manifest.json").exists()


def test_processes_that_see_other_folders_follow_the_first(tmp_path, out):
    runs = [sim.write_run(tmp_path / name) for name in "ab"]
    launch = ["-np", "1", BINARY, "dataset", "--out", out, "--threads", "1"]
    subprocess.run([*MPIRUN, *launch, *runs, ":", *launch, runs[0]], check=True, timeout=30)
    assert [run["name"] for run in smart("info", out)["runs"]] == ["a", "b"]


def test_run_passes_over_a_run_of_marks_alone(tmp_path):
    for name, form in ("a", "log"), ("b", "none"):
        sim.write_run(tmp_path / "runs" / name, form, 50)
    (tmp_path / "c.toml").write_text("out = 'out'\nruns = [{ path = 'runs/*' }]")
    result = smart("run", tmp_path / "c.toml", *QUICK)
    assert result["skipped"] == ["run b has no port samples"]
    assert result["models"][0]["metrics"]["provenance"]["runs"] == ["a"]


def test_every_command_has_an_example_in_its_help_and_a_completion():
    listing = attempt("--help").stdout.split("Options of every command:")[0]
    names = set(re.findall(r"^  ([\w-]+)", listing, re.MULTILINE))
    assert {"run", "sweep", "aggregate", "patterns", "report", "doctor"} < names
    script = smart("completions", "bash")["script"]
    assert set(re.findall(r"^ +smart,([\w-]+)\)", script, re.MULTILINE)) - names == {
        "help",
        "count-processes",
    }
    for name in names:
        assert (
            re.search(f"Example:\n.*smart {name}", attempt(name, "--help").stdout)
            and name in script
        )


def test_doctor_says_how_to_mend_what_is_missing(tmp_path):
    def checks(**env):
        return doctor(tmp_path, env)

    (tmp_path / "timeout").symlink_to(shutil.which("timeout"))
    bare = checks(PATH=str(tmp_path), HF_HUB_CACHE=str(tmp_path), CUDA_VISIBLE_DEVICES="")
    advice = {
        "MPI": "openmpi-bin",
        "GPU": "smart/cuda",
        "GPT-2": "smart fetch",
        "Slurm": "login node",
    }
    assert all(
        not bare[name]["ok"] and words in bare[name]["detail"] for name, words in advice.items()
    )
    assert bare["store"]["ok"] and [path.name for path in tmp_path.iterdir()] == ["timeout"]
    assert checks(PATH=f"{Path(shutil.which('mpirun')).parent}:/bin", SLURM_CONF="/dev/null")[
        "MPI"
    ]["ok"]
    done = attempt("doctor", tmp_path / "timeout/x", env={"PATH": str(tmp_path)})
    assert done.returncode == 1 and "is a file, not a folder" in done.stdout


def test_the_dataflow_takes_the_interface_that_is_named(run, out):
    build = ["dataset", sim.write_run(run), "--out", out, "--set"]
    assert "here are lo" in refusal(*build, "dataflow.interface=absent0")
    assert smart(*build, "dataflow.interface=lo", processes=2)["version"] == 1


def test_the_release_archive_works_outside_the_checkout(tmp_path):
    archive = subprocess.check_output([ROOT / "scripts/dist.sh", BINARY, tmp_path], text=True)
    subprocess.run(
        ["tar", "-xf", archive.strip(), "--strip-components=1"], cwd=tmp_path, check=True
    )
    steps = """. completions/smart.bash && bin/smart example demo &&
        bin/smart run demo/smart.toml --set model.kind=ridge &&
        bin/smart nightly configs/nightly.toml --set model.kind=ridge &&
        slurm/submit sweep configs/sweep.toml --dry-run"""
    env = os.environ | {"PATH": "/usr/bin:/bin"}
    assert "--array=0-7%8" in subprocess.check_output(
        ["bash", "-c", steps], cwd=tmp_path, env=env, text=True
    )
    assert (tmp_path / "demo/results/report.html").exists()
