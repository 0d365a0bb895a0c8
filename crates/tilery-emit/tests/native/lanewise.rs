//! The `arith` and `math` operations, on scalars and on vectors.

use tilery_ir::Scalar::{self, F32, F64, I1, I8, I16, I32, I64, Index};
use tilery_ir::{Builder, Module, Value, Visibility};

use crate::cases::{self, Case, bits_of, float_of};
use crate::harness::{Table, Target, is_long, rows, type_of};

const COLUMNS: usize = 512;

/// The types that results are stored as.
const STORED: [Scalar; 7] = [I8, I16, I32, I64, Index, F32, F64];

fn stored(element: Scalar) -> Scalar {
    if element == I1 { I8 } else { element }
}

fn table_for(element: Scalar) -> usize {
    STORED.iter().position(|&scalar| scalar == stored(element)).unwrap()
}

fn edge_values(element: Scalar) -> Vec<u64> {
    if element.is_float() {
        let tiny = float_of(element, 1);
        let ends = [2f64.powi(31), 2f64.powi(63), f64::INFINITY];
        let positive = [0.0, tiny, 0.75, 1.0, 2.5, 300.0].into_iter().chain(ends);
        let both = positive.flat_map(|x| [x, -x]).chain([f64::NAN]);
        return both.map(|x| bits_of(element, x)).collect();
    }
    let least = i64::MIN >> (64 - element.bits());
    let values = [0, 1, -1, 2, -2, 3, 7, -7, 100, least, least + 1, !least];
    values.map(|value| element.truncate(value)).to_vec()
}

/// Every pair of edge values, and then random ones.
fn operands(element: Scalar) -> Table {
    let (edges, mut rng) = (edge_values(element), fastrand::Rng::with_seed(7));
    let mut table = Table::new(element, 3, COLUMNS);
    for column in 0..COLUMNS {
        let mut random = || match element {
            F32 | F64 => bits_of(element, (rng.f64() - 0.5) * 10f64.powi(rng.i32(0..12))),
            _ => element.truncate(rng.i64(..) >> rng.u32(0..64)),
        };
        let pair = edges.get(column / edges.len()).map(|&x| (x, edges[column % edges.len()]));
        let (x, y) = pair.unwrap_or_else(|| (random(), random()));
        [x, y, random()]
            .into_iter()
            .enumerate()
            .for_each(|(row, bits)| table.set(row, column, bits));
    }
    table
}

/// A module that puts each case's results in that row of the table for their type.
fn module(element: Scalar, lanes: Option<usize>, cases: &[Case]) -> Module {
    let mut b = Builder::new();
    let types = [&[stored(element)][..], &STORED].concat();
    let types: Vec<_> = types.into_iter().map(|scalar| type_of(&mut b, rows(scalar))).collect();
    let function = b.begin_function("lanewise", Visibility::Public, &types);
    let (input, outputs) = (function.args[0], &function.args[1..]);
    let (zero, end, step) = (b.index(0), b.dim(input, 1), b.index(lanes.unwrap_or(1) as i64));
    let sweep = b.begin_for(zero, end, step, &[]);
    let operands = [0, 1, 2].map(|row| {
        let at = [b.index(row), sweep.iv];
        let loaded = match lanes {
            Some(lanes) => b.vector_load(input, &at, lanes),
            None => b.load(input, &at),
        };
        b.trunci(loaded, element)
    });
    for (row, case) in cases.iter().enumerate() {
        let result = (case.build)(&mut b, operands);
        store(&mut b, result, outputs[table_for(case.result)], row, sweep.iv);
    }
    b.end_for(sweep, &[]);
    b.end_function(function, &[]);
    b.finish().unwrap()
}

fn store(b: &mut Builder, result: Value, table: Value, row: usize, column: Value) {
    let ty = b.type_of(result);
    let (result, at) =
        (b.extui(result, stored(ty.element().unwrap())), [b.index(row as i64), column]);
    if ty.lanes().is_some() {
        b.vector_store(result, table, &at)
    } else {
        b.store(result, table, &at)
    }
}

fn check_on(target: &Target, element: Scalar, lanes: Option<usize>) {
    // A result wider than a register is legal but slow to compile, and the optimiser makes none.
    let widest = target.host.vector_bytes * if is_long() { 2 } else { 1 };
    let fits = |case: &Case| lanes.unwrap_or(1) * case.result.bytes() as usize <= widest;
    let cases: Vec<_> = cases::all(element).into_iter().filter(fits).collect();
    let mut input = operands(element);
    let mut outputs = STORED.map(|scalar| Table::new(scalar, cases.len(), COLUMNS));
    let arguments: Vec<_> =
        [&mut input].into_iter().chain(&mut outputs).map(Table::words).collect();
    target.compile(&module(element, lanes, &cases)).call(&arguments);
    for (row, case) in cases.iter().enumerate() {
        let is_nan = |bits| case.result.is_float() && float_of(case.result, bits).is_nan();
        for column in 0..COLUMNS {
            let operands = [0, 1, 2].map(|row| input.get(row, column));
            let found = outputs[table_for(case.result)].get(row, column);
            let expected = (case.expect)(operands);
            assert!(
                found == expected || (is_nan(found) && is_nan(expected)),
                "{target}: {} on {lanes:?} lanes of {element} {operands:x?}: {found:x}, not {expected:x}",
                case.name
            );
        }
    }
}

fn check(element: Scalar) {
    for target in Target::all() {
        let vectors = target.lane_counts(element).into_iter().map(Some);
        [None].into_iter().chain(vectors).for_each(|lanes| check_on(&target, element, lanes));
    }
}

#[test]
fn floats() {
    [F64, F32].into_iter().for_each(check);
}

#[test]
fn wide_integers() {
    [I64, Index, I32].into_iter().for_each(check);
}

#[test]
fn narrow_integers_and_masks() {
    [I16, I8, I1].into_iter().for_each(check);
}
