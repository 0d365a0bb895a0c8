//! Types.

use super::ParseErrorKind::TooLarge;
use super::{Parsed, Parser, fail, invalid, unsupported};
use crate::print::type_text;
use crate::{Attribute, Extent, MemRefType, Scalar, StridedLayout, Type, Value, VectorType};

const MAX_MEMREF_RANK: usize = 64;

/// How far to look ahead for the end of a type that may have been read before.
const MAX_REMEMBERED: usize = 256;

fn scalar_named(name: &str) -> Option<Scalar> {
    let width = |prefix| name.strip_prefix(prefix)?.parse().ok().filter(|it| (1..=64).contains(it));
    match name {
        "index" => Some(Scalar::Index),
        "f64" => Some(Scalar::F64),
        "f32" => Some(Scalar::F32),
        "f16" => Some(Scalar::F16),
        "bf16" => Some(Scalar::BF16),
        _ => (width("i").map(Scalar::integer))
            .or_else(|| width("si").map(Scalar::Signed))
            .or_else(|| width("ui").map(Scalar::Unsigned)),
    }
}

/// Whether MLIR may know a type of this name.
fn names_other_type(name: &str) -> bool {
    let is_sized =
        |prefix| name.strip_prefix(prefix).is_some_and(|it| it.starts_with(char::is_numeric));
    matches!(name, "tensor" | "complex" | "tuple" | "none")
        || ["i", "si", "ui", "f", "tf"].into_iter().any(is_sized)
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let name = self.peek_word();
        if let Some(scalar) = scalar_named(name) {
            self.advance(name.len());
            return Ok(scalar.into());
        }
        match name {
            "vector" => self.nested(Self::vector_type).map(Type::Vector),
            "memref" => self.nested(Self::remembered_memref_type),
            _ if names_other_type(name) => unsupported(self.at, format!("the type `{name}`")),
            _ if self.sees("(") => unsupported(self.at, "a value of function type"),
            _ if self.sees("!") => self.aliased_type(),
            _ => self.expected("a type"),
        }
    }

    fn aliased_type(&mut self) -> Parsed<Type> {
        let (offset, name) = (self.at, self.prefixed(b'!', "a type")?);
        match self.types.get(name) {
            Some(&ty) => Ok(ty),
            None if name.contains('.') || self.sees("<") => {
                unsupported(offset, format!("the type `{name}`"))
            }
            None => invalid(offset, format!("`{name}` is not defined")),
        }
    }

    pub(super) fn type_alias(&mut self) -> Parsed {
        let (offset, name) = (self.at, self.alias_name(b'!')?);
        let ty = self.ty()?;
        match self.types.insert(name, ty) {
            Some(_) => invalid(offset, format!("`{name}` is defined twice")),
            None => Ok(()),
        }
    }

    pub(super) fn scalar_type(&mut self) -> Parsed<Scalar> {
        match (self.at, self.ty()?) {
            (_, Type::Scalar(scalar)) => Ok(scalar),
            (offset, _) => invalid(offset, "expected an integer, index or floating-point type"),
        }
    }

    /// Sizes, each followed by `x`.
    fn sizes(&mut self) -> Parsed<Vec<Extent>> {
        let mut sizes = Vec::new();
        loop {
            let offset = self.at;
            sizes.push(match self.span(0, |byte| byte.is_ascii_digit()) {
                0 if self.eat("?") => None,
                0 if self.sees("[") => return unsupported(offset, "a scalable vector"),
                0 => return Ok(sizes),
                digits => match self.advance(digits).parse() {
                    Ok(size) => Some(size),
                    Err(_) => return invalid(offset, "the size does not fit in 64 bits"),
                },
            });
            self.times()?;
        }
    }

    fn times(&mut self) -> Parsed {
        if self.peek() != b'x' {
            return self.expected("`x` after a size");
        }
        self.advance(1);
        Ok(())
    }

    /// `<4x8xf32>`.
    pub(super) fn static_shape(&mut self) -> Parsed<(Vec<u32>, Scalar)> {
        self.expect("<")?;
        let offset = self.at;
        let shape = fixed_shape(&self.sizes()?, offset)?;
        let element = self.scalar_type()?;
        self.expect(">")?;
        Ok((shape, element))
    }

    fn vector_type(&mut self) -> Parsed<VectorType> {
        let offset = self.at;
        self.expect("vector")?;
        let (shape, element) = self.static_shape()?;
        if shape.len() > VectorType::MAX_RANK {
            return fail(
                TooLarge,
                offset,
                format!("a vector has at most {} axes", VectorType::MAX_RANK),
            );
        }
        if shape.contains(&0) {
            return invalid(offset, "a vector's sizes must be positive");
        }
        Ok(VectorType::new(&shape, element))
    }

    /// A module spells the same few memref types over and over.
    fn remembered_memref_type(&mut self) -> Parsed<Type> {
        let text = &self.text[self.at..][..self.bracketed_length(MAX_REMEMBERED).unwrap_or(0)];
        if let Some(&ty) = self.types.get(text) {
            self.advance(text.len());
            return Ok(ty);
        }
        let (start, memref) = (self.at, self.memref_type()?);
        let ty = self.module.memref_type(memref);
        self.types.insert(&self.text[start..=self.at], ty);
        self.advance(1);
        Ok(ty)
    }

    /// Stops at the closing `>`.
    fn memref_type(&mut self) -> Parsed<MemRefType> {
        let start = self.at;
        self.expect_all(&["memref", "<"])?;
        let is_unranked = self.eat("*");
        let sizes = if is_unranked { self.times().map(|()| Vec::new()) } else { self.sizes() }?;
        if sizes.len() > MAX_MEMREF_RANK {
            return fail(TooLarge, start, format!("a memref has at most {MAX_MEMREF_RANK} axes"));
        }
        let (offset, cell) = (self.at, self.ty()?);
        let Some(element) = cell.element() else {
            return unsupported(offset, "a memref of memrefs");
        };
        let vector = cell.as_vector();
        let mut memref = MemRefType { vector, is_unranked, ..MemRefType::dense(element, &sizes) };
        while self.eat(",") {
            self.layout_or_space(&mut memref)?;
        }
        if !memref.is_well_formed() {
            return invalid(start, format!("the layout must have {} axes", memref.rank()));
        }
        if self.sees(">") { Ok(memref) } else { self.expected("`>`") }
    }

    fn layout_or_space(&mut self, memref: &mut MemRefType) -> Parsed {
        let (offset, attribute) = (self.at, self.attribute()?);
        let is_layout = matches!(attribute, Attribute::Map(_) | Attribute::Strided(_));
        if memref.memory_space != 0 {
            return invalid(offset, "nothing may follow a memref's memory space");
        }
        match attribute {
            _ if is_layout && memref.is_unranked => {
                return invalid(offset, "an unranked memref has no layout");
            }
            Attribute::Map(map) if map.is_identity() && map.dims() == memref.rank() => {}
            Attribute::Map(map) => (memref.map, memref.layout) = (Some(map), None),
            Attribute::Strided(layout) => (memref.map, memref.layout) = (None, Some(layout)),
            Attribute::Number(Scalar::I64, space) => memref.memory_space = space,
            _ => return unsupported(offset, "a memory space other than a plain integer"),
        }
        Ok(())
    }

    pub(super) fn strided_layout(&mut self) -> Parsed<StridedLayout> {
        let extent =
            |this: &mut Self| if this.eat("?") { Ok(None) } else { this.integer().map(Some) };
        self.expect_all(&["strided", "<"])?;
        let mut layout = StridedLayout { strides: self.list("[", "]", extent)?, offset: Some(0) };
        if self.eat(",") {
            self.expect_all(&["offset", ":"])?;
            layout.offset = extent(self)?;
        }
        self.expect(">")?;
        Ok(layout)
    }

    /// What follows an arrow: one type, or any number in parentheses.
    pub(super) fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.sees("(") { self.list("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub(super) fn optional_arrow(&mut self) -> Parsed<Vec<Type>> {
        if self.eat("->") { self.result_types() } else { Ok(Vec::new()) }
    }

    /// The types of `operands`, separated by commas.
    pub(super) fn types_of(&mut self, operands: impl IntoIterator<Item = Value>) -> Parsed {
        for (position, operand) in operands.into_iter().enumerate() {
            if position > 0 {
                self.expect(",")?;
            }
            let (offset, stated) = (self.at, self.ty()?);
            self.agree(offset, stated, self.module.type_of(operand))?;
        }
        Ok(())
    }

    /// `(types of operands) -> results`. Gives the results.
    pub(super) fn signature(&mut self, operands: &[Value]) -> Parsed<Vec<Type>> {
        self.between("(", ")", |this| this.types_of(operands.iter().copied()))?;
        self.expect("->")?;
        self.result_types()
    }

    pub(super) fn agree(&self, offset: usize, stated: Type, actual: Type) -> Parsed {
        if stated == actual {
            return Ok(());
        }
        let [stated, actual] = [stated, actual].map(|ty| type_text(&self.module, ty));
        invalid(offset, format!("type mismatch: the value is {actual}, not {stated}"))
    }
}

/// The shape of a vector or of a constant.
pub(super) fn fixed_shape(sizes: &[Extent], offset: usize) -> Parsed<Vec<u32>> {
    if sizes.contains(&None) {
        return invalid(offset, "every size must be known here");
    }
    let shape: Option<Vec<u32>> = sizes.iter().map(|&size| size?.try_into().ok()).collect();
    let fits =
        |shape: &Vec<u32>| shape.iter().try_fold(1u32, |n, &size| n.checked_mul(size)).is_some();
    match shape.filter(fits) {
        Some(shape) => Ok(shape),
        None => fail(TooLarge, offset, "a vector or a constant has fewer than 2^32 elements"),
    }
}
