//! Affine expressions and constraints as [`Expr`]s.

use super::code::Test;
use super::context::Context;
use super::{BinaryOp, Expr};
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::space::unused_prefix;
use crate::{Id, Result};

/// How iterators and constants are written.
pub(super) struct Speller {
    iterator_prefix: String,
    /// Whether a constant may exceed 64 bits.
    is_wide: bool,
}

/// A constant plus multiples of expressions.
struct Sum {
    terms: Vec<(Int, Expr)>,
    constant: Int,
}

impl Speller {
    /// No iterator will have one of the `taken` names.
    pub fn narrow(taken: &[Id]) -> Self {
        Self { iterator_prefix: unused_prefix("c", taken), is_wide: false }
    }

    pub fn wide(taken: &[Id]) -> Self {
        Self { is_wide: true, ..Self::narrow(taken) }
    }

    pub fn iterator_name(&self, depth: usize) -> Id {
        Id::new(&format!("{}{depth}", self.iterator_prefix))
    }

    pub fn value(&self, value: &Linear, context: &Context) -> Result<Expr> {
        self.total(self.sum(value, context)?)
    }

    /// The condition that all the tests pass.
    pub fn all_pass(&self, tests: &[Test], context: &Context) -> Result<Expr> {
        let condition = |test: &Test| match test {
            Test::Holds(constraint) => self.holds(constraint, context),
            Test::Any(cases) => joined(BinaryOp::Or, cases, |case| {
                joined(BinaryOp::And, case, |constraint| self.holds(constraint, context))
            }),
        };
        joined(BinaryOp::And, tests, condition)
    }

    /// Adds the positive terms and subtracts the others, so that negation is a last resort.
    fn total(&self, Sum { mut terms, mut constant }: Sum) -> Result<Expr> {
        terms.sort_by_key(|(factor, _)| factor.is_negative());
        let mut total = None;
        if terms.first().is_none_or(|(factor, _)| factor.is_negative() && constant.is_positive()) {
            total = Some(self.integer(&std::mem::replace(&mut constant, Int::ZERO))?);
        }
        for (factor, term) in terms {
            total = Some(match total {
                Some(total) => add(total, &factor, self.scale(&factor.abs(), term)?),
                None if factor == Int::MINUS_ONE => Expr::Neg(Box::new(term)),
                None => self.scale(&factor, term)?,
            });
        }
        let total = total.expect("a sum has a term or leads with its constant");
        if constant.is_zero() {
            return Ok(total);
        }
        Ok(add(total, &constant, self.integer(&constant.abs())?))
    }

    fn integer(&self, value: &Int) -> Result<Expr> {
        match value.to_i64() {
            Err(_) if self.is_wide => Ok(Expr::Wide(value.to_string().into())),
            narrow => narrow.map(Expr::Int),
        }
    }

    fn scale(&self, factor: &Int, term: Expr) -> Result<Expr> {
        if *factor == Int::ONE {
            return Ok(term);
        }
        Ok(Expr::binary(BinaryOp::Mul, self.integer(factor)?, term))
    }

    fn sum(&self, value: &Linear, context: &Context) -> Result<Sum> {
        let (mut rest, mut divisions) = (context.reduced(value)?, Vec::new());
        while let Some((var, factor)) = outermost_floor(&rest) {
            let floor = var.as_floor().expect("it was chosen among the floors");

            let spelling = context.spell(rest.without(&var), factor, floor)?;
            let dividend = self.value(&spelling.dividend, context)?;
            let division = Expr::binary(spelling.op, dividend, self.integer(&floor.divisor)?);
            divisions.push((spelling.factor, division));
            rest = spelling.rest;
        }
        let plain = rest.terms().iter().map(|(var, factor)| (factor.clone(), self.variable(var)));
        Ok(Sum { terms: plain.chain(divisions).collect(), constant: rest.constant })
    }

    fn variable(&self, var: &Var) -> Expr {
        Expr::Var(match var {
            Var::Param(id) => id.clone(),
            Var::In(depth) => self.iterator_name(*depth),
            Var::Out(_) | Var::Local(_) | Var::Floor(_) => unreachable!("{var:?} has no name"),
        })
    }

    /// Compares two sums of positive terms, with the innermost variable on the left.
    fn holds(&self, constraint: &Constraint, context: &Context) -> Result<Expr> {
        if let Some((dividend, divisor)) = constraint.as_divisibility() {
            let dividend = self.value(&dividend, context)?;
            let remainder = Expr::binary(BinaryOp::Rem, dividend, self.integer(&divisor)?);
            return Ok(Expr::binary(BinaryOp::Eq, remainder, Expr::Int(0)));
        }
        let Sum { terms, constant } = self.sum(&constraint.expr, context)?;
        let flip = terms.last().is_some_and(|(factor, _)| factor.is_negative());
        let (left, right): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|(factor, _)| factor.is_negative() == flip);
        let is_strict = !constraint.is_equality && constant == Int::MINUS_ONE && !right.is_empty();
        let op = match (is_strict, flip) {
            _ if constraint.is_equality => BinaryOp::Eq,
            (false, false) => BinaryOp::Ge,
            (true, false) => BinaryOp::Gt,
            (false, true) => BinaryOp::Le,
            (true, true) => BinaryOp::Lt,
        };
        let side = |terms: Vec<(Int, Expr)>, constant| {
            let terms = terms.into_iter().map(|(factor, term)| (factor.abs(), term)).collect();
            self.total(Sum { terms, constant })
        };
        let constant = if is_strict { Int::ZERO } else { constant.negated_if(!flip) };
        Ok(Expr::binary(op, side(left, Int::ZERO)?, side(right, constant)?))
    }
}

fn add(total: Expr, sign: &Int, term: Expr) -> Expr {
    Expr::binary(if sign.is_negative() { BinaryOp::Sub } else { BinaryOp::Add }, total, term)
}

/// The conditions of the items, joined by `And` or `Or`.
fn joined<T>(op: BinaryOp, items: &[T], condition: impl Fn(&T) -> Result<Expr>) -> Result<Expr> {
    let conditions = items.iter().map(condition).collect::<Result<Vec<_>>>()?;
    Ok(Expr::fold(op, conditions).unwrap_or(Expr::Int((op == BinaryOp::And).into())))
}

/// A floor that no other contains: spelling it may cancel those that it contains.
fn outermost_floor(expr: &Linear) -> Option<(Var, Int)> {
    let mut floors = expr.floors();
    let (var, _, factor) =
        floors.find(|(var, _, _)| !expr.floors_mention(&|inner| inner == *var))?;
    Some((var.clone(), factor.clone()))
}
