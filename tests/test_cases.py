"""The files in cases/, each as some program or person really writes it."""

import shutil

import pytest
from harness import CASES, attempt, refusal, smart, table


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
        ("ipm-map-data/map_data.txt", [5, 4], 253952),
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


def test_ipm_gives_each_direction_its_bytes_and_counts_a_region_within_the_whole_once(tmp_path):
    header = "# region irank jrank data_tot data_tx data_rx nmsg_tx nmsg_rx\n"
    ring = [f"{rank} {rank - 1} 500 0 500 0 5" for rank in range(1, 16)] + ["15 0 500 500 0 5 0"]
    rows = "".join(f"{region} {row}\n" for region in ("whole", "solve") for row in ring)
    (tmp_path / "map_data.txt").write_text(header + rows)
    result = smart("patterns", tmp_path / "map_data.txt")
    assert result["bytes"] == 8000
    assert [(found["kind"], found["offset"]) for found in result["patterns"]] == [("shift", 1)]


def times(trace, *args):
    """By state, the mean worker's time, and the unit."""
    result = smart("compare", trace, trace, *args)
    return {state["name"]: round(state["times"][0], 9) for state in result["states"]}, result[
        "unit"
    ]


def test_a_nested_state_counts_while_it_is_on_top():
    trace = CASES / "mpi-states-inside-one-outer-state/ring.trace"
    assert times(trace)[0] == {"Receiving": 14, "Sending": 14, "Working": 12, "(idle)": 0}
    assert times(trace, "--states", "Working")[0] == {"Working": 12, "(idle)": 28}
    assert times(trace, "--depth", 0)[0] == {"Working": 40, "(idle)": 0}


def test_rows_that_overlap_count_each_instant_once_in_any_order_and_have_no_unit(tmp_path):
    trace = CASES / "states-that-overlap-in-a-table/before.csv"
    expected = {"step": 18, "allreduce": 12, "(idle)": 0}, "the trace's unit"
    header, *rows = trace.read_text().splitlines(True)
    (tmp_path / "reversed.csv").write_text("".join([header, *reversed(rows)]))
    assert times(trace) == times(tmp_path / "reversed.csv") == expected
    alone, shared = (smart("aggregate", trace, "--slices", 6, processes=n) for n in (1, 2))
    assert alone["tradeoffs"] == shared["tradeoffs"]


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("trace.json", b'{"traceEvents": [{"ph": "X", "ts": 0, "dur": 1}]}', "Chrome's JSON"),
        ("events", b'[\n{"name": "f", "ph": "B", "ts": 0},', "Chrome's JSON"),
        ("traces.otf2", b"\3BOTF2\0\3", "OTF2"),
        ("app.prv", b"#Paraver (01/02/2024 at 10:00):30_ns:1(2):1:2(1:1,1:1)\n", "Paraver"),
    ],
)
def test_another_format_of_traces_is_named_with_a_way_in(tmp_path, name, content, format):
    (tmp_path / name).write_bytes(content)
    error = refusal("aggregate", tmp_path / name)
    assert format in error and "ResourceId, Start, End and Value" in error
