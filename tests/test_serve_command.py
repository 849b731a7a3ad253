"""`smart serve -- COMMAND`, and keeping simulations and accounts apart."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import lacking
from directed import describe, ends
from director import serving
from harness import ROOT, attempt, command, refusal, wait_for
from numpy import full

MS = 1e6
WINDOW = (18, 90)
# A simulator of four nodes. Its arguments are its pace, its exit status, and any further words.
MOCK = f"""
import os, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from director import Client, frame, request

pace, status, *more = sys.argv[1:]
server = Client(os.environ["ZMQML_ENDPOINT"])
if "stranger" in more:
    os.setuid(65534)
    print(server.send(frame({{"cmd": "exit"}}))["status"])
server.send(frame({{"cmd": "set-debug", "args": ["1", "0"]}}))
for _ in range(2 if float(pace) else 0):
    for node in range(4):
        server.send(request("send-records", node, 9, payload=f"{{pace}} " * 9))
    if "pause" in more:
        print("paused", flush=True)
        input()
print("told", server.send(request("inference", 0, 1)).get("predictions"), server.endpoint)
sys.exit(int(status))
"""


def mock(pace, status=0, *more):
    return [sys.executable, "-B", "-c", MOCK, str(pace), str(status), *more]


@pytest.fixture
def case(run, monkeypatch):
    monkeypatch.chdir(describe(run, [ends(full(100, MS))], WINDOW))
    return run


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def dial(server, folder, words):
    folder.mkdir(exist_ok=True)
    env = os.environ | {"ZMQML_ENDPOINT": server.endpoint}
    pipe = subprocess.PIPE
    return subprocess.Popen(words, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("status", [0, 7])
def test_the_command_is_served_and_gives_its_status(case, status):
    done = attempt("serve", "--", *mock(MS, status))
    assert done.returncode == status and "told 1000000 ipc://" in done.stdout, done.stderr
    assert "sent 72 records, and its jobs skipped 72 iterations" in done.stdout
    assert not Path(done.stdout.split("ipc://")[1].split()[0]).parent.exists()
    done = attempt("serve", "--json", "--", *mock(MS, status))
    assert json.loads(done.stdout)["jobs"][0]["workload"] == "milc" and "told" in done.stderr


def test_the_socket_is_in_a_folder_that_no_other_account_enters(case, tmp_path):
    (deep := tmp_path / ("d" * 120)).mkdir()
    mode = 'stat -c %a "$(dirname "${ZMQML_ENDPOINT#ipc://}")"'
    done = attempt("serve", "--", "sh", "-c", mode, env={"TMPDIR": str(deep)})
    assert done.stdout.splitlines()[0] == "700"


def test_the_files_that_the_command_names_describe_it(case):
    (case / "alloc.conf").rename("nodes.txt")
    (case / "full.conf").write_text('PARAMS { num_routers="4"; }')
    flags = ["--workload_conf_file=workload.conf", "--alloc_file=nodes.txt", "--", "network.conf"]
    done = attempt("serve", "--json", "--", *mock(MS, 0, *flags))
    assert json.loads(done.stdout)["jobs"][0]["skipped"] == 72, done.stderr
    (case / "nodes.txt").write_text("0 1 x 3\n")
    assert "nodes.txt:1" in refusal("serve", "--", *mock(MS, 0, *flags))
    assert "no-such-simulator: cannot be started" in refusal("serve", "--", "no-such-simulator")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_simulator_does_not_outlive_the_server(case, ending):
    script = "sleep 600 & echo $!; wait"
    words = ["env", "--default-signal", *command("serve", "--", "sh", "-c", script)]
    server = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
    simulator = int(server.stdout.readline())
    server.send_signal(ending)
    wait_for(lambda: not is_running(simulator))
    summary, _ = server.communicate(timeout=60)
    assert ending == signal.SIGKILL or server.returncode == 143 and "sent 0 records" in summary


def test_what_a_command_leaves_behind_is_stopped(case):
    done = attempt("serve", "--", "sh", "-c", "sleep 600 & echo $!")
    assert done.returncode == 0 and not is_running(int(done.stdout.split()[0]))


def test_a_simulation_without_records_needs_one_of_the_same_inputs_before_it(case):
    def simulator(pace, *flags):
        return ["serve", "--", *mock(pace, 0, *flags, "--", "network.conf")]

    replace(case / "network.conf", 'training_enabled="1"', 'training_enabled="0"')
    assert "no pace is known for node 0" in refusal("serve", "--", "touch", "started")
    assert not (case / "started").exists()

    replace(case / "network.conf", 'training_enabled="0"', 'training_enabled="1"')
    assert attempt(*simulator(3 * MS)).returncode == 0
    replace(case / "network.conf", 'training_enabled="1"', 'training_enabled="0"')
    assert "told 3000000" in attempt(*simulator(0)).stdout
    assert "had other inputs" in refusal(*simulator(0, "--payload_sz=99"))
    assert "had other inputs" in refusal("serve", "--", "./a-script")
    for file, old, new in (
        ("milc.json", '"msg_size": 1', '"msg_size": 2'),
        ("alloc.conf", "0 1", "1 0"),
        ("network.conf", 'num_routers="4"', 'num_routers="8"'),
    ):
        replace(case / file, old, new)
        assert "had other inputs" in refusal(*simulator(0)), file
        replace(case / file, new, old)


def test_records_of_unknown_inputs_answer_another_simulation_only_once_they_are_adopted(out):
    with serving(out) as server:
        server.record(0, [MS] * 9)
        server.begin()
        assert "unknown ones" in server.failure("inference", 0, 1)
        server.call("train-model", "all")
    with serving(out) as server:
        server.begin()
        assert server.ask(0) == MS


def test_a_refused_forecast_fails_a_command_that_hides_it(case):
    done = attempt("serve", "--", *mock(0))
    assert done.returncode == 2 and "told None" in done.stdout
    assert "A forecast was refused: no pace is known" in done.stdout


@pytest.mark.parametrize("folder", ["first", "second"])
def test_a_second_simulation_is_refused_and_the_first_goes_on(out, tmp_path, folder):
    with serving(out) as server:
        first = dial(server, tmp_path / "first", mock(MS, 0, "pause"))
        assert first.stdout.readline() == "paused\n"
        assert "told None" in dial(server, tmp_path / folder, mock(9 * MS)).communicate()[0]
        assert "told 1000000 " in first.communicate("\n\n")[0]
        assert "told 9000000 " in dial(server, tmp_path / folder, mock(9 * MS)).communicate()[0]


def test_more_records_than_one_simulation_has_are_refused(case):
    with serving(case) as server:
        server.begin()
        server.record(0, [MS] * 18 + [9 * MS] * 9)
        assert "two simulations" in server.failure("inference", 1, 1)


def test_a_journal_that_cannot_be_renewed_is_not_taken_for_the_next_simulations(case):
    with serving(case) as server:
        server.record(0, [MS] * 18)
        # As on a full disk, the new journal cannot be written.
        (case / ".smart-serve.jsonl.smart-draft").mkdir()
        server.begin()
    (case / ".smart-serve.jsonl.smart-draft").rmdir()
    with serving(case) as server:
        assert "no pace is known" in server.failure("inference", 0, 1)


def test_save_model_replaces_only_a_saved_model(case):
    before = {file: file.read_bytes() for file in case.iterdir()}
    with serving(case) as server:
        server.record(0, [MS] * 9)
        for file in before:
            assert "is no model" in server.failure("save-model", file.name)
        for _ in range(2):
            server.call("save-model", "model.pt")
    assert all(file.read_bytes() == content for file, content in before.items())


@pytest.mark.parametrize("bind", ["tcp://127.0.0.1:*", "tcp://localhost:*"])
def test_another_account_can_neither_feed_nor_ask_nor_stop_it(out, bind):
    if os.geteuid():
        lacking("calling as another account needs root")
    with serving(out, "--allow", "127.0.0.1", bind=bind) as server:
        server.record(0, [MS] * 9)
        said = dial(server, out, mock(9 * MS, 0, "stranger")).communicate()[0]
        assert said.split()[:3] == ["failed", "told", "None"]
        assert (server.records(), server.ask(0)) == (9, MS)
        assert server.log().count("account 65534 is not the server's") == 1
