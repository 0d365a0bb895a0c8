//! The `math` and `cmath` modules, and the built-in functions on numbers.

use ruff_python_ast::Operator;
use tilery_program::{BinaryOp, DType, Function, Scalar, UnaryOp};

use crate::python::library::{Call, Entry};
use crate::python::lower::Ufunc;
use crate::python::stop::{TYPE_ERROR, VALUE_ERROR};
use crate::python::value::Number;
use crate::python::{Result, Tracer, Value};

pub(in crate::python::library) const FUNCTIONS: &[Entry] = &[
    ("builtins.complex", complex),
    ("builtins.divmod", divmod),
    ("builtins.pow", |t, call| {
        let ([base, exponent], []) = call.bind(t, ["base", "exp"], [])?;
        t.binary_operator(Operator::Pow, base, exponent)
    }),
    ("builtins.round", round),
    ("cmath.cos", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Cos))),
    ("cmath.cosh", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Cosh))),
    ("cmath.exp", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Exp))),
    ("cmath.log", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Log))),
    ("cmath.phase", |t, call| {
        let angle = t
            .library("numpy.complex128", [call.only(t)?])
            .and_then(|z| t.library("numpy.angle", [z]))?;
        t.library("builtins.float", [angle])
    }),
    ("cmath.sin", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Sin))),
    ("cmath.sinh", |t, call| on_complex(t, &call, UnaryOp::Vector(Function::Sinh))),
    ("cmath.sqrt", |t, call| on_complex(t, &call, UnaryOp::Sqrt)),
    ("math.acos", |t, call| libm(t, &call, Function::Acos)),
    ("math.acosh", |t, call| libm(t, &call, Function::Acosh)),
    ("math.asin", |t, call| libm(t, &call, Function::Asin)),
    ("math.asinh", |t, call| libm(t, &call, Function::Asinh)),
    ("math.atan", |t, call| libm(t, &call, Function::Atan)),
    ("math.atan2", |t, call| like(t, &call, Ufunc::Binary(BinaryOp::Atan2))),
    ("math.atanh", |t, call| libm(t, &call, Function::Atanh)),
    ("math.cbrt", |t, call| libm(t, &call, Function::Cbrt)),
    ("math.ceil", |t, call| whole(t, &call.only(t)?, UnaryOp::Ceil)),
    ("math.comb", |t, call| counted(t, &call, 2, |n| combinations(n[0], n[1]))),
    ("math.copysign", |t, call| like(t, &call, Ufunc::Binary(BinaryOp::CopySign))),
    ("math.cos", |t, call| libm(t, &call, Function::Cos)),
    ("math.cosh", |t, call| libm(t, &call, Function::Cosh)),
    ("math.degrees", |t, call| like(t, &call, Ufunc::Degrees)),
    ("math.erf", |t, call| libm(t, &call, Function::Erf)),
    ("math.erfc", |t, call| libm(t, &call, Function::Erfc)),
    ("math.exp", |t, call| libm(t, &call, Function::Exp)),
    ("math.exp2", |t, call| libm(t, &call, Function::Exp2)),
    ("math.expm1", |t, call| libm(t, &call, Function::Expm1)),
    ("math.fabs", |t, call| like(t, &call, Ufunc::Fabs)),
    ("math.factorial", |t, call| {
        counted(t, &call, 1, |n| (1..=n[0]).try_fold(1, i64::checked_mul))
    }),
    ("math.floor", |t, call| whole(t, &call.only(t)?, UnaryOp::Floor)),
    ("math.fmod", |t, call| like(t, &call, Ufunc::Binary(BinaryOp::Fmod))),
    ("math.gcd", |t, call| counted(t, &call, 2, |n| Some(greatest_divisor(n[0], n[1])))),
    ("math.hypot", hypot),
    ("math.isclose", is_close),
    ("math.isfinite", |t, call| like(t, &call, Ufunc::IsFinite)),
    ("math.isinf", |t, call| like(t, &call, Ufunc::IsInf)),
    ("math.isnan", |t, call| like(t, &call, Ufunc::IsNan)),
    ("math.isqrt", |t, call| counted(t, &call, 1, |n| n[0].checked_isqrt())),
    ("math.log", log),
    ("math.log10", |t, call| libm(t, &call, Function::Log10)),
    ("math.log1p", |t, call| libm(t, &call, Function::Log1p)),
    ("math.log2", |t, call| libm(t, &call, Function::Log2)),
    ("math.pow", |t, call| like(t, &call, Ufunc::Binary(BinaryOp::Power))),
    ("math.prod", product),
    ("math.radians", |t, call| like(t, &call, Ufunc::Radians)),
    ("math.sin", |t, call| libm(t, &call, Function::Sin)),
    ("math.sinh", |t, call| libm(t, &call, Function::Sinh)),
    ("math.sqrt", |t, call| like(t, &call, Ufunc::Unary(UnaryOp::Sqrt))),
    ("math.tan", |t, call| libm(t, &call, Function::Tan)),
    ("math.tanh", |t, call| libm(t, &call, Function::Tanh)),
    ("math.trunc", |t, call| whole(t, &call.only(t)?, UnaryOp::Trunc)),
];

pub(super) fn as_number(t: &mut Tracer, value: &Value) -> Result<Number> {
    match value {
        Value::Number(number) => Ok(*number),
        Value::Array(cell) if cell.rank() == 0 => {
            let expr = t.load(cell);
            Ok(Number { expr: t.snapshot(expr)?, weak: false })
        }
        other => Err(t.refuse_value(other, "as a number")),
    }
}

/// The arguments, of which there must be an allowed number.
fn numbers(
    t: &mut Tracer,
    call: &Call,
    allowed: impl std::ops::RangeBounds<usize>,
) -> Result<Vec<Number>> {
    let given = call.positional(t)?;
    if !allowed.contains(&given.len()) {
        return Err(
            t.raise(TYPE_ERROR, format!("{}() cannot take {} arguments", call.name, given.len()))
        );
    }
    given.iter().map(|value| as_number(t, value)).collect()
}

fn libm(t: &mut Tracer, call: &Call, function: Function) -> Result<Value> {
    like(t, call, Ufunc::Unary(UnaryOp::Libm(function)))
}

fn like(t: &mut Tracer, call: &Call, ufunc: Ufunc) -> Result<Value> {
    let operands = numbers(t, call, ufunc.arity()..=ufunc.arity())?;
    Ok(t.math(ufunc, [operands[0], operands[ufunc.arity() - 1]])?.into())
}

fn on_complex(t: &mut Tracer, call: &Call, op: UnaryOp) -> Result<Value> {
    let z = as_number(t, &call.only(t)?)?;
    Ok(t.complex_math(op, z)?.into())
}

fn log(t: &mut Tracer, call: Call) -> Result<Value> {
    let logs = numbers(t, &call, 1..=2)?
        .into_iter()
        .map(|x| t.math(Ufunc::Unary(UnaryOp::Libm(Function::Log)), [x; 2]));
    match logs.collect::<Result<Vec<_>>>()?[..] {
        [natural] => Ok(natural.into()),
        ref both => Ok(t.python(Ufunc::Binary(BinaryOp::Divide), both)?.into()),
    }
}

fn hypot(t: &mut Tracer, call: Call) -> Result<Value> {
    let (sides, zero) = (numbers(t, &call, ..)?, t.literal(0.0));
    let (first, rest) = if sides.len() < 2 { (zero, &sides[..]) } else { (sides[0], &sides[1..]) };
    Ok(rest.iter().try_fold(first, |length, &side| t.math(Ufunc::Hypot, [length, side]))?.into())
}

/// Rounds to a Python `int`.
fn whole(t: &mut Tracer, x: &Value, op: UnaryOp) -> Result<Value> {
    let x = as_number(t, x)?;
    let x = if t.dtype(x).is_inexact() { t.math(Ufunc::Unary(op), [x; 2])? } else { x };
    Ok(t.truncate(x)?.into())
}

fn round(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([value], [digits]) = call.bind(t, ["number"], ["ndigits"])?;
    match as_number(t, &value)? {
        _ if digits == Value::None => whole(t, &value, UnaryOp::Rint),
        x if x.weak => {
            let digits = t.index(&digits)?;
            let digits = t.pin(&digits, "the number of digits")?;
            Ok(t.round_decimal(x, digits)?.into())
        }
        _ => t.library("numpy.round", [value, digits]),
    }
}

fn divmod(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([a, b], []) = call.bind(t, ["x", "y"], [])?;
    let quotient = t.binary_operator(Operator::FloorDiv, a.clone(), b.clone())?;
    Ok(Value::tuple(vec![quotient, t.binary_operator(Operator::Mod, a, b)?]))
}

fn complex(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([], parts) = call.bind(t, [], ["real", "imag"])?;
    let zero = t.literal(0.0);
    let [real, imaginary] = parts
        .each_ref()
        .map(|part| if *part == Value::None { Ok(zero) } else { as_number(t, part) });
    let expr = t.formula([real?.expr, imaginary?.expr], |[x, y]| {
        let [z, w] = [x, y].map(|part| part.cast(DType::C128));
        let real = if y.dtype.is_complex() { z.re() - w.im() } else { z.re() };
        real.with_imag(match (x.dtype.is_complex(), parts[1] == Value::None) {
            (true, true) => z.im(),
            (true, false) => w.re() + z.im(),
            (false, _) => w.re(),
        })
    });
    Ok(Number { expr, weak: true }.into())
}

fn is_close(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([a, b], [relative, absolute]) =
        call.bind_named(t, ["a", "b"], ["rel_tol", "abs_tol"], 2)?;
    let mut operands = [0.0, 0.0, 1e-9, 0.0].map(|default| t.constant(default));
    for (operand, value) in operands.iter_mut().zip([a, b, relative, absolute]) {
        if value != Value::None {
            let x = as_number(t, &value).and_then(|x| t.real_number(x))?;
            *operand = t.cast(x, DType::F64);
        }
    }
    let is_negative =
        t.formula(operands, |[_, _, relative, absolute]| relative.lt(0.0) | absolute.lt(0.0));
    t.raise_if(is_negative, VALUE_ERROR, "tolerances must be non-negative", &[])?;
    let expr = t.formula(operands, |[a, b, relative, absolute]| {
        let gap = (b - a).abs();
        let is_near =
            gap.le((relative * a).abs()) | gap.le((relative * b).abs()) | gap.le(absolute);
        a.eq(b) | (is_near & a.is_finite() & b.is_finite())
    });
    Ok(Number { expr, weak: true }.into())
}

fn product(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([iterable], [start]) = call.bind_named(t, ["iterable"], ["start"], 1)?;
    let start = if start == Value::None { t.integer(1.into()) } else { start };
    t.items(&iterable)?
        .into_iter()
        .try_fold(start, |so_far, item| t.binary_operator(Operator::Mult, so_far, item))
}

/// A function of integers that are compiled in. Only `gcd` takes negative ones.
fn counted(
    t: &mut Tracer,
    call: &Call,
    arity: usize,
    count: fn(&[i64]) -> Option<i64>,
) -> Result<Value> {
    let pinned = numbers(t, call, arity..=arity)?.into_iter().map(|n| {
        let index = t.index(&n.into())?;
        t.pin(&index, "this number")
    });
    let naturals = pinned.collect::<Result<Vec<_>>>()?;
    if call.name != "math.gcd" && naturals.iter().any(|&n| n < 0) {
        return Err(
            t.raise(VALUE_ERROR, format!("{}() is not defined for negative values", call.name))
        );
    }
    let result = count(&naturals)
        .ok_or_else(|| t.refuse("this integer does not fit in 64 bits", "use floats"))?;
    Ok(t.literal(Scalar::from(result)).into())
}

fn combinations(n: i64, k: i64) -> Option<i64> {
    let next = |ways: i64, at: i64| {
        i64::try_from(i128::from(ways) * i128::from(n - at) / i128::from(at + 1)).ok()
    };
    if k > n { Some(0) } else { (0..k.min(n - k)).try_fold(1, next) }
}

fn greatest_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { greatest_divisor(b, a % b) }
}
