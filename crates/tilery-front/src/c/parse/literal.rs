//! The values and types of constants.

use std::ffi::c_char;

use tilery_program::{DType, Scalar};

pub fn literal(text: &str) -> Option<Scalar> {
    if let Some(inside) = text.strip_prefix('\'') {
        let code = character(inside.strip_suffix('\'')?)? as c_char;
        return Some(Scalar::wrapped(DType::I32, code.into()));
    }
    let text = text.to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) if digits.contains('p') => hexadecimal_float(digits),
        Some(digits) => integer(digits, 16),
        None if text.contains(['.', 'e']) => match text.strip_suffix('f') {
            Some(single) => single.parse::<f32>().ok().map(Scalar::from),
            None => text.parse::<f64>().ok().map(Scalar::from),
        },
        None if text.starts_with("0b") => integer(&text[2..], 2),
        None => integer(&text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

fn character(text: &str) -> Option<u8> {
    match text.as_bytes() {
        [plain] => Some(*plain),
        [b'\\', b'x', ..] => u8::from_str_radix(&text[2..], 16).ok(),
        [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&text[1..], 8).ok(),
        [b'\\', letter] => {
            Some(b"abtnvfr".iter().position(|it| it == letter).map_or(*letter, |at| 7 + at as u8))
        }
        _ => None,
    }
}

/// It has the first type that holds it, of those that its suffix and radix allow.
fn integer(text: &str, radix: u32) -> Option<Scalar> {
    let (digits, suffix) = text.split_at(text.trim_end_matches(['u', 'l']).len());
    let value = i128::from_str_radix(digits, radix).ok()?;
    let fits = |dtype: &DType| {
        let is_allowed = match suffix.contains('u') {
            true => dtype.is_unsigned(),
            false => dtype.is_signed() || radix != 10,
        };
        is_allowed
            && (dtype.bytes() == 8 || !suffix.contains('l'))
            && dtype.range().is_some_and(|range| range.contains(&value))
    };
    let dtype = [DType::I32, DType::U32, DType::I64, DType::U64].into_iter().find(fits)?;
    Some(Scalar::wrapped(dtype, value))
}

fn hexadecimal_float(text: &str) -> Option<Scalar> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let power = i32::from(exponent.trim_end_matches('f').parse::<i16>().ok()?);
    let power = power - 4 * fraction.len() as i32;
    // In two steps, since the power alone may be out of range.
    let value = mantissa as f64 * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    Some(Scalar::from(value).cast(if exponent.ends_with('f') { DType::F32 } else { DType::F64 }))
}
