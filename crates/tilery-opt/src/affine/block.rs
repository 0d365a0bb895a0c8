//! Register tiling and packing, for statements that update a matrix from a row and a column.
//!
//! In `c[i, j] = f(c[i, j], a(i, k), b(k, j))`, the values of `a` for a tile and of `b` for one
//! panel of its columns are packed into buffers. A block of `c` then stays in registers for the
//! whole loop over `k`. Each cell sees its updates in the source's order, so the bits stay.
//!
//! Source: Goto and van de Geijn, "Anatomy of high-performance matrix multiplication" (2008).

use std::collections::{BTreeMap, BTreeSet};

use tilery_poly::scheduler::Row;
use tilery_poly::{Affine, Dim};
use tilery_program::{Access, ArrayId, Condition, Expr, ExprId, Exprs, Index, Var};

use super::arrange::Arranger;
use super::code::{Block, Carry, Code, Conditions, Inner};
use super::dependence::{Dependence, Group, behind};
use super::inner::{Stride, own_axis};
use super::shadow::{axes, in_floor, is_empty, mentions, pruned, shadow, span};
use super::task::Task;
use super::tile::{Strip, nested};
use crate::obstacle::Attempt;
use crate::region::{self, axis};
use crate::simplify::temporary;

const BLOCK_ROWS: i64 = 6;
const MAX_PACKED: usize = 6;
/// The operations in a block's update of one cell.
const MAX_OPERATIONS: usize = 8;

/// A task of that form.
pub struct Product {
    pub task: usize,
    /// The axes of `i`, `k` and `j`.
    axes: [Var; 3],
    /// For each row of the band, the one axis that it follows.
    followed: Vec<Var>,
    /// The conditions that tie `k` to `i` or `j`.
    slanted: Conditions,
}

impl Product {
    /// Diagonal tiles run without blocks, so a triangle gets smaller tiles, and square ones.
    pub fn tile_sizes(&self, group: &Group, rows: &[Row]) -> Vec<i64> {
        let is_clean = self.slanted.is_empty()
            && rows.iter().filter(|it| !it.coincident).count() < 2
            && group.tasks.len() == 1;
        let size = |var: &Var| match self.axes.iter().position(|it| it == var) {
            None => 2,
            Some(1) if is_clean => 128,
            Some(_) if is_clean => 192,
            Some(_) => 96,
        };
        self.followed.iter().map(size).collect()
    }

    /// Whether the dependence only passes a cell on along `k`.
    fn is_accumulation(&self, group: &Group, dependence: &Dependence) -> Attempt<bool> {
        let mut holds = dependence.is_between_targets;
        for k in 0..group.tasks[self.task].rank {
            let (edge, values) =
                (&dependence.edge, vec![Affine::var(Dim::Out(k)); group.tasks.len()]);
            holds = holds
                && !if Var::Axis(k) == self.axes[1] {
                    edge.is_reversed_by(&values)?
                } else {
                    edge.crosses(&values)?
                };
        }
        Ok(holds)
    }

    /// The task with no condition between `k` and the cell.
    fn squared(&self, task: &Task) -> Task {
        let mut task = task.clone();
        task.domain.retain(|it| !self.slanted.contains(it));
        task
    }
}

/// The largest parts of a task's value that need only one of `i` and `j`, and not the cell.
/// `None` if some leaf needs both, or if too much is left.
fn operands(exprs: &Exprs, task: &Task, [i, k, j]: [Var; 3]) -> Option<BTreeSet<ExprId>> {
    let has = |id, var| region::mentions(exprs, id, &|it| *it == var);
    let (mut pending, mut operands, mut inner) =
        (vec![task.value], BTreeSet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        match &exprs[id] {
            Expr::Load(load) if *load == task.target => {}
            _ if !(has(id, i) || has(id, j) || has(id, k)) => {}
            _ if !(has(id, i) && has(id, j)) => drop(operands.insert(id)),
            Expr::Load(_) | Expr::Index(_) => return None,
            expr if inner.insert(id) => pending.extend(expr.operands()),
            _ => {}
        }
    }
    (operands.len() <= MAX_PACKED && inner.len() <= MAX_OPERATIONS).then_some(operands)
}

impl Arranger<'_> {
    pub fn products(&self, group: &Group, rows: &[Row]) -> Vec<Product> {
        let complete = group.heaviest().filter(|(_, task)| task.rank == rows.len());
        complete.filter_map(|task| self.product(task, rows)).collect()
    }

    fn product(&self, (at, task): (usize, &Task), rows: &[Row]) -> Option<Product> {
        let followed: Vec<_> =
            (0..rows.len()).map(|row| own_axis(rows, row, (at, task))).collect::<Option<_>>()?;
        let with_stride =
            |stride| axes(task.rank).filter(move |&var| self.stride(&task.target, var) == stride);
        let (j, k) = (with_stride(Stride::Adjacent).last()?, with_stride(Stride::Still).last()?);
        let i = with_stride(Stride::Far)
            .filter(|&i| operands(&self.program.exprs, task, [i, k, j]).is_some())
            .last()?;
        let is_unit = |index: &Index| {
            [i, k, j].iter().all(|&var| index.coefficient(&var).abs() <= 1 && !in_floor(index, var))
        };
        let is_even = task.domain.iter().all(|it| is_unit(it.affine()))
            && rows.iter().all(|row| is_unit(&self.indices(&row.values)[at]))
            && self.has_vectors(task, j)
            && self.has_vectors(task, k);
        let is_slanted = |it: &&Condition<Var>| {
            mentions(it.affine(), k) && (mentions(it.affine(), i) || mentions(it.affine(), j))
        };
        let slanted = task.domain.iter().filter(is_slanted).cloned().collect();
        is_even.then_some(Product { task: at, axes: [i, k, j], followed, slanted })
    }

    /// Conditions for the tiles in which the tasks cannot run one after another, as blocks.
    pub fn hazards(&self, group: &Group, products: &[Product]) -> Attempt<Vec<Conditions>> {
        let mut hazards = Vec::new();
        for dependence in &group.dependences {
            let (from, to) = (dependence.edge.source, dependence.edge.sink);
            let is_kept = match products.iter().find(|it| it.task == from && from == to) {
                Some(product) => product.is_accumulation(group, dependence)?,
                None => from <= to,
            };
            if !is_kept {
                let (source, sink) = (&group.tasks[from], &group.tasks[to]);
                let window =
                    Vec::from_iter(sink.window.iter().map(|it| it.substitute(&behind(source))));
                let pairs = [&dependence.conditions[..], &source.window, &window].concat();
                hazards.push(shadow(&pairs, axes(source.rank + sink.rank))?);
            }
        }
        for product in products {
            let task = &group.tasks[product.task];
            let present = shadow(&task.conditions(), axes(task.rank))?;
            for slack in shadow(&product.slanted, [])? {
                let outside =
                    [product.squared(task).conditions(), vec![slack.affine().below(0)]].concat();
                hazards.push([shadow(&outside, axes(task.rank))?, present.clone()].concat());
            }
        }
        let mut possible = BTreeSet::new();
        for hazard in hazards {
            if !is_empty(&[&self.facts[..], &hazard].concat())? {
                possible.insert(pruned(&self.facts, hazard)?);
            }
        }
        Ok(possible.into_iter().collect())
    }

    /// The code of a product in a tile that has no hazard.
    pub fn blocks(
        &mut self,
        task: &Task,
        product: &Product,
        strips: &[Strip],
    ) -> Attempt<Vec<Code>> {
        let present = pruned(&self.facts, shadow(&task.conditions(), axes(task.rank))?)?;
        let mut task = product.squared(task);
        // The other axes become loops, and `i`, `k` and `j` become axes 0, 1 and 2.
        let mut order = product.axes.to_vec();
        order.extend(
            axes(task.rank)
                .filter(|it| !product.axes.contains(it))
                .collect::<Vec<_>>()
                .iter()
                .rev(),
        );
        let renumbered =
            |var: &Var| order.iter().position(|it| it == var).map_or(Index::var(*var), axis);
        task.substitute(&mut self.program.exprs, &renumbered);
        let edges = product.axes.map(|var| {
            let strip = &strips[product
                .followed
                .iter()
                .position(|&it| it == var)
                .expect("a row follows each axis")];
            let row = self.indices(&strip.row.values).swap_remove(product.task);
            let (sign, start) = (row.coefficient(&var), Index::var(strip.counter) * strip.size);
            let first = (start - (row - Index::var(var) * sign)) * sign
                - if sign < 0 { strip.size - 1 } else { 0 };
            (first, strip.size)
        });
        let (mut tasks, mut counters) = ([task], Vec::new());
        for k in (3..order.len()).rev() {
            counters.push(self.enter(&mut tasks, &[axis(k)])?);
        }
        let [task] = tasks;
        let (buffers, body) = self.panels(task, &edges)?;
        let function = Code::Function(buffers, nested(counters, body));
        Ok(vec![Code::If(vec![present], [vec![function], Vec::new()])])
    }

    /// `edges` has the tile's first point and its length along each axis.
    fn panels(
        &mut self,
        mut task: Task,
        edges: &[(Index, i64); 3],
    ) -> Attempt<(Vec<ArrayId>, Vec<Code>)> {
        let [(top, height), (start, depth), (left, _)] = edges;
        let vectors = if self.options.machine.vector_registers >= 32 { 4 } else { 2 };
        let width = vectors * self.lanes(&task) as i64;
        self.note(&task, Inner::Block { rows: BLOCK_ROWS as usize, columns: width as usize });
        let [panel, stripe] = [(); 2].map(|()| self.new_counter());
        let (left, first_row) = (
            left.clone() + Index::var(panel) * width,
            top.clone() + Index::var(stripe) * BLOCK_ROWS,
        );
        let all = [0, 1, 2].map(Var::Axis);
        let (mut packed, mut by_row, mut by_column) = (BTreeMap::new(), Vec::new(), Vec::new());
        for id in operands(&self.program.exprs, &task, all).expect("it is a product") {
            let (list, shape, indices) = match region::mentions(&self.program.exprs, id, &|it| {
                *it == all[2]
            }) {
                true => (&mut by_column, [*depth, width], vec![axis(1) - start, axis(2) - &left]),
                false => (
                    &mut by_row,
                    [height + BLOCK_ROWS, *depth],
                    vec![axis(0) - top, axis(1) - start],
                ),
            };
            let dtype = self.program.exprs.dtype(id);
            let array = temporary(self.program, dtype, shape.map(Index::from).into(), vec![0, 1]);
            packed.insert(id, Access { array, indices });
            list.push((packed[&id].clone(), id));
        }
        let mut code = self.pack(&task, by_row, 2)?;
        task.window.extend([axis(2).at_least(&left), axis(2).below(left.clone() + width)]);
        let panels = self.counter(std::slice::from_ref(&task), panel)?;
        let mut body = self.pack(&task, by_column, 0)?;
        task.window
            .extend([axis(0).at_least(&first_row), axis(0).below(first_row.clone() + BLOCK_ROWS)]);
        let stripes = self.counter(std::slice::from_ref(&task), stripe)?;
        let lanes = self.lanes(&task);
        task.value = unpacked(&mut self.program.exprs, task.value, &packed);
        body.push(Code::Loop(
            stripes,
            vec![self.block(task, [first_row, left], (vectors, lanes))?],
        ));
        code.push(Code::Loop(panels, body));
        Ok((packed.into_values().map(|it| it.array).collect(), code))
    }

    /// Fills buffers over the task's points, without the axis that their values do not need.
    fn pack(
        &mut self,
        task: &Task,
        buffers: Vec<(Access, ExprId)>,
        unused: usize,
    ) -> Attempt<Vec<Code>> {
        let domain = shadow(&task.conditions(), [Var::Axis(unused)])?;
        let fill = |(target, value)| {
            let mut tasks = [Task {
                domain: domain.clone(),
                window: Vec::new(),
                target,
                value,
                ..task.clone()
            }];
            tasks[0].solve(&mut self.program.exprs, &axis(unused));
            self.scoped(|this| {
                let counter = this.enter(&mut tasks, &[axis(0)])?;
                let [task] = tasks;
                Ok(Code::Loop(counter, vec![this.row(task, axis(0), Carry::Nothing)?]))
            })
        };
        buffers.into_iter().map(fill).collect()
    }

    fn block(
        &mut self,
        task: Task,
        [top, left]: [Index; 2],
        (vectors, lanes): (i64, usize),
    ) -> Attempt<Code> {
        let (mut tasks, along) = ([task], self.new_counter());
        let mut cell = tasks[0].conditions();
        cell.retain(|it| !mentions(it.affine(), Var::Axis(1)));
        let cell = pruned(&self.facts, shadow(&cell, [])?)?;
        let steps = self.enter(&mut tasks, &[axis(1)])?;
        let mut cells = Vec::new();
        for (row, vector) in (0..BLOCK_ROWS).flat_map(|row| (0..vectors).map(move |it| (row, it))) {
            let at = |var: &Var| match *var {
                Var::Axis(0) => top.clone() + row,
                Var::Axis(_) => Index::var(along) + vector * lanes as i64,
                other => Index::var(other),
            };
            let mut task = tasks[0].clone();
            task.substitute(&mut self.program.exprs, &at);
            let own = Vec::from_iter(cell.iter().map(|it| it.substitute(&at)));
            cells.push((task.assignment(&mut self.program.exprs), span(&own, along)?));
        }
        Ok(Code::Block(Block { steps, along: (along, left), lanes, cells }))
    }
}

/// `value` with loads from the buffers in place of what they hold.
fn unpacked(exprs: &mut Exprs, value: ExprId, packed: &BTreeMap<ExprId, Access>) -> ExprId {
    let mut expr = exprs[value].clone();
    match packed.get(&value) {
        Some(access) => expr = Expr::Load(access.clone()),
        None if packed.keys().all(|it| !exprs.reachable(value).contains(it)) => {}
        None => expr.operands_mut().iter_mut().for_each(|it| *it = unpacked(exprs, *it, packed)),
    }
    exprs.add(expr, exprs.dtype(value))
}
