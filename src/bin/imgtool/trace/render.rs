//! The images that a traced command used, as text or as JSON.

use crate::ui::table::Column::{Left, Right};
use crate::ui::table::{Last, Table};
use crate::ui::{BOLD, DIM, Outcome, Ui, YELLOW};
use imgtool::Scan;
use imgtool_analysis::report::listing::SCHEMA;
use imgtool_analysis::runtime::select::Ref;
use imgtool_base::names::demangle;
use imgtool_base::prose::{bytes, counted, elide, grouped, some_of};
use imgtool_watch::trace::{Usage, Use};
use serde_json::{Value as Json, json};

/// How many images that look like a used one are named.
const MAX_LOOKALIKES: usize = 2;

pub(super) fn text(usage: &Usage, scan: &Scan, ui: &mut Ui) -> Outcome {
    if !usage.used.is_empty() {
        print_launches(usage, ui)?;
    }
    for used in usage.used.iter().filter(|used| !used.lookalikes.is_empty()) {
        let others: Vec<_> = used.lookalikes.iter().map(ToString::to_string).collect();
        let others = some_of(&others, MAX_LOOKALIKES);
        ui.paragraph(YELLOW, "ambiguous: ", format_args!("{} has the size and kernels of {others}", used.at))?;
    }
    if !usage.unmatched.is_empty() {
        let images = counted(usage.unmatched.len(), "image");
        let words = format!("{images} from no loaded file, such as a SYCLBIN or the runtime's own library");
        ui.paragraph(DIM, "also built: ", words)?;
    }

    let used = grouped(usage.used.len() as u64);
    let used_size = bytes(usage.used.iter().map(|used| used.at.image.size).sum());
    let all = counted(scan.images().count(), "image");
    let all_size = bytes(scan.images().map(|(_, image)| image.size).sum());
    if !usage.is_traced && scan.images().next().is_some() {
        return ui.styled(BOLD, format_args!("loaded {all} ({all_size}); which it used is unknown"));
    }
    ui.styled(BOLD, format_args!("used {used} of {all} ({used_size} of {all_size})"))
}

/// Prints a row for each launched kernel, under the image that it came from.
fn print_launches(usage: &Usage, ui: &mut Ui) -> Outcome {
    let mut table = Table::new(&[Left("FILE"), Right("#"), Left("TARGET"), Right("SIZE"), Right("LAUNCHES")], "KERNEL");
    for used in &usage.used {
        let Ref { file, image } = used.at;
        let place = elide(file.name(), ui.quarter_width()).into_owned();
        let mut image_cells = [place, image.index.to_string(), ui.fold(&image.label()), bytes(image.size)];
        if used.kernels.is_empty() {
            table.row(image_cells, Last::default().remark("  (built or linked only)"));
            continue;
        }
        for (kernel, launches) in &used.kernels {
            table.row(image_cells.into_iter().chain([grouped(*launches)]), Last::kernel(kernel));
            // Only the first row of an image names it.
            image_cells = Default::default();
        }
    }
    table.print(ui)
}

pub(super) fn json(usage: &Usage, scan: &Scan, status: i32) -> Json {
    let used: Vec<Json> = usage.used.iter().map(use_json).collect();
    let mut unmatched = Vec::new();
    for program in &usage.unmatched {
        let kernels: Json = program.kernels.iter().map(|(name, launches)| kernel_json(name, *launches)).collect();
        unmatched.push(json!({"size": program.size, "kernels": kernels}));
    }
    let mut files = Vec::new();
    for file in scan.files.iter().filter(|file| !file.images.is_empty()) {
        files.push(json!({"path": file.path, "images": file.images.len()}));
    }
    json!({
        "schema": SCHEMA,
        "exit_status": status,
        "total": scan.images().count(),
        "traced": usage.is_traced,
        "used": used,
        "unmatched": unmatched,
        "files": files,
    })
}

fn use_json(used: &Use) -> Json {
    let mut image = json!(used.at);
    image["size"] = json!(used.at.image.size);
    image["kernels"] = used.kernels.iter().map(|(name, launches)| kernel_json(name, *launches)).collect();
    image["ambiguous_with"] = json!(used.lookalikes);
    image
}

fn kernel_json(name: &str, launches: u64) -> Json {
    json!({"name": name, "demangled": demangle(name), "launches": launches})
}
