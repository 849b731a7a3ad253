"""`smart fetch` against a hub that misbehaves."""

import hashlib
import json
from pathlib import Path

import pytest
from harness import refusal, sets, smart
from mock_server import Reply, serving

HEADER = json.dumps({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
FILES = {
    "config.json": b'{"model_type": "gpt2"}',
    "tokenizer.json": b'{"model": {}}',
    "model.safetensors": len(HEADER).to_bytes(8, "little") + HEADER + bytes(8),
}
FETCH = ["fetch", *sets("model.llm=lab/tiny")]
PAGE = b"<html><body>Sign in to the campus network</body></html>"


def whole(request):
    return Reply(FILES[request.path.rsplit("/", 1)[1]])


@pytest.fixture
def env(tmp_path):
    unset = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"], "")
    folders = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "xdg")}
    return unset | folders | {"NO_PROXY": "127.0.0.1"}


def fetched(answer, env):
    with serving(answer) as url:
        folder = Path(smart(*FETCH, env=env | {"HF_ENDPOINT": url})["folder"])
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == FILES
    return folder


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("body", [PAGE, b'{"error": "blocked"}', None])
def test_what_is_not_the_model_is_never_cached(env, tmp_path, name, body):
    def answer(request):
        return Reply(body or FILES[name][:-1]) if request.path.endswith(name) else whole(request)

    with serving(answer) as url:
        assert f"as {name}" in refusal(*FETCH, status=1, env=env | {"HF_ENDPOINT": url})
    assert not list(tmp_path.rglob(name))
    assert fetched(whole, env).is_relative_to(tmp_path / "xdg/huggingface/hub")


def test_a_page_in_the_cache_is_replaced(env):
    (fetched(whole, env) / "model.safetensors").write_bytes(PAGE)
    fetched(whole, env)


def test_a_busy_hub_and_a_broken_answer_are_tried_again(env):
    soon = {"Retry-After": "0"}
    broken = Reply(b"{", headers=soon | {"Content-Length": "99"})
    faults = [Reply(status=429, headers=soon), Reply(status=503, headers=soon), broken]
    fetched(lambda r: faults.pop() if faults and "tokenizer" in r.path else whole(r), env)
    assert not faults
    with serving(lambda _: Reply(status=500, headers=soon)) as url:
        other = env | {"HF_ENDPOINT": url}
        assert "500" in refusal("fetch", *sets("model.llm=lab/other"), status=1, env=other)


def test_the_token_goes_to_the_hub_alone(env):
    def storage(request):
        return Reply(status=400) if request.headers["Authorization"] else whole(request)

    with serving(storage) as elsewhere:

        def hub(request):
            if request.headers["Authorization"] != "Bearer hf_secret":
                return Reply(status=401)
            return Reply(status=302, headers={"Location": elsewhere + request.path})

        with serving(hub) as url:
            assert "HF_TOKEN" in refusal(*FETCH, status=1, env=env | {"HF_ENDPOINT": url})
        fetched(hub, env | {"HF_TOKEN": "hf_secret"})


def hub_hash(name):
    """Large files are known by their SHA-256, and the others as git knows them."""
    if name.endswith(".safetensors"):
        return hashlib.sha256(FILES[name]).hexdigest()
    return hashlib.sha1(b"blob %d\0%s" % (len(FILES[name]), FILES[name])).hexdigest()


@pytest.mark.parametrize("told_by", ["redirect", "GET", "HEAD"])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_that_parses_but_is_not_the_hubs_is_never_cached(env, tmp_path, name, told_by):
    altered = {name: FILES[name].replace(b"gpt2", b"gpt3").replace(bytes(8), b"\1" * 8)}

    def answer(request):
        file = request.path.rsplit("/", 1)[1]
        said = {"X-Repo-Commit": "c0ffee", "ETag": f'"{hub_hash(file)}"'}
        if told_by == "redirect" and "resolve" in request.path:
            linked = {"X-Linked-ETag": said["ETag"], "Location": f"/storage/{file}"}
            return Reply(status=302, headers=linked)
        headers = said if request.command == told_by else {"ETag": f'"{"0" * 64}"'}
        return Reply(altered.get(file, FILES[file]), headers=headers)

    with serving(answer) as url:
        assert f"{name} is damaged" in refusal(*FETCH, status=1, env=env | {"HF_ENDPOINT": url})
    assert not list(tmp_path.rglob(name))
    altered.clear()
    fetched(answer, env)


def test_check_knows_the_layers_without_a_download(env, example, tmp_path):
    check = ["check", example.parent / "smart.toml"]
    env |= {"HF_HUB_OFFLINE": "1"}
    assert "has 12" in refusal(*check, *sets("model.llm_layers=32"), env=env)
    smart(*check, *sets("model.llm_layers=32", "model.llm=gpt2-large"), env=env)
    shape = dict.fromkeys(["n_embd", "n_head", "n_layer", "n_positions", "vocab_size"], 3)
    (tmp_path / "config.json").write_text(json.dumps(shape | {"layer_norm_epsilon": 1e-5}))
    assert "has 3" in refusal(*check, *sets("model.llm_layers=4", f"model.llm={tmp_path}"), env=env)
