//! Vector loads, stores and moves between lanes.

use tilery_ir::Scalar::{self, F32, F64, I1, I8, I16, I32, I64};
use tilery_ir::ops::{ExtractOperation, InsertOperation, TransferReadOperation};
use tilery_ir::{AffineMap, Location, Mixed, Type};

use crate::harness::{INDEX, Parameter, Table, Target, index, kernel, row, rows, slice};

fn for_each_type(check: impl Fn(&Target, Scalar, usize)) {
    for target in Target::all() {
        for element in [F64, F32, I64, I32, I16, I8] {
            target
                .lane_counts(element)
                .into_iter()
                .for_each(|lanes| check(&target, element, lanes));
        }
    }
}

/// Cells that differ from each other, from zero and from a table's filling.
fn numbered(element: Scalar, rows: usize, columns: usize) -> Table {
    let mut table = Table::new(element, rows, columns);
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        table.set(row, column, (1 + (row * columns + column) % 163) as u64);
    }
    table
}

#[test]
fn masked_and_strided_accesses_touch_only_their_lanes() {
    for_each_type(|target, element, lanes| {
        let any_strides = Parameter::Array(element, &[None, None]);
        let parameters = [rows(element), any_strides, rows(element), any_strides, INDEX];
        let module = kernel(parameters, |b, [input, backwards, output, reversed, count]| {
            let (at, mask) = (
                [0, 1, 2, 3, 4, 5, 6].map(|k| [b.index(k), b.index(0)]),
                b.create_mask(count, lanes),
            );
            let other = b.vector_load(input, &at[1], lanes);
            let loaded = [
                b.masked_load(input, &at[0], mask, other),
                b.transfer_read(input, &at[0], 1, lanes, Some(mask)),
                b.transfer_read(backwards, &at[0], 1, lanes, Some(mask)),
                b.transfer_read(backwards, &at[0], 1, lanes, None),
            ];
            loaded.iter().zip(&at).for_each(|(&vector, at)| b.vector_store(vector, output, at));
            b.masked_store(other, output, &at[4], mask);
            b.transfer_write(other, reversed, &at[5], 1, Some(mask));
            b.transfer_write(other, reversed, &at[6], 1, None);
        });
        let (compiled, last) = (target.compile(&module), lanes - 1);
        let mirrored = |mut words: Vec<u64>| {
            words[0] += last as u64 * words[4];
            words[4] = words[4].wrapping_neg();
            words
        };
        for count in [i64::MIN, -1, 256, i64::MAX].into_iter().chain(0..=lanes as i64) {
            let (mut input, mut output) =
                (numbered(element, 2, lanes), Table::new(element, 7, lanes));
            let (untouched, from, to) = (output.get(0, 0), input.words(), output.words());
            compiled.call(&[from.clone(), mirrored(from), to.clone(), mirrored(to), index(count)]);
            for k in 0..lanes {
                let pick = |lane: usize, on, off| if (lane as i64) < count { on } else { off };
                let expected = [
                    pick(k, input.get(0, k), input.get(1, k)),
                    pick(k, input.get(0, k), 0),
                    pick(k, input.get(0, last - k), 0),
                    input.get(0, last - k),
                    pick(k, input.get(1, k), untouched),
                    pick(last - k, input.get(1, last - k), untouched),
                    input.get(1, last - k),
                ];
                let found = [0, 1, 2, 3, 4, 5, 6].map(|row| output.get(row, k));
                assert_eq!(found, expected, "{target}: lane {k} of {count} in {lanes} x {element}");
            }
        }
    });
}

#[test]
fn lanes_move_as_told() {
    for target in Target::all() {
        for element in [F64, F32, I8, I1] {
            target.lane_counts(element).into_iter().for_each(|n| check_moves(&target, element, n));
        }
    }
}

fn check_moves(target: &Target, element: Scalar, n: usize) {
    let (stored, mut rng) = (if element == I1 { I8 } else { element }, fastrand::Rng::with_seed(3));
    let shifts =
        [1, 2, 3, n / 2, n / 2 + 1, n - 1].map(|shift| (shift % n..shift % n + n).collect());
    let scattered =
        [n, n.div_ceil(2), 2 * n].map(|count| (0..count).map(|_| rng.usize(..2 * n)).collect());
    let mut picks: Vec<Vec<usize>> = shifts.into_iter().chain(scattered).collect();
    let module = kernel([rows(stored), rows(stored)], |b, [input, output]| {
        let zero = b.index(0);
        let [x, y] = [0, 1].map(|row| {
            let row = b.index(row);
            let loaded = b.vector_load(input, &[row, zero], n);
            b.trunci(loaded, element)
        });
        let mut results: Vec<_> = picks.iter().map(|picks| b.shuffle(x, y, picks)).collect();
        let last = b.extract(y, n - 1);
        results.extend([b.broadcast(last, n), b.insert(last, x, 0)]);
        for (row, result) in results.into_iter().enumerate() {
            let (result, row) = (b.extui(result, stored), b.index(row as i64));
            b.vector_store(result, output, &[row, zero]);
        }
    });
    picks.extend([vec![2 * n - 1; n], [2 * n - 1].into_iter().chain(1..n).collect()]);
    let (mut input, mut output) = (numbered(stored, 2, n), Table::new(stored, picks.len(), 2 * n));
    target.compile(&module).call(&[input.words(), output.words()]);
    for (row, picks) in picks.iter().enumerate() {
        let source = |&pick: &usize| element.truncate(input.get(pick / n, pick % n) as i64);
        let found: Vec<_> = (0..picks.len()).map(|k| output.get(row, k)).collect();
        assert_eq!(
            found,
            picks.iter().map(source).collect::<Vec<_>>(),
            "{target}: {element} {picks:?}"
        );
    }
}

#[test]
fn constants_keep_their_bits() {
    let doubles = [0.1, -0.0, 5e-324, f64::MAX, f64::NEG_INFINITY, f64::NAN, 1e23, -3.0];
    let singles = [0.1, -0.0, 1e-45, f32::MAX, f32::INFINITY, f32::NAN, 7.038531e-26, -3.0];
    let integers = [i64::MIN, i64::MAX, -1, 0, 1 << 31, -(1 << 31), 1 << 32, 5].map(|i| i as u64);
    let cases = [
        (F64, doubles.map(f64::to_bits)),
        (F32, singles.map(|x| x.to_bits().into())),
        (I64, integers),
    ];
    for (target, (element, bits)) in Target::all().iter().flat_map(|t| cases.map(|case| (t, case)))
    {
        let module = kernel([rows(element)], |b, [output]| {
            let (zero, vector) = (b.index(0), b.constant(Type::vector(8, element), &bits));
            b.vector_store(vector, output, &[zero, zero]);
        });
        let mut output = Table::new(element, 1, 8);
        target.compile(&module).call(&[output.words()]);
        assert_eq!(std::array::from_fn(|k| output.get(0, k)), bits, "{target}: {element}");
    }
}

#[test]
fn a_transfer_may_be_padded_masked_by_a_region_and_cut_off_by_the_array() {
    let module = kernel([row(I64), row(I64)], |b, [input, output]| {
        let (zero, padding, steps) = (b.index(0), b.int(I64, -9), b.step(8));
        let read = TransferReadOperation::builder(b.module_mut(), Location::Unknown).base(input);
        let read = read.indices([zero]).padding(padding).mask(None);
        let read = read.permutation_map(AffineMap::projection(1, 0)).in_bounds([false]);
        let read = read.build(&[Type::vector(8, I64)]);
        let mask = b.constant(Type::vector(8, I1), &[1, 0, 1, 1, 0, 1, 1, 1]);
        let (loaded, steps) = (b.mask(mask, read)[0], b.index_cast(steps, I64));
        let sum = b.addi(loaded, steps);
        b.vector_store(sum, output, &[zero]);
    });
    for target in Target::all() {
        let (mut input, mut output) = ([10i64, 20, 30, 40, 50, 60, 70, 80], [0i64; 8]);
        target.compile(&module).call(&[slice(&mut input[..6]), slice(&mut output)]);
        assert_eq!(output, [10, -8, 32, 43, -5, 65, -3, -2], "{target}");
    }
}

#[test]
fn lanes_that_are_masked_off_need_no_memory() {
    for (target, element) in Target::all().iter().flat_map(|t| [F64, F32, I8].map(|e| (t, e))) {
        let (lanes, strided) = (target.host.vector_bytes / 8, Parameter::Array(element, &[None]));
        let module = kernel([row(element), strided, rows(element), INDEX], |b, [p, q, out, n]| {
            let (zero, mask) = (b.index(0), Some(b.create_mask(n, lanes)));
            for (row, nowhere) in [(zero, p), (b.index(1), q)] {
                let loaded = b.transfer_read(nowhere, &[zero], 0, lanes, mask);
                b.transfer_write(loaded, nowhere, &[zero], 0, mask);
                b.vector_store(loaded, out, &[row, zero]);
            }
        });
        let (unmapped, mut out) = (vec![64, 0, 24], Table::new(element, 2, lanes));
        target.compile(&module).call(&[unmapped.clone(), unmapped, out.words(), index(0)]);
        assert!(out.iter().all(|&byte| byte == 0), "{target}: {element}");
    }
}

#[test]
fn a_lane_may_be_chosen_at_run_time() {
    let module = kernel([row(I64), INDEX, INDEX], |b, [array, from, to]| {
        let zero = b.index(0);
        let vector = b.vector_load(array, &[zero], 4);
        let extract = ExtractOperation::builder(b.module_mut(), Location::Unknown).source(vector);
        let extract = extract.position([Mixed::Dynamic(from)]).build(&[Type::I64]);
        let lane = b.push(extract)[0];
        let insert = InsertOperation::builder(b.module_mut(), Location::Unknown).value(lane);
        let insert = insert.dest(vector).position([Mixed::Dynamic(to)]);
        let insert = insert.build(&[Type::vector(4, I64)]);
        let changed = b.push(insert)[0];
        b.vector_store(changed, array, &[zero]);
    });
    for target in Target::all() {
        let mut array = [5i64, 6, 7, 8];
        target.compile(&module).call(&[slice(&mut array), index(3), index(1)]);
        assert_eq!(array, [5, 8, 7, 8], "{target}");
    }
}
