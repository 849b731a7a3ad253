//! Standard error: log lines, and a progress bar where there is a terminal.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};
use smart::sweep::WORKER_NAME;

/// How often a batch job's log gets a line of progress.
const PERIOD: Duration = Duration::from_secs(30);
const BAR_STEPS: f64 = 1000.0;

/// Before so much of a step has been watched, its pace says too little.
const LEAST_WATCHED: Duration = Duration::from_secs(2);

static STEP: Mutex<Option<Step>> = Mutex::new(None);

/// The step that is under way.
struct Step {
    name: String,
    /// When it was first heard of, and the share that was done by then.
    first: (Instant, f64),
    last_line: Instant,
    /// None without a terminal.
    bar: Option<ProgressBar>,
}

impl Step {
    fn new(name: &str, share: f64) -> Self {
        let mut bar = None;
        if std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3} %{msg}");
            let plain = ProgressBar::new(BAR_STEPS as u64).with_finish(ProgressFinish::AndClear);
            bar = Some(
                plain
                    .with_style(style.expect("the template is fixed"))
                    .with_prefix(name.to_owned()),
            );
        }
        let now = Instant::now();
        Self { name: name.to_owned(), first: (now, share), last_line: now, bar }
    }

    /// The end of a line of progress. Work that an earlier call had done does not count as quick.
    fn time_left(&self, share: f64) -> String {
        let (since, done) = (self.first.0.elapsed(), share - self.first.1);
        match Duration::try_from_secs_f64(since.as_secs_f64() * (1.0 - share) / done) {
            Ok(left) if since >= LEAST_WATCHED => format!(", about {} left", HumanDuration(left)),
            _ => String::new(),
        }
    }
}

pub(crate) fn start() {
    static LOGGER: OnceLock<Logger> = OnceLock::new();
    if log::set_logger(LOGGER.get_or_init(|| Logger(Instant::now()))).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Only the first process speaks.
pub(crate) fn silence() {
    log::set_max_level(LevelFilter::Off);
}

pub(crate) fn is_silenced() -> bool {
    log::max_level() == LevelFilter::Off
}

/// Shows how much of a step is done, and how long the rest will take.
pub(crate) fn progress(name: &str, share: f64) {
    if is_silenced() {
        return;
    }
    if share >= 1.0 {
        return clear();
    }
    let mut current = lock(&STEP);
    current.take_if(|step| step.name != name);
    let step = current.get_or_insert_with(|| Step::new(name, share));
    let left = step.time_left(share);
    if let Some(bar) = &step.bar {
        bar.set_message(left);
        bar.set_position(bar.position().max((share * BAR_STEPS) as u64));
    } else if step.last_line.elapsed() > PERIOD {
        step.last_line = Instant::now();
        // The logger takes the lock too.
        drop(current);
        log::info!("{name}: {:.0} %{left}", 100.0 * share);
    }
}

/// Takes the progress bar away.
pub(crate) fn clear() {
    lock(&STEP).take();
}

/// Writes a line above the progress bar.
pub(crate) fn line(text: &str) {
    // With standard error closed there is nobody left to tell.
    let write = || drop(std::io::stderr().write_all(format!("{text}\n").as_bytes()));
    match lock(&STEP).as_ref().and_then(|step| step.bar.as_ref()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Logger(Instant);

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("smart")
    }

    fn log(&self, record: &Record<'_>) {
        let label = match record.level() {
            Level::Error => "error: ".to_owned(),
            Level::Warn => "warning: ".to_owned(),
            _ => {
                let thread = std::thread::current();
                let worker = thread.name().filter(|name| name.starts_with(WORKER_NAME));
                let worker = worker.map(|name| format!("{name}: ")).unwrap_or_default();
                format!("[{:6.1} s] {worker}", self.0.elapsed().as_secs_f64())
            }
        };
        if self.enabled(record.metadata()) {
            line(&format!("{label}{}", record.args()));
        }
    }

    fn flush(&self) {}
}
