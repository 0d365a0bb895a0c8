//! Affine expressions, maps and sets. Simplifying and printing never change a value.

use tilery_ir::AffineOperator::{Add, CeilDiv, FloorDiv, Mod, Mul};
use tilery_ir::{AffineExpr, AffineMap, IntegerSet};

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

fn seeds() -> std::ops::Range<u64> {
    let is_long = std::env::var_os("TILERY_LONG_TESTS").is_some_and(|value| value == "1");
    0..if is_long { 500_000 } else { 10_000 }
}

fn expr(text: &str) -> AffineExpr {
    text.parse().unwrap()
}

fn map(text: &str) -> AffineMap {
    text.parse().unwrap()
}

/// As it is built, as it is flattened, and as each is read back from its text.
fn forms(built: AffineExpr) -> [AffineExpr; 4] {
    let flat = built.simplify();
    [built, flat, expr(&built.to_string()), expr(&flat.to_string())]
}

#[test]
fn random_expressions_keep_their_values() {
    for seed in seeds() {
        let (built, values) = random(&mut fastrand::Rng::with_seed(seed), 5);
        for form in forms(built) {
            for (k, value) in values.into_iter().enumerate() {
                let [d0, d1, s0] = point(k);
                let found = form.evaluate(&[d0, d1], &[s0]);
                assert_eq!(found, Some(value), "seed {seed}: {built} as {form} at {:?}", point(k));
                assert!(value.unsigned_abs().is_multiple_of(form.largest_known_divisor()));
            }
        }
    }
}

/// An expression with constants near the ends of `i64`, and its exact value at `d0`.
fn extreme(rng: &mut fastrand::Rng, depth: u32, d0: i64) -> Option<(AffineExpr, i128)> {
    let sizes = [1, 2, 3, 1 << 31, 1 << 32, 1 << 62, i64::MAX - 1, i64::MAX];
    let size = sizes[rng.usize(..sizes.len())];
    let signed = [size, -size, -size - 1][rng.usize(..3)];
    if depth == 0 {
        let leaves = [(AffineExpr::dim(0), d0.into()), (signed.into(), signed.into())];
        return Some(leaves[rng.usize(..2)]);
    }
    let ((lhs, left), by) = (extreme(rng, depth - 1, d0)?, i128::from(size));
    match rng.u8(..6) {
        0 => Some((lhs * signed, left.checked_mul(signed.into())?)),
        1 => Some((lhs % size, left.rem_euclid(by))),
        2 => Some((lhs.floor_div(size), left.div_euclid(by))),
        3 => Some((lhs.ceil_div(size), -left.checked_neg()?.div_euclid(by))),
        _ => extreme(rng, depth - 1, d0)
            .and_then(|(rhs, it)| Some((lhs + rhs, left.checked_add(it)?))),
    }
}

#[test]
fn overflow_never_changes_a_value() {
    let mut compared = 0;
    for seed in seeds() {
        let d0 = seed as i64 % 11 - 5;
        let Some((built, exact)) = extreme(&mut fastrand::Rng::with_seed(seed), 4, d0) else {
            continue;
        };
        for form in forms(built) {
            if let Some(value) = form.evaluate(&[d0], &[]) {
                assert_eq!(i128::from(value), exact, "seed {seed}: {built} as {form} at {d0}");
                compared += 1;
            }
        }
    }
    assert!(compared > 2 * seeds().end, "only {compared} values fit");
}

#[test]
fn cases_that_mlir_has_got_wrong() {
    let cases = [
        ("d0 + ((d0 floordiv 4) * 4 + -1)", 8),
        ("(s0 ceildiv 2 + s0 ceildiv 3) ceildiv s0", 1),
        ("((d1 - (d1 + 2)) floordiv 8) mod 8", 7),
    ];
    for (text, expected) in cases {
        for form in forms(expr(text)) {
            assert_eq!(form.evaluate(&[5, 3], &[6]), Some(expected), "{text} as {form}");
        }
    }
}

#[test]
fn flattening_gathers_like_terms() {
    let cases = [
        ("d0 - (d0 + 1)", "-1"),
        ("d0 mod 4 + d1 + (d0 floordiv 4) * 4", "d0 + d1"),
        ("(d0 + 1) + d1 - 8 * ((d0 + 1) floordiv 8)", "d1 + (d0 + 1) mod 8"),
        ("(d0 floordiv 4) floordiv 8", "d0 floordiv 32"),
        ("(d0 + 3) floordiv 4 - d0 ceildiv 4", "0"),
        ("(d0 * 6 + 3) floordiv 4", "(d0 * 3) ceildiv 2"),
        ("(d0 mod 8) mod 4", "d0 mod 4"),
        ("((d0 + 2) * s0 + d1) floordiv s0", "d0 + d1 floordiv s0 + 2"),
        ("(d0 * s0 + s0) mod s0", "0"),
    ];
    for (text, expected) in cases {
        assert_eq!(expr(text).simplify().to_string(), expected, "{text}");
    }
    let deep = (0..200).fold(AffineExpr::dim(0), |inner, k| (inner * 2 + 1) % (1001 + 2 * k));
    assert_eq!(deep.simplify().evaluate(&[7], &[]), deep.evaluate(&[7], &[]));
}

#[test]
fn expressions_are_uniqued_and_rewritten() {
    let (i, j, n) = (AffineExpr::dim(0), AffineExpr::dim(1), AffineExpr::symbol(0));
    let sum = 2 * i + n;
    assert_eq!((sum, sum.lhs(), sum.rhs()), (expr("d0 * 2 + s0"), Some(i * 2), Some(n)));
    assert_eq!(sum.replace(i * 2, 7 - j), expr("-d1 + s0 + 7"));
    assert_eq!((i + j).shift_dims(1, 2), expr("d0 + d3"));
    assert_eq!(sum.compose(map("(i, j) -> (j + 1)")), expr("(d1 + 1) * 2 + s0"));
    assert!(sum.is_pure_affine() && !(i * n).is_pure_affine() && !(i % n).is_pure_affine());
    assert_eq!((i * 12 + j * 18).largest_known_divisor(), 6);
}

#[test]
fn maps_compose_invert_fold_and_compress() {
    let outer = map("affine_map<(i, j)[n] -> (i + n, j * 2)>");
    let both = outer.compose(map("(k)[m] -> (k - m, k)"));
    assert_eq!(both.to_string(), "(d0)[s0, s1] -> (d0 - s1 + s0, d0 * 2)");
    assert_eq!(outer.fold(&[None, Some(3), Some(1)]), map("(i, j)[n] -> (i + 1, 6)"));
    let sparse = map("(i, j, k)[n, m] -> (k + m, i)");
    let dense = sparse.compress_unused_dims().compress_unused_symbols();
    assert_eq!(dense, map("(i, k)[m] -> (k + m, i)"));
    let turn = AffineMap::permutation(&[2, 0, 1]).unwrap();
    assert_eq!(turn.inverse_permutation(), AffineMap::permutation(&[1, 2, 0]));
    assert_eq!((AffineMap::permutation(&[0, 0]), outer.inverse_permutation()), (None, None));
    assert!(map("(i, j, k) -> (j, k)").is_minor_identity() && !turn.is_identity());
}

#[test]
fn sets_and_subscripts_are_read() {
    let set: IntegerSet = "(i)[n] : (i <= n, i mod 2 == 0, i + 1 >= i)".parse().unwrap();
    assert_eq!(set.simplify().to_string(), "(d0)[s0] : (-d0 + s0 >= 0, d0 mod 2 == 0)");
    let found = [[4, 4], [3, 4], [6, 4]].map(|at| set.contains(&at).unwrap());
    assert_eq!(found, [true, false, false]);
    let text = "[symbol(%n) - %i, %0#1 + %i] : memref";
    let (subscripts, names, length) = AffineMap::parse_subscripts(text).unwrap();
    assert_eq!(subscripts, map("(i, j)[n] -> (n - i, i + j)"));
    assert_eq!(names.into_iter().map(|at| &text[at]).collect::<Vec<_>>(), ["%i", "%0#1", "%n"]);
    assert_eq!(&text[length..], " : memref");
}

#[test]
fn mistakes_are_located() {
    let (nested, long) = ("(".repeat(100_000), "i + n floordiv 2 + ".repeat(100_000));
    let cases = [
        ("(i, j) -> (i * j)".to_owned(), "* j", "at least one of the multiply operands"),
        ("(i, j) -> (i mod j)".to_owned(), "mod", "right operand of mod"),
        ("(i) -> (é)".to_owned(), "é", "expected affine expression"),
        ("(i) -> (k)".to_owned(), "k", "undeclared identifier 'k'"),
        ("(i, i) -> ()".to_owned(), "i)", "redefinition"),
        ("(i) -> (i + )".to_owned(), ")", "missing right operand"),
        ("() -> (9223372036854775808)".to_owned(), "92", "too large"),
        (format!("() -> {nested}"), "(", "more than 512 levels"),
        (format!("(i)[n] -> ({long}1)"), "+", "more than 512 levels"),
    ];
    for (text, place, message) in cases {
        let error = text.parse::<AffineMap>().unwrap_err();
        assert!(
            error.message.contains(message) && text[error.offset..].starts_with(place),
            "{error}"
        );
    }
}
