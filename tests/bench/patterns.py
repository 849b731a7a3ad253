"""The pattern search with and without its guide, on mixtures that the guide has not seen."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from harness import command, smart
from measure import header, measure, row
from mixtures import (
    KINDS,
    Pattern,
    draw,
    edges,
    is_right,
    matrix,
    mixture,
    noise,
    world,
    write_edges,
)

RANKS = (24, 36, 45, 64, 100, 128, 210, 256)


def search(folder: Path, volumes: np.ndarray, guide: str) -> Any:
    path = write_edges(folder / "edges.csv", volumes)
    options = ["--guide", guide, "--threads", 1]
    return smart("patterns", path, *options, env={"XDG_CACHE_HOME": str(folder)})


def likely(result: Any) -> set[str]:
    return {belief["kind"] for belief in result["guide"] if belief["probability"] > 0.5}


def mixtures(folder: Path, seeds: range) -> None:
    cases = [mixture(seed, RANKS[seed % len(RANKS)]) for seed in seeds]
    start = time.perf_counter()
    for ranks in RANKS:
        search(folder, np.zeros((ranks, ranks)), "on")
    training = (time.perf_counter() - start) / len(RANKS)
    header("Guide", "Right, %", "Nodes, mean", "Search, mean ms", "Training for a rank count, s")
    for guide in "off", "on":
        results = [search(folder, volumes, guide) for _, volumes in cases]
        right = mean(
            is_right(answer["patterns"], truth, answer["ranks"])
            for answer, (truth, _) in zip(results, cases)
        )
        nodes, seconds = (mean(answer[key] for answer in results) for key in ("nodes", "seconds"))
        row(
            guide,
            f"{100 * right:.1f}",
            f"{nodes:.0f}",
            f"{1000 * seconds:.1f}",
            f"{training:.0f}" * (guide == "on"),
        )
    scores, factors = [], []
    for at, kind in enumerate(KINDS):
        scales = [
            max((p["volumes"][0][1] for p in truth if p["kind"] == kind), default=0)
            for truth, _ in cases
        ]
        has, said = np.array(scales) > 0, np.array([kind in likely(answer) for answer in results])
        scores.append(f"{2 * (has & said).sum() / (has.sum() + said.sum()):.3f}")
        ratios = (
            answer["guide"][at]["scale"] / scale for answer, scale in zip(results, scales) if scale
        )
        factors.append(f"{median(max(ratio, 1 / ratio) for ratio in ratios):.2f}")
    header("", *KINDS)
    row("F1", *scores)
    row("Scale, median factor off", *factors)


def paper(folder: Path) -> None:
    """Broadcast, reduce and a five-point stencil: alone, with noise, and together."""
    random, kinds = np.random.default_rng(0), ("broadcast", "reduce", "stencil")

    def pattern(kind: str) -> Pattern:
        drawn = (draw(random, 256, "broadcast") or {}) | {"kind": kind, "groups": world(256)}
        return drawn | {
            "root": int(random.integers(256)),
            "dims": [16, 16],
            "periodic": [False] * 2,
        }

    header("256 ranks", "Matrices", "The guide names exactly the kinds", "The search is right")
    singles = [[pattern(kinds[at % 3])] for at in range(50)]
    triples = [[pattern(kind) for kind in kinds] for _ in range(50)]
    for name, cases, is_noisy in [
        ("One pattern", singles, False),
        ("One pattern and noise", singles, True),
        ("All three and noise", triples, True),
    ]:
        named = right = 0
        for truth in cases:
            result = search(folder, matrix(truth, 256) + is_noisy * noise(random, 256, truth), "on")
            named += likely(result) == {pattern["kind"] for pattern in truth}
            right += is_right(result["patterns"], truth, 256)
        row(name, len(cases), named, right)


def large(folder: Path) -> None:
    ranks, lines = 16384, ["source,destination,bytes"]
    truth: list[Pattern] = [
        {"kind": "stencil", "dims": [32, 32, 16], "periodic": [True] * 3, "root": None},
        {"kind": "broadcast", "root": 5},
        {"kind": "reduce", "root": 77},
    ]
    for pattern, volume in zip(truth, (4096, 512, 64)):
        lines += [
            f"{a},{b},{volume}" for _, a, b in edges(pattern | {"groups": world(ranks)}, ranks)
        ]
    (folder / "large.csv").write_text("\n".join(lines))
    cost = measure(command("patterns", folder / "large.csv", "--json"))
    found = json.loads(cost.output)["patterns"]
    assert len(found) == 3 and all(
        pattern.items() <= other.items() for pattern, other in zip(truth, found)
    )
    header("Work", "Seconds", "Peak MB")
    row(
        "A stencil, a broadcast and a reduce on 16,384 ranks",
        f"{cost.seconds:.2f}",
        f"{cost.megabytes:.0f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[100_000, 101_000], metavar=("FROM", "TO")
    )
    with tempfile.TemporaryDirectory() as scratch:
        mixtures(Path(scratch), range(*parser.parse_args().seeds))
        paper(Path(scratch))
        large(Path(scratch))
