"""The time of `smart aggregate`. lpaggreg cannot be built from a package, so it is no peer here."""

import json
import tempfile
from pathlib import Path

import numpy as np
import traces
from harness import command
from measure import codes, header, measure, row

GRID = ["--p", ",".join(str(n / 16) for n in range(17))]


def synthetic(path: Path) -> Path:
    """33 groups of 8 leaves. Each group changes its mix of 4 states a few times, under noise."""
    random, lines = np.random.default_rng(0), ["leaf,slice,state,value"]
    for group in range(33):
        mixes = random.dirichlet(np.ones(4), 5)[np.sort(random.integers(5, size=100))]
        values = mixes * random.uniform(0.7, 1.3, (8, 100, 4))
        lines += [f"root/g{group}/r{r},{t},s{x},{v:f}" for (r, t, x), v in np.ndenumerate(values)]
    path.write_text("\n".join(lines))
    return path


def timed(name: str, *args: object, runs: int = 5) -> None:
    """On one thread, the time of solving is CPU time."""
    costs = [measure(command("aggregate", *args, "--json")) for _ in range(runs)]
    cost = sorted(costs, key=lambda own: own.seconds)[runs // 2]
    solving = json.loads(cost.output[: cost.output.index(',"tradeoffs"')] + "}")["seconds"]
    count = cost.output.count('"parts"')
    row(name, count, f"{solving:.3f}", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")


if __name__ == "__main__":
    qr, one = codes().parent / "aggregation/traces/starvz_qr", ["--threads", 1]
    header("Work", "Trade-offs", "Solving, s", "Whole command, s", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        timed("`starvz_qr`, 200 slices, one thread", qr, "--slices", 200, *GRID, *one)
        timed(
            "33 × 8 leaves, 100 slices, 4 states, one thread",
            synthetic(Path(scratch, "m")),
            *GRID,
            *one,
        )
        timed(
            "`starvz_qr`, 1,000 slices, threshold 0.001",
            qr,
            "--slices",
            1000,
            "--threshold",
            0.001,
            runs=1,
        )
        for tasks in 4000, 40000:
            trace = traces.cluster(Path(scratch, "t"), tasks=tasks)
            timed(f"A trace of {trace.stat().st_size / 1e6:.0f} MB", trace, "--p", 0.5, runs=3)
