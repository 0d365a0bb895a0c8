//! Runs generated code, for tests.

use super::{BinaryOp, Expr, Node};
use crate::Id;
use crate::int::Int;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvaluationError {
    #[error("`{0}` has no value")]
    Unbound(Id),
    #[error("a value does not fit in 64 bits")]
    Overflow,
    #[error("a divisor or a step is not positive")]
    NotPositive,
    #[error("the text of a wide constant is not a number")]
    NotANumber,
    #[error("a loop never ends")]
    Endless,
    /// Truncation would not round down here, which generated code promises never to need.
    #[error("`/` or `%` has a negative dividend and a remainder")]
    NegativeDividend,
}

type Result<T> = std::result::Result<T, EvaluationError>;

impl Expr {
    /// The value, with 1 for true and 0 for false. A later binding hides an earlier one.
    /// Only the result has to fit in 64 bits.
    pub fn evaluate(&self, bindings: &[(Id, i64)]) -> Result<i64> {
        self.exact(bindings)?.to_i64().map_err(|_| EvaluationError::Overflow)
    }

    fn exact(&self, bindings: &[(Id, i64)]) -> Result<Int> {
        match self {
            Self::Int(value) => Ok(Int::from(*value)),
            Self::Wide(digits) => digits.parse().map_err(|_| EvaluationError::NotANumber),
            Self::Var(id) => {
                let binding = bindings.iter().rfind(|(own, _)| own == id);
                Ok(Int::from(binding.ok_or_else(|| EvaluationError::Unbound(id.clone()))?.1))
            }
            Self::Neg(operand) => Ok(-operand.exact(bindings)?),
            Self::Binary(op, left, right) => match (op, &**left, &**right) {
                (BinaryOp::Eq, Self::Binary(BinaryOp::Rem, dividend, divisor), Self::Int(0)) => {
                    let divisor = positive(divisor.exact(bindings)?)?;
                    Ok(truth(dividend.exact(bindings)?.is_multiple_of(&divisor)))
                }
                _ => op.apply(left.exact(bindings)?, right.exact(bindings)?),
            },
        }
    }
}

impl BinaryOp {
    fn apply(self, a: Int, b: Int) -> Result<Int> {
        Ok(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div | Self::Rem
                if !a.is_multiple_of(&positive(b.clone())?) && a.is_negative() =>
            {
                return Err(EvaluationError::NegativeDividend);
            }
            Self::Div | Self::FloorDiv => a.floor_div(&positive(b)?),
            Self::Rem => a.modulo(&b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Eq => truth(a == b),
            Self::Le => truth(a <= b),
            Self::Lt => truth(a < b),
            Self::Ge => truth(a >= b),
            Self::Gt => truth(a > b),
            Self::And => truth(!a.is_zero() && !b.is_zero()),
            Self::Or => truth(!a.is_zero() || !b.is_zero()),
        })
    }
}

fn truth(holds: bool) -> Int {
    Int::from(i64::from(holds))
}

fn positive(value: Int) -> Result<Int> {
    if value.is_positive() { Ok(value) } else { Err(EvaluationError::NotPositive) }
}

impl Node {
    /// The calls that the code makes, in order, with their arguments.
    pub fn trace(&self, params: &[(Id, i64)]) -> Result<Vec<(Id, Vec<i64>)>> {
        let mut calls = Vec::new();
        self.run(&mut params.to_vec(), &mut calls)?;
        Ok(calls)
    }

    fn run(&self, bindings: &mut Vec<(Id, i64)>, calls: &mut Vec<(Id, Vec<i64>)>) -> Result<()> {
        match self {
            Self::For { iterator, lower, upper, step, body, .. } => {
                let upper = upper.as_ref().ok_or(EvaluationError::Endless)?;
                if lower.exact(bindings)? > upper.exact(bindings)? {
                    return Ok(());
                }
                let range = lower.evaluate(bindings)?..=upper.evaluate(bindings)?;
                let step = positive(Int::from(*step))?.to_count();
                for value in range.step_by(step) {
                    bindings.push((iterator.clone(), value));
                    body.run(bindings, calls)?;
                    bindings.pop();
                }
                Ok(())
            }
            Self::If { condition, then, otherwise } => {
                let taken = if condition.evaluate(bindings)? != 0 {
                    Some(then)
                } else {
                    otherwise.as_ref()
                };
                taken.map_or(Ok(()), |branch| branch.run(bindings, calls))
            }
            Self::Block(nodes) => nodes.iter().try_for_each(|node| node.run(bindings, calls)),
            Self::Mark(_, body) => body.run(bindings, calls),
            Self::Call { statement, arguments } => {
                let values = arguments.iter().map(|argument| argument.evaluate(bindings));
                calls.push((statement.clone(), values.collect::<Result<_>>()?));
                Ok(())
            }
        }
    }
}
