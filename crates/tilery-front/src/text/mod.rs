//! Numbers as Python and NumPy write them: `str`, `repr` and `format`.

mod float;
mod spec;

use tilery_program::{DType, Scalar};

pub(crate) use self::spec::Spec;

/// How a number becomes text.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Format {
    /// Makes it a string first, to which `spec` then applies.
    pub conversion: Option<Conversion>,
    pub spec: Spec,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Conversion {
    Str,
    Repr,
}

impl Format {
    pub fn converted(conversion: Conversion) -> Self {
        Self { conversion: Some(conversion), spec: Spec::default() }
    }

    /// `weak` tells Python's numbers from NumPy's.
    pub fn number(&self, value: Scalar, weak: bool) -> String {
        let dtype = value.dtype();
        match self.conversion {
            Some(Conversion::Repr) if !weak => self.spec.string(&numpy_repr(value)),
            Some(_) => self.spec.string(&plain(value)),
            None if dtype == DType::Bool && self.spec == Spec::default() => plain(value),
            None if dtype.is_float() || self.spec.wants_float() => {
                self.spec.float(value.cast(DType::F64).to_f64())
            }
            None => self.spec.integer(whole(value)),
        }
    }
}

/// Any integer or boolean, signed or not.
fn whole(value: Scalar) -> i128 {
    let wrapped = value.cast(DType::I64).to_i64();
    let is_negative = value.cast(DType::F64).to_f64() < 0.0;
    if is_negative { wrapped.into() } else { wrapped.cast_unsigned().into() }
}

fn plain(value: Scalar) -> String {
    match value.dtype() {
        DType::Bool => if value.to_bool() { "True" } else { "False" }.to_owned(),
        DType::F32 => float::single(value.to_f32()),
        DType::F64 => Spec::default().float(value.to_f64()),
        _ => whole(value).to_string(),
    }
}

fn numpy_repr(value: Scalar) -> String {
    let (dtype, text) = (value.dtype(), plain(value));
    let family = match dtype.to_string().chars().next() {
        Some('b') => return format!("np.{text}_"),
        Some('f') => "float",
        Some('u') => "uint",
        _ => "int",
    };
    format!("np.{family}{}({text})", 8 * dtype.bytes())
}
