//! The token cursor, and the grammar of objects and tuples.

use super::expression::Value;
use super::lexer::{Position, Token, tokenize};
use super::{NESTING_LIMIT, variable};
use crate::budget::spend;
use crate::formula::Formula;
use crate::linear::{Linear, Var};
use crate::{Error, Id, Result, Tuple};

/// The entries that have the same tuples: none for parameters, one for a set, two for a map.
pub(super) struct Entry {
    pub position: Position,
    pub tuples: Vec<Tuple>,
    pub formula: Formula,
}

pub(super) struct Parser {
    tokens: Vec<(Token, Position)>,
    at: usize,
    nesting: usize,
    /// A later name hides an earlier one.
    pub scope: Vec<(Id, Linear)>,
    /// How many dimensions and quantified variables there are.
    pub variables: usize,
}

impl Parser {
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self { tokens: tokenize(text)?, at: 0, nesting: 0, scope: Vec::new(), variables: 0 })
    }

    pub fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    pub fn position(&self) -> Position {
        self.tokens[self.at].1
    }

    pub fn advance(&mut self) {
        self.at = (self.at + 1).min(self.tokens.len() - 1);
    }

    pub fn sees(&self, symbol: &'static str) -> bool {
        *self.peek(0) == Token::Symbol(symbol)
    }

    pub fn eat(&mut self, symbol: &'static str) -> bool {
        self.sees(symbol).then(|| self.advance()).is_some()
    }

    pub fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        self.position().error(format!("expected {wanted}, found {}", self.peek(0)))
    }

    pub fn name(&mut self) -> Result<Id> {
        let Token::Name(name) = self.peek(0).clone() else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(name)
    }

    pub fn look_up(&self, name: &Id) -> Result<Option<&Linear>> {
        spend(self.scope.len())?;
        Ok(self.scope.iter().rfind(|(own, _)| own == name).map(|(_, value)| value))
    }

    /// Every rule that can reach itself goes through here, which bounds the stack.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == NESTING_LIMIT {
            return Err(self
                .position()
                .error(format!("this nests more than {NESTING_LIMIT} deep")));
        }
        self.nesting += 1;
        let outcome = rule(self);
        self.nesting -= 1;
        outcome
    }

    /// One or more items, separated by commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn object(&mut self) -> Result<Vec<Entry>> {
        self.parameters()?;
        self.expect("{")?;
        let mut entries: Vec<Entry> = Vec::new();
        while !self.eat("}") {
            let entry = self.entry()?;
            spend(entries.len())?;
            match entries.iter_mut().find(|earlier| earlier.tuples == entry.tuples) {
                Some(earlier) => earlier.formula.pieces.extend(entry.formula.pieces),
                None => entries.push(entry),
            }
            if !self.eat(";") && !self.sees("}") {
                return Err(self.unexpected("`;` or `}`"));
            }
        }
        if *self.peek(0) == Token::End { Ok(entries) } else { Err(self.unexpected("nothing more")) }
    }

    fn parameters(&mut self) -> Result<()> {
        if !self.eat("[") {
            return Ok(());
        }
        if !self.sees("]") {
            let names = self.list(Self::name)?.into_iter();
            self.scope.extend(names.map(|name| (name.clone(), Linear::var(Var::Param(name)))));
        }
        self.expect("]")?;
        self.expect("->")
    }

    fn entry(&mut self) -> Result<Entry> {
        let (position, parameters) = (self.position(), self.scope.len());
        let (mut tuples, mut formula) = (Vec::new(), Formula::all([]));
        if !self.sees(":") {
            tuples.push(self.tuple(&mut formula)?);
            if self.eat("->") {
                tuples.push(self.tuple(&mut formula)?);
            }
        }
        if self.eat(":") && !self.sees("}") && !self.sees(";") {
            formula = formula.intersect(&self.formula()?)?;
        }
        self.scope.truncate(parameters);
        self.variables = 0;
        Ok(Entry { position, tuples, formula })
    }

    /// Adds to `formula` what the elements say of the dimensions.
    fn tuple(&mut self, formula: &mut Formula) -> Result<Tuple> {
        let name = self.name().ok();
        self.expect("[")?;
        let is_named_tuple =
            matches!((self.peek(0), self.peek(1)), (Token::Name(_), Token::Symbol("[")));
        let tuple = if self.sees("]") {
            Tuple::anonymous(0)
        } else if self.sees("[") || is_named_tuple {
            self.nested(|parser| parser.pair(formula))?
        } else {
            Tuple::anonymous(self.list(|parser| parser.element(formula))?.len())
        };
        self.expect("]")?;
        Ok(name.into_iter().fold(tuple, Tuple::with_name))
    }

    fn pair(&mut self, formula: &mut Formula) -> Result<Tuple> {
        let first = self.tuple(formula)?;
        self.expect("->")?;
        Ok(Tuple::pair(first, self.tuple(formula)?))
    }

    /// `*` for any value, a new name, a value or a range, or a new name `=` a value or a range.
    fn element(&mut self, formula: &mut Formula) -> Result<()> {
        let dimension = self.new_variable();
        if self.eat("*") {
            return Ok(());
        }
        if let (Token::Name(name), Token::Symbol("," | "]" | "=")) = (self.peek(0), self.peek(1))
            && self.look_up(name)?.is_none()
        {
            let name = self.name()?;
            self.scope.push((name, dimension.clone()));
            if !self.eat("=") {
                return Ok(());
            }
        }
        let (dimension, first) = (Value::from(dimension), self.expression()?);
        let condition = if self.eat(":") {
            first
                .compare("<=", &dimension)?
                .intersect(&dimension.compare("<=", &self.expression()?)?)?
        } else {
            dimension.compare("=", &first)?
        };
        *formula = formula.intersect(&condition)?;
        Ok(())
    }

    pub fn new_variable(&mut self) -> Linear {
        self.variables += 1;
        variable(self.variables - 1)
    }
}
