"""`smart patterns`: the sizes of messages, and the workload for CODES."""

import json

import numpy as np
import pytest
from harness import attempt, smart


def edges(path, rows, header="source,destination,bytes,count"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def grid(rows, columns, across, down):
    """A periodic stencil, with the bytes and the messages of each axis."""
    for rank in range(rows * columns):
        row, column = divmod(rank, columns)
        for step in 1, -1:
            yield rank, row * columns + (column + step) % columns, *across
            yield rank, (row + step) % rows * columns + column, *down


def test_a_recorded_programs_messages_have_the_sizes_that_it_sends(data):
    patterns = smart("patterns", data / "communication/mixed-4x6")["patterns"]
    # Ten iterations, with the volumes that its truth.md gives for a pair.
    sizes = {pattern["kind"]: pattern["sizes"] for pattern in reversed(patterns)}
    collectives = [sizes[kind]["message_bytes"] for kind in ("broadcast", "reduce", "all_to_all")]
    assert collectives == [2048, 512, 64]
    assert sizes["sweep"]["messages"] + sizes["stencil"]["messages"] == pytest.approx(134 * 10)


def test_an_edge_lists_counts_give_sizes_by_axis_and_of_collectives(tmp_path):
    rows = [(*edge, "p2p") for edge in grid(4, 6, (8000, 10), (6000, 20))]
    rows += [(3, to, 640, 5, "bcast") for to in range(24) if to != 3]
    header = "source,destination,bytes,count,kind"
    stencil, broadcast = smart("patterns", edges(tmp_path / "e.csv", rows, header))["patterns"]
    assert stencil["sizes"]["messages"] == 48 * 30
    assert stencil["sizes"]["strand_message_bytes"] == [300, 800]
    assert (broadcast["sizes"]["messages"], broadcast["sizes"]["message_bytes"]) == (23 * 5, 128)

    rows[0] = (*rows[0][:3], "", "p2p")
    assert (
        smart("patterns", edges(tmp_path / "e.csv", rows, header))["patterns"][0]["sizes"] is None
    )


def test_the_workload_keeps_the_bytes_and_says_what_one_size_leaves_out(tmp_path, out):
    record = edges(tmp_path / "e.csv", grid(4, 6, (9000, 10), (3000, 10)))
    workload = smart("patterns", record, "--out", out)["workload"]
    assert (workload["left_out"], workload["added"]) == pytest.approx((0.25, 0.25))
    parameters = json.loads((out / "workload/skeleton.json").read_text())["jobs"]["cfg"]
    assert [parameters[key] for key in ("dimension_sizes", "iteration_cnt", "msg_size")] == [
        [6, 4],
        5,
        600,
    ]
    assert (out / "workload/workload.conf").read_text() == "24 skeleton.json 0 0\n"
    assert "leaves out 25.0 %" in attempt("patterns", record, "--out", out).stdout

    shift = edges(tmp_path / "s.csv", [(rank, (rank + 5) % 24, 64, 1) for rank in range(24)])
    assert "no skeleton" in attempt("patterns", shift, "--out", out).stdout
    assert not (out / "workload/workload.conf").exists()

    # A pattern that has a skeleton, but next to none of the bytes, stands for nothing.
    ring = [(rank, (rank + 5) % 24, 10**8, 1) for rank in range(24)]
    both = edges(tmp_path / "b.csv", ring + [(0, rank, 90, 1) for rank in range(1, 24)])
    found = smart("patterns", both, "--out", out)
    assert len(found["patterns"]) == 2 and found["workload"] is None


def test_each_communicator_is_a_job_on_its_own_nodes(data, out):
    result = smart("patterns", data / "communication/mixed-4x6", "--out", out)
    nodes = np.loadtxt(out / "workload/alloc.conf", int)
    assert nodes.tolist() == np.arange(24).reshape(2, 12).tolist()
    assert result["workload"]["left_out"] == pytest.approx(1 - 96 * 15360 / result["bytes"], 0.02)
