//! The C library's functions: the very ones that kernels call, so that both get the same bits.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use crate::{DType, Function, Scalar};

macro_rules! functions {
    ($($variant:ident $double:ident $single:ident),*) => {
        // SAFETY: these are their types in C, and each is defined for every argument.
        unsafe extern "C" {$(
            safe fn $double(x: f64) -> f64;
            safe fn $single(x: f32) -> f32;
        )*}

        fn call_linked(function: Function, x: Scalar) -> Scalar {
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

pub(super) fn call(function: Function, x: Scalar) -> Scalar {
    // SAFETY: these are the functions' types in C.
    let shared = unsafe {
        match (function, x.dtype()) {
            (Function::Cbrt, DType::F32) => find::<f32>(c"cbrtf").map(|f| f(x.to_f32()).into()),
            (Function::Cbrt, _) => find::<f64>(c"cbrt").map(|f| f(x.to_f64()).into()),
            _ => None,
        }
    };
    shared.unwrap_or_else(|| call_linked(function, x))
}

/// The process's function of this name. Rust links in a `cbrt` of its own, which rounds otherwise.
///
/// # Safety
/// It must take a `T` and give one.
unsafe fn find<T>(name: &CStr) -> Option<extern "C" fn(T) -> T> {
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    let every_library = std::ptr::without_provenance_mut(if cfg!(target_os = "linux") {
        0
    } else {
        usize::MAX - 1
    });
    // SAFETY: that is `RTLD_DEFAULT`, and a function that is missing gives null, which is `None`.
    unsafe { std::mem::transmute(dlsym(every_library, name.as_ptr())) }
}
