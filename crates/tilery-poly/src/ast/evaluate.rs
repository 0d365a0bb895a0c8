//! Runs generated code, for tests.

use super::{BinaryOp, Expr, Node};
use crate::Id;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvaluationError {
    #[error("`{0}` has no value")]
    Unbound(Id),
    #[error("a value does not fit in 64 bits")]
    Overflow,
    #[error("a divisor or a step is not positive")]
    NotPositive,
    /// Truncation would not round down here, which generated code promises never to need.
    #[error("`/` or `%` has a negative dividend and a remainder")]
    NegativeDividend,
}

type Result<T> = std::result::Result<T, EvaluationError>;

impl Expr {
    /// The value, with 1 for true and 0 for false. A later binding hides an earlier one.
    pub fn evaluate(&self, bindings: &[(Id, i64)]) -> Result<i64> {
        match self {
            Self::Int(value) => Ok(*value),
            Self::Var(id) => {
                let binding = bindings.iter().rfind(|(own, _)| own == id);
                binding.map(|(_, value)| *value).ok_or_else(|| EvaluationError::Unbound(id.clone()))
            }
            Self::Neg(operand) => BinaryOp::Sub.apply(0, operand.evaluate(bindings)?),
            Self::Binary(op, left, right) => match (op, &**left, &**right) {
                (BinaryOp::Eq, Self::Binary(BinaryOp::Rem, dividend, divisor), Self::Int(0)) => {
                    let divisor = positive(divisor.evaluate(bindings)?)?;
                    Ok((dividend.evaluate(bindings)? % divisor == 0).into())
                }
                _ => op.apply(left.evaluate(bindings)?, right.evaluate(bindings)?),
            },
        }
    }
}

impl BinaryOp {
    fn apply(self, a: i64, b: i64) -> Result<i64> {
        Ok(match self {
            Self::Add => a.checked_add(b).ok_or(EvaluationError::Overflow)?,
            Self::Sub => a.checked_sub(b).ok_or(EvaluationError::Overflow)?,
            Self::Mul => a.checked_mul(b).ok_or(EvaluationError::Overflow)?,
            Self::Div | Self::Rem if a % positive(b)? < 0 => {
                return Err(EvaluationError::NegativeDividend);
            }
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::FloorDiv => a.div_euclid(positive(b)?),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Eq => (a == b).into(),
            Self::Le => (a <= b).into(),
            Self::Lt => (a < b).into(),
            Self::Ge => (a >= b).into(),
            Self::Gt => (a > b).into(),
            Self::And => (a != 0 && b != 0).into(),
            Self::Or => (a != 0 || b != 0).into(),
        })
    }
}

fn positive(value: i64) -> Result<i64> {
    if value > 0 { Ok(value) } else { Err(EvaluationError::NotPositive) }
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
            Self::For { iterator, lower, upper, step, body } => {
                let range = lower.evaluate(bindings)?..=upper.evaluate(bindings)?;
                let step = usize::try_from(positive(*step)?).unwrap_or(usize::MAX);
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
