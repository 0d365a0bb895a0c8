//! The verifier. In a module that passes:
//!
//! - the top level holds functions with distinct names, and nothing else does;
//! - every value is defined once, and used only later in its region or in regions nested there;
//! - every region ends in the terminator that its parent asks for, and holds no other;
//! - operands, results, region arguments and terminators have the types that MLIR requires.

/// Fails with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

mod arith;
mod control;
mod memory;
mod vector;

use std::collections::HashMap;

use cranelift_entity::EntitySet;

use crate::ops::{DialectOperation, FuncOperation, OpKind};
use crate::print::{list, location_text, type_text};
use crate::{Effect, Location, Module, Operation, Region, Type, Value};

/// The first operation found to break a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid `{}` at {place}: {message}", kind.name())]
pub struct VerifyError {
    pub kind: OpKind,
    pub location: Location,
    pub message: String,
    place: String,
}

type Check<T = ()> = Result<T, String>;

impl Module {
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut verifier = Verifier {
            module: self,
            functions: HashMap::new(),
            defined: EntitySet::new(),
            visible: EntitySet::new(),
        };
        for operation in &self.operations {
            verifier.declare(operation).map_err(|message| verifier.error(operation, message))?;
        }
        self.operations.iter().try_for_each(|function| verifier.operation(function))
    }
}

struct Verifier<'a> {
    module: &'a Module,
    functions: HashMap<&'a str, FuncOperation<'a>>,
    defined: EntitySet<Value>,
    visible: EntitySet<Value>,
}

impl<'a> Verifier<'a> {
    fn error(&self, operation: &Operation, message: String) -> VerifyError {
        let (kind, location) = (operation.kind(), operation.location());
        VerifyError { kind, location, message, place: location_text(self.module, location) }
    }

    fn declare(&mut self, operation: &'a Operation) -> Check {
        let function =
            FuncOperation::try_from(operation).map_err(|_| "it is outside a function")?;
        let earlier = self.functions.insert(function.symbol(), function);
        require!(earlier.is_none(), "`{}` is defined twice", function.symbol());
        Ok(())
    }

    fn operation(&mut self, operation: &Operation) -> Result<(), VerifyError> {
        let check = self.operands_dominate(operation).and_then(|()| self.types(operation));
        check.map_err(|message| self.error(operation, message))?;
        operation.regions().try_for_each(|region| self.region(operation, region))?;
        self.define(operation.results()).map_err(|message| self.error(operation, message))
    }

    fn region(&mut self, parent: &Operation, region: &Region) -> Result<(), VerifyError> {
        self.define(&region.arguments).map_err(|message| self.error(parent, message))?;
        for (position, operation) in region.operations.iter().enumerate() {
            let is_last = position + 1 == region.operations.len();
            placement(operation, is_last).map_err(|message| self.error(operation, message))?;
            self.operation(operation)?;
        }
        let results = region.operations.iter().flat_map(Operation::results);
        for &value in region.arguments.iter().chain(results) {
            self.visible.remove(value);
        }
        Ok(())
    }

    fn define(&mut self, values: &[Value]) -> Check {
        for &value in values {
            require!(self.defined.insert(value), "it defines a value for the second time");
            self.visible.insert(value);
            self.well_formed(self.ty(value))?;
        }
        Ok(())
    }

    fn well_formed(&self, ty: Type) -> Check {
        let is_valid = match ty {
            Type::Scalar(_) => true,
            Type::Vector(vector) => !vector.shape().contains(&0),
            Type::MemRef(id) => self.module[id].is_well_formed(),
        };
        require!(is_valid, "{} is not a valid type", self.text(ty));
        Ok(())
    }

    fn operands_dominate(&self, operation: &Operation) -> Check {
        for (position, operand) in operation.operands().enumerate() {
            require!(
                self.visible.contains(operand),
                "operand {position} does not dominate this use"
            );
        }
        Ok(())
    }

    fn types(&self, operation: &Operation) -> Check {
        operation.results().iter().try_for_each(|&result| self.well_formed(self.ty(result)))?;
        if matches!(operation.kind, OpKind::AlignedPointer | OpKind::StridedMetadata) {
            return Ok(());
        }
        let expected = match operation.typed() {
            DialectOperation::Func(op) => self.func(op)?,
            DialectOperation::Scf(op) => self.scf(op)?,
            DialectOperation::Cf(op) => self.cf(op)?,
            DialectOperation::Arith(op) => vec![self.arith(op, operation)?],
            DialectOperation::Math(op) => vec![self.math(op, operation)?],
            DialectOperation::Ub(_) => return Ok(()),
            DialectOperation::Affine(op) => vec![self.affine(op)?],
            DialectOperation::MemRef(op) => self.memref(op)?.into_iter().collect(),
            DialectOperation::Vector(op) => self.vector(op)?.into_iter().collect(),
        };
        self.expect_all("results", operation.results(), &expected)
    }

    fn ty(&self, value: Value) -> Type {
        self.module.type_of(value)
    }

    fn text(&self, ty: Type) -> String {
        type_text(self.module, ty)
    }

    /// For operations whose operands do not decide their result's type.
    fn only_result(&self, operation: &Operation) -> Check<Value> {
        require!(operation.results().len() == 1, "it must have one result");
        Ok(operation.results()[0])
    }

    fn expect(&self, role: &str, value: Value, expected: Type) -> Check {
        let found = self.ty(value);
        require!(
            found == expected,
            "{role} must be {}, not {}",
            self.text(expected),
            self.text(found)
        );
        Ok(())
    }

    fn expect_all(&self, role: &str, values: &[Value], expected: &[Type]) -> Check {
        let text = |types: &[Type]| list(types.iter().map(|&ty| self.text(ty)));
        require!(
            values.iter().map(|&value| self.ty(value)).eq(expected.iter().copied()),
            "{role} must be ({}), not ({})",
            text(expected),
            text(&self.module.types_of(values))
        );
        Ok(())
    }

    fn expect_indices(&self, role: &str, values: &[Value], count: usize) -> Check {
        self.expect_all(role, values, &vec![Type::INDEX; count])
    }
}

fn placement(operation: &Operation, is_last: bool) -> Check {
    require!(operation.kind() != OpKind::Func, "functions do not nest");
    require!(is_last || operation.kind().effect() != Effect::Terminator, "it must end its region");
    Ok(())
}
