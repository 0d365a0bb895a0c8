//! What operators mean for each kind of value.

use ruff_python_ast::{self as ast, CmpOp, Operator};
use tilery_program::{BinaryOp, Comparison, DType, UnaryOp};

use crate::python::lower::Ufunc;
use crate::python::stop::{MOVE_OUT, VALUE_ERROR};
use crate::python::value::{Identity, Number, Sequence, SequenceKind};
use crate::python::{Result, Tracer, Value};
use crate::text::Conversion;

impl Tracer<'_> {
    /// An operator: Python's own between Python numbers, and otherwise NumPy's.
    pub(in crate::python) fn arithmetic(&mut self, op: Ufunc, operands: &[Value]) -> Result<Value> {
        // `np.float64` is also a `float`, so a Python `complex` on its left takes it as one.
        let is_complex = |x: &Number| x.weak && self.dtype(*x).is_complex();
        let follows_complex = matches!(operands, [Value::Number(first), _] if is_complex(first));
        let weak = |operand: &Value| match operand {
            Value::Number(x) if x.weak || follows_complex && self.dtype(*x) == DType::F64 => {
                Some(*x)
            }
            _ => None,
        };
        match operands.iter().map(weak).collect::<Option<Vec<_>>>() {
            Some(numbers) => Ok(self.python(op, &numbers)?.into()),
            // Without an array to take them in, sequences have operators of their own, or none.
            None if !operands.iter().any(|x| matches!(x, Value::Array(_)))
                && let Some(other) = operands.iter().find(|x| !matches!(x, Value::Number(_))) =>
            {
                Err(self.refuse_value(other, "in arithmetic"))
            }
            None => self.ufunc(op, operands, None),
        }
    }

    pub(in crate::python) fn unary_operator(
        &mut self,
        op: ast::UnaryOp,
        operand: Value,
    ) -> Result<Value> {
        let ufunc = match op {
            ast::UnaryOp::Not => {
                let truth = self.truth(&operand)?;
                return Ok(self.literal(!truth).into());
            }
            ast::UnaryOp::Invert => Ufunc::Unary(UnaryOp::Not),
            ast::UnaryOp::UAdd => Ufunc::Positive,
            ast::UnaryOp::USub => Ufunc::Unary(UnaryOp::Negate),
        };
        self.arithmetic(ufunc, &[operand])
    }

    pub(in crate::python) fn binary_operator(
        &mut self,
        op: Operator,
        a: Value,
        b: Value,
    ) -> Result<Value> {
        if let Some(result) = self.object_operator(op, &a, &b)? {
            return Ok(result);
        }
        match (op, &a, &b) {
            (Operator::Mod, Value::Str(template), _) => self.printf(template, &b),
            (Operator::Add, Value::Str(_) | Value::Text(_), Value::Str(_) | Value::Text(_)) => {
                self.as_string(&[a, b], Conversion::Str)
            }
            (Operator::Add, Value::Sequence(a), Value::Sequence(b)) => self.concatenate(a, b),
            (
                Operator::Mult,
                Value::Sequence(items),
                times @ Value::Number(Number { weak: true, .. }),
            )
            | (
                Operator::Mult,
                times @ Value::Number(Number { weak: true, .. }),
                Value::Sequence(items),
            ) => self.repeat(items, times),
            (Operator::MatMult, ..) => self.library("numpy.matmul", [a, b]),
            // For an array, NumPy takes `** 2` to mean `square`, whose type differs on booleans.
            (Operator::Pow, Value::Array(view), &Value::Number(exponent))
                if self.array(view.array).dtype == DType::Bool && self.is_two(exponent) =>
            {
                self.ufunc(Ufunc::Square, &[a], None)
            }
            _ => self.arithmetic(self.ufunc_of(op)?, &[a, b]),
        }
    }

    pub(super) fn in_place_operator(&mut self, op: Operator, a: Value, b: Value) -> Result<Value> {
        match &a {
            Value::Array(out) => self.ufunc(self.ufunc_of(op)?, &[a.clone(), b], Some(out)),
            _ if let (Operator::Add, [item]) = (op, b.elements())
                && b.is_sequence(SequenceKind::List)
                && (a.history().is_some() || a.is_sequence(SequenceKind::List)) =>
            {
                self.append(&a, item.clone()).and_then(|()| self.current(a))
            }
            _ if a.is_dict() || a.is_sequence(SequenceKind::List) => {
                self.update_container(op, a, b)
            }
            _ => self.binary_operator(op, a, b),
        }
    }

    fn is_two(&mut self, x: Number) -> bool {
        let is_two = self.compare(x.expr, Comparison::Equal, 2.0);
        x.weak && self.dtype(x) == DType::I64 && self.test(is_two) == Some(true)
    }

    fn ufunc_of(&self, op: Operator) -> Result<Ufunc> {
        let refuse =
            |advice| Err(self.refuse(format!("`{}` is not supported", op.as_str()), advice));
        Ok(Ufunc::Binary(match op {
            Operator::Add => BinaryOp::Add,
            Operator::Sub => BinaryOp::Subtract,
            Operator::Mult => BinaryOp::Multiply,
            Operator::Div => BinaryOp::Divide,
            Operator::FloorDiv => BinaryOp::FloorDivide,
            Operator::Mod => BinaryOp::Remainder,
            Operator::Pow => BinaryOp::Power,
            Operator::BitAnd => BinaryOp::And,
            Operator::BitOr => BinaryOp::Or,
            Operator::BitXor => BinaryOp::Xor,
            Operator::LShift => BinaryOp::ShiftLeft,
            Operator::RShift => BinaryOp::ShiftRight,
            Operator::MatMult => return refuse(MOVE_OUT),
        }))
    }

    pub(in crate::python) fn comparison(
        &mut self,
        op: CmpOp,
        a: &Value,
        b: &Value,
    ) -> Result<Value> {
        if matches!(op, CmpOp::In | CmpOp::NotIn)
            && let Some(found) = self.membership(a, b)?
        {
            let verdict = if op == CmpOp::In { found } else { self.opposite(found) };
            return Ok(self.boolean(verdict));
        }
        if let Some(holds) = self.object_comparison(op, a, b)? {
            return Ok(self.literal(holds).into());
        }
        let is_numeric = |value: &Value| matches!(value, Value::Number(_) | Value::Array(_));
        let comparison = match op {
            CmpOp::Eq if is_numeric(a) && is_numeric(b) => Comparison::Equal,
            CmpOp::NotEq if is_numeric(a) && is_numeric(b) => Comparison::NotEqual,
            CmpOp::Lt => Comparison::Less,
            CmpOp::LtE => Comparison::LessEqual,
            CmpOp::Gt => Comparison::Greater,
            CmpOp::GtE => Comparison::GreaterEqual,
            _ => {
                let holds = match op {
                    CmpOp::Eq | CmpOp::NotEq => self.equal(a, b)?,
                    CmpOp::Is | CmpOp::IsNot => self.identical(a, b)?,
                    _ => self.contains(b, a)?,
                };
                let negated = matches!(op, CmpOp::NotEq | CmpOp::IsNot | CmpOp::NotIn);
                return Ok(self.literal(holds != negated).into());
            }
        };
        self.arithmetic(Ufunc::Compare(comparison), &[a.clone(), b.clone()])
    }

    fn equal(&mut self, a: &Value, b: &Value) -> Result<bool> {
        match (a, b) {
            (Value::Number(_), Value::Number(_)) => {
                let equal = self.comparison(CmpOp::Eq, a, b)?;
                self.truth(&equal)
            }
            (Value::Sequence(a), Value::Sequence(b)) if a.kind != SequenceKind::Iterator => {
                let mut equal = a.kind == b.kind && a.items.len() == b.items.len();
                for (a, b) in a.items.iter().zip(b.items.iter()) {
                    equal = equal && self.equal(a, b)?;
                }
                Ok(equal)
            }
            (Value::DType(dtype), other) | (other, Value::DType(dtype)) => {
                Ok(self.to_dtype(other)? == *dtype)
            }
            (Value::None | Value::Str(_), Value::None | Value::Str(_) | Value::Number(_))
            | (Value::Number(_), Value::None | Value::Str(_)) => Ok(a == b),
            _ => Err(self.refuse_value(a, &format!("in a comparison with {}", self.describe(b)))),
        }
    }

    fn identical(&mut self, a: &Value, b: &Value) -> Result<bool> {
        let is_bool = |x: &Number| x.weak && self.dtype(*x) == DType::Bool;
        match (a, b) {
            (Value::None | Value::Ellipsis, _) | (_, Value::None | Value::Ellipsis) => Ok(a == b),
            (Value::Number(x), Value::Number(y)) if is_bool(x) || is_bool(y) => {
                Ok(is_bool(x) && is_bool(y) && self.equal(a, b)?)
            }
            (Value::Array(x), Value::Array(y)) if x == y && x.identity != Identity::Derived => {
                Ok(true)
            }
            _ => Err(self.refuse("`is` is only supported with None, True and False", MOVE_OUT)),
        }
    }

    fn contains(&mut self, sequence: &Value, wanted: &Value) -> Result<bool> {
        if !matches!(sequence, Value::Sequence(_) | Value::Range(_)) {
            return Err(self.refuse_value(sequence, "after `in`"));
        }
        for item in self.items(sequence)? {
            if self.equal(wanted, &item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(in crate::python) fn truth(&mut self, value: &Value) -> Result<bool> {
        match value {
            Value::None => Ok(false),
            Value::Str(text) => Ok(!text.is_empty()),
            Value::Number(number) => self.is_true(*number),
            Value::Sequence(Sequence { kind, items, .. }) => {
                Ok(*kind == SequenceKind::Iterator || !items.is_empty())
            }
            Value::Range(range) => self.decide(range.count.at_least(1), "whether this is empty"),
            Value::Array(view) if view.shape().iter().any(|x| self.facts.example(x) != 1) => {
                let message =
                    "the truth value of an array without exactly one element is ambiguous";
                Err(self.raise(VALUE_ERROR, message))
            }
            Value::Function(..) | Value::Closure(_) => Ok(true),
            Value::Record(_) | Value::Other(..) => self.object_truth(value),
            _ => Err(self.refuse_value(value, "as a condition")),
        }
    }
}
