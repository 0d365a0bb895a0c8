//! The generic form that all operations share.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::field::{Lent, Slot};
use crate::ops::OpKind;
use crate::{Attribute, Field, Location, Module, NamedAttribute, Type, Value};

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

/// The shape of an operation's types, which many operations share.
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

/// What is declared of one kind of operation.
pub(crate) struct Declaration {
    pub name: &'static str,
    pub effect: Effect,
    pub form: Form,
    pub format: &'static str,
    pub slots: &'static [Slot],
}

impl OpKind {
    /// MLIR's name, such as `arith.addf`.
    pub fn name(self) -> &'static str {
        self.declaration().name
    }

    pub fn effect(self) -> Effect {
        self.declaration().effect
    }

    pub fn form(self) -> Form {
        self.declaration().form
    }
}

/// An operation was taken for one of another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected `{}`, found `{}`", expected.name(), found.name())]
pub struct WrongOperation {
    pub expected: OpKind,
    pub found: OpKind,
}

/// Any operation. Its fields are always those that its kind declares, in that order;
/// [`Operation::typed`] gives them names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub(crate) kind: OpKind,
    pub(crate) fields: Vec<Field>,
    pub(crate) results: Vec<Value>,
    pub(crate) attributes: Vec<NamedAttribute>,
    pub(crate) location: Location,
}

impl Operation {
    /// With its optional fields at their defaults, and the others yet to be filled.
    pub(crate) fn blank(kind: OpKind, location: Location) -> Self {
        let fields = kind.declaration().slots.iter().map(|slot| (slot.blank)()).collect();
        Self { kind, fields, results: Vec::new(), attributes: Vec::new(), location }
    }

    /// MLIR's name, such as `arith.addf` or `math.exp`.
    pub fn full_name(&self) -> Cow<'static, str> {
        match &self.fields[..] {
            [Field::MathFunction(function), ..] => {
                (self.kind.name().to_owned() + function.keyword()).into()
            }
            [Field::Text(name), ..] if self.kind == OpKind::Unregistered => name.clone().into(),
            _ => self.kind.name().into(),
        }
    }

    pub fn kind(&self) -> OpKind {
        self.kind
    }

    pub fn location(&self) -> Location {
        self.location
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().flat_map(Field::operands)
    }

    /// To replace operands in place.
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.fields.iter_mut().flat_map(Field::operands_mut)
    }

    /// The attributes that its kind does not declare, sorted by name.
    pub fn attributes(&self) -> &[NamedAttribute] {
        &self.attributes
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, attribute)| attribute)
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    pub fn regions(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.fields.iter().filter_map(Lent::lend)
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

    pub(crate) fn field<'a, T: Lent<'a>>(&'a self, position: usize) -> T {
        T::lend(&self.fields[position]).expect("an operation has its declared fields")
    }

    pub(crate) fn expect_kind(&self, expected: OpKind) -> Result<(), WrongOperation> {
        let found = self.kind;
        if found == expected { Ok(()) } else { Err(WrongOperation { expected, found }) }
    }
}

/// In a builder's state, a required field that has been given.
pub struct Set;

/// In a builder's state, a required field that is missing.
pub struct Unset;

/// An operation under construction. `State` has a [`Set`] or [`Unset`] for each required field.
#[must_use]
pub struct OperationBuilder<'m, Op, State> {
    module: &'m mut Module,
    operation: Operation,
    marker: PhantomData<(Op, State)>,
}

impl<'m, Op, State> OperationBuilder<'m, Op, State> {
    pub(crate) fn new(module: &'m mut Module, kind: OpKind, location: Location) -> Self {
        Self { module, operation: Operation::blank(kind, location), marker: PhantomData }
    }

    pub(crate) fn fill<Next>(mut self, at: usize, field: Field) -> OperationBuilder<'m, Op, Next> {
        self.operation.fields[at] = field;
        OperationBuilder { module: self.module, operation: self.operation, marker: PhantomData }
    }

    pub(crate) fn finish(mut self, results: &[Type]) -> Operation {
        self.operation.results = self.module.new_values(results);
        self.operation
    }
}
