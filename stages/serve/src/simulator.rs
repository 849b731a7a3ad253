//! The simulator, as a process that `smart` starts and that does not outlive it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use smart_core::Error;

/// How long it has to end in good order. A launcher needs a while to stop its processes.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long what a script has started may outlast it, such as a `tee` that writes its last lines.
const GRACE: Duration = Duration::from_secs(1);
/// A shell reports a signal as this plus its number.
const SIGNALLED: i32 = 128;
/// Stops the process group `$0` once standard input closes, as it does when `smart` is killed.
const GUARD: &str = r#"read -r _; kill -TERM "-$0""#;

/// A command that runs, with whatever it has started. Dropping it stops them.
pub struct Simulator {
    child: Child,
    /// None once the command has been stopped.
    guard: Option<Child>,
}

impl Simulator {
    /// Starts a command that is to dial `endpoint`. Unless it `may_print`, its standard output goes
    /// to standard error.
    pub fn start(words: &[String], endpoint: &str, may_print: bool) -> Result<Self, Error> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("ZMQML_ENDPOINT", endpoint);
        if !may_print {
            command.stdout(std::io::stderr());
        }
        Self::spawn(command)
    }

    /// Starts any command.
    pub fn spawn(mut command: Command) -> Result<Self, Error> {
        // In a group of its own, it can be stopped together with what a script or a launcher starts.
        let mut child = command.stdin(Stdio::null()).process_group(0).spawn().map_err(|error| {
            let program = command.get_program().display();
            Error::bad_input(format!("cannot be started: {error}")).at(program)
        })?;
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, &child.id().to_string()]).process_group(0);
        match guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(guard) => Ok(Self { child, guard: Some(guard) }),
            Err(error) => {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                let _ = child.wait();
                Err(Error::machine(error).at("/bin/sh"))
            }
        }
    }

    /// The id of its process, and of its process group.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the command has ended.
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for it and for all that it has started, and says whether they ended in time.
    fn is_gone_within(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while !self.has_ended() || test_kill_process_group(Pid::from_child(&self.child)).is_ok() {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        true
    }

    /// Stops whatever is left of it, and returns its exit status.
    pub fn stop(&mut self) -> u8 {
        if let Some(mut guard) = self.guard.take() {
            let grace = if self.has_ended() { GRACE } else { Duration::ZERO };
            for (patience, signal) in [(grace, Signal::TERM), (PATIENCE, Signal::KILL)] {
                if self.is_gone_within(patience) {
                    break;
                }
                // It fails only where the last of the group has just ended.
                let _ = kill_process_group(Pid::from_child(&self.child), signal);
            }
            let _ = guard.kill();
            let _ = guard.wait();
        }
        let status = self.child.wait().ok();
        status
            .and_then(|status| status.code().or(status.signal().map(|signal| SIGNALLED + signal)))
            .unwrap_or(1) as u8
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.stop();
    }
}
