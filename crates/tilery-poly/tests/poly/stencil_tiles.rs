//! The schedule of a time tile: many shrinking boxes, some pinned to a face, skewed and blocked.

use tilery_poly::ast::generate;
use tilery_poly::schedule::{Band, LoopKind, Member, Schedule, Tree};
use tilery_poly::{Affine, Condition, Dim, Id, Set, Tuple, with_budget};

use crate::plans::{Instance, Statement, count_calls, value_at};
use crate::random::*;

const ARRAYS: i64 = 3;

fn axis_bounds(rng: &mut Rng, axis: usize, array: i64) -> Vec<Condition<Dim>> {
    let (t, cell) = (out(0), out(1 + axis) * (axis as i64 + 1));
    let [low, high] = ["lo", "hi"].map(|end| param(&format!("{end}{axis}")));
    let [start, size] = ["start", "size"].map(|end| param(&format!("{end}{axis}_{array}")));
    let (last, margin) = (cell.clone() + axis as i64, rng.between(0, 2));
    let mut bounds = vec![last.at_least(low + &t + margin), cell.below(high - &t - margin)];
    match rng.between(0, 5) {
        0 => bounds.push(out(1 + axis).equals(0)),
        1 => bounds.extend([last.at_least(size.clone() - 1), cell.below(size)]),
        _ => {
            bounds.extend([last.at_least(margin), last.at_least(start), cell.below(size - margin)])
        }
    }
    bounds
}

/// The statements, the values of the three members for each, and the schedule.
type Tile = (Vec<Statement>, [Vec<Affine<Dim>>; 3], Schedule);

fn time_tile(rng: &mut Rng, statements: i64) -> Tile {
    let (t, depth) = (out(0), param("D"));
    let names: Vec<_> = (0..statements).map(|at| Id::new(&format!("S{at}"))).collect();
    let mut domain = Vec::new();
    for name in &names {
        let array = rng.between(1, ARRAYS);
        let mut bounds = [axis_bounds(rng, 0, array), axis_bounds(rng, 1, array)].concat();
        bounds.extend([t.at_least(0), t.below(&depth)]);
        bounds.extend(rng.pick(&[
            None,
            None,
            None,
            Some(t.equals(0)),
            Some(t.equals(depth.clone() - 1)),
        ]));
        domain.push(Statement { name: name.clone(), rank: 3, pieces: vec![bounds] });
    }
    let member =
        |value: &mut dyn FnMut() -> Affine<Dim>| Vec::from_iter(names.iter().map(|_| value()));
    let (skew, block) = (rng.between(1, 3), rng.between(2, 4));
    let values = [
        member(&mut || out(1) + rng.between(0, 3) + t.clone() * skew),
        member(&mut || (out(2) + rng.between(0, 3) + t.clone() * skew).floor_div(block)),
        member(&mut || t.clone()),
    ];
    let tuples = || names.iter().map(|name| Tuple::named(name.clone(), 3));
    let members = values.clone().map(|own| Member::new(tuples().zip(own), LoopKind::Atomic));
    let body = Tree::sequence(tuples().map(|tuple| (vec![tuple], Tree::Leaf)));
    let mut known = vec![depth.at_least(1)];
    for (axis, array) in (0..2).flat_map(|axis| (1..=ARRAYS).map(move |array| (axis, array))) {
        known.push(param(&format!("size{axis}_{array}")).at_least(1));
        known.push(param(&format!("lo{axis}")).below(param(&format!("hi{axis}"))));
    }
    let schedule = Schedule {
        domain: tuples().zip(&domain).map(|(tuple, own)| union_of(&tuple, &own.pieces)).collect(),
        context: Set::params(&known),
        root: Tree::Band(Band::new(members.into()), Box::new(body)),
    };
    (domain, values, schedule)
}

fn instances_in_order((statements, values, _): &Tile, params: &[(Id, i64)]) -> Vec<Instance> {
    let mut dated = Vec::new();
    for (of, statement) in statements.iter().enumerate() {
        for point in statement.points(params, 7) {
            let date = values.each_ref().map(|own| own[of].evaluate(&value_at(params, &point)));
            dated.push((date, of, point));
        }
    }
    dated.sort();
    dated.into_iter().map(|(_, of, point)| (statements[of].name.clone(), point)).collect()
}

fn random_params(rng: &mut Rng) -> Vec<(Id, i64)> {
    let mut params = vec![(Id::new("D"), rng.between(1, 4))];
    for axis in 0..2 {
        params.push((Id::new(&format!("lo{axis}")), rng.between(-5, 1)));
        params.push((Id::new(&format!("hi{axis}")), rng.between(4, 12)));
        for array in 1..=ARRAYS {
            params.push((Id::new(&format!("start{axis}_{array}")), rng.between(-1, 2)));
            params.push((Id::new(&format!("size{axis}_{array}")), rng.between(1, 7)));
        }
    }
    params
}

#[test]
fn time_tiles_run_in_order_and_are_cheap_to_generate() {
    for_seeds(12, |rng| {
        let statements = rng.pick(&[1, 3, 10, 40]);
        let tile = time_tile(rng, statements);
        let code = with_budget(2_000_000, || generate(&tile.2)).unwrap();
        assert_eq!(count_calls(&code), statements as usize);
        for _ in 0..2 {
            let params = random_params(rng);
            assert_eq!(
                code.trace(&params),
                Ok(instances_in_order(&tile, &params)),
                "{params:?} in\n{code}"
            );
        }
    });
}
