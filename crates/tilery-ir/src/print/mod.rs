//! MLIR's text, in each operation's custom form. Values are renumbered in order of appearance.

mod control;
mod data;
mod tokens;

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;

pub(crate) use tokens::{list, location_text, type_text};

use crate::ops::DialectOperation;
use crate::{Location, Module, Operation, Region, Value};

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer { module: self, numbers: number_values(self), out: f, indent: 1 };
        printer.out.write_str("module {\n")?;
        self.operations.iter().try_for_each(|function| printer.operation(function))?;
        printer.out.write_str("}\n")
    }
}

fn number_values(module: &Module) -> SecondaryMap<Value, u32> {
    let (mut numbers, mut next) = (SecondaryMap::new(), 0);
    module.walk(&mut |operation| {
        let arguments = operation.regions().flat_map(|region| &region.arguments);
        for &value in operation.results().iter().chain(arguments) {
            numbers[value] = next;
            next += 1;
        }
    });
    numbers
}

struct Printer<'a> {
    module: &'a Module,
    numbers: SecondaryMap<Value, u32>,
    out: &'a mut dyn Write,
    indent: usize,
}

impl Printer<'_> {
    fn operation(&mut self, operation: &Operation) -> fmt::Result {
        self.begin_line()?;
        if !operation.results().is_empty() {
            write!(self.out, "{} = ", self.values(operation.results()))?;
        }
        self.out.write_str(operation.kind().name())?;
        match operation.typed() {
            DialectOperation::Func(op) => self.func(op)?,
            DialectOperation::Scf(op) => self.scf(op)?,
            DialectOperation::Cf(op) => self.cf(op)?,
            DialectOperation::Arith(op) => self.arith(op, operation)?,
            DialectOperation::Math(op) => self.math(op, operation)?,
            DialectOperation::Affine(op) => self.affine(op)?,
            DialectOperation::MemRef(op) => self.memref(op)?,
            DialectOperation::Vector(op) => self.vector(op)?,
        }
        if operation.location() != Location::Unknown {
            write!(self.out, " loc({})", location_text(self.module, operation.location()))?;
        }
        self.out.write_char('\n')
    }

    /// Prints a region whose arguments its parent has named, leaving out an empty terminator.
    fn region(&mut self, region: &Region) -> fmt::Result {
        let is_implied = |last: &Operation| last.operands().next().is_none();
        match region.operations.split_last() {
            Some((last, rest)) if is_implied(last) => self.block(&[], rest),
            _ => self.block(&[], &region.operations),
        }
    }

    fn block(&mut self, arguments: &[Value], operations: &[Operation]) -> fmt::Result {
        self.out.write_str(" {\n")?;
        if !arguments.is_empty() {
            self.begin_line()?;
            writeln!(self.out, "^bb0({}):", self.declarations(arguments))?;
        }
        self.indent += 1;
        operations.iter().try_for_each(|operation| self.operation(operation))?;
        self.indent -= 1;
        self.begin_line()?;
        self.out.write_char('}')
    }

    fn begin_line(&mut self) -> fmt::Result {
        write!(self.out, "{:1$}", "", 2 * self.indent)
    }

    fn value(&self, value: Value) -> String {
        format!("%{}", self.numbers[value])
    }

    fn values(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn operands(&self, operation: &Operation) -> String {
        list(operation.operands().map(|value| self.value(value)))
    }

    fn ty(&self, value: Value) -> String {
        type_text(self.module, self.module.type_of(value))
    }

    fn types(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.ty(value)))
    }

    fn declarations(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{}: {}", self.value(value), self.ty(value))))
    }
}
