//! Runs Python's statements, expressions and calls on traced values.

mod call;
mod expression;
mod operator;
mod sequence;
mod statement;
mod text;

pub(super) use self::call::Arguments;
pub(super) use self::statement::Flow;
