//! Rules of the `affine` dialect.
//!
//! A symbol keeps one value throughout a nest: it is defined directly in the function, or computed
//! purely from other symbols. A dimension is a symbol, the counter of an affine loop, or an
//! `affine.apply` of dimensions.

use super::{Check, Verifier};
use crate::ops::{
    AffineDialectOperation as Affine, AffineForOperation, AffineParallelOperation, AllocOperation,
    DimOperation, OpKind, SubViewOperation,
};
use crate::{AffineMap, Effect, Operation, Type, Value};

/// Each role may stand in for those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    #[default]
    None,
    Dimension,
    Symbol,
}

impl Verifier<'_> {
    /// The role of a value that is being defined, by `source` or as an argument.
    pub(super) fn role(&self, value: Value, source: Option<&Operation>) -> Role {
        let weakest = |op: &Operation| {
            op.operands().map(|it| self.facts[it].role).min().unwrap_or(Role::Symbol)
        };
        match source {
            _ if self.module.type_of(value) != Type::INDEX => Role::None,
            _ if self.is_top_level(self.depth) => Role::Symbol,
            Some(op) if op.kind == OpKind::AffineApply => weakest(op),
            Some(op) if self.is_speculable(op) && weakest(op) == Role::Symbol => Role::Symbol,
            Some(op) if DimOperation::try_from(op).is_ok_and(|dim| self.is_fixed(dim)) => {
                Role::Symbol
            }
            _ => Role::None,
        }
    }

    fn is_top_level(&self, depth: usize) -> bool {
        depth == usize::from(self.function.is_some())
    }

    fn is_speculable(&self, op: &Operation) -> bool {
        let divisor = || op.operands().nth(1).and_then(|divisor| self.constant(divisor));
        match op.kind {
            OpKind::DivSI | OpKind::CeilDivSI | OpKind::DivUI | OpKind::CeilDivUI => {
                divisor().is_some_and(|divisor| divisor != 0 && divisor != -1)
            }
            kind => matches!(kind.effect(), Effect::Pure | Effect::Divides),
        }
    }

    /// Whether a size is that of a top-level memref, or was given as a symbol.
    fn is_fixed(&self, dim: DimOperation) -> bool {
        let facts = self.facts[dim.source()];
        let given = || {
            let (source, axis) = (facts.source?, usize::try_from(self.constant(dim.axis())?).ok()?);
            let sizes = &self.module.memref_of(dim.source())?.sizes;
            let dynamic: Vec<_> = match SubViewOperation::try_from(source) {
                Ok(view) => view.sizes().iter().filter_map(|size| size.value()).collect(),
                Err(_) => AllocOperation::try_from(source).ok()?.dynamic_sizes().to_vec(),
            };
            if sizes.get(axis)?.is_some() {
                return Some(Role::Symbol);
            }
            let position = sizes[..axis].iter().filter(|size| size.is_none()).count();
            Some(self.facts[*dynamic.get(position)?].role)
        };
        self.is_top_level(facts.depth) || given() == Some(Role::Symbol)
    }

    pub(super) fn affine(&self, op: Affine) -> Check {
        let module = self.module;
        if let Some((map, arguments)) = op.map_and_arguments() {
            module.expect_indices("arguments", arguments, map.inputs())?;
        }
        match op {
            Affine::AffineApply(op) => {
                require!(op.map().results().len() == 1, "needs a map with one result")
            }
            Affine::AffineMin(_) | Affine::AffineMax(_) => has_results(op.as_operation().field(0))?,
            Affine::AffineFor(op) => self.affine_for(op)?,
            Affine::AffineParallel(op) => self.affine_parallel(op)?,
            Affine::AffineIf(branch) => {
                self.roles(branch.condition().map(), branch.arguments())?;
                module.no_arguments(&branch)?;
            }
            Affine::AffineLoad(op) => self.subscripts(op.base(), op.map(), op.arguments())?,
            Affine::AffineStore(op) => {
                self.subscripts(op.base(), op.map(), op.arguments())?;
                module.expect(
                    "the stored value",
                    op.value(),
                    module.ranked_memref_of(op.base())?.cell(),
                )?;
            }
            Affine::AffineVectorLoad(op) => {
                self.subscripts(op.base(), op.map(), op.arguments())?;
                module.same_element(op.results[0], op.base())?;
            }
            Affine::AffineVectorStore(op) => {
                self.subscripts(op.base(), op.map(), op.arguments())?;
                module.same_element(op.value(), op.base())?;
            }
            Affine::AffineYield(_) => {}
        }
        Ok(())
    }

    fn affine_for(&self, op: AffineForOperation) -> Check {
        for (map, arguments) in
            [(op.lower_map(), op.lower_arguments()), (op.upper_map(), op.upper_arguments())]
        {
            has_results(map)?;
            self.roles(map, arguments)?;
        }
        require!(op.step() > 0, "needs a positive step, not {}", op.step());
        self.module.loop_arguments(op.body(), Type::INDEX, op.inits())
    }

    fn affine_parallel(&self, op: AffineParallelOperation) -> Check {
        let (rank, inputs) = (op.steps().len(), op.lower_map().inputs());
        self.module.expect_indices("counters", &op.body().arguments, rank)?;
        require!(op.steps().iter().all(|&step| step > 0), "needs positive steps");
        let (lower, upper) = op.arguments().split_at(inputs.min(op.arguments().len()));
        for (map, groups, arguments) in
            [(op.lower_map(), op.lower_groups(), lower), (op.upper_map(), op.upper_groups(), upper)]
        {
            let results = map.results().len() as i64;
            let are_bounds = groups.iter().all(|size| (1..=results).contains(size))
                && groups.iter().sum::<i64>() == results;
            require!(
                groups.len() == rank && are_bounds,
                "needs bounds for each of its {rank} counters"
            );
            self.roles(map, arguments)?;
        }
        Ok(())
    }

    fn roles(&self, map: AffineMap, arguments: &[Value]) -> Check {
        self.module.expect_indices("arguments", arguments, map.inputs())?;
        let (dims, symbols) = arguments.split_at(map.dims());
        require!(
            symbols.iter().all(|&symbol| self.facts[symbol].role == Role::Symbol),
            "takes as a symbol only a value that is fixed throughout the nest"
        );
        require!(
            dims.iter().all(|&dim| self.facts[dim].role >= Role::Dimension),
            "takes as a dimension only a symbol, an affine loop's counter or an `affine.apply` of them"
        );
        Ok(())
    }

    fn subscripts(&self, base: Value, map: AffineMap, arguments: &[Value]) -> Check {
        let (rank, count) = (self.module.ranked_memref_of(base)?.rank(), map.results().len());
        require!(count == rank, "needs {rank} subscripts, not {count}");
        self.roles(map, arguments)
    }
}

fn has_results(map: AffineMap) -> Check {
    require!(!map.results().is_empty(), "needs a map with at least one result");
    Ok(())
}
