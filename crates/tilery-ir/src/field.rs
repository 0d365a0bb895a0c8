//! The parts of an operation, and the Rust types that a declaration may give them.

use std::sync::LazyLock;

use cranelift_entity::packed_option::ReservedValue;

use crate::{
    AffineMap, CombiningKind, FastMath, FloatPredicate, IntPredicate, IntegerSet, IteratorType,
    Literal, MathFunction, Mixed, Overflow, Punctuation, Region, Type, Value, Visibility,
};

/// One field in the declaration of an operation.
pub(crate) struct Slot {
    pub name: &'static str,
    /// MLIR's name for it, if it is an attribute.
    pub attribute: &'static str,
    pub is_required: bool,
    /// Gives its default, or if it is required, a stand-in of the same variant.
    pub blank: fn() -> Field,
}

impl Slot {
    pub const fn new<T: FieldType>(
        name: &'static str,
        attribute: &'static str,
        is_required: bool,
    ) -> Self {
        Self { name, attribute, is_required, blank: T::blank }
    }
}

pub(crate) trait FieldType {
    fn blank() -> Field;
    fn into_field(self) -> Field;
}

/// What an accessor gives.
pub(crate) trait Lent<'a>: Sized {
    fn lend(field: &'a Field) -> Option<Self>;
}

static EMPTY_MAP: LazyLock<AffineMap> = LazyLock::new(|| AffineMap::new(0, 0, &[]));

macro_rules! fields {
    (@blank) => { Default::default() };
    (@blank $blank:expr) => { $blank };
    ($($lend:path => $($variant:ident($ty:ty) as $lent:ty $(= $blank:expr)?),*;)*) => {
        /// An operand, a group of operands, an attribute or a region.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Field { $($($variant($ty),)*)* }

        $($(
            impl FieldType for $ty {
                fn blank() -> Field {
                    Field::$variant(fields!(@blank $($blank)?))
                }

                fn into_field(self) -> Field {
                    Field::$variant(self)
                }
            }

            impl<'a> Lent<'a> for $lent {
                fn lend(field: &'a Field) -> Option<Self> {
                    if let Field::$variant(inner) = field { Some($lend(inner)) } else { None }
                }
            }
        )*)*
    };
}

fields! {
    Clone::clone =>
        Operand(Value) as Value = Value::reserved_value(),
        OptionalOperand(Option<Value>) as Option<Value>,
        Flag(bool) as bool,
        Integer(i64) as i64,
        OptionalInteger(Option<i64>) as Option<i64>,
        Type(Type) as Type = Type::INDEX,
        Map(AffineMap) as AffineMap = *EMPTY_MAP,
        Set(IntegerSet) as IntegerSet = IntegerSet::empty(0, 0),
        Visibility(Visibility) as Visibility,
        IntPredicate(IntPredicate) as IntPredicate,
        FloatPredicate(FloatPredicate) as FloatPredicate,
        MathFunction(MathFunction) as MathFunction,
        Combining(CombiningKind) as CombiningKind,
        Punctuation(Punctuation) as Punctuation,
        FastMath(FastMath) as FastMath,
        Overflow(Overflow) as Overflow;
    Vec::as_slice =>
        Operands(Vec<Value>) as &'a [Value],
        Indices(Vec<Mixed>) as &'a [Mixed],
        Flags(Vec<bool>) as &'a [bool],
        Integers(Vec<i64>) as &'a [i64],
        Types(Vec<Type>) as &'a [Type],
        Maps(Vec<AffineMap>) as &'a [AffineMap],
        Iterators(Vec<IteratorType>) as &'a [IteratorType];
    std::convert::identity =>
        Region(Region) as &'a Region,
        Text(String) as &'a String,
        Literal(Literal) as &'a Literal;
    Option::as_ref =>
        OptionalText(Option<String>) as Option<&'a String>,
        OptionalLiteral(Option<Literal>) as Option<&'a Literal>;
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

    pub(crate) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (plain, mixed): (&mut [Value], &mut [Mixed]) = match self {
            Self::Operand(value) => (std::slice::from_mut(value), &mut []),
            Self::OptionalOperand(value) => (value.as_mut_slice(), &mut []),
            Self::Operands(values) => (values, &mut []),
            Self::Indices(indices) => (&mut [], indices),
            _ => (&mut [], &mut []),
        };
        plain.iter_mut().chain(mixed.iter_mut().filter_map(|index| match index {
            Mixed::Dynamic(value) => Some(value),
            Mixed::Static(_) => None,
        }))
    }

    /// Whether it is, or may hold, operands.
    pub(crate) fn is_operands(&self) -> bool {
        matches!(
            self,
            Self::Operand(_) | Self::OptionalOperand(_) | Self::Operands(_) | Self::Indices(_)
        )
    }

    /// Whether MLIR keeps it, or the static part of it, in an attribute.
    pub(crate) fn is_attribute(&self) -> bool {
        !matches!(
            self,
            Self::Operand(_)
                | Self::OptionalOperand(_)
                | Self::Operands(_)
                | Self::Region(_)
                | Self::MathFunction(_)
        )
    }
}
