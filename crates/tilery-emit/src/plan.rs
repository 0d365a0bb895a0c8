//! Which functions to write, and whether they can be written at all.

use indexmap::IndexMap;
use tilery_ir::ops::{CallOperation, FuncOperation};
use tilery_ir::{HOOK_PREFIX, Module, Operation, Scalar, Type, VerifyError, Visibility};

/// Why a module has no translation. Each is a fault in whatever made the module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error("a kernel needs exactly one public function, and this module has {0}")]
    EntryCount(usize),
    #[error("the public function must take only scalars and memrefs, and return nothing")]
    EntrySignature,
    #[error("`{0}` is recursive")]
    Recursion(String),
    #[error("a vector of shape {0:?} is not one-dimensional with a power-of-two length")]
    VectorShape(Vec<u32>),
    #[error("`{0}` cannot access a memref of i1: store booleans as i8")]
    PackedBits(&'static str),
}

/// The public function and all that it calls, each before its callers.
pub(crate) fn functions(module: &Module) -> Result<Vec<FuncOperation<'_>>, Error> {
    module.verify()?;
    let mut plan = Plan { module, callers: Vec::new(), ordered: IndexMap::new() };
    plan.visit(entry(module)?)?;
    Ok(plan.ordered.into_values().collect())
}

fn entry(module: &Module) -> Result<FuncOperation<'_>, Error> {
    let is_public = |function: &FuncOperation| function.visibility() == Visibility::Public;
    let public: Vec<_> = module.functions().filter(is_public).collect();
    let [entry] = public[..] else { return Err(Error::EntryCount(public.len())) };
    let takes_vector = entry.body().arguments.iter().any(|&v| module.type_of(v).lanes().is_some());
    if takes_vector || !entry.result_types().is_empty() {
        return Err(Error::EntrySignature);
    }
    Ok(entry)
}

struct Plan<'m> {
    module: &'m Module,
    callers: Vec<&'m str>,
    ordered: IndexMap<&'m str, FuncOperation<'m>>,
}

impl<'m> Plan<'m> {
    fn visit(&mut self, function: FuncOperation<'m>) -> Result<(), Error> {
        let symbol = function.symbol().as_str();
        if self.callers.contains(&symbol) {
            return Err(Error::Recursion(symbol.to_owned()));
        }
        let mut operations = Vec::new();
        function.as_operation().walk(&mut |operation| operations.push(operation));
        self.callers.push(symbol);
        for operation in operations {
            self.check(operation)?;
            if let Some(callee) = self.unvisited_callee(operation) {
                self.visit(callee)?;
            }
        }
        self.callers.pop();
        self.ordered.insert(symbol, function);
        Ok(())
    }

    fn unvisited_callee(&self, operation: &Operation) -> Option<FuncOperation<'m>> {
        let symbol = CallOperation::try_from(operation).ok()?.callee().as_str();
        let is_needed = !symbol.starts_with(HOOK_PREFIX) && !self.ordered.contains_key(symbol);
        is_needed.then(|| self.module.function(symbol))?
    }

    fn check(&self, operation: &Operation) -> Result<(), Error> {
        let arguments = operation.regions().flat_map(|region| &region.arguments);
        for &value in operation.results().iter().chain(arguments) {
            if let Type::Vector(vector) = self.module.type_of(value)
                && !matches!(vector.shape(), [lanes] if lanes.is_power_of_two())
            {
                return Err(Error::VectorShape(vector.shape().to_vec()));
            }
        }
        // MLIR packs a vector of i1 into bits, but gives each cell of a memref a byte.
        let name = operation.kind().name();
        let mut memrefs = operation.operands().filter_map(|value| self.module.memref_of(value));
        if name.starts_with("vector.") && memrefs.any(|memref| memref.element == Scalar::I1) {
            return Err(Error::PackedBits(name));
        }
        Ok(())
    }
}
