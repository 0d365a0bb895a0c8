//! The loops and branches of `affine` and `scf`.

use std::collections::BTreeSet;

use tilery_ir::ops::{
    AffineDialectOperation as Affine, AffineIfOperation, AffineParallelOperation,
    ScfDialectOperation as Scf,
};
use tilery_ir::{AffineMap, AffineOperator, Region, Type, Value};
use tilery_program::{
    Access, Array, ArrayId, BinaryOp, Carried, Comparison, DType, Expr, ExprId, Index, Loop, Node,
    Storage, Var,
};

use super::{Number, Read, Reader, ranges};

/// The most places at which a loop is split.
const MAX_CUTS: usize = 8;

/// A loop, but for its range.
#[derive(Clone, Copy)]
struct Body<'m> {
    region: &'m Region,
    inits: &'m [Value],
    results: &'m [Value],
    /// Which of the region's arguments it counts, and the loop that has the later ones.
    axis: usize,
    parallel: Option<AffineParallelOperation<'m>>,
}

impl<'m> Body<'m> {
    fn new(region: &'m Region, inits: &'m [Value], results: &'m [Value]) -> Self {
        Self { region, inits, results, axis: 0, parallel: None }
    }
}

impl<'m> Reader<'_, 'm> {
    pub(super) fn affine(&mut self, op: Affine<'m>) -> Read {
        let results = op.as_operation().results();
        let number = match op {
            Affine::AffineApply(op) => self.extreme(BinaryOp::Minimum, op.map(), op.arguments()),
            Affine::AffineMin(op) => self.extreme(BinaryOp::Minimum, op.map(), op.arguments()),
            Affine::AffineMax(op) => self.extreme(BinaryOp::Maximum, op.map(), op.arguments()),
            Affine::AffineLoad(op) => {
                return self.load(results[0], op.base(), op.map(), op.arguments());
            }
            Affine::AffineStore(op) => {
                return self.store(op.value(), op.base(), op.map(), op.arguments());
            }
            Affine::AffineFor(op) => {
                let ends = [
                    (op.lower_map(), op.lower_arguments()),
                    (op.upper_map(), op.upper_arguments()),
                ];
                return self.between(ends, op.step(), Body::new(op.body(), op.inits(), results));
            }
            Affine::AffineParallel(op) => {
                return self
                    .axes(Body { parallel: Some(op), ..Body::new(op.body(), &[], &[]) }, 0)
                    .map(drop);
            }
            Affine::AffineIf(op) => return self.affine_if(op),
            _ => return Err("it works on vectors".into()),
        };
        self.numbers.insert(results[0], number);
        Ok(())
    }

    pub(super) fn scf(&mut self, op: Scf<'m>) -> Read {
        let results = op.as_operation().results();
        match op {
            Scf::For(op) if self.source.module.type_of(op.step()) == Type::INDEX => {
                let [lower, upper, step] =
                    [op.lower(), op.upper(), op.step()].map(|it| self.numbers[&it].clone());
                let step = if let Number::Affine(step) = step { step.as_constant() } else { None };
                let step =
                    step.filter(|&step| step > 0).ok_or("its step is not a positive constant")?;
                self.count([lower, upper], step, Body::new(op.body(), op.inits(), results))
            }
            Scf::If(op) => {
                let condition = self.expr(op.condition());
                self.branch(condition, [op.then_region(), op.else_region()], results)
            }
            _ => Err("only loops that count an index can be tiled".into()),
        }
    }

    /// Gives the terminator's operands.
    fn region(&mut self, region: &'m Region) -> Read<Vec<Value>> {
        let (terminator, operations) = region.operations.split_last().expect("it has a terminator");
        for operation in operations {
            self.at(operation, |this| this.operation(operation))?;
        }
        Ok(terminator.operands().collect())
    }

    fn apart(&mut self, read: impl FnOnce(&mut Self) -> Read) -> Read<Vec<Node>> {
        let outer = std::mem::take(&mut self.nodes);
        read(self)?;
        Ok(std::mem::replace(&mut self.nodes, outer))
    }

    fn name_cell(&mut self, value: Value, cell: &Access) {
        let number = Number::Computed(self.contents(cell));
        self.numbers.insert(value, number);
    }

    /// Reads the loops over the axes from `axis` on, or if there are none, the region.
    fn axes(&mut self, body: Body<'m>, axis: usize) -> Read<Vec<Value>> {
        let Some(op) = body.parallel.filter(|op| axis < op.steps().len()) else {
            return self.region(body.region);
        };
        self.between(op.bounds(axis), op.steps()[axis], Body { axis, ..body }).map(|()| Vec::new())
    }

    fn between(
        &mut self,
        [lower, upper]: [(AffineMap, &[Value]); 2],
        step: i64,
        body: Body<'m>,
    ) -> Read {
        let lower = self.extreme(BinaryOp::Maximum, lower.0, lower.1);
        let upper = self.extreme(BinaryOp::Minimum, upper.0, upper.1);
        self.count([lower, upper], step, body)
    }

    fn count(&mut self, [lower, upper]: [Number; 2], step: i64, body: Body<'m>) -> Read {
        ranges::small(step.into()).ok_or("its step is over 2^31")?;
        let lower = Number::Affine(self.index(lower));
        let length = self.subtract(upper, lower.clone());
        let count = self.combine(AffineOperator::CeilDiv, length, Number::Affine(step.into()));
        let count = match count {
            Number::Affine(count) if let Some(constant) = count.as_constant() => {
                constant.max(0).into()
            }
            Number::Affine(count)
                if self.assume(count.clone() - i64::from(ranges::is_fixed(&count))) =>
            {
                count
            }
            _ => {
                let [count, zero] = [count, Number::Affine(0.into())].map(|it| self.computed(it));
                let count = self.binary(BinaryOp::Maximum, count, zero);
                self.index(Number::Computed(count))
            }
        };
        let ends = if step == 1 && body.inits.is_empty() {
            self.cuts(body, &lower, &count)
        } else {
            vec![count]
        };
        let mut start = Index::from(0);
        for end in ends {
            let first =
                self.combine(AffineOperator::Add, lower.clone(), Number::Affine(start.clone()));
            self.repeat(first, step, end.clone() - start, body)?;
            start = end;
        }
        Ok(())
    }

    /// The ends of the parts of a loop in which no `affine.if` on its edges changes its mind. It is
    /// assumed to be long enough for them all.
    fn cuts(&mut self, body: Body<'m>, lower: &Number, count: &Index) -> Vec<Index> {
        let (mut early, mut late, mut branches) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for operation in &body.region.operations {
            operation.walk(&mut |inner| branches.extend(AffineIfOperation::try_from(inner)));
        }
        let counter = Var::Loop(self.new_name());
        let position =
            self.combine(AffineOperator::Add, lower.clone(), Number::Affine(Index::var(counter)));
        self.numbers.insert(body.region.arguments[body.axis], position);
        let unknown = Number::Computed(self.add(Expr::Constant(0_i64.into()), DType::I64));
        for op in branches {
            let known = |value| self.numbers.get(value).unwrap_or(&unknown).clone();
            let arguments: Vec<_> = op.arguments().iter().map(known).collect();
            for (expr, is_equality) in op.condition().constraints() {
                let Number::Affine(slack) =
                    self.evaluate(expr, arguments.split_at(op.condition().dims()))
                else {
                    continue;
                };
                let sign = slack.coefficient(&counter);
                let zero_at = Index::var(counter) - slack * sign.signum();
                let sides = [(sign == 1, 0), (sign == -1, 1)].into_iter();
                for (_, past) in
                    sides.filter(|&(changes, _)| changes || is_equality && sign.abs() == 1)
                {
                    let cut = zero_at.clone() + past;
                    match (cut.as_constant(), (count.clone() - &cut).as_constant()) {
                        (Some(at), left) if at > 0 && left.is_none_or(|left| left > 0) => {
                            _ = early.insert(at)
                        }
                        (None, Some(left @ 1..)) => _ = late.insert(left),
                        _ => {}
                    }
                }
            }
        }
        let edges = early.last().unwrap_or(&0) + late.last().unwrap_or(&0);
        if !(1..=MAX_CUTS).contains(&(early.len() + late.len()))
            || !self.assume(count.clone() - edges - 1)
        {
            return vec![count.clone()];
        }
        let late = late.into_iter().rev().chain([0]).map(|left| count.clone() - left);
        early.into_iter().map(Index::from).chain(late).collect()
    }

    fn repeat(&mut self, first: Number, step: i64, count: Index, body: Body<'m>) -> Read {
        let Body { region, inits, results, axis, .. } = body;
        if count.as_constant() == Some(1) && inits.is_empty() {
            self.numbers.insert(region.arguments[axis], first);
            return self.axes(body, axis + 1).map(drop);
        }
        let (id, mut cells, mut carried) = (self.new_name(), Vec::new(), Vec::new());
        let counter = self.combine(
            AffineOperator::Add,
            first,
            Number::Affine(Index::var(Var::Loop(id)) * step),
        );
        self.numbers.insert(region.arguments[axis], counter);
        for (at, (&init, &argument)) in inits.iter().zip(&region.arguments[1..]).enumerate() {
            if let Some(&initial) = self.arrays.get(&init) {
                let variable = self.carry(initial, &carried)?;
                self.arrays.extend([(argument, variable), (results[at], variable)]);
                carried.push((at, Carried { variable, initial, next: variable }));
            } else {
                let value = self.expr(init);
                cells.push((at, self.variable(value)));
                [argument, results[at]]
                    .into_iter()
                    .for_each(|it| self.name_cell(it, &cells[cells.len() - 1].1));
            }
        }
        self.loops.push((id, count.clone()));
        let nodes = self.apart(|this| {
            let yielded = this.axes(body, axis + 1)?;
            carried.iter_mut().for_each(|(at, name)| name.next = this.arrays[&yielded[*at]]);
            this.assign_all(&cells, &yielded);
            Ok(())
        })?;
        self.loops.pop();
        let carried: Vec<_> = carried.into_iter().map(|(_, name)| name).collect();
        if !carried.iter().all(|name| carried.iter().any(|other| other.next == name.variable)) {
            return Err("the memrefs that it carries do not just change places".into());
        }
        self.nodes.push(Node::Loop(Loop { id, count: Some(count), carried, body: nodes }));
        Ok(())
    }

    /// A name for an array that changes places with the `others`.
    fn carry(&mut self, initial: ArrayId, others: &[(usize, Carried)]) -> Read<ArrayId> {
        let array = self.nest.program.arrays[initial].clone();
        for (_, other) in others {
            let like = self.nest.program.arrays[other.initial].clone();
            let mut gaps = like.shape.iter().zip(&array.shape).map(|(a, b)| a.clone() - b);
            let is_alike = (like.dtype, &like.layout) == (array.dtype, &array.layout)
                && other.initial != initial;
            let mut is_zero = |gap: Index| {
                self.nest.program.assumptions.push(gap.equals(0));
                gap.as_constant().is_none_or(|gap| gap == 0)
            };
            if !is_alike || !gaps.all(&mut is_zero) {
                return Err("the memrefs that it carries are not different ones of one type".into());
            }
        }
        Ok(self.nest.program.arrays.push(Array { storage: Storage::Carried, ..array }))
    }

    /// Assigns as if all at once, since one value may be computed from another's cell.
    fn assign_all(&mut self, cells: &[(usize, Access)], values: &[Value]) {
        let mut exprs: Vec<_> = cells.iter().map(|(at, _)| self.expr(values[*at])).collect();
        for expr in exprs.iter_mut().skip(1) {
            let saved = self.variable(*expr);
            *expr = self.contents(&saved);
        }
        cells.iter().zip(exprs).for_each(|((_, cell), expr)| self.assign(cell, expr));
    }

    fn affine_if(&mut self, op: AffineIfOperation<'m>) -> Read {
        let (set, mut open, mut never) = (op.condition(), None, false);
        for (slack, &is_equality) in
            self.results_of(set.map(), op.arguments()).into_iter().zip(set.equalities())
        {
            if let Number::Affine(slack) = &slack {
                never |= self.is_known(&(-slack.clone() - 1))
                    || is_equality && self.is_known(&(slack.clone() - 1));
                if self.is_known(slack) && (!is_equality || self.is_known(&-slack.clone())) {
                    continue;
                }
            }
            let comparison = if is_equality { Comparison::Equal } else { Comparison::GreaterEqual };
            let operands = [slack, Number::Affine(0.into())].map(|it| self.computed(it));
            let holds = self.add(Expr::Compare(comparison, operands), DType::Bool);
            open = Some(open.map_or(holds, |others| self.binary(BinaryOp::And, others, holds)));
        }
        let (regions, results) =
            ([op.then_region(), op.else_region()], op.as_operation().results());
        if let Some(condition) = open.filter(|_| !never) {
            return self.branch(condition, regions, results);
        }
        for (result, yielded) in results.iter().zip(self.region(regions[usize::from(never)])?) {
            let number = self.dtype(yielded).map(|_| self.numbers[&yielded].clone())?;
            self.numbers.insert(*result, number);
        }
        Ok(())
    }

    fn branch(&mut self, condition: ExprId, regions: [&'m Region; 2], results: &[Value]) -> Read {
        let mut cells = Vec::new();
        for (at, &result) in results.iter().enumerate() {
            cells.push((at, self.dtype(result).map(|dtype| self.cell(dtype))?));
            self.name_cell(result, &cells[at].1);
        }
        self.branches += 1;
        let mut read = |region| {
            self.apart(|this| this.region(region).map(|yielded| this.assign_all(&cells, &yielded)))
        };
        let (then, otherwise) = (read(regions[0])?, read(regions[1])?);
        self.branches -= 1;
        self.nodes.push(Node::If { condition, then, otherwise });
        Ok(())
    }
}
