//! What each operation on scalars and vectors means, written once.
//!
//! A value is a flat list of lanes, and an operation is spelt out in a few steps that a [`Machine`]
//! can take: lanewise arithmetic, and loads and stores of one row. The interpreter's lanes are
//! bits. Lowering's lanes are parts of other values, so the same code writes the core operations.

mod arrange;
mod memory;
mod reduce;
pub(crate) mod scalar;

pub(crate) use memory::Row;

use crate::ops::{
    AffineDialectOperation as Affine, ArithDialectOperation as Arith, DialectOperation,
    MaskOperation, MathDialectOperation as Math, OpKind, PrintOperation,
    VectorDialectOperation as Vector,
};
use crate::{
    AffineMap, FloatPredicate, Form, IntPredicate, MathFunction, Module, Operation, Punctuation,
    Scalar, Type, Value,
};

/// The most lanes of a vector that is run or lowered.
pub const MAX_LANES: usize = 1 << 16;

/// The error says what went wrong, and the caller says where.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// An operation that works lane by lane.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lanewise {
    /// One with no attribute that matters.
    Plain(OpKind),
    CmpI(IntPredicate),
    CmpF(FloatPredicate),
    /// With whether it may be approximate.
    Library(MathFunction, bool),
}

impl Lanewise {
    pub fn of(operation: &Operation) -> Option<Self> {
        Some(match (operation.typed(), operation.kind()) {
            (DialectOperation::Arith(Arith::CmpI(op)), _) => Self::CmpI(op.predicate()),
            (DialectOperation::Arith(Arith::CmpF(op)), _) => Self::CmpF(op.predicate()),
            (DialectOperation::Math(Math::Library(op)), _) => {
                Self::Library(op.function(), op.is_approximate())
            }
            (_, OpKind::Fma) => Self::Plain(OpKind::MathFma),
            (_, kind) if kind.form() != Form::Custom || kind == OpKind::Select => Self::Plain(kind),
            _ => return None,
        })
    }
}

impl From<OpKind> for Lanewise {
    fn from(kind: OpKind) -> Self {
        Self::Plain(kind)
    }
}

pub(crate) trait Machine {
    type Lane: Copy;

    fn module(&self) -> &Module;
    /// The lanes of a scalar or a vector.
    fn lanes(&self, value: Value) -> Vec<Self::Lane>;
    fn bind(&mut self, value: Value, lanes: Vec<Self::Lane>);
    fn constant(bits: u64) -> Self::Lane;
    fn known(lane: Self::Lane) -> Option<u64>;
    /// `types` are those of the last operand's lanes and of the result's.
    fn apply(
        &mut self,
        op: Lanewise,
        types: [Scalar; 2],
        operands: &[&[Self::Lane]],
    ) -> Result<Vec<Self::Lane>>;
    fn indices(&mut self, map: AffineMap, arguments: &[Value]) -> Result<Vec<Self::Lane>>;
    fn size(&mut self, memref: Value, axis: usize) -> Self::Lane;
    /// Lanes that are masked off keep what `lanes` holds.
    fn load(&mut self, row: &Row<Self::Lane>, lanes: &mut [Self::Lane]) -> Result<()>;
    fn store(&mut self, row: &Row<Self::Lane>, lanes: &[Self::Lane]) -> Result<()>;
    fn print_text(&mut self, text: &str);
    /// `ty` is `f64`, `i64`, or `index` for an unsigned number.
    fn print_number(&mut self, ty: Scalar, lane: Self::Lane);
}

/// Runs an operation whose results are scalars and vectors, and that has no control flow.
pub(crate) fn run(machine: &mut impl Machine, operation: &Operation) -> Result<()> {
    Steps(machine).run(operation, None)
}

pub(crate) fn check_size(ty: Type) -> Result<()> {
    let lanes = shape(ty).into_iter().fold(1, usize::saturating_mul);
    if lanes > MAX_LANES { Err(format!("a vector has over {MAX_LANES} lanes")) } else { Ok(()) }
}

/// A scalar has no axes.
pub(crate) fn shape(ty: Type) -> Vec<usize> {
    ty.as_vector().map_or(Vec::new(), |it| it.shape().iter().map(|&size| size as usize).collect())
}

/// The points of a box, the last axis fastest.
pub(crate) fn positions(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut position = vec![0; shape.len()];
        for (at, size) in position.iter_mut().zip(shape).rev() {
            (*at, rest) = (rest % size, rest / size);
        }
        position
    })
}

/// The number of the lane at `position`.
fn flat(shape: &[usize], position: impl IntoIterator<Item = usize>) -> usize {
    shape.iter().zip(position).fold(0, |lane, (size, at)| lane * size + at)
}

struct Steps<'a, M>(&'a mut M);

type Lanes<M> = Vec<<M as Machine>::Lane>;

impl<M: Machine> Steps<'_, M> {
    fn shape(&self, value: Value) -> Vec<usize> {
        shape(self.0.module().type_of(value))
    }

    fn count(&self, value: Value) -> usize {
        self.0.module().type_of(value).lanes().unwrap_or(1)
    }

    fn element(&self, value: Value) -> Scalar {
        self.0.module().type_of(value).element().expect("the verifier found no memref")
    }

    fn lane(&self, scalar: Value) -> M::Lane {
        self.0.lanes(scalar)[0]
    }

    /// An operation whose result has the type of its last operand.
    fn same(&mut self, kind: OpKind, ty: Scalar, operands: &[&[M::Lane]]) -> Result<Lanes<M>> {
        self.0.apply(kind.into(), [ty; 2], operands)
    }

    /// `lanes` as a type that is at least as wide.
    fn widen(
        &mut self,
        lanes: Lanes<M>,
        [from, to]: [Scalar; 2],
        signed: bool,
    ) -> Result<Lanes<M>> {
        let kind = match (from == Scalar::Index || to == Scalar::Index, signed) {
            _ if from == to => return Ok(lanes),
            _ if from.is_float() => OpKind::ExtF,
            _ if to.is_float() => OpKind::SIToFP,
            (true, true) => OpKind::IndexCast,
            (true, false) => OpKind::IndexCastUI,
            (false, true) => OpKind::ExtSI,
            (false, false) => OpKind::ExtUI,
        };
        self.0.apply(kind.into(), [from, to], &[&lanes])
    }

    /// Whether each of `positions` is below `limit`.
    fn below(&mut self, positions: &[M::Lane], limit: M::Lane) -> Result<Lanes<M>> {
        let (less, limits) = (Lanewise::CmpI(IntPredicate::Slt), vec![limit; positions.len()]);
        self.0.apply(less, [Scalar::Index, Scalar::I1], &[positions, &limits])
    }

    fn run(&mut self, operation: &Operation, mask: Option<&[M::Lane]>) -> Result<()> {
        let result = operation.results().first().copied();
        let count = result.map_or(0, |result| self.count(result));
        let lanes = match (Lanewise::of(operation), operation.typed()) {
            (Some(op), _) => self.lanewise(op, operation)?,
            (_, DialectOperation::Arith(Arith::Constant(op))) => {
                op.value().0.iter().cycle().take(count).map(|&bits| M::constant(bits)).collect()
            }
            (_, DialectOperation::Ub(_)) => vec![M::constant(0); count],
            (_, DialectOperation::Affine(Affine::AffineVectorLoad(op))) => {
                let start = self.0.indices(op.map(), op.arguments())?;
                self.load(op.base(), start, op.results()[0], None, None)?
            }
            (_, DialectOperation::Affine(Affine::AffineVectorStore(op))) => {
                let start = self.0.indices(op.map(), op.arguments())?;
                return self.store(op.base(), start, op.value(), None);
            }
            (_, DialectOperation::Vector(op)) => match self.vector(op, mask)? {
                Some(lanes) => lanes,
                None => return Ok(()),
            },
            _ => return Err("it cannot be used here".into()),
        };
        // Several results share out the lanes in order.
        let mut lanes = lanes.into_iter();
        for &result in operation.results() {
            let own = lanes.by_ref().take(self.count(result)).collect();
            self.0.bind(result, own);
        }
        Ok(())
    }

    fn lanewise(&mut self, op: Lanewise, operation: &Operation) -> Result<Lanes<M>> {
        let (result, last) = (operation.results()[0], operation.operands().last());
        // A scalar condition stands for all lanes.
        let filled = |value| self.0.lanes(value).into_iter().cycle().take(self.count(result));
        let operands: Vec<Lanes<M>> = operation.operands().map(|it| filled(it).collect()).collect();
        let types = [last.unwrap_or(result), result].map(|value| self.element(value));
        self.0.apply(op, types, &operands.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// The lanes of the results, if there are any.
    fn vector(&mut self, op: Vector, mask: Option<&[M::Lane]>) -> Result<Option<Lanes<M>>> {
        Ok(Some(match op {
            Vector::Reduction(op) => self.reduction(op, mask)?,
            Vector::MultiReduction(op) => self.multi_reduction(op, mask)?,
            Vector::Contract(op) => self.contract(op, mask)?,
            Vector::OuterProduct(op) => self.outer_product(op, mask)?,
            Vector::Scan(op) => self.scan(op)?,
            Vector::Mask(op) => self.masked(op)?,
            Vector::Print(op) => return self.print(op).map(|()| None),
            _ if op.as_operation().operands().any(|it| self.0.module().memref_of(it).is_some()) => {
                return self.access(op, mask);
            }
            _ => self.arrange(op)?,
        }))
    }

    fn masked(&mut self, op: MaskOperation) -> Result<Lanes<M>> {
        let (mask, operations) = (self.0.lanes(op.mask()), &op.body().operations);
        let (terminator, inner) = operations.split_last().expect("a region has a terminator");
        inner.iter().try_for_each(|operation| self.run(operation, Some(&mask)))?;
        let lanes: Lanes<M> = terminator.operands().flat_map(|it| self.0.lanes(it)).collect();
        let Some(pass_thru) = op.pass_thru() else { return Ok(lanes) };
        let otherwise = self.0.lanes(pass_thru);
        if [mask.len(), otherwise.len()] != [lanes.len(); 2] {
            return Err("the mask and the pass-through value need the result's shape".into());
        }
        self.same(OpKind::Select, self.element(pass_thru), &[&mask, &lanes, &otherwise])
    }

    fn print(&mut self, op: PrintOperation) -> Result<()> {
        if let Some(text) = op.text() {
            self.0.print_text(text);
            return Ok(());
        }
        if let Some(source) = op.source() {
            let Some(from) = self.0.module().type_of(source).element() else {
                return Err("a memref cannot be printed".into());
            };
            let to = match from {
                Scalar::Index | Scalar::I1 | Scalar::Signed(1) | Scalar::Unsigned(_) => {
                    Scalar::Index
                }
                _ if from.is_float() => Scalar::F64,
                _ => Scalar::I64,
            };
            let lanes = self.widen(self.0.lanes(source), [from, to], to == Scalar::I64)?;
            let mut shape = self.shape(source);
            if shape.is_empty() && self.0.module().type_of(source).lanes().is_some() {
                shape.push(1);
            }
            self.print_rows(to, &shape, &lanes);
        }
        self.0.print_text(match op.punctuation() {
            Punctuation::NewLine => "\n",
            Punctuation::None => "",
            Punctuation::Comma => ", ",
            Punctuation::Open => "( ",
            Punctuation::Close => " )",
        });
        Ok(())
    }

    fn print_rows(&mut self, ty: Scalar, shape: &[usize], lanes: &[M::Lane]) {
        let Some((rows, inner)) = shape.split_first() else {
            return self.0.print_number(ty, lanes[0]);
        };
        for (position, row) in lanes.chunks(lanes.len() / rows).enumerate() {
            self.0.print_text(if position == 0 { "( " } else { ", " });
            self.print_rows(ty, inner, row);
        }
        self.0.print_text(" )");
    }
}
