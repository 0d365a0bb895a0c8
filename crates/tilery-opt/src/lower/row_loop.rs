//! The vector loop of a row kernel.

use tilery_ir::{Builder, Callee, IntPredicate, Scalar, Type, Value, Visibility};

use super::row_kernel::{Ending, RowKernel, RowNode};
use super::{Lowering, operators};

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
pub struct Position {
    cell: Value,
    mask: Option<Value>,
    /// For each row, its consecutive aligned vectors from `cell` on, if it is shuffled.
    windows: Vec<Vec<Value>>,
}

impl Body<'_> {
    pub fn position(&self, cell: Value, mask: Option<Value>) -> Position {
        Position { cell, mask, windows: vec![Vec::new(); self.rows.len()] }
    }

    fn masked(&self, b: &mut Builder, count: Value) {
        let lanes = self.kernel.lanes as i64;
        let (zero, step, whole) = (b.index(0), b.index(lanes), b.index(-lanes));
        let whole = b.andi(count, whole);
        let run = |b: &mut Builder, cell, mask| {
            let values = self.stored_values(b, &self.position(cell, mask));
            self.store(b, &values, cell, mask);
            Vec::new()
        };
        b.for_loop(zero, whole, step, &[], |b, cell, _| run(b, cell, None));
        let (has_tail, rest) = (b.cmpi(IntPredicate::Slt, whole, count), b.subi(count, whole));
        let mask = b.create_mask(rest, self.kernel.lanes);
        let tail = b.begin_if(has_tail);
        run(b, whole, Some(mask));
        b.end_if(tail, &[]);
    }

    fn overhanging(&self, b: &mut Builder, count: Value) {
        let (kernel, lanes) = (self.kernel, self.kernel.lanes as i64);
        let (zero, step) = (b.index(0), b.index(lanes));
        let mut inits = Vec::new();
        for (number, row) in kernel.rows.iter().enumerate() {
            inits.extend(
                (0..row.window as i64).map(|n| self.load(b, number, zero, n * lanes, None)),
            );
        }
        let is_delayed = kernel.ending == Ending::Delayed;
        for &(row, ..) in kernel.stores.iter().filter(|_| is_delayed) {
            inits.push(
                b.zero(Type::vector(kernel.lanes, operators::stored(kernel.rows[row].dtype))),
            );
        }
        let last = b.for_loop(zero, count, step, &inits, |b, cell, carried| {
            let (windows, pending) = self.windows(b, cell, carried);
            for &row in &kernel.prefetches {
                b.prefetch(self.rows[row], &[cell], false, PREFETCH_LOCALITY);
            }
            let mut yields: Vec<_> =
                windows.iter().flat_map(|it| it.iter().skip(1)).copied().collect();
            let values = self.stored_values(b, &Position { cell, mask: None, windows });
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

    /// Adds one fresh vector to each carried window. Also gives the rest of `carried`.
    fn windows<'c>(
        &self,
        b: &mut Builder,
        cell: Value,
        mut carried: &'c [Value],
    ) -> (Vec<Vec<Value>>, &'c [Value]) {
        let mut windows = Vec::new();
        for (number, row) in self.kernel.rows.iter().enumerate() {
            let mut window = carried.split_off(..row.window).expect("a value for each").to_vec();
            if row.window > 0 {
                window.push(self.load(
                    b,
                    number,
                    cell,
                    (row.window * self.kernel.lanes) as i64,
                    None,
                ));
            }
            windows.push(window);
        }
        (windows, carried)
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

    /// The values to store, in their stored types.
    fn stored_values(&self, b: &mut Builder, position: &Position) -> Vec<Value> {
        let (values, nodes) = (self.evaluate(b, position), &self.kernel.nodes);
        let stores = self.kernel.stores.iter();
        stores.map(|&(_, _, node)| operators::to_memory(b, values[node], nodes[node].1)).collect()
    }

    /// The value of each node.
    pub fn evaluate(&self, b: &mut Builder, position: &Position) -> Vec<Value> {
        let (nodes, lanes) = (&self.kernel.nodes, self.kernel.lanes);
        let mut values: Vec<Value> = Vec::new();
        for (node, dtype) in nodes {
            values.push(match *node {
                RowNode::Uniform(number) => b.broadcast(self.uniforms[number], lanes),
                RowNode::Ramp(number, step) => {
                    ramp(b, self.uniforms[number], step, position.cell, lanes)
                }
                RowNode::Load(row, offset) => {
                    let loaded = match &position.windows[row][..] {
                        [] => self.load(b, row, position.cell, offset, position.mask),
                        window => shifted(b, window, offset as usize, lanes),
                    };
                    operators::from_memory(b, loaded, *dtype)
                }
                RowNode::Apply(operator, ref operands) => {
                    let arguments: Vec<_> =
                        operands.iter().map(|&operand| values[operand]).collect();
                    operator.apply(b, nodes[operands[0]].1, &arguments)
                }
            });
        }
        values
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
