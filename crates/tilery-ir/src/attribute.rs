//! The compile-time arguments of operations.

use crate::{Extent, Value};

/// The bits of a constant's elements, each zero-extended. A single element fills every lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal(pub Vec<u64>);

/// An index that is either written in the operation or computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mixed {
    Static(i64),
    Dynamic(Value),
}

impl Mixed {
    pub fn extent(self) -> Extent {
        if let Self::Static(number) = self { Some(number) } else { None }
    }

    pub fn value(self) -> Option<Value> {
        if let Self::Dynamic(value) = self { Some(value) } else { None }
    }
}

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $keyword:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// MLIR's spelling.
            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $keyword),* }
            }
        }
    };
}

keywords! {
    /// Whether a function can be called from outside its module.
    Visibility { Public "public", Private "private" }
}

keywords! {
    /// An integer comparison: `S` is signed and `U` unsigned.
    IntPredicate {
        Eq "eq", Ne "ne", Slt "slt", Sle "sle", Sgt "sgt", Sge "sge",
        Ult "ult", Ule "ule", Ugt "ugt", Uge "uge"
    }
}

keywords! {
    /// A float comparison: with a NaN, `O` is false and `U` true. NumPy's `!=` is `Une`, and
    /// its other comparisons are the `O` ones.
    FloatPredicate {
        Oeq "oeq", One "one", Olt "olt", Ole "ole", Ogt "ogt", Oge "oge", Ord "ord",
        Ueq "ueq", Une "une", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge", Uno "uno"
    }
}

keywords! {
    /// The operations of the `math` dialect that are the C library's functions.
    MathFunction {
        Floor "floor", Ceil "ceil", Trunc "trunc", RoundEven "roundeven", CopySign "copysign",
        Exp "exp", Exp2 "exp2", Expm1 "expm1", Log "log", Log2 "log2", Log10 "log10",
        Log1p "log1p", Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan",
        Sinh "sinh", Cosh "cosh", Tanh "tanh", Asinh "asinh", Acosh "acosh", Atanh "atanh",
        Cbrt "cbrt", Erf "erf", Erfc "erfc", Pow "powf", Atan2 "atan2"
    }
}

impl MathFunction {
    pub fn arity(self) -> usize {
        if matches!(self, Self::CopySign | Self::Pow | Self::Atan2) { 2 } else { 1 }
    }
}

impl IntPredicate {
    /// Compares two sign-extended integers of one type.
    pub fn evaluate(self, lhs: i64, rhs: i64) -> bool {
        let (left, right) = (lhs as u64, rhs as u64);
        match self {
            Self::Eq => lhs == rhs,
            Self::Ne => lhs != rhs,
            Self::Slt => lhs < rhs,
            Self::Sle => lhs <= rhs,
            Self::Sgt => lhs > rhs,
            Self::Sge => lhs >= rhs,
            Self::Ult => left < right,
            Self::Ule => left <= right,
            Self::Ugt => left > right,
            Self::Uge => left >= right,
        }
    }
}
