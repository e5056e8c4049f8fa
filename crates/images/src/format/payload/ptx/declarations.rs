//! What PTX declares of each kernel: its parameters, and its shared and private memory.

use super::graph::call_graph;
use super::statements::{Statement, code, lines, outline, statements};
use crate::model::{Param, ParamKind, Resources, Signature, Signatures};
use imgtool_base::{Result, View};
use imgtool_spirv::layout::Layout;

/// A type such as `.u32`.
#[derive(Default)]
struct Scalar<'a> {
    /// The letter before the width.
    class: &'a str,
    size: u64,
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let outline = outline(payload);
    let mut signatures = Signatures::default();
    for statement in statements(&outline)? {
        if let Some(name) = statement.kernel_name() {
            signatures.insert(name.to_owned(), parse(statement.head));
        }
    }
    Ok(signatures)
}

/// Reads `.entry name(parameters) directives`, where the list may be left out.
fn parse(head: &str) -> Signature {
    let (_, directives) = list_and_directives(head);
    Signature {
        params: declarations(head).map(param).collect(),
        group_size: required_group_size(directives),
        ..Signature::default()
    }
}

fn list_and_directives(head: &str) -> (&str, &str) {
    let after_name = head.split_once('(').map(|(_, rest)| rest);
    after_name.and_then(|rest| rest.split_once(')')).unwrap_or(("", head))
}

fn declarations(head: &str) -> impl Iterator<Item = &str> {
    list_and_directives(head).0.split(',').filter(|declaration| declaration.contains(".param"))
}

/// The layout of a parameter, or of a variable such as `.shared .align 16 .v2 .f32 name[8][4]`.
fn layout(declaration: &str) -> Layout {
    let words = || declaration.split_whitespace();
    let components = words().find_map(|word| word.strip_prefix(".v")?.parse().ok()).unwrap_or(1);
    let component = words().filter_map(scalar).find(|scalar| scalar.class != "v");
    let mut layout =
        Layout::vector(component.map_or(Layout::POINTER, |component| Layout::scalar(component.size)), components);
    for dimension in declaration.split('[').skip(1) {
        let length = dimension.split(']').next().and_then(|length| length.parse().ok());
        layout = Layout::array(layout, length.unwrap_or(0));
    }
    // An alignment after `.ptr` is that of the pointee.
    let mut from_align = words().take_while(|&word| word != ".ptr").skip_while(|&word| word != ".align");
    if let Some(align @ 1..) = from_align.nth(1).and_then(|align| align.parse::<u16>().ok()) {
        layout.align = align.into();
    }
    layout
}

/// The sizes after `.reqntid`. Those that are left out are 1.
fn required_group_size(directives: &str) -> Option<[u64; 3]> {
    let (_, rest) = directives.split_once(".reqntid")?;
    let stated = rest.lines().next().unwrap_or_default().split(',');
    let mut sizes = [1; 3];
    for (size, text) in sizes.iter_mut().zip(stated) {
        *size = text.trim().parse().unwrap_or(1);
    }
    Some(sizes)
}

/// Parses a declaration such as `.param .u64 .ptr .global name`, or `.param .align 8 .b8 name[24]`.
fn param(declaration: &str) -> Param {
    let Scalar { class, size } = declaration.split_whitespace().find_map(scalar).unwrap_or_default();
    if let Some(length) = array_length(declaration) {
        return Param::untyped(ParamKind::Struct, size * u64::from(length));
    }
    match class {
        _ if declaration.contains(".shared") => Param::untyped(ParamKind::Local, size),
        _ if declaration.contains(".ptr") => Param::untyped(ParamKind::Pointer, size),
        "f" => Param::untyped(ParamKind::Float, size),
        "u" | "s" => Param::untyped(ParamKind::Int, size),
        "b" => Param::untyped(ParamKind::Struct, size),
        // A handle, such as `.texref`.
        _ => Param::untyped(ParamKind::Opaque, Layout::POINTER.size),
    }
}

fn scalar(word: &str) -> Option<Scalar<'_>> {
    let (class, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
    let bits: u8 = bits.parse().ok()?;
    Some(Scalar { class, size: u64::from(bits / 8) })
}

fn array_length(declaration: &str) -> Option<u32> {
    let (_, rest) = declaration.split_once('[')?;
    rest.split(']').next()?.parse().ok()
}

/// What each kernel declares of its memory use. Registers and spills are left to the assembler.
pub fn resources(payload: View) -> Result<Vec<(String, Resources)>> {
    let code = code(payload);
    let statements = statements(&code)?;
    let shared: Vec<u64> = statements.iter().map(|statement| declared_bytes(statement, ".shared")).collect();
    let private: Vec<u64> = statements.iter().map(|statement| declared_bytes(statement, ".local")).collect();
    let mut kernels = Vec::new();
    let mut graph = call_graph(&statements);
    graph.roots.retain(|&(_, node)| statements[node].kernel_name().is_some());
    graph.walk(payload.len(), |root| {
        let total = |sizes: &[u64]| root.nodes.iter().try_fold(0u64, |sum, &node| sum.checked_add(sizes[node]));
        let resources = Resources {
            private_bytes: total(&private),
            local_bytes: total(&shared),
            argument_bytes: Some(argument_bytes(statements[root.nodes[0]].head)),
            ..Resources::default()
        };
        kernels.push((root.name.to_owned(), resources));
    })?;
    Ok(kernels)
}

/// The bytes that a statement declares in one state space. `.extern` variables are sized by the launch, and do not
/// count.
fn declared_bytes(statement: &Statement, space: &str) -> u64 {
    let mut total = 0u64;
    for line in lines(statement.text).filter(|line| line.starts_with('.')) {
        if line.split_whitespace().find(|word| !matches!(*word, ".visible" | ".weak")) == Some(space) {
            total = total.saturating_add(layout(line).size);
        }
    }
    total
}

/// The size of the argument buffer, with each parameter aligned.
fn argument_bytes(head: &str) -> u64 {
    let mut end = 0u64;
    for layout in declarations(head).map(layout) {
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
