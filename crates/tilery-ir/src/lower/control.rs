//! Functions, regions, and the control flow of `scf` and `affine`.

use super::{Bounds, Lowerer, Outcome};
use crate::lanes::{self, Machine};
use crate::ops::{
    AffineDialectOperation as Affine, AffineIfOperation, ArithDialectOperation as Arith,
    CallOperation, CfDialectOperation as Cf, DialectOperation, FuncDialectOperation as Func,
    FuncOperation, OpKind, ScfDialectOperation as Scf, WhileOperation,
};
use crate::{
    AffineMap, IntPredicate, Operation, OperationError, Region, Scalar, Type, Value, Visibility,
};

impl<'m> Lowerer<'m> {
    pub(super) fn function(
        &mut self,
        function: FuncOperation<'m>,
        visibility: Visibility,
    ) -> Result<(), OperationError> {
        self.at(function.as_operation(), |this| {
            let types = this.spread_types(&function.body().arguments);
            let begun = this.b.begin_function(function.symbol(), visibility, &types);
            let returned = this.region(function.body(), &begun.args)?;
            this.b.end_function(begun, &returned);
            Ok(())
        })
    }

    /// Takes the arguments spread, and gives the terminator's operands so.
    fn region(&mut self, region: &'m Region, arguments: &[Value]) -> Outcome<Vec<Value>> {
        self.collect(&region.arguments, arguments);
        let (terminator, operations) = region.operations.split_last().expect("it has a terminator");
        for (position, operation) in operations.iter().enumerate() {
            let is_dealloc = operation.kind() == OpKind::Dealloc && self.bounds == Bounds::Checked;
            if !is_dealloc || self.frees_safely(region, position) {
                self.at(operation, |this| this.operation(operation))?;
            }
        }
        let yielded: Vec<_> = terminator.operands().collect();
        if yielded.iter().all(|&value| self.source.memref_of(value).is_none()) {
            for alloca in operations.iter().rev().filter(|it| it.kind() == OpKind::Alloca) {
                self.b.dealloc(self.buffers[&alloca.results()[0]].memref);
            }
        }
        Ok(self.spread(&yielded))
    }

    fn operation(&mut self, operation: &'m Operation) -> Outcome {
        let gives_memref =
            operation.results().iter().any(|&it| self.source.memref_of(it).is_some());
        match operation.typed() {
            DialectOperation::Arith(Arith::Select(op)) if gives_memref => {
                let condition = self.scalar(op.condition());
                let [yes, no] = [op.true_value(), op.false_value()].map(|it| self.spread(&[it]));
                let pairs = yes.into_iter().zip(no);
                let chosen: Vec<_> =
                    pairs.map(|(yes, no)| self.b.select(condition, yes, no)).collect();
                self.collect(op.results(), &chosen);
            }
            DialectOperation::Func(Func::Call(op)) => {
                let callee = FuncOperation::try_from(self.symbols[op.callee().as_str()]);
                if let Some(callee) = callee.ok().filter(|it| it.is_declaration()) {
                    return self.call_declared(op, callee);
                }
                self.call(op.callee(), op.arguments(), op.results());
            }
            DialectOperation::Cf(Cf::Assert(op)) => {
                let condition = self.scalar(op.condition());
                self.b.assert(condition, op.message());
            }
            DialectOperation::Scf(op) => self.scf(op)?,
            DialectOperation::Affine(op) => self.affine(op)?,
            DialectOperation::MemRef(op) => self.memref(op)?,
            _ if gives_memref => return Err("a memref has no such value".to_owned().into()),
            _ => lanes::run(self, operation)?,
        }
        Ok(())
    }

    pub(super) fn call(&mut self, callee: &str, arguments: &[Value], results: &[Value]) {
        let (arguments, types) = (self.spread(arguments), self.spread_types(results));
        let spread = push!(self, CallOperation { callee: callee, arguments: arguments }, &types);
        self.collect(results, &spread);
    }

    /// A function that is defined elsewhere keeps its type.
    fn call_declared(&mut self, op: CallOperation, callee: FuncOperation<'m>) -> Outcome {
        if !op
            .operands()
            .chain(op.results().iter().copied())
            .all(|it| self.source.has_core_type(it))
        {
            return Err("a function with no body can only take and give core types"
                .to_owned()
                .into());
        }
        let [arguments, results] = [op.arguments(), op.results()].map(|values| {
            self.source
                .types_of(values)
                .into_iter()
                .map(|ty| self.whole_type(ty))
                .collect::<Vec<_>>()
        });
        if self.globals.insert(callee.symbol()) {
            let module = self.b.module_mut();
            let body = Region { arguments: module.new_values(&arguments), operations: Vec::new() };
            let function =
                FuncOperation::builder(module, self.location).symbol(callee.symbol()).body(body);
            let function =
                function.result_types(results).visibility(Visibility::Private).build(&[]);
            module.operations.push(function.into());
        }
        self.unchanged(op.as_operation().clone());
        Ok(())
    }

    fn scf(&mut self, op: Scf<'m>) -> Outcome {
        match op {
            Scf::For(op) => {
                let bounds = [op.lower(), op.upper(), op.step()].map(|bound| self.as_index(bound));
                self.count(bounds, op.body(), op.inits(), op.results())
            }
            Scf::If(op) => {
                let condition = self.scalar(op.condition());
                self.branch(condition, [op.then_region(), op.else_region()], op.results())
            }
            Scf::While(op) => self.repeat(op),
            Scf::Parallel(op) => {
                let lists = [op.lowers(), op.uppers(), op.steps()].map(|it| self.scalars(it));
                let axis = |k: usize| lists.each_ref().map(|all| all[k]);
                self.parallel(&(0..op.steps().len()).map(axis).collect::<Vec<_>>(), op.body())
            }
            Scf::Condition(_) | Scf::ScfYield(_) | Scf::Reduce(_) => {
                unreachable!("it ends a region")
            }
        }
    }

    fn as_index(&mut self, value: Value) -> Value {
        let (ty, scalar) = (self.source.type_of(value), self.scalar(value));
        let Some(ty) = ty.element().filter(|_| ty != Type::INDEX) else { return scalar };
        let word = self.widen(scalar, ty, true);
        self.b.index_cast(word, Scalar::Index)
    }

    fn count(
        &mut self,
        [lower, upper, step]: [Value; 3],
        body: &'m Region,
        inits: &[Value],
        results: &[Value],
    ) -> Outcome {
        self.check_step([lower, upper, step]);
        let inits = self.spread(inits);
        let begun = self.b.begin_for(lower, upper, step, &inits);
        let counter = match self.source.type_of(body.arguments[0]) {
            Type::Scalar(ty) if ty != Scalar::Index => {
                let word = self.b.index_cast(begun.iv, Scalar::I64);
                self.narrow(word, ty)
            }
            _ => begun.iv,
        };
        let yielded = self.region(body, &[&[counter], &begun.args[..]].concat())?;
        let spread = self.b.end_for(begun, &yielded);
        self.collect(results, &spread);
        Ok(())
    }

    fn branch(&mut self, condition: Value, regions: [&'m Region; 2], results: &[Value]) -> Outcome {
        let mut begun = self.b.begin_if(condition);
        let yielded = self.region(regions[0], &[])?;
        self.b.begin_else(&mut begun, &yielded);
        let yielded = self.region(regions[1], &[])?;
        let spread = self.b.end_if(begun, &yielded);
        self.collect(results, &spread);
        Ok(())
    }

    fn repeat(&mut self, op: WhileOperation<'m>) -> Outcome {
        let inits = self.spread(op.inits());
        let begun = self.b.begin_while(&inits);
        let tested = self.region(op.before(), &begun.args)?;
        let body = self.b.begin_while_body(begun, tested[0], &tested[1..]);
        let yielded = self.region(op.after(), &body.args)?;
        let spread = self.b.end_while(body, &yielded);
        self.collect(op.results(), &spread);
        Ok(())
    }

    /// Only the first axis stays parallel.
    fn parallel(&mut self, bounds: &[[Value; 3]], body: &'m Region) -> Outcome {
        bounds.iter().for_each(|&axis| self.check_step(axis));
        let Some((&[lower, upper, step], rest)) = bounds.split_first() else {
            return self.region(body, &[]).map(drop);
        };
        let outer = self.b.begin_parallel(lower, upper, step);
        let inner =
            rest.iter().map(|&[lower, upper, step]| self.b.begin_for(lower, upper, step, &[]));
        let inner: Vec<_> = inner.collect();
        let counters: Vec<_> = [outer.iv].into_iter().chain(inner.iter().map(|it| it.iv)).collect();
        self.region(body, &counters)?;
        inner.into_iter().rev().for_each(|begun| drop(self.b.end_for(begun, &[])));
        self.b.end_parallel(outer);
        Ok(())
    }

    fn affine(&mut self, op: Affine<'m>) -> Outcome {
        let index = match op {
            Affine::AffineApply(op) => self.results_of(op.map(), op.arguments())[0],
            Affine::AffineMin(op) => self.extreme(false, op.map(), op.arguments()),
            Affine::AffineMax(op) => self.extreme(true, op.map(), op.arguments()),
            Affine::AffineLoad(op) => {
                let indices = self.results_of(op.map(), op.arguments());
                self.load_value(op.results()[0], op.base(), &indices);
                return Ok(());
            }
            Affine::AffineStore(op) => {
                let indices = self.results_of(op.map(), op.arguments());
                self.store_value(op.value(), op.base(), &indices);
                return Ok(());
            }
            Affine::AffineFor(op) => {
                let ends = [
                    (op.lower_map(), op.lower_arguments()),
                    (op.upper_map(), op.upper_arguments()),
                ];
                let bounds = self.range(ends, op.step());
                return self.count(bounds, op.body(), op.inits(), op.results());
            }
            Affine::AffineParallel(op) => {
                let axes =
                    op.steps().iter().enumerate().map(|(k, &step)| self.range(op.bounds(k), step));
                let bounds: Vec<_> = axes.collect();
                return self.parallel(&bounds, op.body());
            }
            Affine::AffineIf(op) => {
                let condition = self.is_in_set(op);
                return self.branch(condition, [op.then_region(), op.else_region()], op.results());
            }
            _ => return Ok(lanes::run(self, op.as_operation())?),
        };
        self.bind(op.as_operation().results()[0], self.lanes_of(index));
        Ok(())
    }

    fn range(&mut self, [lower, upper]: [(AffineMap, &[Value]); 2], step: i64) -> [Value; 3] {
        [
            self.extreme(true, lower.0, lower.1),
            self.extreme(false, upper.0, upper.1),
            self.b.index(step),
        ]
    }

    fn extreme(&mut self, is_max: bool, map: AffineMap, arguments: &[Value]) -> Value {
        let arguments = self.scalars(arguments);
        if is_max { self.b.affine_max(map, &arguments) } else { self.b.affine_min(map, &arguments) }
    }

    fn is_in_set(&mut self, op: AffineIfOperation) -> Value {
        let (set, zero, mut all) = (op.condition(), self.b.index(0), self.b.bool(true));
        for (value, &is_equality) in
            self.results_of(set.map(), op.arguments()).into_iter().zip(set.equalities())
        {
            let holds = self.b.cmpi(
                if is_equality { IntPredicate::Eq } else { IntPredicate::Sge },
                value,
                zero,
            );
            all = self.b.andi(all, holds);
        }
        all
    }
}
