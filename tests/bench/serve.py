"""A forecast's round trip, beside that of CODES's own server if CODES_SOURCE names its source."""

import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from director import STOCK_TRAINABLE, Server, request, serving, serving_stock
from measure import header, row

SIZES = [(72, 18), (72, 1000), (1056, 18), (1056, 1000), (1056, 10_000)]
# The stock server trains one ridge for each client, and is slow at it.
MOST_TRAINED = 100_000
REQUESTS = 2112


def fill(server: Server, clients: int, records: int) -> None:
    """Two jobs, whose nodes keep step."""
    random = np.random.default_rng(0)
    for job, pace_ns in enumerate((3e6, 7e6)):
        durations_ns = pace_ns * random.uniform(0.9, 1.1, records)
        payload = " ".join(f"{ns:f}" for ns in durations_ns)
        for node in range(job, clients, 2):
            server.call("send-records", node, records, payload=payload)


def round_trip_ms(server: Server, sent: bytes) -> float:
    start = time.perf_counter()
    reply = server.send(sent)
    assert reply["status"] == "done", reply
    return 1e3 * (time.perf_counter() - start)


def peak_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def compare(clients: int, records: int, source: str | None) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {"smart": stack.enter_context(serving(folder))}
        if source:
            servers["Stock, untrained"] = stack.enter_context(serving_stock(Path(source), {}))
        if source and clients * records <= MOST_TRAINED:
            trainable = serving_stock(Path(source), STOCK_TRAINABLE)
            servers["Stock, trained"] = stack.enter_context(trainable)
        for name, server in servers.items():
            fill(server, clients, records)
            if name == "Stock, trained":
                server.call("train-model", "all")

        # The servers take turns, so that a busy moment of the machine costs all the same.
        sent = [request("inference", at % clients, 1) for at in range(REQUESTS)]
        times = np.array([[round_trip_ms(each, one) for each in servers.values()] for one in sent])
        for (name, server), ms in zip(servers.items(), times.T):
            figures = np.median(ms), np.percentile(ms, 99), ms[0]
            cells = [f"{figure:.2f}" for figure in figures]
            row(f"{clients:,} × {records:,}", name, *cells, f"{peak_megabytes(server):.0f}")


if __name__ == "__main__":
    header("Clients × records", "Server", "Median, ms", "99 %", "First", "Peak MB")
    for size in SIZES:
        compare(*size, os.environ.get("CODES_SOURCE"))
