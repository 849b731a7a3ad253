"""Inputs, datasets and models on a real S3 server."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest
from conftest import lacking
from harness import attempt, refusal, sets, smart

KEY, SECRET = "testkey", "testsecret"


@pytest.fixture(scope="module")
def s3(tmp_path_factory, example):
    """The variables for a MinIO on loopback, whose bucket `lab` holds the example twice."""
    if not shutil.which("minio"):
        lacking("put minio (conda-forge: minio-server) on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    quiet = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    server = subprocess.Popen(
        ["minio", "server", "--quiet", "--address", address, tmp_path_factory.mktemp("minio")],
        env=os.environ | quiet | {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET},
    )
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(300):
            try:
                opener.open(f"http://{address}/minio/health/cluster").close()
                break
            except OSError:
                time.sleep(0.1)
        put = ["curl", "-fsS", "--noproxy", "*", "--retry", "5", "-u", f"{KEY}:{SECRET}"]
        put += [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        subprocess.run([*put, "-X", "PUT", f"http://{address}/lab"], check=True)
        for path in (path for path in example.rglob("*") if path.is_file()):
            name = str(path.relative_to(example)).replace("=", "%3D")
            for run in "example", "other":
                subprocess.run(
                    [*put, "-T", path, f"http://{address}/lab/runs/{run}/{name}"], check=True
                )
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "NO_PROXY": "127.0.0.1",
        }
    finally:
        server.terminate()
        server.wait()


def test_a_run_on_s3_gives_a_model_on_s3_like_a_local_one(s3, example, example_dataset, out):
    build = ["dataset", "s3://lab/runs/*", "--out", "s3://lab/dataset"]
    built = smart(*build, processes=2, env=s3)["runs"]
    assert [(run["name"], run["computed"]) for run in built] == [("example", 719), ("other", 719)]
    assert {run["outcome"] for run in smart(*build, "--prune", env=s3)["runs"]} == {"unchanged"}
    train = ["--job", 1, "--run", "example", *sets("model.kind=gnn", "train.epochs=1"), "--out"]
    remote = smart("train", "s3://lab/dataset", *train, "s3://lab/model", env=s3)
    assert remote["test"] == smart("train", example_dataset, *train, out)["test"]
    forecast = smart("predict", "s3://lab/model", "s3://lab/runs/other", env=s3)
    assert forecast["predicted_ns"] == smart("predict", out, example)["predicted_ns"]


def test_a_wrong_secret_or_bucket_is_an_error_that_shows_no_secret(s3, example):
    wrong = s3 | {"AWS_SECRET_ACCESS_KEY": "wrongsecret"}
    done = attempt("dataset", example, "--out", "s3://lab/denied", env=wrong)
    assert done.returncode == 1 and "s3://lab/denied" in done.stderr
    assert "wrongsecret" not in done.stderr
    assert "s3://absent/x" in refusal(
        "dataset", example, "--out", "s3://absent/x", status=1, env=s3
    )
