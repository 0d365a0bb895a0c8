//! The Rust types of NumPy's numbers.

use num_complex::Complex;
use tilery_program::{DType, Scalar};

/// A type of array cell: `bool`, an integer of up to 64 bits, `f32`, `f64`, or a
/// [`Complex`] of those two.
pub trait Element: Copy + sealed::Bytes {
    const DTYPE: DType;
}

pub(super) mod sealed {
    pub trait Bytes {
        /// From as many bytes as it has, in this machine's order.
        fn from_bytes(bytes: &[u8]) -> Self;
        fn scalar(self) -> super::Scalar;
    }
}

macro_rules! elements {
    ($($rust:ty: $dtype:ident),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Bytes for $rust {
            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("the bytes of one cell"))
            }

            fn scalar(self) -> Scalar {
                Scalar::from_bytes(Self::DTYPE, &self.to_ne_bytes())
            }
        }
    )*};
}

elements!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);
elements!(f32: F32, f64: F64);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Bytes for bool {
    fn from_bytes(bytes: &[u8]) -> Self {
        bytes != [0]
    }

    fn scalar(self) -> Scalar {
        self.into()
    }
}

impl Element for Complex<f32> {
    const DTYPE: DType = DType::C64;
}

impl Element for Complex<f64> {
    const DTYPE: DType = DType::C128;
}

impl<T: Element> sealed::Bytes for Complex<T> {
    fn from_bytes(bytes: &[u8]) -> Self {
        let (re, im) = bytes.split_at(bytes.len() / 2);
        Self::new(T::from_bytes(re), T::from_bytes(im))
    }

    fn scalar(self) -> Scalar {
        Scalar::complex(self.re.scalar(), self.im.scalar())
    }
}
