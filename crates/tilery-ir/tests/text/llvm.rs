//! LLVM's own tests. `TILERY_LLVM_TESTS` names a copy of `mlir/test`, and `TILERY_LLVM_FILES` may
//! name other files or folders in it. `--nocapture` shows the counts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tilery_ir::Module;

use crate::cases;
use crate::oracle::{self, Verdict};

const FILES: &str = "IR/affine-map.mlir Dialect/Vector/ops.mlir Dialect/Vector/invalid.mlir \
                     Integration/Dialect/Vector/CPU";

/// The chosen files, each with its path from the root.
pub fn files() -> Vec<(PathBuf, String)> {
    let Some(root) = std::env::var_os("TILERY_LLVM_TESTS").map(PathBuf::from) else {
        return Vec::new();
    };
    let chosen = std::env::var("TILERY_LLVM_FILES").unwrap_or_else(|_| FILES.to_owned());
    let expand = |part: &str| match std::fs::read_dir(root.join(part)) {
        Ok(entries) => {
            entries.map(|entry| Path::new(part).join(entry.unwrap().file_name())).collect()
        }
        Err(_) => vec![PathBuf::from(part)],
    };
    let mut paths: Vec<_> = chosen.split_whitespace().flat_map(expand).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    paths.sort();
    let read = |path: PathBuf| match std::fs::read_to_string(root.join(&path)) {
        Ok(text) => (path, text),
        Err(error) => panic!("{}: {error}", root.join(path).display()),
    };
    paths.into_iter().map(read).collect()
}

#[test]
fn llvms_tests_go_as_in_mlir() {
    let files = files();
    if files.is_empty() || !oracle::is_installed() {
        return;
    }
    let mut counts = BTreeMap::<_, BTreeMap<Verdict, usize>>::new();
    for (path, text) in &files {
        let is_program = path.starts_with("Integration");
        let cases =
            if is_program { vec![text.replace("// -----", "")] } else { cases::split(text) };
        for (case, (mut verdict, mut detail)) in cases.iter().zip(oracle::compare(&cases)) {
            if is_program && verdict <= Verdict::Respelled {
                (verdict, detail) = execute(case);
            }
            match verdict {
                Verdict::Accepted | Verdict::Rejected | Verdict::Ran => {}
                _ if verdict.is_wrong() => println!("{verdict:?} in {path:?}: {detail}\n{case}"),
                _ => println!("{verdict:?} in {path:?}: {detail}"),
            }
            let group = if is_program { path.parent().unwrap() } else { path };
            *counts.entry(group).or_default().entry(verdict).or_default() += 1;
        }
    }
    counts.iter().for_each(|(group, counts)| println!("{}: {counts:?}", group.display()));
    assert!(!counts.values().flat_map(BTreeMap::keys).any(|verdict| verdict.is_wrong()));
}

/// Compares what the interpreter prints with what the lowered program does under `mlir-runner`.
fn execute(text: &str) -> (Verdict, String) {
    let module = oracle::parse(text).unwrap();
    let named = text.split_whitespace().skip_while(|&word| word != "-e").nth(1);
    let entry = named.into_iter().chain(["main", "entry"]).find(|it| module.function(it).is_some());
    let (entry, mut ours) = (entry.unwrap_or("main"), String::new());
    if let Err(error) = module.interpret(entry, &mut [], &mut ours) {
        return (Verdict::RanDifferently, error.to_string());
    }
    let returns = module.function(entry).is_some_and(|it| !it.result_types().is_empty());
    let theirs = native_output(text, entry, if returns { "i32" } else { "void" });
    // The runner also prints what the entry returns.
    let theirs: Vec<_> = theirs.lines().map(without_address).collect();
    let expected = &theirs[..theirs.len().saturating_sub(returns.into())];
    if ours.lines().map(without_address).eq(expected.iter().cloned()) {
        return execute_lowered(&module, entry, &ours);
    }
    (Verdict::RanDifferently, format!("ours:\n{ours}\ntheirs:\n{}", expected.join("\n")))
}

fn execute_lowered(module: &Module, entry: &str, expected: &str) -> (Verdict, String) {
    let mut printed = String::new();
    let core = module.lower().map_err(|error| error.to_string());
    let run =
        |core: Module| core.interpret(entry, &mut [], &mut printed).map_err(|it| it.to_string());
    match core.and_then(run) {
        Ok(_) if printed == expected => (Verdict::Ran, String::new()),
        Err(error) if expected.starts_with(&printed) => (Verdict::RanUnlowered, error),
        _ => (Verdict::RanDifferently, format!("{expected}\nlowered:\n{printed}")),
    }
}

fn without_address(line: &str) -> String {
    line.split(' ').filter(|word| !word.starts_with("0x")).collect()
}

fn native_output(text: &str, entry: &str, result: &str) -> String {
    let passes = ["--test-vector-scan-lowering", "--lower-vector-mask", "--test-lower-to-llvm"];
    let (_, lowered) = oracle::run("mlir-opt-22", &passes, text);
    let library = |name| format!("--shared-libs=/usr/lib/llvm-22/lib/libmlir_{name}.so.22.1");
    let libraries = ["runner_utils", "c_runner_utils"].map(library);
    let arguments = ["-e", entry, "--entry-point-result", result, &libraries[0], &libraries[1]];
    oracle::run("mlir-runner-22", &arguments, &lowered).1
}
