//! Conversions between types of lane.

use tilery_ir::{FloatPredicate, Scalar};

use super::{Predicate, Support, returning};
use crate::c::shape::Shape;

impl Support {
    /// Converts a signed integer to any type, or a float to another float.
    pub fn convert_signed(&mut self, from: Shape, to: Shape, value: &str) -> String {
        if from.is_mask() {
            self.boolean_to_number(to, value, -1)
        } else if to.is_mask() {
            let lowest = format!("({value} & {})", self.number(from, 1));
            self.is_nonzero(from, &lowest)
        } else {
            self.convert(from, to, value)
        }
    }

    /// Converts an unsigned integer to a float or to a wider integer.
    pub fn convert_unsigned(&mut self, from: Shape, to: Shape, value: &str) -> String {
        if from.is_mask() {
            return self.boolean_to_number(to, value, 1);
        }
        let unsigned = format!("({}){value}", self.unsigned(from));
        self.convert_lanes(to, &unsigned)
    }

    /// Rounds towards zero. As on x86, NaN and numbers beyond the range of `i64`, or of `i32` for
    /// the narrower types, give that type's minimum; narrower types then take its low bits.
    pub fn float_to_integer(&mut self, from: Shape, to: Shape, value: &str) -> String {
        let wide = if to.element == Scalar::I64 { to } else { to.with_element(Scalar::I32) };
        let name = format!("{from}_to_{wide}");
        let converted = self.call_helper(&name, wide, &[(from, value)], |support| {
            let minimum = support.number(from, i64::MIN >> (64 - wide.element.bits()));
            let (size, limit) = (support.abs_float(from, "a"), format!("(-{minimum})"));
            let fits = support.compare(Predicate::Float(FloatPredicate::Olt), from, &size, &limit);
            let safe = support.select(from, &fits, "a", &minimum);
            returning(&support.convert(from, wide, &safe))
        });
        self.convert_signed(wide, to, &converted)
    }

    /// C's own conversion, for types other than `i1`.
    pub(super) fn convert(&mut self, from: Shape, to: Shape, value: &str) -> String {
        if from == to { value.to_owned() } else { self.convert_lanes(to, value) }
    }

    fn convert_lanes(&mut self, to: Shape, value: &str) -> String {
        if to.is_vector() {
            format!("__builtin_convertvector({value}, {})", self.ty(to))
        } else {
            self.cast(to, value)
        }
    }

    fn boolean_to_number(&mut self, to: Shape, value: &str, if_true: i64) -> String {
        let (yes, no) = (self.number(to, if_true), self.number(to, 0));
        self.select(to, value, &yes, &no)
    }
}
