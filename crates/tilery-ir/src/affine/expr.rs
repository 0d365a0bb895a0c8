//! Affine expressions.

use std::{fmt, ops};

use super::simplify::simplify;
use super::unique::{Unique, Uniquer};

/// The divisor of `Mod`, `FloorDiv` and `CeilDiv` must be positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineOperator {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

impl AffineOperator {
    /// `None` on overflow, or for a divisor that is not positive.
    pub fn evaluate(self, lhs: i64, rhs: i64) -> Option<i64> {
        match self {
            Self::Add => lhs.checked_add(rhs),
            Self::Mul => lhs.checked_mul(rhs),
            _ if rhs <= 0 => None,
            Self::Mod => Some(lhs.rem_euclid(rhs)),
            Self::FloorDiv => Some(lhs.div_euclid(rhs)),
            Self::CeilDiv => Some(lhs.div_euclid(rhs) + i64::from(lhs % rhs != 0)),
        }
    }

    fn spelling(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Mul => "*",
            Self::Mod => "mod",
            Self::FloorDiv => "floordiv",
            Self::CeilDiv => "ceildiv",
        }
    }
}

/// The root of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineKind {
    Constant(i64),
    Dim(usize),
    Symbol(usize),
    Binary(AffineOperator, AffineExpr, AffineExpr),
}

/// A uniqued expression, simplified as it is built with `+ - * %` and the division methods.
///
/// ```
/// use tilery_ir::AffineExpr;
/// let i = AffineExpr::dim(0);
/// assert_eq!((i * 8 + 3).floor_div(4), i * 2);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AffineExpr(Unique<AffineKind>);

static EXPRESSIONS: Uniquer<AffineKind> = Uniquer::new();

impl AffineExpr {
    pub fn constant(value: i64) -> Self {
        Self(EXPRESSIONS.get(AffineKind::Constant(value)))
    }

    pub fn dim(position: usize) -> Self {
        Self(EXPRESSIONS.get(AffineKind::Dim(position)))
    }

    pub fn symbol(position: usize) -> Self {
        Self(EXPRESSIONS.get(AffineKind::Symbol(position)))
    }

    pub fn binary(operator: AffineOperator, lhs: Self, rhs: Self) -> Self {
        simplify(operator, lhs, rhs)
            .unwrap_or_else(|| Self(EXPRESSIONS.get(AffineKind::Binary(operator, lhs, rhs))))
    }

    pub fn floor_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(AffineOperator::FloorDiv, self, divisor.into())
    }

    pub fn ceil_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(AffineOperator::CeilDiv, self, divisor.into())
    }

    pub fn kind(self) -> AffineKind {
        *self.0.0
    }

    pub fn lhs(self) -> Option<Self> {
        if let AffineKind::Binary(_, lhs, _) = self.kind() { Some(lhs) } else { None }
    }

    pub fn rhs(self) -> Option<Self> {
        if let AffineKind::Binary(_, _, rhs) = self.kind() { Some(rhs) } else { None }
    }

    pub fn as_constant(self) -> Option<i64> {
        if let AffineKind::Constant(value) = self.kind() { Some(value) } else { None }
    }

    /// Visits every subexpression, operands first.
    pub fn walk(self, visit: &mut impl FnMut(Self)) {
        if let AffineKind::Binary(_, lhs, rhs) = self.kind() {
            lhs.walk(visit);
            rhs.walk(visit);
        }
        visit(self);
    }

    /// `None` on overflow, a divisor that is not positive, or a missing argument.
    pub fn evaluate(self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match self.kind() {
            AffineKind::Constant(value) => Some(value),
            AffineKind::Dim(position) => dims.get(position).copied(),
            AffineKind::Symbol(position) => symbols.get(position).copied(),
            AffineKind::Binary(operator, lhs, rhs) => {
                operator.evaluate(lhs.evaluate(dims, symbols)?, rhs.evaluate(dims, symbols)?)
            }
        }
    }

    /// A number that divides every value of this expression; zero if it is always zero.
    pub fn largest_known_divisor(self) -> u64 {
        let (operator, lhs, rhs) = match self.kind() {
            AffineKind::Constant(value) => return value.unsigned_abs(),
            AffineKind::Dim(_) | AffineKind::Symbol(_) => return 1,
            AffineKind::Binary(operator, lhs, rhs) => (operator, lhs, rhs),
        };
        let (left, right) = (lhs.largest_known_divisor(), rhs.largest_known_divisor());
        match operator {
            AffineOperator::Add | AffineOperator::Mod => gcd(left, right),
            AffineOperator::Mul => left.checked_mul(right).unwrap_or(left.max(right)),
            AffineOperator::FloorDiv | AffineOperator::CeilDiv => 1,
        }
    }

    fn is_sum(self) -> bool {
        matches!(self.kind(), AffineKind::Binary(AffineOperator::Add, ..))
    }

    fn write_operand(self, f: &mut fmt::Formatter, in_sum: bool) -> fmt::Result {
        let bare = self.lhs().is_none() || (in_sum && !self.is_sum());
        if bare { write!(f, "{self}") } else { write!(f, "({self})") }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl From<i64> for AffineExpr {
    fn from(value: i64) -> Self {
        Self::constant(value)
    }
}

macro_rules! overload {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<AffineExpr>> ops::$trait<T> for AffineExpr {
            type Output = Self;
            fn $method(self, rhs: T) -> Self {
                Self::binary(AffineOperator::$operator, self, rhs.into())
            }
        }
    )*};
}
overload!(Add add Add, Mul mul Mul, Rem rem Mod);

impl ops::Neg for AffineExpr {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}

impl<T: Into<AffineExpr>> ops::Sub<T> for AffineExpr {
    type Output = Self;
    fn sub(self, rhs: T) -> Self {
        Self::binary(AffineOperator::Add, self, -rhs.into())
    }
}

impl fmt::Display for AffineExpr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            // MLIR reads a minus sign and then a number, which must fit by itself.
            AffineKind::Constant(i64::MIN) => write!(f, "({} - 1)", i64::MIN + 1),
            AffineKind::Constant(value) => write!(f, "{value}"),
            AffineKind::Dim(position) => write!(f, "d{position}"),
            AffineKind::Symbol(position) => write!(f, "s{position}"),
            AffineKind::Binary(AffineOperator::Add, lhs, rhs) => {
                write!(f, "{lhs} + ")?;
                rhs.write_operand(f, true)
            }
            AffineKind::Binary(operator, lhs, rhs) => {
                lhs.write_operand(f, false)?;
                write!(f, " {} ", operator.spelling())?;
                rhs.write_operand(f, false)
            }
        }
    }
}

impl fmt::Debug for AffineExpr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
