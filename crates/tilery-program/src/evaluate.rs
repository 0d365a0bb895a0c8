//! The plain evaluator: it runs a program as written, one point at a time.
//!
//! It is the oracle for the optimiser, so it shares nothing with it, and it checks every promise
//! that a front end makes: assumptions, types and bounds.

use std::collections::HashMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::arithmetic::binary;
use crate::{
    Access, ArrayId, Expr, ExprId, Index, Loop, LoopId, Node, Program, Scalar, Statement, Storage,
    Var,
};

/// The arrays that a program's caller owns: its arguments and results.
pub trait Memory {
    fn extent(&self, array: ArrayId, axis: usize) -> i64;
    /// The evaluator only asks for cells that lie inside the extents.
    fn load(&self, array: ArrayId, cell: &[i64]) -> Scalar;
    fn store(&mut self, array: ArrayId, cell: &[i64], value: Scalar);
    /// Hears of an [`Event`](crate::Event).
    fn event(&mut self, _id: u32, _values: &[Scalar]) {}
}

/// A promise that the program, or its caller, did not keep.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("assumption {0} does not hold")]
    Assumption(usize),
    #[error("cell {cell:?} is outside {array}, whose shape is {shape:?}")]
    OutOfBounds { array: ArrayId, cell: Vec<i64>, shape: Vec<i64> },
    #[error("the extent or trip count {0} is negative")]
    Negative(Index),
    #[error("the index {0} overflows")]
    Overflow(Index),
    #[error("{0} has the wrong type, or its operands do")]
    Type(ExprId),
}

type Result<T> = std::result::Result<T, Violation>;

/// Runs `program`, and gives the array that each of [`Program::reported`] names at the end.
pub fn evaluate(
    program: &Program,
    inputs: &[Scalar],
    memory: &mut dyn Memory,
) -> Result<Vec<ArrayId>> {
    let mut run = Run {
        program,
        inputs,
        memory,
        params: Vec::new(),
        iterations: SecondaryMap::new(),
        named: HashMap::new(),
        temporaries: HashMap::new(),
    };
    run.start()?;
    run.block(&program.body)?;
    Ok(program.reported.iter().map(|&array| run.resolve(array)).collect())
}

struct Run<'a> {
    program: &'a Program,
    inputs: &'a [Scalar],
    memory: &'a mut dyn Memory,
    params: Vec<i64>,
    iterations: SecondaryMap<LoopId, i64>,
    /// What each carried array names now.
    named: HashMap<ArrayId, ArrayId>,
    temporaries: HashMap<ArrayId, HashMap<Vec<i64>, Scalar>>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Stop,
}

impl Run<'_> {
    fn start(&mut self) -> Result<()> {
        for param in self.program.params.values() {
            self.params.push(self.single(param.value)?.to_i64());
        }
        let holds = |&at: &usize| self.program.assumptions[at].holds(&|var| self.var(var, &[]));
        match (0..self.program.assumptions.len()).find(|at| holds(at) != Some(true)) {
            Some(at) => Err(Violation::Assumption(at)),
            None => Ok(()),
        }
    }

    fn block(&mut self, nodes: &[Node]) -> Result<Flow> {
        for node in nodes {
            match node {
                Node::Statement(statement) => self.statement(statement)?,
                Node::Loop(repeated) => {
                    if self.repeat(repeated)? == Flow::Stop {
                        return Ok(Flow::Stop);
                    }
                }
                Node::If { condition, then, otherwise } => {
                    let branch = if self.single(*condition)?.to_bool() { then } else { otherwise };
                    if let flow @ (Flow::Break | Flow::Stop) = self.block(branch)? {
                        return Ok(flow);
                    }
                }
                Node::Break => return Ok(Flow::Break),
                Node::Bind { id, value } => self.iterations[*id] = self.single(*value)?.to_i64(),
                Node::Event(event) => {
                    let values = event.values.iter().map(|&value| self.single(value));
                    let values = values.collect::<Result<Vec<_>>>()?;
                    self.memory.event(event.id, &values);
                    if event.stops {
                        return Ok(Flow::Stop);
                    }
                }
            }
        }
        Ok(Flow::Next)
    }

    fn repeat(&mut self, repeated: &Loop) -> Result<Flow> {
        let count = repeated.count.as_ref().map_or(Ok(i64::MAX), |count| self.length(count))?;
        self.rename(repeated.carried.iter().map(|carried| (carried.variable, carried.initial)));
        for iteration in 0..count {
            self.iterations[repeated.id] = iteration;
            match self.block(&repeated.body)? {
                Flow::Next => {}
                Flow::Break => break,
                Flow::Stop => return Ok(Flow::Stop),
            }
            self.rename(repeated.carried.iter().map(|carried| (carried.variable, carried.next)));
        }
        Ok(Flow::Next)
    }

    fn rename(&mut self, moves: impl Iterator<Item = (ArrayId, ArrayId)>) {
        let moves: Vec<_> = moves.map(|(to, from)| (to, self.resolve(from))).collect();
        self.named.extend(moves);
    }

    fn resolve(&self, array: ArrayId) -> ArrayId {
        self.named.get(&array).copied().unwrap_or(array)
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let Statement { extents, target, value, reduction, .. } = statement;
        if self.program.exprs.dtype(*value) != self.program.arrays[target.array].dtype {
            return Err(Violation::Type(*value));
        }
        let extents = extents.iter().map(|e| self.length(e)).collect::<Result<Vec<_>>>()?;
        let steps = self.program.exprs.reachable(*value);
        let writes = points(&extents)
            .map(|point| Ok((self.cell(target, &point)?, self.value(&steps, &point)?)))
            .collect::<Result<Vec<_>>>()?;
        let array = self.resolve(target.array);
        for (cell, value) in writes {
            let value = reduction.map_or(value, |by| binary(by.op, self.load(array, &cell), value));
            self.store(array, cell, value);
        }
        Ok(())
    }

    fn single(&self, expr: ExprId) -> Result<Scalar> {
        self.value(&self.program.exprs.reachable(expr), &[])
    }

    /// The value of the last of `steps`, which are sorted and include all its operands.
    fn value(&self, steps: &[ExprId], point: &[i64]) -> Result<Scalar> {
        let mut values: Vec<Scalar> = Vec::with_capacity(steps.len());
        for &id in steps {
            let (expr, dtype) = (&self.program.exprs[id], self.program.exprs.dtype(id));
            let value = match expr {
                Expr::Input(input) => Some(self.inputs[input.index()]),
                Expr::Extent(array, axis) => Some(self.memory.extent(*array, *axis).into()),
                Expr::Index(index) => Some(self.index(index, point)?.into()),
                Expr::Load(at) => Some(self.load(self.resolve(at.array), &self.cell(at, point)?)),
                Expr::Binary(_, [a, b]) | Expr::Compare(_, [a, b]) | Expr::Select([_, a, b])
                    if self.program.exprs.dtype(*a) != self.program.exprs.dtype(*b) =>
                {
                    None
                }
                _ => expr.apply(dtype, |operand| values[steps.partition_point(|&s| s < operand)]),
            };
            values.push(value.filter(|value| value.dtype() == dtype).ok_or(Violation::Type(id))?);
        }
        Ok(values[steps.len() - 1])
    }

    fn var(&self, var: &Var, point: &[i64]) -> i64 {
        match *var {
            Var::Param(param) => self.params[param.index()],
            Var::Loop(id) => self.iterations[id],
            Var::Axis(axis) => point[axis],
        }
    }

    fn index(&self, index: &Index, point: &[i64]) -> Result<i64> {
        let value = index.evaluate(&|var| self.var(var, point));
        value.ok_or_else(|| Violation::Overflow(index.clone()))
    }

    fn indices(&self, indices: &[Index], point: &[i64]) -> Result<Vec<i64>> {
        indices.iter().map(|index| self.index(index, point)).collect()
    }

    fn length(&self, index: &Index) -> Result<i64> {
        let length = self.index(index, &[])?;
        if length < 0 { Err(Violation::Negative(index.clone())) } else { Ok(length) }
    }

    /// The cell that `access` names, if it is inside both the declared and the actual shape.
    fn cell(&self, access: &Access, point: &[i64]) -> Result<Vec<i64>> {
        let (array, cell) = (self.resolve(access.array), self.indices(&access.indices, point)?);
        let mut shape = self.indices(&self.program.arrays[array].shape, &[])?;
        if !self.is_temporary(array) {
            for (axis, extent) in shape.iter_mut().enumerate() {
                *extent = self.memory.extent(array, axis).min(*extent);
            }
        }
        let inside = cell.iter().zip(&shape).all(|(at, &extent)| (0..extent).contains(at));
        if inside && cell.len() == shape.len() {
            Ok(cell)
        } else {
            Err(Violation::OutOfBounds { array, cell, shape })
        }
    }

    fn is_temporary(&self, array: ArrayId) -> bool {
        self.program.arrays[array].storage == Storage::Temporary
    }

    fn load(&self, array: ArrayId, cell: &[i64]) -> Scalar {
        if !self.is_temporary(array) {
            return self.memory.load(array, cell);
        }
        // An unwritten cell may hold anything, and NaN is the hardest value to overlook.
        let unwritten = || Scalar::from(f64::NAN).cast(self.program.arrays[array].dtype);
        let written = self.temporaries.get(&array).and_then(|cells| cells.get(cell));
        written.copied().unwrap_or_else(unwritten)
    }

    fn store(&mut self, array: ArrayId, cell: Vec<i64>, value: Scalar) {
        if self.is_temporary(array) {
            self.temporaries.entry(array).or_default().insert(cell, value);
        } else {
            self.memory.store(array, &cell, value);
        }
    }
}

/// The points of a box, the last axis fastest.
fn points(extents: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    let first = extents.iter().all(|&extent| extent > 0).then(|| vec![0; extents.len()]);
    std::iter::successors(first, |point| {
        let axis = (0..point.len()).rfind(|&axis| point[axis] + 1 < extents[axis])?;
        let mut next = point.clone();
        next[axis] += 1;
        next[axis + 1..].fill(0);
        Some(next)
    })
}
