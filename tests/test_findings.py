"""What a sweep concludes, and the paper's comparison."""

import re

import learnable
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from harness import ROOT, attempt, refusal, sets, smart
from scipy import stats
from statsmodels.stats.multitest import multipletests

QUICK = sets("model.backbone=attention", "train.epochs=1")


@pytest.fixture(scope="module")
def spiking(tmp_path_factory):
    """Its period is five, so a history of 2 cannot tell when the next spike comes."""
    return learnable.spiking_run(tmp_path_factory.mktemp("spiking") / "run", 0)


def errors(folder, predictor, split):
    rows = pl.read_parquet(folder / "errors.parquet").filter(predictor=predictor, split=split)
    return rows.sort("run", "iteration")["relative"].to_numpy()


def diebold_mariano(ours, theirs):
    count = len(ours)
    lags = {"maxlags": round(count ** (1 / 3))}
    fit = sm.OLS(ours - theirs, np.ones(count)).fit(cov_type="HAC", cov_kwds=lags)
    return 2 * stats.t.sf(abs(fit.tvalues[0]) * np.sqrt((count - 1) / count), count - 1)


def test_a_sweep_says_which_key_matters_and_names_no_value_that_it_did_not_vary(spiking, out):
    (config := out.parent / "c.toml").write_text("[sweep]\nmodel.horizon = [1]")
    fixed = sets(f"runs={spiking}", f"out={out}", "model.kind=lstm", "model.start=none")
    grid = sets("model.t_in_llm=2,6", "train.weight_decay=0.01,0.011", "model.patch_len=1,2")
    result = smart("sweep", config, *fixed, *sets("train.epochs=12"), *grid)

    (findings,) = result["findings"]
    assert [pair.split("=")[0] for pair in findings["best"]] == [
        "model.t_in_llm",
        "train.weight_decay",
    ]
    history, decay = findings["keys"]
    assert (history["key"], history["ruled_out"]) == ("model.t_in_llm", ["2"])
    board = pl.read_csv(out / "sweep/leaderboard.csv")
    least = board.group_by("model.t_in_llm").min()["validation_mape"]
    assert history["effect"] == pytest.approx(least.max() - least.min())
    assert decay["effect"] < history["effect"] / 100
    assert board["model.patch_len"].is_null().all()

    best, *others = (
        errors(out / "sweep/trials" / trial / "job-0", "lstm", "validation")
        for trial in board["trial"]
    )
    wanted = multipletests([diebold_mariano(other, best) for other in others], method="holm")[1]
    np.testing.assert_allclose(board["p_value"][1:], wanted, rtol=1e-6)
    assert findings["worse"] == (wanted < 0.05).sum() == 3 - findings["within_noise"]

    page = (out / "sweep/report.html").read_text().split("Combinations that were not tried")[0]
    assert "the best setting is model.t_in_llm=6, train.weight_decay=" in page
    ridge = errors(out / "sweep/trials" / board["trial"][0] / "job-0", "ridge", "test")
    assert f"{100 * ridge.mean():.2f} % for the ridge" in page
    assert "patch_len" not in page and "horizon" not in page


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two runs of MILC and one of LAMMPS."""
    folder = tmp_path_factory.mktemp("comparison")
    for seed, workload in enumerate(["milc", "milc", "lammps"]):
        run = learnable.bursty_run(folder / f"runs/r{seed}", seed)
        (run / "workload.conf").write_text(f"{learnable.RANKS} {workload} 0 0\n")
    smart("dataset", folder / "runs", "--out", folder / "dataset")
    return folder / "dataset"


def comparison(dataset, out):
    return [
        "sweep",
        ROOT / "configs/comparison.toml",
        "--dataset",
        dataset,
        *sets(f"out={out}"),
        *QUICK,
    ]


def test_the_papers_comparison_ends_in_a_table_of_models_by_workloads(dataset, out):
    result = smart(*comparison(dataset, out))
    table = pl.read_csv(out / "sweep/summary.csv")
    networks = ["SMART", "SMART without the LLM", "SMART without the GNN", "LSTM", "DCRNN"]
    ridges = ["Ridge", "Ridge without counters"]
    both = [name + suffix for name in networks for suffix in ("", ", no online tuning")]
    assert table["model"].to_list() == [*both, *ridges, "MEAN", "LAST"]
    assert table.columns[:3] == ["model", "LAMMPS", "MILC"] and not (out / "dataset").exists()

    def tested(kind, predictor):
        return errors(out / f"sweep/trials/model.kind={kind}/milc", predictor, "test")

    rows = table.rows_by_key("model", named=True, unique=True)
    for name, kind, predictor in (
        ("DCRNN, no online tuning", "dcrnn", "dcrnn_offline"),
        ("LAST", "lstm", "last"),
    ):
        assert rows[name]["MILC"] == pytest.approx(100 * tested(kind, predictor).mean())
        p_value = diebold_mariano(tested(kind, predictor), tested("smart", "smart"))
        assert rows[name]["MILC p"] == pytest.approx(p_value, rel=1e-6)
    last = rows["LAST"]
    assert last["geometric mean"] == pytest.approx((last["MILC"] * last["LAMMPS"]) ** 0.5)
    latex = (out / "sweep/summary.tex").read_text()
    assert re.search(rf"LAST & {last['LAMMPS']:.2f}\S* & {last['MILC']:.2f}", latex)
    assert latex.count("textbf") == 2 and "Model & LAMMPS & MILC" in latex
    assert "SMART without the GNN" in (out / "sweep/test-error-milc.svg").read_text()
    assert (out / "sweep/test-error-lammps.png").read_bytes().startswith(b"\x89PNG")
    assert result["summary"]["against"] == "SMART"

    again = attempt(*comparison(dataset, out), "--against", "LSTM")
    assert "] training " not in again.stderr and "difference from LSTM" in again.stdout
    assert set(pl.read_csv(out / "sweep/table.csv")["against"]) == {"lstm", None}

    folders = sorted(out.glob("sweep/trials/*/milc"))
    rows = smart("table", *folders, "--against", "SMART without the LLM")["rows"]
    assert {row["against"] for row in rows} == {"gnn model.start=none", None}
    assert "no model is called so" in refusal("table", *folders, "--against", "arima")


def test_a_reference_that_will_not_be_there_is_refused_before_any_training(dataset, out):
    assert "or one of `dcrnn`, `gnn`" in refusal(*comparison(dataset, out), "--against", "lsmt")
    assert "several models" in refusal(*comparison(dataset, out), *sets("model.t_in_llm=4,8"))
    swept = sets('dataset.counters=[["a"], ["b"]]')
    assert "with --dataset" in refusal(*comparison(dataset, out), *swept) and not out.exists()


def test_slurm_jobs_are_told_the_dataset_and_the_reference(dataset, out):
    plan = smart(*comparison(dataset, out), "--against", "mean", "--slurm", "--dry-run")
    assert len(plan["pending"]) == 5
    for script in plan["scripts"].values():
        assert f"--dataset={dataset}" in script and "--against=mean" in script


def test_kinds_with_different_horizons_are_compared_on_the_first_step(spiking, out):
    (config := out.parent / "c.toml").write_text("")
    grid = sets("model.kind=ridge,last", "model.horizon=1,4", f"runs={spiking}", f"out={out}")
    result = smart("sweep", config, *grid)
    errors = {row["model"]: row["cells"][0]["mape"]["mean"] for row in result["summary"]["rows"]}
    for trial in result["trials"]:
        horizon, kind = trial["values"]
        title = {"ridge": "Ridge", "last": "LAST"}[kind]
        assert errors[f"{title}, horizon={horizon}"] == pytest.approx(trial["test_mape"])
