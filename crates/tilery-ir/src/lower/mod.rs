//! Lowering to the core, which is all that a back end needs to know.
//!
//! A vector of any shape becomes pieces of its rows, each a scalar or a vector whose length is a
//! power of two. An operation that only moves lanes writes nothing: the lanes are put together where
//! they are used, with a shuffle if one will do. What the operations mean is in [`crate::lanes`].

/// Builds an operation with the lowerer's module and location, and gives its results.
macro_rules! push {
    ($this:ident, $op:ident { $($field:ident: $value:expr),* }, $results:expr) => {{
        let builder = $crate::ops::$op::builder($this.b.module_mut(), $this.location);
        let operation = builder$(.$field($value))*.build($results);
        $this.b.push(operation)
    }};
}

mod arith;
mod bounds;
mod control;
mod core;
mod memory;
mod narrow;
mod values;

use std::collections::{HashMap, HashSet};

use self::values::{Buffer, Lane};
use crate::ops::{CallOperation, FuncOperation};
use crate::{Builder, Location, Module, Operation, OperationError, Type, Value, Visibility};

/// Why a module cannot be lowered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LowerError {
    #[error(transparent)]
    Invalid(#[from] crate::VerifyError),
    #[error("the module defines no function `{0}`")]
    NoFunction(String),
    #[error(transparent)]
    Unsupported(#[from] OperationError),
}

/// What a kernel does about an access outside its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    Trusted,
    /// It fails a `cf.assert` wherever the interpreter would give an error. Memory that might be
    /// used after its `memref.dealloc` is not freed.
    Checked,
}

impl Module {
    /// A module that does the same with only [core](Self::is_core) operations and types. An
    /// argument or a result of another type becomes several.
    pub fn lower(&self) -> Result<Self, LowerError> {
        self.verify()?;
        let mut lowerer = Lowerer::new(self, Bounds::Trusted);
        for function in self.functions().filter(|function| !function.is_declaration()) {
            lowerer.function(function, function.visibility())?;
        }
        Ok(lowerer.b.finish()?)
    }

    /// The same for one function and all that it calls. The one public function of the result takes
    /// its arguments, and then a dense memref for each of its results, of rank 0 for a scalar.
    pub fn lower_to_kernel(&self, function: &str, bounds: Bounds) -> Result<Self, LowerError> {
        self.verify()?;
        let entry = self.function(function).filter(|function| !function.is_declaration());
        let entry = entry.ok_or_else(|| LowerError::NoFunction(function.to_owned()))?;
        let (mut lowerer, mut pending) = (Lowerer::new(self, bounds), vec![entry]);
        let mut seen = HashSet::from([entry.symbol()]);
        while let Some(function) = pending.pop() {
            lowerer.function(function, Visibility::Private)?;
            function.as_operation().walk(&mut |operation| {
                let callee = CallOperation::try_from(operation).map(|it| it.callee());
                let callee = callee.ok().filter(|callee| seen.insert(callee));
                let callee = callee.and_then(|callee| self.function(callee));
                pending.extend(callee.filter(|callee| !callee.is_declaration()));
            });
        }
        lowerer.at(entry.as_operation(), |lowerer| lowerer.entry(entry))?;
        Ok(lowerer.b.finish()?)
    }
}

type Outcome<T = ()> = Result<T, crate::interpret::Failure>;

struct Lowerer<'m> {
    source: &'m Module,
    symbols: HashMap<&'m str, &'m Operation>,
    b: Builder,
    bounds: Bounds,
    /// The operation that is being lowered, and its location in the new module.
    current: Option<&'m Operation>,
    location: Location,
    lanes: HashMap<Value, Vec<Lane>>,
    buffers: HashMap<Value, Buffer>,
    /// The globals and declarations that the new module has.
    globals: HashSet<&'m str>,
}

impl<'m> Lowerer<'m> {
    fn new(source: &'m Module, bounds: Bounds) -> Self {
        let (b, current, location, lanes, buffers, globals) = Default::default();
        let symbols = source.symbols();
        Self { source, symbols, b, bounds, current, location, lanes, buffers, globals }
    }

    /// Does the work for `operation`, which gives its place to new operations and to any error.
    fn at(
        &mut self,
        operation: &'m Operation,
        work: impl FnOnce(&mut Self) -> Outcome,
    ) -> Result<(), OperationError> {
        let outer = self.current.replace(operation);
        self.locate();
        let arguments = operation.regions().flat_map(|region| &region.arguments);
        let mut made = operation.results().iter().chain(arguments);
        let checked = made.try_for_each(|&value| values::check_type(self.source, value));
        let outcome = checked.map_err(Into::into).and_then(|()| work(self));
        self.current = outer;
        self.locate();
        outcome.map_err(|failure| failure.placed(self.source, operation))
    }

    fn locate(&mut self) {
        if let Some(Location::Source { file, line, column }) = self.current.map(Operation::location)
        {
            self.b.set_location(&self.source[file], line, column);
            self.location = self.b.module_mut().location(&self.source[file], line, column);
        }
    }

    fn entry(&mut self, function: FuncOperation<'m>) -> Outcome {
        let (parameters, mut types) = (&function.body().arguments, Vec::new());
        for ty in self.source.types_of(parameters) {
            types.push(match ty {
                Type::Vector(_) => return Err("a kernel cannot take a vector".to_owned().into()),
                _ => self.whole_type(ty),
            });
        }
        for &ty in function.result_types() {
            types.push(self.room_for(ty)?);
        }
        let names = (0..).map(|count| format!("kernel{}", "_".repeat(count)));
        let name = names.into_iter().find(|name| !self.symbols.contains_key(name.as_str()));
        let entry = self.b.begin_function(&name.unwrap_or_default(), Visibility::Public, &types);
        let (arguments, rooms) = entry.args.split_at(parameters.len());
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            self.bind_whole(parameter, argument, None);
        }
        let returned: Vec<_> = function
            .body()
            .operations
            .iter()
            .last()
            .into_iter()
            .flat_map(Operation::operands)
            .collect();
        self.call(function.symbol(), parameters, &returned);
        for (&result, &room) in returned.iter().zip(rooms) {
            let room = self.whole_buffer(room);
            match self.buffers.get(&result).cloned() {
                Some(buffer) => self.copy(&buffer, &room),
                None => {
                    let value = self.scalar(result);
                    self.b.store(value, room.memref, &[]);
                }
            }
        }
        self.b.end_function(entry, &[]);
        Ok(())
    }

    /// The type of the memref through which a kernel gives a result.
    fn room_for(&mut self, result: Type) -> Result<Type, String> {
        let (element, sizes) = match result {
            Type::Scalar(scalar) => (scalar, &[][..]),
            Type::MemRef(id)
                if !self.source[id].sizes.contains(&None) && self.source[id].vector.is_none() =>
            {
                (self.source[id].element, &self.source[id].sizes[..])
            }
            _ => return Err("a kernel can only return scalars, and memrefs of static size".into()),
        };
        Ok(self.b.memref_type(crate::MemRefType::dense(narrow::held(element), sizes)))
    }
}
