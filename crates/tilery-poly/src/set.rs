//! Sets of integer tuples.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::budget::metered;
use crate::formula::{Conjunction, Constraint, Direction, Formula, Infimum, open_floors};
use crate::journal::note;
use crate::linear::{Linear, Var};
use crate::{Affine, Condition, Dim, Error, Function, IBig, Id, Map, Result, Tuple};

/// The least or greatest value of an expression over a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extremum<T = i64> {
    Empty,
    Unbounded,
    Finite(T),
}

/// Conditions without floors, over the dimensions of a set and then `hidden` more.
///
/// Its integer points, less the hidden dimensions, are one piece of the set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Polyhedron {
    pub hidden: usize,
    pub conditions: Vec<Condition<Dim>>,
}

/// A set of integer tuples that may depend on parameters, or a set of parameter values alone.
///
/// Two operands must have equal tuples, or the second be a parameter set, which then stands for
/// every point of the tuple. Otherwise [`Set::union`] panics and the others give an error.
///
/// ```
/// use tilery_poly::{Affine, Dim, Extremum, Set, Tuple};
///
/// let i = Affine::var(Dim::Out(0));
/// let range = Set::new(Tuple::anonymous(1), &[i.at_least(0), i.below(10)]);
/// let odd = Set::new(Tuple::anonymous(1), &[i.modulo(2).equals(1)]);
/// assert_eq!(range.subtract(&odd)?.maximum(&i)?, Extremum::Finite(8));
/// # Ok::<(), tilery_poly::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Set {
    pub(crate) tuple: Option<Tuple>,
    pub(crate) formula: Formula,
}

/// The operations that sets and maps share, given `formula`, `with` and `operand`.
macro_rules! set_like_operations {
    () => {
        pub fn intersect(&self, other: &Self) -> Result<Self> {
            note("intersect", &[self, other]);
            self.formula.intersect(self.operand(other)?).map(|formula| self.with(formula))
        }

        pub fn intersect_params(&self, params: &Set) -> Result<Self> {
            note("intersect_params", &[self, params]);
            self.formula.intersect(params.formula_over(None)?).map(|formula| self.with(formula))
        }

        pub fn union(&self, other: &Self) -> Self {
            note("union", &[self, other]);
            self.with(
                self.formula.union(self.operand(other).unwrap_or_else(|error| panic!("{error}"))),
            )
        }

        pub fn subtract(&self, other: &Self) -> Result<Self> {
            note("subtract", &[self, other]);
            self.formula.subtract(self.operand(other)?).map(|formula| self.with(formula))
        }

        pub fn complement(&self) -> Result<Self> {
            self.with(Formula::all([])).subtract(self)
        }

        /// Whether it has no integer point for any value of the parameters.
        pub fn is_empty(&self) -> Result<bool> {
            note("is_empty", &[self]);
            self.formula.is_empty()
        }

        pub fn is_subset(&self, other: &Self) -> Result<bool> {
            note("is_subset", &[self, other]);
            self.formula.is_subset(self.operand(other)?)
        }

        pub fn is_equal(&self, other: &Self) -> Result<bool> {
            note("is_equal", &[self, other]);
            self.formula.is_equal(self.operand(other)?)
        }

        pub fn is_disjoint(&self, other: &Self) -> Result<bool> {
            note("is_disjoint", &[self, other]);
            self.formula.is_disjoint(self.operand(other)?)
        }

        /// As [`Self::coalesce`], but pieces also join where that takes a constraint in a new
        /// direction, as `[0, 0]` and `[1, 1]` do.
        pub fn coalesce_slanted(&self) -> Result<Self> {
            self.formula.coalesce_slanted().map(|formula| self.with(formula))
        }

        /// The same points, in fewer pieces and without needless constraints. Boxes stay boxes.
        pub fn coalesce(&self) -> Result<Self> {
            note("coalesce", &[self]);
            self.formula.coalesce().map(|formula| self.with(formula))
        }

        /// A simpler description that has the same intersection with `context`.
        pub fn gist(&self, context: &Self) -> Result<Self> {
            note("gist", &[self, context]);
            self.formula.gist(self.operand(context)?).map(|formula| self.with(formula))
        }

        pub fn gist_params(&self, context: &Set) -> Result<Self> {
            note("gist_params", &[self, context]);
            self.formula.gist(context.formula_over(None)?).map(|formula| self.with(formula))
        }

        /// One piece that contains all the pieces, bounded by translates of their constraints.
        pub fn simple_hull(&self) -> Result<Self> {
            note("simple_hull", &[self]);
            self.formula.simple_hull().map(|formula| self.with(formula))
        }

        /// The equalities, strides included, that hold at every point.
        pub fn affine_hull(&self) -> Result<Self> {
            self.formula.affine_hull().map(|formula| self.with(formula))
        }

        /// The points that belong to it for some value of the given parameters.
        pub fn project_out_params(&self, params: &[Id]) -> Result<Self> {
            let renamed = self.formula.rename(|var| match var {
                Var::Param(id) => params.iter().position(|param| param == id).map(Var::Local),
                _ => None,
            });
            renamed.eliminate_locals().map(|formula| self.with(formula))
        }

        /// The parameter values for which it has a point.
        pub fn param_set(&self) -> Result<Set> {
            note("param_set", &[self]);
            let renamed = self.formula.rename(|var| match var {
                Var::In(position) => Some(Var::Local(2 * position)),
                Var::Out(position) => Some(Var::Local(2 * position + 1)),
                _ => None,
            });
            Ok(Set { tuple: None, formula: renamed.eliminate_locals()? })
        }

        /// The parameters that its constraints mention, in order.
        pub fn param_ids(&self) -> Vec<Id> {
            self.formula.param_ids()
        }

        /// The least value of `objective` over all points and all parameter values.
        pub fn minimum(&self, objective: &Affine<Dim>) -> Result<Extremum> {
            note("minimum", &[self, &self.objective_text(objective)]);
            Extremum::of(&self.formula, objective.into(), Direction::Least)?.narrow()
        }

        /// The greatest value of `objective` over all points and all parameter values.
        pub fn maximum(&self, objective: &Affine<Dim>) -> Result<Extremum> {
            note("maximum", &[self, &self.objective_text(objective)]);
            Extremum::of(&self.formula, objective.into(), Direction::Greatest)?.narrow()
        }

        /// Non-empty conjunctions whose union it is. They may overlap.
        pub fn pieces(&self) -> Result<Vec<Vec<Condition<Dim>>>> {
            let pieces = self.formula.without_empty_pieces()?.pieces;
            let constraints = pieces.iter().map(|piece| piece.constraints().iter());
            constraints.map(|all| all.map(Constraint::to_condition).collect()).collect()
        }

        /// The same points, in pieces that do not overlap.
        pub fn make_disjoint(&self) -> Result<Self> {
            note("make_disjoint", &[self]);
            if self.formula.pieces.len() <= 1 {
                return Ok(self.clone());
            }
            self.formula.make_disjoint().map(|formula| self.with(formula))
        }
    };
}

pub(crate) use set_like_operations;

impl Set {
    /// The points that meet all the conditions, which are over `Out` and parameters.
    pub fn new(tuple: Tuple, conditions: &[Condition<Dim>]) -> Self {
        Self { formula: formula_of(conditions, 0, tuple.rank()), tuple: Some(tuple) }
    }

    /// The parameter values that meet all the conditions.
    pub fn params(conditions: &[Condition<Dim>]) -> Self {
        Self { tuple: None, formula: formula_of(conditions, 0, 0) }
    }

    /// The parameter set that no values belong to.
    pub(crate) fn no_params() -> Self {
        Self { tuple: None, formula: Formula::default() }
    }

    pub fn empty(tuple: Tuple) -> Self {
        Self { tuple: Some(tuple), formula: Formula::default() }
    }

    pub fn universe(tuple: Tuple) -> Self {
        Self::new(tuple, &[])
    }

    /// `None` for a parameter set.
    pub fn tuple(&self) -> Option<&Tuple> {
        self.tuple.as_ref()
    }

    pub fn rank(&self) -> usize {
        self.tuple().map_or(0, Tuple::rank)
    }

    /// The same points under another tuple of the same rank.
    pub fn with_tuple(&self, tuple: Tuple) -> Self {
        assert_eq!(tuple.rank(), self.rank(), "the new tuple has another rank");
        Self { tuple: Some(tuple), formula: self.formula.clone() }
    }

    set_like_operations!();

    /// The image under a map.
    pub fn apply(&self, map: &Map) -> Result<Self> {
        metered(|| map.intersect_domain(self)?.range())
    }

    /// Removes dimensions. The tuple keeps its name.
    pub fn project_out(&self, dims: Range<usize>) -> Result<Self> {
        assert!(dims.end <= self.rank(), "the set has no dimensions {dims:?}");
        let renamed = self.formula.rename(|var| match *var {
            Var::Out(position) if dims.contains(&position) => Some(Var::Local(position)),
            Var::Out(position) if position >= dims.end => Some(Var::Out(position - dims.len())),
            _ => None,
        });
        let tuple = self.tuple().map(|tuple| match tuple.name() {
            Some(name) => Tuple::named(name.clone(), tuple.rank() - dims.len()),
            None => Tuple::anonymous(tuple.rank() - dims.len()),
        });
        Ok(Self { tuple, formula: renamed.eliminate_locals()? })
    }

    /// The lexicographically first point for each value of the parameters.
    pub fn lexmin(&self) -> Result<Self> {
        Ok(self.with(self.formula.lexicographic_optimum(self.rank(), Direction::Least)?))
    }

    /// The lexicographically last point for each value of the parameters.
    pub fn lexmax(&self) -> Result<Self> {
        Ok(self.with(self.formula.lexicographic_optimum(self.rank(), Direction::Greatest)?))
    }

    /// Non-empty pieces whose conditions are linear, as Farkas' lemma needs them.
    ///
    /// ```
    /// let even: tilery_poly::Set = "{ [i] : i mod 2 = 0 }".parse()?;
    /// assert_eq!(even.polyhedra()?[0].hidden, 1);
    /// # Ok::<(), tilery_poly::Error>(())
    /// ```
    pub fn polyhedra(&self) -> Result<Vec<Polyhedron>> {
        let open = |piece: &Conjunction| {
            let linear = open_floors(piece.constraints(), &|_| true);
            let hidden = (linear.len() - piece.constraints().len()) / 2;
            let as_output = |var: &Var| match *var {
                Var::Local(index) => Some(Linear::var(Var::Out(self.rank() + index))),
                _ => None,
            };
            let conditions = linear.iter().map(|it| it.substitute(&as_output).to_condition());
            Ok(Polyhedron { hidden, conditions: conditions.collect::<Result<_>>()? })
        };
        self.formula.without_empty_pieces()?.pieces.iter().map(open).collect()
    }

    /// The map whose pairs these points are, if the tuple is a [pair](Tuple::pair).
    pub fn unwrap(&self) -> Option<Map> {
        let (input, output) = self.tuple()?.halves()?;
        Some(Map::from_wrapped(input.clone(), output.clone(), &self.formula))
    }

    pub(crate) fn with(&self, formula: Formula) -> Self {
        Self { tuple: self.tuple.clone(), formula }
    }

    /// An objective, written as a function of its points.
    pub(crate) fn objective_text(&self, objective: &Affine<Dim>) -> impl Display {
        fmt::from_fn(move |f| {
            let input = self.tuple.clone().unwrap_or_else(|| Tuple::anonymous(0));
            let value = Linear::from(objective).substitute(&|var| match *var {
                Var::Out(position) => Some(Linear::var(Var::In(position))),
                _ => None,
            });
            Function::total(input, Tuple::anonymous(1), vec![value]).fmt(f)
        })
    }

    fn operand<'a>(&self, other: &'a Self) -> Result<&'a Formula> {
        other.formula_over(self.tuple())
    }

    /// Its constraints, read as constraints on the points of `tuple`.
    pub(crate) fn formula_over(&self, tuple: Option<&Tuple>) -> Result<&Formula> {
        match (tuple, self.tuple()) {
            (_, None) => Ok(()),
            (Some(expected), Some(found)) => same_tuples(expected, found),
            (None, Some(found)) => {
                Err(Error::WrongTuple { expected: "{ : }".into(), found: found.to_string() })
            }
        }?;
        Ok(&self.formula)
    }
}

impl Extremum<IBig> {
    pub(crate) fn of(formula: &Formula, objective: Linear, goal: Direction) -> Result<Self> {
        Ok(Self::from_cost(formula.minimum(&goal.cost(objective))?, goal))
    }

    pub(crate) fn from_cost(least: Infimum, goal: Direction) -> Self {
        match least {
            Infimum::Empty => Self::Empty,
            Infimum::Unbounded => Self::Unbounded,
            Infimum::Finite(cost) => {
                Self::Finite(cost.negated_if(goal == Direction::Greatest).to_big())
            }
        }
    }

    pub(crate) fn narrow(self) -> Result<Extremum> {
        Ok(match self {
            Self::Empty => Extremum::Empty,
            Self::Unbounded => Extremum::Unbounded,
            Self::Finite(value) => Extremum::Finite(value.try_into().or(Err(Error::Overflow))?),
        })
    }
}

pub(crate) fn same_tuples(expected: &Tuple, found: &Tuple) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::WrongTuple { expected: expected.to_string(), found: found.to_string() })
}

pub(crate) fn formula_of(conditions: &[Condition<Dim>], inputs: usize, outputs: usize) -> Formula {
    conditions.iter().for_each(|condition| check_dims(condition.affine(), inputs, outputs));
    Formula::all(conditions.iter().map(Constraint::from))
}

pub(crate) fn check_dims(affine: &Affine<Dim>, inputs: usize, outputs: usize) {
    let fits = fits_dims(affine, inputs, outputs);
    assert!(fits, "`{affine}` is not over {inputs} In and {outputs} Out");
}

pub(crate) fn fits_dims(affine: &Affine<Dim>, inputs: usize, outputs: usize) -> bool {
    let is_stray = |dim: &Dim| match *dim {
        Dim::Param(_) => false,
        Dim::In(position) => position >= inputs,
        Dim::Out(position) => position >= outputs,
    };
    !affine.mentions(&is_stray)
}
