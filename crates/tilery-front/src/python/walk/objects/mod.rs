//! Lists, dictionaries, objects and iterators, which exist only at compile time.

mod attribute;
mod carried;
mod class;
mod dictionary;
mod history;
mod import;
mod iterator;
mod loans;
mod operator;
mod outer;
mod returned;
mod slot;
mod table;

pub(in crate::python) use self::loans::Use;
pub(in crate::python) use self::slot::Slots;
