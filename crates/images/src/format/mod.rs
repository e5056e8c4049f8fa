//! Reading bytes into the model: a host file holds containers, and a container holds payloads.

pub mod container;
pub mod host;
pub mod payload;
