//! The grammar of formulas, which are evaluated as they are read.

use super::expression::Value;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::formula::Formula;
use crate::linear::Var;

/// The doubled ones compare lists lexicographically.
const RELATIONS: [&str; 10] = ["<", "<=", "=", "!=", ">=", ">", "<<", "<<=", ">>=", ">>"];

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
        let mut literals = vec![self.literal()?];
        while self.eat("and") {
            literals.push(self.literal()?);
        }
        Formula::conjoin(literals)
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
        let end = self.closing(0);
        let is_operand = matches!(self.peek(end + 1), Token::Symbol(symbol)
            if RELATIONS.contains(symbol) || ["+", "-", "*", "/", "//", "mod"].contains(symbol));
        !is_operand && self.holds_condition(end)
    }

    /// Whether a comparison or a truth value comes before the token that is `end` ahead.
    pub fn holds_condition(&self, end: usize) -> bool {
        self.finds_before(end, |symbol| {
            RELATIONS.contains(&symbol) || ["true", "false"].contains(&symbol)
        })
    }

    /// `a, b = value : formula`, after `exists`.
    fn quantified(&mut self) -> Result<Formula> {
        let (first, outer_names) = (self.variables, self.scope.len());
        let mut conditions = self.list(Self::quantified_variable)?;
        self.expect(":")?;
        conditions.push(self.formula()?);
        let body = Formula::conjoin(conditions)?;
        self.scope.truncate(outer_names);
        self.variables = first;
        let bound = body.rename(|var| match *var {
            Var::Out(index) if index >= first => Some(Var::Local(index)),
            _ => None,
        });
        bound.eliminate_locals()
    }

    fn quantified_variable(&mut self) -> Result<Formula> {
        let (name, variable) = (self.name()?, self.new_variable()?);
        self.scope.push((name, variable.clone()));
        if self.eat("=") {
            Value::from(variable).compare("=", &self.expression()?)
        } else {
            Ok(Formula::all([]))
        }
    }

    /// A chain such as `0 <= i, j < n`.
    fn comparisons(&mut self) -> Result<Formula> {
        let (mut left, mut links) = (self.list(Self::expression)?, Vec::new());
        while let Some(relation) = RELATIONS.into_iter().find(|relation| self.sees(relation)) {
            let position = self.position();
            self.advance();
            let right = self.list(Self::expression)?;
            if !relation.starts_with("<<") && !relation.starts_with(">>") {
                for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
                    links.push(a.compare(relation, b)?);
                }
            } else if left.len() == right.len() {
                links.push(lexicographic(&left, &relation[1..], &right)?);
            } else {
                return Err(position.error("the two sides have different lengths"));
            }
            left = right;
        }
        if links.is_empty() {
            Err(self.unexpected("a comparison"))
        } else {
            Formula::conjoin(links)
        }
    }
}

fn lexicographic(left: &[Value], relation: &str, right: &[Value]) -> Result<Formula> {
    let (mut ordered, mut tied) = (Formula::default(), Formula::all([]));
    for (a, b) in left.iter().zip(right) {
        ordered.pieces.extend(tied.intersect(&a.compare(&relation[..1], b)?)?.pieces);
        tied = tied.intersect(&a.compare("=", b)?)?;
    }
    Ok(if relation.ends_with('=') { ordered.union(&tied) } else { ordered })
}
