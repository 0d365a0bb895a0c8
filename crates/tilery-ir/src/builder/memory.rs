//! The `memref` dialect.

use super::Builder;
use crate::ops::ALLOC_ALIGNMENT;
use crate::{Extent, MemRefType, Mixed, Scalar, Type, Value};

/// What a subview takes from one axis.
#[derive(Clone, Copy, Debug)]
pub enum Slice {
    All,
    /// One position; the axis is dropped.
    At(Value),
    /// A constant `size` or `step` becomes static in the result's type.
    Range {
        start: Value,
        size: Value,
        step: Value,
    },
}

impl Builder {
    /// Dense scratch memory of unspecified content, to be freed in the same region, last in first
    /// out. Constant sizes become static, and so do the strides that they decide.
    pub fn alloc(&mut self, element: Scalar, sizes: &[Value]) -> Value {
        let sizes: Vec<_> = sizes.iter().map(|&size| self.static_size(size)).collect();
        let ty = self.memref_type(MemRefType::dense(element, &extents(&sizes)));
        let dynamic: Vec<_> = sizes.iter().filter_map(|size| size.value()).collect();
        let operation = operation!(
            self,
            AllocOperation { dynamic_sizes: dynamic, alignment: ALLOC_ALIGNMENT as i64 },
            &[ty]
        );
        self.push_one(operation)
    }

    pub fn dealloc(&mut self, memref: Value) {
        let operation = operation!(self, DeallocOperation { memref: memref }, &[]);
        self.push(operation);
    }

    pub fn dim(&mut self, memref: Value, axis: usize) -> Value {
        if let Some(size) = self.memref_of(memref).sizes[axis] {
            return self.index(size);
        }
        let axis = self.index(axis as i64);
        let operation =
            operation!(self, DimOperation { source: memref, axis: axis }, &[Type::INDEX]);
        self.pure(operation)
    }

    /// The address in bytes of the first cell, as an index.
    pub fn address(&mut self, memref: Value) -> Value {
        let of = self.memref_of(memref).clone();
        let operation =
            operation!(self, AlignedPointerOperation { source: memref }, &[Type::INDEX]);
        let allocation = self.pure(operation);
        let mut types = vec![Type::INDEX; 2 + 2 * of.rank()];
        types[0] = self.memref_type(of.base_buffer());
        let operation = operation!(self, StridedMetadataOperation { source: memref }, &types);
        let offset = self.push(operation)[1];
        let bytes = self.mul_const(offset, of.element.bytes().into());
        self.addi(allocation, bytes)
    }

    pub fn load(&mut self, base: Value, indices: &[Value]) -> Value {
        let ty = self.memref_of(base).element.into();
        let operation = operation!(self, LoadOperation { base: base, indices: indices }, &[ty]);
        self.push_one(operation)
    }

    pub fn store(&mut self, value: Value, base: Value, indices: &[Value]) {
        let operation =
            operation!(self, StoreOperation { value: value, base: base, indices: indices }, &[]);
        self.push(operation);
    }

    /// `locality` runs from 0 (not reused) to 3 (keep in every cache). The indices may be out of
    /// bounds.
    pub fn prefetch(&mut self, base: Value, indices: &[Value], is_write: bool, locality: u8) {
        let operation = operation!(
            self,
            PrefetchOperation {
                base: base,
                indices: indices,
                is_write: is_write,
                locality: locality,
                is_data: true
            },
            &[]
        );
        self.push(operation);
    }

    /// The same memory with sizes, strides or offset made static or dynamic.
    pub fn memref_cast(&mut self, source: Value, to: Type) -> Value {
        if self.type_of(source) == to {
            return source;
        }
        let operation = operation!(self, CastOperation { source: source }, &[to]);
        self.pure(operation)
    }

    /// Takes `slices` from the leading axes, and all of the others. The result's offset is
    /// always dynamic, so that all the slots of one buffer have one type.
    pub fn subview(&mut self, source: Value, slices: &[Slice]) -> Value {
        let from = self.memref_of(source).clone();
        assert!(slices.len() <= from.rank(), "more slices than axes");
        let slice = |axis: usize| slices.get(axis).copied().unwrap_or(Slice::All);
        let (offsets, sizes, steps): (Vec<_>, Vec<_>, Vec<_>) =
            (0..from.rank()).map(|axis| self.slice_bounds(source, axis, slice(axis))).collect();
        let mut to = from.slice(&extents(&offsets), &extents(&sizes), &extents(&steps));
        for axis in (0..from.rank()).rev().filter(|&axis| matches!(slice(axis), Slice::At(_))) {
            to.sizes.remove(axis);
            to.layout.as_mut().expect("a slice is strided").strides.remove(axis);
        }
        let ty = self.memref_type(to);
        let operation = operation!(
            self,
            SubViewOperation { source: source, offsets: offsets, sizes: sizes, steps: steps },
            &[ty]
        );
        self.pure(operation)
    }

    /// The offset, size and step.
    fn slice_bounds(&mut self, source: Value, axis: usize, slice: Slice) -> (Mixed, Mixed, Mixed) {
        let (start, size, step) = match slice {
            Slice::All => (self.index(0), self.dim(source, axis), self.index(1)),
            Slice::At(position) => (position, self.index(1), self.index(1)),
            Slice::Range { start, size, step } => (start, size, step),
        };
        (Mixed::Dynamic(start), self.static_size(size), self.mixed(step))
    }

    fn mixed(&self, index: Value) -> Mixed {
        self.as_int(index).map_or(Mixed::Dynamic(index), Mixed::Static)
    }

    /// A negative size, in code that never runs, must stay out of the type.
    fn static_size(&self, size: Value) -> Mixed {
        self.as_int(size).filter(|&size| size >= 0).map_or(Mixed::Dynamic(size), Mixed::Static)
    }
}

fn extents(list: &[Mixed]) -> Vec<Extent> {
    list.iter().map(|item| item.extent()).collect()
}
