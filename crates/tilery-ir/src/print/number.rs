//! The text of one integer or float.

use super::tokens::write_integer;
use crate::Scalar;

/// The most zeros that are written before an exponent is used instead.
const MAX_PADDING: i32 = 3;

pub(super) fn element_text(element: Scalar, bits: u64) -> String {
    let mut text = String::new();
    write_element(&mut text, element, bits);
    text
}

pub(super) fn write_element(out: &mut String, element: Scalar, bits: u64) {
    match element {
        Scalar::I1 => out.push_str(if bits == 0 { "false" } else { "true" }),
        Scalar::Unsigned(_) => out.push_str(&bits.to_string()),
        _ if !element.is_float() => write_integer(out, element.sign_extend(bits)),
        _ => out.push_str(&decimal(element, bits).unwrap_or_else(|| format!("0x{bits:X}"))),
    }
}

/// Six digits if they give the same bits back, and otherwise as many as any number of the type
/// needs. A float's text must have a point, so there is none for large whole numbers.
fn decimal(element: Scalar, bits: u64) -> Option<String> {
    let value = Some(element.float_value(bits)).filter(|value| value.is_finite())?;
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let (digits, exponent) = round(value, 6);
    let short = format!("{sign}{}.{}0e{exponent:+03}", &digits[..1], &digits[1..]);
    if element.float_bits(short.parse().ok()?) == bits {
        return Some(short);
    }
    let precision = if element == Scalar::F64 { 17 } else { 9 };
    let (digits, exponent) = round(value, precision as usize);
    let digits = digits.trim_end_matches('0');
    let zeros = exponent + 1 - digits.len() as i32;
    let is_whole = zeros >= 0;
    if exponent < -MAX_PADDING || is_whole && (zeros > MAX_PADDING || exponent >= precision) {
        let fraction = if digits.len() == 1 { "0" } else { &digits[1..] };
        return Some(format!("{sign}{}.{fraction}E{exponent:+}", &digits[..1]));
    }
    let Ok(units) = usize::try_from(exponent) else {
        return Some(format!("{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize)));
    };
    (!is_whole).then(|| format!("{sign}{}.{}", &digits[..=units], &digits[units + 1..]))
}

/// The leading digits of a finite number, and the power of ten of the first.
fn round(value: f64, digits: usize) -> (String, i32) {
    let text = format!("{:.*e}", digits - 1, value.abs());
    let (mantissa, exponent) = text.split_once('e').expect("the notation has an exponent");
    (mantissa.replace('.', ""), exponent.parse().expect("an exponent is an integer"))
}
