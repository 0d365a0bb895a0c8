//! Piecewise quasi-affine functions.

use crate::budget::metered;
use crate::formula::{Case, Constraint, Formula};
use crate::linear::Var;
use crate::{Map, Result, Tuple};

/// A partial function between tuples, given by explicit expressions on domains that do not overlap.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) input: Tuple,
    pub(crate) output: Tuple,
    /// Domains and values are over `In` and parameters.
    pub(crate) cases: Vec<Case>,
}

impl Function {
    pub fn input(&self) -> &Tuple {
        &self.input
    }

    pub fn output(&self) -> &Tuple {
        &self.output
    }

    /// Its graph.
    pub fn to_map(&self) -> Map {
        let formula: Formula = self
            .cases
            .iter()
            .filter_map(|case| {
                case.domain.and(
                    case.values
                        .iter()
                        .enumerate()
                        .map(|(at, value)| Constraint::equate(Var::Out(at), value)),
                )
            })
            .collect();
        Map { input: self.input.clone(), output: self.output.clone(), formula }
    }
}

impl Map {
    /// The same pairs as an explicit function, unless some input has two outputs.
    pub fn to_function(&self) -> Result<Function> {
        let cases = metered(|| self.formula.explicit_cases(self.output.rank()))?;
        Ok(Function { input: self.input.clone(), output: self.output.clone(), cases })
    }
}
