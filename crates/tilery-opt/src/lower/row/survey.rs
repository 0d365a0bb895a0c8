//! How each part of a step's value varies along its row, and from row to row.

use indexmap::IndexMap;
use tilery_program::{Access, Expr, ExprId, Index, Program, Var};

use crate::nest::{ONE_ROW, Rows, Step, Style};
use crate::region::shifting;

/// An expression that the caller works out at the start of the row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Uniform {
    pub value: ExprId,
    /// For which of the jammed rows, if that matters.
    pub row: Option<Rows>,
}

#[derive(Clone, Copy)]
pub struct Variation {
    pub along: bool,
    pub across: bool,
    /// The offset along the row of all its loads, if they have one.
    pub column: Option<i64>,
}

pub struct Survey<'a> {
    pub program: &'a Program,
    pub step: &'a Step,
    pub along: Var,
    /// Operands first.
    pub variations: IndexMap<ExprId, Variation>,
}

impl<'a> Survey<'a> {
    /// `None` if an index does not advance evenly along the row.
    pub fn of(program: &'a Program, step: &'a Step) -> Option<Self> {
        let along = Var::Axis(step.lags.len());
        let mut survey = Self { program, step, along, variations: IndexMap::new() };
        for id in program.exprs.in_evaluation_order(step.value) {
            let expr = &program.exprs[id];
            let indices = match expr {
                Expr::Load(access) => &access.indices[..],
                Expr::Index(index) => std::slice::from_ref(index),
                _ => &[],
            };
            let moves = |by: Var| indices.iter().any(|it| it.mentions(&|var| *var == by));
            if moves(along) {
                linear_index(indices, along)?;
            }
            let operands = || expr.operands().iter().map(|operand| survey.variations[operand]);
            let columns = operands().filter(|it| it.along).map(|it| it.column);
            let column = match expr {
                Expr::Load(access) if moves(along) => Some(survey.row(access, [0, 0]).1),
                _ => columns.reduce(|a, b| a.filter(|_| a == b)).flatten(),
            };
            let along = moves(along) || operands().any(|it| it.along);
            let across = step.across(ONE_ROW).any(|(k, _)| moves(Var::Axis(k)))
                || operands().any(|it| it.across);
            survey.variations.insert(id, Variation { along, across, column });
        }
        let is_linear = linear_index(&step.target.indices, along).is_some();
        (is_linear || matches!(step.style, Style::Chunks(_))).then_some(survey)
    }

    pub fn uniform(&self, value: ExprId, row: Rows) -> Uniform {
        Uniform { value, row: self.variations[&value].across.then_some(row) }
    }

    /// The row that an access makes in one of the jammed rows, and its offset along it.
    pub fn row(&self, access: &Access, row: Rows) -> (Access, i64) {
        let mut moved = vec![0; self.step.lags.len() + 1];
        self.step.across(row).for_each(|(k, by)| moved[k] = by);
        let mut access = access.substitute(&shifting(&moved));
        let (k, step) = linear_index(&access.indices, self.along).expect("checked on creation");
        let offset = access.indices[k].constant_term() / step;
        access.indices[k] = access.indices[k].clone() - offset * step;
        (access, offset)
    }

    /// The loads that move along the row.
    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        let varying = self.variations.iter().filter(|(_, it)| it.along);
        varying.filter_map(|(&id, _)| match &self.program.exprs[id] {
            Expr::Load(access) => Some(access),
            _ => None,
        })
    }

    /// The distance between the cells of a row in elements, if it is known.
    pub fn stride(&self, access: &Access) -> Option<i64> {
        let (k, step) = linear_index(&access.indices, self.along)?;
        let layout = &self.program.arrays[access.array].layout;
        (layout.unit_stride && layout.order.last() == Some(&k)).then_some(step)
    }

    /// As many as the widest value allows.
    pub fn lanes(&self, vector_bytes: usize) -> usize {
        let varying = self.variations.iter().filter(|(_, it)| it.along).map(|(&id, _)| id);
        let widths =
            varying.chain([self.step.value]).map(|id| self.program.exprs.dtype(id).bytes());
        vector_bytes / widths.fold(1, usize::max)
    }
}

/// The one index that depends on `along`, and its step, if it does so linearly.
fn linear_index(indices: &[Index], along: Var) -> Option<(usize, i64)> {
    let moves = |index: &Index| index.mentions(&|var| *var == along);
    let mut moving = indices.iter().enumerate().filter(|(_, index)| moves(index));
    let (k, index) = moving.next().filter(|_| moving.next().is_none())?;
    let step = index.coefficient(&along);
    (!moves(&(index.clone() - Index::var(along) * step))).then_some((k, step))
}
