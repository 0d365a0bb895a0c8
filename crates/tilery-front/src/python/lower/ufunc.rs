//! NumPy's elementwise functions: their names, the types they work in, and their expressions.

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Scalar, UnaryOp};

use crate::Exception;
use crate::python::stop::{Stop, VALUE_ERROR};
use crate::python::value::{Number, View};
use crate::python::{Result, Tracer, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ufunc {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    /// An operation on the truth of both operands.
    Logical(BinaryOp),
    LogicalNot,
    Positive,
    Square,
}

/// Their names in NumPy. A ufunc's first entry is its own name, and later ones are aliases.
pub const UFUNCS: &[(&str, Ufunc)] = &[
    ("absolute", Ufunc::Unary(UnaryOp::Abs)),
    ("add", Ufunc::Binary(BinaryOp::Add)),
    ("bitwise_and", Ufunc::Binary(BinaryOp::And)),
    ("bitwise_or", Ufunc::Binary(BinaryOp::Or)),
    ("bitwise_xor", Ufunc::Binary(BinaryOp::Xor)),
    ("divide", Ufunc::Binary(BinaryOp::Divide)),
    ("equal", Ufunc::Compare(Comparison::Equal)),
    ("floor_divide", Ufunc::Binary(BinaryOp::FloorDivide)),
    ("greater", Ufunc::Compare(Comparison::Greater)),
    ("greater_equal", Ufunc::Compare(Comparison::GreaterEqual)),
    ("invert", Ufunc::Unary(UnaryOp::Not)),
    ("less", Ufunc::Compare(Comparison::Less)),
    ("less_equal", Ufunc::Compare(Comparison::LessEqual)),
    ("logical_and", Ufunc::Logical(BinaryOp::And)),
    ("logical_not", Ufunc::LogicalNot),
    ("logical_or", Ufunc::Logical(BinaryOp::Or)),
    ("logical_xor", Ufunc::Logical(BinaryOp::Xor)),
    ("maximum", Ufunc::Binary(BinaryOp::Maximum)),
    ("minimum", Ufunc::Binary(BinaryOp::Minimum)),
    ("multiply", Ufunc::Binary(BinaryOp::Multiply)),
    ("negative", Ufunc::Unary(UnaryOp::Negate)),
    ("not_equal", Ufunc::Compare(Comparison::NotEqual)),
    ("positive", Ufunc::Positive),
    ("power", Ufunc::Binary(BinaryOp::Power)),
    ("remainder", Ufunc::Binary(BinaryOp::Remainder)),
    ("sqrt", Ufunc::Unary(UnaryOp::Sqrt)),
    ("square", Ufunc::Square),
    ("subtract", Ufunc::Binary(BinaryOp::Subtract)),
    ("abs", Ufunc::Unary(UnaryOp::Abs)),
    ("mod", Ufunc::Binary(BinaryOp::Remainder)),
    ("pow", Ufunc::Binary(BinaryOp::Power)),
    ("true_divide", Ufunc::Binary(BinaryOp::Divide)),
];

impl Ufunc {
    pub fn name(self) -> &'static str {
        UFUNCS.iter().find(|(_, ufunc)| *ufunc == self).expect("every ufunc is in the table").0
    }

    pub fn arity(self) -> usize {
        if matches!(self, Self::Binary(_) | Self::Compare(_) | Self::Logical(_)) { 2 } else { 1 }
    }
}

fn kind(dtype: DType) -> u8 {
    match dtype.kind() {
        'b' => 0,
        'i' | 'u' => 1,
        'f' => 2,
        _ => 3,
    }
}

/// NumPy's rule "same_kind", for what an output may be given.
pub fn casts_within_kind(from: DType, to: DType) -> bool {
    kind(from) <= kind(to)
}

/// NumPy 2's promotion of types, each with whether it is weak. A weak type only counts if it is
/// of a later kind than all the others.
fn promote(types: &[(DType, bool)]) -> DType {
    let join = DType::promote;
    let of =
        |weak| types.iter().filter(move |t| t.1 == weak).fold(DType::Bool, |a, t| join(a, t.0));
    let (strong, weak) = (of(false), of(true));
    if kind(weak) > kind(strong) { weak } else { strong }
}

impl Tracer<'_> {
    /// Applies a ufunc to numbers and arrays, into `out` or a new value.
    pub(in crate::python) fn ufunc(
        &mut self,
        ufunc: Ufunc,
        operands: &[Value],
        out: Option<&View>,
    ) -> Result<Value> {
        let Some(out) = out else {
            let shape = self.common_shape(operands)?;
            let elements = self.elements(operands, &shape)?;
            let expr = self.apply(ufunc, &elements, !shape.is_empty())?;
            return self.fresh_value(operands, shape, expr);
        };
        self.check_writable(out, "output array")?;
        let shape = self.output_shape(operands, out)?;
        let elements = self.elements(operands, &shape)?;
        let expr = self.apply(ufunc, &elements, true)?;
        let (from, to) = (self.draft.program.exprs.dtype(expr), self.array(out.array).dtype);
        if !casts_within_kind(from, to) {
            return Err(self.wrong_types(ufunc, from, to));
        }
        self.store(out, expr)?;
        Ok(out.clone().into())
    }

    /// `np.where`, which gives an array even for numbers.
    pub(in crate::python) fn select(&mut self, operands: &[Value; 3]) -> Result<Value> {
        let shape = self.common_shape(operands)?;
        let elements = self.elements(operands, &shape)?;
        let (condition, dtype) = (elements[0], self.common_type(&elements[1..]));
        let condition = self.cast(condition.expr, DType::Bool);
        let [a, b] = [elements[1], elements[2]].map(|element| self.convert(element, dtype));
        let expr = self.add(Expr::Select([condition, a, b]), dtype);
        Ok(self.fresh_array(shape.clone(), self.common_order(operands, shape.len()), expr)?.into())
    }

    pub(in crate::python) fn common_type(&self, operands: &[Number]) -> DType {
        promote(&operands.iter().map(|&x| (self.dtype(x), x.weak)).collect::<Vec<_>>())
    }

    pub(in crate::python) fn convert(&mut self, x: Number, dtype: DType) -> ExprId {
        // NumPy takes a Python integer to a double first, and so may round it twice.
        let x = if x.weak && dtype.is_float() { self.cast(x.expr, DType::F64) } else { x.expr };
        self.cast(x, dtype)
    }

    /// The type that the operands are converted to.
    fn working_type(&self, ufunc: Ufunc, operands: &[Number]) -> Result<DType> {
        use {BinaryOp as B, Ufunc::*, UnaryOp as U};
        let common = self.common_type(operands);
        Ok(match (ufunc, common) {
            (Logical(_) | LogicalNot, _) => DType::Bool,
            (Compare(_), DType::Bool) => DType::I64,
            (Binary(B::Divide), DType::Bool | DType::I64) | (Unary(U::Sqrt), DType::I64) => {
                DType::F64
            }
            (Binary(B::Subtract) | Unary(U::Negate) | Positive, DType::Bool)
            | (Binary(B::And | B::Or | B::Xor) | Unary(U::Not), DType::F32 | DType::F64) => {
                return Err(self.wrong_types(ufunc, common, common));
            }
            (Binary(B::FloorDivide | B::Remainder | B::Power), DType::Bool)
            | (Unary(U::Sqrt) | Square, DType::Bool) => return Err(self.refuse_narrow()),
            (Binary(B::FloorDivide | B::Remainder), DType::F32 | DType::F64) => {
                return Err(self.refuse_float_floor());
            }
            _ => common,
        })
    }

    fn wrong_types(&self, ufunc: Ufunc, from: DType, to: DType) -> Stop {
        let name = ufunc.name();
        let message = format!("ufunc '{name}' cannot go from {from} to {to}");
        self.raise(Exception::Ufunc { name, from, to }, message)
    }

    fn refuse_narrow(&self) -> Stop {
        let advice = "convert the booleans first, as in `mask.astype(np.float64)`";
        self.refuse("NumPy gives int8 or float16 here, which are not supported", advice)
    }

    fn apply(&mut self, ufunc: Ufunc, operands: &[Number], on_arrays: bool) -> Result<ExprId> {
        let dtype = self.working_type(ufunc, operands)?;
        let [a, b] = [operands[0], operands[operands.len() - 1]].map(|x| self.convert(x, dtype));
        Ok(match ufunc {
            Ufunc::Binary(BinaryOp::Power) if self.dtype(operands[0]) == DType::Bool => {
                return Err(self.refuse_narrow());
            }
            Ufunc::Binary(BinaryOp::Power) if dtype == DType::I64 => self.integer_power(a, b)?,
            Ufunc::Binary(BinaryOp::Power) if on_arrays => self.array_power(a, b, dtype),
            Ufunc::Binary(op) | Ufunc::Logical(op) => self.binary(op, [a, b], dtype),
            Ufunc::Square => self.binary(BinaryOp::Multiply, [a, a], dtype),
            Ufunc::Compare(op) => self.add(Expr::Compare(op, [a, b]), DType::Bool),
            Ufunc::Unary(UnaryOp::Abs) if dtype == DType::Bool => a,
            Ufunc::Unary(UnaryOp::Negate) if dtype == DType::I64 => {
                let zero = self.constant(0_i64);
                self.binary(BinaryOp::Subtract, [zero, a], dtype)
            }
            Ufunc::Unary(op) => self.add(Expr::Unary(op, a), dtype),
            Ufunc::LogicalNot => self.add(Expr::Unary(UnaryOp::Not, a), dtype),
            Ufunc::Positive => a,
        })
    }

    fn binary(&mut self, op: BinaryOp, operands: [ExprId; 2], dtype: DType) -> ExprId {
        let op = match (op, dtype) {
            (BinaryOp::Add | BinaryOp::Maximum, DType::Bool) => BinaryOp::Or,
            (BinaryOp::Multiply | BinaryOp::Minimum, DType::Bool) => BinaryOp::And,
            _ => op,
        };
        self.affine(op, operands).unwrap_or_else(|| self.add(Expr::Binary(op, operands), dtype))
    }

    fn integer_power(&mut self, base: ExprId, exponent: ExprId) -> Result<ExprId> {
        let exponent = self.index(&Number { expr: exponent, weak: false }.into())?;
        let (one, times) = (self.constant(1_i64), self.pin(&exponent, "this exponent")?);
        if times < 0 {
            let message = "Integers to negative integer powers are not allowed.";
            return Err(self.raise(VALUE_ERROR, message));
        }
        self.repeated_product(one, base, times, |tracer, factors| {
            Ok(tracer.binary(BinaryOp::Multiply, factors, DType::I64))
        })
    }

    /// NumPy has exact shortcuts for a few exponents that are the same for the whole array.
    fn array_power(&mut self, base: ExprId, exponent: ExprId, dtype: DType) -> ExprId {
        let one = self.constant(Scalar::from(1.0).cast(dtype));
        let shortcuts = [
            (2.0, Expr::Binary(BinaryOp::Multiply, [base, base])),
            (0.5, Expr::Unary(UnaryOp::Sqrt, base)),
            (-1.0, Expr::Binary(BinaryOp::Divide, [one, base])),
        ];
        for (special, shortcut) in shortcuts {
            let applies = self.compare(exponent, Comparison::Equal, special);
            if self.test(applies) == Some(true) {
                return self.add(shortcut, dtype);
            }
        }
        self.add(Expr::Binary(BinaryOp::Power, [base, exponent]), dtype)
    }
}
