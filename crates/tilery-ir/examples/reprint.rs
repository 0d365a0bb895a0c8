//! Parses, verifies and prints an MLIR file, as `mlir-opt FILE` does.

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use tilery_ir::Module;

fn reprint() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: reprint FILE.mlir")?;
    let text = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let printed = Module::parse(&text, &path)?.to_string();
    Ok(std::io::stdout().write_all(printed.as_bytes())?)
}

fn main() -> ExitCode {
    reprint().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
