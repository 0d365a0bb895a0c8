//! NumPy's types: their names, their scalar constructors, and what can be asked of them.

use tilery_program::{DType, Scalar};

use super::{Call, Entry};
use crate::python::stop::VALUE_ERROR;
use crate::python::value::Number;
use crate::python::{Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("numpy.dtype", |t, call| t.to_dtype(&call.only(t)?).map(Value::DType)),
    ("numpy.finfo", |t, call| limits(t, &call, DType::is_inexact)),
    ("numpy.generic.astype", |t, call| {
        let ([x, dtype], []) = call.bind(t, ["a", "dtype"], [])?;
        t.library(&format!("numpy.{}", t.to_dtype(&dtype)?.name()), [x])
    }),
    ("numpy.iinfo", |t, call| limits(t, &call, DType::is_integer)),
    ("numpy.issubdtype", is_subtype),
    ("numpy.promote_types", |t, call| result_type(t, call.positional(t)?).map(Value::DType)),
    ("numpy.result_type", |t, call| result_type(t, call.positional(t)?).map(Value::DType)),
    ("numpy.bool", scalar),
    ("numpy.bool_", scalar),
    ("numpy.byte", scalar),
    ("numpy.cdouble", scalar),
    ("numpy.complex128", scalar),
    ("numpy.complex64", scalar),
    ("numpy.csingle", scalar),
    ("numpy.double", scalar),
    ("numpy.float32", scalar),
    ("numpy.float64", scalar),
    ("numpy.int16", scalar),
    ("numpy.int32", scalar),
    ("numpy.int64", scalar),
    ("numpy.int8", scalar),
    ("numpy.int_", scalar),
    ("numpy.intc", scalar),
    ("numpy.intp", scalar),
    ("numpy.long", scalar),
    ("numpy.short", scalar),
    ("numpy.single", scalar),
    ("numpy.ubyte", scalar),
    ("numpy.uint", scalar),
    ("numpy.uint16", scalar),
    ("numpy.uint32", scalar),
    ("numpy.uint64", scalar),
    ("numpy.uint8", scalar),
    ("numpy.uintc", scalar),
    ("numpy.uintp", scalar),
    ("numpy.ulong", scalar),
    ("numpy.ushort", scalar),
];

/// The other names of each type: in `numpy` or as strings, and then only as strings.
const ALIASES: [(DType, &[&str], &[&str]); 13] = [
    (DType::Bool, &["bool_"], &["?", "b1"]),
    (DType::I8, &["byte"], &["b", "i1"]),
    (DType::U8, &["ubyte"], &["B", "u1"]),
    (DType::I16, &["short"], &["h", "i2"]),
    (DType::U16, &["ushort"], &["H", "u2"]),
    (DType::I32, &["intc"], &["i", "i4"]),
    (DType::U32, &["uintc"], &["I", "u4"]),
    (DType::I64, &["int_", "intp", "long", "longlong"], &["int", "l", "q", "i8"]),
    (DType::U64, &["uint", "uintp", "ulong", "ulonglong"], &["L", "Q", "u8"]),
    (DType::F32, &["single"], &["f", "f4"]),
    (DType::F64, &["double"], &["float", "d", "f8"]),
    (DType::C64, &["csingle"], &["F", "c8"]),
    (DType::C128, &["cdouble"], &["complex", "D", "c16"]),
];

/// NumPy's abstract types, and the kinds that belong to each.
const FAMILIES: [(&str, &str); 7] = [
    ("numpy.complexfloating", "c"),
    ("numpy.floating", "f"),
    ("numpy.inexact", "fc"),
    ("numpy.integer", "iu"),
    ("numpy.number", "iufc"),
    ("numpy.signedinteger", "i"),
    ("numpy.unsignedinteger", "u"),
];

/// The type that a class of NumPy's or Python's stands for.
fn of_class(name: &str) -> Option<DType> {
    if let Some(python) = name.strip_prefix("builtins.") {
        return of_text(python);
    }
    let name = name.strip_prefix("numpy.")?;
    ALIASES
        .iter()
        .find(|(dtype, others, _)| dtype.name() == name || others.contains(&name))
        .map(|it| it.0)
}

fn of_text(text: &str) -> Option<DType> {
    let native = if cfg!(target_endian = "little") { '<' } else { '>' };
    let code = text.strip_prefix([native, '=', '|']).unwrap_or(text);
    let coded = ALIASES.iter().find(|(_, _, codes)| codes.contains(&code)).map(|it| it.0);
    coded.or_else(|| of_class(&format!("numpy.{text}")))
}

impl Tracer<'_> {
    pub(in crate::python) fn to_dtype(&self, value: &Value) -> Result<DType> {
        let found = match value {
            Value::DType(dtype) => Some(*dtype),
            Value::Library(name) => of_class(name),
            Value::Str(text) => of_text(text),
            _ => None,
        };
        let message = || format!("cannot use {} as a dtype", self.describe(value));
        let advice = "use bool, an integer type, float32, float64, complex64 or complex128";
        found.ok_or_else(|| self.refuse(message(), advice))
    }
}

/// A call of a scalar type, which converts an array as `asarray` does.
fn scalar(t: &mut Tracer, call: Call) -> Result<Value> {
    let dtype = of_class(call.name).expect("only types are listed");
    let expr = match call.positional(t)? {
        [] => t.constant(Scalar::from(false).cast(dtype)),
        &[Value::Number(x)] if x.weak => t.convert_assigned(x, dtype)?,
        &[Value::Number(x)] => t.convert(x, dtype),
        [real, imaginary] if dtype.is_complex() => {
            let joined = t.library("builtins.complex", [real.clone(), imaginary.clone()])?;
            return t.library(call.name, [joined]);
        }
        _ => {
            let converted = t.library("numpy.asarray", [call.only(t)?, Value::DType(dtype)])?;
            return match converted {
                Value::Array(view) if view.rank() == 0 => {
                    t.get_cells(&view, &Value::tuple(Vec::new()))
                }
                array => Ok(array),
            };
        }
    };
    Ok(Number { expr, weak: false }.into())
}

/// The type in which NumPy would add numbers, arrays and values of these dtypes.
pub(super) fn result_type(t: &mut Tracer, values: &[Value]) -> Result<DType> {
    let mut example = |value: &Value| {
        let dtype = match value {
            Value::Number(x) => return Ok(*x),
            Value::Array(view) => t.array(view.array).dtype,
            other => t.to_dtype(other)?,
        };
        Ok(Number { expr: t.constant(Scalar::from(false).cast(dtype)), weak: false })
    };
    let examples = values.iter().map(&mut example).collect::<Result<Vec<_>>>()?;
    Ok(t.common_type(&examples))
}

fn is_subtype(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([inner, outer], []) = call.bind(t, ["arg1", "arg2"], [])?;
    let dtype = t.to_dtype(&inner)?;
    let holds = match FAMILIES.iter().find(|(name, _)| outer == Value::Library((*name).into())) {
        Some((_, kinds)) => kinds.contains(dtype.kind()),
        None => t.to_dtype(&outer)? == dtype,
    };
    Ok(t.literal(holds).into())
}

/// `finfo` or `iinfo`, as a library member that is named after its type.
fn limits(t: &mut Tracer, call: &Call, applies: fn(DType) -> bool) -> Result<Value> {
    let dtype = match call.only(t)? {
        Value::Number(x) => t.dtype(x),
        other => t.to_dtype(&other)?,
    };
    if !applies(dtype) {
        return Err(
            t.raise(VALUE_ERROR, format!("{} does not apply to {}", call.name, dtype.name()))
        );
    }
    Ok(Value::Library(format!("{}({})", call.name, dtype.part().name()).into()))
}

/// `whole.name`, for a dtype or the limits of one.
pub(super) fn attribute(t: &mut Tracer, whole: &Value, name: &str) -> Result<Option<Value>> {
    let bytes = |t: &mut Tracer, dtype: DType| t.integer((dtype.bytes() as i64).into());
    Ok(match (whole, name) {
        (Value::DType(dtype), "type") => {
            Some(Value::Library(format!("numpy.{}", dtype.name()).into()))
        }
        (Value::DType(dtype), "name") => Some(Value::Str(dtype.name().into())),
        (Value::DType(dtype), "kind") => Some(Value::Str(dtype.kind().to_string().into())),
        (Value::DType(dtype), "itemsize") => Some(bytes(t, *dtype)),
        (Value::Library(member), _) => {
            let inside = member.strip_suffix(')').and_then(|text| text.split_once("info("));
            inside.and_then(|(_, dtype)| limit(t, of_text(dtype)?, name))
        }
        _ => None,
    })
}

fn limit(t: &mut Tracer, dtype: DType, name: &str) -> Option<Value> {
    let either = |single: f32, double: f64| {
        if dtype == DType::F32 { Scalar::from(single) } else { double.into() }
    };
    let (value, weak): (Scalar, _) = match (name, dtype.range()) {
        ("dtype", _) => return Some(Value::DType(dtype)),
        ("bits", _) => ((8 * dtype.bytes() as i64).into(), true),
        ("min", Some(range)) => (i64::try_from(*range.start()).ok()?.into(), true),
        ("max", Some(range)) => (i64::try_from(*range.end()).ok()?.into(), true),
        (_, Some(_)) => return None,
        ("min", _) => (either(f32::MIN, f64::MIN), false),
        ("max", _) => (either(f32::MAX, f64::MAX), false),
        ("eps", _) => (either(f32::EPSILON, f64::EPSILON), false),
        ("epsneg", _) => (either(f32::EPSILON / 2.0, f64::EPSILON / 2.0), false),
        ("tiny" | "smallest_normal", _) => (either(f32::MIN_POSITIVE, f64::MIN_POSITIVE), false),
        ("smallest_subnormal", _) => (either(0_f32.next_up(), 0_f64.next_up()), false),
        ("resolution", _) => (either(1e-6, 1e-15), false),
        ("precision", _) => (either(6.0, 15.0).cast(DType::I64), true),
        _ => return None,
    };
    Some(Number { expr: t.constant(value), weak }.into())
}
