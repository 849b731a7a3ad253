"""Small made-up runs in each of the input formats, and their windows by brute force."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl

INTERVAL = 1000.0
LOG_HEADER = "router-id time-stamp port-id qos-level bw-consumed qos-status qos-data busy-time"
STATS = ("mean", "min", "max", "q25", "q75", "last")


@dataclass
class Dragonfly:
    """A machine in which each router has one link to each of two other groups at least."""

    groups: int = 3
    size: int = 2
    terminals: int = 2
    parallel: int = 1
    slots: int = 2

    @property
    def routers(self) -> int:
        return self.groups * self.size

    @property
    def radix(self) -> int:
        return (self.size - 1) * self.parallel + 2 + self.terminals

    def write(self, run: Path, params: str = "", blocks: str = "") -> None:
        run.mkdir(parents=True, exist_ok=True)
        local = [(a, b, 0) for a, b in permutations(range(self.size), 2)] * self.parallel
        steps = (self.size, -self.size)
        far = [(a, (a + step) % self.routers) for a in range(self.routers) for step in steps]
        np.array(local, "<i4").tofile(run / "net-intra")
        np.array(far, "<i4").tofile(run / "net-inter")
        (run / "network.conf").write_text(f"""LPGROUPS {{ MODELNET_GRP {{
            repetitions="{self.routers}"; nw-lp="{self.slots}"; dir-nw-lp="{self.slots}";
            modelnet_dragonfly_dally="{self.terminals}"; modelnet_dragonfly_dally_router="1"; }} }}
            PARAMS {{ num_groups="{self.groups}"; num_routers="{self.size}";
            num_global_channels="2"; num_cns_per_router="{self.terminals}";
            num_parallel_switch_conns="{self.parallel}";
            intra-group-connections="/gone/net-intra"; inter-group-connections="/gone/net-inter";
            {params} }}
            {blocks}""")


def ends(seed: int, iterations: int, ranks: int = 4, mean: float = 3 * INTERVAL) -> np.ndarray:
    """[iteration, rank]. Every fifth iteration is shorter than the sampling interval."""
    random = np.random.default_rng(seed)
    durations = mean * random.uniform(0.7, 1.3, iterations)
    durations[4::5] *= 0.2
    return (durations.cumsum()[:, None] + random.uniform(0, 20, (iterations, ranks))).round(3)


def marks(end_ns: np.ndarray, job: int = 0, word: str = "ITERATION ") -> list[str]:
    return [
        f"{word}{iteration} node {rank} job {job} rank {rank} time {end:f}\n"
        for (iteration, rank), end in np.ndenumerate(end_ns)
    ]


def counters(seed: int, machine: Dragonfly, until: float) -> np.ndarray:
    """[tick, router, port, counter]: busy time and traffic, at INTERVAL, 2 INTERVAL and so on."""
    shape = (int(until / INTERVAL) + 1, machine.routers, machine.radix, 2)
    return np.random.default_rng(seed).integers(0, 1000, shape).astype(float)


def records(values: np.ndarray, first: int = 1) -> Iterator[bytes]:
    radix = values.shape[2]
    for tick, routers in enumerate(values, first):
        for router, ports in enumerate(routers):
            head = struct.pack("<24xd8xiiQ64x", tick * INTERVAL, 72 + 32 * radix, 3, router)
            busy, traffic = ports[:, 0].astype("<f8"), ports[:, 1].astype("<i8")
            yield head + busy.tobytes() + traffic.tobytes() + bytes(16 * radix)


def log_rows(values: np.ndarray) -> list[str]:
    """The authors' log, each line after its line end."""
    return [f"\n {LOG_HEADER} vc-occupancy downstream-credits"] + [
        f"\n {router} {(tick + 1) * INTERVAL:f} {port} 0 {traffic / 10:f} 1 {traffic:.0f} {busy:f}"
        f" 0:{busy:.0f}:0:0 7:7:7:{traffic:.0f}"
        for tick, routers in enumerate(values.tolist())
        for router, ports in enumerate(routers)
        for port, (busy, traffic) in enumerate(ports)
    ]


def write_run(run: Path, form: str = "log", iterations: int = 30, seed: int = 0) -> Path:
    """A run of one job, with samples as `log` or `binary`, or with `none`."""
    machine, end_ns = Dragonfly(), ends(seed, iterations)
    machine.write(run)
    (run / "iteration-logs").write_text("".join(marks(end_ns)))
    values = counters(seed, machine, end_ns.max())
    if form == "log":
        (run / "router-bw-tracker-0").write_text("".join(log_rows(values)))
    elif form == "binary":
        (run / "ross-stats-analysis-lps.bin").write_bytes(b"".join(records(values)))
    return run


def fat_tree(run: Path, iterations: int = 60) -> dict[str, pl.DataFrame]:
    """Four leaves with two nodes each under two spines, sampled by clocks that jitter."""
    run.mkdir(parents=True)
    links: list[tuple[object, ...]] = []
    for leaf in range(4):
        links += [(leaf, port, "terminal", None, None, 2 * leaf + port) for port in range(2)]
        for spine in range(2):
            links.append((leaf, 8 + spine, "global", 10 + spine, leaf, None))
            links.append((10 + spine, leaf, "global", leaf, 8 + spine, None))
    end_ns, random = ends(1, iterations), np.random.default_rng(1)
    samples = [
        (router, port, tick * INTERVAL + random.integers(50), random.normal(), random.integers(9))
        for tick in range(1, int(end_ns.max() / INTERVAL) + 2)
        for router, port, *_ in links
    ]
    rows = [(rank, i, end, 7 - rank) for (i, rank), end in np.ndenumerate(end_ns)]
    link_columns = "router port kind peer_router peer_port terminal"
    return {
        "links": pl.DataFrame(links, link_columns.split(), orient="row"),
        "samples": pl.DataFrame(samples, "router port time_ns drift drops".split(), orient="row"),
        "marks": pl.DataFrame(rows, "rank iteration end_ns terminal".split(), orient="row"),
    }


def brute_force(end_ns: np.ndarray, samples: Iterable[tuple[float, float]]) -> np.ndarray:
    """[iteration, 1 + stat] of one port and counter, from its (time, value) pairs."""
    known, bounds = sorted([(0.0, 0.0), *samples]), [0.0, *end_ns.max(axis=1)]
    rows = []
    for start, end in zip(bounds, bounds[1:]):
        inside = [value for time, value in known if start < time <= end]
        recent = [value for time, value in known if end - 1.5 * INTERVAL <= time <= end]
        w = np.array(inside or recent[-1:] or [np.nan])
        rows.append([len(inside), w.mean(), w.min(), w.max(), *np.quantile(w, [0.25, 0.75]), w[-1]])
    return np.array(rows)


def stored(windows: pl.DataFrame, router: int, port: int, counter: str) -> np.ndarray:
    """The same from the windows table."""
    columns = ["samples", *(f"{counter}_{stat}" for stat in STATS)]
    return windows.filter(router=router, port=port).select(columns).to_numpy()
