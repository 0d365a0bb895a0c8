//! Random operations with coefficients past 2^64, against brute force in 128 bits.

use tilery_poly::{IBig, Map, Result, Set};

use crate::random::*;

const NAMES: [&str; 3] = ["n", "i", "j"];

/// Coefficients for `n`, `i` and `j`, and then a constant.
struct Sum([i128; 4]);

impl Sum {
    /// Near multiples of one huge number, so that the low digits decide some points.
    fn random(rng: &mut Rng, scale: i128) -> Self {
        Self(
            [0; 4].map(|_| scale * i128::from(rng.between(-3, 3)) + i128::from(rng.between(-2, 2))),
        )
    }

    fn at(&self, point: &[i64]) -> i128 {
        point.iter().zip(self.0).map(|(&x, factor)| i128::from(x) * factor).sum::<i128>()
            + self.0[3]
    }

    fn text(&self) -> String {
        let terms = NAMES.iter().zip(self.0).map(|(name, factor)| format!("({factor})*{name} + "));
        format!("{}({})", terms.collect::<String>(), self.0[3])
    }
}

/// A condition, and the points of the box at which it holds.
fn condition(rng: &mut Rng) -> (String, Points) {
    let scale = (1 << 64) + i128::from(rng.between(0, 1 << 60)) * 64;
    let (sum, other) = (Sum::random(rng, scale), Sum::random(rng, 0));
    let (text, divisor) = (sum.text(), 2 * scale + 1);
    let (text, holds): (_, &dyn Fn(&Point) -> bool) = match rng.between(0, 5) {
        0 => (format!("({text}) mod {divisor} < {scale}"), &|p| {
            sum.at(p).rem_euclid(divisor) < scale
        }),
        1 => (format!("({text}) // {divisor} = {}", other.text()), &|p| {
            sum.at(p).div_euclid(divisor) == other.at(p)
        }),
        2 => (format!("0 <= {text} <= {scale}"), &|p| (0..=scale).contains(&sum.at(p))),
        _ => (format!("{text} >= 0"), &|p| sum.at(p) >= 0),
    };
    (text, grid(3, REACH).into_iter().filter(holds).collect())
}

fn random_huge_set(rng: &mut Rng) -> Result<(Set, Points)> {
    let [(a, in_a), (b, in_b)] = [0; 2].map(|_| condition(rng));
    let (word, inside) = if rng.one_in(3) { ("or", &in_a | &in_b) } else { ("and", &in_a & &in_b) };
    let text = format!("[n] -> {{ [i, j] : -{REACH} <= n, i, j <= {REACH} and ({a} {word} {b}) }}");
    Ok((text.parse()?, inside))
}

fn members(set: &Set) -> Points {
    let is_member = |point: &Point| set.contains(&exact(point)).unwrap();
    grid(1 + set.rank(), REACH + 1).into_iter().filter(is_member).collect()
}

#[test]
fn set_operations_agree_with_enumeration() {
    for_most_seeds(60, |rng| {
        let ((a, in_a), (b, in_b)) = (random_huge_set(rng)?, random_huge_set(rng)?);
        assert_eq!(members(&a.intersect(&b)?), &in_a & &in_b);
        assert_eq!(members(&a.subtract(&b)?), &in_a - &in_b);
        assert_eq!(members(&a.union(&b).coalesce_slanted()?), &in_a | &in_b);
        assert_eq!(&members(&a.gist(&b)?) & &in_b, &in_a & &in_b);
        assert_eq!((a.is_empty()?, a.is_subset(&b)?), (in_a.is_empty(), in_a.is_subset(&in_b)));
        assert!(members(&a.affine_hull()?).is_superset(&in_a));
        assert_eq!(a.count()?, IBig::from(in_a.len()));
        Ok(())
    });
}

#[test]
fn projections_and_optima_agree_with_enumeration() {
    for_most_seeds(60, |rng| {
        let (set, inside) = random_huge_set(rng)?;
        let keep = |kept: usize| inside.iter().map(|point| point[..kept].to_vec()).collect();
        assert_eq!(members(&set.project_out(1..2)?), keep(2));
        assert_eq!(members(&set.param_set()?), keep(1));
        assert_eq!(members(&set.lexmin()?), first_per_prefix(inside.iter(), 1));
        let map: Map = set
            .with_tuple("{ [[i] -> [j]] }".parse::<Set>()?.tuple().unwrap().clone())
            .unwrap()
            .unwrap();
        assert_eq!(members(&map.lexmax()?.wrap()), first_per_prefix(inside.iter().rev(), 2));
        Ok(())
    });
}
