//! Building, compiling and calling kernels.

use std::fmt;
use std::ops::{Deref, DerefMut};

use tilery_emit::Options;
use tilery_ir::{Builder, Extent, MemRefType, Module, Scalar, Type, Value, Visibility};
use tilery_runtime::{Cache, Compiler, Host, Isa, Kernel, RunError};

pub const THREADS: usize = 3;

pub fn is_long() -> bool {
    std::env::var_os("TILERY_LONG_TESTS").is_some_and(|value| value == "1")
}

/// Those of gcc and clang that are installed.
pub fn compilers() -> Vec<&'static str> {
    let is_installed = |name: &&str| {
        Compiler::new(name).inspect_err(|_| eprintln!("skipping {name}: not installed")).is_ok()
    };
    let found: Vec<_> = ["gcc", "clang"].into_iter().filter(is_installed).collect();
    assert!(!found.is_empty(), "these tests need gcc or clang");
    found
}

pub struct Target {
    pub host: Host,
    pub compiler: &'static str,
}

impl Target {
    pub fn all() -> Vec<Self> {
        let on = |compiler| {
            Isa::available().map(move |isa| Self { host: Host::with_isa(isa), compiler })
        };
        compilers().into_iter().flat_map(on).collect()
    }

    /// The lengths worth testing for vectors of `element`.
    pub fn lane_counts(&self, element: Scalar) -> Vec<usize> {
        if is_long() {
            let most = 2 * self.host.vector_bytes / element.bytes() as usize;
            return (0..=most.ilog2()).map(|power| 1 << power).collect();
        }
        let mut counts =
            [8, element.bytes() as usize].map(|lane| self.host.vector_bytes / lane).to_vec();
        counts.dedup();
        counts
    }

    pub fn compile(&self, module: &Module) -> Compiled {
        let options = Options::for_vector_bytes(self.host.vector_bytes);
        let source = tilery_emit::c(module, &options).unwrap();
        let checks = match (is_long(), self.compiler) {
            (false, _) => "",
            (true, "gcc") => {
                "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
            }
            (true, _) => "-fsanitize=undefined -fsanitize-trap=all",
        };
        let compiler = Compiler::new(&format!("{} {checks}", self.compiler)).unwrap();
        let cache = Cache::at(env!("CARGO_TARGET_TMPDIR"));
        let kernel = Kernel::build_with(&source, &self.host, &compiler, &cache);
        Compiled(kernel.unwrap_or_else(|error| panic!("{self}: {error}")))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.compiler, self.host.isa.name())
    }
}

pub struct Compiled(pub Kernel);

impl Compiled {
    /// Each argument is a list of words.
    pub fn try_call(&self, arguments: &[Vec<u64>]) -> Result<(), RunError> {
        // SAFETY: each test passes what its own kernel takes.
        unsafe { self.0.run(&arguments.concat(), THREADS, &mut |_| false) }
    }

    pub fn call(&self, arguments: &[Vec<u64>]) {
        self.try_call(arguments).unwrap();
    }
}

/// The type of an argument.
#[derive(Clone, Copy)]
pub enum Parameter<'a> {
    Scalar(Scalar),
    /// With dynamic sizes and these strides.
    Array(Scalar, &'a [Extent]),
}

pub const INDEX: Parameter = Parameter::Scalar(Scalar::Index);
pub const fn row(element: Scalar) -> Parameter<'static> {
    Parameter::Array(element, &[Some(1)])
}
pub const fn rows(element: Scalar) -> Parameter<'static> {
    Parameter::Array(element, &[None, Some(1)])
}

pub fn type_of(b: &mut Builder, parameter: Parameter) -> Type {
    match parameter {
        Parameter::Scalar(scalar) => scalar.into(),
        Parameter::Array(element, strides) => {
            b.memref_type(MemRefType::strided(element, &vec![None; strides.len()], strides))
        }
    }
}

/// A module whose public function has these parameters and this body.
pub fn kernel<const N: usize>(
    parameters: [Parameter; N],
    body: impl FnOnce(&mut Builder, [Value; N]),
) -> Module {
    let mut b = Builder::new();
    let types = parameters.map(|parameter| type_of(&mut b, parameter));
    let function = b.begin_function("kernel", Visibility::Public, &types);
    body(&mut b, function.args[..].try_into().unwrap());
    b.end_function(function, &[]);
    b.finish().unwrap()
}

/// Stores `values` in the first cells of `out`.
pub fn store_all(b: &mut Builder, values: &[Value], out: Value) {
    for (position, &value) in values.iter().enumerate() {
        let at = b.index(position as i64);
        b.store(value, out, &[at]);
    }
}

pub fn index(value: i64) -> Vec<u64> {
    vec![value as u64]
}

/// The words for a one-dimensional memref.
pub fn slice<T>(cells: &mut [T]) -> Vec<u64> {
    vec![cells.as_mut_ptr() as u64, cells.len() as u64, size_of::<T>() as u64]
}

/// Rows of cells of any type, at an odd address.
pub struct Table {
    bytes: Vec<u8>,
    cell: usize,
    columns: usize,
}

impl Table {
    pub fn new(element: Scalar, rows: usize, columns: usize) -> Self {
        let cell = element.bytes() as usize;
        Self { bytes: vec![0xa5; 1 + rows * columns * cell], cell, columns }
    }

    pub fn get(&self, row: usize, column: usize) -> u64 {
        let mut word = [0; 8];
        word[..self.cell].copy_from_slice(&self[self.offset(row, column)..][..self.cell]);
        u64::from_le_bytes(word)
    }

    pub fn set(&mut self, row: usize, column: usize, bits: u64) {
        let (offset, cell) = (self.offset(row, column), self.cell);
        self[offset..][..cell].copy_from_slice(&bits.to_le_bytes()[..cell]);
    }

    /// The words for a two-dimensional memref.
    pub fn words(&mut self) -> Vec<u64> {
        let pitch = self.columns * self.cell;
        let terms = [self.len() / pitch, self.columns, pitch, self.cell];
        [self.as_mut_ptr() as u64].into_iter().chain(terms.map(|term| term as u64)).collect()
    }

    fn offset(&self, row: usize, column: usize) -> usize {
        (row * self.columns + column) * self.cell
    }
}

impl Deref for Table {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.bytes[1..]
    }
}

impl DerefMut for Table {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[1..]
    }
}
