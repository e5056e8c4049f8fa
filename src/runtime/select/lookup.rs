//! From what a user typed to the kernels that a choice is made for.

use super::{Ref, Registry};
use crate::bail;
use crate::base::error::{Error, ErrorKind, LINE_BREAK, Result};
use crate::base::prose::counted;
use crate::base::{names, prose};
use crate::format::container::absence;
use crate::input::filter::{Filter, Kernels};
use crate::input::scan::Scan;

/// How many kernels an ambiguous name lists.
const SHOWN: usize = 20;

/// What was found, or why nothing was. That is an answer, where an error around it is the user's mistake.
pub type Found<T> = Result<T>;

impl<'a> Registry<'a> {
    /// The images that pass the filter, and those without kernels, which others may depend on.
    pub fn filtered(scan: &'a Scan, filter: &Filter) -> Registry<'a> {
        let sound = scan.images().filter(|(_, image)| image.damage.is_none());
        let wanted = sound.filter(|(_, image)| filter.admits(image) || image.kernels.is_empty());
        Registry::of(scan, wanted.map(|(file, image)| Ref { file, image }))
    }

    pub fn kernels(&self) -> Kernels<'a> {
        Kernels::new(self.images().iter().flat_map(|at| &at.image.kernels))
    }

    /// Every kernel that the filter names, or all if it names none.
    pub fn all_kernels(&self, scan: &Scan, filter: &Filter) -> Found<Vec<&'a str>> {
        let all = self.any_kernels(scan, filter)?;
        if filter.kernels.is_empty() {
            return Ok(all.all().to_vec());
        }
        Ok(filter.kernels.iter().map(|typed| all.matching(typed)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The kernel that the filter names, or the only one. An ambiguous name is an error.
    pub fn one_kernel(&self, scan: &Scan, filter: &Filter) -> Result<Found<&'a str>> {
        let typed = match &filter.kernels[..] {
            [] => None,
            [typed] => Some(typed.as_str()),
            several => bail!(Usage, "name one kernel, not {}", several.len()),
        };
        let found = self.any_kernels(scan, filter).and_then(|all| all.candidates(typed.unwrap_or_default()));
        let several = match found {
            Ok(found) if found.len() == 1 => return Ok(Ok(found[0])),
            Ok(several) => several,
            Err(cause) => return Ok(Err(typed.and_then(|typed| lost_in_link(scan, typed)).unwrap_or(cause))),
        };
        let lead = typed.map_or("there are".to_owned(), |typed| format!("`{typed}` matches"));
        let mut lines = vec![format!(
            "{lead} {}; name one of them with -k, or its image with -i:",
            counted(several.len(), "kernel")
        )];
        lines.extend(several.iter().take(SHOWN).map(|name| prose::printable(&names::demangle(name)).into_owned()));
        if several.len() > SHOWN {
            lines.push(format!("and {} more, which `imgtool list --kernels` shows", several.len() - SHOWN));
        }
        Err(Error::new(ErrorKind::Usage, lines.join(LINE_BREAK)))
    }

    fn any_kernels(&self, scan: &Scan, filter: &Filter) -> Found<Kernels<'a>> {
        match self.kernels() {
            all if !all.all().is_empty() => Ok(all),
            _ if scan.images().any(|(_, image)| !image.kernels.is_empty()) => Err(filter.why_nothing(scan)),
            _ => bail!(Usage, "there are no kernels"),
        }
    }
}

/// If a kernel that no image has was lost in a link, says so.
fn lost_in_link(scan: &Scan, typed: &str) -> Option<Error> {
    scan.files.iter().chain(&scan.mislinked).find_map(|file| {
        let lost = absence::lost_kernels(file);
        let kernel = names::demangle(Kernels::new(&lost.kernels).candidates(typed).ok()?.first()?);
        let (path, fix) = (&file.path, lost.fix());
        Some(Error::new(
            ErrorKind::Usage,
            format_args!("{kernel} was compiled into {path}, but the link dropped its code; {fix}"),
        ))
    })
}
