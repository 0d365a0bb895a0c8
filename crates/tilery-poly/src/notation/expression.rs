//! The grammar of expressions, whose values are rational, and piecewise for `min` and `max`.

use super::DIVIDEND_LIMIT;
use super::lexer::{Position, Token};
use super::parser::Parser;
use crate::Result;
use crate::budget::spend_on_rows;
use crate::formula::{Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::Linear;

/// Numerators over one positive denominator, in cases that cover every point once.
#[derive(Clone)]
pub(super) struct Value {
    cases: Vec<(Conjunction, Linear)>,
    denominator: Int,
}

impl From<Linear> for Value {
    fn from(value: Linear) -> Self {
        Self { cases: vec![(Conjunction::default(), value)], denominator: Int::ONE }
    }
}

impl Value {
    fn map(self, change: impl Fn(Linear) -> Linear) -> Self {
        let cases = self.cases.into_iter().map(|(case, numerator)| (case, change(numerator)));
        Self { cases: cases.collect(), denominator: self.denominator }
    }

    fn negated(self) -> Self {
        self.map(|numerator| -numerator)
    }

    fn divided(self, divisor: &Int) -> Self {
        Self { denominator: self.denominator * divisor, ..self }
    }

    fn as_constant(&self) -> Option<&Int> {
        if let [(_, numerator)] = &self.cases[..] { numerator.as_constant() } else { None }
    }

    /// Brings each pair of cases to a common denominator, where `join` may split it further.
    fn combine<const N: usize>(
        &self,
        other: &Self,
        join: impl Fn(Linear, Linear) -> [(Option<Constraint>, Linear); N],
    ) -> Result<Self> {
        let common = self.denominator.gcd(&other.denominator);
        let scales = [&other.denominator, &self.denominator].map(|own| own.floor_div(&common));
        let mut cases = Vec::new();
        for (first, a) in &self.cases {
            for (second, b) in &other.cases {
                spend_on_rows(
                    1 + first.constraints().len()
                        + second.constraints().len()
                        + a.terms().len() / 16,
                )?;
                for (test, numerator) in join(a.clone() * &scales[0], b.clone() * &scales[1]) {
                    let case = first.and(second.constraints().iter().cloned().chain(test));
                    cases.extend(case.map(|case| (case, numerator)));
                }
            }
        }
        Ok(Self { cases, denominator: &self.denominator * &scales[0] })
    }

    fn plus(&self, other: &Self) -> Result<Self> {
        self.combine(other, |a, b| [(None, a + &b)])
    }

    fn least(&self, other: &Self) -> Result<Self> {
        self.combine(other, |a, b| {
            let lead = b.clone() - &a;
            [
                (Some(Constraint::non_negative(lead.clone())), a),
                (Some(Constraint::negative(lead)), b),
            ]
        })
    }

    fn floor(self, position: Position) -> Result<Self> {
        if self.cases.iter().any(|(_, numerator)| numerator.size() > DIVIDEND_LIMIT) {
            return Err(position.error(format!("this divides more than {DIVIDEND_LIMIT} terms")));
        }
        let divisor = self.denominator.clone();
        Ok(Self { denominator: Int::ONE, ..self.map(|numerator| numerator.floor_div(&divisor)) })
    }

    fn times(self, other: Self, position: Position) -> Result<Self> {
        let (constant, value) =
            if self.as_constant().is_some() { (self, other) } else { (other, self) };
        let factor = constant
            .as_constant()
            .ok_or_else(|| position.error("a product needs a constant factor"))?;
        Ok(value.map(|numerator| numerator * factor).divided(&constant.denominator))
    }

    pub fn compare(&self, relation: &str, other: &Self) -> Result<Formula> {
        let mut formula = Formula::default();
        for (case, lead) in self.plus(&other.clone().negated())?.cases {
            let options = match relation {
                "<" => vec![Constraint::negative(lead)],
                "<=" => vec![Constraint::non_negative(-lead)],
                ">" => vec![Constraint::negative(-lead)],
                ">=" => vec![Constraint::non_negative(lead)],
                "!=" => vec![Constraint::negative(lead.clone()), Constraint::negative(-lead)],
                _ => vec![Constraint::zero(lead)],
            };
            formula.pieces.extend(options.into_iter().filter_map(|option| case.and([option])));
        }
        Ok(formula)
    }
}

impl Parser {
    pub fn expression(&mut self) -> Result<Value> {
        let mut sum = self.term()?;
        loop {
            if self.eat("+") {
                sum = sum.plus(&self.term()?)?;
            } else if self.eat("-") {
                sum = sum.plus(&self.term()?.negated())?;
            } else {
                return Ok(sum);
            }
        }
    }

    /// As in isl, a sign or a coefficient applies to all that follows: `-2i mod 4` is
    /// `-2 * (i mod 4)`. Only in `-2 mod 4` is the sign part of the number.
    fn term(&mut self) -> Result<Value> {
        let is_signed_number =
            matches!((self.peek(1), self.peek(2)), (Token::Number(_), Token::Symbol("mod" | "//")));
        let mut value = match self.eat("-") {
            true if is_signed_number => self.factor()?.negated(),
            true => return self.nested(Self::term).map(Value::negated),
            false => self.factor()?,
        };
        loop {
            let position = self.position();
            if self.eat("*") {
                value = value.times(self.nested(Self::term)?, position)?;
            } else if self.eat("/") {
                value = value.divided(&self.divisor()?);
            } else if self.eat("//") {
                value = value.divided(&self.divisor()?).floor(position)?;
            } else if self.eat("mod") {
                let divisor = self.divisor()?;
                let quotient = value.clone().divided(&divisor).floor(position)?;
                value = value.plus(&quotient.map(|quotient| quotient * &-&divisor))?;
            } else {
                return Ok(value);
            }
        }
    }

    fn divisor(&mut self) -> Result<Int> {
        match self.peek(0).clone() {
            Token::Number(divisor) if divisor.is_positive() => {
                self.advance();
                Ok(divisor)
            }
            _ => Err(self.unexpected("a positive number")),
        }
    }

    fn factor(&mut self) -> Result<Value> {
        let position = self.position();
        match self.peek(0).clone() {
            Token::Number(number) => {
                self.advance();
                let is_coefficient =
                    matches!(self.peek(0), Token::Name(_) | Token::Symbol("(" | "floor" | "ceil"));
                let scaled = if is_coefficient {
                    self.nested(Self::term)?
                } else {
                    Linear::constant(Int::ONE).into()
                };
                Ok(scaled.map(|numerator| numerator * &number))
            }
            Token::Name(name) => {
                self.advance();
                let value = self.look_up(&name)?.cloned().map(Value::from);
                value.ok_or_else(|| position.error(format!("`{name}` is not declared: a parameter goes before the braces, as in `[{name}] -> {{ ... }}`")))
            }
            Token::Symbol("(") => self.parenthesized(Self::expression),
            Token::Symbol("[") => {
                self.advance();
                let value = self.nested(Self::expression)?;
                self.expect("]").and_then(|()| value.floor(position))
            }
            Token::Symbol(function @ ("floor" | "floord" | "min" | "ceil" | "ceild" | "max")) => {
                self.advance();
                self.parenthesized(|parser| parser.call(function, position))
            }
            _ => Err(self.unexpected("an expression")),
        }
    }

    /// The functions that round up are the others, mirrored.
    fn call(&mut self, function: &str, position: Position) -> Result<Value> {
        let is_mirrored = matches!(function, "ceil" | "ceild" | "max");
        let mirror = |value: Value| if is_mirrored { value.negated() } else { value };
        let mut value = mirror(self.expression()?);
        match function {
            "min" | "max" => {
                while self.eat(",") {
                    value = value.least(&mirror(self.expression()?))?;
                }
            }
            "floord" | "ceild" => {
                self.expect(",")?;
                value = value.divided(&self.divisor()?).floor(position)?;
            }
            _ => value = value.floor(position)?,
        }
        Ok(mirror(value))
    }
}
