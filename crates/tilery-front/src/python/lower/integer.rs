//! Integers that can be used as indices.
//!
//! Sums and constant multiples stay affine. Anything else that is fixed for the run, such as
//! `nx * ny` or `int(end / dt)`, becomes a parameter of its own.

use cranelift_entity::EntityRef;
use tilery_program::{BinaryOp, DType, Expr, ExprId, Index, Param, Var};

use crate::python::loops::{MAX_PEELED, MAX_PERIOD};
use crate::python::stop::TYPE_ERROR;
use crate::python::value::Number;
use crate::python::{Result, Tracer, Value};

// Together these keep the arithmetic on indices, which must not overflow, inside 64 bits.
pub const MAX_PARAM: i64 = 1 << 40;
const MAX_FACTOR: u64 = 1 << 20;
pub(super) const MAX_OFFSET: i64 = 1 << 60;

fn is_small(index: &Index) -> bool {
    index.terms().iter().all(|(_, factor)| factor.unsigned_abs() <= MAX_FACTOR)
        && index.constant_term().unsigned_abs() <= MAX_OFFSET.unsigned_abs()
}

impl Tracer<'_> {
    pub(in crate::python) fn as_index(&self, expr: ExprId) -> Option<Index> {
        let index = match self.node(expr) {
            Expr::Constant(value) if value.dtype() == DType::I64 => value.to_i64().into(),
            Expr::Index(index) => index.clone(),
            _ => return None,
        };
        is_small(&index).then_some(index)
    }

    pub(in crate::python) fn index_expr(&mut self, index: Index) -> ExprId {
        match index.as_constant() {
            Some(value) => self.constant(value),
            None => self.add(Expr::Index(index), DType::I64),
        }
    }

    /// A Python `int`.
    pub(in crate::python) fn integer(&mut self, index: Index) -> Value {
        Number { expr: self.index_expr(index), weak: true }.into()
    }

    /// The parameter whose value is the known integer `value`.
    pub(super) fn param(&mut self, value: ExprId) -> Index {
        let now = self.known(value).expect("a parameter is known before the run").to_i64();
        let param = *self.draft.params.entry(value).or_insert_with(|| {
            self.facts.values.push(now);
            self.draft.program.params.push(Param { value })
        });
        Index::var(Var::Param(param))
    }

    pub(in crate::python) fn bounded_param(&mut self, value: ExprId) -> ExprId {
        let param = self.param(value);
        self.draft.bounds.extend([param.at_most(MAX_PARAM), param.at_least(-MAX_PARAM)]);
        self.index_expr(param)
    }

    /// `value` as an index: affine in parameters and loop indices.
    pub(in crate::python) fn index(&mut self, value: &Value) -> Result<Index> {
        let number = match value {
            Value::Number(number) if self.dtype(*number).is_integer() => *number,
            Value::Number(number) if self.dtype(*number) == DType::Bool && number.weak => *number,
            Value::Array(_) | Value::Other(..) => {
                return Err(self.refuse_value(value, "as an index"));
            }
            _ => {
                let message =
                    format!("{} cannot be interpreted as an integer", self.describe(value));
                return Err(self.raise(TYPE_ERROR, message));
            }
        };
        let expr = self.cast(number.expr, DType::I64);
        if let Some(index) = self.as_index(expr) {
            return Ok(index);
        }
        match self.test_magnitude(expr, MAX_PARAM as f64) {
            Some(true) => Ok(self.param(expr)),
            Some(false) => {
                Err(self.refuse("this index or size is too large", "keep it below 2**40"))
            }
            None => self.late_index(expr),
        }
    }

    /// `op` on two `I64`s, if the result is affine.
    pub(super) fn affine(&mut self, op: BinaryOp, operands: [ExprId; 2]) -> Option<ExprId> {
        let [a, b] = operands.map(|operand| self.as_index_or_param(operand, operands, op));
        let (a, b) = (a?, b?);
        let factor = |index: &Index| index.as_constant().filter(|k| k.unsigned_abs() <= MAX_FACTOR);
        let scale = |index: &Index, by: i64| {
            let offset = index.constant_term().checked_mul(by);
            offset.map(|_| index.clone() * by)
        };
        let result = match (op, factor(&a), factor(&b)) {
            (BinaryOp::Add, ..) => a + b,
            (BinaryOp::Subtract, ..) => a - b,
            (BinaryOp::Multiply, Some(k), _) => scale(&b, k)?,
            (BinaryOp::Multiply, _, Some(k)) => scale(&a, k)?,
            (BinaryOp::FloorDivide, _, Some(k @ 1..)) => a.floor_div(k),
            (BinaryOp::Remainder, _, Some(k @ 1..)) => a.modulo(k),
            _ => return None,
        };
        is_small(&result).then(|| self.index_expr(result))
    }

    /// `(i + 1) % n` and its kin in a loop over about `n` items. The loop is split where they wrap,
    /// which leaves a stencil with constant offsets.
    pub(super) fn wrapped_at_edges(&mut self, [a, b]: [ExprId; 2]) -> Result<Option<Index>> {
        let x =
            self.as_index(a).filter(|x| !self.facts.loops.is_empty() && !self.facts.is_bound(x));
        let Some(x) = x.filter(|_| self.known(b).is_some()) else { return Ok(None) };
        let n = self.index(&Number { expr: b, weak: true }.into()).ok();
        let Some(n) = n.filter(|n| n.as_constant().is_none()) else { return Ok(None) };
        // At sizes that are huge, unlike and multiples of every period, only a constant is small.
        let huge = |var: &Var| {
            if let Var::Param(param) = var { (6 * param.index() as i64 + 6) << 20 } else { 0 }
        };
        let is_near = |end: Index| {
            let mut gaps = (0..3).filter_map(|k| (end.clone() - n.clone() * k).evaluate(&huge));
            gaps.any(|gap| (-MAX_PEELED - 1..=MAX_PEELED).contains(&gap))
        };
        let ends = [self.facts.greatest(&x), -self.facts.greatest(&-x.clone())];
        let room = [x.at_least(-n.clone()), x.below(n.clone() * 3)];
        if !ends.into_iter().all(is_near) || !room.into_iter().all(|it| self.facts.holds(it)) {
            return Ok(None);
        }
        let mut wrapped = x + &n;
        loop {
            match self.decide(wrapped.below(&n), "whether this index wraps") {
                Ok(true) => return Ok(Some(wrapped)),
                Ok(false) => wrapped = wrapped - &n,
                Err(stop) if self.prefers_split(&wrapped.below(&n)) => return Err(stop),
                Err(_) => return Ok(None),
            }
        }
    }

    /// An operand as an index. Beside a loop's index, a known integer is made a parameter, since
    /// the result could not become one later. A divisor that makes iterations alternate is
    /// compiled in.
    fn as_index_or_param(&mut self, expr: ExprId, all: [ExprId; 2], op: BinaryOp) -> Option<Index> {
        let moves = |index: Index| self.facts.innermost(&index).is_some();
        if !all.iter().any(|&operand| self.as_index(operand).is_some_and(moves)) {
            return self.as_index(expr);
        }
        let Some(value) = self.known(expr) else { return self.as_index(expr) };
        let index = self.index(&Number { expr, weak: true }.into()).ok()?;
        let divides = matches!(op, BinaryOp::FloorDivide | BinaryOp::Remainder) && expr == all[1];
        let alternates = divides && (2..=MAX_PERIOD).contains(&value.to_i64());
        if alternates {
            self.pin(&index, "this divisor").ok().map(Index::from)
        } else {
            Some(index)
        }
    }
}
