//! Device code coverage: tying an image's counters to the functions that they count.

use crate::code::spirv::Declarations;
use crate::code::{self, Format};
use crate::error::Result;
use crate::image::Image;
use crate::properties::symbol;
use md5::{Digest, Md5};
use std::collections::HashMap;

/// How LLVM's profiles refer to a function: the first half of the MD5 of its name.
pub fn name_hash(name: &str) -> u64 {
    Md5::digest(name).first_chunk().map_or(0, |half| u64::from_le_bytes(*half))
}

/// The names of the functions that an image has counters for, by hash.
pub fn function_names(image: &Image) -> Result<HashMap<u64, String>> {
    let mut names = HashMap::new();
    if image.properties.device_globals().iter().all(|global| global.counted_function().is_none()) {
        return Ok(names);
    }
    let mut learn = |name: &str| drop(names.insert(name_hash(name), name.to_owned()));
    image.kernels.iter().chain(&image.other_entries).for_each(|name| learn(name));
    image.open(|payload| {
        if let Some(module) = code::embedded_spirv(Format::sniff(payload.bytes), payload)? {
            let declared = Declarations::parse(module)?;
            declared.names().for_each(|name| drop(names.insert(name_hash(name), name.to_owned())));
            // A counter's own name says whose it is, even where the hash covers a file name too.
            for (key, variable) in declared.host_variables() {
                let hash = symbol(key).strip_prefix("__profc_").and_then(|hash| hash.parse().ok());
                if let (Some(hash), Some(function)) = (hash, variable.strip_prefix("__profc_")) {
                    names.entry(hash).or_insert_with(|| function.to_owned());
                }
            }
        }
        Ok(())
    })?;
    Ok(names)
}
