//! What operators mean for strings, containers and objects.

use ruff_python_ast::{CmpOp, Operator};

use crate::python::stop::{INDEX_ERROR, TYPE_ERROR};
use crate::python::value::{Lazy, Record, RecordKind, SequenceKind};
use crate::python::walk::Arguments;
use crate::python::{MAX_ITEMS, Result, Tracer, Value};
use crate::{Place, Trait};

const MAX_TEXT: usize = 16 * MAX_ITEMS;

impl Tracer<'_> {
    pub(in crate::python) fn short_string(&self, text: &str) -> Result<Value> {
        self.check_text(text).map(|()| Value::Str(text.into()))
    }

    pub(in crate::python) fn check_text(&self, text: &str) -> Result<()> {
        if text.len() > MAX_TEXT {
            return Err(self.limit(format!("this string has over {MAX_TEXT} bytes")));
        }
        Ok(())
    }

    /// `a op b`, if that is an operation on strings or dictionaries.
    pub(in crate::python) fn object_operator(
        &mut self,
        op: Operator,
        a: &Value,
        b: &Value,
    ) -> Result<Option<Value>> {
        Ok(Some(match (op, a, b) {
            (Operator::Add, Value::Str(a), Value::Str(b)) => {
                self.short_string(&format!("{a}{b}"))?
            }
            (Operator::Mult, Value::Str(text), times @ Value::Number(_))
            | (Operator::Mult, times @ Value::Number(_), Value::Str(text)) => {
                let times = self.index(times)?;
                let times = self.pin(&times, "the length of this string")?.max(0) as usize;
                self.short_string(&text.repeat(times.min(MAX_TEXT / text.len().max(1) + 1)))?
            }
            (Operator::BitOr, ..) if a.is_dict() && b.is_dict() => {
                let entries = [self.entries(a)?, self.entries(b)?].concat();
                self.record(RecordKind::Dict, entries)?
            }
            _ => return Ok(None),
        }))
    }

    /// `container op= operand`, for a list or a dictionary.
    pub(in crate::python) fn update_container(
        &mut self,
        op: Operator,
        container: Value,
        operand: Value,
    ) -> Result<Value> {
        let container = self.current(container)?;
        let contents = if op == Operator::Add && container.is_sequence(SequenceKind::List) {
            let items = [container.elements(), &self.items(&operand)?].concat();
            Value::sequence(SequenceKind::List, items)
        } else {
            self.binary_operator(op, container.clone(), operand)?
        };
        if !(contents.is_dict() || contents.is_sequence(SequenceKind::List)) {
            return Ok(contents);
        }
        self.refill(&container, contents)?;
        self.current(container)
    }

    pub(in crate::python) fn values_equal(&mut self, a: &Value, b: &Value) -> Result<bool> {
        self.compares(CmpOp::Eq, a, b)
    }

    pub(in crate::python) fn compares(&mut self, op: CmpOp, a: &Value, b: &Value) -> Result<bool> {
        let outcome = self.comparison(op, a, b)?;
        self.truth(&outcome)
    }

    /// `a op b`, if that compares strings, containers or objects in a way that numbers do not.
    pub(in crate::python) fn object_comparison(
        &mut self,
        op: CmpOp,
        a: &Value,
        b: &Value,
    ) -> Result<Option<bool>> {
        let holds = match (op, a, b) {
            (CmpOp::NotEq, ..) => return self.negated_comparison(CmpOp::Eq, a, b),
            (CmpOp::IsNot, ..) => return self.negated_comparison(CmpOp::Is, a, b),
            (CmpOp::NotIn, ..) => return self.negated_comparison(CmpOp::In, a, b),
            (CmpOp::In, Value::Str(part), Value::Str(text)) => text.contains(&**part),
            (CmpOp::In, _, Value::Record(Record { kind: RecordKind::Set, items, .. })) => {
                let key = if let Value::Number(_) = a { a.clone() } else { self.key(a)? };
                let mut found = false;
                for member in items.iter() {
                    found = found
                        || match (&key, member) {
                            (Value::Number(_), Value::Number(_)) => {
                                self.values_equal(&key, member)?
                            }
                            _ => self.find_key(std::slice::from_ref(member), &key)?.is_some(),
                        };
                }
                found
            }
            (CmpOp::In, ..) if b.is_dict() => self.entry(b, a)?.is_some(),
            (CmpOp::In, _, Value::Record(Record { kind: RecordKind::Lazy(_), .. })) => {
                let items = Value::tuple(self.items(b)?);
                self.compares(op, a, &items)?
            }
            (CmpOp::Is, Value::Other(a, _), Value::Other(b, _)) => self.is_same_object(*a, *b)?,
            (CmpOp::Eq, Value::Other(x, _), Value::Other(y, _))
                if self.equals_only_itself(a)? && self.equals_only_itself(b)? =>
            {
                self.is_same_object(*x, *y)?
            }
            (CmpOp::Is | CmpOp::Eq, Value::Library(x), Value::Library(y)) if x == y => true,
            (
                CmpOp::Eq,
                Value::Function(..) | Value::Closure(_),
                Value::None | Value::Str(_) | Value::Number(_),
            ) => false,
            // NumPy's classes have several names each.
            (CmpOp::Is | CmpOp::Eq, Value::Library(x), Value::Library(y))
                if [x, y]
                    .iter()
                    .any(|name| name.starts_with("builtins.") || &***name == "numpy.ndarray") =>
            {
                false
            }
            (CmpOp::Eq, Value::Str(_), Value::Sequence(_)) => false,
            (CmpOp::Eq, Value::Sequence(_), Value::Str(_) | Value::None) => false,
            (CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE, ..) => {
                return self.ordering(op, a, b);
            }
            _ => return Ok(None),
        };
        Ok(Some(holds))
    }

    fn negated_comparison(&mut self, op: CmpOp, a: &Value, b: &Value) -> Result<Option<bool>> {
        Ok(self.object_comparison(op, a, b)?.map(|holds| !holds))
    }

    fn equals_only_itself(&mut self, object: &Value) -> Result<bool> {
        let Some(class) = self.class_of(object)? else { return Ok(false) };
        Ok(self.class_trait(class, Trait::ComparesIdentity)?.is_some())
    }

    /// Strings and sequences are ordered by their first difference.
    fn ordering(&mut self, op: CmpOp, a: &Value, b: &Value) -> Result<Option<bool>> {
        let order = match (a, b) {
            (Value::Str(a), Value::Str(b)) => a.cmp(b),
            (Value::Sequence(a), Value::Sequence(b))
                if a.kind == b.kind && a.kind != SequenceKind::Iterator =>
            {
                for (a, b) in a.items.iter().zip(b.items.iter()) {
                    if !self.values_equal(a, b)? {
                        return self.compares(op, a, b).map(Some);
                    }
                }
                a.items.len().cmp(&b.items.len())
            }
            _ => return Ok(None),
        };
        Ok(Some(match op {
            CmpOp::Lt => order.is_lt(),
            CmpOp::LtE => order.is_le(),
            CmpOp::Gt => order.is_gt(),
            _ => order.is_ge(),
        }))
    }

    pub(in crate::python) fn object_truth(&mut self, value: &Value) -> Result<bool> {
        match value {
            Value::Record(Record { kind: RecordKind::Set, items, .. }) => {
                return Ok(!items.is_empty());
            }
            _ if value.history().is_some() => {
                return Err(self.refuse_value(value, "as a condition"));
            }
            Value::Record(Record { kind: RecordKind::Dict, keys, .. }) => {
                return Ok(!keys.is_empty());
            }
            Value::Record(Record { kind: RecordKind::Lazy(lazy), items, .. }) => {
                return Ok(lazy.is_iterator() || !items[0].keys().is_empty());
            }
            _ => {}
        }
        let owner = if let Value::Other(id, _) = value { Some(*id) } else { self.class_of(value)? };
        for method in ["__bool__", "__len__"] {
            if let Some(id) = owner
                && self.read(Place::Missing(id, method.into()))?.is_none()
            {
                return Err(self.refuse_value(value, "as a condition"));
            }
        }
        Ok(true)
    }

    /// Calls a special method, such as `__getitem__`, if the object's class has it in Python.
    pub(in crate::python) fn special_method(
        &mut self,
        name: &str,
        operands: &[Value],
    ) -> Result<Option<Value>> {
        let Some(class) = self.class_of(&operands[0])? else { return Ok(None) };
        let method = self.class_trait(class, Trait::Method(name.to_owned()))?;
        method.map(|method| self.call(&method, Arguments::of(operands.to_vec()))).transpose()
    }

    /// `whole[key] = value`, for anything but an array.
    pub(in crate::python) fn set_element(
        &mut self,
        whole: &Value,
        key: &Value,
        value: &Value,
    ) -> Result<()> {
        let whole = &self.current(whole.clone())?;
        if whole.is_dict() {
            let is_put_back =
                matches!(value, Value::Array(_)) && self.entry(whole, key)?.as_ref() == Some(value);
            let entries = vec![(key.clone(), value.clone())];
            return if is_put_back { Ok(()) } else { self.store_entries(whole, entries) };
        }
        if whole.is_sequence(SequenceKind::List) {
            let is_slice = matches!(key, Value::Slice(_));
            let new = if is_slice { self.items(value)? } else { vec![value.clone()] };
            return self.splice(whole, key, new);
        }
        if self.special_method("__setitem__", &[whole, key, value].map(Value::clone))?.is_some() {
            return Ok(());
        }
        if let Value::Other(..) = whole {
            return Err(self.refuse_value(whole, "as an array"));
        }
        let message = format!("{} does not support item assignment", self.describe(whole));
        Err(self.raise(TYPE_ERROR, message))
    }

    /// `del whole[key]`.
    pub(in crate::python) fn delete_element(&mut self, whole: &Value, key: &Value) -> Result<()> {
        if whole.is_dict() {
            return self.remove_entry(whole, key)?.map(drop).ok_or_else(|| self.missing_key(key));
        }
        if !whole.is_sequence(SequenceKind::List) {
            return Err(self.refuse_value(whole, "with `del`"));
        }
        self.splice(whole, key, Vec::new())
    }

    /// Puts `new` in place of the items of a list that an index or a slice picks.
    pub(in crate::python) fn splice(
        &mut self,
        list: &Value,
        key: &Value,
        new: Vec<Value>,
    ) -> Result<()> {
        let mut items = list.elements().to_vec();
        let length = items.len() as i64;
        let (start, count) = if let Value::Slice(slice) = key {
            let picked = self.slice(slice, &length.into())?;
            if picked.step != 1 {
                return Err(self.refuse("cannot change a list through a step", "use a loop"));
            }
            (self.pin(&picked.start, "this slice")?, self.pin(&picked.count, "this slice")?)
        } else {
            let index = self.index(key)?;
            let index = self.pin(&index, "this index into a list")?;
            if !(-length..length).contains(&index) {
                return Err(self.raise(INDEX_ERROR, "list index out of range"));
            }
            (index.rem_euclid(length), 1)
        };
        let places = start as usize..(start + count) as usize;
        // `fields[0] += x` puts back what was there.
        if matches!(new[..], [Value::Array(_)]) && items[places.clone()] == new {
            return Ok(());
        }
        items.splice(places, new);
        self.refill(list, Value::sequence(SequenceKind::List, items))
    }
}

impl Lazy {
    /// The others are a dictionary's views, which can be used again.
    pub fn is_iterator(self) -> bool {
        !matches!(self, Self::Keys | Self::Values | Self::Items)
    }
}
