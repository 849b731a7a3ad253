"""Port counters as real switches give them."""

import shutil

import numpy as np
import polars as pl
import pytest
from harness import CASES, attempt, manifest, refusal, same_tables, sets, smart, table

PORTS = [(0, 0), (0, 1), (1, 0), (1, 1)]
LINKS = "router,port,kind,peer_router,peer_port,terminal\n" + (
    "0,0,terminal,,,0\n0,1,global,1,1,\n1,0,terminal,,,1\n1,1,global,0,1,\n"
)


def rates(run, *args):
    """The GB/s of each class of links."""
    (workload,) = smart("compare", run, run, *args)["workloads"]
    return [load["bytes_per_ns"] for load in workload["runs"][0]["links"]]


@pytest.mark.parametrize(
    ("folder", "rate"),
    [
        ("counters-as-running-totals/run", 3),
        ("samples-at-uneven-intervals/run", 2),
        ("several-rows-for-a-port-and-time/lanes", 2),
        ("several-rows-for-a-port-and-time/long", 2),
        ("switches-with-names/run", 2),
        ("ports-that-nobody-samples/run", 1),
    ],
)
def test_a_table_gives_the_rate_that_the_ports_carry(folder, rate):
    assert rates(CASES / folder) == pytest.approx([rate, rate], rel=0.001)


def test_a_row_for_each_statistic_keeps_every_counter(out):
    run = CASES / "several-rows-for-a-port-and-time/long"
    smart("dataset", run, "--out", out, *sets("dataset.counters=value"))
    means = table(out, "windows").select("traffic_bytes_mean", "stalled_chunks_mean")
    assert means.unique().rows() == [(2e9, 40)]


def test_a_port_that_nobody_samples_is_named_and_leaves_the_windows_covered(out):
    (report,) = smart("dataset", CASES / "ports-that-nobody-samples/run", "--out", out)["runs"]
    (warning,) = report["warnings"]
    assert "1 of 4 ports has no samples, the first being router 1 port 1" in warning
    assert [part["uncovered"] for part in manifest(out)["runs"][0]["jobs"][0]["parts"]] == [0]
    assert table(out, "windows")["traffic_bytes_mean"].null_count() == 12


def machine(run, samples, seconds=100, origin_ns=0):
    """Two switches, and a job of two ranks whose iterations take 5 s."""
    run.mkdir(parents=True)
    (run / "links.csv").write_text(LINKS)
    rows = [
        (rank, at, origin_ns + (at + 1) * 5 * 10**9)
        for at in range(seconds // 5)
        for rank in (0, 1)
    ]
    pl.DataFrame(rows, ["rank", "iteration", "end_ns"], orient="row").write_csv(run / "marks.csv")
    samples.write_csv(run / "samples.csv")
    return run


def amounts(seconds=100, seed=0):
    """What each port sends in each second."""
    random = np.random.default_rng(seed)
    rows = [
        (*port, at * 10**9, int(random.integers(2e8, 6e8)))
        for at in range(1, seconds + 1)
        for port in PORTS
    ]
    return pl.DataFrame(rows, ["router", "port", "time_ns", "traffic_bytes"], orient="row")


def as_totals(frame, start=0):
    first = frame.head(len(PORTS)).with_columns(time_ns=0, traffic_bytes=0).cast(frame.schema)
    total = pl.col("traffic_bytes").cum_sum().over("router", "port") + start
    return pl.concat([first, frame]).with_columns(traffic_bytes=total)


BYTES = pl.col("traffic_bytes")
FORMS = {
    "totals": (lambda frame: as_totals(frame, 10**12), ()),
    "totals over the limit": (lambda frame: as_totals(frame, 5 * 10**15), ()),
    "32 bits": (lambda frame: as_totals(frame).with_columns(BYTES % 2**32), ()),
    "shuffled totals": (
        lambda frame: as_totals(frame).sample(fraction=1, shuffle=True, seed=0),
        (),
    ),
    "words of four bytes": (
        lambda frame: (
            as_totals(frame).with_columns(BYTES / 4).rename({"traffic_bytes": "PortXmitData"})
        ),
        ("--columns", "traffic_bytes=PortXmitData*4"),
    ),
    "own keys": (
        lambda frame: frame.with_columns(pl.col("time_ns") / 1e6).rename(
            {"router": "box", "time_ns": "t"}
        ),
        ("--columns", "router=box,time_ms=t"),
    ),
    "lanes": (
        lambda frame: pl.concat(
            [frame.with_columns(BYTES / 2, vl=pl.lit(f"VL{n}")) for n in (0, 1)]
        ),
        (),
    ),
    "named lanes": (
        lambda frame: pl.concat([frame.with_columns(BYTES / 2, q=n) for n in (0, 1)]),
        ("--columns", "lane=q"),
    ),
    "text": (lambda frame: frame.with_columns(site=pl.lit("hall 2: left"), note=pl.lit("")), ()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_tables_of_the_plain_one(tmp_path, form):
    rewrite, args = FORMS[form]
    smart("dataset", machine(tmp_path / "plain", amounts()), "--out", tmp_path / "a")
    smart(
        "dataset", machine(tmp_path / "other", rewrite(amounts())), "--out", tmp_path / "b", *args
    )
    assert same_tables(tmp_path / "a", tmp_path / "b")


def test_a_total_of_any_name_is_differenced_unless_the_user_says_that_it_is_none(run, out):
    machine(run, as_totals(amounts()).rename({"traffic_bytes": "octets"}))
    (report,) = smart("dataset", run, "--out", out)["runs"]
    assert "octets only ever grows" in report["warnings"][0]
    assert manifest(out)["runs"][0]["sampling"]["counters"][0]["quantity"] == "accumulated"
    assert table(out, "windows")["octets_max"].max() < 6e8
    smart("dataset", run, "--out", out, "--overwrite", *sets("dataset.totals=[]"))
    assert table(out, "windows")["octets_max"].max() > 3e10


def test_a_reset_costs_no_more_than_its_interval(run):
    total = pl.when(pl.col("time_ns") >= 40e9).then(BYTES - 10**12 - 12 * 10**9).otherwise(BYTES)
    machine(
        run,
        as_totals(
            amounts().with_columns(traffic_bytes=3 * 10**8).cast({"traffic_bytes": pl.Int64}),
            10**12,
        ).with_columns(total.alias("traffic_bytes")),
    )
    assert rates(run) == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize("from_second", [0, 90_000])
def test_late_polls_keep_the_total_wherever_in_the_table_they_start(run, out, from_second):
    seconds = from_second + 1000
    plain = amounts(seconds)
    second = pl.col("time_ns") // 10**9
    is_missed = (second > from_second) & (second % 7 == 3)
    poll = pl.when(is_missed).then(pl.col("time_ns") + 10**9).otherwise("time_ns")
    late = plain.group_by("router", "port", poll.alias("time_ns")).agg(BYTES.sum()).sort("time_ns")
    machine(run, late, seconds)
    for outcome in "built", "unchanged":
        assert smart("dataset", run, "--out", out)["runs"][0]["outcome"] == outcome
    windows = table(out, "windows").filter(pl.col("iteration") >= from_second // 5)
    sent = plain.filter(second > from_second)["traffic_bytes"].sum()
    assert 5 * windows["traffic_bytes_mean"].cast(pl.Float64).sum() == pytest.approx(sent, rel=1e-3)


@pytest.mark.parametrize("order", ["time_ns", "copy"])
def test_rows_that_nothing_tells_apart_are_refused(run, out, order):
    both = pl.concat([amounts(seed=n).with_columns(copy=n) for n in (0, 1)])
    machine(run, both.sort(order, maintain_order=True).drop("copy"))
    error = refusal("dataset", run, "--out", out)
    assert "samples.csv:" in error and "several rows for one port and time" in error


def test_marks_and_samples_on_the_wall_clock_share_their_origin(tmp_path):
    date_ns = 1_750_000_000 * 10**9
    smart("dataset", machine(tmp_path / "plain", amounts()), "--out", tmp_path / "a")
    dated = amounts().with_columns(pl.col("time_ns") + date_ns)
    smart("dataset", machine(tmp_path / "dated", dated, origin_ns=date_ns), "--out", tmp_path / "b")
    assert same_tables(tmp_path / "a", tmp_path / "b")
    mixed = machine(tmp_path / "mixed", amounts(), origin_ns=date_ns)
    assert "give both the same clock" in refusal("dataset", mixed, "--out", tmp_path / "c")


def test_names_appear_in_what_is_stored_and_said(run, out):
    stalls = np.random.default_rng(0).integers(0, 100, 200)
    ends = np.cumsum(10**9 + 10**7 * stalls)
    routers, ports = ["leaf-2", "leaf-10"], ["Eth1/1", "Eth1/49"]
    rows = [
        (
            routers[router],
            ports[port],
            at * 10**8,
            int(stalls[min(np.searchsorted(ends, at * 1e8), 199)]) * (router == port == 1),
        )
        for at in range(1, ends[-1] // 10**8)
        for router, port in PORTS
    ]
    machine(run, pl.DataFrame(rows, ["router", "port", "time_ns", "busy_ns"], orient="row"))
    (run / "links.csv").write_text(
        "router,port,kind,peer_router,peer_port,terminal\nleaf-2,Eth1/1,terminal,,,cn01\n"
        "leaf-2,Eth1/49,global,leaf-10,Eth1/49,\nleaf-10,Eth1/1,terminal,,,cn02\n"
        "leaf-10,Eth1/49,global,leaf-2,Eth1/49,\n"
    )
    marks = "".join(f"0,cn02,{at},{end}\n" for at, end in enumerate(ends))
    (run / "marks.csv").write_text("rank,host,iteration,end_ns\n" + marks)
    smart("dataset", run, "--out", out)
    names = manifest(out)["runs"][0]["names"]
    assert (names["routers"], names["ports"][1]) == (routers, ports)
    assert table(out, "iterations")["terminal"].unique().to_list() == [1]
    text = attempt("explain", out).stdout
    assert "router leaf-10 → leaf-2, global" in text and "Eth1/49" in text
    assert "leaf-10/Eth1/49" in str(smart("aggregate", out, "--slices", 4))

    other = shutil.copytree(run, run.with_name("other"))
    (other / "marks.csv").write_text("rank,host,iteration,end_ns\n0,cn03,0,5\n")
    assert 'marks.csv:2: terminal "cn03" is not in' in refusal("dataset", other, "--out", out)


def polled(run, totals, seconds=1):
    """A machine whose ports all have these readings, one every so many seconds."""
    rows = [(*port, at * seconds, total) for at, total in enumerate(totals) for port in PORTS]
    columns = ["router", "port", "time_s", "traffic_bytes"]
    return machine(run, pl.DataFrame(rows, columns, orient="row"))


STEADY = 10**13 + 3 * 10**9 * np.arange(101)


@pytest.mark.parametrize(
    ("totals", "seconds"),
    [
        pytest.param(STEADY % 2**32, 1, id="wraps at most polls"),
        pytest.param(3 * 10**9 * (np.arange(101) % 8 + 1), 1, id="cleared at every eighth poll"),
        pytest.param(STEADY[::50], 50, id="three polls"),
        pytest.param(STEADY[::25] - 10**13 + 10**9, 25, id="polls slower than iterations"),
        pytest.param(np.where(np.isin(np.arange(101), [0, 40, 41]), 0, STEADY), 1, id="failed"),
        pytest.param(
            [None if at == 40 else int(it) for at, it in enumerate(STEADY)], 1, id="empty"
        ),
    ],
)
def test_a_total_gives_its_rate_however_it_is_polled(run, totals, seconds):
    assert rates(polled(run, list(totals), seconds)) == pytest.approx([3, 3], rel=0.001)


def test_a_counter_that_may_be_a_total_or_not_is_refused(run):
    polled(run, list(10**9 * (1 + np.arange(101) // 30)))
    assert "dataset.totals=[]" in refusal("compare", run, run)
    assert rates(run, *sets("dataset.totals=[]")) == pytest.approx([2.22, 2.22], rel=0.01)


@pytest.mark.parametrize(
    "extra",
    [
        {"mac": pl.lit("00:1b:21:3a:4f:00")},
        {"descr": pl.when(pl.col("port") == 0).then(pl.lit("101")).otherwise(pl.lit("uplink"))},
        {"name": pl.lit("uplink"), "count": 7},
    ],
)
def test_further_columns_change_no_rate(tmp_path, extra):
    plain = rates(machine(tmp_path / "plain", amounts()))
    assert rates(machine(tmp_path / "more", amounts().with_columns(**extra))) == plain


def test_a_row_for_all_lanes_is_not_added_to_theirs(tmp_path):
    lanes = [("0", BYTES // 4), ("1", BYTES - BYTES // 4), ("ALL", BYTES)]
    rows = pl.concat([amounts().with_columns(part, vl=pl.lit(lane)) for lane, part in lanes])
    assert rates(machine(tmp_path / "lanes", rows)) == rates(machine(tmp_path / "plain", amounts()))


def test_lanes_that_are_read_in_turn_and_not_recognised_are_refused(run):
    turns = [amounts().with_columns(pl.col("time_ns") + 10**6 * n, ring=n) for n in (0, 1)]
    machine(run, pl.concat(turns).sort("time_ns"))
    assert "--columns lane=NAME" in refusal("compare", run, run)
