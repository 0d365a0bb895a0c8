//! What a step does along a row, as a description that says nothing of where the rows lie.
//!
//! Steps with equal descriptions share one function. Neighbouring rows are jammed into one pass,
//! so that a row which several of them read is loaded once.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use tilery_program::{Access, BinaryOp, DType, Expr, ExprId, Index, Program, UnaryOp, Var};

use super::operators::Operator;
use crate::Options;
use crate::nest::{Step, Style};
use crate::region::{axis, replacing};

/// Registers kept for the values in flight.
const WORKING_REGISTERS: usize = 8;
/// More rows at once would cost more in code and addresses than they save in loads.
const MAX_JAMMED_OPERATIONS: usize = 160;
const MAX_JAMMED_ROWS: usize = 16;

/// Operands are positions in [`RowKernel::nodes`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RowNode {
    /// One of the scalar arguments, in every lane.
    Uniform(usize),
    /// A scalar argument, plus this much for each cell of the row so far.
    Ramp(usize, i64),
    /// A row, and an offset along it.
    Load(usize, i64),
    Apply(Operator, Vec<usize>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Row {
    pub dtype: DType,
    /// If known, in elements.
    pub stride: Option<i64>,
    /// How many aligned vectors are handed from each iteration to the next, for shuffles to take
    /// their lanes from.
    pub window: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ending {
    Masked,
    Overhanging,
    /// Also overhanging. Each store waits for the next iteration's loads, which look back.
    Delayed,
    /// Masked too. It stores nothing, and gives the combination of this node's values.
    Reduced(BinaryOp, usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RowKernel {
    pub lanes: usize,
    pub ending: Ending,
    pub rows: Vec<Row>,
    pub nodes: Vec<(RowNode, DType)>,
    /// A row, an offset and a node.
    pub stores: Vec<(usize, i64, usize)>,
    pub prefetches: Vec<usize>,
}

/// An expression that the caller works out at the start of the row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Uniform {
    pub value: ExprId,
    /// For which of the jammed rows, if that matters.
    pub row: Option<i64>,
}

/// A kernel, and what to pass it after the number of cells.
pub struct Call {
    pub kernel: RowKernel,
    pub jam: i64,
    /// Where each row starts, and by how much it is longer than the number of cells.
    pub rows: Vec<(Access, i64)>,
    pub uniforms: Vec<Uniform>,
}

impl Call {
    /// `None` for a step that cannot be vectorised.
    pub fn of(program: &Program, options: &Options, step: &Step, rows: i64) -> Option<Self> {
        let describe = |jam, shuffles| Describer::new(program, options, step)?.call(jam, shuffles);
        match step.style {
            Style::Scalar => None,
            Style::Masked | Style::Chunks(_) => describe(1, false),
            Style::Padded(_) => {
                // Only AVX-512 takes any run of lanes from two vectors in one instruction.
                let modes =
                    [true, false].into_iter().skip(usize::from(options.machine.vector_bytes < 64));
                let jams = std::iter::successors(Some(rows), |&jam| (jam > 1).then_some(jam / 2));
                let candidates =
                    modes.flat_map(|shuffles| jams.clone().map(move |jam| (jam, shuffles)));
                let mut calls = candidates.filter_map(|(jam, shuffles)| describe(jam, shuffles));
                calls.find(|call| call.fits(options)).or_else(|| describe(1, false))
            }
        }
    }

    fn fits(&self, options: &Options) -> bool {
        let RowKernel { rows, nodes, .. } = &self.kernel;
        let carried: usize = rows.iter().map(|row| row.window).sum();
        let is_small = nodes.len() <= MAX_JAMMED_OPERATIONS && rows.len() <= MAX_JAMMED_ROWS;
        carried + WORKING_REGISTERS <= options.machine.vector_registers
            && (self.jam == 1 || is_small)
    }
}

/// Whether an expression changes along a row, and from row to row.
#[derive(Clone, Copy, Default)]
struct Variation {
    along: bool,
    across: bool,
}

struct Describer<'a> {
    program: &'a Program,
    options: &'a Options,
    step: &'a Step,
    along: Var,
    variations: IndexMap<ExprId, Variation>,
    nodes: IndexSet<(RowNode, DType)>,
    /// Each row, and the least and greatest offset at which it is used.
    rows: IndexMap<Access, [i64; 2]>,
    uniforms: IndexSet<Uniform>,
}

impl<'a> Describer<'a> {
    fn new(program: &'a Program, options: &'a Options, step: &'a Step) -> Option<Self> {
        let (along, across) =
            (Var::Axis(step.lags.len()), step.lags.len().checked_sub(1).map(Var::Axis));
        let mut variations: IndexMap<ExprId, Variation> = IndexMap::new();
        for id in program.exprs.in_evaluation_order(step.value) {
            let expr = &program.exprs[id];
            let indices = match expr {
                Expr::Load(access) => &access.indices[..],
                Expr::Index(index) => std::slice::from_ref(index),
                _ => &[],
            };
            let moves =
                |by: Option<Var>| indices.iter().any(|it| it.mentions(&|var| Some(*var) == by));
            let operands = || expr.operands().iter().map(|operand| variations[operand]);
            let variation = Variation {
                along: moves(Some(along)) || operands().any(|it| it.along),
                across: moves(across) || operands().any(|it| it.across),
            };
            if moves(Some(along)) {
                linear_index(indices, along)?;
            }
            variations.insert(id, variation);
        }
        if !matches!(step.style, Style::Chunks(_)) {
            linear_index(&step.target.indices, along)?;
        }
        let (nodes, rows, uniforms) = Default::default();
        Some(Self { program, options, step, along, variations, nodes, rows, uniforms })
    }

    fn call(mut self, jam: i64, shuffles: bool) -> Option<Call> {
        let mut stores = Vec::new();
        let reduced = match self.step.style {
            Style::Chunks(op) => Some(Ending::Reduced(op, self.value(0))),
            _ => None,
        };
        for row in (0..jam).filter(|_| reduced.is_none()) {
            let (value, (target, offset)) = (self.value(row), self.row(&self.step.target, row));
            stores.push((target, offset, value));
        }
        let padding = match &self.step.style {
            Style::Padded(padding) => Some(padding),
            Style::Scalar | Style::Masked | Style::Chunks(_) => None,
        };
        let upcoming = padding.iter().flat_map(|padding| &padding.prefetch);
        let upcoming: Vec<_> = upcoming.filter(|it| self.stride(it) == Some(1)).collect();
        let prefetches = upcoming.into_iter().map(|access| self.row(access, 0).0).collect();
        let widest = self.nodes.iter().map(|(_, dtype)| dtype.bytes()).fold(1, usize::max);
        let lanes = self.options.machine.vector_bytes / widest;
        let looks_back = padding.is_some_and(|it| it.in_place)
            && self
                .nodes
                .iter()
                .any(|node| matches!(node.0, RowNode::Load(_, offset) if offset < stores[0].1));
        let ending = match padding {
            None => reduced.unwrap_or(Ending::Masked),
            Some(_) if looks_back && !shuffles => Ending::Delayed,
            Some(_) => Ending::Overhanging,
        };
        let mut kernel = RowKernel {
            lanes,
            ending,
            rows: Vec::new(),
            nodes: self.nodes.iter().cloned().collect(),
            stores,
            prefetches,
        };
        let rows = self.rebase(&mut kernel, shuffles)?;
        Some(Call { kernel, jam, rows, uniforms: self.uniforms.into_iter().collect() })
    }

    /// Starts each row at the first cell that the kernel touches, so that offsets count from zero.
    fn rebase(&self, kernel: &mut RowKernel, shuffles: bool) -> Option<Vec<(Access, i64)>> {
        let (lanes, mut starts, mut rows) = (kernel.lanes as i64, Vec::new(), Vec::new());
        for (number, (access, &[least, greatest])) in self.rows.iter().enumerate() {
            let dtype = self.program.arrays[access.array].dtype;
            let is_shifted = |node: &(RowNode, DType)| matches!(node.0, RowNode::Load(row, offset) if row == number && offset % lanes != 0);
            let (mut start, mut end, mut window) = (least, greatest, 0);
            if shuffles && kernel.nodes.iter().any(is_shifted) {
                if dtype.bytes() * kernel.lanes != self.options.machine.vector_bytes {
                    return None;
                }
                (start, end) = (
                    least.div_euclid(lanes) * lanes,
                    (greatest + lanes - 1).div_euclid(lanes) * lanes,
                );
                window = ((end - start) / lanes) as usize;
            } else if shuffles && least < greatest {
                // Whole vectors apart: the earlier ones may have been overwritten.
                window = ((end - start) / lanes) as usize;
            }
            if kernel.ending == Ending::Delayed
                && kernel.stores.iter().any(|store| store.0 == number)
            {
                start = start.min(kernel.stores[0].1 - lanes);
            }
            let overhang = if matches!(self.step.style, Style::Padded(_)) { lanes - 1 } else { 0 };
            kernel.rows.push(Row { dtype, stride: self.stride(access), window });
            rows.push((access.substitute(&self.moved(self.along, start)), end - start + overhang));
            starts.push(start);
        }
        for (node, _) in &mut kernel.nodes {
            if let RowNode::Load(row, offset) = node {
                *offset -= starts[*row];
            }
        }
        kernel.stores.iter_mut().for_each(|(row, offset, _)| *offset -= starts[*row]);
        Some(rows)
    }

    fn moved(&self, var: Var, by: i64) -> impl Fn(&Var) -> Index + use<> {
        replacing(var, Index::var(var) + by)
    }

    fn stride(&self, access: &Access) -> Option<i64> {
        let (k, step) = linear_index(&access.indices, self.along)?;
        let layout = &self.program.arrays[access.array].layout;
        (layout.unit_stride && layout.order.last() == Some(&k)).then_some(step)
    }

    /// The row that an access makes in the `row`th of the jammed rows, and its offset along it.
    fn row(&mut self, access: &Access, row: i64) -> (usize, i64) {
        let mut access = match self.step.lags.len().checked_sub(1) {
            Some(across) => access.substitute(&replacing(Var::Axis(across), axis(across) + row)),
            None => access.clone(),
        };
        let (k, step) = linear_index(&access.indices, self.along).expect("checked on creation");
        let offset = access.indices[k].constant_term() / step;
        access.indices[k] = access.indices[k].clone() - offset * step;
        let entry = self.rows.entry(access);
        let number = entry.index();
        let [least, greatest] = entry.or_insert([offset; 2]);
        (*least, *greatest) = (offset.min(*least), offset.max(*greatest));
        (number, offset)
    }

    fn add(&mut self, node: RowNode, dtype: DType) -> usize {
        self.nodes.insert_full((node, dtype)).0
    }

    fn uniform(&mut self, value: ExprId, row: i64) -> usize {
        self.uniforms
            .insert_full(Uniform { value, row: self.variations[&value].across.then_some(row) })
            .0
    }

    /// The node for the step's value in the `row`th of the jammed rows.
    fn value(&mut self, row: i64) -> usize {
        let exprs = &self.program.exprs;
        let varying = self.variations.iter().filter(|(_, variation)| variation.along);
        let mut known = HashMap::new();
        for id in varying.map(|(&id, _)| id).collect::<Vec<_>>() {
            let (expr, dtype) = (&exprs[id], exprs.dtype(id));
            let node = match expr {
                Expr::Load(access) => {
                    let (number, offset) = self.row(access, row);
                    RowNode::Load(number, offset)
                }
                Expr::Index(index) => {
                    RowNode::Ramp(self.uniform(id, row), index.coefficient(&self.along))
                }
                _ => {
                    let operands =
                        expr.operands().iter().map(|&it| self.operand(it, row, &known)).collect();
                    self.operation(Operator::of(expr, dtype).expect("not a leaf"), operands, dtype)
                }
            };
            known.insert(id, self.add(node, dtype));
        }
        self.operand(self.step.value, row, &known)
    }

    fn operand(&mut self, id: ExprId, row: i64, known: &HashMap<ExprId, usize>) -> usize {
        known.get(&id).copied().unwrap_or_else(|| {
            let uniform = RowNode::Uniform(self.uniform(id, row));
            self.add(uniform, self.program.exprs.dtype(id))
        })
    }

    /// Under `fastmath`, a sum or difference takes in a product.
    fn operation(&mut self, operator: Operator, operands: Vec<usize>, dtype: DType) -> RowNode {
        let subtracts = operator == Operator::Binary(BinaryOp::Subtract);
        let contracts = self.options.fastmath && self.options.machine.has_fma && dtype.is_float();
        if contracts && (subtracts || operator == Operator::Binary(BinaryOp::Add)) {
            for side in [1, 0] {
                if let RowNode::Apply(Operator::Binary(BinaryOp::Multiply), factors) =
                    &self.nodes[operands[side]].0
                {
                    let mut fused = vec![factors[0], factors[1], operands[1 - side]];
                    if subtracts {
                        let negated = &mut fused[if side == 1 { 0 } else { 2 }];
                        *negated = self.add(
                            RowNode::Apply(Operator::Unary(UnaryOp::Negate), vec![*negated]),
                            dtype,
                        );
                    }
                    return RowNode::Apply(Operator::MultiplyAdd, fused);
                }
            }
        }
        RowNode::Apply(operator, operands)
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
