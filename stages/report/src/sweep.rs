//! The report on a sweep.

use maud::{Markup, html};

use crate::heat::error_map;
use crate::page::page;
use crate::{Entry, Findings, Leaderboard, Setting, summary};

/// The keys that heat maps go by if they are swept: across, down, and from map to map.
const PREFERRED: [&str; 3] = ["model.patch_len", "model.t_in_llm", "model.t_in_gnn"];
/// Of each job.
const MAX_ROWS: usize = 500;
const MAX_VALUES: usize = 16;

impl Leaderboard {
    /// `settings` are those of one job.
    fn heat_maps(&self, settings: &[Setting]) -> Markup {
        let ranked =
            Vec::from_iter(settings.iter().filter(|one| one.entry.rank.is_some()).cloned());
        let entries = Vec::from_iter(ranked.iter().map(|one| one.entry.clone()));
        let mut keys = self.varied_keys(&ranked);
        if keys.is_empty() {
            return html! {};
        }
        keys.sort_by_key(|&at| {
            PREFERRED.iter().position(|key| *key == self.keys[at]).unwrap_or(usize::MAX)
        });
        // A sweep of fewer than three keys has one nameless value for the others.
        let [x, y, map] = [0, 1, 2].map(|axis| keys.get(axis).copied());
        let name = |key: Option<usize>| key.map_or("", |key| self.keys[key].as_str());
        let values = |key: Option<usize>| {
            let mut all = Vec::from_iter(entries.iter().map(|entry| entry.value(key)));
            let number = |text: &str| text.parse().unwrap_or(f64::MAX);
            all.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b)));
            all.dedup();
            all.truncate(MAX_VALUES);
            all
        };
        let xs = values(x);
        let ys = values(y);
        let errors = entries.iter().filter_map(|entry| entry.validation_mape);
        let range = [f64::min, f64::max].map(|pick| errors.clone().reduce(pick).unwrap_or(0.0));
        let figure = |map_value: &str| {
            let least = |column: usize, row: usize| {
                let here = |entry: &&Entry| {
                    [x, y, map].map(|key| entry.value(key)) == [xs[column], ys[row], map_value]
                };
                entries
                    .iter()
                    .filter(here)
                    .filter_map(|entry| entry.validation_mape)
                    .reduce(f64::min)
            };
            let at = if map.is_some() {
                format!(" at {} = {map_value}", name(map))
            } else {
                String::new()
            };
            error_map([(name(x), &xs), (name(y), &ys)], least, range)
                .figure(&format!("Validation MAPE (%){at}"), "Darker is better.")
        };
        html! {
            div.row { @for map_value in values(map) { (figure(map_value)) } }
            @if keys.len() > 3 { p { "Each cell shows the best trial over the other keys." } }
        }
    }

    /// `settings` are those of one job.
    fn ranking(&self, settings: &[Setting]) -> Markup {
        let keys = self.shown_keys(settings);
        html! {
            table {
                tr {
                    th { "Rank" } @for &at in &keys { th { (self.keys[at]) } }
                    th { "validation MAPE (%)" } th { "test MAPE (%)" }
                    th { "against the best" } th { "dataset version" } th {}
                }
                @for setting in settings.iter().take(MAX_ROWS) {
                    @let entry = &setting.entry;
                    tr.best[entry.rank == Some(1)] {
                        td { (entry.rank.map_or(entry.status.name().into(), |n| n.to_string())) }
                        @for &at in &keys { td { (entry.value(Some(at))) } }
                        @for error in setting.errors() { td { (error.as_deref().unwrap_or("–")) } }
                        td.unbroken { (entry.verdict()) }
                        td { @if let Some(version) = entry.dataset_version { (version) } }
                        td.words { (entry.error.as_deref().unwrap_or_default()) }
                    }
                }
            }
            @if settings.len() > MAX_ROWS { p { "The other trials are in leaderboard.csv." } }
        }
    }
}

fn answer(findings: &Findings) -> Markup {
    html! {
        p.answer { (findings.headline()) " " (findings.noise().unwrap_or_default()) }
        @if !findings.keys.is_empty() {
            table {
                caption { "How much each key matters on " (findings.job) }
                tr { @for name in Findings::KEY_COLUMNS { th { (name) } } }
                @for row in findings.key_rows() { tr { @for cell in row { td { (cell) } } } }
            }
        }
    }
}

/// The report on a sweep.
pub fn sweep_page(board: &Leaderboard) -> String {
    let settings = board.settings();
    let jobs = || settings.chunk_by(|a, b| a.entry.job == b.entry.job);
    let body = html! {
        @for findings in board.findings() { (answer(&findings)) }
        @for best in jobs().map(|settings| &settings[0].entry).filter(|best| best.rank.is_none()) {
            p.answer { "On " (best.job) ", no trial has finished." }
        }
        p {
            "Errors are mean absolute percentage errors (MAPE). Settings are ranked on validation, \
             so the choice does not flatter the test error. A key's effect is the distance between \
             its best and its worst value, with the other keys at their best. A setting is clearly \
             worse if a Diebold–Mariano test on the validation iterations gives p < 0.05, after \
             Holm's correction for the number of settings. The test does not cover the luck of a \
             seed; sweep train.seed to average that out."
        }
        @if let Some(summary) = &board.summary { (summary::section(summary)) }
        @for settings in jobs() {
            h2 { (settings[0].entry.job) }
            (board.heat_maps(settings))
            (board.ranking(settings))
        }
        @if !board.skipped.is_empty() {
            h2 { "Combinations that were not tried" }
            ul { @for note in board.skipped.iter().take(MAX_ROWS) { li { (note) } } }
        }
        p {
            "Written by smart " (board.program_version)
            ". `smart report` on a trial's folder gives its own report."
        }
    };
    page("Sweep", &body)
}
