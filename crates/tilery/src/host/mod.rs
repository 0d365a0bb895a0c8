//! A [`Caller`](crate::Caller) with no Python: its objects are Rust values, and its globals come
//! from the top level of source files.

mod array;
mod call;
mod modules;
mod top_level;
mod value;

pub(crate) use self::array::{Array, Heap};
pub(crate) use self::call::{Call, Passed, Witness};
pub(crate) use self::top_level::TopLevel;
pub(crate) use self::value::{Callable, Value};
