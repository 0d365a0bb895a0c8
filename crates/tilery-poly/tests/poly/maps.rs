use tilery_poly::{Map, Tuple};

use crate::random::*;

pub fn random_map(rng: &mut Rng, inputs: usize, outputs: usize) -> (Map, Points) {
    let (input, output) = (Tuple::anonymous(inputs), Tuple::anonymous(outputs));
    let pieces = rng.pieces(&variables(inputs, outputs));
    let maps = pieces.iter().map(|piece| Map::new(input.clone(), output.clone(), piece));
    (maps.reduce(|all, map| all.union(&map)).unwrap(), enumerate(&pieces, inputs, outputs))
}

pub fn pairs(map: &Map) -> Points {
    enumerate(&map.pieces().unwrap(), map.input().rank(), map.output().rank())
}

#[test]
fn composition_agrees_with_enumeration() {
    for_seeds(200, |rng| {
        let ((f, in_f), (g, in_g)) = (random_map(rng, 1, 1), random_map(rng, 1, 1));
        let both = in_f.iter().flat_map(|a| in_g.iter().map(move |b| (a, b)));
        let joined = both.filter(|(a, b)| (a[0], a[2]) == (b[0], b[1]));
        let expected: Points = joined.map(|(a, b)| vec![a[0], a[1], b[2]]).collect();
        assert_eq!(pairs(&f.apply_range(&g).unwrap()), expected);
        assert_eq!(pairs(&g.apply_domain(&f.reverse()).unwrap()), expected);
        let image: Points = expected.iter().map(|p| vec![p[0], p[2]]).collect();
        assert_eq!(points(&f.range().unwrap().apply(&g).unwrap()), image);
    });
}

#[test]
fn views_of_a_map_agree_with_enumeration() {
    for_seeds(200, |rng| {
        let (map, inside) = random_map(rng, 1, 1);
        let each = |view: fn(&Point) -> Point| inside.iter().map(view).collect::<Points>();
        assert_eq!(points(&map.domain().unwrap()), each(|p| vec![p[0], p[1]]));
        assert_eq!(pairs(&map.reverse()), each(|p| vec![p[0], p[2], p[1]]));
        let mut deltas = each(|p| vec![p[0], p[2] - p[1]]);
        deltas.retain(|p| p[1].abs() <= REACH + 1);
        assert_eq!(points(&map.deltas().unwrap()), deltas);
        assert_eq!(points(&map.wrap()), inside);
        assert_eq!(pairs(&map.wrap().unwrap().unwrap()), inside);
    });
}

#[test]
fn lexicographic_optima_agree_with_enumeration() {
    for_most_seeds(100, |rng| {
        let (map, inside) = random_map(rng, 1, 2);
        assert_eq!(pairs(&map.lexmin()?), first_per_prefix(inside.iter(), 2));
        assert_eq!(pairs(&map.lexmax()?), first_per_prefix(inside.iter().rev(), 2));
        Ok(())
    });
}

#[test]
fn lex_less_is_the_order_of_tuples() {
    let expected = grid(5, REACH + 1).into_iter().filter(|p| p[1..3] < p[3..]);
    assert_eq!(pairs(&Map::lex_less(Tuple::anonymous(2))), expected.collect());
}
