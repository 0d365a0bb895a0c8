//! The vector loop of a row kernel.

use std::collections::HashMap;

use tilery_ir::{Builder, Callee, IntPredicate, Scalar, Type, Value, Visibility};

use super::kernel::{Ending, RowKernel, RowNode, Window};
use crate::lower::{Lowering, operators};

/// Keep in every cache but the nearest.
const PREFETCH_LOCALITY: u8 = 2;

impl Lowering<'_> {
    pub fn row_kernel(&mut self, kernel: &RowKernel, arguments: &[Value]) -> Callee {
        let types: Vec<_> = arguments.iter().map(|&argument| self.b.type_of(argument)).collect();
        let (b, number) = (&mut self.b, self.row_kernels.len());
        let entry = self.row_kernels.entry((kernel.clone(), types.clone()));
        let define = || {
            let kind = match kernel.ending {
                Ending::Masked => "row",
                Ending::Overhanging | Ending::Delayed => "tile_rows",
                Ending::Reduced(..) => "chunk",
            };
            let function =
                b.begin_function(&format!("{kind}_{number}"), Visibility::Private, &types);
            let (rows, uniforms) = function.args[1..].split_at(kernel.rows.len());
            let body = Body { kernel, rows, uniforms };
            let (count, mut results) = (function.args[0], Vec::new());
            match kernel.ending {
                Ending::Masked => body.masked(b, count),
                Ending::Overhanging | Ending::Delayed => body.overhanging(b, count),
                Ending::Reduced(op, node) => results.push(body.reduced(b, count, op, node)),
            }
            b.end_function(function, &results)
        };
        entry.or_insert_with(define).clone()
    }
}

pub struct Body<'a> {
    pub kernel: &'a RowKernel,
    rows: &'a [Value],
    uniforms: &'a [Value],
}

/// One vector of cells.
pub struct Position<'a> {
    pub cell: Value,
    pub mask: Option<Value>,
    /// For each window, its values from the iterations before, the oldest first.
    pub earlier: &'a [&'a [Value]],
}

impl Body<'_> {
    fn masked(&self, b: &mut Builder, count: Value) {
        let lanes = self.kernel.lanes as i64;
        let (zero, step, whole) = (b.index(0), b.index(lanes), b.index(-lanes));
        let whole = b.andi(count, whole);
        let run = |b: &mut Builder, cell, mask| {
            let values = self.evaluate(b, &Position { cell, mask, earlier: &[] }, &self.stored());
            let values = self.in_stored_types(b, &values);
            self.store(b, &values, cell, mask);
            Vec::new()
        };
        b.for_loop(zero, whole, step, &[], |b, cell, _| {
            self.prefetch(b, cell);
            run(b, cell, None)
        });
        let (has_tail, rest) = (b.cmpi(IntPredicate::Slt, whole, count), b.subi(count, whole));
        let mask = b.create_mask(rest, self.kernel.lanes);
        let tail = b.begin_if(has_tail);
        run(b, whole, Some(mask));
        b.end_if(tail, &[]);
    }

    fn overhanging(&self, b: &mut Builder, count: Value) {
        let (kernel, lanes) = (self.kernel, self.kernel.lanes as i64);
        let (zero, step) = (b.index(0), b.index(lanes));
        let mut inits = self.first_windows(b);
        let is_delayed = kernel.ending == Ending::Delayed;
        for &(row, ..) in kernel.stores.iter().filter(|_| is_delayed) {
            inits.push(
                b.zero(Type::vector(kernel.lanes, operators::stored(kernel.rows[row].dtype))),
            );
        }
        let last = b.for_loop(zero, count, step, &inits, |b, cell, carried| {
            let mut pending = carried;
            let split =
                |window: &Window| pending.split_off(..window.length).expect("a value for each");
            let earlier: Vec<_> = kernel.windows.iter().map(split).collect();
            self.prefetch(b, cell);
            let roots: Vec<_> =
                kernel.windows.iter().map(|it| it.node).chain(self.stored()).collect();
            let computed =
                self.evaluate(b, &Position { cell, mask: None, earlier: &earlier }, &roots);
            let (newest, values) = computed.split_at(earlier.len());
            let windows = earlier.iter().zip(newest);
            let mut yields: Vec<_> =
                windows.flat_map(|(old, new)| old.iter().chain([new]).skip(1)).copied().collect();
            let values = self.in_stored_types(b, values);
            if is_delayed {
                let before = b.add_const(cell, -lanes);
                self.store(b, pending, before, None);
                yields.extend(values);
            } else {
                self.store(b, &values, cell, None);
            }
            yields
        });
        if is_delayed {
            let (end, whole) = (b.add_const(count, -1), b.index(-lanes));
            let cell = b.andi(end, whole);
            self.store(b, &last[last.len() - kernel.stores.len()..], cell, None);
        }
    }

    /// The windows' values from before the first cell.
    fn first_windows(&self, b: &mut Builder) -> Vec<Value> {
        let windows = &self.kernel.windows;
        let mut values = vec![Vec::new(); windows.len()];
        for back in (1..=windows.iter().map(|it| it.length).max().unwrap_or(0)).rev() {
            let open: Vec<_> = (0..windows.len()).filter(|&n| windows[n].length >= back).collect();
            let roots: Vec<_> = open.iter().map(|&n| windows[n].node).collect();
            let cell = b.index(-((back * self.kernel.lanes) as i64));
            let computed = self.evaluate(b, &Position { cell, mask: None, earlier: &[] }, &roots);
            open.into_iter().zip(computed).for_each(|(n, value)| values[n].push(value));
        }
        values.concat()
    }

    pub fn prefetch(&self, b: &mut Builder, cell: Value) {
        for &(row, offset) in &self.kernel.prefetches {
            let at = b.add_const(cell, offset);
            b.prefetch(self.rows[row], &[at], false, PREFETCH_LOCALITY);
        }
    }

    fn load(
        &self,
        b: &mut Builder,
        row: usize,
        cell: Value,
        offset: i64,
        mask: Option<Value>,
    ) -> Value {
        let at = b.add_const(cell, offset);
        b.transfer_read(self.rows[row], &[at], 0, self.kernel.lanes, mask)
    }

    fn store(&self, b: &mut Builder, values: &[Value], cell: Value, mask: Option<Value>) {
        for (&(row, offset, _), &value) in self.kernel.stores.iter().zip(values) {
            let at = b.add_const(cell, offset);
            b.transfer_write(value, self.rows[row], &[at], 0, mask);
        }
    }

    fn stored(&self) -> Vec<usize> {
        self.kernel.stores.iter().map(|&(_, _, node)| node).collect()
    }

    fn in_stored_types(&self, b: &mut Builder, values: &[Value]) -> Vec<Value> {
        let types = self.stored().into_iter().map(|node| self.kernel.nodes[node].1);
        values
            .iter()
            .zip(types)
            .map(|(&value, dtype)| operators::to_memory(b, value, dtype))
            .collect()
    }

    /// The values of the nodes in `roots`.
    pub fn evaluate(&self, b: &mut Builder, position: &Position, roots: &[usize]) -> Vec<Value> {
        let (RowKernel { nodes, lanes, windows, .. }, mut values) = (self.kernel, HashMap::new());
        let needed = self.kernel.needed(roots.iter().copied());
        for (number, (node, dtype)) in
            nodes.iter().enumerate().filter(|(number, _)| needed[*number])
        {
            let value = match *node {
                RowNode::Uniform(number) => b.broadcast(self.uniforms[number], *lanes),
                RowNode::Ramp(number, step) => {
                    ramp(b, self.uniforms[number], step, position.cell, *lanes)
                }
                RowNode::Load(row, offset) => {
                    let loaded = self.load(b, row, position.cell, offset, position.mask);
                    operators::from_memory(b, loaded, *dtype)
                }
                RowNode::Shifted(window, lane) => {
                    let vectors =
                        [position.earlier[window], &[values[&windows[window].node]]].concat();
                    shifted(b, &vectors, lane, *lanes)
                }
                RowNode::Apply(operator, ref operands) => {
                    let arguments: Vec<_> =
                        operands.iter().map(|operand| values[operand]).collect();
                    operator.apply(b, nodes[operands[0]].1, &arguments)
                }
            };
            values.insert(number, value);
        }
        roots.iter().map(|root| values[root]).collect()
    }
}

/// The vector that starts `offset` lanes into `window`.
fn shifted(b: &mut Builder, window: &[Value], offset: usize, lanes: usize) -> Value {
    let (first, lane) = (offset / lanes, offset % lanes);
    let picked: Vec<_> = (lane..lane + lanes).collect();
    b.shuffle(window[first], window[offset.div_ceil(lanes)], &picked)
}

fn ramp(b: &mut Builder, first: Value, step: i64, cell: Value, lanes: usize) -> Value {
    let cell = b.index_cast(cell, Scalar::I64);
    let advance = b.mul_const(cell, step);
    let start = b.addi(first, advance);
    let steps: Vec<_> =
        (0..lanes as i64).map(|lane| lane.wrapping_mul(step).cast_unsigned()).collect();
    let (starts, steps) =
        (b.broadcast(start, lanes), b.constant(Type::vector(lanes, Scalar::I64), &steps));
    b.addi(starts, steps)
}
