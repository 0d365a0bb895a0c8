//! NumPy's ufuncs: their names, and the kinds of type that each works in.

use tilery_program::{BinaryOp, Comparison, Function, UnaryOp};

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
    Reciprocal,
    Conjugate,
    Sign,
    SignBit,
    Fabs,
    IsNan,
    IsInf,
    IsFinite,
    Radians,
    Degrees,
    Fmin,
    Fmax,
    Hypot,
    Heaviside,
    FloatPower,
    LogAddExp,
}

/// Their names in NumPy. A ufunc's first entry is its own name, and later ones are aliases.
pub const UFUNCS: &[(&str, Ufunc)] = {
    use {BinaryOp as B, Comparison as C, Function as F, Ufunc::*, UnaryOp as U};
    &[
        ("absolute", Unary(U::Abs)),
        ("abs", Unary(U::Abs)),
        ("add", Binary(B::Add)),
        ("arccos", Unary(U::Vector(F::Acos))),
        ("acos", Unary(U::Vector(F::Acos))),
        ("arccosh", Unary(U::Vector(F::Acosh))),
        ("acosh", Unary(U::Vector(F::Acosh))),
        ("arcsin", Unary(U::Vector(F::Asin))),
        ("asin", Unary(U::Vector(F::Asin))),
        ("arcsinh", Unary(U::Vector(F::Asinh))),
        ("asinh", Unary(U::Vector(F::Asinh))),
        ("arctan", Unary(U::Vector(F::Atan))),
        ("atan", Unary(U::Vector(F::Atan))),
        ("arctan2", Binary(B::Atan2)),
        ("atan2", Binary(B::Atan2)),
        ("arctanh", Unary(U::Vector(F::Atanh))),
        ("atanh", Unary(U::Vector(F::Atanh))),
        ("bitwise_and", Binary(B::And)),
        ("bitwise_or", Binary(B::Or)),
        ("bitwise_xor", Binary(B::Xor)),
        ("cbrt", Unary(U::Vector(F::Cbrt))),
        ("ceil", Unary(U::Ceil)),
        ("conjugate", Conjugate),
        ("conj", Conjugate),
        ("copysign", Binary(B::CopySign)),
        ("cos", Unary(U::Vector(F::Cos))),
        ("cosh", Unary(U::Vector(F::Cosh))),
        ("degrees", Degrees),
        ("rad2deg", Degrees),
        ("divide", Binary(B::Divide)),
        ("true_divide", Binary(B::Divide)),
        ("equal", Compare(C::Equal)),
        ("exp", Unary(U::Vector(F::Exp))),
        ("exp2", Unary(U::Vector(F::Exp2))),
        ("expm1", Unary(U::Vector(F::Expm1))),
        ("fabs", Fabs),
        ("float_power", FloatPower),
        ("floor", Unary(U::Floor)),
        ("floor_divide", Binary(B::FloorDivide)),
        ("fmax", Fmax),
        ("fmin", Fmin),
        ("fmod", Binary(B::Fmod)),
        ("greater", Compare(C::Greater)),
        ("greater_equal", Compare(C::GreaterEqual)),
        ("heaviside", Heaviside),
        ("hypot", Hypot),
        ("invert", Unary(U::Not)),
        ("bitwise_not", Unary(U::Not)),
        ("bitwise_invert", Unary(U::Not)),
        ("isfinite", IsFinite),
        ("isinf", IsInf),
        ("isnan", IsNan),
        ("left_shift", Binary(B::ShiftLeft)),
        ("bitwise_left_shift", Binary(B::ShiftLeft)),
        ("less", Compare(C::Less)),
        ("less_equal", Compare(C::LessEqual)),
        ("log", Unary(U::Vector(F::Log))),
        ("log10", Unary(U::Vector(F::Log10))),
        ("log1p", Unary(U::Vector(F::Log1p))),
        ("log2", Unary(U::Vector(F::Log2))),
        ("logaddexp", LogAddExp),
        ("logical_and", Logical(B::And)),
        ("logical_not", LogicalNot),
        ("logical_or", Logical(B::Or)),
        ("logical_xor", Logical(B::Xor)),
        ("maximum", Binary(B::Maximum)),
        ("minimum", Binary(B::Minimum)),
        ("multiply", Binary(B::Multiply)),
        ("negative", Unary(U::Negate)),
        ("not_equal", Compare(C::NotEqual)),
        ("positive", Positive),
        ("power", Binary(B::Power)),
        ("pow", Binary(B::Power)),
        ("radians", Radians),
        ("deg2rad", Radians),
        ("reciprocal", Reciprocal),
        ("remainder", Binary(B::Remainder)),
        ("mod", Binary(B::Remainder)),
        ("right_shift", Binary(B::ShiftRight)),
        ("bitwise_right_shift", Binary(B::ShiftRight)),
        ("rint", Unary(U::Rint)),
        ("sign", Sign),
        ("signbit", SignBit),
        ("sin", Unary(U::Vector(F::Sin))),
        ("sinh", Unary(U::Vector(F::Sinh))),
        ("sqrt", Unary(U::Sqrt)),
        ("square", Square),
        ("subtract", Binary(B::Subtract)),
        ("tan", Unary(U::Vector(F::Tan))),
        ("tanh", Unary(U::Vector(F::Tanh))),
        ("trunc", Unary(U::Trunc)),
        ("fix", Unary(U::Trunc)),
    ]
};

impl Ufunc {
    pub fn name(self) -> &'static str {
        UFUNCS.iter().find(|(_, ufunc)| *ufunc == self).expect("every ufunc is in the table").0
    }

    pub fn arity(self) -> usize {
        use Ufunc::*;
        match self {
            Binary(_) | Compare(_) | Logical(_) => 2,
            Fmin | Fmax | Hypot | Heaviside | FloatPower | LogAddExp => 2,
            _ => 1,
        }
    }

    /// The kinds that NumPy has loops for, as [`tilery_program::DType::kind`] spells them.
    pub(super) fn kinds(self) -> &'static str {
        use {BinaryOp as B, Ufunc::*, UnaryOp as U};
        match self {
            Logical(_) | LogicalNot => "b",
            Binary(B::And | B::Or | B::Xor) | Unary(U::Not) => "biu",
            Binary(B::ShiftLeft | B::ShiftRight) => "iu",
            Binary(B::FloorDivide | B::Remainder | B::Fmod) => "iuf",
            Unary(U::Floor | U::Ceil | U::Trunc) => "biuf",
            Binary(B::Subtract | B::Power) | Unary(U::Negate) => "iufc",
            Positive | Square | Reciprocal | Conjugate | Sign => "iufc",
            Binary(B::Atan2 | B::CopySign) | Unary(U::Vector(Function::Cbrt)) => "f",
            SignBit | Fabs | Radians | Degrees | Hypot | Heaviside | LogAddExp => "f",
            Binary(B::Divide) | Unary(U::Sqrt | U::Rint | U::Vector(_)) | FloatPower => "fc",
            _ => "biufc",
        }
    }

    /// Whether its result is a boolean, whatever the operands.
    pub(super) fn is_test(self) -> bool {
        use Ufunc::*;
        matches!(self, Compare(_) | Logical(_) | LogicalNot | SignBit | IsNan | IsInf | IsFinite)
    }
}
