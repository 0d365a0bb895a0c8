//! Affine expressions.

use std::ops;

use super::facts::Facts;
use super::map::AffineMap;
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
        self.evaluate_wide(lhs.into(), rhs.into())?.try_into().ok()
    }

    fn evaluate_wide(self, lhs: i128, rhs: i128) -> Option<i128> {
        match self {
            Self::Add => lhs.checked_add(rhs),
            Self::Mul => lhs.checked_mul(rhs),
            _ if rhs <= 0 => None,
            Self::Mod => Some(lhs.rem_euclid(rhs)),
            Self::FloorDiv => Some(lhs.div_euclid(rhs)),
            Self::CeilDiv => Some(lhs.div_euclid(rhs) + i128::from(lhs % rhs != 0)),
        }
    }

    pub(super) fn spelling(self) -> &'static str {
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
pub struct AffineExpr(Unique<(AffineKind, Facts)>);

static EXPRESSIONS: Uniquer<(AffineKind, Facts)> = Uniquer::new();

impl AffineExpr {
    /// The deepest tree that is read from text. Each term of a sum is one level.
    pub const MAX_DEPTH: usize = 512;

    fn unique(kind: AffineKind) -> Self {
        Self(EXPRESSIONS.get((kind, Facts::of(kind))))
    }

    pub(super) fn facts(self) -> &'static Facts {
        &self.0.0.1
    }

    pub fn constant(value: i64) -> Self {
        Self::unique(AffineKind::Constant(value))
    }

    pub fn dim(position: usize) -> Self {
        Self::unique(AffineKind::Dim(position))
    }

    pub fn symbol(position: usize) -> Self {
        Self::unique(AffineKind::Symbol(position))
    }

    pub fn binary(operator: AffineOperator, lhs: Self, rhs: Self) -> Self {
        simplify(operator, lhs, rhs)
            .unwrap_or_else(|| Self::unique(AffineKind::Binary(operator, lhs, rhs)))
    }

    pub fn floor_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(AffineOperator::FloorDiv, self, divisor.into())
    }

    pub fn ceil_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(AffineOperator::CeilDiv, self, divisor.into())
    }

    pub fn kind(self) -> AffineKind {
        self.0.0.0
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

    pub fn as_dim(self) -> Option<usize> {
        if let AffineKind::Dim(position) = self.kind() { Some(position) } else { None }
    }

    /// Visits every subexpression, operands first.
    pub fn walk(self, visit: &mut impl FnMut(Self)) {
        if let AffineKind::Binary(_, lhs, rhs) = self.kind() {
            lhs.walk(visit);
            rhs.walk(visit);
        }
        visit(self);
    }

    /// `None` if the value does not fit in 64 bits or a part of it in 128, if a divisor is not
    /// positive, or if an argument is missing.
    pub fn evaluate(self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        self.evaluate_wide(dims, symbols)?.try_into().ok()
    }

    fn evaluate_wide(self, dims: &[i64], symbols: &[i64]) -> Option<i128> {
        match self.kind() {
            AffineKind::Constant(value) => Some(value.into()),
            AffineKind::Dim(position) => dims.get(position).map(|&value| value.into()),
            AffineKind::Symbol(position) => symbols.get(position).map(|&value| value.into()),
            AffineKind::Binary(operator, lhs, rhs) => operator.evaluate_wide(
                lhs.evaluate_wide(dims, symbols)?,
                rhs.evaluate_wide(dims, symbols)?,
            ),
        }
    }

    /// Replaces the outermost subexpressions for which `with` gives another.
    pub fn rewrite(self, with: &mut impl FnMut(Self) -> Option<Self>) -> Self {
        with(self).unwrap_or_else(|| match self.kind() {
            AffineKind::Binary(operator, lhs, rhs) => {
                Self::binary(operator, lhs.rewrite(with), rhs.rewrite(with))
            }
            _ => self,
        })
    }

    pub fn replace(self, old: Self, new: Self) -> Self {
        self.rewrite(&mut |expr| (expr == old).then_some(new))
    }

    /// Replaces all at once. Those past the end of their list stay.
    pub fn replace_dims_and_symbols(self, dims: &[Self], symbols: &[Self]) -> Self {
        self.rewrite(&mut |expr| match expr.kind() {
            AffineKind::Dim(position) => dims.get(position).copied(),
            AffineKind::Symbol(position) => symbols.get(position).copied(),
            _ => None,
        })
    }

    /// Adds `shift` to the positions of the dimensions from `first` on.
    pub fn shift_dims(self, first: usize, shift: usize) -> Self {
        self.rewrite(&mut |expr| {
            expr.as_dim().filter(|&at| at >= first).map(|at| Self::dim(at + shift))
        })
    }

    /// Adds `shift` to the positions of the symbols from `first` on.
    pub fn shift_symbols(self, first: usize, shift: usize) -> Self {
        self.rewrite(&mut |expr| match expr.kind() {
            AffineKind::Symbol(at) if at >= first => Some(Self::symbol(at + shift)),
            _ => None,
        })
    }

    /// Puts the results of `map` in the place of the dimensions. The symbols are shared.
    pub fn compose(self, map: AffineMap) -> Self {
        self.replace_dims_and_symbols(map.results(), &[])
    }

    /// A number that divides every value of this expression; zero if it is always zero.
    pub fn largest_known_divisor(self) -> u64 {
        self.facts().divisor
    }

    /// Whether every value is known to be a multiple of `factor`.
    pub fn is_multiple_of(self, factor: i64) -> bool {
        self.largest_known_divisor().is_multiple_of(factor.unsigned_abs())
    }

    /// Whether it multiplies and divides only by constants.
    pub fn is_pure_affine(self) -> bool {
        self.facts().is_pure
    }

    /// Whether it names no dimension.
    pub fn is_symbolic_or_constant(self) -> bool {
        self.facts().dims == 0
    }

    /// Whether `part`, such as a dimension, occurs in it.
    pub fn contains(self, part: Self) -> bool {
        let mut is_found = false;
        self.walk(&mut |expr| is_found |= expr == part);
        is_found
    }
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

        impl ops::$trait<AffineExpr> for i64 {
            type Output = AffineExpr;
            fn $method(self, rhs: AffineExpr) -> AffineExpr {
                AffineExpr::binary(AffineOperator::$operator, self.into(), rhs)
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

impl ops::Sub<AffineExpr> for i64 {
    type Output = AffineExpr;
    fn sub(self, rhs: AffineExpr) -> AffineExpr {
        AffineExpr::constant(self) - rhs
    }
}
