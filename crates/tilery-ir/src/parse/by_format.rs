//! Reads an operation by the format in its declaration.

use super::draft::{Draft, convert, dialect_attribute, from_keywords};
use super::{Parsed, Parser, invalid, unsupported};
use crate::format::Piece;
use crate::ops::OpKind;
use crate::{AffineMap, Field, Mixed, Type, Value};

impl Parser<'_> {
    pub(super) fn by_format(&mut self, draft: &mut Draft, pieces: &[Piece]) -> Parsed {
        self.pieces(draft, pieces).or_else(|failure| match self.peek_word() {
            "to_nearest_even" | "to_nearest_away" | "downward" | "upward" | "toward_zero" => {
                unsupported(self.at, "a rounding mode")
            }
            _ => Err(failure),
        })?;
        draft.imply_transfer_attributes(&self.module);
        if draft.results.is_empty() || draft.operation.kind == OpKind::Deinterleave {
            self.infer_results(draft)?;
        }
        Ok(())
    }

    fn infer_results(&mut self, draft: &mut Draft) -> Parsed {
        let op = &draft.operation;
        if op.kind == OpKind::ToElements {
            let lanes = self.module.type_of(op.field(0)).lanes().unwrap_or(0);
            self.grow(draft.offset, lanes * size_of::<Type>())?;
        }
        let inferred = self.module.infer_results(op);
        let inferred =
            inferred.or_else(|why| invalid(draft.offset, format!("`{}` {why}", op.full_name())))?;
        if let Some(results) = inferred {
            let mut pairs = draft.results.iter().zip(&results);
            pairs.try_for_each(|(&stated, &actual)| self.agree(draft.offset, stated, actual))?;
            draft.results = results;
        }
        Ok(())
    }

    fn pieces(&mut self, draft: &mut Draft, pieces: &[Piece]) -> Parsed {
        for piece in pieces {
            match *piece {
                Piece::Space => {}
                Piece::Token(token) => self.expect(token)?,
                Piece::Field(at) => draft.fill(at, self.field(&draft.operation.fields[at])?),
                Piece::Types(at) => self.types_of(draft.operation.fields[at].operands())?,
                Piece::ResultType => draft.results = vec![self.ty()?],
                Piece::AllResultTypes => draft.results = self.several(Self::ty)?,
                Piece::ResultTypes => draft.results = self.result_types()?,
                Piece::Symbol(at) => draft.fill(at, Field::Text(self.symbol()?)),
                Piece::AppliedMap(at) | Piece::Subscripts(at) => {
                    let is_applied = matches!(piece, Piece::AppliedMap(_));
                    let (map, arguments) =
                        if is_applied { self.applied_map() } else { self.subscripts("[") }?;
                    draft.fill(at, Field::Map(map));
                    draft.fill(at + 1, Field::Operands(arguments));
                }
                Piece::Attributes => self.attributes(draft)?,
                Piece::Optional { ref pieces, .. } if self.starts(pieces) => {
                    self.pieces(draft, pieces)?
                }
                Piece::Optional { .. } => {}
            }
        }
        Ok(())
    }

    /// An optional group begins with a token or with an operand.
    fn starts(&self, group: &[Piece]) -> bool {
        match group.iter().find(|piece| !matches!(piece, Piece::Space)) {
            Some(Piece::Token(token)) => self.sees(token),
            _ => self.sees("%"),
        }
    }

    /// A field of the same variant as `blank`.
    fn field(&mut self, blank: &Field) -> Parsed<Field> {
        Ok(match blank {
            Field::Operand(_) => Field::Operand(self.operand()?),
            Field::OptionalOperand(_) => Field::OptionalOperand(Some(self.operand()?)),
            Field::Operands(_) => Field::Operands(self.operands()?),
            Field::Indices(_) => Field::Indices(self.until("]", Self::index)?),
            Field::Integers(_) => Field::Integers(self.until("]", Self::integer)?),
            Field::Flag(_) => Field::Flag(true),
            Field::Text(_) => Field::Text(self.string()?),
            Field::OptionalText(_) => Field::OptionalText(Some(self.string()?)),
            _ => self.keywords(blank)?,
        })
    }

    fn index(&mut self) -> Parsed<Mixed> {
        if self.sees("%") {
            self.operand().map(Mixed::Dynamic)
        } else {
            self.integer().map(Mixed::Static)
        }
    }

    /// A predicate, or keywords in angle brackets, which may be spelled as a whole attribute.
    fn keywords(&mut self, blank: &Field) -> Parsed<Field> {
        let offset = self.at;
        let (what, field) = match dialect_attribute(blank) {
            None => ("predicate", from_keywords(blank, &self.word_or_string("a predicate")?)),
            Some(name) if self.sees("#") => (name, convert(blank, self.attribute()?)),
            Some(name) => {
                let words = self.list("<", ">", |this| this.word("a keyword"))?;
                (name, from_keywords(blank, &words.join(",")))
            }
        };
        field.map_or_else(|| invalid(offset, format!("unknown {what}")), Ok)
    }

    pub(super) fn applied_map(&mut self) -> Parsed<(AffineMap, Vec<Value>)> {
        let map = self.map()?;
        Ok((map, self.dims_and_symbols(map.dims(), map.symbols())?))
    }

    /// `(%i, %j)[%n]`.
    pub(super) fn dims_and_symbols(&mut self, dims: usize, symbols: usize) -> Parsed<Vec<Value>> {
        let (offset, mut arguments) = (self.at, self.list("(", ")", Self::operand)?);
        let found = arguments.len();
        if self.sees("[") {
            arguments.extend(self.list("[", "]", Self::operand)?);
        }
        if (found, arguments.len()) != (dims, dims + symbols) {
            return invalid(offset, format!("expected {dims} dimensions and {symbols} symbols"));
        }
        Ok(arguments)
    }

    /// `[%i + 1, symbol(%n)]`, in the brackets that `open` begins.
    pub(super) fn subscripts(&mut self, open: &str) -> Parsed<(AffineMap, Vec<Value>)> {
        if !self.sees(open) {
            return self.expected(&format!("`{open}`"));
        }
        let start = self.at;
        let (subscripts, length) = self.subscripts_in(&self.text[start..], start)?;
        self.at = start;
        self.advance(length);
        Ok(subscripts)
    }

    /// The subscripts that `text` begins with, and their length. It stands at `start`.
    pub(super) fn subscripts_in(
        &mut self,
        text: &str,
        start: usize,
    ) -> Parsed<((AffineMap, Vec<Value>), usize)> {
        self.at = start;
        let (map, names, length) = self.affine_result(AffineMap::parse_subscripts(text))?;
        let mut arguments = Vec::new();
        for name in names {
            self.at = start + name.start;
            arguments.push(self.operand()?);
        }
        Ok(((map, arguments), length))
    }
}
