//! Measures the lowering on real libraries.
//!
//! `share PATH…` counts the kernels whose WGSL naga validates, and the reasons for the rest.
//! `differ STEP SAMPLE_DIR PATH…` runs every STEPth kernel on wgpu and on the OpenCL CPU device, with the
//! same seeded arguments. It keeps those that agree in SAMPLE_DIR, for tests/gpu.py to replay.

use imgtool::device::Device;
use imgtool::launch::argument::Argument;
use imgtool::launch::compare::Tolerance;
use imgtool::launch::range::Range;
use imgtool::launch::{Job, Machine, Run, worker};
use imgtool::lower::{self, Launch, Module};
use imgtool::select::{self, Ref, Registry};
use imgtool::{Format, Image, names};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::time::Duration;
use wgpu::naga;

const TOLERANCE: Tolerance = Tolerance { relative: 1e-4, absolute: 1e-5 };
const LENGTH: usize = 1024;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [worker::SUBCOMMAND] => worker::serve().unwrap(),
        ["share", ref paths @ ..] => share(paths),
        ["differ", step, sample, ref paths @ ..] => differ(step.parse().unwrap(), Path::new(sample), paths),
        _ => eprintln!("usage: cargo bench --bench lowering -- share PATH… | differ STEP SAMPLE_DIR PATH…"),
    }
}

/// Each distinct kernel of each library, in its first image.
fn kernels(scan: &imgtool::Scan) -> Vec<(Ref<'_>, &str)> {
    let mut seen = HashSet::new();
    let spirv = scan.images().filter(|(_, image)| image.format == Format::Spirv);
    let all =
        spirv.flat_map(|(file, image)| image.kernels.iter().map(move |kernel| (Ref { file, image }, kernel.as_str())));
    all.filter(|(_, kernel)| seen.insert(*kernel)).collect()
}

fn print_reasons(reasons: impl IntoIterator<Item = String>) {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    reasons.into_iter().for_each(|reason| *counts.entry(reason).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.iter().take(10).for_each(|(reason, count)| println!("  {count:6} {reason:.200}"));
}

fn validate(module: &Module, kernel: &str) -> Result<(), String> {
    let wgsl = lower::lower(module, kernel, &Launch::typical(module, kernel)).map_err(|refusal| refusal.0)?.wgsl;
    let parsed =
        naga::front::wgsl::parse_str(&wgsl).map_err(|error| format!("INVALID: {}", error.emit_to_string(&wgsl)))?;
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    validator.validate(&parsed).map(drop).map_err(|error| format!("INVALID: {}", error.emit_to_string(&wgsl)))
}

fn share(paths: &[&str]) {
    let (mut valid, mut total) = (0, 0);
    for path in paths {
        let scan = imgtool::scan(&[path]);
        let kernels = kernels(&scan);
        let refusals = kernels.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(|of_image| {
            let data = of_image[0].0.image.data().unwrap();
            let module = Module::link(&[&data]).unwrap();
            of_image.iter().filter_map(|(_, kernel)| validate(&module, kernel).err()).collect::<Vec<_>>()
        });
        let refusals: Vec<String> = refusals.collect();
        let lowered = kernels.len() - refusals.len();
        println!(
            "{}: {lowered} of {} ({:.1}%)",
            imgtool::image::file_name(path),
            kernels.len(),
            100.0 * lowered as f64 / kernels.len() as f64
        );
        print_reasons(refusals);
        (valid, total) = (valid + lowered, total + kernels.len());
    }
    println!("all: {valid} of {total} ({:.1}%)", 100.0 * valid as f64 / total as f64);
}

/// An argument for a type as `dump` spells it. `bytes` is the element type of an untyped buffer.
fn argument(ty: &str, bytes: &str) -> String {
    if let Some(pointee) = ty.strip_suffix('*') {
        let element = pointee.trim_matches(['{', '}']).split([',', 'x', '[']).next().unwrap_or_default();
        return match element {
            _ if ty.starts_with("local ") => "local:2048".to_owned(),
            "f16" | "f32" | "f64" | "i16" | "i32" => format!("{element}:{LENGTH}=random"),
            // These are mostly shapes and strides.
            "i64" => format!("i64:{LENGTH}=2"),
            _ => format!("{bytes}:{LENGTH}=random"),
        };
    }
    if let Some((element, count)) = ty.strip_suffix(']').and_then(|ty| ty.rsplit_once('[')) {
        return vec![argument(element, bytes); count.parse().unwrap_or(1)].join(" ");
    }
    let Some(members) = ty.strip_prefix('{').and_then(|ty| ty.strip_suffix('}')) else {
        return format!(
            "{ty}={}",
            if ty.starts_with('f') {
                "0.75"
            } else if ty == "i8" {
                "1"
            } else {
                "3"
            }
        );
    };
    let mut depth = 0;
    let members = members.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    format!("{{{}}}", members.map(|member| argument(member.trim(), bytes)).collect::<Vec<_>>().join(" "))
}

struct Bench<'a> {
    registry: Registry<'a>,
    /// For wgpu, then OpenCL.
    sides: [(Machine, Device); 2],
}

impl<'a> Bench<'a> {
    /// The reference run, if both devices agree and it changed a buffer.
    fn compare(&mut self, at: Ref<'a>, kernel: &str, texts: &[String], range: &Range) -> Result<Run<'a>, String> {
        let arguments = texts.iter().enumerate().map(|(number, text)| Argument::parse(text, Job::seed_of(0, number)));
        let arguments: Vec<_> =
            arguments.collect::<Result<_, _>>().map_err(|_| "skipped: no arguments could be made")?;
        let job = Job { arguments, range: range.clone(), timeout: Duration::from_secs(3), ..Job::default() };
        let mut run = |side: usize| {
            let (machine, device) = &mut self.sides[side];
            let choice = select::force(&self.registry, kernel, at, device);
            let run = job
                .run(machine, &self.registry, kernel, &choice, device)
                .map_err(|_| "skipped: no arguments could be made")?;
            match &run.failure {
                Some(failure) => Err(format!("{} on {}: {}", failure.status.name(), device.id, failure.message)),
                None => Ok(run),
            }
        };
        // wgpu goes first, since it catches the accesses that would crash the other.
        let (mut translated, reference) = (run(0)?, run(1)?);
        translated.compare(&reference, TOLERANCE);
        if let Some(failure) = translated.failure {
            return Err(format!("DISAGREES: {}", failure.message));
        }
        fn inputs(argument: &Argument) -> Vec<&[u8]> {
            match argument {
                Argument::Buffer(buffer) => vec![&buffer.data],
                Argument::Struct(members) => members.iter().flat_map(inputs).collect(),
                _ => Vec::new(),
            }
        }
        let is_untouched =
            job.arguments.iter().flat_map(inputs).eq(reference.results().iter().map(|(_, buffer)| &buffer.data[..]));
        if is_untouched { Err("skipped: it wrote nothing".to_owned()) } else { Ok(reference) }
    }
}

fn case(image: &Image, kernel: &str) -> (Vec<String>, Range) {
    let (signature, name) = (image.signatures().unwrap().remove(kernel).unwrap(), imgtool::demangle(kernel));
    let bytes = [("double", "f64"), ("float", "f32"), ("half", "f16")]
        .into_iter()
        .find(|(word, _)| name.contains(word))
        .map_or("u8", |(_, element)| element);
    let required = image.properties.requirements();
    let group = if required.work_group_size.is_empty() {
        vec![required.sub_group_size.unwrap_or(4).into()]
    } else {
        required.work_group_size
    };
    (
        signature.params.iter().map(|param| argument(&param.type_name, bytes)).collect(),
        Range { global: Some(group.clone()), local: Some(group), offset: None },
    )
}

fn differ(step: usize, sample: &Path, paths: &[&str]) {
    let scan = imgtool::scan(paths);
    let registry = Registry::new(&scan);
    let sides = ["wgpu:*", "opencl:cpu"].map(|selector| {
        let mut machine = Machine::default();
        let device = machine.pick(&selector.parse().unwrap(), &registry, None).unwrap();
        (machine, device)
    });
    let mut bench = Bench { registry, sides };
    let (mut families, mut cases, mut others) = (BTreeSet::new(), Vec::new(), Vec::new());
    std::fs::create_dir_all(sample).unwrap();
    // The CPU device builds a whole image for each kernel, so huge ones are left out.
    for (at, kernel) in kernels(&scan).into_iter().filter(|(at, _)| at.image.size < 150_000).step_by(step) {
        let (arguments, range) = case(at.image, kernel);
        match bench.compare(at, kernel, &arguments, &range) {
            Ok(run) => {
                families.insert(names::family(&imgtool::demangle(kernel)));
                let file = format!("{}-{}.spv", at.file.number, at.image.index);
                std::fs::write(sample.join(&file), at.image.data().unwrap()).unwrap();
                cases.push(serde_json::json!({"file": file, "kernel": kernel, "arguments": arguments, "range": range.global, "buffers": run.json()["buffers"]}));
            }
            Err(reason) => {
                if reason.starts_with("DISAGREES") {
                    println!(
                        "{} {:.120} {reason}\n  {arguments:?}",
                        at,
                        names::shorten(&imgtool::demangle(kernel), 120)
                    );
                }
                others.push(reason.split(": buffer").next().unwrap().to_owned());
            }
        }
    }
    std::fs::write(sample.join("cases.json"), serde_json::to_vec(&cases).unwrap()).unwrap();
    println!(
        "{} kernels of {} families wrote something and agree. The other {}:",
        cases.len(),
        families.len(),
        others.len()
    );
    print_reasons(others);
}
