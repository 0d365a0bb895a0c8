//! The checks of [`Bounds::Checked`]. Each memref goes with the addresses of its allocation.

use std::collections::HashSet;

use super::values::{Buffer, Lane, piece_type};
use super::{Bounds, Lowerer};
use crate::ops::OpKind;
use crate::{Builder, IntPredicate, OperationError, Region, Scalar, Type, Value};

const OUTSIDE: &str = "the access is out of bounds";

/// Where a memref lies, in bytes.
#[derive(Clone)]
pub(super) struct Extent {
    /// The address of the allocation, and its length.
    pub allocation: [Value; 2],
    address: Value,
    strides: Vec<Value>,
}

impl Lowerer<'_> {
    pub(super) fn view_buffer(&mut self, memref: Value, allocation: Option<[Value; 2]>) -> Buffer {
        let extent = allocation.map(|allocation| {
            let (address, strides, _) = self.layout(memref);
            Extent { allocation, address, strides }
        });
        Buffer { memref, extent }
    }

    /// For a memref that spans its allocation.
    pub(super) fn whole_buffer(&mut self, memref: Value) -> Buffer {
        if self.bounds == Bounds::Trusted {
            return Buffer { memref, extent: None };
        }
        let (address, strides, cell_bytes) = self.layout(memref);
        let (sizes, b) = (self.sizes(memref), &mut self.b);
        let (zero, mut low, mut length) = (b.index(0), address, b.index(cell_bytes));
        let mut has_cells = b.bool(true);
        for (size, &stride) in sizes.into_iter().zip(&strides) {
            let (last, is_positive) =
                (b.add_const(size, -1), b.cmpi(IntPredicate::Sgt, size, zero));
            let reach = b.muli(last, stride);
            let (back, forward) = (b.minsi(reach, zero), b.maxsi(reach, zero));
            let span = b.subi(forward, back);
            (low, length) = (b.addi(low, back), b.addi(length, span));
            has_cells = b.andi(has_cells, is_positive);
        }
        let allocation = [low, b.select(has_cells, length, zero)];
        Buffer { memref, extent: Some(Extent { allocation, address, strides }) }
    }

    /// The address of the first cell, the strides, and the size of a cell.
    fn layout(&mut self, memref: Value) -> (Value, Vec<Value>, i64) {
        let ty = self.b.module().memref_of(memref).expect("it is a memref").clone();
        let (mut types, bytes) = (vec![Type::INDEX; 2 + 2 * ty.rank()], ty.element.bytes().into());
        types[0] = self.b.memref_type(ty.base_buffer());
        let metadata = push!(self, StridedMetadataOperation { source: memref }, &types);
        let strides =
            metadata[2 + ty.rank()..].iter().map(|&it| self.b.mul_const(it, bytes)).collect();
        (self.b.address(memref), strides, bytes)
    }

    pub(super) fn check(&mut self, message: &str, condition: impl FnOnce(&mut Builder) -> Value) {
        let Some(operation) = self.current.filter(|_| self.bounds == Bounds::Checked) else {
            return;
        };
        let holds = condition(&mut self.b);
        if self.b.as_int(holds).is_none_or(|known| known == 0) {
            self.b.assert(holds, &OperationError::new(self.source, operation, message).to_string());
        }
    }

    pub(super) fn check_step(&mut self, [lower, upper, step]: [Value; 3]) {
        self.check("the step is not positive", |b| {
            let (zero, is_empty) = (b.index(0), b.cmpi(IntPredicate::Sge, lower, upper));
            let is_positive = b.cmpi(IntPredicate::Sgt, step, zero);
            b.ori(is_empty, is_positive)
        });
    }

    pub(super) fn check_cell(&mut self, buffer: &Buffer, indices: &[Value]) {
        for (axis, &index) in indices.iter().enumerate() {
            self.check(OUTSIDE, |b| {
                let size = b.dim(buffer.memref, axis);
                b.cmpi(IntPredicate::Ult, index, size)
            });
        }
        self.check_row(buffer, indices, (0, 1), None);
    }

    pub(super) fn check_row(
        &mut self,
        buffer: &Buffer,
        start: &[Value],
        (axis, cells): (usize, usize),
        mask: Option<&[Lane]>,
    ) {
        let Some(Extent { allocation: [low, length], address, strides }) = &buffer.extent else {
            return;
        };
        let mut first = self.b.subi(*address, *low);
        for (&index, &stride) in start.iter().zip(strides) {
            let bytes = self.b.muli(index, stride);
            first = self.b.addi(first, bytes);
        }
        let stride = strides.get(axis).copied().unwrap_or(first);
        let Some(mask) = mask else {
            let reach = self.b.mul_const(stride, cells as i64 - 1);
            let last = self.b.addi(first, reach);
            let furthest = if cells == 1 { first } else { self.b.maxui(first, last) };
            return self.check(OUTSIDE, |b| b.cmpi(IntPredicate::Ult, furthest, *length));
        };
        let [first, stride, length] = [first, stride, *length]
            .map(|it| self.piece(Scalar::Index, &vec![Lane::Scalar(it); cells]));
        let steps =
            self.b.constant(piece_type(cells, Scalar::Index), &Vec::from_iter(0..cells as u64));
        let (reach, is_on) = (self.b.muli(steps, stride), self.piece(Scalar::I1, mask));
        let places = self.b.addi(first, reach);
        let is_outside = self.b.cmpi(IntPredicate::Uge, places, length);
        let is_wrong = self.b.andi(is_outside, is_on);
        let any = self
            .lanes_of(is_wrong)
            .into_iter()
            .reduce(|a, b| self.lanewise(OpKind::OrI.into(), [Scalar::I1; 2], &[&[a], &[b]])[0]);
        let any = self.piece(Scalar::I1, any.as_slice());
        self.check(OUTSIDE, |b| b.not(any));
    }

    /// Whether the `memref.dealloc` at `position` frees an allocation of this region, of which no
    /// view can be used later.
    pub(super) fn frees_safely(&self, region: &Region, position: usize) -> bool {
        let (before, after) = (&region.operations[..position], &region.operations[position + 1..]);
        let freed: Vec<_> = region.operations[position].operands().collect();
        let mut views: HashSet<_> = freed.iter().copied().collect();
        let uses = |operation: &crate::Operation, views: &HashSet<Value>| {
            let mut is_used = false;
            operation.walk(&mut |inner| is_used |= inner.operands().any(|it| views.contains(&it)));
            is_used
        };
        let is_memref = |value: &&Value| self.source.memref_of(**value).is_some();
        for operation in before.iter().filter(|it| it.results().iter().any(|it| is_memref(&it))) {
            if uses(operation, &views) {
                views.extend(operation.results().iter().filter(is_memref));
            }
        }
        before.iter().any(|it| it.kind() == OpKind::Alloc && it.results() == freed)
            && !after.iter().any(|operation| uses(operation, &views))
    }
}
