//! Prints an operation by the format in its declaration.

use super::Printer;
use super::tokens::{quoted, write_integer};
use crate::format::Piece;
use crate::{AffineMap, Field, Mixed, Operation, Value};

impl Printer<'_> {
    pub(super) fn pieces(&mut self, op: &Operation, pieces: &[Piece]) {
        for piece in pieces {
            match *piece {
                Piece::Space => self.text(" "),
                Piece::Token(token) => self.text(token),
                Piece::Field(at) => self.field(&op.fields[at]),
                Piece::Types(at) => self.separated(op.fields[at].operands(), Self::type_of),
                Piece::ResultType => self.types_of(op.results.get(..1).unwrap_or_default()),
                Piece::AllResultTypes => self.types_of(&op.results),
                Piece::ResultTypes => self.result_types(&self.module.types_of(&op.results)),
                Piece::Symbol(at) => self.symbol(op.field::<&String>(at)),
                Piece::AppliedMap(at) => self.applied_map(op.field(at), op.field(at + 1)),
                Piece::Subscripts(at) => {
                    let subscripts = self.subscripts(op.field(at), op.field(at + 1));
                    self.show(format_args!("[{subscripts}]"));
                }
                Piece::Attributes => self.attributes(op),
                Piece::Optional { anchor, ref pieces } => {
                    if !op.has_default(anchor) {
                        self.pieces(op, pieces);
                    }
                }
            }
        }
    }

    fn field(&mut self, field: &Field) {
        match field {
            Field::Indices(indices) => self.separated(indices, |this, &index| match index {
                Mixed::Static(number) => write_integer(&mut this.out, number),
                Mixed::Dynamic(value) => this.value(value),
            }),
            Field::Integers(numbers) => {
                self.separated(numbers, |this, &number| write_integer(&mut this.out, number));
            }
            Field::Text(text) | Field::OptionalText(Some(text)) => self.text(&quoted(text)),
            Field::IntPredicate(predicate) => self.text(predicate.keyword()),
            Field::FloatPredicate(predicate) => self.text(predicate.keyword()),
            Field::Combining(kind) => self.show(format_args!("<{}>", kind.keyword())),
            Field::Punctuation(mark) => self.show(format_args!("<{}>", mark.keyword())),
            Field::FastMath(flags) => self.show(format_args!("<{flags}>")),
            Field::Overflow(flags) => self.show(format_args!("<{flags}>")),
            _ => self.separated(field.operands(), Self::value),
        }
    }

    pub(super) fn applied_map(&mut self, map: AffineMap, arguments: &[Value]) {
        self.map(map);
        self.dims_and_symbols(map.dims(), arguments);
    }

    pub(super) fn dims_and_symbols(&mut self, dims: usize, arguments: &[Value]) {
        let (dims, symbols) = arguments.split_at(dims.min(arguments.len()));
        self.text("(");
        self.values(dims);
        self.text(")");
        if !symbols.is_empty() {
            self.text("[");
            self.values(symbols);
            self.text("]");
        }
    }

    pub(super) fn subscripts(&self, map: AffineMap, arguments: &[Value]) -> String {
        let operand = |f: &mut std::fmt::Formatter, position: usize| {
            let mut name = String::new();
            arguments.get(position).inspect(|&&value| self.names.write(&mut name, value));
            f.write_str(&name)
        };
        super::list(map.results().iter().map(|it| it.display_with(&operand, map.dims())))
    }
}
