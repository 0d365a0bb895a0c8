//! A module prints the same in the interpreter, lowered, as C, and under `mlir-runner`.

use std::process::Command;

use tilery_emit::Options;
use tilery_ir::{Bounds, Module};

use crate::harness::{Target, is_long};
use crate::random_vectors;

const MAIN: &str = "
static char *take(tilery_rt *rt, u64 bytes) { return __builtin_malloc(bytes + 1); }
static void give(tilery_rt *rt, char *block) { __builtin_free(block); }
static tilery_status each(tilery_rt *rt, tilery_body *body, const void *captured, u64 count) {
  tilery_status status = 0;
  for (u64 k = 0; k < count && !status; k++) status = body(rt, captured, k);
  return status;
}
int main(void) {
  tilery_status status = tilery_entry(&(tilery_rt){each, take, give}, 0);
  if (status) __builtin_printf(\"%s\", status);
}";

fn parsed(text: &str) -> Module {
    Module::parse(text, "test.mlir").unwrap_or_else(|error| panic!("{error}"))
}

/// What `function` prints, and then its error.
fn interpreted(module: &Module, function: &str) -> String {
    let mut printed = String::new();
    let outcome = module.interpret(function, &mut [], &mut printed);
    printed + &outcome.err().map_or(String::new(), |error| error.to_string())
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compiled(module: &Module, target: &Target) -> String {
    let directory = tempfile::tempdir().unwrap();
    let [source, program] = ["main.c", "main"].map(|name| directory.path().join(name));
    let options = Options::for_vector_bytes(target.host.vector_bytes);
    std::fs::write(&source, tilery_emit::c(module, &options).unwrap() + MAIN).unwrap();
    let flags = ["-march=native", "-ffp-contract=off", "-lm", "-o"];
    output(Command::new(target.compiler).arg(&source).args(flags).arg(&program));
    output(&mut Command::new(program))
}

fn assert_same(found: &str, expected: &str, what: impl std::fmt::Display) {
    for (found, expected) in found.split("case").zip(expected.split("case")) {
        assert!(found == expected, "{what}: case{found}\nand in the interpreter: case{expected}");
    }
    assert_eq!(found.len(), expected.len(), "{what}");
}

#[test]
fn lowering_keeps_what_vectors_print() {
    let module = parsed(&random_vectors::module(0..if is_long() { 20_000 } else { 500 }, false));
    let expected = interpreted(&module, "main");
    assert!(!expected.contains("test.mlir"), "{}", expected.lines().last().unwrap());
    let lowered = module.lower().unwrap();
    assert!(lowered.is_core() && !module.is_core());
    assert_same(&interpreted(&lowered, "main"), &expected, "lowered");
    let checked = module.lower_to_kernel("main", Bounds::Checked).unwrap();
    assert_same(&interpreted(&checked, "kernel"), &expected, "checked");
}

#[test]
fn c_prints_what_the_interpreter_does() {
    let count = if is_long() { 500 } else { 25 };
    for (first, target) in (0..).step_by(count).zip(Target::all()) {
        let module = parsed(&random_vectors::module(first..first + count as u64, false));
        assert_same(&compiled(&module, &target), &interpreted(&module, "main"), &target);
    }
}

#[test]
fn mlir_runner_prints_what_the_interpreter_does() {
    if Command::new("mlir-opt-22").arg("--version").output().is_err() {
        return eprintln!("skipping: mlir-opt-22 is not installed");
    }
    let directory = tempfile::tempdir().unwrap();
    let [source, lowered] = ["main.mlir", "llvm.mlir"].map(|name| directory.path().join(name));
    let text = random_vectors::module(0..if is_long() { 1000 } else { 75 }, true) + CONTROL;
    std::fs::write(&source, &text).unwrap();
    let passes = "--lower-vector-multi-reduction --convert-vector-to-scf --expand-strided-metadata \
        --lower-affine --arith-expand --convert-scf-to-cf --convert-vector-to-llvm --convert-to-llvm \
        --reconcile-unrealized-casts -o";
    output(Command::new("mlir-opt-22").arg(source).args(passes.split(' ')).arg(&lowered));
    let library = "--shared-libs=/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1";
    for function in ["main", "control"] {
        let flags = ["-e", function, "--entry-point-result=void", library];
        let printed = output(Command::new("mlir-runner-22").arg(&lowered).args(flags));
        assert_same(&printed, &interpreted(&parsed(&text), function), "mlir-runner");
    }
}

const CONTROL: &str = include_str!("control.mlir");

#[test]
fn control_flow_and_memory_are_lowered() {
    let (module, target) = (parsed(CONTROL), &Target::all()[0]);
    let expected = interpreted(&module, "control");
    assert_eq!(
        expected,
        "( 45, 45, 45 )\n-14\n( ( 4, 5 ), ( 8, 9 ) )\n9\n( 45, 45, 45 )\n1e+06, 0.000123457\n"
    );
    for bounds in [Bounds::Trusted, Bounds::Checked] {
        let kernel = module.lower_to_kernel("control", bounds).unwrap();
        assert_same(&compiled(&kernel, target), &expected, target);
    }
}

#[test]
fn every_half_survives_a_round_trip_and_rounds_as_the_interpreter_does() {
    for ty in ["f16", "bf16"] {
        let module = parsed(&format!(
            "func.func @main() {{
              %nudge = arith.constant 1.37 : f32
              affine.for %i = 0 to 65536 step 3 {{
                %bits = arith.index_cast %i : index to i16
                %half = arith.bitcast %bits : i16 to {ty}
                %wide = arith.extf %half : {ty} to f32
                %square = arith.mulf %half, %half : {ty}
                %near = arith.mulf %wide, %nudge : f32
                %back = arith.truncf %near : f32 to {ty}
                %all = vector.from_elements %half, %square, %back : vector<3x{ty}>
                vector.print %all : vector<3x{ty}>
              }}
              return
            }}"
        ));
        let [found, expected] = [&module.lower().unwrap(), &module]
            .map(|it| interpreted(it, "main").replace("-nan", "nan"));
        found
            .lines()
            .zip(expected.lines())
            .for_each(|(found, expected)| assert_eq!(found, expected));
        assert_eq!(found.lines().count(), 21_846);
    }
}

#[test]
fn undefined_behaviour_is_a_located_error() {
    let run = |line: &str| {
        parsed(&format!(
            "func.func @main() {{
              %m = memref.alloc() : memref<2x4xf32>
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %c4 = arith.constant 4 : index
              %on = vector.create_mask %c4 : vector<4xi1>
              %x = arith.constant dense<1.0> : vector<4xf32>\n{line}\nreturn }}"
        ))
    };
    let caught_in_c = [
        ("memref.load %m[%c0, %c4] : memref<2x4xf32>", "out of bounds"),
        ("vector.load %m[%c1, %c1] : memref<2x4xf32>, vector<4xf32>", "out of bounds"),
        (
            "vector.maskedstore %m[%c1, %c1], %on, %x : memref<2x4xf32>, vector<4xi1>, vector<4xf32>",
            "out of bounds",
        ),
        ("scf.for %i = %c0 to %c1 step %c0 { vector.print %i : index }", "not positive"),
    ];
    let others = [
        ("arith.remsi %c1, %c0 : index", "division by zero"),
        ("func.call @main() : () -> ()", "nested over 10000 deep"),
        ("memref.dealloc %m : memref<2x4xf32> memref.load %m[%c0, %c0] : memref<2x4xf32>", "freed"),
        ("memref.alloc() : memref<1000000x1000000xf32>", "cells of memory"),
    ];
    let is_right =
        |error: String, message| error.starts_with("test.mlir:8:") && error.contains(message);
    for (line, message) in caught_in_c.into_iter().chain(others) {
        assert!(is_right(interpreted(&run(line), "main"), message), "{line}");
    }
    for (line, message) in caught_in_c {
        let kernel = run(line).lower_to_kernel("main", Bounds::Checked).unwrap();
        assert!(is_right(compiled(&kernel, &Target::all()[0]), message), "{line}");
    }
}
