//! Whether a table of samples is plain, by its first rows, and which ports it never samples.

use smart_core::{Error, Link, Nanos};

use super::{SampleBatch, Samples};
use crate::Topology;
use crate::recorded::{JITTER, totals};

/// So many samples of each port are looked at.
const SAMPLES: usize = 16;
/// Samples are held with 24 bits, which from here on can hide that a total grows.
const COARSE: f32 = 1e11;

/// The first samples of each port.
pub(crate) struct Survey {
    /// By the port's position in the topology, in the order of the rows.
    ports: Vec<Vec<Sample>>,
}

#[derive(Clone)]
struct Sample {
    time_ns: Nanos,
    values: Vec<f32>,
}

impl Survey {
    /// Reads until every port has been seen and most have enough samples, or else to the end.
    pub(crate) fn of(samples: &Samples, topology: &Topology) -> Result<Self, Error> {
        let (links, counters) = (topology.links(), samples.counters.len());
        let mut ports = vec![Vec::new(); links.len()];
        let (mut seen, mut full) = (0, 0);
        for source in &samples.files {
            for chunk in source.file.chunks(source.framing(), 0)? {
                let mut batch = [SampleBatch::default()];
                source.parse(&chunk?, topology, &mut batch)?;
                for (span, values) in batch[0].iter(counters).filter(|(span, _)| span.level == 0) {
                    let first = topology.first_port(span.router) + usize::from(span.first);
                    for (port, values) in ports[first..].iter_mut().zip(values.chunks(counters)) {
                        if port.len() < SAMPLES {
                            port.push(Sample { time_ns: span.time_ns, values: values.to_vec() });
                            seen += usize::from(port.len() == 1);
                            full += usize::from(port.len() == SAMPLES);
                        }
                    }
                }
                if seen == links.len() && 2 * full > links.len() {
                    return Ok(Self { ports });
                }
            }
        }
        Ok(Self { ports })
    }

    /// The ports that have no sample at all.
    pub(crate) fn unsampled(&self, topology: &Topology) -> Vec<Link> {
        let ports = topology.links().iter().zip(&self.ports);
        ports.filter(|(_, samples)| samples.is_empty()).map(|(link, _)| *link).collect()
    }

    /// Whether each port has one row at a time, at even times, and no counter is a running total.
    pub(crate) fn is_plain(&self, samples: &Samples, finds_totals: bool) -> bool {
        let mut ports = self.ports.clone();
        let mut repeats = 0;
        for port in &mut ports {
            // Rows in another order may have their neighbours further down.
            let is_in_order = port.is_sorted_by(|a, b| a.time_ns < b.time_ns);
            let is_even = |pair: &[Sample]| {
                ((pair[1].time_ns - pair[0].time_ns) / samples.interval_ns - 1.0).abs() <= JITTER
            };
            if is_in_order && samples.must_be_even() && !port.windows(2).all(is_even) {
                return false;
            }
            port.sort_by(|a, b| a.time_ns.total_cmp(&b.time_ns));
            repeats += port.windows(2).filter(|pair| pair[0].time_ns == pair[1].time_ns).count();
        }
        if 3 * repeats > ports.iter().map(Vec::len).sum() {
            return false;
        }
        for (at, counter) in samples.counters.iter().enumerate().filter(|_| finds_totals) {
            let series = |port: &Vec<Sample>| port.iter().map(|it| it.values[at].into()).collect();
            let is_coarse = ports.iter().flatten().any(|sample| sample.values[at] > COARSE);
            if is_coarse || totals::Moves::of(ports.iter().map(series)).only_grow(&counter.name) {
                return false;
            }
        }
        true
    }
}
