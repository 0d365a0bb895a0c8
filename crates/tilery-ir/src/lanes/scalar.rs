//! Arithmetic on one lane, whose bits are zero-extended. Where MLIR gives poison, this gives some
//! value; where it leaves the behaviour undefined, an error.

use std::cmp::Ordering;

use super::{Lanewise, Result};
use crate::ops::OpKind;
use crate::{FloatPredicate, Form, MathFunction, Scalar};

/// `types` are those of the last operand and of the result. Missing operands are ignored.
pub(crate) fn evaluate(op: Lanewise, [from, to]: [Scalar; 2], bits: [u64; 3]) -> Result<u64> {
    let floats = || bits.map(|bits| from.float_value(bits));
    let ([a, b, c], sign) = (bits, 1 << (to.bits() - 1));
    Ok(match op {
        Lanewise::CmpI(predicate) => {
            predicate.evaluate(from.sign_extend(a), from.sign_extend(b)).into()
        }
        Lanewise::CmpF(predicate) => holds(predicate, floats()[0].partial_cmp(&floats()[1])).into(),
        Lanewise::Library(function, _) if from == Scalar::F64 => {
            to.float_bits(double(function, floats()))
        }
        Lanewise::Library(function, _) => {
            to.float_bits(single(function, floats().map(|it| it as f32)).into())
        }
        Lanewise::Plain(OpKind::Select) => {
            if a == 0 {
                c
            } else {
                b
            }
        }
        Lanewise::Plain(OpKind::NegF) => a ^ sign,
        Lanewise::Plain(OpKind::AbsF) => a & !sign,
        Lanewise::Plain(kind) => match kind.form() {
            Form::Float => to.float_bits(float(kind, to, floats())),
            Form::Cast => cast(kind, from, to, a),
            _ => to.truncate(integer(kind, from, a, b)?),
        },
    })
}

fn holds(predicate: FloatPredicate, order: Option<Ordering>) -> bool {
    use FloatPredicate::*;
    let Some(order) = order else {
        return matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True);
    };
    match predicate {
        False | Uno => false,
        True | Ord => true,
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
    }
}

/// A double has over twice the digits of the other types, so `+ - * / sqrt` may round twice.
fn float(kind: OpKind, ty: Scalar, [a, b, c]: [f64; 3]) -> f64 {
    match kind {
        OpKind::AddF => a + b,
        OpKind::SubF => a - b,
        OpKind::MulF => a * b,
        OpKind::DivF => a / b,
        OpKind::RemF => a % b,
        OpKind::MinimumF | OpKind::MaximumF if a.is_nan() || b.is_nan() => f64::NAN,
        OpKind::MinimumF => std::cmp::min_by(a, b, f64::total_cmp),
        OpKind::MaximumF => std::cmp::max_by(a, b, f64::total_cmp),
        OpKind::MinNumF => a.min(b),
        OpKind::MaxNumF => a.max(b),
        OpKind::Sqrt => a.sqrt(),
        OpKind::Rsqrt => 1.0 / ty.float_value(ty.float_bits(a.sqrt())),
        OpKind::Round => a.round(),
        OpKind::MathFma if ty == Scalar::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        OpKind::MathFma => a.mul_add(b, c),
        _ => unreachable!("`{}` is not arithmetic on floats", kind.name()),
    }
}

fn integer(kind: OpKind, ty: Scalar, a: u64, b: u64) -> Result<i64> {
    let [x, y] = [a, b].map(|bits| i128::from(ty.sign_extend(bits)));
    let (a, b, places) = (i128::from(a), i128::from(b), b.min(64));
    if kind.effect() == crate::Effect::Divides && b == 0 {
        return Err("division by zero".into());
    }
    let floor = |x: i128| x / y - i128::from(x % y != 0 && (x < 0) != (y < 0));
    Ok(match kind {
        OpKind::AddI => a + b,
        OpKind::SubI => a - b,
        OpKind::MulI => x * y,
        OpKind::DivSI => x / y,
        OpKind::DivUI => a / b,
        OpKind::RemSI => x % y,
        OpKind::RemUI => a % b,
        OpKind::FloorDivSI => floor(x),
        OpKind::CeilDivSI => -floor(-x),
        OpKind::CeilDivUI => (a + b - 1) / b,
        OpKind::ShLI => a << places,
        OpKind::ShRSI => x >> places,
        OpKind::ShRUI => a >> places,
        OpKind::MinSI => x.min(y),
        OpKind::MaxSI => x.max(y),
        OpKind::MinUI => a.min(b),
        OpKind::MaxUI => a.max(b),
        OpKind::AndI => a & b,
        OpKind::OrI => a | b,
        OpKind::XOrI => a ^ b,
        OpKind::AbsI => x.abs(),
        _ => unreachable!("`{}` is not arithmetic on integers", kind.name()),
    } as i64)
}

fn cast(kind: OpKind, from: Scalar, to: Scalar, bits: u64) -> u64 {
    let rounded = |whole: i128| match to {
        Scalar::F32 => (whole as f32).to_bits().into(),
        _ => to.float_bits(whole as f64),
    };
    match kind {
        OpKind::SIToFP => rounded(from.sign_extend(bits).into()),
        OpKind::UIToFP => rounded(bits.into()),
        OpKind::FPToSI | OpKind::FPToUI => to.truncate(from.float_value(bits) as i128 as i64),
        OpKind::ExtF | OpKind::TruncF => to.float_bits(from.float_value(bits)),
        OpKind::IndexCast | OpKind::ExtSI => to.truncate(from.sign_extend(bits)),
        _ => to.truncate(bits as i64),
    }
}

/// The standard library calls the C library's functions. The `libm` crate has those that it lacks
/// or computes otherwise.
macro_rules! library {
    ($($name:ident $float:ty),*) => {$(
        fn $name(function: MathFunction, [x, y, _]: [$float; 3]) -> $float {
            use MathFunction::*;
            match function {
                Floor => x.floor(),
                Ceil => x.ceil(),
                Trunc => x.trunc(),
                RoundEven => x.round_ties_even(),
                CopySign => x.copysign(y),
                Exp => x.exp(),
                Exp2 => x.exp2(),
                Expm1 => x.exp_m1(),
                Log => x.ln(),
                Log2 => x.log2(),
                Log10 => x.log10(),
                Log1p => x.ln_1p(),
                Sin => x.sin(),
                Cos => x.cos(),
                Tan => x.tan(),
                Asin => x.asin(),
                Acos => x.acos(),
                Atan => x.atan(),
                Sinh => x.sinh(),
                Cosh => x.cosh(),
                Tanh => x.tanh(),
                Pow => x.powf(y),
                Atan2 => x.atan2(y),
                Cbrt => x.cbrt(),
                Asinh => libm::Libm::<$float>::asinh(x),
                Acosh => libm::Libm::<$float>::acosh(x),
                Atanh => libm::Libm::<$float>::atanh(x),
                Erf => libm::Libm::<$float>::erf(x),
                Erfc => libm::Libm::<$float>::erfc(x),
            }
        }
    )*};
}
library!(single f32, double f64);
