//! Integer constant folding and identities. Floating-point arithmetic is never rewritten.

use super::Builder;
use crate::ops::OpKind::{
    self, AddI, AndI, DivSI, FloorDivSI, MaxSI, MinSI, MulI, OrI, RemSI, SubI, XOrI,
};
use crate::{AffineKind, AffineMap, AffineOperator, Value};

impl Builder {
    /// Something simpler that equals the integer operation `lhs kind rhs`.
    pub(super) fn fold_integers(&mut self, kind: OpKind, lhs: Value, rhs: Value) -> Option<Value> {
        let ty = self.type_of(lhs);
        if ty != self.type_of(rhs) || ty.element()?.is_float() {
            return None;
        }
        match (kind, self.as_int(lhs), self.as_int(rhs)) {
            (_, Some(a), Some(b)) => Some(self.int(ty, evaluate(kind, a, b)?)),
            (AddI | OrI | XOrI, _, Some(0)) | (MulI | DivSI | FloorDivSI, _, Some(1)) => Some(lhs),
            (AndI, _, Some(-1)) => Some(lhs),
            (MulI | AndI, _, Some(0)) | (OrI, _, Some(-1)) => Some(rhs),
            (RemSI, _, Some(1)) => Some(self.int(ty, 0)),
            (SubI, _, Some(b)) => Some(self.add_const(lhs, b.wrapping_neg())),
            (AddI, _, Some(b)) => {
                let (base, a) = self.facts[lhs].sum?;
                Some(self.add_const(base, a.wrapping_add(b)))
            }
            (SubI, ..) => Some(self.int(ty, self.constant_difference(lhs, rhs)?)),
            (XOrI, ..) if lhs == rhs => Some(self.int(ty, 0)),
            (AndI | OrI | MinSI | MaxSI, ..) if lhs == rhs => Some(lhs),
            _ => None,
        }
    }

    fn constant_difference(&self, lhs: Value, rhs: Value) -> Option<i64> {
        let split = |value| self.facts[value].sum.unwrap_or((value, 0));
        let ((left, a), (right, b)) = (split(lhs), split(rhs));
        (left == right).then(|| a.wrapping_sub(b))
    }

    /// The order that lets commuted operations match, with any constant on the right.
    pub(super) fn canonical_order(&self, kind: OpKind, lhs: Value, rhs: Value) -> (Value, Value) {
        let rank = |value| (self.as_int(value).is_some(), value);
        let commutes = matches!(kind, AddI | MulI | AndI | OrI | XOrI | MinSI | MaxSI);
        if commutes && rank(lhs) > rank(rhs) { (rhs, lhs) } else { (lhs, rhs) }
    }
}

/// `None` where the operation is undefined.
fn evaluate(kind: OpKind, a: i64, b: i64) -> Option<i64> {
    match kind {
        AddI => Some(a.wrapping_add(b)),
        SubI => Some(a.wrapping_sub(b)),
        MulI => Some(a.wrapping_mul(b)),
        DivSI => a.checked_div(b),
        RemSI => a.checked_rem(b),
        FloorDivSI => Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0))),
        MinSI => Some(a.min(b)),
        MaxSI => Some(a.max(b)),
        AndI => Some(a & b),
        OrI => Some(a | b),
        XOrI => Some(a ^ b),
        _ => None,
    }
}

/// Whether `map` divides by anything other than a positive constant.
pub(super) fn has_unknown_divisor(map: AffineMap) -> bool {
    let mut found = false;
    for result in map.results() {
        result.walk(&mut |expr| {
            if let AffineKind::Binary(operator, _, rhs) = expr.kind() {
                let divides = !matches!(operator, AffineOperator::Add | AffineOperator::Mul);
                found |= divides && rhs.as_constant().is_none_or(|divisor| divisor <= 0);
            }
        });
    }
    found
}
