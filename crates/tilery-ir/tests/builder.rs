//! What the builder folds, shares and hoists, and what the verifier refuses.

use tilery_ir::ops::OpKind;
use tilery_ir::{Builder, MemRefType, Module, Scalar, Type, Value, VerifyError, Visibility};

/// A function of a unit-stride array, a strided array, an index and a float.
fn build(body: impl FnOnce(&mut Builder, [Value; 4]) -> Vec<Value>) -> Result<Module, VerifyError> {
    let mut b = Builder::new();
    let [row, column] = [Some(1), None]
        .map(|stride| b.memref_type(MemRefType::strided(Scalar::F64, &[None], &[stride])));
    let function =
        b.begin_function("f", Visibility::Public, &[row, column, Type::INDEX, Type::F64]);
    let returned = body(&mut b, function.args[..].try_into().unwrap());
    b.end_function(function, &returned);
    b.finish()
}

/// The operations directly in the function's body, less constants and the return.
fn outermost(module: &Module) -> Vec<OpKind> {
    let kinds = module.function("f").unwrap().body().operations.iter().map(|op| op.kind());
    kinds.filter(|kind| !matches!(kind, OpKind::Constant | OpKind::Return)).collect()
}

#[test]
fn integers_fold_and_twins_are_shared() {
    let module = build(|b, [row, _, n, _]| {
        let [three, eight] = [3, 8].map(|k| b.add_const(n, k));
        let (difference, size) = (b.subi(eight, three), b.dim(row, 0));
        assert_eq!(b.as_int(difference), Some(5));
        assert_eq!(
            (b.add_const(three, 5), b.add_const(three, -3), b.mul_const(n, 1)),
            (eight, n, n)
        );
        assert_eq!(b.muli(n, size), b.muli(size, n));
        let (top, minus_seven, two) = (b.int(Scalar::I8, 127), b.index(-7), b.index(2));
        let folded =
            [b.add_const(top, 1), b.floordivsi(minus_seven, two), b.remsi(minus_seven, two)];
        assert_eq!(folded.map(|value| b.as_int(value)), [Some(-128), Some(-4), Some(-1)]);
        vec![]
    });
    assert_eq!(outermost(&module.unwrap()), []);
}

#[test]
fn floats_and_loads_are_never_rewritten() {
    let module = build(|b, [row, _, n, x]| {
        let (zero, first) = (b.float(Scalar::F64, 0.0), b.load(row, &[n]));
        let sum = b.addf(x, zero);
        b.store(sum, row, &[n]);
        vec![first, b.load(row, &[n])]
    });
    assert_eq!(
        outermost(&module.unwrap()),
        [OpKind::Load, OpKind::AddF, OpKind::Store, OpKind::Load]
    );
}

#[test]
fn only_what_cannot_trap_leaves_a_loop() {
    let module = build(|b, [row, _, n, x]| {
        let [zero, one, four] = [0, 1, 4].map(|k| b.index(k));
        b.for_loop(zero, n, one, &[], |b, _, _| {
            let (square, safe, risky) = (b.mulf(x, x), b.divsi(n, four), b.remsi(four, n));
            [safe, risky].into_iter().for_each(|at| b.store(square, row, &[at]));
            vec![]
        })
    });
    assert_eq!(outermost(&module.unwrap()), [OpKind::MulF, OpKind::DivSI, OpKind::For]);
}

#[test]
fn a_loop_that_only_reads_is_removed() {
    let module = build(|b, [row, _, n, x]| {
        let [zero, one] = [0, 1].map(|k| b.index(k));
        b.for_loop(zero, n, one, &[x], |b, i, _| vec![b.load(row, &[i])]);
        vec![]
    });
    assert_eq!(outermost(&module.unwrap()), []);
}

#[test]
fn mistakes_are_reported_with_their_operation_and_place() {
    type Mistake = fn(&mut Builder, [Value; 4]) -> Value;
    let mistakes: [(Mistake, &str); 9] = [
        (|b, [_, _, n, x]| b.addf(x, n), "needs each operand to be f64, not index"),
        (|b, [.., x]| b.addi(x, x), "takes signless integers, not f64"),
        (|b, [_, _, n, _]| b.sitofp(n, Scalar::F64), "cannot convert index to f64"),
        (|b, [row, _, n, _]| b.load(row, &[n, n]), "needs 1 indices, not 2"),
        (|b, [_, column, n, _]| b.vector_load(column, &[n], 4), "to have a stride of one"),
        (
            |b, [row, _, n, _]| b.transfer_read(row, &[n], 0, 4, Some(n)),
            "the mask to be vector<4xi1>",
        ),
        (
            |b, [_, _, n, x]| b.for_loop(n, n, n, &[x], |_, i, _| vec![i])[0],
            "to be (f64), not (index)",
        ),
        (
            |b, _| {
                let steps = b.step(4);
                b.shuffle(steps, steps, &[8])
            },
            "has only 8 rows to pick from",
        ),
        (
            |b, [row, _, n, _]| {
                let sweep = b.begin_for(n, n, n, &[]);
                let counter = sweep.iv;
                b.end_for(sweep, &[]);
                b.load(row, &[counter])
            },
            "number 1, that does not dominate it",
        ),
    ];
    for (mistake, expected) in mistakes {
        let error = build(|b, arguments| {
            b.set_location("heat.py", 3, 5);
            vec![mistake(b, arguments)]
        });
        let message = error.unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("\"heat.py\":3:5"), "{message}");
    }
}
