"""Communication matrices with known patterns. This shares nothing with the product's generators."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

Pattern = dict[str, Any]
KINDS = "all_to_all broadcast reduce stencil sweep shift transpose butterfly".split()


def edges(pattern: Pattern, size: int) -> list[tuple[int, int, int]]:
    """(strand, sender, receiver) within one group. Fields are those of the product's JSON."""
    kind, dims, members = pattern["kind"], pattern.get("dims"), range(size)
    root = (pattern.get("root") or 0) // pattern["groups"]["stride"]
    if kind == "all_to_all":
        found = [(0, a, b) for a in members for b in members]
    elif kind in ("broadcast", "reduce"):
        found = [(0, root, a) if kind == "broadcast" else (0, a, root) for a in members]
    elif kind == "shift":
        inside = (a for a in members if pattern["periodic"][0] or 0 <= a + pattern["offset"] < size)
        found = [(0, a, (a + pattern["offset"]) % size) for a in inside]
    elif kind == "butterfly":
        stages = range(size.bit_length() - 1)
        found = [(bit * (size > 16), a, a ^ 1 << bit) for a in members for bit in stages]
    elif kind == "transpose":
        found = [(0, int(a), b) for b, a in enumerate(np.arange(size).reshape(dims).T.ravel())]
    else:
        found = on_grid(pattern, root)
    return sorted({edge for edge in found if edge[1] != edge[2]})


def on_grid(pattern: Pattern, root: int) -> list[tuple[int, int, int]]:
    dims, found = np.array(pattern["dims"]), []
    places = np.array(list(product(*map(range, dims))))
    for step in map(np.array, product((-1, 0, 1), repeat=len(dims))):
        if abs(step).sum() > 1 and not pattern.get("diagonals"):
            continue
        if pattern["kind"] == "sweep" and (step * np.where(places[root], -1, 1) < 0).any():
            continue
        targets = np.where(pattern["periodic"], (places + step) % dims, places + step)
        inside = ((targets >= 0) & (targets < dims)).all(1)
        strand = int(abs(step) @ 2 ** np.arange(len(dims)))
        receivers = np.ravel_multi_index(tuple(targets[inside].T), tuple(dims))
        found += [(strand, int(a), int(b)) for a, b in zip(np.flatnonzero(inside), receivers)]
    return found


def world(ranks: int) -> dict[str, int]:
    return {"count": 1, "size": ranks, "stride": 1}


def matrix(patterns: list[Pattern], ranks: int) -> np.ndarray:
    total = np.zeros((ranks, ranks))
    for pattern in patterns:
        count, size, stride = (pattern["groups"][key] for key in ("count", "size", "stride"))
        grid = np.arange(ranks).reshape((count, size) if stride == 1 else (size, count))
        strands, senders, receivers = np.array(edges(pattern, size)).T
        scales = np.array([usual for _, usual, _ in pattern["volumes"]])
        volumes = scales[np.unique(strands, return_inverse=True)[1] % len(scales)]
        for group in grid if stride == 1 else grid.T:
            total[group[senders], group[receivers]] += volumes
    return total


def draw(random: np.random.Generator, ranks: int, kind: str) -> Pattern | None:
    """A quarter are on sub-communicators. None if the kind does not fit the ranks."""
    sizes = [size for size in range(6, ranks) if ranks % size == 0]
    size = int(random.choice(sizes)) if sizes and random.random() < 0.25 else ranks
    stride = int(random.choice([1, ranks // size]))
    pattern: Pattern = {
        "kind": kind,
        "groups": {"count": ranks // size, "size": size, "stride": stride},
    }
    pattern["volumes"] = [[round(2 ** random.uniform(9, 19))] * 3]
    axes = {
        "stencil": int(random.integers(1, 5)),
        "sweep": int(random.integers(2, 4)),
        "transpose": 2,
    }
    if kind in axes:
        dims: list[int] = []
        for _ in range(axes[kind] - 1):
            rest = size // prod(dims)
            if not (extents := [n for n in range(2, rest) if rest % n == 0]):
                return None
            dims.append(int(random.choice(extents)))
        pattern["dims"] = dims = [*dims, size // prod(dims)]
        pattern["periodic"] = [kind == "stencil" and n > 2 and random.random() < 0.5 for n in dims]
        pattern["diagonals"] = kind == "stencil" and len(dims) > 1 and random.random() < 0.25
        if kind == "sweep":
            corner = tuple(int(random.choice([0, n - 1])) for n in dims)
            pattern["root"] = stride * int(np.ravel_multi_index(corner, dims))
    if kind in ("broadcast", "reduce"):
        pattern["root"] = stride * int(random.integers(size))
    if kind == "shift":
        pattern |= {"offset": int(random.integers(1, size)), "periodic": [True]}
    return None if kind == "butterfly" and size & size - 1 else pattern


def mixture(seed: int, ranks: int) -> tuple[list[Pattern], np.ndarray]:
    """One to four patterns, and their matrix with noise."""
    random, patterns = np.random.default_rng(seed), list[Pattern]()
    count = random.integers(1, 5)
    while len(patterns) < count:
        patterns += filter(None, [draw(random, ranks, str(random.choice(KINDS)))])
    return patterns, matrix(patterns, ranks) + noise(random, ranks, patterns)


def noise(random: np.random.Generator, ranks: int, patterns: list[Pattern]) -> np.ndarray:
    """On one pair for each rank, up to a fifth of the smallest pattern's volume."""
    total, most = np.zeros((ranks, ranks)), min(own["volumes"][0][1] for own in patterns) // 5
    total[tuple(random.integers(ranks, size=(2, ranks)))] = random.integers(1, most, ranks)
    return total


def is_right(found: list[Pattern], truth: list[Pattern], ranks: int) -> bool:
    """Whether the description is no longer than the truth, and gives its matrix."""
    return len(found) <= len(truth) and np.allclose(
        matrix(found, ranks), matrix(truth, ranks), rtol=1e-9
    )


def write_edges(path: Path, volumes: np.ndarray) -> Path:
    """The last line gives the number of ranks."""
    rows = [f"{a},{b},{volumes[a, b]:.12g}" for a, b in zip(*volumes.nonzero())]
    path.write_text("\n".join(["source,destination,bytes", *rows, f"0,{len(volumes) - 1},0"]))
    return path
