"""Runs with a rule for a network to learn, and models without a branch."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl

ROUTERS = 4
RANKS_PER_ROUTER = 2
RANKS = ROUTERS * RANKS_PER_ROUTER
LINK_PORTS = (RANKS_PER_ROUTER, RANKS_PER_ROUTER + 1)
ITERATIONS = 200
USUAL_NS = 4000.0
INTERVAL_NS = 1000.0
# How far the rule and the noise move the log of a duration.
EFFECT = 0.1
NOISE = 0.002


def chaotic_run(run: Path, seed: int) -> Path:
    """A rank's duration follows from its last one by the logistic map. The ports tell nothing.

    The map is even, so no duration is correlated with an earlier one.
    """
    random = np.random.default_rng(seed)
    slowdown = np.empty((ITERATIONS, RANKS))
    slowdown[0] = random.uniform(-1, 1, RANKS)
    for iteration in range(1, ITERATIONS):
        slowdown[iteration] = 1 - 2 * slowdown[iteration - 1] ** 2

    return write_run(run, slowdown, congestion(random), random)


def alternating_run(run: Path, seed: int) -> Path:
    """Each rank repeats its duration of three iterations before. The ranks' mean says nothing."""
    random = np.random.default_rng(seed)
    pairs = random.uniform(-1, 1, (3, RANKS // 2))
    slowdown = np.resize(np.hstack([pairs, -pairs]), (ITERATIONS, RANKS))
    return write_run(run, slowdown, congestion(random), random)


def congested_run(run: Path, seed: int) -> Path:
    """A rank is slow if its router's links were congested in the window before.

    Those routers are drawn anew for each window, so the history tells nothing.
    """
    random = np.random.default_rng(seed)
    congested = congestion(random)
    slowdown = np.zeros((ITERATIONS, RANKS))
    slowdown[1:] = np.where(congested[:-1], 1, -1).repeat(RANKS_PER_ROUTER, axis=1)

    return write_run(run, slowdown, congested, random)


def spiking_run(run: Path, seed: int) -> Path:
    """Every fifth iteration is slow on all ranks. The ports tell nothing."""
    random = np.random.default_rng(seed)
    slowdown = np.zeros((ITERATIONS, RANKS))
    slowdown[::5] = 2
    return write_run(run, slowdown, congestion(random), random)


def bursty_run(run: Path, seed: int) -> Path:
    """All ranks are slow after a window in which the whole machine was congested.

    That is drawn anew for each window, so the history tells nothing.
    """
    random = np.random.default_rng(seed)
    congested = (random.random((ITERATIONS, 1)) < 0.2).repeat(ROUTERS, axis=1)
    slowdown = np.zeros((ITERATIONS, RANKS))
    slowdown[1:] = 2 * congested[:-1, :1]
    return write_run(run, slowdown, congested, random)


def congestion(random: np.random.Generator) -> np.ndarray:
    """[window, router]. Always half of them, so the means over a link class tell nothing."""
    half = np.arange(ROUTERS) < ROUTERS // 2
    return random.permuted(np.tile(half, (ITERATIONS, 1)), axis=1)


def write_run(
    run: Path, slowdown: np.ndarray, congested: np.ndarray, random: np.random.Generator
) -> Path:
    """`slowdown` is [iteration, rank], in units of EFFECT, and `congested` is [window, router]."""
    durations = USUAL_NS * np.exp(EFFECT * slowdown + random.normal(0, NOISE, slowdown.shape))
    end_ns = durations.cumsum(axis=0)

    run.mkdir(parents=True)
    ring().write_csv(run / "links.csv")
    marks(end_ns).write_csv(run / "marks.csv")
    samples(end_ns.max(axis=1), congested, random).write_csv(run / "samples.csv")
    return run


def ring() -> pl.DataFrame:
    """Each router has its terminals, and a link to either neighbour."""
    left, right = LINK_PORTS
    rows: list[tuple[object, ...]] = []
    for router in range(ROUTERS):
        for port in range(RANKS_PER_ROUTER):
            rows.append((router, port, "terminal", None, None, router * RANKS_PER_ROUTER + port))
        rows.append((router, left, "global", (router - 1) % ROUTERS, right, None))
        rows.append((router, right, "global", (router + 1) % ROUTERS, left, None))
    columns = "router port kind peer_router peer_port terminal"
    return pl.DataFrame(rows, columns.split(), orient="row")


def marks(end_ns: np.ndarray) -> pl.DataFrame:
    rows = [(rank, iteration, end) for (iteration, rank), end in np.ndenumerate(end_ns)]
    return pl.DataFrame(rows, ["rank", "iteration", "end_ns"], orient="row")


def samples(
    window_end_ns: np.ndarray, congested: np.ndarray, random: np.random.Generator
) -> pl.DataFrame:
    """Only links queue up, so a rank's terminal port does not give the congestion away."""
    rows = []
    for time_ns in np.arange(INTERVAL_NS, window_end_ns[-1], INTERVAL_NS):
        window = np.searchsorted(window_end_ns, time_ns)
        for router, port in np.ndindex(ROUTERS, RANKS_PER_ROUTER + len(LINK_PORTS)):
            queued = 1000 if port in LINK_PORTS and congested[window, router] else 100
            rows.append((router, port, time_ns, queued + random.integers(20)))
    return pl.DataFrame(rows, ["router", "port", "time_ns", "queued_bytes"], orient="row")


def without_branch(model: Path, branch: str, copy: Path) -> Path:
    """A copy of the model in which the head gives that branch no weight."""
    # Without its checksums it is read unchecked, as a model of format 1 is.
    unchecked = shutil.ignore_patterns("commits", "checksums.json")
    path = shutil.copytree(model, copy, ignore=unchecked) / "model.safetensors"
    content = bytearray(path.read_bytes())

    # The file is the header's length, a header in JSON, and the tensors' bytes.
    header_end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:header_end])
    names = [name for name in header if name.startswith(f"head.{branch}.")]
    assert names, f"{model} has no branch {branch}"

    for name in names:
        start, end = header[name]["data_offsets"]
        content[header_end + start : header_end + end] = bytes(end - start)
    path.write_bytes(content)
    return copy
