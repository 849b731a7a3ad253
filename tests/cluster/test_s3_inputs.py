"""Inputs on a real S3 server, behind a proxy that counts bytes and can fail."""

import http.client
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
import simulated as sim
from harness import refusal, same_tables, smart


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        if proxy.is_down(self.path, self.headers.get("Range", "")):
            return self.send_error(503)
        upstream = http.client.HTTPConnection(proxy.upstream)
        upstream.request("GET", self.path, headers=dict(self.headers))
        answer = upstream.getresponse()
        body = answer.read()
        upstream.close()
        with proxy.lock:
            proxy.sent[self.path] += len(body)
            proxy.largest = max(proxy.largest, len(body))
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def proxy(minio):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    server.upstream, server.lock = minio.address, threading.Lock()
    server.sent, server.largest = Counter(), 0
    server.is_down = lambda path, span: False
    server.env = minio.env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="module")
def tables(minio, tmp_path_factory):
    """A run with about 6 MB of samples, which is also at s3://lab/inputs/tables."""
    run = tmp_path_factory.mktemp("inputs") / "tables"
    frames, random = sim.fat_tree(run, 600), np.random.default_rng(0)
    noise = {f"noise{n}": random.random(len(frames["samples"])) for n in range(20)}
    frames["samples"] = frames["samples"].hstack(pl.DataFrame(noise))
    for name, frame in frames.items():
        frame.write_parquet(run / f"my-{name}.parquet", row_group_size=10_000)
        minio.request(f"lab/inputs/tables/my-{name}.parquet", "-T", run / f"my-{name}.parquet")
    return run


def test_parquet_is_fetched_once_and_by_ranges(proxy, tables, out, tmp_path):
    smart("dataset", "s3://lab/inputs/tables", "--out", out, env=proxy.env)
    size = (tables / "my-samples.parquet").stat().st_size
    assert size <= proxy.sent["/lab/inputs/tables/my-samples.parquet"] < 1.02 * size
    assert proxy.largest < size / 4
    smart("dataset", tables, "--out", tmp_path / "local")
    assert same_tables(out, tmp_path / "local")


def test_an_outage_within_a_table_is_status_1(proxy, tables, out):
    proxy.is_down = lambda path, span: span.startswith(f"bytes={3 << 20}-")
    error = refusal("dataset", "s3://lab/inputs/tables", "--out", out, status=1, env=proxy.env)
    assert "my-samples.parquet: cannot be fetched" in error
    assert not (out / "manifest.json").exists()


def test_a_missing_bucket_is_status_1_and_a_missing_run_status_2(minio, out):
    assert "does not exist" in refusal("patterns", "s3://absent/a/e.csv", status=1, env=minio.env)
    assert "no iteration marks" in refusal("dataset", "s3://lab/no", "--out", out, env=minio.env)
