//! Reads nests of MLIR's `affine.for` into a [`Program`].
//!
//! A nest is read on its own, whatever is around it: the values that it takes from outside become
//! the program's arguments and inputs. MLIR leaves an access out of bounds undefined and lets a loop
//! be empty. So the program assumes what it needs of sizes, and its caller must test that.

mod arith;
mod control;
mod outside;
mod ranges;

use std::collections::HashMap;

use tilery_ir::ops::{
    ArithDialectOperation as Arith, DialectOperation, DimOperation,
    MemRefDialectOperation as MemRef, OpKind,
};
use tilery_ir::{
    AffineMap, Effect, Location, Module, Operation, OperationError, Scalar, Type, Value,
};
use tilery_program::{
    Access, Array, ArrayId, DType, Expr, ExprId, Index, Layout, LoopId, Node, Origin, Program,
    Statement, Storage,
};

/// The most operations that are read, counting those of a loop that is split once for each part.
const MAX_OPERATIONS: usize = 50_000;

/// Operations that follow one another in a block, as a program.
pub struct Nest {
    pub program: Program,
    /// What stands for each argument and result, in the order of the program's arrays.
    pub arrays: Vec<Value>,
    pub inputs: Vec<Value>,
    /// Whether the assumptions keep every access in bounds.
    pub is_bounded: bool,
}

/// Where the values of a module are defined, and how often they are used.
pub struct Source<'m> {
    module: &'m Module,
    definitions: HashMap<Value, &'m Operation>,
    uses: HashMap<Value, usize>,
}

/// A `memref.dealloc` does not count.
fn count_uses(operation: &Operation, uses: &mut HashMap<Value, usize>) {
    if operation.kind() != OpKind::Dealloc {
        operation.operands().for_each(|operand| *uses.entry(operand).or_default() += 1);
    }
}

impl<'m> Source<'m> {
    pub fn new(module: &'m Module) -> Self {
        let (mut definitions, mut uses) = (HashMap::new(), HashMap::new());
        module.walk(&mut |operation| {
            definitions.extend(operation.results().iter().map(|&result| (result, operation)));
            count_uses(operation, &mut uses);
        });
        Self { module, definitions, uses }
    }

    /// Reads `operations`, which are among those of `block`. The error says what is in the way.
    pub fn read(
        &self,
        operations: &[&'m Operation],
        block: &'m [Operation],
    ) -> Result<Nest, OperationError> {
        let (program, is_bounded) = (Program::default(), true);
        let nest = Nest { program, arrays: Vec::new(), inputs: Vec::new(), is_bounded };
        let (numbers, arrays, uses, nodes, loops, origin) = Default::default();
        let mut reader = Reader {
            source: self,
            block,
            nest,
            numbers,
            arrays,
            uses,
            nodes,
            loops,
            origin,
            names: 0,
            branches: 0,
            operations: 0,
        };
        operations.iter().for_each(|it| it.walk(&mut |inner| count_uses(inner, &mut reader.uses)));
        for operation in operations {
            reader.at(operation, |reader| reader.bind_outside(operation))?;
        }
        for operation in operations {
            reader.at(operation, |reader| reader.operation(operation))?;
            reader.at(operation, |reader| reader.give_results(operation))?;
        }
        reader.nest.program.body = reader.nodes;
        Ok(reader.nest)
    }
}

enum Obstacle {
    Unplaced(&'static str),
    Placed(Box<OperationError>),
}

impl From<&'static str> for Obstacle {
    fn from(message: &'static str) -> Self {
        Self::Unplaced(message)
    }
}

impl From<OperationError> for Obstacle {
    fn from(error: OperationError) -> Self {
        Self::Placed(error.into())
    }
}

type Read<T = ()> = Result<T, Obstacle>;

#[derive(Clone)]
enum Number {
    Affine(Index),
    Computed(ExprId),
}

struct Reader<'s, 'm> {
    source: &'s Source<'m>,
    block: &'m [Operation],
    nest: Nest,
    numbers: HashMap<Value, Number>,
    arrays: HashMap<Value, ArrayId>,
    /// Those inside the nest.
    uses: HashMap<Value, usize>,
    /// The list that is being filled.
    nodes: Vec<Node>,
    /// The loops that are open, with their counts.
    loops: Vec<(LoopId, Index)>,
    origin: Origin,
    /// How many loops and bound indices there are, how many branches are open, and how many
    /// operations have been read.
    names: usize,
    branches: usize,
    operations: usize,
}

/// An integer is signed, and `index` is `I64`.
pub fn dtype_of(scalar: Scalar) -> Option<DType> {
    match scalar {
        Scalar::I1 => Some(DType::Bool),
        Scalar::F32 | Scalar::F64 => DType::from_kind('f', scalar.bytes() as usize),
        Scalar::Index | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
            DType::from_kind('i', scalar.bytes() as usize)
        }
        _ => None,
    }
}

impl<'m> Reader<'_, 'm> {
    fn at(
        &mut self,
        operation: &Operation,
        read: impl FnOnce(&mut Self) -> Read,
    ) -> Result<(), OperationError> {
        if let Location::Source { line, .. } = operation.location() {
            self.origin.line = line;
        }
        read(self).map_err(|obstacle| match obstacle {
            Obstacle::Placed(error) => *error,
            Obstacle::Unplaced(message) => {
                OperationError::new(self.source.module, operation, message)
            }
        })
    }

    fn dtype(&self, value: Value) -> Read<DType> {
        let Type::Scalar(scalar) = self.source.module.type_of(value) else {
            return Err("it works on vectors or whole memrefs".into());
        };
        Ok(dtype_of(scalar).ok_or("its type is not a machine's integer, f32 or f64")?)
    }

    fn operation(&mut self, operation: &'m Operation) -> Read {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err("the nest is too large".into());
        }
        let number = match operation.typed() {
            DialectOperation::Affine(op) => return self.affine(op),
            DialectOperation::Scf(op) => return self.scf(op),
            DialectOperation::MemRef(MemRef::Load(op)) => {
                return self.load(
                    op.results()[0],
                    op.base(),
                    AffineMap::identity(op.indices().len()),
                    op.indices(),
                );
            }
            DialectOperation::MemRef(MemRef::Store(op)) => {
                return self.store(
                    op.value(),
                    op.base(),
                    AffineMap::identity(op.indices().len()),
                    op.indices(),
                );
            }
            DialectOperation::MemRef(MemRef::Alloc(op)) => {
                return self.scratch(op.results()[0], op.dynamic_sizes());
            }
            DialectOperation::MemRef(MemRef::Alloca(op)) => {
                return self.scratch(op.results()[0], op.dynamic_sizes());
            }
            DialectOperation::MemRef(MemRef::Dealloc(op))
                if self.nest.program.arrays[self.arrays[&op.memref()]].storage
                    == Storage::Temporary =>
            {
                return Ok(());
            }
            DialectOperation::MemRef(MemRef::Dim(op)) => self.dim(op)?,
            DialectOperation::Arith(Arith::Constant(op)) => self.constant(op)?,
            _ if matches!(operation.kind().effect(), Effect::Pure | Effect::Divides) => {
                self.arithmetic(operation)?
            }
            _ => {
                return Err(
                    "only arithmetic, loads, stores, loops and branches can be tiled".into()
                );
            }
        };
        self.numbers.insert(operation.results()[0], number);
        Ok(())
    }

    fn dim(&mut self, op: DimOperation) -> Read<Number> {
        let axis = if let Number::Affine(axis) = &self.numbers[&op.axis()] {
            axis.as_constant()
        } else {
            None
        };
        let shape = &self.nest.program.arrays[self.arrays[&op.source()]].shape;
        let size =
            axis.and_then(|axis| shape.get(axis as usize)).ok_or("its axis is not a constant")?;
        Ok(Number::Affine(size.clone()))
    }

    fn access(&mut self, memref: Value, map: AffineMap, arguments: &[Value]) -> Access {
        let numbers = self.results_of(map, arguments);
        let indices = numbers.into_iter().map(|number| self.index(number)).collect();
        let access = Access { array: self.arrays[&memref], indices };
        self.assume_inside(&access);
        access
    }

    /// A load takes the value that the cell has now, so it goes to a variable.
    fn load(&mut self, result: Value, memref: Value, map: AffineMap, arguments: &[Value]) -> Read {
        let access = self.access(memref, map, arguments);
        let value = self.contents(&access);
        let cell = self.variable(value);
        let number = Number::Computed(self.contents(&cell));
        self.numbers.insert(result, number);
        Ok(())
    }

    fn store(&mut self, value: Value, memref: Value, map: AffineMap, arguments: &[Value]) -> Read {
        let (target, value) = (self.access(memref, map, arguments), self.expr(value));
        self.assign(&target, value);
        Ok(())
    }

    fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        self.nest.program.exprs.add(expr, dtype)
    }

    fn contents(&mut self, cell: &Access) -> ExprId {
        self.add(Expr::Load(cell.clone()), self.nest.program.arrays[cell.array].dtype)
    }

    fn cell(&mut self, dtype: DType) -> Access {
        let (name, layout) = (format!("line{}", self.origin.line), Layout::row_major(0));
        let array = Array { name, dtype, shape: Vec::new(), layout, storage: Storage::Temporary };
        Access::identity(self.nest.program.arrays.push(array), 0)
    }

    /// A new cell that holds `value`.
    fn variable(&mut self, value: ExprId) -> Access {
        let cell = self.cell(self.nest.program.exprs.dtype(value));
        self.assign(&cell, value);
        cell
    }

    fn assign(&mut self, target: &Access, value: ExprId) {
        let (extents, target, origin) = (Vec::new(), target.clone(), self.origin);
        self.nodes.push(Node::Statement(Statement {
            extents,
            target,
            value,
            reduction: None,
            origin,
        }));
    }
}
