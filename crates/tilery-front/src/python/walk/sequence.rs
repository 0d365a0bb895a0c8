//! Lengths, items and subscripts of tuples, lists, ranges and arrays.

use tilery_program::Index;

use crate::python::stop::{Stop, TYPE_ERROR};
use crate::python::value::{Range, Record, RecordKind, Sequence, SequenceKind};
use crate::python::{Result, Tracer, Value};

impl Tracer<'_> {
    /// How many items iterating over `value` gives.
    pub(in crate::python) fn length(&mut self, value: &Value) -> Result<Index> {
        match value {
            Value::Sequence(_) | Value::Record(Record { kind: RecordKind::Dict, .. }) => {
                Ok((self.current(value.clone())?.elements().len() as i64).into())
            }
            Value::Record(Record { kind: RecordKind::Lazy(lazy), items, .. }) => {
                self.lazy_length(*lazy, items)
            }
            Value::Str(text) => Ok((text.chars().count() as i64).into()),
            Value::Range(range) => {
                self.at_least(range.count.clone(), 0.into(), "whether this range is empty")
            }
            Value::Array(view) if view.rank() > 0 => Ok(view.window.axes[0].extent.clone()),
            _ => Err(self.not_a_sequence(value)),
        }
    }

    fn not_a_sequence(&self, value: &Value) -> Stop {
        match value {
            Value::None | Value::Number(_) | Value::Array(_) => {
                self.raise(TYPE_ERROR, format!("{} is not a sequence", self.describe(value)))
            }
            _ => self.refuse_value(value, "as a sequence"),
        }
    }

    /// The item at a position that is in range.
    pub(in crate::python) fn item(&mut self, value: &Value, position: Index) -> Result<Value> {
        match value {
            Value::Record(Record { kind: RecordKind::Lazy(lazy), items, .. }) => {
                self.lazy_item(*lazy, items, position)
            }
            Value::Sequence(_) | Value::Record(_) | Value::Str(_) => {
                let at = match self.pin(&position, "this index into a tuple or list") {
                    Ok(at) => at as usize,
                    Err(stop) => return self.late_item(value, &position, stop),
                };
                let item = match self.current(value.clone())? {
                    Value::Str(text) => {
                        text.chars().nth(at).map(|one| Value::Str(one.to_string().into()))
                    }
                    Value::Record(dict) => dict.keys.get(at).cloned(),
                    sequence => sequence.elements().get(at).cloned(),
                };
                // Only a pending error lets an index into an empty sequence get this far.
                item.ok_or_else(|| {
                    self.pending.clone().unwrap_or_else(|| self.not_a_sequence(value))
                })
            }
            Value::Range(range) => Ok(self.integer(range.item(position))),
            _ => {
                let key = self.integer(position);
                self.get_item(value, &key)
            }
        }
    }

    /// The number of items to unfold, which is then guarded.
    pub(super) fn item_count(&mut self, value: &Value) -> Result<i64> {
        let length = self.length(value)?;
        let length = self.pin(&length, "the length of this sequence")?;
        self.check_length(length as usize)?;
        self.steps += length as usize;
        Ok(length)
    }

    /// All the items, whose number is then guarded.
    pub(in crate::python) fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        let value = &self.exhausted(value)?;
        let count = self.item_count(value)?;
        if let Value::Sequence(sequence) = value {
            return Ok(sequence.items.to_vec());
        }
        self.without_writes(|tracer| (0..count).map(|at| tracer.item(value, at.into())).collect())
    }

    /// `whole[key]`.
    pub(in crate::python) fn get_item(&mut self, whole: &Value, key: &Value) -> Result<Value> {
        match (whole, key) {
            (Value::Array(view), _) => self.get_cells(view, key),
            (Value::Library(name), _) => self.subscript_library(name, key),
            _ if whole.is_iterator() => {
                Err(self.raise(TYPE_ERROR, "an iterator is not subscriptable"))
            }
            _ if let Some(at) = whole.history() => self.history_item(whole, at, key),
            _ if whole.is_dict() => self.entry(whole, key)?.ok_or_else(|| self.missing_key(key)),
            (Value::Str(_), Value::Slice(_)) => {
                let letters = Value::tuple(self.items(whole)?);
                let picked = self.get_item(&letters, key)?;
                self.call_named("builtins.str.join", [Value::Str("".into()), picked])
            }
            (Value::Range(range), Value::Slice(slice)) => {
                let length = self.length(whole)?;
                let picked = self.slice(slice, &length)?;
                let start = range.item(picked.start);
                let step = range.step.saturating_mul(picked.step);
                self.check_step(step)?;
                Ok(Value::Range(Range { start, step, count: picked.count }.into()))
            }
            (Value::Sequence(sequence), Value::Slice(slice)) => {
                let picked = self.slice(slice, &(sequence.items.len() as i64).into())?;
                self.pick(whole, sequence.kind, &picked)
            }
            (Value::Sequence(_) | Value::Range(_) | Value::Str(_), Value::Number(_)) => {
                let (index, length) = (self.index(key)?, self.length(whole)?);
                let position = self.position(index, &length, None)?;
                self.item(whole, position)
            }
            (Value::Number(number), _) if number.weak => Err(self.not_a_sequence(whole)),
            (Value::None, _) => Err(self.not_a_sequence(whole)),
            _ => {
                let found = self.special_method("__getitem__", &[whole.clone(), key.clone()])?;
                found.ok_or_else(|| self.refuse_value(whole, "with this subscript"))
            }
        }
    }

    fn pick(&mut self, whole: &Value, kind: SequenceKind, positions: &Range) -> Result<Value> {
        let count = self.pin(&positions.count, "the length of this slice")?;
        let items = (0..count).map(|at| self.item(whole, positions.item(at.into())));
        let items = items.collect::<Result<_>>()?;
        self.sequence(kind, items)
    }

    pub(super) fn concatenate(&mut self, a: &Sequence, b: &Sequence) -> Result<Value> {
        if a.kind != b.kind || a.kind == SequenceKind::Iterator {
            return Err(self.raise(TYPE_ERROR, "can only concatenate two tuples or two lists"));
        }
        self.sequence(a.kind, [&a.items[..], &b.items[..]].concat())
    }

    pub(super) fn repeat(&mut self, sequence: &Sequence, times: &Value) -> Result<Value> {
        let times = self.index(times)?;
        let times = self.pin(&times, "the length of this sequence")?.max(0) as usize;
        let length = sequence.items.len().saturating_mul(times);
        self.check_length(length)?;
        self.sequence(sequence.kind, sequence.items.iter().cycle().take(length).cloned().collect())
    }
}
