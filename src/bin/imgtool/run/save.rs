//! The files that `--save` and `--coverage` ask for.

use super::Opts;
use imgtool::Scan;
use imgtool_analysis::report::coverage::Profile;
use imgtool_analysis::report::extract::{Existing, Guard};
use imgtool_base::prose::counted;
use imgtool_base::{Result, bail};
use imgtool_device::npy;
use imgtool_device::recording::Recording;
use imgtool_launch::Run;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The output files, which have been checked but not yet written.
pub(super) struct Outputs<'a> {
    opts: &'a Opts,
    guard: Guard,
    /// With `--coverage`, the instrumented functions that the host file lists.
    profile: Option<Profile>,
}

impl<'a> Outputs<'a> {
    /// Checks that the files can be written, before anything is launched.
    pub(super) fn prepare(opts: &'a Opts, scan: &Scan, recordings: &[Arc<Recording>]) -> Result<Self> {
        let mut inputs = array_paths(opts);
        if !opts.save.is_empty() {
            inputs.extend(recordings.iter().flat_map(|recording| recording.files()));
        }
        inputs.extend(opts.image.clone());
        inputs.extend_from_slice(&scan.inputs);
        let guard = Guard::new(&inputs, Existing::from_force(opts.force));
        guard.check_all(&output_paths(opts))?;
        let profile = if opts.coverage.is_some() { Some(Profile::of(&scan.files)?) } else { None };
        Ok(Outputs { opts, guard, profile })
    }

    /// Writes the files, and returns notes for the user.
    pub(super) fn write(&self, runs: &[Run]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let Some(finished) = runs.iter().find_map(|run| run.results.as_ref()) else {
            for path in output_paths(self.opts) {
                notes.push(format!("no kernel ran to its end, so {} was not written", path.display()));
            }
            return Ok(notes);
        };
        for save in &self.opts.save {
            let buffer = &finished.buffers.list[finished.buffers.position(&save.name)?].contents;
            self.guard.write_with(Path::new(&save.value), |file| npy::write(buffer, file))?;
        }
        if let (Some(path), Some(profile)) = (&self.opts.coverage, &self.profile) {
            let functions = self.write_profile(profile, runs, path)?;
            notes.push(format!("wrote the counters of {} to {}", counted(functions, "function"), path.display()));
        }
        Ok(notes)
    }

    /// Returns how many functions the profile holds.
    fn write_profile(&self, profile: &Profile, runs: &[Run], path: &Path) -> Result<usize> {
        let name = path.display();
        let counted: Vec<_> = runs.iter().flat_map(Run::coverage).collect();
        if counted.is_empty() {
            bail!(
                Usage,
                "the image has no coverage counters, so {name} was not written; they need a device compiler that honours -fprofile-instr-generate, which icpx 2025.3 does not"
            );
        }
        let (text, functions) = profile.text(counted.iter().map(|function| (function.hash, &function.counters[..])));
        if functions == 0 {
            bail!(Usage, "the host file knows none of the image's counted functions, so {name} was not written");
        }
        self.guard.write(path, text.as_bytes())?;
        Ok(functions)
    }
}

fn output_paths(opts: &Opts) -> Vec<&Path> {
    let mut paths: Vec<&Path> = opts.save.iter().map(|save| Path::new(&save.value)).collect();
    paths.extend(opts.coverage.as_deref());
    paths
}

/// Every string that may be the path of an `@FILE` in an argument or an expectation.
fn array_paths(opts: &Opts) -> Vec<PathBuf> {
    let expected = opts.expect.iter().map(|expectation| &expectation.value);
    let mut paths = Vec::new();
    for text in opts.arg.iter().chain(expected) {
        for rest in text.split('@').skip(1) {
            paths.push(PathBuf::from(rest));
            // Inside a struct, the path ends with its member.
            if let Some((member, _)) = rest.split_once([' ', '}']) {
                paths.push(PathBuf::from(member));
            }
        }
    }
    paths
}
