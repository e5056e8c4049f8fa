//! Every property decoded twice over: in words for a person, and as JSON for a script.

use super::decode::argument_mask;
use super::{DeviceGlobal, Properties, Property, SpecConstant, Value, set, symbol};
use crate::names::{counted, demangle};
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

/// The file records no types, so bytes that make an ordinary float are shown as one too.
fn untyped(bytes: &[u8]) -> String {
    let (integer, float) = match *bytes {
        [a] => (i64::from(a as i8), 0.0),
        [a, b] => (i16::from_le_bytes([a, b]).into(), 0.0),
        [a, b, c, d] => (
            i32::from_le_bytes([a, b, c, d]).into(),
            f32::from_le_bytes([a, b, c, d]).to_string().parse().unwrap_or(0.0),
        ),
        _ => match bytes.try_into() {
            Ok(eight) => (i64::from_le_bytes(eight), f64::from_le_bytes(eight)),
            Err(_) => return format!("bytes {}", hex::encode(bytes)),
        },
    };
    if (1e-9..1e12).contains(&float.abs()) {
        format!("{integer:#x} ({float:?} as a float)")
    } else {
        integer.to_string()
    }
}

fn device_global(global: &DeviceGlobal, functions: &HashMap<u64, String>) -> (String, Json) {
    let mut json = json!({"name": global.name(), "size": global.size, "device_image_scope": global.has_image_scope});
    let size = counted(global.size as usize, "byte");
    let words = match global.counted_function() {
        Some(hash) => {
            let (counters, function) = (global.size as usize / 8, functions.get(&hash));
            json["counters"] = json!(counters);
            json["function"] = json!(function);
            let function = function.map_or("an unnamed function".to_owned(), |name| demangle(name));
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
