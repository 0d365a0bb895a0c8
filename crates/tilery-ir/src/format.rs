//! The language in which a declaration gives an operation's custom form. One format drives both
//! the printer, which copies its spaces, and the parser, which ignores them.
//!
//! | Piece | Stands for |
//! |---|---|
//! | `$field` | the field; a list is separated by commas, and a flag is just its group's presence |
//! | `@field`, `@results` | the types of the field's operands; the type of the first result |
//! | `@all` | the types of all results |
//! | `^` | the same, in parentheses unless there is exactly one |
//! | `#field` | a symbol's name |
//! | `&field` | a map and, from the next field, its arguments: `#map(%i)[%n]` |
//! | `!field` | the same as subscripts: `[%i + symbol(%n)]` |
//! | `{}` | the attributes that no other piece gives, if there are any |
//! | `~...~` | a group that is left out when its first field has its default |

use std::sync::LazyLock;

use crate::ops::OpKind;

pub(crate) enum Piece {
    Space,
    /// A keyword or a punctuation mark.
    Token(&'static str),
    Field(usize),
    Types(usize),
    ResultType,
    AllResultTypes,
    ResultTypes,
    Symbol(usize),
    AppliedMap(usize),
    Subscripts(usize),
    Attributes,
    Optional {
        anchor: usize,
        pieces: Vec<Piece>,
    },
}

pub(crate) struct Format {
    /// Empty if the text is read and written by hand.
    pub pieces: Vec<Piece>,
    /// A bit for each field that has a piece of its own.
    pub spelled: u32,
}

impl OpKind {
    pub(crate) fn format(self) -> &'static Format {
        static FORMATS: LazyLock<Vec<Format>> =
            LazyLock::new(|| OpKind::ALL.iter().map(|&kind| Format::new(kind)).collect());
        &FORMATS[self as usize]
    }

    /// The position of a field that is known to be declared.
    pub(crate) fn position(self, field: &str) -> usize {
        let position = self.declaration().slots.iter().position(|slot| slot.name == field);
        position.unwrap_or_else(|| panic!("`{}` declares no `{field}`", self.name()))
    }
}

impl Format {
    fn new(kind: OpKind) -> Self {
        let mut format = Self { pieces: Vec::new(), spelled: 0 };
        if kind.declaration().format.is_empty() {
            let slots = kind.declaration().slots.iter().enumerate();
            let spelled = slots.filter(|(_, slot)| slot.name != "alignment");
            format.spelled = spelled.map(|(position, _)| 1 << position).sum();
        }
        for (position, part) in kind.declaration().format.split('~').enumerate() {
            let pieces = format.read(kind, part);
            if position % 2 == 0 {
                format.pieces.extend(pieces);
                continue;
            }
            let field = |piece: &Piece| if let Piece::Field(at) = *piece { Some(at) } else { None };
            let anchor = pieces.iter().find_map(field).expect("a group has a field");
            format.pieces.push(Piece::Optional { anchor, pieces });
        }
        format
    }

    fn read(&mut self, kind: OpKind, mut text: &'static str) -> Vec<Piece> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut pieces = Vec::new();
        while let Some(first) = text.chars().next() {
            let length = match first {
                '{' | '-' => 2,
                _ if is_word(first) || "$@#&!".contains(first) => {
                    text[1..].find(|c| !is_word(c)).map_or(text.len(), |end| end + 1)
                }
                _ => 1,
            };
            let token;
            (token, text) = text.split_at(length);
            let mut spell = || {
                let position = kind.position(&token[1..]);
                self.spelled |= 1 << position;
                position
            };
            pieces.push(match first {
                ' ' => Piece::Space,
                '$' => Piece::Field(spell()),
                '#' => Piece::Symbol(spell()),
                '&' => Piece::AppliedMap(spell()),
                '!' => Piece::Subscripts(spell()),
                '@' if token == "@results" => Piece::ResultType,
                '@' if token == "@all" => Piece::AllResultTypes,
                '@' => Piece::Types(kind.position(&token[1..])),
                '^' => Piece::ResultTypes,
                '{' => Piece::Attributes,
                _ => Piece::Token(token),
            });
        }
        pieces
    }
}
