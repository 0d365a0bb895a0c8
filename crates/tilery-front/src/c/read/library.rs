//! The functions of the C library.

use tilery_program::{BinaryOp, Comparison, DType, Expr, Function, UnaryOp};

use super::{Number, Parsed, Reader, Refusal};

#[derive(Clone, Copy)]
enum Library {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `fmin` or `fmax`, which take the second operand if it compares so with the first.
    Extreme(Comparison),
    Round,
    IsNan,
    IsFinite,
    Infinity,
}

#[rustfmt::skip]
const ELEMENTARY: [(&str, Function); 22] = {
    use Function::*;
    [
        ("exp", Exp), ("exp2", Exp2), ("expm1", Expm1), ("cbrt", Cbrt), ("erf", Erf), ("erfc", Erfc),
        ("log", Log), ("log2", Log2), ("log10", Log10), ("log1p", Log1p),
        ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos), ("atan", Atan),
        ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh),
        ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh),
    ]
};

fn on_doubles(name: &str) -> Option<Library> {
    Some(match name {
        "sqrt" => Library::Unary(UnaryOp::Sqrt),
        "fabs" => Library::Unary(UnaryOp::Abs),
        "floor" => Library::Unary(UnaryOp::Floor),
        "ceil" => Library::Unary(UnaryOp::Ceil),
        "trunc" => Library::Unary(UnaryOp::Trunc),
        "rint" | "nearbyint" => Library::Unary(UnaryOp::Rint),
        "round" => Library::Round,
        "pow" => Library::Binary(BinaryOp::Power),
        "atan2" => Library::Binary(BinaryOp::Atan2),
        "fmod" => Library::Binary(BinaryOp::Fmod),
        "copysign" => Library::Binary(BinaryOp::CopySign),
        "fmin" => Library::Extreme(Comparison::Less),
        "fmax" => Library::Extreme(Comparison::Greater),
        "isnan" => Library::IsNan,
        "isfinite" => Library::IsFinite,
        "inf" | "huge_val" => Library::Infinity,
        _ => Library::Unary(UnaryOp::Libm(ELEMENTARY.iter().find(|it| it.0 == name)?.1)),
    })
}

/// With the type of its parameters.
fn look_up(name: &str) -> Option<(Library, DType)> {
    match name.strip_prefix("__builtin_").unwrap_or(name) {
        "abs" => Some((Library::Unary(UnaryOp::Abs), DType::I32)),
        "labs" | "llabs" => Some((Library::Unary(UnaryOp::Abs), DType::I64)),
        name => (on_doubles(name).zip(Some(DType::F64)))
            .or_else(|| on_doubles(name.strip_suffix('f')?).zip(Some(DType::F32))),
    }
}

pub fn is_library_function(name: &str) -> bool {
    look_up(name).is_some()
}

impl Reader<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: Vec<Number>, at: usize) -> Parsed<Number> {
        let (function, dtype) = look_up(name).expect("the parser has looked it up");
        let arguments = arguments.into_iter().map(|it| self.convert(it, dtype));
        let arguments: Vec<_> = arguments.collect::<Parsed<_>>()?;
        Ok(match (function, &arguments[..]) {
            (Library::Unary(UnaryOp::Libm(function)), [x]) if self.unit.fastmath => {
                self.unary(UnaryOp::Vector(function), x)
            }
            (Library::Unary(UnaryOp::Abs), [x]) if x.exact.is_some() => {
                let (zero, opposite) = (self.literal(0.0, dtype), self.negate(x.clone(), at)?);
                let is_negative = self.compare(Comparison::Less, x.clone(), zero)?;
                self.select(&is_negative, [opposite, x.clone()])?
            }
            (Library::Unary(op), [x]) => self.unary(op, x),
            (Library::Binary(BinaryOp::Power), [x, y]) => self.power(x, y),
            (Library::Binary(op), [x, y]) => self.binary(op, x, y),
            (Library::Extreme(comparison), [x, y]) => {
                let wins = self.compare(comparison, y.clone(), x.clone())?;
                let is_nan = self.compare(Comparison::NotEqual, x.clone(), x.clone())?;
                let takes_second = self.binary(BinaryOp::Or, &wins, &is_nan);
                self.select(&takes_second, [y.clone(), x.clone()])?
            }
            (Library::Round, [x]) => {
                let below_half = if dtype == DType::F32 {
                    0.5_f32.next_down().into()
                } else {
                    0.5_f64.next_down()
                };
                let below_half = self.literal(below_half, dtype);
                let outwards = self.binary(BinaryOp::CopySign, &below_half, x);
                let moved = self.binary(BinaryOp::Add, x, &outwards);
                self.unary(UnaryOp::Trunc, &moved)
            }
            (Library::IsNan, [x]) => self.compare(Comparison::NotEqual, x.clone(), x.clone())?,
            (Library::IsFinite, [x]) => {
                let (size, infinity) =
                    (self.unary(UnaryOp::Abs, x), self.literal(f64::INFINITY, dtype));
                self.compare(Comparison::Less, size, infinity)?
            }
            (Library::Infinity, []) => self.literal(f64::INFINITY, dtype),
            _ => {
                return Err(Refusal::new(
                    at,
                    format!("`{name}` has the wrong number of arguments"),
                ));
            }
        })
    }

    /// gcc and clang both turn the exponents 2 and -1 into a product and a quotient.
    fn power(&mut self, base: &Number, exponent: &Number) -> Number {
        match self.program.exprs[exponent.expr] {
            Expr::Constant(it) if it.to_f64() == 2.0 => self.binary(BinaryOp::Multiply, base, base),
            Expr::Constant(it) if it.to_f64() == -1.0 => {
                let one = self.literal(1.0, base.dtype);
                self.binary(BinaryOp::Divide, &one, base)
            }
            _ if self.unit.fastmath => self.binary(BinaryOp::VectorPower, base, exponent),
            _ => self.binary(BinaryOp::Power, base, exponent),
        }
    }
}
