//! `imgtool run`

mod show;

use crate::args::{Filters, Paths};
use crate::choosing::Selection;
use crate::ui::{Exit, Outcome, Ui, with_progress};
use clap::ValueHint;
use imgtool::internal::base::error::Result;
use imgtool::internal::base::prose::counted;
use imgtool::internal::launch::argument::Argument;
use imgtool::internal::launch::compare::Tolerance;
use imgtool::internal::launch::range::Range;
use imgtool::internal::launch::{Assignment, Batch, Job, Run, argument, npy};
use imgtool::internal::report::coverage::Profile;
use imgtool::internal::report::extract::Guard;
use imgtool::internal::report::listing::SCHEMA;
use imgtool::internal::runtime::device::Selector;
use imgtool::internal::runtime::select::Registry;
use imgtool::{Scan, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// An alias keeps clap from taking one list for a repeated flag.
type Sizes = Vec<u64>;

/// Launch a kernel, from the image that the SYCL runtime would pick
#[derive(clap::Args)]
#[command(after_help = "\
Arguments, one -a for each parameter:
  f32=2.5                  A scalar: i8 to i64, u8 to u64, f16, f32, f64, bool
  f32:16                   A buffer of zeros; or =iota, =random, =1.5, f32:3=1,2,3
  @in.npy                  A buffer from a file
  local:256                Bytes of local memory
  '{i8=-3 f64=0.5 f32:16}' A struct by value; a buffer inside becomes a pointer
  acc:f32:4x8=iota         An accessor; acc:local:i32:64 is a local one

Examples:
  imgtool run app -k VecAdd --global 4 -a f32:4 -a f32:4=iota -a f32:4=1 --expect 0=1,2,3,4
  imgtool run app -k VecAdd                Invent arguments, and print them to edit
  imgtool run lib.so --all --load-only     Does every image build on this device?

Exit status:
  0  Every launch succeeded
  1  One failed, or there is no such kernel, image or device
  2  Bad usage or arguments, or unreadable or damaged input")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Where to run, in the syntax of ONEAPI_DEVICE_SELECTOR plus the backend wgpu; repeat it to compare devices
    #[arg(short, long, value_name = "SELECTOR")]
    device: Vec<Selector>,
    /// One parameter of the kernel, in signature order
    #[arg(short, long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    arg: Vec<String>,
    /// The range in SYCL order, such as 1024 or 4,6 [default: one work-group]
    #[arg(short, long, value_name = "SIZES", value_parser = argument::sizes)]
    global: Option<Sizes>,
    /// The work-group size [default: the kernel's required size, else the driver's choice]
    #[arg(short, long, value_name = "SIZES", value_parser = argument::sizes)]
    local: Option<Sizes>,
    /// The global id of the first work item
    #[arg(long, value_name = "SIZES", value_parser = argument::sizes)]
    offset: Option<Sizes>,
    /// Work-group scratch memory [default: 16384 for a kernel that uses it; on CUDA, none beside local arguments]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32))]
    scratch: Option<u32>,
    /// Set a specialization constant, as in width=8 or 'pair={i32=1 f32=2}'
    #[arg(long, value_name = "NAME=VALUE")]
    spec: Vec<Assignment>,
    /// Set a device global, as in count=5 or table=i32:4=iota
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,
    /// The seed of `random` buffers, and on wgpu of memory that a kernel reads before setting it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Stop a kernel after this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// Stop a build after this long [default: 20 times --timeout, and at least 20]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    build_timeout: Option<Duration>,
    /// Build the kernel, but do not launch it
    #[arg(long, conflicts_with_all = ["expect", "save", "coverage"])]
    load_only: bool,
    /// Take every kernel, or every one that --kernel matches
    #[arg(long, conflicts_with = "save")]
    all: bool,
    /// Compare buffer argument N, counted from 0, with values, a buffer or @FILE.npy
    #[arg(long, value_name = "N=SPEC", help_heading = "Results")]
    expect: Vec<Assignment>,
    /// The relative tolerance for floats
    #[arg(long, default_value = "1e-5", value_parser = tolerance, help_heading = "Results")]
    rtol: f64,
    /// The absolute tolerance for floats
    #[arg(long, default_value = "1e-8", value_parser = tolerance, help_heading = "Results")]
    atol: f64,
    /// Write buffer argument N to an .npy file, as the first device left it
    #[arg(long, value_name = "N=FILE", help_heading = "Results")]
    save: Vec<Assignment>,
    /// Write the coverage counters as a profile for llvm-profdata; one PATH must be the instrumented host file
    #[arg(long, value_name = "OUT", value_hint = ValueHint::FilePath, help_heading = "Results")]
    coverage: Option<PathBuf>,
    /// Let --save and --coverage replace files, unless they are inputs
    #[arg(short, long, help_heading = "Results")]
    force: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|tolerance| *tolerance >= 0.0).ok_or("expected a number that is not negative")
}

impl Opts {
    fn job(&self) -> Result<Job> {
        let arguments = self
            .arg
            .iter()
            .enumerate()
            .map(|(number, text)| Argument::parse(text, argument::seed_of(self.seed, &number.to_string())));
        Ok(Job {
            arguments: arguments.collect::<Result<_>>()?,
            range: Range { global: self.global.clone(), local: self.local.clone(), offset: self.offset.clone() },
            scratch: self.scratch.map(u64::from),
            constants: self.spec.clone(),
            globals: self.set.clone(),
            expectations: self.expect.clone(),
            wanted_buffers: self.save.iter().map(|save| save.name.clone()).collect(),
            tolerance: Tolerance { relative: self.rtol, absolute: self.atol },
            seed: self.seed,
            timeout: self.timeout,
            build_timeout: self.build_timeout.unwrap_or(self.timeout.max(Duration::from_secs(1)).saturating_mul(20)),
            load_only: self.load_only,
            selection: self.selection.options(!self.spec.is_empty()),
        })
    }

    /// Checks the output files before anything is launched.
    fn guard(&self, scan: &Scan) -> Result<Guard> {
        let texts = self.arg.iter().chain(self.expect.iter().map(|expectation| &expectation.value));
        let arrays = texts
            .flat_map(|text| text.split('@').skip(1))
            .flat_map(|rest| [rest, rest.split([' ', '}']).next().unwrap_or(rest)]);
        let guard =
            Guard::new(&arrays.map(PathBuf::from).chain(scan.inputs.iter().cloned()).collect::<Vec<_>>(), self.force);
        let outputs: Vec<&Path> =
            self.save.iter().map(|save| Path::new(&save.value)).chain(self.coverage.as_deref()).collect();
        guard.check_all(&outputs)?;
        Ok(guard)
    }
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let job = opts.job()?;
    let selectors = if opts.device.is_empty() { vec![Selector::from_environment()?] } else { opts.device.clone() };
    let mut scan = opts.paths.scan_quietly(ui, opts.coverage.is_some());
    crate::args::restore_extracted(&mut scan, ui);
    let guard = opts.guard(&scan)?;
    let profile = opts.coverage.as_ref().map(|_| Profile::of(&scan.files)).transpose()?;
    let filter = opts.filters.filter();
    let registry = Registry::filtered(&scan, &filter);
    let kernels = match opts.all {
        true => registry.all_kernels(&scan, &filter),
        false => registry.one_kernel(&scan, &filter)?.map(|kernel| vec![kernel]),
    };
    let kernels = kernels.map_err(|cause| ui.note(cause)).unwrap_or_default();
    let batch = Batch {
        job: &job,
        registry: &registry,
        kernels: &kernels,
        is_forced: !filter.indexes.is_empty(),
        goes_on: opts.all,
    };
    let runs = with_progress("running", |progress| batch.run(&selectors, progress))?;
    let without_device = runs.iter().filter(|run| run.device.is_none()).flat_map(|run| &run.failure);
    without_device.for_each(|failure| ui.note(&failure.message));

    // The files come first, since a reader may take its time.
    let written = write_files(&opts, &runs, profile.as_ref(), &guard);
    if ui.json {
        ui.print_json(&serde_json::json!({"schema": SCHEMA, "runs": runs.iter().map(Run::json).collect::<Vec<_>>()}))?;
    } else if opts.all {
        show::summary(&runs, ui)?;
    } else {
        show::each(&runs, ui)?;
    }
    for note in written? {
        ui.note(note);
    }
    Ok((!runs.is_empty() && runs.iter().all(|run| run.failure.is_none())).into())
}

/// Writes what `--save` and `--coverage` ask for, and returns what there is to say about that.
fn write_files(opts: &Opts, runs: &[Run], profile: Option<&Profile>, guard: &Guard) -> Result<Vec<String>> {
    let Some(finished) = runs.iter().find(|run| run.kernel_time.is_some()) else {
        let paths = opts.save.iter().map(|save| Path::new(&save.value)).chain(opts.coverage.as_deref());
        return Ok(paths
            .map(|path| format!("no kernel ran to its end, so {} was not written", path.display()))
            .collect());
    };
    for save in &opts.save {
        let (_, buffer) = &finished.results()[finished.buffer_number(&save.name)?];
        guard.write_with(Path::new(&save.value), |file| npy::write(buffer, file))?;
    }
    match (&opts.coverage, profile) {
        (Some(path), Some(profile)) => Ok(vec![write_profile(profile, runs, path, guard)?]),
        _ => Ok(Vec::new()),
    }
}

fn write_profile(profile: &Profile, runs: &[Run], path: &Path, guard: &Guard) -> Result<String> {
    let counted_functions = || runs.iter().flat_map(|run| &run.coverage);
    let (text, functions) = profile.text(counted_functions().map(|function| (function.hash, &function.counters[..])));
    match (functions, counted_functions().count()) {
        (_, 0) => bail!(Usage, "the image has no coverage counters, so {} was not written", path.display()),
        (0, _) => {
            bail!(
                Usage,
                "the host file knows none of the image's counted functions, so {} was not written",
                path.display()
            )
        }
        _ => guard.write(path, text.as_bytes())?,
    }
    Ok(format!("wrote the counters of {} to {}", counted(functions, "function"), path.display()))
}
