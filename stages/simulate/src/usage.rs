//! What a command and all that it has started are using of this machine.

use std::collections::BTreeSet;

use procfs::process::{Process, Stat, all_processes};

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) cpu_s: f64,
    pub(crate) resident_bytes: u64,
}

/// Adds up the processes of some `groups`, and their descendants.
pub(crate) fn of(groups: [i32; 2]) -> Usage {
    let processes = all_processes().into_iter().flatten().flatten();
    let mut others = Vec::from_iter(processes.filter_map(|process| process.stat().ok()));
    let mut members = BTreeSet::new();
    let mut usage = Usage::default();
    loop {
        let is_member = |it: &mut Stat| groups.contains(&it.pgrp) || members.contains(&it.ppid);
        let found = Vec::from_iter(others.extract_if(.., is_member));
        if found.is_empty() {
            return usage;
        }
        for stat in found {
            members.insert(stat.pid);
            usage.cpu_s += seconds((stat.utime + stat.stime) as i64 + stat.cutime + stat.cstime);
            usage.resident_bytes += stat.rss * procfs::page_size();
        }
    }
}

/// The CPU time of all the children that this process has waited for.
pub(crate) fn of_ended_children_s() -> f64 {
    let own = Process::myself().and_then(|process| process.stat());
    own.map_or(0.0, |stat| seconds(stat.cutime + stat.cstime))
}

fn seconds(ticks: i64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
}
