//! An operation that is being read, and how attributes become its fields.

use cranelift_entity::packed_option::ReservedValue;

use super::{Parsed, Parser, invalid, unsupported};
use crate::field::FieldType;
use crate::ops::OpKind;
use crate::{
    AffineMap, Attribute, CombiningKind, FastMath, Field, FloatPredicate, IntPredicate,
    IteratorType, Literal, Mixed, Module, NamedAttribute, Operation, Overflow, Punctuation, Scalar,
    Type, Value, Visibility,
};

/// Marks the places of the operands in MLIR's list of static indices.
const DYNAMIC: i64 = i64::MIN;

/// Of an `affine.parallel`, whose group sizes are a tensor in the generic form.
const MAX_AXES: u32 = 64;

/// Attributes that change an operation's meaning in a way that no field can hold.
const UNSUPPORTED: [(OpKind, &str); 2] =
    [(OpKind::For, "unsignedCmp"), (OpKind::TruncF, "roundingmode")];

pub(super) struct Draft {
    pub operation: Operation,
    /// Where its name is.
    pub offset: usize,
    /// The types of the results that the text states.
    pub results: Vec<Type>,
    /// A bit for each field that the text has given.
    given: u32,
}

impl Draft {
    pub fn new(operation: Operation, offset: usize) -> Self {
        Self { operation, offset, results: Vec::new(), given: 0 }
    }

    pub fn fill(&mut self, position: usize, field: Field) {
        self.operation.fields[position] = field;
        self.given |= 1 << position;
    }

    pub fn set(&mut self, name: &str, field: impl FieldType) {
        self.fill(self.operation.kind.position(name), field.into_field());
    }

    fn has(&self, position: usize) -> bool {
        self.given >> position & 1 == 1
    }

    /// Keeps each attribute in the field that is declared for it, if there is one.
    pub fn take(&mut self, attributes: Vec<NamedAttribute>) -> Parsed {
        let (kind, offset) = (self.operation.kind, self.offset);
        for (name, attribute) in attributes {
            if UNSUPPORTED.contains(&(kind, &name)) {
                return unsupported(offset, format!("`{name}` on `{}`", kind.name()));
            }
            let mut fields = kind.declaration().slots.iter().zip(&self.operation.fields);
            let position = fields.position(|(slot, field)| {
                slot.attribute == name && field.is_attribute() && kind != OpKind::Unregistered
            });
            let Some(position) = position else {
                self.operation.attributes.push((name, attribute));
                continue;
            };
            let attribute =
                Some(attribute).filter(|it| kind == OpKind::Constant || has_mlirs_type(&name, it));
            match attribute.and_then(|it| convert(&self.operation.fields[position], it)) {
                Some(_) if self.has(position) => {
                    return invalid(offset, format!("`{name}` is given twice"));
                }
                Some(field) => self.fill(position, field),
                None => {
                    return invalid(offset, format!("`{}` cannot take this `{name}`", kind.name()));
                }
            }
        }
        Ok(())
    }

    /// By default a transfer runs along the last axes, and may be out of bounds on each.
    pub fn imply_transfer_attributes(&mut self, module: &Module) {
        let (op, kind) = (&self.operation, self.operation.kind);
        let vector = match kind {
            OpKind::TransferRead => self.results[0],
            OpKind::TransferWrite => module.type_of(op.field(0)),
            _ => return,
        };
        let [map, in_bounds] = ["permutation_map", "in_bounds"].map(|name| kind.position(name));
        if !self.has(map) {
            let memref = module.memref_of(op.field(kind.position("base")));
            let rank = |ty: Option<crate::VectorType>| ty.map_or(0, |ty| ty.shape().len());
            let axes =
                rank(vector.as_vector()).saturating_sub(rank(memref.and_then(|it| it.vector)));
            let implied = match memref.map_or(0, |memref| memref.rank()) {
                0 if vector.as_vector().is_some_and(|it| it.shape() == [1]) => {
                    AffineMap::constant(0)
                }
                dims => AffineMap::minor_identity(dims, axes),
            };
            self.fill(map, Field::Map(implied));
        }
        if !self.has(in_bounds) {
            let axes = self.operation.field::<AffineMap>(map).results().len();
            self.fill(in_bounds, Field::Flags(vec![false; axes]));
        }
    }
}

impl Parser<'_> {
    /// Reads the dictionary that may come next.
    pub(super) fn attributes(&mut self, draft: &mut Draft) -> Parsed {
        if self.sees("{") { draft.take(self.dictionary()?) } else { Ok(()) }
    }

    pub(super) fn finish(&mut self, draft: Draft) -> Parsed<Operation> {
        let (op, offset) = (&draft.operation, draft.offset);
        for (position, slot) in op.kind.declaration().slots.iter().enumerate() {
            if slot.is_required && !draft.has(position) && op.fields[position].is_attribute() {
                let message =
                    format!("`{}` needs the attribute `{}`", op.full_name(), slot.attribute);
                return invalid(offset, message);
            }
        }
        let Draft { mut operation, results, .. } = draft;
        operation.attributes.sort_by(|a, b| a.0.cmp(&b.0));
        operation.results = self.module.new_values(&results);
        Ok(operation)
    }
}

/// MLIR has several spellings for a flag, an integer and a list of them, and fixes one for each
/// attribute.
fn has_mlirs_type(name: &str, attribute: &Attribute) -> bool {
    let is_unit = matches!(name, "isExact" | "constant");
    let is_array = matches!(name, "offsets" | "sizes" | "strides" | "steps");
    match *attribute {
        Attribute::Unit => is_unit || name == "initial_value",
        Attribute::Number(ty, _) if name == "step" => ty == Scalar::Index,
        Attribute::Number(ty, _) if name == "localityHint" => ty == Scalar::I32,
        Attribute::Number(ty, _) => !is_unit && matches!(ty, Scalar::I1 | Scalar::I64),
        Attribute::Numbers(ty, _) => !is_array && ty == Scalar::I64,
        Attribute::Array(ref items) => items.iter().all(|item| match *item {
            Attribute::Number(ty, _) => ty == if is_array { Scalar::I64 } else { Scalar::I1 },
            _ => true,
        }),
        _ => true,
    }
}

/// A field of the same variant as `blank`.
pub(super) fn convert(blank: &Field, attribute: Attribute) -> Option<Field> {
    use Attribute as A;
    Some(match (blank, attribute) {
        (Field::Flag(_), A::Unit) => Field::Flag(true),
        (Field::Flag(_), it) => Field::Flag(flag(&it)?),
        (Field::Flags(_), A::Array(items)) => Field::Flags(each(&items, flag)?),
        (Field::Integer(_), it) => Field::Integer(integer(&it)?),
        (Field::OptionalInteger(_), it) => Field::OptionalInteger(Some(integer(&it)?)),
        (Field::Integers(_), it) => Field::Integers(integers(&it)?),
        (Field::Indices(_), it) => Field::Indices(integers(&it)?.into_iter().map(mixed).collect()),
        (Field::Text(_), A::Text(text) | A::Symbol(text)) => Field::Text(text),
        (Field::OptionalText(_), A::Text(text)) => Field::OptionalText(Some(text)),
        (Field::Type(_), A::Type(ty)) => Field::Type(ty),
        (Field::Types(_), A::FunctionType(_, results)) => Field::Types(results),
        (Field::Literal(_), A::Number(_, bits)) => Field::Literal(Literal(vec![bits])),
        (Field::Literal(_), A::Vector(_, literal)) => Field::Literal(literal),
        (Field::OptionalLiteral(_), A::Unit) => Field::OptionalLiteral(Some(Literal::default())),
        (Field::OptionalLiteral(_), A::Tensor(.., literal)) => {
            Field::OptionalLiteral(Some(literal))
        }
        (Field::Map(_), A::Map(map)) => Field::Map(map),
        (Field::Maps(_), A::Array(items)) => {
            Field::Maps(each(&items, |it| if let &A::Map(map) = it { Some(map) } else { None })?)
        }
        (Field::Set(_), A::Set(set)) => Field::Set(set),
        (Field::Visibility(_), A::Text(text)) => {
            Field::Visibility(Visibility::from_keyword(&text)?)
        }
        (Field::IntPredicate(_), it) => Field::IntPredicate(numbered(IntPredicate::ALL, &it)?),
        (Field::FloatPredicate(_), it) => {
            Field::FloatPredicate(numbered(FloatPredicate::ALL, &it)?)
        }
        (Field::Iterators(_), A::Array(items)) => Field::Iterators(each(&items, iterator)?),
        (_, it) => from_keywords(blank, body(&it, dialect_attribute(blank)?)?)?,
    })
}

/// The name of the attribute that holds a field's keywords.
pub(super) fn dialect_attribute(field: &Field) -> Option<&'static str> {
    match field {
        Field::Combining(_) => Some("vector.kind"),
        Field::Punctuation(_) => Some("vector.punctuation"),
        Field::FastMath(_) => Some("arith.fastmath"),
        Field::Overflow(_) => Some("arith.overflow"),
        _ => None,
    }
}

pub(super) fn from_keywords(blank: &Field, keywords: &str) -> Option<Field> {
    match blank {
        Field::Combining(_) => CombiningKind::from_keyword(keywords).map(Field::Combining),
        Field::Punctuation(_) => Punctuation::from_keyword(keywords).map(Field::Punctuation),
        Field::FastMath(_) => FastMath::from_keywords(keywords).map(Field::FastMath),
        Field::Overflow(_) => Overflow::from_keywords(keywords).map(Field::Overflow),
        Field::IntPredicate(_) => IntPredicate::from_keyword(keywords).map(Field::IntPredicate),
        Field::FloatPredicate(_) => {
            FloatPredicate::from_keyword(keywords).map(Field::FloatPredicate)
        }
        _ => None,
    }
}

fn body<'a>(attribute: &'a Attribute, wanted: &str) -> Option<&'a str> {
    match attribute {
        Attribute::Dialect { name, body } if name == wanted => body.as_deref().map(str::trim),
        _ => None,
    }
}

fn iterator(attribute: &Attribute) -> Option<IteratorType> {
    IteratorType::from_keyword(match attribute {
        Attribute::Text(text) => text,
        _ => body(attribute, "vector.iterator_type")?,
    })
}

fn each<T>(items: &[Attribute], convert: impl Fn(&Attribute) -> Option<T>) -> Option<Vec<T>> {
    items.iter().map(convert).collect()
}

fn flag(attribute: &Attribute) -> Option<bool> {
    if let &Attribute::Number(Scalar::I1, bits) = attribute { Some(bits != 0) } else { None }
}

fn integer(attribute: &Attribute) -> Option<i64> {
    match *attribute {
        Attribute::Number(ty @ (Scalar::I32 | Scalar::I64 | Scalar::Index), bits) => {
            Some(ty.sign_extend(bits))
        }
        _ => None,
    }
}

pub(super) fn integers(attribute: &Attribute) -> Option<Vec<i64>> {
    match attribute {
        Attribute::Array(items) => each(items, integer),
        Attribute::Tensor(shape, Scalar::I32, Literal(all)) => match shape[..] {
            [count @ ..=MAX_AXES] => {
                Some(all.iter().cycle().take(count as usize).map(|&it| it as i64).collect())
            }
            _ => None,
        },
        Attribute::Numbers(ty, all) => {
            all.iter().map(|&bits| integer(&Attribute::Number(*ty, bits))).collect()
        }
        _ => None,
    }
}

fn numbered<T: Copy>(all: &[T], attribute: &Attribute) -> Option<T> {
    all.get(usize::try_from(integer(attribute)?).ok()?).copied()
}

/// A dynamic index is given its operand later.
fn mixed(number: i64) -> Mixed {
    if number == DYNAMIC { Mixed::Dynamic(Value::reserved_value()) } else { Mixed::Static(number) }
}
