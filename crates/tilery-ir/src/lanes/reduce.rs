//! The vector operations that combine lanes. Each takes its terms in order, the last axis fastest.

use super::{Lanes, Machine, Result, Steps, flat, positions};
use crate::ops::{
    ContractOperation, MultiReductionOperation, OpKind, OuterProductOperation, ReductionOperation,
    ScanOperation,
};
use crate::{AffineMap, CombiningKind as Kind, Scalar};

/// The loops of a reduction.
struct Loops {
    sizes: Vec<usize>,
    /// The loop along each axis of the result.
    kept: Vec<usize>,
}

/// A vector, and the loop along each of its axes.
type Factor<M> = (Lanes<M>, Vec<usize>);

impl Loops {
    fn sizes_of(&self, loops: &[usize]) -> Vec<usize> {
        loops.iter().map(|&k| self.sizes[k]).collect()
    }

    /// For each term, the iteration in which each lane of the result takes it.
    fn terms(&self) -> impl Iterator<Item = Vec<Vec<usize>>> {
        let reduced: Vec<_> = (0..self.sizes.len()).filter(|k| !self.kept.contains(k)).collect();
        let points: Vec<_> = positions(&self.sizes_of(&reduced)).collect();
        points.into_iter().map(move |point| {
            let iteration = |at: Vec<usize>| {
                let mut iteration = vec![0; self.sizes.len()];
                let places = self.kept.iter().zip(&at).chain(reduced.iter().zip(&point));
                places.for_each(|(&k, &at)| iteration[k] = at);
                iteration
            };
            positions(&self.sizes_of(&self.kept)).map(iteration).collect()
        })
    }

    fn pick<T: Copy>(&self, lanes: &[T], along: &[usize], iterations: &[Vec<usize>]) -> Vec<T> {
        let shape = self.sizes_of(along);
        iterations.iter().map(|at| lanes[flat(&shape, along.iter().map(|&k| at[k]))]).collect()
    }
}

fn combining(kind: Kind, ty: Scalar) -> OpKind {
    match kind {
        Kind::Add if ty.is_float() => OpKind::AddF,
        Kind::Mul if ty.is_float() => OpKind::MulF,
        Kind::Add => OpKind::AddI,
        Kind::Mul => OpKind::MulI,
        Kind::MinUI => OpKind::MinUI,
        Kind::MinSI => OpKind::MinSI,
        Kind::MaxUI => OpKind::MaxUI,
        Kind::MaxSI => OpKind::MaxSI,
        Kind::And => OpKind::AndI,
        Kind::Or => OpKind::OrI,
        Kind::Xor => OpKind::XOrI,
        Kind::MinNumF => OpKind::MinNumF,
        Kind::MaxNumF => OpKind::MaxNumF,
        Kind::MinimumF => OpKind::MinimumF,
        Kind::MaximumF => OpKind::MaximumF,
    }
}

fn neutral(kind: Kind, ty: Scalar) -> u64 {
    match kind {
        Kind::Add | Kind::Or | Kind::Xor | Kind::MaxUI => 0,
        Kind::Mul if ty.is_float() => ty.float_bits(1.0),
        Kind::Mul => 1,
        Kind::And | Kind::MinUI => ty.truncate(-1),
        Kind::MinSI => ty.truncate(-1) >> 1,
        Kind::MaxSI => 1 << (ty.bits() - 1),
        Kind::MinNumF | Kind::MaxNumF => ty.float_bits(f64::NAN),
        Kind::MinimumF => ty.float_bits(f64::INFINITY),
        Kind::MaximumF => ty.float_bits(f64::NEG_INFINITY),
    }
}

impl<M: Machine> Steps<'_, M> {
    /// Combines `acc` with the product of the factors in each iteration that the mask leaves on.
    fn fold(
        &mut self,
        (kind, ty): (Kind, Scalar),
        loops: &Loops,
        factors: &[Factor<M>],
        mut acc: Lanes<M>,
        mask: Option<&[M::Lane]>,
    ) -> Result<Lanes<M>> {
        let all: Vec<_> = (0..loops.sizes.len()).collect();
        for iterations in loops.terms() {
            let pick = |(lanes, along): &Factor<M>| loops.pick(lanes, along, &iterations);
            let mut term = pick(&factors[0]);
            for factor in &factors[1..] {
                term = self.same(combining(Kind::Mul, ty), ty, &[&term, &pick(factor)])?;
            }
            let new = self.same(combining(kind, ty), ty, &[&acc, &term])?;
            acc = match mask.map(|mask| loops.pick(mask, &all, &iterations)) {
                Some(is_on) => self.same(OpKind::Select, ty, &[&is_on, &new, &acc])?,
                None => new,
            };
        }
        Ok(acc)
    }

    pub(super) fn reduction(
        &mut self,
        op: ReductionOperation,
        mask: Option<&[M::Lane]>,
    ) -> Result<Lanes<M>> {
        let (kind, ty) = (op.combining(), self.element(op.source()));
        let acc = op.acc().map_or(M::constant(neutral(kind, ty)), |acc| self.lane(acc));
        let loops = Loops { sizes: vec![self.count(op.source())], kept: Vec::new() };
        self.fold((kind, ty), &loops, &[(self.0.lanes(op.source()), vec![0])], vec![acc], mask)
    }

    pub(super) fn multi_reduction(
        &mut self,
        op: MultiReductionOperation,
        mask: Option<&[M::Lane]>,
    ) -> Result<Lanes<M>> {
        let sizes = self.shape(op.source());
        let source = [(self.0.lanes(op.source()), (0..sizes.len()).collect())];
        let kept =
            (0..sizes.len()).filter(|&k| !op.reduction_dims().contains(&(k as i64))).collect();
        let (ty, acc) = (self.element(op.acc()), self.0.lanes(op.acc()));
        self.fold((op.combining(), ty), &Loops { sizes, kept }, &source, acc, mask)
    }

    pub(super) fn contract(
        &mut self,
        op: ContractOperation,
        mask: Option<&[M::Lane]>,
    ) -> Result<Lanes<M>> {
        let along = |map: AffineMap| map.results().iter().filter_map(|it| it.as_dim()).collect();
        let (ty, maps) = (self.element(op.acc()), op.indexing_maps());
        let mut loops = Loops { sizes: vec![1; op.iterator_types().len()], kept: along(maps[2]) };
        let mut factors = Vec::new();
        for (operand, &map) in [op.lhs(), op.rhs()].into_iter().zip(maps) {
            let along: Vec<usize> = along(map);
            along.iter().zip(self.shape(operand)).for_each(|(&k, size)| loops.sizes[k] = size);
            let lanes = self.widen(self.0.lanes(operand), [self.element(operand), ty], true)?;
            factors.push((lanes, along));
        }
        self.fold((op.combining(), ty), &loops, &factors, self.0.lanes(op.acc()), mask)
    }

    /// As in MLIR, a product of floats is added to the accumulator with one rounding.
    pub(super) fn outer_product(
        &mut self,
        op: OuterProductOperation,
        mask: Option<&[M::Lane]>,
    ) -> Result<Lanes<M>> {
        let (ty, columns) = (self.element(op.lhs()), self.0.lanes(op.rhs()));
        let pairs = self.0.lanes(op.lhs()).into_iter();
        let (left, right): (Lanes<M>, Lanes<M>) =
            pairs.flat_map(|row| columns.iter().map(move |&column| (row, column))).unzip();
        let product = |this: &mut Self| this.same(combining(Kind::Mul, ty), ty, &[&left, &right]);
        let Some(acc) = op.acc().map(|acc| self.0.lanes(acc)) else { return product(self) };
        let new = match combining(op.combining(), ty) {
            OpKind::AddF => self.same(OpKind::MathFma, ty, &[&left, &right, &acc])?,
            kind => product(self).and_then(|product| self.same(kind, ty, &[&product, &acc]))?,
        };
        mask.map_or(Ok(new.clone()), |mask| self.same(OpKind::Select, ty, &[mask, &new, &acc]))
    }

    /// As in MLIR, an inclusive scan does not use its initial value.
    pub(super) fn scan(&mut self, op: ScanOperation) -> Result<Lanes<M>> {
        let (sizes, source) = (self.shape(op.source()), self.0.lanes(op.source()));
        let (all, ty): (Vec<_>, _) = ((0..sizes.len()).collect(), self.element(op.source()));
        let kept = all.iter().copied().filter(|&k| k as i64 != op.reduction_dim()).collect();
        let (loops, mut scanned) = (Loops { sizes, kept }, source.clone());
        let (mut so_far, mut previous) = (self.0.lanes(op.initial_value()), None);
        for iterations in loops.terms() {
            let slice = loops.pick(&source, &all, &iterations);
            so_far = match previous.replace(slice.clone()) {
                None if op.inclusive() => slice,
                None => so_far,
                Some(before) => {
                    let term = if op.inclusive() { slice } else { before };
                    self.same(combining(op.combining(), ty), ty, &[&so_far, &term])?
                }
            };
            for (at, &lane) in iterations.into_iter().zip(&so_far) {
                scanned[flat(&loops.sizes, at)] = lane;
            }
        }
        Ok([scanned, so_far].concat())
    }
}
