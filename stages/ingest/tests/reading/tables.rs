//! Tables as pandas, Spark and spreadsheets save them.

use std::collections::BTreeMap;

use smart_ingest::{Framing, RunOptions};

use crate::folders::*;

#[test]
fn an_index_is_no_counter_and_durations_are_nanoseconds() {
    for name in ["indexed", "durations", "intervals", "partitioned"] {
        let content = read(given("fixtures/tables").join(name)).unwrap();
        assert_is_the_small_run(&content);
        assert_eq!(content.run.warnings, [""; 0], "{name}");
    }
}

#[test]
fn dates_keep_every_nanosecond_and_share_an_origin() {
    let content = read(given("fixtures/tables/dates")).unwrap();
    assert_is_the_small_run(&content);
    assert!(content.run.warnings[0].contains("count from 2026-03-01 12:00:00"));
}

#[test]
fn dates_and_unix_times_are_on_one_clock() {
    let folder = copy_of("fixtures/tables/dates");
    std::fs::remove_file(folder.path().join("ports.parquet")).unwrap();
    put(folder.path(), "ports.csv", "router,port,time_ns,load\n0,0,1772366400000001000,5\n");
    let content = read(&folder).unwrap();
    assert_eq!(content.marks[0].end_ns, content.samples[0].2 as f64 + 2000.0);
}

#[test]
fn partitions_give_their_columns_whether_they_are_found_or_named() {
    let folder = copy_of("fixtures/tables/partitioned");
    for name in ["_SUCCESS", "._SUCCESS.crc", "_temporary/0/router=1/part-0.parquet"] {
        put(folder.path(), &format!("ports/{name}"), "");
    }
    let named = RunOptions {
        marks: Some(vec!["ends/**/*.parquet".to_owned()]),
        samples: Some(vec!["ports".to_owned()]),
        links: Some("wires/".to_owned()),
        ..RunOptions::default()
    };
    for options in [RunOptions::default(), named] {
        let content =
            read_with(&folder, RunOptions { totals: Some(Vec::new()), ..options }).unwrap();
        assert_is_the_small_run(&content);
        assert!(content.marks.iter().all(|mark| mark.job.0 == 3));
    }
}

#[test]
fn a_partitioned_table_resumes_at_any_of_its_chunks() {
    let run = read(given("fixtures/tables/partitioned")).unwrap().run;
    let file = &run.samples.unwrap().files[0].file;
    let from = |offset| {
        let chunks = file.chunks(Framing::Lines, offset).unwrap().map(Result::unwrap);
        Vec::from_iter(chunks.map(|chunk| (chunk.index, chunk.offset, chunk.hash())))
    };
    let all = from(0);
    assert_eq!(Vec::from_iter(all.iter().map(|chunk| chunk.0)), [0, 1, 2, 3]);
    assert_eq!(from(all[2].1), all[2..]);
    let error = file.error_in_line(all[2].1 + 4, "wrong").to_string();
    assert!(error.ends_with("router=1/port=0/part-0.parquet: row 4: wrong"), "{error}");
}

#[test]
fn text_in_partitions_is_read_in_the_order_of_their_numbers() {
    let folder = without_samples();
    let mut parts = BTreeMap::new();
    for [router, port, time, load] in small_samples() {
        let part = parts.entry(time).or_insert_with(|| "router;port;load".to_owned());
        *part += &format!("\r\n{router};{port};{load}");
    }
    for (time, part) in &parts {
        put(folder.path(), &format!("ports/time_ns={time}/data_0.csv"), part);
    }
    put(folder.path(), "ports/time_ns=1000/data_1.csv", "");
    assert_is_the_small_run(&read(&folder).unwrap());

    put(folder.path(), "ports/time_ns=9000/data_0.csv", "router;port;load\n0;0;1\n0;1;x\n");
    assert_refused(read(&folder), "time_ns=9000/data_0.csv:3: load is \"x\"");
    put(folder.path(), "ports/time_ns=9000/data_0.csv", "rou");
    assert_refused(read(&folder), "time_ns=9000/data_0.csv:1: it lacks columns");
}

#[test]
fn links_may_come_in_several_parts() {
    let folder = copy_of("fixtures/tables/indexed");
    let links = std::fs::read_to_string(folder.path().join("links.csv")).unwrap();
    std::fs::remove_file(folder.path().join("links.csv")).unwrap();
    let (header, rows) = links.split_once('\n').unwrap();
    for (number, row) in rows.lines().enumerate() {
        put(folder.path(), &format!("links/part-0000{number}.csv"), format!("{header}\n{row}\n"));
    }
    assert_is_the_small_run(&read(&folder).unwrap());
}

#[test]
fn row_numbers_in_text_are_no_counter() {
    for name in ["", "Unnamed: 0", "index", "__index_level_0__"] {
        let folder = without_samples();
        let rows =
            small_samples().zip(0..).map(|([r, p, t, l], n)| format!("{n},{r},{p},{t},{l}\n"));
        let header = format!("{name},router,port,time_ns,load\n");
        put(folder.path(), "ports.csv", header + &String::from_iter(rows));
        assert_is_the_small_run(&read(&folder).unwrap());
    }
}

#[test]
fn decimal_commas_are_read_unless_they_may_mark_thousands() {
    assert_eq!(read(given("cases/decimal-commas/run")).unwrap().marks[0].end_ns, 1500.25);
    for (separator, quote) in [(";", ""), ("\t", ""), (",", "\"")] {
        let folder = without_samples();
        let mut table = ["router", "port", "time_ns", "load"].join(separator);
        for row in small_samples() {
            table +=
                &format!("\n{}", row.map(|n| format!("{quote}{n},000{quote}")).join(separator));
        }
        put(folder.path(), "ports.csv", table);
        assert_is_the_small_run(&read(&folder).unwrap());
    }
    let folder = folder_of(&[("m.csv", "rank;iteration;end_ns\n0;0;1,500\n")]);
    assert_refused(read(&folder), "m.csv:2: the time is \"1,500\", whose comma may mark");
}

#[test]
fn the_fingerprint_of_a_plain_table_has_no_newer_fields() {
    let run = read(folder_of(&[("m.csv", MARKS)])).unwrap().run;
    let json = serde_json::json!(run);
    assert_eq!(json["placement"].to_string(), r#"{"slots":1,"terminals":1,"known":null}"#);
    let header = json["marks"][0]["form"]["Table"].as_object().unwrap();
    assert_eq!(Vec::from_iter(header.keys()), ["names", "separator", "offset", "text"]);
}
