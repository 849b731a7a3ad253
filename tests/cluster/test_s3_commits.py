"""Commits to a real S3 server whose replies go wrong."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import simulated as sim
from harness import attempt, sets, smart

CONFLICT = b"<Error><Code>ConditionalRequestConflict</Code></Error>"


class Relay(BaseHTTPRequestHandler):
    """Spoils the first requests for the second commit's record, as `server.faults` says."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        faults, fault = self.server.faults, None
        if faults and self.path.endswith("00000002.json") and self.command == faults[0][0]:
            fault = faults.pop(0)[1]
        if fault in (404, 409, 403):
            return self.answer(fault, [], CONFLICT * (fault == 409))
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault == "denied":
            self.answer(403, [], b"")
        elif fault != "lost":
            self.answer(reply.status, reply.getheaders(), content)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers or [("Content-Length", len(content))]:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


FAULTS = {
    "conflicts": [("PUT", 409)] * 2,
    "lost": [("PUT", "lost")] * 3,
    "lost-and-unseen": [("PUT", "lost"), ("GET", 404)],
    "never-confirmed": [("PUT", "denied"), *[("GET", 403)] * 7],
}


@pytest.mark.parametrize("kind", ["dataset", "model"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_commit_is_kept_whatever_happens_to_its_reply(minio, run, out, kind, name):
    url = f"s3://lab/commits/{kind}-{name}"
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.upstream, proxy.faults = minio.address, []
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        env = minio.env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}"}
        for iterations, faults in (60, []), (80, list(FAULTS[name])):
            proxy.faults = faults
            words = ["dataset", sim.write_run(run, "none", iterations)]
            if kind == "model":
                smart(*words, "--out", out)
                words = ["train", out, *sets("model.kind=ridge")]
            done = attempt(*words, "--out", url, env=env)
        proxy.shutdown()
    assert not faults and "another writer" not in done.stderr, done.stderr
    assert done.returncode == (name == "never-confirmed"), done.stderr
    found = smart("info", url, env=minio.env)
    assert (found["provenance"]["dataset_version"] if kind == "model" else found["version"]) == 2
    smart(*words, "--out", url, env=minio.env)
    smart("info", url, "--verify", env=minio.env)
