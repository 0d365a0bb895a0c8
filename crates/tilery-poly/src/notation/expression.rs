//! The grammar of expressions, whose values are rational, and piecewise for `min` and `max`.

use super::DIVIDEND_LIMIT;
use super::lexer::{Position, Token};
use super::parser::Parser;
use crate::Result;
use crate::budget::{spend, spend_on_rows};
use crate::formula::{Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::Linear;

/// Numerators over one positive denominator, in cases that do not overlap.
#[derive(Clone)]
pub(crate) struct Value {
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
        match &self.cases[..] {
            [(case, numerator)] if case.constraints().is_empty() => numerator.as_constant(),
            _ => None,
        }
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

    /// The same value, defined only where `domain` holds.
    fn restricted(&self, domain: &Formula) -> Result<Self> {
        let zero = |piece| (piece, Linear::constant(Int::ZERO));
        let cases = domain.make_disjoint()?.pieces.into_iter().map(zero).collect();
        self.plus(&Self { cases, denominator: Int::ONE })
    }

    /// This value where it is defined, and `other` elsewhere.
    fn or_else(self, other: &Self) -> Result<Self> {
        let defined = self.cases.iter().map(|(case, _)| case.clone()).collect();
        let other = other.restricted(&Formula::all([]).subtract(&defined)?)?;
        let scale = self.denominator.clone();
        let mut both = self.map(|own| own * &other.denominator).divided(&other.denominator);
        both.cases.extend(other.map(|numerator| numerator * &scale).cases);
        Ok(both)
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
        self.eat("+");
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
            Token::Number(divisor) if divisor.is_positive() => self.power(divisor),
            Token::Symbol("(") => {
                let (position, value) = (self.position(), self.factor()?);
                let whole = value
                    .as_constant()
                    .filter(|it| it.is_positive() && it.is_multiple_of(&value.denominator));
                let whole =
                    whole.ok_or_else(|| position.error("a divisor must be a positive integer"))?;
                Ok(whole.floor_div(&value.denominator))
            }
            _ => Err(self.unexpected("a positive number")),
        }
    }

    /// The number that is the next token, with its exponent if it has one.
    fn power(&mut self, base: Int) -> Result<Int> {
        self.advance();
        if !self.eat("^") {
            return Ok(base);
        }
        let Token::Number(exponent) = self.peek(0).clone() else {
            return Err(self.unexpected("a number"));
        };
        self.advance();
        (0..exponent.to_count()).try_fold(Int::ONE, |power, _| spend(1).map(|()| power * &base))
    }

    /// What parentheses may hold: `test ? a : b`, or `a : test; b : test`, or a plain expression.
    pub fn cases(&mut self, is_conditional: bool) -> Result<Value> {
        if is_conditional {
            let test = self.formula()?;
            self.expect("?")?;
            let chosen = self.expression()?.restricted(&test)?;
            self.expect(":")?;
            let is_chained = self.is_conditional();
            return chosen.or_else(&self.nested(|parser| parser.cases(is_chained))?);
        }
        let mut value = self.case()?;
        while self.eat(";") {
            value = value.or_else(&self.case()?)?;
        }
        Ok(value)
    }

    fn case(&mut self) -> Result<Value> {
        let value = self.expression()?;
        if self.eat(":") { value.restricted(&self.formula()?) } else { Ok(value) }
    }

    /// Whether a `?` comes before the current argument or element ends.
    pub fn is_conditional(&self) -> bool {
        let mut ahead = 0;
        loop {
            match self.peek(ahead) {
                Token::Symbol("?") => return true,
                Token::Symbol(")" | "]" | "}" | "," | ";") | Token::End => return false,
                _ => ahead = self.closing(ahead) + 1,
            }
        }
    }

    fn factor(&mut self) -> Result<Value> {
        let position = self.position();
        match self.peek(0).clone() {
            Token::Number(number) => {
                let number = self.power(number)?;
                let is_coefficient = matches!(
                    self.peek(0),
                    Token::Name(_)
                        | Token::Symbol(
                            "(" | "[" | "floor" | "ceil" | "floord" | "ceild" | "min" | "max"
                        )
                );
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
            Token::Symbol("(") => {
                self.parenthesized(|parser| parser.cases(parser.is_conditional()))
            }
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
