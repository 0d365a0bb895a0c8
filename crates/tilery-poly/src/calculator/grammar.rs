//! The grammar of scripts, which are evaluated as they are read.

use std::collections::BTreeMap;

use super::Value;
use super::operators::{self, PREFIXES};
use crate::budget::spend_on_rows;
use crate::notation::{Entry, Parser, Position, Token, VARIABLE_LIMIT};
use crate::{Error, Id, Result, Set, Tuple};

/// The infix operators, loosest first. The lexer spells `%` as `mod`.
const LEVELS: [&[&str]; 4] = [
    &["=", "!=", "<=", "<", ">=", ">"],
    &["->", "<<", "<<=", ">>", ">>="],
    &["+", "-"],
    &["*", "mod", ".", "before", "after", "cross"],
];

type Names = BTreeMap<Id, Value>;

pub(super) fn script(parser: &mut Parser) -> Result<Vec<Value>> {
    let (mut names, mut results) = (Names::new(), Vec::new());
    while *parser.peek(0) != Token::End {
        if parser.eat(";") {
            continue;
        }
        if *parser.peek(1) == Token::Symbol(":=") {
            let name = parser.name()?;
            parser.advance();
            let value = infix(parser, &names, 0)?;
            names.insert(name, value);
        } else {
            results.push(infix(parser, &names, 0)?);
        }
        if *parser.peek(0) != Token::End && !parser.eat(";") {
            return Err(parser.unexpected("an operator or `;`"));
        }
    }
    Ok(results)
}

/// Consumes the next token if it is one of these words or symbols.
fn operator(parser: &mut Parser, choices: &[&'static str]) -> Option<(&'static str, Position)> {
    let text = match parser.peek(0) {
        Token::Name(name) => name.name(),
        Token::Symbol(symbol) => symbol,
        _ => return None,
    };
    let found = (*choices.iter().find(|choice| **choice == text)?, parser.position());
    parser.advance();
    Some(found)
}

fn infix(parser: &mut Parser, names: &Names, level: usize) -> Result<Value> {
    let Some(choices) = LEVELS.get(level) else { return prefix(parser, names) };
    let mut value = infix(parser, names, level + 1)?;
    while let Some((symbol, position)) = operator(parser, choices) {
        let right = infix(parser, names, level + 1)?;
        let symbol = if symbol == "mod" { "%" } else { symbol };
        value = located(position, operators::binary(symbol, value, right))?;
    }
    Ok(value)
}

fn prefix(parser: &mut Parser, names: &Names) -> Result<Value> {
    let is_defined = matches!(parser.peek(0), Token::Name(name) if names.contains_key(name));
    match operator(parser, if is_defined { &[] } else { &PREFIXES }) {
        Some((word, position)) => {
            let operand = parser.nested(|parser| prefix(parser, names))?;
            located(position, operators::unary(word, operand))
        }
        None => postfix(parser, names),
    }
}

fn postfix(parser: &mut Parser, names: &Names) -> Result<Value> {
    let mut value = primary(parser, names)?;
    loop {
        let position = parser.position();
        let result = if parser.sees("(") {
            let argument = parser.parenthesized(|parser| infix(parser, names, 0))?;
            operators::binary("()", value, argument)
        } else if parser.eat("^") {
            if !parser.eat("-") || *parser.peek(0) != Token::Number(1.into()) {
                return Err(position.error("the only power of a map is its inverse, `^-1`"));
            }
            parser.advance();
            operators::unary("^-1", value)
        } else {
            return Ok(value);
        };
        value = located(position, result)?;
    }
}

fn primary(parser: &mut Parser, names: &Names) -> Result<Value> {
    let position = parser.position();
    match parser.peek(0).clone() {
        Token::Symbol("(") => parser.parenthesized(|parser| infix(parser, names, 0)),
        Token::Symbol("[" | "{") => located(position, literal(parser)),
        Token::Name(name) => {
            parser.advance();
            let undefined = || {
                position.error(format!(
                    "`{name}` is not an operator, and has not been given a value with `:=`"
                ))
            };
            let value = names.get(&name).ok_or_else(undefined)?;
            located(position, spend_on_rows(value.size()).map(|()| value.clone()))
        }
        _ => Err(parser.unexpected("a set, a map or a name")),
    }
}

fn literal(parser: &mut Parser) -> Result<Value> {
    let entries = parser.object()?;
    if entries.first().is_some_and(|entry| entry.tuples.len() == 2) {
        entries.into_iter().map(Entry::into_map).collect::<Result<_>>().map(Value::Maps)
    } else {
        entries.into_iter().map(Entry::into_set).collect::<Result<_>>().map(Value::Sets)
    }
}

fn located(position: Position, outcome: Result<Value>) -> Result<Value> {
    outcome.and_then(Value::within_limits).map_err(|error| match error {
        Error::Syntax { .. } => error,
        _ => position.error(error.to_string()),
    })
}

impl Value {
    /// Pairing doubles a tuple, so a few lines could make one that fills the memory when printed.
    fn within_limits(self) -> Result<Self> {
        let largest = match &self {
            Self::Sets(sets) => sets.iter().filter_map(Set::tuple).map(Tuple::size).max(),
            Self::Maps(maps) => {
                maps.iter().map(|map| map.input.size().max(map.output.size())).max()
            }
            _ => None,
        };
        if largest > Some(2 * VARIABLE_LIMIT) {
            return Err(Error::Unsuitable(
                "the result has too many dimensions and nested tuples".into(),
            ));
        }
        Ok(self)
    }

    /// What a copy of it costs.
    fn size(&self) -> usize {
        match self {
            Self::Sets(sets) => sets.iter().map(|set| 1 + set.formula.pieces.len() / 8).sum(),
            Self::Maps(maps) => maps.iter().map(|map| 1 + map.formula.pieces.len() / 8).sum(),
            Self::Functions(all) => {
                all.iter().map(|it| it.cases.len() * (1 + it.output.rank())).sum()
            }
            _ => 1,
        }
    }
}
