//! What Python's expressions evaluate to while a function is traced.

mod container;

use std::collections::BTreeMap;
use std::rc::Rc;

use tilery_program::{ArrayId, DType, ExprId, Index};

pub(super) use self::container::{Home, Lazy, Record, RecordKind, Sequence, SequenceKind};
use super::lower::Text;
use super::scope::ScopeId;
use super::source::Definition;
use super::{MAX_ITEMS, Result, Tracer};
use crate::{ObjectId, Source, Window};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    None,
    Ellipsis,
    Str(Rc<str>),
    /// A string that shows numbers which are not constants.
    Text(Rc<Text>),
    Number(Number),
    Array(Rc<View>),
    DType(DType),
    Sequence(Sequence),
    Record(Record),
    /// Start, stop and step.
    Slice(Rc<[Value; 3]>),
    Range(Rc<Range>),
    /// A function of the environment's.
    Function(ObjectId, Rc<std::result::Result<Source, String>>),
    /// A function that the traced code defines.
    Closure(Rc<Closure>),
    /// A known module or one of its members, by its full name.
    Library(Rc<str>),
    Method(Rc<View>, &'static str),
    /// An object of the environment's that only has attributes, and a description of it.
    Other(ObjectId, Rc<str>),
    /// What a loop or branch left in a variable, where the program cannot name it.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    /// Outside an array operation it loads only temporaries of rank zero, which keep their value.
    pub expr: ExprId,
    /// Whether it is Python's own `bool`, `int` or `float`.
    pub weak: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct View {
    pub array: ArrayId,
    pub window: Window,
    pub identity: Identity,
}

/// Which Python object a view is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    /// The argument or the fresh array itself.
    Base,
    /// Another of the environment's objects with exactly an argument's cells.
    Twin(ObjectId),
    Derived,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub start: Index,
    pub step: i64,
    /// Zero or below for an empty range.
    pub count: Index,
}

#[derive(Debug, PartialEq)]
pub(super) struct Closure {
    pub definition: Definition,
    pub scope: ScopeId,
    pub defaults: BTreeMap<String, Value>,
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<View> for Value {
    fn from(view: View) -> Self {
        Self::Array(Rc::new(view))
    }
}

impl Value {
    /// A container with a slot has none: its contents are another variable's.
    fn parts(&self) -> Option<&[Self]> {
        match (self, self.home()) {
            (Self::Slice(parts), _) => Some(&parts[..]),
            (_, None | Some((Home::Slot(_), _))) => None,
            _ => Some(self.elements()),
        }
    }

    /// The values inside its tuples, lists and slices, from left to right.
    pub fn leaves(&self) -> Vec<&Self> {
        self.parts()
            .map_or_else(|| vec![self], |parts| parts.iter().flat_map(Self::leaves).collect())
    }

    /// The same structure around the next of `leaves`.
    pub fn with_leaves(&self, leaves: &mut impl Iterator<Item = Self>) -> Self {
        match self {
            _ if let (Some(parts), Some((home, _))) = (self.parts(), self.home()) => {
                let items: Rc<[_]> = parts.iter().map(|x| x.with_leaves(leaves)).collect();
                if *items == *parts {
                    self.clone()
                } else {
                    self.clone().holding(items).housed(home.clone(), None)
                }
            }
            Self::Slice(parts) => {
                Self::Slice(Rc::new(parts.each_ref().map(|x| x.with_leaves(leaves))))
            }
            _ => leaves.next().expect("a new leaf for each old one"),
        }
    }

    pub fn has_structure_of(&self, other: &Self) -> bool {
        let alike = match (self, other) {
            _ if self.parts().is_none() || other.parts().is_none() => {
                self.parts().is_none() && other.parts().is_none()
            }
            (Self::Sequence(a), Self::Sequence(b)) => (a.kind, a.class) == (b.kind, b.class),
            (Self::Record(a), Self::Record(b)) => (a.kind, &a.keys) == (b.kind, &b.keys),
            (Self::Slice(_), Self::Slice(_)) => true,
            _ => false,
        };
        let (a, b) = (self.parts().unwrap_or_default(), other.parts().unwrap_or_default());
        alike && a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.has_structure_of(b))
    }

    /// Whether it is within the limits, counting what is nested in it. Parts may be shared, so
    /// this stops as soon as `room` runs out.
    fn fits(&self, room: &mut usize, depth: usize) -> bool {
        let Some(parts) = self.parts() else { return true };
        let Some(left) = room.checked_sub(parts.len()) else { return false };
        *room = left;
        depth > 0 && parts.iter().all(|part| part.fits(room, depth - 1))
    }
}

impl Tracer<'_> {
    pub(super) fn sequence(&mut self, kind: SequenceKind, items: Vec<Value>) -> Result<Value> {
        let value = Value::sequence(kind, items);
        self.check_contents(&value)?;
        Ok(if kind == SequenceKind::List { self.house(value) } else { value })
    }

    pub(super) fn check_contents(&mut self, container: &Value) -> Result<()> {
        container.elements().iter().try_for_each(|item| self.check_storable(item))?;
        self.check_size(container)
    }

    pub(super) fn check_size(&mut self, container: &Value) -> Result<()> {
        self.check_length(container.elements().len())?;
        let mut room = 16 * MAX_ITEMS;
        if !container.fits(&mut room, 32) {
            return Err(self.limit("these tuples or lists are too large or too deep".into()));
        }
        self.steps += (16 * MAX_ITEMS - room) / 16;
        Ok(())
    }

    pub(super) fn check_length(&self, length: usize) -> Result<()> {
        if length > MAX_ITEMS {
            return Err(self.limit(format!("cannot unfold more than {MAX_ITEMS} items")));
        }
        Ok(())
    }

    pub(super) fn check_storable(&self, value: &Value) -> Result<()> {
        if value.is_iterator() {
            return Err(self.refuse("cannot keep an iterator here", "wrap it in `tuple(...)`"));
        }
        Ok(())
    }

    /// A phrase for messages, such as "a tuple".
    pub(super) fn describe(&self, value: &Value) -> String {
        let phrase = match value {
            Value::None => "None",
            Value::Ellipsis => "`...`",
            Value::Str(_) | Value::Text(_) => "a string",
            Value::Number(number) => self.dtype(*number).phrase(),
            Value::Array(_) => "an array",
            Value::DType(_) => "a dtype",
            Value::Sequence(sequence) => match sequence.kind {
                SequenceKind::Tuple => "a tuple",
                SequenceKind::List => "a list",
                SequenceKind::Iterator => "an iterator",
            },
            Value::Record(record) => match record.kind {
                RecordKind::Set => "a set",
                RecordKind::Dict => "a dictionary",
                RecordKind::History(at) => {
                    self.outside.slots.histories[at].is_misused.set(true);
                    "a list"
                }
                RecordKind::Partial => "a function",
                RecordKind::Lazy(lazy) if lazy.is_iterator() => "an iterator",
                RecordKind::Lazy(_) => "a view of a dictionary",
                RecordKind::Instance(_) | RecordKind::Super | RecordKind::Action(_) => "an object",
            },
            Value::Slice(_) => "a slice",
            Value::Range(_) => "a range",
            Value::Function(..) | Value::Closure(_) | Value::Method(..) => "a function",
            Value::Library(name) => return format!("`{}`", name.trim_start_matches("builtins.")),
            Value::Other(_, description) => description,
            Value::Lost => "a value left by a loop",
        };
        phrase.to_owned()
    }
}
