//! Integer operations. All of them wrap, and none traps.

use tilery_ir::IntPredicate;

use super::{Predicate, Support, returning};
use crate::c::shape::Shape;

impl Support {
    pub fn add(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.wrapping("add", if shape.is_mask() { '^' } else { '+' }, shape, [a, b])
    }

    pub fn subtract(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.wrapping("sub", if shape.is_mask() { '^' } else { '-' }, shape, [a, b])
    }

    pub fn multiply(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.wrapping("mul", if shape.is_mask() { '&' } else { '*' }, shape, [a, b])
    }

    pub fn minimum(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("min", IntPredicate::Slt, shape, [a, b])
    }

    pub fn maximum(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("max", IntPredicate::Sgt, shape, [a, b])
    }

    pub fn minimum_unsigned(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("umin", IntPredicate::Ult, shape, [a, b])
    }

    pub fn maximum_unsigned(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("umax", IntPredicate::Ugt, shape, [a, b])
    }

    /// A shift that brings in zeros. In one bit, the only count is zero.
    pub fn shift_unsigned(&mut self, operator: &str, shape: Shape, a: &str, b: &str) -> String {
        if shape.is_mask() {
            return a.to_owned();
        }
        let unsigned = self.unsigned(shape);
        self.cast(shape, &format!("(({unsigned}){a} {operator} ({unsigned}){b})"))
    }

    pub fn abs(&mut self, shape: Shape, value: &str) -> String {
        self.call_lanewise("abs", shape, &[value], |support| {
            let zero = support.number(shape, 0);
            let negated = support.subtract(shape, &zero, "a");
            returning(&support.maximum(shape, "a", &negated))
        })
    }

    /// `bytes` times `size`, or the largest `u64` if that is less. A negative size counts as zero.
    pub fn scale_bytes(&mut self, bytes: &str, size: &str) -> String {
        let arguments = [("u64".to_owned(), "bytes", bytes), ("i64".to_owned(), "size", size)];
        self.call_function(("INLINE u64", "scale_bytes"), &arguments, |_| {
            "return size < 0 ? 0 : __builtin_mul_overflow(bytes, size, &bytes) ? ~0ULL : bytes;"
                .into()
        })
    }

    fn wrapping(&mut self, name: &str, operator: char, shape: Shape, [a, b]: [&str; 2]) -> String {
        if shape.is_mask() {
            return format!("({a} {operator} {b})");
        }
        self.call_macro(&format!("{name}_{shape}"), &[a, b], |support| {
            // C would promote a narrower scalar to `int`, whose overflow is undefined.
            let unsigned = if shape.is_vector() { support.unsigned(shape) } else { "u64".into() };
            support.cast(shape, &format!("(({unsigned})(a) {operator} ({unsigned})(b))"))
        })
    }

    fn extremum(&mut self, name: &str, beats: IntPredicate, shape: Shape, of: [&str; 2]) -> String {
        self.call_lanewise(name, shape, &of, |support| {
            let wins = support.compare(Predicate::Integer(beats), shape, "a", "b");
            returning(&support.select(shape, &wins, "a", "b"))
        })
    }
}
