//! A sweep's plan and its leaderboard, as text.

use serde_json::json;
use smart::sweep::{Grid, Outcome, Plan, Ranking};
use smart_report::{Findings, Leaderboard, Status};

use super::{Output, table};

pub(crate) fn output(grid: &Grid, outcome: Outcome, dry_run: bool) -> Output {
    match outcome {
        Outcome::Ranked(None) => Output::none(),
        Outcome::Ranked(Some(Ranking { home, board, report, failure })) => {
            let mut result = json!(board);
            result["settings"] = json!(board.settings());
            result["findings"] = json!(board.findings());
            result["out"] = home.to_string().into();
            result["report"] = report.as_str().into();
            Output::new(&result, leaderboard(&board, &report)).failing(failure)
        }
        Outcome::Planned(plan) => {
            let result = json!({
                "out": plan.home.to_string(),
                "dry_run": dry_run,
                "trials": Vec::from_iter(grid.trials.iter().map(|trial| &trial.name)),
                "pending": plan.pending,
                "skipped": grid.skipped,
                "scripts": plan.scripts,
                "submissions": plan.submissions,
                "jobs": plan.jobs,
            });
            Output::new(&result, plan_text(grid, &plan)).failing(plan.failure)
        }
        Outcome::Updated { is_complete } => {
            Output::new(&json!({ "whole": is_complete }), "the dataset is up to date".to_owned())
        }
        Outcome::Tried(name) => Output::new(&json!({ "trial": name }), format!("{name} is done")),
    }
}

fn plan_text(grid: &Grid, Plan { home, pending, scripts, submissions, jobs, .. }: &Plan) -> String {
    let (all, due, skipped) = (grid.trials.len(), pending.len(), grid.skipped.len());
    let mut lines = vec![format!("{all} trials, {due} to run; {skipped} combinations left out")];
    if let Some(jobs) = jobs {
        let numbers = Vec::from_iter(jobs.iter().map(u64::to_string)).join(", ");
        lines.push(format!(
            "submitted jobs {numbers}; the last writes {}",
            home.url_of(smart::layout::REPORT)
        ));
        return lines.join("\n");
    }
    let rows = grid.trials.iter().map(|trial| {
        [
            trial.name.as_str(),
            if pending.contains(&trial.name) { "to run" } else { "nothing to do" },
        ]
        .map(str::to_owned)
    });
    lines.push(table(["trial", ""], 2, rows));
    let texts = scripts
        .iter()
        .flat_map(|all| [Some(&all.dataset), all.trials.as_ref(), Some(&all.collect)]);
    lines.extend(texts.flatten().map(|script| format!("\n{script}")));
    lines.extend(submissions.iter().cloned());
    lines.push(format!("dry run: nothing was written to {home}"));
    lines.join("\n")
}

fn leaderboard(board: &Leaderboard, page: &str) -> String {
    let mut lines = Vec::new();
    for settings in board.settings().chunk_by(|a, b| a.entry.job == b.entry.job) {
        let shown = board.shown_keys(settings);
        let mut header = vec!["rank"];
        header.extend(shown.iter().map(|&at| board.keys[at].as_str()));
        header.extend(["validation", "test", "against the best"]);
        let rows = settings.iter().map(|setting| {
            let entry = &setting.entry;
            let rank = entry.rank.map_or(entry.status.name().to_owned(), |rank| rank.to_string());
            let mapes = setting.errors().map(|error| error.unwrap_or("-".to_owned()));
            let values = Vec::from_iter(shown.iter().map(|&at| entry.values[at].clone()));
            [&[rank][..], &values, &mapes, &[entry.verdict().to_owned()]].concat()
        });
        lines.push(format!(
            "MAPE in percent, {}\n{}\n",
            settings[0].entry.job,
            table(header, 0, rows)
        ));
    }
    if let Some(summary) = &board.summary {
        let (header, rows) = summary.texts();
        lines.push(format!("{}\n{}\n", summary.legend(), table(header, 1, rows.into_iter())));
    } else {
        for findings in board.findings() {
            lines.push(findings.headline());
            lines.extend(findings.noise());
            if !findings.keys.is_empty() {
                lines.push(table(Findings::KEY_COLUMNS, 3, findings.key_rows().into_iter()));
            }
            lines.push(String::new());
        }
    }
    let lacking = board
        .trials
        .iter()
        .filter(|entry| matches!(entry.status, Status::Failed | Status::Missing));
    let lacking = Vec::from_iter(lacking.map(|entry| {
        format!(
            "{} on {}: {}",
            entry.trial,
            entry.job,
            entry.error.as_deref().unwrap_or("it did not finish")
        )
    }));
    lines.extend(
        (!lacking.is_empty())
            .then(|| format!("{}\nthe same command repeats only these", lacking.join("\n"))),
    );
    let unranked = board.trials.iter().filter(|entry| entry.status == Status::Done);
    lines.extend(unranked.filter_map(|entry| {
        Some(format!("{} on {}: {}", entry.trial, entry.job, entry.error.as_ref()?))
    }));
    lines.push(format!(
        "open {page}; leaderboard.csv, summary.csv, summary.tex and the figures are beside it"
    ));
    lines.join("\n")
}
