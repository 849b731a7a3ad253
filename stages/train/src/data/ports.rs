//! Port features as a network reads them, loaded part by part within a memory budget.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use smart_core::{Error, Link, LinkClass, LinkKind};
use smart_dataset::tables::{links, windows};
use smart_dataset::{Part, Store};
use smart_forecast::PortWindows;
use smart_learner::Graph;

use super::job::LoadedJob;
use super::scaler::{RunScale, Scaler};

/// A port's scaled statistics are followed by one flag for each kind of link.
pub(crate) fn features(scaler: &Scaler) -> usize {
    scaler.features() + LinkKind::ALL.len()
}

/// A run's ports, as one job sees them.
pub(crate) struct Ports {
    pub(crate) links: Vec<Link>,
    /// By port.
    pub(crate) classes: Vec<LinkClass>,
    /// By rank, its port.
    pub(crate) of_rank: Vec<usize>,
}

impl Ports {
    pub(crate) fn read(store: &Store, job: &LoadedJob<'_>) -> Result<Self, Error> {
        let path = job.run.links.as_deref().unwrap_or("manifest.json");
        let links = links::read(store, path)?;
        let ports = || links.iter().enumerate();

        let on_terminal: HashMap<_, _> =
            ports().filter_map(|(port, link)| Some((link.terminal?, port))).collect();
        let port_of = |terminal| {
            let missing = || store.damaged(path, format!("terminal {terminal} is on no port"));
            on_terminal.get(terminal).copied().ok_or_else(missing)
        };
        let of_rank: Vec<usize> = job.terminals.iter().map(port_of).collect::<Result<_, _>>()?;

        let with_rank: HashSet<usize> = of_rank.iter().copied().collect();
        let classes = ports()
            .map(|(port, link)| LinkClass::of(link.kind, with_rank.contains(&port)))
            .collect();
        Ok(Self { links, classes, of_rank })
    }

    pub(crate) fn graph(&self) -> Graph {
        let peer = |link: &Link| {
            link.peer.and_then(|(router, port)| Link::find(&self.links, router, port))
        };
        let nodes: Vec<_> = self.links.iter().map(|link| (link.router.0, peer(link))).collect();
        Graph::new(&nodes)
    }
}

/// By iteration, `[port][feature]`.
type Windows = HashMap<u32, Arc<[f32]>>;

/// One job's windows in a dataset.
pub(crate) struct StoredWindows {
    pub(crate) store: Store,
    pub(crate) parts: Vec<Part>,
    pub(crate) ports: Ports,
    pub(crate) scale: RunScale,
    pub(crate) cache: Arc<Cache>,
    /// Tells these windows from the same ones under another scaler.
    pub(crate) scaler_hash: u64,
}

impl StoredWindows {
    /// A window that sampling does not cover.
    fn blank(&self) -> Vec<f32> {
        let of_port = |link: &Link| {
            let kinds = LinkKind::ALL.map(|kind| f32::from(kind == link.kind));
            std::iter::repeat_n(0.0, self.scale.scaler.features()).chain(kinds)
        };
        self.ports.links.iter().flat_map(of_port).collect()
    }

    fn read(&self, part: &Part) -> Result<Windows, Error> {
        let scaler = &self.scale.scaler;
        let blank = self.blank();
        let mut all: HashMap<u32, Vec<f32>> = HashMap::new();
        windows::read(
            &self.store,
            &part.windows,
            &scaler.counters,
            |iteration, router, port, row| {
                let Some(port) = Link::find(&self.ports.links, router, port) else { return false };
                let window = all.entry(iteration).or_insert_with(|| blank.clone());
                self.scale.centre(
                    self.ports.classes[port],
                    row,
                    &mut window[port * features(scaler)..],
                );
                (part.first..=part.last).contains(&iteration)
            },
        )?;
        Ok(all.into_iter().map(|(iteration, window)| (iteration, window.into())).collect())
    }
}

impl PortWindows for StoredWindows {
    fn window(&self, iteration: u32) -> Result<Arc<[f32]>, Error> {
        let part = self.parts.get(self.parts.partition_point(|part| part.last < iteration));
        let stored = match part.zip(part.and_then(|part| part.windows.first())) {
            Some((part, file)) => {
                self.cache.window((file, self.scaler_hash), iteration, || self.read(part))?
            }
            None => None,
        };
        Ok(stored.unwrap_or_else(|| self.blank().into()))
    }
}

/// The parts that this process used last. It reads no others, so it holds only its share.
pub(crate) struct Cache {
    budget_bytes: usize,
    /// The most recently used first.
    parts: Mutex<VecDeque<CachedPart>>,
}

struct CachedPart {
    first_file: String,
    scaler_hash: u64,
    windows: Windows,
}

impl Cache {
    /// Trainings that run side by side, as the trials of a sweep do, share one.
    pub(crate) fn shared(budget_mb: usize) -> Arc<Self> {
        static NEWEST: Mutex<Weak<Cache>> = Mutex::new(Weak::new());
        let budget_bytes = budget_mb.saturating_mul(1 << 20);
        let mut newest = NEWEST.lock().unwrap_or_else(PoisonError::into_inner);
        let cache = newest.upgrade().filter(|cache| cache.budget_bytes == budget_bytes);
        let cache =
            cache.unwrap_or_else(|| Arc::new(Self { budget_bytes, parts: Mutex::default() }));
        *newest = Arc::downgrade(&cache);
        cache
    }

    /// A window of the part that starts with `first_file`, which `read` gives if it is not held.
    fn window(
        &self,
        (first_file, scaler_hash): (&str, u64),
        iteration: u32,
        read: impl FnOnce() -> Result<Windows, Error>,
    ) -> Result<Option<Arc<[f32]>>, Error> {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let held = parts
            .iter()
            .position(|part| part.first_file == first_file && part.scaler_hash == scaler_hash);
        if let Some(part) = held.and_then(|at| parts.remove(at)) {
            parts.push_front(part);
        } else {
            parts.push_front(CachedPart {
                first_file: first_file.to_owned(),
                scaler_hash,
                windows: read()?,
            });
            let mut bytes = 0;
            let fitting = parts.iter().take_while(|part| {
                bytes += part.windows.values().map(|window| size_of_val(&**window)).sum::<usize>();
                bytes <= self.budget_bytes
            });
            let kept = fitting.count().max(1);
            parts.truncate(kept);
        }
        Ok(parts[0].windows.get(&iteration).cloned())
    }
}
