//! Attributes and their dictionaries.

use super::Printer;
use super::number::{element_text, write_element};
use super::tokens::{identifier, list, quoted};
use crate::ops::OpKind;
use crate::{Attribute, Field, Literal, NamedAttribute, Operation, Scalar, Type};

/// Past this many elements MLIR prints their bytes in hexadecimal.
const MAX_LISTED: usize = 100;

impl Operation {
    pub(super) fn has_default(&self, position: usize) -> bool {
        self.fields[position] == (self.kind.declaration().slots[position].blank)()
    }

    /// A field as an entry of a dictionary, if it is of a kind that is written there.
    pub(super) fn field_attribute(&self, position: usize) -> Option<NamedAttribute> {
        fn array<T: Copy>(items: &[T], each: impl Fn(T) -> Attribute) -> Attribute {
            Attribute::Array(items.iter().copied().map(each).collect())
        }
        let flag = |flag: bool| Attribute::Number(Scalar::I1, flag.into());
        let integer = |number: i64| Attribute::Number(Scalar::I64, number as u64);
        let attribute = match &self.fields[position] {
            &Field::Flag(value) => flag(value),
            Field::Flags(flags) => array(flags, flag),
            &Field::Integer(number) | &Field::OptionalInteger(Some(number)) => integer(number),
            Field::Integers(numbers) => array(numbers, integer),
            &Field::Map(map) => Attribute::Map(map),
            Field::Maps(maps) => array(maps, Attribute::Map),
            Field::Iterators(types) => array(types, |it| Attribute::Text(it.keyword().into())),
            Field::Combining(kind) => {
                Attribute::Dialect { name: "vector.kind".into(), body: Some(kind.keyword().into()) }
            }
            _ => return None,
        };
        Some((self.kind.declaration().slots[position].attribute.to_owned(), attribute))
    }

    /// Whether the parser would supply this field if the text left it out.
    fn is_implied(&self, position: usize) -> bool {
        match &self.fields[position] {
            Field::Map(map) => map.is_minor_identity(),
            Field::Flags(in_bounds) => !in_bounds.contains(&true),
            Field::Combining(_) if self.kind == OpKind::OuterProduct => self.operands().count() < 3,
            _ => !self.kind.declaration().slots[position].is_required && self.has_default(position),
        }
    }
}

impl Printer<'_> {
    /// The attributes that the rest of the custom form does not give.
    pub(super) fn attributes(&mut self, op: &Operation) {
        let spelled = op.kind.format().spelled;
        let is_left = |&at: &usize| spelled >> at & 1 == 0 && op.fields[at].is_attribute();
        let left = (0..op.fields.len()).filter(is_left).filter(|&at| !op.is_implied(at));
        let mut entries = op.attributes.clone();
        entries.extend(left.filter_map(|at| op.field_attribute(at)));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.dictionary_after(" ", &entries);
    }

    /// Nothing if there are no entries.
    pub(super) fn dictionary_after(&mut self, prefix: &str, entries: &[NamedAttribute]) {
        if !entries.is_empty() {
            self.text(prefix);
            self.dictionary(entries);
        }
    }

    fn dictionary(&mut self, entries: &[NamedAttribute]) {
        self.text("{");
        self.separated(entries, |this, (name, attribute)| {
            this.text(&identifier(name));
            if *attribute != Attribute::Unit {
                this.text(" = ");
                this.attribute(attribute);
            }
        });
        self.text("}");
    }

    fn attribute(&mut self, attribute: &Attribute) {
        match attribute {
            Attribute::Unit => self.text("unit"),
            &Attribute::Number(scalar, bits) => self.number(scalar, bits),
            Attribute::Text(text) => self.text(&quoted(text)),
            Attribute::Symbol(symbol) => self.symbol(symbol),
            &Attribute::Type(ty) => self.ty(ty),
            Attribute::FunctionType(inputs, results) => self.function_type(inputs, results),
            Attribute::Array(items) => {
                self.text("[");
                self.separated(items, Self::array_item);
                self.text("]");
            }
            Attribute::Dictionary(entries) => self.dictionary(entries),
            Attribute::Numbers(scalar, numbers) => {
                let colon = if numbers.is_empty() { "" } else { ": " };
                let numbers = list(numbers.iter().map(|&bits| element_text(*scalar, bits)));
                self.show(format_args!("array<{scalar}{colon}{numbers}>"));
            }
            Attribute::Vector(vector, literal) => self.constant(literal, Type::Vector(*vector)),
            Attribute::Tensor(shape, element, literal) => {
                self.dense(literal, *element, shape);
                let shape: String = shape.iter().map(|size| format!("{size}x")).collect();
                self.show(format_args!(" : tensor<{shape}{element}>"));
            }
            &Attribute::Map(map) => self.map(map),
            &Attribute::Set(set) => self.set(set),
            Attribute::Strided(layout) => self.show(layout),
            Attribute::Dialect { name, body: None } => self.show(format_args!("#{name}")),
            Attribute::Dialect { name, body: Some(body) } => {
                self.show(format_args!("#{name}<{body}>"));
            }
        }
    }

    /// Leaves out the type that a number would get by default.
    fn array_item(&mut self, item: &Attribute) {
        match *item {
            Attribute::Number(scalar @ (Scalar::I64 | Scalar::F64), bits)
                if !element_text(scalar, bits).starts_with("0x") =>
            {
                write_element(&mut self.out, scalar, bits);
            }
            _ => self.attribute(item),
        }
    }

    pub(super) fn function_type(&mut self, inputs: &[Type], results: &[Type]) {
        self.parenthesised_types(inputs);
        self.text(" -> ");
        self.result_types(results);
    }

    /// A constant's value and, unless the value implies it, its type.
    pub(super) fn constant(&mut self, literal: &Literal, ty: Type) {
        if let Type::Vector(vector) = ty {
            self.dense(literal, vector.element, vector.shape());
            self.text(" : ");
            return self.ty(ty);
        }
        self.number(ty.element().unwrap_or(Scalar::Index), literal.0.first().copied().unwrap_or(0));
    }

    fn number(&mut self, scalar: Scalar, bits: u64) {
        write_element(&mut self.out, scalar, bits);
        if scalar != Scalar::I1 {
            self.text(" : ");
            self.ty(scalar.into());
        }
    }

    pub(super) fn dense(&mut self, Literal(elements): &Literal, element: Scalar, shape: &[u32]) {
        self.text("dense<");
        if elements.len() > MAX_LISTED && element.bits() == 8 * element.bytes() {
            let bytes = |bits: &u64| bits.to_le_bytes().into_iter().take(element.bytes() as usize);
            self.text("\"0x");
            elements.iter().flat_map(bytes).for_each(|byte| self.show(format_args!("{byte:02X}")));
            self.text("\"");
        } else if !elements.is_empty() {
            self.rows(elements, element, if elements.len() == 1 { &[] } else { shape });
        }
        self.text(">");
    }

    fn rows(&mut self, elements: &[u64], element: Scalar, shape: &[u32]) {
        let Some((&count, inner)) = shape.split_first() else {
            return write_element(&mut self.out, element, elements[0]);
        };
        let length = (elements.len() / count.max(1) as usize).max(1);
        self.text("[");
        self.separated(elements.chunks(length), |this, row| this.rows(row, element, inner));
        self.text("]");
    }
}
