use tilery_poly::{Affine, Error, Extremum, Id, Set, Tuple, with_budget};

use crate::random::*;

#[test]
fn boolean_operations_agree_with_enumeration() {
    for_seeds(300, |rng| {
        let ((a, in_a), (b, in_b)) = (random_set(rng, 2), random_set(rng, 2));
        assert_eq!(points(&a), in_a);
        assert_eq!(points(&a.union(&b)), &in_a | &in_b);
        assert_eq!(points(&a.intersect(&b).unwrap()), &in_a & &in_b);
        assert_eq!(points(&a.subtract(&b).unwrap()), &in_a - &in_b);
        assert_eq!(
            points(&a.complement().unwrap()),
            &Points::from_iter(grid(3, REACH + 1)) - &in_a
        );
    });
}

#[test]
fn predicates_agree_with_enumeration() {
    for_seeds(400, |rng| {
        let rank = rng.pick(&[1, 1, 2, 3]);
        let ((a, in_a), (b, in_b)) = (random_set(rng, rank), random_set(rng, rank));
        assert_eq!(a.is_empty(), Ok(in_a.is_empty()));
        assert_eq!(a.is_subset(&b), Ok(in_a.is_subset(&in_b)));
        assert_eq!(a.is_disjoint(&b), Ok(in_a.is_disjoint(&in_b)));
        assert_eq!(a.is_equal(&a.union(&b)), Ok(in_b.is_subset(&in_a)));
    });
}

#[test]
fn simplifications_keep_the_points() {
    for_seeds(300, |rng| {
        let ((a, in_a), (b, in_b)) = (random_set(rng, 2), random_set(rng, 2));
        assert_eq!(points(&a.union(&b).coalesce().unwrap()), &in_a | &in_b);
        assert_eq!(points(&a.union(&b).coalesce_slanted().unwrap()), &in_a | &in_b);
        assert_eq!(&points(&a.gist(&b).unwrap()) & &in_b, &in_a & &in_b);
        let hull = a.simple_hull().unwrap();
        assert!(hull.pieces().unwrap().len() <= 1 && points(&hull).is_superset(&in_a));
        let disjoint = a.make_disjoint().unwrap();
        let sizes = disjoint.pieces().unwrap().into_iter().map(|p| enumerate(&vec![p], 0, 2).len());
        assert_eq!((sizes.sum::<usize>(), points(&disjoint)), (in_a.len(), in_a));
    });
}

#[test]
fn projections_agree_with_enumeration() {
    for_seeds(300, |rng| {
        let (set, inside) = random_set(rng, 3);
        let keep = |kept: &[usize]| -> Points {
            inside.iter().map(|point| kept.iter().map(|&at| point[at]).collect()).collect()
        };
        assert_eq!(points(&set.project_out(1..2).unwrap()), keep(&[0, 1, 3]));
        assert_eq!(points(&set.project_out(0..2).unwrap()), keep(&[0, 3]));
        assert_eq!(points(&set.param_set().unwrap()), keep(&[0]));
        let for_some_n = points(&set.project_out_params(&[Id::new("n")]).unwrap());
        assert_eq!(Points::from_iter(for_some_n.iter().map(|p| p[1..].to_vec())), keep(&[1, 2, 3]));
    });
}

#[test]
fn optima_agree_with_enumeration() {
    for_seeds(300, |rng| {
        let (set, inside) = random_set(rng, 2);
        let objective = rng.affine(&variables(0, 2));
        let values = || inside.iter().map(|p| objective.evaluate(&coordinates(p, 0)).unwrap());
        let extremum = |value: Option<i64>| Ok(value.map_or(Extremum::Empty, Extremum::Finite));
        assert_eq!(set.minimum(&objective), extremum(values().min()));
        assert_eq!(set.maximum(&objective), extremum(values().max()));
        assert_eq!(points(&set.lexmin().unwrap()), first_per_prefix(inside.iter(), 1));
        assert_eq!(points(&set.lexmax().unwrap()), first_per_prefix(inside.iter().rev(), 1));
    });
}

#[test]
fn dense_systems_agree_with_enumeration() {
    for_seeds(500, |rng| {
        let vars = variables(0, 2);
        let mut piece: Vec<_> =
            vars.iter().flat_map(|var| [var.at_least(-REACH), var.at_most(REACH)]).collect();
        for _ in 0..rng.between(1, 3) {
            let start = Affine::constant(rng.between(-20, 20));
            let sum = vars.iter().fold(start, |sum, var| sum + var.clone() * rng.between(-13, 13));
            piece.extend([sum.at_least(0), sum.at_most(rng.between(0, 12))]);
        }
        let is_empty = Set::new(Tuple::anonymous(2), &piece).is_empty();
        assert_eq!(is_empty, Ok(enumerate(&vec![piece], 0, 2).is_empty()));
    });
}

fn parametric_box(rank: usize, margin: i64) -> Set {
    let sides = (0..rank).flat_map(|axis| {
        [out(axis).at_least(margin), out(axis).below(param(&format!("n{axis}")) - margin)]
    });
    Set::new(Tuple::anonymous(rank), &sides.collect::<Vec<_>>())
}

#[test]
fn a_box_and_its_shell_coalesce_cheaply() {
    let (whole, interior) = (parametric_box(4, 0), parametric_box(4, 1));
    with_budget(100_000, || {
        let shell = whole.subtract(&interior).unwrap();
        assert_eq!(shell.pieces().unwrap().len(), 8);
        let rebuilt = shell.union(&interior).coalesce().unwrap();
        assert_eq!(rebuilt.pieces(), whole.pieces());
    });
}

#[test]
fn a_result_remembers_that_it_has_a_point_and_no_needless_constraint() {
    let both = parametric_box(3, 0).intersect(&parametric_box(3, 1)).unwrap();
    assert_eq!(with_budget(0, || both.is_empty()), Ok(false));
    let reduced = both.coalesce().unwrap();
    assert_eq!(with_budget(0, || reduced.coalesce()).unwrap().pieces(), reduced.pieces());
    let beyond = Set::new(Tuple::anonymous(3), &[out(0).at_least(param("n0"))]);
    assert_eq!(reduced.intersect(&beyond).unwrap().is_empty(), Ok(true));
}

#[test]
fn one_piece_coalesces_without_its_needless_constraints() {
    for (text, needed) in [
        ("[n] -> { [i] : n >= 1 and 0 <= i < n }", 2),
        ("[n] -> { [i] : n >= 2 and 0 <= i < n }", 3),
        ("{ [i, j] : 0 <= i <= j <= 9 and j >= 0 and i <= 9 }", 3),
        ("{ [i, j] : 2i = 3j and i >= 0 and j >= 0 }", 2),
    ] {
        let pieces = text.parse::<Set>().unwrap().coalesce().unwrap().pieces().unwrap();
        assert_eq!(pieces[0].len(), needed, "{text}");
    }
}

#[test]
fn gist_drops_what_the_context_says() {
    let (whole, interior) = (parametric_box(3, 0), parametric_box(3, 1));
    assert_eq!(whole.gist(&interior).unwrap().pieces(), Ok(vec![vec![]]));
}

#[test]
fn unbounded_optima_are_reported() {
    let line = parametric_box(1, 0);
    assert_eq!(line.maximum(&out(0)), Ok(Extremum::Unbounded));
    assert_eq!(line.maximum(&(out(0) - param("n0"))), Ok(Extremum::Finite(-1)));
    let ray = Set::new(Tuple::anonymous(1), &[out(0).at_least(0)]);
    assert_eq!(ray.lexmax().unwrap_err(), Error::UnboundedOptimum);
}

#[test]
fn arithmetic_is_exact_past_64_bits() {
    let big = 1 << 40;
    let chain = [out(0).equals(1), out(1).equals(out(0) * big), out(2).equals(out(1) * big)];
    let set = Set::new(Tuple::anonymous(3), &chain);
    assert_eq!(set.maximum(&out(2)), Err(Error::Overflow));
    assert_eq!(set.maximum(&out(2).floor_div(2 * big)), Ok(Extremum::Finite(big / 2)));
}
