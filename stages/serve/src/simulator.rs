//! The simulator, as a process that the server starts and that does not outlive it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, kill_process_group, set_parent_process_death_signal, test_kill_process_group,
};
use smart_core::Error;

/// How long it has to end in good order. A launcher needs a while to stop its processes.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long what a script has started may outlast it, such as a `tee` that writes its last lines.
const GRACE: Duration = Duration::from_secs(1);
/// A shell reports a signal as this plus its number.
const SIGNALLED: i32 = 128;

/// A command that runs, with whatever it has started.
pub struct Simulator(Child);

impl Simulator {
    /// Starts a command that is to dial `endpoint`. Unless it `may_print`, its standard output goes
    /// to standard error.
    pub fn start(words: &[String], endpoint: &str, may_print: bool) -> Result<Self, Error> {
        let mut command = Command::new(&words[0]);
        // In a group of its own, it can be stopped together with what a script or a launcher starts.
        command
            .args(&words[1..])
            .env("ZMQML_ENDPOINT", endpoint)
            .stdin(Stdio::null())
            .process_group(0);
        if !may_print {
            command.stdout(std::io::stderr());
        }
        // Its client has no timeout, so it would wait for ever for a server that was killed.
        #[expect(unsafe_code, reason = "only the child itself can ask for this signal")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?));
        }
        let child = command.spawn();
        child
            .map(Self)
            .map_err(|error| Error::bad_input(format!("cannot be started: {error}")).at(&words[0]))
    }

    /// Whether the command has ended.
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Waits for it and for all that it has started, and says whether they ended in time.
    fn is_gone_within(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while !self.has_ended() || test_kill_process_group(Pid::from_child(&self.0)).is_ok() {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    /// Stops whatever is left of it, and returns its exit status.
    pub fn stop(mut self) -> u8 {
        let grace = if self.has_ended() { GRACE } else { Duration::ZERO };
        for (patience, signal) in [(grace, Signal::TERM), (PATIENCE, Signal::KILL)] {
            if self.is_gone_within(patience) {
                break;
            }
            // It fails only where the last of the group has just ended.
            let _ = kill_process_group(Pid::from_child(&self.0), signal);
        }
        let status = self.0.wait().ok();
        status
            .and_then(|status| status.code().or(status.signal().map(|signal| SIGNALLED + signal)))
            .unwrap_or(1) as u8
    }
}
