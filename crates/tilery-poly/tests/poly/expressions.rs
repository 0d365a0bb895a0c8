use tilery_poly::ast::{condition, expression};
use tilery_poly::{Id, Set, Tuple};

use crate::random::*;

#[test]
fn divisions_take_their_cheapest_form() {
    let [i, j, k] = ["i", "j", "k"].map(param);
    let table = [
        (vec![i.at_least(0)], i.modulo(4), "i % 4"),
        (vec![i.at_most(0)], i.modulo(4), "3 - (3 - i) % 4"),
        (vec![j.at_least(&i)], (i.clone() * 3 + &j).modulo(4), "(j - i) % 4"),
        (vec![i.at_least(0), j.at_least(0)], (i.clone() * 3 + &j).modulo(4), "(3 * i + j) % 4"),
        (
            vec![i.at_least(-3), j.at_least(-2)],
            (j.clone() * 2 + &i).modulo(8),
            "(i + 2 * j + 8) % 8",
        ),
        (vec![i.at_least(1)], (i.clone() - 1).modulo(2), "1 - i % 2"),
        (vec![i.at_least(-4)], i.floor_div(4) + 3, "(i + 12) / 4"),
        (vec![i.at_least(1)], (i.clone() - 1).floor_div(4), "(i - 1) / 4"),
        (vec![i.modulo(4).equals(0)], i.floor_div(4), "i / 4"),
        (
            vec![j.at_least(&i), k.at_least(0)],
            (i.clone() * 3 + &j + &k).modulo(4),
            "(j + k - i) % 4",
        ),
        (vec![i.at_least(4), i.below(8)], i.modulo(4), "i - 4"),
        (vec![i.at_most(1 << 31)], i.modulo(4), "i - 4 * floord(i, 4)"),
        (vec![], i.floor_div(4), "floord(i, 4)"),
        (vec![], i.modulo(4), "i - 4 * floord(i, 4)"),
        (vec![], j.clone() - i.clone() * 2 - 1, "j - 2 * i - 1"),
    ];
    for (known, value, text) in table {
        assert_eq!(expression(&Set::params(&known), &value).unwrap().to_string(), text);
    }
}

#[test]
fn expressions_have_their_value_throughout_the_context() {
    for_seeds(500, |rng| {
        let mut vars = variables(0, 2);
        let mut pieces = rng.pieces(&vars);
        pieces.iter_mut().for_each(|piece| piece.retain(|_| !rng.one_in(3)));
        for _ in 0..2 {
            let (dividend, divisor) = (rng.linear(&vars), rng.between(2, 5));
            vars.push(if rng.one_in(2) {
                dividend.modulo(divisor)
            } else {
                dividend.floor_div(divisor)
            });
        }
        let value = rng.linear(&vars[3..]) + rng.pick(&vars);
        let expr = expression(&union_of(&Tuple::anonymous(2), &pieces), &value).unwrap();
        for point in enumerate(&pieces, 0, 2) {
            let bindings: Vec<_> =
                ["n", "c0", "c1"].map(Id::new).into_iter().zip(point.clone()).collect();
            let expected = value.evaluate(&coordinates(&point, 0)).unwrap();
            assert_eq!(expr.evaluate(&bindings), Ok(expected), "{value} as {expr} at {point:?}");
        }
    });
}

#[test]
fn a_test_of_divisibility_needs_no_sign() {
    let multiple = Set::params(&[param("i").modulo(4).equals(0)]);
    assert_eq!(condition(&Set::params(&[]), &multiple).unwrap().to_string(), "i % 4 == 0");
}

#[test]
fn conditions_tell_the_points_of_a_set_from_the_rest_of_the_context() {
    for_seeds(200, |rng| {
        let [(context, known), (set, members)] = [random_set(rng, 2), random_set(rng, 2)];
        let test = condition(&context, &set).unwrap();
        for point in known {
            let bindings: Vec<_> =
                ["n", "c0", "c1"].map(Id::new).into_iter().zip(point.clone()).collect();
            let expected = members.contains(&point).into();
            assert_eq!(test.evaluate(&bindings), Ok(expected), "{set} as {test} at {point:?}");
        }
    });
}
