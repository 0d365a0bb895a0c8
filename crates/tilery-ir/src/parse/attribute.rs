//! Attributes, their dictionaries and their aliases.

use super::{Alias, Parsed, Parser, invalid, unsupported};
use crate::{AffineMap, AffineSyntaxError, Attribute, IntegerSet, NamedAttribute, Scalar, Type};

impl<'t> Parser<'t> {
    pub(super) fn attribute(&mut self) -> Parsed<Attribute> {
        let attribute = self.untyped_attribute()?;
        let may_go_on = matches!(
            attribute,
            Attribute::Text(_) | Attribute::Symbol(_) | Attribute::Dialect { .. }
        );
        if may_go_on && self.sees(":") {
            return unsupported(self.at, "a nested symbol, or a type on this attribute,");
        }
        Ok(attribute)
    }

    fn untyped_attribute(&mut self) -> Parsed<Attribute> {
        Ok(match self.peek() {
            _ if self.sees_number() => self.typed_number()?,
            b'"' => Attribute::Text(self.string()?),
            b'@' => Attribute::Symbol(self.symbol()?),
            b'[' => Attribute::Array(self.nested(|this| this.list("[", "]", Self::attribute))?),
            b'{' => Attribute::Dictionary(self.nested(Self::dictionary)?),
            b'#' => self.alias_or_dialect_attribute()?,
            b'(' => {
                let inputs = self.list("(", ")", Self::ty)?;
                self.expect("->")?;
                Attribute::FunctionType(inputs, self.result_types()?)
            }
            _ => self.keyword_attribute()?,
        })
    }

    fn keyword_attribute(&mut self) -> Parsed<Attribute> {
        Ok(match self.peek_word() {
            "unit" => self.expect("unit").map(|()| Attribute::Unit)?,
            "affine_map" => Attribute::Map(self.affine(AffineMap::parse_prefix)?),
            "affine_set" => Attribute::Set(self.affine(IntegerSet::parse_prefix)?),
            "strided" => Attribute::Strided(self.strided_layout()?),
            "dense" => self.dense()?,
            "array" => self.dense_array()?,
            word @ ("sparse" | "dense_resource" | "distinct" | "loc") => {
                return unsupported(self.at, format!("the attribute `{word}`"));
            }
            "" if !self.sees("!") => return self.expected("an attribute"),
            _ => Attribute::Type(self.ty()?),
        })
    }

    fn typed_number(&mut self) -> Parsed<Attribute> {
        let number = self.number()?;
        let is_typed = number.default_type() != Scalar::I1 && self.eat(":");
        let ty = if is_typed { self.scalar_type()? } else { number.default_type() };
        Ok(Attribute::Number(ty, number.bits(ty)?))
    }

    fn affine<T>(&mut self, read: fn(&str) -> Result<(T, usize), AffineSyntaxError>) -> Parsed<T> {
        self.word("a keyword")?;
        self.between("<", ">", |this| {
            let (object, length) = this.affine_result(read(&this.text[this.at..]))?;
            this.advance(length);
            Ok(object)
        })
    }

    /// Places the error of a reader that began at the next token.
    pub(super) fn affine_result<T>(&self, result: Result<T, AffineSyntaxError>) -> Parsed<T> {
        result.or_else(|error| invalid(self.at + error.offset, error.message))
    }

    fn dense(&mut self) -> Parsed<Attribute> {
        let elements = self.elements()?;
        self.expect(":")?;
        if self.eat("tensor") {
            let (shape, element) = self.static_shape()?;
            let literal = elements.literal(&shape, element)?;
            return Ok(Attribute::Tensor(shape, element, literal));
        }
        match (self.at, self.ty()?) {
            (_, Type::Vector(ty)) => {
                Ok(Attribute::Vector(ty, elements.literal(ty.shape(), ty.element)?))
            }
            (offset, _) => invalid(offset, "`dense` needs a vector or tensor type"),
        }
    }

    fn dense_array(&mut self) -> Parsed<Attribute> {
        self.expect_all(&["array", "<"])?;
        let ty = self.scalar_type()?;
        let element = |this: &mut Self| match this.peek_word() {
            "" if ty == Scalar::I1 => this.expected("`true` or `false`"),
            _ => this.number()?.bits(ty),
        };
        let numbers = if self.eat(":") { self.several(element)? } else { Vec::new() };
        self.expect(">")?;
        Ok(Attribute::Numbers(ty, numbers))
    }

    fn alias_or_dialect_attribute(&mut self) -> Parsed<Attribute> {
        let (offset, name) = (self.at, self.prefixed(b'#', "an attribute")?);
        if self.at == offset + name.len() && self.sees("<") {
            let Some(length) = self.bracketed_length(usize::MAX) else {
                return invalid(self.at, "`<` has no `>`");
            };
            let body = Some(self.advance(length)[1..length - 1].to_owned());
            return Ok(Attribute::Dialect { name: name[1..].to_owned(), body });
        }
        let (attribute, length, depth) = match self.aliases.get(name) {
            Some(Alias::Attribute { attribute, length, depth }) => {
                (attribute.clone(), *length, *depth)
            }
            Some(Alias::Location(_)) => return unsupported(offset, "a location as an attribute"),
            None if name.contains('.') => {
                return Ok(Attribute::Dialect { name: name[1..].to_owned(), body: None });
            }
            None => return invalid(offset, format!("`{name}` is not defined")),
        };
        // Maps and sets are shared, not copied.
        if !matches!(attribute, Attribute::Map(_) | Attribute::Set(_)) {
            self.grow(offset, length)?;
        }
        self.reach(depth)?;
        Ok(attribute)
    }

    /// An alias's name, and the `=` after it.
    pub(super) fn alias_name(&mut self, prefix: u8) -> Parsed<&'t str> {
        let (offset, name) = (self.at, self.prefixed(prefix, "an alias's name")?);
        if name.contains('.') {
            return invalid(offset, "an alias's name has no `.`");
        }
        self.expect("=")?;
        Ok(name)
    }

    pub(super) fn attribute_alias(&mut self) -> Parsed {
        let (offset, name) = (self.at, self.alias_name(b'#')?);
        let alias = if self.eat("loc") {
            Alias::Location(self.between("(", ")", Self::location)?)
        } else {
            self.deepest = 0;
            let (before, attribute) = (self.at + self.growth, self.attribute()?);
            Alias::Attribute {
                attribute,
                length: self.at + self.growth - before,
                depth: self.deepest,
            }
        };
        match self.aliases.insert(name, alias) {
            Some(_) => invalid(offset, format!("`{name}` is defined twice")),
            None => Ok(()),
        }
    }

    /// Sorted by name.
    pub(super) fn dictionary(&mut self) -> Parsed<Vec<NamedAttribute>> {
        let offset = self.at;
        let mut entries = self.list("{", "}", |this| {
            let (offset, name) = (this.at, this.word_or_string("an attribute's name")?);
            if name.is_empty() {
                return invalid(offset, "an attribute's name cannot be empty");
            }
            Ok((name, if this.eat("=") { this.attribute()? } else { Attribute::Unit }))
        })?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => invalid(offset, format!("`{}` is given twice", pair[0].0)),
            None => Ok(entries),
        }
    }

    pub(super) fn optional_dictionary(&mut self) -> Parsed<Vec<NamedAttribute>> {
        if self.sees("{") { self.dictionary() } else { Ok(Vec::new()) }
    }

    /// The `<{...}>` of the generic form, if it comes next.
    pub(super) fn properties(&mut self) -> Parsed<Vec<NamedAttribute>> {
        if self.sees("<") { self.between("<", ">", Self::dictionary) } else { Ok(Vec::new()) }
    }

    pub(super) fn map(&mut self) -> Parsed<AffineMap> {
        match (self.at, self.attribute()?) {
            (_, Attribute::Map(map)) => Ok(map),
            (offset, _) => invalid(offset, "expected an affine map"),
        }
    }
}
