//! The text that follows the name in the `func`, `scf` and `cf` dialects.

use std::fmt;

use super::tokens::{quoted, symbol_text};
use super::{Printer, list, type_text};
use crate::ops::{
    CfDialectOperation, ForOperation, FuncDialectOperation, FuncOperation, ScfDialectOperation,
};
use crate::{Type, Value};

impl Printer<'_> {
    pub(super) fn func(&mut self, op: FuncDialectOperation) -> fmt::Result {
        match op {
            FuncDialectOperation::Func(op) => self.function(op),
            FuncDialectOperation::Return(op) => self.passed_on(op.values()),
            FuncDialectOperation::Call(op) => {
                write!(self.out, " {}({})", symbol_text(op.callee()), self.operands(&op))?;
                self.signature(op.arguments(), op.results())
            }
        }
    }

    fn function(&mut self, op: FuncOperation) -> fmt::Result {
        let (visibility, symbol) = (op.visibility().keyword(), symbol_text(op.symbol()));
        write!(self.out, " {visibility} {symbol}({})", self.declarations(&op.body().arguments))?;
        self.arrow(op.result_types())?;
        self.block(&[], &op.body().operations)
    }

    pub(super) fn scf(&mut self, op: ScfDialectOperation) -> fmt::Result {
        match op {
            ScfDialectOperation::For(op) => self.for_loop(op),
            ScfDialectOperation::If(op) => {
                write!(self.out, " {}", self.value(op.condition()))?;
                self.arrow(&self.module.types_of(op.results()))?;
                self.region(op.then_region())?;
                if op.results().is_empty() && op.else_region().operations.len() <= 1 {
                    return Ok(());
                }
                self.out.write_str(" else")?;
                self.region(op.else_region())
            }
            ScfDialectOperation::While(op) => {
                write!(self.out, " ({})", self.bindings(&op.before().arguments, op.inits()))?;
                self.signature(op.inits(), op.results())?;
                self.block(&[], &op.before().operations)?;
                self.out.write_str(" do")?;
                self.block(&op.after().arguments, &op.after().operations)
            }
            ScfDialectOperation::Condition(op) => {
                write!(self.out, "({})", self.value(op.condition()))?;
                self.passed_on(op.values())
            }
            ScfDialectOperation::ScfYield(op) => self.passed_on(op.values()),
            ScfDialectOperation::Parallel(op) => {
                let iv = self.values(&op.body().arguments);
                let [lower, upper, step] =
                    [op.lower(), op.upper(), op.step()].map(|v| self.value(v));
                write!(self.out, " ({iv}) = ({lower}) to ({upper}) step ({step})")?;
                self.region(op.body())
            }
            ScfDialectOperation::Reduce(_) => Ok(()),
        }
    }

    fn for_loop(&mut self, op: ForOperation) -> fmt::Result {
        let (iv, carried) = op.body().arguments.split_at_checked(1).unwrap_or_default();
        let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(|v| self.value(v));
        write!(self.out, " {} = {lower} to {upper} step {step}", self.values(iv))?;
        if !carried.is_empty() {
            write!(self.out, " iter_args({})", self.bindings(carried, op.inits()))?;
            self.arrow(&self.module.types_of(op.results()))?;
        }
        if self.module.type_of(op.lower()) != Type::INDEX {
            write!(self.out, " : {}", self.ty(op.lower()))?;
        }
        self.region(op.body())
    }

    pub(super) fn cf(&mut self, CfDialectOperation::Assert(op): CfDialectOperation) -> fmt::Result {
        write!(self.out, " {}, {}", self.value(op.condition()), quoted(op.message()))
    }

    /// A terminator's operands.
    pub(super) fn passed_on(&mut self, values: &[Value]) -> fmt::Result {
        if values.is_empty() {
            return Ok(());
        }
        write!(self.out, " {} : {}", self.values(values), self.types(values))
    }

    pub(super) fn arrow(&mut self, results: &[Type]) -> fmt::Result {
        if results.is_empty() {
            return Ok(());
        }
        write!(self.out, " -> ({})", list(results.iter().map(|&ty| type_text(self.module, ty))))
    }

    fn signature(&mut self, inputs: &[Value], results: &[Value]) -> fmt::Result {
        write!(self.out, " : ({}) -> ({})", self.types(inputs), self.types(results))
    }

    fn bindings(&self, arguments: &[Value], inits: &[Value]) -> String {
        let pairs = arguments.iter().zip(inits);
        list(pairs.map(|(&name, &init)| format!("{} = {}", self.value(name), self.value(init))))
    }
}
