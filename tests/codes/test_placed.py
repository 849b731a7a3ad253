"""The allocation that `smart place` finds, on real CODES."""

import shutil

import numpy as np
import placed
from cases import PAYLOAD, Case, seeded
from harness import smart


def test_the_best_allocation_beats_the_contiguous_one(simulator, placements, tmp_path, out):
    contiguous = placed.copy_inputs(placements / "runs/run-000", tmp_path / "contiguous")
    words = ["--past", placements / "runs", "--traffic", placed.traffic(placements)]
    found = smart("place", contiguous, *words, "--search", "--out", out)
    best = shutil.copytree(contiguous, tmp_path / "best")
    shutil.copyfile(out / "alloc-1.conf", best / "alloc.conf")
    paces = []
    for folder, predicted in (contiguous, found["cases"][0]), (best, found["best"][0]):
        for seed in 1, 2, 3:
            run = shutil.copytree(folder, tmp_path / "runs" / folder.name / str(seed))
            assert Case(simulator, run, [PAYLOAD, *seeded(seed)]).start(run).wait() == 0
        jobs = smart("compare", run.parent, "--by", "routing")["groups"]
        simulated = {group["workload"]: group["pace_ns"] for group in jobs}
        paces.append([simulated[job] for job in placed.JOBS])
        promised = [job["pace_ns"] for job in predicted["jobs"]]
        print(f"\n| {folder.name} | {np.round(promised) / 1e6} | {np.round(paces[-1]) / 1e6} |")
    assert np.prod(paces[1]) < np.prod(paces[0])
