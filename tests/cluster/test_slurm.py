"""The scripts in slurm/ and `sweep --slurm`, on a real Slurm of two nodes."""

import json
import shutil
import subprocess

import pytest
import simulated as sim
from harness import doctor, refusal, sets, smart, wait_for, weights
from services import KEY, SECRET, logs, site

GNN = sets("model.kind=gnn", "train.epochs=1")


def test_two_nodes_take_the_example_from_s3_to_s3(slurm, minio, home, example_dataset, out):
    (home / "c.toml").write_text(
        "out = 's3://lab/nodes'\nruns = [{ path = 's3://lab/runs/example' }]"
    )
    site(home, "interface=lo")
    sbatch = ["sbatch", "--parsable", "--nodes=2", "--cpus-per-task=1", home / "slurm/run.sbatch"]
    job = slurm.call(*sbatch, home / "c.toml", *GNN, cwd=home, env=minio.env)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(home)
    assert logs(home).count("threads per process: 1") == logs(home).count("job 1 (lammps)") == 1
    remote = json.loads(minio.request("lab/nodes/models/job-1/metrics.json"))
    local = smart("train", example_dataset, "--job", 1, "--out", out, *GNN)
    assert remote["test"]["gnn"]["mape"] == pytest.approx(local["test"]["gnn"]["mape"], rel=1e-3)
    stored = minio.request("lab/nodes/report.html") + minio.request(
        "lab/nodes/dataset/manifest.json"
    )
    assert not any(text in logs(home) + stored.decode() for text in (KEY, SECRET))


def test_the_dataset_goes_to_cpu_nodes_and_the_training_to_a_gpu_node(slurm, home):
    site(home, "cpu_options=(--ntasks=2)", "mpi=mpirun")
    root = {f"OMPI_ALLOW_RUN_AS_ROOT{end}": "1" for end in ("", "_CONFIRM")}
    jobs = slurm.call(
        home / "slurm/submit", "split", home / "c.toml", *GNN, cwd=home, env=root
    ).split()
    slurm.drain()
    assert [slurm.states(job) for job in jobs] == [["COMPLETED"]] * 2, logs(home)
    assert ["gres:gpu" in slurm.call("scontrol", "show", "job", job) for job in jobs] == [
        False,
        True,
    ]
    assert smart("info", home / "out/models/job-0")["provenance"]["dataset_version"] == 1


@pytest.mark.parametrize("signal", ["USR1", "TERM"])
def test_a_signalled_job_is_requeued_and_ends_with_the_undisturbed_weights(slurm, home, signal):
    site(home, "cpu_options=(--nodes=2 --cpus-per-task=1)")
    changes = sets(
        "model.kind=gnn", "train.epochs=40", "train.patience=0", "train.checkpoint_seconds=0"
    )
    job = slurm.call(home / "slurm/submit", "run", "c.toml", *changes, cwd=home)
    wait_for((home / "out/models/job-0/checkpoint.safetensors").exists)
    slurm.call("scancel", "--batch", f"--signal={signal}", job)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(home)
    assert all(text in logs(home) for text in ("stopped by a signal", "requeueing", "resuming"))
    calm = ["--job", 0, "--out", home / "calm", "--threads", 1, *changes]
    smart("train", home / "out/dataset", *calm, processes=2)
    assert weights(home / "calm") == weights(home / "out/models/job-0")


def test_a_cancelled_job_stays_cancelled(slurm, home):
    changes = sets("model.kind=gnn", "train.epochs=9999", "train.patience=0")
    job = slurm.call(home / "slurm/submit", "run", "c.toml", *changes, cwd=home)
    wait_for((home / "out/models/job-0/checkpoint.safetensors").exists)
    slurm.call("scancel", job)
    slurm.drain()
    assert slurm.states(job) == ["CANCELLED"] and "requeueing" not in logs(home)


def test_a_sweep_outlives_a_failing_trial_and_a_rerun_repeats_only_that(slurm, home):
    changes = [*GNN, *sets("train.learning_rate=0.001,0.002,1e20", "slurm.max_parallel=2")]
    sweep = [home / "slurm/submit", "sweep", home / "c.toml", *changes, "--json"]
    first = json.loads(slurm.call(*sweep, cwd=home))
    assert "--array=0-2%2" in first["scripts"]["trials"]
    slurm.drain()
    assert slurm.states(str(first["jobs"][1])) == ["COMPLETED", "COMPLETED", "FAILED"], logs(home)
    board = json.loads((home / "out/sweep/leaderboard.json").read_text())
    assert [entry["status"] for entry in board["trials"]] == ["done", "done", "failed"]
    second = json.loads(slurm.call(*sweep, cwd=home))
    slurm.drain()
    assert second["pending"] == ["train.learning_rate=1e20"]
    assert slurm.states(str(second["jobs"][1])) == ["FAILED"]


def test_a_sweep_that_sbatch_refuses_leaves_no_job(slurm, home):
    site(home, "train_on=gpu", "gpu_options=(--partition=absent)", "cpu_options=(--hold)")
    changes = sets("model.t_in_llm=4,8", f"slurm.site={home}/slurm/site.sh")
    error = refusal("sweep", home / "c.toml", "--slurm", *changes, status=1, env=slurm.env)
    assert "sbatch failed" in error and "partition" in error and slurm.jobs() == []


def test_the_nightly_job_has_one_successor_even_after_a_failure(slurm, home):
    (home / "runs").rename(home / "away")
    submit = [home / "slurm/submit", "nightly", "c.toml", *sets("model.kind=ridge")]
    first, second = (slurm.call(*submit, cwd=home) for _ in range(2))
    wait_for(lambda: slurm.states(second) == ["FAILED"], pause=0.3)
    assert slurm.states(first) == ["FAILED"] and "no folder matches" in logs(home)
    (waiting,) = slurm.jobs()
    (home / "away").rename(home / "runs")
    slurm.call("scontrol", "update", f"job={waiting.split()[0]}", "StartTime=now")
    wait_for(lambda: slurm.states(waiting.split()[0]) == ["COMPLETED"], pause=0.3)
    assert smart("info", home / "out/nightly/job-0")["type"] == "model"
    assert [job.split()[1] for job in slurm.jobs()] == ["PENDING"]
    assert doctor(home, slurm.env)["Slurm"]["detail"].startswith("partitions: main")


def test_a_full_disk_is_an_error_that_leaves_what_was_there(slurm, tmp_path, run):
    """It needs root, as Slurm does."""
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=True)
    try:
        build = ["dataset", sim.write_run(run, iterations=60), "--out", disk / "data"]
        train = ["train", disk / "data", "--out", disk / "model", "--overwrite"]
        smart(*build)
        smart(*train, *sets("model.kind=ridge"))
        before = {path: path.read_bytes() for path in disk.rglob("*") if path.is_file()}
        assert "No space left" in refusal(*train, *GNN, status=1)
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 20_000))
        assert "No space left" in refusal(
            *train, *sets("model.kind=ridge", "model.t_in_llm=8"), status=1
        )
        sim.write_run(run, iterations=3000, seed=1)
        assert "No space left" in refusal(*build, status=1)
        assert all(path.read_bytes() == content for path, content in before.items())
        assert smart("info", disk / "data")["version"] == 1
    finally:
        subprocess.run(["umount", disk], check=True)
