//! The C library's functions: the very ones that kernels call, so that both get the same bits.

#![allow(unsafe_code)]

use crate::{DType, Function, Scalar};

macro_rules! functions {
    ($($variant:ident $double:ident $single:ident),*) => {
        // SAFETY: these are their types in C, and each is defined for every argument.
        unsafe extern "C" {$(
            safe fn $double(x: f64) -> f64;
            safe fn $single(x: f32) -> f32;
        )*}

        pub(super) fn call(function: Function, x: Scalar) -> Scalar {
            match function {$(
                Function::$variant if x.dtype() == DType::F32 => $single(x.to_f32()).into(),
                Function::$variant => $double(x.to_f64()).into(),
            )*}
        }
    };
}

functions! {
    Exp exp expf, Exp2 exp2 exp2f, Expm1 expm1 expm1f,
    Log log logf, Log2 log2 log2f, Log10 log10 log10f, Log1p log1p log1pf,
    Sin sin sinf, Cos cos cosf, Tan tan tanf,
    Asin asin asinf, Acos acos acosf, Atan atan atanf,
    Sinh sinh sinhf, Cosh cosh coshf, Tanh tanh tanhf,
    Asinh asinh asinhf, Acosh acosh acoshf, Atanh atanh atanhf,
    Cbrt cbrt cbrtf, Erf erf erff, Erfc erfc erfcf
}
