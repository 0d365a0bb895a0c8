//! The compile-time arguments of operations.

use std::fmt;

use crate::{AffineMap, Extent, IntegerSet, Scalar, StridedLayout, Type, Value};

/// An attribute that no declaration describes. Operations keep these, and print them back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Unit,
    /// The zero-extended bits of a boolean, an integer or a float.
    Number(Scalar, u64),
    Text(String),
    Symbol(String),
    Type(Type),
    FunctionType(Vec<Type>, Vec<Type>),
    Array(Vec<Attribute>),
    Dictionary(Vec<NamedAttribute>),
    /// `array<i64: 1, 2>`.
    Numbers(Scalar, Vec<u64>),
    /// `dense<...>` of a vector type.
    Vector(crate::VectorType, Literal),
    /// `dense<...>` of a tensor type with this shape.
    Tensor(Vec<u32>, Scalar, Literal),
    Map(AffineMap),
    Set(IntegerSet),
    Strided(StridedLayout),
    /// `#name<body>`, such as `#vector.kind<add>`.
    Dialect {
        name: String,
        body: Option<String>,
    },
}

pub type NamedAttribute = (String, Attribute);

/// The bits of a constant's elements, each zero-extended. A single element fills every lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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

/// An enum of MLIR's. The first variant is the default, and a predicate's position is its number.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $keyword:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),* }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// MLIR's spelling.
            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $keyword),* }
            }

            pub fn from_keyword(keyword: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.keyword() == keyword)
            }
        }
    };
}

keywords! {
    /// Whether a function can be called from outside its module.
    Visibility { Public "public", Private "private", Nested "nested" }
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
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", Uno "uno", True "true"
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

keywords! {
    /// How a reduction joins two elements.
    CombiningKind {
        Add "add", Mul "mul", MinUI "minui", MinSI "minsi", MinNumF "minnumf", MaxUI "maxui",
        MaxSI "maxsi", MaxNumF "maxnumf", And "and", Or "or", Xor "xor", MinimumF "minimumf",
        MaximumF "maximumf"
    }
}

keywords! {
    /// The role of one loop of a `vector.contract`.
    IteratorType { Parallel "parallel", Reduction "reduction" }
}

keywords! {
    /// What `vector.print` writes after its value.
    Punctuation {
        NewLine "newline", None "no_punctuation", Comma "comma", Open "open", Close "close"
    }
}

/// A set of MLIR's flags. A keyword that stands for several comes before them.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident $separator:literal { $($flag:ident $keyword:literal $bits:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(u8);

        impl $name {
            pub const NONE: Self = Self(0);
            $(pub const $flag: Self = Self($bits);)*

            pub fn contains(self, flags: Self) -> bool {
                self.0 & flags.0 == flags.0
            }

            /// Reads keywords that are separated by commas.
            pub fn from_keywords(keywords: &str) -> Option<Self> {
                keywords.split(',').try_fold(Self::NONE, |flags, keyword| match keyword.trim() {
                    "none" => Some(flags),
                    $($keyword => Some(flags | Self::$flag),)*
                    _ => None,
                })
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                let (mut left, mut keywords) = (*self, Vec::new());
                for (flag, keyword) in [$((Self::$flag, $keyword)),*] {
                    if left.contains(flag) {
                        keywords.push(keyword);
                        left.0 &= !flag.0;
                    }
                }
                f.write_str(&if keywords.is_empty() { "none".into() } else { keywords.join($separator) })
            }
        }
    };
}

flags! {
    /// What a floating-point operation may assume or approximate.
    FastMath "," {
        FAST "fast" 127, REASSOC "reassoc" 1, NNAN "nnan" 2, NINF "ninf" 4, NSZ "nsz" 8,
        ARCP "arcp" 16, CONTRACT "contract" 32, AFN "afn" 64
    }
}

flags! {
    /// The kinds of wrapping, signed and unsigned, that an integer operation promises not to do.
    Overflow ", " { NSW "nsw" 1, NUW "nuw" 2 }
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
