//! What PTX declares of each kernel's cost. Registers and spills are for the assembler to decide.

use super::graph::call_graph;
use super::items::{Item, code, items};
use super::signature;
use crate::model::resources::Resources;
use imgtool_base::error::Result;
use imgtool_base::view::View;

pub fn resources(payload: View) -> Result<Vec<(String, Resources)>> {
    let code = code(payload);
    let items = items(&code)?;
    let shared: Vec<u64> = items.iter().map(|item| declared_bytes(item, ".shared")).collect();
    let private: Vec<u64> = items.iter().map(|item| declared_bytes(item, ".local")).collect();
    let mut kernels = Vec::new();
    let mut graph = call_graph(&items);
    graph.roots.retain(|&(_, node)| items[node].kernel_name().is_some());
    graph.walk(payload.len(), |root| {
        let total = |sizes: &[u64]| root.nodes.iter().try_fold(0u64, |sum, &node| sum.checked_add(sizes[node]));
        let resources = Resources {
            private_bytes: total(&private),
            local_bytes: total(&shared),
            argument_bytes: Some(argument_bytes(items[root.nodes[0]].head)),
            ..Resources::default()
        };
        kernels.push((root.name.to_owned(), resources));
    })?;
    Ok(kernels)
}

/// The bytes that an item declares in one state space. `.extern` variables are sized by the launch, and do not count.
fn declared_bytes(item: &Item, space: &str) -> u64 {
    let mut total = 0u64;
    for line in item.text.lines().filter(|line| line.starts_with('.')) {
        if line.split_whitespace().find(|word| !matches!(*word, ".visible" | ".weak")) == Some(space) {
            total = total.saturating_add(signature::layout(line).size);
        }
    }
    total
}

/// The size of the argument buffer, with each parameter aligned.
fn argument_bytes(head: &str) -> u64 {
    let mut end = 0u64;
    for layout in signature::declarations(head).map(signature::layout) {
        end = end.next_multiple_of(layout.align) + layout.size;
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_pays_for_what_it_reaches() {
        let ptx = "\
.shared .align 4 .f32 tile[8][4];
.extern .shared .align 4 .b8 dynamic[];
.func helper()
{
.local .align 8 .b8 depot[40];
ld.shared.f32 %f1, [tile+4];
}
.entry full(.param .u8 a, .param .u64 .ptr .shared .align 1 b, .param .align 4 .b8 c[6])
{
.shared .v2 .u32 pair;
mov.u64 %rd1, dynamic;
call helper;
}
.entry empty()
{
}
";
        let kernels = resources(View::new(ptx.as_bytes())).unwrap();
        let sizes = |of: &Resources| [of.local_bytes, of.private_bytes, of.argument_bytes].map(Option::unwrap);
        assert_eq!([sizes(&kernels[0].1), sizes(&kernels[1].1)], [[136, 40, 22], [0, 0, 0]]);
    }
}
