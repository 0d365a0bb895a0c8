//! Why an operation gave no answer.

use crate::Id;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An operation either gives its exact result or one of these: never an approximation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the integer-set problem is too hard: its operation budget is spent")]
    BudgetSpent,
    #[error("a coefficient of the result does not fit in 64 bits")]
    Overflow,
    #[error("the set has no lexicographic optimum: it is unbounded")]
    UnboundedOptimum,
    #[error("the set has infinitely many points: a dimension or a parameter is unbounded")]
    Infinite,
    #[error("the tuples differ: expected `{expected}`, found `{found}`")]
    WrongTuple { expected: String, found: String },
    #[error("the number of dimensions should be {expected}, not {found}")]
    WrongRank { expected: usize, found: usize },
    #[error("parameter `{0}` has no value")]
    NoValue(Id),
    /// An operand is not of the kind, or within the limits, that its use needs.
    #[error("{0}")]
    Unsuitable(String),
    #[error("the map is not a function: some input has more than one output")]
    NotAFunction,
    #[error("the loop at depth {depth} has no lower bound")]
    UnboundedLoop { depth: usize },
    #[error("the loop at depth {depth} cannot be unrolled: no constant bounds its length")]
    CannotUnroll { depth: usize },
    #[error("a statement's tuple has no name")]
    UnnamedStatement,
    #[error("the schedule does not cover all instances of statement `{0}`")]
    Unscheduled(Id),
    #[error("the schedule is not valid: {0}")]
    InvalidSchedule(String),
    #[error("{line}:{column}: {message}")]
    Syntax { line: usize, column: usize, message: String },
}
