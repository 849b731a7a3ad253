"""Credentials and odd keys, on a mock that stands for both S3 and the metadata service."""

import json
import os
import ssl
import subprocess
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import simulated as sim
from harness import command, same_tables, smart
from mock_server import Reply, serving

DATE = "2026-01-01T00:00:00.000Z"


class Bucket:
    """It may be read by whoever signs with `key`, or by all."""

    def __init__(self, run):
        self.objects = {f"runs/a/{path.name}": path.read_bytes() for path in run.iterdir()}
        self.key, self.role = None, None

    def __call__(self, request):
        url = urlsplit(request.path)
        if url.path.startswith("/latest/"):
            role = {"AccessKeyId": self.role, "SecretAccessKey": "role-secret", "Token": "token"}
            body = json.dumps(role | {"Expiration": "2099-01-01T00:00:00Z"})
            body = body if url.path.endswith("/name") else "name"
            return Reply(body.encode()) if self.role else Reply(status=404)
        if self.key and f"Credential={self.key}/" not in request.headers.get("Authorization", ""):
            return Reply(b"<Error><Code>AccessDenied</Code></Error>", 403)
        if "list-type" in (query := parse_qs(url.query)):
            return self.listing(query.get("prefix", [""])[0])
        if (content := self.objects.get(unquote(url.path).removeprefix("/lab/"))) is None:
            return Reply(b"<Error><Code>NoSuchKey</Code></Error>", 404)
        if not (wanted := request.headers["Range"]):
            return Reply(content)
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        last = min(last, len(content) - 1)
        place = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return Reply(content[first : last + 1], 206, place)

    def listing(self, prefix):
        entries = (
            f"<Contents><Key>{key}</Key><LastModified>{DATE}</LastModified>"
            f"<Size>{len(content)}</Size></Contents>"
            for key, content in sorted(self.objects.items())
            if key.startswith(prefix)
        )
        return Reply(f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode())


@pytest.fixture
def bucket(run):
    return Bucket(sim.write_run(run))


@pytest.fixture
def build(bucket, out, tmp_path):
    def call(source="s3://lab/runs/a", **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        env |= {"AWS_ENDPOINT_URL": url, "AWS_METADATA_ENDPOINT": url, "AWS_ALLOW_HTTP": "true"}
        env |= {"HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"} | variables
        full = command("dataset", source, "--out", out)
        return subprocess.run(full, env=env, capture_output=True, text=True, timeout=30)

    with serving(bucket) as url:
        yield call


@pytest.mark.parametrize("source", ["s3://lab/runs/a", "s3://lab/runs/*", "s3://lab/runs"])
def test_a_public_bucket_with_markers_and_odd_keys(bucket, build, run, out, tmp_path, source):
    markers = ["runs/", "runs/a/", "runs/a/lp-io/", "runs/a/iteration-logs.d/", "runs/a//"]
    bucket.objects |= dict.fromkeys(markers, b"") | {"elsewhere//notes.txt": b"notes"}
    done = build(source)
    assert done.returncode == 0, done.stderr
    smart("dataset", run, "--out", tmp_path / "local")
    assert same_tables(out, tmp_path / "local")


@pytest.mark.parametrize("source", ["s3://lab/runs/a", "s3://lab/runs/*", "s3://lab/runs"])
@pytest.mark.parametrize("key", ["runs/a/logs//pe=1.txt", "runs/a//pe=1.txt", "runs/a/./pe=1.txt"])
def test_a_run_is_not_read_without_a_key_that_cannot_be_requested(bucket, build, out, source, key):
    bucket.objects[key] = b"ITERATION 0 node 9 job 1 rank 0 time 1.0\n"
    done = build(source)
    assert done.returncode == 2 and f"s3://lab/{key}: " in done.stderr, done.stderr
    assert not (out / "manifest.json").exists()


def test_without_credentials_the_variables_are_named(bucket, build):
    bucket.key = "needed"
    done = build()
    error = done.stderr[done.stderr.index("error: ") :]
    assert done.returncode == 1 and "no credentials were found; set AWS_ACCESS_KEY_ID" in error


def test_a_machines_role_is_used(bucket, build):
    bucket.key = bucket.role = "role-key"
    assert build().returncode == 0 and build(AWS_EC2_METADATA_DISABLED="true").returncode == 1


def test_profiles_give_keys_or_say_what_to_set(bucket, build, tmp_path):
    (tmp_path / ".aws").mkdir()
    keys = "aws_access_key_id = {}\naws_secret_access_key = se/cr+et\n"
    (tmp_path / ".aws/credentials").write_text("[default]\n" + keys.format("usual"))
    (tmp_path / ".aws/config").write_text(
        f"[profile lab]\nregion = eu-west-1\n{keys.format('ours')}[profile sso]\nsso_session = a\n"
    )
    bucket.key = "usual"
    assert build().returncode == 0 and build(AWS_PROFILE="lab").returncode == 1
    bucket.key = "ours"
    assert build(AWS_PROFILE="lab").returncode == 0
    assert "AWS_PROFILE is sso, but" in build(AWS_PROFILE="sso").stderr


def test_a_sites_own_authority_is_trusted_once_it_is_named(bucket, build, tmp_path):
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-keyout ca.key -out ca.pem -subj /CN=authority",
        "-keyout s3.key -out s3.pem -subj /CN=s3 -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "s3.pem", tmp_path / "s3.key")

    with serving(bucket, tls) as url:
        site = {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
        assert "certificate is not trusted" in build(**site).stderr
        assert "holds no certificate" in build(**site, AWS_CA_BUNDLE=f"{tmp_path}/ca.key").stderr
        assert build(**site, AWS_CA_BUNDLE=f"{tmp_path}/ca.pem").returncode == 0
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws/config").write_text(f"[default]\nca_bundle = {tmp_path}/ca.pem\n")
        assert build(**site).returncode == 0
