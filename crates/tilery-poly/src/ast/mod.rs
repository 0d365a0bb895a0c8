//! Loops that run the instances of a [`Schedule`] in its order.
//!
//! The tree is walked from the root. Each band member gets a loop that covers every instance,
//! and perhaps more; each constraint of a statement becomes a guard as soon as its variables have
//! values, unless the enclosing code already implies it. So the guards alone make the code exact,
//! and bounds and simplifications are free to give up when they get expensive.
//!
//! ```
//! use tilery_poly::schedule::{Band, LoopKind, Member, Schedule, Tree};
//! use tilery_poly::{Affine, Dim, Id, Set, Tuple, ast};
//!
//! let (i, n) = (Affine::var(Dim::Out(0)), Affine::var(Dim::Param(Id::new("n"))));
//! let tile = Member { values: vec![(Id::new("S"), i.floor_div(8))], kind: LoopKind::Atomic };
//! let schedule = Schedule {
//!     domain: vec![Set::new(Tuple::named(Id::new("S"), 1), &[i.at_least(0), i.at_most(&n)])],
//!     context: Set::params(&[n.at_least(0)]),
//!     root: Tree::Band(Band { members: vec![tile] }, Box::new(Tree::Leaf)),
//! };
//! let code = "\
//! for (int c0 = 0; c0 <= n / 8; c0 += 1)
//!   for (int c1 = 8 * c0; c1 <= min(n, 8 * c0 + 7); c1 += 1)
//!     S(c1);
//! ";
//! assert_eq!(ast::generate(&schedule)?.to_string(), code);
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! Source: Grosser, Verdoolaege and Cohen, "Polyhedral AST generation is more than scanning
//! polyhedra" (2015).

mod bounds;
mod context;
mod division;
mod evaluate;
mod guards;
mod loops;
mod lower;
mod part;
mod print;
mod separate;
mod shadow;
mod stride;
mod walk;

pub use evaluate::EvaluationError;

use crate::budget::metered;
use crate::schedule::Schedule;
use crate::{Affine, Dim, Id, Result, Set};
use context::Context;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// Both bounds are inclusive, and the step is positive.
    For {
        iterator: Id,
        lower: Expr,
        upper: Expr,
        step: i64,
        body: Box<Node>,
    },
    If {
        condition: Expr,
        then: Box<Node>,
        otherwise: Option<Box<Node>>,
    },
    Block(Vec<Node>),
    Mark(Id, Box<Node>),
    /// One instance: the arguments are its coordinates in the domain.
    Call {
        statement: Id,
        arguments: Vec<Expr>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Int(i64),
    /// A parameter or an iterator.
    Var(Id),
    Neg(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
}

/// A divisor is always a positive [`Expr::Int`]. No operand has an effect or can trap, so `And`
/// and `Or` need not short-circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Truncating. The division is exact, or the dividend is not negative.
    Div,
    /// Truncating. The dividend is not negative, or the result is only compared with zero.
    Rem,
    FloorDiv,
    Min,
    Max,
    Eq,
    Le,
    Lt,
    Ge,
    Gt,
    And,
    Or,
}

impl Node {
    /// The nodes in order, with no block around a single one.
    fn block(mut nodes: Vec<Node>) -> Self {
        if nodes.len() == 1 { nodes.remove(0) } else { Self::Block(nodes) }
    }
}

impl Expr {
    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new(left), Box::new(right))
    }

    fn fold(op: BinaryOp, operands: impl IntoIterator<Item = Self>) -> Option<Self> {
        operands.into_iter().reduce(|left, right| Self::binary(op, left, right))
    }
}

/// The code of a schedule, valid for the parameter values in its context.
///
/// The loop of the band member at depth `d` has the iterator `cd`, with underscores after the `c`
/// if a parameter has such a name. A member whose value the outer loops fix gets no loop.
pub fn generate(schedule: &Schedule) -> Result<Node> {
    metered(|| walk::generate(schedule))
}

/// An expression that equals `value` wherever `context` holds.
///
/// A floor becomes a plain `/` or `%` if the context proves a congruent dividend non-negative.
/// The dimensions of the context are named like iterators: `c0`, `c1` and so on.
///
/// ```
/// use tilery_poly::{Affine, Dim, Id, Set, ast};
///
/// let i = Affine::var(Dim::Param(Id::new("i")));
/// let remainder = ast::expression(&Set::params(&[i.at_most(0)]), &i.modulo(4))?;
/// assert_eq!(remainder.to_string(), "3 - (3 - i) % 4");
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn expression(context: &Set, value: &Affine<Dim>) -> Result<Expr> {
    let mut params = context.param_ids();
    let value = crate::linear::Linear::from(value);
    value.collect_params(&mut params);
    metered(|| Context::new(&context.formula, &params)?.value(&value))
}
