//! A [`Caller`](crate::caller::Caller) with no Python: its objects are Rust values, and its globals come
//! from the top level of source files.

mod array;
mod call;
mod class;
mod heap;
mod imports;
mod made;
mod modules;
mod places;
mod top_level;
mod value;

pub(crate) use self::array::Array;
pub(crate) use self::call::{Call, Passed, Witness};
pub(crate) use self::heap::Heap;
pub(crate) use self::top_level::TopLevel;
#[cfg(feature = "command")]
pub(crate) use self::value::Kind;
pub(crate) use self::value::{Callable, Value};
