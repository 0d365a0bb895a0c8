//! The loops that the integer-set library generated, and the rows of each step's instances.

use std::collections::BTreeMap;

use tilery_ir::{IntPredicate, Value};
use tilery_poly::Id;
use tilery_poly::ast::{BinaryOp, Expr, Node};
use tilery_program::Var;

use super::Lowering;
use super::row_kernel::{Call, Uniform};
use crate::nest::{LOW, Scan, Step, Style, Symbol};

type Iterators = BTreeMap<Id, Value>;

impl Lowering<'_> {
    pub fn scan(&mut self, scan: &Scan) {
        self.node(scan, &scan.loops, &mut Iterators::new());
    }

    fn node(&mut self, scan: &Scan, node: &Node, iterators: &mut Iterators) {
        match node {
            Node::For { iterator, lower, upper, step, body } => {
                let [lower, last] =
                    [lower, upper].map(|bound| self.loop_expr(scan, bound, iterators));
                let (end, step) = (self.b.add_const(last, 1), self.b.index(*step));
                let begun = self.b.begin_for(lower, end, step, &[]);
                iterators.insert(iterator.clone(), begun.iv);
                self.node(scan, body, iterators);
                self.b.end_for(begun, &[]);
            }
            Node::If { condition, then, otherwise } => {
                let condition = self.loop_expr(scan, condition, iterators);
                let mut begun = self.b.begin_if(condition);
                self.node(scan, then, iterators);
                if let Some(otherwise) = otherwise {
                    self.b.begin_else(&mut begun, &[]);
                    self.node(scan, otherwise, iterators);
                }
                self.b.end_if(begun, &[]);
            }
            Node::Block(nodes) => nodes.iter().for_each(|node| self.node(scan, node, iterators)),
            Node::Mark(_, body) => self.node(scan, body, iterators),
            Node::Call { statement, arguments } => {
                let step = &scan.steps[statement];
                for (k, argument) in arguments.iter().enumerate() {
                    let var = if k < step.lags.len() { Var::Axis(k) } else { Symbol::Level.var() };
                    let value = self.loop_expr(scan, argument, iterators);
                    self.vars.insert(var, value);
                }
                self.b.set_location(&self.program.name, step.origin.line, 0);
                self.instance(step, scan.rows);
            }
        }
    }

    fn loop_expr(&mut self, scan: &Scan, expr: &Expr, iterators: &Iterators) -> Value {
        let (op, x, y) = match expr {
            Expr::Int(value) => return self.b.index(*value),
            Expr::Var(id) => {
                return scan.space.var(id).map_or_else(|| iterators[id], |var| self.vars[&var]);
            }
            Expr::Neg(x) => (BinaryOp::Sub, self.b.index(0), self.loop_expr(scan, x, iterators)),
            Expr::Binary(op, x, y) => {
                (*op, self.loop_expr(scan, x, iterators), self.loop_expr(scan, y, iterators))
            }
        };
        let b = &mut self.b;
        match op {
            BinaryOp::Add => b.addi(x, y),
            BinaryOp::Sub => b.subi(x, y),
            BinaryOp::Mul => b.muli(x, y),
            BinaryOp::Div => b.divsi(x, y),
            BinaryOp::Rem => b.remsi(x, y),
            BinaryOp::FloorDiv => b.floordivsi(x, y),
            BinaryOp::Min => b.minsi(x, y),
            BinaryOp::Max => b.maxsi(x, y),
            BinaryOp::Eq => b.cmpi(IntPredicate::Eq, x, y),
            BinaryOp::Le => b.cmpi(IntPredicate::Sle, x, y),
            BinaryOp::Lt => b.cmpi(IntPredicate::Slt, x, y),
            BinaryOp::Ge => b.cmpi(IntPredicate::Sge, x, y),
            BinaryOp::Gt => b.cmpi(IntPredicate::Sgt, x, y),
            BinaryOp::And => b.andi(x, y),
            BinaryOp::Or => b.ori(x, y),
        }
    }

    /// The axes are bound to the wavefront's position.
    fn instance(&mut self, step: &Step, rows: i64) {
        let along = step.lags.len();
        let [start, end] = self.interval(&step.bounds.axes[along]);
        let has_cells = self.b.cmpi(IntPredicate::Slt, start, end);
        self.when(has_cells, |this| {
            for k in 0..along {
                let first = this.index(&step.first_cell(k, rows));
                this.vars.insert(Var::Axis(k), first);
            }
            let call = Call::of(this.program, this.options, step, rows);
            let Some(across) = along.checked_sub(1).filter(|_| rows > 1) else {
                return this.rows(step, call.as_ref(), [start, end], None);
            };
            let first = this.vars[&Var::Axis(across)];
            let mut range = [first, this.b.add_const(first, rows)];
            let [low, high] = this.interval(&step.bounds.axes[across]);
            let jam = call.as_ref().map_or(1, |call| call.jam);
            if jam == 1 {
                range = [this.b.maxsi(range[0], low), this.b.minsi(range[1], high)];
            }
            let inside = Some([low, this.b.add_const(high, -1)]).filter(|_| jam > 1);
            let body = |this: &mut Self| this.rows(step, call.as_ref(), [start, end], inside);
            if jam == rows { body(this) } else { this.count(Var::Axis(across), range, jam, body) }
        });
    }

    /// One row, or a jammed group of which only those from `inside[0]` to `inside[1]` are real.
    fn rows(
        &mut self,
        step: &Step,
        call: Option<&Call>,
        [mut start, end]: [Value; 2],
        inside: Option<[Value; 2]>,
    ) {
        let along = Var::Axis(step.lags.len());
        let Some(call) = call else {
            return self
                .count(along, [start, end], 1, |this| this.assign(&step.target, step.value));
        };
        if matches!(step.style, Style::Padded(_)) {
            let origin = self.vars[&Symbol::Tile(step.lags.len(), LOW).var()];
            let (distance, whole) =
                (self.b.subi(start, origin), self.b.index(-(call.kernel.lanes as i64)));
            let aligned = self.b.andi(distance, whole);
            start = self.b.addi(origin, aligned);
        }
        self.vars.insert(along, start);
        let mut arguments = vec![self.b.subi(end, start)];
        for (access, overhang) in &call.rows {
            let size = self.b.add_const(arguments[0], *overhang);
            let row = self.row(access, along, size);
            arguments.push(self.of_unknown_size(row));
        }
        arguments.extend(call.uniforms.iter().map(|uniform| self.uniform(step, uniform, inside)));
        let callee = self.row_kernel(&call.kernel, &arguments);
        self.b.call(&callee, &arguments);
    }

    /// So that rows of a constant length can share a kernel with the others.
    fn of_unknown_size(&mut self, row: Value) -> Value {
        let mut ty = self.b.module().memref_of(row).expect("a row is a memref").clone();
        ty.sizes = vec![None];
        let ty = self.b.memref_type(ty);
        self.b.memref_cast(row, ty)
    }

    fn uniform(&mut self, step: &Step, uniform: &Uniform, inside: Option<[Value; 2]>) -> Value {
        let (Some(row), Some([low, high])) = (uniform.row, inside) else {
            return self.scalar(uniform.value);
        };
        let across = Var::Axis(step.lags.len() - 1);
        let first = self.vars[&across];
        let row = self.b.add_const(first, row);
        let row = self.b.minsi(row, high);
        let real = self.b.maxsi(row, low);
        self.vars.insert(across, real);
        let value = self.scalar(uniform.value);
        self.vars.insert(across, first);
        value
    }
}
