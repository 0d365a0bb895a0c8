//! Tokens. Each method that takes one also takes the spaces and comments after it.

use super::{Parsed, Parser, invalid};

/// The most characters of the text that an error quotes.
const MAX_QUOTED: usize = 40;

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'t> Parser<'t> {
    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte, or 0 at the end.
    pub(super) fn peek(&self) -> u8 {
        self.rest().first().copied().unwrap_or(0)
    }

    /// The number of bytes that pass `test`, from `skip` bytes on.
    pub(super) fn span(&self, skip: usize, test: impl Fn(u8) -> bool) -> usize {
        self.rest().iter().skip(skip).take_while(|&&byte| test(byte)).count()
    }

    /// Takes a token of this length.
    pub(super) fn advance(&mut self, length: usize) -> &'t str {
        let token = &self.text[self.at..self.at + length];
        self.at += length;
        loop {
            match self.rest() {
                [b' ' | b'\n' | b'\t' | b'\r', ..] => self.at += 1,
                [b'/', b'/', ..] => self.at += self.span(0, |byte| !matches!(byte, b'\n' | b'\r')),
                _ => return token,
            }
        }
    }

    /// Whether this keyword or punctuation comes next.
    #[inline]
    pub(super) fn sees(&self, token: &str) -> bool {
        let (rest, token) = (self.rest(), token.as_bytes());
        let goes_on = || rest.get(token.len()).is_some_and(|&next| is_in_word(next));
        rest.first() == token.first()
            && (token.len() == 1 || rest.starts_with(token))
            && !(is_in_word(token[0]) && goes_on())
    }

    #[inline]
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    #[inline]
    pub(super) fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub(super) fn expect_all(&mut self, tokens: &[&str]) -> Parsed {
        tokens.iter().try_for_each(|token| self.expect(token))
    }

    #[cold]
    pub(super) fn expected<T>(&self, what: &str) -> Parsed<T> {
        let (rest, length) = (&self.text[self.at..], self.span(1, is_in_word));
        let is_word = is_in_word(self.peek()) || b"%@#!^".contains(&self.peek());
        let found: String =
            rest.chars().take(if is_word { MAX_QUOTED.min(length + 1) } else { 1 }).collect();
        if found.is_empty() {
            let end = self.text.trim_end().len();
            return invalid(end, format!("expected {what}, but the text ends"));
        }
        invalid(self.at, format!("expected {what}, found `{}`", found.escape_debug()))
    }

    /// The bare identifier that comes next, or an empty string.
    pub(super) fn peek_word(&self) -> &'t str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        &self.text[self.at..][..if starts { self.span(0, is_in_word) } else { 0 }]
    }

    pub(super) fn word(&mut self, what: &str) -> Parsed<&'t str> {
        match self.peek_word().len() {
            0 => self.expected(what),
            length => Ok(self.advance(length)),
        }
    }

    pub(super) fn word_or_string(&mut self, what: &str) -> Parsed<String> {
        if self.sees("\"") { self.string() } else { self.word(what).map(str::to_owned) }
    }

    /// A name such as `%0`, `#map` or `^bb0`, with its first character.
    pub(super) fn prefixed(&mut self, prefix: u8, what: &str) -> Parsed<&'t str> {
        let length = match self.span(1, |byte| byte.is_ascii_digit()) {
            0 => self.span(1, |byte| is_in_word(byte) || byte == b'-'),
            digits => digits,
        };
        if self.peek() != prefix || length == 0 {
            return self.expected(what);
        }
        Ok(self.advance(length + 1))
    }

    pub(super) fn symbol(&mut self) -> Parsed<String> {
        if !self.sees("@") {
            return self.expected("a symbol such as `@name`");
        }
        self.at += 1;
        self.word_or_string("a name after `@`")
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        if !self.sees("\"") {
            return self.expected("a string");
        }
        let (start, mut bytes) = (self.at, Vec::new());
        self.at += 1;
        loop {
            let (byte, length) = match *self.rest() {
                [b'"', ..] => break,
                [] | [b'\n' | b'\r', ..] => return invalid(start, "the string has no end"),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', ref digits @ ..] => match hex_byte(digits) {
                    Some(byte) => (byte, 3),
                    None => return invalid(self.at, "unknown escape in a string"),
                },
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            self.at += length;
        }
        self.advance(1);
        String::from_utf8(bytes)
            .or_else(|_| super::unsupported(start, "a string that is not UTF-8"))
    }

    pub(super) fn between<T>(
        &mut self,
        open: &str,
        close: &str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect(open)?;
        let inside = read(self)?;
        self.expect(close)?;
        Ok(inside)
    }

    /// One or more items, separated by commas.
    pub(super) fn several<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    /// Any number of items, up to but not including `close`.
    pub(super) fn until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if self.sees(close) { Ok(Vec::new()) } else { self.several(item) }
    }

    /// Any number of items in brackets.
    pub(super) fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.between(open, close, |this| this.until(close, item))
    }

    /// The length of the text from here to the `>` that closes its first `<`, up to `limit`.
    pub(super) fn bracketed_length(&self, limit: usize) -> Option<usize> {
        let (mut depth, mut previous, mut is_quoted) = (0usize, 0, false);
        for (position, &byte) in self.rest().iter().take(limit).enumerate() {
            match byte {
                b'"' if previous != b'\\' => is_quoted = !is_quoted,
                b'<' if !is_quoted => depth += 1,
                b'>' if !is_quoted && previous != b'-' && depth <= 1 => return Some(position + 1),
                b'>' if !is_quoted && previous != b'-' => depth -= 1,
                _ => {}
            }
            previous = byte;
        }
        None
    }
}

/// The byte that the first two hexadecimal digits give.
pub(super) fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |position: usize| char::from(*digits.get(position)?).to_digit(16);
    Some((digit(0)? << 4 | digit(1)?) as u8)
}
