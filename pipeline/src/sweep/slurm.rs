//! A sweep as three Slurm jobs: the dataset, an array of trials, and the leaderboard.

use std::io::Write;
use std::process::{Command, Stdio};

use serde::Serialize;
use smart_core::Error;

use crate::config::Config;

const SITE: &str = include_str!("../../../slurm/site.sh");
const FUNCTIONS: &str = include_str!("../../../slurm/job.sh");
/// The leaderboard takes one core for seconds. These follow the site's options, and so replace them.
const COLLECT_OPTIONS: &str =
    "cpu --nodes=1 --ntasks=1 --ntasks-per-node=1 --cpus-per-task=1 --dependency=afterany:";

/// The text of the three scripts. They hold no credential: jobs inherit the environment.
#[derive(Serialize)]
pub struct Scripts {
    /// Updates the dataset.
    pub dataset: String,
    /// The array of trials; none if every trial is done.
    pub trials: Option<String>,
    /// Writes the leaderboard.
    pub collect: String,
    /// What defines the site's settings and the functions.
    #[serde(skip)]
    prelude: String,
}

fn quoted(text: &str) -> Result<String, Error> {
    let quoted =
        shlex::try_quote(text).map_err(|error| Error::bad_input(format!("{text:?}: {error}")))?;
    Ok(quoted.into_owned())
}

/// The site's setting that has jobs run this binary, whatever is on their PATH.
fn this_binary() -> Result<String, Error> {
    let binary = std::env::current_exe()
        .map_err(|error| Error::machine(format!("smart cannot find itself: {error}")))?;
    Ok(format!("smart={}", quoted(&binary.display().to_string())?))
}

/// The bundled `site.sh`, set to run this binary.
pub(crate) fn site_for_this_binary() -> Result<String, Error> {
    Ok(SITE.replacen("smart=smart", &this_binary()?, 1))
}

fn words<'a>(all: impl Iterator<Item = &'a str>) -> Result<String, Error> {
    Ok(all.map(quoted).collect::<Result<Vec<_>, _>>()?.join(" "))
}

impl Scripts {
    /// `arguments` describe the sweep to `smart`. Jobs start in the working directory.
    pub(crate) fn new(
        config: &Config,
        arguments: &[String],
        trials: &[String],
    ) -> Result<Self, Error> {
        let site = config.slurm.site.clone().or_else(|| std::env::var("SMART_SITE").ok());
        let site =
            site.filter(|path| !path.is_empty()).map(|path| match std::fs::canonicalize(&path) {
                Ok(full) => Ok(format!(". {}\n", quoted(&full.display().to_string())?)),
                Err(error) => Err(Error::bad_input(format!(
                    "{path}: the site's settings cannot be read: {error}"
                ))),
            });
        let bare = |text: &str| {
            let code =
                text.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with('#'));
            String::from_iter(code.flat_map(|line| [line, "\n"]))
        };
        let prelude = format!(
            "set -eo pipefail\n{}{}\n{}",
            site.transpose()?.unwrap_or_else(|| bare(SITE)),
            this_binary()?,
            bare(FUNCTIONS)
        );
        let command = words(arguments.iter().map(String::as_str))?;
        let script = |name: &str, options: &str, step: &str| {
            format!(
                "#!/bin/bash\n#SBATCH --job-name=smart-sweep-{name}\n#SBATCH --requeue --open-mode=append\n\
                 {options}{prelude}{step}\n"
            )
        };
        let (count, most) = (trials.len(), config.slurm.max_parallel);
        let array = format!(
            "#SBATCH --array=0-{}%{most}\n#SBATCH --signal=B:USR1@120\n",
            count.saturating_sub(1)
        );
        let each = format!(
            "trials=({})\nlaunch {command} --trial \"${{trials[SLURM_ARRAY_TASK_ID]}}\"",
            words(trials.iter().map(String::as_str))?
        );
        Ok(Self {
            dataset: script(
                "dataset",
                "#SBATCH --signal=B:USR1@120\n",
                &format!("launch {command} --step dataset"),
            ),
            trials: (count > 0).then(|| script("trial", &array, &each)),
            collect: script(
                "collect",
                "",
                &format!("prepare\n\"$smart\" {command} --step collect"),
            ),
            prelude,
        })
    }

    /// Each script with its options, which end in the number of the job before it. The leaderboard
    /// is made however the trials end.
    fn steps(&self) -> impl Iterator<Item = (&String, &'static str)> {
        let steps = [
            (Some(&self.dataset), "cpu"),
            (self.trials.as_ref(), "\"$train_on\" --kill-on-invalid-dep=yes --dependency=afterok:"),
            (Some(&self.collect), COLLECT_OPTIONS),
        ];
        steps.into_iter().filter_map(|(script, options)| Some((script?, options)))
    }

    /// The calls of `sbatch` that [`Self::submit`] would make.
    pub(crate) fn submissions(&self) -> Result<Vec<String>, Error> {
        let call = |(before, (_, options)): (usize, (&String, &str))| {
            let before = if before > 0 { format!("JOB{before}") } else { String::new() };
            let line = self.shell(&format!("dry_run=yes submit {options}{before}"), "");
            line.map_err(|cause| Error::bad_input(format!("the site's settings: {cause}")))
        };
        self.steps().enumerate().map(call).collect()
    }

    /// Submits them, each after the one before, and returns the jobs' numbers.
    pub(crate) fn submit(&self) -> Result<Vec<u64>, Error> {
        let mut jobs: Vec<u64> = Vec::new();
        for (script, options) in self.steps() {
            let before = jobs.last().map(u64::to_string).unwrap_or_default();
            let answer = self.shell(&format!("submit {options}{before}"), script);
            match answer.and_then(|number| number.parse().map_err(|_| Error::machine(number))) {
                Ok(job) => jobs.push(job),
                Err(cause) => {
                    // Half a sweep would run for nothing.
                    jobs.iter().for_each(|job| {
                        drop(Command::new("scancel").arg(job.to_string()).status())
                    });
                    return Err(Error::machine(format!(
                        "sbatch failed: {cause}. `smart doctor` checks Slurm"
                    )));
                }
            }
        }
        Ok(jobs)
    }

    /// The last line that a command prints with the site's settings, or else why it failed.
    fn shell(&self, command: &str, input: &str) -> Result<String, Error> {
        let run = || {
            let mut shell = Command::new("bash");
            shell.args(["-c", &format!("{}{command}", self.prelude)]);
            let mut child = shell
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            // If sbatch does not read it, its own error says why.
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes()));
            child.wait_with_output()
        };
        let output = run().map_err(Error::machine)?;
        let [answer, cause] = [&output.stdout, &output.stderr]
            .map(|text| String::from_utf8_lossy(text).trim().to_owned());
        answer
            .lines()
            .last()
            .filter(|_| output.status.success())
            .map(str::to_owned)
            .ok_or(Error::bad_input(cause))
    }
}
