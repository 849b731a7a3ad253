//! The `smart` binary: it starts the processes, runs one command, and prints its result.

mod allocator;
mod cli;
mod commands;
mod render;
mod terminal;
mod watch;

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use smart::{Alarm, Config, Error, exit_status};

use crate::cli::{Cli, Command};
use crate::commands::Loaded;
use crate::render::Output;

fn main() -> ExitCode {
    if let Some(toolkit) = smart_model::cuda_path_to_set() {
        #[expect(unsafe_code, reason = "the CUDA back end has no other setting for it")]
        // SAFETY: there is no other thread yet.
        unsafe {
            std::env::set_var("CUDA_PATH", toolkit);
        }
    }
    let cli = Cli::read().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            print_error(error.to_string().trim_start_matches("error: ").trim_end());
        }
        error.exit()
    });
    if !matches!(cli.command, Command::Dataset(_)) {
        allocator::keep_freed_memory();
    }
    terminal::start();
    // A bad config is told once the processes know which of them is to speak.
    let loaded = Loaded::of(&cli);
    let config =
        loaded.as_ref().map_or_else(|_| Config::default(), |loaded| loaded.config().clone());
    let alarm: &(dyn Fn(Alarm) + Send + Sync) =
        if cli.options.json { &|alarm| raise(alarm, true) } else { &|alarm| raise(alarm, false) };
    let processes = match config.start_processes(cli.options.threads, alarm) {
        Ok(processes) => processes,
        Err(error) => return report(&error, cli.options.json).into(),
    };
    smart::signals::handle();
    if !processes.is_first() {
        terminal::silence();
    }

    match loaded.and_then(|loaded| commands::perform(&cli, &loaded, &processes)) {
        Ok(output) => {
            let is_first = processes.is_first();
            processes.finish();
            terminal::clear();
            if is_first { print(&output, cli.options.json) } else { output.status }.into()
        }
        Err(error) => {
            processes.fail(exit_status(error.kind), || report(&error, cli.options.json)).into()
        }
    }
}

/// Returns the exit status.
fn print(output: &Output, as_json: bool) -> u8 {
    if output.is_printed {
        return output.status;
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written =
        if as_json { (output.json)(&mut out) } else { out.write_all(output.text.as_bytes()) };
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            log::error!("standard output: {error}");
            output.status.max(1)
        }
        _ => output.status,
    }
}

/// Returns the exit status.
fn report(error: &Error, as_json: bool) -> u8 {
    terminal::clear();
    terminal::line(&format!("error: {error}"));
    if as_json {
        print_error(&error.to_string());
    }
    exit_status(error.kind)
}

fn raise(alarm: Alarm, as_json: bool) {
    match alarm {
        Alarm::Waiting(text) => terminal::line(&format!("warning: {text}")),
        // Standard output is the first process's alone.
        Alarm::Lost(error) => drop(report(&error, as_json && !terminal::is_silenced())),
    }
}

fn print_error(cause: &str) {
    print(&Output::new(&serde_json::json!({ "error": cause }), String::new()), true);
}
