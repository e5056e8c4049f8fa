//! Watching a real program as it runs.

pub mod trace;
