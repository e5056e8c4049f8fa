//! `--spec` and `--set`: specialization constants and device globals.

use super::argument::Argument;
use super::bind::plain_bytes;
use super::plan::Global;
use crate::bail;
use crate::base::error::Result;
use crate::base::prose::some_of;
use crate::model::format::Format;
use crate::model::image::Image;
use crate::model::properties::describe::as_float;
use crate::model::properties::set;
use bytes::Bytes;

/// `NAME=VALUE`.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl std::str::FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
        Ok(Assignment { name: name.trim().to_owned(), value: value.trim().to_owned() })
    }
}

impl Assignment {
    /// The position of the variable among `known` keys and source names.
    fn find(&self, what: &str, known: &[(&str, String)]) -> Result<usize> {
        let qualified = format!("::{}", self.name);
        type Test<'t> = &'t dyn Fn(&(&str, String)) -> bool;
        let tests: [Test; 2] =
            [&|(key, name)| *key == self.name || *name == self.name, &|(_, name)| name.ends_with(&qualified)];
        let names: Vec<&str> = known.iter().map(|(_, name)| name.as_str()).collect();
        for test in tests {
            match (0..known.len()).filter(|&index| test(&known[index])).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok(only),
                ref several => bail!(
                    Usage,
                    "`{}` names several; use one of {}",
                    self.name,
                    some_of(&several.iter().map(|&index| known[index].0).collect::<Vec<_>>(), 8)
                ),
            }
        }
        bail!(
            Usage,
            "the image has no {what} `{}`; it has {}",
            self.name,
            if names.is_empty() { "none".to_owned() } else { some_of(&names, 12) }
        )
    }

    /// The value as `size` bytes. The file records no types, so a bare number is a float if it is
    /// written like one.
    fn bytes(&self, size: usize, default: &[u8]) -> Result<Vec<u8>> {
        let (name, value, bits) = (&self.name, self.value.as_str(), 8 * size);
        let is_whole = value.parse::<i128>().is_ok() || value.starts_with("0x");
        let typed = match value {
            "true" | "false" => format!("bool={value}"),
            _ if !is_whole && value.parse::<f64>().is_err() => value.to_owned(),
            _ if !matches!(size, 1 | 2 | 4 | 8) => bail!(
                Usage,
                "{name} has {size} bytes; give a struct such as '{{i32=1 f32=2}}' or an array such as i32:4=1,2,3,4"
            ),
            _ if default.iter().any(|&byte| byte != 0) && as_float(default).is_some() == is_whole => {
                let kind = if is_whole { "a float" } else { "an integer" };
                bail!(
                    Usage,
                    "the default of {name} looks like {kind}; give the type, as in {name}=f{bits}={value} or {name}=i{bits}=1"
                )
            }
            _ if !is_whole => format!("f{bits}={value}"),
            _ => format!("{}{bits}={value}", if value.starts_with('-') { 'i' } else { 'u' }),
        };
        let mut bytes = plain_bytes(&Argument::parse(&typed, 0)?)?;
        // A constant's size leaves out the padding at the end of a struct.
        if !(size..=size.next_multiple_of(8)).contains(&bytes.len()) || bytes.len() > size && !typed.starts_with('{') {
            bail!(Usage, "{name} has {size} bytes, but `{value}` has {}", bytes.len());
        }
        bytes.truncate(size);
        Ok(bytes)
    }
}

/// Specialization constants in both of their forms.
pub struct Constants {
    /// For SPIR-V: the scalars that were set, by id.
    pub native: Vec<(u32, Bytes)>,
    /// For machine code: the buffer of all values, which is needed even for the defaults.
    pub emulated: Vec<u8>,
}

pub fn constants(image: &Image, assignments: &[Assignment]) -> Result<Constants> {
    let all = image.metadata.properties.spec_constants();
    let known: Vec<_> = all.iter().map(|constant| (constant.key, constant.name())).collect();
    let mut constants = Constants { native: Vec::new(), emulated: image.metadata.properties.spec_defaults().to_vec() };
    for assignment in assignments {
        let constant = &all[assignment.find("specialization constant", &known)?];
        let bytes = Bytes::from(assignment.bytes(constant.default.len(), constant.default)?);
        for scalar in
            constant.scalars.iter().filter(|scalar| scalar.bytes.end <= bytes.len() && !scalar.bytes.is_empty())
        {
            let value = bytes.slice(scalar.bytes.clone());
            constants.emulated[constant.start..][scalar.bytes.clone()].copy_from_slice(&value);
            constants.native.extend((image.format == Format::Spirv).then_some((scalar.id, value)));
        }
    }
    Ok(constants)
}

/// The device globals of all `images`, each with its source name, as the driver needs them.
pub fn globals(images: &[&Image], assignments: &[Assignment]) -> Result<Vec<(String, Global)>> {
    let mut seen = std::collections::HashSet::new();
    let all = images
        .iter()
        .flat_map(|image| image.metadata.properties.device_globals().into_iter().map(move |global| (image, global)));
    let all: Vec<_> = all.filter(|(_, global)| seen.insert(global.key)).collect();
    let known: Vec<_> = all.iter().map(|(_, global)| (global.key, global.name())).collect();
    let globals = all.iter().map(|(image, global)| {
        // OpenCL knows a variable by its unique id, and CUDA by its symbol.
        let mapping =
            image.metadata.properties.of_symbol(set::PROGRAM_METADATA, &format!("{}@global_id_mapping", global.key));
        let symbol = mapping
            .filter(|_| image.target == "nvptx64")
            .map_or(global.key.to_owned(), |symbol| symbol.text().into_owned());
        (global.name(), Global { symbol, size: global.size as usize, is_pointer: !global.has_image_scope, value: None })
    });
    let mut globals: Vec<_> = globals.collect();
    for assignment in assignments {
        let (_, global) = &mut globals[assignment.find("device global", &known)?];
        global.value = Some(assignment.bytes(global.size, &[])?.into());
    }
    Ok(globals)
}
