//! Parametric integer programming: the lexicographically least point as a function of parameters.
//!
//! The dual simplex method starts below every point and rises until no constraint is negative. A
//! constant here is an expression of the parameters. Where its sign is open, the parameters split
//! in two; where it is fractional, a Gomory cut brings in a floor. For `x >= 0 and 2x >= n` that
//! gives `0` if `n <= 0`, and `ceil(n/2)` otherwise. An unknown that may be negative is shifted by
//! a number that is larger than any other, and divisible by all.
//!
//! Source: Feautrier, "Parametric integer programming" (1988).

use super::Solver;
use crate::Result;
use crate::budget::{spend, spend_on_rows};
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// `(factors . columns + huge * shift + constant) / denominator`, which must not be negative.
#[derive(Clone)]
struct Row {
    factors: Vec<Int>,
    huge: Int,
    constant: Linear,
    denominator: Int,
    /// Whether it is known to hold where the columns are zero.
    holds: bool,
}

/// One region of the parameters, with the state of the method there.
#[derive(Clone)]
pub(crate) struct Program {
    /// The unknowns first, in order, and then the constraints and cuts.
    rows: Vec<Row>,
    rank: usize,
    shift: Int,
    region: Vec<Constraint>,
    context: Solver,
}

/// The least point within a region of the parameters. An unknown with no least value is `None`.
pub(crate) struct Optimum {
    pub region: Vec<Constraint>,
    pub values: Vec<Option<Linear>>,
}

enum Step {
    Optimal,
    Pivot(usize),
    /// The sign of this row is open.
    Split(usize),
}

impl Program {
    /// Every other variable is a parameter. No floor may mention an unknown.
    pub fn new(
        unknowns: &[Var],
        constraints: &[Constraint],
        may_be_negative: bool,
    ) -> Result<Self> {
        let (rank, shift) = (unknowns.len(), Int::from(i64::from(may_be_negative)));
        spend((rank + 2 * constraints.len()).saturating_mul(rank))?;
        let row = |expr: &Linear, shift: &Int| {
            let factor = |var| expr.coefficient(var).cloned().unwrap_or(Int::ZERO);
            let factors: Vec<_> = unknowns.iter().map(factor).collect();
            let huge = -factors.iter().fold(Int::ZERO, |sum, factor| sum + factor) * shift;
            let constant = expr
                .map_terms(|var, own| if unknowns.contains(var) { Int::ZERO } else { own.clone() });
            Row { factors, huge, constant, denominator: Int::ONE, holds: false }
        };
        let (system, region): (Vec<_>, Vec<_>) = constraints
            .iter()
            .cloned()
            .partition(|it| it.expr.mentions(&|var| unknowns.contains(var)));
        let own = unknowns.iter().map(|var| row(&Linear::var(var.clone()), &Int::ZERO));
        let rows =
            own.chain(system.iter().flat_map(Constraint::sides).map(|side| row(&side, &shift)));
        Ok(Self { rows: rows.collect(), rank, context: Solver::new(&region), region, shift })
    }

    /// Regions that do not overlap, and that cover the parameter values for which there is a point.
    pub fn solve(mut self) -> Result<Vec<Optimum>> {
        let mut optima = Vec::new();
        let mut pending = if self.context.is_feasible()? { vec![self] } else { Vec::new() };
        while let Some(program) = pending.pop() {
            optima.extend(program.rise(&mut pending)?);
        }
        Ok(optima)
    }

    fn rise(mut self, pending: &mut Vec<Self>) -> Result<Option<Optimum>> {
        loop {
            match self.next_step()? {
                Step::Pivot(row) if !self.pivot(row)? => return Ok(None),
                Step::Pivot(_) => {}
                Step::Split(row) => pending.extend(self.split(row)?),
                Step::Optimal => match self.cut()? {
                    Some(cut) => self.rows.push(cut),
                    None => return Ok(Some(self.optimum())),
                },
            }
        }
    }

    fn next_step(&mut self) -> Result<Step> {
        spend(1 + self.rows.len() / 8)?;
        let is_plain = |row: &Row| !row.huge.is_zero() || row.constant.as_constant().is_some();
        for (at, row) in self.rows.iter_mut().enumerate().filter(|(_, row)| is_plain(row)) {
            let leading = if row.huge.is_zero() { &row.constant.constant } else { &row.huge };
            row.holds = !leading.is_negative();
            if !row.holds {
                return Ok(Step::Pivot(at));
            }
        }
        let mut open = None;
        for (at, row) in self.rows.iter_mut().enumerate().filter(|(_, row)| !row.holds) {
            row.holds = self.context.proves_non_negative(&row.constant)?;
            if row.holds {
                continue;
            }
            // Where it is zero, a pivot does no harm. A row that cannot rise must hold as it is.
            let can_rise = row.factors.iter().any(Int::is_positive);
            if self.context.proves_non_negative(&(-row.constant.clone() - i64::from(!can_rise)))? {
                return Ok(Step::Pivot(at));
            }
            if open.is_none() || !can_rise {
                open = Some(at);
            }
        }
        Ok(open.map_or(Step::Optimal, Step::Split))
    }

    /// Keeps the parameters for which a row holds, and gives the problem for the others.
    fn split(&mut self, at: usize) -> Result<Option<Self>> {
        let constant = self.rows[at].constant.clone();
        let mut rest = None;
        if self.rows[at].factors.iter().any(Int::is_positive) {
            spend_on_rows(self.rows.len() * (1 + self.rank / 8) + self.region.len())?;
            rest.insert(self.clone()).restrict(Constraint::negative(constant.clone()));
        }
        self.restrict(Constraint::non_negative(constant));
        self.rows[at].holds = true;
        Ok(rest)
    }

    fn restrict(&mut self, constraint: Constraint) {
        self.context.assume(&constraint);
        self.region.push(constraint);
    }

    /// Raises a row to zero by the column that raises the unknowns least. False if there is none.
    fn pivot(&mut self, at: usize) -> Result<bool> {
        let pivot = self.rows[at].clone();
        let rising = (0..self.rank).filter(|&column| pivot.factors[column].is_positive());
        let Some(column) = rising.min_by(|&a, &b| {
            let mut orders = self.rows[..self.rank].iter().map(|Row { factors, .. }| {
                (&factors[a] * &pivot.factors[b]).cmp(&(&factors[b] * &pivot.factors[a]))
            });
            orders.find(|order| order.is_ne()).unwrap_or(a.cmp(&b))
        }) else {
            return Ok(false);
        };
        for row in self.rows.iter_mut().filter(|row| !row.factors[column].is_zero()) {
            spend(2 + self.rank / 4 + 4 * (row.constant.size() + pivot.constant.size()))?;
            row.substitute(column, &pivot);
        }
        Ok(true)
    }

    /// A constraint that every integer point meets and this one may not, if it is fractional.
    fn cut(&mut self) -> Result<Option<Row>> {
        for Row { factors, constant, denominator, .. } in &self.rows[..self.rank] {
            if denominator.is_unit() {
                continue;
            }
            let shortfall = -(-constant.clone()).modulo(denominator);
            spend_on_rows(1 + shortfall.size() + self.rank / 8)?;
            if !self.context.proves_non_negative(&shortfall)? {
                return Ok(Some(Row {
                    factors: factors.iter().map(|factor| factor.modulo(denominator)).collect(),
                    huge: Int::ZERO,
                    constant: shortfall,
                    denominator: denominator.clone(),
                    holds: false,
                }));
            }
        }
        Ok(None)
    }

    fn optimum(self) -> Optimum {
        let values = self.rows[..self.rank].iter().map(|row| {
            let is_finite = row.huge == &self.shift * &row.denominator;
            is_finite.then(|| row.constant.floor_div(&row.denominator))
        });
        Optimum { values: values.collect(), region: self.region }
    }
}

impl Row {
    /// Rewrites it for a column that now stands for the value of `pivot`.
    fn substitute(&mut self, column: usize, pivot: &Self) {
        let (own, scale) = (-&self.factors[column], &pivot.factors[column]);
        self.holds &= own.is_negative();
        let sources = pivot.factors.iter().chain([&pivot.huge]);
        for (target, source) in self.factors.iter_mut().chain([&mut self.huge]).zip(sources) {
            if !scale.is_unit() {
                *target = &*target * scale;
            }
            target.add_product(&own, source);
        }
        self.factors[column] = -&own * &pivot.denominator;
        self.constant = (self.constant.clone() * scale).add_scaled(&own, &pivot.constant);
        self.denominator = &self.denominator * scale;
        self.reduce();
    }

    fn reduce(&mut self) {
        let terms = self.constant.terms().iter().map(|(_, factor)| factor);
        let scalars = [&self.denominator, &self.huge, &self.constant.constant];
        let common = Int::gcd_of(scalars.into_iter().chain(terms).chain(&self.factors));
        if !common.is_unit() {
            let numbers = self.factors.iter_mut().chain([&mut self.huge, &mut self.denominator]);
            numbers.filter(|it| !it.is_zero()).for_each(|it| *it = it.floor_div(&common));
            self.constant = self.constant.map_numbers(|number| number.floor_div(&common));
        }
    }
}
