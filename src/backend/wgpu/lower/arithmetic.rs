//! Integer and float arithmetic, comparisons, conversions and composites, scalar by scalar.

use super::module::Inst;
use super::types::Scalar;
use super::{Lowered, Lowering, refuse};
use rspirv::spirv::{Decoration, FPRoundingMode, Op};

/// Cuts a `u32` or `u64` expression of the scalar's own WGSL type to the scalar's width.
pub fn wrapped(scalar: Scalar, value: &str) -> String {
    match scalar.bits() {
        bits @ (8 | 16) => format!("(({value}) & {}u)", (1 << bits) - 1),
        _ => format!("({value})"),
    }
}

/// An integer as `i32` or `i64`.
pub fn signed(scalar: Scalar, value: &str) -> String {
    match scalar.bits() {
        bits @ (32 | 64) => format!("bitcast<i{bits}>({value})"),
        bits => format!("(bitcast<i32>({value} << {0}u) >> {0}u)", 32 - bits),
    }
}

pub fn unsigned(scalar: Scalar, value: &str) -> String {
    wrapped(scalar, &format!("bitcast<{}>({value})", scalar.wgsl()))
}

/// An integer as `u64`.
pub fn widened(scalar: Scalar, value: &str, is_signed: bool) -> String {
    if is_signed && scalar.bits() < 64 {
        format!("bitcast<u64>(i64({}))", signed(scalar, value))
    } else {
        format!("u64({value})")
    }
}

pub fn narrowed(scalar: Scalar, wide: &str) -> String {
    if scalar.bits() == 64 { format!("({wide})") } else { wrapped(scalar, &format!("low({wide})")) }
}

/// A float as something to compute with: a half becomes an `f32`.
pub fn real(scalar: Scalar, value: &str) -> String {
    if scalar.bits() == 16 { format!("from_half({value})") } else { value.to_owned() }
}

pub fn stored(scalar: Scalar, value: &str) -> String {
    if scalar.bits() == 16 { format!("to_half({value})") } else { format!("({value})") }
}

/// The bits of a float without its sign, and those of infinity. Drivers assume that no value is NaN.
pub fn magnitude(scalar: Scalar, value: &str) -> (String, &'static str) {
    let (mask, infinity) = match scalar.bits() {
        16 => ("0x7fffu", "0x7c00u"),
        32 => ("0x7fffffffu", "0x7f800000u"),
        _ => ("0x7ffffffffffffffflu", "0x7ff0000000000000lu"),
    };
    (format!("({} & {mask})", scalar.to_bits(value)), infinity)
}

pub fn sign_bit(scalar: Scalar) -> String {
    Scalar::Int(scalar.bits()).literal(1 << (scalar.bits() - 1))
}

pub fn is_nan(scalar: Scalar, value: &str) -> String {
    let (bits, infinity) = magnitude(scalar, value);
    format!("({bits} > {infinity})")
}

/// A binary operation, by the name that SPIR-V gives it in instructions, atomics and collectives.
pub fn combine(name: &str, scalar: Scalar, a: &str, b: &str) -> Lowered<String> {
    let plain = |operator| wrapped(scalar, &format!("{a} {operator} {b}"));
    let of_signed = |operator| unsigned(scalar, &format!("{} {operator} {}", signed(scalar, a), signed(scalar, b)));
    let of_reals = |operator| stored(scalar, &format!("{} {operator} {}", real(scalar, a), real(scalar, b)));
    let amount = || format!("low(u64({b}))");
    Ok(match name {
        "IAdd" => plain("+"),
        "ISub" => plain("-"),
        "IMul" => plain("*"),
        "UDiv" => plain("/"),
        "UMod" => plain("%"),
        "SDiv" => of_signed("/"),
        "SRem" => wrapped(scalar, &format!("{a} - {} * {b}", of_signed("/"))),
        "And" | "BitwiseAnd" => plain("&"),
        "Or" | "BitwiseOr" => plain("|"),
        "Xor" | "BitwiseXor" => plain("^"),
        "LogicalAnd" => format!("({a} && {b})"),
        "LogicalOr" => format!("({a} || {b})"),
        "LogicalXor" | "LogicalNotEqual" | "INotEqual" | "PtrNotEqual" => format!("({a} != {b})"),
        "LogicalEqual" | "IEqual" | "PtrEqual" => format!("({a} == {b})"),
        "ShiftLeftLogical" => wrapped(scalar, &format!("{a} << {}", amount())),
        "ShiftRightLogical" => format!("({a} >> {})", amount()),
        "ShiftRightArithmetic" => unsigned(scalar, &format!("{} >> {}", signed(scalar, a), amount())),
        "UMin" | "UMax" => format!("select({a}, {b}, ({b} {} {a}))", if name == "UMin" { '<' } else { '>' }),
        "SMin" | "SMax" => format!(
            "select({a}, {b}, ({} {} {}))",
            signed(scalar, b),
            if name == "SMin" { '<' } else { '>' },
            signed(scalar, a)
        ),
        "FAdd" => of_reals("+"),
        "FSub" => of_reals("-"),
        "FMul" | "VectorTimesScalar" => of_reals("*"),
        "FDiv" if scalar.bits() == 64 => format!("divide({a}, {b})"),
        "FDiv" => of_reals("/"),
        "FMin" | "FMax" => {
            let wins = combine(if name == "FMin" { "FOrdLessThan" } else { "FOrdGreaterThan" }, scalar, b, a)?;
            format!("select({a}, {b}, {wins} || {})", is_nan(scalar, a))
        }
        "Unordered" => format!("({} || {})", is_nan(scalar, a), is_nan(scalar, b)),
        "Ordered" => format!("(!{})", combine("Unordered", scalar, a, b)?),
        _ => return compare(name, scalar, a, b),
    })
}

fn compare(name: &str, scalar: Scalar, a: &str, b: &str) -> Lowered<String> {
    const RELATIONS: [(&str, &str); 6] = [
        ("LessThanEqual", "<="),
        ("GreaterThanEqual", ">="),
        ("LessThan", "<"),
        ("GreaterThan", ">"),
        ("NotEqual", "!="),
        ("Equal", "=="),
    ];
    let of_reals = |operator| format!("({} {operator} {})", real(scalar, a), real(scalar, b));
    Ok(match RELATIONS.into_iter().find_map(|(relation, operator)| Some((name.strip_suffix(relation)?, operator))) {
        Some(("U", operator)) => format!("({a} {operator} {b})"),
        Some(("S", operator)) => format!("({} {operator} {})", signed(scalar, a), signed(scalar, b)),
        Some(("FOrd", operator)) => format!("({} && {})", combine("Ordered", scalar, a, b)?, of_reals(operator)),
        Some(("FUnord", operator)) => format!("({} || {})", combine("Unordered", scalar, a, b)?, of_reals(operator)),
        _ => return refuse(format_args!("the operation {name}")),
    })
}

pub fn convert_float(from: Scalar, to: Scalar, value: &str) -> String {
    match (from.bits(), to.bits()) {
        (from, to) if from == to => value.to_owned(),
        (64, 16) => format!("to_half(round_to_odd({value}))"),
        (_, 16) => format!("to_half({value})"),
        _ => format!("{}({})", to.wgsl(), real(from, value)),
    }
}

fn unary(op: Op, from: Scalar, to: Scalar, value: &str) -> Lowered<String> {
    let (bits, infinity) = magnitude(from, value);
    let float_type = if to.bits() == 64 { "f64" } else { "f32" };
    Ok(match op {
        Op::SNegate => wrapped(to, &format!("~{value} + {}", to.literal(1))),
        Op::Not => wrapped(to, &format!("~{value}")),
        Op::LogicalNot => format!("(!{value})"),
        Op::FNegate => to.of_bits(&format!("({} ^ {})", to.to_bits(value), sign_bit(to))),
        Op::IsNan => is_nan(from, value),
        Op::IsInf => format!("({bits} == {infinity})"),
        Op::IsFinite => format!("({bits} < {infinity})"),
        Op::IsNormal => {
            format!("(({bits} < {infinity}) && (({bits} & {infinity}) != {}))", Scalar::Int(from.bits()).literal(0))
        }
        Op::SignBitSet => format!("({bits} != {})", from.to_bits(value)),
        Op::UConvert | Op::SConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => {
            narrowed(to, &widened(from, value, op == Op::SConvert))
        }
        Op::FConvert => convert_float(from, to, value),
        Op::ConvertUToF => stored(to, &format!("{float_type}({value})")),
        Op::ConvertSToF => stored(to, &format!("{float_type}({})", signed(from, value))),
        Op::ConvertFToU => wrapped(to, &format!("{}({})", to.wgsl(), real(from, value))),
        Op::ConvertFToS => unsigned(to, &format!("i{}({})", to.bits().max(32), real(from, value))),
        Op::BitCount => narrowed(to, &format!("count_ones(u64({value}))")),
        Op::BitReverse => narrowed(to, &format!("reverse(u64({value})) >> {}u", 64 - from.bits())),
        _ => return refuse(format_args!("the instruction Op{op:?}")),
    })
}

impl Lowering<'_, '_> {
    pub(super) fn arithmetic(&mut self, op: Op, inst: Inst) -> Lowered<Vec<String>> {
        if crate::spirv::grammar::result(inst.raw).is_none() || inst.len() < 3 {
            return refuse(format_args!("the instruction Op{op:?}"));
        }
        let results = self.scalars(inst.id(0))?;
        let mut operand = |at| self.values(inst.id(at));
        match op {
            Op::CopyObject | Op::ExpectKHR => return operand(2),
            Op::CompositeConstruct => return Ok((2..inst.len()).map(operand).collect::<Lowered<Vec<_>>>()?.concat()),
            Op::Any | Op::All => return Ok(vec![operand(2)?.join(if op == Op::Any { " || " } else { " && " })]),
            Op::VectorShuffle => {
                let lanes = [operand(2)?, operand(3)?].concat();
                return Ok(inst
                    .raw
                    .words(4)
                    .zip(&results)
                    .map(|(lane, scalar)| lanes.get(lane as usize).cloned().unwrap_or(scalar.literal(0)))
                    .collect());
            }
            Op::Select => {
                let (conditions, yes, no) = (operand(2)?, operand(3)?, operand(4)?);
                return Ok(conditions
                    .iter()
                    .cycle()
                    .zip(yes)
                    .zip(no)
                    .map(|((condition, yes), no)| format!("select({no}, {yes}, {condition})"))
                    .collect());
            }
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                let (lanes, index, new) = (operand(2)?, operand(inst.len() - 1)?.concat(), operand(3)?.concat());
                let is = |lane| format!("u64({index}) == {lane}lu");
                let picked = lanes.iter().enumerate();
                return Ok(match op {
                    Op::VectorInsertDynamic => {
                        picked.map(|(lane, old)| format!("select({old}, {new}, {})", is(lane))).collect()
                    }
                    _ => vec![picked.fold(String::new(), |rest, (lane, value)| {
                        if lane == 0 { value.clone() } else { format!("select({rest}, {value}, {})", is(lane)) }
                    })],
                });
            }
            Op::CompositeExtract | Op::CompositeInsert => return self.composite(inst, op == Op::CompositeInsert),
            Op::Bitcast => return self.bitcast(inst, &results),
            _ => {}
        }
        let (mut first, name) = (self.typed(inst.id(2))?, inst.raw.name());
        if let Some(function) = self.rounding(op, inst)? {
            let double = Scalar::Float(64);
            for (value, scalar) in &mut first {
                (*value, *scalar) = (format!("{function}({})", convert_float(*scalar, double, value)), double);
            }
        }
        match inst.len() {
            3 => first.iter().zip(results).map(|((value, from), to)| unary(op, *from, to, value)).collect(),
            4 if op == Op::FRem => self.float_function("fmod", inst, 2),
            4 if op == Op::Dot && !first.is_empty() => {
                let products = first
                    .iter()
                    .zip(self.values(inst.id(3))?)
                    .map(|((a, scalar), b)| format!("{} * {}", real(*scalar, a), real(*scalar, &b)));
                Ok(vec![stored(first[0].1, &products.collect::<Vec<_>>().join(" + "))])
            }
            4 if first.len() == results.len() => first
                .iter()
                .zip(self.values(inst.id(3))?.iter().cycle())
                .map(|((a, scalar), b)| combine(name, *scalar, a, b))
                .collect(),
            _ => refuse(format_args!("the instruction Op{op:?}")),
        }
    }

    /// The function that a float has to go through before it is cut to an integer, if any.
    fn rounding(&self, op: Op, inst: Inst) -> Lowered<Option<&'static str>> {
        if self.module.decoration(inst.id(1), Decoration::SaturatedConversion).is_some() {
            return refuse("a conversion that saturates");
        }
        let Some(mode) = self.module.decoration(inst.id(1), Decoration::FPRoundingMode) else { return Ok(None) };
        match (matches!(op, Op::ConvertFToS | Op::ConvertFToU), FPRoundingMode::from_u32(mode.word(2))) {
            (true, Some(FPRoundingMode::RTZ)) | (false, Some(FPRoundingMode::RTE)) => Ok(None),
            (true, Some(FPRoundingMode::RTE)) => Ok(Some("m_rint")),
            (true, Some(FPRoundingMode::RTP)) => Ok(Some("m_ceil")),
            (true, Some(FPRoundingMode::RTN)) => Ok(Some("m_floor")),
            _ => refuse("a float that is not rounded to the nearest"),
        }
    }

    fn composite(&mut self, inst: Inst, is_insert: bool) -> Lowered<Vec<String>> {
        let at = 2 + usize::from(is_insert);
        let (mut lanes, mut ty, mut first) = (self.values(inst.id(at))?, self.type_of(inst.id(at))?, 0);
        for index in inst.raw.words(at + 1) {
            let (_, start, member) = ty.member(index.into())?;
            (first, ty) = (first + start as usize, member);
        }
        let new = if is_insert { self.values(inst.id(2))? } else { Vec::new() };
        if is_insert && new.len() as u64 != ty.count || first + ty.count as usize > lanes.len() {
            return refuse("a composite whose parts do not fit it");
        }
        let old: Vec<String> = lanes.splice(first..first + ty.count as usize, new).collect();
        Ok(if is_insert { lanes } else { old })
    }

    /// Regroups the bits of one list of scalars as another.
    fn bitcast(&mut self, inst: Inst, results: &[Scalar]) -> Lowered<Vec<String>> {
        let source = self.typed(inst.id(2))?;
        let (Some(&(_, from)), Some(&to)) = (source.first(), results.first()) else {
            return refuse("an empty bitcast");
        };
        if source.len() as u32 * from.bits() != results.len() as u32 * to.bits() || [from, to].contains(&Scalar::Bool) {
            return refuse("a bitcast between types of different sizes");
        }
        let lanes = (0..results.len() as u32).map(|lane| {
            let start = lane * to.bits();
            let bits = |at: u32| from.to_bits(&source[(at / from.bits()) as usize].0);
            if from.bits() == to.bits() {
                return to.of_bits(&bits(start));
            }
            let pieces = (start..start + to.bits())
                .step_by(from.bits() as usize)
                .map(|at| format!("((u64({}) >> {}u) << {}u)", bits(at), at % from.bits(), at - start));
            to.of_bits(&narrowed(to, &pieces.collect::<Vec<_>>().join(" | ")))
        });
        Ok(lanes.collect())
    }
}
