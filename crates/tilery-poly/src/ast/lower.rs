//! Affine expressions and constraints as [`Expr`]s.

use super::context::Context;
use super::{BinaryOp, Expr};
use crate::Result;
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// A constant plus multiples of expressions.
struct Sum {
    terms: Vec<(Int, Expr)>,
    constant: Int,
}

impl Sum {
    /// Adds the positive terms and subtracts the others, so that negation is a last resort.
    fn into_expr(mut self) -> Result<Expr> {
        self.terms.sort_by_key(|(factor, _)| factor.is_negative());
        let leads = self
            .terms
            .first()
            .is_none_or(|(factor, _)| factor.is_negative() && self.constant.is_positive());
        let mut total = if leads {
            Some(integer(&std::mem::replace(&mut self.constant, Int::ZERO))?)
        } else {
            None
        };
        for (factor, term) in self.terms {
            total = Some(match total {
                Some(total) => add(total, &factor, scale(&factor.abs(), term)?),
                None if factor == Int::MINUS_ONE => Expr::Neg(Box::new(term)),
                None => scale(&factor, term)?,
            });
        }
        let total = total.expect("a sum has a term or leads with its constant");
        Ok(if self.constant.is_zero() {
            total
        } else {
            add(total, &self.constant, integer(&self.constant.abs())?)
        })
    }
}

fn integer(value: &Int) -> Result<Expr> {
    value.to_i64().map(Expr::Int)
}

fn add(total: Expr, sign: &Int, term: Expr) -> Expr {
    Expr::binary(if sign.is_negative() { BinaryOp::Sub } else { BinaryOp::Add }, total, term)
}

fn scale(factor: &Int, term: Expr) -> Result<Expr> {
    Ok(if *factor == Int::ONE { term } else { Expr::binary(BinaryOp::Mul, integer(factor)?, term) })
}

impl Context {
    pub fn value(&mut self, value: &Linear) -> Result<Expr> {
        self.sum(value)?.into_expr()
    }

    /// The test that all the constraints hold.
    pub fn all_hold(&mut self, constraints: &[Constraint]) -> Result<Expr> {
        let tests = constraints.iter().map(|constraint| self.holds(constraint));
        Ok(Expr::fold(BinaryOp::And, tests.collect::<Result<Vec<_>>>()?).unwrap_or(Expr::Int(1)))
    }

    fn sum(&mut self, value: &Linear) -> Result<Sum> {
        let (mut rest, mut divisions) = (value.clone(), Vec::new());
        while let Some((var, factor)) = outermost_floor(&rest) {
            let floor = var.as_floor().expect("it was chosen among the floors");
            let spelling = self.spell(rest.without(&var), factor, floor)?;
            let division = Expr::binary(
                spelling.op,
                self.value(&spelling.dividend)?,
                integer(&floor.divisor)?,
            );
            divisions.push((spelling.factor, division));
            rest = spelling.rest;
        }
        let plain = rest.terms().iter().map(|(var, factor)| (factor.clone(), self.variable(var)));
        Ok(Sum { terms: plain.chain(divisions).collect(), constant: rest.constant })
    }

    fn variable(&self, var: &Var) -> Expr {
        Expr::Var(match var {
            Var::Param(id) => id.clone(),
            Var::In(depth) | Var::Out(depth) => self.iterator_name(*depth),
            Var::Local(_) | Var::Floor(_) => unreachable!("{var:?} has no name"),
        })
    }

    /// Compares two sums of positive terms, with the innermost variable on the left.
    fn holds(&mut self, constraint: &Constraint) -> Result<Expr> {
        if let Some((dividend, divisor)) = constraint.as_divisibility() {
            let remainder = Expr::binary(BinaryOp::Rem, self.value(&dividend)?, integer(&divisor)?);
            return Ok(Expr::binary(BinaryOp::Eq, remainder, Expr::Int(0)));
        }
        let Sum { terms, constant } = self.sum(&constraint.expr)?;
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
            Sum { terms, constant }.into_expr()
        };
        let constant = if is_strict { Int::ZERO } else { constant.negated_if(!flip) };
        Ok(Expr::binary(op, side(left, Int::ZERO)?, side(right, constant)?))
    }
}

/// A floor that no other contains: spelling it may cancel those that it contains.
fn outermost_floor(expr: &Linear) -> Option<(Var, Int)> {
    let mut floors = expr.floors();
    let (var, _, factor) =
        floors.find(|(var, _, _)| !expr.floors_mention(&|inner| inner == *var))?;
    Some((var.clone(), factor.clone()))
}
