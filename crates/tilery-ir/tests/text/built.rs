//! What the builder makes, as text.

use tilery_ir::Scalar::{F32, F64, I8, I64, Index};
use tilery_ir::ops::TransferReadOperation;
use tilery_ir::{
    AffineExpr, AffineMap, Builder, FloatPredicate, IntPredicate, Location, MemRefType, Module,
    Slice, Type, Value, Visibility,
};

type Binary = fn(&mut Builder, Value, Value) -> Value;

fn arithmetic(b: &mut Builder, x: Value, n: Value) -> Vec<Value> {
    use Builder as B;
    let (single, int) = (b.truncf(x, F32), b.fptosi(x, I64));
    let (y, byte, m) = (b.extf(single, F64), b.trunci(int, I8), b.index_cast(int, Index));
    let floats: [Binary; 7] =
        [B::addf, B::subf, B::mulf, B::divf, B::minimumf, B::maximumf, B::remf];
    let integers: [Binary; 7] =
        [B::addi, B::subi, B::muli, B::divsi, B::remsi, B::floordivsi, B::minsi];
    let bitwise: [Binary; 4] = [B::maxsi, B::andi, B::ori, B::xori];
    let unsigned: [Binary; 7] =
        [B::divui, B::remui, B::minui, B::maxui, B::shli, B::shrsi, B::shrui];
    let mut values = floats.map(|op| op(b, x, y)).to_vec();
    values.extend(integers.iter().chain(&bitwise).chain(&unsigned).map(|op| op(b, n, m)));
    for &function in tilery_ir::MathFunction::ALL {
        values.extend([false, true].map(|afn| b.math(function, &[x, y][..function.arity()], afn)));
    }
    values.extend(FloatPredicate::ALL.iter().map(|&predicate| b.cmpf(predicate, x, y)));
    values.extend(IntPredicate::ALL.iter().map(|&predicate| b.cmpi(predicate, n, m)));
    values.extend([b.negf(x), b.sqrt(x), b.absf(x), b.absi(int), b.fma(x, y, x)]);
    values.extend([
        b.sitofp(byte, F32),
        b.uitofp(byte, F64),
        b.extsi(byte, I64),
        b.extui(byte, I64),
    ]);
    for constant in [0.1, -0.0, 1e300, 5e-324, f64::NAN, f64::NEG_INFINITY] {
        values.extend([b.float(F64, constant), b.float(Type::vector(4, F32), constant)]);
    }
    let (d, s) = (AffineExpr::dim(0), AffineExpr::symbol(0));
    let parts = [(d - s * 2).floor_div(4) % 3, d.ceil_div(8) + -i64::MAX];
    let [one, both] = [&parts[..1], &parts].map(|parts| AffineMap::new(1, 1, parts));
    values.extend([
        b.affine_apply(one, &[n, m]),
        b.affine_min(both, &[n, m]),
        b.affine_max(both, &[n, m]),
    ]);
    values
}

fn memory(b: &mut Builder, x: Value, n: Value) -> Vec<Value> {
    let (two, mask, splat) = (b.index(2), b.create_mask(n, 4), b.broadcast(x, 4));
    let scratch = b.alloc(F64, &[two, n]);
    let row = b.subview(scratch, &[Slice::At(n)]);
    let evens = b.subview(row, &[Slice::Range { start: n, size: two, step: two }]);
    let any = b.memref_type(MemRefType::strided(F64, &[None], &[None]));
    let evens = b.memref_cast(evens, any);
    b.prefetch(row, &[n], true, 2);
    b.store(x, evens, &[n]);
    b.vector_store(splat, row, &[n]);
    b.masked_store(splat, row, &[n], mask);
    b.transfer_write(splat, scratch, &[n, n], 0, Some(mask));
    let read =
        TransferReadOperation::builder(b.module_mut(), Location::Unknown).base(row).indices([n]);
    let read = read.padding(x).mask(None).permutation_map(AffineMap::projection(1, 0));
    let read = read.in_bounds([false]).build(&[Type::vector(4, F64)]);
    let (v, w) = (b.mask(mask, read)[0], b.vector_load(row, &[n], 4));
    let mut values = vec![b.load(row, &[n]), b.masked_load(row, &[n], mask, v)];
    values.extend([b.shuffle(v, w, &[7, 0]), b.fma(v, w, v), b.select(mask, v, w), b.step(4)]);
    values.extend([b.extract(v, 3), b.insert(x, v, 1), b.create_mask(two, 4)]);
    b.stream(splat, row, &[n]);
    values.push(b.address(row));
    b.dealloc(scratch);
    values
}

fn control(b: &mut Builder, x: Value, n: Value) -> Vec<Value> {
    let (zero, one, stop) = (b.index(0), b.index(1), b.interrupted());
    let each = b.begin_parallel(zero, n, one);
    b.assert(stop, "größe \"quoted\" \\\n");
    b.end_parallel(each);
    let test = b.begin_while(&[x]);
    let forwarded = [test.args[0], n];
    let body = b.begin_while_body(test, stop, &forwarded);
    let (mut branch, carried) = (b.begin_if(stop), body.args[0]);
    let looped = b.for_loop(zero, n, one, &[carried], |b, _, v| vec![b.negf(v[0])]);
    b.begin_else(&mut branch, &looped);
    let chosen = b.end_if(branch, &[x]);
    b.end_while(body, &chosen)
}

/// Uses every method of the builder.
pub fn module() -> Module {
    let mut b = Builder::new();
    b.set_location("größe \"1\".py", 1, 2);
    let function =
        b.begin_function("every operation", Visibility::Public, &[Type::F64, Type::INDEX]);
    let parts =
        [arithmetic, memory, control].map(|part| part(&mut b, function.args[0], function.args[1]));
    b.end_function(function, &parts.concat());
    b.finish().unwrap()
}

#[test]
fn values_are_named_as_mlir_names_them() {
    let mut b = Builder::new();
    let function = b.begin_function("power", Visibility::Private, &[Type::F32, Type::INDEX]);
    let (x, n, zero, one) = (function.args[0], function.args[1], b.index(0), b.index(1));
    let power = b.for_loop(zero, n, one, &[x], |b, _, carried| vec![b.mulf(carried[0], x)]);
    b.end_function(function, &power);
    let expected = "\
module {
  func.func private @power(%arg0: f32, %arg1: index) -> f32 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %0 = scf.for %arg2 = %c0 to %arg1 step %c1 iter_args(%arg3 = %arg0) -> (f32) {
      %1 = arith.mulf %arg3, %arg0 : f32
      scf.yield %1 : f32
    }
    return %0 : f32
  }
}
";
    assert_eq!(b.finish().unwrap().to_string(), expected);
}
