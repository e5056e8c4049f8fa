//! Every property decoded twice over: in words for a person, and as JSON for a script.

use super::decode::{NO_PARAMETER, argument_mask};
use super::{DeviceGlobal, Properties, Property, SpecConstant, Value, set, symbol};
use crate::base::names::demangle;
use crate::base::prose::counted;
use serde_json::{Value as Json, json};
use std::collections::HashMap;

const LIBRARIES: [&str; 10] =
    ["assert", "math", "math_fp64", "complex", "complex_fp64", "cstring", "imf", "imf_fp64", "imf_bf16", "bfloat16"];

pub struct Described<'a> {
    pub key: &'a str,
    /// The key as a person knows it.
    pub label: String,
    pub words: String,
    pub json: Json,
}

/// Each set's name and properties. `functions` names the functions that coverage counters belong
/// to, by hash.
pub fn describe<'a>(all: &'a Properties, functions: &HashMap<u64, String>) -> Vec<(&'a str, Vec<Described<'a>>)> {
    let (constants, globals) = (all.spec_constants(), all.device_globals());
    let sets = all.sets.iter().map(|set| {
        let properties = set.properties.iter().enumerate().map(|(index, property)| {
            let plain_label = || demangle(symbol(&property.key));
            let (label, (words, json)) = match (set.name.as_str(), constants.get(index), globals.get(index)) {
                (set::SPEC_CONSTANTS, Some(constant), _) => (constant.name(), spec_constant(constant)),
                (set::DEVICE_GLOBALS, _, Some(global)) => (global.name(), device_global(global, functions)),
                (set::PROGRAM_METADATA, ..) => match symbol(&property.key).rsplit_once('@') {
                    Some((owner, what)) => {
                        (format!("{} {what}", demangle(owner)), program_metadata(what, &property.value))
                    }
                    None => (plain_label(), generic(&property.value)),
                },
                (set, ..) => (plain_label(), known(all, set, property).unwrap_or_else(|| generic(&property.value))),
            };
            Described { key: &property.key, label, words, json }
        });
        (set.name.as_str(), properties.collect())
    });
    sets.collect()
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn known(all: &Properties, set: &str, Property { key, value }: &Property) -> Option<(String, Json)> {
    let number = value.number();
    let numbered = |words: &str| Some((words.to_owned(), json!(number)));
    match (set, key.as_str()) {
        (set::REQUIREMENTS, "aspects" | "fixed_target") => {
            let aspects: Vec<_> = value.words().map(|id| all.numbering.aspect(id)).collect();
            let named = |aspect: &super::aspects::Aspect| {
                format!("{} ({})", aspect.name.as_deref().unwrap_or("unknown"), aspect.id)
            };
            (key == "aspects").then(|| (list(aspects.iter().map(named)), json!(aspects)))
        }
        (set::REQUIREMENTS, "reqd_work_group_size_uint64_t" | "reqd_work_group_size") => {
            let sizes = all.requirements().work_group_size;
            Some((format!("({}) in SYCL order", list(&sizes)), json!(sizes)))
        }
        (set::REQUIREMENTS, "reqd_sub_group_size") | (set::HOST_PIPES, _) => numbered(&number?.to_string()),
        (set::REQUIREMENTS, "joint_matrix" | "joint_matrix_mad") => {
            let text = value.text();
            let tuples: Vec<_> = text.split(';').filter(|tuple| !tuple.is_empty()).collect();
            Some((tuples.join("; "), json!(tuples)))
        }
        (set::ARGUMENT_MASKS, _) => {
            let mask = argument_mask(value);
            let removed: Vec<_> = (0..mask.len()).filter(|&index| mask[index]).collect();
            let words = format!("{}; removed: {}", counted(mask.len(), "parameter"), list(&removed));
            Some((words, json!({"count": mask.len(), "removed": removed})))
        }
        (set::SPEC_DEFAULTS, _) => {
            Some((counted(value.bytes().len(), "byte"), json!({"hex": hex::encode(value.bytes())})))
        }
        (set::KERNEL_NAMES | set::EXPORTS | set::IMPORTS | set::ASSERTS, _) => numbered(""),
        (set::IMPLICIT_LOCAL, _) if number == Some(NO_PARAMETER) => numbered("no work-group scratch memory"),
        (set::IMPLICIT_LOCAL, _) => numbered(&format!("parameter {} is work-group scratch memory", number?)),
        (set::LIBRARY, "bfloat16") => {
            numbered(if number? == 1 { "the native library" } else { "the fallback library" })
        }
        (set::LIBRARY_MASK, _) => {
            let mask = number?;
            let library = |bit: usize| LIBRARIES.get(bit).map_or(format!("bit {bit}"), |name| (*name).to_owned());
            numbered(&list((0..32).filter(|bit| mask >> bit & 1 == 1).map(library)))
        }
        (set::MISC, "isEsimdImage" | "specConstsReplacedWithDefault") => {
            numbered(if number? == 0 { "no" } else { "yes" })
        }
        (set::SYCLBIN_GLOBAL, "state") => numbered(["input", "object", "executable"].get(number? as usize)?),
        (set::REGISTERED_KERNELS, _) => Some((demangle(&value.text()), json!(value.text()))),
        _ => None,
    }
}

fn program_metadata(what: &str, value: &Value) -> (String, Json) {
    let sizes: Vec<u64> = match what {
        "reqd_work_group_size" | "max_work_group_size" => value.words().map(u64::from).collect(),
        "max_linear_work_group_size" => value.double_words().collect(),
        _ => return generic(value),
    };
    (format!("({}), x first", list(&sizes)), json!(sizes))
}

fn spec_constant(constant: &SpecConstant) -> (String, Json) {
    let default = |scalar: &super::decode::Scalar| constant.default.get(scalar.bytes.clone()).unwrap_or_default();
    let words = list(constant.scalars.iter().map(|scalar| format!("id {} = {}", scalar.id, untyped(default(scalar)))));
    let scalars = constant.scalars.iter().map(|scalar| {
        json!({"id": scalar.id, "offset": scalar.bytes.start, "size": scalar.bytes.len(), "default": hex::encode(default(scalar))})
    });
    (format!("default: {words}"), json!({"name": constant.name(), "scalars": scalars.collect::<Vec<_>>()}))
}

/// The value of bytes that make an ordinary float, as an integer's hardly ever do.
pub fn as_float(bytes: &[u8]) -> Option<f64> {
    let single = bytes.try_into().ok().and_then(|four| f32::from_le_bytes(four).to_string().parse().ok());
    single.or(bytes.try_into().ok().map(f64::from_le_bytes)).filter(|float| (1e-9..1e12).contains(&float.abs()))
}

/// Bytes for a person. The file records no types, so what looks like a float is shown as one too.
pub fn untyped(bytes: &[u8]) -> String {
    if !matches!(bytes.len(), 1 | 2 | 4 | 8) {
        return format!("bytes {}", hex::encode(bytes));
    }
    let unused = 64 - 8 * bytes.len();
    let integer = (crate::base::view::little_endian(bytes) as i64) << unused >> unused;
    as_float(bytes).map_or(integer.to_string(), |float| format!("{integer:#x} ({float:?} as a float)"))
}

fn device_global(global: &DeviceGlobal, functions: &HashMap<u64, String>) -> (String, Json) {
    let mut json = json!({"name": global.name(), "size": global.size, "device_image_scope": global.has_image_scope});
    let size = counted(global.size as usize, "byte");
    let words = match super::counted_function(global.key) {
        Some(hash) => {
            let (counters, function) = (global.size as usize / 8, functions.get(&hash));
            json["counters"] = json!(counters);
            json["function"] = json!(function);
            let function = function.map_or("an unnamed function".to_owned(), |name| crate::base::names::function(name));
            format!("{} of {function}", counted(counters, "coverage counter"))
        }
        None if global.has_image_scope => format!("{size}, in the image (device_image_scope)"),
        None => format!("{size}, allocated by the runtime"),
    };
    (words, json)
}

fn generic(value: &Value) -> (String, Json) {
    match value {
        Value::Number(number) => (number.to_string(), json!(number)),
        Value::Bytes { data, .. } if data.iter().all(|byte| (b' '..=b'~').contains(byte)) => {
            (value.text().into_owned(), json!(value.text()))
        }
        Value::Bytes { bits, data } => {
            let hex = hex::encode(data);
            (format!("{bits} bits: {hex}"), json!({"bits": bits, "hex": hex}))
        }
    }
}
