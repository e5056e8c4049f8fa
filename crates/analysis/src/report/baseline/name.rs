//! Kernel names, told by how they differ from the one before. Those of templates run to thousands of
//! characters, and in full they would be most of a baseline.

use serde::{Deserialize, Serialize};

/// A name up to this long is written whole, so that it can be read and searched for.
const READABLE: usize = 200;

/// A mangled name.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a name, or [head, middle, tail]")]
pub(super) enum MangledName {
    Whole(String),
    /// So many bytes from the start of the name before, then this text, then so many from its end.
    Edit(usize, String, usize),
}

impl MangledName {
    pub(super) fn new(name: &str, before: &str) -> MangledName {
        if name.len() <= READABLE || !name.is_ascii() {
            return MangledName::Whole(name.to_owned());
        }
        let head = name.bytes().zip(before.bytes()).take_while(|(a, b)| a == b).count();
        let tail = name[head..].bytes().rev().zip(before.bytes().rev()).take_while(|(a, b)| a == b).count();
        if head + tail < READABLE / 2 {
            return MangledName::Whole(name.to_owned());
        }
        MangledName::Edit(head, name[head..name.len() - tail].to_owned(), tail)
    }

    /// `None` if it asks for more than `before` has.
    pub(super) fn after(&self, before: &str) -> Option<String> {
        match self {
            MangledName::Whole(name) => Some(name.clone()),
            MangledName::Edit(head, middle, tail) => {
                let tail = before.get(before.len().checked_sub(*tail)?..)?;
                Some([before.get(..*head)?, middle, tail].concat())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_name_comes_back(head in "a{0,300}", tail in "[ab]{0,200}", old in "[abé]{0,4}", new in "[abé]{0,4}") {
            let (before, name) = (format!("{head}{old}{tail}"), format!("{head}{new}{tail}"));
            prop_assert_eq!(MangledName::new(&name, &before).after(&before), Some(name));
        }
    }
}
