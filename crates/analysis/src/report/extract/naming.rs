//! File names for images. They are worked out for a whole scan, so a filter does not change them.

use foldhash::{HashMap, HashSet};
use imgtool_base::names;
use imgtool_base::sys::names::is_reserved;
use imgtool_images::input::scan::Scan;
use imgtool_images::model::{AMD_FEATURES, File, Format, Image, Offload, Origin};
use rayon::prelude::*;

// File systems allow 255 bytes in a name. These limits leave space for an index, a part and extensions.
const STEM_LENGTH: usize = 80;
const TARGET_LENGTH: usize = 60;
const KERNEL_LENGTH: usize = 60;

/// A style of file names. The doc comment of a variant is its help.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Naming {
    /// FILE@INDEX.TARGET.KERNEL.EXT
    #[default]
    Descriptive,
    /// As SYCL_DUMP_IMAGES=1 names them
    Runtime,
}

/// The name of each image, by its file's number and its own index.
///
/// No two differ in case alone, which some file systems ignore.
#[derive(Default)]
pub struct Names(HashMap<(usize, usize), String>);

impl Names {
    /// Names all images of a scan. Do this before filtering it.
    pub fn new(scan: &Scan, naming: Naming) -> Names {
        match naming {
            Naming::Descriptive => descriptive_names(scan),
            Naming::Runtime => runtime_names(scan),
        }
    }

    /// `None` for an image that the runtime does not dump.
    pub fn of(&self, file: &File, image: &Image) -> Option<&str> {
        self.0.get(&(file.number, image.index)).map(String::as_str)
    }

    fn insert(&mut self, file: &File, image: &Image, name: String) {
        self.0.insert((file.number, image.index), name);
    }
}

/// Makes untrusted text safe as a piece of a file name, of at most `length` bytes.
pub(super) fn component(text: &str, length: usize) -> String {
    let is_harmless = |c: char| c.is_ascii_alphanumeric() || "_-.+".contains(c);
    let words: Vec<&str> = text.split(|c| !is_harmless(c)).filter(|word| !word.is_empty()).collect();
    let mut joined = words.join("_").replace("..", "_");
    joined.truncate(length);
    // A leading dot would hide the file, and a leading dash would make it a flag.
    let name = joined.trim_start_matches(['.', '-']);
    let ends_in_setting =
        AMD_FEATURES.iter().any(|feature| name.strip_suffix('-').is_some_and(|rest| rest.ends_with(feature)));
    match name.trim_end_matches(['.', '-']) {
        "" => "_".to_owned(),
        _ if ends_in_setting => name.to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

fn descriptive_names(scan: &Scan) -> Names {
    let mut names = Names::default();
    let mut stem_uses: HashMap<String, usize> = HashMap::default();
    for file in &scan.files {
        let mut stem = if file.path == "-" { "stdin".to_owned() } else { component(file.name(), STEM_LENGTH) };
        if is_reserved(&format!("{stem}@")) {
            stem.insert(0, '_');
        }
        let uses = stem_uses.entry(stem.to_lowercase()).or_default();
        *uses += 1;
        if *uses > 1 {
            stem = format!("{stem}~{uses}");
        }
        // Indexes are padded, so that the names sort in their order.
        let digits = file.images.len().saturating_sub(1).to_string().len();
        // No component contains `@`, so different files and indexes cannot produce the same name.
        let name = |image: &Image| format!("{stem}@{:0digits$}.{}", image.index, description(image));
        let of_file: Vec<String> = file.images.par_iter().map(name).collect();
        for (image, name) in file.images.iter().zip(of_file) {
            names.insert(file, image, name);
        }
    }
    names
}

/// `TARGET.KERNEL.EXT`
fn description(image: &Image) -> String {
    // Scripts depend on these names, so the architectures stay in the order of the image.
    let label = image.target().with_archs(&image.archs());
    let mut pieces = vec![component(&label.replace([' ', ','], "-"), TARGET_LENGTH)];
    pieces.extend(kernel_component(image));
    if image.damage.is_some() {
        pieces.push("damaged".to_owned());
    }
    pieces.push(image.format.extension().to_owned());
    pieces.join(".")
}

/// The first kernel and the count of the others, as in `Store+2`. Range wrappers do not count.
fn kernel_component(image: &Image) -> Option<String> {
    let mut kernels = (0..image.kernels.len()).filter(|&position| !names::is_wrapper(&image.kernels[position]));
    let first = kernels.next().or((!image.kernels.is_empty()).then_some(0))?;
    let family = names::family(image.demangled_kernel(first));
    let name = component(family.rsplit("::").next().unwrap_or_default(), KERNEL_LENGTH);
    match kernels.count() {
        0 => Some(name),
        others => Some(format!("{name}+{others}")),
    }
}

/// The format as the runtime classifies it. All Intel machine code is one format, and all unknown code is another.
fn runtime_format(image: &Image) -> Format {
    match image.format {
        Format::Spirv | Format::Bitcode => image.format,
        Format::Zebin | Format::IntelLegacy | Format::IntelCpu => Format::Zebin,
        _ => Format::Unknown,
    }
}

/// Where the runtime would overwrite a file, the last image gets the runtime's name, and each earlier image gets its
/// position in the scan appended.
fn runtime_names(scan: &Scan) -> Names {
    let images: Vec<_> = scan.images().collect();
    let stems = runtime_stems(scan);
    let mut names = Names::default();
    let mut taken = HashSet::default();
    for (position, (file, image)) in images.into_iter().enumerate().rev() {
        let Some(stem) = &stems[position] else { continue };
        let extension = match image.format {
            Format::Spirv => "spv",
            Format::Bitcode => "bc",
            _ => "bin",
        };
        let name = format!("{stem}.{extension}");
        let is_free = taken.insert(name.to_lowercase());
        names.insert(file, image, if is_free { name } else { format!("{stem}~{position}.{extension}") });
    }
    names
}

/// The runtime's file name for each image of the scan, without an extension. `None` if it does not dump the image.
///
/// The first image of a format gets no number, and all later ones share one counter. The runtime compares a compressed
/// image's format before decompressing it, so such an image never gets a number.
fn runtime_stems(scan: &Scan) -> Vec<Option<String>> {
    let mut stems = Vec::new();
    let mut formats = HashSet::default();
    let mut counter = 0;
    for (_, image) in scan.images() {
        if !is_dumped(image) {
            stems.push(None);
            continue;
        }
        let mut stem = format!("sycl_{}", component(image.target().name(), TARGET_LENGTH));
        let is_first_of_format = formats.insert(runtime_format(image));
        if !is_first_of_format && image.compression.is_none() {
            counter += 1;
            stem = format!("{stem}_{counter}");
        }
        stems.push(Some(stem));
    }
    stems
}

/// The runtime sees only SYCL images, and skips a registered one with an empty entry table.
fn is_dumped(image: &Image) -> bool {
    let has_entries = !image.kernels.is_empty() || !image.contents.other_entries.is_empty();
    let is_registered = matches!(image.metadata.origin, Origin::Registered { .. });
    let is_seen = image.offload == Offload::Sycl && image.metadata.origin != Origin::Unregistered;
    is_seen && (has_entries || !is_registered)
}
