//! The user's file as it was written: its directives, and places in it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::lexer::{Tokens, token_length};
use super::{Parsed, Refusal};
use crate::{Error, ErrorKind, Location};

pub(super) struct Source<'s> {
    path: &'s str,
    pub bytes: &'s [u8],
    line_starts: Vec<usize>,
    pub directives: Vec<Directive<'s>>,
}

pub(super) struct Directive<'s> {
    /// From the `#` to past the end of its last line.
    pub span: Range<usize>,
    pub words: Vec<&'s [u8]>,
}

/// The tokens of a text, each with its offset. Comments and spliced line ends are left out.
fn pieces(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut at = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    std::iter::from_fn(move || {
        loop {
            let rest = bytes.get(at..).filter(|rest| !rest.is_empty())?;
            let ends_line = |&k: &usize| {
                rest[k] == b'\n' && !rest[..k].ends_with(b"\\") && !rest[..k].ends_with(b"\\\r")
            };
            at += match rest {
                [b'/', b'*', inside @ ..] => {
                    inside.windows(2).position(|it| it == b"*/").map_or(rest.len(), |k| k + 4)
                }
                [b'/', b'/', ..] => (0..rest.len()).find(ends_line).unwrap_or(rest.len()),
                [b'\\', b'\n', ..] => 2,
                [b'\\', b'\r', b'\n', ..] => 3,
                [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => 1,
                _ => {
                    let (start, length) = (at, token_length(rest));
                    at += length;
                    return Some((start, &rest[..length]));
                }
            };
        }
    })
}

impl<'s> Source<'s> {
    pub fn new(path: &'s str, bytes: &'s [u8]) -> Self {
        let later_lines = (1..=bytes.len()).filter(|&at| bytes[at - 1] == b'\n');
        let (mut directives, mut open, mut is_first) = (Vec::new(), None::<Directive>, true);
        for (at, piece) in pieces(bytes) {
            match (&mut open, piece) {
                (_, b"\n") => directives.extend(open.take().map(|it| it.ending(at + 1))),
                (Some(directive), _) => directive.words.push(piece),
                (None, b"#") if is_first => open = Some(Directive { span: at..at, words: vec![] }),
                _ => {}
            }
            is_first = piece == b"\n";
        }
        directives.extend(open.map(|it| it.ending(bytes.len())));
        Self { path, bytes, line_starts: [0].into_iter().chain(later_lines).collect(), directives }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    fn start(&self, line: usize) -> usize {
        self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(self.bytes.len())
    }

    /// The directive that the token at `at` came from.
    pub fn pragma(&self, tokens: &Tokens, at: usize) -> Parsed<Range<usize>> {
        let (line, name) = (tokens.list[at].line, &tokens.text(at)["#pragma ".len()..]);
        let is_it = |it: &&Directive| {
            it.words == [b"pragma", name.as_bytes()]
                && (self.line(it.span.start)..=self.line(it.span.end - 1)).contains(&line)
        };
        let missing = || {
            Refusal::new(at, format!("this `#pragma {name}` comes from a macro or follows `#line`"))
                .advise("write the pragma on a line of its own")
        };
        self.directives.iter().find(is_it).map(|it| it.span.clone()).ok_or_else(missing)
    }

    /// Whether the lines or any macro of the file hold `name`, even where `#if` hides them.
    pub fn mentions(&self, lines: Range<usize>, name: &str) -> bool {
        let (start, name) = (self.start(lines.start), name.as_bytes());
        let text = &self.bytes[start..self.start(lines.end).max(start)];
        let is_free_in = |macro_: &Directive| match &macro_.words[..] {
            [b"define", _, b"(", rest @ ..] => {
                let end = rest.iter().position(|it| *it == b")").unwrap_or(0);
                let is_parameter = rest[..end].iter().all(|it| *it == b"," || it[0] >= b'A');
                rest.contains(&name) && !(is_parameter && rest[..end].contains(&name))
            }
            [b"define", rest @ ..] => rest.contains(&name),
            _ => false,
        };
        pieces(text).any(|(_, piece)| piece == name) || self.directives.iter().any(is_free_in)
    }

    /// The text without comments and pragmas, which can be the argument of a macro.
    pub fn as_argument(&self, span: Range<usize>) -> Vec<u8> {
        let is_dropped =
            |it: &&Directive| matches!(it.words[..], [b"pragma" | b"line" | b"undef", ..]);
        let dropped: Vec<_> = self.directives.iter().filter(is_dropped).collect();
        let (mut text, mut end) = (Vec::new(), 0);
        for (at, piece) in pieces(&self.bytes[span.clone()]) {
            if !dropped.iter().any(|it| it.span.contains(&(span.start + at))) {
                text.extend((at > end && piece != b"\n").then_some(b' '));
                text.extend(piece);
            }
            end = at + piece.len();
        }
        text
    }

    pub fn report(&self, tokens: &Tokens, refusal: Refusal) -> Error {
        let at = refusal.at.min(tokens.list.len().saturating_sub(1));
        let line = tokens.list.get(at).map_or(1, |token| token.line);
        let text = String::from_utf8_lossy(&self.bytes[self.start(line)..self.start(line + 1)]);
        let text = text.trim_end();
        // The token may have come from a macro, and then the whole line is marked.
        let earlier = tokens.list[..at].iter().rev().take_while(|it| it.line == line);
        let repeats = earlier.filter(|it| it.text == tokens.text(at)).count();
        let mut alike = pieces(text.as_bytes()).filter(|it| it.1 == tokens.text(at).as_bytes());
        let whole = text.len() - text.trim_start().len()..text.len();
        let span = alike.nth(repeats).map_or(whole, |(start, piece)| start..start + piece.len());
        let column = text[..span.start].chars().count() + 1;
        let snippet = Snippet::source(text).line_start(line).path(self.path);
        let group = Group::with_level(Level::ERROR)
            .element(snippet.annotation(AnnotationKind::Primary.span(span)))
            .elements(refusal.advice.map(|advice| Level::HELP.message(advice)));
        Error {
            kind: ErrorKind::Unsupported,
            message: refusal.message,
            location: Some(Location { path: self.path.to_owned(), line, column }),
            detail: Renderer::plain().render(&[group]),
        }
    }
}

impl Directive<'_> {
    fn ending(self, end: usize) -> Self {
        Self { span: self.span.start..end, ..self }
    }
}
