//! Indices and slice bounds that only the run can wrap, clamp and check.

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index, Node, Var};

use super::MAX_PARAM;
use crate::python::stop::{INDEX_ERROR, OVERFLOW_ERROR, Stop, VALUE_ERROR};
use crate::python::value::Range;
use crate::python::{Result, Tracer, Value};

/// A message that takes an index and a length.
pub(super) fn out_of_bounds(axis: Option<usize>) -> String {
    match axis {
        Some(axis) => format!("index {{}} is out of bounds for axis {axis} with size {{}}"),
        None => "index {} is out of range for {} items".to_owned(),
    }
}

impl Tracer<'_> {
    /// `value` as an `I64`, if it is an integer that is neither affine nor known before the run.
    pub(super) fn late_integer(&mut self, value: &Value) -> Option<ExprId> {
        let Value::Number(x) = *value else { return None };
        let is_integer = self.dtype(x).is_integer() || self.dtype(x) == DType::Bool && x.weak;
        let is_late = is_integer && self.as_index(x.expr).is_none() && self.known(x.expr).is_none();
        is_late.then(|| {
            let signed = self.cast(x.expr, DType::I64);
            if self.dtype(x) != DType::U64 {
                return signed;
            }
            let (wraps, largest) =
                (self.compare(signed, Comparison::Less, 0.0), self.constant(i64::MAX));
            self.add(Expr::Select([wraps, largest, signed]), DType::I64)
        })
    }

    /// An integer for any use as an index, such as the end of a range.
    pub(super) fn late_index(&mut self, value: ExprId) -> Result<Index> {
        let [low, high] = [-MAX_PARAM, MAX_PARAM].map(Index::from);
        let is_outside = self.is_outside(value, &low, &high);
        self.raise_if(is_outside, OVERFLOW_ERROR, "the index or count {} is over 2**40", &[value])?;
        Ok(self.bind_once(value, low, high))
    }

    /// Where `index` points among `length` items. It raises `IndexError` if that is outside.
    pub(in crate::python) fn late_position(
        &mut self,
        index: ExprId,
        length: &Index,
        axis: Option<usize>,
    ) -> Result<Index> {
        let (last, size) = (length.clone() - 1, self.index_expr(length.clone()));
        if let Expr::Binary(BinaryOp::Remainder, [_, divisor]) = *self.node(index)
            && let Some(divisor) = self.as_index(divisor)
            && self.facts.holds(divisor.at_least(1))
            && self.facts.holds(divisor.at_most(length))
        {
            return Ok(self.bind_once(index, 0.into(), last));
        }
        let is_outside = self.is_outside(index, &-length.clone(), &last);
        self.raise_if(is_outside, INDEX_ERROR, &out_of_bounds(axis), &[index, size])?;
        // An affine index that cannot be negative stays affine, now that the run has checked it.
        if let Some(affine) = self.as_index(index).filter(|x| self.facts.holds(x.at_least(0))) {
            return Ok(affine);
        }
        let position = self.wrapped(index, size);
        Ok(self.bind_once(position, 0.into(), last))
    }

    /// Whether the run must decide what `stop` says varies. A strict loop first tries its splits.
    pub(in crate::python) fn is_left_to_run(&mut self, stop: &Stop) -> bool {
        let Some(id) = stop.varies_in else { return false };
        let declines = self.control.strict.contains(&id);
        self.control.declined += usize::from(declines);
        !declines
    }

    /// The positions that a slice picks, where the run decides how its bounds are clamped.
    pub(super) fn late_slice(
        &mut self,
        slice: &[Value],
        step: i64,
        length: &Index,
    ) -> Result<Range> {
        let shift = i64::from(step < 0);
        let (low, high) = (Index::from(-shift), length.clone() - shift);
        let [least, most, size] = [&low, &high, length].map(|index| self.index_expr(index.clone()));
        let mut bound = |value: &Value, default| -> Result<ExprId> {
            let expr = match self.late_integer(value) {
                _ if *value == Value::None => return Ok(default),
                Some(expr) => expr,
                None => self.offset(value).map(|index| self.index_expr(index))?,
            };
            let wrapped = self.wrapped(expr, size);
            let raised = self.integer_op(BinaryOp::Maximum, [wrapped, least]);
            Ok(self.integer_op(BinaryOp::Minimum, [raised, most]))
        };
        let [first, end] = if step < 0 { [most, least] } else { [least, most] };
        let (start, stop) = (bound(&slice[0], first)?, bound(&slice[1], end)?);
        let span = self
            .integer_op(BinaryOp::Subtract, if step < 0 { [start, stop] } else { [stop, start] });
        let [zero, slack, stride] = [0, step.abs() - 1, step.abs()].map(|x| self.constant(x));
        let padded = self.integer_op(BinaryOp::Add, [span, slack]);
        let count = self.integer_op(BinaryOp::FloorDivide, [padded, stride]);
        let count = self.integer_op(BinaryOp::Maximum, [count, zero]);
        let start = self.as_index(start).unwrap_or_else(|| self.bind_once(start, low, high));
        Ok(Range { start, step, count: self.bind_once(count, 0.into(), length.clone()) })
    }

    /// Whether an axis of length `from` is matched with `to` during the run, as it now is if the
    /// data decide one of them.
    pub(super) fn matches_later(&mut self, from: &Index, to: &Index) -> Result<bool> {
        let is_one = |extent: &Index| extent.as_constant() == Some(1);
        if is_one(from) || is_one(to) || !self.facts.is_bound(&(from.clone() - to)) {
            return Ok(false);
        }
        let lengths = [from, to].map(|extent| self.index_expr(extent.clone()));
        let differ = self.add(Expr::Compare(Comparison::NotEqual, lengths), DType::Bool);
        let start = self.draft.nodes.len();
        let shorter = self.integer_op(BinaryOp::Minimum, lengths);
        let broadcasts = self.compare(shorter, Comparison::Equal, 1.0);
        let message = "cannot broadcast a slice whose length the data decide";
        self.refuse_if(broadcasts, message, "give both sides the same length")?;
        let message = "operands could not be broadcast together: an axis has lengths {} and {}";
        self.raise_if(differ, VALUE_ERROR, message, &lengths)?;
        let then = self.draft.nodes.split_off(start);
        self.draft.nodes.push(Node::If { condition: differ, then, otherwise: Vec::new() });
        Ok(true)
    }

    /// A count, or zero in the runs where it is negative.
    pub(in crate::python) fn not_negative(&mut self, count: &Index) -> Index {
        if self.facts.holds(count.at_least(0)) {
            return count.clone();
        }
        let operands = [self.index_expr(count.clone()), self.constant(0_i64)];
        let clamped = self.integer_op(BinaryOp::Maximum, operands);
        self.bind_index(clamped, 0.into(), (2 * MAX_PARAM).into())
    }

    fn integer_op(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> ExprId {
        self.add(Expr::Binary(op, operands), DType::I64)
    }

    /// `index`, counted from the end if it is negative.
    fn wrapped(&mut self, index: ExprId, size: ExprId) -> ExprId {
        let is_negative = self.compare(index, Comparison::Less, 0.0);
        let from_end = self.integer_op(BinaryOp::Add, [index, size]);
        self.add(Expr::Select([is_negative, from_end, index]), DType::I64)
    }

    fn is_outside(&mut self, value: ExprId, low: &Index, high: &Index) -> ExprId {
        let sides = [(Comparison::Less, low), (Comparison::Greater, high)].map(|(op, end)| {
            let end = self.index_expr(end.clone());
            self.add(Expr::Compare(op, [value, end]), DType::Bool)
        });
        self.add(Expr::Binary(BinaryOp::Or, sides), DType::Bool)
    }

    /// As [`Self::bind_index`], for a number: one that is bound already keeps its index, so that
    /// equal slices have equal shapes.
    fn bind_once(&mut self, number: ExprId, low: Index, high: Index) -> Index {
        let earlier = self.draft.nodes.iter().rev().find_map(|node| match *node {
            Node::Bind { id, value } if value == number => Some(&self.facts.bound[&id]),
            _ => None,
        });
        match earlier.filter(|span| span.first == low).map(|span| span.id) {
            Some(id) => Index::var(Var::Loop(id)),
            None => self.bind_index(number, low, high),
        }
    }
}
