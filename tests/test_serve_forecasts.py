"""What `smart serve` forecasts, and what it says of its errors."""

import numpy as np
import pytest
import unfinished
from directed import describe, ends, simulate
from director import serving
from harness import refusal, sets, smart

MS = 1e6
WINDOW = (18, 90)


@pytest.fixture(params=["described", "bare"])
def options(request, tmp_path):
    """The arguments of a server that is given the run's folder, and of one that is not."""

    def of(jobs, *windows):
        run = describe(tmp_path / "inputs", jobs, *windows)
        return ["--run", run] if request.param == "described" else []

    return of


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    folder = tmp_path_factory.mktemp("past")
    smart("dataset", unfinished.write(folder / "run", outlasting(7)), "--out", folder / "data")
    return folder / "data"


def steady(count, ns=MS):
    return ends(np.full(count, ns))


def outlasting(seed):
    """LAMMPS comes to a window first, and doubles its speed when MILC ends at 400 ms."""
    noise = 1 + 0.03 * np.random.default_rng(seed).standard_normal(400)
    return [steady(100, 4 * MS), ends(noise * np.repeat([3 * MS, 1.5 * MS], [133, 267]))]


@pytest.mark.parametrize("count", [2, 5, 9])
def test_the_first_records_give_the_pace_without_the_start_up(out, count):
    with serving(out) as server:
        server.record(0, [5 * MS] + [MS] * (count - 1))
        assert server.ask(0) == pytest.approx(MS)


def test_a_node_without_any_record_gets_the_pace_of_the_only_job_or_none(out):
    with serving(out, as_json=False) as server:
        assert "no pace is known" in server.failure("inference", 0, 1)
        server.record(1, [700] * 9)
        assert server.ask(2) == pytest.approx(700)
        server.record(3, [900] * 9)
        assert "no pace is known" in server.failure("inference", 4, 1)
        summary = server.stop()
    assert "1 nodes asked before their job" in summary and "A forecast was refused" in summary


def test_a_job_without_records_does_not_get_anothers_pace(run):
    with serving(describe(run, [steady(100), steady(100)], WINDOW)) as server:
        server.record(4, [7 * MS] * 9)
        assert "no pace is known" in server.failure("inference", 0, 1)
        server.record(0, [MS] * 9)
        assert server.ask(0) == pytest.approx(MS)


def test_the_nodes_of_a_job_get_one_forecast_and_jobs_stay_apart(out, options):
    jobs = [steady(100), steady(100, 1.1 * MS)]
    with serving(out, *options(jobs, WINDOW)) as server:
        for node, durations in enumerate(np.diff(np.hstack(jobs), axis=0, prepend=0).T):
            server.record(node, durations[:18])
        first, second = ({server.ask(4 * job + rank) for rank in range(4)} for job in (0, 1))
        assert [*first, *second] == pytest.approx([MS, 1.1 * MS], rel=2e-3)
        assert [job["nodes"] for job in server.summary()["jobs"]] == [4, 4]


def test_the_allocation_pools_nodes_that_have_sent_nothing(run):
    with serving(describe(run, [steady(100), steady(100)], WINDOW)) as server:
        for node, ns in (0, MS), (1, 1.2 * MS), (4, 5 * MS):
            server.record(node, [ns] * 18)
        assert [server.ask(node) for node in (3, 7)] == pytest.approx([1.1 * MS, 5 * MS])


def test_nodes_that_began_alike_and_then_parted_get_their_own_paces(out):
    with serving(out) as server:
        for node, later_ns in enumerate((MS, 2 * MS)):
            server.record(node, [MS] * 9 + [later_ns] * 90)
        assert [server.ask(0), server.ask(1)] == pytest.approx([MS, 2 * MS], rel=0.01)


def correlated(random, count):
    values = np.zeros(count + 50)
    for at in range(1, len(values)):
        values[at] = 0.8 * values[at - 1] + 0.06 * random.standard_normal()
    return 1 + values[50:]


# Each has the mean 1. The median of the last three lies 12 to 23 % below it.
SERIES = {
    "correlated": correlated,
    "skewed": lambda random, count: random.lognormal(-0.125, 0.5, count),
    "spikes": lambda random, count: (1 + 3 * (random.random(count) < 0.1)) / 1.3,
    "periodic": lambda random, count: (
        (1 + 2 * ((np.arange(count) + random.integers(7)) % 7 == 0)) * 7 / 9
    ),
}


@pytest.mark.parametrize("records", [18, 90])
@pytest.mark.parametrize("series", SERIES)
def test_the_sum_of_the_skipped_iterations_has_no_bias(out, options, series, records):
    random, errors = np.random.default_rng(0), []
    with serving(out, *options([steady(300)], (records, records + 90))) as server:
        for _ in range(200):
            server.begin()
            server.record(0, MS * SERIES[series](random, records), batch=records)
            errors.append(server.ask(0) / MS - 1)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))


def test_a_lasting_change_of_pace_is_followed(out):
    noise = 1 + 0.02 * np.random.default_rng(0).standard_normal(180)
    with serving(out) as server:
        server.record(0, noise * np.repeat([MS, 2 * MS], 90))
        assert server.ask(0) == pytest.approx(2 * MS, rel=0.01)


def test_a_request_repeated_after_a_rollback_gets_the_same_answer(out, options):
    noisy = MS * np.random.default_rng(0).uniform(0.8, 1.2, (8, 23))
    with serving(out, *options([steady(100), steady(100)], (22, 90))) as server:
        server.record(0, noisy[0, :18])
        first = server.ask(0)
        # Commits come late in an optimistic run, also the node's own last batch.
        for node in range(1, 8):
            server.record(node, noisy[node])
            server.ask(node)
        server.record(0, noisy[0, 18:])
        server.call("train-model", "all")
        assert {server.ask(0) for _ in range(100)} == {first}


def test_with_the_config_a_rollback_does_not_count_as_skipping(run):
    with serving(describe(run, [steady(100)], WINDOW)) as server:
        server.record(0, [MS] * 18)
        for _ in range(200):
            server.ask(0)
        (job,) = server.summary()["jobs"]
    assert (job["skipped"], job["skipped_is_counted"]) == (72, False)
    assert job["skipped_ns"] == pytest.approx(72 * MS)


def test_a_second_window_is_forecast_from_the_records_since_the_first(out, options):
    jobs = [ends(np.repeat([MS, 2 * MS], [41, 259]))]
    windows = (18, 40), (140, 280)
    with serving(out, *options(jobs, *windows)) as server:
        assert simulate(server, jobs, *windows) == pytest.approx([0], abs=0.1)
        assert server.summary()["jobs"][0]["skipped"] == 22 + 140


def test_a_new_simulation_does_not_inherit_the_pace_of_the_last(out, options):
    with serving(out, *options([steady(100)], WINDOW)) as server:
        for ns in MS, 3 * MS:
            assert simulate(server, [steady(100, ns)], WINDOW) == pytest.approx([0], abs=0.1)
        assert server.summary()["records"] == 4 * 27


def test_the_summary_bounds_nine_errors_in_ten(run):
    describe(run, [steady(45)], (27, 35))
    held = 0
    for seed in range(100):
        # The simulator is chaotic, so a full run has other durations than a shortened one.
        hybrid, full = map(ends, MS * np.random.default_rng(seed).uniform(0.8, 1.2, (2, 45)))
        with serving(run, "--overwrite") as server:
            (against_itself,) = simulate(server, [hybrid], (27, 35))
            (job,) = server.summary()["jobs"]
        error = (100 + against_itself) * hybrid[-1].mean() / full[-1].mean() - 100
        held += job["error_low"] <= error <= job["error_high"]
    assert 82 <= held <= 98


def test_the_time_that_a_job_gains_beside_a_skipped_one_is_made_up(out, tmp_path):
    jobs = unfinished.pair(1, (220, 100))
    with serving(out, "--run", describe(tmp_path / "inputs", jobs, WINDOW)) as server:
        errors = simulate(server, jobs, WINDOW, alone_ns=3 * MS)
        summary = server.summary()
    assert np.abs(errors).max() < 1.5 and summary["warnings"] == []
    assert summary["jobs"][1]["full_end_ns"] == pytest.approx(jobs[1][-1].mean(), rel=0.02)


def test_without_the_inputs_the_summary_gives_the_error_instead(out):
    jobs = unfinished.pair(1, (220, 100))
    with serving(out) as server:
        _, error = simulate(server, jobs, WINDOW, alone_ns=3 * MS)
        summary = server.summary()
    (warning,) = summary["warnings"]
    assert summary["jobs"][1]["name"] in warning and "early" in warning
    assert error < -3 and summary["jobs"][1]["error"] == pytest.approx(error, abs=1.5)
    # Only the inputs say how many iterations follow the last request.
    assert summary["jobs"][1]["full_end_ns"] is None


def test_jobs_that_skip_together_are_not_warned_of(out, options):
    jobs = [steady(100), steady(100, 1.02 * MS)]
    with serving(out, *options(jobs, WINDOW)) as server:
        assert simulate(server, jobs, WINDOW) == pytest.approx([0, 0], abs=0.1)
        assert server.summary()["warnings"] == []


def test_the_past_lends_the_pace_after_the_company_has_ended(tmp_path, run, past):
    jobs, window = outlasting(1), (18, 380)
    describe(run, jobs, window)
    errors = {}
    for name, more in ("unlent", []), ("lent", ["--past", past]):
        with serving(tmp_path / name, "--run", run, *more) as server:
            errors[name] = simulate(server, jobs, window)[1]
            assert ("paces from earlier runs" in server.log()) == bool(more)
    assert abs(errors["lent"]) < 3 and errors["unlent"] > 30


def test_the_past_answers_for_a_job_that_has_sent_nothing(run, past):
    with serving(describe(run, outlasting(1), WINDOW), "--past", past) as server:
        assert server.ask(0) == pytest.approx(4 * MS, rel=0.02)


def test_a_model_lends_its_runs_and_forecasts_the_first_skipped_iterations(run, past, out):
    smart("train", past, "--job", "lammps", "--out", out, *sets("model.kind=ridge"))
    jobs, window = outlasting(1), (36, 380)
    describe(run, jobs, window)
    errors = []
    for more in ("--past", past), ("--model", out):
        with serving(run, "--overwrite", *more) as server:
            errors.append(simulate(server, jobs, window)[1])
            assert "without the model" not in server.log()
    assert errors[0] != errors[1] and errors == pytest.approx([0, 0], abs=3)


def test_a_past_without_the_runs_folder_is_said_to_be_of_no_use(out, past):
    with serving(out, "--past", past) as server:
        server.record(0, [MS] * 9)
        assert "name the run's folder with --run" in server.log()


def test_a_broken_run_is_refused_if_named_and_else_done_without(run, out):
    (describe(run, [steady(100)], WINDOW) / "alloc.conf").write_text("0 1 x 3\n")
    assert "alloc.conf" in refusal(
        "serve", "--dir", out, "--run", run, "--bind", "tcp://127.0.0.1:*"
    )
    with serving(run) as server:
        assert simulate(server, [steady(100)], WINDOW) == pytest.approx([0], abs=0.1)
        assert "alloc.conf" in server.log()
