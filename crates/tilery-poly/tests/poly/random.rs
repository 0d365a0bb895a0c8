//! Seeded random sets, and the brute force that they are checked against.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tilery_poly::{Affine, Condition, Dim, Error, Id, Result, Set, Tuple};

pub type Point = Vec<i64>;
pub type Points = BTreeSet<Point>;
pub type Pieces = Vec<Vec<Condition<Dim>>>;

/// Every random set lies within this distance of the origin, and so does its parameter.
pub const REACH: i64 = 3;

/// Runs `test` once per seed. `TILERY_LONG_TESTS=1` runs fifty times as many, and `TILERY_SEED`
/// only the one named.
pub fn for_seeds(count: u64, test: impl Fn(&mut Rng)) {
    let is_long = std::env::var("TILERY_LONG_TESTS").is_ok_and(|value| value == "1");
    let only = std::env::var("TILERY_SEED").ok().map(|seed| seed.parse().expect("a number"));
    for seed in only.map_or(0..count * if is_long { 50 } else { 1 }, |seed| seed..seed + 1) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(&mut Rng(seed)))) {
            eprintln!("repeat this case with TILERY_SEED={seed}");
            resume_unwind(panic);
        }
    }
}

/// As [`for_seeds`], for operations that can blow up: one case in a hundred may spend its budget.
pub fn for_most_seeds(count: u64, test: impl Fn(&mut Rng) -> Result<()>) {
    let (cases, abandoned) = (Cell::new(0), Cell::new(0));
    for_seeds(count, |rng| {
        cases.update(|cases| cases + 1);
        if let Err(error) = test(rng) {
            assert_eq!(error, Error::BudgetSpent);
            abandoned.update(|abandoned| abandoned + 1);
        }
    });
    let (cases, abandoned) = (cases.get(), abandoned.get());
    eprintln!("{abandoned} of {cases} cases spent their budget");
    assert!(100 * abandoned <= cases);
}

/// Steele, Lea and Flood's SplitMix64.
pub struct Rng(u64);

impl Rng {
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + ((mixed ^ (mixed >> 31)) % (high - low + 1) as u64) as i64
    }

    pub fn one_in(&mut self, cases: i64) -> bool {
        self.between(1, cases) == 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() as i64 - 1) as usize].clone()
    }

    pub fn linear(&mut self, vars: &[Affine<Dim>]) -> Affine<Dim> {
        let constant = Affine::constant(self.between(-3, 3));
        let factors = [0, 0, 0, 0, 1, 1, 1, -1, -1, -1, 2, -2, 3, -3];
        vars.iter().fold(constant, |sum, var| sum + var.clone() * self.pick(&factors))
    }

    pub fn affine(&mut self, vars: &[Affine<Dim>]) -> Affine<Dim> {
        match self.between(0, 9) {
            0 => self.linear(vars).modulo(self.between(2, 4)) - self.between(0, 1),
            1 => self.linear(vars).floor_div(self.between(2, 4)) + self.linear(vars),
            _ => self.linear(vars),
        }
    }

    /// One to three pieces, in each of which every variable is within [`REACH`].
    pub fn pieces(&mut self, vars: &[Affine<Dim>]) -> Pieces {
        (0..self.pick(&[1, 1, 2, 2, 3])).map(|_| self.piece(vars)).collect()
    }

    fn piece(&mut self, vars: &[Affine<Dim>]) -> Vec<Condition<Dim>> {
        let mut piece = Vec::new();
        for var in vars {
            piece.push(var.at_least(self.between(-REACH, 0)));
            piece.push(var.at_most(self.between(0, REACH)));
        }
        for _ in 0..self.between(0, 2) {
            let affine = self.affine(vars);
            piece.push(if self.one_in(5) { affine.equals(0) } else { affine.at_least(0) });
        }
        piece
    }
}

pub fn param(name: &str) -> Affine<Dim> {
    Affine::var(Dim::Param(Id::new(name)))
}

pub fn out(position: usize) -> Affine<Dim> {
    Affine::var(Dim::Out(position))
}

/// The parameter `n`, the inputs and the outputs: the coordinates of a [`Point`], in order.
pub fn variables(inputs: usize, outputs: usize) -> Vec<Affine<Dim>> {
    let inputs = (0..inputs).map(|position| Affine::var(Dim::In(position)));
    [param("n")].into_iter().chain(inputs).chain((0..outputs).map(out)).collect()
}

pub fn union_of(tuple: &Tuple, pieces: &Pieces) -> Set {
    let sets = pieces.iter().map(|piece| Set::new(tuple.clone(), piece));
    sets.fold(Set::empty(tuple.clone()), |all, set| all.union(&set))
}

pub fn grid(rank: usize, reach: i64) -> Vec<Point> {
    (0..rank).fold(vec![Vec::new()], |points, _| {
        let extend = |point: Point| (-reach..=reach).map(move |x| [&point[..], &[x]].concat());
        points.into_iter().flat_map(extend).collect()
    })
}

pub fn coordinates(point: &[i64], inputs: usize) -> impl Fn(&Dim) -> i64 {
    move |dim| match dim {
        Dim::Param(_) => point[0],
        Dim::In(position) => point[1 + position],
        Dim::Out(position) => point[1 + inputs + position],
    }
}

pub fn contains(pieces: &Pieces, value_of: &impl Fn(&Dim) -> i64) -> bool {
    pieces.iter().any(|piece| piece.iter().all(|condition| condition.holds(value_of).unwrap()))
}

/// Looks one step past [`REACH`], so that a lost bound shows.
pub fn enumerate(pieces: &Pieces, inputs: usize, outputs: usize) -> Points {
    let all = grid(1 + inputs + outputs, REACH + 1).into_iter();
    all.filter(|point| contains(pieces, &coordinates(point, inputs))).collect()
}

/// The library's form of a point whose first coordinate is `n`.
pub fn exact(point: &[i64]) -> tilery_poly::Point {
    tilery_poly::Point::new(point[1..].iter().copied()).with_param("n", point[0])
}

pub fn points(set: &Set) -> Points {
    enumerate(&set.pieces().unwrap(), 0, set.rank())
}

pub fn random_set(rng: &mut Rng, rank: usize) -> (Set, Points) {
    let pieces = rng.pieces(&variables(0, rank));
    (union_of(&Tuple::anonymous(rank), &pieces), enumerate(&pieces, 0, rank))
}

/// The first of the points that share each prefix of the given length.
pub fn first_per_prefix<'a>(points: impl Iterator<Item = &'a Point>, length: usize) -> Points {
    let mut seen = BTreeSet::new();
    points.filter(|point| seen.insert(&point[..length])).cloned().collect()
}
