"""What checksums cost: this build beside that of commit dfb1af1, which has none."""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from dataset import tile
from harness import BINARY, sets
from measure import header, measure, row

REPEATS = 7


def side_by_side(binaries: list[str], work: Path) -> None:
    run = tile(work / "log", 50)
    builds: list[list[float]] = [[], []]
    trainings: list[list[float]] = [[], []]
    dataset, model = work / "out/dataset", work / "out/model"
    for _ in range(REPEATS):
        for side, binary in enumerate(binaries):
            builds[side].append(measure([binary, "dataset", run, "--out", dataset]).seconds)
            train = [binary, "train", dataset, "--job", 0, "--out", model]
            trainings[side].append(measure([*train, *sets("model.kind=ridge")]).seconds)
            shutil.rmtree(work / "out")

    header("On the 1.07 GB log", "dfb1af1, s", "This build, s", "Ratio")
    for name, seconds in ("Building the dataset", builds), ("Training `ridge`", trainings):
        before, after = map(statistics.median, seconds)
        row(name, f"{before:.2f}", f"{after:.2f}", f"{after / before:.2f}")


if __name__ == "__main__":
    if released := os.environ.get("SMART_RELEASED"):
        with tempfile.TemporaryDirectory() as scratch:
            side_by_side([released, BINARY], Path(scratch))
    else:
        print("\nThe cost of checksums is skipped: set SMART_RELEASED to the binary of dfb1af1.")
