//! Scalarises SPIR-V: the part of lowering a kernel that the interpreter and the translation to WGSL share.
//!
//! Every value becomes a list of scalars ([`types`]). A backend implements [`emitter::Emitter`], which emits one
//! operation on scalars, and [`composites`], [`access_chain`], [`geometric`] and [`collectives`] are generic over that
//! trait.

pub mod access_chain;
pub mod collectives;
pub mod composites;
pub mod constants;
pub mod emitter;
pub mod geometric;
pub mod loops;
pub mod refusal;
pub mod scalar;
pub mod source;
pub mod types;
