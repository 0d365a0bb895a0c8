//! Dictionaries. Their keys are constants.

use ruff_python_ast as ast;
use tilery_program::{Comparison, DType, Expr};

use crate::Exception;
use crate::python::stop::{Stop, TYPE_ERROR, VALUE_ERROR};
use crate::python::value::{Number, Record, RecordKind, SequenceKind};
use crate::python::{Result, Tracer, Value};

const KEY_ERROR: Exception = Exception::Builtin("KeyError");

pub type Entries = Vec<(Value, Value)>;

impl Tracer<'_> {
    /// `value` with constants, which are guarded, in place of its numbers.
    pub(in crate::python) fn key(&mut self, value: &Value) -> Result<Value> {
        match value {
            Value::None | Value::Str(_) | Value::Library(_) | Value::DType(_) => Ok(value.clone()),
            Value::Number(number) => self.constant_number(*number).map(Value::from),
            _ if value.is_sequence(SequenceKind::Tuple) => {
                let parts = value.elements().iter().map(|part| self.key(part));
                Ok(value.clone().holding(parts.collect::<Result<_>>()?))
            }
            Value::Array(_) => Err(self.raise(TYPE_ERROR, "unhashable type: 'numpy.ndarray'")),
            _ => Err(self.refuse_value(value, "as a key")),
        }
    }

    fn constant_number(&mut self, number: Number) -> Result<Number> {
        if let Some(index) = self.as_index(number.expr) {
            let value = self.pin(&index, "this key")?;
            return Ok(Number { expr: self.constant(value), ..number });
        }
        if let Some(value) = self.known(number.expr) {
            let expr = self.constant(value);
            let same = self.add(Expr::Compare(Comparison::Equal, [number.expr, expr]), DType::Bool);
            if self.test(same) == Some(true) {
                return Ok(Number { expr, ..number });
            }
        }
        Err(self.refuse("this key depends on the data", "use constants as keys"))
    }

    /// Where a dictionary with these keys has `key`, which is a constant too.
    pub(in crate::python) fn find_key(
        &mut self,
        keys: &[Value],
        key: &Value,
    ) -> Result<Option<usize>> {
        self.steps += keys.len() / 16;
        for (at, known) in keys.iter().enumerate() {
            if self.same_key(known, key)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn same_key(&mut self, a: &Value, b: &Value) -> Result<bool> {
        match (a, b) {
            (Value::Number(x), Value::Number(y)) if self.dtype(*x) != self.dtype(*y) => {
                self.values_equal(a, b)
            }
            (Value::Number(x), Value::Number(y)) if self.dtype(*x) == DType::I64 => {
                Ok(x.expr == y.expr)
            }
            (Value::Number(_), Value::Number(_)) => self.values_equal(a, b),
            (Value::Sequence(a), Value::Sequence(b)) => {
                let mut same = a.items.len() == b.items.len();
                for (a, b) in a.items.iter().zip(b.items.iter()) {
                    same = same && self.same_key(a, b)?;
                }
                Ok(same)
            }
            _ => Ok(a == b),
        }
    }

    pub(in crate::python) fn entry(&mut self, dict: &Value, key: &Value) -> Result<Option<Value>> {
        let key = self.key(key)?;
        Ok(self.find_key(dict.keys(), &key)?.map(|at| dict.elements()[at].clone()))
    }

    pub(in crate::python) fn missing_key(&self, key: &Value) -> Stop {
        let text = if let Value::Str(text) = key { text.to_string() } else { self.describe(key) };
        self.raise(KEY_ERROR, text)
    }

    /// `record` with some entries replaced or added. It is no object yet.
    pub(in crate::python) fn merged(&mut self, record: &Value, entries: Entries) -> Result<Value> {
        let (mut keys, mut items) = (record.keys().to_vec(), record.elements().to_vec());
        for (key, value) in entries {
            let key = self.key(&key)?;
            if let Some(at) = self.find_key(&keys, &key)? {
                items[at] = value;
            } else {
                keys.push(key);
                items.push(value);
            }
        }
        let kind = if let Value::Record(record) = record { record.kind } else { RecordKind::Dict };
        Ok(Value::record(kind, keys, items))
    }

    pub(in crate::python) fn store_entries(
        &mut self,
        record: &Value,
        entries: Entries,
    ) -> Result<()> {
        let contents = self.merged(record, entries)?;
        self.refill(record, contents)
    }

    pub(in crate::python) fn remove_entry(
        &mut self,
        dict: &Value,
        key: &Value,
    ) -> Result<Option<Value>> {
        let key = self.key(key)?;
        let Some(at) = self.find_key(dict.keys(), &key)? else { return Ok(None) };
        let (mut keys, mut items) = (dict.keys().to_vec(), dict.elements().to_vec());
        let (_, removed) = (keys.remove(at), items.remove(at));
        self.refill(dict, Value::record(RecordKind::Dict, keys, items))?;
        Ok(Some(removed))
    }

    /// A new dictionary or object.
    pub(in crate::python) fn record(
        &mut self,
        kind: RecordKind,
        entries: Entries,
    ) -> Result<Value> {
        let contents = self.merged(&Value::record(kind, Vec::new(), Vec::new()), entries)?;
        self.check_contents(&contents)?;
        Ok(self.house(contents))
    }

    /// Those of a dictionary, or the pairs in an iterable.
    pub(in crate::python) fn entries(&mut self, source: &Value) -> Result<Entries> {
        if source.is_dict() {
            return Ok(source
                .keys()
                .iter()
                .cloned()
                .zip(source.elements().iter().cloned())
                .collect());
        }
        if let Value::Other(..) = source {
            return Err(self.refuse_value(source, "as a dictionary"));
        }
        let mut entries = Vec::new();
        for pair in self.items(source)? {
            let pair = <[Value; 2]>::try_from(self.items(&pair)?);
            let message = "a dictionary is made of pairs";
            entries.push(pair.map_err(|_| self.raise(VALUE_ERROR, message))?.into());
        }
        Ok(entries)
    }

    /// What follows `**`.
    pub(in crate::python) fn unpacked_entries(&mut self, code: &ast::Expr) -> Result<Entries> {
        match self.eval(code)? {
            dict @ Value::Record(Record { kind: RecordKind::Dict, .. }) => self.entries(&dict),
            other => Err(self.refuse_value(&other, "after `**`")),
        }
    }

    pub(in crate::python) fn dictionary_display(&mut self, code: &ast::ExprDict) -> Result<Value> {
        let mut entries = Vec::new();
        for item in &code.items {
            match &item.key {
                Some(key) => entries.push((self.eval(key)?, self.eval(&item.value)?)),
                None => entries.extend(self.unpacked_entries(&item.value)?),
            }
        }
        self.at(code);
        self.record(RecordKind::Dict, entries)
    }
}
