//! Copies a folder, such as a virtual environment, and slims the libraries and wheels in it.

use super::library::Plan;
use super::record::{self, Checksum};
use super::{FileReport, SlimOptions, SlimReport, wheel};
use crate::Destination;
use crate::output::permissions_of;
use foldhash::HashMap;
use imgtool_analysis::report::diff::OldAndNew;
use imgtool_analysis::report::size::zipped_size_of;
use imgtool_base::sys::files::{copy_link, identity, map};
use imgtool_base::sys::names::text_of;
use imgtool_base::{Context, ErrorKind, Result};
use imgtool_images::input::scan::{Progress, is_recognised, load};
use rayon::prelude::*;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

/// How many of the files without device code are sampled for their zipped size, and at how many places each.
const SAMPLED_FILES: u64 = 64;
const POINTS_PER_FILE: u64 = 2;

/// Something in the input, by its path below the folder.
struct Entry {
    path: PathBuf,
    metadata: Metadata,
}

/// What became of a regular file.
#[derive(Default)]
struct Copy {
    size: u64,
    /// Set if its contents have changed.
    checksum: Option<Checksum>,
    /// For a wheel, those of its members.
    reports: Vec<FileReport>,
    /// Set if it has been measured.
    zipped: Option<OldAndNew>,
}

struct Slimmer<'a> {
    input: &'a Path,
    /// The folder that is being filled.
    root: &'a Path,
    output: &'a Destination,
    options: &'a SlimOptions,
    progress: &'a dyn Progress,
}

pub(super) fn slim(
    input: &Path,
    output: &Destination,
    options: &SlimOptions,
    progress: &dyn Progress,
) -> Result<SlimReport> {
    let entries = walk(input)?;
    let unfinished = output.start_folder()?;
    let slimmer = Slimmer { input, root: unfinished.path(), output, options, progress };
    let report = slimmer.copy_all(&entries)?.concluded(output, options)?;
    slimmer.set_permissions_of_folders(&entries).map_err(|cause| output.cannot_write(cause))?;
    output.finish_folder(unfinished)?;
    Ok(report)
}

/// Everything in the folder, itself included, with each folder before its contents. Links are not followed.
fn walk(input: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in WalkDir::new(input).sort_by_file_name() {
        let entry = entry.context(ErrorKind::Io, "cannot read the folder")?;
        let metadata = if entry.depth() == 0 { input.metadata() } else { entry.path().symlink_metadata() };
        let path = entry.path().strip_prefix(input).unwrap_or(entry.path()).to_owned();
        entries.push(Entry { path, metadata: metadata.context(ErrorKind::Io, entry.path().display())? });
    }
    Ok(entries)
}

impl Slimmer<'_> {
    fn copy_all(&self, entries: &[Entry]) -> Result<SlimReport> {
        let mut report = SlimReport::default();
        let mut files: Vec<&Entry> = Vec::new();
        // Each later name of a file, with the position of the first.
        let mut hard_links: Vec<(&Entry, usize)> = Vec::new();
        let mut positions = HashMap::default();
        for entry in entries {
            let (from, to) = (self.input.join(&entry.path), self.root.join(&entry.path));
            if entry.metadata.is_dir() {
                fs::create_dir_all(to).map_err(|cause| self.output.cannot_write(cause))?;
            } else if entry.metadata.is_symlink() {
                copy_link(&from, &to).map_err(|cause| self.output.cannot_write(cause))?;
            } else if entry.metadata.is_file() {
                let id = identity(&from, &entry.metadata).context(ErrorKind::Io, from.display())?;
                match *positions.entry(id).or_insert(files.len()) {
                    first if first < files.len() => hard_links.push((entry, first)),
                    _ => files.push(entry),
                }
            } else {
                imgtool_base::bail!(Unsupported, "{}: a pipe, a socket or a device cannot be copied", from.display());
            }
        }

        self.progress.expect(files.iter().map(|file| file.metadata.len()).sum());
        let mut copies: Vec<Copy> =
            files.par_iter().with_max_len(1).map(|file| self.copy_file(file)).collect::<Result<_>>()?;
        let names = files.iter().copied().zip(0..).chain(hard_links.iter().copied());
        let changed = names
            .filter_map(|(entry, position)| Some((entry.path.clone(), copies[position].checksum.clone()?)))
            .collect();
        for (file, copy) in files.iter().zip(&mut copies).filter(|(file, _)| record::is_record(&text_of(&file.path))) {
            copy.size = self.update_record(file, &changed)?;
        }
        for (link, first) in hard_links {
            fs::hard_link(self.root.join(&files[first].path), self.root.join(&link.path))
                .map_err(|cause| self.output.cannot_write(cause))?;
        }

        let unmeasured = files.iter().zip(&copies).filter(|(_, copy)| copy.zipped.is_none()).map(|(&file, _)| file);
        let zipped = self.zipped_size(&Vec::from_iter(unmeasured));
        report.zipped = OldAndNew { old: zipped, new: zipped };
        for (file, copy) in files.iter().zip(copies) {
            report.installed += OldAndNew { old: file.metadata.len(), new: copy.size };
            report.zipped += copy.zipped.unwrap_or_default();
            report.files.extend(copy.reports);
        }
        Ok(SlimReport { old: report.installed.old, new: report.installed.new, ..report })
    }

    fn copy_file(&self, entry: &Entry) -> Result<Copy> {
        let from = self.input.join(&entry.path);
        let path = text_of(&from);
        let cannot_write = |cause| self.output.cannot_write(cause);
        let data = load::file(&from, is_recognised).map_err(|error| error.within(&path))?;
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(self.root.join(&entry.path))
            .map_err(cannot_write)?;

        let mut copy = Copy::default();
        let mut has_changed = false;
        if from.extension().is_some_and(|extension| extension == "whl") && is_recognised(&data) {
            let report = wheel::slim(&path, &data, &file, self.output, self.options, self.progress)?;
            self.progress.advance(report.old);
            (has_changed, copy.zipped, copy.reports) = (true, Some(report.zipped), report.files);
        } else if let Some(plan) = self.plan(&path, data, entry)? {
            has_changed = plan.has_changes();
            let report = plan.write_and_measure(&file, self.output, self.options)?;
            (copy.zipped, copy.reports) = (Some(report.zipped), vec![report]);
        } else {
            io::copy(&mut File::open(&from).context(ErrorKind::Io, &path)?, &mut &file).map_err(cannot_write)?;
        }
        if has_changed {
            copy.checksum = Some(Checksum::of(&map(&file)?));
        }
        copy.size = self.finish_file(&file, entry).map_err(cannot_write)?;
        Ok(copy)
    }

    /// Returns `None` for a file that has nothing to do with device code.
    fn plan(&self, path: &str, data: bytes::Bytes, entry: &Entry) -> Result<Option<Plan>> {
        if !is_recognised(&data) {
            self.progress.advance(entry.metadata.len());
            return Ok(None);
        }
        Ok(Some(Plan::of_member(path, data, self.options, self.progress)?).filter(|plan| plan.is_notable))
    }

    /// Python recompiles a module whose date has changed, so dates are kept too. Returns the file's size.
    fn finish_file(&self, file: &File, entry: &Entry) -> io::Result<u64> {
        file.set_modified(entry.metadata.modified()?)?;
        file.set_permissions(permissions_of(&self.input.join(&entry.path))?)?;
        Ok(file.metadata()?.len())
    }

    /// The paths in an installed `RECORD` start in the folder above its own. Returns its new size.
    fn update_record(&self, entry: &Entry, changed: &HashMap<PathBuf, Checksum>) -> Result<u64> {
        let (from, to) = (self.input.join(&entry.path), self.root.join(&entry.path));
        let base = entry.path.ancestors().nth(2).unwrap_or(Path::new(""));
        let old = load::file(&from, |_| true).map_err(|error| error.within(from.display()))?;
        let updated = record::updated(&old, |path| changed.get(&resolved(base, path)));
        let Some(new) = updated.map_err(|error| error.within(from.display()))? else { return Ok(old.len() as u64) };
        // The copy may be read-only by now.
        let written = fs::remove_file(&to)
            .and_then(|()| fs::write(&to, new))
            .and_then(|()| File::options().write(true).open(&to));
        written.and_then(|file| self.finish_file(&file, entry)).map_err(|cause| self.output.cannot_write(cause))
    }

    /// Samples files at even distances through all their bytes.
    fn zipped_size(&self, files: &[&Entry]) -> u64 {
        let total: u64 = files.iter().map(|file| file.metadata.len()).sum();
        let mut sampled: Vec<&Entry> = Vec::new();
        let mut end = 0;
        for file in files {
            end += file.metadata.len();
            let points_before_end = (u128::from(end) * u128::from(SAMPLED_FILES) / u128::from(total.max(1))) as usize;
            sampled.resize(points_before_end, file);
        }
        let ratio = |file: &&Entry| match load::file(&self.input.join(&file.path), |_| true) {
            Ok(data) if !data.is_empty() => zipped_size_of(&[&data], POINTS_PER_FILE) as f64 / data.len() as f64,
            _ => 1.0,
        };
        let ratios: Vec<f64> = sampled.par_iter().map(ratio).collect();
        (total as f64 * ratios.iter().sum::<f64>() / SAMPLED_FILES as f64) as u64
    }

    /// This comes last, since a folder may be read-only.
    fn set_permissions_of_folders(&self, entries: &[Entry]) -> io::Result<()> {
        for folder in entries.iter().rev().filter(|entry| entry.metadata.is_dir()) {
            fs::set_permissions(self.root.join(&folder.path), folder.metadata.permissions())?;
        }
        Ok(())
    }
}

/// `path` from `base` on, without its `..`.
fn resolved(base: &Path, path: &str) -> PathBuf {
    let mut resolved = base.to_owned();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir if resolved.pop() => {}
            Component::CurDir => {}
            other => resolved.push(other),
        }
    }
    resolved
}
