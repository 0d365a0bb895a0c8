use tilery_poly::notation::FunctionList;
use tilery_poly::{Error, Extremum, Function, IBig, Map, UnionMap, UnionSet};

use crate::maps::{pairs, random_map};
use crate::random::*;

fn value(function: &Function, n: i64, i: i64) -> Option<i64> {
    let outputs = function.evaluate(&exact(&[n, i])).unwrap()?;
    Some(i64::try_from(&outputs[0]).unwrap())
}

#[test]
fn arithmetic_agrees_with_evaluation() {
    for_seeds(100, |rng| {
        let ((a, in_a), (b, in_b)) = (random_map(rng, 1, 1), random_map(rng, 1, 1));
        let (f, g) = (a.lexmin_function().unwrap(), b.lexmax_function().unwrap());
        let outputs = |all: &Points, n, i| {
            all.iter().filter(|p| p[..2] == [n, i]).map(|p| p[2]).collect::<Vec<_>>()
        };
        let [sum, least, greatest, composed] =
            [f.add(&g), f.union_min(&g), f.union_max(&g), f.then(&g)].map(Result::unwrap);
        let mixed = f.scale(5).modulo(3).subtract(&g.floor_div(2)).unwrap().coalesce().unwrap();
        for point in grid(2, REACH + 1) {
            let (n, i) = (point[0], point[1]);
            let (x, y) = (outputs(&in_a, n, i).first().copied(), outputs(&in_b, n, i).pop());
            assert_eq!((value(&f, n, i), value(&g, n, i)), (x, y));
            assert_eq!(value(&sum, n, i), x.zip(y).map(|(x, y)| x + y));
            assert_eq!(value(&least, n, i), x.into_iter().chain(y).min());
            assert_eq!(value(&greatest, n, i), x.max(y));
            assert_eq!(value(&composed, n, i), x.and_then(|x| outputs(&in_b, n, x).pop()));
            assert_eq!(
                value(&mixed, n, i),
                x.zip(y).map(|(x, y)| (5 * x).rem_euclid(3) - y.div_euclid(2))
            );
        }
        let least = in_a.iter().map(|point| IBig::from(point[2])).min();
        assert_eq!(f.minimum(0), Ok(least.map_or(Extremum::Empty, Extremum::Finite)));
        assert_eq!(points(&f.domain()), points(&a.domain().unwrap()));
    });
}

#[test]
fn only_single_valued_maps_are_functions() {
    for_seeds(200, |rng| {
        let (map, inside) = random_map(rng, 1, 1);
        let is_function = first_per_prefix(inside.iter(), 2) == inside;
        assert_eq!(map.is_single_valued(), Ok(is_function));
        assert_eq!(map.to_function().err(), (!is_function).then_some(Error::NotAFunction));
        let first = map.lexmin().unwrap().to_function().unwrap();
        let reread: Function = first.to_string().parse().unwrap();
        assert_eq!(pairs(&reread.to_map()), first_per_prefix(inside.iter(), 2));
    });
}

#[test]
fn lists_of_functions_are_read_back() {
    let text = "[n] -> L[{ S[i0] -> [(i0)]; T[] -> [(n)] }, { S[i0] -> [(floor(i0/2))] }]";
    assert_eq!(text.parse::<FunctionList>().unwrap().to_string(), text);
    let restricted: FunctionList = "([{ S[i] -> [i] }] : { S[i] : i > 0 })".parse().unwrap();
    assert_eq!(restricted.to_string(), "[{ S[i0] -> [(i0)] : i0 >= 1 }]");
}

#[test]
fn tuples_that_differ_are_an_error() {
    let (a, b): (Map, Map) =
        ("{ A[i] -> B[i] }".parse().unwrap(), "{ A[i] -> C[i] }".parse().unwrap());
    let message = "the tuples differ: expected `B[i0]`, found `C[i0]`";
    assert_eq!(a.intersect(&b).unwrap_err().to_string(), message);
    let product = "{ A[i] -> [B[i] -> C[i]] }".parse().unwrap();
    assert_eq!(a.range_product(&b).unwrap().is_equal(&product), Ok(true));
}

#[test]
fn objects_can_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(UnionSet, UnionMap, Function, FunctionList, tilery_poly::Point, Error)>();
}
