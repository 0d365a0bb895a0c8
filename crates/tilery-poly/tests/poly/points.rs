use tilery_poly::{Affine, Error, IBig, Set, least_solution};

use crate::random::*;

#[test]
fn points_agree_with_enumeration() {
    for_seeds(200, |rng| {
        let (set, inside) = random_set(rng, 2);
        assert_eq!(set.points(), Ok(inside.iter().map(|point| exact(point)).collect()));
        assert_eq!(set.count(), Ok(inside.len().into()));
        let sample = set.sample().unwrap();
        assert_eq!(sample.is_some(), !inside.is_empty());
        assert!(sample.is_none_or(|sample| inside.iter().any(|point| exact(point) == sample)));
    });
}

#[test]
fn unbounded_sets_have_samples_but_no_list() {
    let thin: Set = "{ [i, j] : 1000003i - 999983j = 1 and i < -5 }".parse().unwrap();
    assert_eq!(thin.contains(&thin.sample().unwrap().unwrap()), Ok(true));
    assert_eq!(thin.points(), Err(Error::Infinite));
    let long: Set = "{ [0:2, 1:2^70] }".parse().unwrap();
    assert_eq!(long.count(), Ok(IBig::from(3) << 70));
}

#[test]
fn the_affine_hull_has_the_dimension_of_the_points() {
    for_seeds(200, |rng| {
        let start = [0; 3].map(|_| rng.between(-1, 1));
        let steps: Vec<_> =
            (0..rng.between(0, 2)).map(|_| [0; 3].map(|_| rng.between(-1, 1))).collect();
        let corners = [[0; 3]].iter().chain(&steps).map(|step| {
            let [n, i, j] = [0, 1, 2].map(|axis| start[axis] + step[axis]);
            format!("[{i}, {j}] : n = {n};")
        });
        let set: Set = format!("[n] -> {{ {} }}", corners.collect::<String>()).parse().unwrap();
        let is_spanned = |point: &Point| {
            let offset = [0, 1, 2].map(|axis| point[axis] - start[axis]);
            rank([&steps[..], &[offset]].concat()) == rank(steps.clone())
        };
        let expected = grid(3, REACH + 1).into_iter().filter(is_spanned);
        assert_eq!(points(&set.affine_hull().unwrap()), expected.collect());
    });
}

fn rank(mut rows: Vec<[i64; 3]>) -> usize {
    let pivots = (0..3).filter(|&axis| {
        let Some(&pivot) = rows.iter().find(|row| row[axis] != 0) else { return false };
        for row in &mut rows {
            *row = [0, 1, 2].map(|at| row[at] * pivot[axis] - pivot[at] * row[axis]);
        }
        true
    });
    pivots.count()
}

#[test]
fn least_solutions_agree_with_enumeration() {
    for_seeds(300, |rng| {
        let vars = [0, 1, 2].map(Affine::var);
        let mut conditions: Vec<_> = vars.iter().map(|var| var.at_most(4)).collect();
        for _ in 0..rng.between(1, 3) {
            let start = Affine::constant(rng.between(-12, 6));
            let sum = vars.iter().fold(start, |sum, var| sum + var.clone() * rng.between(-5, 7));
            let sum = if rng.one_in(8) { sum.modulo(5) - 2 } else { sum };
            conditions.push(if rng.one_in(4) { sum.equals(0) } else { sum.at_least(0) });
        }
        let mut natural = grid(3, 4).into_iter().filter(|point| point.iter().all(|&x| x >= 0));
        let least = natural
            .find(|point| conditions.iter().all(|it| it.holds(&|&at| point[at]) == Some(true)));
        assert_eq!(least_solution(3, &conditions), Ok(least));
    });
}

/// A scheduler's problem: coefficients for many statements, tied in pairs by dependences.
#[test]
fn a_large_program_is_solved() {
    for_seeds(3, |rng| {
        let (count, x) = (150, Affine::var);
        let planted: Vec<_> = (0..count).map(|_| rng.between(0, 3)).collect();
        let mut conditions = Vec::new();
        for _ in 0..600 {
            let first = rng.between(1, count as i64 - 12);
            let sum = (0..4).fold(Affine::constant(0), |sum, _| {
                sum + x((first + rng.between(0, 11)) as usize)
                    * rng.pick(&[1, 1, 1, -1, -1, -1, 2, -2])
            });
            let value = sum.evaluate(&|&at| planted[at]).unwrap();
            conditions.extend([sum.at_least(value - rng.between(0, 3)), sum.at_most(x(0) + value)]);
        }
        let least = least_solution(count, &conditions).unwrap().unwrap();
        assert!(conditions.iter().all(|it| it.holds(&|&at| least[at]) == Some(true)));
        assert!(least <= planted && least[0] == 0);
    });
}
