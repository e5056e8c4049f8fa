//! Calls and parameters.

use super::Body;
use crate::place::Place;
use crate::shader::Context;
use crate::space::Space;
use crate::value::{Value, WgslScalar};
use crate::wgsl::{Expr, Name, Statement, Ty, call, perform};
use imgtool_images::model::assert_record;
use imgtool_scalar::constants::Constants;
use imgtool_scalar::emitter::Emitter;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_scalar::source::is_reporter;
use imgtool_spirv::{Id, Symbol, TypedId};

/// What a caller needs to know of a lowered function.
#[derive(Clone, Copy)]
pub(crate) struct Callee {
    pub number: usize,
    /// Whether the whole work-group has to call it together. A last parameter then says who takes part.
    pub is_collective: bool,
}

impl Callee {
    pub(crate) fn of(context: &Context, function: Symbol) -> Lowered<Callee> {
        context.callees.get(&function).copied().map_or_else(|| refuse("a call of a function without a body"), Ok)
    }
}

impl Body<'_, '_> {
    /// The parameters in WGSL, one for each scalar.
    pub(super) fn params(&mut self) -> Lowered<Vec<(Name, Ty)>> {
        let mut params = Vec::new();
        for &param in &self.function.params {
            if self.types.module.annotations(param.id).is_by_value {
                params.push((self.own_copy(param)?, Ty::U64));
                continue;
            }
            for (lane, scalar) in self.scalars(param.ty)?.into_iter().enumerate() {
                params.push((Name::Value { id: param.id, lane }, scalar.ty()));
            }
        }
        Ok(params)
    }

    /// A by-value parameter arrives as a pointer to the caller's struct, which must not be changed.
    /// Returns the name of that pointer.
    fn own_copy(&mut self, param: TypedId) -> Lowered<Name> {
        let layout = self.types.layout(self.types.pointee(param.ty)?)?;
        let (name, pointer) = self.builder.temporary(Scalar::LONG);
        let original = Place { space: Space::Generic, address: pointer.expr, align: layout.align };
        let own_layout = self.types.module.variable_layout(param.id, layout);
        let copy = Place::fixed(Space::Private, self.context.statics.reserved.private(own_layout));
        self.copy(&copy, &original, layout.size)?;
        self.assign(param, vec![copy.pointer()])?;
        Ok(name)
    }

    pub(super) fn call(&mut self, function: Id, arguments: &[Id], result: TypedId) -> Lowered<Vec<Value>> {
        let callee = match self.context.statics.resolve(self.symbol(function)) {
            Ok(defined) => Callee::of(self.context, defined)?,
            Err(_) if self.types.module.linkage(function).is_some_and(|import| is_reporter(&import.name)) => {
                return self.report_assert(arguments).map(|()| Vec::new());
            }
            Err(unresolved) => return Err(unresolved),
        };
        let mut scalars: Vec<Expr> = self.concatenated(arguments)?.into_iter().map(|value| value.expr).collect();
        if callee.is_collective {
            scalars.push(self.builder.is_here());
            self.builder.emit_together(Statement::Call(Name::Function(callee.number), scalars));
        } else {
            self.builder.emit(Statement::Call(Name::Function(callee.number), scalars));
        }

        let mut returned = Vec::new();
        for (lane, scalar) in self.scalars(result.ty)?.into_iter().enumerate() {
            returned.push(scalar.of(Expr::named(scalar.ty(), Name::Returned { function: callee.number, lane })));
        }
        Ok(returned)
    }

    /// Does what the device library would. The first work item to fail fills the record in.
    fn report_assert(&mut self, arguments: &[Id]) -> Lowered<()> {
        use assert_record::{EXPRESSION, FILE, FLAG, FUNCTION, LINE, SYMBOL};
        let (&[expression, file, line, function, ..], Some(record)) =
            (arguments, self.context.statics.global_address(SYMBOL))
        else {
            return refuse("this form of assert");
        };
        let field = |start: usize| Place::fixed(Space::Global, record).offset(start as u64);
        let mut fill = field(LINE.start).store(&self.single(line)?);
        for (text, place) in [(expression, EXPRESSION), (file, FILE), (function, FUNCTION)] {
            let room = Expr::u32(place.len() as u64 - 1);
            fill.push(perform("copy_text", [field(place.start).address, self.single(text)?.expr, room]));
        }
        let earlier_failures = call(Ty::U32, "fetch_add", [field(FLAG.start).address, Expr::u32(1)]);
        self.builder.emit(Statement::when(earlier_failures.equals(0), fill));
        Ok(())
    }
}
