"""`smart simulate` on real CODES, beside the full run and the plainest sampling script.

The tables that `make test-codes` prints are those of docs/sampling.md.
"""

import json
import subprocess
import sys

import numpy as np
import pytest
from cases import CHEAP, REFERENCE_FLAGS, cheap, reference
from harness import ROOT


def percents(ends_ns, true_ns):
    return [100 * (ns / true - 1) for ns, true in zip(ends_ns, true_ns, strict=True)]


def spelt(errors):
    return " / ".join(f"{error:+.2f}" for error in errors)


def baseline(case):
    flags = [f"--flag={flag}" for flag in case.flags]
    words = [sys.executable, ROOT / "tests/peers/sampled.py", case.simulator.binary, case.folder]
    return json.loads(subprocess.run([*words, *flags], capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", ["pair", *REFERENCE_FLAGS])
def test_a_reference_case_ends_within_one_and_a_half_percent(simulator, codes, run, out, name):
    case = reference(simulator, run, name, codes)
    (true_ns, full_s), found = case.in_full(), case.simulate(out)
    errors = percents([job["end_ns"] for job in found["jobs"]], true_ns)
    row = [name, spelt(errors), f"{found['simulator_cpu_s']:.0f}"]
    row += [f"{full_s:.0f}", f"{found['full_cpu_s']:.0f}"]
    # The script knows no schedule.
    if name != "df72-bursty":
        theirs = baseline(case)
        ends_ns = [ns for _, ns in sorted(theirs["end_ns"].items())]
        row += [spelt(percents(ends_ns, true_ns)), f"{theirs['simulator_cpu_s']:.0f}"]
    print("\n|", " | ".join(row), "|")
    assert max(map(abs, errors)) <= 1.5
    assert found["full_cpu_s"] == pytest.approx(full_s, rel=0.35)


def test_the_cost_depends_on_the_precision_and_not_on_the_counts(simulator, codes, run, tmp_path):
    case = reference(simulator, run, "df72-cont", codes)
    _, full_s = case.in_full()
    found = {"--within 3": case.simulate(tmp_path / "loose", "--within", 3)}
    found["one core"] = case.simulate(tmp_path / "one", "--parallel", 1)
    found["two cores"] = case.simulate(tmp_path / "two", "--parallel", 2)
    case.lengthen(10)
    found["ten times the iterations"] = case.simulate(tmp_path / "long")
    print(f"\n| The full run | {full_s:.1f} |")
    for name, it in found.items():
        print(f"| {name} | {it['simulator_cpu_s']:.1f} | {it['wall_s']:.1f} |")
    assert (
        found["ten times the iterations"]["simulated_ns"] < 2 * found["two cores"]["simulated_ns"]
    )
    assert case.simulate(tmp_path / "two")["samples"] == 0


@pytest.mark.parametrize(("name", "seeds"), list(zip(CHEAP, [20, 20, 5, 5])))
def test_the_intervals_hold_over_many_seeds(simulator, tmp_path, name, seeds):
    errors, held, shares = [], [], []
    for seed in range(1, seeds + 1):
        case = cheap(simulator, tmp_path / str(seed), name, seed)
        (true_ns, full_s), found = case.in_full(), case.simulate(tmp_path / f"out{seed}")
        errors += percents([job["end_ns"] for job in found["jobs"]], true_ns)
        held += [job["low_ns"] <= ns <= job["high_ns"] for job, ns in zip(found["jobs"], true_ns)]
        shares.append(found["simulator_cpu_s"] / full_s)
    mean, worst, share = np.abs(errors).mean(), np.abs(errors).max(), 100 * np.mean(shares)
    print(f"\n| {name} | {mean:.2f} | {worst:.2f} | {sum(held)} of {len(held)} | {share:.0f} |")
    assert mean <= 1 and np.mean(held) >= 0.8


def test_samples_may_be_parallel_simulations(simulator, run, out):
    case = cheap(simulator, run, "three-jobs", 1)
    true_ns, _ = case.in_full()
    case.processes = 2
    errors = percents([job["end_ns"] for job in case.simulate(out, "--within", 2)["jobs"]], true_ns)
    assert max(map(abs, errors)) <= 3


@pytest.mark.parametrize("name", ["df72-ending", "df72-bursty"])
def test_finish_tells_the_length_of_a_run_from_a_fifth_of_it_on(simulator, codes, run, name):
    seconds, estimates = reference(simulator, run, name, codes).estimates_of_length()
    errors = [100 * (whole / seconds - 1) for now, whole in estimates if now >= seconds / 5]
    print(f"\n| {name} | {seconds:.0f} s | {min(errors):+.1f} to {max(errors):+.1f} % |")
    assert np.isfinite(errors).all()
