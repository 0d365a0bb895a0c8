//! Relations between integer tuples.

use std::fmt::{self, Display};

use crate::budget::metered;
use crate::formula::{Constraint, Direction, Formula};
use crate::journal::note;
use crate::linear::{Linear, Var};
use crate::set::{formula_of, same_tuples, set_like_operations};
use crate::{Affine, Condition, Dim, Error, Extremum, Function, Id, Result, Set, Tuple};

/// A set of pairs of integer tuples that may depend on parameters.
///
/// Where two tuples that should be equal are not, [`Map::union`] panics and the other operations
/// give an error.
///
/// ```
/// use tilery_poly::{Affine, Dim, Error, Extremum, Function, Map, Tuple};
///
/// let line = Tuple::anonymous(1);
/// let next = Map::from_affines(line.clone(), line, &[Affine::var(Dim::In(0)) + 1]);
/// let distances = next.apply_range(&next)?.deltas()?;
/// assert_eq!(distances.maximum(&Affine::var(Dim::Out(0)))?, Extremum::Finite(2));
/// # Ok::<(), tilery_poly::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Map {
    pub(crate) input: Tuple,
    pub(crate) output: Tuple,
    pub(crate) formula: Formula,
}

impl Map {
    /// The pairs that meet all the conditions.
    pub fn new(input: Tuple, output: Tuple, conditions: &[Condition<Dim>]) -> Self {
        Self { formula: formula_of(conditions, input.rank(), output.rank()), input, output }
    }

    /// The function with these outputs, each over `In` and parameters.
    pub fn from_affines(input: Tuple, output: Tuple, outputs: &[Affine<Dim>]) -> Self {
        Function::from_affines(input, output, outputs).to_map()
    }

    pub fn empty(input: Tuple, output: Tuple) -> Self {
        Self { input, output, formula: Formula::default() }
    }

    /// Every point of one set to every point of another. A parameter set counts as `[]`.
    pub fn between(domain: &Set, range: &Set) -> Result<Self> {
        let [input, output] =
            [domain, range].map(|set| set.tuple.clone().unwrap_or_else(|| Tuple::anonymous(0)));
        Ok(Self {
            input,
            output,
            formula: domain.formula.outputs_as_inputs().intersect(&range.formula)?,
        })
    }

    pub fn identity(tuple: Tuple) -> Self {
        Self {
            formula: Formula::all(equal_prefix(tuple.rank())),
            input: tuple.clone(),
            output: tuple,
        }
    }

    /// Each point to all those that come lexicographically after it.
    pub fn lex_less(tuple: Tuple) -> Self {
        let levels = (0..tuple.rank()).flat_map(|level| ordered_at(level).pieces);
        Self { formula: levels.collect(), input: tuple.clone(), output: tuple }
    }

    pub fn input(&self) -> &Tuple {
        &self.input
    }

    pub fn output(&self) -> &Tuple {
        &self.output
    }

    set_like_operations!();

    pub fn reverse(&self) -> Self {
        let formula = self.formula.rename(|var| match *var {
            Var::In(position) => Some(Var::Out(position)),
            Var::Out(position) => Some(Var::In(position)),
            _ => None,
        });
        Self { input: self.output.clone(), output: self.input.clone(), formula }
    }

    pub fn domain(&self) -> Result<Set> {
        self.reverse().range()
    }

    pub fn range(&self) -> Result<Set> {
        let formula = self.formula.rename(input_to_local).eliminate_locals()?;
        Ok(Set { tuple: Some(self.output.clone()), formula })
    }

    /// The differences `output - input`, under the output's tuple. The ranks must be equal.
    pub fn deltas(&self) -> Result<Set> {
        if self.input.rank() != self.output.rank() {
            return Err(Error::WrongRank {
                expected: self.input.rank(),
                found: self.output.rank(),
            });
        }
        let shifted = self.formula.substitute(&|var| match *var {
            Var::Out(position) => Some(Linear::var(Var::In(position)) + &Linear::var(var.clone())),
            _ => None,
        });
        self.with(shifted).range()
    }

    /// This map and then `next`.
    pub fn apply_range(&self, next: &Self) -> Result<Self> {
        same_tuples(&self.output, &next.input)?;
        let first = self.formula.rename(|var| match *var {
            Var::Out(position) => Some(Var::Local(position)),
            _ => None,
        });
        let second = next.formula.rename(input_to_local);
        let formula = metered(|| first.intersect(&second)?.eliminate_locals())?;
        Ok(Self { input: self.input.clone(), output: next.output.clone(), formula })
    }

    /// The same outputs, reached from the images of the inputs under `map`.
    pub fn apply_domain(&self, map: &Self) -> Result<Self> {
        map.reverse().apply_range(self)
    }

    pub fn intersect_domain(&self, domain: &Set) -> Result<Self> {
        let inputs = domain.formula_over(Some(&self.input))?.outputs_as_inputs();
        Ok(self.with(self.formula.intersect(&inputs)?))
    }

    pub fn intersect_range(&self, range: &Set) -> Result<Self> {
        Ok(self.with(self.formula.intersect(range.formula_over(Some(&self.output))?)?))
    }

    /// Each input to its lexicographically first output.
    pub fn lexmin(&self) -> Result<Self> {
        Ok(self.with(self.formula.lexicographic_optimum(self.output.rank(), Direction::Least)?))
    }

    /// Each input to its lexicographically last output.
    pub fn lexmax(&self) -> Result<Self> {
        Ok(self.with(self.formula.lexicographic_optimum(self.output.rank(), Direction::Greatest)?))
    }

    /// Each input to the pairs `[a -> b]` of its outputs under this map and under `other`.
    pub fn range_product(&self, other: &Self) -> Result<Self> {
        same_tuples(&self.input, &other.input)?;
        let shifted = other.formula.rename(|var| match *var {
            Var::Out(position) => Some(Var::Out(self.output.rank() + position)),
            _ => None,
        });
        let output = Tuple::pair(self.output.clone(), other.output.clone());
        Ok(Self { input: self.input.clone(), output, formula: self.formula.intersect(&shifted)? })
    }

    /// Whether no input has two outputs.
    pub fn is_single_valued(&self) -> Result<bool> {
        metered(|| {
            self.reverse().apply_range(self)?.is_subset(&Self::identity(self.output.clone()))
        })
    }

    /// Whether no two inputs share an output.
    pub fn is_injective(&self) -> Result<bool> {
        self.reverse().is_single_valued()
    }

    /// The pairs as points of `[input -> output]`.
    pub fn wrap(&self) -> Set {
        let formula = self.formula.rename(|var| match *var {
            Var::In(position) => Some(Var::Out(position)),
            Var::Out(position) => Some(Var::Out(self.input.rank() + position)),
            _ => None,
        });
        Set { tuple: Some(Tuple::pair(self.input.clone(), self.output.clone())), formula }
    }

    /// Each pair, as a point of `[input -> output]`, to its input.
    pub fn domain_map(&self) -> Self {
        self.pairs_to(&self.input, 0)
    }

    /// Each pair, as a point of `[input -> output]`, to its output.
    pub fn range_map(&self) -> Self {
        self.pairs_to(&self.output, self.input.rank())
    }

    fn pairs_to(&self, half: &Tuple, first: usize) -> Self {
        let pairs = self.formula.rename(|var| match *var {
            Var::Out(position) => Some(Var::In(self.input.rank() + position)),
            _ => None,
        });
        let copies = (0..half.rank())
            .map(|at| Constraint::equate(Var::Out(at), &Linear::var(Var::In(first + at))));
        let formula = pairs.pieces.iter().filter_map(|piece| piece.and(copies.clone())).collect();
        Self {
            input: Tuple::pair(self.input.clone(), self.output.clone()),
            output: half.clone(),
            formula,
        }
    }

    /// The map whose pairs satisfy a formula over the dimensions of `[input -> output]`.
    pub(crate) fn from_wrapped(input: Tuple, output: Tuple, formula: &Formula) -> Self {
        let formula = formula.rename(|var| match *var {
            Var::Out(position) if position < input.rank() => Some(Var::In(position)),
            Var::Out(position) => Some(Var::Out(position - input.rank())),
            _ => None,
        });
        Self { input, output, formula }
    }

    pub(crate) fn with(&self, formula: Formula) -> Self {
        Self { input: self.input.clone(), output: self.output.clone(), formula }
    }

    /// An objective, written as a function of its wrapped pairs.
    fn objective_text(&self, objective: &Affine<Dim>) -> impl Display {
        fmt::from_fn(move |f| {
            let wrapped = objective.substitute(&|dim| {
                Affine::var(match *dim {
                    Dim::In(position) => Dim::Out(position),
                    Dim::Out(position) => Dim::Out(self.input.rank() + position),
                    Dim::Param(_) => dim.clone(),
                })
            });
            self.wrap().objective_text(&wrapped).fmt(f)
        })
    }

    fn operand<'a>(&self, other: &'a Self) -> Result<&'a Formula> {
        same_tuples(&self.input, &other.input)?;
        same_tuples(&self.output, &other.output).map(|()| &other.formula)
    }
}

fn input_to_local(var: &Var) -> Option<Var> {
    if let Var::In(position) = *var { Some(Var::Local(position)) } else { None }
}

/// The input and the output agree in their first `length` dimensions.
pub(crate) fn equal_prefix(length: usize) -> impl Iterator<Item = Constraint> {
    (0..length).map(|at| Constraint::equate(Var::Out(at), &Linear::var(Var::In(at))))
}

/// The input and the output first differ at `level`, where the input is less.
pub(crate) fn ordered_at(level: usize) -> Formula {
    let lead = Linear::var(Var::In(level)) - &Linear::var(Var::Out(level));
    Formula::all(equal_prefix(level).chain([Constraint::negative(lead)]))
}
