//! The instructions that a typical hot loop becomes.

use std::process::Command;

use tilery_emit::{Isa, Options};
use tilery_ir::Scalar::{F32, F64, I8};
use tilery_ir::{Builder, FloatPredicate, IntPredicate, Module, Slice, Value, Visibility};
use tilery_runtime::Compiler;

use crate::harness::{compilers, kernel, row, rows, type_of};

/// `command` is a compiler and its choice of machine.
fn compile(module: &Module, isa: Isa, command: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("kernel.c");
    std::fs::write(&path, tilery_emit::c(module, &Options { isa, is_divisible: false }).unwrap())
        .unwrap();
    let flags =
        ["-O2", "-ffp-contract=off", "-fno-math-errno", "-Wall", "-Werror", "-S", "-o", "-"];
    let output = Command::new(command[0]).args(&command[1..]).args(flags).arg(path).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn assembly(module: &Module, isa: Isa, compiler: &str) -> String {
    let arch = if isa == Isa::Avx512 { "-march=x86-64-v4" } else { "-march=x86-64-v3" };
    compile(module, isa, &[compiler, arch, "-mprefer-vector-width=512"])
}

/// The first run of instructions without a label that holds `marker`.
fn block_with<'a>(listing: &'a str, marker: &str) -> Vec<&'a str> {
    let block = listing.split("\n.L").find(|block| block.contains(marker)).unwrap();
    let instructions =
        block.lines().skip(1).map(str::trim).filter(|line| !line.starts_with(['#', '.']));
    instructions.take_while(|line| !line.starts_with('j')).collect()
}

/// A five-point stencil on four rows at once, which carries each row's last two vectors.
fn four_rows(b: &mut Builder, rows: &[Value], lanes: usize) {
    let (inputs, outputs) = rows.split_at(6);
    let (zero, step, end) = (b.index(0), b.index(lanes as i64), b.dim(rows[0], 0));
    let first = inputs[1..5].iter().flat_map(|&row| [zero, step].map(|at| (row, at)));
    let inits: Vec<_> = first.map(|(row, at)| b.vector_load(row, &[at], lanes)).collect();
    b.for_loop(step, end, step, &inits, |b, i, carried| {
        let (ahead, far) = (b.addi(i, step), b.add_const(i, 64));
        b.prefetch(inputs[5], &[far], false, 3);
        let mut centres = vec![b.vector_load(inputs[0], &[i], lanes)];
        centres.extend(carried.iter().skip(1).step_by(2));
        centres.push(b.vector_load(inputs[5], &[i], lanes));
        let mut yields = Vec::new();
        for (k, &output) in outputs.iter().enumerate() {
            let (centre, next) = (centres[k + 1], b.vector_load(inputs[k + 1], &[ahead], lanes));
            let left = b.shuffle(carried[2 * k], centre, &Vec::from_iter(lanes - 1..2 * lanes - 1));
            let right = b.shuffle(centre, next, &Vec::from_iter(1..=lanes));
            let sum =
                [centres[k + 2], left, right].into_iter().fold(centres[k], |x, y| b.addf(x, y));
            let weight = b.float(b.type_of(sum), 0.2);
            let scaled = b.mulf(sum, weight);
            let result = b.addf(scaled, centre);
            b.vector_store(result, output, &[i]);
            yields.extend([centre, next]);
        }
        yields
    });
}

fn stencil(lanes: usize) -> Module {
    kernel([rows(F64)], |b, [buffer]| {
        let types = [type_of(b, row(F64)); 10];
        let function = b.begin_function("rows", Visibility::Private, &types);
        four_rows(b, &function.args, lanes);
        let callee = b.end_function(function, &[]);
        let slots: Vec<_> = (0..10).map(|slot| Slice::At(b.index(slot))).collect();
        let views: Vec<_> = slots.into_iter().map(|slot| b.subview(buffer, &[slot])).collect();
        b.call(&callee, &views);
    })
}

#[test]
fn a_row_kernel_has_no_spills_and_one_instruction_for_each_shift() {
    for compiler in compilers() {
        let listing = assembly(&stencil(8), Isa::Avx512, compiler);
        let body = block_with(&listing, "prefetch");
        let count = |text| body.iter().filter(|line| line.contains(text)).count();
        assert_eq!((count("valignq"), count("(%rsp)")), (8, 0), "{compiler}: {body:#?}");
        assert!(body.iter().filter(|line| !line.starts_with('v')).count() <= 6, "{body:#?}");
    }
}

/// `np.where(flags & (x < y), x, y)`, for floats of two widths and bytes.
fn choice(lanes: usize) -> Module {
    kernel([row(F64), row(F32), row(I8)], |b, [doubles, singles, flags]| {
        let at = [b.index(0)];
        let [x, y, flag] = [doubles, singles, flags].map(|array| b.vector_load(array, &at, lanes));
        let (y, zero) = (b.extf(y, F64), b.zero(b.type_of(flag)));
        let (less, is_set) =
            (b.cmpf(FloatPredicate::Olt, x, y), b.cmpi(IntPredicate::Ne, flag, zero));
        let both = b.andi(less, is_set);
        let (chosen, byte) = (b.select(both, x, y), b.extui(less, I8));
        let (narrow, count) = (b.truncf(chosen, F32), b.uitofp(flag, F64));
        let sum = b.addf(chosen, count);
        b.vector_store(sum, doubles, &at);
        b.vector_store(narrow, singles, &at);
        b.vector_store(byte, flags, &at);
    })
}

#[test]
fn mixed_widths_compare_blend_and_convert_whole_vectors() {
    for compiler in compilers() {
        for (isa, blend) in [(Isa::Avx512, "{%k"), (Isa::Avx2, "vblendvpd")] {
            let listing = assembly(&choice(isa.vector_bytes() / 8), isa, compiler);
            let body = block_with(&listing, "vcmp");
            let has = |text| body.iter().any(|line| line.contains(text));
            assert!(has(blend) && !has("vpextrb") && body.len() < 36, "{compiler}: {body:?}");
        }
    }
}

#[test]
fn generic_source_becomes_neon_on_aarch64() {
    let roots = kernel([row(F64)], |b, [array]| {
        let at = [b.index(0)];
        let x = b.vector_load(array, &at, 2);
        let root = b.sqrt(x);
        let sum = b.fma(x, root, x);
        b.vector_store(sum, array, &at);
    });
    let cases = [
        (roots.clone(), "fsqrt\tv"),
        (roots, "fmla\tv"),
        (stencil(2), "ext\tv"),
        (choice(2), "fcmgt\tv"),
    ];
    for command in [&["aarch64-linux-gnu-gcc"][..], &["clang", "--target=aarch64-linux-gnu"]] {
        if Compiler::new(command[0]).is_err() {
            eprintln!("skipping {}: not installed", command[0]);
            continue;
        }
        // Before version 18, clang has no builtins for the first two and goes lane by lane.
        for (module, instruction) in &cases[if command[0] == "clang" { 2 } else { 0 }..] {
            let listing = compile(module, Isa::Generic, command);
            assert!(listing.contains(instruction), "{command:?}: no {instruction} in {listing}");
        }
    }
}

#[test]
fn a_stream_bypasses_the_caches_and_is_fenced() {
    for (isa, lanes) in [(Isa::Avx512, 8), (Isa::Avx2, 4)] {
        let module = kernel([row(F64)], |b, [cells]| {
            let (address, size) = (b.address(cells), b.index(8 * lanes as i64));
            let (zero, one, excess) = (b.index(0), b.index(1), b.remsi(address, size));
            let (threads, ones) = (b.begin_parallel(zero, one, one), b.float(F64, 1.0));
            let ones = b.broadcast(ones, lanes);
            let at = b.addi(excess, threads.iv);
            b.stream(ones, cells, &[at]);
            b.end_parallel(threads);
        });
        for compiler in compilers() {
            let listing = assembly(&module, isa, compiler);
            assert!(listing.contains("vmovnt") && listing.contains("sfence"), "{listing}");
        }
    }
}
