//! How much arithmetic a value takes, for choices that are made before there is a kernel.

use std::collections::BTreeSet;

use tilery_program::{BinaryOp, Expr, ExprId, Exprs, UnaryOp};

use crate::region::mentions_axis;

const DIVISION: usize = 8;
const ELEMENTARY: usize = 30;
/// Keeping a stage's values in a buffer costs as much as this: a store, loads and a call.
pub const STAGE: usize = 6;

/// The operations at each cell, with the slow ones counted as several.
pub fn operations(exprs: &Exprs, value: ExprId) -> usize {
    varying(exprs, value).into_iter().map(|id| weight(&exprs[id])).sum()
}

/// The parts of `value` that differ from cell to cell.
pub fn varying(exprs: &Exprs, value: ExprId) -> BTreeSet<ExprId> {
    let mut varying = BTreeSet::new();
    for id in exprs.reachable(value) {
        let varies = match &exprs[id] {
            Expr::Load(load) => load.indices.iter().any(mentions_axis),
            Expr::Index(index) => mentions_axis(index),
            other => other.operands().iter().any(|operand| varying.contains(operand)),
        };
        varying.extend(varies.then_some(id));
    }
    varying
}

fn weight(expr: &Expr) -> usize {
    use BinaryOp::{Atan2, Divide, FloorDivide, Fmod, Power, Remainder, VectorAtan2, VectorPower};
    match expr {
        Expr::Unary(UnaryOp::Sqrt, _) | Expr::Binary(Divide, _) => DIVISION,
        Expr::Unary(UnaryOp::Libm(_) | UnaryOp::Vector(_), _)
        | Expr::Binary(Power | VectorPower | Atan2 | VectorAtan2, _)
        | Expr::Binary(FloorDivide | Remainder | Fmod, _) => ELEMENTARY,
        other => usize::from(!other.operands().is_empty()),
    }
}
