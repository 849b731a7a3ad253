//! The list of commands in `smart --help`, grouped by task. clap itself has only one list.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::Cli;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Train SMART on your runs", &["example", "run", "sweep", "nightly"]),
    (
        "Take one step at a time",
        &["dataset", "train", "evaluate", "cross-validate", "predict", "table", "report", "info"],
    ),
    ("Shorten or follow a simulation", &["simulate", "serve", "finish", "watch"]),
    ("Explain a run or a campaign", &["compare", "explain", "place", "aggregate", "patterns"]),
    ("Check the set-up", &["doctor", "check", "check-device"]),
    ("Install", &["fetch", "scripts", "completions"]),
];

/// The command line, with the grouped list in its help.
pub(super) fn command() -> Command {
    let root = Cli::command();
    let (heading, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut list = String::new();
    for (task, names) in GROUPS {
        let _ = writeln!(list, "{heading}{task}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(list, "  {literal}{name:16}{literal:#}{about}");
        }
        list.push('\n');
    }
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}\
         {heading}Options of every command:{heading:#}\n{{options}}{{after-help}}"
    );
    root.help_template(template)
}
