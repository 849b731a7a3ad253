//! A YAML config as the settings that CODES compiles it to, as far as they are read here.

use smart_core::Error;

use super::config::{Config, Setting};
use super::yaml_tree::{Content, Fault, Node};
use crate::fields::{lines, number};
use crate::files::{Folder, InputFile};

const MAX_BYTES: usize = 4 << 20;
const MAX_INCLUDES: usize = 64;
const BLOCKS: [&str; 6] = ["topology", "include", "components", "sections", "jobs", "simulation"];
/// Bytes per second of each unit of bandwidth.
const RATES: [(&str, f64); 11] = [
    ("bps", 0.125),
    ("Kbps", 0.125e3),
    ("Mbps", 0.125e6),
    ("Gbps", 0.125e9),
    ("Bps", 1.0),
    ("KBps", 1e3),
    ("MBps", 1e6),
    ("GBps", 1e9),
    ("KiBps", 1024.0),
    ("MiBps", 1024.0 * 1024.0),
    ("GiBps", GIB),
];
const GIB: f64 = (1u64 << 30) as f64;

/// Whether its name or its head says that it is YAML or JSON.
pub(crate) fn is_yaml(file: &InputFile, head: &[u8]) -> bool {
    ["yaml", "yml", "json"].contains(&file.extension().as_str())
        || lines(head, 0).any(|line| line.text.starts_with(b"schema_version:"))
}

/// Whether it is a config of CODES or a fragment of one, and not some other program's.
///
/// One that is not valid YAML counts if it has the words of a config, so that reading it fails.
pub(crate) fn recognises(file: &InputFile, head: &[u8]) -> bool {
    let has = |word: &&str| memchr::memmem::find(head, word.as_bytes()).is_some();
    let has_words = has(&"schema_version") && BLOCKS[..4].iter().any(has)
        || ["topology", "format"].iter().all(has) && ["lps", "fabric"].iter().any(has);
    if !has_words || !is_yaml(file, head) {
        return false;
    }
    let Ok(root) = Node::parse(&String::from_utf8_lossy(head)) else { return true };
    let is_known = |key: &str| key == "schema_version" || BLOCKS.contains(&key);
    let topology = root.get("topology");
    root.entries().iter().all(|(key, _)| is_known(key)) && root.get("schema_version").is_some()
        || topology.is_some_and(|it| it.get("groups").or(it.get("fabric")).is_some())
}

/// The files that a config includes, each by its last name.
pub(crate) fn included_names(file: &InputFile) -> Result<Vec<String>, Error> {
    let root = Document::read(file.clone())?.root;
    let paths = root.get("include").map(Node::texts).unwrap_or_default();
    Ok(paths.iter().filter_map(|path| path.rsplit('/').next()).map(str::to_owned).collect())
}

pub(crate) fn read(file: InputFile, folder: &Folder) -> Result<Config, Error> {
    let main = Document::read(file)?;
    let mut documents = main.includes(folder)?;
    documents.push(main.clone());
    // A later file replaces the topology, and the components and sections of the same name.
    documents.reverse();

    let mut settings = Settings(Vec::new());
    let topology = documents.iter().find_map(|document| document.top().get("topology"));
    let topology = topology
        .ok_or_else(|| main.file.error("the network config is cut: it has no `topology`"))?;
    settings.add_topology(topology, &documents)?;

    let mut seen = Vec::new();
    for sections in documents.iter().filter_map(|document| document.top().get("sections")) {
        for (name, section) in sections.entries()? {
            let name = name.to_lowercase();
            if !seen.contains(&name) {
                settings.add_block(&name, section)?;
                seen.push(name);
            }
        }
    }
    Ok(Config { file: main.file, settings: settings.0 })
}

#[derive(Clone)]
struct Document {
    file: InputFile,
    root: Node,
}

impl Document {
    fn read(file: InputFile) -> Result<Self, Error> {
        let content = file.text()?;
        if content.len() > MAX_BYTES {
            return Err(file.error("is over 4 MiB, the limit for a YAML config"));
        }
        let root = Node::parse(&content)
            .map_err(|Fault { line, cause }| file.error(cause).on_line(line))?;
        Ok(Self { file, root })
    }

    fn top(&self) -> Spot<'_> {
        Spot { file: &self.file, name: "the config", node: &self.root }
    }

    fn includes(&self, folder: &Folder) -> Result<Vec<Self>, Error> {
        let Some(include) = self.top().get("include") else { return Ok(Vec::new()) };
        let paths = include.node.texts();
        if paths.len() > MAX_INCLUDES {
            return Err(include.error(format!("it includes over {MAX_INCLUDES} files, the limit")));
        }
        let mut documents = Vec::new();
        for path in paths {
            let missing = || include.error(format!("it includes {path:?}, which is missing"));
            let file = folder.referred(&self.file, path)?.ok_or_else(missing)?;
            let document = Self::read(file.recognised()?)?;
            if let Some(nested) = document.top().get("include") {
                return Err(nested.error("an included file cannot include others"));
            }
            documents.push(document);
        }
        Ok(documents)
    }
}

/// A node with its key and its file, for errors.
#[derive(Clone, Copy)]
struct Spot<'a> {
    file: &'a InputFile,
    name: &'a str,
    node: &'a Node,
}

impl<'a> Spot<'a> {
    fn get(self, key: &'a str) -> Option<Self> {
        Some(Self { name: key, node: self.node.get(key)?, ..self })
    }

    fn required(self, key: &'a str) -> Result<Self, Error> {
        self.get(key).ok_or_else(|| self.error(format!("`{}` has no `{key}`", self.name)))
    }

    fn entries(self) -> Result<impl Iterator<Item = (&'a str, Self)>, Error> {
        if !matches!(self.node.content, Content::Map(_)) {
            return Err(self.error(format!("`{}` is no block of keys; is it cut?", self.name)));
        }
        let entries = self.node.entries().iter();
        Ok(entries.map(move |(name, node)| (name.as_str(), Self { name, node, ..self })))
    }

    /// A list's values are joined by commas.
    fn text(self) -> String {
        self.node.texts().join(",")
    }

    fn error(self, cause: impl std::fmt::Display) -> Error {
        self.file.error(cause).on_line(self.node.line)
    }
}

struct Settings(Vec<Setting>);

impl Settings {
    fn add(&mut self, block: &str, key: &str, value: String, spot: Spot<'_>) {
        let (block, key) = (block.to_lowercase(), key.to_lowercase());
        let (path, line) = (spot.file.to_string(), spot.node.line);
        self.0.push(Setting { block, key, value, path, line });
    }

    fn add_block(&mut self, block: &str, spot: Spot<'_>) -> Result<(), Error> {
        for (key, value) in spot.entries()? {
            match value.node.content {
                Content::Map(_) => self.add_block(&format!("{block}/{key}"), value)?,
                _ => self.add(block, key, value.text(), value),
            }
        }
        Ok(())
    }

    fn add_topology(&mut self, topology: Spot<'_>, documents: &[Document]) -> Result<(), Error> {
        let component = |name: Spot<'_>| {
            let mut all =
                documents.iter().filter_map(|it| it.top().get("components")?.entries().ok());
            let found = all.find_map(|mut entries| entries.find(|(key, _)| *key == name.text()));
            let missing = || name.error(format!("there is no component {:?}", name.text()));
            found.map(|(_, component)| component).ok_or_else(missing)
        };
        let format = topology.required("format")?;
        match format.text().as_str() {
            "groups" => {
                for (name, group) in topology.required("groups")?.entries()? {
                    let (block, times) =
                        (format!("lpgroups/{name}"), group.required("repetitions")?);
                    self.add(&block, "repetitions", times.text(), times);
                    self.add_block(&block, group.required("lps")?)?;
                }
                topology.get("params").map_or(Ok(()), |params| self.add_block("params", params))
            }
            "parametric" => {
                let host = component(topology.required("hosts")?.required("component")?)?;
                self.add_fabric(topology.required("fabric")?)?;
                self.add_host(host)
            }
            "flat" => {
                let host = component(topology.required("component")?)?;
                self.add_machine(host.required("network")?, None);
                self.add_host(host)
            }
            other => {
                Err(format.error(format!("format is {other:?}, not flat, parametric or groups")))
            }
        }
    }

    /// These formats put one workload slot on each terminal.
    fn add_machine(&mut self, model: Spot<'_>, per_router: Option<Spot<'_>>) {
        let name = model.text().replace('-', "_");
        let count = per_router.map_or("1".to_owned(), Spot::text);
        for key in ["nw-lp".to_owned(), format!("modelnet_{name}")] {
            self.add("lpgroups/modelnet_grp", &key, count.clone(), per_router.unwrap_or(model));
        }
        let has_routers = name.contains("fly") || name == "express_mesh";
        let order = if has_routers { format!("{name},{name}_router") } else { name };
        self.add("params", "modelnet_order", order, model);
    }

    fn add_fabric(&mut self, fabric: Spot<'_>) -> Result<(), Error> {
        let per_router = fabric.required("shape")?.get("num_cns_per_router");
        self.add_machine(fabric.required("model")?, per_router);
        for (block, value) in fabric.entries()? {
            match block {
                "model" => {}
                "links" => {
                    for (class, link) in value.entries()? {
                        for (key, value) in link.entries()? {
                            self.add_parameter(&format!("{class}_{key}"), value);
                        }
                    }
                }
                "shape" | "routing" | "connections" => {
                    for (key, value) in value.entries()? {
                        let key = match (block, key) {
                            ("routing", "algorithm") => "routing",
                            ("connections", "intra") => "intra-group-connections",
                            ("connections", "inter") => "inter-group-connections",
                            _ => key,
                        };
                        self.add_parameter(key, value);
                    }
                }
                key => self.add_parameter(key, value),
            }
        }
        Ok(())
    }

    fn add_host(&mut self, host: Spot<'_>) -> Result<(), Error> {
        for (key, value) in host.entries()? {
            if !["model", "network", "workload"].contains(&key) {
                self.add_parameter(key, value);
            }
        }
        Ok(())
    }

    /// A bandwidth with a unit becomes GiB/s, as a dragonfly has it.
    fn add_parameter(&mut self, key: &str, spot: Spot<'_>) {
        let text = spot.text();
        let rate = RATES.iter().filter(|_| key.ends_with("_bandwidth")).find_map(|(unit, rate)| {
            Some(number(text.trim().strip_suffix(unit)?.as_bytes()).ok()? * rate / GIB)
        });
        self.add("params", key, rate.map_or(text, |rate| rate.to_string()), spot);
    }
}
