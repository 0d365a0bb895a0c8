//! Raised programs against the plain evaluator.

use std::collections::HashMap;

use cranelift_entity::EntityRef;
use fastrand::Rng;
use tilery_program::{
    Access, Array, ArrayId, BinaryOp, Comparison, DType, Expr, ExprId, Index, Layout, Loop, LoopId,
    Memory, Node, Param, Program, Scalar, Statement, Storage, Var, evaluate,
};

use super::{load, raise_loops};
use crate::alias::Aliases;
use crate::simplify::{for_each_statement, temporary};

/// No counter passes this, so that every index that [`Nests`] makes is inside its array.
const LONGEST: i64 = 6;
const LENGTH: i64 = 3 * LONGEST;

/// The cells that have been written. The others hold rough data.
#[derive(Default)]
struct Cells(HashMap<(ArrayId, Vec<i64>), Scalar>);

fn rough(array: ArrayId, cell: &[i64]) -> Scalar {
    let seed = cell.iter().fold(array.index() as u64, |seed, &at| seed * 100 + at as u64);
    (Rng::with_seed(seed).f64() - 0.5).into()
}

impl Memory for Cells {
    fn extent(&self, _: ArrayId, _: usize) -> i64 {
        LENGTH
    }

    fn load(&self, array: ArrayId, cell: &[i64]) -> Scalar {
        self.0.get(&(array, cell.to_vec())).copied().unwrap_or_else(|| rough(array, cell))
    }

    fn store(&mut self, array: ArrayId, cell: &[i64], value: Scalar) {
        self.0.insert((array, cell.to_vec()), value);
    }
}

fn changes(program: &Program) -> HashMap<(ArrayId, Vec<i64>), Scalar> {
    let mut cells = Cells::default();
    evaluate(program, &[], &mut cells).unwrap_or_else(|error| panic!("{error}\n{program}"));
    cells.0.retain(|(array, cell), value| *value != rough(*array, cell));
    cells.0
}

struct Nests {
    rng: Rng,
    program: Program,
    arrays: Vec<ArrayId>,
    scalars: Vec<ArrayId>,
    size: Index,
    counters: Vec<Index>,
    loops: usize,
}

impl Nests {
    fn new(seed: u64) -> Self {
        let (mut rng, mut program) = (Rng::with_seed(seed), Program::default());
        let argument = |rank| Array {
            name: "a".into(),
            dtype: DType::F64,
            shape: vec![LENGTH.into(); rank],
            layout: Layout::row_major(rank),
            storage: Storage::Argument,
        };
        let arrays =
            [2, 2, 2, 2, 1, 1, 3, 0].map(|rank| program.arrays.push(argument(rank))).into();
        let scalars = [(); 2].map(|()| temporary(&mut program, DType::F64, vec![], vec![])).into();
        let value = program.exprs.add(Expr::Constant(rng.i64(0..=LONGEST).into()), DType::I64);
        let size = Index::var(Var::Param(program.params.push(Param { value })));
        program.assumptions = vec![size.at_least(0), size.at_most(LONGEST)];
        Self { rng, program, arrays, scalars, size, counters: Vec::new(), loops: 0 }
    }

    fn counter(&mut self) -> Index {
        self.rng.choice(&self.counters).cloned().unwrap_or(0.into())
    }

    fn cell(&mut self) -> Access {
        if self.rng.u8(..5) == 0 {
            return Access::identity(self.scalars[self.rng.usize(..2)], 0);
        }
        let array = self.arrays[self.rng.usize(..self.arrays.len())];
        let (rank, depth) = (self.program.arrays[array].shape.len(), self.counters.len());
        let index = |k: usize| {
            let usual =
                (depth + k).checked_sub(rank).map_or(0.into(), |at| self.counters[at].clone());
            match self.rng.u8(..20) {
                0 => self.counter(),
                1 => usual + self.counter(),
                2 => usual * 2 + self.rng.i64(0..2),
                3 => -usual + LONGEST,
                4 => usual.floor_div(2),
                _ => usual + self.rng.i64(0..3),
            }
        };
        Access { array, indices: (0..rank).map(index).collect() }
    }

    fn value(&mut self) -> ExprId {
        let [a, b] = [self.cell(), self.cell()].map(|cell| load(&mut self.program, &cell));
        let op = [BinaryOp::Add, BinaryOp::Subtract, BinaryOp::Maximum][self.rng.usize(..3)];
        self.program.exprs.add(Expr::Binary(op, [a, b]), DType::F64)
    }

    fn repeat(&mut self, count: Index, body: impl FnOnce(&mut Self) -> Vec<Node>) -> Node {
        let id = LoopId::new(self.loops);
        self.loops += 1;
        self.counters.push(Index::var(Var::Loop(id)));
        let body = body(self);
        self.counters.pop();
        Node::Loop(Loop { id, count: Some(count), carried: Vec::new(), body })
    }

    fn block(&mut self, depth: usize) -> Vec<Node> {
        (0..[1, 1, 2, 2, 3][self.rng.usize(..5)]).map(|_| self.node(depth)).collect()
    }

    fn node(&mut self, depth: usize) -> Node {
        match self.rng.usize(..10) {
            0 if depth < 4 => {
                let operands = [self.value(), self.value()];
                let test = Expr::Compare(Comparison::Less, operands);
                let condition = self.program.exprs.add(test, DType::Bool);
                let otherwise = if self.rng.bool() { self.block(depth + 1) } else { Vec::new() };
                Node::If { condition, then: self.block(depth + 1), otherwise }
            }
            choice if choice + 3 * depth < 9 => {
                let (size, triangle) = (self.size.clone(), self.counter());
                let counts = [size.clone(), size.clone(), size, triangle, 2.into(), 5.into()];
                let count = counts[self.rng.usize(..counts.len())].clone();
                self.repeat(count, |this| this.block(depth + 1))
            }
            _ => assign(self.cell(), self.value()),
        }
    }

    /// The ranks of the statements of the raised program, which must do what `body` does.
    fn raised(mut self, body: Vec<Node>) -> Vec<usize> {
        let zero = self.program.exprs.add(Expr::Constant(0.0.into()), DType::F64);
        let zeros = self.scalars.iter().map(|&scalar| assign(Access::identity(scalar, 0), zero));
        self.program.body = zeros.chain(body).collect();
        let mut raised = self.program.clone();
        raise_loops(&mut raised, &mut Aliases::of(&self.program));
        assert!(changes(&raised) == changes(&self.program), "{}\nbecame\n{raised}", self.program);
        let mut ranks = Vec::new();
        for_each_statement(&raised.body, &mut |statement| ranks.push(statement.extents.len()));
        ranks
    }
}

fn assign(target: Access, value: ExprId) -> Node {
    let (extents, reduction, origin) = Default::default();
    Node::Statement(Statement { extents, target, value, reduction, origin })
}

#[test]
fn random_nests_keep_their_results() {
    let seeds = if std::env::var_os("TILERY_LONG_TESTS").is_some() { 100_000 } else { 1500 };
    let mut widest = [0; 4];
    for seed in 0..seeds {
        let mut nests = Nests::new(seed);
        let body = nests.block(0);
        widest[nests.raised(body).into_iter().max().unwrap_or(0)] += 1;
    }
    assert!(widest[1] > seeds / 10 && widest[2] > seeds / 100, "{widest:?}");
}

/// An array's number and an offset, or else the first scalar.
type Cell = Option<(usize, [i64; 2])>;

/// The ranks that a nest of two loops is raised to. Each statement copies one cell to another.
fn ranks_of(copies: &[[Cell; 2]]) -> Vec<usize> {
    let mut nests = Nests::new(1);
    let size = nests.size.clone();
    let copy = |this: &mut Nests, cells: [Cell; 2]| {
        let [target, source] = cells.map(|cell| match cell {
            Some((array, offset)) => {
                let indices = this.counters.iter().zip(offset).map(|(it, by)| it.clone() + by);
                Access { array: this.arrays[array], indices: indices.collect() }
            }
            None => Access::identity(this.scalars[0], 0),
        });
        assign(target, load(&mut this.program, &source))
    };
    let row = |this: &mut Nests| copies.iter().map(|&cells| copy(this, cells)).collect();
    let nest = nests.repeat(size.clone(), |this| vec![this.repeat(size, row)]);
    nests.raised(vec![nest])
}

#[test]
fn only_cycles_stay_loops() {
    let (a, b) = (|offset| Some((0, offset)), |offset| Some((1, offset)));
    assert_eq!(ranks_of(&[[a([0, 0]), a([0, 1])]]), [2]);
    assert_eq!(ranks_of(&[[a([1, 0]), a([0, 0])]]), [1]);
    assert_eq!(ranks_of(&[[a([0, 1]), a([0, 0])], [b([0, 0]), a([0, 1])]]), [0, 1]);
    assert_eq!(ranks_of(&[[b([0, 0]), a([0, 0])], [a([0, 1]), Some((2, [0, 0]))]]), [2, 2]);
    let swap = [[None, a([0, 0])], [a([0, 0]), b([0, 0])], [b([0, 0]), None]];
    assert_eq!(ranks_of(&swap), [2, 2, 2]);
}
