//! The warnings of many runs, without saying one thing for each.

use std::collections::BTreeMap;

use smart_dataset::Location;

/// By what they say after their run's folder, the first of some warnings and how many there are.
#[derive(Default)]
pub(crate) struct Warnings(BTreeMap<String, (usize, String, usize)>);

impl Warnings {
    /// Takes the warnings of the run in a folder.
    pub(crate) fn add(&mut self, folder: &str, warnings: &[String]) {
        // Warnings spell the folder as its location does.
        let folder =
            Location::parse(folder).map_or_else(|_| folder.to_owned(), |it| it.to_string());
        let folder = folder.trim_end_matches('/');
        for warning in warnings {
            let order = self.0.len();
            let words = warning.strip_prefix(folder).unwrap_or(warning).to_owned();
            self.0.entry(words).or_insert_with(|| (order, warning.clone(), 0)).2 += 1;
        }
    }

    pub(crate) fn log(self) {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort();
        for (_, first, count) in all {
            match count {
                1 => log::warn!("{first}"),
                2 => log::warn!("{first} (and so in 1 more run)"),
                _ => log::warn!("{first} (and so in {} more runs)", count - 1),
            }
        }
    }
}
