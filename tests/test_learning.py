"""Each network learns: plain, and on the ridge a rule that the ridge cannot learn."""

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
    "train.epochs=6",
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


@pytest.fixture(scope="module")
def spiking(tmp_path_factory):
    return dataset_of(learnable.spiking_run, tmp_path_factory.mktemp("spiking"))


@pytest.fixture(scope="module")
def bursty(tmp_path_factory):
    return dataset_of(learnable.bursty_run, tmp_path_factory.mktemp("bursty"))


def share_left_by_the_plain_network(dataset, folder, kind, *changes):
    """Its test error over that of its starting point, when it is trained as by default."""
    plain = sets(f"model.kind={kind}", "model.start=none", "model.t_in_llm=6", *changes)
    errors = []
    for name, epochs in ("trained", 16), ("untrained", 0):
        options = [*plain, *OFFLINE, *sets(f"train.epochs={epochs}")]
        errors.append(
            smart("train", dataset, "--out", folder / name, *options)["test"][kind]["mape"]
        )
    return errors[0] / errors[1]


@pytest.mark.parametrize("signal", ["spiking", "bursty"])
def test_plain_smart_learns_from_history_alone_and_from_counters_alone(
    gpt2, request, tmp_path, signal
):
    dataset = request.getfixturevalue(signal)
    assert share_left_by_the_plain_network(dataset, tmp_path, "smart", "model.llm_layers=1") < 0.35


@pytest.mark.parametrize(
    ("kind", "signal"),
    [("llm", "spiking"), ("lstm", "spiking"), ("gnn", "bursty"), ("dcrnn", "bursty")],
)
def test_every_other_plain_network_learns(request, tmp_path, kind, signal):
    dataset = request.getfixturevalue(signal)
    assert (
        share_left_by_the_plain_network(dataset, tmp_path, kind, "model.backbone=attention") < 0.35
    )


def test_a_plain_network_finds_no_rule_where_it_can_see_none(bursty, tmp_path):
    assert share_left_by_the_plain_network(bursty, tmp_path, "lstm") > 0.9


def test_noise_on_the_history_hides_no_exact_rule_from_a_plain_network(chaotic, tmp_path):
    assert share_left_by_the_plain_network(chaotic, tmp_path, "lstm", "train.batch=4") < LEARNED
