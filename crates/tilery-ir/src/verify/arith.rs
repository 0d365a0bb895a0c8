//! Rules of the `arith`, `math` and `affine` dialects. Each gives the result's type.

use super::{Check, Verifier};
use crate::ops::{
    AffineDialectOperation, ArithDialectOperation as Arith, ConstantOperation,
    MathDialectOperation as Math, OpKind,
};
use crate::{Form, Operation, Scalar, Type, Value};

impl Verifier<'_> {
    pub(super) fn arith(&self, typed: Arith, op: &Operation) -> Check<Type> {
        match typed {
            Arith::Constant(op) => self.constant(op),
            Arith::CmpF(_) => Ok(self.common_type(op, Form::Float)?.with_element(Scalar::I1)),
            Arith::CmpI(_) => Ok(self.common_type(op, Form::Integer)?.with_element(Scalar::I1)),
            Arith::Select(op) => {
                let ty = self.ty(op.true_value());
                self.expect("the second choice", op.false_value(), ty)?;
                if self.ty(op.condition()) != Type::I1 {
                    self.expect("the condition", op.condition(), ty.with_element(Scalar::I1))?;
                }
                Ok(ty)
            }
            _ => self.lanewise(op),
        }
    }

    pub(super) fn math(&self, typed: Math, op: &Operation) -> Check<Type> {
        if let Math::Library(call) = typed {
            let arity = call.function().arity();
            require!(call.arguments().len() == arity, "it takes {arity} operands");
        }
        self.lanewise(op)
    }

    pub(super) fn lanewise(&self, op: &Operation) -> Check<Type> {
        match op.kind().form() {
            Form::Cast => self.cast(op),
            form => self.common_type(op, form),
        }
    }

    fn common_type(&self, op: &Operation, form: Form) -> Check<Type> {
        let first = first_operand(op);
        let (ty, wants_float) = (self.ty(first), form == Form::Float);
        let class = if wants_float { "floats" } else { "integers" };
        let is_in_class = self.element(first)?.is_float() == wants_float;
        require!(is_in_class, "it takes {class}, not {}", self.text(ty));
        op.operands().try_for_each(|operand| self.expect("each operand", operand, ty))?;
        Ok(ty)
    }

    fn constant(&self, op: ConstantOperation) -> Check<Type> {
        let result = self.only_result(&op)?;
        let (element, ty, lanes) = (self.element(result)?, self.ty(result), &op.value().0);
        let fits = lanes.iter().all(|&bits| element.truncate(bits as i64) == bits)
            && (lanes.len() == 1 || Some(lanes.len()) == ty.lanes());
        require!(fits, "the value does not fit {}", self.text(ty));
        Ok(ty)
    }

    fn cast(&self, op: &Operation) -> Check<Type> {
        let source = first_operand(op);
        let (from, to) = (self.element(source)?, self.element(self.only_result(op)?)?);
        require!(converts(op.kind(), from, to), "it cannot convert {from} to {to}");
        Ok(self.ty(source).with_element(to))
    }

    pub(super) fn affine(&self, op: AffineDialectOperation) -> Check<Type> {
        let (map, arguments) = op.map_and_arguments().ok_or("it is not supported")?;
        self.expect_indices("arguments", arguments, map.dims() + map.symbols())?;
        let most = if let AffineDialectOperation::AffineApply(_) = op { 1 } else { usize::MAX };
        require!(
            (1..=most).contains(&map.results().len()),
            "{map} has the wrong number of results"
        );
        Ok(Type::INDEX)
    }

    fn element(&self, value: Value) -> Check<Scalar> {
        self.ty(value).element().ok_or_else(|| "it does not take memrefs".to_owned())
    }
}

fn first_operand(op: &Operation) -> Value {
    op.operands().next().expect("a lanewise operation declares an operand")
}

fn converts(kind: OpKind, from: Scalar, to: Scalar) -> bool {
    let is_sized_int = |scalar: Scalar| !scalar.is_float() && scalar != Scalar::Index;
    let (from_int, to_int) = (is_sized_int(from), is_sized_int(to));
    match kind {
        OpKind::IndexCast => (from_int && to == Scalar::Index) || (from == Scalar::Index && to_int),
        OpKind::SIToFP | OpKind::UIToFP => from_int && to.is_float(),
        OpKind::FPToSI => from.is_float() && to_int,
        OpKind::ExtF => (from, to) == (Scalar::F32, Scalar::F64),
        OpKind::TruncF => (from, to) == (Scalar::F64, Scalar::F32),
        OpKind::ExtSI | OpKind::ExtUI => from_int && to_int && from.bits() < to.bits(),
        OpKind::TruncI => from_int && to_int && from.bits() > to.bits(),
        _ => false,
    }
}
