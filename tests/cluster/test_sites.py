"""Slurm as sites set it up, and as people use it."""

import json
import os
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import simulated as sim
from conftest import lacking
from harness import BINARY, ROOT, doctor, sets, smart, wait_for
from services import logs, site

RIDGE = sets("model.kind=ridge")


def field(slurm, job, name):
    return re.search(rf"\b{name}=(\S+)", slurm.call("scontrol", "show", "job", job))[1]


def successor(slurm, first):
    wait_for(lambda: slurm.states(first) in (["COMPLETED"], ["FAILED"]), pause=0.3)
    (waiting,) = slurm.jobs()
    return waiting.split()[0]


@pytest.mark.parametrize("setting", [[], ["nightly_at='tomorrow 02:00'"]])
def test_the_nightly_series_outlives_the_day_that_has_no_two_oclock(slurm, home, tmp_path, setting):
    # The job's `date` lives in a day whose clocks went forward at two.
    (date := tmp_path / "bin/date").parent.mkdir()
    frozen = f'{shutil.which("date")} --date "2021-03-14 $2" "${{@:3}}"'
    date.write_text(f"#!/bin/bash\nTZ=EST5EDT,M3.2.0,M11.1.0 exec {frozen}\n")
    date.chmod(0o755)
    assert subprocess.run([date, "--date", "tomorrow 02:00"]).returncode
    assert not subprocess.run([date, "--date", "tomorrow 04:00"]).returncode

    # Whatever the real hour, it is just past noon for sbatch, and the successor has to wait.
    now = datetime.now(UTC)
    zone = {"TZ": f"AAA{now.hour - 12}", "PATH": f"{date.parent}:{os.environ['PATH']}"}
    site(home, *setting)
    first = slurm.call(home / "slurm/submit", "nightly", "c.toml", *RIDGE, cwd=home, env=zone)
    start = datetime.fromisoformat(field(slurm, successor(slurm, first), "EligibleTime"))
    assert timedelta(hours=12) < start.astimezone(UTC) - now <= timedelta(hours=14), logs(home)


def test_the_successor_of_a_plain_sbatch_gets_as_many_tasks(slurm, home):
    sbatch = ["sbatch", "--parsable", "--ntasks=2", "--time=77", home / "slurm/nightly.sbatch"]
    job = successor(slurm, slurm.call(*sbatch, "c.toml", *RIDGE, cwd=home))
    assert [field(slurm, job, name) for name in ("NumTasks", "TimeLimit")] == ["2", "01:17:00"]
    slurm.call("scontrol", "update", f"job={job}", "StartTime=now")
    wait_for(lambda: slurm.states(job) in (["COMPLETED"], ["FAILED"]), pause=0.3)
    assert slurm.states(job) == ["COMPLETED"], logs(home)


def test_a_job_that_is_preempted_with_a_grace_time_is_requeued(slurm, home):
    site(home, "cpu_options=(--partition=spare --nodes=2 --cpus-per-task=1)")
    changes = sets(
        "model.kind=gnn", "train.epochs=60", "train.patience=0", "train.checkpoint_seconds=0"
    )
    job = slurm.call(home / "slurm/submit", "run", "c.toml", *changes, cwd=home)
    wait_for((home / "out/models/job-0/checkpoint.safetensors").exists)
    slurm.call("sbatch", "--ntasks=8", "--output=/dev/null", "--wrap=true")
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(home)
    assert all(text in logs(home) for text in ("stopped by a signal", "requeueing", "resuming"))


@pytest.mark.parametrize("options", ["--mpi=pmix", "--mpi=pmi2", "--mpi=pmix --ntasks=2"])
def test_commands_run_alone_in_an_interactive_shell(slurm, home, options):
    count = f"{shlex.quote(BINARY)} count-processes"
    nested = f"srun --overlap --mpi=pmix --ntasks=$SLURM_NTASKS {count}"
    # Only the first task has the terminal. The others' shells would end at once, for lack of input.
    typed = f'[ "$SLURM_PROCID" = 0 ] || exit 0; ({count}; {count}; {nested}) >counts 2>errors'
    (home / "typed.sh").write_text(typed)
    # script gives srun a terminal.
    shell = f"srun {options} --pty bash typed.sh"
    slurm.call("script", "--quiet", "--command", shell, "/dev/null", cwd=home)
    tasks = "2" if "ntasks" in options else "1"
    assert (home / "counts").read_text().split() == ["1", "1", tasks], (home / "errors").read_text()


def test_a_job_that_is_submitted_from_an_interactive_shell_runs(slurm, home):
    (home / "typed.sh").write_text("slurm/submit run c.toml --set model.kind=ridge")
    shell = "srun --mpi=pmix --pty bash typed.sh"
    slurm.call("script", "--quiet", "--command", shell, "/dev/null", cwd=home)
    slurm.drain()
    assert (home / "out/report.html").exists(), logs(home)


def test_a_binary_that_runs_only_on_the_nodes_can_be_submitted(slurm, home):
    site(home, 'prepare() { : "${SLURM_JOB_ID:?}"; }')
    job = slurm.call(home / "slurm/submit", "run", "c.toml", *RIDGE, cwd=home)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(home)


def test_another_mpis_launcher_is_refused(slurm, home):
    if not shutil.which("mpiexec.hydra"):
        lacking("`scripts/packages.sh cluster` installs MPICH")
    launched = [
        "mpiexec.hydra",
        "-launcher",
        "fork",
        "-hosts",
        "127.0.0.1",
        "-n",
        "2",
        BINARY,
        "run",
        "c.toml",
        *RIDGE,
    ]
    sbatch = ["sbatch", "--parsable", "--wrap", shlex.join(launched)]
    job = slurm.call(*sbatch, cwd=home)
    slurm.drain()
    assert slurm.states(job) == ["FAILED"] and not (home / "out").exists()
    assert "2 processes were started, but each is alone" in logs(home)


def test_doctor_advises_no_pmi2_for_open_mpi(slurm, tmp_path):
    (tmp_path / "srun").write_text("#!/bin/sh\necho none pmi2")
    (tmp_path / "srun").chmod(0o755)
    env = slurm.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    detail = doctor(tmp_path, env)["Slurm"]["detail"]
    assert "mpi=mpirun" in detail and "pmi2" not in detail


@pytest.mark.parametrize("what", ["run", "nightly", "sweep"])
def test_jobs_that_inherit_no_environment_run(slurm, home, what):
    # The site's file is elsewhere, and gives the jobs what any site's nodes have by themselves.
    own = (home / "slurm/site.sh").rename(home / "own.sh")
    exports = " ".join(f"{name}={value}" for name, value in slurm.env.items())
    lines = ["job_options=(--export=NONE --ntasks=2)", f"prepare() {{ export {exports}; }}"]
    own.write_text(own.read_text() + "\n".join(lines))
    changes = [*RIDGE, *sets("model.t_in_llm=4,8")] if what == "sweep" else RIDGE
    submit = [home / "slurm/submit", what, "c.toml", *changes]
    slurm.call(*submit, cwd=home, env={"SMART_SITE": "own.sh"})
    wait_for(lambda: all("BeginTime" in job for job in slurm.jobs()), pause=0.3)
    assert len(list(home.glob("out/**/model.json"))) == 1 + (what == "sweep"), logs(home)
    assert len(slurm.jobs()) == (what == "nightly") and "error:" not in logs(home)


@pytest.mark.parametrize(
    ("what", "calls"), [("run", 1), ("split", 2), ("nightly", 1), ("sweep", 3)]
)
def test_a_dry_run_prints_the_calls_and_a_bad_setting_is_found_at_once(slurm, home, what, calls):
    site(home, "job_options=(--hold '--comment=a b')")
    swept = sets("model.t_in_llm=4,8") * (what == "sweep")
    submit = [home / "slurm/submit", what, "c.toml", *swept]
    lines = slurm.call(*submit, "--dry-run", cwd=home).splitlines()
    printed = [shlex.split(line) for line in lines if line.startswith("sbatch ")]
    assert [words[2:4] for words in printed] == [["--hold", "--comment=a b"]] * calls
    env = os.environ | slurm.env
    done = subprocess.run(
        [*submit, "--set", "model.knd=gnn"], cwd=home, env=env, capture_output=True
    )
    assert done.returncode == 2 and b"did you mean `kind`" in done.stderr
    assert slurm.jobs() == [] and not (home / "out").exists()


def test_a_campaign_on_s3_that_is_requeued_halfway_builds_no_run_twice(slurm, minio, home):
    for seed in range(60):
        sim.write_run(home / f"many/{seed}", "binary", iterations=1000, seed=seed)
    (home / "c.toml").write_text("out = 's3://lab/campaign'\nruns = [{ path = 'many' }]")
    sbatch = ["sbatch", "--parsable", "--nodes=2", home / "slurm/dataset.sbatch", "c.toml"]
    job = slurm.call(*sbatch, cwd=home, env=minio.env)
    stored = minio.folder / "lab/campaign/dataset"
    wait_for(lambda: len(list(stored.glob("parts/*/links/*"))) >= 10)
    slurm.call("scancel", "--batch", "--signal=USR1", job)
    slurm.drain()
    assert slurm.states(job) == ["COMPLETED"], logs(home)

    before = int(re.search(r"stopped by a signal; \S+ has (\d+) of the 60 runs", logs(home))[1])
    outcomes = re.findall(r"^ *\d+ +(built|unchanged|updated) ", logs(home), re.M)
    assert (
        8 <= before < 60 and sorted(outcomes) == ["built"] * (60 - before) + ["unchanged"] * before
    )
    links = json.loads(minio.request("lab/campaign/dataset/manifest.json"))["tables"]["links"]
    assert sum(name.startswith("parts/1-") for name in links) == before
    assert smart("info", "s3://lab/campaign/dataset", "--verify", env=minio.env)


def test_a_nightly_job_works_without_hard_links_and_where_missing_files_are_remembered(slurm, home):
    shim = home.parent / "odd_disk.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", shim, ROOT / "tests/cluster/odd_disk.c"], check=True
    )
    site(home, "cpu_options=(--nodes=2)", f"prepare() {{ export LD_PRELOAD={shim}; }}")
    job = slurm.call(home / "slurm/submit", "nightly", "c.toml", *RIDGE, cwd=home)
    job = successor(slurm, job)
    sim.write_run(home / "runs/a", iterations=90)
    slurm.call("scontrol", "update", f"job={job}", "StartTime=now")
    successor(slurm, job)
    nights = json.loads((home / "out/nightly/job-0/history.json").read_text())["models"]
    assert slurm.states(job) == ["COMPLETED"] and nights[1]["mapes"], logs(home)


@pytest.mark.parametrize("mpi", ["pmix", "mpirun"])
@pytest.mark.parametrize(
    "options, tasks",
    [
        ("--gres=gpu:1 --ntasks=3 --nodes=1", 1),
        ("--gres=gpu:2 --cpus-per-task=4", 2),
        ("--gres=gpu:2 --nodes=2 --ntasks-per-node=1", 4),
        ("--gpus=3 --nodes=2 --ntasks=3", 3),
        ("--gpus-per-task=1 --ntasks=2", 2),
        ("--gpus-per-task=2 --ntasks=2 --cpus-per-task=2", 4),
        ("--nodes=2 --ntasks-per-node=2", 4),
    ],
)
def test_a_job_has_one_process_for_each_gpu_or_else_each_task(slurm, home, mpi, options, tasks):
    (mock := home / "mock").write_text('#!/bin/sh\necho "process on $SLURMD_NODENAME"\n')
    mock.chmod(0o755)
    # As Slurm 23.02.0 does after --ntasks-per-node.
    forget = '[ -z "$SLURM_NTASKS_PER_NODE" ] || unset SLURM_NTASKS SLURM_NPROCS'
    site(home, f"smart={shlex.quote(str(mock))}", f"mpi={mpi}", forget)
    root = {f"OMPI_ALLOW_RUN_AS_ROOT{end}": "1" for end in ("", "_CONFIRM")}
    slurm.call("sbatch", *options.split(), home / "slurm/run.sbatch", "c.toml", cwd=home, env=root)
    slurm.drain()
    assert logs(home).count("process on") == tasks, logs(home)
