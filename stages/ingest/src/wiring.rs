//! Where a run's topology comes from.

use smart_core::{Error, Names};

use crate::codes::config::Config;
use crate::codes::{dragonfly, link_stats, lp_groups};
use crate::fields::MAX_LINE;
use crate::files::Folder;
use crate::recorded::Naming;
use crate::{InputFile, Topology, link_table};

/// The sources of a topology.
pub(crate) struct Wiring<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) config: Option<&'a Config>,
    pub(crate) links: Option<InputFile>,
    /// Whether the user has named the file of links.
    pub(crate) named: bool,
    pub(crate) naming: &'a Naming,
}

impl Wiring<'_> {
    /// A link file that the user named; else the connection files; else a link file that was found.
    pub(crate) fn topology(&self, warnings: &mut Vec<String>) -> Result<(Topology, Names), Error> {
        let lacking = match self.config.filter(|_| !self.named) {
            Some(config) if let Some(model) = other_model(config) => config.file.error(format!(
                "the wiring of the network model {model} is not read; describe the ports in a \
                 links table, or give the run `samples = []` in the config to use its marks alone"
            )),
            Some(config) => {
                dragonfly::check_supported(config)?;
                match dragonfly::connection_files(config, self.folder) {
                    Ok(files) => {
                        return Ok((dragonfly::topology(config, files)?, Names::default()));
                    }
                    Err(error) if !error.is_bad_input() => return Err(error),
                    Err(error) => error,
                }
            }
            None => Error::bad_input(
                "the network config (a .conf with a PARAMS block, or its YAML) is missing; name \
                 it with --set dataset.network=FILE, or name a link file in the run's `links`",
            )
            .at(&self.folder.location),
        };
        let file = self.links.as_ref().ok_or_else(|| lacking.clone())?;
        if let Some(header) = link_table::header(&file.head(MAX_LINE)?, self.naming) {
            return link_table::read(file, &header);
        }
        let content = file.read_all()?;
        if link_stats::has_ports(&content[..content.len().min(MAX_LINE)]) == Some(false) {
            // Where half of the exact wiring lies at hand, the other half is worth asking for.
            let has_half = self.folder.files.iter().any(|file| file.base_name().ends_with("inter"));
            if !self.named && (self.config.is_some() || has_half) {
                return Err(lacking);
            }
            warnings.push(format!(
                "{file}: it has no port numbers, so a router with global links to several others \
                 gets no peers for them; the network config and its connection files give those"
            ));
        }
        Ok((link_stats::read(file, &content)?, Names::default()))
    }

    /// Marks alone need no topology, but one that is there is stored and checked.
    pub(crate) fn if_present(
        &self,
        warnings: &mut Vec<String>,
    ) -> Result<Option<(Topology, Names)>, Error> {
        let Some(config) = self.config.filter(|_| !self.named) else {
            return self.links.as_ref().map(|_| self.topology(warnings)).transpose();
        };
        match (dragonfly::connection_files(config, self.folder), other_model(config)) {
            (Err(error), _) if !error.is_bad_input() => Err(error),
            (Err(_), _) => Ok(None),
            (Ok(_), None) => self.topology(warnings).map(Some),
            (Ok(_), Some(model)) => {
                let note = format!("the wiring of the network model {model} is not read");
                warnings.push(format!("{}: {note}", config.file));
                Ok(None)
            }
        }
    }
}

/// The network model, unless it is the one whose connection files are understood.
fn other_model(config: &Config) -> Option<&str> {
    lp_groups::model(config).filter(|model| *model != lp_groups::DALLY)
}
