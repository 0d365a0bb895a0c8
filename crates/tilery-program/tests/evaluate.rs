//! The evaluator and the printer, on programs that no front end writes.

use cranelift_entity::EntityRef;
use tilery_program::{
    Access, Array, ArrayId, BinaryOp, Carried, Comparison, DType, Expr, ExprId, Index, Layout,
    Loop, LoopId, Memory, Node, Order, Origin, Param, Program, Reduction, Scalar, Statement,
    Storage, Var, Violation, evaluate,
};

/// Arguments of rank one that hold integers.
struct Rows(Vec<Vec<i64>>);

impl Memory for Rows {
    fn extent(&self, array: ArrayId, _: usize) -> i64 {
        self.0[array.index()].len() as i64
    }

    fn load(&self, array: ArrayId, cell: &[i64]) -> Scalar {
        self.0[array.index()][cell[0] as usize].into()
    }

    fn store(&mut self, array: ArrayId, cell: &[i64], value: Scalar) {
        self.0[array.index()][cell[0] as usize] = value.to_i64();
    }
}

/// A program with two arguments `a0` and `a1` of length `p0`, and two carried arrays.
fn blank() -> (Program, Index, [ArrayId; 4]) {
    let mut program = Program { name: "test".into(), ..Program::default() };
    let value = program.exprs.add(Expr::Extent(ArrayId::new(0), 0), DType::I64);
    let n = Index::var(Var::Param(program.params.push(Param { value })));
    let storages = [Storage::Argument, Storage::Argument, Storage::Carried, Storage::Carried];
    let arrays = storages.map(|storage| {
        let (shape, layout) = (vec![n.clone()], Layout::row_major(1));
        program.arrays.push(Array { name: "u".into(), dtype: DType::I64, shape, layout, storage })
    });
    (program, n, arrays)
}

fn at(array: ArrayId, offset: i64) -> Access {
    Access { array, indices: vec![Index::var(Var::Axis(0)) + offset] }
}

fn load(program: &mut Program, access: Access) -> ExprId {
    program.exprs.add(Expr::Load(access), DType::I64)
}

fn statement(extent: Index, target: Access, value: ExprId) -> Statement {
    Statement { extents: vec![extent], target, value, reduction: None, origin: Origin::default() }
}

fn run(program: &Program) -> Result<Vec<Vec<i64>>, Violation> {
    let mut rows = Rows(vec![vec![1, 2, 3, 4], vec![0; 4]]);
    evaluate(program, &[], &mut rows).map(|_| rows.0)
}

#[test]
fn a_statement_reads_before_it_writes() {
    let (mut program, n, [a, ..]) = blank();
    let value = load(&mut program, at(a, 0));
    program.body.push(Node::Statement(statement(n - 1, at(a, 1), value)));
    assert_eq!(run(&program).unwrap()[0], [1, 1, 2, 3]);
}

#[test]
fn a_reduction_combines_with_the_cell() {
    let (mut program, n, [a, ..]) = blank();
    let value = load(&mut program, at(a, 0));
    let last = Access { array: a, indices: vec![n.clone() - 1] };
    let reduction = Some(Reduction { op: BinaryOp::Add, order: Order::Sequential });
    program.body.push(Node::Statement(Statement { reduction, ..statement(n, last, value) }));
    assert_eq!(run(&program).unwrap()[0], [1, 2, 3, 14]);
}

/// Adds one array to the other and swaps them, until iteration 3 breaks off before its swap.
fn swapping_loop() -> (Program, [ArrayId; 2]) {
    let (mut program, n, [a, b, u, v]) = blank();
    let (id, terms) = (LoopId::new(0), [u, v].map(|array| load(&mut program, at(array, 0))));
    let sum = program.exprs.add(Expr::Binary(BinaryOp::Add, terms), DType::I64);
    let sides = [Index::var(Var::Loop(id)), 3.into()];
    let sides = sides.map(|index| program.exprs.add(Expr::Index(index), DType::I64));
    let condition = program.exprs.add(Expr::Compare(Comparison::Equal, sides), DType::Bool);
    let leave = Node::If { condition, then: vec![Node::Break], otherwise: Vec::new() };
    let body = vec![Node::Statement(statement(n, at(v, 0), sum)), leave];
    let carried = [(u, a, v), (v, b, u)];
    let carried = carried.map(|(variable, initial, next)| Carried { variable, initial, next });
    program.body.push(Node::Loop(Loop { id, count: None, carried: carried.to_vec(), body }));
    program.reported = vec![u, v];
    (program, [a, b])
}

#[test]
fn a_break_leaves_the_carried_arrays_as_they_are() {
    let (program, [a, b]) = swapping_loop();
    let mut rows = Rows(vec![vec![1], vec![0]]);
    assert_eq!(evaluate(&program, &[], &mut rows), Ok(vec![b, a]));
    assert_eq!(rows.0, [[5], [3]]);
}

#[test]
fn broken_promises_are_reported() {
    let (mut program, n, [a, b, ..]) = blank();
    let (integer, float) =
        (load(&mut program, at(a, 1)), program.exprs.add(Expr::Constant(1.0.into()), DType::F64));
    let mut with = |extent: Index, value| {
        program.body = vec![Node::Statement(statement(extent, at(b, 0), value))];
        run(&program).unwrap_err()
    };
    let outside = Violation::OutOfBounds { array: a, cell: vec![4], shape: vec![4] };
    assert_eq!(with(n.clone(), integer), outside);
    assert_eq!(with(n.clone() - 5, integer), Violation::Negative(n.clone() - 5));
    assert_eq!(with(n.clone(), float), Violation::Type(float));
    program.assumptions = vec![n.at_least(4), n.at_least(5)];
    assert_eq!(run(&program), Err(Violation::Assumption(1)));
}

#[test]
fn the_text_form() {
    let expected = "\
program test
  a0 = argument u: i64[p0]
  a1 = argument u: i64[p0]
  a2 = carried u: i64[p0]
  a3 = carried u: i64[p0]
  p0 = extent(a0, 0)
  for t0, a2 = a0 then a3, a3 = a1 then a2:
    a3[i0] = (a2[i0] + a3[i0]) over [p0]
    if (index(t0) == index(3)):
      break
    else:
  report a2
  report a3
";
    assert_eq!(swapping_loop().0.to_string(), expected);
}
