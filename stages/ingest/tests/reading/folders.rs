//! Folders to read, and what a run in them holds.

use std::fs;
use std::path::{Path, PathBuf};

use smart_core::Error;
use smart_core::marks::Mark;
use smart_ingest::{Framing, Run, RunOptions, SampleBatch};
use tempfile::TempDir;

pub(crate) const LOG: &str = "ITERATION 0 node 0 job 0 rank 0 time 10.000000\n";
pub(crate) const MARKS: &str = "rank,iteration,end_ns\n0,0,3000\n";

/// A path within the repository's `tests`.
pub(crate) fn given(name: &str) -> PathBuf {
    Path::new("../../tests").join(name)
}

pub(crate) fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub(crate) fn put(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub(crate) fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, content)| put(folder.path(), name, content));
    folder
}

pub(crate) fn copy_of(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in smart_ingest::list(text(&given(name))).unwrap() {
        put(folder.path(), &file.name, fs::read(file.to_string()).unwrap());
    }
    folder
}

pub(crate) struct Content {
    pub(crate) run: Run,
    pub(crate) marks: Vec<Mark>,
    /// Router, port, time and the counters, sorted.
    pub(crate) samples: Vec<(u32, u16, u64, Vec<f32>)>,
}

pub(crate) fn read(path: impl AsRef<Path>) -> Result<Content, Error> {
    // The fixtures' counter rises with time, and is no running total.
    read_with(path, RunOptions { totals: Some(Vec::new()), ..RunOptions::default() })
}

/// As a worker does, which gets the run as JSON.
pub(crate) fn read_with(path: impl AsRef<Path>, options: RunOptions) -> Result<Content, Error> {
    let run = Run::open(&RunOptions { path: text(path.as_ref()).to_owned(), ..options })?;
    let run: Run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
    let (mut marks, mut samples) = (Vec::new(), Vec::new());
    for source in &run.marks {
        for chunk in source.file.chunks(Framing::Lines, 0)? {
            source.parse(&chunk?, &run.placement, |mark, _| marks.push(mark))?;
        }
    }
    if let Some((all, topology)) = run.samples.as_ref().zip(run.topology.as_ref()) {
        let mut batch = [SampleBatch::default()];
        for source in &all.files {
            for chunk in source.file.chunks(source.framing(), 0)? {
                source.parse(&chunk?, topology, &mut batch)?;
            }
        }
        for (span, values) in batch[0].iter(all.counters.len()) {
            for (port, values) in (span.first..).zip(values.chunks(all.counters.len())) {
                samples.push((span.router.0, port, span.time_ns as u64, values.to_vec()));
            }
        }
    }
    samples.sort_by_key(|sample| (sample.0, sample.1, sample.2));
    Ok(Content { run, marks, samples })
}

#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T, Error>, words: &str) {
    let Err(error) = result else { panic!("not refused with {words:?}") };
    assert!(error.to_string().contains(words) && error.is_bad_input(), "{error}");
}

/// The run of `make_tables.py`.
#[track_caller]
pub(crate) fn assert_is_the_small_run(content: &Content) {
    let mut ends = Vec::from_iter(content.marks.iter().map(|m| (m.iteration, m.rank.0, m.end_ns)));
    ends.sort_by_key(|end| (end.0, end.1));
    let expected = (0..8).map(|n| (n / 2, n % 2, f64::from(3000 * (n / 2 + 1) + n % 2)));
    assert_eq!(ends, Vec::from_iter(expected));

    let sample = |n: u32| {
        let (router, port, tick) = (n / 26, n / 13 % 2, n % 13 + 1);
        (
            router,
            port as u16,
            1000 * u64::from(tick),
            vec![(100 * router + 10 * port + tick) as f32],
        )
    };
    assert_eq!(content.samples, Vec::from_iter((0..52).map(sample)));
    assert_eq!(content.run.samples.as_ref().unwrap().interval_ns, 1000.0);
    assert_eq!(content.run.topology.as_ref().unwrap().links().len(), 4);
}

/// Its samples as router, port, time and load, in the order of time.
pub(crate) fn small_samples() -> impl Iterator<Item = [i64; 4]> {
    (0..52).map(|n| {
        let (router, port, tick) = (n / 2 % 2, n % 2, n / 4 + 1);
        [router, port, 1000 * tick, 100 * router + 10 * port + tick]
    })
}

/// Its marks and links.
pub(crate) fn without_samples() -> TempDir {
    let folder = copy_of("fixtures/tables/intervals");
    fs::remove_file(folder.path().join("ports.parquet")).unwrap();
    folder
}
