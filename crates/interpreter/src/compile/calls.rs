//! Parameters and calls, also of the functions that a driver would supply.

use super::body::{Body, Lanes};
use crate::address::{ObjectId, Region};
use crate::code::{Call, Content, Opcode, Transfer};
use crate::math::{Conversion, Number, Rounding};
use crate::word::Width;
use imgtool_scalar::constants::Constants;
use imgtool_scalar::emitter::Emitter;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::source::is_reporter;
use imgtool_spirv::{Id, TypedId};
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
            self.defined.insert(param.id, value);
            params.push(passed);
        }
        Ok(params)
    }

    /// A by-value parameter arrives as a pointer to the caller's struct, which must not be changed.
    fn own_copy(&mut self, param: TypedId, passed: &Lanes) -> Lowered<Lanes> {
        let variable = self.private_variable(param)?;
        let copy = self.compiler.constant(variable.address());
        let size = self.compiler.constant(self.compiler.kernel.privates[variable.index()].size);
        self.compiler
            .perform(Opcode::Copy { to_align: 0, from_align: 0, content: Content::Value }, &[copy, passed[0], size]);
        Ok(vec![copy])
    }

    pub(super) fn call(&mut self, function: Id, arguments: &[Id], result: TypedId) -> Lowered<Lanes> {
        let name = self.compiler.function_name(self.symbol(function));
        self.types.work.spend(name.len() as u64 / 256)?;
        if let (true, &[condition, file, line, ..]) = (is_reporter(&name), arguments) {
            let operands = [self.single(condition)?, self.single(file)?, self.single(line)?];
            self.compiler.perform(Opcode::FailAssert, &operands);
            return Ok(Vec::new());
        }
        let callee = match self.compiler.resolve(self.symbol(function)) {
            Ok(defined) => defined,
            Err(unresolved) => return self.supplied(&name, arguments, result)?.ok_or(unresolved),
        };
        let Some(&function) = self.compiler.functions.get(&callee) else {
            return refuse("a call of a function without a body");
        };
        let arguments = self.concatenated(arguments)?;
        let returned = self.enter(function, &arguments)?;
        Ok(returned.iter().map(|&lane| self.compiler.compute(Opcode::Move, &[lane])).collect())
    }

    /// Returns the registers in which the callee leaves its result.
    fn enter(&mut self, function: usize, arguments: &Lanes) -> Lowered<Lanes> {
        self.move_all(&self.compiler.kernel.functions[function].params.concat(), arguments)?;
        // The sites are filled in once the caller is compiled.
        let call = Call { instruction: self.compiler.next_instruction(), function, first_site: 0, shift: 0 };
        self.compiler.perform(Opcode::Call(self.compiler.kernel.calls.len() as u32), &[]);
        self.compiler.kernel.calls.push(call);
        Ok(self.compiler.kernel.functions[function].results.clone())
    }

    /// An indirect call compares the pointer with each function whose address is taken and whose signature has the
    /// right numbers of scalars.
    pub(crate) fn call_pointer(&mut self, pointer: Id, arguments: &[Id], result: TypedId) -> Lowered<Lanes> {
        let (pointer, arguments) = (self.single(pointer)?, self.concatenated(arguments)?);
        let results = self.variables(result.ty)?;
        let done = self.compiler.label();
        for index in 0..self.compiler.statics.functions.len() {
            self.types.work.spend(4)?;
            let Some(&function) = self.compiler.functions.get(&self.compiler.statics.functions[index]) else {
                continue;
            };
            let callee = &self.compiler.kernel.functions[function];
            if callee.params.iter().flatten().count() != arguments.len() || callee.results.len() != results.len() {
                continue;
            }
            let next = self.compiler.label();
            let address = self.compiler.constant(ObjectId::new(Region::Function, index).address());
            let is_meant = self.compiler.compute(Opcode::Equal(Width::LONG), &[pointer, address]);
            self.compiler.perform(Opcode::JumpUnless(next.0), &[is_meant]);
            let returned = self.enter(function, &arguments)?;
            self.move_all(&results, &returned)?;
            self.compiler.perform(Opcode::Jump(done.0), &[]);
            self.compiler.place(next);
        }
        self.compiler.perform(Opcode::BadCall, &[pointer]);
        self.compiler.place(done);
        Ok(results)
    }

    /// A function that no module defines. `None` if it is not known here either.
    fn supplied(&mut self, name: &str, arguments: &[Id], result: TypedId) -> Lowered<Option<Lanes>> {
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
        let value = self.compiler.compute(Opcode::Load(transfer), &[pointer]);
        Ok(Some(vec![self.compiler.compute(Opcode::Convert(conversion), &[value])]))
    }
}
