//! Rules of the `vector` dialect. Each gives the result's type, if there is a result.

use super::{Check, Verifier};
use crate::ops::{
    DialectOperation, MaskOperation, OpKind, ShuffleOperation, VectorDialectOperation as Vector,
};
use crate::{AffineMap, Mixed, Scalar, Type, Value};

impl Verifier<'_> {
    pub(super) fn vector(&self, op: Vector) -> Check<Option<Type>> {
        match op {
            Vector::VectorLoad(op) => {
                self.contiguous(self.only_result(&op)?, op.base(), op.indices(), None).map(Some)
            }
            Vector::VectorStore(op) => {
                self.contiguous(op.value(), op.base(), op.indices(), None).map(|_| None)
            }
            Vector::MaskedLoad(op) => {
                self.contiguous(op.pass_thru(), op.base(), op.indices(), Some(op.mask())).map(Some)
            }
            Vector::MaskedStore(op) => {
                self.contiguous(op.value(), op.base(), op.indices(), Some(op.mask())).map(|_| None)
            }
            Vector::TransferRead(op) => {
                let result = self.only_result(&op)?;
                transfer_attributes(op.indices().len(), op.permutation_map(), op.in_bounds())?;
                self.expect("the padding", op.padding(), self.row(result)?.1.into())?;
                self.vector_access(result, op.base(), op.indices(), op.mask()).map(Some)
            }
            Vector::TransferWrite(op) => {
                transfer_attributes(op.indices().len(), op.permutation_map(), op.in_bounds())?;
                self.vector_access(op.value(), op.base(), op.indices(), op.mask()).map(|_| None)
            }
            Vector::Broadcast(op) => {
                let (lanes, element) = self.row(self.only_result(&op)?)?;
                self.expect("the source", op.source(), element.into())?;
                Ok(Some(Type::vector(lanes, element)))
            }
            Vector::Shuffle(op) => self.shuffle(op).map(Some),
            Vector::Fma(op) => self.row(op.lhs()).and_then(|_| self.lanewise(&op)).map(Some),
            Vector::CreateMask(op) => {
                self.expect_indices("counts", op.counts(), 1)?;
                Ok(Some(Type::vector(self.row(self.only_result(&op)?)?.0, Scalar::I1)))
            }
            Vector::Step(op) => {
                Ok(Some(Type::vector(self.row(self.only_result(&op)?)?.0, Scalar::Index)))
            }
            Vector::Extract(op) => self.lane(op.source(), op.position()).map(Some),
            Vector::Insert(op) => {
                self.expect(
                    "the inserted value",
                    op.value(),
                    self.lane(op.dest(), op.position())?,
                )?;
                Ok(Some(self.ty(op.dest())))
            }
            Vector::Mask(op) => self.mask(op),
            Vector::Yield(_) => Ok(None),
            _ => Err("it is not supported".to_owned()),
        }
    }

    /// The length and element type of a one-dimensional vector.
    fn row(&self, value: Value) -> Check<(usize, Scalar)> {
        match self.ty(value) {
            Type::Vector(vector) if vector.shape().len() == 1 => {
                Ok((vector.lanes(), vector.element))
            }
            other => Err(format!("it needs a one-dimensional vector, not {}", self.text(other))),
        }
    }

    fn vector_access(
        &self,
        vector: Value,
        base: Value,
        indices: &[Value],
        mask: Option<Value>,
    ) -> Check<Type> {
        let ty = Type::vector(self.row(vector)?.0, self.access(base, indices)?.element);
        self.expect("the vector", vector, ty)?;
        if let Some(mask) = mask {
            self.expect("the mask", mask, ty.with_element(Scalar::I1))?;
        }
        Ok(ty)
    }

    fn contiguous(
        &self,
        vector: Value,
        base: Value,
        indices: &[Value],
        mask: Option<Value>,
    ) -> Check<Type> {
        let memref = self.access(base, indices)?;
        let last_stride = memref.rank().checked_sub(1).and_then(|last| memref.stride(last));
        require!(last_stride == Some(1), "the last axis of {memref} must have a stride of one");
        self.vector_access(vector, base, indices, mask)
    }

    fn shuffle(&self, op: ShuffleOperation) -> Check<Type> {
        let ((first, element), (second, _)) = (self.row(op.v1())?, self.row(op.v2())?);
        self.expect("the second vector", op.v2(), Type::vector(second, element))?;
        let choices = -1..(first + second) as i64;
        require!(op.mask().iter().all(|lane| choices.contains(lane)), "a lane is out of range");
        Ok(Type::vector(op.mask().len(), element))
    }

    fn lane(&self, vector: Value, position: &[Mixed]) -> Check<Type> {
        let (lanes, element) = self.row(vector)?;
        match *position {
            [Mixed::Dynamic(lane)] => self.expect("the lane", lane, Type::INDEX)?,
            [Mixed::Static(lane)] if (0..lanes as i64).contains(&lane) => {}
            _ => return Err(format!("the position must be one lane out of {lanes}")),
        }
        Ok(element.into())
    }

    fn mask(&self, op: MaskOperation) -> Check<Option<Type>> {
        let [masked, terminator] = &op.body().operations[..] else {
            return Err("it must hold one operation and a terminator".to_owned());
        };
        let (vector, own_mask) = match masked.typed() {
            DialectOperation::Vector(Vector::TransferRead(read)) => {
                (self.only_result(masked)?, read.mask())
            }
            DialectOperation::Vector(Vector::TransferWrite(write)) => (write.value(), write.mask()),
            _ => return Err(format!("`{}` cannot be masked", masked.kind().name())),
        };
        require!(own_mask.is_none(), "the transfer has a mask of its own");
        self.expect("the mask", op.mask(), self.ty(vector).with_element(Scalar::I1))?;
        let results = self.module.types_of(masked.results());
        self.expect_region(op.body(), &[], OpKind::Yield, &results)?;
        let yields_results = terminator.operands().eq(masked.results().iter().copied());
        require!(yields_results, "it must yield the results of the masked operation");
        Ok(results.first().copied())
    }
}

fn transfer_attributes(rank: usize, map: AffineMap, in_bounds: &[bool]) -> Check {
    let picks_axis = (map.dims(), map.symbols()) == (rank, 0) && map.projected_axis().is_some();
    require!(picks_axis, "{map} must pick one of {rank} axes");
    require!(in_bounds.len() == 1, "`in_bounds` must have one entry");
    Ok(())
}
