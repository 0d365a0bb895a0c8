//! Lengths, items and subscripts of tuples, lists, ranges and arrays.

use tilery_program::Index;

use crate::python::stop::{Stop, TYPE_ERROR};
use crate::python::value::{Range, Sequence, SequenceKind};
use crate::python::{Result, Tracer, Value};

impl Tracer<'_> {
    /// How many items iterating over `value` gives.
    pub(in crate::python) fn length(&mut self, value: &Value) -> Result<Index> {
        match value {
            Value::Sequence(sequence) => Ok((sequence.items.len() as i64).into()),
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
            Value::Sequence(sequence) => {
                let at = self.pin(&position, "this index into a tuple or list")?;
                let item = sequence.items.get(at as usize).cloned();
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

    /// All the items, whose number is then guarded.
    pub(in crate::python) fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        let length = self.length(value)?;
        let length = self.pin(&length, "the length of this sequence")?;
        self.check_length(length as usize)?;
        self.steps += length as usize;
        (0..length).map(|position| self.item(value, position.into())).collect()
    }

    /// `whole[key]`.
    pub(super) fn get_item(&mut self, whole: &Value, key: &Value) -> Result<Value> {
        match (whole, key) {
            (Value::Array(view), _) => self.get_cells(view, key),
            (Value::Library(name), _) => self.subscript_library(name, key),
            (Value::Sequence(Sequence { kind: SequenceKind::Iterator, .. }), _) => {
                Err(self.raise(TYPE_ERROR, "an iterator is not subscriptable"))
            }
            (Value::Sequence(sequence), Value::Slice(slice)) => {
                let picked = self.slice(slice, &(sequence.items.len() as i64).into())?;
                self.pick(whole, sequence.kind, &picked)
            }
            (Value::Sequence(_) | Value::Range(_), Value::Number(_)) => {
                let (index, length) = (self.index(key)?, self.length(whole)?);
                let position = self.position(index, &length, None)?;
                self.item(whole, position)
            }
            (Value::Number(number), _) if number.weak => Err(self.not_a_sequence(whole)),
            (Value::None, _) => Err(self.not_a_sequence(whole)),
            _ => Err(self.refuse_value(whole, "with this subscript")),
        }
    }

    fn pick(&mut self, whole: &Value, kind: SequenceKind, positions: &Range) -> Result<Value> {
        let count = self.pin(&positions.count, "the length of this slice")?;
        let items = (0..count).map(|at| self.item(whole, positions.item(at.into())));
        Ok(Value::sequence(kind, items.collect::<Result<_>>()?))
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
