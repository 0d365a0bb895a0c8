//! The token cursor.

use super::lexer::{Position, Token, tokenize};
use super::{NESTING_LIMIT, VARIABLE_LIMIT, variable};
use crate::budget::spend;
use crate::linear::Linear;
use crate::{Error, Id, Result};

pub(crate) struct Parser {
    tokens: Vec<(Token, Position)>,
    partners: Vec<usize>,
    at: usize,
    nesting: usize,
    /// A later name hides an earlier one.
    pub scope: Vec<(Id, Linear)>,
    /// How many dimensions and quantified variables there are.
    pub variables: usize,
}

impl Parser {
    pub fn new(text: &str) -> Result<Self> {
        let tokens = tokenize(text)?;
        Ok(Self {
            partners: partners(&tokens),
            tokens,
            at: 0,
            nesting: 0,
            scope: Vec::new(),
            variables: 0,
        })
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
        spend(self.scope.len() / 8)?;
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

    pub fn end(&self) -> Result<()> {
        if *self.peek(0) == Token::End { Ok(()) } else { Err(self.unexpected("nothing more")) }
    }

    /// The distance to the bracket that closes the one `ahead`, or to the end of the text.
    pub fn closing(&self, ahead: usize) -> usize {
        self.partners.get(self.at + ahead).map_or(ahead, |partner| partner - self.at)
    }

    /// Whether a symbol that passes `test` lies between here and `end`, outside square brackets.
    pub fn finds_before(&self, end: usize, test: impl Fn(&str) -> bool) -> bool {
        let mut ahead = 1;
        while ahead < end {
            match self.peek(ahead) {
                Token::Symbol(symbol) if test(symbol) => return true,
                Token::Symbol("[") => ahead = self.closing(ahead),
                _ => {}
            }
            ahead += 1;
        }
        false
    }

    pub fn new_variable(&mut self) -> Result<Linear> {
        self.variables += 1;
        self.check_variables(self.variables).map(|()| variable(self.variables - 1))
    }

    pub fn check_variables(&self, count: usize) -> Result<()> {
        if count <= VARIABLE_LIMIT {
            return Ok(());
        }
        Err(self.position().error(format!("this has more than {VARIABLE_LIMIT} variables")))
    }
}

/// For each opening bracket the index of its closing one, and for other tokens their own.
fn partners(tokens: &[(Token, Position)]) -> Vec<usize> {
    let (mut partners, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
    for (at, (token, _)) in tokens.iter().enumerate() {
        match token {
            Token::Symbol("(" | "[" | "{") => open.push(at),
            Token::Symbol(")" | "]" | "}") => open.pop().into_iter().for_each(|o| partners[o] = at),
            Token::End => open.drain(..).for_each(|opener| partners[opener] = at),
            _ => {}
        }
    }
    partners
}
