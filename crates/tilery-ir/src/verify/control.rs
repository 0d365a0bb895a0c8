//! Rules of the `func`, `scf` and `cf` dialects. Each gives the results' types.

use super::{Check, Verifier};
use crate::ops::{
    CfDialectOperation, ForOperation, FuncDialectOperation as Func, OpKind,
    ScfDialectOperation as Scf,
};
use crate::{Region, Type};

impl Verifier<'_> {
    pub(super) fn func(&self, op: Func) -> Check<Vec<Type>> {
        match op {
            Func::Func(op) => {
                let arguments = self.module.types_of(&op.body().arguments);
                self.expect_region(op.body(), &arguments, OpKind::Return, op.result_types())?;
                Ok(Vec::new())
            }
            Func::Return(_) => Ok(Vec::new()),
            Func::Call(op) => {
                let callee = self.functions.get(op.callee().as_str());
                let callee = callee.ok_or_else(|| format!("there is no `{}`", op.callee()))?;
                let parameters = self.module.types_of(&callee.body().arguments);
                self.expect_all("arguments", op.arguments(), &parameters)?;
                Ok(callee.result_types().to_vec())
            }
        }
    }

    pub(super) fn scf(&self, op: Scf) -> Check<Vec<Type>> {
        match op {
            Scf::For(op) => self.for_loop(op),
            Scf::If(op) => {
                self.expect("the condition", op.condition(), Type::I1)?;
                let results = self.module.types_of(op.results());
                for branch in op.regions() {
                    self.expect_region(branch, &[], OpKind::ScfYield, &results)?;
                }
                Ok(results)
            }
            Scf::While(op) => {
                let carried = self.module.types_of(op.inits());
                let results = self.module.types_of(op.results());
                let tested = [&[Type::I1], &results[..]].concat();
                self.expect_region(op.before(), &carried, OpKind::Condition, &tested)?;
                self.expect_region(op.after(), &results, OpKind::ScfYield, &carried)?;
                Ok(results)
            }
            Scf::Parallel(op) => {
                self.expect_indices("bounds", &[op.lowers(), op.uppers(), op.steps()].concat(), 3)?;
                self.expect_region(op.body(), &[Type::INDEX], OpKind::Reduce, &[])?;
                Ok(Vec::new())
            }
            Scf::Condition(_) | Scf::ScfYield(_) | Scf::Reduce(_) => Ok(Vec::new()),
        }
    }

    fn for_loop(&self, op: ForOperation) -> Check<Vec<Type>> {
        let counter = self.ty(op.lower());
        let is_integer = matches!(counter, Type::Scalar(scalar) if !scalar.is_float());
        require!(is_integer, "it cannot count in {}", self.text(counter));
        self.expect_all("bounds", &[op.lower(), op.upper(), op.step()], &[counter; 3])?;
        let carried = self.module.types_of(op.inits());
        let arguments = [&[counter], &carried[..]].concat();
        self.expect_region(op.body(), &arguments, OpKind::ScfYield, &carried)?;
        Ok(carried)
    }

    pub(super) fn cf(
        &self,
        CfDialectOperation::Assert(op): CfDialectOperation,
    ) -> Check<Vec<Type>> {
        self.expect("the condition", op.condition(), Type::I1)?;
        Ok(Vec::new())
    }

    pub(super) fn expect_region(
        &self,
        region: &Region,
        arguments: &[Type],
        terminator: OpKind,
        passed_on: &[Type],
    ) -> Check {
        self.expect_all("region arguments", &region.arguments, arguments)?;
        let last = region.operations.last().filter(|last| last.kind() == terminator);
        let last = last.ok_or_else(|| format!("a region must end in `{}`", terminator.name()))?;
        self.expect_all("the values passed on", &last.operands().collect::<Vec<_>>(), passed_on)
    }
}
