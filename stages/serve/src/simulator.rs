//! The simulator, as a process that `smart` starts and that does not outlive it.

use std::io::Write;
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
/// Once standard input closes, as it does when `smart` is killed, it stops the process group that it was
/// told of there, and its own.
const GUARD: &str = r#"read -r own; read -r _; kill -TERM "-$own"; kill -TERM 0"#;

/// A command that runs, with whatever it has started. Dropping it stops them.
pub struct Simulator {
    child: Child,
    /// The guard's process group, and the one that a command such as `timeout` makes for itself.
    groups: [Pid; 2],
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
        // The guard comes first, so that the command never runs without it.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard =
            shell.process_group(0).spawn().map_err(|error| Error::machine(error).at("/bin/sh"))?;
        let group = Pid::from_child(&guard);
        match command.stdin(Stdio::null()).process_group(group.as_raw_pid()).spawn() {
            Ok(child) => {
                let _ = guard.stdin.as_mut().map(|pipe| writeln!(pipe, "{}", child.id()));
                Ok(Self { groups: [group, Pid::from_child(&child)], child, guard: Some(guard) })
            }
            Err(error) => {
                let _ = guard.wait();
                let program = command.get_program().display();
                Err(Error::bad_input(format!("cannot be started: {error}")).at(program))
            }
        }
    }

    /// The ids of its process groups.
    pub fn groups(&self) -> [i32; 2] {
        self.groups.map(Pid::as_raw_pid)
    }

    /// Whether the command has ended.
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for it and for all that it has started, and says whether they ended in time.
    fn is_gone_within(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while !self.has_ended() || self.groups.iter().any(|&it| test_kill_process_group(it).is_ok())
        {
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
            let _ = guard.kill();
            let _ = guard.wait();
            let grace = if self.has_ended() { GRACE } else { Duration::ZERO };
            for (patience, signal) in [(grace, Signal::TERM), (PATIENCE, Signal::KILL)] {
                if self.is_gone_within(patience) {
                    break;
                }
                for group in self.groups {
                    // It fails only where the group is empty.
                    let _ = kill_process_group(group, signal);
                }
            }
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
