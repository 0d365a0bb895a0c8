//! Rules of the `vector` dialect, and those of its operations that only move lanes.

use super::Check;
use super::infer::part;
use crate::ops::{
    InsertStridedSliceOperation, PrintOperation, ShuffleOperation, VectorDialectOperation as Vector,
};
use crate::{Form, Mixed, Module, Operation, Punctuation, Scalar, Type, Value, VectorType};

/// As a position or in a shuffle's mask, this gives any value.
const POISON: i64 = -1;

impl Module {
    pub(super) fn vector(&self, typed: Vector) -> Check {
        let op = typed.as_operation();
        match typed {
            Vector::VectorLoad(op) => {
                self.contiguous(op.results[0], op.base(), op.indices(), op.alignment())
            }
            Vector::VectorStore(op) => {
                self.contiguous(op.value(), op.base(), op.indices(), op.alignment())
            }
            Vector::MaskedLoad(_)
            | Vector::MaskedStore(_)
            | Vector::ExpandLoad(_)
            | Vector::CompressStore(_) => self.masked_access(op, None),
            Vector::Gather(gather) => self.masked_access(op, Some(gather.indices())),
            Vector::Scatter(scatter) => self.masked_access(op, Some(scatter.indices())),
            Vector::TransferRead(op) => self.transfer_read(op),
            Vector::TransferWrite(op) => self.transfer_write(op),
            Vector::CreateMask(op) => {
                let axes = self.mask_of(op.results[0])?.shape().len().max(1);
                self.expect_indices("counts", op.counts(), axes)
            }
            Vector::ConstantMask(op) => constant_mask(op.counts(), self.mask_of(op.results[0])?),
            // It is checked after the operation that it masks.
            Vector::Mask(_) => Ok(()),
            Vector::Broadcast(op) => self.broadcast(op.source(), self.vector_of(op.results[0])?),
            Vector::Step(op) => {
                let lanes = self.row(op.results[0])?.lanes();
                self.expect("its result", op.results[0], Type::vector(lanes, Scalar::Index))
            }
            Vector::Extract(op) => {
                self.expect("its result", op.results[0], self.part_at(op.source(), op.position())?)
            }
            Vector::Insert(op) => self.expect(
                "the inserted value",
                op.value(),
                self.part_at(op.dest(), op.position())?,
            ),
            Vector::FromElements(op) => {
                let (result, count) = (self.vector_of(op.results[0])?, op.elements().len());
                require!(count == result.lanes(), "needs {} elements, not {count}", result.lanes());
                op.operands()
                    .try_for_each(|it| self.expect("each element", it, result.element.into()))
            }
            Vector::Shuffle(op) => self.shuffle(op),
            Vector::ExtractStridedSlice(op) => unit_strides(op.strides()),
            Vector::InsertStridedSlice(op) => self.insert_slice(op),
            Vector::Interleave(op) => {
                self.expect("the second vector", op.rhs(), self.type_of(op.lhs()))
            }
            Vector::ShapeCast(op) => {
                self.converts(&op, |a, b| (a.element, a.lanes()) == (b.element, b.lanes()))
            }
            Vector::VectorBitcast(op) => {
                self.converts(&op, |a, b| rows_and_bits(&a) == rows_and_bits(&b))
            }
            Vector::Fma(op) => {
                self.vector_of(op.lhs()).and_then(|_| self.lanewise(&op, Form::Float))
            }
            Vector::Reduction(op) => self.reduction(op),
            Vector::MultiReduction(op) => self.accumulates(&op, op.combining(), Some(op.acc())),
            Vector::OuterProduct(op) => self.accumulates(&op, op.combining(), op.acc()),
            Vector::Contract(op) => self.contract(op),
            Vector::Scan(op) => self.scan(op),
            Vector::Print(op) => self.print(op),
            Vector::Yield(_)
            | Vector::ToElements(_)
            | Vector::Deinterleave(_)
            | Vector::Transpose(_) => Ok(()),
        }
    }

    pub(super) fn row(&self, value: Value) -> Check<VectorType> {
        let vector = self.vector_of(value)?;
        require!(vector.shape().len() == 1, "needs a one-dimensional vector, not {vector}");
        Ok(vector)
    }

    pub(super) fn mask_of(&self, value: Value) -> Check<VectorType> {
        let vector = self.vector_of(value)?;
        require!(vector.element == Scalar::I1, "needs a vector of i1, not {vector}");
        Ok(vector)
    }

    fn print(&self, op: PrintOperation) -> Check {
        let is_bare = op.source().is_none() && op.punctuation() == Punctuation::NewLine;
        require!(op.text().is_none() || is_bare, "takes no value or punctuation with a string");
        op.source().map_or(Ok(()), |source| self.element(source).map(drop))
    }

    fn converts(&self, op: &Operation, may: fn(VectorType, VectorType) -> bool) -> Check {
        let (from, to) = (self.vector_of(op.field(0))?, self.vector_of(op.results[0])?);
        require!(may(from, to), "cannot convert {from} to {to}");
        Ok(())
    }

    fn broadcast(&self, source: Value, to: VectorType) -> Check {
        let from = self.type_of(source);
        let stretches = |from: VectorType| {
            let mut pairs = from.shape().iter().rev().zip(to.shape().iter().rev());
            from.shape().len() <= to.shape().len()
                && pairs.all(|(&from, &to)| from == 1 || from == to)
        };
        let fits = from.element() == Some(to.element) && from.as_vector().is_none_or(stretches);
        require!(fits, "cannot broadcast {} to {to}", self.text(from));
        Ok(())
    }

    /// The type of the part of `vector` that `position` picks.
    fn part_at(&self, vector: Value, position: &[Mixed]) -> Check<Type> {
        let vector = self.vector_of(vector)?;
        require!(
            position.len() <= vector.shape().len(),
            "has more positions than {vector} has axes"
        );
        for (&index, &size) in position.iter().zip(vector.shape()) {
            match index {
                Mixed::Dynamic(index) => self.expect("each position", index, Type::INDEX)?,
                Mixed::Static(index) => {
                    require!(
                        (POISON..size.into()).contains(&index),
                        "has position {index} on an axis of {size}"
                    );
                }
            }
        }
        part(vector, &vector.shape()[position.len()..])
    }

    fn shuffle(&self, op: ShuffleOperation) -> Check {
        let (first, second) = (self.vector_of(op.v1())?, self.vector_of(op.v2())?);
        let agree =
            first.element == second.element && first.shape().get(1..) == second.shape().get(1..);
        require!(agree, "cannot join the rows of {first} and {second}");
        let rows: i64 =
            [first, second].iter().map(|it| i64::from(*it.shape().first().unwrap_or(&1))).sum();
        require!(
            op.mask().iter().all(|row| (POISON..rows).contains(row)),
            "has only {rows} rows to pick from"
        );
        Ok(())
    }

    fn insert_slice(&self, op: InsertStridedSliceOperation) -> Check {
        let (slice, dest) = (self.vector_of(op.value())?, self.vector_of(op.dest())?);
        let (rank, dest_rank) = (slice.shape().len(), dest.shape().len());
        let fits = slice.element == dest.element && (1..=dest_rank).contains(&rank);
        require!(fits, "cannot insert {slice} into {dest}");
        require!(op.offsets().len() == dest_rank, "needs {dest_rank} offsets");
        require!(op.strides().len() == rank, "needs {rank} strides");
        let sizes = std::iter::repeat_n(&1, dest_rank - rank).chain(slice.shape());
        for (axis, &size) in sizes.enumerate() {
            slice_fits(axis, op.offsets()[axis], size.into(), dest.shape()[axis])?;
        }
        unit_strides(op.strides())
    }
}

pub(super) fn slice_fits(axis: usize, offset: i64, size: i64, end: u32) -> Check {
    let fits = offset >= 0 && size > 0 && offset.saturating_add(size) <= end.into();
    require!(fits, "cannot fit {size} lanes from {offset} on in the {end} of axis {axis}");
    Ok(())
}

fn unit_strides(strides: &[i64]) -> Check {
    require!(strides.iter().all(|&stride| stride == 1), "needs every stride to be 1");
    Ok(())
}

/// The shape before the last axis, and the bits along that one.
pub(super) fn rows_and_bits(vector: &VectorType) -> (Option<&[u32]>, u64) {
    let parts = vector.shape().split_last();
    let lanes = parts.map_or(1, |(&last, _)| u64::from(last));
    (parts.map(|(_, leading)| leading), lanes * u64::from(vector.element.bits()))
}

fn constant_mask(counts: &[i64], mask: VectorType) -> Check {
    let shape = if mask.shape().is_empty() { &[1] } else { mask.shape() };
    require!(counts.len() == shape.len(), "needs {} counts, not {}", shape.len(), counts.len());
    for (count, &size) in counts.iter().zip(shape) {
        require!((0..=size.into()).contains(count), "has count {count} on an axis of {size}");
    }
    let zeros = counts.iter().filter(|&&count| count == 0).count();
    require!(zeros == 0 || zeros == counts.len(), "needs every count to be 0 if one is");
    Ok(())
}
