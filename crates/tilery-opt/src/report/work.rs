//! Counts arithmetic and memory traffic.

use std::collections::BTreeMap;
use std::ops::Add;

use tilery_program::{Access, Expr, ExprId, Exprs, Index, Program, UnaryOp, Var};

use super::sizes::Sizes;
use crate::nest::{Nest, Step, Style, Symbol};
use crate::region::mentions_axis;
use crate::work::varying;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    /// Floating-point operations, without those that tiles repeat in their halos.
    pub flops: f64,
    /// The part of them in single precision.
    pub single_flops: f64,
    pub integer_operations: f64,
    /// To and from the arrays, if each pass moves each of its cells once.
    pub bytes: f64,
    /// The same, if each statement were a pass of its own.
    pub unfused_bytes: f64,
    /// Whether it leaves out branches, or passes and loops whose size the data decide.
    pub is_partial: bool,
}

impl Work {
    pub(super) fn unknown() -> Self {
        Self { is_partial: true, ..Self::default() }
    }

    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self {
            flops: self.flops * factor,
            single_flops: self.single_flops * factor,
            integer_operations: self.integer_operations * factor,
            bytes: self.bytes * factor,
            unfused_bytes: self.unfused_bytes * factor,
            ..self
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            flops: self.flops + other.flops,
            single_flops: self.single_flops + other.single_flops,
            integer_operations: self.integer_operations + other.integer_operations,
            bytes: self.bytes + other.bytes,
            unfused_bytes: self.unfused_bytes + other.unfused_bytes,
            is_partial: self.is_partial || other.is_partial,
        }
    }
}

/// The operations for one cell. In a nest, those that are the same for all cells are free.
pub(super) fn arithmetic(exprs: &Exprs, value: ExprId, in_nest: bool) -> Work {
    let parts =
        if in_nest { Vec::from_iter(varying(exprs, value)) } else { exprs.reachable(value) };
    let counts = |&id: &ExprId| match exprs[id] {
        Expr::Unary(UnaryOp::Negate | UnaryOp::Abs, _) => !exprs.dtype(id).is_float(),
        Expr::Unary(..) | Expr::Binary(..) => true,
        _ => false,
    };
    parts.into_iter().filter(counts).map(|id| operation(exprs, id)).fold(Work::default(), Add::add)
}

fn operation(exprs: &Exprs, id: ExprId) -> Work {
    let (is_float, is_narrow) = (exprs.dtype(id).is_float(), exprs.dtype(id).bytes() == 4);
    Work {
        flops: is_float.into(),
        single_flops: (is_float && is_narrow).into(),
        integer_operations: (!is_float).into(),
        ..Work::default()
    }
}

/// The work of a nest that is one statement.
pub(super) fn of_sweep(program: &Program, nest: &Nest, sizes: &Sizes) -> Work {
    let Some(grid) = sizes.grid(nest) else { return Work::unknown() };
    let of_step = |step: &Step| {
        let reduces = matches!(step.style, Style::Chunks(_));
        arithmetic(&program.exprs, step.value, true)
            + operation(&program.exprs, step.value).times(reduces.into())
    };
    let each = nest.tile.steps.iter().map(of_step).fold(Work::default(), Add::add);
    let cells = grid.iter().map(|&length| length as f64).product();
    let bytes = traffic(program, nest, sizes, &grid, 1).moved;
    Work { bytes, unfused_bytes: bytes, ..each.times(cells) }
}

#[derive(Clone, Copy)]
pub(super) struct Traffic {
    pub moved: f64,
    /// A cell that is both read and written counts once here.
    pub touched: f64,
}

/// The bytes that a nest moves to and from the program's arrays, in so many levels.
pub(super) fn traffic(
    program: &Program,
    nest: &Nest,
    sizes: &Sizes,
    grid: &[i64],
    depth: i64,
) -> Traffic {
    let mentions = |index: &Index, var: Var| index.mentions(&|it| *it == var);
    let is_final = |step: &&Step| {
        step.bounds.guards.iter().any(|guard| mentions(guard.affine(), Symbol::IsLast.var()))
    };
    let mut streams = BTreeMap::<_, [f64; 2]>::new();
    for step in nest.tile.steps.iter().filter(|step| !is_final(step)) {
        let loads = program.exprs.loads(step.value).map(|load| (load, false));
        for (Access { array, indices }, writes) in loads.chain([(&step.target, true)]) {
            let has = |var: Var| indices.iter().any(|index| mentions(index, var));
            if nest.is_scratch(*array) || writes && matches!(step.style, Style::Chunks(_)) {
                continue;
            }
            let length = |k: usize| sizes.length(&step.bounds.axes[k]).unwrap_or(grid[k]) as f64;
            let cells: f64 = (0..grid.len()).filter(|&k| has(Var::Axis(k))).map(length).product();
            let copies = if has(Symbol::Level.var()) { depth } else { 1 };
            let bytes = cells * (copies * program.arrays[*array].dtype.bytes() as i64) as f64;
            // Neighbours share a stream, but the components of a vector field do not.
            let component: Vec<_> =
                indices.iter().map(|it| (!mentions_axis(it)).then_some(it)).collect();
            let most = &mut streams.entry((*array, component)).or_default()[usize::from(writes)];
            *most = most.max(bytes);
        }
    }
    let total =
        |of: fn(f64, f64) -> f64| streams.values().map(|it| of(it[0], it[1])).fold(0.0, Add::add);
    Traffic { moved: total(Add::add), touched: total(f64::max) }
}
