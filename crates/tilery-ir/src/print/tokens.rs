//! The text of types, literals and locations.

use std::fmt::{self, Display, Write};

use crate::{Extent, Literal, Location, MemRefType, Module, Scalar, Type};

/// Separates `items` with commas.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index => f.write_str("index"),
            _ => write!(f, "{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits()),
        }
    }
}

fn extent_text(extent: &Extent) -> String {
    extent.map_or_else(|| "?".to_owned(), |number| number.to_string())
}

impl Display for MemRefType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("memref<")?;
        self.sizes.iter().try_for_each(|size| write!(f, "{}x", extent_text(size)))?;
        write!(f, "{}", self.element)?;
        if let Some(layout) = &self.layout {
            let strides = list(layout.strides.iter().map(extent_text));
            write!(f, ", strided<[{strides}], offset: {}>", extent_text(&layout.offset))?;
        }
        f.write_char('>')
    }
}

pub(crate) fn type_text(module: &Module, ty: Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar.to_string(),
        Type::Vector(vector) => {
            let shape: String = vector.shape().iter().map(|size| format!("{size}x")).collect();
            format!("vector<{shape}{}>", vector.element)
        }
        Type::MemRef(id) => module[id].to_string(),
    }
}

pub(crate) fn location_text(module: &Module, location: Location) -> String {
    match location {
        Location::Unknown => "unknown".to_owned(),
        Location::Source { file, line, column } => {
            format!("{}:{line}:{column}", quoted(&module[file]))
        }
    }
}

pub(super) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

pub(super) fn symbol_text(symbol: &str) -> String {
    let is_bare = symbol.starts_with(|c: char| !c.is_ascii_digit())
        && symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    format!("@{}", if is_bare { symbol.to_owned() } else { quoted(symbol) })
}

/// A constant's value and, unless the value implies it, its type.
pub(super) fn literal_text(module: &Module, literal: &Literal, ty: Type) -> String {
    let element = ty.element().unwrap_or(Scalar::Index);
    let elements: Vec<_> = literal.0.iter().map(|&bits| element_text(element, bits)).collect();
    let value = match (ty, &elements[..]) {
        (Type::I1, _) => return list(elements),
        (Type::Vector(_), [splat]) => format!("dense<{splat}>"),
        (Type::Vector(vector), _) => format!("dense<{}>", nested(&elements, vector.shape())),
        _ => list(elements),
    };
    format!("{value} : {}", type_text(module, ty))
}

fn nested(elements: &[String], shape: &[u32]) -> String {
    let Some((&rows, inner)) = shape.split_first() else { return list(elements) };
    let row_length = (elements.len() / rows.max(1) as usize).max(1);
    format!("[{}]", list(elements.chunks(row_length).map(|row| nested(row, inner))))
}

fn element_text(element: Scalar, bits: u64) -> String {
    let single = f32::from_bits(bits as u32);
    let double = if element == Scalar::F32 { single.into() } else { f64::from_bits(bits) };
    match element {
        Scalar::I1 => (bits != 0).to_string(),
        _ if !element.is_float() => element.sign_extend(bits).to_string(),
        _ if !double.is_finite() => format!("0x{bits:X}"),
        // MLIR reads every decimal as a double and then rounds it, and it needs the point.
        _ => match format!("{double:?}") {
            text if text.contains('.') => text,
            text => text.replace('e', ".0e"),
        },
    }
}
