//! Local rewrites made as an expression is built. Each is an identity over the integers.
//!
//! Constants move to the right of sums and products, where they meet and fold. A division is
//! rewritten only when its divisor is a positive constant. The forms are those that MLIR prints.

use super::expr::AffineOperator::{self, Add, CeilDiv, FloorDiv, Mod, Mul};
use super::expr::{AffineExpr, AffineKind};

/// A simpler form of `lhs operator rhs`, if one is known.
pub(super) fn simplify(
    operator: AffineOperator,
    lhs: AffineExpr,
    rhs: AffineExpr,
) -> Option<AffineExpr> {
    let positive_rhs = rhs.as_constant().filter(|&divisor| divisor > 0);
    match (operator, lhs.as_constant(), rhs.as_constant()) {
        (_, Some(lhs), Some(rhs)) => operator.evaluate(lhs, rhs).map(AffineExpr::constant),
        (Add | Mul, ..) if is_out_of_order(lhs, rhs) => {
            Some(AffineExpr::binary(operator, rhs, lhs))
        }
        (Add, _, Some(0)) | (Mul, _, Some(1)) => Some(lhs),
        (Mul, _, Some(0)) => Some(rhs),
        (Add | Mul, _, Some(outer)) => {
            let (rest, inner) = with_constant(lhs, operator)?;
            Some(AffineExpr::binary(operator, rest, operator.evaluate(inner, outer)?.into()))
        }
        (Add, ..) => simplify_sum(lhs, rhs),
        (Mul, ..) => with_constant(lhs, Mul).map(|(rest, factor)| rest * rhs * factor),
        (Mod, ..) => simplify_remainder(lhs, positive_rhs?),
        (FloorDiv | CeilDiv, ..) => simplify_quotient(operator, lhs, positive_rhs?),
    }
}

/// Dimensions come first, then symbols, then constants.
fn is_out_of_order(lhs: AffineExpr, rhs: AffineExpr) -> bool {
    match (lhs.kind(), rhs.kind()) {
        (AffineKind::Constant(_), _) => true,
        (AffineKind::Dim(a), AffineKind::Dim(b))
        | (AffineKind::Symbol(a), AffineKind::Symbol(b)) => a > b,
        _ => lhs.is_symbolic_or_constant() && !rhs.is_symbolic_or_constant(),
    }
}

/// Splits `rest operator constant`.
fn with_constant(expr: AffineExpr, operator: AffineOperator) -> Option<(AffineExpr, i64)> {
    match expr.kind() {
        AffineKind::Binary(found, rest, rhs) if found == operator => {
            // Two constants stay apart only when folding them overflows.
            rest.as_constant().is_none().then_some((rest, rhs.as_constant()?))
        }
        _ => None,
    }
}

fn simplify_sum(lhs: AffineExpr, rhs: AffineExpr) -> Option<AffineExpr> {
    let (left, left_factor) = with_constant(lhs, Mul).unwrap_or((lhs, 1));
    let (right, right_factor) = with_constant(rhs, Mul).unwrap_or((rhs, 1));
    if left == right {
        return Some(left * left_factor.checked_add(right_factor)?);
    }
    if let Some(divisor) = subtracted_multiple(lhs, right, right_factor) {
        return Some(lhs % divisor);
    }
    if let Some((rest, constant)) = with_constant(lhs, Add) {
        return Some(rest + rhs + constant);
    }
    with_constant(rhs, Add).map(|(rest, constant)| lhs + rest + constant)
}

/// The `q` for which `term * factor` is `-(dividend floordiv q) * q`.
fn subtracted_multiple(dividend: AffineExpr, term: AffineExpr, factor: i64) -> Option<AffineExpr> {
    let (quotient, by) = match term.kind() {
        AffineKind::Binary(Mul, quotient, by) if factor == -1 => (quotient, by),
        AffineKind::Binary(FloorDiv, ..) if factor < 0 => (term, factor.checked_neg()?.into()),
        _ => return None,
    };
    (quotient.kind() == AffineKind::Binary(FloorDiv, dividend, by)).then_some(by)
}

fn simplify_remainder(lhs: AffineExpr, divisor: i64) -> Option<AffineExpr> {
    match lhs.kind() {
        _ if lhs.is_multiple_of(divisor) => Some(0.into()),
        AffineKind::Binary(Add, a, b) if a.is_multiple_of(divisor) => Some(b % divisor),
        AffineKind::Binary(Add | Mod, a, b) if b.is_multiple_of(divisor) => Some(a % divisor),
        _ => None,
    }
}

fn simplify_quotient(
    rounding: AffineOperator,
    lhs: AffineExpr,
    divisor: i64,
) -> Option<AffineExpr> {
    let divide = |expr| AffineExpr::binary(rounding, expr, divisor.into());
    match lhs.kind() {
        _ if divisor == 1 => Some(lhs),
        AffineKind::Binary(Add, a, b)
            if rounding == FloorDiv && (a.is_multiple_of(divisor) || b.is_multiple_of(divisor)) =>
        {
            Some(divide(a) + divide(b))
        }
        _ => {
            let (rest, factor) = with_constant(lhs, Mul)?;
            (factor % divisor == 0).then(|| rest * (factor / divisor))
        }
    }
}
