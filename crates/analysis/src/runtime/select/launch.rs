//! The choice for a plain launch: the adapter picks by target alone, and requirements are checked only afterwards.

use super::{Choice, ImageVerdict, Ref, fit};
use crate::runtime::device::{Backend, Device};
use imgtool_images::model::arch::Arch;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;

/// An adapter's pick.
struct Pick<'a> {
    winner: Ref<'a>,
    /// Which of several images of that target it takes, in words.
    rule: String,
}

pub(super) fn choose(choice: &mut Choice, device: &Device) {
    choice.exclude(ImageVerdict::WrongTarget, |at| fit::target(at.image, device).err());
    let igca_module = choice.remaining().rfind(|at| fit::is_igca_module(at.image));
    if let Some(winner) = igca_module {
        let reason = "the runtime takes the last IGCA module, and does not ask the adapter";
        choice.award(winner, reason.to_owned(), |_| reason.to_owned());
    } else {
        ask_adapter(choice, device);
    }
    if let Some(winner) = choice.selected()
        && let Err(cause) = fit::requirements(winner.image, device)
    {
        choice.revoke(cause);
    }
}

fn ask_adapter(choice: &mut Choice, device: &Device) {
    let Some(Pick { winner, rule }) = native_code(choice, device).or_else(|| spirv(choice, device)) else {
        return;
    };

    let adapter = device.backend.title();
    let by_order = format!("{adapter} takes {rule}");
    let by_target = format!("{adapter} prefers {} code to SPIR-V", fit::native_target(device));
    let has_same_target = |at: &Ref| at.image.target == winner.image.target;
    let reason = if choice.remaining().count() == 1 {
        format!("it is the only image that {adapter} can take")
    } else if choice.remaining().filter(has_same_target).count() == 1 {
        by_target.clone()
    } else {
        by_order.clone()
    };
    choice.award(winner, reason, |at| if has_same_target(&at) { by_order.clone() } else { by_target.clone() });
}

/// The runtime lists the newest image first, so an adapter's "first" is the last one here.
fn native_code<'a>(choice: &Choice<'a>, device: &Device) -> Option<Pick<'a>> {
    let native = fit::native_target(device);
    let is_native = |at: &Ref| at.image.target() == native;
    if device.backend == Backend::Hip
        && let Some(arch) = device.arch()
    {
        let has_arch = |at: &Ref| is_seen_by_hip(at.image, &arch);
        if let Some(winner) = choice.remaining().filter(is_native).rfind(has_arch) {
            return Some(Pick { winner, rule: format!("the last {native} image with code for the device") });
        }
    }
    let winner = choice.remaining().rfind(is_native)?;
    let remark = if device.backend == Backend::Cuda { ", whatever its SM" } else { "" };
    Some(Pick { winner, rule: format!("the last {native} image{remark}") })
}

/// The adapter looks before the runtime decompresses, for a bundle entry whose id ends in the bare architecture.
fn is_seen_by_hip(image: &Image, arch: &Arch) -> bool {
    image.compression.is_none() && image.format == Format::Bundle && image.archs().contains(arch)
}

/// Where there is no native code, all that remains is SPIR-V.
fn spirv<'a>(choice: &Choice<'a>, device: &Device) -> Option<Pick<'a>> {
    if device.backend == Backend::OpenCl {
        Some(Pick { winner: choice.remaining().next()?, rule: "the first spir64 image".to_owned() })
    } else {
        Some(Pick { winner: choice.remaining().next_back()?, rule: "the last spir64 image".to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use crate::runtime::device::describe;
    use crate::runtime::select::{Registry, SelectOptions, select};
    use imgtool_images::model::properties::Value;

    /// No released compiler writes the property, so it is added here.
    #[test]
    fn an_igca_module_goes_before_later_images() {
        let mut scan = imgtool_images::input::scan::scan(&[
            "../../fixtures/targets/intel-zebin.so",
            "../../fixtures/targets/intel-archive.so",
        ]);
        let device = &describe("tgllp").unwrap()[0];
        let takes_first = |scan: &imgtool_images::input::scan::Scan| {
            let choice = select(&Registry::new(scan), "_ZTS3Add", device, SelectOptions::default());
            std::ptr::eq(choice.selected().unwrap().file, &scan.files[0])
        };
        assert!(!takes_first(&scan));
        for image in &mut scan.files[0].images {
            image.metadata.properties.insert("SYCL/igca metadata", "isIgcaModule", Value::Number(1));
        }
        assert!(takes_first(&scan));
    }
}
