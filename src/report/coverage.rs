//! Device code coverage: tying an image's counters to the functions that they count.

use crate::base::compression::{Compression, Packed};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::limits::Budget;
use crate::base::view::{View, skip_padding, text};
use crate::format::container::Kind;
use crate::format::host::Host;
use crate::format::payload;
use crate::model::file::File;
use crate::model::format::Format;
use crate::model::image::Image;
use crate::model::properties::counted_function;
use crate::spirv::Declarations;
use md5::{Digest, Md5};
use std::collections::HashMap;

/// How LLVM's profiles refer to a function: the first half of the MD5 of its name.
pub fn name_hash(name: &str) -> u64 {
    Md5::digest(name).first_chunk().map_or(0, |half| u64::from_le_bytes(*half))
}

/// The names of the functions that an image has counters for, by hash.
pub fn function_names(image: &Image) -> Result<HashMap<u64, String>> {
    let mut names = HashMap::new();
    if image.metadata.properties.device_globals().iter().all(|global| counted_function(global.key).is_none()) {
        return Ok(names);
    }
    let mut learn = |name: &str| drop(names.insert(name_hash(name), name.to_owned()));
    image.kernels.iter().chain(&image.contents.other_entries).for_each(|name| learn(name));
    image.open(|payload| {
        if let Some(module) = payload::embedded_spirv(Format::sniff(payload.bytes), payload)? {
            let declared = Declarations::parse(module)?;
            declared.names().for_each(|name| drop(names.insert(name_hash(&name), name.into_owned())));
            // A counter's own name says whose it is, even where the hash covers a file name too.
            for (key, variable) in declared.host_variables() {
                if let (Some(hash), Some(function)) = (counted_function(key), variable.strip_prefix("__profc_")) {
                    names.entry(hash).or_insert_with(|| function.to_owned());
                }
            }
        }
        Ok(())
    })?;
    Ok(names)
}

/// What the instrumented host code says about a function, which a profile has to repeat.
struct Record {
    name: String,
    structure_hash: u64,
}

/// The instrumented functions of host files, by the hash of their names.
#[derive(Default)]
pub struct Profile(HashMap<u64, Record>);

impl Profile {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a File>) -> Result<Profile> {
        let mut profile = Profile::default();
        for file in files {
            if let Some(Kind::Host(kind)) = Kind::sniff(&file.data) {
                Host::parse(kind, View::new(&file.data))
                    .and_then(|host| profile.read(&host))
                    .map_err(|error| error.within(&file.path))?;
            }
        }
        if profile.0.is_empty() {
            crate::bail!(
                Damaged,
                "no file has coverage records; also name the program or object that was built with -fprofile-instr-generate"
            );
        }
        Ok(profile)
    }

    fn read(&mut self, host: &Host) -> Result<()> {
        let sections = |names| host.sections_named(names).map(|section| section.data);
        let mut names = HashMap::new();
        for mut section in sections(&["__llvm_prf_names"]) {
            let budget = Budget::expansion(section.len(), limits::MIB);
            while section.bytes.iter().any(|&byte| byte != 0) {
                let (size, packed_size) = (section.take_leb128(false)?, section.take_leb128(false)?);
                let stored =
                    section.slice(0, if packed_size == 0 { size } else { packed_size }, "the profile's names")?;
                budget.spend(size)?;
                let plain = if packed_size == 0 {
                    stored.bytes.to_vec()
                } else {
                    Packed::new(Compression::Zlib, stored, size)?.unpack()?
                };
                names.extend(text(&plain).split('\u{1}').map(|name| (name_hash(name), name.to_owned())));
                section = skip_padding(section.rest(stored.len()));
            }
        }
        // A record's size depends on the LLVM release, but each starts with a name's hash and then
        // the function's own. Those of functions that the host never calls are only in the mapping.
        for (section, hash_at) in sections(&["__llvm_prf_data"])
            .map(|data| (data, 8))
            .chain(sections(&["__llvm_covfun"]).map(|data| (data, 12)))
        {
            for record in (0..section.len()).step_by(8).map(|at| section.rest(at)) {
                if let (Some(name), Ok(structure_hash)) =
                    (record.u64(0).ok().and_then(|hash| names.get(&hash)), record.u64(hash_at))
                {
                    self.0.entry(name_hash(name)).or_insert_with(|| Record { name: name.clone(), structure_hash });
                }
            }
        }
        Ok(())
    }

    /// The counters as a text profile for `llvm-profdata merge`, and how many functions it has.
    /// Like the runtime, it drops the counters of functions that the host code does not know.
    pub fn text<'a>(&self, counted: impl IntoIterator<Item = (u64, &'a [u64])>) -> (String, usize) {
        let known = counted.into_iter().filter_map(|(hash, counters)| Some((self.0.get(&hash)?, counters)));
        let records = known.map(|(Record { name, structure_hash }, counters)| {
            let values: String = counters.iter().map(|counter| format!("{counter}\n")).collect();
            format!("{name}\n{structure_hash}\n{}\n{values}\n", counters.len())
        });
        let records: Vec<String> = records.collect();
        (records.concat(), records.len())
    }
}
