//! A description of a row's vector loop that says nothing of where the rows lie. Steps with equal
//! descriptions share one function.

use tilery_program::{BinaryOp, DType};

use crate::Machine;
use crate::lower::operators::Operator;

/// Registers kept for the values in flight.
const WORKING_REGISTERS: usize = 8;
/// Further rows' addresses are loaded from the stack.
const ADDRESS_REGISTERS: usize = 12;
/// Jamming more would cost more in compile time than it saves.
const MAX_JAMMED_NODES: usize = 200;

/// Operands are positions in [`RowKernel::nodes`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RowNode {
    /// One of the scalar arguments, in every lane.
    Uniform(usize),
    /// A scalar argument, plus this much for each cell of the row so far.
    Ramp(usize, i64),
    /// A row, and an offset along it.
    Load(usize, i64),
    /// A window, and the lane of its oldest vector at which to start.
    Shifted(usize, usize),
    Apply(Operator, Vec<usize>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Row {
    pub dtype: DType,
    /// If known, in elements.
    pub stride: Option<i64>,
}

/// A node's value, and its values in the `length` iterations before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Window {
    pub node: usize,
    pub length: usize,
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
    pub windows: Vec<Window>,
    /// A row, an offset and a node.
    pub stores: Vec<(usize, i64, usize)>,
    /// A row and an offset.
    pub prefetches: Vec<(usize, i64)>,
}

impl RowKernel {
    /// For each node, whether one of `roots` depends on it.
    pub fn needed(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root] = true);
        for (position, (node, _)) in self.nodes.iter().enumerate().rev() {
            match node {
                _ if !needed[position] => {}
                RowNode::Apply(_, operands) => operands.iter().for_each(|&it| needed[it] = true),
                RowNode::Shifted(window, _) => needed[self.windows[*window].node] = true,
                _ => {}
            }
        }
        needed
    }

    pub fn fits(&self, machine: &Machine) -> bool {
        let pending = if self.ending == Ending::Delayed { self.stores.len() } else { 0 };
        let carried = self.windows.iter().map(|window| window.length).sum::<usize>() + pending;
        carried + WORKING_REGISTERS <= machine.vector_registers
            && (self.stores.len() == 1 || self.nodes.len() <= MAX_JAMMED_NODES)
    }

    /// Roughly the instructions in one iteration, for rows that start on a vector's boundary.
    pub fn cost(&self, machine: &Machine) -> f64 {
        // Only AVX-512 takes any run of lanes from two vectors in one instruction, and only there
        // does every load that is out of line cross a cache line.
        let (shuffle, unaligned) = if machine.vector_bytes == 64 { (1.0, 3.0) } else { (2.0, 1.5) };
        let needed = self.needed(self.stores.iter().map(|store| store.2));
        let cost = |(node, _): &(RowNode, DType)| match *node {
            RowNode::Uniform(_) => 0.0,
            RowNode::Shifted(_, lane) if lane % self.lanes == 0 => 0.25,
            RowNode::Shifted(..) => shuffle,
            RowNode::Load(_, offset) if offset % self.lanes as i64 != 0 => unaligned,
            RowNode::Load(..) | RowNode::Ramp(..) | RowNode::Apply(..) => 1.0,
        };
        let live = self.nodes.iter().zip(needed).filter(|(_, is_needed)| *is_needed);
        let addresses = self.rows.len().saturating_sub(ADDRESS_REGISTERS) as f64 / 2.0;
        live.map(|(node, _)| cost(node)).sum::<f64>() + addresses + 2.0
    }
}
