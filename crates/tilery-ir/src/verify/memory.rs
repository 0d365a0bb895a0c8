//! Rules of the `memref` dialect.

use super::{Check, Verifier};
use crate::ops::{
    GlobalOperation, MemRefDialectOperation as MemRef, ReinterpretCastOperation,
    StridedMetadataOperation, SubViewOperation,
};
use crate::{Extent, MemRefType, Mixed, Module, Operation, Type, Value};

impl Verifier<'_> {
    pub(super) fn memref(&self, op: MemRef) -> Check {
        let module = self.module;
        match op {
            MemRef::Alloc(_) => module.allocation(op.as_operation()),
            MemRef::Alloca(op) => {
                require!(self.depth > 0, "must stand inside a function");
                module.allocation(&op)
            }
            MemRef::Dealloc(op) => module.any_memref_of(op.memref()).map(drop),
            MemRef::AlignedPointer(op) => module.any_memref_of(op.source()).map(drop),
            MemRef::Dim(op) => {
                let memref = module.any_memref_of(op.source())?;
                require!(memref.is_unranked || memref.rank() > 0, "needs a memref with axes");
                module.expect("the axis", op.axis(), Type::INDEX)
            }
            MemRef::Load(op) => module.access(op.base(), op.indices(), op.alignment()).map(drop),
            MemRef::Store(op) => {
                let cell = module.access(op.base(), op.indices(), op.alignment())?.cell();
                module.expect("the stored value", op.value(), cell)
            }
            MemRef::Prefetch(op) => {
                require!((0..=3).contains(&op.locality()), "needs a locality from 0 to 3");
                module.access(op.base(), op.indices(), None).map(drop)
            }
            MemRef::Copy(op) => {
                let (from, to) =
                    (module.any_memref_of(op.source())?, module.any_memref_of(op.target())?);
                require!(may_hold_same_cells(from, to), "cannot copy {from} to {to}");
                Ok(())
            }
            MemRef::Cast(op) => {
                let (from, to) =
                    (module.any_memref_of(op.source())?, module.any_memref_of(op.results[0])?);
                require!(may_be_same_view(from, to), "cannot convert {from} to {to}");
                Ok(())
            }
            MemRef::SubView(op) => module.subview(op),
            MemRef::ReinterpretCast(op) => module.reinterpret_cast(op),
            MemRef::StridedMetadata(op) => module.strided_metadata(op),
            MemRef::Global(op) => module.global(op),
            MemRef::GetGlobal(op) => {
                let global = self.symbols.get(op.symbol().as_str());
                let global = global.and_then(|&global| GlobalOperation::try_from(global).ok());
                let global = global.ok_or_else(|| format!("finds no global `@{}`", op.symbol()))?;
                module.expect("its result", op.results[0], global.memref_type())
            }
        }
    }
}

impl Module {
    /// `memref.alloc` and `memref.alloca` have the same fields.
    fn allocation(&self, op: &Operation) -> Check {
        let memref = self.ranked_memref_of(op.results[0])?;
        let unknown = |extents: &[Extent]| extents.iter().filter(|extent| extent.is_none()).count();
        let symbols = match &memref.layout {
            Some(layout) => unknown(&layout.strides) + unknown(&[layout.offset]),
            None => memref.map.map_or(0, |map| map.symbols()),
        };
        self.expect_indices("dynamic sizes", op.field(0), unknown(&memref.sizes))?;
        self.expect_indices("symbols", op.field(1), symbols)?;
        power_of_two(op.field(2))
    }

    pub(super) fn access(
        &self,
        base: Value,
        indices: &[Value],
        alignment: Option<i64>,
    ) -> Check<&MemRefType> {
        let memref = self.ranked_memref_of(base)?;
        self.expect_indices("indices", indices, memref.rank())?;
        power_of_two(alignment)?;
        Ok(memref)
    }

    fn subview(&self, op: SubViewOperation) -> Check {
        let (source, found) =
            (self.strided_memref_of(op.source())?, self.strided_memref_of(op.results[0])?);
        self.view_bounds(&op, [source.rank(); 3])?;
        for axis in 0..source.rank() {
            let [offset, size, step] =
                [op.offsets(), op.sizes(), op.steps()].map(|all| all[axis].extent());
            let (Some(offset), Some(end)) = (offset, source.sizes[axis]) else { continue };
            let span =
                size.zip(step).map_or(0, |(size, step)| i128::from(size - 1) * i128::from(step));
            require!(
                offset < end && i128::from(offset) + span < end.into(),
                "runs past the end of axis {axis}"
            );
        }
        let full = op.unreduced_type(source);
        require!(
            full.axes_kept_in(found).is_some(),
            "gives {full} less any unit axes, not {found}"
        );
        Ok(())
    }

    /// The offsets, sizes and strides of a view, which come after its source.
    fn view_bounds(&self, op: &Operation, counts: [usize; 3]) -> Check {
        let lists: [&[Mixed]; 3] = [1, 2, 3].map(|position| op.field(position));
        let [offsets, sizes, _] = counts;
        require!(
            lists.map(<[_]>::len) == counts,
            "needs {offsets} offsets, and {sizes} sizes and strides"
        );
        let mut known = lists[..2].iter().copied().flatten().filter_map(|bound| bound.extent());
        require!(known.all(|bound| bound >= 0), "cannot have a negative offset or size");
        op.operands().skip(1).try_for_each(|bound| self.expect("each bound", bound, Type::INDEX))
    }

    fn reinterpret_cast(&self, op: ReinterpretCastOperation) -> Check {
        let (from, to) = (self.any_memref_of(op.source())?, self.strided_memref_of(op.results[0])?);
        require!(
            from.cell() == to.cell() && from.memory_space == to.memory_space,
            "cannot convert {from} to {to}"
        );
        self.view_bounds(&op, [1, to.rank(), to.rank()])?;
        let agrees = |stated: Extent, given: Mixed| stated.is_none() || stated == given.extent();
        let axis_agrees = |axis| {
            agrees(to.sizes[axis], op.sizes()[axis]) && agrees(to.stride(axis), op.strides()[axis])
        };
        let fits = agrees(to.offset(), op.offsets()[0]) && (0..to.rank()).all(axis_agrees);
        require!(fits, "has an offset, a size or a stride that is not that of {to}");
        Ok(())
    }

    fn strided_metadata(&self, op: StridedMetadataOperation) -> Check {
        let source = self.strided_memref_of(op.source())?;
        let (&buffer, numbers) = op.results.split_first().ok_or("needs results")?;
        let expected = source.base_buffer();
        require!(
            self.memref_of(buffer) == Some(&expected),
            "needs its first result to be {expected}"
        );
        self.expect_indices("further results", numbers, 1 + 2 * source.rank())
    }

    fn global(&self, op: GlobalOperation) -> Check {
        let memref = if let Type::MemRef(id) = op.memref_type() { Some(&self[id]) } else { None };
        let memref = memref.filter(|memref| !memref.is_unranked && !memref.sizes.contains(&None));
        let memref = memref.ok_or("needs a memref whose sizes are all known")?;
        let cells =
            memref.sizes.iter().flatten().fold(1usize, |n, &size| n.saturating_mul(size as usize));
        let fits =
            op.initial_value().is_none_or(|it| it.0.is_empty() || it.fits(memref.element, cells));
        require!(fits, "has an initial value that does not fit {memref}");
        power_of_two(op.alignment())
    }

    fn strided_memref_of(&self, value: Value) -> Check<&MemRefType> {
        let memref = self.ranked_memref_of(value)?;
        require!(memref.is_strided(), "needs a strided memref, not {memref}");
        Ok(memref)
    }
}

fn power_of_two(alignment: Option<i64>) -> Check {
    let alignment = alignment.unwrap_or(1);
    require!(
        alignment > 0 && alignment.count_ones() == 1,
        "needs an alignment that is a power of two"
    );
    Ok(())
}

fn may_agree(a: Extent, b: Extent) -> bool {
    a.is_none() || b.is_none() || a == b
}

fn may_hold_same_cells(a: &MemRefType, b: &MemRefType) -> bool {
    let sizes_agree =
        a.rank() == b.rank() && a.sizes.iter().zip(&b.sizes).all(|(&a, &b)| may_agree(a, b));
    a.cell() == b.cell() && (a.is_unranked || b.is_unranked || sizes_agree)
}

fn may_be_same_view(a: &MemRefType, b: &MemRefType) -> bool {
    let strides_agree = || {
        let axis_agrees = |axis| may_agree(a.stride(axis), b.stride(axis));
        a.is_strided()
            && b.is_strided()
            && may_agree(a.offset(), b.offset())
            && (0..a.rank()).all(axis_agrees)
    };
    may_hold_same_cells(a, b)
        && a.memory_space == b.memory_space
        && match (a.is_unranked, b.is_unranked) {
            (false, false) => (&a.layout, a.map) == (&b.layout, b.map) || strides_agree(),
            (a, b) => a != b,
        }
}
