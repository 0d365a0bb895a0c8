//! The methods of lists, dictionaries and strings.

use ruff_python_ast::Operator;

use super::iteration::sort;
use super::{Call, Entry, entry};
use crate::python::stop::{INDEX_ERROR, VALUE_ERROR};
use crate::python::value::{Lazy, Record, RecordKind, Sequence, SequenceKind};
use crate::python::{Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[
    ("builtins.dict", |t, call| {
        entries(t, &call, 0).and_then(|all| t.record(RecordKind::Dict, all))
    }),
    ("builtins.dict.copy", |t, call| copy(t, &call.only(t)?)),
    ("builtins.dict.get", get),
    ("builtins.dict.items", |t, call| view(t, &call, Lazy::Items)),
    ("builtins.dict.keys", |t, call| view(t, &call, Lazy::Keys)),
    ("builtins.dict.pop", pop_entry),
    ("builtins.dict.setdefault", set_default),
    ("builtins.dict.update", update),
    ("builtins.dict.values", |t, call| view(t, &call, Lazy::Values)),
    ("builtins.list.append", append),
    ("builtins.list.clear", |t, call| rearrange(t, &call, Vec::clear)),
    ("builtins.list.copy", |t, call| copy(t, &call.only(t)?)),
    ("builtins.list.count", count),
    ("builtins.list.extend", extend),
    ("builtins.list.index", index),
    ("builtins.list.insert", insert),
    ("builtins.list.pop", pop),
    ("builtins.list.reverse", |t, call| rearrange(t, &call, |items| items.reverse())),
    ("builtins.list.sort", sort_in_place),
    ("builtins.str.endswith", |t, call| affix(t, &call, |text, end| text.ends_with(end))),
    ("builtins.str.join", join),
    ("builtins.str.lower", |t, call| respell(t, &call, str::to_lowercase)),
    ("builtins.str.replace", replace),
    ("builtins.str.split", split),
    ("builtins.str.startswith", |t, call| affix(t, &call, |text, start| text.starts_with(start))),
    ("builtins.str.strip", |t, call| respell(t, &call, |text| text.trim_matches(is_space).into())),
    ("builtins.str.upper", |t, call| respell(t, &call, str::to_uppercase)),
    ("builtins.tuple.count", count),
    ("builtins.tuple.index", index),
    ("copy.copy", |t, call| copy(t, &call.only(t)?)),
    ("copy.deepcopy", deep_copy),
];

/// `whole.name`, if it is one of this module's.
pub(super) fn attribute(t: &mut Tracer, whole: &Value, name: &str) -> Result<Option<Value>> {
    if let Some(found) = t.object_attribute(whole, name)? {
        return Ok(Some(found));
    }
    let class = match whole {
        Value::Str(_) => "str",
        _ if whole.history().is_some() && name == "append" => "list",
        Value::Sequence(Sequence { kind: SequenceKind::List, .. }) => "list",
        Value::Sequence(Sequence { kind: SequenceKind::Tuple, .. }) => "tuple",
        Value::Record(Record { kind: RecordKind::Dict, .. }) => "dict",
        _ => return Ok(None),
    };
    let method = entry(&format!("builtins.{class}.{name}"));
    Ok(method.map(|(name, _)| Value::bound(Value::Library((*name).into()), whole.clone())))
}

/// What a method is called on, which a call such as `list.append(x, 1)` may get wrong.
fn receiver(t: &Tracer, call: &Call) -> Result<Value> {
    let fits = |value: &&Value| match call.name.split('.').nth(1) {
        Some("dict") => value.is_dict(),
        Some("list") => value.is_sequence(SequenceKind::List),
        _ => value.is_sequence(SequenceKind::Tuple),
    };
    let found = call.arguments.positional.first().filter(fits);
    found.cloned().ok_or_else(|| call.refuse(t, "self, ..."))
}

/// The arguments of `dict` or `update`, from the positional one at `first` on.
fn entries(t: &mut Tracer, call: &Call, first: usize) -> Result<Vec<(Value, Value)>> {
    let mut entries = match &call.arguments.positional[first..] {
        [] => Vec::new(),
        [source] => t.entries(source)?,
        _ => return Err(call.refuse(t, "mapping, **entries")),
    };
    entries.extend(call.arguments.named_entries());
    Ok(entries)
}

fn update(t: &mut Tracer, call: Call) -> Result<Value> {
    let (dict, entries) = (receiver(t, &call)?, entries(t, &call, 1)?);
    t.store_entries(&dict, entries).map(|()| Value::None)
}

fn view(t: &mut Tracer, call: &Call, lazy: Lazy) -> Result<Value> {
    call.only(t)?;
    Ok(Value::lazy(lazy, vec![receiver(t, call)?]))
}

fn get(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, key], [default]) = call.bind(t, ["self", "key"], ["default"])?;
    Ok(t.entry(&receiver(t, &call)?, &key)?.unwrap_or(default))
}

fn set_default(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([dict, key], [default]) = call.bind(t, ["self", "key"], ["default"])?;
    match t.entry(&receiver(t, &call)?, &key)? {
        Some(found) => Ok(found),
        None => t.store_entries(&dict, vec![(key, default.clone())]).map(|()| default),
    }
}

fn pop_entry(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, key], [_]) = call.bind(t, ["self", "key"], ["default"])?;
    let default = call.positional(t)?.get(2).cloned();
    t.remove_entry(&receiver(t, &call)?, &key)?.or(default).ok_or_else(|| t.missing_key(&key))
}

fn rearrange(t: &mut Tracer, call: &Call, change: fn(&mut Vec<Value>)) -> Result<Value> {
    call.only(t)?;
    let list = receiver(t, call)?;
    let mut items = list.elements().to_vec();
    change(&mut items);
    t.refill(&list, Value::sequence(SequenceKind::List, items)).map(|()| Value::None)
}

fn append(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([list, item], []) = call.bind(t, ["self", "item"], [])?;
    let list = if list.history().is_some() { list } else { receiver(t, &call)? };
    t.append(&list, item).map(|()| Value::None)
}

fn insert(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, index, item], []) = call.bind(t, ["self", "index", "item"], [])?;
    t.index(&index)?;
    let gap = Value::Slice([index.clone(), index, Value::None].into());
    t.splice(&receiver(t, &call)?, &gap, vec![item]).map(|()| Value::None)
}

fn extend(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, more], []) = call.bind(t, ["self", "iterable"], [])?;
    t.update_container(Operator::Add, receiver(t, &call)?, more).map(|_| Value::None)
}

fn pop(t: &mut Tracer, call: Call) -> Result<Value> {
    let (([_], [index]), list) = (call.bind(t, ["self"], ["index"])?, receiver(t, &call)?);
    if list.elements().is_empty() {
        return Err(t.raise(INDEX_ERROR, "pop from empty list"));
    }
    let index = if index == Value::None { (-1).into() } else { t.index(&index)? };
    let index = t.integer(index);
    let item = t.get_item(&list, &index)?;
    t.splice(&list, &index, Vec::new()).map(|()| item)
}

fn sort_in_place(t: &mut Tracer, call: Call) -> Result<Value> {
    let list = receiver(t, &call)?;
    let items = sort(t, &call)?;
    t.refill(&list, Value::sequence(SequenceKind::List, items)).map(|()| Value::None)
}

fn count(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, wanted], []) = call.bind(t, ["self", "value"], [])?;
    let mut count = 0;
    for item in receiver(t, &call)?.elements() {
        count += i64::from(t.values_equal(item, &wanted)?);
    }
    Ok(t.integer(count.into()))
}

fn index(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([_, wanted], []) = call.bind(t, ["self", "value"], [])?;
    let among = receiver(t, &call)?;
    if let Some(place) = t.late_place(&wanted, &among)? {
        return Ok(place);
    }
    for (at, item) in (0..).zip(among.elements()) {
        if t.values_equal(item, &wanted)? {
            return Ok(t.integer(at.into()));
        }
    }
    Err(t.raise(VALUE_ERROR, "the value is not in the sequence"))
}

fn copy(t: &mut Tracer, value: &Value) -> Result<Value> {
    match value {
        Value::Array(_) => t.call_named("numpy.copy", [value.clone()]),
        _ if value.is_dict() || value.is_sequence(SequenceKind::List) => {
            Ok(t.house(value.contents()))
        }
        Value::None | Value::Number(_) | Value::Str(_) => Ok(value.clone()),
        _ if value.is_sequence(SequenceKind::Tuple) => Ok(value.clone()),
        _ => Err(t.refuse_value(value, "as something to copy")),
    }
}

/// In a container, it would have to know which parts are one object.
fn deep_copy(t: &mut Tracer, call: Call) -> Result<Value> {
    match call.only(t)? {
        value if value.home().is_none() => copy(t, &value),
        _ => Err(t.refuse("cannot make a deep copy of a container", "copy each array in it")),
    }
}

fn text<'v>(t: &Tracer, value: &'v Value) -> Result<&'v str> {
    if let Value::Str(text) = value { Ok(text) } else { Err(t.refuse_value(value, "as a string")) }
}

/// Python also counts the four separator characters as space.
fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn respell(t: &mut Tracer, call: &Call, change: fn(&str) -> String) -> Result<Value> {
    t.short_string(&change(text(t, &call.only(t)?)?))
}

fn affix(t: &mut Tracer, call: &Call, has: fn(&str, &str) -> bool) -> Result<Value> {
    let ([whole, affix], []) = call.bind(t, ["self", "affix"], [])?;
    let is_tuple = affix.is_sequence(SequenceKind::Tuple);
    let mut found = false;
    for affix in if is_tuple { affix.elements() } else { std::slice::from_ref(&affix) } {
        found |= has(text(t, &whole)?, text(t, affix)?);
    }
    Ok(t.literal(found).into())
}

/// Checks the length as it goes, since the parts may be many times one long string.
fn joined<'a>(
    t: &Tracer,
    parts: impl IntoIterator<Item = &'a str>,
    separator: &str,
) -> Result<Value> {
    let mut whole = String::new();
    for (at, part) in parts.into_iter().enumerate() {
        whole.extend([if at > 0 { separator } else { "" }, part]);
        t.check_text(&whole)?;
    }
    t.short_string(&whole)
}

fn join(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([separator, parts], []) = call.bind(t, ["self", "iterable"], [])?;
    let parts = t.items(&parts)?;
    let parts = parts.iter().map(|part| text(t, part)).collect::<Result<Vec<_>>>()?;
    joined(t, parts, text(t, &separator)?)
}

fn replace(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([whole, old, new], []) = call.bind(t, ["self", "old", "new"], [])?;
    joined(t, text(t, &whole)?.split(text(t, &old)?), text(t, &new)?)
}

fn split(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([whole], [separator]) = call.bind(t, ["self"], ["sep"])?;
    let whole = text(t, &whole)?;
    let parts: Vec<_> = match &separator {
        Value::None => whole.split(is_space).filter(|part| !part.is_empty()).collect(),
        _ if text(t, &separator)?.is_empty() => return Err(t.raise(VALUE_ERROR, "empty separator")),
        _ => whole.split(text(t, &separator)?).collect(),
    };
    t.sequence(SequenceKind::List, parts.into_iter().map(|part| Value::Str(part.into())).collect())
}
