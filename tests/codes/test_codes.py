"""Real CODES, unchanged, against `smart serve`, and side by side with its own server.

The tables that `make test-codes` prints are those of docs/hybrid.md.
"""

import subprocess

import numpy as np
import pytest
from director import serving
from harness import command, smart
from simulator import ends_ns, errors, prepare, skipping

WINDOWS = [(18, 108), (18, 78), (27, 108), (36, 108), (45, 90)]


def served(simulator, run, workload, window, *args, described=True, processes=1):
    """Each job's error, and the server's summary."""
    prepare(run, workload, skipping(window))
    with serving(run if described else run / "elsewhere", *args) as server:
        simulator.simulate(run, server, processes)
        return errors(run, simulator.full(workload)), server.summary()


def show(name, values):
    print(f"| {name} | " + " | ".join(f"{value:+.2f}" for value in values) + " |")


def test_solo_is_within_two_percent_and_closer_than_the_trained_stock_server(simulator, tmp_path):
    print("\n| Window | smart | 90 % from | to | Stock, untrained | Stock, trained |")
    rows = []
    for start, end in WINDOWS:
        (ours,), summary = served(simulator, tmp_path / f"{start}-{end}", "solo", (start, end))
        (job,) = summary["jobs"]
        assert (job["nodes"], job["skipped"], summary["warnings"]) == (36, end - start, [])
        stock = [simulator.stock("solo", (start, end), trained) for trained in (False, True)]
        rows.append([ours, *(errors(run, simulator.full("solo"))[0] for run in stock)])
        show(f"{start}–{end}", [ours, job["error_low"], job["error_high"], *rows[-1][1:]])
    ours, untrained, trained = np.abs(rows).mean(axis=0)
    print(f"| Mean size | {ours:.2f} | | | {untrained:.2f} | {trained:.2f} |")
    assert ours < trained and all(abs(row[0]) < 2 for row in rows)


@pytest.mark.parametrize("window", [(18, 108), (27, 90), (8, 48)])
def test_pair_has_the_time_made_up_that_the_slower_job_gains(simulator, run, window):
    (milc, lammps), summary = served(simulator, run, "pair", window)
    print("\n| Server | MILC | LAMMPS |")
    show(f"smart, {window}", [milc, lammps])
    show("Stock", errors(simulator.stock("pair", window, trained=False), simulator.full("pair")))
    # By iteration 8 of MILC, LAMMPS has shown only two iterations beside it.
    assert abs(milc) <= 2 and abs(lammps) <= (3 if window[0] == 8 else 2)
    assert summary["warnings"] == []


def test_pair_without_its_inputs_has_its_jobs_found_and_is_warned_of(simulator, run):
    (milc, lammps), summary = served(simulator, run, "pair", WINDOWS[0], described=False)
    full = simulator.full("pair")
    print()
    show("smart, without the run's folder", [milc, lammps])
    show("True durations", errors(simulator.truth("pair", WINDOWS[0]), full))
    show("Stock, trained", errors(simulator.stock("pair", WINDOWS[0], trained=True), full))
    assert [job["nodes"] for job in summary["jobs"]] == [36, 32]
    assert abs(milc) <= 1 and abs(lammps) < 15
    (warning,) = summary["warnings"]
    assert summary["jobs"][1]["name"] in warning


@pytest.mark.parametrize("processes", [1, 2])
def test_serve_starts_the_simulator_and_finish_allows_for_the_skipping(simulator, run, processes):
    prepare(run, "pair", skipping(WINDOWS[0]))
    words = command("serve", "--", *simulator.command(processes))
    with (run / "out.txt").open("w") as out:
        subprocess.run(words, cwd=run, stdout=out, check=True)
    assert abs(errors(run, simulator.full("pair"))[0]) <= 2
    for job, true_ns in zip(smart("finish", run)["jobs"], ends_ns(simulator.full("pair"))):
        assert job["low_ns"] <= true_ns <= job["high_ns"]
        assert job["full_end_ns"] == pytest.approx(true_ns, rel=0.05)


def test_an_optimistic_run_of_two_processes_is_as_good(simulator, run):
    (error,), summary = served(simulator, run, "solo", WINDOWS[0], processes=2)
    print()
    show("solo, two processes", [error])
    (job,) = summary["jobs"]
    assert job["skipped"] == 90 and job["error_low"] <= error <= job["error_high"]
