//! Single points: membership, sampling, enumeration and counting.

use std::collections::BTreeMap;

use dashu_int::IBig;

use crate::budget::{metered, spend};
use crate::formula::{Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::Solver;
use crate::{Error, Id, Result, Set};

/// Values for parameters and for the dimensions of a tuple. Points are ordered lexicographically.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Point {
    pub params: BTreeMap<Id, IBig>,
    pub coordinates: Vec<IBig>,
}

impl Point {
    /// A point without parameters.
    pub fn new<T: Into<IBig>>(coordinates: impl IntoIterator<Item = T>) -> Self {
        Self {
            params: BTreeMap::new(),
            coordinates: coordinates.into_iter().map(T::into).collect(),
        }
    }

    pub fn with_param(mut self, name: &str, value: impl Into<IBig>) -> Self {
        self.params.insert(Id::new(name), value.into());
        self
    }

    fn from_values(vars: &[Var], values: &[Int]) -> Self {
        let mut point = Self::default();
        for (var, value) in vars.iter().zip(values) {
            match var {
                Var::Param(id) => drop(point.params.insert(id.clone(), value.to_big())),
                _ => point.coordinates.push(value.to_big()),
            }
        }
        point
    }

    /// The values of the variables of a set, or of the inputs of a function, of this rank.
    pub(crate) fn values(&self, rank: usize) -> Result<impl Fn(&Var) -> Result<Int>> {
        if self.coordinates.len() != rank {
            return Err(Error::WrongRank { expected: rank, found: self.coordinates.len() });
        }
        Ok(|var: &Var| {
            let value = match var {
                Var::Param(id) => self.params.get(id).ok_or_else(|| Error::NoValue(id.clone()))?,
                Var::In(position) | Var::Out(position) => &self.coordinates[*position],
                _ => unreachable!("only parameters and dimensions are looked up"),
            };
            Ok(value.clone().into())
        })
    }
}

impl Set {
    pub fn contains(&self, point: &Point) -> Result<bool> {
        let value_of = point.values(self.rank())?;
        for piece in &self.formula.pieces {
            if piece.holds(&value_of)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The set of one point, under the tuple of this one.
    pub fn singleton(&self, point: &Point) -> Result<Self> {
        let value_of = point.values(self.rank())?;
        let vars =
            point.params.keys().cloned().map(Var::Param).chain((0..self.rank()).map(Var::Out));
        let fixed =
            vars.map(|var| Ok(Constraint::equate(var.clone(), &Linear::constant(value_of(&var)?))));
        Ok(self.with(Formula::all(fixed.collect::<Result<Vec<_>>>()?)))
    }

    /// Some point near the origin, with values for the parameters, unless it is empty.
    ///
    /// ```
    /// use tilery_poly::{Point, Set};
    ///
    /// let set: Set = "[n] -> { [i] : 3 < i < n and i mod 5 = 2 }".parse()?;
    /// assert_eq!(set.sample()?, Some(Point::new([7]).with_param("n", 8)));
    /// # Ok::<(), tilery_poly::Error>(())
    /// ```
    pub fn sample(&self) -> Result<Option<Point>> {
        let vars = self.variables();
        let mut found =
            self.formula.pieces.iter().map(|piece| piece.solver().plainest_point(&vars));
        let values = metered(|| found.find_map(Result::transpose).transpose())?;
        Ok(values.map(|values| Point::from_values(&vars, &values)))
    }

    /// Every point in order, for every value of the parameters. There must be finitely many.
    ///
    /// ```
    /// use tilery_poly::{Point, Set};
    ///
    /// let set: Set = "{ [i, j] : 0 <= j < i < 3 }".parse()?;
    /// assert_eq!(set.points()?, [[1, 0], [2, 0], [2, 1]].map(Point::new));
    /// # Ok::<(), tilery_poly::Error>(())
    /// ```
    pub fn points(&self) -> Result<Vec<Point>> {
        let (vars, mut points) = (self.variables(), Vec::new());
        let cost = 8 + 2 * self.rank() + 32 * (vars.len() - self.rank());
        self.for_each_run(&mut |first, length| {
            spend(length.to_count().saturating_mul(cost))?;
            let mut values = first.to_vec();
            for _ in 0..length.to_count() {
                points.push(Point::from_values(&vars, &values));
                values.last_mut().into_iter().for_each(|last| *last = &*last + 1);
            }
            Ok(())
        })?;
        points.sort();
        Ok(points)
    }

    /// How many [points](Self::points) there are. The time grows with the number of rows of points.
    pub fn count(&self) -> Result<IBig> {
        let mut count = Int::ZERO;
        self.for_each_run(&mut |_, length| {
            count = length + &count;
            Ok(())
        })?;
        Ok(count.to_big())
    }

    fn variables(&self) -> Vec<Var> {
        let params = self.param_ids().into_iter().map(Var::Param);
        params.chain((0..self.rank()).map(Var::Out)).collect()
    }

    fn for_each_run(&self, visit: &mut Visitor) -> Result<()> {
        let vars = self.variables();
        metered(|| {
            let pieces = self.formula.make_disjoint()?.pieces;
            for piece in &pieces {
                check_finite(&mut piece.solver(), &vars)?;
            }
            pieces.iter().try_for_each(|piece| {
                Scan { piece, vars: &vars, prefix: Vec::new(), visit }.descend(&mut piece.solver())
            })
        })
    }
}

fn check_finite(solver: &mut Solver, vars: &[Var]) -> Result<()> {
    for var in vars.iter().cloned().map(Linear::var) {
        solver.minimum(&var)?.and(solver.maximum(&var)?).ok_or(Error::Infinite)?;
    }
    Ok(())
}

/// Takes a point, and how many follow from it on along the last variable.
type Visitor<'a> = dyn FnMut(&[Int], Int) -> Result<()> + 'a;

struct Scan<'a, 'b> {
    piece: &'a Conjunction,
    vars: &'a [Var],
    prefix: Vec<Int>,
    visit: &'a mut Visitor<'b>,
}

impl Scan<'_, '_> {
    /// Visits the points that start with the prefix, of which there is at least one.
    fn descend(&mut self, solver: &mut Solver) -> Result<()> {
        let Some(var) = self.vars.get(self.prefix.len()) else {
            return (self.visit)(&self.prefix, Int::ONE);
        };
        let value = Linear::var(var.clone());
        let last = solver.maximum(&value)?.ok_or(Error::Infinite)?;
        let is_dense = self.prefix.len() + 1 == self.vars.len()
            && !self.piece.constraints().iter().any(|it| it.expr.floors_mention(&|own| own == var));
        loop {
            let next = solver.minimum(&value)?.ok_or(Error::Infinite)?;
            self.prefix.push(next.clone());
            if is_dense {
                (self.visit)(&self.prefix, &last - &next + 1)?;
            } else {
                spend(16)?;
                let fixed = Constraint::zero(value.clone() - next.clone());
                solver.assuming([&fixed], |solver| self.descend(solver))?;
            }
            self.prefix.pop();
            if is_dense || next == last {
                return Ok(());
            }
            solver.assume(&Constraint::non_negative(value.clone() - next - 1));
        }
    }
}
