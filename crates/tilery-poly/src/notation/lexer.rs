//! Text to tokens.

use std::fmt;

use crate::int::Int;
use crate::{Error, Id, Result};

/// Counted from one, in characters.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    line: usize,
    column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::Syntax { line: self.line, column: self.column, message: message.into() }
    }

    fn advance(&mut self, text: &str) {
        for character in text.chars() {
            *self = match character {
                '\n' => Self { line: self.line + 1, column: 1 },
                _ => Self { column: self.column + 1, ..*self },
            };
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Token {
    Name(Id),
    Number(Int),
    /// Punctuation or a keyword, in its usual spelling.
    Symbol(&'static str),
    End,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Number(number) => write!(f, "`{number}`"),
            Self::Symbol(symbol) => write!(f, "`{symbol}`"),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

const KEYWORDS: [&str; 14] = [
    "and", "or", "not", "implies", "exists", "true", "false", "mod", "floor", "ceil", "floord",
    "ceild", "min", "max",
];

/// A symbol comes before those that it starts with.
const PUNCTUATION: [&str; 38] = [
    "<<=", ">>=", "<<", ">>", ":=", "?", "^", ".", "->", "<=", ">=", "==", "!=", "&&", "||", "/\\",
    "\\/", "//", "<", ">", "=", "!", "&", "|", "%", "+", "-", "*", "/", "(", ")", "[", "]", "{",
    "}", ",", ":", ";",
];

fn usual_spelling(symbol: &'static str) -> &'static str {
    match symbol {
        "==" => "=",
        "&&" | "&" | "/\\" => "and",
        "||" | "|" | "\\/" => "or",
        "!" => "not",
        "%" => "mod",
        _ => symbol,
    }
}

/// The tokens, of which the last is [`Token::End`].
pub(super) fn tokenize(mut text: &str) -> Result<Vec<(Token, Position)>> {
    let (mut tokens, mut position) = (Vec::new(), Position::START);
    while !text.is_empty() {
        let (token, length) = first_token(text).map_err(|message| position.error(message))?;
        tokens.extend(token.map(|token| (token, position)));
        position.advance(&text[..length]);
        text = &text[length..];
    }
    tokens.push((Token::End, position));
    Ok(tokens)
}

/// The token at the start, unless that is a space or a comment, and its length in bytes.
fn first_token(text: &str) -> Result<(Option<Token>, usize), String> {
    let span = |test: fn(char) -> bool| &text[..text.find(|c| !test(c)).unwrap_or(text.len())];
    let first = text.chars().next().unwrap_or(' ');
    let (token, length) = match first {
        '#' => return Ok((None, span(|c| c != '\n').len())),
        _ if first.is_whitespace() => return Ok((None, span(char::is_whitespace).len())),
        '\\' if text[1..].starts_with(['\n', '\r']) => return Ok((None, 1)),
        '\u{feff}' => return Ok((None, first.len_utf8())),
        '"' => quoted(text)?,
        '0'..='9' => {
            let digits = span(|c| c.is_ascii_digit());
            (Token::Number(digits.parse().expect("digits are a number")), digits.len())
        }
        _ if starts_name(first) => {
            let word = span(continues_name);
            (keyword(word).map_or_else(|| Token::Name(Id::new(word)), Token::Symbol), word.len())
        }
        _ => match PUNCTUATION.into_iter().find(|symbol| text.starts_with(symbol)) {
            Some(symbol) => (Token::Symbol(usual_spelling(symbol)), symbol.len()),
            None => return Err(format!("unexpected character `{}`", first.escape_debug())),
        },
    };
    Ok((Some(token), length))
}

/// A backslash makes the next character stand for itself.
fn quoted(text: &str) -> Result<(Token, usize), String> {
    let (mut name, mut characters) = (String::new(), text.char_indices().skip(1));
    while let Some((at, character)) = characters.next() {
        match character {
            '"' => return Ok((Token::Name(Id::new(&name)), at + 1)),
            '\\' => name.extend(characters.next().map(|(_, escaped)| escaped)),
            _ => name.push(character),
        }
    }
    Err("this quote is never closed".into())
}

fn keyword(word: &str) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit() || character == '\''
}

/// The text that is read back as this name.
pub(super) fn spelling(name: &Id) -> String {
    let name = name.name();
    if name.starts_with(starts_name) && name.chars().all(continues_name) && keyword(name).is_none()
    {
        return name.into();
    }
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
}
