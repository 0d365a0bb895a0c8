//! What is known of an expression. It is worked out once, from the facts of its operands.

use super::expr::{AffineKind, AffineOperator};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Facts {
    /// Divides every value.
    pub divisor: u64,
    /// One more than the last dimension, and the last symbol, that it names.
    pub dims: usize,
    pub symbols: usize,
    /// The nodes of its tree, and of the longest path down.
    pub size: usize,
    pub depth: usize,
    pub is_pure: bool,
}

impl Facts {
    pub fn of(kind: AffineKind) -> Self {
        let leaf = Self { divisor: 1, dims: 0, symbols: 0, size: 1, depth: 1, is_pure: true };
        let (operator, lhs, rhs) = match kind {
            AffineKind::Constant(value) => return Self { divisor: value.unsigned_abs(), ..leaf },
            AffineKind::Dim(at) => return Self { dims: at.saturating_add(1), ..leaf },
            AffineKind::Symbol(at) => return Self { symbols: at.saturating_add(1), ..leaf },
            AffineKind::Binary(operator, lhs, rhs) => (operator, lhs, rhs),
        };
        let (left, right, by) = (lhs.facts(), rhs.facts(), rhs.as_constant());
        let divisor = match (operator, by.map(i64::unsigned_abs)) {
            (AffineOperator::Add | AffineOperator::Mod, _) => gcd(left.divisor, right.divisor),
            (AffineOperator::Mul, _) => {
                left.divisor.checked_mul(right.divisor).unwrap_or(left.divisor.max(right.divisor))
            }
            (_, Some(by @ 1..)) if left.divisor.is_multiple_of(by) => left.divisor / by,
            _ => 1,
        };
        Self {
            divisor,
            dims: left.dims.max(right.dims),
            symbols: left.symbols.max(right.symbols),
            size: left.size.saturating_add(right.size).saturating_add(1),
            depth: left.depth.max(right.depth) + 1,
            is_pure: left.is_pure
                && right.is_pure
                && (operator == AffineOperator::Add || by.is_some()),
        }
    }
}

pub(super) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
