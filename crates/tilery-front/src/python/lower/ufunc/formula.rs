//! Expressions written with Rust's operators, for functions that take more than one operation.

use std::cell::RefCell;
use std::ops;

use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Function, Scalar, UnaryOp};

use crate::python::Tracer;

/// Where a formula's `exp` and its kin come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routines {
    /// For numbers, which guards and kernels must compute alike.
    Libm,
    /// For the cells of arrays.
    Vector,
}

trait Table {
    fn add(&self, expr: Expr, dtype: DType) -> ExprId;
}

impl Table for RefCell<&mut Tracer<'_>> {
    fn add(&self, expr: Expr, dtype: DType) -> ExprId {
        self.borrow_mut().add(expr, dtype)
    }
}

/// A value in a formula.
#[derive(Clone, Copy)]
pub struct X<'t> {
    table: &'t dyn Table,
    id: ExprId,
    pub dtype: DType,
    pub routines: Routines,
}

/// Another value, or a constant that takes the type of the one that it meets.
pub trait Operand<'t> {
    fn beside(self, other: X<'t>) -> X<'t>;
}

impl<'t> Operand<'t> for X<'t> {
    fn beside(self, _: X<'t>) -> X<'t> {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn beside(self, other: X<'t>) -> X<'t> {
        other.constant(self)
    }
}

impl Tracer<'_> {
    /// A formula on numbers.
    pub(in crate::python) fn formula<const N: usize>(
        &mut self,
        operands: [ExprId; N],
        write: impl for<'t> FnOnce([X<'t>; N]) -> X<'t>,
    ) -> ExprId {
        self.formula_with(Routines::Libm, operands, write)
    }

    pub(super) fn formula_with<const N: usize>(
        &mut self,
        routines: Routines,
        operands: [ExprId; N],
        write: impl for<'t> FnOnce([X<'t>; N]) -> X<'t>,
    ) -> ExprId {
        let typed = operands.map(|id| (id, self.draft.program.exprs.dtype(id)));
        let table = RefCell::new(self);
        write(typed.map(|(id, dtype)| X { table: &table, id, dtype, routines })).id
    }
}

macro_rules! methods {
    ($through:ident: $($name:ident $op:expr),*) => {$(
        pub fn $name(self) -> Self {
            self.$through($op)
        }
    )*};
    ($through:ident with an operand: $($name:ident $op:expr),*) => {$(
        pub fn $name(self, other: impl Operand<'t>) -> Self {
            self.$through($op, other)
        }
    )*};
}

impl<'t> X<'t> {
    fn make(self, expr: Expr, dtype: DType) -> Self {
        Self { id: self.table.add(expr, dtype), dtype, ..self }
    }

    /// A constant of its type.
    pub fn constant(self, value: impl Into<Scalar>) -> Self {
        self.make(Expr::Constant(value.into().cast(self.dtype)), self.dtype)
    }

    pub fn cast(self, dtype: DType) -> Self {
        if dtype == self.dtype { self } else { self.make(Expr::Cast(self.id), dtype) }
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let is_part = matches!(op, UnaryOp::Real | UnaryOp::Imag);
        self.make(Expr::Unary(op, self.id), if is_part { self.dtype.part() } else { self.dtype })
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'t>) -> Self {
        let op = match (op, self.routines) {
            (BinaryOp::Power, Routines::Vector) => BinaryOp::VectorPower,
            (BinaryOp::Atan2, Routines::Vector) => BinaryOp::VectorAtan2,
            _ => op,
        };
        let dtype =
            if op == BinaryOp::Complex { self.dtype.promote(DType::C64) } else { self.dtype };
        self.make(Expr::Binary(op, [self.id, other.beside(self).id]), dtype)
    }

    pub fn compare(self, op: Comparison, other: impl Operand<'t>) -> Self {
        self.make(Expr::Compare(op, [self.id, other.beside(self).id]), DType::Bool)
    }

    pub fn call(self, function: Function) -> Self {
        self.unary(match self.routines {
            Routines::Libm => UnaryOp::Libm(function),
            Routines::Vector => UnaryOp::Vector(function),
        })
    }

    /// Itself, but `other` where `condition` holds.
    pub fn unless(self, condition: Self, other: impl Operand<'t>) -> Self {
        self.make(Expr::Select([condition.id, other.beside(self).id, self.id]), self.dtype)
    }

    methods!(unary: abs UnaryOp::Abs, sqrt UnaryOp::Sqrt, floor UnaryOp::Floor);
    methods!(unary: re UnaryOp::Real, im UnaryOp::Imag);
    methods!(binary with an operand: min BinaryOp::Minimum, max BinaryOp::Maximum);
    methods!(binary with an operand: copysign BinaryOp::CopySign, with_imag BinaryOp::Complex);
    methods!(compare with an operand: eq Comparison::Equal, ne Comparison::NotEqual);
    methods!(compare with an operand: lt Comparison::Less, le Comparison::LessEqual);
    methods!(compare with an operand: gt Comparison::Greater, ge Comparison::GreaterEqual);

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.in_any_part(|part| part.abs().eq(f64::INFINITY))
    }

    pub fn is_finite(self) -> Self {
        let is_finite = |part: Self| part.abs().lt(f64::INFINITY);
        if self.dtype.is_complex() {
            is_finite(self.re()) & is_finite(self.im())
        } else {
            is_finite(self)
        }
    }

    fn in_any_part(self, holds: impl Fn(Self) -> Self) -> Self {
        if self.dtype.is_complex() { holds(self.re()) | holds(self.im()) } else { holds(self) }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'t, R: Operand<'t>> ops::$trait<R> for X<'t> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Fmod,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor
}

impl ops::Neg for X<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Negate)
    }
}

impl ops::Not for X<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}
