//! A pattern as a workload of CODES.
//!
//! Stock CODES runs only the SWM skeletons that it was compiled with, each with a file of
//! parameters, and a job is one skeleton. So the largest pattern that one of them can play stands
//! for the application.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use smart_core::traffic::Traffic;

use crate::found::Found;
use crate::messages::MessageSizes;
use crate::shape::{Groups, Kind};

/// What CODES takes in one workload file.
const MAX_JOBS: u32 = 64;
/// A workload that leaves out more than this share no longer stands for the application.
const MOST_LEFT_OUT: f64 = 0.9;
/// The messages of a pair, where the record has no counts.
const UNCOUNTED: f64 = 200.0;
/// The name of the file of parameters.
const PARAMETERS: &str = "skeleton.json";

/// A skeleton with its parameters, once for each of a pattern's communicators.
#[derive(Clone, Debug, Serialize)]
pub struct Workload {
    /// The pattern that it plays, in words.
    pub pattern: String,
    /// CODES's name for it.
    pub skeleton: &'static str,
    /// How many jobs run it.
    pub jobs: usize,
    /// Its iterations.
    pub iterations: u32,
    /// The size of each message.
    pub message_bytes: u32,
    /// Whether those two follow from counts of messages, and not from the bytes alone.
    pub is_counted: bool,
    /// The share of the recorded bytes that it does not send between the same ranks.
    pub left_out: f64,
    /// What it sends beyond them, as a share of the recorded bytes.
    pub added: f64,
    #[serde(skip)]
    parameters: Value,
    /// By job and by the skeleton's rank, the application's.
    #[serde(skip)]
    ranks: Vec<Vec<u32>>,
}

/// What a skeleton does in one iteration, on the ranks of one communicator.
struct Skeleton {
    app: &'static str,
    /// The parameter that gives a message's size.
    size_key: &'static str,
    parameters: Value,
    /// By sender and receiver, the messages. Empty for the all-reduce.
    sends: BTreeMap<(u32, u32), f64>,
    messages: f64,
}

impl Workload {
    /// The names of its files.
    pub const FILES: [&str; 3] = ["workload.conf", "alloc.conf", PARAMETERS];

    /// None if no skeleton of CODES plays a tenth of the bytes. The largest patterns come first.
    pub fn of(
        traffic: &Traffic,
        patterns: &[Found],
        sizes: &[Option<MessageSizes>],
    ) -> Option<Self> {
        let played = |(found, sizes): (&Found, &Option<MessageSizes>)| {
            let workload = Self::playing(traffic, found, sizes.as_ref())?;
            (workload.left_out <= MOST_LEFT_OUT).then_some(workload)
        };
        patterns.iter().zip(sizes).find_map(played)
    }

    fn playing(traffic: &Traffic, found: &Found, sizes: Option<&MessageSizes>) -> Option<Self> {
        let mut ranks = communicators(found)?;
        let size = ranks[0].len() as u32;
        let skeleton = Skeleton::of(found, size)?;
        let per_iteration = skeleton.messages * ranks.len() as f64;
        ranks.truncate(MAX_JOBS as usize);

        // The bytes in all stay as they were, and so does their number of messages, if it is known.
        let uncounted = UNCOUNTED * per_iteration / skeleton.sends.values().next().unwrap_or(&1.0);
        let messages = sizes.map_or(uncounted, |sizes| sizes.messages).min(found.bytes);
        let fewest = (found.bytes / per_iteration / f64::from(i32::MAX)).ceil();
        let iterations = (messages / per_iteration).round().max(fewest).clamp(1.0, i32::MAX.into());
        let message_bytes =
            (found.bytes / per_iteration / iterations).round().clamp(1.0, i32::MAX.into());

        let per_message = iterations * message_bytes;
        let sent = per_message * skeleton.messages * ranks.len() as f64;
        let is_recorded = found.volumes.is_empty();
        let kept = if is_recorded {
            sent.min(found.bytes)
        } else {
            overlap(traffic, &skeleton, &ranks, per_message)
        };
        let collectives = traffic.collectives.iter().map(|collective| collective.bytes);
        let recorded: f64 = traffic.pairs.iter().map(|pair| pair.bytes).chain(collectives).sum();

        let mut parameters = skeleton.parameters;
        parameters["app"] = skeleton.app.into();
        parameters["cpu_freq"] = 1e9.into();
        parameters["compute_delay"] = 0.into();
        parameters["iteration_cnt"] = (iterations as u32).into();
        parameters[skeleton.size_key] = (message_bytes as u32).into();
        Some(Self {
            pattern: found.text.clone(),
            skeleton: skeleton.app,
            jobs: ranks.len(),
            iterations: iterations as u32,
            message_bytes: message_bytes as u32,
            is_counted: sizes.is_some(),
            left_out: (1.0 - kept / recorded).max(0.0),
            added: ((sent - kept) / recorded).max(0.0),
            parameters: json!({ "jobs": { "size": size, "cfg": parameters } }),
            ranks,
        })
    }

    /// The content of each of [`Self::FILES`]. Rank r of the application is on node r.
    pub fn files(&self) -> [String; 3] {
        let job = |ranks: &Vec<u32>| format!("{} {PARAMETERS} 0 0\n", ranks.len());
        let nodes =
            |ranks: &Vec<u32>| Vec::from_iter(ranks.iter().map(u32::to_string)).join(" ") + "\n";
        [
            self.ranks.iter().map(job).collect(),
            self.ranks.iter().map(nodes).collect(),
            format!("{:#}\n", self.parameters),
        ]
    }
}

impl Skeleton {
    /// A root is the last of `size` ranks.
    fn of(found: &Found, size: u32) -> Option<Self> {
        let root = size - 1;
        let star = |edge: fn(u32, u32) -> (u32, u32)| {
            (0..root).map(|rank| (edge(root, rank), 1.0)).collect()
        };
        let (app, size_key, parameters, sends): (_, _, _, BTreeMap<_, _>) = match found.kind {
            Kind::Stencil => {
                // The skeleton's first axis varies fastest.
                let dims = Vec::from_iter(found.dims.as_ref()?.iter().rev().copied());
                let reach = if found.diagonals { dims.len() } else { 1 };
                let parameters = json!({
                    "dimension_cnt": dims.len(), "dimension_sizes": dims, "max_dimension_distance": reach
                });
                ("milc", "msg_size", parameters, torus(&dims, reach))
            }
            Kind::Broadcast if found.root.is_some() => {
                let parameters =
                    json!({ "src_rank_id": root, "dst_rank_id_interval": [0, root - 1] });
                ("spread", "msg_req_bytes", parameters, star(|root, rank| (root, rank)))
            }
            Kind::Reduce if found.root.is_some() => {
                let parameters =
                    json!({ "dst_rank_id": root, "src_rank_id_interval": [0, root - 1] });
                ("incast", "msg_req_bytes", parameters, star(|root, rank| (rank, root)))
            }
            // Messages that were sent from each to each are no all-reduce.
            Kind::AllToAll if found.volumes.is_empty() => {
                ("allreduce", "msg_req_bytes", json!({}), BTreeMap::new())
            }
            _ => return None,
        };
        let messages =
            if sends.is_empty() { f64::from(size) * f64::from(root) } else { sends.values().sum() };
        Some(Self { app, size_key, parameters, sends, messages })
    }
}

/// MILC's skeleton exchanges twice an iteration, with every rank that is one step away on up to
/// `reach` axes. All its axes wrap around.
fn torus(dims: &[u32], reach: usize) -> BTreeMap<(u32, u32), f64> {
    let mut sends = BTreeMap::new();
    for from in 0..dims.iter().product() {
        let mut reached = vec![(from, 0)];
        let mut stride = 1;
        for &extent in dims {
            let place = from / stride % extent;
            for (rank, steps) in reached.clone().into_iter().filter(|&(_, steps)| steps < reach) {
                let moved = |by: u32| rank - place * stride + (place + by) % extent * stride;
                reached.extend([1, extent - 1].map(|by| (moved(by), steps + 1)));
            }
            stride *= extent;
        }
        reached[1..].iter().for_each(|&(to, _)| *sends.entry((from, to)).or_default() += 2.0);
    }
    sends
}

/// The ranks of each, with a broadcast's or a reduce's root last.
fn communicators(found: &Found) -> Option<Vec<Vec<u32>>> {
    let of_groups = |groups: Groups| {
        let members = |group| (0..groups.size).map(|member| groups.rank(group, member)).collect();
        (0..groups.count).map(members).collect()
    };
    let mut all: Vec<Vec<u32>> =
        found.groups.map(of_groups).or_else(|| Some(vec![found.members.clone()?]))?;
    if let Some(root) = all[0].iter().position(|&rank| Some(rank) == found.root) {
        all.iter_mut().for_each(|members| members[root..].rotate_left(1));
    }
    Some(all)
}

/// The bytes that both the record and the skeleton send between the same ranks.
fn overlap(traffic: &Traffic, skeleton: &Skeleton, ranks: &[Vec<u32>], per_message: f64) -> f64 {
    let mut bytes = 0.0;
    for members in ranks {
        for (&(from, to), messages) in &skeleton.sends {
            let recorded = traffic.position(members[from as usize], members[to as usize]);
            bytes += recorded.map_or(0.0, |at| traffic.pairs[at].bytes.min(messages * per_message));
        }
    }
    bytes
}
