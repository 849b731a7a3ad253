"""What `make portable` leaves in dist/, installed outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MPIRUN, ROOT

QUICK = "--set train.epochs=1 --set online.every=0"


def shell(steps, folder, **variables):
    env = os.environ | {"PATH": "/usr/bin:/bin"} | variables
    done = subprocess.run(steps, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder, (wheel,) = tmp_path_factory.mktemp("venv"), ROOT.glob("dist/smart-*.whl")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-index", wheel], check=True)
    return folder


def test_the_wheels_binary_trains_smart_on_glibc_2_28(gpt2, venv, tmp_path):
    if "OLD_GLIBC" not in os.environ:
        skip = pytest.fail if os.environ.get("SMART_TEST_ALL") else pytest.skip
        skip("set OLD_GLIBC to a sysroot with glibc 2.28; .ci/run shows how to install one")
    libraries = Path(os.environ["OLD_GLIBC"]) / "lib64"
    assert (libraries / "libc-2.28.so").exists()
    loader = f"{libraries}/ld-2.28.so --inhibit-cache --library-path {libraries}"
    loaded = re.findall(r"=> (\S+)", shell(f"{loader} --list {venv}/bin/smart", tmp_path))
    assert loaded and all(path.startswith(str(libraries)) for path in loaded), loaded
    smart = f"{loader} {venv}/bin/smart"
    output = shell(f"{smart} example demo && {smart} run demo/smart.toml {QUICK}", tmp_path)
    assert re.search(r"^ smart +\d", output, re.M)


def test_pip_puts_it_on_the_path_with_its_scripts(venv, tmp_path):
    steps = """smart doctor && smart example demo && smart scripts . &&
        slurm/submit sweep configs/sweep.toml --set model.kind=ridge --dry-run"""
    output = shell(steps, tmp_path, PATH=f"{venv}/bin:/usr/bin:/bin")
    assert "the portable build, with CUDA, without MPI" in output and "--array=0-3%8" in output
    # The scripts find it without the environment.
    steps = "slurm/submit sweep configs/sweep.toml --set model.kind=ridge --dry-run"
    assert "--array=0-3%8" in shell(steps, tmp_path, PATH="/usr/bin:/bin")


def test_the_archive_has_the_same_binary(venv, tmp_path):
    (archive,) = ROOT.glob("dist/smart-*-portable.tar.gz")
    subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=tmp_path, check=True)
    assert (tmp_path / "bin/smart").read_bytes() == (venv / "bin/smart").read_bytes()
    assert "ms" in shell("bin/smart example demo && bin/smart finish demo/example", tmp_path)


@pytest.mark.parametrize("launcher", [MPIRUN, ["mpirun.mpich"]])
def test_under_a_launcher_it_says_how_to_get_mpi(venv, tmp_path, launcher):
    words = [*launcher, "-np", "2", venv / "bin/smart", "example", tmp_path / "demo"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode != 0 and "load your site's MPI module" in done.stderr
    assert not (tmp_path / "demo").exists()


def test_a_rank_without_a_size_is_refused_too(venv, tmp_path):
    words = [venv / "bin/smart", "example", tmp_path / "demo"]
    done = subprocess.run(words, env={"PMIX_RANK": "1"}, capture_output=True, text=True)
    assert done.returncode == 2 and "several processes were started" in done.stderr
