//! The SMART network and its frozen GPT-2.
