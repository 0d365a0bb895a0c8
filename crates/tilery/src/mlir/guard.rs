//! The function that tests a nest's assumptions, and runs its kernel if they hold.

use cranelift_entity::EntityRef;
use tilery_front::mlir::Nest;
use tilery_ir::ops::{CallOperation, FuncOperation, StridedMetadataOperation};
use tilery_ir::{Builder, IntPredicate, Location, Module, Scalar, Type, Value, Visibility};
use tilery_program::{ArrayId, Condition, Expr, Index, Storage, Term, Var};

use crate::Error;
use crate::export::written;

pub const SYMBOL: &str = "guarded";

pub struct Guarded {
    /// The kernel, and the function [`SYMBOL`].
    pub library: Module,
    /// The values of the source that the function takes, and those that it gives.
    pub arguments: Vec<Value>,
    pub results: Vec<Value>,
    /// If so it first gives an `i1`, which is true if it did nothing.
    pub can_decline: bool,
}

struct Guard<'a> {
    b: Builder,
    nest: &'a Nest,
    memrefs: Vec<(ArrayId, Value)>,
    inputs: Vec<Value>,
    holds: Value,
}

pub fn guarded(
    kernel: Module,
    nest: &Nest,
    source: &Module,
    threads: usize,
) -> Result<Guarded, Error> {
    let (mut b, arrays) = (Builder::new(), &nest.program.arrays);
    let (entry, parameters) = adopt(&mut b, kernel);
    let (memrefs, results): (Vec<_>, Vec<_>) =
        nest.arrays.iter().partition(|&&it| source.memref_of(it).is_some());
    let arguments = [&memrefs[..], &nest.inputs].concat();
    let type_of = |&value: &Value| match source.memref_of(value) {
        Some(memref) => b.memref_type(memref.clone()),
        None => source.type_of(value),
    };
    let types: Vec<_> = arguments.iter().map(type_of).collect();
    let function = b.begin_function(SYMBOL, Visibility::Private, &types);
    let (passed, inputs) = function.args.split_at(memrefs.len());
    let ids = arrays.keys().filter(|&id| arrays[id].storage == Storage::Argument);
    let (memrefs, holds) = (ids.zip(passed.iter().copied()).collect(), b.bool(true));
    let mut guard = Guard { b, nest, memrefs, inputs: inputs.to_vec(), holds };
    guard.test_sizes();
    guard.test_overlaps();
    let (types, can_decline) = (source.types_of(&results), guard.b.as_int(guard.holds) != Some(-1));
    let branch = can_decline.then(|| guard.b.begin_if(guard.holds));
    let mut returned = guard.run((&entry, &parameters), &types, threads);
    let Guard { mut b, holds, .. } = guard;
    if let Some(mut branch) = branch {
        b.begin_else(&mut branch, &returned);
        let zeros: Vec<_> = types.iter().map(|&ty| b.zero(ty)).collect();
        returned = b.end_if(branch, &zeros);
        returned.insert(0, b.not(holds));
    }
    b.end_function(function, &returned);
    let library = b.finish().map_err(|error| Error::Bug(error.to_string()))?;
    Ok(Guarded { library, arguments, results, can_decline })
}

/// Gives the builder the kernel's functions, all private. Also gives its name and parameters.
fn adopt(b: &mut Builder, mut kernel: Module) -> (String, Vec<Type>) {
    let is_entry =
        |it| FuncOperation::try_from(it).is_ok_and(|it| it.visibility() == Visibility::Public);
    let position = kernel.operations.iter().position(is_entry).expect("a kernel has an entry");
    let entry = kernel.operations.remove(position);
    let entry = FuncOperation::try_from(&entry).expect("it is a function");
    let private = FuncOperation::builder(&mut kernel, entry.location()).symbol(entry.symbol());
    let private = private
        .result_types([])
        .body(entry.body().clone())
        .visibility(Visibility::Private)
        .build(&[]);
    kernel.operations.push(private.into());
    *b.module_mut() = kernel;
    (entry.symbol().clone(), b.module().types_of(&entry.body().arguments))
}

impl Guard<'_> {
    fn require(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) {
        let holds = self.b.cmpi(predicate, lhs, rhs);
        self.holds = self.b.andi(self.holds, holds);
    }

    fn index(&mut self, index: &Index) -> Value {
        let mut sum = self.b.index(index.constant_term());
        for (term, factor) in index.terms() {
            let value = match term {
                Term::Var(var) => self.param(*var),
                Term::Floor(dividend, by) => {
                    let (dividend, by) = (self.index(dividend), self.b.index(*by));
                    self.b.floordivsi(dividend, by)
                }
            };
            let multiple = self.b.mul_const(value, *factor);
            sum = self.b.addi(sum, multiple);
        }
        sum
    }

    fn param(&mut self, var: Var) -> Value {
        let (Var::Param(param), program) = (var, &self.nest.program) else {
            unreachable!("an assumption is about parameters")
        };
        match program.exprs[program.params[param].value] {
            Expr::Input(input) => self.inputs[input.index()],
            Expr::Extent(array, axis) => {
                let found = self.memrefs.iter().find(|(id, _)| *id == array);
                self.b.dim(found.expect("it is an argument").1, axis)
            }
            _ => unreachable!("a nest's parameter is an input or a size"),
        }
    }

    fn test_sizes(&mut self) {
        for assumption in &self.nest.program.assumptions {
            let (slack, zero) = (self.index(assumption.affine()), self.b.index(0));
            let is_equality = matches!(assumption, Condition::Zero(_));
            self.require(
                if is_equality { IntPredicate::Eq } else { IntPredicate::Sge },
                slack,
                zero,
            );
        }
    }

    /// An array that is written shares no memory with another.
    fn test_overlaps(&mut self) {
        let written = written(&self.nest.program);
        let spans: Vec<_> = self
            .memrefs
            .clone()
            .into_iter()
            .map(|(id, it)| (written.contains(&id), self.span(id, it)))
            .collect();
        for (position, &(is_written, [start, end])) in spans.iter().enumerate() {
            for &(_, [first, past]) in
                spans[..position].iter().filter(|other| is_written || other.0)
            {
                let [before, after] = [[end, first], [past, start]]
                    .map(|[a, b]| self.b.cmpi(IntPredicate::Ule, a, b));
                let is_apart = self.b.ori(before, after);
                self.holds = self.b.andi(self.holds, is_apart);
            }
        }
    }

    /// The addresses that an array lies between. Its rows must follow one another in memory.
    fn span(&mut self, array: ArrayId, memref: Value) -> [Value; 2] {
        let ty = self.b.module().memref_of(memref).expect("it is a memref").clone();
        let mut types = vec![Type::INDEX; 2 + 2 * ty.rank()];
        types[0] = self.b.memref_type(ty.base_buffer());
        let metadata = StridedMetadataOperation::builder(self.b.module_mut(), Location::Unknown);
        let metadata = metadata.source(memref).build(&types);
        let (strides, mut cells) =
            (self.b.push(metadata).split_off(2 + ty.rank()), self.b.index(1));
        for &axis in self.nest.program.arrays[array].layout.order.iter().rev() {
            let stride = ty.stride(axis).map_or(strides[axis], |stride| self.b.index(stride));
            if ty.layout.is_some() || ty.map.is_some() {
                self.require(IntPredicate::Sge, stride, cells);
            }
            let size = self.b.dim(memref, axis);
            let last = self.b.add_const(size, -1);
            let reach = self.b.muli(last, stride);
            cells = self.b.addi(cells, reach);
        }
        let (start, bytes) =
            (self.b.address(memref), self.b.mul_const(cells, ty.element.bytes().into()));
        [start, self.b.addi(start, bytes)]
    }

    /// Calls the kernel, and gives the nest's results.
    fn run(
        &mut self,
        (entry, parameters): (&str, &[Type]),
        results: &[Type],
        threads: usize,
    ) -> Vec<Value> {
        let b = &mut self.b;
        let stored = |ty: &Type| match ty.element() {
            Some(Scalar::I1) => Scalar::I8,
            Some(Scalar::Index) | None => Scalar::I64,
            Some(other) => other,
        };
        let cells: Vec<_> = results.iter().map(|ty| b.alloc(stored(ty), &[])).collect();
        // The results are the last arrays.
        let memrefs = self.memrefs.iter().map(|(_, memref)| memref).chain(&cells);
        let mut arguments: Vec<_> =
            memrefs.zip(parameters).map(|(&it, &ty)| b.memref_cast(it, ty)).collect();
        for &input in &self.inputs {
            arguments.push(if b.type_of(input) == Type::INDEX {
                b.index_cast(input, Scalar::I64)
            } else {
                input
            });
        }
        arguments.push(b.index(threads as i64));
        let call = CallOperation::builder(b.module_mut(), Location::Unknown).callee(entry);
        let call = call.arguments(arguments).build(&[]);
        b.push(call);
        let load = |(&cell, &ty): (&Value, &Type)| {
            let value = b.load(cell, &[]);
            b.dealloc(cell);
            match ty {
                Type::I1 => b.trunci(value, Scalar::I1),
                Type::INDEX => b.index_cast(value, Scalar::Index),
                _ => value,
            }
        };
        cells.iter().zip(results).map(load).collect()
    }
}
