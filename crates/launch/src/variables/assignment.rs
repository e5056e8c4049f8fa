//! `NAME=VALUE`: which variable it means, and which bytes.

use crate::bind::plain_bytes;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::prose::some_of;
use imgtool_device::argument::Argument;
use imgtool_images::model::properties::as_float;
use std::str::FromStr;

/// How many variables an error lists: of those that a name matches, and of all.
const MATCHES_SHOWN: usize = 8;
const KNOWN_SHOWN: usize = 12;
/// The alignment of the widest scalar, up to which a struct may be padded.
const MAX_ALIGNMENT: usize = 8;

/// `NAME=VALUE`, as a user has typed it.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
        Ok(Assignment { name: name.trim().to_owned(), value: value.trim().to_owned() })
    }
}

/// The two names of a variable of an image.
pub(super) struct Known<'a> {
    /// The unique name in the image's properties.
    pub key: &'a str,
    /// The name in the source, with its namespaces.
    pub name: String,
}

impl Assignment {
    /// The position of the variable that is meant. `what` is the kind of all the `known`.
    pub(super) fn find(&self, what: &str, known: &[Known]) -> Result<usize> {
        let typed = &self.name;
        let mut matches = positions(known, |variable| variable.key == typed || variable.name == *typed);
        if matches.is_empty() {
            let in_any_namespace = format!("::{typed}");
            matches = positions(known, |variable| variable.name.ends_with(&in_any_namespace));
        }
        match matches[..] {
            [only] => Ok(only),
            [] => {
                let names: Vec<&str> = known.iter().map(|variable| variable.name.as_str()).collect();
                let names = if names.is_empty() { "none".to_owned() } else { some_of(&names, KNOWN_SHOWN) };
                bail!(Usage, "the image has no {what} `{typed}`; it has {names}")
            }
            _ => {
                let keys: Vec<&str> = matches.iter().map(|&position| known[position].key).collect();
                bail!(Usage, "`{typed}` names several; use one of {}", some_of(&keys, MATCHES_SHOWN))
            }
        }
    }

    /// The value as `size` bytes. `default` is the variable's own value, or empty.
    pub(super) fn bytes(&self, size: usize, default: &[u8]) -> Result<Vec<u8>> {
        let typed = self.as_argument(size, default)?;
        let mut bytes = plain_bytes(&Argument::parse(&typed, 0)?)?;
        // A constant's size leaves out the padding at the end of a struct.
        let padded_size = if typed.starts_with('{') { size.next_multiple_of(MAX_ALIGNMENT) } else { size };
        if !(size..=padded_size).contains(&bytes.len()) {
            bail!(Usage, "{} has {size} bytes, but `{}` has {}", self.name, self.value, bytes.len());
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    /// The value in the language of `-a`. The file records no types, so a bare number is a float if it is written
    /// like one.
    fn as_argument(&self, size: usize, default: &[u8]) -> Result<String> {
        let Assignment { name, value } = self;
        if value == "true" || value == "false" {
            return Ok(format!("bool={value}"));
        }
        let is_whole = value.parse::<i128>().is_ok() || value.starts_with("0x");
        if !is_whole && value.parse::<f64>().is_err() {
            return Ok(value.clone());
        }
        if !matches!(size, 1 | 2 | 4 | 8) {
            bail!(
                Usage,
                "{name} has {size} bytes; give a struct such as '{{i32=1 f32=2}}' or an array such as i32:4=1,2,3,4"
            );
        }
        let bits = 8 * size;
        // Zero is the same in every type.
        let default_shows_type = default.iter().any(|&byte| byte != 0);
        let default_is_whole = as_float(default).is_none();
        if default_shows_type && default_is_whole != is_whole {
            let kind = if default_is_whole { "an integer" } else { "a float" };
            bail!(
                Usage,
                "the default of {name} looks like {kind}; give the type, as in {name}=f{bits}={value} or \
                 {name}=i{bits}=1"
            );
        }
        let class = if !is_whole {
            'f'
        } else if value.starts_with('-') {
            'i'
        } else {
            'u'
        };
        Ok(format!("{class}{bits}={value}"))
    }
}

fn positions(known: &[Known], is_meant: impl Fn(&Known) -> bool) -> Vec<usize> {
    (0..known.len()).filter(|&position| is_meant(&known[position])).collect()
}
