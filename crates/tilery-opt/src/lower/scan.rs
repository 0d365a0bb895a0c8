//! The loops that the integer-set library generated, and the rows of each step's instances.

use std::collections::BTreeMap;

use tilery_ir::{IntPredicate, Value};
use tilery_poly::Id;
use tilery_poly::ast::{BinaryOp as LoopOp, Expr, Node};
use tilery_program::{BinaryOp, Var};

use super::Lowering;
use super::operators::{self, Operator};
use super::row::{Call, Uniform, identity};
use crate::nest::{LOW, Loops, Scan, Step, Style, Symbol};
use crate::simplify::reductions::CHUNK;

type Iterators = BTreeMap<Id, Value>;

impl Lowering<'_> {
    pub fn scan(&mut self, scan: &Scan, loops: &Loops) {
        self.node((scan, loops), &loops.root, &mut Iterators::new());
    }

    fn node(&mut self, scan: (&Scan, &Loops), node: &Node, iterators: &mut Iterators) {
        match node {
            Node::For { iterator, lower, upper, step, body } => {
                let [lower, last] =
                    [lower, upper].map(|bound| self.loop_expr(scan.1, bound, iterators));
                let (end, step) = (self.b.add_const(last, 1), self.b.index(*step));
                let begun = self.b.begin_for(lower, end, step, &[]);
                iterators.insert(iterator.clone(), begun.iv);
                self.node(scan, body, iterators);
                self.b.end_for(begun, &[]);
            }
            Node::If { condition, then, otherwise } => {
                let condition = self.loop_expr(scan.1, condition, iterators);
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
                let step = &scan.0.steps[scan.1.steps[statement]];
                for (k, argument) in arguments.iter().enumerate() {
                    let var = if k < step.lags.len() { Var::Axis(k) } else { Symbol::Level.var() };
                    let value = self.loop_expr(scan.1, argument, iterators);
                    self.vars.insert(var, value);
                }
                self.b.set_location(&self.program.name, step.origin.line, 0);
                self.each_image(step, scan.0.rows, step.lags.len() + 1);
            }
        }
    }

    fn loop_expr(&mut self, loops: &Loops, expr: &Expr, iterators: &Iterators) -> Value {
        let (op, x, y) = match expr {
            Expr::Int(value) => return self.b.index(*value),
            Expr::Var(id) => {
                return loops.space.var(id).map_or_else(|| iterators[id], |var| self.vars[&var]);
            }
            Expr::Neg(x) => (LoopOp::Sub, self.b.index(0), self.loop_expr(loops, x, iterators)),
            Expr::Binary(op, x, y) => {
                (*op, self.loop_expr(loops, x, iterators), self.loop_expr(loops, y, iterators))
            }
        };
        let b = &mut self.b;
        match op {
            LoopOp::Add => b.addi(x, y),
            LoopOp::Sub => b.subi(x, y),
            LoopOp::Mul => b.muli(x, y),
            LoopOp::Div => b.divsi(x, y),
            LoopOp::Rem => b.remsi(x, y),
            LoopOp::FloorDiv => b.floordivsi(x, y),
            LoopOp::Min => b.minsi(x, y),
            LoopOp::Max => b.maxsi(x, y),
            LoopOp::Eq => b.cmpi(IntPredicate::Eq, x, y),
            LoopOp::Le => b.cmpi(IntPredicate::Sle, x, y),
            LoopOp::Lt => b.cmpi(IntPredicate::Slt, x, y),
            LoopOp::Ge => b.cmpi(IntPredicate::Sge, x, y),
            LoopOp::Gt => b.cmpi(IntPredicate::Sgt, x, y),
            LoopOp::And => b.andi(x, y),
            LoopOp::Or => b.ori(x, y),
        }
    }

    /// Runs the step in those images of the first `axes` axes that its rows meet. The axes are
    /// bound to the wavefront's position.
    fn each_image(&mut self, step: &Step, rows: i64, axes: usize) {
        let Some(k) = (0..axes).rev().find(|&k| step.has_images(k)) else {
            return self.instance(step, rows);
        };
        let period = self.periods[k].expect("an axis with images is periodic");
        let (first, end, one) = (self.b.index(-1), self.b.index(2), self.b.index(1));
        let images = self.b.begin_for(first, end, one, &[]);
        self.vars.insert(Symbol::Shift(k).var(), self.b.muli(images.iv, period));
        let mut cells = step.bounds.axes[k].clone();
        if k < step.lags.len() {
            cells.lower.push(step.first_cell(k, rows));
            cells.upper.push(step.first_cell(k, rows) + step.stride(k, rows));
        }
        let [low, high] = self.interval(&cells);
        let has_cells = self.b.cmpi(IntPredicate::Slt, low, high);
        self.when(has_cells, |this| this.each_image(step, rows, k));
        self.b.end_for(images, &[]);
    }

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
        if let Style::Chunks(op) = step.style {
            return self.count(along, [start, end], CHUNK, |this| this.chunk(step, call, op, end));
        }
        let Some(call) = call else {
            return self
                .count(along, [start, end], 1, |this| this.assign(&step.target, step.value));
        };
        if matches!(step.style, Style::Padded { .. }) {
            let origin = self.vars[&Symbol::Tile(step.lags.len(), LOW).var()];
            let (distance, whole) =
                (self.b.subi(start, origin), self.b.index(-(call.kernel.lanes as i64)));
            let aligned = self.b.andi(distance, whole);
            start = self.b.addi(origin, aligned);
        }
        self.call_kernel(step, call, [start, end], inside);
    }

    /// Reduces the chunk that starts where the last axis is bound to.
    fn chunk(&mut self, step: &Step, call: Option<&Call>, op: BinaryOp, row_end: Value) {
        let (along, dtype) = (Var::Axis(step.lags.len()), self.program.exprs.dtype(step.value));
        let (start, (memref, cell)) = (self.vars[&along], self.cell(&step.target));
        let end = self.b.add_const(start, CHUNK);
        let end = self.b.minsi(end, row_end);
        let total = if let Some(call) = call {
            self.call_kernel(step, call, [start, end], None)[0]
        } else {
            let first = self.b.constant(operators::stored(dtype), &[identity(op, dtype)]);
            let one = self.b.index(1);
            let cells = self.b.begin_for(start, end, one, &[first]);
            self.vars.insert(along, cells.iv);
            let value = self.scalar(step.value);
            let value = operators::to_memory(&mut self.b, value, dtype);
            let next = Operator::Binary(op).apply(&mut self.b, dtype, &[cells.args[0], value]);
            self.b.end_for(cells, &[next])[0]
        };
        self.b.store(total, memref, &cell);
    }

    fn call_kernel(
        &mut self,
        step: &Step,
        call: &Call,
        [start, end]: [Value; 2],
        inside: Option<[Value; 2]>,
    ) -> Vec<Value> {
        let along = Var::Axis(step.lags.len());
        self.vars.insert(along, start);
        let mut arguments = vec![self.b.subi(end, start)];
        for (access, overhang) in &call.rows {
            let size = self.b.add_const(arguments[0], *overhang);
            let row = self.row(access, along, size);
            arguments.push(self.of_unknown_size(row));
        }
        arguments.extend(call.uniforms.iter().map(|uniform| self.uniform(step, uniform, inside)));
        let callee = self.row_kernel(&call.kernel, &arguments);
        self.b.call(&callee, &arguments)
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
