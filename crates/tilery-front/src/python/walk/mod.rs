//! Runs Python's statements, expressions and calls on traced values.

mod call;
mod comprehension;
mod expression;
mod handler;
mod lookup;
mod objects;
mod operator;
mod sequence;
mod statement;
mod tabulate;
mod text;

pub(super) use self::call::{Arguments, RECEIVER};
pub(super) use self::objects::{Slots, Use};
pub(super) use self::statement::Flow;
