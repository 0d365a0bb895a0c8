//! Chooses the values that are computed once, ahead of the row, and then shifted in registers.
//!
//! A column is a part of the value whose loads all have one offset along the row. In
//!
//! ```text
//! (a[y - 1, x - 1] + a[y + 1, x - 1]) + (a[y - 1, x + 1] + a[y + 1, x + 1])
//! ```
//!
//! both operands are the same column, so one addition and two shuffles give both. The simplest
//! column is a load.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use tilery_program::{Access, DType, Expr, ExprId};

use super::survey::{Survey, Uniform};
use crate::lower::operators::Operator;
use crate::nest::{Rows, Style, each_row};

/// Which columns may have windows.
#[derive(Clone, Copy)]
pub struct Reuse {
    loads: bool,
    sums: bool,
}

impl Reuse {
    pub const NONE: Self = Self { loads: false, sums: false };
    pub const ALL: [Self; 4] = [
        Self { loads: true, sums: false },
        Self { loads: true, sums: true },
        Self { loads: false, sums: true },
        Self::NONE,
    ];
}

/// A part of the value in one of the jammed rows.
pub type Part = (ExprId, Rows);

/// A column with a window.
#[derive(Clone, Copy)]
pub struct Column {
    /// One of its occurrences, and that one's offset from the target.
    pub example: Part,
    pub offset: i64,
    /// The offsets of the window's oldest and newest vectors.
    pub ends: [i64; 2],
}

#[derive(Default)]
pub struct Windows {
    pub columns: IndexMap<usize, Column>,
    /// The parts that are taken from windows, each with its column and offset.
    pub uses: HashMap<Part, (usize, i64)>,
}

/// A column, whatever its offset.
#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Row(Access),
    Uniform(Uniform),
    Apply(Operator, Vec<usize>),
}

struct Finder<'a> {
    survey: &'a Survey<'a>,
    jam: Rows,
    shapes: IndexSet<Shape>,
    numbers: HashMap<Part, usize>,
    /// For each shape, how many loads it has, up to two.
    loads: Vec<usize>,
    /// And the offsets at which it occurs.
    offsets: Vec<BTreeSet<i64>>,
}

impl Windows {
    pub fn choose(survey: &Survey, jam: Rows, reuse: Reuse, vector_bytes: usize) -> Self {
        if !reuse.loads && !reuse.sums {
            return Self::default();
        }
        let (finder, lanes) = (Finder::new(survey, jam), survey.lanes(vector_bytes));
        let origin = survey.row(&survey.step.target, [0, 0]).1;
        // How the program's arrays lie against the target is not known, so only reuse pays there.
        let is_padded = matches!(survey.step.style, Style::Padded { .. });
        let is_allowed = |id: ExprId, shape: usize| {
            let (dtype, is_load) = (survey.program.exprs.dtype(id), finder.is_load(shape));
            dtype != DType::Bool
                && dtype.bytes() * lanes == vector_bytes
                && (is_padded || !is_load || finder.offsets[shape].len() > 1)
                && if is_load { reuse.loads } else { reuse.sums && finder.loads[shape] > 1 }
        };
        let shifted = finder.outermost(|id, shape, at| at != origin && is_allowed(id, shape));
        let shared = finder.overlapping(shifted.iter().map(|&(_, shape, _)| shape).collect());
        let chosen = finder.outermost(|id, shape, at| {
            (at != origin || shared.contains(&shape)) && is_allowed(id, shape)
        });
        let (mut windows, lanes) = (Self::default(), lanes as i64);
        for (example, shape, at) in chosen {
            let offset = at - origin;
            let column =
                windows.columns.entry(shape).or_insert(Column { example, offset, ends: [0; 2] });
            column.ends[0] = column.ends[0].min(offset.div_euclid(lanes) * lanes);
            column.ends[1] = column.ends[1].max((offset + lanes - 1).div_euclid(lanes) * lanes);
            windows.uses.insert(example, (shape, offset));
        }
        // Sums can only share their parts if they are computed in the same place.
        let mut sums: Vec<_> =
            windows.columns.iter_mut().filter(|it| !finder.is_load(*it.0)).collect();
        let lead = sums.iter().map(|(_, column)| column.ends[1]).fold(0, i64::max);
        sums.iter_mut().for_each(|(_, column)| column.ends[1] = lead);
        windows
    }
}

impl<'a> Finder<'a> {
    fn new(survey: &'a Survey, jam: Rows) -> Self {
        let (shapes, numbers, loads, offsets) = Default::default();
        let (mut finder, exprs) =
            (Self { survey, jam, shapes, numbers, loads, offsets }, &survey.program.exprs);
        for row in each_row(jam) {
            for (&id, variation) in &survey.variations {
                let shape = match &exprs[id] {
                    _ if !variation.along => Shape::Uniform(survey.uniform(id, row)),
                    _ if variation.column.is_none() => continue,
                    Expr::Load(access) => Shape::Row(survey.row(access, row).0),
                    expr => Shape::Apply(
                        Operator::of(expr, exprs.dtype(id)).expect("not a leaf"),
                        expr.operands().iter().map(|&it| finder.numbers[&(it, row)]).collect(),
                    ),
                };
                let loads = match &shape {
                    Shape::Apply(_, operands) => operands.iter().map(|&it| finder.loads[it]).sum(),
                    other => usize::from(matches!(other, Shape::Row(_))),
                };
                let (number, is_new) = finder.shapes.insert_full(shape);
                finder.loads.extend(is_new.then_some(loads.min(2)));
                finder.offsets.extend(is_new.then(BTreeSet::new));
                finder.offsets[number].extend(variation.column);
                finder.numbers.insert((id, row), number);
            }
        }
        finder
    }

    fn is_load(&self, shape: usize) -> bool {
        matches!(self.shapes[shape], Shape::Row(_))
    }

    /// The largest columns that pass the test, with their shapes and offsets.
    fn outermost(&self, test: impl Fn(ExprId, usize, i64) -> bool) -> Vec<(Part, usize, i64)> {
        let mut found = Vec::new();
        for row in each_row(self.jam) {
            let mut reached = HashSet::from([self.survey.step.value]);
            for (&id, variation) in self.survey.variations.iter().rev() {
                let column = variation.column.map(|at| (self.numbers[&(id, row)], at));
                match column.filter(|&(shape, at)| test(id, shape, at)) {
                    _ if !reached.contains(&id) => {}
                    Some((shape, at)) => found.push(((id, row), shape, at)),
                    None => reached.extend(self.survey.program.exprs[id].operands()),
                }
            }
        }
        found
    }

    /// The given shapes, and those that have a sum in common with one of them.
    fn overlapping(&self, mut shapes: HashSet<usize>) -> HashSet<usize> {
        let operands = |shape: usize| match &self.shapes[shape] {
            Shape::Apply(_, operands) => &operands[..],
            _ => &[],
        };
        let is_sum = |shape: &usize| self.loads[*shape] > 1;
        for shape in (0..self.shapes.len()).rev() {
            if shapes.contains(&shape) {
                shapes.extend(operands(shape).iter().copied().filter(is_sum));
            }
        }
        for shape in 0..self.shapes.len() {
            if operands(shape).iter().any(|it| is_sum(it) && shapes.contains(it)) {
                shapes.insert(shape);
            }
        }
        shapes
    }
}
