//! Reads nests of MLIR's `affine.for` into a [`Program`].
//!
//! A nest is read on its own, whatever is around it: the values that it takes from outside become
//! the program's arguments and inputs. MLIR leaves an access out of bounds undefined and lets a loop
//! be empty. So the program assumes what it needs of sizes, and its caller must test that.

mod arith;
mod control;
mod ranges;

use std::collections::HashMap;

use tilery_ir::ops::{
    AllocOperation, ArithDialectOperation as Arith, DialectOperation, DimOperation,
    MemRefDialectOperation as MemRef, OpKind,
};
use tilery_ir::{
    AffineMap, Effect, Location, Module, Operation, OperationError, Scalar, Type, Value,
};
use tilery_program::{
    Access, Array, ArrayId, DType, Expr, ExprId, Index, Input, Layout, LoopId, Node, Origin, Param,
    Program, Statement, Storage, Var,
};

/// The longest chain of definitions that is followed out of a nest.
const MAX_CHAIN: usize = 16;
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

    fn is_used_outside(&self, value: Value) -> bool {
        self.source.uses.get(&value) != self.uses.get(&value)
    }

    /// Gives a meaning to all that `root` uses and does not define.
    fn bind_outside(&mut self, root: &'m Operation) -> Read {
        let (mut inside, mut users) = (std::collections::HashSet::new(), Vec::new());
        root.walk(&mut |operation| {
            let arguments = operation.regions().flat_map(|region| &region.arguments);
            inside.extend(operation.results().iter().chain(arguments).copied());
            users.push(operation);
        });
        for user in users {
            let mut outside = user.operands().filter(|operand| !inside.contains(operand));
            self.at(user, |this| outside.try_for_each(|value| this.outside(value, MAX_CHAIN)))?;
        }
        // They get their meaning when the nest is read.
        self.numbers.extend(root.results().iter().map(|&it| (it, Number::Affine(0.into()))));
        Ok(())
    }

    fn outside(&mut self, value: Value, chain: usize) -> Read {
        if self.numbers.contains_key(&value) || self.arrays.contains_key(&value) {
            return Ok(());
        }
        let definition = self.source.definitions.get(&value).copied().filter(|_| chain > 0);
        let follow = |this: &mut Self, operation: &Operation| {
            operation.operands().try_for_each(|operand| this.outside(operand, chain - 1))
        };
        if self.source.module.memref_of(value).is_some() {
            let alloc = definition.and_then(|it| AllocOperation::try_from(it).ok());
            let is_near = |alloc: &AllocOperation| {
                self.block.iter().any(|it| std::ptr::eq(it, alloc.as_operation()))
            };
            return match alloc.filter(|alloc| !self.is_used_outside(value) && is_near(alloc)) {
                Some(alloc) => {
                    follow(self, &alloc).and_then(|()| self.scratch(value, alloc.dynamic_sizes()))
                }
                None => self.argument(value),
            };
        }
        let is_index = self.source.module.type_of(value) == Type::INDEX;
        let is_followed = |operation: &&Operation| match operation.kind() {
            OpKind::AffineApply | OpKind::AddI | OpKind::SubI | OpKind::MulI | OpKind::Dim => {
                is_index
            }
            kind => kind == OpKind::Constant,
        };
        if let Some(operation) = definition.filter(is_followed)
            && follow(self, operation).and_then(|()| self.operation(operation)).is_ok()
            && (!is_index || matches!(self.numbers[&value], Number::Affine(_)))
        {
            return Ok(());
        }
        let dtype = self.dtype(value)?;
        let input = self.nest.program.inputs.push(Input { name: value.to_string(), dtype });
        self.nest.inputs.push(value);
        let expr = self.add(Expr::Input(input), dtype);
        let number =
            if is_index { Number::Affine(self.param(expr)) } else { Number::Computed(expr) };
        self.numbers.insert(value, number);
        Ok(())
    }

    fn param(&mut self, value: ExprId) -> Index {
        Index::var(Var::Param(self.nest.program.params.push(Param { value })))
    }

    /// The array for a memref, with zero for each dynamic size.
    fn describe(&self, memref: Value, storage: Storage) -> Read<Array> {
        let ty = self.source.module.memref_of(memref).expect("the verifier found a memref");
        let is_plain =
            ty.is_strided() && !ty.is_unranked && ty.vector.is_none() && ty.memory_space == 0;
        let is_stored =
            !matches!(ty.element, Scalar::I1 | Scalar::Index) || storage == Storage::Temporary;
        let dtype = dtype_of(ty.element).filter(|_| is_plain && is_stored);
        let dtype = dtype.ok_or("its memref is not a strided one of i8 to i64, f32 or f64")?;
        let shape = ty.sizes.iter().map(|size| ranges::small(size.unwrap_or(0).into()));
        let shape =
            shape.collect::<Option<_>>().ok_or("its memref has an axis over 2^31 cells long")?;
        let mut order: Vec<_> = (0..ty.rank()).collect();
        if ty.rank() > 1 && ty.stride(0) == Some(1) && ty.stride(ty.rank() - 1) != Some(1) {
            order.reverse();
        }
        let unit_stride = order.last().is_none_or(|&axis| ty.stride(axis) == Some(1));
        Ok(Array {
            name: memref.to_string(),
            dtype,
            shape,
            layout: Layout { order, unit_stride },
            storage,
        })
    }

    fn dynamic_axes(&self, memref: Value) -> Vec<usize> {
        let sizes = self.source.module.memref_of(memref).map_or(&[][..], |ty| &ty.sizes);
        (0..sizes.len()).filter(|&axis| sizes[axis].is_none()).collect()
    }

    fn argument(&mut self, memref: Value) -> Read {
        let id = self.nest.program.arrays.push(self.describe(memref, Storage::Argument)?);
        for axis in self.dynamic_axes(memref) {
            let extent = self.add(Expr::Extent(id, axis), DType::I64);
            let size = self.param(extent);
            self.assume(size.clone());
            self.nest.program.arrays[id].shape[axis] = size;
        }
        self.nest.arrays.push(memref);
        self.arrays.insert(memref, id);
        Ok(())
    }

    /// An allocation that only the nest uses, so that the optimiser may store it as it likes.
    fn scratch(&mut self, memref: Value, dynamic_sizes: &[Value]) -> Read {
        let mut array = self.describe(memref, Storage::Temporary)?;
        for (axis, size) in self.dynamic_axes(memref).into_iter().zip(dynamic_sizes) {
            array.shape[axis] = match &self.numbers[size] {
                Number::Affine(size) if ranges::is_fixed(size) => size.clone(),
                _ => return Err("its size changes inside the nest".into()),
            };
            self.assume(array.shape[axis].clone());
        }
        self.arrays.insert(memref, self.nest.program.arrays.push(array));
        Ok(())
    }

    fn give_results(&mut self, operation: &Operation) -> Read {
        for &result in operation.results() {
            if self.is_used_outside(result) {
                let value = self.dtype(result).map(|_| self.expr(result))?;
                let cell = self.variable(value);
                self.nest.program.arrays[cell.array].storage = Storage::Result;
                self.nest.arrays.push(result);
            }
        }
        Ok(())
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
