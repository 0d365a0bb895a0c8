//! Integer operations. All of them wrap, and none traps.

use tilery_ir::IntPredicate;

use super::{Predicate, Support, lane_by_lane, returning};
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

    /// Rounds towards zero.
    pub fn divide(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.division("div", shape, [a, b], "b == -1 ? (i64)-(u64)a : a / b")
    }

    pub fn remainder(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.division("rem", shape, [a, b], "b == -1 ? 0 : a % b")
    }

    pub fn floor_divide(&mut self, shape: Shape, a: &str, b: &str) -> String {
        let quotient = "b == -1 ? (i64)-(u64)a : a / b - (a % b != 0 && (a ^ b) < 0)";
        self.division("floordiv", shape, [a, b], quotient)
    }

    /// For a positive `b`.
    pub fn ceil_divide(&mut self, a: &str, b: &str) -> String {
        self.division("ceildiv", Shape::INDEX, [a, b], "b < 0 ? 0 : a / b + (a % b > 0)")
    }

    /// For a positive `b`. The result is never negative.
    pub fn modulo(&mut self, a: &str, b: &str) -> String {
        self.division("mod", Shape::INDEX, [a, b], "b < 0 ? 0 : a % b + (a % b < 0 ? b : 0)")
    }

    pub fn minimum(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("min", IntPredicate::Slt, shape, [a, b])
    }

    pub fn maximum(&mut self, shape: Shape, a: &str, b: &str) -> String {
        self.extremum("max", IntPredicate::Sgt, shape, [a, b])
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

    /// Division by zero gives zero: lanes that are masked off hold zeros, and are divided too.
    fn division(&mut self, name: &str, shape: Shape, operands: [&str; 2], result: &str) -> String {
        self.call_lanewise(name, shape, &operands, |support| {
            if shape.is_mask() {
                // The only divisor is -1, which in one bit changes nothing and leaves nothing.
                returning(if name == "rem" { "a ^ a" } else { "a & b" })
            } else if shape.is_vector() {
                lane_by_lane(shape, &support.division(name, shape.lane(), ["a[k]", "b[k]"], result))
            } else {
                format!("return b == 0 ? 0 : {result};")
            }
        })
    }

    fn extremum(&mut self, name: &str, beats: IntPredicate, shape: Shape, of: [&str; 2]) -> String {
        self.call_lanewise(name, shape, &of, |support| {
            let wins = support.compare(Predicate::Integer(beats), shape, "a", "b");
            returning(&support.select(shape, &wins, "a", "b"))
        })
    }
}
