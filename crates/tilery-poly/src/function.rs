//! Piecewise quasi-affine functions.

use dashu_int::IBig;

use crate::budget::{metered, spend_on_rows};
use crate::formula::{Case, Conjunction, Constraint, Direction, Formula, Infimum};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::set::{check_dims, same_tuples};
use crate::{Affine, Condition, Dim, Error, Extremum, Map, Point, Result, Set, Tuple};

/// A partial function between tuples, given by explicit expressions on domains that do not overlap.
///
/// Arithmetic acts on each output, and is defined where both operands are.
///
/// ```
/// use tilery_poly::{Function, Map};
///
/// let later: Map = "{ [i] -> [j] : j >= i and j >= 0 and j mod 4 = 0 }".parse()?;
/// let next = later.lexmin_function()?;
/// let gap = next.subtract(&"{ [i] -> [i] }".parse()?)?;
/// let expected: Function = "{ [i] -> [i < 0 ? -i : (-i) mod 4] }".parse()?;
/// assert!(gap.to_map().is_equal(&expected.to_map())?);
/// # Ok::<(), tilery_poly::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) input: Tuple,
    pub(crate) output: Tuple,
    /// Domains and values are over `In` and parameters.
    pub(crate) cases: Vec<Case>,
}

/// The outputs of a [`Function`] where some conditions hold, all over `In` and parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionCase {
    pub conditions: Vec<Condition<Dim>>,
    pub values: Vec<Affine<Dim>>,
}

impl Function {
    /// The total function with these outputs, each over `In` and parameters.
    pub fn from_affines(input: Tuple, output: Tuple, outputs: &[Affine<Dim>]) -> Self {
        assert_eq!(outputs.len(), output.rank(), "each output needs one expression");
        outputs.iter().for_each(|affine| check_dims(affine, input.rank(), 0));
        Self::total(input, output, outputs.iter().map(Linear::from).collect())
    }

    pub(crate) fn total(input: Tuple, output: Tuple, values: Vec<Linear>) -> Self {
        Self { input, output, cases: vec![Case { domain: Conjunction::default(), values }] }
    }

    pub fn input(&self) -> &Tuple {
        &self.input
    }

    pub fn output(&self) -> &Tuple {
        &self.output
    }

    pub fn cases(&self) -> Result<Vec<FunctionCase>> {
        let public = |Case { domain, values }: &Case| {
            let conditions = domain.constraints().iter().map(Constraint::to_condition);
            let values = values.iter().map(Linear::to_affine).collect::<Result<_>>()?;
            Ok(FunctionCase { conditions: conditions.collect::<Result<_>>()?, values })
        };
        self.cases.iter().map(public).collect()
    }

    /// Its graph.
    pub fn to_map(&self) -> Map {
        let formula = self.cases.iter().filter_map(Case::graph).collect();
        Map { input: self.input.clone(), output: self.output.clone(), formula }
    }

    /// The inputs for which it is defined.
    pub fn domain(&self) -> Set {
        let inputs: Formula = self.cases.iter().map(|case| case.domain.clone()).collect();
        Set { tuple: Some(self.input.clone()), formula: inputs.inputs_as_outputs() }
    }

    /// The outputs at a point, or `None` outside its domain.
    pub fn evaluate(&self, point: &Point) -> Result<Option<Vec<IBig>>> {
        let value_of = point.values(self.input.rank())?;
        for case in &self.cases {
            if case.domain.holds(&value_of)? {
                let values =
                    case.values.iter().map(|value| Ok(value.evaluate(&value_of)?.to_big()));
                return values.collect::<Result<_>>().map(Some);
            }
        }
        Ok(None)
    }

    pub fn add(&self, other: &Self) -> Result<Self> {
        self.combine(other, |a, b| a.clone() + b)
    }

    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.combine(other, |a, b| a.clone() - b)
    }

    pub fn scale(&self, factor: impl Into<IBig>) -> Self {
        let factor = Int::from(factor.into());
        self.map_values(|value| value.clone() * &factor)
    }

    /// The floor of the quotient by a divisor, which must be positive.
    pub fn floor_div(&self, divisor: impl Into<IBig>) -> Self {
        let divisor = Int::from(divisor.into());
        assert!(divisor.is_positive(), "a divisor must be positive");
        self.map_values(|value| value.floor_div(&divisor))
    }

    /// The remainder in `0..divisor`, for a positive divisor.
    pub fn modulo(&self, divisor: impl Into<IBig>) -> Self {
        let divisor = Int::from(divisor.into());
        assert!(divisor.is_positive(), "a divisor must be positive");
        self.map_values(|value| value.modulo(&divisor))
    }

    /// The lexicographically lesser of the two values, or the only one where just one is defined.
    pub fn union_min(&self, other: &Self) -> Result<Self> {
        self.best_of(other, Direction::Least)
    }

    /// The lexicographically greater of the two values, or the only one where just one is defined.
    pub fn union_max(&self, other: &Self) -> Result<Self> {
        self.best_of(other, Direction::Greatest)
    }

    /// This function and then `next`.
    pub fn then(&self, next: &Self) -> Result<Self> {
        same_tuples(&self.output, &next.input)?;
        let cases = self.pair_cases(next, |first, second| {
            let value_of = |var: &Var| match *var {
                Var::In(position) => Some(first.values[position].clone()),
                _ => None,
            };
            let values = second.values.iter().map(|value| value.substitute(&value_of));
            Some(Case { domain: second.domain.substitute(&value_of)?, values: values.collect() })
        })?;
        Ok(Self { input: self.input.clone(), output: next.output.clone(), cases })
    }

    pub fn intersect_domain(&self, domain: &Set) -> Result<Self> {
        let inputs = domain.formula_over(Some(&self.input))?.outputs_as_inputs().make_disjoint()?;
        let cases = inputs.pieces.into_iter().map(|domain| Case { domain, values: Vec::new() });
        let cases = self.pair_cases(&self.with(cases.collect()), |own, limit| {
            Some(Case { domain: limit.domain.clone(), values: own.values.clone() })
        });
        cases.map(|cases| self.with(cases))
    }

    /// The same function, with the cases that have the same values joined where possible.
    pub fn coalesce(&self) -> Result<Self> {
        metered(|| Case::coalesce(self.cases.clone())).map(|cases| self.with(cases))
    }

    /// The least value of one output, over all inputs and all parameter values.
    pub fn minimum(&self, output: usize) -> Result<Extremum<IBig>> {
        self.extremum(output, Direction::Least)
    }

    /// The greatest value of one output, over all inputs and all parameter values.
    pub fn maximum(&self, output: usize) -> Result<Extremum<IBig>> {
        self.extremum(output, Direction::Greatest)
    }

    fn extremum(&self, output: usize, goal: Direction) -> Result<Extremum<IBig>> {
        if output >= self.output.rank() {
            return Err(Error::WrongRank { expected: output + 1, found: self.output.rank() });
        }
        let least = metered(|| {
            self.cases.iter().try_fold(Infimum::Empty, |least, Case { domain, values }| {
                let cost = goal.cost(values[output].clone());
                Ok(least.min(Infimum::over(&mut [domain.solver()], &cost)?))
            })
        });
        Ok(Extremum::from_cost(least?, goal))
    }

    fn best_of(&self, other: &Self, direction: Direction) -> Result<Self> {
        same_tuples(&self.input, &other.input)?;
        same_tuples(&self.output, &other.output)?;
        metered(|| Case::best_of(&self.cases, &other.cases, direction)).map(|best| self.with(best))
    }

    fn combine(&self, other: &Self, join: fn(&Linear, &Linear) -> Linear) -> Result<Self> {
        same_tuples(&self.input, &other.input)?;
        same_tuples(&self.output, &other.output)?;
        let cases = self.pair_cases(other, |own, other| {
            let values = own.values.iter().zip(&other.values).map(|(a, b)| join(a, b));
            Some(Case { domain: other.domain.clone(), values: values.collect() })
        });
        cases.map(|cases| self.with(cases))
    }

    /// What `join` makes of each pair of cases, restricted to the domain of the first.
    fn pair_cases(
        &self,
        other: &Self,
        join: impl Fn(&Case, &Case) -> Option<Case>,
    ) -> Result<Vec<Case>> {
        metered(|| {
            let mut cases = Vec::new();
            for (own, other) in
                self.cases.iter().flat_map(|a| other.cases.iter().map(move |b| (a, b)))
            {
                let Some(Case { domain, values }) = join(own, other) else { continue };
                spend_on_rows(values.iter().map(|value| 1 + value.size()).sum())?;
                cases.extend(own.domain.intersect(&domain)?.map(|domain| Case { domain, values }));
            }
            Ok(cases)
        })
    }

    fn map_values(&self, change: impl Fn(&Linear) -> Linear) -> Self {
        let changed = self.cases.iter().map(|Case { domain, values }| Case {
            domain: domain.clone(),
            values: values.iter().map(&change).collect(),
        });
        self.with(changed.collect())
    }

    fn with(&self, cases: Vec<Case>) -> Self {
        Self { input: self.input.clone(), output: self.output.clone(), cases }
    }
}

impl Map {
    /// The same pairs as an explicit function, unless some input has two outputs.
    pub fn to_function(&self) -> Result<Function> {
        metered(|| self.formula.explicit_cases(self.output.rank()))
            .map(|cases| self.function(cases))
    }

    /// Each input to its lexicographically first output.
    pub fn lexmin_function(&self) -> Result<Function> {
        let cases = self.formula.optimal_cases(self.output.rank(), Direction::Least)?;
        Ok(self.function(cases))
    }

    /// Each input to its lexicographically last output.
    pub fn lexmax_function(&self) -> Result<Function> {
        let cases = self.formula.optimal_cases(self.output.rank(), Direction::Greatest)?;
        Ok(self.function(cases))
    }

    fn function(&self, cases: Vec<Case>) -> Function {
        Function { input: self.input.clone(), output: self.output.clone(), cases }
    }
}
