"""`smart watch`: at every moment it says what `smart finish` would."""

import re
import subprocess

import codes_run
import numpy as np
import pytest
import simulated as sim
import unfinished
from growing import edges, rewrite, watching
from harness import attempt, refusal, sets, smart, table

CORRECTED = "more than the ends of its files had changed"


def shifted(content, by_ns):
    """The same marks, all later."""
    return re.sub(rb"time (\S+)\n", lambda m: b"time %f\n" % (float(m[1]) + by_ns), content)


WALL_CLOCK = "wall_seconds", "wall_seconds_left", "slurm_time"


def as_finish(watcher, run, *args):
    """Waits until the watcher says what a batch does."""
    batch = smart("finish", run, *args)
    return watcher.until(lambda update: update == batch)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_hundred_pieces_and_a_rewritten_tail_end_as_the_batch(run, seed):
    path = unfinished.write(run, unfinished.pair(seed)) / "iteration-logs"
    content = path.read_bytes()
    whole = smart("finish", run)
    path.unlink()
    ends = edges(len(content), 100, seed)
    with watching(run) as watcher:
        for piece, (start, end) in enumerate(zip([0, *ends], ends)):
            if piece == 60:
                fork = content.index(b"\n", ends[45]) + 1
                wrong = content[fork : content.index(b"\n", ends[70]) + 1]
                rewrite(path, fork, shifted(wrong, 1e6))
                as_finish(watcher, run)
                start = fork
            rewrite(path, start, content[start:end])
            # A batch takes a last line that looks whole, so these end on a line.
            if piece % 10 == 5:
                rewrite(path, end, content[end : content.index(b"\n", end) + 1])
                as_finish(watcher, run)
            elif piece > 5:
                watcher.until()
        status, log = watcher.end()
    assert status == 0 and whole["ended"]
    # The first file was written at once, and so has no wall-clock time.
    assert watcher.updates[-1] | dict.fromkeys(WALL_CLOCK) == whole
    assert CORRECTED not in log
    assert len(re.findall(r"pace of job 1 \(lammps\) changed at iteration 5\d", log)) == 1
    assert "pace of job 0" not in log


def test_a_half_written_time_waits(run):
    jobs = unfinished.pair(0)[:1]
    path = unfinished.write(run, jobs, jobs[0][9].max()) / "iteration-logs"
    content = path.read_bytes()
    path.write_bytes(content[:-5])
    with watching(run) as watcher:
        assert watcher.until()["jobs"][0]["done"] == 9
        rewrite(path, len(content) - 5, content[-5:])
        assert watcher.until(lambda u: u["jobs"][0]["done"] == 10)["now_ns"] == jobs[0][9].max()


def test_files_that_appear_lag_and_go_are_followed(run):
    jobs = unfinished.pair(0)[:1]
    (unfinished.write(run, jobs) / "iteration-logs").unlink()
    logs, lines = run / "iteration-logs", unfinished.lines(jobs)
    low, high = ([line for line in lines if (int(line.split()[7]) < 2) == s] for s in (True, False))
    with watching(run) as watcher:
        logs.mkdir()
        (logs / "pe=0.txt").write_text("".join(low[:100]))
        (logs / "pe=1.txt").write_text("".join(high[:40]))
        assert as_finish(watcher, run)["jobs"][0]["done"] == 20
        (logs / "pe=1.txt").unlink()
        assert as_finish(watcher, run)["jobs"][0]["done"] == 50
        (logs / "pe=1.txt").write_text("".join(high))
        (logs / "pe=0.txt").write_text("".join(low))
        assert watcher.end()[0] == 0 and watcher.updates[-1] == smart("finish", run)


@pytest.mark.parametrize("form", ["binary", "log"])
def test_roll_ups_follow_samples_and_marks_as_a_dataset_has_them(run, tmp_path, form):
    sim.write_run(run, form, 300)
    smart("dataset", run, "--out", tmp_path / "dataset")
    stored = table(tmp_path / "dataset", "aggregates")
    marks = run / "iteration-logs"
    samples = next(path for path in run.iterdir() if path.name.startswith(("ross", "router")))
    contents = {path: path.read_bytes() for path in (samples, marks)}
    other = (sim.write_run(tmp_path / "other", form, 300, seed=1) / samples.name).read_bytes()

    def grow(path, share):
        size = int(share * len(contents[path]))
        start = min(path.stat().st_size, size)
        rewrite(path, start, contents[path][start:size])

    def is_stored(update, share):
        network = update["jobs"] and update["jobs"][0].get("network")
        if not network or abs(network["iteration"] / 300 - share) > 0.03:
            return False
        rows = stored.filter(iteration=network["iteration"]).rows(named=True)
        return all(
            np.isclose(value, row[f"{counter}_mean"], rtol=1e-6)
            for row in rows
            for counter, value in network["means"][row["class"]].items()
        )

    for path in contents:
        path.write_bytes(b"")
    with watching(run, "--network", "--iterations", "0=301") as watcher:
        # Going back to a fifth needs samples that were let go.
        for share in 0.1, 0.3, 0.6, 0.2, 0.8:
            grow(samples, share + 0.1)
            grow(marks, share)
            watcher.until(lambda update, share=share: is_stored(update, share))
        samples.write_bytes(other)
        watcher.until(lambda u: u["jobs"][0].get("network") and not is_stored(u, 0.8))
        samples.write_bytes(contents[samples])
        watcher.until(lambda update: is_stored(update, 0.8))


def test_a_model_reads_the_roll_ups_and_ends_as_the_batch(example, example_dataset, run, out):
    smart("train", example_dataset, "--job", 0, "--out", out, *sets("model.kind=ridge"))
    unfinished.cut(example, 400e6, run)
    bare = smart("finish", run, "--model", out)
    samples = codes_run.read_bytes(next(example.glob("*/*.bin.zst")))
    with watching(run, "--model", out) as watcher:
        watcher.until(lambda update: update == bare)
        (run / "ross-stats-analysis-lps.bin").write_bytes(samples[:-100])
        assert as_finish(watcher, run, "--model", out) != bare


def test_a_change_before_the_tail_is_found_at_the_end(run):
    jobs = unfinished.pair(0)
    path = unfinished.write(run, jobs) / "iteration-logs"
    content = path.read_bytes()
    last = content.index(b"ITERATION 99 node 3 job 0")
    last = content.index(b"\n", last) - 7
    cuts = [content.index(b"\n", len(content) * share // 10) + 1 for share in (7, 9)]
    rewrite(path, cuts[0], b"")
    with watching(run) as watcher:
        as_finish(watcher, run)
        rewrite(path, cuts[0], content[cuts[0] : cuts[1]])
        as_finish(watcher, run)
        with path.open("r+b") as file:
            file.seek(last)
            file.write(b".999999")
        rewrite(path, cuts[1], content[cuts[1] :])
        status, log = watcher.end()
    assert status == 0 and CORRECTED in log and watcher.updates[-1] == smart("finish", run)


def test_a_run_that_goes_quiet_is_given_up(run):
    unfinished.write(run, unfinished.pair(0), 100e6)
    done = attempt("watch", run, "--idle", 0.3)
    assert done.returncode == 1 and "iterations remain" in done.stderr
    assert done.stdout.strip() == attempt("finish", run).stdout.strip()
    (run / "workload.conf").unlink()
    assert attempt("watch", run, "--idle", 0.3).returncode == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ITERATION 3 node 0 job 0 rank 0 time 5.0\n", "conflicting marks"),
        ("ITERATION x node 0 job 0 rank 0 time 5.0\n", "iteration-logs:41"),
    ],
)
def test_bad_marks_that_stay_are_an_error(run, line, cause):
    jobs = unfinished.pair(0)[:1]
    with (unfinished.write(run, jobs, jobs[0][9].max()) / "iteration-logs").open("a") as file:
        file.write(line)
    assert cause in refusal("watch", run, "--idle", 0.3)


def test_a_folder_that_is_missing_or_never_gets_marks_is_an_error(run):
    assert str(run) in refusal("watch", run)
    run.mkdir()
    assert "no iteration marks" in refusal("watch", run, "--idle", 0.3)


@pytest.mark.parametrize("before, after", [(100, 30), (20, 60)])
@pytest.mark.parametrize("removed", ["iteration-logs", "."])
def test_a_restarted_run_is_followed(run, before, after, removed):
    first, second = unfinished.pair(0, (200,) * 2)[0], 3 * unfinished.pair(1, (200,) * 2)[0]
    unfinished.write(run, [first], first[before - 1].max())
    with watching(run) as watcher:
        as_finish(watcher, run)
        subprocess.run(["rm", "-r", (run / removed).resolve()], check=True)
        assert any("waiting for the run" in line for line in watcher.process.stderr)
        as_finish(watcher, unfinished.write(run, [second], second[after - 1].max()))


def test_marks_that_finish_refuses_get_no_forecast(run):
    lines = unfinished.lines(unfinished.pair(0)[:1], 180e6)
    logs = unfinished.write(run, unfinished.pair(0)[:1]) / "iteration-logs"
    for gone in "ITERATION 20 node 2 ", " rank 2 ":
        logs.write_text("".join(line for line in lines if gone not in line))
        done = attempt("watch", run, "--idle", 0.5)
        assert done.returncode == 2 and not done.stdout
        assert "rank 2" in refusal("finish", run) and refusal("finish", run) in done.stderr

    # A process's file may only be late.
    with watching(run) as watcher:
        assert any("rank 2 has no marks" in line for line in watcher.process.stderr)
        logs.write_text("".join(lines))
        as_finish(watcher, run)
