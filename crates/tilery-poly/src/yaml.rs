//! The YAML that isl reads and writes, in block or flow style.
//!
//! It is not quite YAML: a set need not be quoted, so only the key tells whether `{` opens a
//! mapping. The caller therefore says what it expects next.

use std::str::FromStr;

use crate::schedule::DEPTH_LIMIT;
use crate::{Error, Result};

pub(crate) struct Reader<'a> {
    text: &'a str,
    /// A byte offset.
    at: usize,
    /// The column of the enclosing block mapping.
    indent: Option<usize>,
    is_flow: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { text, at: 0, indent: None, is_flow: false, depth: 0 }
    }

    /// Applies a rule to the whole of a text.
    pub fn read<T>(text: &'a str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut reader = Self::new(text);
        let value = rule(&mut reader)?;
        if reader.is_done() { Ok(value) } else { Err(reader.expected("the end of the text")) }
    }

    pub fn is_done(&mut self) -> bool {
        self.rest().is_empty()
    }

    /// The offset of the next token.
    pub fn offset(&mut self) -> usize {
        self.rest();
        self.at
    }

    pub fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        let line = 1 + self.text[..offset].matches('\n').count();
        Error::Syntax { line, column: 1 + self.column(offset), message: message.into() }
    }

    /// Whether a mapping comes next, and not a set or a map.
    pub fn is_at_mapping(&mut self) -> bool {
        let rest = self.rest();
        let rest = rest.strip_prefix('{').unwrap_or(rest).trim_start();
        let key = word(rest);
        !key.is_empty() && rest[key.len()..].trim_start().starts_with(':')
    }

    /// Calls `entry` with each key and its offset. It must read the value.
    pub fn mapping(
        &mut self,
        entry: &mut dyn FnMut(&mut Self, &'a str, usize) -> Result<()>,
    ) -> Result<()> {
        let start = self.offset();
        if self.depth >= DEPTH_LIMIT {
            return Err(self.error(start, format!("more than {DEPTH_LIMIT} nodes are nested")));
        }
        let mut seen = Vec::new();
        let mut keyed = |reader: &mut Self| {
            let (offset, key) = (reader.offset(), reader.key()?);
            if seen.contains(&key) {
                return Err(reader.error(offset, format!("`{key}` is given twice")));
            }
            seen.push(key);
            entry(reader, key, offset)
        };
        self.depth += 1;
        if self.is_flow || self.rest().starts_with('{') {
            self.bracketed(['{', '}'], &mut keyed)?;
        } else if self.indent.is_some_and(|outer| self.column(start) <= outer) {
            return Err(self.expected("an indented key"));
        } else {
            let outer = self.indent.replace(self.column(start));
            keyed(self)?;
            while self.continues_block()? {
                keyed(self)?;
            }
            self.indent = outer;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Calls `item` at each item, which it must read.
    pub fn list(&mut self, item: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.is_flow || self.rest().starts_with('[') {
            return self.bracketed(['[', ']'], item);
        }
        let indent = self.column(self.at);
        if !self.rest().starts_with('-') {
            return Err(self.expected("a list"));
        }
        while self.rest().starts_with('-') && self.column(self.at) == indent {
            self.at += 1;
            item(self)?;
        }
        Ok(())
    }

    /// A string, without its quotes if it has them.
    pub fn string(&mut self) -> Result<String> {
        self.scalar().map(|(_, text)| text)
    }

    /// A string in the notation of sets and maps.
    pub fn object<T: FromStr<Err = Error>>(&mut self) -> Result<T> {
        let (start, text) = self.scalar()?;
        self.parse(start, &text)
    }

    /// A set or a map outside any mapping: all up to its closing brace.
    pub fn bare_object<T: FromStr<Err = Error>>(&mut self) -> Result<T> {
        let (start, mut is_comment) = (self.offset(), false);
        let end = self.rest().find(|c| {
            is_comment = c == '#' || (is_comment && c != '\n');
            c == '}' && !is_comment
        });
        self.at = end.map_or(self.text.len(), |end| start + end + 1);
        self.parse(start, &self.text[start..self.at])
    }

    pub fn flag(&mut self) -> Result<bool> {
        match self.scalar()? {
            (_, text) if text == "0" || text == "1" => Ok(text == "1"),
            (start, _) => Err(self.error(start, "expected 0 or 1")),
        }
    }

    fn parse<T: FromStr<Err = Error>>(&self, start: usize, text: &str) -> Result<T> {
        text.parse().map_err(|error| match error {
            Error::Syntax { line, column, message } => Error::Syntax {
                line: line + self.text[..start].matches('\n').count(),
                column: column + if line == 1 { self.column(start) } else { 0 },
                message,
            },
            Error::NotAFunction => self.error(start, error.to_string()),
            error => error,
        })
    }

    /// The text from the next token on.
    fn rest(&mut self) -> &'a str {
        let mut rest = self.text[self.at..].trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, next)| next).trim_start();
        }
        self.at = self.text.len() - rest.len();
        rest
    }

    fn column(&self, offset: usize) -> usize {
        self.text[..offset].chars().rev().take_while(|&c| c != '\n').count()
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self.rest().chars().next();
        let found =
            found.map_or("the end of the text".into(), |c| format!("`{}`", c.escape_debug()));
        self.error(self.at, format!("expected {what}, found {found}"))
    }

    fn accept(&mut self, symbol: char) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        if self.accept(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    /// isl writes `leaf` with no colon.
    fn key(&mut self) -> Result<&'a str> {
        let key = word(self.rest());
        if key.is_empty() {
            return Err(self.expected("a key"));
        }
        self.at += key.len();
        if key == "leaf" { Ok(key) } else { self.expect(':').map(|()| key) }
    }

    fn continues_block(&mut self) -> Result<bool> {
        let column = (!self.is_done()).then(|| self.column(self.at));
        if column > self.indent {
            return Err(self.error(self.at, "this is indented unlike the keys before it"));
        }
        Ok(column == self.indent)
    }

    fn bracketed(
        &mut self,
        [open, close]: [char; 2],
        item: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        let was_flow = std::mem::replace(&mut self.is_flow, true);
        while !self.accept(close) {
            item(self)?;
            if !self.accept(',') {
                self.expect(close)?;
                break;
            }
        }
        self.is_flow = was_flow;
        Ok(())
    }

    /// The offset of its text, and the text.
    fn scalar(&mut self) -> Result<(usize, String)> {
        if self.accept('"') {
            return self.quoted();
        }
        let (rest, start, mut depth) = (self.rest(), self.at, 0_usize);
        let end = rest.find(|c| {
            let ends = matches!(c, '\n' | '#') || (self.is_flow && matches!(c, ',' | ']' | '}'));
            let is_end = ends && depth == 0;
            depth += usize::from(matches!(c, '(' | '[' | '{'));
            depth = depth.saturating_sub(usize::from(matches!(c, ')' | ']' | '}')));
            is_end
        });
        let text = rest[..end.unwrap_or(rest.len())].trim_end();
        if text.is_empty() {
            return Err(self.expected("a value"));
        }
        self.at += text.len();
        Ok((start, text.into()))
    }

    /// Keeps a backslash that continues a line, so that positions stay right.
    fn quoted(&mut self) -> Result<(usize, String)> {
        let (start, mut text) = (self.at, String::new());
        let mut characters = self.text[start..].char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            if character == '"' {
                self.at = start + at + 1;
                return Ok((start, text));
            }
            let escaped =
                characters.next_if(|(_, next)| character == '\\' && "\"\\".contains(*next));
            text.push(escaped.map_or(character, |(_, next)| next));
        }
        Err(self.error(start - 1, "this string has no closing quote"))
    }
}

fn word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

/// The text of a value as a string that [`Reader`] reads back.
pub(crate) fn quoted(value: impl ToString) -> String {
    format!("\"{}\"", value.to_string().replace('\\', "\\\\").replace('"', "\\\""))
}
