//! Integer programs over many variables, as a scheduler poses them.

use crate::budget::{attempt, metered};
use crate::formula::{Constraint, tidy};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::solver::{Program, Solver};
use crate::{Affine, Condition, Dim, Result};

/// What cutting planes may cost before a search takes over.
const CUTTING_EFFORT: u64 = 10_000_000;

/// The lexicographically least natural numbers `x[0], x[1], ...` that meet the conditions.
///
/// `None` means that there are none. A variable must be below `count`.
///
/// ```
/// use tilery_poly::{Affine, least_solution};
///
/// let [x, y] = [0, 1].map(Affine::var);
/// let conditions = [(x.clone() * 3 + y.clone() * 5).equals(22), y.at_most(3)];
/// assert_eq!(least_solution(2, &conditions)?, Some(vec![4, 2]));
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn least_solution(count: usize, conditions: &[Condition<usize>]) -> Result<Option<Vec<i64>>> {
    let as_output = |&index: &usize| {
        assert!(index < count, "there is no variable {index} among {count}");
        Affine::var(Dim::Out(index))
    };
    let vars: Vec<_> = (0..count).map(Var::Out).collect();
    let given = conditions.iter().map(|it| Constraint::from(&it.substitute(&as_output)));
    let Ok(constraints) = tidy(given) else { return Ok(None) };
    let solution = metered(|| {
        // Floors may be negative, which the cuts' unknowns may not.
        let is_linear = constraints.iter().all(|it| it.expr.floors().next().is_none());
        let cut = || if is_linear { by_cuts(&vars, &constraints).map(Some) } else { Ok(None) };
        attempt(CUTTING_EFFORT, cut)?.flatten().map_or_else(|| by_search(&vars, &constraints), Ok)
    })?;
    solution.map(|values| values.iter().map(Int::to_i64).collect()).transpose()
}

fn by_cuts(vars: &[Var], constraints: &[Constraint]) -> Result<Option<Vec<Int>>> {
    let optimum = Program::new(vars, constraints, false)?.solve()?.pop();
    Ok(optimum.map(|it| it.values.into_iter().flatten().map(|value| value.constant).collect()))
}

fn by_search(vars: &[Var], constraints: &[Constraint]) -> Result<Option<Vec<Int>>> {
    let mut solver = Solver::new(constraints);
    vars.iter().for_each(|var| solver.assume(&Constraint::non_negative(Linear::var(var.clone()))));
    solver.plainest_point(vars)
}
