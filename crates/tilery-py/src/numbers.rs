//! Python's and NumPy's numbers.

use numpy::PyArrayDescrMethods;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use tilery::{DType, Scalar};

use crate::arrays;
use crate::kind::Ask;

/// A number's type, and whether it is Python's own.
pub fn number_type(object: &Bound<'_, PyAny>, ask: Ask) -> PyResult<Option<(DType, bool)>> {
    Ok(if object.is_exact_instance_of::<PyBool>() {
        Some((DType::Bool, true))
    } else if object.is_exact_instance_of::<PyInt>() {
        Some((DType::I64, true))
    } else if object.is_exact_instance_of::<PyFloat>() {
        Some((DType::F64, true))
    } else {
        ask("scalar_dtype")?.cast().ok().and_then(arrays::dtype_of).map(|dtype| (dtype, false))
    })
}

pub fn number(object: &Bound<'_, PyAny>, dtype: DType) -> Option<Scalar> {
    match dtype {
        DType::Bool => object.is_truthy().ok().map(Scalar::from),
        DType::I64 => object.extract::<i64>().ok().map(Scalar::from),
        DType::F32 | DType::F64 => Some(Scalar::from(object.extract::<f64>().ok()?).cast(dtype)),
    }
}

pub fn to_python(py: Python<'_>, value: Scalar, weak: bool) -> PyResult<Bound<'_, PyAny>> {
    let python = match value.dtype() {
        DType::Bool => value.to_bool().into_bound_py_any(py),
        DType::I64 => value.to_i64().into_bound_py_any(py),
        DType::F32 | DType::F64 => value.to_f64().into_bound_py_any(py),
    }?;
    if weak { Ok(python) } else { arrays::descr(py, value.dtype()).typeobj().call1((python,)) }
}
