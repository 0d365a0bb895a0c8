//! Element types and their values.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    /// One byte in memory; any value but zero is true.
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    /// Two `F32`s, the real part first.
    C64,
    /// Two `F64`s, the real part first.
    C128,
}

impl DType {
    /// Each type comes after those whose values it can hold.
    pub const ALL: [Self; 13] = {
        use DType::*;
        [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, C64, C128]
    };

    fn facts(self) -> (&'static str, char, usize) {
        match self {
            Self::Bool => ("bool", 'b', 1),
            Self::I8 => ("int8", 'i', 1),
            Self::U8 => ("uint8", 'u', 1),
            Self::I16 => ("int16", 'i', 2),
            Self::U16 => ("uint16", 'u', 2),
            Self::I32 => ("int32", 'i', 4),
            Self::U32 => ("uint32", 'u', 4),
            Self::I64 => ("int64", 'i', 8),
            Self::U64 => ("uint64", 'u', 8),
            Self::F32 => ("float32", 'f', 4),
            Self::F64 => ("float64", 'f', 8),
            Self::C64 => ("complex64", 'c', 8),
            Self::C128 => ("complex128", 'c', 16),
        }
    }

    /// NumPy's name, such as `uint8`.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// NumPy's letter for its kind: `b`, `i`, `u`, `f` or `c`.
    pub fn kind(self) -> char {
        self.facts().1
    }

    pub fn bytes(self) -> usize {
        self.facts().2
    }

    pub fn from_kind(kind: char, bytes: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| (dtype.kind(), dtype.bytes()) == (kind, bytes))
    }

    /// Real floats only.
    pub fn is_float(self) -> bool {
        self.kind() == 'f'
    }

    pub fn is_complex(self) -> bool {
        self.kind() == 'c'
    }

    /// Real or complex floats.
    pub fn is_inexact(self) -> bool {
        self.part().is_float()
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub fn is_signed(self) -> bool {
        self.kind() == 'i'
    }

    pub fn is_unsigned(self) -> bool {
        self.kind() == 'u'
    }

    /// The type of its real part, which for a type that is not complex is itself.
    pub fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    /// The values of an integer type.
    pub fn range(self) -> Option<RangeInclusive<i128>> {
        let count = self.is_integer().then(|| 1_i128 << (8 * self.bytes()))?;
        let least = if self.is_signed() { -count / 2 } else { 0 };
        Some(least..=least + count - 1)
    }

    /// NumPy's rule "safe", under which doubles count as holding every integer.
    pub fn casts_safely_to(self, to: Self) -> bool {
        match (self.range(), to.range()) {
            (Some(from), Some(to)) => to.contains(from.start()) && to.contains(from.end()),
            (Some(_), None) => to.part() == Self::F64 || to.is_inexact() && self.bytes() <= 2,
            (None, _) => self.part() <= to.part() && (to.is_complex() || !self.is_complex()),
        }
    }

    /// NumPy's `promote_types`.
    pub fn promote(self, other: Self) -> Self {
        let holds_both = |to: &Self| self.casts_safely_to(*to) && other.casts_safely_to(*to);
        Self::ALL.into_iter().find(holds_both).unwrap_or(Self::C128)
    }

    /// A phrase for messages about a number of this type.
    pub fn phrase(self) -> &'static str {
        match self.kind() {
            'b' => "a boolean",
            'f' => "a float",
            'c' => "a complex number",
            _ => "an integer",
        }
    }
}

/// A typed value, compared by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    bits: u64,
    imaginary_bits: u64,
}

impl Scalar {
    /// The low end of `bits` holds the value, or a complex one's real part, as it lies in memory.
    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        let bits = bits & (u64::MAX >> (64 - 8 * dtype.part().bytes()));
        Self { dtype, bits, imaginary_bits: 0 }
    }

    /// A `C64` if the real part is an `F32`, and otherwise a `C128`.
    pub fn complex(real: Self, imaginary: Self) -> Self {
        let dtype = if real.dtype == DType::F32 { DType::C64 } else { DType::C128 };
        let [bits, imaginary_bits] = [real, imaginary].map(|part| part.cast(dtype.part()).bits);
        Self { dtype, bits, imaginary_bits }
    }

    /// The value in a cell of an array, in this machine's byte order.
    pub fn from_bytes(dtype: DType, cell: &[u8]) -> Self {
        let size = dtype.part().bytes();
        let part = |at: usize| {
            let mut word = [0; 8];
            word[low_end(size)].copy_from_slice(&cell[at..at + size]);
            Self::from_bits(dtype.part(), u64::from_ne_bytes(word))
        };
        match dtype {
            DType::Bool => (cell[0] != 0).into(),
            _ if dtype.is_complex() => Self::complex(part(0), part(size)),
            _ => part(0),
        }
    }

    /// The inverse of [`Self::from_bytes`].
    pub fn to_bytes(self) -> Vec<u8> {
        let words = self.parts().map(|part| part.bits.to_ne_bytes());
        words.flat_map(|word| word[low_end(self.dtype.part().bytes())].to_vec()).collect()
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The value, or a complex one's real part, as it lies in memory, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    pub fn real(self) -> Self {
        Self::from_bits(self.dtype.part(), self.bits)
    }

    /// Zero for a value that is not complex.
    pub fn imag(self) -> Self {
        Self::from_bits(self.dtype.part(), self.imaginary_bits)
    }

    /// Its real and imaginary parts if it is complex, and otherwise itself.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        [self.real()].into_iter().chain(self.dtype.is_complex().then(|| self.imag()))
    }
}

/// Where a word keeps its least significant bytes.
fn low_end(bytes: usize) -> std::ops::Range<usize> {
    if cfg!(target_endian = "little") { 0..bytes } else { 8 - bytes..8 }
}

macro_rules! from_integers {
    ($($rust:ty: $dtype:ident),*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Self {
                Self::from_bits(DType::$dtype, i128::from(value) as u64)
            }
        }
    )*};
}

// Leaving out `i32` makes an integer literal without a suffix an error, and not an `I32`.
from_integers!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, u32: U32, i64: I64, u64: U64);

impl From<f32> for Scalar {
    fn from(value: f32) -> Self {
        Self::from_bits(DType::F32, value.to_bits().into())
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::from_bits(DType::F64, value.to_bits())
    }
}

impl Display for DType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.dtype() {
            DType::Bool => self.to_bool().fmt(f),
            DType::F32 => write!(f, "{:?}f", self.to_f32()),
            DType::F64 => write!(f, "{:?}", self.to_f64()),
            DType::C64 | DType::C128 => write!(f, "complex({}, {})", self.real(), self.imag()),
            _ => self.to_i128().fmt(f),
        }
    }
}
