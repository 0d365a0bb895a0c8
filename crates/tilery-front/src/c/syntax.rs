//! A region as a tree, whose names have been looked up. A place is the position of a token.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use tilery_program::{Comparison, DType, Scalar};

#[derive(Clone)]
pub enum Type {
    Number(DType),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Option<Rc<Expr>>),
    /// With its parameters.
    Function(Rc<[VariableId]>),
    /// A struct, by its position among them.
    Record(usize),
    /// Its description.
    Other(&'static str),
}

impl Type {
    /// What a subscript gives.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Pointer(element) | Self::Array(element, _) => Some(element),
            _ => None,
        }
    }

    /// Itself, and then what each further subscript gives.
    pub fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |ty| ty.element())
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Self::Number(_) => "a number",
            Self::Pointer(_) => "a pointer",
            Self::Array(..) => "an array",
            Self::Function(_) => "a function",
            Self::Record(_) => "a struct",
            Self::Other(description) => description,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(u32);
entity_impl!(VariableId);

pub type Variables = PrimaryMap<VariableId, Variable>;

pub struct Variable {
    /// As C spells it, which may be `grid->cells`.
    pub name: String,
    pub ty: Type,
    pub home: Home,
    pub declared: usize,
    /// What an enumerator or a `const` was given.
    pub constant: Option<Rc<Expr>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// A parameter or an automatic variable.
    Local,
    /// Any pointer might lead to it.
    Shared,
    Enumerator,
    /// A function with a body.
    Defined,
}

pub struct Expr {
    pub at: usize,
    pub kind: Kind,
}

pub enum Kind {
    Constant(Scalar),
    Variable(VariableId),
    /// `*p` is `p[0]`.
    Subscript(Box<[Expr; 2]>),
    Address(Box<Expr>),
    Negate(Box<Expr>),
    Complement(Box<Expr>),
    Not(Box<Expr>),
    Promote(Box<Expr>),
    Cast(DType, Box<Expr>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Comma(Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    /// `x++` is `x += 1` that gives the old value.
    Assign {
        operator: Option<Operator>,
        sides: Box<[Expr; 2]>,
        gives_old: bool,
    },
    Call(String, Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

pub enum Initial {
    Value(Rc<Expr>),
    List(Vec<Initial>),
}

pub enum Statement {
    Evaluate(Expr),
    Declare(VariableId, Option<Initial>),
    If(Expr, [Vec<Statement>; 2]),
    /// The first part of its head is a statement before it.
    For(Box<For>),
}

pub struct For {
    pub at: usize,
    pub condition: Expr,
    pub step: Expr,
    /// Whether the step comes straight after each test, as in `for (i = n; i-- > 0;)`.
    pub steps_first: bool,
    pub body: Vec<Statement>,
    /// The variables that the body assigns to.
    pub assigned: BTreeSet<VariableId>,
}

pub struct Scop {
    /// The places of its two pragmas.
    pub ends: [usize; 2],
    pub body: Vec<Statement>,
    pub function: Range<usize>,
    /// Whether it is inside a loop.
    pub is_repeated: bool,
    /// What it declares that stays in scope after it.
    pub declared: Vec<VariableId>,
    /// The names of types that it uses.
    pub typedefs: BTreeSet<(String, DType)>,
}
