//! Access chains, as sums of byte offsets.

use crate::emitter::Emitter;
use crate::refusal::{Lowered, refuse};
use imgtool_spirv::{Id, Shape, TypeId};

/// The distance from `base` to `base[element].indexes…`: `constant`, plus each of the `terms`.
pub struct AccessChain {
    pub constant: u64,
    pub terms: Vec<Term>,
    /// The type that the chain leads to.
    pub pointee: TypeId,
}

/// A signed index that is only known at run time, times the size of the elements that it counts.
pub struct Term {
    pub index: Id,
    pub stride: u64,
}

impl AccessChain {
    pub fn new(emitter: &mut impl Emitter, base: Id, element: Option<Id>, indexes: &[Id]) -> Lowered<AccessChain> {
        let mut chain = AccessChain { constant: 0, terms: Vec::new(), pointee: emitter.pointee(base)? };
        if let Some(element) = element {
            chain.add_elements(emitter, element)?;
        }
        for &index in indexes {
            if let Shape::Struct(_) = emitter.types().module[chain.pointee].shape {
                let Some(index) = emitter.signed_constant(index)? else {
                    return refuse("a struct member that is not constant");
                };
                let member = emitter.types().member(chain.pointee, index)?;
                chain.constant = chain.constant.wrapping_add(member.offset);
                chain.pointee = member.ty;
            } else {
                chain.pointee = emitter.types().member(chain.pointee, 0)?.ty;
                chain.add_elements(emitter, index)?;
            }
        }
        Ok(chain)
    }

    /// Advances by `index` values of the current pointee.
    fn add_elements(&mut self, emitter: &mut impl Emitter, index: Id) -> Lowered<()> {
        let stride = emitter.types().layout(self.pointee)?.size;
        match emitter.signed_constant(index)? {
            Some(count) => self.constant = self.constant.wrapping_add(count.wrapping_mul(stride)),
            None => self.terms.push(Term { index, stride }),
        }
        Ok(())
    }
}
