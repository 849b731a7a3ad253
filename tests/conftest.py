import os
from pathlib import Path

import pytest
from harness import attempt, smart


def lacking(reason):
    """CI sets SMART_TEST_ALL, so that nothing is skipped unnoticed."""
    (pytest.fail if os.environ.get("SMART_TEST_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def codes():
    if "SMART_TEST_DATA" not in os.environ:
        lacking("set SMART_TEST_DATA to the folder of reference data, which holds codes/")
    return Path(os.environ["SMART_TEST_DATA"]).resolve() / "codes"


@pytest.fixture(scope="session")
def gpt2():
    done = attempt("fetch")
    if done.returncode:
        lacking(done.stderr)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    return Path(smart("example", tmp_path_factory.mktemp("demo"))["run"])


@pytest.fixture(scope="session")
def example_dataset(example):
    smart("dataset", example, "--out", example.parent / "dataset")
    return example.parent / "dataset"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
