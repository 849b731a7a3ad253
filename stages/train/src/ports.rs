//! Port features as a network reads them, loaded part by part within a memory budget.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use smart_dataset::tables::aggregates::LinkClass;
use smart_dataset::tables::{links, windows};
use smart_dataset::{Link, LinkKind, Part, Store};
use smart_model::Graph;

use crate::Error;
use crate::scaler::Scaler;
use crate::series::Series;

/// A port's scaled statistics are followed by one flag for each kind of link.
pub(crate) fn features(scaler: &Scaler) -> usize {
    scaler.features() + LinkKind::ALL.len()
}

/// A run's ports, as one job sees them.
pub(crate) struct Machine {
    pub(crate) links: Vec<Link>,
    pub(crate) classes: Vec<LinkClass>,
    pub(crate) graph: Arc<Graph>,
    /// By rank.
    pub(crate) ports: Vec<usize>,
}

impl Machine {
    pub(crate) fn load(store: &Store, series: &Series<'_>) -> Result<Self, Error> {
        let path = series.run.links.as_deref().unwrap_or("manifest.json");
        let links = links::read(store, path)?;
        let peer =
            |link: &Link| link.peer.and_then(|(router, port)| Link::find(&links, router, port));
        let nodes: Vec<_> = links.iter().map(|link| (link.router.0, peer(link))).collect();
        let on_terminal: HashMap<_, _> =
            (0..).zip(&links).filter_map(|(at, l)| Some((l.terminal?, at))).collect();
        let port = |terminal| {
            let missing = || store.damaged(path, format!("terminal {terminal} is on no port"));
            on_terminal.get(terminal).copied().ok_or_else(missing)
        };
        let ports: Vec<usize> = series.terminals.iter().map(port).collect::<Result<_, _>>()?;
        let own: HashSet<usize> = ports.iter().copied().collect();
        let classes = (0..)
            .zip(&links)
            .map(|(at, link)| LinkClass::of(link.kind, own.contains(&at)))
            .collect();
        Ok(Self { graph: Arc::new(Graph::new(&nodes)), links, classes, ports })
    }

    /// A window that sampling does not cover.
    fn blank(&self, scaler: &Scaler) -> Vec<f32> {
        let row = |link: &Link| {
            let kinds = LinkKind::ALL.map(|kind| f32::from(kind == link.kind));
            std::iter::repeat_n(0.0, scaler.features()).chain(kinds)
        };
        self.links.iter().flat_map(row).collect()
    }

    fn read(
        &self,
        store: &Store,
        series: &Series<'_>,
        part: &Part,
        scaler: &Scaler,
    ) -> Result<Windows, Error> {
        let (factors, blank, count) =
            (scaler.factors(series), self.blank(scaler), scaler.features());
        let mut all: HashMap<u32, Vec<f32>> = HashMap::new();
        windows::read(store, &part.windows, &scaler.counters, |iteration, router, port, row| {
            let Some(port) = Link::find(&self.links, router, port) else { return false };
            let window = all.entry(iteration).or_insert_with(|| blank.clone());
            let first = self.classes[port] as usize * count;
            for (at, (to, &value)) in
                window[port * features(scaler)..].iter_mut().zip(row).enumerate()
            {
                *to = scaler.port(&factors, first + at, value);
            }
            (part.first..=part.last).contains(&iteration)
        })?;
        Ok(all.into_iter().map(|(iteration, window)| (iteration, window.into())).collect())
    }
}

/// By iteration, `[port][feature]`.
type Windows = HashMap<u32, Arc<[f32]>>;

/// The parts that this process used last. It reads no others, so it holds only its own share.
pub(crate) struct Cache {
    store: Store,
    budget_bytes: usize,
    /// By a part's first file, the most recently used first.
    parts: VecDeque<(String, Windows)>,
}

impl Cache {
    pub(crate) fn new(store: &Store, budget_mb: usize) -> Self {
        Self {
            store: store.clone(),
            budget_bytes: budget_mb.saturating_mul(1 << 20),
            parts: VecDeque::new(),
        }
    }

    /// The window at a position, as `[port][feature]`.
    pub(crate) fn window(
        &mut self,
        (series, machine): (&Series<'_>, &Machine),
        scaler: &Scaler,
        position: usize,
    ) -> Result<Arc<[f32]>, Error> {
        let (iteration, parts) = (series.iterations[position], &series.job.parts);
        let part = parts.get(parts.partition_point(|part| part.last < iteration));
        let Some((part, key)) = part.and_then(|part| Some((part, part.windows.first()?))) else {
            return Ok(machine.blank(scaler).into());
        };
        match self.parts.iter().position(|held| held.0 == *key).and_then(|at| self.parts.remove(at))
        {
            Some(held) => self.parts.push_front(held),
            None => {
                self.parts
                    .push_front((key.clone(), machine.read(&self.store, series, part, scaler)?));
                let mut bytes = 0;
                let fitting = self.parts.iter().take_while(|(_, windows)| {
                    bytes += windows.values().map(|window| size_of_val(&**window)).sum::<usize>();
                    bytes <= self.budget_bytes
                });
                self.parts.truncate(fitting.count().max(1));
            }
        }
        Ok(self.parts[0].1.get(&iteration).cloned().unwrap_or_else(|| machine.blank(scaler).into()))
    }
}
