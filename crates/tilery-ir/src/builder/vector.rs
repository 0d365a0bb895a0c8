//! The `vector` dialect.

use super::Builder;
use crate::{AffineMap, Mixed, Operation, Scalar, Type, Value};

impl Builder {
    /// Loads along the last axis, whose stride must be a static one.
    pub fn vector_load(&mut self, base: Value, indices: &[Value], lanes: usize) -> Value {
        let ty = Type::vector(lanes, self.memref_of(base).element);
        let operation =
            operation!(self, VectorLoadOperation { base: base, indices: indices }, &[ty]);
        self.push_one(operation)
    }

    pub fn vector_store(&mut self, value: Value, base: Value, indices: &[Value]) {
        let operation = operation!(
            self,
            VectorStoreOperation { value: value, base: base, indices: indices },
            &[]
        );
        self.push(operation);
    }

    /// A [`Self::vector_store`] that bypasses the caches. The address must be a multiple of the
    /// vector's size.
    pub fn stream(&mut self, value: Value, base: Value, indices: &[Value]) {
        let bytes = self.lanes_of(value) as i64 * i64::from(self.element_of(value).bytes());
        let operation = operation!(
            self,
            VectorStoreOperation {
                value: value,
                base: base,
                indices: indices,
                nontemporal: true,
                alignment: bytes
            },
            &[]
        );
        self.push(operation);
    }

    /// Lanes that are masked off touch no memory, and come from `pass_thru`.
    pub fn masked_load(
        &mut self,
        base: Value,
        indices: &[Value],
        mask: Value,
        pass_thru: Value,
    ) -> Value {
        let operation = operation!(
            self,
            MaskedLoadOperation { base: base, indices: indices, mask: mask, pass_thru: pass_thru },
            &[self.type_of(pass_thru)]
        );
        self.push_one(operation)
    }

    pub fn masked_store(&mut self, value: Value, base: Value, indices: &[Value], mask: Value) {
        let operation = operation!(
            self,
            MaskedStoreOperation { base: base, indices: indices, mask: mask, value: value },
            &[]
        );
        self.push(operation);
    }

    /// Loads along any `axis`, of any stride; at a static stride of one it is as fast as the
    /// loads above. Lanes that are masked off are zero, and the others must be in bounds.
    pub fn transfer_read(
        &mut self,
        base: Value,
        indices: &[Value],
        axis: usize,
        lanes: usize,
        mask: Option<Value>,
    ) -> Value {
        let element = self.memref_of(base).element;
        let operation = operation!(
            self,
            TransferReadOperation {
                base: base,
                indices: indices,
                padding: self.zero(element),
                mask: self.unless_all_true(mask),
                permutation_map: AffineMap::projection(indices.len(), axis),
                in_bounds: [true]
            },
            &[Type::vector(lanes, element)]
        );
        self.push_one(operation)
    }

    /// The counterpart of [`Self::transfer_read`].
    pub fn transfer_write(
        &mut self,
        value: Value,
        base: Value,
        indices: &[Value],
        axis: usize,
        mask: Option<Value>,
    ) {
        let operation = operation!(
            self,
            TransferWriteOperation {
                value: value,
                base: base,
                indices: indices,
                mask: self.unless_all_true(mask),
                permutation_map: AffineMap::projection(indices.len(), axis),
                in_bounds: [true]
            },
            &[]
        );
        self.push(operation);
    }

    fn unless_all_true(&self, mask: Option<Value>) -> Option<Value> {
        mask.filter(|&mask| self.as_int(mask) != Some(-1))
    }

    /// Puts an unmasked transfer, from a typed builder, inside a `vector.mask`.
    pub fn mask(&mut self, mask: Value, transfer: impl Into<Operation>) -> Vec<Value> {
        self.open_nested(&[]);
        let values = self.push(transfer);
        let types = self.module.types_of(&values);
        let terminator = operation!(self, YieldOperation { values: values }, &[]);
        let body = self.close(self.depth(), terminator);
        let operation = operation!(self, MaskOperation { mask: mask, body: body }, &types);
        self.push(operation)
    }

    pub fn broadcast(&mut self, scalar: Value, lanes: usize) -> Value {
        let ty = Type::vector(lanes, self.element_of(scalar));
        if let Some(bits) = self.facts[scalar].splat {
            return self.constant(ty, &[bits]);
        }
        let operation = operation!(self, BroadcastOperation { source: scalar }, &[ty]);
        self.pure(operation)
    }

    /// Picks `lanes` out of those of `v1` followed by those of `v2`.
    pub fn shuffle(&mut self, v1: Value, v2: Value, lanes: &[usize]) -> Value {
        let (first, second) = (self.lanes_of(v1), self.lanes_of(v2));
        for (whole, range) in [(v1, 0..first), (v2, first..first + second)] {
            if lanes.iter().copied().eq(range) {
                return whole;
            }
        }
        let ty = Type::vector(lanes.len(), self.element_of(v1));
        let mask: Vec<_> = lanes.iter().map(|&lane| lane as i64).collect();
        let operation = operation!(self, ShuffleOperation { v1: v1, v2: v2, mask: mask }, &[ty]);
        self.pure(operation)
    }

    /// True in the first `count` lanes; `count` may be negative, or more than `lanes`.
    pub fn create_mask(&mut self, count: Value, lanes: usize) -> Value {
        let ty = Type::vector(lanes, Scalar::I1);
        if let Some(count) = self.as_int(count) {
            let bits: Vec<_> = (0..lanes as i64).map(|lane| u64::from(lane < count)).collect();
            return self.constant(ty, &bits);
        }
        let operation = operation!(self, CreateMaskOperation { counts: [count] }, &[ty]);
        self.pure(operation)
    }

    /// The index vector `[0, 1, ..., lanes - 1]`.
    pub fn step(&mut self, lanes: usize) -> Value {
        let operation = operation!(self, StepOperation {}, &[Type::vector(lanes, Scalar::Index)]);
        self.pure(operation)
    }

    pub fn extract(&mut self, vector: Value, lane: usize) -> Value {
        let operation = operation!(
            self,
            ExtractOperation { source: vector, position: [Mixed::Static(lane as i64)] },
            &[self.element_of(vector).into()]
        );
        self.pure(operation)
    }

    /// `vector` with `scalar` in `lane`.
    pub fn insert(&mut self, scalar: Value, vector: Value, lane: usize) -> Value {
        let operation = operation!(
            self,
            InsertOperation { value: scalar, dest: vector, position: [Mixed::Static(lane as i64)] },
            &[self.type_of(vector)]
        );
        self.pure(operation)
    }

    fn lanes_of(&self, vector: Value) -> usize {
        self.type_of(vector).lanes().expect("the operand is a vector")
    }
}
