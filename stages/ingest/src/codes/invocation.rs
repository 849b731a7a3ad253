//! The simulator's whole command, as something to change and to start again.

use std::path::Path;

use smart_core::Error;

use super::command::value_of;

const ARGS_FILE: &str = "--args-file=";
const LAUNCHERS: [&str; 7] = ["srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun"];
const PROCESS_FLAGS: [&str; 5] = ["-n", "-np", "--np", "--n", "--ntasks"];

/// A command such as `mpirun -np 4 model-net-mpi-replay FLAGS... -- CONFIG`.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The words before the last `--`, with those of an `--args-file` in its place.
    before: Vec<String>,
    /// The config, and whatever follows it.
    after: Vec<String>,
}

impl Invocation {
    pub(super) fn of(words: &[String]) -> Result<Self, Error> {
        let dashes = words.iter().rposition(|word| word == "--");
        let Some(dashes) = dashes.filter(|&at| at > 0 && at + 1 < words.len()) else {
            return Err(Self::lacks("end in `-- CONFIG`"));
        };
        let mut before = Vec::new();
        for word in &words[..dashes] {
            let Some(path) = word.strip_prefix(ARGS_FILE) else {
                before.push(word.clone());
                continue;
            };
            for line in read_text(path)?.lines() {
                let flags = line.split('#').next().unwrap_or_default();
                before.extend(flags.split_whitespace().map(str::to_owned));
            }
        }
        Ok(Self { before, after: words[dashes + 1..].to_vec() })
    }

    fn lacks(what: &str) -> Error {
        let advice = "a script must take the simulator's flags and pass them on";
        Error::bad_input(format!("the simulator's command must {what}")).with_advice(advice)
    }

    pub(super) fn config(&self) -> &str {
        &self.after[0]
    }

    pub(super) fn value(&self, flag: &str) -> Option<&str> {
        value_of(&self.before, flag)
    }

    pub(super) fn required(&self, flag: &str) -> Result<&str, Error> {
        self.value(flag).ok_or_else(|| Self::lacks(&format!("have {flag}=FILE")))
    }

    pub(super) fn number(&self, flag: &str) -> Result<Option<f64>, Error> {
        let Some(text) = self.value(flag) else { return Ok(None) };
        let number = text.parse().ok().filter(|number: &f64| (0.0..f64::MAX).contains(number));
        number.map(Some).ok_or_else(|| Error::bad_input(format!("{text} is no number")).at(flag))
    }

    /// Gives a flag of the simulator a value, or takes the flag away.
    pub(super) fn set(&mut self, flag: &str, value: Option<&str>) {
        let start = format!("{flag}=");
        self.before.retain(|word| !word.starts_with(&start));
        self.before.extend(value.map(|value| start + value));
    }

    pub(super) fn words(&self) -> Vec<String> {
        [&self.before[..], &["--".to_owned()], &self.after].concat()
    }

    /// The program that starts the simulator's processes, such as `mpirun`, if there is one.
    pub fn launcher(&self) -> Option<&'static str> {
        self.before.iter().find_map(|word| launcher_in(word))
    }

    /// How many processes it starts. None if the launcher decides.
    pub fn processes(&self) -> Option<usize> {
        let Some(at) = self.before.iter().position(|word| launcher_in(word).is_some()) else {
            return Some(1);
        };
        for (word, next) in self.before[at..].iter().zip(&self.before[at + 1..]) {
            for rest in PROCESS_FLAGS.iter().filter_map(|flag| word.strip_prefix(flag)) {
                let count = if rest.is_empty() { next } else { rest.trim_start_matches('=') };
                if let Ok(count @ 1..) = count.parse() {
                    return Some(count);
                }
            }
        }
        None
    }
}

fn launcher_in(word: &str) -> Option<&'static str> {
    // Debian's have names such as `mpirun.openmpi`.
    let name = Path::new(word).file_stem()?.to_str()?;
    LAUNCHERS.into_iter().find(|launcher| *launcher == name)
}

/// An input that the simulator opens by this path.
pub(super) fn read_text(path: &str) -> Result<String, Error> {
    const MAX_BYTES: u64 = 64 << 20;
    let unreadable = |error| Error::bad_input(error).at(path);
    let about = std::fs::metadata(path).map_err(unreadable)?;
    if !about.is_file() || about.len() > MAX_BYTES {
        return Err(Error::bad_input("it is no plain file of at most 64 MiB").at(path));
    }
    Ok(String::from_utf8_lossy(&std::fs::read(path).map_err(unreadable)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launcher_says_how_many_processes_there_are() {
        for (start, expected) in [
            ("nice -n 5", Some(1)),
            ("/usr/bin/mpirun.openmpi -np 4", Some(4)),
            ("nice -n 5 srun -n2", Some(2)),
            ("srun --nodes=2 --ntasks-per-node=3 --ntasks=6", Some(6)),
            ("srun --nodes 2", None),
        ] {
            let line = format!("{start} replay --synch=3 -- network.conf");
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            assert_eq!(Invocation::of(&words).unwrap().processes(), expected, "{start}");
        }
    }
}
