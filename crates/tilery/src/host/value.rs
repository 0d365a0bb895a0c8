//! Python's objects, as far as a kernel can use them.

use std::sync::Arc;

use tilery_front::Object;
use tilery_front::python::script::{self, Excerpt, Tag};
use tilery_program::{DType, Scalar};

use super::Array;

#[derive(Clone)]
pub enum Value {
    None,
    Ellipsis,
    Str(Arc<str>),
    Number {
        value: Scalar,
        weak: bool,
    },
    Array(Array),
    DType(DType),
    /// Items, or the start, stop and step of a slice or range.
    Group(Kind, Arc<[Value]>),
    Function(Arc<Callable>),
    Library(Arc<str>),
    /// One of the [`TopLevel`](super::TopLevel)'s modules.
    Module(usize),
    /// The package `tilery`.
    Tilery,
    /// Something that cannot outlive the statement that made it, and a phrase for it.
    Unusable(Arc<str>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tuple,
    List,
    Slice,
    Range,
}

pub struct Callable {
    /// The module and the statement that define it.
    pub step: (usize, usize),
    pub function: script::Function,
    /// The keywords of its `tilery.jit`, and the step that gives them.
    pub options: ((usize, usize), Vec<(String, Excerpt)>),
}

impl Value {
    pub fn python(value: impl Into<Scalar>) -> Self {
        Self::Number { value: value.into(), weak: true }
    }

    /// A tuple, or the value that it stands for if it starts with a [`Tag`].
    pub fn tuple(items: Vec<Self>) -> Self {
        let Some((Self::Str(head), parts)) = items.split_first() else {
            return Self::Group(Kind::Tuple, items.into());
        };
        match (Tag::parse(head), parts) {
            (Some(Tag::Slice), [_, _, _]) => Self::Group(Kind::Slice, parts.into()),
            (Some(Tag::Range), [_, _, _]) => Self::Group(Kind::Range, parts.into()),
            (Some(Tag::Ellipsis), []) => Self::Ellipsis,
            (Some(Tag::DType), [Self::Number { value, .. }]) => Self::DType(value.dtype()),
            (Some(Tag::Library), [Self::Str(name)]) => Self::Library(name.clone()),
            (Some(Tag::Unusable), [Self::Str(phrase)]) => Self::Unusable(phrase.clone()),
            _ => Self::Group(Kind::Tuple, items.into()),
        }
    }

    pub fn object(&self) -> Object {
        match self {
            Self::None => Object::None,
            Self::Ellipsis => Object::Ellipsis,
            Self::Str(text) => Object::Str(text.to_string()),
            &Self::Number { value, weak } => Object::Number { value, weak },
            Self::Array(array) => Object::Array(array.cells.clone()),
            Self::DType(dtype) => Object::DType(*dtype),
            Self::Group(Kind::Tuple, items) => Object::Tuple(items.len()),
            Self::Group(Kind::List, items) => Object::List(items.len()),
            Self::Group(Kind::Slice, _) => Object::Slice,
            Self::Group(Kind::Range, _) => Object::Range,
            Self::Function(callable) => Object::Function(Ok(callable.function.source.clone())),
            Self::Library(name) => Object::Library(name.to_string()),
            Self::Module(_) | Self::Tilery => Object::Other("a module".into()),
            Self::Unusable(phrase) => Object::Other(phrase.to_string()),
        }
    }

    /// What is in a tuple or list.
    pub fn items(&self) -> Option<&[Self]> {
        if let Self::Group(Kind::Tuple | Kind::List, items) = self { Some(items) } else { None }
    }

    pub fn item(&self, at: usize) -> Option<Self> {
        if let Self::Group(_, items) = self { items.get(at).cloned() } else { None }
    }

    /// Whether a program that was traced with one as an argument may be right for the other.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) | (Self::Array(_), Self::Array(_)) => true,
            (Self::Number { value: a, weak: x }, Self::Number { value: b, weak: y }) => {
                (a.dtype(), x) == (b.dtype(), y)
            }
            (Self::Str(a), Self::Str(b)) | (Self::Library(a), Self::Library(b)) => a == b,
            (Self::DType(a), Self::DType(b)) => a == b,
            (Self::Group(_, a), Self::Group(_, b)) => Arc::ptr_eq(a, b),
            (Self::Function(a), Self::Function(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether it, or anything inside it, passes `test`.
    pub fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || matches!(self, Self::Group(_, items) if items.iter().any(|x| x.holds(test)))
    }

    /// Whether it holds a container that can be changed.
    pub fn has_lists(&self) -> bool {
        self.holds(&|part| matches!(part, Self::Group(Kind::List, _)))
    }

    pub fn is_mutable(&self) -> bool {
        self.has_lists() || self.holds(&|part| matches!(part, Self::Array(_)))
    }

    /// Whether a change to one may show in the other.
    pub fn may_share_with(&self, other: &Self) -> bool {
        let is_shared = |a: &Array| {
            other.holds(&|part| matches!(part, Self::Array(b) if a.identity() == b.identity()))
        };
        self.has_lists() && other.has_lists()
            || other.holds(&|part| matches!(part, Self::Unusable(_)))
            || self.holds(&|part| matches!(part, Self::Array(array) if is_shared(array)))
    }

    pub fn map_arrays<E>(
        &self,
        change: &mut impl FnMut(&Array) -> Result<Array, E>,
    ) -> Result<Self, E> {
        Ok(match self {
            Self::Array(array) => Self::Array(change(array)?),
            Self::Group(kind, items) => {
                let items = items.iter().map(|item| item.map_arrays(change));
                Self::Group(*kind, items.collect::<Result<_, _>>()?)
            }
            other => other.clone(),
        })
    }

    /// A phrase for messages, such as "an array of f64 with shape (3, 4)".
    pub fn describe(&self) -> String {
        match self {
            Self::None => "None".into(),
            Self::Str(_) => "a string".into(),
            Self::Number { value, .. } => format!("a number of type {}", value.dtype()),
            Self::Array(Array { cells, .. }) => {
                format!("an array of {} with shape {:?}", cells.dtype, cells.shape)
            }
            Self::Group(Kind::Tuple | Kind::List, items) => format!("{} values", items.len()),
            Self::Unusable(phrase) => phrase.to_string(),
            _ => "another kind of object".into(),
        }
    }
}
