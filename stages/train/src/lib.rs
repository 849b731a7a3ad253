//! Training, all-reduce, online tuning and evaluation.
