//! Parameters and calls, also of the functions that a driver would supply.

use super::body::{Body, Lanes};
use crate::address::{ObjectId, Region};
use crate::code::{Call, Content, Opcode, Transfer};
use crate::math::{Conversion, Number, Rounding};
use crate::word::Width;
use imgtool_scalar::constants::Constants;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::source::is_reporter;
use imgtool_spirv::{Id, Typed};
use rspirv::spirv::OpenclStd100Op as Cl;

/// The intrinsics of LLVM that DPC++ leaves in its SPIR-V, each with a suffix for its type.
const INTRINSICS: [(&str, Cl); 4] = [
    ("llvm.usub.sat.", Cl::u_sub_sat),
    ("llvm.ssub.sat.", Cl::s_sub_sat),
    ("llvm.uadd.sat.", Cl::u_add_sat),
    ("llvm.sadd.sat.", Cl::s_add_sat),
];
const SINGLE: (Number, Width) = (Number::Float, Width::WORD);
const BRAIN_FLOAT: (Number, Width) = (Number::BrainFloat, Width::HALF);
pub(crate) const TO_BRAIN_FLOAT: Conversion = Conversion { from: SINGLE, to: BRAIN_FLOAT, rounding: Rounding::Nearest };
pub(crate) const FROM_BRAIN_FLOAT: Conversion =
    Conversion { from: BRAIN_FLOAT, to: SINGLE, rounding: Rounding::Nearest };

impl Body<'_, '_> {
    /// The registers in which the function gets each parameter.
    pub(super) fn params(&mut self) -> Lowered<Vec<Lanes>> {
        let mut params = Vec::new();
        for &param in &self.function.params {
            let passed = self.variables(param.ty)?;
            let is_by_value = self.types.module.annotations(param.id).is_by_value;
            let value = if is_by_value { self.own_copy(param, &passed)? } else { passed.clone() };
            self.values.insert(param.id, value);
            params.push(passed);
        }
        Ok(params)
    }

    /// A by-value parameter arrives as a pointer to the caller's struct, which must not be changed.
    fn own_copy(&mut self, param: Typed, passed: &Lanes) -> Lowered<Lanes> {
        let variable = self.private_variable(param)?;
        let copy = self.code.constant(variable.address());
        let size = self.code.constant(self.code.kernel.privates[variable.index()].size);
        self.code
            .perform(Opcode::Copy { to_align: 0, from_align: 0, content: Content::Value }, &[copy, passed[0], size]);
        Ok(vec![copy])
    }

    pub(super) fn call(&mut self, function: Id, arguments: &[Id], result: Typed) -> Lowered<Lanes> {
        let name = self.code.function_name(self.beside(function));
        self.types.work.spend(name.len() as u64 / 256)?;
        if let (true, &[condition, file, line, ..]) = (is_reporter(&name), arguments) {
            let operands = [self.single(condition)?, self.single(file)?, self.single(line)?];
            self.code.perform(Opcode::FailAssert, &operands);
            return Ok(Vec::new());
        }
        let callee = match self.code.resolve(self.beside(function)) {
            Ok(defined) => defined,
            Err(unresolved) => return self.supplied(&name, arguments, result)?.ok_or(unresolved),
        };
        let Some(&function) = self.code.functions.get(&callee) else {
            return refuse("a call of a function without a body");
        };
        let arguments = self.all_lanes(arguments)?;
        let returned = self.enter(function, &arguments)?;
        Ok(returned.iter().map(|&lane| self.code.compute(Opcode::Move, &[lane])).collect())
    }

    fn all_lanes(&mut self, values: &[Id]) -> Lowered<Lanes> {
        let mut lanes = Vec::new();
        for &value in values {
            lanes.extend(self.lanes(value)?);
        }
        Ok(lanes)
    }

    /// Returns the registers in which the callee leaves its result.
    fn enter(&mut self, function: usize, arguments: &Lanes) -> Lowered<Lanes> {
        self.move_all(&self.code.kernel.functions[function].params.concat(), arguments)?;
        // Its sites are known once the caller is whole.
        let call = Call { instruction: self.code.next_instruction(), function, first_site: 0, shift: 0 };
        self.code.perform(Opcode::Call(self.code.kernel.calls.len() as u32), &[]);
        self.code.kernel.calls.push(call);
        Ok(self.code.kernel.functions[function].results.clone())
    }

    /// Becomes a choice among the functions whose address is taken, and which have as many parameters and results.
    pub(crate) fn call_pointer(&mut self, pointer: Id, arguments: &[Id], result: Typed) -> Lowered<Lanes> {
        let (pointer, arguments) = (self.single(pointer)?, self.all_lanes(arguments)?);
        let results = self.variables(result.ty)?;
        let done = self.code.label();
        for index in 0..self.code.statics.functions.len() {
            self.types.work.spend(4)?;
            let Some(&function) = self.code.functions.get(&self.code.statics.functions[index]) else { continue };
            let callee = &self.code.kernel.functions[function];
            if callee.params.iter().flatten().count() != arguments.len() || callee.results.len() != results.len() {
                continue;
            }
            let next = self.code.label();
            let address = self.code.constant(ObjectId::new(Region::Function, index).address());
            let is_meant = self.code.compute(Opcode::Equal(Width::LONG), &[pointer, address]);
            self.code.perform(Opcode::JumpUnless(next.0), &[is_meant]);
            let returned = self.enter(function, &arguments)?;
            self.move_all(&results, &returned)?;
            self.code.perform(Opcode::Jump(done.0), &[]);
            self.code.place(next);
        }
        self.code.perform(Opcode::BadCall, &[pointer]);
        self.code.place(done);
        Ok(results)
    }

    /// A function that no module defines. `None` if it is not known here either.
    fn supplied(&mut self, name: &str, arguments: &[Id], result: Typed) -> Lowered<Option<Lanes>> {
        if let Some(&(_, function)) = INTRINSICS.iter().find(|(prefix, _)| name.starts_with(prefix)) {
            return self.open_cl(function, arguments, result).map(Some);
        }
        let (conversion, reference) = match (name, arguments) {
            ("__devicelib_ConvertFToBF16INTEL", &[reference]) => (TO_BRAIN_FLOAT, reference),
            ("__devicelib_ConvertBF16ToFINTEL", &[reference]) => (FROM_BRAIN_FLOAT, reference),
            _ => return Ok(None),
        };
        let pointer = self.single(reference)?;
        let transfer = Transfer { offset: 0, size: conversion.from.1.bytes(), align: 0 };
        let value = self.code.compute(Opcode::Load(transfer), &[pointer]);
        Ok(Some(vec![self.code.compute(Opcode::Convert(conversion), &[value])]))
    }
}
