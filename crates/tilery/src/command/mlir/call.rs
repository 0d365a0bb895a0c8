//! Runs a function of an MLIR file: compiled with checks of its bounds, or else in the interpreter.

use std::convert::Infallible;
use std::io::Write;

use tilery_front::mlir::dtype_of;
use tilery_ir::ops::OpKind;
use tilery_ir::{Bounds, Console, Datum, Effect, MemRefType, Type};
use tilery_program::{DType, Scalar};
use tilery_runtime::{Listener, RunError};

use super::{Named, mistake, optimise};
use crate::command::arguments::Given;
use crate::command::plan::Plan;
use crate::command::{Result, note, say, stopping, wrong};
use crate::host::{Array, Value};
use crate::pipeline::Setting;
use crate::{Error, Kernel, cells};

pub struct Runner {
    named: Named,
    /// `None` for the interpreter.
    compiled: Option<tilery_runtime::Kernel>,
    threads: usize,
}

unsafe extern "C" {
    fn fflush(stream: *mut std::ffi::c_void) -> std::ffi::c_int;
}

struct Terminal;

impl Console for Terminal {
    fn print(&mut self, text: &str) {
        drop(say(text));
    }

    fn is_interrupted(&mut self) -> bool {
        stopping::is_requested()
    }
}

fn dtype(ty: Option<tilery_ir::Scalar>) -> Result<DType> {
    let known = "i1, i8 to i64, index, f32 and f64, and memrefs of them";
    ty.and_then(dtype_of).map_or_else(|| wrong(format!("the command can only pass {known}")), Ok)
}

fn array(dtype: DType, shape: &[i64], bits: &[u64]) -> Result<Array> {
    Array::new((dtype, shape, &Array::dense_strides(dtype, shape, false)), |mut rest| {
        let mut write = |&bits| rest.write_all(&Scalar::from_bits(dtype, bits).to_bytes());
        bits.iter().try_for_each(&mut write).map_err(|error| Error::Bug(error.to_string()))
    })
}

fn bits(array: &Array) -> Vec<u64> {
    let (dtype, mut bits) = (array.cells.dtype, Vec::new());
    let Ok(()) = array.pieces::<Infallible>(|piece| {
        bits.extend(piece.chunks(dtype.bytes()).map(|cell| Scalar::from_bytes(dtype, cell).bits()));
        Ok(())
    });
    bits
}

impl Named {
    /// A Python function with the same parameters, by which arguments are read as usual. `arg0` and
    /// on always name them too.
    pub fn arguments(&mut self, texts: &[String]) -> Result<(Kernel, Given)> {
        let stand_in = |names: &[String]| {
            Kernel::from_source(&format!("def f({}): pass", names.join(", ")), "f")
        };
        let numbered: Vec<_> = (0..self.parameters.len()).map(|at| format!("arg{at}")).collect();
        if stand_in(&self.parameters).is_err() {
            self.parameters.clone_from(&numbered);
        }
        let renamed = |text: &String| {
            let (name, value) = text.trim_start_matches('%').split_once('=')?;
            let at = [&self.parameters, &numbered]
                .into_iter()
                .find_map(|names| names.iter().position(|it| it == name))?;
            Some(format!("{}={value}", self.parameters[at]))
        };
        let texts: Vec<_> =
            texts.iter().map(|text| renamed(text).unwrap_or(text.clone())).collect();
        let kernel = stand_in(&self.parameters)?;
        let mut given = Given::parse(&kernel, &texts, |_| Ok(None))?;
        self.convert(&mut given)?;
        given.files.push(self.path.clone());
        Ok((kernel, given))
    }

    /// Gives the arguments the types of the parameters, if they fit.
    fn convert(&self, given: &mut Given) -> Result<()> {
        for ((name, value), &parameter) in
            given.values.iter_mut().zip(&self.function().body().arguments)
        {
            let blame = |error: Error| mistake(format!("`{name}`: {error}"));
            *value = self.converted(value, self.module.type_of(parameter)).map_err(blame)?;
        }
        Ok(())
    }

    fn converted(&self, value: &Value, ty: Type) -> Result<Value> {
        match (ty, value) {
            (Type::MemRef(id), Value::Array(array)) => {
                let (memref, cells) = (&self.module[id], &array.cells);
                let wanted = dtype(memref.vector.is_none().then_some(memref.element))?;
                let is_signless = wanted.is_integer()
                    && cells.dtype.is_integer()
                    && wanted.bytes() == cells.dtype.bytes();
                let mut sizes = memref.sizes.iter().zip(&cells.shape);
                let fits = memref.is_unranked
                    || memref.rank() == cells.shape.len()
                        && sizes.all(|(size, &n)| size.is_none_or(|size| size == n));
                if !fits || wanted != cells.dtype && !is_signless {
                    return wrong(format!(
                        "the function takes {memref}, not {}{:?}",
                        cells.dtype, cells.shape
                    ));
                }
                let is_own = cells.writable
                    && cells.strides == Array::dense_strides(cells.dtype, &cells.shape, false);
                Ok(Value::Array(if is_own { array.clone() } else { array.copy()? }))
            }
            (Type::MemRef(id), _) => {
                wrong(format!("the function takes {}, not {}", self.module[id], value.describe()))
            }
            (Type::Scalar(scalar), &Value::Number { value: number, .. }) => {
                let (wanted, own) = (dtype(Some(scalar))?, number.dtype());
                let range = -(1 << (scalar.bits() - 1))..1 << scalar.bits();
                if own.is_complex()
                    || !wanted.is_float() && (own.is_float() || !range.contains(&number.to_i128()))
                {
                    return wrong(format!("the function takes {scalar}, not {number}"));
                }
                Ok(Value::Number { value: number.cast(wanted), weak: false })
            }
            _ => wrong(format!("the function takes a number, not {}", value.describe())),
        }
    }

    /// An argument counts as written unless the function only loads from it.
    pub fn plan(&self) -> Result<Plan> {
        let (function, mut written) = (self.function(), std::collections::BTreeSet::new());
        function.walk(&mut |operation| {
            let only_reads =
                operation.kind().effect() == Effect::Reads || operation.kind() == OpKind::Dim;
            let memrefs = operation
                .operands()
                .filter(|&it| !only_reads && self.module.memref_of(it).is_some());
            written.extend(
                memrefs
                    .filter_map(|it| function.body().arguments.iter().position(|&own| own == it)),
            );
        });
        let results = self.rooms()?.into_iter().zip(function.result_types());
        Ok(Plan {
            written,
            uses_globals: true,
            results: results.map(|(room, &ty)| result(room, ty)).collect(),
        })
    }

    /// An array of zeros for each result. A dynamic size is one.
    fn rooms(&self) -> Result<Vec<Array>> {
        let room = |&ty: &Type| match ty {
            Type::MemRef(id) => {
                let MemRefType { element, sizes, vector, .. } = &self.module[id];
                let shape: Vec<_> = sizes.iter().map(|size| size.unwrap_or(1)).collect();
                array(dtype(vector.is_none().then_some(*element))?, &shape, &[])
            }
            _ => array(dtype(ty.element().filter(|_| ty.lanes().is_none()))?, &[], &[]),
        };
        self.function().result_types().iter().map(room).collect()
    }

    /// Whether dense arrays have the strides that the function's types state.
    fn takes_dense(&self, given: &Given) -> bool {
        self.function().body().arguments.iter().zip(&given.values).all(
            |(&parameter, (_, value))| {
                let (Some(ty), Value::Array(array)) = (self.module.memref_of(parameter), value)
                else {
                    return true;
                };
                let agrees = |(axis, &bytes): (usize, &i64)| {
                    ty.stride(axis).is_none_or(|cells| {
                        cells.saturating_mul(ty.element.bytes().into()) == bytes
                    })
                };
                !ty.is_unranked && array.cells.strides.iter().enumerate().all(agrees)
            },
        )
    }
}

fn result(room: Array, ty: Type) -> Value {
    match ty {
        Type::MemRef(_) => Value::Array(room),
        _ => Value::Number {
            value: Scalar::from_bits(room.cells.dtype, bits(&room)[0]),
            weak: false,
        },
    }
}

impl Runner {
    /// With no setting it interprets.
    pub fn new(named: Named, given: &Given, setting: Option<Setting>) -> Result<Self> {
        let Some(setting) = setting else { return Ok(Self { named, compiled: None, threads: 1 }) };
        let write = || {
            if !named.takes_dense(given) {
                return wrong("a parameter's layout is not dense");
            }
            let kernel = optimise(&named.module, &setting).kernel(&named.symbol, Bounds::Checked);
            tilery_emit::c(&kernel.map_err(mistake)?, &setting.c_options()).map_err(mistake)
        };
        let source = write()
            .inspect_err(|why| note(&format!("note: {why}, so the interpreter runs the function")));
        let compiled = source.ok().map(|source| setting.build(&source)).transpose()?;
        Ok(Self { named, compiled, threads: setting.threads })
    }

    /// Updates the arguments, and gives the results.
    pub fn call(&self, given: &mut Given, listener: Listener) -> Result<Vec<Value>> {
        // A result may have been fed back.
        self.named.convert(given)?;
        let rooms = match &self.compiled {
            Some(kernel) if self.named.takes_dense(given) => self.run(kernel, given, listener)?,
            _ => self.interpret(given)?,
        };
        Ok(rooms
            .into_iter()
            .zip(self.named.function().result_types())
            .map(|(room, &ty)| result(room, ty))
            .collect())
    }

    fn run(
        &self,
        kernel: &tilery_runtime::Kernel,
        given: &Given,
        listener: Listener,
    ) -> Result<Vec<Array>> {
        let (rooms, mut words) = (self.named.rooms()?, Vec::new());
        for (_, value) in &given.values {
            match value {
                Value::Array(array) => cells::pass_arrays([&array.cells].into_iter(), &mut words),
                Value::Number { value, .. } => words.push(value.bits()),
                _ => {}
            }
        }
        cells::pass_arrays(rooms.iter().map(|room| &room.cells), &mut words);
        // SAFETY: the arguments have the function's types, and the kernel checks its accesses.
        let outcome = unsafe { kernel.run(&words, self.threads, listener) };
        // SAFETY: null stands for every stream. The kernel prints through the C library's.
        unsafe { fflush(std::ptr::null_mut()) };
        Ok(outcome.map(|()| rooms)?)
    }

    fn interpret(&self, given: &mut Given) -> Result<Vec<Array>> {
        let datum = |(_, value): &(String, Value)| match value {
            Value::Array(array) => {
                Datum::MemRef { sizes: array.cells.shape.to_vec(), cells: bits(array) }
            }
            Value::Number { value, .. } => Datum::Scalar(value.bits()),
            _ => Datum::Vector(Vec::new()),
        };
        let mut arguments: Vec<_> = given.values.iter().map(datum).collect();
        let results =
            self.named.module.interpret(&self.named.symbol, &mut arguments, &mut Terminal);
        let results = results.map_err(|error| {
            if stopping::is_requested() { RunError::Interrupted.into() } else { mistake(error) }
        })?;
        let like = |old: &Array, datum: &Datum| match datum {
            Datum::MemRef { sizes, cells } => array(old.cells.dtype, sizes, cells),
            Datum::Scalar(bits) => array(old.cells.dtype, &[], &[*bits]),
            Datum::Vector(lanes) => array(old.cells.dtype, &[lanes.len() as i64], lanes),
        };
        for ((_, value), datum) in given.values.iter_mut().zip(&arguments) {
            if let Value::Array(old) = value {
                *old = like(old, datum)?;
            }
        }
        self.named.rooms()?.iter().zip(&results).map(|(room, datum)| like(room, datum)).collect()
    }
}
