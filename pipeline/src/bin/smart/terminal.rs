//! Standard error: log lines, and a progress bar where there is a terminal.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};

/// How often a batch job's log gets a line of progress.
const PERIOD: Duration = Duration::from_secs(30);
const BAR_STEPS: f64 = 1000.0;

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
static LAST_LINE: Mutex<Option<Instant>> = Mutex::new(None);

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

/// Shows how much of a step is done.
pub(crate) fn progress(step: &str, share: f64) {
    if is_silenced() {
        return;
    }
    if share >= 1.0 {
        clear();
    } else if std::io::stderr().is_terminal() {
        let mut shown = lock(&BAR);
        shown.take_if(|bar| bar.prefix() != step);
        let bar = shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3} % {eta:>4}");
            let bar = ProgressBar::new(BAR_STEPS as u64).with_finish(ProgressFinish::AndClear);
            bar.with_style(style.expect("the template is fixed")).with_prefix(step.to_owned())
        });
        bar.set_position(bar.position().max((share * BAR_STEPS) as u64));
    } else if lock(&LAST_LINE).get_or_insert_with(Instant::now).elapsed() > PERIOD {
        log::info!("{step}: {:.0} %", 100.0 * share);
    }
}

/// Takes the progress bar away.
pub(crate) fn clear() {
    lock(&BAR).take();
}

pub(crate) fn line(text: &str) {
    clear();
    *lock(&LAST_LINE) = Some(Instant::now());
    // With standard error closed there is nobody left to tell.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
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
            _ => format!("[{:6.1} s] ", self.0.elapsed().as_secs_f64()),
        };
        if self.enabled(record.metadata()) {
            line(&format!("{label}{}", record.args()));
        }
    }

    fn flush(&self) {}
}
