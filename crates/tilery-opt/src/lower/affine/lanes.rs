//! The vector loops of an affine nest: rows, and blocks in registers.

use std::collections::HashMap;

use tilery_ir::{IntPredicate, Scalar, Type, Value};
use tilery_program::{Access, BinaryOp, Expr, ExprId, Var};

use crate::affine::{Assignment, Block, Carry, Row, Span};
use crate::lower::Lowering;
use crate::lower::operators::{self, Operator};
use crate::lower::row::identity;
use crate::region::mentions;

/// The values of a variable from its present one on. One lane is a scalar.
#[derive(Clone, Copy)]
struct Lanes {
    var: Var,
    count: usize,
    /// The lanes that exist, and how many there are up to the last of them.
    mask: Option<(Value, Value)>,
}

type Known = HashMap<ExprId, Value>;

impl Lowering<'_> {
    fn lanes_of(&mut self, access: &Access, lanes: Lanes) -> (Value, [Value; 1], Option<Value>) {
        let size = lanes.mask.map_or_else(|| self.b.index(lanes.count as i64), |(_, size)| size);
        (self.row(access, lanes.var, size), [self.b.index(0)], lanes.mask.map(|(mask, _)| mask))
    }

    fn store_lanes(&mut self, it: &Assignment, value: Value, lanes: Lanes) {
        let value = operators::to_memory(&mut self.b, value, self.program.exprs.dtype(it.value));
        let (row, first, mask) = self.lanes_of(&it.target, lanes);
        self.b.transfer_write(value, row, &first, 0, mask);
    }

    fn lanewise(&mut self, id: ExprId, lanes: Lanes, known: &mut Known) -> Value {
        if let Some(&value) = known.get(&id) {
            return value;
        }
        let exprs = &self.program.exprs;
        let (expr, dtype) = (&exprs[id], exprs.dtype(id));
        let value = if let Some(fused) = self.multiply_add(id, lanes, known) {
            fused
        } else if let Some(operator) = Operator::of(expr, dtype) {
            let operands: Vec<_> =
                expr.operands().iter().map(|&it| self.lanewise(it, lanes, known)).collect();
            operator.apply(&mut self.b, exprs.dtype(expr.operands()[0]), &operands)
        } else {
            self.leaf(id, lanes)
        };
        known.insert(id, value);
        value
    }

    fn leaf(&mut self, id: ExprId, lanes: Lanes) -> Value {
        let exprs = &self.program.exprs;
        if lanes.count == 1 {
            return self.scalar(id);
        }
        if let Expr::Load(access) = &exprs[id]
            && mentions(exprs, id, &|var| *var == lanes.var)
        {
            let (row, first, mask) = self.lanes_of(access, lanes);
            let loaded = self.b.transfer_read(row, &first, 0, lanes.count, mask);
            return operators::from_memory(&mut self.b, loaded, exprs.dtype(id));
        }
        let first = self.scalar(id);
        let same = self.b.broadcast(first, lanes.count);
        let Expr::Index(index) = &exprs[id] else { return same };
        let step = |lane: i64| (lane * index.coefficient(&lanes.var)).cast_unsigned();
        let steps: Vec<_> = (0..lanes.count as i64).map(step).collect();
        let steps = self.b.constant(Type::vector(lanes.count, Scalar::I64), &steps);
        self.b.addi(same, steps)
    }

    /// Under `fastmath`, a sum in which products are rounded with the addition.
    fn multiply_add(&mut self, id: ExprId, lanes: Lanes, known: &mut Known) -> Option<Value> {
        let exprs = &self.program.exprs;
        let may_fuse = self.options.fastmath && self.options.machine.has_fma && lanes.count > 1;
        let Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), [left, right]) = exprs[id]
        else {
            return None;
        };
        (may_fuse && exprs.dtype(id).is_float()).then(|| {
            let swaps =
                op == BinaryOp::Add && matches!(exprs[left], Expr::Binary(BinaryOp::Multiply, _));
            let (first, second) = if swaps { (right, left) } else { (left, right) };
            let sum = self.lanewise(first, lanes, known);
            self.add_term(sum, (second, op == BinaryOp::Subtract), lanes, known)
        })
    }

    fn add_term(
        &mut self,
        sum: Value,
        (term, is_negated): (ExprId, bool),
        lanes: Lanes,
        known: &mut Known,
    ) -> Value {
        let exprs = &self.program.exprs;
        let is_product = |id| matches!(exprs[id], Expr::Binary(BinaryOp::Multiply, _));
        match exprs[term] {
            Expr::Binary(BinaryOp::Multiply, factors) => {
                let [x, y] = factors.map(|it| self.lanewise(it, lanes, known));
                let x = if is_negated { self.b.negf(x) } else { x };
                self.b.fma(x, y, sum)
            }
            Expr::Binary(BinaryOp::Add, terms) if terms.into_iter().all(is_product) => terms
                .iter()
                .fold(sum, |sum, &it| self.add_term(sum, (it, is_negated), lanes, known)),
            _ => {
                let value = self.lanewise(term, lanes, known);
                if is_negated { self.b.subf(sum, value) } else { self.b.addf(sum, value) }
            }
        }
    }

    pub(super) fn affine_row(&mut self, row: &Row) {
        self.b.set_location(&self.program.name, row.assignment.origin.line, 0);
        let [low, high] = self.range(&row.counter);
        let has_cells = self.b.cmpi(IntPredicate::Slt, low, high);
        self.when(has_cells, |this| this.whole_row(row, [low, high]));
    }

    fn whole_row(&mut self, row: &Row, [low, high]: [Value; 2]) {
        let (it, exprs) = (&row.assignment, &self.program.exprs);
        let (lanes, dtype) =
            (Lanes { var: row.counter.var, count: row.lanes, mask: None }, exprs.dtype(it.value));
        let is_fixed = |&id: &ExprId| {
            id != it.old
                && matches!(exprs[id], Expr::Load(_))
                && !mentions(exprs, id, &|var| *var == lanes.var)
        };
        let fixed: Known = exprs
            .reachable(it.value)
            .into_iter()
            .filter(is_fixed)
            .map(|id| (id, self.leaf(id, lanes)))
            .collect();
        let advance = |this: &mut Self, first: Value, lanes: Lanes, carried: &[Value]| {
            this.vars.insert(lanes.var, first);
            let mut known = fixed.clone();
            known.extend(carried.iter().map(|&value| (it.old, value)));
            let value = this.lanewise(it.value, lanes, &mut known);
            if carried.is_empty() {
                let changed = this.changed(it, value, lanes, &known);
                this.store_lanes(it, value, changed);
            }
            let next = |&old| lanes.mask.map_or(value, |(mask, _)| this.b.select(mask, value, old));
            carried.iter().map(next).collect::<Vec<_>>()
        };
        let start = match row.carry {
            Carry::Nothing => vec![],
            Carry::Cell => vec![self.scalar(it.old)],
            Carry::Partials(op) => vec![self.b.constant(
                Type::vector(row.lanes, operators::stored(dtype)),
                &[identity(op, dtype)],
            )],
        };
        let (length, step, last) = (
            self.b.subi(high, low),
            self.b.index(row.lanes as i64),
            self.b.index(row.lanes as i64 - 1),
        );
        let rest = self.b.andi(length, last);
        let end = self.b.subi(high, rest);
        let begun = self.b.begin_for(low, end, step, &start);
        let next = advance(self, begun.iv, lanes, &begun.args);
        let mut carried = self.b.end_for(begun, &next);
        if row.lanes > 1 {
            let has_tail = self.b.cmpi(IntPredicate::Slt, end, high);
            let mut tail = self.b.begin_if(has_tail);
            let mask = Some((self.b.create_mask(rest, row.lanes), rest));
            let next = advance(self, end, Lanes { mask, ..lanes }, &carried);
            self.b.begin_else(&mut tail, &next);
            carried = self.b.end_if(tail, &carried);
        }
        carried.into_iter().for_each(|value| self.finish_cell(row, value));
    }

    /// The lanes worth storing. A running minimum seldom changes, and a clean line of the cache need
    /// not be written back.
    fn changed(&mut self, it: &Assignment, value: Value, lanes: Lanes, known: &Known) -> Lanes {
        let exprs = &self.program.exprs;
        let differs = match exprs[it.value] {
            Expr::Binary(BinaryOp::Minimum | BinaryOp::Maximum, operands)
                if operands.contains(&it.old) && exprs.dtype(it.value).is_integer() =>
            {
                self.b.cmpi(IntPredicate::Ne, value, known[&it.old])
            }
            Expr::Select([condition, _, kept]) if kept == it.old => known[&condition],
            _ => return lanes,
        };
        let (mask, size) = lanes.mask.unwrap_or((differs, self.b.index(lanes.count as i64)));
        Lanes { mask: Some((self.b.andi(mask, differs), size)), ..lanes }
    }

    fn finish_cell(&mut self, Row { assignment, carry, lanes, .. }: &Row, mut value: Value) {
        let dtype = self.program.exprs.dtype(assignment.value);
        if let Carry::Partials(op) = *carry {
            let (old, b) = (self.scalar(assignment.old), &mut self.b);
            for half in (0..lanes.ilog2()).rev().map(|bit| 1 << bit) {
                let other =
                    b.shuffle(value, value, &Vec::from_iter((0..*lanes).map(|lane| lane ^ half)));
                value = Operator::Binary(op).apply(b, dtype, &[value, other]);
            }
            let total = b.extract(value, 0);
            value = Operator::Binary(op).apply(b, dtype, &[old, total]);
        }
        let (value, (memref, cell)) =
            (operators::to_memory(&mut self.b, value, dtype), self.cell(&assignment.target));
        self.b.store(value, memref, &cell);
    }

    /// The lanes that are within a span.
    fn within(&mut self, span: &Span, lanes: Lanes) -> Lanes {
        let (first, [low, high], b) = (self.vars[&lanes.var], self.span(span), &mut self.b);
        let [skipped, size] = [low, high].map(|bound| b.subi(bound, first));
        let [before, until] = [skipped, size].map(|count| b.create_mask(count, lanes.count));
        let from = b.not(before);
        Lanes { mask: Some((b.andi(from, until), size)), ..lanes }
    }

    pub(super) fn register_block(
        &mut self,
        Block { steps, along: (var, first), lanes, cells }: &Block,
    ) {
        self.b.set_location(&self.program.name, cells[0].0.origin.line, 0);
        let (first, [low, high], one) = (self.index(first), self.range(steps), self.b.index(1));
        self.vars.insert(*var, first);
        let all = Lanes { var: *var, count: *lanes, mask: None };
        let masks: Vec<_> = cells.iter().map(|(_, span)| self.within(span, all)).collect();
        let start: Vec<_> =
            cells.iter().zip(&masks).map(|((it, _), &lanes)| self.leaf(it.old, lanes)).collect();
        let begun = self.b.begin_for(low, high, one, &start);
        self.vars.insert(steps.var, begun.iv);
        let mut known: Known =
            cells.iter().map(|(it, _)| it.old).zip(begun.args.iter().copied()).collect();
        let next: Vec<_> =
            cells.iter().map(|(it, _)| self.lanewise(it.value, all, &mut known)).collect();
        let values = self.b.end_for(begun, &next);
        for (((it, _), lanes), value) in cells.iter().zip(masks).zip(values) {
            self.store_lanes(it, value, lanes);
        }
    }
}
