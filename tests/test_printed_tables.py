"""`smart table`: its numbers against NumPy and statsmodels, and its CSV and LaTeX."""

import itertools
import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
import scores
import simulated as sim
import statsmodels.api as sm
from harness import ROOT, predictions, refusal, sets, smart
from scipy import stats

ITERATIONS, FIRST_TEST = 600, 480
MLP = sets("model.kind=mlp", "train.epochs=1")


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    run = sim.write_run(folder / "run", "none", ITERATIONS)
    smart("dataset", run, "--out", folder / "dataset")
    for seed in "012":
        changes = sets(f"train.seed={seed}", "model.start=none")
        smart("train", folder / "dataset", "--out", folder / seed, *MLP, *changes)
    return [folder / seed for seed in "012"]


def held_back(folder, *columns):
    """Each column of the test as [iteration, rank]."""
    rows = predictions(folder).filter(split="test")
    return [rows[column].to_numpy().reshape(-1, 4) for column in columns]


def measures(folder):
    actual, predicted, lower, upper = held_back(
        folder, "actual_ns", "predicted_ns", "lower_ns", "upper_ns"
    )

    def sum_error(length):
        theirs = np.convolve(actual.mean(1), np.ones(length), "valid")
        ours = length * predicted.mean(1)[: len(theirs)]
        return 100 * np.abs(ours / theirs - 1).mean()

    return {
        "mape": 100 * np.abs(predicted / actual - 1).mean(),
        "mae_ns": np.abs(predicted - actual).mean(),
        "rmse_ns": np.sqrt(((predicted - actual) ** 2).mean()),
        "sum_10": sum_error(10),
        "sum_100": sum_error(100),
        "coverage": 100 * ((lower <= actual) & (actual <= upper)).mean(),
    }


def test_each_measure_is_a_mean_and_a_deviation_over_the_seeds(seeds, out):
    smart("table", *seeds, "--out", out)
    table = pl.read_csv(out / "table.csv")
    assert table["mape"].is_sorted() and table["cost_ms"].min() > 0
    row = table.row(by_predicate=pl.col("model") == "mlp model.start=none", named=True)
    assert (row["seeds"], row["iterations"], row["seen"]) == (3, ITERATIONS - FIRST_TEST, True)
    for name, values in pl.DataFrame(map(measures, seeds)).to_dict().items():
        assert (row[name], row[f"{name}_sd"]) == pytest.approx((values.mean(), values.std()))
    assert f"{row['mape']:.2f} $\\pm$ {row['mape_sd']:.2f}" in (out / "table.tex").read_text()


def peer(folder, name, predicted, actual, run="run"):
    span = range(FIRST_TEST, ITERATIONS)
    scores.write(folder, name, False, [scores.errors(run, 0, span, predicted, actual, 0.001)])
    return folder


@pytest.mark.parametrize("spread", [0.1, 0.11, 0.14])
def test_the_p_value_is_diebold_and_marianos(tmp_path, spread):
    random, count = np.random.default_rng(0), ITERATIONS - FIRST_TEST
    actual = random.uniform(1, 2, (count, 4))
    noise = [random.normal(0, size, (count, 1)) for size in (0.1, spread)]
    folders = [peer(tmp_path / n, n, actual * (1 + e), actual) for n, e in zip("ab", noise)]
    best, other = smart("table", *folders)["rows"]
    assert best["p_value"] is None and other["against"] == best["model"]

    differences = (np.abs(noise[0]) - np.abs(noise[1])).ravel()
    fit = sm.OLS(differences, np.ones(count)).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    corrected = abs(fit.tvalues[0]) * np.sqrt((count - 1) / count)
    assert other["p_value"] == pytest.approx(2 * stats.t.sf(corrected, count - 1), rel=1e-6)


def test_some_iterations_can_be_picked(seeds):
    rows = smart("table", seeds[0], "--iterations", "500-519")["rows"]
    actual, predicted = held_back(seeds[0], "actual_ns", "predicted_ns")
    (row,) = (row for row in rows if row["model"].startswith("mlp"))
    assert row["mape"]["mean"] == pytest.approx(100 * np.abs(predicted / actual - 1)[20:40].mean())
    assert "no test iteration from 5 to 30" in refusal("table", seeds[0], "--iterations", "5-30")
    assert "as in 5-30" in refusal("table", seeds[0], "--iterations", "30-5")


def test_names_stay_text(tmp_path, out):
    actual = np.ones((ITERATIONS - FIRST_TEST, 4))
    odd = r"=a_b & 5% \input{x} #1 $^~"
    smart("table", peer(tmp_path / "p", odd, 1.1 * actual, actual, odd), "--out", out)
    assert pl.read_csv(out / "table.csv")["run", "model"].row(0) == ("'" + odd,) * 2
    line = (out / "table.tex").read_text().splitlines()[-3]
    assert len(re.findall(r"(?<!\\)&", line)) == 10
    assert not re.search(r"(?<!\\)[_%#$^~]|\\input", line)


def test_another_programs_model_is_not_taken_for_a_seed_of_ours(seeds, tmp_path, out):
    actual = np.ones((ITERATIONS - FIRST_TEST, 4))
    smart("table", seeds[0], peer(tmp_path / "p", "MLP", 1.1 * actual, actual), "--out", out)
    errors = dict(pl.read_csv(out / "summary.csv")["model", "job 0"].rows())
    assert errors["MLP"] == pytest.approx(10)
    assert errors["mlp model.start=none"] == pytest.approx(measures(seeds[0])["mape"])


def test_bad_results_are_named(tmp_path):
    assert "no results here" in refusal("table", tmp_path)
    actual = np.ones((ITERATIONS - FIRST_TEST, 4))
    folder = peer(tmp_path / "p", "p", np.nan * actual, actual)
    assert "errors.parquet: row 1 has a value" in refusal("table", folder)
    pl.read_parquet(folder / "errors.parquet").drop("seen").write_parquet(folder / "errors.parquet")
    assert "errors.parquet: no boolean column seen" in refusal("table", folder)


def test_results_of_format_1_give_a_table(tmp_path):
    model = shutil.copytree(ROOT / "tests/fixtures/format1/model", tmp_path / "model")
    (row,) = smart("table", model)["rows"]
    tested = predictions(model).filter(split="test")
    error = (tested["predicted_ns"] / tested["actual_ns"] - 1).abs().mean()
    assert row["mape"]["mean"] == pytest.approx(100 * error)


def test_a_sweep_writes_its_table(seeds, out):
    changes = sets(
        f"runs={seeds[0].parent}/run", f"out={out}", "train.seed=0,1", "train.batch=8,16"
    )
    (config := out.parent / "c.toml").write_text("")
    smart("sweep", config, *MLP, *changes)
    table = pl.read_csv(out / "sweep/table.csv").filter(pl.col("model").str.starts_with("mlp"))
    assert set(table["model", "seeds"].rows()) == {(f"mlp train.batch={n}", 2) for n in (8, 16)}


def test_each_ridge_has_its_row_and_the_order_of_the_results_is_of_no_account(example_dataset, out):
    settings = {"short": ["model.t_in_llm=4"], "long": [], "again": ["train.epochs=2"]}
    own = {}
    for name, changes in settings.items():
        scores = smart(
            "train", example_dataset, "--job", 1, "--out", out / name, *MLP, *sets(*changes)
        )
        own[name] = scores["test"]["ridge"]["mape"]
    assert own["short"] != own["long"] == own["again"]

    texts = set()
    for order in itertools.permutations(settings):
        rows = smart("table", *(out / name for name in order), "--out", out / "table")["rows"]
        files = [(out / "table" / name).read_text() for name in ("table.csv", "summary.tex")]
        texts.add((json.dumps(rows), *files))
    assert len(texts) == 1
    found = {row["model"]: row["mape"]["mean"] for row in rows if "mlp" not in row["model"]}
    assert found.keys() == {"ridge model.t_in_llm=4", "ridge model.t_in_llm=16", "mean", "last"}
    assert found["ridge model.t_in_llm=4"] == pytest.approx(own["short"])
    assert found["ridge model.t_in_llm=16"] == pytest.approx(own["long"])


def test_models_of_two_projects_with_one_folder_name_both_count(tmp_path, monkeypatch):
    smart("dataset", sim.write_run(tmp_path / "run", "none", 90), "--out", tmp_path / "data")
    smart(
        "dataset", sim.write_run(tmp_path / "other", "none", 90, seed=1), "--out", tmp_path / "data"
    )
    for project, runs in ("a", "run"), ("b", "run,other"):
        (tmp_path / project).mkdir()
        monkeypatch.chdir(tmp_path / project)
        smart("train", tmp_path / "data", "--run", runs, "--out", "m", *sets("model.kind=ridge"))
    rows = smart("table", tmp_path / "a/m", tmp_path / "b/m")["rows"]
    assert sum(row["run"] == "run" and "ridge" in row["model"] for row in rows) == 2
