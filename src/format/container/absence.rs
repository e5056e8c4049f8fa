//! What a file shows about device code that it does not have.

use super::Kind;
use crate::base::prose::some_of;
use crate::base::view::{View, text};
use crate::format::host::Host;
use crate::format::host::summary::Summary;
use crate::model::file::File;
use crate::model::target::target_of_triple;
use std::collections::{BTreeSet, HashSet};

/// Kernels that were compiled into a linked file's objects, and that none of its images holds.
#[derive(Default)]
pub struct Lost {
    pub kernels: Vec<String>,
    /// The targets that they were compiled for, if a device link made images for other targets only.
    left_out: Vec<String>,
}

impl Lost {
    pub fn fix(&self) -> String {
        match &self.left_out[..] {
            [] => "link with `icpx -fsycl`, or add the object that `icpx -fsycl -fsycl-link` makes".to_owned(),
            targets => format!("the code is for {}; add that to the -fsycl-targets of the link", some_of(targets, 4)),
        }
    }
}

/// A link drops the code that it was not asked for but keeps its names, in `.tgtsym`.
pub fn lost_kernels(file: &File) -> Lost {
    let Some(Kind::Host(kind)) = Kind::sniff(&file.data) else { return Lost::default() };
    let host = Host::parse(kind, View::new(&file.data)).unwrap_or_default();
    if !host.is_linked || host.is_debug_file {
        return Lost::default();
    }
    let present: HashSet<&str> = file.images.iter().flat_map(|image| &image.kernels).map(String::as_str).collect();
    let symbols =
        host.sections_named(&[".tgtsym"]).take(1).flat_map(|section| section.data.bytes.split(|&byte| byte == 0));
    let kernels = symbols.map(text).filter_map(|symbol| {
        let (triple, name) = symbol.strip_prefix("sycl-")?.split_once('.')?;
        let is_kernel = name.starts_with("_ZTS") || name.contains(crate::base::names::FREE_FUNCTION_PREFIX);
        (is_kernel && !present.contains(name)).then(|| (name.to_owned(), target_of_triple(triple).to_owned()))
    });
    let (kernels, mut targets): (BTreeSet<_>, BTreeSet<_>) = kernels.unzip();
    if file.images.is_empty() || file.images.iter().any(|image| targets.contains(&image.target)) {
        targets.clear();
    }
    Lost { kernels: kernels.into_iter().collect(), left_out: targets.into_iter().collect() }
}

/// Why a sound file has no images, if it shows why.
pub fn explain(file: &File) -> Option<String> {
    let kind = match Kind::sniff(&file.data)? {
        Kind::Host(kind) => kind,
        Kind::Foreign(format) => return Some(format!("{format} is not a supported host format")),
        Kind::Image => return Some("it is LLVM bitcode for the host".to_owned()),
        _ => return None,
    };
    let host = Host::parse(kind, View::new(&file.data)).ok()?;
    if host.is_debug_file {
        return Some("it is a separate debug file; the images are in the binary that it belongs to".to_owned());
    }
    if let lost @ 1.. = lost_kernels(file).kernels.len() {
        let lost = crate::base::prose::counted(lost, "kernel");
        return Some(format!(
            "it was linked without -fsycl, which dropped the code of {lost}; link with `icpx -fsycl`"
        ));
    }
    let Summary { runtime, registers_images } = host.is_linked.then(|| Summary::of(&file.data))??;
    Some(match (runtime, registers_images) {
        (_, true) => "it registers SYCL images, but none was found: it is damaged, or of a format newer than this tool"
            .to_owned(),
        (Some(runtime), false) => {
            format!("it uses {runtime} but registers no images: it has no kernels, or was linked without -fsycl")
        }
        (None, false) => "it does not use the SYCL runtime".to_owned(),
    })
}
