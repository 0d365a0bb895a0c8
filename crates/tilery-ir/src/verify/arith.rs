//! Rules of the `arith` and `math` dialects.

use super::Check;
use crate::ops::{
    ArithDialectOperation as Arith, ConstantOperation, MathDialectOperation as Math, OpKind,
};
use crate::{Form, Module, Operation, Scalar, Type, Value};

impl Module {
    pub(super) fn arith(&self, typed: Arith, op: &Operation) -> Check {
        match typed {
            Arith::Constant(op) => self.constant(op),
            Arith::CmpF(_) => self.lanewise(op, Form::Float),
            Arith::CmpI(_) => self.lanewise(op, Form::Integer),
            Arith::Select(op) => {
                let ty = self.type_of(op.true_value());
                self.expect("the second choice", op.false_value(), ty)?;
                match self.type_of(op.condition()) {
                    Type::I1 => Ok(()),
                    _ => self.expect("the condition", op.condition(), ty.with_element(Scalar::I1)),
                }
            }
            _ if op.kind.form() == Form::Cast => self.cast(op),
            _ => self.lanewise(op, op.kind.form()),
        }
    }

    pub(super) fn math(&self, typed: Math, op: &Operation) -> Check {
        if let Math::Library(call) = typed {
            let arity = call.function().arity();
            require!(call.arguments().len() == arity, "takes {arity} operands");
        }
        self.lanewise(op, op.kind.form())
    }

    pub(super) fn lanewise(&self, op: &Operation, form: Form) -> Check {
        let first = op.operands().next().expect("a lanewise operation has an operand");
        let (ty, element) = (self.type_of(first), self.element(first)?);
        match form {
            Form::Float => require!(element.is_float(), "takes floats, not {}", self.text(ty)),
            _ => require!(element.is_signless(), "takes signless integers, not {}", self.text(ty)),
        }
        op.operands().try_for_each(|operand| self.expect("each operand", operand, ty))
    }

    fn constant(&self, op: ConstantOperation) -> Check {
        let (element, ty) = (self.element(op.results[0])?, self.type_of(op.results[0]));
        let has_sign = matches!(ty, Type::Scalar(Scalar::Signed(_) | Scalar::Unsigned(_)));
        require!(!has_sign, "gives signless integers, not {element}");
        require!(
            op.value().fits(element, ty.lanes().unwrap_or(1)),
            "has a value that does not fit {}",
            self.text(ty)
        );
        Ok(())
    }

    fn cast(&self, op: &Operation) -> Check {
        let (source, result) = (op.field(0), op.results[0]);
        let (from, to) = (self.element(source)?, self.element(result)?);
        require!(converts(op.kind(), from, to), "cannot convert {from} to {to}");
        self.expect("its result", result, self.type_of(source).with_element(to))
    }

    pub(super) fn element(&self, value: Value) -> Check<Scalar> {
        self.type_of(value)
            .element()
            .ok_or_else(|| "takes scalars and vectors, not memrefs".to_owned())
    }
}

impl crate::Literal {
    /// Whether it can be `count` elements of this type.
    pub(super) fn fits(&self, element: Scalar, count: usize) -> bool {
        self.0.iter().all(|&bits| element.truncate(bits as i64) == bits)
            && (self.0.len() == 1 || self.0.len() == count)
    }
}

fn converts(kind: OpKind, from: Scalar, to: Scalar) -> bool {
    let is_sized_int = |scalar: Scalar| scalar.is_signless() && scalar != Scalar::Index;
    let (from_int, to_int) = (is_sized_int(from), is_sized_int(to));
    let (are_ints, are_floats) = (from_int && to_int, from.is_float() && to.is_float());
    match kind {
        OpKind::IndexCast | OpKind::IndexCastUI => {
            (from_int && to == Scalar::Index) || (from == Scalar::Index && to_int)
        }
        OpKind::SIToFP | OpKind::UIToFP => from_int && to.is_float(),
        OpKind::FPToSI | OpKind::FPToUI => from.is_float() && to_int,
        OpKind::ExtF => are_floats && from.bits() < to.bits(),
        OpKind::TruncF => are_floats && from.bits() > to.bits(),
        OpKind::ExtSI | OpKind::ExtUI => are_ints && from.bits() < to.bits(),
        OpKind::TruncI => are_ints && from.bits() > to.bits(),
        _ => (from_int || from.is_float()) && (to_int || to.is_float()) && from.bits() == to.bits(),
    }
}
