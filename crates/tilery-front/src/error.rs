//! Why a call gives no program.

use std::fmt;

use tilery_program::DType;

use crate::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Option<Location>,
    /// The source with a caret, the calls that led there, and what to write instead.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call is wrong, and this is what Python or NumPy would raise.
    Raises(Exception),
    /// The code is outside the subset.
    Unsupported,
    /// The code unfolds or nests beyond a stated limit.
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exception {
    /// A built-in exception, by name.
    Builtin(&'static str),
    /// What a `raise` statement names among the caller's objects.
    Object(ObjectId),
    /// What a ufunc raises if it has no loop for `from`, or cannot cast its result `to` its output.
    Ufunc { name: &'static str, from: DType, to: DType },
}

/// Lines and columns count from one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub path: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.message, self.detail)
    }
}
