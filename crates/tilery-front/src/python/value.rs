//! What Python's expressions evaluate to while a function is traced.

use std::collections::BTreeMap;
use std::rc::Rc;

use tilery_program::{ArrayId, DType, ExprId, Index};

use super::lower::Text;
use super::scope::ScopeId;
use super::source::{Definition, Site};
use super::{MAX_ITEMS, Result, Tracer};
use crate::{Action, ObjectId, Source, Window};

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

#[derive(Clone, Debug)]
pub(super) struct Sequence {
    pub kind: SequenceKind,
    pub items: Rc<[Value]>,
    /// The environment's object, if it is one.
    pub origin: Option<ObjectId>,
    /// That of a named tuple.
    pub class: Option<ObjectId>,
    pub home: Home,
}

/// Anything else that is made of values.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub kind: RecordKind,
    /// Constants, one for each of the last items.
    pub keys: Rc<[Value]>,
    pub items: Rc<[Value]>,
    pub origin: Option<ObjectId>,
    pub home: Home,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordKind {
    Dict,
    /// Its items are constants. It only serves after `in`.
    Set,
    /// An object that the function made, with its class unless it is a `SimpleNamespace`.
    Instance(Option<ObjectId>),
    /// A function and some of its arguments. A bound method is one.
    Partial,
    /// A class and an object, as `super` takes them.
    Super,
    Lazy(Lazy),
    /// A list that grows during the run, by its number. The items are those that it began with.
    History(usize),
    /// A step that the caller takes after the run.
    Action(Action),
}

/// An iterable whose items are worked out one by one from its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lazy {
    Zip,
    StrictZip,
    /// The first number, and an iterable.
    Enumerate,
    /// A function, and iterables.
    Map,
    Reversed,
    Chain,
    Pairs,
    /// Of ranges only.
    Product,
    Generator,
    Keys,
    Values,
    Items,
}

/// Which object a container is, for the sake of changes to it.
#[derive(Clone, Debug)]
pub(super) enum Home {
    Unknown,
    /// It was made here, where no container is known to change.
    Site(Site),
    /// Its contents are in this slot. The value only has a copy, which may be out of date.
    Slot(Rc<str>),
}

impl Home {
    /// Whether two containers are the same, given whether their contents are.
    fn agrees(&self, other: &Self, same_contents: impl FnOnce() -> bool) -> bool {
        match (self, other) {
            (Self::Slot(a), Self::Slot(b)) => a == b,
            (Self::Slot(_), _) | (_, Self::Slot(_)) => false,
            _ => same_contents(),
        }
    }
}

impl PartialEq for Sequence {
    fn eq(&self, other: &Self) -> bool {
        let form = |x: &Self| (x.kind, x.origin, x.class);
        self.home.agrees(&other.home, || form(self) == form(other) && self.items == other.items)
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.home.agrees(&other.home, || {
            (self.kind, self.origin, &self.keys, &self.items)
                == (other.kind, other.origin, &other.keys, &other.items)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SequenceKind {
    Tuple,
    List,
    /// An iterator whose items are all known. No container may hold one, so it is used only once.
    Iterator,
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
    pub fn sequence(kind: SequenceKind, items: Vec<Self>) -> Self {
        Self::Sequence(Sequence {
            kind,
            items: items.into(),
            origin: None,
            class: None,
            home: Home::Unknown,
        })
    }

    pub fn tuple(items: Vec<Self>) -> Self {
        Self::sequence(SequenceKind::Tuple, items)
    }

    pub fn record(kind: RecordKind, keys: Vec<Self>, items: Vec<Self>) -> Self {
        let (keys, items) = (keys.into(), items.into());
        Self::Record(Record { kind, keys, items, origin: None, home: Home::Unknown })
    }

    pub fn bound(method: Self, object: Self) -> Self {
        Self::record(RecordKind::Partial, Vec::new(), vec![method, object])
    }

    pub fn lazy(lazy: Lazy, parts: Vec<Self>) -> Self {
        Self::record(RecordKind::Lazy(lazy), Vec::new(), parts)
    }

    pub fn action(action: Action, operands: Vec<Self>) -> Self {
        Self::record(RecordKind::Action(action), Vec::new(), operands)
    }

    pub fn is_sequence(&self, kind: SequenceKind) -> bool {
        matches!(self, Self::Sequence(sequence) if sequence.kind == kind)
    }

    pub fn is_dict(&self) -> bool {
        matches!(self, Self::Record(Record { kind: RecordKind::Dict, .. }))
    }

    pub fn is_iterator(&self) -> bool {
        match self {
            Self::Record(Record { kind: RecordKind::Lazy(lazy), .. }) => lazy.is_iterator(),
            _ => self.is_sequence(SequenceKind::Iterator),
        }
    }

    pub fn keys(&self) -> &[Self] {
        if let Self::Record(record) = self { &record.keys } else { &[] }
    }

    /// The items of a sequence or a record.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Sequence(Sequence { items, .. }) | Self::Record(Record { items, .. }) => items,
            _ => &[],
        }
    }

    /// The home and the origin of a sequence or a record.
    pub fn home(&self) -> Option<(&Home, Option<ObjectId>)> {
        match self {
            Self::Sequence(Sequence { home, origin, .. })
            | Self::Record(Record { home, origin, .. }) => Some((home, *origin)),
            _ => None,
        }
    }

    pub fn housed(mut self, new_home: Home, new_origin: Option<ObjectId>) -> Self {
        if let Self::Sequence(Sequence { home, origin, .. })
        | Self::Record(Record { home, origin, .. }) = &mut self
        {
            (*home, *origin) = (new_home, new_origin);
        }
        self
    }

    pub fn holding(mut self, new: Rc<[Self]>) -> Self {
        if let Self::Sequence(Sequence { items, .. }) | Self::Record(Record { items, .. }) =
            &mut self
        {
            *items = new;
        }
        self
    }

    /// What a container holds, as no object in particular.
    pub fn contents(&self) -> Self {
        self.clone().housed(Home::Unknown, None)
    }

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
