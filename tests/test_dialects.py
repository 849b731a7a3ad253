"""Every form of input, against brute force."""

import gzip

import numpy as np
import polars as pl
import pytest
import simulated as sim
import zstandard
from harness import attempt, refusal, same_tables, sets, smart, table
from simulated import INTERVAL, Dragonfly


def config(run, text):
    path = run.parent / "smart.toml"
    path.write_text(f'[[runs]]\npath = "{run.name}"\n{text}')
    return "--config", path


def assert_windows(out, end_ns, samples, counter):
    """`samples` maps (router, port) to pairs of time and value."""
    windows = table(out, "windows")
    assert len(windows) == len(end_ns) * len(samples)
    for place, pairs in samples.items():
        wanted = sim.brute_force(end_ns, pairs)
        np.testing.assert_allclose(sim.stored(windows, *place, counter), wanted, 1e-6, 1e-6)


def traffic(values):
    times = INTERVAL * np.arange(1, len(values) + 1)
    return {
        at: list(zip(times, values[:, at[0], at[1], 1])) for at in np.ndindex(values.shape[1:3])
    }


@pytest.mark.parametrize("form", ["log", "binary"])
def test_samples_give_the_windows_of_brute_force(run, out, form):
    smart("dataset", sim.write_run(run, form), "--out", out)
    end_ns = sim.ends(0, 30)
    assert_windows(
        out, end_ns, traffic(sim.counters(0, Dragonfly(), end_ns.max())), "traffic_bytes"
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_sparse_log_fills_idle_ports_adds_levels_and_honours_rollbacks(run, out, seed):
    machine, end_ns, random = Dragonfly(), sim.ends(seed, 25), np.random.default_rng(seed)
    machine.write(run)
    (run / "iteration-logs").write_text("".join(sim.marks(end_ns)))
    values = sim.counters(seed, machine, end_ns.max() + INTERVAL)
    values[2:-1] *= random.random(values[2:-1].shape[:3] + (1,)) < 0.4
    values[10:30, 1] = 0
    values[[0, 1, -1], :, 0, 1] += 1
    files, samples = [[], []], {}
    for tick, router in np.ndindex(values.shape[:2]):
        time, rows = (tick + 1) * INTERVAL + 7 * router, []
        for port, (busy, sent) in enumerate(values[tick, router]):
            samples.setdefault((router, port), []).append((time, sent))
            for level, share in enumerate([sent - sent // 3, sent // 3]):
                rows += [(port, level, share, busy)] * bool(share)
        for wrong in [5, 0] if random.random() < 0.2 else [0]:
            text = "\n {} {:f} {} {} 0.0 1 {:.0f} {:f}"
            files[router % 2] += [
                text.format(router, time, p, q, s + wrong, b) for p, q, s, b in rows
            ]
    for number, rows in enumerate(files):
        (run / f"router-bw-tracker-{number}").write_text(f"\n {sim.LOG_HEADER}" + "".join(rows))
    smart("dataset", run, "--out", out, "--threads", 1 + seed)
    assert_windows(out, end_ns, samples, "traffic_bytes")


@pytest.mark.parametrize("form", ["csv", "parquet", "by port"])
def test_a_fat_tree_comes_in_through_the_three_tables(run, out, tmp_path, form):
    frames = sim.fat_tree(run)
    if form == "by port":
        frames["samples"] = frames["samples"].sort("router", "port", "time_ns")
    for number, frame in enumerate(frames.values()):
        write = frame.write_parquet if form == "parquet" else frame.write_csv
        write(run / f"table-{number}")
    smart("dataset", run, "--out", out, *config(run, "interval_ns = 1000"))
    ports = frames["samples"].group_by("router", "port")
    samples = {place: rows["time_ns", "drift"].rows() for place, rows in ports}
    assert_windows(out, sim.ends(1, 60), samples, "drift")
    assert table(out, "links").drop("run").rows() == frames["links"].sort("router", "port").rows()
    metrics = smart(
        "train", out, "--out", tmp_path / "m", *sets("model.kind=gnn", "train.epochs=1")
    )
    assert metrics["test"]["gnn"]["mape"] < metrics["test"]["last"]["mape"] / 2


def test_the_three_forms_of_marks_are_equal(tmp_path):
    end_ns = sim.ends(0, 9)
    lines, older = sim.marks(end_ns), sim.marks(end_ns, word=" MARK_")
    chatter = [line.replace("\n", " ======== CHANGE 3\nGVT 17 is 5% complete\n") for line in older]
    forms = {
        "a": {"iteration-logs/pe=0.txt": lines[::2], "iteration-logs/pe=1.txt": lines[:0:-2]},
        "b": {"iteration-logs": lines},
        "c": {"slurm-7.out": ["ROSS Version\n", *chatter]},
    }
    for name, files in forms.items():
        for file, content in files.items():
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_text("".join(content))
        smart("dataset", tmp_path / name, "--out", tmp_path / f"{name}.out")
        assert table(tmp_path / f"{name}.out", "iterations")["end_ns"].to_list() == [*end_ns.flat]


SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "case": lambda text: text.swapcase(),
    "empty rows": lambda text: text.replace(b"\n", b"\n\n"),
    "title": lambda text: b"Results of Tuesday\n" + text,
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "gzip": gzip.compress,
    "zstd": zstandard.compress,
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_like_clean_ones(run, out, tmp_path, way):
    smart("dataset", sim.write_run(run), "--out", tmp_path / "clean")
    for path in run / "iteration-logs", run / "router-bw-tracker-0":
        path.write_bytes(SAVED[way](path.read_bytes()))
    assert smart("dataset", run, "--out", out)["runs"][0]["warnings"] == []
    assert same_tables(out, tmp_path / "clean")


def test_slots_map_to_terminals_and_parallel_links_pair_up_in_order(run, out):
    Dragonfly(terminals=3, slots=2, parallel=2).write(run)
    (run / "iteration-logs").write_text("".join(sim.marks(sim.ends(0, 3, ranks=6))))
    smart("dataset", run, "--out", out)
    assert table(out, "iterations")["terminal"][:6].to_list() == [0, 1, 3, 4, 6, 7]
    local = table(out, "links").filter(router=2, kind="local")
    assert local["port", "peer_router", "peer_port"].rows() == [(0, 3, 0), (1, 3, 1)]


@pytest.mark.parametrize("key", ['num_rails="2"', 'num_planes="2"', 'link-failure-file="down"'])
def test_wiring_that_is_not_supported_is_refused_by_name(run, out, key):
    Dragonfly().write(sim.write_run(run), params=f"{key};")
    error = refusal("dataset", run, "--out", out)
    assert "network.conf:" in error and key.split("=")[0] in error


def test_predicted_iterations_are_left_out(run, out):
    def kept(*args):
        smart("dataset", run, "--out", out, "--overwrite", *args)
        assert set(table(out, "windows")["iteration"]) == set(table(out, "iterations")["iteration"])
        return set(table(out, "windows")["iteration"])

    director = (
        'DIRECTOR { surrogate_enabled=1; inferencing_enabled=1; start_iter="5"; end_iter="9"; }'
    )
    Dragonfly().write(sim.write_run(run), blocks=director)
    assert kept() == set(range(30)) - set(range(5, 10))
    Dragonfly().write(run, blocks='NETWORK_SURROGATE { enable="1"; }')
    assert "predicted_iterations" in refusal("dataset", run, "--out", out)
    assert kept(*config(run, "predicted_iterations = [[20, 99]]")) == set(range(20))
    Dragonfly().write(run)
    lines = sim.marks(sim.ends(0, 30))
    jump = [f"SKIPPED TO {line}" for line in lines[4 * 14 : 4 * 15]]
    (run / "iteration-logs").write_text("".join(lines[: 4 * 10] + jump + lines[4 * 15 :]))
    assert kept() == set(range(30)) - set(range(10, 15))


def test_the_config_gives_names_labels_and_counters_by_glob(tmp_path, out):
    for name in "a1", "a2", "b":
        sim.write_run(tmp_path / "runs" / name)
    (tmp_path / "c.toml").write_text("""
        dataset.counters = ["busy-time", "vc-occupancy"]
        runs = [
            { path = "runs/*", labels = { site = "x" } },
            { path = "runs/a*", labels = { routing = "min" } },
            { path = "runs/b", name = "bee", counters = ["bw-consumed"] },
        ]""")
    smart("dataset", "--config", tmp_path / "c.toml", "--out", out)
    a1, a2, bee = smart("info", out)["runs"]
    assert a1["labels"] == a2["labels"] == {"site": "x", "routing": "min"}
    assert a1["counters"] == ["busy_ns", *(f"vc_occupancy_{k}" for k in range(4))]
    assert (bee["name"], bee["labels"], bee["counters"]) == ("bee", {"site": "x"}, ["bw_consumed"])


def test_different_workloads_do_not_mix_under_one_number(tmp_path, out):
    for name, workload in ("a", "milc"), ("b", "lammps"), ("c", "milc"):
        (sim.write_run(tmp_path / name, "none", 50) / "workload.conf").write_text(
            f"4 {workload} 0 0\n"
        )
    smart("dataset", *(tmp_path / name for name in "abc"), "--out", out)
    train = ["train", out, "--out", tmp_path / "m", "--set", "model.kind=ridge", "--job"]
    assert "a has job 0 (milc), b has job 0 (lammps)" in refusal(*train, 0)
    assert smart(*train, "milc")["provenance"]["runs"] == ["a", "c"]
    assert "run a has no port samples" in refusal(*train, "milc", "--set", "model.kind=gnn")


def test_windows_beyond_the_samples_are_null_counted_and_scored_apart(run, out, tmp_path):
    end_ns, log = sim.ends(0, 100), sim.write_run(run, iterations=100) / "router-bw-tracker-0"
    values = sim.counters(0, Dragonfly(), end_ns[90].max())
    log.write_text("".join(sim.log_rows(values)))
    (warning,) = smart("dataset", run, "--out", out)["runs"][0]["warnings"]
    assert_windows(out, end_ns, traffic(values), "traffic_bytes")
    null = table(out, "windows").filter(pl.col("busy_ns_max").is_null())["iteration"].n_unique()
    assert null == 8 and "does not cover 8 of job 0's 100 windows" in warning
    model = tmp_path / "m"
    metrics = smart("train", out, "--out", model, *sets("model.kind=gnn", "train.epochs=1"))
    assert metrics["test"]["gnn"]["by_sampling"].keys() == {"covered", "uncovered"}
    forecast = smart("predict", model, run)
    assert forecast["sample_age_ns"] == pytest.approx(end_ns.max() - len(values) * INTERVAL)
    assert not forecast["covered"] and "older" in attempt("predict", model, run).stdout


def test_a_backup_beside_a_log_is_not_read(run, out, tmp_path):
    smart("dataset", sim.write_run(run), "--out", tmp_path / "clean")
    other = sim.write_run(tmp_path / "other", seed=1)
    for name in "router-bw-tracker-0", "iteration-logs":
        (other / name).rename(run / f"{name}.bak")
    assert len(smart("dataset", run, "--out", out)["runs"][0]["warnings"]) == 2
    assert same_tables(out, tmp_path / "clean")


def test_a_sparse_file_that_lags_leaves_null_and_not_idle_ports(run, out):
    sim.write_run(run, "none")
    for number, ticks in enumerate([100, 20]):
        routers = range(3 * number, 3 * number + 3)
        rows = [f"\n{r} {1000 * t} 0 0 1 1 5 0" for t in range(1, ticks) for r in routers]
        (run / f"router-bw-tracker-{number}").write_text(sim.LOG_HEADER + "".join(rows))
    (run / "router-bw-tracker-2").write_text(f"{sim.LOG_HEADER}\n 5 10")
    empty, uncovered = smart("dataset", run, "--out", out)["runs"][0]["warnings"]
    assert "router-bw-tracker-2" in empty and "does not cover" in uncovered
    late = table(out, "windows").filter(iteration=25, port=1)
    assert late["traffic_bytes_max"].to_list() == [0, 0, 0, None, None, None]
