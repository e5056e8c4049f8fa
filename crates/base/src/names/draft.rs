//! One name while it is being shortened.

use super::cut::{cut, length};
use super::tidy::{Scoped, tidy};
use super::{Kind, LAMBDA, WRAPPER_SUFFIX, id, launcher, wrapped};

/// The room for ` [3fa9c21e]`.
const TAG_WIDTH: usize = 11;
/// A name keeps this much beside its id, even if the two are then too wide.
const MIN_TEXT: usize = 12;

/// One name on its way to being short.
pub(super) struct Draft<'a> {
    pub given: &'a str,
    pub kind: Kind,
    pub scope: String,
    /// Without the scope at first, and as it is shown in the end.
    pub text: String,
    /// Says that this is the range wrapper of the kernel in `text`, or is empty.
    suffix: &'static str,
    /// The room for the text and a tag.
    pub width: usize,
    /// Whether it is a class inside a function, which people know by its own name.
    pub is_local: bool,
    /// Whether an argument or a launcher is left out.
    pub is_cut: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(given: &'a str, kind: Kind, width: usize) -> Draft<'a> {
        let demangled = kind.demangled(given);
        let (kernel, suffix) = wrapped(&demangled).map_or((&*demangled, ""), |kernel| (kernel, WRAPPER_SUFFIX));
        let width = width.saturating_sub(suffix.len()).max(MIN_TEXT.min(width));

        let whole = tidy(kernel);
        let launched = launcher::innermost(&whole);
        let mut scoped = Scoped::of(launched);
        let mut is_cut = launched.len() < whole.len();
        if is_cut && length(&scoped.bare) < width {
            let with_launcher = Scoped::of(&whole);
            if length(&with_launcher.bare) <= width {
                (scoped, is_cut) = (with_launcher, false);
            }
        }
        let is_in_function = kernel.starts_with("main::") || kernel.contains(")::") || kernel.contains(") const::");
        let is_local = is_in_function && !scoped.bare.contains(LAMBDA);
        Draft { given, kind, scope: scoped.scope, text: scoped.bare, suffix, width, is_local, is_cut }
    }

    pub(super) fn reading(&self) -> (&str, &str) {
        (&self.text, self.suffix)
    }

    pub(crate) fn room_beside_tag(&self) -> usize {
        self.width.saturating_sub(TAG_WIDTH).max(MIN_TEXT.min(self.width))
    }

    /// The room for a text that is cut.
    pub(crate) fn room_if_cut(&self) -> usize {
        if self.kind == Kind::Kernel { self.room_beside_tag() } else { self.width }
    }

    pub(super) fn room(&self) -> usize {
        if self.is_cut { self.room_if_cut() } else { self.width }
    }

    /// The final text, if no other name reads the same.
    pub(super) fn alone(&self) -> String {
        let needs_id = self.is_cut && self.kind == Kind::Kernel;
        if needs_id { self.tagged(&self.text, 0) } else { format!("{}{}", self.text, self.suffix) }
    }

    /// The text with its id, or else with `number`.
    pub(crate) fn tagged(&self, text: &str, number: usize) -> String {
        let text = cut(text, self.room_beside_tag());
        match self.kind {
            Kind::Kernel | Kind::KernelBesideId => format!("{text}{} [{}]", self.suffix, id(self.given)),
            Kind::Demangled => format!("{text}{} ({number})", self.suffix),
        }
    }
}
