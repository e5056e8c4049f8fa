//! Findings about the room that device code takes.

use super::{Context, Trouble};
use crate::base::prose::{bytes, counted};
use crate::model::file::File;
use crate::model::image::Image;
use crate::report::size;

/// The images of the files that were named take more than `--max-size`. The largest file gets the blame.
pub fn over_budget(context: Context<'_>) -> Vec<Trouble<'_>> {
    let files: Vec<&File> = context.scan.files.iter().filter(|file| !file.is_followed).collect();
    let (Some(limit), Some(largest)) =
        (context.options.max_size, files.iter().copied().max_by_key(|file| stored_size(file)))
    else {
        return Vec::new();
    };
    let total: u64 = files.iter().copied().map(stored_size).sum();
    if total <= limit {
        return Vec::new();
    }
    let message = format!(
        "the device code takes {}, which is {} over the budget of {}",
        bytes(total),
        bytes(total - limit),
        bytes(limit)
    );
    let fix = "`imgtool size` shows where it goes; --offload-compress may shrink it";
    vec![Trouble::new(&largest.path, message, fix)]
}

fn stored_size(file: &File) -> u64 {
    file.images.iter().map(Image::stored_size).sum()
}

/// Images with kernels that are byte for byte the same as another of the file.
pub fn duplicate_images<'a>(_: Context<'a>, file: &'a File) -> Vec<Trouble<'a>> {
    let copies = size::duplicates(file.images.iter().filter(|image| !image.kernels.is_empty()));
    if copies.images == 0 {
        return Vec::new();
    }
    let message = format!(
        "{} only repeat others: they waste {}, and each is registered at start-up",
        counted(copies.images, "image"),
        bytes(copies.size.stored_size)
    );
    let fix = "link the device code once, instead of object by object, or instantiate shared kernels in one source";
    vec![Trouble::new(&file.path, message, fix)]
}
