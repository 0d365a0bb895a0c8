//! Rules of the `memref` dialect. Each gives the result's type, if there is a result.

use super::{Check, Verifier};
use crate::ops::{MemRefDialectOperation as MemRef, SubViewOperation};
use crate::{Extent, MemRefType, Type, Value};

impl Verifier<'_> {
    pub(super) fn memref(&self, op: MemRef) -> Check<Option<Type>> {
        match op {
            MemRef::Alloc(op) => {
                let result = self.only_result(&op)?;
                let memref = self.memref_of(result)?;
                require!(memref.layout.is_none(), "only dense memrefs can be allocated");
                let dynamic = memref.sizes.iter().filter(|size| size.is_none()).count();
                self.expect_indices("dynamic sizes", op.dynamic_sizes(), dynamic)?;
                Ok(Some(self.ty(result)))
            }
            MemRef::Dealloc(op) => self.memref_of(op.memref()).map(|_| None),
            MemRef::Dim(op) => {
                require!(self.memref_of(op.source())?.rank() > 0, "the memref has no axes");
                self.expect("the axis", op.axis(), Type::INDEX)?;
                Ok(Some(Type::INDEX))
            }
            MemRef::Load(op) => Ok(Some(self.access(op.base(), op.indices())?.element.into())),
            MemRef::Store(op) => {
                let element = self.access(op.base(), op.indices())?.element;
                self.expect("the stored value", op.value(), element.into()).map(|()| None)
            }
            MemRef::Prefetch(op) => {
                require!((0..=3).contains(&op.locality()), "locality must be from 0 to 3");
                self.access(op.base(), op.indices()).map(|_| None)
            }
            MemRef::Cast(op) => {
                let result = self.only_result(&op)?;
                let (from, to) = (self.memref_of(op.source())?, self.memref_of(result)?);
                require!(are_compatible(from, to), "it cannot convert {from} to {to}");
                Ok(Some(self.ty(result)))
            }
            MemRef::SubView(op) => self.subview(op).map(Some),
            _ => Err("it is not supported".to_owned()),
        }
    }

    fn subview(&self, op: SubViewOperation) -> Check<Type> {
        let (source, result) = (self.memref_of(op.source())?, self.only_result(&op)?);
        let counts = [op.offsets(), op.sizes(), op.steps()].map(<[_]>::len);
        require!(counts == [source.rank(); 3], "it needs an offset, size and step for each axis");
        op.operands()
            .skip(1)
            .try_for_each(|bound| self.expect("each bound", bound, Type::INDEX))?;
        let (full, found) = (op.unreduced_type(source), self.memref_of(result)?);
        require!(full.axes_kept_in(found).is_some(), "{found} is not {full} less unit axes");
        Ok(self.ty(result))
    }

    pub(super) fn access(&self, base: Value, indices: &[Value]) -> Check<&MemRefType> {
        let memref = self.memref_of(base)?;
        self.expect_indices("indices", indices, memref.rank())?;
        Ok(memref)
    }

    fn memref_of(&self, value: Value) -> Check<&MemRefType> {
        let complain = || format!("it needs a memref, not {}", self.text(self.ty(value)));
        self.module.memref_of(value).ok_or_else(complain)
    }
}

fn are_compatible(a: &MemRefType, b: &MemRefType) -> bool {
    let agree = |a: Extent, b: Extent| a.is_none() || b.is_none() || a == b;
    let axis_agrees =
        |axis| agree(a.stride(axis), b.stride(axis)) && agree(a.sizes[axis], b.sizes[axis]);
    a.element == b.element
        && a.rank() == b.rank()
        && agree(a.offset(), b.offset())
        && (0..a.rank()).all(axis_agrees)
}
