//! From a dataset's tables to the histories of the chosen jobs.

pub(crate) mod job;
pub(crate) mod jobs;
pub(crate) mod network;
pub(crate) mod ports;
pub(crate) mod provenance;
pub(crate) mod regions;
pub(crate) mod scaler;
pub(crate) mod select;
pub(crate) mod split;
