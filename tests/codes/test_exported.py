"""Real CODES, unchanged, plays the workloads that `smart patterns` writes."""

import re
import shutil

import numpy as np
import pytest
from harness import smart
from simulator import prepare
from test_messages import edges, grid

SENT = re.compile(r"^\s*Total bytes sent (\d+)", re.M)
OTHERS = [rank for rank in range(24) if rank != 5]
RECORDS = {
    "milc": [(*edge, "p2p") for edge in grid(4, 6, (80000, 10), (80000, 10))],
    "spread": [(5, rank, 40000, 10, "bcast") for rank in OTHERS],
    "incast": [(rank, 5, 40000, 10, "reduce") for rank in OTHERS],
    "allreduce": [(a, b, 80, 10, "allreduce") for a, b in np.ndindex(24, 24) if a != b],
}


@pytest.mark.parametrize("skeleton", RECORDS)
def test_codes_sends_the_bytes_that_were_recorded(simulator, run, out, tmp_path, skeleton):
    record = edges(tmp_path / "e.csv", RECORDS[skeleton], "source,destination,bytes,count,kind")
    found = smart("patterns", record, "--out", out)
    assert (found["workload"]["skeleton"], found["workload"]["left_out"]) == (skeleton, 0)
    shutil.copytree(out / "workload", prepare(run, "pair", {}), dirs_exist_ok=True)
    text = (simulator.simulate(run, None) / "out.txt").read_text()
    assert text.count("finished at") == 24
    # An all-reduce takes a tree, and not a message for each pair.
    if skeleton != "allreduce":
        assert int(SENT.findall(text)[-1]) == pytest.approx(found["bytes"], rel=0.01)
