//! MLIR in and out: each nest of `affine.for` becomes a call of its tiled and vectorised form.
//!
//! The call first tests what the optimiser assumed of sizes and of overlaps. If that fails, the
//! nest runs as it was written, so the module means just what it did for every caller.

mod guard;

use std::collections::HashMap;

use tilery_front::mlir::{Nest, Source};
use tilery_ir::ops::{CallOperation, FuncOperation, IfOperation, OpKind, ScfYieldOperation};
use tilery_ir::{
    Bounds, Effect, HOOK_PREFIX, Location, LowerError, Module, Operation, OperationError, Region,
    Type, Value, Visibility,
};

use self::guard::Guarded;
use crate::error::contain;
use crate::pipeline::Setting;
use crate::{Error, Schedule};

/// A module whose nests have been optimised.
pub struct Optimised {
    /// It only declares the functions of the libraries.
    module: Module,
    /// Each with the name of its first function, and whether its accesses are known to be in bounds.
    libraries: Vec<(Module, String, bool)>,
    /// Why each of the other nests stays as it is.
    pub obstacles: Vec<OperationError>,
}

impl Optimised {
    pub fn new(module: &Module, setting: &Setting) -> Self {
        let optimised =
            Self { module: module.clone(), libraries: Vec::new(), obstacles: Vec::new() };
        let (source, renamed, function) = (Source::new(module), HashMap::new(), "");
        let mut rewriter = Rewriter { source, setting, optimised, renamed, function };
        for (position, operation) in module.operations.iter().enumerate() {
            if let Ok(function) = FuncOperation::try_from(operation) {
                rewriter.function = function.symbol();
                rewriter.optimised.module.operations[position] = rewriter.inside(operation);
            }
        }
        rewriter.optimised
    }

    pub fn nest_count(&self) -> usize {
        self.libraries.len()
    }

    pub fn whole(&self) -> Module {
        self.linked(self.module.clone(), |_| true)
    }

    /// See [`Module::lower_to_kernel`]. Nests that are known to be in bounds need no checks.
    pub fn kernel(&self, function: &str, bounds: Bounds) -> Result<Module, LowerError> {
        let is_trusted = |is_bounded| is_bounded || bounds == Bounds::Trusted;
        let untrusted = self.linked(self.module.clone(), |is_bounded| !is_trusted(is_bounded));
        Ok(self.linked(untrusted.lower_to_kernel(function, bounds)?, is_trusted))
    }

    fn linked(&self, mut module: Module, is_wanted: impl Fn(bool) -> bool) -> Module {
        for (library, name, _) in self.libraries.iter().filter(|(.., it)| is_wanted(*it)) {
            module.link(library, &|symbol| match symbol {
                guard::SYMBOL => name.clone(),
                _ if symbol.starts_with(HOOK_PREFIX) => symbol.to_owned(),
                _ => format!("{name}.{symbol}"),
            });
        }
        module
    }
}

struct Rewriter<'a> {
    source: Source<'a>,
    setting: &'a Setting,
    optimised: Optimised,
    /// The new values that stand for the results of nests.
    renamed: HashMap<Value, Value>,
    function: &'a str,
}

fn has_affine_loop(operation: &Operation) -> bool {
    let mut is_found = false;
    operation.walk(&mut |inner| {
        is_found |= matches!(inner.kind(), OpKind::AffineFor | OpKind::AffineParallel)
    });
    is_found
}

impl<'a> Rewriter<'a> {
    fn rename(&self, operation: &mut Operation) {
        operation.operands_mut().for_each(|it| *it = self.renamed.get(it).copied().unwrap_or(*it));
        let inner = operation.regions_mut().flat_map(|region| &mut region.operations);
        inner.for_each(|inner| self.rename(inner));
    }

    fn unchanged(&self, operation: &Operation) -> Operation {
        let mut copy = operation.clone();
        self.rename(&mut copy);
        copy
    }

    /// The operation, with the nests in its regions replaced.
    fn inside(&mut self, operation: &'a Operation) -> Operation {
        let mut copy = self.unchanged(operation);
        if has_affine_loop(operation) {
            for (new, old) in copy.regions_mut().zip(operation.regions()) {
                new.operations = self.block(&old.operations);
            }
        }
        copy
    }

    /// Nests that follow one another are optimised together.
    fn block(&mut self, block: &'a [Operation]) -> Vec<Operation> {
        let (mut rewritten, mut nests) = (Vec::new(), Vec::<&Operation>::new());
        for operation in block {
            let is_loop = matches!(
                operation.kind(),
                OpKind::AffineFor | OpKind::AffineParallel | OpKind::For
            );
            if is_loop && has_affine_loop(operation) {
                match self.source.read(&[operation], block) {
                    Ok(_) => {
                        nests.push(operation);
                        continue;
                    }
                    Err(obstacle) => self.note(obstacle),
                }
            }
            let is_result = |value| nests.iter().any(|nest| nest.results().contains(&value));
            let can_go_first =
                operation.kind().effect() == Effect::Pure && !operation.operands().any(is_result);
            if !can_go_first && !nests.is_empty() {
                rewritten.extend(self.replace(&std::mem::take(&mut nests), block));
            }
            rewritten.push(self.inside(operation));
        }
        rewritten
    }

    fn note(&mut self, obstacle: OperationError) {
        if !self.optimised.obstacles.contains(&obstacle) {
            self.optimised.obstacles.push(obstacle);
        }
    }

    fn replace(&mut self, nests: &[&'a Operation], block: &'a [Operation]) -> Vec<Operation> {
        let (originals, module): (Vec<_>, _) =
            (nests.iter().map(|nest| self.unchanged(nest)).collect(), &self.optimised.module);
        let optimise = |nest: Nest| {
            let kernel = self.setting.optimise(&nest.program, Schedule::default());
            let guard = |kernel| guard::guarded(kernel, &nest, module, self.setting.threads);
            let guarded = kernel.and_then(|kernel| contain("the MLIR back end", || guard(kernel)));
            let blame = |error: Error| OperationError::new(module, nests[0], error.to_string());
            Ok((guarded.map_err(blame)?, nest.is_bounded))
        };
        match self.source.read(nests, block).and_then(optimise) {
            Ok((guarded, is_bounded)) => self.call(guarded, is_bounded, originals),
            Err(obstacle) => {
                self.note(obstacle);
                originals
            }
        }
    }

    fn call(
        &mut self,
        guarded: Guarded,
        is_bounded: bool,
        mut originals: Vec<Operation>,
    ) -> Vec<Operation> {
        let Guarded { library, arguments, results, can_decline } = guarded;
        let (location, module) = (originals[0].location(), &mut self.optimised.module);
        let types = module.types_of(&results);
        let returned = [&[Type::I1][..usize::from(can_decline)], &types].concat();
        let name = declare(module, self.function, &module.types_of(&arguments), &returned);
        let call = CallOperation::builder(module, location).callee(&name).arguments(arguments);
        let mut call = Operation::from(call.build(&returned));
        self.rename(&mut call);
        self.optimised.libraries.push((library, name, is_bounded));
        let mut operations = vec![call];
        if can_decline {
            let (module, returned) = (&mut self.optimised.module, operations[0].results());
            let mut end = |values: &[Value]| {
                ScfYieldOperation::builder(module, location).values(values).build(&[]).into()
            };
            originals.push(end(&results));
            let [first, second] = [originals, vec![end(&returned[1..])]]
                .map(|operations| Region { arguments: Vec::new(), operations });
            let branch = IfOperation::builder(module, location).condition(returned[0]);
            operations.push(branch.then_region(first).else_region(second).build(&types).into());
        }
        self.renamed.extend(
            results.into_iter().zip(operations[operations.len() - 1].results().iter().copied()),
        );
        operations
    }
}

/// Declares a function under a new name, which starts no other.
fn declare(module: &mut Module, stem: &str, arguments: &[Type], results: &[Type]) -> String {
    let taken = module.symbols();
    let is_free = |name: &String| {
        !taken.keys().any(|it| {
            it.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let name = (0..).map(|count| format!("{stem}.nest{count}")).find(is_free).unwrap_or_default();
    let body = Region { arguments: module.new_values(arguments), operations: Vec::new() };
    let function = FuncOperation::builder(module, Location::Unknown).symbol(&name).body(body);
    let function = function.result_types(results).visibility(Visibility::Private).build(&[]);
    module.operations.push(function.into());
    name
}
