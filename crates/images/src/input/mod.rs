//! From what a user typed to files and images: folders, archives and filters.

pub mod filter;
pub mod scan;
