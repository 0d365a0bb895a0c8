//! Rules of the `vector` operations that combine lanes.

use super::Check;
use super::infer::reshaped;
use crate::ops::{ContractOperation, ReductionOperation, ScanOperation};
use crate::{CombiningKind, IteratorType, Module, Operation, Type, Value};

impl Module {
    /// Checks that the first result's elements can be combined so, and that `acc` has its type.
    pub(super) fn accumulates(
        &self,
        op: &Operation,
        kind: CombiningKind,
        acc: Option<Value>,
    ) -> Check {
        use CombiningKind::{Add, MaxNumF, MaximumF, MinNumF, MinimumF, Mul};
        let element = self.element(op.results[0])?;
        let is_for_floats = matches!(kind, MinNumF | MaxNumF | MinimumF | MaximumF);
        let applies = matches!(kind, Add | Mul) || is_for_floats == element.is_float();
        require!(applies, "cannot combine {element} by `{}`", kind.keyword());
        acc.map_or(Ok(()), |acc| self.expect("the accumulator", acc, self.type_of(op.results[0])))
    }

    pub(super) fn reduction(&self, op: ReductionOperation) -> Check {
        let source = self.vector_of(op.source())?;
        require!(source.shape().len() <= 1, "needs a vector of at most one axis, not {source}");
        self.accumulates(&op, op.combining(), op.acc())
    }

    pub(super) fn scan(&self, op: ScanOperation) -> Check {
        let (source, axis) = (self.vector_of(op.source())?, op.reduction_dim());
        let mut shape = source.shape().to_vec();
        require!((0..shape.len() as i64).contains(&axis), "finds no axis {axis} in {source}");
        shape.remove(axis as usize);
        self.expect("the initial value", op.initial_value(), reshaped(source, &shape)?)?;
        self.accumulates(&op, op.combining(), None)
    }

    pub(super) fn contract(&self, op: ContractOperation) -> Check {
        let (lhs, rhs) = (self.vector_of(op.lhs())?, self.vector_of(op.rhs())?);
        require!(lhs.element == rhs.element, "cannot multiply {lhs} by {rhs}");
        require!(
            lhs.element.is_float() || lhs.element.is_signless(),
            "takes signless integers, not {lhs}"
        );
        self.loop_sizes(op)?;
        let mut contracted = 0;
        for (dim, &iterator) in op.iterator_types().iter().enumerate() {
            let uses = |operand: usize| {
                op.indexing_maps()[operand].results().iter().any(|it| it.as_dim() == Some(dim))
            };
            require!(uses(0) || uses(1), "needs dimension {dim} to index one of its factors");
            let is_contracted = iterator == IteratorType::Reduction && uses(0) && uses(1);
            contracted += usize::from(is_contracted);
        }
        require!(contracted > 0, "needs a reduction dimension that indexes both factors");
        let is_scalar = op.indexing_maps()[2].results().is_empty();
        let (acc, all_contracted) =
            (self.type_of(op.acc()), contracted == op.iterator_types().len());
        require!(
            is_scalar == all_contracted && is_scalar == matches!(acc, Type::Scalar(_)),
            "needs a scalar accumulator exactly if every dimension is contracted"
        );
        self.accumulates(&op, op.combining(), None)
    }

    /// The size of each dimension of a contraction, on which its operands must agree.
    pub(super) fn loop_sizes(&self, op: ContractOperation) -> Check<Vec<u32>> {
        require!(op.indexing_maps().len() == 3, "needs an indexing map for each of its 3 operands");
        let mut sizes = vec![0; op.iterator_types().len()];
        for (&map, operand) in op.indexing_maps().iter().zip(op.operands()) {
            let vector = self.type_of(operand).as_vector();
            let shape = vector.as_ref().map_or(&[][..], |vector| vector.shape());
            let fits =
                (map.dims(), map.symbols(), map.results().len()) == (sizes.len(), 0, shape.len());
            require!(
                fits && map.is_projected_permutation(false),
                "needs {map} to pick {} of {} dimensions",
                shape.len(),
                sizes.len()
            );
            for (dim, &size) in map.results().iter().filter_map(|it| it.as_dim()).zip(shape) {
                let known = std::mem::replace(&mut sizes[dim], size);
                require!(
                    known == 0 || known == size,
                    "has sizes {known} and {size} for dimension {dim}"
                );
            }
        }
        Ok(sizes)
    }
}
