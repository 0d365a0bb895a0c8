//! Runs Python's statements, expressions and calls on traced values.

mod call;
mod comprehension;
mod expression;
mod handler;
mod objects;
mod operator;
mod sequence;
mod statement;
mod text;

pub(super) use self::call::{Arguments, RECEIVER};
pub(super) use self::objects::Slots;
pub(super) use self::statement::Flow;
