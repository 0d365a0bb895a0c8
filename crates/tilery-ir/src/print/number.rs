//! The text of one integer or float.

use super::tokens::write_integer;
use crate::Scalar;

/// The most zeros that are written before an exponent is used instead.
const MAX_PADDING: i32 = 3;

/// Enough further digits that rounding them does not carry into those before.
const GUARD_DIGITS: usize = 20;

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
///
/// MLIR first drops the digits that its estimate says it cannot need. That sometimes leaves none to
/// round by, and the text matches only if the same is done here.
fn round(value: f64, count: usize) -> (String, i32) {
    let (digits, exponent) = scientific(value, count + GUARD_DIGITS);
    if digits_kept(value.abs(), exponent, count as i32) <= count as i32
        || digits.as_bytes()[count] < b'5'
    {
        return (digits[..count].to_owned(), exponent);
    }
    let raised = (digits[..count].parse::<u64>().expect("they are digits") + 1).to_string();
    (raised[..count].to_owned(), exponent + i32::from(raised.len() > count))
}

fn scientific(value: f64, count: usize) -> (String, i32) {
    let text = format!("{:.*e}", count - 1, value.abs());
    let (mantissa, exponent) = text.split_once('e').expect("the notation has an exponent");
    (mantissa.replace('.', ""), exponent.parse().expect("an exponent is an integer"))
}

/// How many digits of the exact decimal survive when `count` are wanted. 196/59 is just over the
/// bits in a digit.
fn digits_kept(value: f64, exponent: i32, count: i32) -> i32 {
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() << 12 >> 12);
    let lowest_bit = biased.max(1) - 1075 + (fraction | 1 << 52).trailing_zeros() as i32;
    let decimals = (-lowest_bit).max(0);
    let bits = (value.log2() + f64::from(decimals) * std::f64::consts::LOG2_10).max(0.0) as i32 + 1;
    let spare_bits = (bits - (count * 196 + 58) / 59).max(0);
    exponent + 1 + decimals - spare_bits * 59 / 196
}
