//! `--rename`, which lets kernels be matched across a change of names.

use imgtool_base::names::is_word;
use std::str::FromStr;

/// `OLD=NEW`, for whole identifiers in the old side's demangled names.
#[derive(Debug, Clone)]
pub struct Rename {
    old: String,
    new: String,
}

impl FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Rename, Self::Err> {
        match text.split_once('=') {
            Some((old, new)) if !old.trim().is_empty() => {
                Ok(Rename { old: old.trim().to_owned(), new: new.trim().to_owned() })
            }
            _ => Err("expected OLD=NEW, as in dpctl=dpnp"),
        }
    }
}

impl Rename {
    pub(super) fn apply(&self, name: &str) -> String {
        let mut renamed = String::new();
        let mut copied = 0;
        for (start, found) in name.match_indices(&self.old) {
            let end = start + found.len();
            if splits_a_word(&name[..start], found) || splits_a_word(found, &name[end..]) {
                continue;
            }
            renamed.push_str(&name[copied..start]);
            renamed.push_str(&self.new);
            copied = end;
        }
        renamed.push_str(&name[copied..]);
        renamed
    }
}

fn splits_a_word(left: &str, right: &str) -> bool {
    left.ends_with(is_word) && right.starts_with(is_word)
}
