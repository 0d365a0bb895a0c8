//! How the front end learns about the function it compiles, and the values around it.

use std::sync::Arc;

use cranelift_entity::entity_impl;
use smallvec::SmallVec;
use tilery_program::{DType, Scalar};

use crate::ArrayRef;

/// One call of a Python function, and every object that it can reach.
pub trait Environment {
    /// The keyword of each argument of the call, or `None` for a positional one.
    fn keywords(&self) -> Vec<Option<String>>;

    /// What is at `place`, if anything. Each object found takes the next [`ObjectId`].
    fn read(&mut self, place: &Place) -> Option<Object>;

    /// A piece of a file's top level to run, in place of a call.
    fn excerpt(&self) -> Option<crate::python::script::Excerpt> {
        None
    }
}

/// Counts the objects that an [`Environment`] has given, from zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(u32);
entity_impl!(ObjectId, "o");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The function that is called.
    Function,
    Argument(usize),
    /// A name that a function does not bind: from its closure, its module or the built-ins.
    Global(ObjectId, String),
    /// The default of a function's parameter.
    Default(ObjectId, String),
    Attribute(ObjectId, String),
    /// An element of a tuple or list, or the start, stop or step of a slice or range.
    Item(ObjectId, usize),
}

/// A program holds for later calls that give equal objects at the same places. Arrays, and the
/// values of numbers, may differ: they are the [`Operands`] that a signature checks.
#[derive(Clone, Debug)]
pub enum Object {
    None,
    Ellipsis,
    Str(String),
    /// Python's own `bool`, `int` and `float` are weak in NumPy's promotion.
    Number {
        value: Scalar,
        weak: bool,
    },
    Array(ArrayRef),
    DType(DType),
    Tuple(usize),
    List(usize),
    Slice,
    Range,
    /// A function written in Python, or why its source cannot be had.
    Function(Result<Source, String>),
    /// A module that the front end knows or one of its members, as `numpy` or `builtins.range`.
    Library(String),
    /// Anything else, described as in "an array of int32". Its attributes can be read.
    Other(String),
}

/// Where a function is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub path: String,
    /// The whole file.
    pub text: Arc<str>,
    /// From one: the first line of a `def` and its decorators, or a line of a lambda's body.
    pub line: usize,
    /// For a lambda only: a byte of that line that is in its body.
    pub column: Option<usize>,
}

/// The arrays and numbers among the objects that were read, each in the order of reading.
#[derive(Clone, Debug, Default)]
pub struct Operands {
    pub arrays: SmallVec<[ArrayRef; 4]>,
    pub numbers: SmallVec<[Scalar; 8]>,
}
