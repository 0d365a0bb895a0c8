//! The generic form that all operations share.

use std::marker::PhantomData;

use crate::ops::OpKind;
use crate::{
    AffineMap, FloatPredicate, IntPredicate, Literal, Location, MathFunction, Mixed, Module, Type,
    Value, Visibility,
};

/// One block: its arguments, and operations that end in a terminator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    pub arguments: Vec<Value>,
    pub operations: Vec<Operation>,
}

/// What may be done with an operation, leaving aside the operations in its regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Can be moved, merged and removed.
    Pure,
    /// Pure, but undefined for some divisors, so it must stay behind its guards.
    Divides,
    /// Can be removed if its results are unused.
    Reads,
    /// Does only what its regions do, a bounded number of times.
    Nests,
    /// Must stay where it is.
    Acts,
    /// Ends a region.
    Terminator,
}

/// The shape of an operation's types and text, which many operations share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Lane by lane, with operands and result of one floating-point type.
    Float,
    /// Lane by lane, with operands and result of one integer or index type.
    Integer,
    /// Lane by lane, from one element type to another.
    Cast,
    Custom,
}

/// A Rust type that an operation's declaration may give to a field.
pub trait FieldType: Sized {
    fn into_field(self) -> Field;
    fn from_field(field: &Field) -> Option<&Self>;
}

macro_rules! fields {
    ($($variant:ident($ty:ty)),* $(,)?) => {
        /// An operand, a group of operands, an attribute or a region.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Field { $($variant($ty)),* }

        $(impl FieldType for $ty {
            fn into_field(self) -> Field {
                Field::$variant(self)
            }

            fn from_field(field: &Field) -> Option<&Self> {
                if let Field::$variant(inner) = field { Some(inner) } else { None }
            }
        })*
    };
}

fields! {
    Operand(Value),
    OptionalOperand(Option<Value>),
    Operands(Vec<Value>),
    Indices(Vec<Mixed>),
    Region(Region),
    Flag(bool),
    Flags(Vec<bool>),
    Integer(i64),
    Integers(Vec<i64>),
    Text(String),
    Types(Vec<Type>),
    Literal(Literal),
    Map(AffineMap),
    Visibility(Visibility),
    IntPredicate(IntPredicate),
    FloatPredicate(FloatPredicate),
    MathFunction(MathFunction),
}

impl Field {
    pub(crate) fn operands(&self) -> impl Iterator<Item = Value> {
        let (plain, mixed): (&[Value], &[Mixed]) = match self {
            Self::Operand(value) => (std::slice::from_ref(value), &[]),
            Self::OptionalOperand(value) => (value.as_slice(), &[]),
            Self::Operands(values) => (values, &[]),
            Self::Indices(indices) => (&[], indices),
            _ => (&[], &[]),
        };
        plain.iter().copied().chain(mixed.iter().filter_map(|index| index.value()))
    }
}

/// Any operation. Its fields are always those that its kind declares, in that order;
/// [`Operation::typed`] gives them names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub(crate) kind: OpKind,
    pub(crate) fields: Vec<Field>,
    pub(crate) results: Vec<Value>,
    pub(crate) location: Location,
}

impl Operation {
    pub fn kind(&self) -> OpKind {
        self.kind
    }

    pub fn location(&self) -> Location {
        self.location
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().flat_map(Field::operands)
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    pub fn regions(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.fields.iter().filter_map(Region::from_field)
    }

    pub fn regions_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Region> {
        self.fields.iter_mut().filter_map(|field| match field {
            Field::Region(region) => Some(region),
            _ => None,
        })
    }

    /// Visits this operation and then all that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Operation)) {
        visit(self);
        for region in self.regions() {
            region.operations.iter().for_each(|operation| operation.walk(visit));
        }
    }

    pub(crate) fn field<T: FieldType>(&self, position: usize) -> &T {
        T::from_field(&self.fields[position]).expect("an operation has its declared fields")
    }
}

/// An operation under construction. It takes its fields in the order of their declaration, and
/// has a `build` method only once it has them all.
#[must_use]
pub struct OperationBuilder<'m, Op, const FILLED: usize> {
    module: &'m mut Module,
    operation: Operation,
    marker: PhantomData<Op>,
}

impl<'m, Op, const FILLED: usize> OperationBuilder<'m, Op, FILLED> {
    pub(crate) fn new(module: &'m mut Module, kind: OpKind, location: Location) -> Self {
        let operation = Operation { kind, fields: Vec::new(), results: Vec::new(), location };
        Self { module, operation, marker: PhantomData }
    }

    pub(crate) fn fill<const NEXT: usize>(
        mut self,
        field: impl FieldType,
    ) -> OperationBuilder<'m, Op, NEXT> {
        self.operation.fields.push(field.into_field());
        OperationBuilder { module: self.module, operation: self.operation, marker: PhantomData }
    }

    pub(crate) fn finish(mut self, results: &[Type]) -> Operation {
        self.operation.results = results.iter().map(|&ty| self.module.new_value(ty)).collect();
        self.operation
    }
}
