//! What a panic does. In one thread it would leave the others, and the other processes, waiting.

use std::sync::Mutex;
use std::time::Duration;

use smart_core::Error;

use super::heartbeat::Alarm;

/// Lets the others notice the process that died, before they notice this one's end.
const LINGER: Duration = Duration::from_secs(1);

/// Has the first panic end every process, by `abort`. `names` are those of the processes.
pub(super) fn end_all(
    names: Vec<String>,
    alarm: &'static (dyn Fn(Alarm) + Send + Sync),
    abort: fn(),
) {
    static FIRST: Mutex<()> = Mutex::new(());
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let _first = FIRST.lock();
        // A GPU that fails panics with an error for the user.
        if let Some(error) = panic.payload().downcast_ref::<Error>() {
            alarm(Alarm::Lost(error.clone()));
            return abort();
        }
        let Some(name) = lost_process().and_then(|index| names.get(index)) else {
            report(panic);
            return abort();
        };
        alarm(Alarm::Lost(Error::machine(format!("{name} has died, or cannot be reached"))));
        std::thread::sleep(LINGER);
        abort();
    }));
}

/// timely has two threads for each other process, which panic when its connection breaks.
fn lost_process() -> Option<usize> {
    let thread = std::thread::current();
    let name = thread.name()?;
    name.strip_prefix("timely:recv-").or(name.strip_prefix("timely:send-"))?.parse().ok()
}
