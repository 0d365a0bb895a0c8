//! Comparisons.

use tilery_ir::{FloatPredicate as F, IntPredicate as I};

use super::builtins::{ALL_LANES, CURRENT_ROUNDING, lane_letters, masked};
use super::{Support, for_each_lane, returning};
use crate::c::shape::Shape;
use crate::c::text::call;

#[derive(Clone, Copy)]
pub(in crate::c) enum Predicate {
    Integer(I),
    Float(F),
}

impl Predicate {
    fn keyword(self) -> &'static str {
        match self {
            Self::Integer(predicate) => predicate.keyword(),
            Self::Float(predicate) => predicate.keyword(),
        }
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Self::Integer(I::Ult | I::Ule | I::Ugt | I::Uge))
    }

    /// The test in C's operators. `not` is `!` for scalars and `~` for vectors.
    fn expression(self, a: &str, b: &str, not: char) -> String {
        let negated = |opposite| format!("({not}{})", Self::Float(opposite).expression(a, b, not));
        let operator = match self {
            Self::Integer(I::Eq) | Self::Float(F::Oeq) => "==",
            Self::Integer(I::Ne) | Self::Float(F::Une) => "!=",
            Self::Integer(I::Slt | I::Ult) | Self::Float(F::Olt) => "<",
            Self::Integer(I::Sle | I::Ule) | Self::Float(F::Ole) => "<=",
            Self::Integer(I::Sgt | I::Ugt) | Self::Float(F::Ogt) => ">",
            Self::Integer(I::Sge | I::Uge) | Self::Float(F::Oge) => ">=",
            Self::Float(F::One) => return format!("(({a} < {b}) | ({a} > {b}))"),
            Self::Float(F::Ord) => return format!("(({a} == {a}) & ({b} == {b}))"),
            Self::Float(F::Ueq) => return negated(F::One),
            Self::Float(F::Ult) => return negated(F::Oge),
            Self::Float(F::Ule) => return negated(F::Ogt),
            Self::Float(F::Ugt) => return negated(F::Ole),
            Self::Float(F::Uge) => return negated(F::Olt),
            Self::Float(F::Uno) => return negated(F::Ord),
            Self::Float(F::False) => return format!("(({a} < {b}) & ({a} > {b}))"),
            Self::Float(F::True) => return negated(F::False),
        };
        format!("({a} {operator} {b})")
    }

    /// The immediate operand of `vcmppd` or `vpcmpq`, in the forms that are quiet about NaNs.
    fn immediate(self) -> u8 {
        match self {
            Self::Integer(I::Eq) | Self::Float(F::Oeq) => 0x00,
            Self::Integer(I::Slt | I::Ult) => 0x01,
            Self::Integer(I::Sle | I::Ule) => 0x02,
            Self::Float(F::Uno) => 0x03,
            Self::Integer(I::Ne) | Self::Float(F::Une) => 0x04,
            Self::Integer(I::Sge | I::Uge) => 0x05,
            Self::Integer(I::Sgt | I::Ugt) => 0x06,
            Self::Float(F::Ord) => 0x07,
            Self::Float(F::Ueq) => 0x08,
            Self::Float(F::One) => 0x0c,
            Self::Float(F::Olt) => 0x11,
            Self::Float(F::Ole) => 0x12,
            Self::Float(F::Uge) => 0x15,
            Self::Float(F::Ugt) => 0x16,
            Self::Float(F::Ult) => 0x19,
            Self::Float(F::Ule) => 0x1a,
            Self::Float(F::Oge) => 0x1d,
            Self::Float(F::Ogt) => 0x1e,
            Self::Float(F::False) => 0x0b,
            Self::Float(F::True) => 0x0f,
        }
    }
}

impl Support {
    /// Compares two values of type `shape`.
    pub fn compare(&mut self, predicate: Predicate, shape: Shape, a: &str, b: &str) -> String {
        if let (Predicate::Integer(predicate), true) = (predicate, shape.is_mask()) {
            return self.compare_booleans(predicate, shape, a, b);
        }
        if !shape.is_vector() {
            return self.compare_with_operators(predicate, shape, a, b);
        }
        let name = format!("{}_{shape}", predicate.keyword());
        self.call_helper(&name, shape.mask(), &[(shape, a), (shape, b)], |support| {
            let Some(held) = support.mask_lanes(shape) else {
                return support.compare_into_bits(predicate, shape);
            };
            let lanes = support.compare_with_operators(predicate, shape, "a", "b");
            let lanes = support.cast(shape.as_integers(), &lanes);
            returning(&support.convert(shape.as_integers(), held, &lanes))
        })
    }

    fn compare_with_operators(
        &mut self,
        test: Predicate,
        shape: Shape,
        a: &str,
        b: &str,
    ) -> String {
        let not = if shape.is_vector() { '~' } else { '!' };
        if test.is_unsigned() {
            let unsigned = self.unsigned(shape);
            return test.expression(&format!("({unsigned}){a}"), &format!("({unsigned}){b}"), not);
        }
        test.expression(a, b, not)
    }

    fn compare_into_bits(&mut self, predicate: Predicate, shape: Shape) -> String {
        if let Some(padded) = Self::padded_shape(shape) {
            let [a, b] = ["a", "b"].map(|name| self.pad(shape, padded, name));
            let all = self.number(shape.mask(), 1);
            return format!("return {} & {all};", self.compare(predicate, padded, &a, &b));
        }
        if !self.is_native(shape) {
            let test = self.compare(predicate, shape.lane(), "a[k]", "b[k]");
            let fill = for_each_lane(shape, &format!("r |= (u64){test} << k;"));
            return format!("u64 r = 0;\n{fill}\nreturn r;");
        }
        let sign = if predicate.is_unsigned() { "u" } else { "" };
        let builtin = masked(&format!("{sign}cmp{}", lane_letters(shape)), shape);
        let [a, b] = ["a", "b"].map(|name| self.builtin_operand(shape, name));
        let immediate = predicate.immediate().to_string();
        let mut arguments = vec![&*a, &b, &immediate, ALL_LANES];
        if shape.element.is_float() && shape.bytes() == 64 {
            arguments.push(CURRENT_ROUNDING);
        }
        returning(&call(&builtin, &arguments))
    }

    /// As a signed number, true is -1.
    fn compare_booleans(&mut self, predicate: I, shape: Shape, a: &str, b: &str) -> String {
        let (not_a, not_b) = (self.not(shape, a), self.not(shape, b));
        match predicate {
            I::Eq => format!("({a} ^ {not_b})"),
            I::Ne => format!("({a} ^ {b})"),
            I::Ult | I::Sgt => format!("({not_a} & {b})"),
            I::Ule | I::Sge => format!("({not_a} | {b})"),
            I::Ugt | I::Slt => format!("({a} & {not_b})"),
            I::Uge | I::Sle => format!("({a} | {not_b})"),
        }
    }
}
