//! A device from its line in the output of `sycl-ls`: `[BACKEND:TYPE][ID] PLATFORM, NAME VERSION [DRIVER]`.

use super::Backend;
use imgtool_images::model::arch::{Arch, Vendor};

/// What a line says about its device.
pub(super) struct Line<'a> {
    pub backend: Backend,
    is_cpu: bool,
    /// The device's name and version.
    pub device: &'a str,
}

impl<'a> Line<'a> {
    /// `None` for any other text.
    pub(super) fn parse(text: &'a str) -> Option<Line<'a>> {
        let (tag, rest) = text.trim().strip_prefix('[')?.split_once(']')?;
        let mut fields = tag.trim_start_matches("ext_oneapi_").split(':');
        let backend = Backend::named(fields.next()?)?;
        let (_platform, device) = rest.split_once(", ")?;
        let device = match device.rsplit_once(" [") {
            Some((device, driver)) if !driver.starts_with("0x") => device,
            _ => device,
        };
        Some(Line { backend, is_cpu: fields.next() == Some("cpu"), device: device.trim() })
    }

    /// The architecture, and the words of the line that tell it. `None` where the name is shared by several
    /// architectures, as `Intel(R) Arc(TM) Graphics` is.
    pub(super) fn arch(&self) -> Option<(Arch, &'a str)> {
        if self.is_cpu {
            return Some((Arch::cpu(), self.device));
        }
        self.by_pci_id().or_else(|| self.by_version()).or_else(|| Some((Arch::typed(self.device)?, self.device)))
    }

    /// The version is the compute capability on CUDA, the processor on HIP, and the IP version on a recent Level Zero.
    fn by_version(&self) -> Option<(Arch, &'a str)> {
        let version = self.device.rsplit(' ').next()?;
        let arch = match self.backend {
            Backend::Cuda => Arch::canonical(&format!("sm{version}")),
            Backend::Hip => Arch::canonical(version.split(':').next()?),
            _ => Arch::canonical(version).filter(|arch| arch.vendor() == Vendor::IntelGpu),
        };
        Some((arch?, version))
    }

    fn by_pci_id(&self) -> Option<(Arch, &'a str)> {
        let id = self.device.split(['[', ']']).find(|piece| piece.starts_with("0x"))?;
        Some((Arch::typed(id)?, id))
    }
}
