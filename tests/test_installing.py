"""What `make` asks of a machine, and the files that come with the binary."""

import os
import shutil
import subprocess

import pytest
from conftest import lacking
from harness import BINARY, ROOT, attempt, doctor, smart


def program(folder, name, text="exit 0"):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def packages(tmp_path):
    """Runs packages.sh on a machine with a compiler, whose apt and sudo only leave a trace."""
    for name in "tr", "id", "env":
        (tmp_path / name).symlink_to(shutil.which(name))
    program(tmp_path, "cc")
    for name in "sudo", "apt-get":
        program(tmp_path, name, f'echo "$@" >>{tmp_path}/asked')
    (tmp_path / "libclang.so.17").touch()

    def run(**variables):
        env = {"PATH": str(tmp_path), "LIBCLANG_PATH": str(tmp_path)} | variables
        return subprocess.run(ROOT / "scripts/packages.sh", env=env, capture_output=True, text=True)

    return run


def test_nothing_is_installed_where_modules_supply_everything(packages, tmp_path):
    assert packages(CRAY_MPICH_DIR="/opt/cray").returncode == 0
    program(tmp_path, "mpicc")
    assert packages().returncode == 0 and not (tmp_path / "asked").exists()


def test_only_what_is_missing_is_installed_or_named(packages, tmp_path):
    packages()
    assert (tmp_path / "asked").read_text().endswith("recommends libopenmpi-dev openmpi-bin\n")
    (tmp_path / "apt-get").unlink()
    done = packages()
    assert done.returncode == 1 and "missing: an MPI with mpicc" in done.stderr


def test_another_mpi_has_the_bindings_built_again(tmp_path):
    program(tmp_path, "cargo", f'echo "$@" >>{tmp_path}/asked')
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    for library, cleanings in ("mpi", 0), ("mpi", 0), ("mpich", 1), ("mpich", 1):
        program(tmp_path, "mpicc", f"echo cc -l{library}")
        (tmp_path / "asked").touch()
        subprocess.run([ROOT / "scripts/note-mpi.sh", tmp_path / "target"], env=env, check=True)
        assert (tmp_path / "asked").read_text().count("mpi-sys") == cleanings


def test_the_scripts_are_written_out_ready_to_run_and_edits_are_kept(tmp_path):
    smart("scripts", tmp_path)
    for file in [*ROOT.glob("slurm/*"), *ROOT.glob("configs/*")]:
        written = tmp_path / file.relative_to(ROOT)
        binary = f"smart={os.path.realpath(BINARY)}\n"
        assert written.read_text() == file.read_text().replace("smart=smart\n", binary)
        assert os.access(written, os.X_OK) == os.access(file, os.X_OK)
    (tmp_path / "slurm/site.sh").write_text("mine")
    assert "site.sh differs" in attempt("scripts", tmp_path).stderr
    assert (tmp_path / "slurm/site.sh").read_text() == "mine"


def test_the_archives_module_puts_the_binary_on_the_path(tmp_path):
    if not os.path.exists(start := "/usr/share/modules/init/bash"):
        lacking("install environment-modules")
    archive = subprocess.check_output([ROOT / "scripts/dist.sh", BINARY, tmp_path], text=True)
    subprocess.run(
        ["tar", "-xf", archive.strip(), "--strip-components=1"], cwd=tmp_path, check=True
    )
    steps = f". {start} && module use modulefiles && module load smart && command -v smart"
    found = subprocess.check_output(["bash", "-c", steps], cwd=tmp_path, text=True)
    assert found.strip() == str(tmp_path / "bin/smart")


def test_doctor_says_which_build_this_is(tmp_path):
    build = doctor(tmp_path, {"PATH": str(tmp_path)})["build"]
    assert "with MPI (" in build["detail"]
    assert build["detail"].endswith("without CUDA or Vulkan")
