//! The dataflow from marks and samples to per-window port features.
