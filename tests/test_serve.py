"""`smart serve` as a server: its protocol, its files, its limits, and how it starts and stops."""

import json
import math
import os
import random
import signal
import time

import pytest
from director import forecast_in, frame, request, running, serving
from harness import ROOT, attempt, command, refusal, wait_for

JOURNAL = "smart-serve.jsonl"
ANY_PORT = ("--bind", "tcp://127.0.0.1:*")
UNEVEN = [1500.0, 990.0, 1020.0, 970.0, 1010.0, 1040.0, 980.0, 1000.0, 995.0]


@pytest.fixture
def server(run):
    with serving(run) as server:
        yield server


def test_the_transcript_of_codes_own_workflow_replays(server, run):
    for line in (ROOT / "tests/fixtures/director.jsonl").read_text().splitlines():
        asked, payload, recorded = map(json.loads(line).get, ("request", "payload", "reply"))
        reply = server.send(frame(asked, payload))
        assert reply["status"] == recorded["status"] and recorded.keys() <= reply.keys(), line
        for key in recorded.keys() - {"et", "predictions", "training_examples"}:
            assert reply[key] == recorded[key], (key, line)
        if "predictions" in recorded:
            # The hybrid run sends no records, so this is what the saved model remembers.
            stock_ns = float(recorded["predictions"])
            assert float(forecast_in(reply)) == pytest.approx(stock_ns, rel=0.05), line
    assert (run / "iteration-time-model.pt").stat().st_size > 0
    assert json.loads(server.output())["nodes_without_records"] == 72


def test_the_control_scripts_dialect_and_the_aliases_are_understood(server):
    def control(operation, *args):
        return server.send(frame({"cmd": "director-request", "operation": operation, "args": args}))

    for node in 0, 3:
        server.record(node, UNEVEN)
    assert server.send(frame({"cmd": "set-debug", "args": ["1"]}))["status"] == "done"
    assert control("status")["clients"] == "0:records=9,trained=1;3:records=9,trained=1"
    assert control("status", "0")["clients"] == "0:records=9,trained=1"
    assert control("train", "dummy")["trained_clients"] == "2"
    assert control("save", "m")["path"] == control("load", "m")["path"] == "m"
    steps = forecast_in(control("do-inference", "3", "4")).split()
    assert list(map(float, steps)) == [server.ask(3)] * 4
    assert server.summary()["records"] == 18


def test_commands_that_run_or_write_anything_are_unknown(server, run):
    for name in "execute", "launch", "query", "send", "":
        assert server.send(frame({"cmd": name, "args": [str(run / "f")]}, "x"))["status"] == "none"
    assert not (run / "f").exists()


def test_what_is_no_duration_is_passed_over(server):
    server.call("send-records", 0, 99, payload="1000 nan inf -5 0 x 1e19 1000\n1e3\t1000.0 1000")
    assert (server.records(), server.ask(0)) == (5, pytest.approx(1000))


def test_malformed_requests_fail_and_change_nothing(server):
    server.record(0, UNEVEN)
    head = {"cmd": "director-request", "operation": "inference"}
    malformed = [b"", b"\0", b"\xff\xfe\0", b"{", b"[]\0", b"null\0", b"{}\0", b"[" * 100_000]
    malformed += [frame({"cmd": 1}), frame(head), frame(head | {"args": "0"})]
    malformed += [frame(head | {"args": [value]}) for value in (None, [0], 0.5, "dummy")]
    malformed += [frame(head | {"args": ["0"], "surrogate_family": "event-time"})]
    malformed += [request("inference", node, 1) for node in (-1, "x", "", 2**64)]
    malformed += [request("inference", 0, steps) for steps in (0, -1, "1.5")]
    malformed += [request(name, 0) for name in ("", "forget", "x" * 100_000)]
    malformed += [request("save", path) for path in ("", ".", "a\0b", "n" * 5000)]
    for sent in malformed:
        reply = server.send(sent)
        assert reply["status"] == "failed" and reply["error"], sent[:100]
    assert "one frame" in server.send(request("inference", 0, 1), b"", b"more")["error"]
    assert server.log().count("a request failed") == 20
    assert server.summary()["records"] == 9


def test_mutated_requests_are_all_answered(server):
    seeds = [request("send-records", 3, 9, payload="1e-300 5 1e18 7.25 3 1 9e17 2 4")]
    seeds += [request("inference", 3, 1), request("model-status", "all"), request("train", 3)]
    chance = random.Random(1)
    for _ in range(3000):
        sent = bytearray(chance.choice(seeds))
        at = chance.randrange(len(sent) * chance.choice((0, 2)) // 3, len(sent))
        sent[at : at + chance.randrange(3)] = chance.choices(b'0123456789e-. "\0\xff', k=2)
        reply = server.send(bytes(sent))
        assert all(0 < float(ns) < math.inf for ns in reply.get("predictions", "").split()), sent
    assert server.summary()["records"] > 0


@pytest.mark.parametrize("durations", [[1e18], [1e-300], [1e-300, 1e18], [1e18] + [1e-3] * 8])
def test_extreme_durations_give_a_forecast_that_the_simulator_takes(server, durations):
    for _ in range(3):
        server.call("send-records", 0, 9, payload=" ".join(map(str, (durations * 9)[:9])))
        assert 0 < server.ask(0) < math.inf
    assert server.summary()["records"] == 27


def test_each_limit_is_served_and_what_lies_beyond_is_told_the_limit(server):
    server.record(2**20 - 1, UNEVEN)
    assert "1048575" in server.failure("send-records", 2**20, 1, payload="5")
    assert len(forecast_in(server.call("inference", 2**20 - 1, 100_000)).split()) == 100_000
    assert "100000" in server.failure("inference", 0, 100_001)
    longest = request("send-records", 0, 1, payload="7").ljust(16 << 20)
    assert server.send(longest)["status"] == "done"
    assert "16 MiB" in server.send(longest + b" ")["error"]

    for _ in range(2):
        server.call("send-records", 1, 0, payload="1 " * 5_000_000)
    assert "10000000" in server.failure("send-records", 1, 1, payload="1")
    assert server.records() == 10_000_010


def test_more_paces_than_there_can_be_jobs_each_get_their_own(server):
    paces = [1000 * 1.03**node for node in range(300)]
    for node, ns in enumerate(paces):
        server.record(node, [ns] * 9)
    assert [server.ask(node) for node in range(300)] == pytest.approx(paces, rel=0.13)
    assert len(server.summary()["jobs"]) == 256


def test_no_path_leads_out_of_the_folder(server, run, tmp_path):
    server.record(0, UNEVEN)
    server.call("save-model", "model")
    (outside := tmp_path / f"{run.name}-other").mkdir()
    (outside / "model").write_bytes((run / "model").read_bytes())
    (outside / "a.csv").write_text("client,value\n1,5\n")
    before = {file: file.read_bytes() for file in outside.iterdir()}
    (run / "absolute").symlink_to(outside)
    (run / "relative").symlink_to(f"../{outside.name}")

    up = f"../{outside.name}"
    for way in outside, up, f"{run}/{up}", f"new/../{up}", "absolute", run / "relative":
        for name in "model", "new", "deeper/new":
            assert server.failure("save-model", f"{way}/{name}")
        assert server.failure("load-model", f"{way}/model")
        assert server.failure("load-records-csv", f"{way}/a.csv")
    for name, operation in ("model", "load-model"), ("a.csv", "load-records-csv"):
        (run / f"to-{name}").symlink_to(outside / name)
        assert server.failure(operation, f"to-{name}")
        assert server.failure("save-model", f"to-{name}")
    assert {file: file.read_bytes() for file in outside.iterdir()} == before
    assert "--dir" in server.failure("save-model", outside / "new") and server.records() == 9


def test_a_journal_that_links_out_of_the_folder_is_not_written_through(run, tmp_path):
    run.mkdir()
    (run / JOURNAL).symlink_to(tmp_path / "outside")
    assert JOURNAL in refusal("serve", "--dir", run, *ANY_PORT, status=1)
    assert not (tmp_path / "outside").exists()


def test_a_saved_model_gives_another_server_the_same_forecasts(server, run):
    server.record(0, UNEVEN)
    server.call("save-model", run / "models/first.pt")
    expected = server.ask(0)
    with serving(run / "models") as other:
        other.call("load-model", "first.pt")
        assert (other.records(), other.ask(0)) == (9, expected)


def test_files_that_are_no_model_are_refused_and_the_records_stay(server, run):
    server.record(0, UNEVEN)
    server.call("save-model", "good")
    good = (run / "good").read_text()
    broken = {"empty": "", "text": "hello\n", "cut": good[:-5], "bad": good.replace("990", "-9")}
    for name, text in broken.items():
        (run / name).write_text(text)
    os.mkfifo(run / "pipe")
    for name in *broken, "pipe", "absent", ".":
        assert name in server.failure("load-model", name)
        assert server.failure("load-records-csv", name)
    assert "own files" in server.failure("save-model", JOURNAL)
    assert server.records() == 9


def test_a_table_of_records_is_loaded_whole_or_not_at_all(server, run):
    rows = "".join(f"0,{node},{500 * node}\n" for node in (1, 2) for _ in range(6))
    (run / "good.csv").write_text(f"app_id,client,value\n{rows}0,1,-4\n")
    (run / "bad.csv").write_text(f"app_id,client,value\n{rows}0,x,4\n")
    assert "bad.csv:14" in server.failure("load-records-csv", "bad.csv")
    reply = server.call("load-records-csv", "good.csv")
    assert (reply["loaded_rows"], reply["loaded_clients"], server.records()) == ("12", "2", 12)
    assert [server.ask(1), server.ask(2)] == pytest.approx([500, 1000])


def test_killed_at_every_turn_it_ends_as_an_undisturbed_server(server, tmp_path):
    turns = [
        lambda server: server.begin(),
        lambda server: [server.record(node, UNEVEN) for node in (0, 1)],
        lambda server: server.record(2, [7 * ns for ns in UNEVEN]),
        lambda server: [server.ask(node) for node in (0, 1, 0)],
        lambda server: server.record(1, UNEVEN[::-1]),
        lambda server: [server.ask(node) for node in (0, 1, 2, 2)],
        lambda server: server.summary(),
    ]
    for turn in turns:
        with serving(tmp_path / "killed") as restarted:
            assert turn(restarted) == turn(server)


def test_a_client_reaches_the_restarted_server_whose_last_line_was_cut(server, run):
    server.record(0, UNEVEN * 2)
    server.process.kill()
    server.process.wait()
    os.truncate(run / JOURNAL, (run / JOURNAL).stat().st_size - 10)
    for records in 9, 18:
        with serving(run, bind=server.endpoint) as restarted:
            assert f"going on from {records} records" in restarted.log()
            server.record(0, UNEVEN)


def test_a_damaged_journal_is_refused_until_overwrite(server, run):
    server.record(0, UNEVEN * 2)
    server.stop()
    (run / JOURNAL).write_text((run / JOURNAL).read_text().replace("990", "991", 1))
    error = refusal("serve", "--dir", run, *ANY_PORT)
    assert f"{JOURNAL}:3" in error and "--overwrite" in error
    with serving(run, "--overwrite") as fresh:
        assert fresh.records() == 0


def test_a_second_server_takes_neither_the_port_nor_the_folder(server, run, out):
    server.record(0, UNEVEN)
    journal = (run / JOURNAL).read_text()
    assert "--bind" in refusal("serve", "--dir", out, "--bind", server.endpoint, status=1)
    assert "another server" in refusal("serve", "--dir", run, *ANY_PORT, "--overwrite")
    assert (run / JOURNAL).read_text() == journal and not out.exists()


@pytest.mark.parametrize(
    "args, named",
    [
        (["--bind", "5555"], "tcp://127.0.0.1:5555"),
        (["--bind", "tcp://127.0.0.1:port"], "tcp://127.0.0.1:5555"),
        (["--bind", "tcp://127.0.0.1:99999"], "tcp://127.0.0.1:5555"),
        ([*ANY_PORT, "--past", "/no/such"], "/no/such"),
        ([*ANY_PORT, "--model", "/no/such"], "/no/such"),
        ([*ANY_PORT, "--run", "/no/such"], "/no/such"),
    ],
)
def test_bad_arguments_are_refused_before_it_listens(run, args, named):
    with running(command("serve", "--dir", run, *args), {}) as server:
        wait_for(lambda: server.process.poll() is not None or "listening" in server.log())
        assert server.process.poll() == 2 and named in server.log(), server.log()


def test_it_listens_on_loopback_unless_told_otherwise():
    assert "[default: tcp://127.0.0.1:5555]" in attempt("serve", "--help").stdout


@pytest.mark.parametrize("ending", ["exit", signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_however_it_is_stopped_it_prints_what_was_skipped(run, ending):
    with serving(run, as_json=False) as server:
        server.record(4, [2e6] * 18)
        for _ in range(30):
            server.ask(4)
        # Under Slurm a second signal follows, at any moment.
        while ending != "exit" and server.process.poll() is None:
            server.process.send_signal(ending)
            time.sleep(1e-4)
        text = server.stop() if ending == "exit" else server.output()
    assert "sent 18 records, and its jobs skipped 30 iterations" in text and "90 %" in text
    (row,) = (line for line in text.splitlines() if "the job of node 4" in line)
    assert list(map(float, row.split()[5:10])) == [1, 18, 30, 60, 0]


def test_a_server_that_nobody_called_has_an_empty_summary(server):
    assert server.summary() == {
        "records": 0,
        "jobs": [],
        "nodes_without_records": 0,
        "warnings": [],
    }
