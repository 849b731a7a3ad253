"""Each network learns a rule that its linear start cannot, and loses it without its branch."""

import learnable
import pytest
from harness import sets, smart

SEED = 0
# The most that a network may leave of the linear predictor's error, and the least without it.
LEARNED = 0.5
UNLEARNED = 0.9
SETTINGS = sets(
    # The rules need one step of history, and a short one is quick.
    "model.t_in_llm=4",
    "model.t_in_gnn=1",
    "model.llm_layers=1",
    # The ranks differ, so none can stand for another.
    "model.rank_groups=each",
    # With one region, the head cannot read a router's links past the GCN.
    "aggregate.p=1",
    "train.patience=0",
    "train.learning_rate=0.01",
    f"train.seed={SEED}",
)
OFFLINE = sets("online.every=0")


def dataset_of(write_run, folder):
    smart("dataset", write_run(folder / "run", SEED), "--out", folder / "dataset")
    return folder / "dataset"


@pytest.fixture(scope="module")
def chaotic(tmp_path_factory):
    return dataset_of(learnable.chaotic_run, tmp_path_factory.mktemp("chaotic"))


@pytest.fixture(scope="module")
def congested(tmp_path_factory):
    return dataset_of(learnable.congested_run, tmp_path_factory.mktemp("congested"))


def assert_the_branch_learns(dataset, folder, kind, branch, *changes):
    model, changes = folder / "model", sets(f"model.kind={kind}", *changes)
    trained = smart("train", dataset, "--out", model, *SETTINGS, *OFFLINE, *changes)["test"]
    linear_error = trained["ridge"]["mape"]
    assert trained[kind]["mape"] < LEARNED * linear_error

    ablated = learnable.without_branch(model, branch, folder / "ablated")
    scores = smart("evaluate", ablated, dataset, "--out", folder / "scores", *OFFLINE)["test"]
    assert scores[kind]["mape"] > UNLEARNED * linear_error


@pytest.mark.parametrize(
    ("kind", "branch"), [("lstm", "lstm"), ("llm", "language"), ("smart", "language")]
)
def test_a_network_learns_a_rule_of_the_history_that_is_not_linear(chaotic, tmp_path, kind, branch):
    assert_the_branch_learns(chaotic, tmp_path, kind, branch, "model.backbone=attention")


def test_the_language_branch_learns_it_through_gpt2(gpt2, chaotic, tmp_path):
    assert_the_branch_learns(chaotic, tmp_path, "llm", "language", "train.learning_rate=0.003")


@pytest.mark.parametrize(
    ("kind", "branch"), [("gnn", "graph"), ("dcrnn", "dcrnn"), ("smart", "graph")]
)
def test_a_graph_network_learns_which_routers_are_congested(congested, tmp_path, kind, branch):
    assert_the_branch_learns(congested, tmp_path, kind, branch, "model.backbone=attention")
