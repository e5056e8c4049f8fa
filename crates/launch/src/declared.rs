//! The parameter types that a kernel's mangled name declares. PTX and cubins have only their sizes.

use imgtool_base::names;
use imgtool_device::Element;

/// The C++ types that `-a` has a name for. The caller has to compare the sizes, since `long` varies.
const ELEMENTS: [(&str, &str); 16] = [
    ("bool", "bool"),
    ("char", "i8"),
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned int", "u32"),
    ("long", "i64"),
    ("unsigned long", "u64"),
    ("long long", "i64"),
    ("unsigned long long", "u64"),
    ("__half", "f16"),
    ("__nv_bfloat16", "bf16"),
    ("float", "f32"),
    ("double", "f64"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum DeclaredType {
    Number(Element),
    /// Has the type that it points to, if that is a number.
    Pointer(Option<Element>),
    Other,
}

/// `None` unless the name is that of a C++ function.
pub(crate) fn parameters(kernel: &str) -> Option<Vec<DeclaredType>> {
    let demangled = names::demangle(kernel);
    let list = demangled.strip_suffix(')').filter(|_| !names::is_sycl_kernel(kernel))?;

    // The list is read backwards, since the name before it may have parentheses too.
    let (mut types, mut end, mut depth) = (Vec::new(), list.len(), 0usize);
    for (at, letter) in list.char_indices().rev() {
        match letter {
            ',' | '(' if depth == 0 => {
                types.push(declared(list[at + 1..end].trim()));
                end = at;
                if letter == '(' {
                    types.reverse();
                    return Some(types);
                }
            }
            ')' | '>' | '}' | ']' => depth += 1,
            '(' | '<' | '{' | '[' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

fn declared(type_name: &str) -> DeclaredType {
    match without_qualifiers(type_name).strip_suffix('*') {
        Some(pointee) => DeclaredType::Pointer(element(pointee)),
        None => element(type_name).map_or(DeclaredType::Other, DeclaredType::Number),
    }
}

fn element(type_name: &str) -> Option<Element> {
    ELEMENTS.iter().find(|(name, _)| *name == without_qualifiers(type_name))?.1.parse().ok()
}

fn without_qualifiers(type_name: &str) -> &str {
    type_name.trim_end_matches(" restrict").trim_end_matches(" volatile").trim_end_matches(" const")
}

#[cfg(test)]
mod tests {
    use super::DeclaredType::{Number, Other, Pointer};
    use super::*;

    #[test]
    fn pointers_and_numbers_are_told_from_other_types() {
        let floats = Pointer(Some(Element::F32));
        assert_eq!(
            parameters("_Z5saxpyifPKfPf").unwrap(),
            [Number(Element::I32), Number(Element::F32), floats, floats]
        );
        // void (anonymous namespace)::k<float>(Pair<float*, int>, float*, float**)
        assert_eq!(parameters("_ZN12_GLOBAL__N_11kIfEEv4PairIPT_iES3_PS3_").unwrap(), [Other, floats, Pointer(None)]);
        assert_eq!(parameters("saxpy"), None);
    }
}
