//! Affine expressions, maps and sets as MLIR prints them.

use std::fmt::{self, Debug, Display, Formatter};

use super::AffineOperator::{Add, Mul};
use super::{AffineExpr, AffineKind, AffineMap, IntegerSet};

type WriteOperand<'a> = &'a dyn Fn(&mut Formatter, usize) -> fmt::Result;

#[derive(Clone, Copy)]
struct Text<'a> {
    expr: AffineExpr,
    /// How to write an operand, and how many of them are dimensions.
    operands: Option<(WriteOperand<'a>, usize)>,
    /// Whether a compound expression needs parentheses here.
    is_tight: bool,
}

impl AffineExpr {
    /// The text of a subscript, such as `%i + symbol(%n)`. `operand` writes the operand at a
    /// position, and the first `dims` of them are the dimensions.
    pub fn display_with(self, operand: WriteOperand<'_>, dims: usize) -> impl Display {
        Text { expr: self, operands: Some((operand, dims)), is_tight: false }
    }
}

impl Text<'_> {
    fn tight(self, expr: AffineExpr) -> Self {
        Self { expr, is_tight: true, ..self }
    }

    fn loose(self, expr: AffineExpr) -> Self {
        Self { expr, is_tight: false, ..self }
    }

    fn write_term(self, f: &mut Formatter, term: AffineExpr) -> fmt::Result {
        let negated = |expr: AffineExpr| expr.as_constant()?.checked_neg().filter(|&it| it > 0);
        match (term.kind(), negated(term.rhs().unwrap_or(term))) {
            (AffineKind::Constant(_), Some(value)) => write!(f, " - {value}"),
            (AffineKind::Binary(Mul, rest, _), Some(1)) => {
                let is_tight = matches!(rest.kind(), AffineKind::Binary(Add, ..));
                write!(f, " - {}", Self { expr: rest, is_tight, ..self })
            }
            (AffineKind::Binary(Mul, rest, _), Some(factor)) => {
                write!(f, " - {} * {factor}", self.tight(rest))
            }
            _ => write!(f, " + {}", self.loose(term)),
        }
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.expr.kind(), self.operands) {
            // MLIR reads a minus sign and then a number, which must fit by itself.
            (AffineKind::Constant(i64::MIN), _) => write!(f, "({} - 1)", i64::MIN + 1),
            (AffineKind::Constant(value), _) => write!(f, "{value}"),
            (AffineKind::Dim(position), None) => write!(f, "d{position}"),
            (AffineKind::Symbol(position), None) => write!(f, "s{position}"),
            (AffineKind::Dim(position), Some((operand, _))) => operand(f, position),
            (AffineKind::Symbol(position), Some((operand, dims))) => {
                f.write_str("symbol(")?;
                operand(f, dims + position)?;
                f.write_str(")")
            }
            _ if self.is_tight => write!(f, "({})", self.loose(self.expr)),
            (AffineKind::Binary(Add, lhs, rhs), _) => {
                self.loose(lhs).fmt(f)?;
                self.write_term(f, rhs)
            }
            (AffineKind::Binary(Mul, lhs, rhs), _) if rhs.as_constant() == Some(-1) => {
                write!(f, "-{}", self.tight(lhs))
            }
            (AffineKind::Binary(operator, lhs, rhs), _) => {
                write!(f, "{} {} {}", self.tight(lhs), operator.spelling(), self.tight(rhs))
            }
        }
    }
}

fn write_list<T>(
    f: &mut Formatter,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (position, item) in items.into_iter().enumerate() {
        f.write_str(if position == 0 { "" } else { ", " })?;
        write(f, item)?;
    }
    f.write_str(close)
}

fn write_inputs(f: &mut Formatter, map: AffineMap) -> fmt::Result {
    write_list(f, ["(", ")"], 0..map.dims(), |f, at| write!(f, "d{at}"))?;
    match map.symbols() {
        0 => Ok(()),
        symbols => write_list(f, ["[", "]"], 0..symbols, |f, at| write!(f, "s{at}")),
    }
}

impl Display for AffineExpr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Text { expr: *self, operands: None, is_tight: false }.fmt(f)
    }
}

impl Display for AffineMap {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_inputs(f, *self)?;
        write_list(f, [" -> (", ")"], self.results(), |f, result| Display::fmt(result, f))
    }
}

impl Display for IntegerSet {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_inputs(f, self.map())?;
        write_list(f, [" : (", ")"], self.constraints(), |f, (expr, is_equality)| {
            write!(f, "{expr} {} 0", if is_equality { "==" } else { ">=" })
        })
    }
}

macro_rules! debug_as_display {
    ($($ty:ty),*) => {$(
        impl Debug for $ty {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                Display::fmt(self, f)
            }
        }
    )*};
}
debug_as_display!(AffineExpr, AffineMap, IntegerSet);
