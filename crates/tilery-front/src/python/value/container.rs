//! The values that are made of other values.

use std::rc::Rc;

use super::Value;
use crate::python::source::Site;
use crate::{Action, ObjectId};

#[derive(Clone, Debug)]
pub(in crate::python) struct Sequence {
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
pub(in crate::python) struct Record {
    pub kind: RecordKind,
    /// Constants, one for each of the last items.
    pub keys: Rc<[Value]>,
    pub items: Rc<[Value]>,
    pub origin: Option<ObjectId>,
    pub home: Home,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::python) enum RecordKind {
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
pub(in crate::python) enum Lazy {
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
pub(in crate::python) enum Home {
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
pub(in crate::python) enum SequenceKind {
    Tuple,
    List,
    /// An iterator whose items are all known. No container may hold one, so it is used only once.
    Iterator,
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
}
