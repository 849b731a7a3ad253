"""The files in cases/, each as some program or person really writes it."""

import shutil

import pytest
from harness import ROOT, attempt, refusal, smart, table

CASES = ROOT / "tests/cases"


def iterations(case, out):
    smart("dataset", CASES / case / "run", "--out", out)
    return table(out, "iterations")


def test_decimal_commas_give_what_points_give(tmp_path, out):
    marks = iterations("decimal-commas", out)
    assert (len(marks), marks["rank"].n_unique(), marks["end_ns"][0]) == (8, 2, 1500.25)
    commas, points = CASES / "decimal-commas/micro.csv", tmp_path / "micro.csv"
    points.write_text(commas.read_text().replace(",", "."))
    assert smart("aggregate", commas)["tradeoffs"] == smart("aggregate", points)["tradeoffs"]


def test_another_network_model_gives_marks_and_is_named_where_there_are_samples(run, out):
    marks = iterations("dragonfly-plus-or-custom-config", out)
    assert (marks["rank"].n_unique(), marks["iteration"].n_unique()) == (4, 5)
    shutil.copytree(CASES / "dragonfly-plus-or-custom-config/run", run)
    (run / "samples.csv").write_text("router,port,time_ns,load\n0,0,1,1\n")
    assert "network model dragonfly_plus" in refusal("dataset", run, "--out", out.with_name("new"))


def test_a_yaml_config_leaves_predicted_iterations_out(out):
    kept = set(iterations("hybrid-run-with-yaml-config", out)["iteration"])
    assert kept == set(range(30)) - set(range(10, 20))


def test_storage_servers_are_no_workload_slots(out):
    marks = iterations("storage-lps-before-the-client", out)
    assert marks["terminal"].to_list() == [1, 6, 8, 17, 22] * 4


def test_without_a_config_slots_are_said_to_be_terminals(run, out):
    (shutil.copytree(CASES / "storage-lps-before-the-client/run", run) / "machine.conf").unlink()
    (warning,) = smart("dataset", run, "--out", out)["runs"][0]["warnings"]
    assert "slots are taken for terminals" in warning
    assert table(out, "iterations")["terminal"].to_list() == [1, 6, 7, 15, 20] * 4


@pytest.mark.parametrize(
    ("name", "dims", "volume"),
    [
        ("joined-monitoring-file/phase_1.prof", [4, 3], 139264),
        ("joined-monitoring-file", [4, 3], 139264),
        ("matrix-market/halo.mtx", [5, 4], 126976),
        ("matrix-with-empty-cells/pivot.csv", [4, 4], 24576),
        ("matrix-with-last-rank-first/threads.csv", [5, 4], 18600),
    ],
)
def test_a_record_of_communication_is_its_stencil(name, dims, volume):
    result = smart("patterns", CASES / name)
    assert (result["ranks"], result["bytes"], result["explained"]) == (dims[0] * dims[1], volume, 1)
    assert [(found["kind"], found["dims"]) for found in result["patterns"]] == [("stencil", dims)]


def test_an_edge_list_that_starts_at_1_gets_a_hint(tmp_path):
    (tmp_path / "e.csv").write_text("source,destination,bytes\n1,2,5\n2,3,5\n3,1,5\n")
    done = attempt("patterns", tmp_path / "e.csv")
    assert done.returncode == 0 and "numbers the ranks from 1" in done.stderr


def test_the_names_in_a_dump_change_nothing(tmp_path):
    named, bare = CASES / "pj-dump-with-header/dump.csv", tmp_path / "dump.csv"
    bare.write_text(named.read_text().split("\n", 2)[2])
    ours, theirs = (smart("aggregate", path, "--slices", 8) for path in (named, bare))
    assert ours["states"] == ["send", "wait"] and ours["tradeoffs"] == theirs["tradeoffs"]


def test_starvz_rows_may_be_longer_than_their_header():
    result = smart("aggregate", CASES / "starvz-rows-longer-than-header", "--slices", 8)
    assert result["states"] == ["factor", "update"] and len(result["phases"][0]["leaves"]) == 3
