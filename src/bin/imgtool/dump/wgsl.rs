//! `imgtool dump --wgsl`

use crate::args::Wanted;
use crate::ui::{Exit, Outcome, Ui};
use imgtool::internal::backend::wgpu::lower;
use imgtool::internal::backend::wgpu::lower::{Launch, Module};
use imgtool::internal::base::prose;
use imgtool::{Format, Scan};

pub fn wgsl(scan: &Scan, wanted: &Wanted, ui: &mut Ui) -> Outcome<Exit> {
    let (mut shaders, mut is_complete) = (Vec::new(), true);
    for (file, image) in scan.images().filter(|(_, image)| image.format == Format::Spirv && image.damage.is_none()) {
        let data = image.data()?;
        let module = Module::link(&[&data]);
        for (kernel, demangled) in image.named_kernels().filter(|(kernel, _)| wanted.contains(kernel)) {
            let shader = module
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|module| lower::lower(module, kernel, &Launch::typical(module, kernel)));
            is_complete &= shader.is_ok();
            match (&shader, ui.json) {
                (Ok(shader), false) => {
                    ui.line(format_args!("// {demangled}")).and_then(|()| ui.block("", &shader.wgsl))?
                }
                (Err(refusal), false) => ui.note(prose::printable(&format!("{demangled}: {refusal}"))),
                (_, true) => {}
            }
            let (wgsl, refusal) =
                shader.map_or_else(|refusal| (None, Some(refusal.0)), |shader| (ui.json.then_some(shader.wgsl), None));
            shaders.push(serde_json::json!({"path": file.path, "index": image.index, "kernel": kernel, "wgsl": wgsl, "unsupported": refusal}));
        }
    }
    if shaders.is_empty() {
        ui.note("there is no SPIR-V kernel to translate");
    }
    if ui.json {
        ui.print_json(
            &serde_json::json!({"schema": imgtool::internal::report::listing::SCHEMA, "shaders": shaders, "errors": scan.errors}),
        )?;
    }
    Ok((is_complete && !shaders.is_empty()).into())
}
