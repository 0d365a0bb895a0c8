//! NumPy's elementwise functions, from their operands to a statement.

mod complex;
mod formula;
mod power;
mod promotion;
mod real;
mod table;

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index, UnaryOp};

use self::formula::Routines;
pub(super) use self::formula::X;
pub use self::promotion::casts_within_kind;
pub use self::table::{UFUNCS, Ufunc};
use crate::python::stop::TYPE_ERROR;
use crate::python::value::{Number, View};
use crate::python::{Result, Tracer, Value};

impl Routines {
    fn over(shape: &[Index]) -> Self {
        if shape.is_empty() { Self::Libm } else { Self::Vector }
    }
}

impl Tracer<'_> {
    /// Applies a ufunc to numbers and arrays, into `out` or a new value.
    pub(in crate::python) fn ufunc(
        &mut self,
        ufunc: Ufunc,
        operands: &[Value],
        out: Option<&View>,
    ) -> Result<Value> {
        self.ufunc_with(ufunc, operands, out, None, false)
    }

    /// The same with NumPy's keywords: `where`, which follows the operands among `all` if it is
    /// given, `dtype`, and `casting="unsafe"`.
    pub(in crate::python) fn ufunc_with(
        &mut self,
        ufunc: Ufunc,
        all: &[Value],
        out: Option<&View>,
        dtype: Option<DType>,
        is_unsafe: bool,
    ) -> Result<Value> {
        let all = &self.numeric(all)?;
        let shape = match out {
            Some(out) => {
                self.check_writable(out, "output array")?;
                self.output_shape(all, out)?
            }
            None => self.common_shape(all)?,
        };
        let elements = self.elements(all, &shape)?;
        let (elements, mask) = elements.split_at(ufunc.arity());
        if mask.iter().any(|&mask| !mask.weak && self.dtype(mask) != DType::Bool) {
            return Err(self.raise(TYPE_ERROR, "`where` must be an array of booleans"));
        }
        let dtype = match dtype {
            Some(asked) => self.asked_type(ufunc, elements, asked, is_unsafe)?,
            None => self.working_type(ufunc, elements)?,
        };
        let Some(out) = out else {
            let expr = self.apply(ufunc, elements, dtype, &shape)?;
            return self.fresh_value(all, shape, expr);
        };
        let (from, to) = (result_type(ufunc, dtype), self.array(out.array).dtype);
        if !is_unsafe && !casts_within_kind(from, to) {
            return Err(self.wrong_types(ufunc, from, to));
        }
        let mut expr = self.apply(ufunc, elements, dtype, &shape)?;
        if let [mask] = mask {
            let operands = [mask.expr, expr, self.load(out)];
            expr = self.formula(operands, |[mask, new, old]| {
                old.unless(mask.cast(DType::Bool), new.cast(to))
            });
        }
        self.store(out, expr)?;
        Ok(out.clone().into())
    }

    /// The operands, with arrays in place of lists, tuples and ranges.
    pub(in crate::python) fn numeric(&mut self, operands: &[Value]) -> Result<Vec<Value>> {
        let convert = |operand: &Value| match operand {
            Value::Sequence(_) | Value::Range(_) => self.array_from(operand).map(Value::from),
            other => Ok(other.clone()),
        };
        operands.iter().map(convert).collect()
    }

    /// `np.where`, which gives an array even for numbers.
    pub(in crate::python) fn select(&mut self, operands: &[Value; 3]) -> Result<Value> {
        let operands = &self.numeric(operands)?;
        let shape = self.common_shape(operands)?;
        let elements = self.elements(operands, &shape)?;
        let (condition, dtype) = (elements[0], self.common_type(&elements[1..]));
        let condition = self.cast(condition.expr, DType::Bool);
        let [a, b] = [elements[1], elements[2]].map(|element| self.convert(element, dtype));
        let expr = self.add(Expr::Select([condition, a, b]), dtype);
        Ok(self.fresh_array(shape.clone(), self.common_order(operands, shape.len()), expr)?.into())
    }

    /// The result at each point of `shape`, worked out in `dtype`.
    fn apply(
        &mut self,
        ufunc: Ufunc,
        operands: &[Number],
        dtype: DType,
        shape: &[Index],
    ) -> Result<ExprId> {
        let [a, b] = [operands[0], operands[operands.len() - 1]];
        if let Ufunc::Compare(op) = ufunc
            && operands.iter().all(|&x| !self.dtype(x).is_inexact())
        {
            return Ok(self.compare_integers(op, a, b));
        }
        if dtype.is_complex() && !complex::supports(ufunc) {
            let message = format!("`{}` is not supported on complex numbers", ufunc.name());
            return Err(self.refuse(message, "work on `.real` and `.imag`, or on `abs(z)`"));
        }
        let operands = [self.convert_operand(a, dtype)?, self.convert_operand(b, dtype)?];
        if ufunc == Ufunc::Binary(BinaryOp::Power) {
            return self.power(operands, shape);
        }
        Ok(self.compute(ufunc, operands, Routines::over(shape)))
    }

    /// A ufunc on numbers that have its working type. One that takes one operand ignores the other.
    pub(in crate::python) fn on_numbers(&mut self, ufunc: Ufunc, operands: [ExprId; 2]) -> ExprId {
        self.compute(ufunc, operands, Routines::Libm)
    }

    fn compute(&mut self, ufunc: Ufunc, operands: [ExprId; 2], routines: Routines) -> ExprId {
        let dtype = self.draft.program.exprs.dtype(operands[0]);
        if let Some(simpler) =
            dtype.is_integer().then(|| self.simpler(ufunc, operands, dtype)).flatten()
        {
            return simpler;
        }
        let apply = if dtype.is_complex() { complex::apply } else { real::apply };
        self.formula_with(routines, operands, |[a, b]| apply(ufunc, a, b))
    }

    /// An integer operation as an index, or without its division.
    fn simpler(&mut self, ufunc: Ufunc, [a, b]: [ExprId; 2], dtype: DType) -> Option<ExprId> {
        let (op, [a, b]) = match ufunc {
            Ufunc::Binary(op) => (op, [a, b]),
            Ufunc::Unary(UnaryOp::Negate) if dtype == DType::I64 => {
                (BinaryOp::Subtract, [self.constant(0_i64), a])
            }
            _ => return None,
        };
        if let Some(affine) = (dtype == DType::I64).then(|| self.affine(op, [a, b])).flatten() {
            return Some(affine);
        }
        let divisor =
            u64::try_from(self.as_constant(b)?.to_i128()).ok().filter(|n| n.is_power_of_two())?;
        let (op, with) = match op {
            BinaryOp::FloorDivide => (BinaryOp::ShiftRight, divisor.ilog2().into()),
            BinaryOp::Remainder => (BinaryOp::And, divisor - 1),
            _ => return None,
        };
        Some(self.formula([a], |[a]| a.binary(op, a.constant(with))))
    }

    /// Integers are compared exactly whatever their types, in the narrowest lanes that can.
    fn compare_integers(&mut self, op: Comparison, a: Number, b: Number) -> ExprId {
        let mut types = [a, b].map(|x| self.dtype(x));
        for (at, x) in [a, b].into_iter().enumerate() {
            let other = types[1 - at].promote(if types[1 - at] == DType::Bool {
                DType::U8
            } else {
                DType::Bool
            });
            if x.weak && types[at] == DType::I64 && self.fits(x.expr, other) {
                types[at] = other;
            }
        }
        let common = types[0].promote(types[1]);
        self.formula([a.expr, b.expr], |[a, b]| {
            if !common.is_float() {
                return a.cast(common).compare(op, b.cast(common));
            }
            // One is a `U64`. If the other is negative, that is all that matters.
            let signs = [a, b].map(|x| {
                if x.dtype.is_signed() { x.min(0.0) } else { x.constant(0.0) }.cast(DType::I64)
            });
            let unsigned = a.cast(DType::U64).compare(op, b.cast(DType::U64));
            unsigned.unless(signs[0].ne(signs[1]), signs[0].compare(op, signs[1]))
        })
    }
}

fn result_type(ufunc: Ufunc, working: DType) -> DType {
    match ufunc {
        _ if ufunc.is_test() => DType::Bool,
        Ufunc::Unary(UnaryOp::Abs) => working.part(),
        _ => working,
    }
}
