//! Integers of any size that cost a checked machine operation while they fit in 64 bits.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::str::FromStr;

use dashu_int::IBig;
use dashu_int::ops::Gcd;

use crate::budget::charge;
use crate::{Error, Result};

/// `Big` never holds a value that fits `Small`, so derived equality is equality of values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Int {
    Small(i64),
    Big(Box<IBig>),
}

use Int::{Big, Small};

impl Int {
    pub const ZERO: Self = Small(0);
    pub const ONE: Self = Small(1);
    pub const MINUS_ONE: Self = Small(-1);

    pub fn to_i64(&self) -> Result<i64> {
        self.small().ok_or(Error::Overflow)
    }

    #[inline]
    pub fn small(&self) -> Option<i64> {
        if let Small(value) = self { Some(*value) } else { None }
    }

    /// The value as a number of repetitions, saturating.
    pub fn to_count(&self) -> usize {
        match self {
            _ if self.is_negative() => 0,
            Small(value) => usize::try_from(*value).unwrap_or(usize::MAX),
            Big(_) => usize::MAX,
        }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0))
    }

    #[inline]
    pub fn is_unit(&self) -> bool {
        matches!(self, Small(1 | -1))
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        match self {
            Small(value) => *value < 0,
            Big(value) => **value < IBig::ZERO,
        }
    }

    #[inline]
    pub fn is_positive(&self) -> bool {
        !self.is_negative() && !self.is_zero()
    }

    #[inline]
    pub fn negated_if(&self, negate: bool) -> Self {
        if negate { -self } else { self.clone() }
    }

    #[inline]
    pub fn abs(&self) -> Self {
        self.negated_if(self.is_negative())
    }

    /// Compares two numbers after negating those that `flips` says to.
    #[inline(always)]
    pub fn compare_flipped(&self, other: &Self, flips: [bool; 2]) -> Ordering {
        let wide = |value: i64, flip: bool| if flip { -i128::from(value) } else { value.into() };
        match (self, other) {
            (Small(a), Small(b)) => wide(*a, flips[0]).cmp(&wide(*b, flips[1])),
            _ => self.negated_if(flips[0]).compare_big(&other.negated_if(flips[1])),
        }
    }

    /// The floor of the quotient by a positive divisor.
    #[inline]
    pub fn floor_div(&self, divisor: &Self) -> Self {
        debug_assert!(divisor.is_positive());
        if divisor.is_unit() {
            return self.clone();
        }
        self.binary(divisor, i64::checked_div_euclid, |a, b| {
            if a < IBig::ZERO { (a + 1) / b - 1 } else { a / b }
        })
    }

    #[inline]
    pub fn ceil_div(&self, divisor: &Self) -> Self {
        -(-self).floor_div(divisor)
    }

    /// The quotient by a positive divisor that leaves a remainder in `(-divisor/2, divisor/2]`.
    pub fn round_div(&self, divisor: &Self) -> Self {
        (self + (divisor - 1).floor_div(&Small(2))).floor_div(divisor)
    }

    /// The remainder in `0..divisor`.
    #[inline]
    pub fn modulo(&self, divisor: &Self) -> Self {
        self.binary(divisor, i64::checked_rem_euclid, |a, b| (a % &b + &b) % b)
    }

    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        self.modulo(divisor).is_zero()
    }

    /// Adds `a * b`.
    #[inline]
    pub fn add_product(&mut self, a: &Self, b: &Self) {
        if let (Small(sum), Small(a), Small(b)) = (&mut *self, a, b)
            && let Some(result) = a.checked_mul(*b).and_then(|product| sum.checked_add(product))
        {
            *sum = result;
        } else {
            *self = a.widened(b, |a, b| a * b).widened(self, |a, b| a + b);
        }
    }

    pub fn gcd(&self, other: &Self) -> Self {
        let small = |a: i64, b: i64| {
            let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
            while b != 0 {
                (a, b) = (b, a % b);
            }
            i64::try_from(a).ok()
        };
        self.binary(other, small, |a, b| a.gcd(b).into())
    }

    /// The least common multiple of two positive numbers.
    #[inline]
    pub fn lcm(self, other: &Self) -> Self {
        if other.is_unit() { self } else { other.floor_div(&self.gcd(other)) * self }
    }

    /// The `x` in `0..modulus` with `self * x = 1` modulo `modulus`. The two must be coprime.
    pub fn inverse_modulo(&self, modulus: &Self) -> Self {
        let (mut a, mut b) = ((modulus.clone(), Self::ZERO), (self.modulo(modulus), Self::ONE));
        while !b.0.is_zero() {
            let quotient = a.0.floor_div(&b.0);
            let next = (&a.0 - &quotient * &b.0, &a.1 - &quotient * &b.1);
            (a, b) = (b, next);
        }
        a.1.modulo(modulus)
    }

    /// The non-negative greatest common divisor: zero if there are no values.
    #[inline]
    pub fn gcd_of<'a>(values: impl Iterator<Item = &'a Self>) -> Self {
        let mut common = Self::ZERO;
        for value in values.filter(|value| !value.is_zero()) {
            common = if value.is_unit() { Self::ONE } else { value.gcd(&common) };
            if common.is_unit() {
                break;
            }
        }
        common
    }

    #[inline]
    fn binary(
        &self,
        other: &Self,
        small: fn(i64, i64) -> Option<i64>,
        big: fn(IBig, IBig) -> IBig,
    ) -> Self {
        if let (Small(a), Small(b)) = (self, other)
            && let Some(result) = small(*a, *b)
        {
            return Small(result);
        }
        self.widened(other, big)
    }

    #[cold]
    fn widened(&self, other: &Self, operation: fn(IBig, IBig) -> IBig) -> Self {
        let (a, b) = (self.to_big(), other.to_big());
        let [a_words, b_words] = [&a, &b].map(|number| number.as_sign_words().1.len());
        charge(2 + a_words + b_words + a_words.saturating_mul(b_words) / 16);
        operation(a, b).into()
    }

    #[cold]
    fn compare_big(&self, other: &Self) -> Ordering {
        self.to_big().cmp(&other.to_big())
    }

    pub fn to_big(&self) -> IBig {
        match self {
            Small(value) => IBig::from(*value),
            Big(value) => (**value).clone(),
        }
    }
}

impl From<i64> for Int {
    fn from(value: i64) -> Self {
        Small(value)
    }
}

impl From<IBig> for Int {
    fn from(value: IBig) -> Self {
        i64::try_from(&value).map_or_else(|_| Big(Box::new(value)), Small)
    }
}

impl FromStr for Int {
    type Err = <IBig as FromStr>::Err;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        digits.parse::<IBig>().map(Self::from)
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.compare_big(other),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_big().fmt(f)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $checked:ident) => {
        operator!($trait, $method, $checked, Int);
        operator!($trait, $method, $checked, &Int);
    };
    ($trait:ident, $method:ident, $checked:ident, $left:ty) => {
        impl $trait<&Int> for $left {
            type Output = Int;

            #[inline]
            fn $method(self, other: &Int) -> Int {
                self.binary(other, i64::$checked, <IBig as $trait>::$method)
            }
        }

        impl<R: Into<Int>> $trait<R> for $left {
            type Output = Int;

            #[inline]
            fn $method(self, other: R) -> Int {
                self.$method(&other.into())
            }
        }
    };
}

operator!(Add, add, checked_add);
operator!(Sub, sub, checked_sub);
operator!(Mul, mul, checked_mul);

impl Neg for &Int {
    type Output = Int;

    #[inline]
    fn neg(self) -> Int {
        Int::ZERO - self
    }
}

impl Neg for Int {
    type Output = Int;

    #[inline]
    fn neg(self) -> Int {
        -&self
    }
}
