//! MLIR's own tools, and how our answer compares with theirs.

use std::io::Write;
use std::process::{Command, Stdio};

use tilery_ir::{Module, ParseError, ParseErrorKind, ParseOptions};

pub const SEPARATOR: &str = "// -----\n";

/// What a tool prints for `input`, with its exit code unless it crashed.
pub fn run(tool: &str, arguments: &[&str], input: &str) -> (Option<i32>, String) {
    let mut command = Command::new(tool);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").spawn().unwrap();
    // These tools read all their input before they write.
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn is_installed() -> bool {
    let is_installed = Command::new("mlir-opt-22").arg("--version").output().is_ok();
    if !is_installed {
        eprintln!("skipping the oracle: mlir-opt-22 is not installed");
    }
    is_installed
}

/// What `mlir-opt` prints of each case, or `None` if it refuses that one or crashes on it.
pub fn reprint(cases: &[String], flags: &[&str]) -> Vec<Option<String>> {
    let common = ["--split-input-file", "--allow-unregistered-dialect", "--mlir-disable-threading"];
    let (code, output) =
        run("mlir-opt-22", &[&common, flags].concat(), &cases.join(&format!("\n{SEPARATOR}\n")));
    let printed = |text: &str| Some(text.to_owned()).filter(|text| !text.trim().is_empty());
    let outputs: Vec<_> = output.split(SEPARATOR).map(printed).collect();
    match cases.len() {
        count if matches!(code, Some(0 | 1)) && outputs.len() == count => outputs,
        count @ (0 | 1) => vec![None; count],
        count => cases.chunks(count.div_ceil(4)).flat_map(|part| reprint(part, flags)).collect(),
    }
}

pub fn parse(text: &str) -> Result<Module, ParseError> {
    Module::parse_with(text, "case.mlir", ParseOptions { allow_unregistered: true })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Both accept it, and print the same lines.
    Accepted,
    /// Both accept it, and MLIR accepts what we print.
    Respelled,
    Rejected,
    /// Both reject it, but we point at another operation than the one that the test marks.
    RejectedElsewhere,
    /// The interpreter prints what `mlir-runner` does, before lowering and after.
    Ran,
    /// It does so before, but lowering or the lowered run stops with an error.
    RanUnlowered,
    /// It needs an operation or a type that we do not have.
    LeftOut,
    WronglyAccepted,
    WronglyRejected,
    /// MLIR refuses what we print, or we misread another form that it prints.
    Garbled,
    RanDifferently,
}

impl Verdict {
    pub fn is_wrong(self) -> bool {
        self > Self::LeftOut
    }
}

/// The verdict on each case, with what there is to say about it.
pub fn compare(cases: &[String]) -> Vec<(Verdict, String)> {
    let ours: Vec<_> = cases.iter().map(|case| parse(case).map(|it| it.to_string())).collect();
    let custom = reprint(cases, &[]);
    let if_both_accept = |text: &dyn Fn(usize) -> String, flags: &[&str]| {
        let chosen = |at: usize| {
            if ours[at].is_ok() && custom[at].is_some() { text(at) } else { String::new() }
        };
        reprint(&(0..cases.len()).map(chosen).collect::<Vec<_>>(), flags)
    };
    let again = if_both_accept(&|at| ours[at].clone().unwrap(), &[]);
    let [generic, located] = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
        .map(|flag| if_both_accept(&|at| cases[at].clone(), &[flag, "--mlir-print-debuginfo"]));
    let judge = |(at, ours): (usize, Result<String, ParseError>)| match (ours, &custom[at]) {
        (Err(error), _) if error.kind != ParseErrorKind::Invalid => {
            (Verdict::LeftOut, error.to_string())
        }
        // `mlir-opt` has the dialect that MLIR tests itself with, and we keep it unchecked.
        _ if cases[at].contains("\"test.") => (Verdict::LeftOut, "the `test` dialect".to_owned()),
        (Err(error), None) if !is_where_expected(&cases[at], &error) => {
            (Verdict::RejectedElsewhere, error.to_string())
        }
        (Err(error), None) => (Verdict::Rejected, error.to_string()),
        (Err(error), Some(_)) => (Verdict::WronglyRejected, error.to_string()),
        (Ok(ours), None) => (Verdict::WronglyAccepted, ours),
        (Ok(ours), Some(_)) if again[at].is_none() => (Verdict::Garbled, ours),
        (Ok(ours), Some(theirs)) => compare_forms(&ours, theirs, [&generic[at], &located[at]]),
    };
    ours.into_iter().enumerate().map(judge).collect()
}

/// Whether the error is in the few lines after the case's `expected-error`, if it has one.
fn is_where_expected(case: &str, error: &ParseError) -> bool {
    let Some(mark) = case.lines().position(|line| line.contains("expected-error")) else {
        return true;
    };
    (mark + 2..mark + 6).contains(&(error.line as usize))
}

fn compare_forms(ours: &str, theirs: &str, others: [&Option<String>; 2]) -> (Verdict, String) {
    let read = |text: &str| parse(text).map(|module| module.to_string()).map_err(|it| it.message);
    let expected = read(theirs);
    for other in others.into_iter().flatten() {
        let found = read(other);
        if found.is_err() || found != expected {
            return (Verdict::Garbled, format!("{other}\n{found:?}\n{expected:?}"));
        }
    }
    let mut lines = ours.lines().zip(theirs.lines().map(str::trim_end));
    match lines.find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => (Verdict::Respelled, format!("ours:   {ours}\ntheirs: {theirs}")),
        None => (Verdict::Accepted, String::new()),
    }
}
