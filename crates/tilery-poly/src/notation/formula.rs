//! The grammar of formulas, which are evaluated as they are read.

use super::expression::Value;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::formula::Formula;
use crate::linear::Var;

const RELATIONS: [&str; 6] = ["<", "<=", "=", "!=", ">=", ">"];

impl Parser {
    pub fn formula(&mut self) -> Result<Formula> {
        let premise = self.disjunction()?;
        if !self.eat("implies") {
            return Ok(premise);
        }
        Ok(Formula::all([]).subtract(&premise)?.union(&self.nested(Self::formula)?))
    }

    fn disjunction(&mut self) -> Result<Formula> {
        let mut formula = self.conjunction()?;
        while self.eat("or") {
            formula.pieces.extend(self.conjunction()?.pieces);
        }
        Ok(formula)
    }

    fn conjunction(&mut self) -> Result<Formula> {
        let mut formula = self.literal()?;
        while self.eat("and") {
            formula = formula.intersect(&self.literal()?)?;
        }
        Ok(formula)
    }

    fn literal(&mut self) -> Result<Formula> {
        if self.eat("true") {
            Ok(Formula::all([]))
        } else if self.eat("false") {
            Ok(Formula::default())
        } else if self.eat("not") {
            Formula::all([]).subtract(&self.nested(Self::literal)?)
        } else if self.eat("exists") {
            if self.sees("(") {
                self.parenthesized(Self::quantified)
            } else {
                self.nested(Self::quantified)
            }
        } else if self.sees("(") && self.opens_formula() {
            self.parenthesized(Self::formula)
        } else {
            self.comparisons()
        }
    }

    pub fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = self.nested(rule)?;
        self.expect(")").map(|()| inside)
    }

    /// Whether the parenthesis ahead holds a formula rather than an expression.
    fn opens_formula(&self) -> bool {
        let (mut depth, mut ahead) = (1, 1);
        while depth > 0 {
            match self.peek(ahead) {
                Token::Symbol("(") => depth += 1,
                Token::Symbol(")") => depth -= 1,
                Token::Symbol("true" | "false") => return true,
                Token::Symbol(symbol) if RELATIONS.contains(symbol) => return true,
                Token::End => return false,
                _ => {}
            }
            ahead += 1;
        }
        false
    }

    /// `a, b = value : formula`, after `exists`.
    fn quantified(&mut self) -> Result<Formula> {
        let (first, outer_names) = (self.variables, self.scope.len());
        let definitions = self.list(Self::quantified_variable)?;
        self.expect(":")?;
        let body = definitions.iter().try_fold(self.formula()?, |body, own| body.intersect(own))?;
        self.scope.truncate(outer_names);
        self.variables = first;
        let bound = body.rename(|var| match *var {
            Var::Out(index) if index >= first => Some(Var::Local(index)),
            _ => None,
        });
        bound.eliminate_locals()
    }

    fn quantified_variable(&mut self) -> Result<Formula> {
        let (name, variable) = (self.name()?, self.new_variable());
        self.scope.push((name, variable.clone()));
        if self.eat("=") {
            Value::from(variable).compare("=", &self.expression()?)
        } else {
            Ok(Formula::all([]))
        }
    }

    /// A chain such as `0 <= i, j < n`.
    fn comparisons(&mut self) -> Result<Formula> {
        let (mut left, mut formula) = (self.list(Self::expression)?, None);
        while let Some(relation) = RELATIONS.into_iter().find(|relation| self.eat(relation)) {
            let right = self.list(Self::expression)?;
            let mut pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
            let so_far = formula.unwrap_or_else(|| Formula::all([]));
            formula = Some(
                pairs.try_fold(so_far, |all, (a, b)| all.intersect(&a.compare(relation, b)?))?,
            );
            left = right;
        }
        formula.ok_or_else(|| self.unexpected("a comparison"))
    }
}
