//! The small files of a CODES run: its config, wiring and workloads.

pub(crate) mod above;
pub(crate) mod allocation;
pub(crate) mod background;
pub(crate) mod case;
pub(crate) mod command;
pub(crate) mod config;
pub(crate) mod dragonfly;
pub(crate) mod hybrid;
pub(crate) mod invocation;
pub(crate) mod link_stats;
pub(crate) mod lp_groups;
pub(crate) mod network;
pub(crate) mod odd_jobs;
pub(crate) mod output;
pub(crate) mod runnable;
pub(crate) mod short_run;
pub(crate) mod skeletons;
pub(crate) mod workloads;
mod yaml;
mod yaml_tree;
