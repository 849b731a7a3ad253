"""`compare --by`, on a campaign of 120 runs."""

import json
import os
import shutil

import placed
import polars as pl
import pytest
import zstandard
from harness import attempt, refusal, smart

T_QUANTILES = {7: 1.94318, 8: 1.89458}
"""By the number of runs, the 95 % quantile of Student's t."""


@pytest.fixture(scope="module")
def words(placements):
    return ["compare", placements / "runs", "--labels", placements / "index.csv"]


def test_each_group_has_the_mean_and_the_interval_of_its_runs(placements, words):
    index, groups = placed.index(placements), smart(*words, "--by", "kind,routing")["groups"]
    assert len(groups) == 2 * 16
    for group in groups:
        rows = [row for row in index if group["labels"].items() <= row.items()]
        paces = pl.Series([1e6 * float(row[f"{group['workload']}_ms"]) for row in rows])
        margin = T_QUANTILES[group["runs"]] * paces.std() / len(rows) ** 0.5
        expected = [paces.mean() + by for by in (-margin, 0, margin)]
        found = [group[key] for key in ("low_ns", "pace_ns", "high_ns")]
        assert found == pytest.approx(expected, rel=1e-4)


def test_the_answer_is_short_and_says_where_the_jobs_disagree(words):
    done = attempt(*words, "--by", "kind,routing")
    assert done.returncode == 0 and len((done.stdout + done.stderr).splitlines()) < 80
    assert "disagree" in done.stdout
    effects = smart(*words, "--by", "kind,routing")["effects"]
    best = [it for it in effects if it["standing"] == "best" and "routing" in it["labels"]]
    assert {it["workload"]: it["labels"]["routing"] for it in best} == {
        "milc": "prog-adaptive",
        "lammps": "minimal",
    }


def test_the_config_and_the_allocation_give_labels_without_a_table(placements):
    groups = smart("compare", placements / "runs", "--by", "Routing,placement")["groups"]
    assert {group["labels"]["routing"] for group in groups} == {"minimal", "prog-adaptive"}
    assert {"contiguous", "nodes"} <= {group["labels"]["placement"] for group in groups}
    assert "no run has the label kind" in refusal("compare", placements / "runs", "--by", "kind")


def test_the_tidy_table_has_a_row_for_each_run_and_job(placements, words, out):
    smart(*words, "--by", "kind", "--out", out)
    table = pl.read_parquet(out / "runs.parquet")
    assert table.height == 240 and pl.read_csv(out / "runs.csv").columns == table.columns
    index = pl.read_csv(placements / "index.csv")
    milc = table.filter(workload="milc").sort("run")
    assert milc["kind"].equals(index["kind"]) and milc["seed"].to_list() == index["seed"].to_list()
    assert (milc["pace_ns"] / 1e6).to_list() == pytest.approx(index["milc_ms"].to_list(), rel=1e-4)
    # These runs have no samples, so this comes from the link statistics at their ends.
    traffic = dict(milc.group_by("kind").agg(pl.mean("global_bytes_per_ns")).iter_rows())
    blocks = milc.filter(kind="contiguous")["placement"]
    assert blocks.to_list() == ["contiguous"] * 15
    assert traffic["nodes"] > traffic["contiguous"] > 0
    assert (out / "groups.svg").exists() and (out / "groups.png").exists()


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_groups(placements, words, tmp_path):
    rows = [f"runs/{row['run']}/;{row['kind']}\r\n" for row in placed.index(placements)]
    (tmp_path / "t.csv").write_text("\ufeffOur runs\r\n\r\nFolder;Kind\r\n" + "".join(rows))
    saved = smart(*words[:3], tmp_path / "t.csv", "--by", "kind")
    assert saved["groups"] == smart(*words, "--by", "kind")["groups"]
    (tmp_path / "t.csv").write_text("run,kind\nrun-000,a\nrun-000,b\n")
    assert "t.csv" in refusal(*words[:3], tmp_path / "t.csv", "--by", "kind")


def test_a_warning_that_all_runs_share_is_printed_once(placements, out):
    for words in ["compare"], ["dataset", "--out", out]:
        assert (
            attempt(*words, os.path.relpath(placements / "runs") + "/").stderr.count("warning:")
            <= 2
        )


def test_explain_names_the_links_that_stalled_most_by_the_end_of_the_run(placements):
    found = smart("explain", placements / "runs/run-001", "--job", "lammps")
    shares = [link["stalled_share"] for link in found["stalled_links"]]
    assert len(shares) == 10 and shares == sorted(shares, reverse=True) and 0 < shares[0] < 1


def test_runs_that_failed_are_named_and_single_runs_are_not_called_tied(placements, tmp_path):
    for number in range(4):
        shutil.copytree(placements / f"runs/run-00{number}", tmp_path / str(number))
    shutil.rmtree(tmp_path / "2/iteration-logs")
    (marks,) = (tmp_path / "3/iteration-logs").iterdir()
    with zstandard.open(marks, "rt") as log:
        first = [line for line in log if line.split()[1] == "0"]
    marks.unlink()
    marks.with_suffix("").write_text("".join(first))
    done = attempt("compare", tmp_path, "--by", "routing", "--json")
    found = json.loads(done.stdout)
    assert found["too_short"] == ["3"] and f"{tmp_path}/2" in done.stderr
    assert [group["standing"] for group in found["groups"]] == ["best", "untested"] * 2
