//! A file that claims a format is read or refused, and never passed over.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::{RngExt, SeedableRng};
use smart_ingest::RunOptions;

use crate::folders::*;

fn parquet(codec: Compression, version: WriterVersion) -> Vec<u8> {
    let column = |at: usize| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(small_samples().map(|row| row[at])))
    };
    let columns = ["router", "port", "time_ns", "load"].into_iter().zip((0..4).map(column));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(codec).set_writer_version(version);
    let mut writer =
        ArrowWriter::try_new(vec![], batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn csv() -> Vec<u8> {
    let rows = small_samples().map(|[r, p, t, load]| format!("{r},{p},{t},{load}\n"));
    format!("router,port,time_ns,load\n{}", String::from_iter(rows)).into_bytes()
}

fn gzip(content: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_codec_is_read() {
    for codec in ["snappy", "gzip(6)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)", "uncompressed"] {
        let folder = without_samples();
        put(folder.path(), "ports", parquet(codec.parse().unwrap(), WriterVersion::PARQUET_1_0));
        assert_is_the_small_run(&read(&folder).unwrap());
    }
}

#[test]
fn a_cut_or_damaged_file_is_refused_under_any_name() {
    let table = parquet(Compression::SNAPPY, WriterVersion::PARQUET_1_0);
    let (packed, zstd) = (gzip(&csv(), 6), zstd::encode_all(&csv()[..], 1).unwrap());
    let headless = |content: &[u8]| [&[0; 8], &content[8..]].concat();
    // Without compression, only the checksum at the end shows that the header is damaged.
    let mut garbled = gzip(&csv().repeat(200), 0);
    while let Some(at) = garbled.windows(6).position(|word| word == b"router") {
        garbled[at] = b'x';
    }
    for (name, content, cause) in [
        ("ports.parquet", table[..table.len() / 2].to_vec(), "it is cut"),
        ("ports", table[..table.len() - 1].to_vec(), "it is cut"),
        ("ports.parquet", b"PA".to_vec(), "damaged"),
        ("ports.parquet", Vec::new(), "is empty"),
        ("ports", headless(&table), "damaged"),
        ("ports/router=1/part-0.parquet", table[..99].to_vec(), "it is cut"),
        ("ports.parquet.gz", gzip(&table[..99], 6), "it is cut"),
        ("ports.csv.gz", packed[..packed.len() / 2].to_vec(), "cut short"),
        ("ports.csv.gz", headless(&packed), "damaged"),
        ("ports.csv.gz", garbled, "damaged"),
        ("ports.zst", zstd[..zstd.len() / 2].to_vec(), "cut short"),
        ("ports.zst", headless(&zstd), "damaged"),
        ("ports.csv.xz", b"\xfd7zXZ\0\0\x04".to_vec(), "packed with xz"),
    ] {
        let folder = without_samples();
        put(folder.path(), name, content);
        assert_refused(read(&folder), &format!("{name}: "));
        assert_refused(read(&folder), cause);

        let marks_alone = RunOptions {
            marks: Some(vec!["ends.csv".to_owned()]),
            samples: Some(Vec::new()),
            ..RunOptions::default()
        };
        assert_eq!(read_with(&folder, marks_alone).unwrap().marks.len(), 8);
    }
}

#[test]
fn sound_files_of_other_kinds_are_passed_over() {
    let folder = copy_of("fixtures/tables/indexed");
    put(folder.path(), "notes.txt.gz", gzip(b"nothing to see", 6));
    put(folder.path(), "unpacked.log.gz", "nothing to see");
    put(folder.path(), "sources.tar.xz", b"\xfd7zXZ\0\0\x04");
    put(folder.path(), "job.yaml", "{% if x %}\nname: [\n");
    put(folder.path(), "meta.json", r#"{"schema_version": 2, "topology": "ring", "user": "me"}"#);
    let content = read(&folder).unwrap();
    assert_is_the_small_run(&content);
    assert_eq!(content.run.warnings, [""; 0]);
}

#[test]
fn no_damage_to_parquet_panics() {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
    let folder = without_samples();
    let tables = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]
        .map(|version| parquet(Compression::UNCOMPRESSED, version));
    let mut refused = 0;
    for round in 0..1500 {
        let mut table = tables[round % 2].clone();
        for _ in 0..2 {
            let at = random.random_range(0..table.len());
            table[at] = random.random();
        }
        put(folder.path(), "samples.parquet", table);
        if let Err(error) = read(&folder) {
            assert!(error.place.as_ref().unwrap().ends_with("samples.parquet"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 500, "{refused}");
}
