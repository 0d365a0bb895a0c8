//! Mathematical functions, and the attributes of numbers and types.

use super::Entry;
use crate::python::{Result, Tracer, Value};

pub(super) const FUNCTIONS: &[Entry] = &[];

/// `whole.name`, if it is one of this module's.
pub(super) fn attribute(_t: &mut Tracer, _whole: &Value, _name: &str) -> Result<Option<Value>> {
    Ok(None)
}
