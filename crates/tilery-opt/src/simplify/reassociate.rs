//! Rearranges sums under `fastmath`, so that they take fewer operations.
//!
//! Equal coefficients are factored out. A dense stencil is also split into columns, one for each
//! offset along the contiguous axis, over sums of the rows that have equal weights:
//!
//! ```text
//! rows = u[y - 1, x] + u[y + 1, x]
//! side = b * u[y, x] + c * rows              out[y, x] = side[x - 1] + middle[x] + side[x + 1]
//! middle = a * u[y, x] + b * rows
//! ```
//!
//! A row kernel computes each column once and shifts it. See Basu and others, "Compiler-directed
//! transformation for higher-order stencils" (IPDPS 2015).

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use tilery_program::{
    Access, BinaryOp, DType, Expr, ExprId, Exprs, Index, Node, Program, Scalar, UnaryOp, Var,
};

use super::each_list;
use crate::region::{mentions_axis, replacing};
use crate::sweep::memory_order;

/// A sum with fewer loads that have neighbours along their rows is not split into columns.
const MIN_DENSE_LOADS: usize = 9;

pub fn reassociate(program: &mut Program) {
    each_list(program, &mut |program, mut nodes| {
        for node in &mut nodes {
            if let Node::Statement(statement) = node
                && !statement.extents.is_empty()
            {
                let axes = memory_order(program, statement);
                statement.value = Rearranger::new(&mut program.exprs, statement.value, axes).run();
            }
        }
        nodes
    });
}

/// A factor that is the same at every point; `None` for one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Weight {
    factor: Option<ExprId>,
    is_negative: bool,
}

const ONE: Weight = Weight { factor: None, is_negative: false };

type Terms = Vec<(Weight, ExprId)>;

struct Rearranger<'a> {
    exprs: &'a mut Exprs,
    root: ExprId,
    /// The statement's axes, the contiguous one last.
    axes: Vec<usize>,
    /// How many users each value has, if it differs from point to point.
    users: HashMap<ExprId, usize>,
}

impl<'a> Rearranger<'a> {
    fn new(exprs: &'a mut Exprs, root: ExprId, axes: Vec<usize>) -> Self {
        let mut users = HashMap::new();
        for id in exprs.reachable(root) {
            let mut varies = match &exprs[id] {
                Expr::Load(load) => load.indices.iter().any(mentions_axis),
                Expr::Index(index) => mentions_axis(index),
                _ => false,
            };
            for operand in exprs[id].operands() {
                varies |= users.get_mut(operand).map(|count| *count += 1).is_some();
            }
            users.extend(varies.then_some((id, 0)));
        }
        Self { exprs, root, axes, users }
    }

    /// Works from the leaves up. A sum stays a list of terms until something else needs its value.
    fn run(mut self) -> ExprId {
        let (mut sums, mut values) = (HashMap::<ExprId, Terms>::new(), HashMap::new());
        for id in self.exprs.reachable(self.root) {
            let (mut expr, dtype) = (self.exprs[id].clone(), self.exprs.dtype(id));
            let operands = expr.operands().to_vec();
            let scales = self.scales(&expr, dtype).filter(|_| self.users.contains_key(&id));
            let mut terms = Terms::new();
            for (position, operand) in operands.iter().enumerate() {
                let scale = scales.as_ref().map(|scales| scales[position]);
                let is_own = self.users.get(operand) == Some(&1);
                let inner = sums.remove(operand);
                match (scale, inner) {
                    (Some(None), _) => {}
                    (Some(Some(scale)), Some(inner)) if is_own => {
                        terms.extend(
                            inner.into_iter().map(|(it, value)| (self.times(it, scale), value)),
                        );
                    }
                    (scale, inner) => {
                        if let Some(inner) = inner {
                            values.insert(*operand, self.cheaper(inner, values[operand]));
                        }
                        terms.extend(scale.flatten().map(|scale| (scale, values[operand])));
                    }
                }
            }
            expr.operands_mut().iter_mut().for_each(|operand| *operand = values[operand]);
            let plain = match (expr, scales.as_deref()) {
                (
                    Expr::Binary(BinaryOp::Divide, [a, _]),
                    Some([Some(Weight { factor: Some(by), .. }), None]),
                ) => Expr::Binary(BinaryOp::Multiply, [a, *by]),
                (expr, _) => expr,
            };
            values.insert(id, self.exprs.add(plain, dtype));
            sums.extend(scales.map(|_| (id, terms)));
        }
        let plain = values[&self.root];
        sums.remove(&self.root).map_or(plain, |terms| self.cheaper(terms, plain))
    }

    /// If `expr` is linear, the weight of each operand, or `None` for one that is part of a weight.
    fn scales(&mut self, expr: &Expr, dtype: DType) -> Option<Vec<Option<Weight>>> {
        let minus = Some(Weight { is_negative: true, ..ONE });
        let by = |factor| Some(Weight { factor: Some(factor), ..ONE });
        let is_fixed = |id| !self.users.contains_key(&id);
        Some(match *expr {
            _ if !dtype.is_float() => return None,
            Expr::Binary(BinaryOp::Add, _) => vec![Some(ONE), Some(ONE)],
            Expr::Binary(BinaryOp::Subtract, _) => vec![Some(ONE), minus],
            Expr::Unary(UnaryOp::Negate, _) => vec![minus],
            Expr::Binary(BinaryOp::Multiply, [a, _]) if is_fixed(a) => vec![None, by(a)],
            Expr::Binary(BinaryOp::Multiply, [_, b]) if is_fixed(b) => vec![by(b), None],
            Expr::Binary(BinaryOp::Divide, [_, b]) if is_fixed(b) => {
                let one = self.number(1.0, dtype);
                vec![by(self.binary(BinaryOp::Divide, one, b)), None]
            }
            _ => return None,
        })
    }

    fn number(&mut self, value: f64, dtype: DType) -> ExprId {
        self.exprs.add(Expr::Constant(Scalar::from(value).cast(dtype)), dtype)
    }

    fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        let (expr, dtype) = (Expr::Binary(op, [a, b]), self.exprs.dtype(a));
        let folded = match (&self.exprs[a], &self.exprs[b]) {
            (&Expr::Constant(x), &Expr::Constant(y)) => {
                expr.apply(dtype, |id| if id == a { x } else { y })
            }
            _ => None,
        };
        self.exprs.add(folded.map_or(expr, Expr::Constant), dtype)
    }

    fn times(&mut self, a: Weight, b: Weight) -> Weight {
        let factor = a
            .factor
            .into_iter()
            .chain(b.factor)
            .reduce(|a, b| self.binary(BinaryOp::Multiply, a, b));
        Weight { factor, is_negative: a.is_negative != b.is_negative }
    }

    /// The sum of `terms`, or else `plain`, which is that sum as it was written.
    fn cheaper(&mut self, terms: Terms, plain: ExprId) -> ExprId {
        let terms = self.collected(terms);
        let (mut columns, rest) = self.in_columns(terms);
        let is_dense = !columns.is_empty();
        columns.extend(rest);
        let rearranged = self.factored(columns);
        if is_dense || self.operations(rearranged) < self.operations(plain) {
            rearranged
        } else {
            plain
        }
    }

    /// How many it takes at each point, if each sum takes in a product.
    fn operations(&mut self, root: ExprId) -> usize {
        let varying = Rearranger::new(self.exprs, root, Vec::new()).users;
        let is_product = |id: &ExprId| {
            varying.contains_key(id)
                && matches!(self.exprs[*id], Expr::Binary(BinaryOp::Multiply, _))
        };
        let count = |id: &ExprId| match &self.exprs[*id] {
            Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, operands) => {
                usize::from(!operands.iter().any(is_product))
            }
            other => usize::from(!other.operands().is_empty()),
        };
        varying.keys().map(count).sum()
    }

    /// One term for each value, and none for the zero that Python's `sum` starts from.
    fn collected(&mut self, terms: Terms) -> Terms {
        let mut weights = IndexMap::<_, Vec<_>>::new();
        for (weight, value) in terms {
            if !matches!(self.exprs[value], Expr::Constant(it) if it.to_f64() == 0.0) {
                weights.entry(value).or_default().push(weight);
            }
        }
        let total = |(value, weights): (ExprId, Vec<Weight>)| {
            let [only] = weights[..] else {
                let one = self.number(1.0, self.exprs.dtype(value));
                let signed = weights.iter().map(|it| (it.is_negative, it.factor.unwrap_or(one)));
                let (is_negative, factor) = self.signed_sum(signed.collect());
                return (Weight { factor: Some(factor), is_negative }, value);
            };
            (only, value)
        };
        weights.into_iter().map(total).collect()
    }

    /// Each value comes with whether it is negated, and so does their sum.
    fn signed_sum(&mut self, mut values: Vec<(bool, ExprId)>) -> (bool, ExprId) {
        values.sort_by_key(|&(is_negative, _)| is_negative);
        let add = |(first, sum), (next, value)| {
            (
                first,
                self.binary(
                    if first == next { BinaryOp::Add } else { BinaryOp::Subtract },
                    sum,
                    value,
                ),
            )
        };
        values.into_iter().reduce(add).expect("a sum has a term")
    }

    /// Multiplies once by each factor.
    fn factored(&mut self, terms: Terms) -> ExprId {
        let mut groups = IndexMap::<_, Vec<_>>::from([(None, Vec::new())]);
        terms.into_iter().for_each(|(it, value)| {
            groups.entry(it.factor).or_default().push((it.is_negative, value))
        });
        let scaled = |(factor, values): (Option<ExprId>, Vec<_>)| {
            let (is_negative, sum) = self.signed_sum(values);
            (is_negative, factor.map_or(sum, |factor| self.binary(BinaryOp::Multiply, factor, sum)))
        };
        let products =
            groups.into_iter().filter(|(_, values)| !values.is_empty()).map(scaled).collect();
        match self.signed_sum(products) {
            (true, sum) => self.exprs.add(Expr::Unary(UnaryOp::Negate, sum), self.exprs.dtype(sum)),
            (false, sum) => sum,
        }
    }

    /// The columns of the loads that are read at several offsets along their rows, if there are
    /// enough of those, and the other terms.
    fn in_columns(&mut self, terms: Terms) -> (Terms, Terms) {
        let along = *self.axes.last().expect("the statement has an axis");
        let mut rows = IndexMap::<Access, BTreeMap<i64, (Weight, ExprId)>>::new();
        for &(weight, value) in &terms {
            if let Expr::Load(load) = &self.exprs[value]
                && let Some(offset) = offset_along(load, along)
            {
                let row = load.substitute(&replacing(
                    Var::Axis(along),
                    Index::var(Var::Axis(along)) - offset,
                ));
                rows.entry(row).or_default().insert(offset, (weight, value));
            }
        }
        rows.retain(|_, cells| cells.len() > 1);
        if rows.len() < 2 || rows.values().map(BTreeMap::len).sum::<usize>() < MIN_DENSE_LOADS {
            return (Vec::new(), terms);
        }
        let mut classes = IndexMap::<_, Vec<_>>::new();
        for (row, cells) in &rows {
            let weights: Vec<_> =
                cells.iter().map(|(&offset, &(weight, _))| (offset, weight)).collect();
            classes.entry(weights).or_default().push((row, cells));
        }
        let mut columns = BTreeMap::<i64, Terms>::new();
        for (weights, members) in classes {
            for (offset, weight) in weights {
                let loads = members.iter().map(|(row, cells)| (*row, cells[&offset].1));
                columns
                    .entry(offset)
                    .or_default()
                    .push((weight, self.sum_of_rows(loads.collect())));
            }
        }
        let is_taken = |value| rows.values().flat_map(BTreeMap::values).any(|&(_, it)| it == value);
        let rest = terms.into_iter().filter(|&(_, value)| !is_taken(value)).collect();
        (columns.into_values().map(|column| (ONE, self.factored(column))).collect(), rest)
    }

    /// Adds across planes first, since jammed rows then have those sums in common.
    fn sum_of_rows(&mut self, mut loads: Vec<(&Access, ExprId)>) -> ExprId {
        let across = self.axes.len().checked_sub(2).map(|k| self.axes[k]);
        let line = |row: &Access| across.and_then(|k| offset_along(row, k));
        loads.sort_by_key(|(row, _)| (line(row), row.array, &row.indices));
        let lines = loads.chunk_by(|a, b| line(a.0) == line(b.0));
        let sums = lines
            .map(|it| self.signed_sum(it.iter().map(|&(_, load)| (false, load)).collect()))
            .collect();
        self.signed_sum(sums).1
    }
}

/// The constant in the one index that advances by a cell along axis `k`.
fn offset_along(load: &Access, k: usize) -> Option<i64> {
    let mut moving = load.indices.iter().filter(|it| it.mentions(&|var| *var == Var::Axis(k)));
    let index = moving.next().filter(|_| moving.next().is_none())?;
    (index.coefficient(&Var::Axis(k)) == 1).then(|| index.constant_term())
}
