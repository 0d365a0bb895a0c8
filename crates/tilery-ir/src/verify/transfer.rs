//! Rules of the `vector` operations that touch memory, and of `vector.mask`.

use super::Check;
use super::vector::rows_and_bits;
use crate::ops::{
    MaskOperation, OpKind, TransferReadOperation, TransferWriteOperation,
    VectorDialectOperation as Vector,
};
use crate::{AffineMap, Module, Operation, Scalar, Type, Value, VectorType};

impl Module {
    pub(super) fn contiguous(
        &self,
        vector: Value,
        base: Value,
        indices: &[Value],
        alignment: Option<i64>,
    ) -> Check {
        let (ty, memref) = (self.vector_of(vector)?, self.access(base, indices, alignment)?);
        let last = memref.rank().checked_sub(1);
        let is_adjacent =
            memref.is_strided() && last.is_none_or(|last| memref.stride(last) == Some(1));
        require!(
            is_adjacent || ty.lanes() == 1,
            "needs the last axis of {memref} to have a stride of one"
        );
        require!(ty.shape().len() <= memref.rank(), "cannot fit the axes of {ty} in {memref}");
        match memref.vector {
            Some(cell) => self.expect("the vector", vector, Type::Vector(cell)),
            None => self.same_element(vector, base),
        }
    }

    pub(super) fn same_element(&self, vector: Value, base: Value) -> Check {
        let (vector, memref) = (self.vector_of(vector)?, self.ranked_memref_of(base)?);
        require!(
            memref.cell() == vector.element.into(),
            "needs {vector} to have the elements of {memref}"
        );
        Ok(())
    }

    /// The six such operations start with a base and its indices, and end with a mask, a vector
    /// and an alignment. `lanes` are the indices of a gather or a scatter.
    pub(super) fn masked_access(&self, op: &Operation, lanes: Option<Value>) -> Check {
        let at = op.kind.position("mask");
        let (base, mask, vector): (Value, Value, Value) =
            (op.field(0), op.field(at), op.field(at + 1));
        self.access(base, op.field(1), op.field(at + 2))?;
        self.same_element(vector, base)?;
        require!(
            !self.vector_of(vector)?.shape().is_empty(),
            "needs a vector with at least one axis"
        );
        let shaped = |element| self.type_of(vector).with_element(element);
        if let Some(lanes) = lanes {
            let index = self.element(lanes)?;
            require!(!index.is_float(), "cannot index with {index}");
            self.expect("the indices", lanes, shaped(index))?;
        }
        self.expect("the mask", mask, shaped(Scalar::I1))
    }

    pub(super) fn transfer_read(&self, op: TransferReadOperation) -> Check {
        self.access(op.base(), op.indices(), None)?;
        self.transfer(op.results[0], op.base(), op.permutation_map(), op.in_bounds(), op.mask())?;
        self.expect("the padding", op.padding(), self.ranked_memref_of(op.base())?.cell())
    }

    pub(super) fn transfer_write(&self, op: TransferWriteOperation) -> Check {
        self.access(op.base(), op.indices(), None)?;
        self.transfer(op.value(), op.base(), op.permutation_map(), op.in_bounds(), op.mask())?;
        require!(op.permutation_map().is_projected_permutation(false), "cannot broadcast");
        Ok(())
    }

    fn transfer(
        &self,
        vector: Value,
        base: Value,
        map: AffineMap,
        in_bounds: &[bool],
        mask: Option<Value>,
    ) -> Check {
        let (ty, memref) = (self.vector_of(vector)?, self.ranked_memref_of(base)?);
        let cell = memref.vector.unwrap_or(VectorType::new(&[], memref.element));
        let axes = ty.shape().len().checked_sub(cell.shape().len());
        let axes = axes.filter(|_| rows_and_bits(&ty).1.is_multiple_of(rows_and_bits(&cell).1));
        let axes = axes.ok_or_else(|| format!("cannot make {ty} of whole cells of {memref}"))?;
        let shape = (map.dims(), map.symbols(), map.results().len());
        require!(
            shape == (memref.rank(), 0, axes),
            "needs a map from {} dimensions to {axes}, not {map}",
            memref.rank()
        );
        let mut picked: Vec<_> = map
            .results()
            .iter()
            .filter(|it| it.as_constant() != Some(0))
            .map(|it| it.as_dim())
            .collect();
        picked.sort_unstable();
        let is_projection =
            !picked.contains(&None) && picked.windows(2).all(|pair| pair[0] != pair[1]);
        require!(is_projection, "needs each result of {map} to be 0 or a dimension of its own");
        require!(
            in_bounds.len() == axes,
            "needs {axes} entries in `in_bounds`, not {}",
            in_bounds.len()
        );
        let Some(mask) = mask else { return Ok(()) };
        require!(memref.vector.is_none(), "takes no mask for a memref of vectors");
        self.expect("the mask", mask, mask_type(&transfer_mask_shape(ty, map)))
    }

    pub(super) fn mask(&self, op: MaskOperation) -> Check {
        self.no_arguments(&op)?;
        let mask = self.mask_of(op.mask())?;
        require!(!mask.shape().is_empty(), "needs a mask with at least one axis");
        if let Some(pass_thru) = op.pass_thru() {
            self.expect_all("its results", &op.results, &[self.type_of(pass_thru)])?;
        }
        let (masked, terminator) = match &op.body().operations[..] {
            [] | [_] => return Ok(()),
            [masked, terminator] => (masked, terminator),
            _ => return Err("can mask only one operation".to_owned()),
        };
        let yields_results = terminator.operands().eq(masked.results.iter().copied());
        require!(yields_results, "must yield the results of the masked operation");
        let takes_pass_thru = masked.kind == OpKind::TransferRead;
        require!(
            op.pass_thru().is_none() || takes_pass_thru,
            "takes no pass-through for `{}`",
            masked.full_name()
        );
        self.expect("the mask", op.mask(), mask_type(&self.masked_shape(masked)?))
    }

    /// The shape of the mask that an operation, which has been verified, takes.
    fn masked_shape(&self, op: &Operation) -> Check<Vec<u32>> {
        let shape = |value| Ok(self.vector_of(value)?.shape().to_vec());
        let transfer = |vector, map| Ok(transfer_mask_shape(self.vector_of(vector)?, map));
        match Vector::try_from(op) {
            Ok(Vector::TransferRead(op)) => transfer(op.results[0], op.permutation_map()),
            Ok(Vector::TransferWrite(op)) => transfer(op.value(), op.permutation_map()),
            Ok(Vector::Gather(op)) => shape(op.indices()),
            Ok(Vector::Reduction(op)) => shape(op.source()),
            Ok(Vector::MultiReduction(op)) => shape(op.source()),
            Ok(Vector::OuterProduct(op)) => shape(op.results[0]),
            Ok(Vector::Contract(op)) if op.iterator_types().len() <= VectorType::MAX_RANK => {
                self.loop_sizes(op)
            }
            _ => Err(format!("cannot mask `{}`", op.full_name())),
        }
    }
}

fn mask_type(shape: &[u32]) -> Type {
    Type::Vector(VectorType::new(shape, Scalar::I1))
}

/// The sizes of the axes that are not broadcast, in the memref's order.
fn transfer_mask_shape(vector: VectorType, map: AffineMap) -> Vec<u32> {
    let axes = map.results().iter().zip(vector.shape());
    let mut axes: Vec<_> =
        axes.filter_map(|(result, &size)| Some((result.as_dim()?, size))).collect();
    axes.sort_unstable();
    if axes.is_empty() { vec![1] } else { axes.into_iter().map(|(_, size)| size).collect() }
}
