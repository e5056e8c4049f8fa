//! Made-up arguments for kernels of which only the signature is known.

use imgtool::Image;
use imgtool::internal::backend::wgpu::lower::Source;
use imgtool::internal::spirv::Shape;
use imgtool::internal::spirv::operation::{Memory, Operation};

const LENGTH: usize = 1024;
/// A cube of 2, then the contiguous strides of up to four arrays.
const SHAPE_AND_STRIDES: &str = "i64:15=2,2,2,4,2,1,4,2,1,4,2,1,4,2,1";

/// One way to guess. The first that keeps a kernel within its buffers is used.
#[derive(Clone, Copy)]
pub struct Guess {
    /// The value of each 64-bit parameter, which is mostly a number of elements.
    count: u32,
    /// Whether an untyped pointer in a struct that starts with a rank leads to shapes and strides, as in dpnp's indexers.
    has_indexers: bool,
}

pub const GUESSES: [Guess; 3] = [
    Guess { count: 24, has_indexers: true },
    Guess { count: 3, has_indexers: true },
    Guess { count: 3, has_indexers: false },
];

fn stores_f32(image: &Image, kernel: &str) -> bool {
    let program = image.open(|payload| Source::link(&[payload], &[])).unwrap().program;
    for (symbol, function) in program.reach(program.kernel(kernel).unwrap()).unwrap().functions {
        let module = program.module_of(symbol);
        for instruction in function.instructions() {
            let Operation::Memory(Memory::Store(_, value)) = instruction.operation else { continue };
            let ty = function.type_of(value).or_else(|| Some(module.global(value)?.ty));
            if ty.is_some_and(|ty| matches!(module[ty].shape, Shape::Float { bits: 32, .. })) {
                return true;
            }
        }
    }
    false
}

impl Guess {
    /// `rank` is for each 32-bit member of a struct, which is mostly a number of dimensions.
    pub fn arguments(self, image: &Image, kernel: &str, rank: u32) -> Vec<String> {
        let (signature, name) = (image.signatures().unwrap().remove(kernel).unwrap(), imgtool::demangle(kernel));
        let floats = [("double", "f64"), ("float", "f32"), ("half", "f16")];
        let has_nowhere_for_floats = signature.params.iter().all(|param| !param.type_name.contains("f32*"));
        let unnamed = if has_nowhere_for_floats && stores_f32(image, kernel) { "f32" } else { "u8" };
        let bytes = floats.into_iter().find(|(word, _)| name.contains(word)).map_or(unnamed, |(_, element)| element);
        let parameter =
            |ty: &str| if ty == "i64" { format!("i64={}", self.count) } else { self.argument(ty, bytes, rank) };
        signature.params.iter().map(|param| parameter(&param.type_name)).collect()
    }

    /// An argument for a type as `dump` spells it. `bytes` is the element type of an untyped buffer.
    fn argument(self, ty: &str, bytes: &str, rank: u32) -> String {
        if let Some(pointee) = ty.strip_suffix('*') {
            let element = pointee.trim_matches(['{', '}']).split([',', 'x', '[']).next().unwrap_or_default();
            let is_typed = ["f16", "f32", "f64", "i16", "i32", "i64"].contains(&element);
            return match if is_typed { element } else { bytes } {
                _ if ty.starts_with("local ") => "local:4608".to_owned(),
                // These are mostly shapes and strides.
                "i64" => format!("i64:{LENGTH}=2"),
                element => format!("{element}:{LENGTH}=random"),
            };
        }
        if let Some((element, count)) = ty.strip_suffix(']').and_then(|ty| ty.rsplit_once('[')) {
            return vec![self.argument(element, bytes, rank); count.parse().unwrap_or(1)].join(" ");
        }
        let Some(members) = ty.strip_prefix('{').and_then(|ty| ty.strip_suffix('}')) else {
            let value = match ty {
                "i8" => "1",
                _ if ty.starts_with('f') => "0.75",
                _ => "3",
            };
            return format!("{ty}={value}");
        };
        let mut depth = 0;
        let members = members.split(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        });
        let is_indexer = self.has_indexers && ty.starts_with("{i32, ");
        let member = |ty: &str| match ty {
            "i32" => format!("i32={rank}"),
            "i8*" if is_indexer => SHAPE_AND_STRIDES.to_owned(),
            _ => self.argument(ty, bytes, rank),
        };
        format!("{{{}}}", members.map(str::trim).map(member).collect::<Vec<_>>().join(" "))
    }
}
