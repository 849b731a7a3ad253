"""Many runs: finding them, choosing among them, and those that lack something."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import ROOT, attempt, manifest, predictions, refusal, sets, smart

RIDGE = sets("model.kind=ridge")
NETWORK = sets("model.kind=gnn", "train.epochs=1")


def write(folder, forms, iterations=60):
    """Runs by name, each with other durations."""
    for seed, (name, form) in enumerate(forms.items()):
        sim.write_run(folder / name, form, iterations, seed)
    return folder


def names(dataset):
    return [run["name"] for run in smart("info", dataset)["runs"]]


def test_a_folder_of_runs_gives_them_at_any_depth(tmp_path, out):
    all_names = ["a", "rand/load-1/x/seed1", "rand/load-2/x/seed1"]
    runs = write(tmp_path / "runs", dict.fromkeys(all_names, "log"))
    (runs / "slurm-1.out").write_text("Submitted\n")
    (config := tmp_path / "c.toml").write_text(
        "[[runs]]\npath = 'runs'\nlabels = { study = 's' }\n"
        "[[runs]]\npath = 'runs/a'\nname = 'base'"
    )
    smart("dataset", runs, "--out", out)
    assert names(out) == all_names
    smart("dataset", "--config", config, "--out", tmp_path / "named")
    assert names(tmp_path / "named") == ["base", *all_names[1:]]
    assert all(run["labels"] == {"study": "s"} for run in manifest(tmp_path / "named")["runs"])
    assert "names several runs" in refusal("finish", runs)


def test_files_among_the_runs_are_passed_over(tmp_path, out):
    runs = write(tmp_path / "runs", {"a": "log"})
    (runs / "slurm-1.out").write_text("Submitted\n")
    done = attempt("dataset", *runs.iterdir(), "--out", out)
    assert done.returncode == 0 and "slurm-1.out is a file" in done.stderr and names(out) == ["a"]
    assert "is a file; name the folder" in refusal("dataset", runs / "slurm-1.out", "--out", out)


def test_run_takes_globs_and_names_with_commas(tmp_path, out):
    runs = write(tmp_path / "runs", dict.fromkeys(["a", "a,b", "c", "load=1,seed=2"], "none"))
    smart("dataset", runs, "--out", out)

    def chosen(*values):
        words = [word for value in values for word in ("--run", value)]
        train = ["train", out, "--out", tmp_path / "m", "--overwrite", *RIDGE]
        return smart(*train, *words)["provenance"]["runs"]

    assert chosen("a,b") == ["a,b"] and chosen("a", "c") == chosen("a,c") == ["a", "c"]
    assert chosen("c,load=1,seed=2,a") == ["a", "c", "load=1,seed=2"]
    assert chosen("a*") == ["a", "a,b"] and chosen("?,load*") == ["a", "c", "load=1,seed=2"]
    assert "no run matches x*" in refusal("train", out, "--out", tmp_path / "m", "--run", "x*")
    smart("dataset", "--out", tmp_path / "one", *sets(f"runs={runs}/a,b"))
    assert names(tmp_path / "one") == ["a,b"]


def test_a_copy_is_pointed_out(tmp_path, out):
    runs = write(tmp_path / "runs", {"a": "log", "b": "log"})
    assert "same marks" not in attempt("dataset", runs, "--out", out).stderr
    said = attempt("dataset", shutil.copytree(runs / "a", tmp_path / "again"), "--out", out).stderr
    assert "again: has the same marks as run a" in said


def test_job_says_which_runs_it_left_out(tmp_path, out):
    runs = write(tmp_path / "runs", dict.fromkeys("abc", "none"))
    for name, workload in zip("abc", ["milc", "lammps", "milc"]):
        (runs / name / "workload.conf").write_text(f"4 {workload} 0 0\n")
    smart("dataset", runs, "--out", out)
    for more in [], ["--run", "*"]:
        done = attempt("train", out, "--job", "milc", "--out", tmp_path / "m", *RIDGE, *more)
        assert done.returncode == 0 and "since they have no job milc: b\n" in done.stderr


def test_ridge_reads_each_runs_own_counters(tmp_path, out):
    runs = write(tmp_path / "runs", {"a": "binary", "b": "none", "c": "log"})
    smart("dataset", runs, "--out", out)
    done = attempt("train", out, "--out", (model := tmp_path / "m"), *RIDGE)
    assert done.returncode == 0 and "run b lacks" in done.stderr
    every = {name for run in smart("info", out)["runs"] for name in run["counters"]}
    assert set(smart("info", model)["counters"]) == every
    covered = predictions(model).group_by("run").agg(pl.col("covered").all())
    assert dict(covered.rows()) == {"a": True, "b": False, "c": True}
    for name in "abc":
        forecast = smart("predict", model, runs / name)
        assert forecast["covered"] == (name != "b") and np.isfinite(forecast["predicted_ns"]).all()


def test_evaluate_scores_the_runs_that_it_can(tmp_path, out):
    runs = write(tmp_path / "runs", {"a": "binary", "b": "none", "c": "binary"})
    sim.write_run(runs / "d", "binary", 1)
    smart("dataset", runs, "--out", out)
    smart("train", out, "--run", "a", "--out", tmp_path / "m", *NETWORK)
    scores = smart("evaluate", tmp_path / "m", out, "--out", tmp_path / "e")
    assert list(scores["test"]["gnn"]["by_run"]) == ["a", "c"]
    assert [cause[:11] for cause in scores["skipped"]] == ["run b lacks", "run d job 0"]
    assert "run b lacks" in refusal("evaluate", tmp_path / "m", out, "--run", "b", "--out", out)


def test_a_night_goes_on_beside_a_bare_run_and_fails_when_it_cannot_compare(tmp_path):
    runs = write(tmp_path / "runs", {"a": "binary"})
    (config := tmp_path / "c.toml").write_text("runs = [{ path = 'runs/*' }]")
    nights = [
        ["nightly", config, *kind, *sets(f"out={tmp_path}/{kind[1]}")] for kind in (RIDGE, NETWORK)
    ]
    for night in nights:
        smart(*night)
    sim.write_run(runs / "b", "none", 60, 1)
    assert smart(*nights[0])["models"][0]["trained"]["mapes"]
    # It fails again on the nights after, though the data stays.
    for _ in range(2):
        assert "latest.json to start anew" in refusal(*nights[1], *sets("dataset.counters=busy_ns"))
    (tmp_path / NETWORK[1] / "nightly/job-0/latest.json").unlink()
    (anew,) = smart(*nights[1], *sets("dataset.counters=busy_ns"))["models"]
    assert anew["trained"]["promoted"]


def test_an_iteration_of_no_time_is_left_out(tmp_path, out):
    runs = write(tmp_path / "runs", dict.fromkeys("abc", "binary"))
    end_ns = sim.ends(1, 60)
    end_ns[[20, 55]] = end_ns[[19, 54]]
    (runs / "b/iteration-logs").write_text("".join(sim.marks(end_ns)))
    smart("dataset", runs, "--out", out)
    done = attempt("train", out, "--out", tmp_path / "m", *NETWORK, "--json")
    assert "run b job 0: a rank took no time in iteration 20 and 1 more" in done.stderr
    assert json.loads(done.stdout)["provenance"]["runs"] == ["a", "b", "c"]
    rows = predictions(tmp_path / "m").filter(run="b")
    assert 55 not in rows["iteration"] and 56 in rows["iteration"] and rows["actual_ns"].min() > 0
    assert smart("predict", tmp_path / "m", runs / "b")["iteration"] == 60


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lambda run: (run / "router-bw-tracker-0").unlink(), "its samples"),
        (lambda run: cut_in_half(run / "router-bw-tracker-0"), "the samples of"),
        (lambda run: (run / "more").unlink(), "job 1"),
        (lambda run: cut_in_half(run / "iteration-logs"), "of job 0's 30 iterations"),
    ],
)
def test_an_update_drops_nothing_unasked(run, out, change, lost):
    (sim.write_run(run) / "more").write_text("".join(sim.marks(sim.ends(1, 9), job=1)))
    smart("dataset", run, "--out", out)
    before = manifest(out)
    change(run)
    error = refusal("dataset", run, "--out", out)
    assert lost in error and "would drop" in error and "--overwrite" in error
    assert manifest(out) == before
    assert smart("dataset", run, "--out", out, "--overwrite")["version"] == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [("aggregate", "leaf,slice,state,value\na,0,x,1\nb,1,x,2\n"), ("patterns", "0,1,8\n1,0,8\n")],
)
def test_replacing_another_inputs_results_is_said(tmp_path, out, name, text):
    def said(file):
        (tmp_path / file).write_text(text)
        done = attempt(name, tmp_path / file, "--out", out)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "replacing" not in said("a.csv") + said("a.csv")
    assert f"held the results of {tmp_path}/a.csv; replacing them" in said("b.csv")


@pytest.mark.parametrize("key", ["model.horizon", "model.t_in_llm", "model.t_in_gnn"])
def test_the_advice_for_a_short_job_names_the_longest_key(run, out, tmp_path, key):
    smart("dataset", sim.write_run(run, iterations=60), "--out", out)
    error = refusal("train", out, "--out", tmp_path / "m", *NETWORK, *sets(f"{key}=40"))
    assert f"lower {key}, or" in error


def test_predict_says_that_a_job_is_finished(run, out, tmp_path):
    smart("dataset", sim.write_run(run, "none", 60), "--out", out)
    smart("train", out, "--out", tmp_path / "m", *RIDGE)
    (run / "workload.conf").write_text("4 milc.json 0 0\n")
    for planned in 61, 60:
        parameters = {"jobs": {"cfg": {"app": "milc", "iteration_cnt": planned}}}
        (run / "milc.json").write_text(json.dumps(parameters))
        assert smart("predict", tmp_path / "m", run)["finished"] == (planned == 60)
    assert "job 0 is finished" in attempt("predict", tmp_path / "m", run).stdout


def test_help_shows_that_the_config_is_needed():
    for name in "run", "nightly", "sweep":
        assert f"smart {name} [OPTIONS] <CONFIG>" in attempt(name, "--help").stdout


def test_another_simulation_of_the_same_name_does_not_replace_a_run_unasked(tmp_path, out):
    runs = write(tmp_path / "runs", {"a/s1": "log", "b/s1": "log"})
    smart("dataset", runs / "a/s1", "--out", out)
    assert f"drop the simulation from {runs}/a/s1" in refusal(
        "dataset", runs / "b/s1", "--out", out
    )
    smart("dataset", runs / "b/s1", "--out", out, "--overwrite")
    assert manifest(out)["runs"][0]["source"] == str(runs / "b/s1")


@pytest.mark.parametrize("form", ["log", "none"])
def test_a_campaigns_first_run_is_stored_once_when_a_second_comes(tmp_path, out, form):
    smart("dataset", write(tmp_path / "runs", {"a": form}), "--out", out)
    smart("dataset", write(tmp_path / "runs", {"a": form, "b": form}), "--out", out)
    assert names(out) == ["a", "b"]


def test_a_run_that_is_named_without_its_config_keeps_its_labels(tmp_path):
    run, out = ROOT / "tests/fixtures/format1/run", tmp_path / "dataset"
    config = tmp_path / "smart.toml"
    config.write_text(f"[[runs]]\npath = '{run}'\nlabels = {{ study = 's' }}\n")
    smart("dataset", "--config", config, "--out", out)
    assert "replaces" not in attempt("dataset", run / ".." / "run", "--out", out).stderr
    assert manifest(out)["version"] == 2
    assert manifest(out)["runs"][0]["labels"] == {"study": "s"}
