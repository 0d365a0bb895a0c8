//! Element types and their values.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    /// One byte in memory; any value but zero is true.
    Bool,
    I64,
    F32,
    F64,
}

impl DType {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_integer(self) -> bool {
        self == Self::I64
    }

    /// A phrase for messages about a number of this type.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Bool => "a boolean",
            Self::I64 => "an integer",
            Self::F32 | Self::F64 => "a float",
        }
    }
}

/// A typed value, compared by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    bits: u64,
}

impl Scalar {
    /// `bits` holds the value as it lies in memory, zero-extended.
    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        Self { dtype, bits }
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    pub fn bits(self) -> u64 {
        self.bits
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::from_bits(DType::Bool, value.into())
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::from_bits(DType::I64, value.cast_unsigned())
    }
}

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
            DType::I64 => self.to_i64().fmt(f),
            DType::F32 => write!(f, "{:?}f", self.to_f32()),
            DType::F64 => write!(f, "{:?}", self.to_f64()),
        }
    }
}
