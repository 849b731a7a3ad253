//! Which folders are runs.

use std::path::Path;

use smart_ingest::runs_within;

use crate::folders::*;

/// A file's content follows from its name.
fn content(name: &str) -> &'static str {
    match name.rsplit('/').next().unwrap() {
        "iteration-logs" | "pe=0.txt" => LOG,
        "slurm-1.out" => "ROSS\n MARK_0 node 0 job 0 rank 0 time 10.000000\n",
        "network.conf" => "PARAMS { a=1; }",
        "ports.csv" => "router,port,time_ns,load\n0,0,1,1\n",
        "data_0.csv" => "iteration,end_ns\n0,5\n",
        "cut.parquet" => "PAR1 and no more",
        name if name.ends_with(".csv") => MARKS,
        _ => "nothing",
    }
}

fn runs(folder: &Path) -> String {
    let runs = runs_within(&smart_ingest::RunOptions {
        path: text(folder).to_owned(),
        ..Default::default()
    })
    .unwrap();
    let names = runs.iter().map(|run| run.strip_prefix(text(folder)).unwrap());
    Vec::from_iter(names.map(|name| name.strip_prefix('/').unwrap_or("."))).join(" ")
}

#[test]
fn a_folder_is_one_run_or_gives_its_runs() {
    for (files, expected) in [
        ("notes", "."),
        ("iteration-logs/pe=0.txt old/iteration-logs", "."),
        ("network.conf lp-io/iteration-logs", "."),
        ("network.conf sim/7/iteration-logs", "."),
        ("slurm-1.out output/iteration-logs/pe=0.txt", "."),
        ("logs/slurm-1.out output/lp-io/iteration-logs", "."),
        ("output/iteration-logs stats/cut.parquet", "."),
        ("ports.csv job0/m.csv job1/m.csv", "."),
        ("rank=0/data_0.csv rank=1/data_0.csv", "."),
        ("job=0/m.csv job=1/m.csv", "."),
        ("ends/rank=0/data_0.csv ends/rank=1/data_0.csv ports/cut.parquet", "."),
        ("ends/day=1/part-0.csv ends/day=2/part-0.csv", "."),
        ("a/iteration-logs b/m.csv c/slurm-1.out plots/notes", "a b c"),
        ("network.conf slurm-1.out logs/slurm-1.out a/iteration-logs b/iteration-logs", "a b"),
        ("x/a/iteration-logs y/1/2/3/b/iteration-logs/pe=0.txt", "x/a y/1/2/3/b"),
        ("x/y/a/iteration-logs", "x/y/a"),
        ("a/lp-io/iteration-logs b/network.conf b/sim/iteration-logs", "a b"),
        ("seed=1/m.csv seed=2/m.csv job=7/iteration-logs", "job=7 seed=1 seed=2"),
        ("a/ends/part-0.csv a/ends/part-1.csv b/ends/rank=0/data_0.csv", "a b"),
        ("seed=1/ends/part-0.csv seed=2/ends/part-0.csv", "seed=1 seed=2"),
        ("a/m.csv a/ports.csv b/ports.csv c/cut.parquet", "a b c"),
        ("a/m.csv b/m.csv .trash/m.csv set/manifest.json set/parts/1/iterations/0.csv", "a b"),
    ] {
        let files = Vec::from_iter(files.split(' ').map(|name| (name, content(name))));
        assert_eq!(runs(folder_of(&files).path()), expected, "{files:?}");
    }
}

#[test]
fn links_neither_repeat_a_run_nor_loop() {
    let folder = folder_of(&[("x/a/m.csv", MARKS), ("x/b/m.csv", MARKS), ("y/c/m.csv", MARKS)]);
    for (target, link) in [("b", "x/latest"), ("..", "x/up"), ("../y", "x/more"), (".", "y/loop")] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(runs(&folder.path().join("x")), "a b more/c");
}

#[test]
fn what_is_no_folder_or_is_one_run_stands_for_itself() {
    for name in ["absent", "simulated.py", "fixtures/tables/partitioned", "fixtures/format1/run"] {
        assert_eq!(runs(&given(name)), ".");
    }
    assert_eq!(runs(&given("fixtures/tables")), "dates durations indexed intervals partitioned");
}
