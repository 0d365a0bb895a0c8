//! Python's and NumPy's numbers.

use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use pyo3::{IntoPyObjectExt, intern};
use tilery::binding::{DType, Scalar};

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
    } else if object.is_exact_instance_of::<PyComplex>() {
        Some((DType::C128, true))
    } else {
        ask("scalar_dtype")?.cast().ok().and_then(arrays::dtype_of).map(|dtype| (dtype, false))
    })
}

pub fn number(object: &Bound<'_, PyAny>, dtype: DType) -> Option<Scalar> {
    let part = |name| object.getattr(name).ok()?.extract::<f64>().ok().map(Scalar::from);
    let value = match dtype.kind() {
        'b' => object.is_truthy().ok()?.into(),
        'i' => object.extract::<i64>().ok()?.into(),
        'u' => object.extract::<u64>().ok()?.into(),
        'f' => object.extract::<f64>().ok()?.into(),
        _ => Scalar::complex(
            part(intern!(object.py(), "real"))?,
            part(intern!(object.py(), "imag"))?,
        ),
    };
    Some(Scalar::cast(value, dtype))
}

pub fn to_python(py: Python<'_>, value: Scalar, weak: bool) -> PyResult<Bound<'_, PyAny>> {
    let python = match value.dtype().kind() {
        'b' => value.to_bool().into_bound_py_any(py),
        'i' => value.to_i64().into_bound_py_any(py),
        'u' => value.bits().into_bound_py_any(py),
        'f' => value.to_f64().into_bound_py_any(py),
        _ => Ok(PyComplex::from_doubles(py, value.to_f64(), value.imag().to_f64()).into_any()),
    }?;
    if weak { Ok(python) } else { arrays::descr(py, value.dtype()).typeobj().call1((python,)) }
}
