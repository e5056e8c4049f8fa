//! The OpenCL.std instructions. WGSL's own functions are too loose for checking results, and have
//! no `f64` forms, so the transcendental ones are computed in `f64` by math.wgsl.

use super::arithmetic::{
    combine, convert_float, magnitude, narrowed, real, sign_bit, signed, stored, widened, wrapped,
};
use super::module::Inst;
use super::types::Scalar;
use super::{Lowered, Lowering, library, refuse};
use rspirv::spirv::OpenclStd100Op;

const DOUBLE: Scalar = Scalar::Float(64);

impl Lowering<'_, '_> {
    pub(super) fn extended(&mut self, inst: Inst) -> Lowered<Vec<String>> {
        let set = self.module.definition(inst.id(2))?.raw.string(1);
        let name = match OpenclStd100Op::from_u32(inst.word(3)) {
            _ if crate::spirv::is_debug_set(&set) => return Ok(Vec::new()),
            Some(known) if set == "OpenCL.std" => format!("{known:?}"),
            _ => return refuse(format_args!("the instruction set {set}")),
        };
        // The fast forms may be as exact as the others.
        let name = name.trim_start_matches("fast_").trim_start_matches("native_").trim_start_matches("half_");
        match name {
            "prefetch" => Ok(Vec::new()),
            "printf" => refuse("printf"),
            "length" | "distance" | "normalize" | "cross" => self.geometric(name, inst),
            "sincos" | "modf" | "frexp" => {
                let (first, second) = [("sin", "cos"), ("fraction", "trunc"), ("mantissa", "exponent")]
                    [["sincos", "modf", "frexp"].iter().position(|known| *known == name).unwrap_or(0)];
                let place = self.place(inst.id(5), inst, usize::MAX - 1)?;
                for ((offset, to), (value, from)) in
                    self.pointee(inst.id(5))?.scalars()?.into_iter().zip(self.typed(inst.id(4))?)
                {
                    let wide = format!("m_{second}({})", convert_float(from, DOUBLE, &value));
                    let result = self.temporary(if name == "frexp" {
                        format!("bitcast<u32>(i32({wide}))")
                    } else {
                        convert_float(DOUBLE, to, &wide)
                    });
                    self.emit(place.offset(offset).store(to, &result));
                }
                let lanes = self.typed(inst.id(4))?.into_iter();
                Ok(lanes
                    .map(|(value, scalar)| {
                        convert_float(DOUBLE, scalar, &format!("m_{first}({})", convert_float(scalar, DOUBLE, &value)))
                    })
                    .collect())
            }
            _ => self.float_function(name, inst, 4),
        }
    }

    /// The functions of whole vectors.
    fn geometric(&mut self, name: &str, inst: Inst) -> Lowered<Vec<String>> {
        let scalar = self.scalar_of(inst.id(1))?;
        let mut wide = |id| Ok(self.values(id)?.iter().map(|lane| convert_float(scalar, DOUBLE, lane)).collect());
        let operands = inst.ids(4).map(&mut wide).collect::<Lowered<Vec<Vec<String>>>>()?;
        let length =
            |lanes: &[String]| lanes.iter().fold(DOUBLE.literal(0), |sum, lane| format!("m_hypot({sum}, {lane})"));
        let results = match (name, &operands[..]) {
            ("length", [x]) => vec![length(x)],
            ("distance", [a, b]) => {
                vec![length(&a.iter().zip(b).map(|(a, b)| format!("({a} - {b})")).collect::<Vec<_>>())]
            }
            ("normalize", [x]) => {
                let length = self.temporary(length(x));
                self.emit(format_args!("if is_infinite({length}) {{ fail(HUGE_VECTOR); }}"));
                x.iter()
                    .map(|lane| format!("select(divide({lane}, {length}), {lane}, size_bits({length}) == 0lu)"))
                    .collect()
            }
            ("cross", [a, b]) if a.len() >= 3 && b.len() >= 3 => {
                let lanes =
                    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| format!("({} * {} - {} * {})", a[i], b[j], a[j], b[i]));
                lanes.into_iter().chain([DOUBLE.literal(0)]).take(a.len()).collect()
            }
            _ => return refuse(format_args!("this form of {name}")),
        };
        Ok(results.iter().map(|result| convert_float(DOUBLE, scalar, result)).collect())
    }

    /// Applies a function lane by lane to the operands from `first` on.
    pub(super) fn float_function(&mut self, name: &str, inst: Inst, first: usize) -> Lowered<Vec<String>> {
        if name.starts_with("vload") || name.starts_with("vstore") {
            return refuse(format_args!("the function {name}"));
        }
        let operands = inst.ids(first).map(|id| self.typed(id)).collect::<Lowered<Vec<_>>>()?;
        let results = self.scalars(inst.id(0))?;
        if operands.iter().any(|operand| operand.len() != results.len() && operand.len() != 1) {
            return refuse(format_args!("the function {name}"));
        }
        let lanes = results.into_iter().enumerate().map(|(lane, result)| {
            let typed: Vec<_> = operands.iter().map(|operand| &operand[lane % operand.len()]).collect();
            let values: Vec<&str> = typed.iter().map(|(value, _)| value.as_str()).collect();
            if let Some(exact) = exact(name, result, &values) {
                return exact;
            }
            if !matches!(result, Scalar::Float(_)) || !library::has(&format!("m_{name}")) {
                return refuse(format_args!("the function {name}"));
            }
            let widen = |(value, scalar): &&(String, Scalar)| match scalar {
                Scalar::Float(_) => convert_float(*scalar, DOUBLE, value),
                _ => format!("f64({})", signed(*scalar, value)),
            };
            Ok(convert_float(
                DOUBLE,
                result,
                &format!("m_{name}({})", typed.iter().map(widen).collect::<Vec<_>>().join(", ")),
            ))
        });
        lanes.collect()
    }
}

/// The functions that need no `f64`.
fn exact(name: &str, scalar: Scalar, values: &[&str]) -> Option<Lowered<String>> {
    let is_signed = name.starts_with("s_");
    let order = match name {
        _ if name.starts_with('f') => 'F',
        _ if is_signed => 'S',
        _ => 'U',
    };
    let ordered = |which: &str, a: &str, b: &str| combine(&format!("{order}{which}"), scalar, a, b);
    let integer = Scalar::Int(scalar.bits());
    Some(match (name, values) {
        ("s_min" | "u_min" | "fmin" | "fmin_common", [a, b]) => ordered("Min", a, b),
        ("s_max" | "u_max" | "fmax" | "fmax_common", [a, b]) => ordered("Max", a, b),
        ("s_clamp" | "u_clamp" | "fclamp", [x, low, high]) => {
            ordered("Max", x, low).and_then(|raised| ordered("Min", &raised, high))
        }
        ("s_abs_diff" | "u_abs_diff", [a, b]) => {
            ordered("Max", a, b).and_then(|high| combine("ISub", scalar, &high, &ordered("Min", a, b)?))
        }
        ("s_abs", [x]) => ordered("Max", x, &wrapped(scalar, &format!("~{x} + {}", scalar.literal(1)))),
        ("s_add_sat" | "u_add_sat" | "s_sub_sat" | "u_sub_sat", [a, b]) => {
            saturating(scalar, is_signed, name.contains("add"), a, b)
        }
        ("nextafter", [x, toward]) => next_after(scalar, x, toward),
        ("u_abs", [x]) => Ok((*x).to_owned()),
        ("s_mul24" | "u_mul24", [a, b]) => combine("IMul", scalar, a, b),
        ("s_mad24" | "u_mad24", [a, b, c]) => Ok(format!("({a} * {b} + {c})")),
        ("u_mul_hi", [a, b]) if scalar.bits() == 64 => Ok(format!("high_product({a}, {b})")),
        ("s_mul_hi" | "u_mul_hi", [a, b]) if scalar.bits() < 64 => Ok(narrowed(
            scalar,
            &format!("({} * {}) >> {}u", widened(scalar, a, is_signed), widened(scalar, b, is_signed), scalar.bits()),
        )),
        ("s_mul_hi", [a, b]) => Ok(format!("(high_product({a}, {b}) - ({a} >> 63u) * {b} - ({b} >> 63u) * {a})")),
        ("s_hadd" | "u_hadd" | "s_rhadd" | "u_rhadd", [a, b]) => {
            let shift = if is_signed { "ShiftRightArithmetic" } else { "ShiftRightLogical" };
            let (common, sign) = if name.ends_with("rhadd") { ('|', '-') } else { ('&', '+') };
            let half = combine(shift, scalar, &format!("({a} ^ {b})"), "1u");
            half.map(|half| wrapped(scalar, &format!("({a} {common} {b}) {sign} {half}")))
        }
        ("bitselect", [a, b, mask]) => {
            let [a, b, mask] = [a, b, mask].map(|value| scalar.to_bits(value));
            Ok(scalar.of_bits(&format!("(({a} & ~{mask}) | ({b} & {mask}))")))
        }
        ("popcount", [x]) => Ok(narrowed(scalar, &format!("count_ones(u64({x}))"))),
        ("clz", [x]) => Ok(narrowed(scalar, &format!("leading_zeros(u64({x})) - {}lu", 64 - scalar.bits()))),
        ("ctz", [x]) => Ok(narrowed(
            scalar,
            &format!("count_ones(u64({}))", wrapped(scalar, &format!("~{x} & ({x} - {})", scalar.literal(1)))),
        )),
        ("rotate", [x, by]) => {
            let (left, mask) = (format!("low(u64({by}))"), scalar.bits() - 1);
            Ok(wrapped(scalar, &format!("({x} << ({left} & {mask}u)) | ({x} >> ((0u - {left}) & {mask}u))")))
        }
        ("fabs", [x]) => Ok(scalar.of_bits(&magnitude(scalar, x).0)),
        ("copysign", [x, sign]) => Ok(scalar.of_bits(&format!(
            "({} | ({} & {}))",
            magnitude(scalar, x).0,
            scalar.to_bits(sign),
            sign_bit(scalar)
        ))),
        ("nan", [_]) => Ok(scalar.of_bits(&integer.literal(u64::MAX >> (65 - scalar.bits())))),
        ("divide", [a, b]) => combine("FDiv", scalar, a, b),
        ("mad", [a, b, c]) => {
            Ok(stored(scalar, &format!("{} * {} + {}", real(scalar, a), real(scalar, b), real(scalar, c))))
        }
        ("floor" | "ceil" | "trunc", [x]) if scalar != DOUBLE => {
            Ok(stored(scalar, &format!("{name}({})", real(scalar, x))))
        }
        _ => return None,
    })
}

/// A result has wrapped if it lies on the wrong side of `a`.
fn saturating(scalar: Scalar, is_signed: bool, is_sum: bool, a: &str, b: &str) -> Lowered<String> {
    let less = |x: &str, y: &str| combine(if is_signed { "SLessThan" } else { "ULessThan" }, scalar, x, y);
    let result = combine(if is_sum { "IAdd" } else { "ISub" }, scalar, a, b)?;
    let lowest = if is_signed { 1 << (scalar.bits() - 1) } else { 0u64 };
    let (bottom, top) = (scalar.literal(lowest), scalar.literal(!lowest));
    let upwards = format!("select({result}, {top}, {})", less(&result, a)?);
    let downwards = format!("select({result}, {bottom}, {})", less(a, &result)?);
    Ok(format!("select({upwards}, {downwards}, {} == {is_sum})", less(b, &scalar.literal(0))?))
}

/// Floats of one sign are ordered as their bits are, denormals too.
fn next_after(scalar: Scalar, x: &str, toward: &str) -> Lowered<String> {
    let [zero, one, nan] = [0, 1, u64::MAX].map(|bits| Scalar::Int(scalar.bits()).literal(bits));
    let [(size, _), (goal_size, _)] = [x, toward].map(|value| magnitude(scalar, value));
    let (bits, goal, sign) = (scalar.to_bits(x), scalar.to_bits(toward), sign_bit(scalar));
    let grows = format!("((({bits} ^ {goal}) & {sign}) == {zero}) & ({goal_size} > {size})");
    let next = format!("select({bits} - {one}, {bits} + {one}, {grows})");
    let next = format!("select({next}, ({goal} & {sign}) | {one}, {size} == {zero})");
    let next = format!("select({next}, {goal}, ({bits} == {goal}) | (({size} | {goal_size}) == {zero}))");
    Ok(scalar.of_bits(&format!("select({next}, {nan}, {})", combine("Unordered", scalar, x, toward)?)))
}
