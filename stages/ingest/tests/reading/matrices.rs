//! Records of communication.

use std::path::Path;

use smart_core::Error;
use smart_core::traffic::Traffic;
use smart_ingest::read_communication;

use crate::folders::*;

fn read_traffic(location: &str) -> Result<(Traffic, Vec<String>), Error> {
    read_communication(location).map(|record| (record.traffic, record.notes))
}

fn of_text(name: &str, content: &str) -> Result<(Traffic, Vec<String>), Error> {
    read_traffic(text(&folder_of(&[(name, content)]).path().join(name)))
}

fn pairs(traffic: &Traffic) -> Vec<(u32, u32, f64)> {
    traffic.pairs.iter().map(|pair| (pair.from, pair.to, pair.bytes)).collect()
}

fn as_text(ranks: u32, volume: impl Fn(u32, u32) -> u32) -> Vec<String> {
    let row = |from| Vec::from_iter((0..ranks).map(|to| volume(from, to).to_string())).join(",");
    (0..ranks).map(row).collect()
}

#[test]
fn each_case_is_its_stencil() {
    for (name, rows, columns, bytes) in [
        ("joined-monitoring-file/phase_1.prof", 4, 3, 4096.0),
        ("joined-monitoring-file", 4, 3, 4096.0),
        ("matrix-market/halo.mtx", 5, 4, 2048.0),
        ("matrix-with-empty-cells/pivot.csv", 4, 4, 512.0),
        ("matrix-with-last-rank-first/threads.csv", 5, 4, 300.0),
    ] {
        let (traffic, _) = read_traffic(text(&given("cases").join(name))).unwrap();
        let ranks: u32 = rows * columns;
        let apart = |a: u32, b: u32| {
            (a / columns).abs_diff(b / columns) + (a % columns).abs_diff(b % columns)
        };
        let all = (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to, bytes)));
        assert_eq!(pairs(&traffic), Vec::from_iter(all.filter(|p| apart(p.0, p.1) == 1)), "{name}");
        assert_eq!(traffic.ranks, ranks);
    }
}

#[test]
fn a_chain_is_the_same_however_pandas_and_scipy_saved_it() {
    let files = smart_ingest::list(text(&given("fixtures/tables/chain"))).unwrap();
    assert_eq!(files.len(), 11);
    for file in files {
        let (traffic, _) = read_traffic(&file.to_string()).unwrap();
        let chain = (0..5).map(|rank| (rank, rank + 1, f64::from(100 + rank)));
        assert_eq!((traffic.ranks, pairs(&traffic)), (6, chain.collect()), "{file}");
    }
}

#[test]
fn small_matrices_of_every_dialect_are_alike() {
    for content in [
        "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.5\n3 2 7\n",
        "%%MatrixMarket matrix array real symmetric\n%\n3 3\n0\n1.5\n0\n0\n7\n0\n",
        "0;1,5;0\n1,5;0;7\n0;7;0\n",
        "Bytes,,\n,1.5,\n1.5,,7\n,7,\n,,\n",
        "\"\",\"0\",\"1\",\"2\"\n\"1\",0,1.5,0\n\"2\",1.5,0,7\n\"3\",0,7,0\n",
        "from,0,1,2\n1,0,1.5,0\n2,1.5,0,7\n3,0,7,0\n",
        "0;1;2;\n;1.5;;\n1.5;;7;\n;7;;\n",
        "\ta\tb\tc\na\t\t1.5\t\nb\t1.5\t\t7\nc\t\t7\t\n",
        "from,2,1,3\n1,1.5,,\n3,7,,\n2,,1.5,7\n",
        "src;dst;bytes\n0;1;1,5\n1;0;1,5\n1;2;7\n2;1;7\n",
    ] {
        let (traffic, _) = of_text("m", content).unwrap();
        let expected = [(0, 1, 1.5), (1, 0, 1.5), (1, 2, 7.0), (2, 1, 7.0)];
        assert_eq!((traffic.ranks, pairs(&traffic)), (3, expected.into()), "{content}");
    }
}

#[test]
fn an_empty_diagonal_is_no_corner() {
    let (traffic, _) = of_text("m", ",100,200\n300,,400\n500,600,\n").unwrap();
    assert_eq!((traffic.ranks, pairs(&traffic)[2]), (3, (1, 0, 300.0)));
    let (traffic, _) = of_text("m", "a,,3,7\nb,1,,5\nc,4,9,\n").unwrap();
    assert_eq!((traffic.ranks, pairs(&traffic)[2]), (3, (1, 0, 1.0)));
}

#[test]
fn only_a_matrix_that_is_upside_down_is_turned() {
    let upright: [&dyn Fn(u32, u32) -> u32; 4] = [
        &|from, to| u32::from(to == from + 2),
        &|from, to| u32::from(to == (from + 2) % 6),
        &|from, to| u32::from(to == from || to == from + 2),
        &|from, to| u32::from(from.abs_diff(to) == 1),
    ];
    for volume in upright {
        let (traffic, _) = of_text("m", &as_text(6, volume).join("\n")).unwrap();
        assert!(traffic.pairs.len() > 3);
        assert!(traffic.pairs.iter().all(|pair| volume(pair.from, pair.to) == 1));
    }
    let dense = |from: u32, to: u32| if from == to { 0 } else { 1 + from * to };
    let mut rows = as_text(8, dense);
    rows.reverse();
    let (traffic, notes) = of_text("m", &rows.join("\n")).unwrap();
    assert!(traffic.pairs.iter().all(|pair| pair.bytes == f64::from(dense(pair.from, pair.to))));
    assert!(traffic.pairs.len() == 56 && notes[0].contains("reverse order"));
}

#[test]
fn an_edge_list_that_starts_at_1_gets_a_hint() {
    let notes =
        |edges: &str| of_text("e", &format!("source,destination,bytes\n{edges}")).unwrap().1;
    assert!(notes("1,2,5\n2,1,5\n")[0].contains("numbers the ranks from 1"));
    assert!(notes("1,2,5\n2,0,5\n").is_empty());
}

#[test]
fn edges_may_be_partitioned() {
    let part = "destination,bytes\n1,5\n";
    let folder = folder_of(&[("source=0/data_0.csv", part), ("source=2/data_0.csv", part)]);
    assert_eq!(pairs(&read_traffic(text(folder.path())).unwrap().0), [(0, 1, 5.0), (2, 1, 5.0)]);
}

#[test]
fn real_files_joined_in_any_order_are_their_folder() {
    let folder = Path::new("../../pipeline/communication");
    let ranks = smart_ingest::list(text(folder)).unwrap();
    let ranks = ranks.iter().filter(|file| file.name.ends_with(".prof"));
    let parts =
        Vec::from_iter(ranks.map(|file| std::fs::read_to_string(file.to_string()).unwrap()));
    let (apart, _) = read_traffic(text(folder)).unwrap();
    let (joined, _) = of_text("all.txt", &parts.concat()).unwrap();
    assert_eq!((joined.ranks, pairs(&joined)), (24, pairs(&apart)));
    assert_eq!(format!("{:?}", joined.collectives), format!("{:?}", apart.collectives));

    assert_refused(of_text("a.prof", &parts[0]), "is one rank's file");
    assert_refused(of_text("a.prof", &parts[1..].concat()), "rank 0 is missing");
    assert_refused(of_text("a.prof", &parts.concat().repeat(2)), "rank 0 comes a second time");
    let cut = parts[1..].concat() + "# POINT TO POINT\n";
    assert_refused(of_text("a.prof", &cut), "it is cut");
}

#[test]
fn a_bad_matrix_is_refused_with_its_place() {
    let banner = "%%MatrixMarket matrix coordinate integer general\n";
    for (name, content, cause) in [
        ("m", format!("{banner}2 2 2\n1 2 5\n"), "m: has 1 of its 2 entries"),
        ("m", format!("{banner}2 2 1\n0 1 5\n"), "m:3: the row is 0, not a whole number from 1"),
        ("m", format!("{banner}2 3 1\n1 2 5\n"), "m:2: it has 2 rows of 3 values"),
        ("m", banner.replace("integer", "complex"), "m:1: the banner says \"complex\""),
        ("m.mtx", "2 2 1\n1 2 5\n".to_owned(), "does not start with `%%MatrixMarket`"),
        ("m", "from,0,1\n0,,x\n1,5,\n".to_owned(), "m:2: to rank 1, the volume is \"x\""),
        ("m", ",9,,\n9,,9,\n".to_owned(), "m: has 2 rows of 4 values"),
        ("m", "0;1,500\n2,500;0\n".to_owned(), "m:1: to rank 1, the volume is \"1,500\", whose"),
        ("m", "0,1,2\n3,0,5\n".to_owned(), "m: has 2 rows of 3 values"),
        ("m", "0,1,2\n3,0\n4,4,0\n".to_owned(), "m:2: the row has 2 values"),
        ("m", "a,b,c,d\n0,1,1,9\n1,2,1,9\n2,0,1,9\n".to_owned(), "m:1: the columns are unknown"),
        ("m", String::new(), "m: is neither"),
    ] {
        assert_refused(of_text(name, &content), cause);
    }
}
