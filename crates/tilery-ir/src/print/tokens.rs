//! The text of types, names and locations.

use std::fmt::{self, Display};

use crate::{Extent, Location, MemRefType, Module, Scalar, StridedLayout, Type, VectorType};

/// Separates `items` with commas.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Most of a module's text is small numbers, for which `fmt` is slow.
pub(super) fn write_integer(out: &mut String, number: i64) {
    fn digits(out: &mut String, number: u64) {
        if number >= 10 {
            digits(out, number / 10);
        }
        out.push(char::from(b'0' + (number % 10) as u8));
    }
    if number < 0 {
        out.push('-');
    }
    digits(out, number.unsigned_abs());
}

pub(super) fn write_scalar(out: &mut String, scalar: Scalar) {
    out.push_str(match scalar {
        Scalar::Index => return out.push_str("index"),
        Scalar::BF16 => "bf",
        Scalar::Signed(_) => "si",
        Scalar::Unsigned(_) => "ui",
        _ if scalar.is_float() => "f",
        _ => "i",
    });
    write_integer(out, scalar.bits().into());
}

pub(super) fn write_vector(out: &mut String, vector: VectorType) {
    out.push_str("vector<");
    for &size in vector.shape() {
        write_integer(out, size.into());
        out.push('x');
    }
    write_scalar(out, vector.element);
    out.push('>');
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        write_scalar(&mut text, *self);
        f.write_str(&text)
    }
}

impl Display for VectorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        write_vector(&mut text, *self);
        f.write_str(&text)
    }
}

fn extent_text(extent: &Extent) -> String {
    extent.map_or_else(|| "?".to_owned(), |number| number.to_string())
}

impl Display for StridedLayout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "strided<[{}]", list(self.strides.iter().map(extent_text)))?;
        if self.offset != Some(0) {
            write!(f, ", offset: {}", extent_text(&self.offset))?;
        }
        f.write_str(">")
    }
}

impl Display for MemRefType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&memref_text(self, self.map.map(|map| format!("affine_map<{map}>"))))
    }
}

/// `map` is the text of the layout map, if there is one.
pub(super) fn memref_text(memref: &MemRefType, map: Option<String>) -> String {
    let mut shaped: String = memref.sizes.iter().map(|size| extent_text(size) + "x").collect();
    shaped += if memref.is_unranked { "*x" } else { "" };
    shaped += &memref.vector.map_or_else(|| memref.element.to_string(), |cell| cell.to_string());
    let strides = memref.layout.as_ref().map(StridedLayout::to_string);
    let space = (memref.memory_space != 0).then(|| memref.memory_space.to_string());
    format!("memref<{}>", list([Some(shaped), strides, map, space].into_iter().flatten()))
}

pub(crate) fn type_text(module: &Module, ty: Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar.to_string(),
        Type::Vector(vector) => vector.to_string(),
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
        b'\\' => r"\\".to_owned(),
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A symbol's or an attribute's name, in quotes if it needs them.
pub(super) fn identifier(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$.".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}
