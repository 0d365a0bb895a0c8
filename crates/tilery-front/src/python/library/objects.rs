//! Functions that look at objects or make them, and those of `operator`.

use ruff_python_ast::{CmpOp, Operator, UnaryOp};
use tilery_program::DType;

use super::{Call, Entry};
use crate::python::value::{Record, RecordKind, SequenceKind};
use crate::python::walk::{Arguments, RECEIVER};
use crate::python::{Result, Tracer, Value};
use crate::{ObjectId, Place};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("builtins.callable", callable),
    ("builtins.getattr", get_attribute),
    ("builtins.hasattr", has_attribute),
    ("builtins.isinstance", is_instance),
    ("builtins.setattr", set_attribute),
    ("builtins.super", parent),
    ("builtins.tuple._asdict", as_dict),
    ("builtins.tuple._replace", replace),
    ("builtins.type", type_of),
    ("dataclasses.replace", replace),
    ("numpy.fromfunction", from_function),
    ("numpy.isscalar", is_scalar),
    ("operator.add", |t, call| binary(t, &call, Operator::Add)),
    ("operator.and_", |t, call| binary(t, &call, Operator::BitAnd)),
    ("operator.eq", |t, call| compare(t, &call, CmpOp::Eq)),
    ("operator.floordiv", |t, call| binary(t, &call, Operator::FloorDiv)),
    ("operator.ge", |t, call| compare(t, &call, CmpOp::GtE)),
    ("operator.getitem", |t, call| pair(t, &call).and_then(|[a, b]| t.get_item(&a, &b))),
    ("operator.gt", |t, call| compare(t, &call, CmpOp::Gt)),
    ("operator.le", |t, call| compare(t, &call, CmpOp::LtE)),
    ("operator.lt", |t, call| compare(t, &call, CmpOp::Lt)),
    ("operator.mod", |t, call| binary(t, &call, Operator::Mod)),
    ("operator.mul", |t, call| binary(t, &call, Operator::Mult)),
    ("operator.ne", |t, call| compare(t, &call, CmpOp::NotEq)),
    ("operator.neg", |t, call| t.unary_operator(UnaryOp::USub, call.only(t)?)),
    ("operator.or_", |t, call| binary(t, &call, Operator::BitOr)),
    ("operator.pow", |t, call| binary(t, &call, Operator::Pow)),
    ("operator.sub", |t, call| binary(t, &call, Operator::Sub)),
    ("operator.truediv", |t, call| binary(t, &call, Operator::Div)),
    ("operator.xor", |t, call| binary(t, &call, Operator::BitXor)),
    ("sys.exit", |t, call| Err(t.exit(&call.bind(t, [], ["message"])?.1[0])?)),
    ("types.SimpleNamespace", namespace),
];

fn pair(t: &Tracer, call: &Call) -> Result<[Value; 2]> {
    call.bind(t, ["a", "b"], []).map(|(pair, [])| pair)
}

pub(super) fn binary(t: &mut Tracer, call: &Call, op: Operator) -> Result<Value> {
    let [a, b] = pair(t, call)?;
    t.binary_operator(op, a, b)
}

fn compare(t: &mut Tracer, call: &Call, op: CmpOp) -> Result<Value> {
    let [a, b] = pair(t, call)?;
    t.comparison(op, &a, &b)
}

fn is_instance(t: &mut Tracer, call: Call) -> Result<Value> {
    let [value, class] = pair(t, &call)?;
    t.is_instance(&value, &class).map(|holds| t.literal(holds).into())
}

/// A `memmap` hands its class on to some of the arrays that are made from it.
fn all_arrays_are_plain(t: &mut Tracer) -> Result<bool> {
    let mut plain = true;
    for (_, _, id) in t.outside.arguments.clone() {
        plain &= t
            .read(Place::Class(id))?
            .is_none_or(|class| class == Value::Library("numpy.ndarray".into()));
    }
    Ok(plain)
}

fn type_of(t: &mut Tracer, call: Call) -> Result<Value> {
    let value = call.only(t)?;
    if let Some(class) = t.class_of(&value)?.and_then(|id| t.outside.value(id)) {
        return Ok(class.clone());
    }
    let name = match &value {
        Value::Number(number) if number.weak => match t.dtype(*number).kind() {
            'b' => "builtins.bool".into(),
            'i' => "builtins.int".into(),
            'f' => "builtins.float".into(),
            _ => "builtins.complex".into(),
        },
        Value::Number(number) => format!("numpy.{}", t.dtype(*number).name()),
        Value::Array(_) if all_arrays_are_plain(t)? => "numpy.ndarray".into(),
        Value::Str(_) => "builtins.str".into(),
        _ if value.is_sequence(SequenceKind::Tuple) => "builtins.tuple".into(),
        _ if value.is_sequence(SequenceKind::List) => "builtins.list".into(),
        _ if value.is_dict() => "builtins.dict".into(),
        _ => return Err(t.refuse_value(&value, "for its type")),
    };
    Ok(Value::Library(name.into()))
}

fn is_scalar(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.only(t)? {
        other @ Value::Other(..) => Err(t.refuse_value(&other, "in `isscalar`")),
        value => {
            Ok(t.literal(matches!(value, Value::Number(_) | Value::Str(_) | Value::Text(_))).into())
        }
    }
}

fn from_function(t: &mut Tracer, mut call: Call) -> Result<Value> {
    let mut keywords = std::mem::take(&mut call.arguments.keywords);
    let dtype =
        keywords.iter().position(|(name, _)| name == "dtype").map(|at| keywords.remove(at).1);
    let ([function, shape], []) = call.bind(t, ["function", "shape"], [])?;
    let grids =
        t.call_named("numpy.indices", [shape, dtype.unwrap_or(Value::DType(DType::F64))])?;
    let positional = t.items(&grids)?;
    t.call(&function, Arguments { positional, keywords })
}

fn callable(t: &mut Tracer, call: Call) -> Result<Value> {
    let holds = match call.only(t)? {
        Value::Function(..) | Value::Closure(_) | Value::Method(..) => true,
        Value::Record(Record { kind: RecordKind::Partial, .. }) => true,
        Value::Library(name) if super::is_function(&name) => true,
        Value::None | Value::Str(_) | Value::Number(_) | Value::Array(_) | Value::Sequence(_) => {
            false
        }
        other => return Err(t.refuse_value(&other, "in `callable`")),
    };
    Ok(t.literal(holds).into())
}

fn name(t: &Tracer, value: &Value) -> Result<String> {
    match value {
        Value::Str(name) => Ok(name.to_string()),
        _ => Err(t.refuse_value(value, "as the name of an attribute")),
    }
}

fn get_attribute(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.positional(t)? {
        [whole, key] => t.attribute(whole, &name(t, key)?),
        [whole, key, default] => {
            Ok(t.optional_attribute(whole, &name(t, key)?)?.unwrap_or_else(|| default.clone()))
        }
        _ => Err(call.refuse(t, "object, name, default")),
    }
}

fn has_attribute(t: &mut Tracer, call: Call) -> Result<Value> {
    let [whole, key] = pair(t, &call)?;
    let found = t.optional_attribute(&whole, &name(t, &key)?)?;
    Ok(t.literal(found.is_some()).into())
}

fn set_attribute(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([whole, key, value], []) = call.bind(t, ["object", "name", "value"], [])?;
    t.set_attribute(&whole, &name(t, &key)?, value).map(|()| Value::None)
}

fn parent(t: &mut Tracer, call: Call) -> Result<Value> {
    let parts = match call.positional(t)? {
        [] if t.scopes.bindings().contains_key(RECEIVER) => {
            vec![t.look_up("__class__")?, t.scopes.bindings()[RECEIVER].value.clone()]
        }
        parts @ [_, _] => parts.to_vec(),
        _ => return Err(call.refuse(t, "class, object")),
    };
    Ok(Value::record(RecordKind::Super, Vec::new(), parts))
}

fn namespace(t: &mut Tracer, call: Call) -> Result<Value> {
    if !call.arguments.positional.is_empty() {
        return Err(call.refuse(t, "**fields"));
    }
    t.record(RecordKind::Instance(None), call.arguments.named_entries().collect())
}

/// The class of a named tuple or a dataclass's object, and its fields.
fn fields(t: &mut Tracer, call: &Call) -> Result<(ObjectId, Vec<(String, Value)>)> {
    let [object] = &call.arguments.positional[..] else {
        return Err(call.refuse(t, "object, **fields"));
    };
    let class = t.class_of(object)?.ok_or_else(|| t.refuse_value(object, "for its fields"))?;
    let names = t.fields(class)?.iter().map(|field| name(t, field)).collect::<Result<Vec<_>>>()?;
    let field = |name: String| t.attribute(object, &name).map(|value| (name, value));
    Ok((class, names.into_iter().map(field).collect::<Result<_>>()?))
}

fn as_dict(t: &mut Tracer, call: Call) -> Result<Value> {
    let fields = Arguments { positional: Vec::new(), keywords: fields(t, &call)?.1 };
    t.record(RecordKind::Dict, fields.named_entries().collect())
}

fn replace(t: &mut Tracer, call: Call) -> Result<Value> {
    let (class, mut keywords) = fields(t, &call)?;
    let is_tuple = call.arguments.positional[0].is_sequence(SequenceKind::Tuple);
    for (name, value) in call.arguments.keywords {
        let unknown = || t.refuse(format!("there is no field `{name}`"), "check its spelling");
        keywords.iter_mut().find(|(field, _)| *field == name).ok_or_else(unknown)?.1 = value;
    }
    t.object_of_fields(class, is_tuple, Arguments { positional: Vec::new(), keywords })
}
