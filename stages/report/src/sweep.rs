//! The report on a sweep.

use maud::{Markup, html};

use crate::heat::error_map;
use crate::page::{page, percent};
use crate::{Entry, Leaderboard, Setting};

/// The keys that heat maps go by if they are swept: across, down, and from map to map.
const PREFERRED: [&str; 3] = ["model.patch_len", "model.t_in_llm", "model.t_in_gnn"];
/// Of each job.
const MAX_ROWS: usize = 500;
const MAX_VALUES: usize = 16;

impl Leaderboard {
    fn heat_maps(&self, entries: &[Entry]) -> Markup {
        let mut keys =
            Vec::from_iter((0..self.keys.len()).filter(|&at| self.keys[at] != "train.seed"));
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
                .figure(&format!("Validation MAPE (%){at}"))
        };
        html! {
            div.row { @for map_value in values(map) { (figure(map_value)) } }
            @if keys.len() > 3 { p { "Each cell shows the best trial over the other keys." } }
        }
    }
}

impl Entry {
    fn value(&self, key: Option<usize>) -> &str {
        key.and_then(|key| self.values.get(key)).map_or("", String::as_str)
    }
}

/// The report on a sweep.
pub fn sweep_page(board: &Leaderboard) -> String {
    let settings = board.settings();
    let jobs = || settings.chunk_by(|a, b| a.entry.job == b.entry.job);
    let ranked = |all: &[Setting]| {
        Vec::from_iter(all.iter().map(|one| one.entry.clone()).filter(|entry| entry.rank.is_some()))
    };
    let body = html! {
        @for Setting { entry: best, seeds, .. } in jobs().map(|settings| &settings[0]) {
            p.answer {
                @if best.rank.is_some() {
                    "On " (best.job) ", the best trial on validation is "
                    strong { (best.trial.replace(',', ", ")) }
                    @if *seeds > 1 { ", as a mean with its other seeds" }
                    ". Its test error is " strong { (percent(best.test_mape)) " %" } ", against "
                    (percent(best.baseline_mape))
                    " % for the better of a rank's last time and its recent mean."
                } @else {
                    "On " (best.job) ", no trial has finished."
                }
            }
        }
        @for entries in jobs() {
            h2 { (entries[0].entry.job) }
            (board.heat_maps(&ranked(entries)))
            table {
                tr {
                    th { "Rank" } @for key in &board.keys { th { (key) } }
                    th { "validation MAPE (%)" } th { "test MAPE (%)" }
                    th { "dataset version" } th {}
                }
                @for setting in entries.iter().take(MAX_ROWS) {
                    @let entry = &setting.entry;
                    tr.best[entry.rank == Some(1)] {
                        td { (entry.rank.map_or(entry.status.name().into(), |n| n.to_string())) }
                        @for value in &entry.values { td { (value) } }
                        @for error in setting.errors() { td { (error.as_deref().unwrap_or("–")) } }
                        td { @if let Some(version) = entry.dataset_version { (version) } }
                        td.words { (entry.error.as_deref().unwrap_or_default()) }
                    }
                }
            }
            @if entries.len() > MAX_ROWS { p { "The other trials are in leaderboard.csv." } }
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
