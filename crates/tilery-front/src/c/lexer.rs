//! The tokens of a preprocessed file.

use std::borrow::Cow;
use std::collections::BTreeSet;

/// Those of more than one character, the longest first.
const OPERATORS: [&str; 22] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

pub(super) const OPEN: &str = "#pragma scop";
pub(super) const CLOSE: &str = "#pragma endscop";

pub(super) struct Token<'t> {
    pub text: Cow<'t, str>,
    /// In the user's file. What a header brings has the line of its `#include`.
    pub line: usize,
}

#[derive(Default)]
pub(super) struct Tokens<'t> {
    pub list: Vec<Token<'t>>,
    /// The other pragmas, each with the position of the token that follows it.
    pub pragmas: Vec<(usize, &'t str)>,
    pub macros: BTreeSet<String>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub(super) fn is_name(text: &str) -> bool {
    text.bytes().next().is_some_and(|first| is_word_byte(first) && !first.is_ascii_digit())
}

/// The length of the token that starts `text`, which is not empty. A space is a token too.
pub fn token_length(text: &[u8]) -> usize {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    let is_number = is_digit(0) || text[0] == b'.' && is_digit(1);
    let goes_on = |at: usize| match text[at] {
        b'.' => is_number,
        b'+' | b'-' => is_number && matches!(text[at - 1] | 0x20, b'e' | b'p'),
        b'\\' => matches!(text.get(at + 1), Some(b'u' | b'U')),
        other => is_word_byte(other),
    };
    if matches!(text[0], b'"' | b'\'') {
        let mut at = 1;
        while at < text.len() && text[at] != text[0] && text[at] != b'\n' {
            at += if text[at] == b'\\' { 2 } else { 1 };
        }
        (at + usize::from(text.get(at) == Some(&text[0]))).min(text.len())
    } else if goes_on(0) {
        (1..text.len()).find(|&at| !goes_on(at)).unwrap_or(text.len())
    } else {
        OPERATORS.iter().find(|it| text.starts_with(it.as_bytes())).map_or(1, |it| it.len())
    }
}

impl<'t> Tokens<'t> {
    pub fn new(preprocessed: &'t str) -> Self {
        let (mut tokens, mut main, mut is_main, mut line) = (Self::default(), None, true, 1);
        for text in preprocessed.lines() {
            let directive = text.trim_start().strip_prefix('#').map(str::trim);
            match directive.map(|it| it.split_once(' ').unwrap_or((it, ""))) {
                None => tokens.add_line(text, line),
                Some(("pragma", "scop")) if is_main => tokens.add(OPEN, line),
                Some(("pragma", "endscop")) if is_main => tokens.add(CLOSE, line),
                Some(("pragma", pragma)) => tokens.pragmas.push((tokens.list.len(), pragma)),
                Some(("define", rest)) if !rest.is_empty() => {
                    let name = rest.split([' ', '(']).next().unwrap_or(rest);
                    tokens.macros.insert(name.to_owned());
                }
                Some((first, rest)) => {
                    if let (Ok(number), Some(end)) = (first.parse(), rest.rfind('"')) {
                        is_main = *main.get_or_insert(&rest[..end]) == &rest[..end];
                        line = if is_main { number } else { line };
                        continue;
                    }
                }
            }
            line += usize::from(is_main);
        }
        tokens
    }

    fn add_line(&mut self, mut text: &'t str, line: usize) {
        while !text.is_empty() {
            let (token, rest) = text.split_at(token_length(text.as_bytes()));
            if !token.trim().is_empty() {
                self.add(token, line);
            }
            text = rest;
        }
    }

    fn add(&mut self, text: &'t str, line: usize) {
        let is_escaped = text.contains('\\') && !text.starts_with(['"', '\'']);
        self.list
            .push(Token { text: if is_escaped { unescaped(text) } else { text.into() }, line });
    }

    /// Empty past the end.
    pub fn text(&self, at: usize) -> &str {
        self.list.get(at).map_or("", |token| &token.text)
    }
}

/// gcc spells `ö` in a name as `\U000000f6`.
fn unescaped(name: &str) -> Cow<'static, str> {
    let decode = |part: &str| {
        let end = if part.starts_with('U') { 9 } else { 5 };
        let letter = char::from_u32(u32::from_str_radix(part.get(1..end)?, 16).ok()?)?;
        Some(format!("{letter}{}", &part[end..]))
    };
    let mut parts = name.split('\\');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |name, part| name + &decode(part).unwrap_or_default()).into()
}
