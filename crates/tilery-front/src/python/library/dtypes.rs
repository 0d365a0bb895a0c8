//! The names of NumPy's types, and its scalar constructors.

use tilery_program::DType;

use super::builtins::number;
use super::{Call, Entry};
use crate::python::value::Number;
use crate::python::{Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("numpy.bool", |t, call| scalar(t, &call, DType::Bool)),
    ("numpy.bool_", |t, call| scalar(t, &call, DType::Bool)),
    ("numpy.float32", |t, call| scalar(t, &call, DType::F32)),
    ("numpy.float64", |t, call| scalar(t, &call, DType::F64)),
    ("numpy.int64", |t, call| scalar(t, &call, DType::I64)),
];

/// The spellings of each type as a `dtype` argument. The first is its scalar type.
const DTYPES: [(DType, &[&str]); 4] = [
    (DType::Bool, &["numpy.bool", "numpy.bool_", "builtins.bool", "bool"]),
    (DType::I64, &["numpy.int64", "builtins.int", "int64", "int", "i8"]),
    (DType::F32, &["numpy.float32", "numpy.single", "float32", "f4", "f"]),
    (
        DType::F64,
        &["numpy.float64", "numpy.double", "builtins.float", "float64", "float", "f8", "d"],
    ),
];

pub(super) fn scalar_type(dtype: DType) -> &'static str {
    DTYPES.iter().find(|(known, _)| *known == dtype).expect("every type is in the table").1[0]
}

impl Tracer<'_> {
    pub(in crate::python) fn to_dtype(&self, value: &Value) -> Result<DType> {
        let found = match value {
            Value::DType(dtype) => Some(*dtype),
            Value::Library(name) | Value::Str(name) => {
                DTYPES.iter().find(|(_, names)| names.contains(&&**name)).map(|(dtype, _)| *dtype)
            }
            _ => None,
        };
        let message = || format!("cannot use {} as a dtype", self.describe(value));
        found.ok_or_else(|| self.refuse(message(), "use float64, float32, int64 or bool"))
    }
}

fn scalar(t: &mut Tracer, call: &Call, dtype: DType) -> Result<Value> {
    let x = number(t, call)?;
    Ok(Number { expr: t.convert(x, dtype), weak: false }.into())
}
