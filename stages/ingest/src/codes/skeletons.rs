//! What CODES's stock workloads do with their parameters: how many iterations, and which marks.

use std::collections::BTreeMap;

use serde_json::Value;
use smart_core::{JobSetup, LongIterations, Marking};

/// What the SWM skeletons call their number of iterations.
const COUNTS: [&str; 2] = ["iteration_cnt", "num_time_steps"];
/// The steps of LAMMPS where its parameters give none.
const LAMMPS_STEPS: u32 = 100;
/// LAMMPS exchanges neighbours at every so many steps.
const LAMMPS_PERIOD: usize = 10;
/// Such a step takes about this share longer than the others.
const LAMMPS_SURPLUS: f64 = 0.3;
/// What a rank of LAMMPS sends in a step, as counted on 8 to 64 ranks: messages that cost as much as
/// so many packets for each doubling of the ranks, and so many bytes if it has one replica to itself.
/// The bytes grow about as the surface of its share does.
const LAMMPS_PACKETS: f64 = 30.0;
const LAMMPS_BYTES: f64 = 6.6e6;
const LAMMPS_GROWTH: f64 = 0.6;
/// What the name of a coNCePTuaL program starts with, among UNION's workloads.
pub(crate) const CONCEPTUAL: &str = "conceptual-";

/// The `cfg` of an SWM skeleton's JSON file, or the arguments of a coNCePTuaL program.
pub(super) struct Parameters(BTreeMap<String, Value>);

impl Parameters {
    /// Reads the file of the job that the workload file calls `name`.
    pub(super) fn of(json: &str, name: &str) -> Option<Self> {
        let mut all: Value = serde_json::from_str(json).ok()?;
        match name.strip_prefix(CONCEPTUAL) {
            Some(program) => Some(Self::of_arguments(all.get(program)?.get("argv")?.as_array()?)),
            None => serde_json::from_value(all.pointer_mut("/jobs/cfg")?.take()).ok().map(Self),
        }
    }

    fn of_arguments(arguments: &[Value]) -> Self {
        let count_at = match (arguments.first().and_then(Value::as_str), arguments.len()) {
            (Some("jacobi3d"), 11) => Some(8),
            (Some("jacobi3d"), 7) => Some(4),
            _ => None,
        };
        let mut parameters = BTreeMap::new();
        for (at, value) in arguments.iter().enumerate() {
            let key = if Some(at) == count_at { COUNTS[0].into() } else { format!("argv[{at}]") };
            parameters.insert(key, value.clone());
        }
        Self(parameters)
    }

    pub(super) fn application(&self) -> Option<&str> {
        self.0.get("app")?.as_str().filter(|app| *app != "dll")
    }

    /// How many iterations the skeleton `application` does.
    pub(super) fn iterations(&self, application: &str) -> Option<u32> {
        let count = match application {
            "lammps" if !self.0.contains_key(COUNTS[1]) => return Some(LAMMPS_STEPS),
            "lammps" => self.number(COUNTS[1])?,
            // One for each polynomial order.
            "nekbone" => {
                ((self.number("Pend")? - self.number("Pbegin")?) / self.number("Pstep")?).ceil()
            }
            _ => self.number(COUNTS.iter().find(|key| self.0.contains_key(**key))?)?,
        };
        (count.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&count))
            .then_some(count as u32)
    }

    /// The skeletons take a number in quotes too.
    fn number(&self, key: &str) -> Option<f64> {
        let value = self.0.get(key)?;
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
    }

    /// Each value as text. `4e9` and `4000000000` are the same.
    pub(super) fn spelt(&self) -> BTreeMap<String, String> {
        let spelt = |value: &Value| match value {
            Value::String(text) => text.clone(),
            _ => value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string()),
        };
        self.0.iter().map(|(key, value)| (key.clone(), spelt(value))).collect()
    }

    /// Of all but the number of iterations.
    pub(super) fn digest(&self) -> u64 {
        let kept = self.spelt().into_iter().filter(|(key, _)| !COUNTS.contains(&key.as_str()));
        let text: String = kept.map(|(key, value)| format!("{key}={value};")).collect();
        xxhash_rust::xxh3::xxh3_64(text.as_bytes())
    }
}

/// How the skeleton `application` marks its iterations, given its parameters as text.
pub(super) fn marking(application: &str, parameters: &BTreeMap<String, String>) -> Marking {
    let is_shown = parameters.get("show_iterations").is_some_and(|on| on == "true" || on == "1");
    match application {
        "nekbone" => Marking::Growing,
        "periodic_aggressor" => Marking::Meaningless,
        "allreduce" | "layered_allbcast" | "incast" if is_shown => Marking::Twice,
        "many_to_many" | "spread" if is_shown => Marking::Once,
        "allreduce" | "layered_allbcast" | "incast" | "many_to_many" | "spread" => Marking::Never,
        "nearest_neighbor" => Marking::Never,
        _ => Marking::Once,
    }
}

/// The name of a job's skeleton.
pub(super) fn skeleton(job: &JobSetup) -> &str {
    job.parameters.get("app").filter(|app| *app != "dll").unwrap_or(&job.workload)
}

/// The iterations in which a job's skeleton does more work, if it has such.
pub fn long_iterations(job: &JobSetup) -> Option<LongIterations> {
    (skeleton(job) == "lammps")
        .then_some(LongIterations { period: LAMMPS_PERIOD, surplus: LAMMPS_SURPLUS })
}

/// Makes the JSON of a job's SWM skeleton plan so many `iterations`. For Nekbone they must be 0.
pub(super) fn set_iterations(json: &mut Value, job: &JobSetup, iterations: u32) {
    let cfg = &mut json["jobs"]["cfg"];
    match skeleton(job) {
        "nekbone" => cfg["Pend"] = cfg["Pbegin"].clone(),
        "lammps" => cfg[COUNTS[1]] = iterations.into(),
        _ => cfg[COUNTS[0]] = iterations.into(),
    }
}

/// About how many packets a job sends in one iteration, which is what simulating it costs. None for
/// a skeleton whose traffic is not known.
pub fn packets_of_iteration(job: &JobSetup, packet_bytes: f64) -> Option<f64> {
    let number = |key: &str| job.parameters.get(key)?.trim().parse::<f64>().ok();
    let of_rank = match skeleton(job) {
        // Two exchanges with two neighbours on each axis, and two all-reduces.
        "milc" => {
            let message = (number("msg_size")? / packet_bytes).ceil();
            4.0 * number("dimension_cnt")? * message + 2.0 * (job.ranks as f64).log2()
        }
        "lammps" => {
            let cells =
                number("num_x_replicas")? * number("num_y_replicas")? * number("num_z_replicas")?;
            let bytes = LAMMPS_BYTES * (cells / job.ranks as f64).powf(LAMMPS_GROWTH);
            LAMMPS_PACKETS * (job.ranks as f64).log2() + bytes / packet_bytes
        }
        _ => return None,
    };
    Some(of_rank * job.ranks as f64)
}

/// The ranks that write marks, in order, if the job's skeleton leaves some out.
pub(crate) fn marking_ranks(job: &JobSetup) -> Option<Vec<u32>> {
    let numbers = |key: &str| -> Vec<u32> {
        let text = job.parameters.get(key).map_or("", String::as_str);
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect()
    };
    let (interval, single) = match skeleton(job) {
        "incast" => ("src_rank_id_interval", Some(("dst_rank_id", false))),
        "many_to_many" => ("src_rank_id_interval", None),
        "spread" => ("dst_rank_id_interval", Some(("src_rank_id", true))),
        _ => return None,
    };
    let [first, last] = numbers(interval)[..] else { return None };
    let single = single.map(|(key, marks)| (numbers(key).first().copied().unwrap_or(0), marks));
    let mut ranks = Vec::new();
    for rank in 0..job.ranks.min(crate::marks::MAX_RANKS as usize) as u32 {
        let marks = match single {
            Some((special, marks)) if special == rank => marks,
            _ => (first..=last).contains(&rank),
        };
        if marks {
            ranks.push(rank);
        }
    }
    (ranks.len() < job.ranks).then_some(ranks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_skeleton_counts_by_its_own_key() {
        for (app, cfg, expected) in [
            ("milc", r#""iteration_cnt": "40""#, Some(40)),
            ("lammps", r#""iteration_cnt": 1, "num_time_steps": 7"#, Some(7)),
            ("lammps", r#""iteration_cnt": 1"#, Some(100)),
            ("nekbone", r#""iteration_cnt": 1, "Pbegin": 2, "Pend": 9, "Pstep": 2"#, Some(4)),
            ("nekbone", r#""iteration_cnt": 1, "Pbegin": 2, "Pend": 9, "Pstep": 0"#, None),
        ] {
            let json = format!(r#"{{"jobs": {{"cfg": {{{cfg}}}}}}}"#);
            assert_eq!(Parameters::of(&json, app).unwrap().iterations(app), expected, "{cfg}");
        }
        let json = r#"{"jacobi3d-2": {"argv": ["jacobi3d", "8", "8", "4096", "45", "5", "x"]}}"#;
        let jacobi = Parameters::of(json, "conceptual-jacobi3d-2").unwrap();
        assert_eq!(jacobi.iterations("conceptual-jacobi3d-2"), Some(45));
    }
}
