"""`smart place`, on 120 simulated placements whose paces are known."""

import re
import shutil

import numpy as np
import placed
import pytest
import zstandard
from harness import refusal, smart

COMPACT = {"contiguous", "groups", "routers", "scrambled"}


def paces(case):
    return [job["pace_ns"] for job in case["jobs"]]


@pytest.fixture(scope="module")
def usual(placements):
    return ["--past", placements / "runs", "--traffic", placed.traffic(placements)]


@pytest.fixture
def case(placements, tmp_path):
    """Contiguous, under adaptive routing."""
    return placed.copy_inputs(placements / "runs/run-000", tmp_path / "case")


def test_it_is_as_good_as_the_baseline_and_its_intervals_hold(placements):
    errors, held = placed.cross_validate(placements)
    assert (errors.mean(axis=0) <= [2.1, 3.7]).all(), errors.mean(axis=0)
    assert 0.85 <= held.mean() <= 0.95


def test_from_compact_placements_the_scattered_are_declined_or_rightly_bounded(placements):
    rows = placed.index(placements)
    known = [row for row in rows if row["kind"] in COMPACT]
    _, held = placed.score(placements, known, [row for row in rows if row not in known])
    assert np.isnan(held).any() and (held == 0).mean() <= 0.1


def test_the_planned_counts_and_the_order_of_the_jobs_change_nothing(case, usual, tmp_path):
    other = shutil.copytree(case, tmp_path / "other")
    parameters = (other / "milc.json").read_text()
    (other / "milc.json").write_text(parameters.replace('"iteration_cnt": ', '"iteration_cnt": 9'))
    assert (other / "milc.json").read_text() != parameters
    for name in "workload.conf", "alloc.conf":
        first, second, *rest = (other / name).read_text().splitlines(keepends=True)
        (other / name).write_text("".join([second, first, *rest]))
    ours, swapped = smart("place", case, other, *usual)["cases"]
    assert paces(ours) == paces(swapped)[::-1] and None not in paces(ours)


def test_a_dataset_and_the_simulators_log_of_sends_serve_as_well(placements, case, usual, out):
    smart("dataset", placements / "runs", "--out", out)
    expected = paces(smart("place", case, *usual)["cases"][0])
    assert paces(smart("place", case, "--past", out, *usual[2:])["cases"][0]) == expected
    logged = smart("place", case, *usual[:3], placements / "traffic/mpi-op-logs.zst")
    assert paces(logged["cases"][0]) == pytest.approx(expected, rel=0.03)


def test_a_log_of_sends_may_begin_with_receives(placements, tmp_path):
    with zstandard.open(placements / "traffic/mpi-op-logs.zst", "rt") as log:
        lines = [line for line in log if not re.search("APP (ID )?1", line)]
    (tmp_path / "log").write_text("".join(lines))
    assert smart("patterns", tmp_path / "log")["ranks"] == 36


def test_a_run_that_is_named_twice_counts_once(case, usual):
    assert smart("place", case, *usual, *usual[:2]) == smart("place", case, *usual)


def test_allocation_files_beside_one_set_of_inputs_are_cases(case, usual):
    expected = paces(smart("place", case, *usual)["cases"][0])
    (case / "alloc.conf").rename(case / "alloc-block.conf")
    placed.allocate(case, [*range(0, 72, 2), *range(1, 72, 2)])
    block, other = smart("place", case / "alloc-block.conf", case / "alloc.conf", *usual)["cases"]
    assert paces(block) == expected != paces(other)


def test_a_schedule_of_the_background_makes_another_case(case, usual):
    (case / "periods.conf").write_text("0\n0\n2 0:20 1000000:20\n")
    assert "period or timer file" in smart("place", case, *usual)["cases"][0]["declined"]


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("network.conf", '"prog-adaptive"', '"nonminimal"', "routing (nonminimal against"),
        ("network.conf", 'global_bandwidth="', 'global_bandwidth="1', "(14.7 against 4.7)"),
        ("milc.json", '"msg_size": ', '"msg_size": 1', "the parameters of milc"),
    ],
)
def test_a_case_that_differs_in_more_than_its_placement_is_declined(
    case, usual, file, old, new, cause
):
    (case / file).write_text((case / file).read_text().replace(old, new))
    (found,) = smart("place", case, *usual)["cases"]
    assert paces(found) == [None, None] and cause in found["declined"]


def test_a_search_writes_allocations_that_get_the_paces_it_promised(case, usual, out):
    found = smart("place", case, *usual, "--search", 1000, "--out", out)
    before = sorted((case / "alloc.conf").read_text().split())
    assert [best["case"] for best in found["best"]] == [f"{out}/alloc-{n}.conf" for n in (1, 2, 3)]
    assert np.prod(paces(found["best"][0])) < np.prod(paces(found["cases"][0]))
    shutil.copyfile(out / "alloc-1.conf", case / "alloc.conf")
    assert sorted((case / "alloc.conf").read_text().split()) == before
    assert paces(smart("place", case, *usual)["cases"][0]) == paces(found["best"][0])


def test_a_machine_of_1056_nodes_is_learnt(placements, tmp_path):
    for seed in range(10):
        placed.write_large(placements / "runs/run-000", tmp_path / f"runs/{seed}", seed)
    case = placed.write_large(placements / "runs/run-000", tmp_path / "case", 15)
    traffic = "0={0},1={0}".format(placed.write_stencil(tmp_path / "stencil.csv"))
    (found,) = smart("place", case, "--past", tmp_path / "runs", "--traffic", traffic)["cases"]
    assert paces(found) == pytest.approx([1e6 * (1 + 5 / 9)] * 2, rel=0.05)


def test_bad_input_is_named(placements, case, usual, tmp_path):
    milc, lammps = placed.traffic(placements).split(",")
    words = ["place", case, *usual[:3]]
    assert "job 1 (lammps) has no traffic" in refusal(*words, milc)
    assert "there is no application nek" in refusal(*words, f"{milc},{lammps},nek=x")
    mixed_up = f"{milc},{milc.replace('milc=', 'lammps=')}"
    assert "milc.csv: it has 36 ranks, and job 1 (lammps) has 32" in refusal(*words, mixed_up)
    assert "it has 32 ranks" in refusal(*words, f"{lammps},{lammps.replace('lammps=', 'milc=')}")
    assert "given twice" in refusal(*words, f"{milc},{lammps},{milc}")
    assert "choose another folder" in refusal("place", case, *usual, "--search", "--out", case)
    placed.allocate(case, [*range(71), 5])
    assert "node 5 to two ranks" in refusal("place", case, *usual)
    placed.allocate(case, range(1, 73))
    assert "job 2 on a node outside the machine" in refusal("place", case, *usual)
    (case / "alloc.conf").unlink()
    assert "alloc" in refusal("place", case, *usual)


def test_finish_takes_its_paces_from_the_most_similar_placements(placements, out):
    rows = {row["run"]: row for row in placed.index(placements)}
    smart("dataset", placements / "runs", "--out", out)
    for kind, unlike in ("contiguous", {"nodes", "round-robin"}), ("nodes", COMPACT):
        run = next(name for name, row in rows.items() if row["kind"] == kind)
        job = smart("finish", placements / "runs" / run, "--past", out, "--iterations", "1=99")
        kinds = {rows[name]["kind"] for name in job["jobs"][1]["lent_by"]}
        assert kind in kinds and not kinds & unlike
