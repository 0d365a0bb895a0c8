//! Simplifying an affine expression never changes its value.

use tilery_ir::AffineExpr;
use tilery_ir::AffineOperator::{Add, CeilDiv, FloorDiv, Mod, Mul};

const POINTS: usize = 64;

/// The values of `d0`, `d1` and `s0`. The symbol is positive, so that it can be a divisor.
fn point(k: usize) -> [i64; 3] {
    let k = k as i64;
    [k - 31, k * 7 % 23 - 11, k % 9 + 1]
}

/// An expression as the simplifier leaves it, and the values that it had as it was written.
fn random(rng: &mut fastrand::Rng, depth: u32) -> (AffineExpr, [i64; POINTS]) {
    let constant = |value| (AffineExpr::constant(value), [value; POINTS]);
    let variables = [AffineExpr::dim(0), AffineExpr::dim(1), AffineExpr::symbol(0)];
    let variable = |which: usize| (variables[which], std::array::from_fn(|k| point(k)[which]));
    if depth == 0 || rng.u8(..8) == 0 {
        return if rng.u8(..3) == 0 { constant(rng.i64(-8..=8)) } else { variable(rng.usize(..3)) };
    }
    let operator = [Add, Add, Mul, Mod, FloorDiv, CeilDiv][rng.usize(..6)];
    let (lhs, left) = random(rng, depth - 1);
    let (rhs, right) = match operator {
        Add => random(rng, depth - 1),
        _ if rng.u8(..6) == 0 => variable(2),
        Mul => constant(rng.i64(-8..=8)),
        _ => constant(rng.i64(1..=8)),
    };
    let value = |k: usize| operator.evaluate(left[k], right[k]).unwrap();
    (AffineExpr::binary(operator, lhs, rhs), std::array::from_fn(value))
}

#[test]
fn random_expressions_keep_their_values() {
    let is_long = std::env::var_os("TILERY_LONG_TESTS").is_some_and(|value| value == "1");
    for seed in 0..if is_long { 500_000 } else { 10_000 } {
        let (expr, values) = random(&mut fastrand::Rng::with_seed(seed), 5);
        for (k, value) in values.into_iter().enumerate() {
            let [d0, d1, s0] = point(k);
            assert_eq!(
                expr.evaluate(&[d0, d1], &[s0]),
                Some(value),
                "seed {seed}: {expr} at {:?}",
                point(k)
            );
        }
    }
}

#[test]
fn cases_that_mlir_has_got_wrong() {
    let (d, s) = (AffineExpr::dim(0), AffineExpr::symbol(0));
    let cases = [
        (d + (d.floor_div(4) * 4 + -1), 8),
        ((s.ceil_div(2) + s.ceil_div(3)).ceil_div(s), 1),
        ((d - (d + 2)).floor_div(8) % 8, 7),
    ];
    for (expr, expected) in cases {
        assert_eq!(expr.evaluate(&[5], &[6]), Some(expected), "{expr}");
    }
}
