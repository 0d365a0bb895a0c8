//! The weights of finite differences, exactly.
//!
//! The weight of the sample at `a[j]` in the derivative of order `d` at zero is that derivative of
//! the Lagrange polynomial that is one at `a[j]` and zero at the other samples:
//!
//! ```text
//! w[j] = d! * (the coefficient of x^d in the product over k != j of (x - a[k]) / (a[j] - a[k]))
//! ```
//!
//! Every float is a fraction, so this is computed without error and rounded once.

use dashu_ratio::Relaxed as Fraction;

const MAX_SAMPLES: usize = 65;
/// Bounds the length of the fractions.
const MAGNITUDES: std::ops::RangeInclusive<f64> = 1e-20..=1e20;

/// The weights of samples at `offsets` in the derivative of `order` at `at`, or why there are none.
pub fn exact_weights(order: i64, offsets: &[f64], at: f64) -> Result<Vec<f64>, &'static str> {
    let order = usize::try_from(order).ok().filter(|&order| order < offsets.len());
    let order =
        order.ok_or("the order must not be negative, and must be below the number of offsets")?;
    if offsets.len() > MAX_SAMPLES {
        return Err("there may be at most 65 offsets");
    }
    if (0..offsets.len()).any(|j| offsets[..j].contains(&offsets[j])) {
        return Err("the offsets must be distinct");
    }
    let at = fraction(at)?;
    let samples = offsets.iter().map(|&offset| Ok(fraction(offset)? - &at));
    let samples = samples.collect::<Result<Vec<_>, _>>()?;
    Ok((0..samples.len()).map(|j| weight(order, &samples, j)).collect())
}

fn fraction(value: f64) -> Result<Fraction, &'static str> {
    let is_moderate = value == 0.0 || MAGNITUDES.contains(&value.abs());
    let exact = Fraction::try_from(value).ok().filter(|_| is_moderate);
    exact.ok_or("an offset must be zero, or from 1e-20 to 1e20 in magnitude")
}

fn weight(order: usize, samples: &[Fraction], j: usize) -> f64 {
    let mut coefficients = vec![Fraction::ZERO; order + 1];
    coefficients[0] = (1..=order).map(Fraction::from).fold(Fraction::ONE, |product, k| product * k);
    let mut divisor = Fraction::ONE;
    for other in samples[..j].iter().chain(&samples[j + 1..]) {
        let mut lower = Fraction::ZERO;
        for coefficient in &mut coefficients {
            let next = lower - &*coefficient * other;
            lower = std::mem::replace(coefficient, next);
        }
        divisor *= &samples[j] - other;
    }
    (&coefficients[order] / divisor).to_f64().value()
}
