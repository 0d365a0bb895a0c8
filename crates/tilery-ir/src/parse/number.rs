//! Numbers and `dense<...>` lists of them. Their type comes after them in the text.

use super::cursor::hex_byte;
use super::{Parsed, Parser, invalid};
use crate::{Literal, Scalar};

#[derive(Clone, Copy)]
enum Spelling {
    Boolean(bool),
    Decimal(i128),
    Hexadecimal(i128),
    Float(f64),
}

#[derive(Clone, Copy)]
pub(super) struct Number {
    offset: usize,
    spelling: Spelling,
}

impl Number {
    /// The type that it has if none follows it.
    pub fn default_type(self) -> Scalar {
        match self.spelling {
            Spelling::Boolean(_) => Scalar::I1,
            Spelling::Decimal(_) | Spelling::Hexadecimal(_) => Scalar::I64,
            Spelling::Float(_) => Scalar::F64,
        }
    }

    pub fn bits(self, ty: Scalar) -> Parsed<u64> {
        let (unsigned_end, signed_end) = (1i128 << ty.bits(), 1i128 << (ty.bits() - 1));
        let range = match ty {
            Scalar::Index | Scalar::Signed(_) => -signed_end..signed_end,
            _ if ty.is_signless() => -signed_end..unsigned_end,
            _ => 0..unsigned_end,
        };
        let message = match self.spelling {
            Spelling::Boolean(value) if ty.bits() == 1 => return Ok(value.into()),
            Spelling::Float(value) if ty.is_float() => return Ok(ty.float_bits(value)),
            Spelling::Boolean(_) | Spelling::Float(_) => format!("this is not a value of {ty}"),
            Spelling::Decimal(value) if ty.is_float() => {
                format!("a value of {ty} needs a point, as in {value}.0")
            }
            Spelling::Decimal(value) | Spelling::Hexadecimal(value) if range.contains(&value) => {
                return Ok(ty.truncate(value as i64));
            }
            Spelling::Decimal(_) | Spelling::Hexadecimal(_) => format!("this does not fit {ty}"),
        };
        invalid(self.offset, message)
    }
}

/// What stands inside `dense<...>`.
pub(super) struct Elements {
    offset: usize,
    content: Content,
}

enum Content {
    /// With no shape, the one number fills every element.
    Numbers(Vec<Number>, Vec<u32>),
    Bytes(Vec<u8>),
}

impl Elements {
    pub fn literal(self, shape: &[u32], element: Scalar) -> Parsed<Literal> {
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
        let mut bits = match self.content {
            Content::Numbers(numbers, _) if numbers.is_empty() && count == 0 => vec![0],
            Content::Numbers(numbers, found) if found.is_empty() || found == shape => {
                numbers.into_iter().map(|number| number.bits(element)).collect::<Parsed<_>>()?
            }
            Content::Numbers(_, found) => {
                let message = format!("the elements have shape {found:?}, and the type {shape:?}");
                return invalid(self.offset, message);
            }
            Content::Bytes(bytes) => match unpack(&bytes, count, element) {
                Some(bits) => bits,
                None => return invalid(self.offset, format!("these are not {count} of {element}")),
            },
        };
        if bits.iter().all(|&each| each == bits[0]) {
            bits.truncate(1);
        }
        Ok(Literal(bits))
    }
}

/// Little-endian elements, or just one. Booleans come eight to a byte.
fn unpack(bytes: &[u8], count: usize, element: Scalar) -> Option<Vec<u64>> {
    if element.bits() == 1 {
        let bit = |position: usize| u64::from(bytes[position / 8] >> (position % 8) & 1);
        return match bytes {
            [0 | 0xff] => Some(vec![bit(0)]),
            _ => (bytes.len() == count.div_ceil(8)).then(|| (0..count).map(bit).collect()),
        };
    }
    let size = element.bits().div_ceil(8) as usize;
    let number = |chunk: &[u8]| chunk.iter().rfold(0, |high, &byte| high << 8 | i64::from(byte));
    let fits = bytes.len() == size || bytes.len() == count.saturating_mul(size);
    fits.then(|| bytes.chunks(size).map(|chunk| element.truncate(number(chunk))).collect())
}

impl Parser<'_> {
    pub(super) fn sees_number(&self) -> bool {
        matches!(self.peek(), b'-' | b'0'..=b'9') || self.sees("true") || self.sees("false")
    }

    pub(super) fn number(&mut self) -> Parsed<Number> {
        let offset = self.at;
        let spelling = match self.peek_word() {
            word @ ("true" | "false") => Spelling::Boolean(self.advance(word.len()) == "true"),
            _ => {
                let sign = if self.eat("-") { -1 } else { 1 };
                match self.digits(sign)? {
                    Spelling::Decimal(0) | Spelling::Hexadecimal(0) if sign < 0 => {
                        return invalid(offset, "an integer zero has no sign");
                    }
                    spelling => spelling,
                }
            }
        };
        Ok(Number { offset, spelling })
    }

    fn digits(&mut self, sign: i8) -> Parsed<Spelling> {
        let digits = |skip| self.span(skip, |byte| byte.is_ascii_digit());
        // Anything too long for this fits no type either.
        let integer = |text, radix| i128::from_str_radix(text, radix).unwrap_or(i128::MAX);
        let whole = digits(0);
        match self.rest()[whole..] {
            _ if whole == 0 => self.expected("a number"),
            [b'x', next, ..] if self.rest().starts_with(b"0x") && next.is_ascii_hexdigit() => {
                let text = self.advance(2 + self.span(2, |byte| byte.is_ascii_hexdigit()));
                Ok(Spelling::Hexadecimal(i128::from(sign) * integer(&text[2..], 16)))
            }
            [b'.', ..] => {
                let mantissa = whole + 1 + digits(whole + 1);
                let exponent = match self.rest()[mantissa..] {
                    [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2 + digits(mantissa + 2),
                    [b'e' | b'E', b'0'..=b'9', ..] => 1 + digits(mantissa + 1),
                    _ => 0,
                };
                let value: f64 = self.advance(mantissa + exponent).parse().expect("it is a float");
                Ok(Spelling::Float(f64::from(sign) * value))
            }
            _ => Ok(Spelling::Decimal(i128::from(sign) * integer(self.advance(whole), 10))),
        }
    }

    pub(super) fn integer(&mut self) -> Parsed<i64> {
        Ok(self.number()?.bits(Scalar::Index)? as i64)
    }

    /// `dense<...>`, without its type.
    pub(super) fn elements(&mut self) -> Parsed<Elements> {
        self.expect_all(&["dense", "<"])?;
        let (offset, mut numbers) = (self.at, Vec::new());
        let content = match self.peek() {
            b'"' => Content::Bytes(self.hexadecimal_string()?),
            b'>' => Content::Numbers(numbers, vec![0]),
            _ => {
                let shape = self.rows(&mut numbers)?;
                Content::Numbers(numbers, shape)
            }
        };
        self.expect(">")?;
        Ok(Elements { offset, content })
    }

    fn hexadecimal_string(&mut self) -> Parsed<Vec<u8>> {
        let (offset, text) = (self.at, self.string()?);
        let digits = text.strip_prefix("0x").map(str::as_bytes);
        match digits.and_then(|digits| digits.chunks(2).map(hex_byte).collect()) {
            Some(bytes) => Ok(bytes),
            None => invalid(offset, "expected `0x` and pairs of hexadecimal digits"),
        }
    }

    /// Adds a number, or nested lists of them, to `numbers`. Gives their shape.
    fn rows(&mut self, numbers: &mut Vec<Number>) -> Parsed<Vec<u32>> {
        if !self.sees("[") {
            numbers.push(self.number()?);
            return Ok(Vec::new());
        }
        let mut inner = None;
        let row = |this: &mut Self| {
            let (offset, shape) = (this.at, this.rows(numbers)?);
            if *inner.get_or_insert_with(|| shape.clone()) != shape {
                return invalid(offset, "this row's shape is not that of the first");
            }
            Ok(())
        };
        let count = self.nested(|this| this.list("[", "]", row))?.len();
        Ok([vec![count as u32], inner.unwrap_or_default()].concat())
    }
}
