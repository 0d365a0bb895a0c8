//! Makes the small pieces of program that the optimiser adds for its own bookkeeping.

use tilery_program::{
    Access, BinaryOp, Comparison, DType, Expr, ExprId, Index, Loop, LoopId, Node, Program,
    Statement,
};

pub struct Nodes<'a>(pub &'a mut Program);

impl Nodes<'_> {
    pub fn index(&mut self, index: impl Into<Index>) -> ExprId {
        self.0.exprs.add(Expr::Index(index.into()), DType::I64)
    }

    pub fn load(&mut self, cell: &Access) -> ExprId {
        self.0.exprs.add(Expr::Load(cell.clone()), self.0.arrays[cell.array].dtype)
    }

    pub fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.0.exprs.add(Expr::Binary(op, [a, b]), self.0.exprs.dtype(a))
    }

    pub fn compare(&mut self, comparison: Comparison, operands: [ExprId; 2]) -> ExprId {
        self.0.exprs.add(Expr::Compare(comparison, operands), DType::Bool)
    }

    pub fn when(&mut self, comparison: Comparison, operands: [ExprId; 2], then: Vec<Node>) -> Node {
        Node::If { condition: self.compare(comparison, operands), then, otherwise: Vec::new() }
    }

    pub fn increase(&mut self, cell: &Access, by: ExprId) -> Node {
        let old = self.load(cell);
        Self::assign(cell, self.binary(BinaryOp::Add, old, by))
    }

    pub fn assign(cell: &Access, value: ExprId) -> Node {
        Self::fill(cell, value, Vec::new())
    }

    pub fn fill(cells: &Access, value: ExprId, extents: Vec<Index>) -> Node {
        let (target, origin) = (cells.clone(), Default::default());
        Node::Statement(Statement { extents, target, value, reduction: None, origin })
    }

    pub fn repeat(id: LoopId, count: &Index, body: Vec<Node>) -> Node {
        Node::Loop(Loop { id, count: Some(count.clone()), carried: Vec::new(), body })
    }
}
