//! The compiler from end to end: source, program, vector IR, C, kernel.

use std::collections::BTreeSet;

use tilery_front::Environment;
use tilery_front::python::Traced;
use tilery_ir::Module;
use tilery_opt::Machine;
use tilery_program::Program;
use tilery_runtime::{Host, Kernel};

use crate::Error;
use crate::error::contain;

/// A stage whose output can be shown as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Program,
    Mlir,
    C,
}

pub fn trace(call: &mut dyn Environment, varying: &BTreeSet<String>) -> Result<Traced, Error> {
    contain("the front end", || Ok(tilery_front::python::trace(call, varying)?))
}

pub fn build(program: &Program, fastmath: bool) -> Result<Kernel, Error> {
    let host = Host::detect()?;
    let source = write_c(&optimise(program, &host, fastmath)?, &host)?;
    Ok(Kernel::build(&source, &host)?)
}

pub fn emit(program: &Program, target: Target, fastmath: bool) -> Result<String, Error> {
    let host = Host::detect()?;
    match target {
        Target::Program => Ok(program.to_string()),
        Target::Mlir => Ok(optimise(program, &host, fastmath)?.to_string()),
        Target::C => write_c(&optimise(program, &host, fastmath)?, &host),
    }
}

fn optimise(program: &Program, host: &Host, fastmath: bool) -> Result<Module, Error> {
    let Host { vector_bytes, vector_registers, has_fma, l1_bytes, l2_bytes, outer_bytes, .. } =
        *host;
    let machine =
        Machine { vector_bytes, vector_registers, has_fma, l1_bytes, l2_bytes, outer_bytes };
    let options = tilery_opt::Options { machine, fastmath, schedule: Default::default() };
    contain("the optimiser", || Ok(tilery_opt::optimise(program, &options)?))
}

fn write_c(module: &Module, host: &Host) -> Result<String, Error> {
    let options = tilery_emit::Options::for_vector_bytes(host.vector_bytes);
    let write = || tilery_emit::c(module, &options).map_err(|error| Error::Bug(error.to_string()));
    contain("the C back end", write)
}
