"""`smart aggregate`: the optimum, the inputs and the pictures."""

import gzip
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import traces
from conftest import lacking
from harness import attempt, refusal, sets, smart, table
from traces import measured, objective

GRID = ["--p", ",".join(str(n / 16) for n in range(17))]
RAW = {
    "lu_t40": ["starvz_lu", "starvz_lu/application.parquet", "starvz_lu/paje.worker_state.csv.gz"],
    "qr_t100": ["starvz_qr"],
    "cholesky_t50": ["starpu_cholesky_pjdump"],
    "synth_2x2_t4": [],
    "synth_2x2x3_t12": [],
    "synth_3x4_t16_ties": [],
}
DUMP = "State, a, T, 0, 2, 2, 0.0, x\nState, a, T, 2, 4, 2, 0.0, y\nState, b, T, 1, 4, 3, 0.0, x\n"
TABLE = "ResourceId,Start,End,Value\nCPU0,0,2,x\nCPU0,2,4,y\nCPU1,1,4,x\n"
MICRO = "leaf,slice,state,value\nr/a,0,x,2\nr/a,1,x,1\nr/b,0,x,0\nr/b,1,x,1\n"
PAJE = (
    traces.PAJE_HEADER
    + """0 N 0 Node
1 S N T
2 0 c1 N 0 a
2 0 c2 N 0 b
4 0 S c1 x
5 0.5 S c1 "x"
4 1 S b x
6 1 S c1
4 2 T c1 y
7 4 S c1
3 4 N c2
"""
)


def tradeoffs(*args, **options):
    return smart("aggregate", *args, **options)["tradeoffs"]


def written(folder, text, name="trace"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize("case", RAW)
def test_every_golden_case_gets_the_true_optimum(data, case):
    golden = data / "aggregation/golden" / case
    wanted = pl.read_csv(golden / "optimal_grid.csv")["objective"]
    facts = json.loads((golden / "case.json").read_text())
    raw = [[data / "aggregation/traces" / name, "--slices", facts["slices"]] for name in RAW[case]]
    for source in [golden / "micro.csv"], *raw:
        found = tradeoffs(*source, *GRID)
        np.testing.assert_allclose([objective(point) for point in found], wanted, rtol=0, atol=1e-9)
        claimed = found[6]["gain"], found[6]["loss"]
        assert measured(pl.read_csv(golden / "micro.csv"), found[6]["parts"]) == pytest.approx(
            claimed
        )


def test_a_node_that_was_split_can_merge_again(tmp_path):
    """lpaggreg's recurrence scores 0.0229 here."""
    (found,) = tradeoffs(written(tmp_path, MICRO), "--p", 0.25)
    assert objective(found) == pytest.approx(1 / 12)
    assert [tuple(part.values()) for part in found["parts"]] == [
        ("r/a", 0, 0),
        ("r/b", 0, 0),
        ("r", 1, 1),
    ]


def test_the_complete_list_holds_all_that_bisection_finds(tmp_path):
    trace = [traces.cluster(tmp_path / "t.csv", tasks=8, nodes=3), "--slices", 12]
    result, coarse = (
        smart("aggregate", *trace, "--complete"),
        tradeoffs(*trace, "--threshold", 0.05),
    )
    points = [(round(point["gain"], 9), round(point["loss"], 9)) for point in result["tradeoffs"]]
    assert points == sorted(set(points))
    assert {(round(point["gain"], 9), round(point["loss"], 9)) for point in coarse} < set(points)
    best = min(result["tradeoffs"], key=lambda point: (1 - point["gain"]) ** 2 + point["loss"] ** 2)
    assert result["best_p"] == best["p"]
    assert tradeoffs(*trace, "--p", best["p"]) == [best]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("paje_native_sample/native_sample", []),
        ("paje_native_sample/native_sample", ["--type", "thread state", "--depth", 1]),
        ("paje_simu_mardi/simu-mardi", ["--type", "PM", "--keep-idle"]),
        ("paje_simu_mardi/simu-mardi", []),
    ],
)
def test_a_paje_trace_aggregates_like_its_dump(data, name, options):
    ours, theirs = (
        smart("aggregate", data / f"aggregation/traces/{name}.{end}", "--p", 0.3, *options)
        for end in ("trace", "pjdump.csv")
    )
    assert (ours["phases"], ours["states"]) == (theirs["phases"], theirs["states"])
    assert objective(ours["tradeoffs"][0]) == pytest.approx(
        objective(theirs["tradeoffs"][0]), rel=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_events_give_the_states_of_pj_dump(tmp_path, seed):
    if not shutil.which("pj_dump"):
        lacking("install pj_dump (Debian: pajeng)")
    random, depths = np.random.default_rng(seed), [0] * 3
    lines = ["0 N 0 Node", "1 S N T", *(f"2 0 c{n} N 0 node{n}" for n in range(3))]
    for time in range(1, 300):
        container = random.integers(3)
        event = random.choice([4, 5, 5, 6, 6, 7] if depths[container] else [4, 5])
        depths[container] = {4: 1, 5: depths[container] + 1, 6: depths[container] - 1, 7: 0}[event]
        lines.append(f"{event} {time} S c{container}" + f" s{random.integers(4)}" * int(event < 6))
    header = traces.PAJE_HEADER.replace("Time string", "Time date")
    trace = written(tmp_path, header + "\n".join(lines) + "\n")
    dump = written(tmp_path, subprocess.check_output(["pj_dump", trace]), "dump")
    for depth in 0, 1:
        ours, theirs = (tradeoffs(path, "--p", 0.2, "--depth", depth) for path in (trace, dump))
        assert objective(ours[0]) == pytest.approx(objective(theirs[0]), abs=1e-12)


@pytest.mark.parametrize("text", [DUMP, TABLE, PAJE], ids=["dump", "table", "paje"])
def test_every_format_gives_one_result_however_it_was_saved(tmp_path, text):
    def scores(content):
        return [
            objective(point)
            for point in tradeoffs(written(tmp_path, content), "--slices", 4, *GRID)
        ]

    wanted = scores(DUMP)
    windows = "\ufeffMy trace\r\n\r\n" + text.replace("\n", "\r\n\r\n")
    for content in (
        windows,
        text.replace(",", "\t"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
    ):
        assert scores(content) == pytest.approx(wanted)


def test_options_choose_the_states_the_span_and_idle_workers(tmp_path):
    rows = ["CPU0,0,2,x,1", "CPU0,0,0,x,", "CPU0,2,9,Idle,", "CPU1,1,4,y,2", "CPU2,0,9,Idle,NA"]
    trace = written(tmp_path, "\n".join(["ResourceId,Start,End,Value,JobId", *rows]))
    written(tmp_path, "Parent, Name, Type, Nature\nt, CUDA0_0, Worker, Container\n", "entities.csv")

    def seen(*options):
        result = smart("aggregate", trace, "--p", 0, *options)
        leaves = [leaf.removeprefix("root/n0/") for leaf in result["phases"][0]["leaves"]]
        return result["states"], leaves, (result["time"]["start"], result["time"]["end"])

    assert seen() == (["x", "y"], ["CPU/CPU0", "CPU/CPU1"], (0, 4))
    assert seen("--states", "y") == (["y"], ["CPU/CPU1"], (1, 4))
    assert seen("--states", "all")[::2] == (["Idle", "x", "y"], (0, 9))
    assert seen("--keep-idle")[1][2:] == ["CPU/CPU2", "CUDA/CUDA0_0"]
    cut = written(tmp_path, "ResourceId,Start,End,Value\nCPU0,1.5,2,x\nCPU1,1.5,3,y\n", "cut")
    ours, theirs = tradeoffs(trace, "--from", 1.5, "--to", 3, *GRID), tradeoffs(cut, *GRID)
    assert [objective(point) for point in ours] == pytest.approx(
        [objective(point) for point in theirs]
    )


def test_a_trace_of_many_chunks_does_not_depend_on_the_processes(tmp_path):
    trace = traces.cluster(tmp_path / "t.csv", tasks=800)
    assert trace.stat().st_size > 3 << 20
    alone = tradeoffs(trace, "--p", "0.01,0.4", "--threads", 1)
    assert alone == tradeoffs(trace, "--p", "0.01,0.4", "--threads", 2, processes=3)


@pytest.mark.parametrize("hierarchy", ["progression", "profile"])
def test_slow_nodes_come_together_and_the_same_loss_takes_fewer_blocks(tmp_path, hierarchy):
    trace = [traces.cluster(tmp_path / "t.csv"), "--slices", 40, "--threshold", 0.002]
    flat, alike = tradeoffs(*trace), smart("aggregate", *trace, "--hierarchy", hierarchy)
    paths = [leaf.split("/") for leaf in alike["phases"][0]["leaves"]]
    top = next(path[1] for path in paths if "n7" in path)
    assert {path[-3] for path in paths if path[1] == top} == {f"n{n}" for n in traces.SLOW}
    for loss in 0.02, 0.05:
        ours, theirs = (
            min(len(point["parts"]) for point in found if point["loss"] <= loss)
            for found in (alike["tradeoffs"], flat)
        )
        assert ours < theirs / 2


def test_each_phase_has_its_own_tree(tmp_path):
    """Nodes pair up by parity at first, and by halves later."""
    rows = [
        f"root/n{node},{at},s{node % 2 if at < 6 else 2 + node // 4},1"
        for node in range(8)
        for at in range(10)
    ]
    trace = written(tmp_path, "\n".join(["leaf,slice,state,value", *rows]))
    result = smart("aggregate", trace, "--hierarchy", "profile", "--phases", 2, "--p", 0.1)
    assert [(phase["first"], phase["last"]) for phase in result["phases"]] == [(0, 5), (6, 9)]
    assert (len(result["tradeoffs"][0]["parts"]), result["tradeoffs"][0]["loss"]) == (4, 0)


def test_a_dataset_is_its_ports_counters_over_time(example_dataset):
    result = smart("aggregate", example_dataset, "--job", "lammps", "--slices", 1, "--p", 0.4)
    ends = table(example_dataset, "iterations").filter(job=1).group_by("iteration").max()
    spans = ends.sort("iteration").select(
        "iteration", span=pl.col("end_ns").diff().fill_null(pl.first("end_ns"))
    )
    windows = table(example_dataset, "windows").filter(job=1).join(spans, on="iteration")
    leaf = pl.format("machine/group{}/router{}/port{}", pl.col("router") // 4, "router", "port")
    sums = {name: (pl.col(f"{name}_mean") * pl.col("span")).sum() for name in result["states"]}
    micro = windows.group_by(leaf=leaf).agg(**sums).unpivot(index="leaf", variable_name="state")
    micro = micro.with_columns(
        slice=0, value=(pl.col("value") / pl.sum("value").over("state")).fill_nan(0)
    )
    (found,) = result["tradeoffs"]
    assert measured(micro, found["parts"]) == pytest.approx((found["gain"], found["loss"]))
    assert 1 < len(found["parts"]) < 252


def test_names_stay_text_and_the_tables_hold_every_partition(tmp_path, out):
    name = "<script>&'x\x01"
    trace = written(tmp_path, TABLE.replace("CPU0", name).replace(",x", ",</svg><b>"))
    found = tradeoffs(trace, "--out", out)
    texts = [own.text.strip() for own in ElementTree.parse(out / "view.svg").findall(".//{*}text")]
    assert "</svg><b>" in texts and any("<script>&'x" in text for text in texts)
    page = (out / "aggregate.html").read_text()
    assert "<script" not in page and "<b>" not in page and "&lt;/svg&gt;&lt;b&gt;" in page
    assert all(
        (out / f"{picture}.png").read_bytes().startswith(b"\x89PNG")
        for picture in ("view", "curves")
    )
    parts = pl.read_parquet(out / "partitions.parquet").select("p", "node", "first", "last")
    assert parts.to_dicts() == [
        {"p": point["p"]} | part for point in found for part in point["parts"]
    ]
    assert pl.read_parquet(out / "tradeoffs.parquet")["gain"].to_list() == [
        point["gain"] for point in found
    ]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (DUMP + "State, b, T, 5, 4, 1, 0, x\n", [], "trace:4: the state ends at 4, before"),
        (DUMP + "State, b, T, 5, 6\n", [], "trace:4: depth is missing"),
        (DUMP + "Stat, b\n", [], 'trace:4: the row starts with "Stat"'),
        (TABLE + "CPU1,nan,4,x\n", [], 'trace:5: Start is "nan", not a number'),
        (TABLE + "CPU1,4,5\n", [], "trace:5: the name of the resource or of the state is missing"),
        (MICRO + "r/a,1,y,-1\n", [], "trace:6: value is -1, below 0"),
        (MICRO + "r/a,9999999999,y,1\n", [], "trace:6: slice is"),
        (MICRO + "r/" * 100 + "a,0,x,1\n", [], "nested over 64 deep"),
        (PAJE + "9 5 S c1\n", [], 'trace:56: event "9" is not defined'),
        (PAJE + "6 5 S c1\n", [], "trace:56: there is no state to pop"),
        (PAJE + "4 5 S c9 x\n", [], 'trace:56: container "c9" is not defined'),
        (PAJE + "4 5 S c1\n", [], "trace:56: event 4 has 4 fields, but 3 are given"),
        (PAJE + "4 5 S c1 x\n4 3 S c1 y\n", [], "trace:57: time goes back"),
        ("Container, b, T, 0, 1, 1, a\nContainer, a, T, 0, 1, 1, b\n" + DUMP, [], "nested over 64"),
        (
            "Container, m, T, 0, 1, 1, a\nContainer, n, T, 0, 1, 1, a\n" + DUMP,
            [],
            "several containers",
        ),
        ("", [], "is no trace"),
        (DUMP, ["--states", "z"], 'has no state "z", but "x", "y"'),
        (DUMP, ["--from", 7], "its states span 0 to 4"),
        (DUMP, ["--slices", 1_000_000], "use fewer --slices"),
        (DUMP, ["--slices", 1000, "--memory-mb", 10], "and 10 MB are allowed"),
        (DUMP, ["--p", 1.5], "expected a number from 0.0 to 1.0"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_is_refused_with_its_place(tmp_path, text, options, cause):
    assert cause in refusal("aggregate", written(tmp_path, text), *options)


def test_training_saves_its_regions_and_fits_those_of_another_run(
    example, example_dataset, run, out
):
    def trained(*changes):
        options = sets("model.kind=gnn", "train.epochs=1", *changes)
        metrics = smart("train", example_dataset, "--job", 1, "--out", out, "--overwrite", *options)
        (regions,) = json.loads((out / "linear.json").read_text())["regions"]
        return regions, metrics["epochs"][0]["train_loss"]

    (fine, loss), (whole, other) = trained("aggregate.p=0"), trained("aggregate.p=1")
    assert len(fine["names"]) > 200 and whole["names"] == ["machine"] and loss != other
    assert trained("aggregate.p=0", "aggregate.coarsen=true")[1] == pytest.approx(loss, rel=1e-3)
    regions, _ = trained("aggregate.coarsen=true")
    assert len(regions["of_port"]) == 252 and "machine/local" in regions["names"][0] + " ".join(
        regions["names"]
    )
    assert "regions" not in attempt("predict", out, shutil.copytree(example, run)).stderr
    other = attempt("predict", out, example, "--job", 0)
    assert other.returncode == 0 and "252 ports make" in other.stderr


def test_a_comma_within_brackets_belongs_to_the_states_name(tmp_path):
    dump = DUMP.replace(" x", " f(a, b)").replace(" y", " f(a, c), 7")
    assert smart("aggregate", written(tmp_path, dump))["states"] == ["f(a, b)", "f(a, c)"]
