//! What the events of a program mean: text to print, or an exception to raise.

use tilery_program::{DType, Scalar};

use crate::Error;
use crate::text::Format;

#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) effect: Effect,
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Print {
        flush: bool,
    },
    /// The error, but for its message.
    Raise(Error),
}

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    /// The event's next value.
    Number {
        dtype: DType,
        weak: bool,
        format: Format,
    },
}

impl Report {
    pub fn effect(&self) -> &Effect {
        &self.effect
    }

    /// The types of the event's values.
    pub fn dtypes(&self) -> impl Iterator<Item = DType> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Number { dtype, .. } => Some(*dtype),
        })
    }

    /// Its text, with `None` in the place of each number.
    pub fn literals(&self) -> impl Iterator<Item = Option<&str>> {
        self.pieces
            .iter()
            .map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None })
    }

    pub fn text(&self, values: &[Scalar]) -> String {
        let mut values = values.iter();
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Number { weak, format, .. } => {
                format.number(*values.next().expect("a value for each number"), *weak)
            }
        };
        self.pieces.iter().map(piece).collect()
    }
}
