//! Which functions to write, and whether they can be written at all.

use indexmap::IndexMap;
use tilery_ir::ops::{CallOperation, FuncOperation};
use tilery_ir::{
    HOOK_PREFIX, LowerError, Module, Operation, OperationError, Type, VerifyError, Visibility,
};

const MAX_CALL_DEPTH: usize = 256;

/// Why a module has no translation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error(transparent)]
    Lowering(#[from] LowerError),
    #[error("a kernel needs exactly one public function, and this module has {0}")]
    EntryCount(usize),
    #[error("the public function must take only scalars and memrefs, and return nothing")]
    EntrySignature,
    #[error("`{0}` is recursive")]
    Recursion(String),
    #[error("calls are nested over {MAX_CALL_DEPTH} deep")]
    Depth,
}

/// The public function and all that it calls, each before its callers.
pub(crate) fn functions(module: &Module) -> Result<Vec<FuncOperation<'_>>, Error> {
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
        } else if self.callers.len() == MAX_CALL_DEPTH {
            return Err(Error::Depth);
        }
        let mut operations = Vec::new();
        function.as_operation().walk(&mut |operation| operations.push(operation));
        self.callers.push(symbol);
        for operation in operations {
            if let Some(callee) = self.unvisited_callee(operation) {
                if callee.is_declaration() {
                    let message =
                        format!("the function `{}` is declared, but has no body", callee.symbol());
                    return Err(LowerError::from(OperationError::new(
                        self.module,
                        operation,
                        message,
                    ))
                    .into());
                }
                self.visit(callee)?;
            }
        }
        self.callers.pop();
        self.ordered.insert(symbol, function);
        Ok(())
    }

    fn unvisited_callee(&self, operation: &Operation) -> Option<FuncOperation<'m>> {
        let symbol = CallOperation::try_from(operation).ok()?.callee().as_str();
        let callee = (!self.ordered.contains_key(symbol)).then(|| self.module.function(symbol))?;
        callee.filter(|&callee| !is_hook(self.module, callee))
    }
}

/// Whether the function has the name and type of a member of `tilery_rt`.
fn is_hook(module: &Module, function: FuncOperation) -> bool {
    let name = function.symbol().strip_prefix(HOOK_PREFIX).unwrap_or_default();
    matches!(
        (name, &module.types_of(&function.body().arguments)[..], function.result_types()),
        ("interrupted", [], [Type::I1])
            | ("progress", [Type::INDEX, Type::INDEX], [])
            | ("event_operand", [Type::I64, Type::F64], [])
            | ("event", [Type::INDEX], [])
    )
}
