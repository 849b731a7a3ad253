"""No command loses a file that `smart` did not write."""

import shutil

import pytest
import simulated as sim
from harness import ROOT, attempt, refusal, sets, smart

RIDGE = sets("model.kind=ridge")
MINE = "the user's own\n"


@pytest.fixture(scope="module")
def given(tmp_path_factory, example):
    """A run, its dataset and a model, with a config and a record of communication."""
    folder = tmp_path_factory.mktemp("given")
    smart("dataset", sim.write_run(folder / "run", iterations=60), "--out", folder / "dataset")
    smart("train", folder / "dataset", "--out", folder / "model", *RIDGE)
    (folder / "c.toml").write_text("runs = [{ path = 'run' }]\nmodel.kind = 'ridge'")
    (folder / "communication").symlink_to(example.parent / "communication")
    return folder


COMMANDS = {
    "dataset": "dataset {0}/run --out {1}",
    "train": "train {0}/dataset --out {1} --set model.kind=ridge",
    "evaluate": "evaluate {0}/model {0}/dataset --out {1}",
    "table": "table {0}/model --out {1}",
    "run": "run {0}/c.toml --set out={1}",
    "nightly": "nightly {0}/c.toml --set out={1}",
    "sweep": "sweep {0}/c.toml --set out={1} --set model.t_in_llm=4,8",
    "compare": "compare {0}/run {0}/dataset --out {1}",
    "explain": "explain {0}/run --out {1}",
    "aggregate": "aggregate {0}/dataset --out {1}",
    "patterns": "patterns {0}/communication --out {1}",
}


def visible(folder):
    """The files with fixed names. The others have a checksum or a version for a name."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    numbered = {"parts", "versions", "commits"}
    return sorted(f for f in files if not numbered & {*f.parts} and not f.name.startswith("."))


def contents(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", COMMANDS)
def test_whatever_has_the_name_of_an_output_survives(given, tmp_path, name):
    def call(out, *more):
        return attempt(*COMMANDS[name].format(given, out).split(), *more)

    clean = tmp_path / "clean"
    for more in [], [], ["--overwrite"]:
        assert call(clean, *more).returncode == 0
    assert not list(clean.rglob("*.bak"))

    for at, file in enumerate(visible(clean)):
        out = tmp_path / str(at)
        (out / file).parent.mkdir(parents=True)
        (out / file).write_text(MINE)
        done = call(out)
        if done.returncode:
            assert done.returncode == 2 and str(file) in done.stderr, (file, done.stderr)
            assert (out / file).read_text() == MINE
            assert call(out, "--overwrite").returncode == 0, file
        else:
            # Only a name that long work finds out at its end is not refused.
            assert name == "nightly" or file.name.startswith("test-error"), file
        assert MINE.encode() in contents(out) and (out / file).read_bytes() != MINE.encode(), file


def test_a_file_that_a_model_does_not_have_is_not_removed(given, out):
    out.mkdir()
    (out / "model.safetensors").write_text(MINE)
    assert "model.safetensors" in refusal("train", given / "dataset", "--out", out, *RIDGE)
    smart("train", given / "dataset", "--out", out, *RIDGE, "--overwrite")
    assert [path.read_text() for path in out.glob("model.safetensors*")] == [MINE]


@pytest.mark.parametrize("name, file", [("table", "table.tex"), ("train", "config.toml")])
def test_an_output_that_was_edited_is_kept(given, out, name, file):
    words = COMMANDS[name].format(given, out).split()
    smart(*words)
    (out / file).write_text(edited := (out / file).read_text() + "# my note\n")
    smart(*words)
    assert [path.read_text() for path in out.glob("*.bak")] == [edited]


def test_patterns_removes_its_own_workload_and_no_other(given, tmp_path, out):
    (ring := tmp_path / "ring.csv").write_text(
        "source,destination,bytes\n" + "".join(f"{r},{(r + 1) % 8},1000\n" for r in range(8))
    )
    smart("patterns", given / "communication", "--out", out)
    (out / "workload/alloc.conf").write_text(MINE)
    assert smart("patterns", ring, "--out", out)["workload"] is None
    assert [path.read_text() for path in (out / "workload").iterdir()] == [MINE]


def test_the_tables_of_the_last_release_need_no_overwrite(given, out):
    shutil.copytree(ROOT / "tests/fixtures/format2/scores", out)
    old = (out / "table.tex").read_bytes()
    smart("table", given / "model", "--out", out)
    assert (out / "table.tex").read_bytes() != old and old in contents(out)


def test_pruning_leaves_the_users_files_among_the_parts(given, out):
    smart("dataset", given / "run", "--out", out)
    mine = [out / name for name in ("parts/1-20240101/notes.txt", "versions/#draft.json#")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text(MINE)
    smart("dataset", "--out", out, "--prune")
    assert all(path.exists() for path in mine)


def test_training_leaves_the_users_files_among_the_commits(given, out):
    mine = [out / "commits" / name for name in ("1-20240101/notes.txt", "#notes#", "1.json")]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(MINE)
    for _ in range(2):
        smart("train", given / "dataset", "--out", out, *RIDGE)
    assert all(path.exists() for path in mine)


def test_check_device_replaces_no_other_file(tmp_path):
    (file := tmp_path / "notes.json").write_text(MINE)
    assert "did not write" in refusal("check-device", "--out", file, *sets("train.device=cpu"))
    assert file.read_text() == MINE


def test_a_run_of_the_same_relative_name_does_not_replace_a_stored_one(tmp_path, out, monkeypatch):
    for seed, project in enumerate("ab"):
        sim.write_run(tmp_path / project / "run", "none", seed=seed)
    monkeypatch.chdir(tmp_path / "a")
    smart("dataset", "run", "--out", out)
    monkeypatch.chdir(tmp_path / "b")
    assert "would drop the simulation from" in refusal("dataset", "run", "--out", out)
