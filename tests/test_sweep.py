"""`smart sweep` on one machine, and `smart nightly`."""

import fcntl
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import BINARY, MPIRUN, ROOT, attempt, predictions, refusal, sets, smart

RIDGE = sets("model.kind=ridge")


@pytest.fixture
def config(tmp_path):
    sim.write_run(tmp_path / "runs/a", iterations=60)
    (tmp_path / "c.toml").write_text("out = 'out'\nruns = [{ path = 'runs/*' }]\n")
    return tmp_path / "c.toml"


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("metrics.json")}


@pytest.mark.parametrize("processes", [1, 2])
def test_a_grid_is_ranked_by_validation_and_says_what_it_skips(config, out, tmp_path, processes):
    config.write_text(
        config.read_text() + '[sweep]\nmodel.t_in_llm = [2, 8, 50]\n"train.seed" = [1, 2]'
    )
    changes = sets("model.kind=llm", "model.backbone=attention", "train.epochs=1", "train.seed=3")
    result = smart("sweep", config, *changes, "--set", "model.patch_len=1,4", processes=processes)
    assert result["skipped"] == [
        "model.patch_len=4,model.t_in_llm=2: model.patch_len is 4, longer than model.t_in_llm (2)"
    ]
    board = pl.read_parquet(out / "sweep/leaderboard.parquet")
    assert board["status"].to_list() == ["done"] * 3 + ["skipped"] * 2
    assert board["validation_mape"][:3].is_sorted() and board["rank"].to_list() == [
        1,
        2,
        3,
        None,
        None,
    ]
    assert (
        pl.read_csv(out / "sweep/leaderboard.csv").fill_null("")[:, :-3].rows()
        == board[:, :-3].rows()
    )
    best = board.row(0, named=True)
    winning = sets(*(f"{key}={best[key]}" for key in result["keys"]))
    alone = smart("train", out / "dataset", "--out", tmp_path / "m", *changes, *winning)
    assert best["validation_mape"] == pytest.approx(alone["validation"]["llm"]["mape"], rel=1e-3)
    assert smart("info", out / "dataset")["version"] == 1
    assert (
        smart("info", out / "sweep/trials" / best["trial"] / "job-0")["settings"]["train"]["seed"]
        == 3
    )


def trainings(done):
    return len(re.findall(r"training \S*job-0$", done.stderr, re.M))


def test_a_rerun_does_only_the_failed_the_missing_and_the_outdated(config, out):
    sweep = [
        "sweep",
        config,
        *sets("model.kind=gnn", "train.epochs=1", "train.learning_rate=0.01,1e20,0.02"),
    ]
    done = attempt(*sweep)
    assert (
        done.returncode == 1
        and "train.learning_rate=1e20 on job-0: the loss is not finite" in done.stdout
    )
    shutil.rmtree(out / "sweep/trials/train.learning_rate=0.02")
    before, pending = stamps(out), smart(*sweep, "--dry-run")["pending"]
    assert pending == ["train.learning_rate=1e20", "train.learning_rate=0.02"]
    assert trainings(attempt(*sweep)) == 2 and before.items() < stamps(out).items()
    sim.write_run(config.parent / "runs/a", iterations=70)
    assert trainings(attempt(*sweep)) == 3
    for how in [], ["--dry-run"], ["--step", "collect"]:
        assert "pass --overwrite" in refusal(*sweep, *how, "--set", "train.epochs=2")


def test_the_cores_go_to_the_trials_that_are_due_and_fit_in_memory(config, out):
    def threads(*changes, **env):
        changes = sets("model.kind=gnn", "train.epochs=1", "train.seed=1,2,3", *changes)
        done = attempt("sweep", config, *changes, "--threads", 2, env=env)
        assert done.returncode == 0, done.stderr
        return sorted(re.findall(r"threads per process: (\d+)", done.stderr))

    assert threads("train.memory_mb=1") == ["1", "2", "2"]
    shutil.rmtree(out / "sweep/trials/train.seed=1")
    assert set(threads("train.memory_mb=1")) == {"2"}
    shutil.rmtree(out / "sweep/trials")
    assert threads("train.memory_mb=6000", SLURM_MEM_PER_NODE="8000") == ["2", "2", "2"]


def test_a_dataset_key_gets_a_dataset_for_each_value(config, out):
    result = smart(
        "sweep",
        config,
        *RIDGE,
        "--set",
        'dataset.counters=[["busy_time"], ["qos_data", "busy_time"]]',
    )
    folders = [out / "sweep/trials" / entry["trial"] / "job-0" for entry in result["trials"]]
    assert sorted(len(smart("info", folder)["counters"]) for folder in folders) == [1, 2]
    done = attempt("sweep", config, *RIDGE, *sets('dataset.counters=[["busy_time"], ["absent"]]'))
    assert done.returncode == 1 and "no run could be read" in done.stdout
    assert sorted(pl.read_csv(out / "sweep/leaderboard.csv")["status"]) == ["done", "failed"]


def test_a_dry_run_writes_nothing_and_its_scripts_keep_awkward_text(config, out, tmp_path):
    odd = "a'b\"c $(touch x) `y`\n#SBATCH z"
    changes = sets("model.t_in_llm=4,8", f"model.llm={odd}")
    plan = smart(
        "sweep", config, "--slurm", "--dry-run", *changes, env={"AWS_SECRET_ACCESS_KEY": "hush"}
    )
    assert not out.exists() and plan["jobs"] is None and "hush" not in json.dumps(plan)
    script = plan["scripts"]["trials"].replace(
        "\ntrials=", "\nsmart=printf; launch() { printf '%s\\0' \"$@\"; }\ntrials="
    )
    env = os.environ | {"SLURM_ARRAY_TASK_ID": "1"}
    words = subprocess.check_output(["bash", "-c", script], env=env, cwd=tmp_path, text=True).split(
        "\0"
    )
    assert words[-4:] == [f"--set=model.llm={odd}", "--trial", "model.t_in_llm=8", ""]


@pytest.mark.parametrize(("kind", "trials"), [("smart", 8), ("ridge", 4), ("lstm", 2), ("last", 1)])
def test_settings_that_a_kind_ignores_are_not_tried(config, out, kind, trials):
    changes = sets(f"runs={config.parent}/runs/a", f"out={out}", f"model.kind={kind}")
    plan = smart("sweep", ROOT / "configs/sweep.toml", "--dry-run", *changes)
    assert len(plan["pending"]) == trials
    assert (
        sum(f"since {kind} ignores model.patch_len" in note for note in plan["skipped"])
        == 8 - trials
    )


def test_seeds_are_folded_into_a_mean_and_a_deviation(config, out):
    changes = sets("model.kind=lstm", "model.start=none", "train.epochs=1", "train.seed=1,2,3")
    trials = pl.DataFrame(smart("sweep", config, *changes, *sets("model.t_in_llm=4,8"))["trials"])
    assert trials["rank"].to_list() == [1, 1, 1, 2, 2, 2]
    board = pl.read_csv(out / "sweep/leaderboard.csv")
    assert board["rank", "train.seed", "seeds"].rows() == [(1, "1 2 3", 3), (2, "1 2 3", 3)]
    for name in "validation_mape", "test_mape":
        errors = trials[name].to_numpy().reshape(2, 3)
        np.testing.assert_allclose(board[name], errors.mean(axis=1))
        np.testing.assert_allclose(board[f"{name}_sd"], errors.std(axis=1, ddof=1))
    assert f"{board['test_mape'][0]:.3f} ± " in (out / "sweep/report.html").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([], "nothing is swept"),
        (["model.patch_ln=1,2"], "did you mean `patch_len`?"),
        (["model.patch_len=1,x"], "model.patch_len: invalid type"),
        (["model.patch_len=20,30"], "no combination of the sweep is possible"),
        (
            [f"train.{key}={list(range(1, 30))}" for key in ("seed", "batch", "epochs")],
            "over the limit of 10000",
        ),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(config, out, changes, cause):
    assert cause in refusal("sweep", config, *sets(*changes)) and not out.exists()


def test_nightly_retrains_on_new_data_and_keeps_the_better_model(tmp_path, out, run):
    """Durations alternate, so a history of 1 is enough for ridge, and MEAN is far off."""
    durations = np.resize([1000.0, 2000.0], 200) + np.random.default_rng(0).uniform(0, 50, 200)
    (config := tmp_path / "c.toml").write_text(
        "out = 'out'\nruns = [{ path = 'run', samples = [] }]"
    )
    run.mkdir()

    def night(iterations, kind):
        (run / "iteration-logs").write_text(
            "".join(sim.marks(durations[:iterations].cumsum()[:, None] + [0, 1]))
        )
        (model,) = smart(
            "nightly",
            config,
            "--overwrite",
            *sets(f"model.kind={kind}"),
            processes=1 + (kind == "mean"),
        )["models"]
        return model["latest"].rsplit("/", 1)[1], model["trained"]

    assert night(100, "last")[0] == "00001"
    assert night(100, "last") == ("00001", None)
    latest, trained = night(150, "ridge")
    assert latest == "00002" and trained["mapes"][0] < 10 < trained["mapes"][1]
    latest, trained = night(140, "mean")
    assert latest == "00002" and not trained["promoted"]
    unseen = predictions(out / "nightly/job-0/00003").filter(pl.col("iteration") >= 120)
    errors = (unseen["predicted_ns"] / unseen["actual_ns"] - 1).abs()
    assert trained["mapes"][0] == pytest.approx(100 * errors.mean())
    assert night(140, "mean") == ("00002", None)
    assert smart("info", out / "nightly/job-0")["settings"]["model"]["kind"] == "ridge"
    assert smart("predict", out / "nightly/job-0", run)["iteration"] == 140
    (out / "nightly/job-0/latest.json").unlink()
    assert night(140, "mean")[0] == "00004"
    with open(out / "nightly/.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another `smart nightly`" in refusal(
            "nightly", config, *sets(f"out=file://{out}"), status=1
        )


def test_a_trial_that_one_process_cannot_run_fails_on_all(config, out):
    sweep = [BINARY, "sweep", config, *RIDGE, *sets("model.t_in_llm=4,8")]
    full = [*MPIRUN, "-np", "1", *sweep, ":", "-np", "1", *sweep, *sets("train.device=cuda")]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(full, capture_output=True, text=True, timeout=60, env=env)
    assert done.returncode == 1 and done.stdout.count("train.device is cuda, but") == 2


def test_only_trials_that_were_scored_alike_are_ranked(config, out):
    sim.write_run(config.parent / "runs/b", iterations=200)
    result = smart("sweep", config, *RIDGE, *sets("model.t_in_llm=4,8,50", "model.horizon=1,3"))
    assert [entry["rank"] for entry in result["trials"]] == [1, 2, 3, 4, None, None]
    assert all(
        entry["runs"] == ["b"] and "not ranked" in entry["error"] for entry in result["trials"][4:]
    )
    for entry in result["trials"]:
        metrics = json.loads(
            (out / "sweep/trials" / entry["trial"] / "job-0/metrics.json").read_text()
        )
        assert entry["validation_mape"] == metrics["validation"]["ridge"]["by_horizon"][0]


def test_nightly_gets_over_broken_young_and_reordered_runs(config, out):
    def night(*changes):
        done = attempt("nightly", config, *RIDGE, *sets(*changes), "--json")
        return done.returncode, json.loads(done.stdout)["models"][0]

    runs = config.parent / "runs"
    (sim.write_run(runs / "b", iterations=70) / "workload.conf").write_text("4 milc 0 0\n")
    home = night()[1]["out"]
    (runs / "b/iteration-logs").write_text("ITERATION garbage\n" * 2)
    status, model = night()
    assert (status, model["trained"]) == (2, None)
    sim.write_run(runs / "b", iterations=90)
    sim.write_run(runs / "c", iterations=1)
    assert night()[1]["trained"]["mapes"]

    shutil.rmtree(runs / "a")
    (runs / "c/workload.conf").write_text("4 zeus 0 0\n")
    status, model = night("dataset.counters=busy_time")
    assert model["out"] == home and model["trained"]["mapes"]
    assert "nightly job" in refusal(
        "train", out / "dataset", "--job", "milc", "--out", home, *RIDGE
    )
