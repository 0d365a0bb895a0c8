//! The `arith`, `math` and `affine` dialects.

use tilery_ir::ops::{
    AffineDialectOperation as Affine, ArithDialectOperation as Arith, ConstantOperation,
    MathDialectOperation as Math, SelectOperation,
};
use tilery_ir::{AffineExpr, AffineKind, AffineOperator, Operation, Type, Value};

use super::Writer;
use super::shape::Shape;
use super::support::Predicate;
use super::text::integer;
use super::values::{Binding, Term};

impl Writer<'_> {
    pub fn arith(&mut self, typed: Arith, op: &Operation) {
        match typed {
            Arith::Constant(op) => return self.constant(op),
            Arith::Select(op) if self.module.type_of(op.condition()) == Type::I1 => {
                return self.select_whole(op);
            }
            Arith::AddI(add) if self.bind_offset(op.results()[0], add.lhs(), add.rhs()) => return,
            _ => {}
        }
        let (from, [a, b, c]) = self.lanewise_operands(op);
        let (to, support) = (self.shape(op.results()[0]), &mut self.support);
        let infix = |operator| format!("({a} {operator} {b})");
        let expression = match typed {
            Arith::Constant(_) => unreachable!("constants are bound above"),
            Arith::AddF(_) => infix("+"),
            Arith::SubF(_) => infix("-"),
            Arith::MulF(_) => infix("*"),
            Arith::DivF(_) => infix("/"),
            Arith::RemF(_) => support.libm_exactly("fmod", to, &[&a, &b]),
            Arith::NegF(_) => format!("(-{a})"),
            Arith::MinimumF(_) => support.minimum_float(to, &a, &b),
            Arith::MaximumF(_) => support.maximum_float(to, &a, &b),
            Arith::AddI(_) => support.add(to, &a, &b),
            Arith::SubI(_) => support.subtract(to, &a, &b),
            Arith::MulI(_) => support.multiply(to, &a, &b),
            Arith::DivSI(_) => support.divide(to, &a, &b),
            Arith::RemSI(_) => support.remainder(to, &a, &b),
            Arith::FloorDivSI(_) => support.floor_divide(to, &a, &b),
            Arith::MinSI(_) => support.minimum(to, &a, &b),
            Arith::MaxSI(_) => support.maximum(to, &a, &b),
            Arith::DivUI(_) => support.divide_unsigned(to, &a, &b),
            Arith::RemUI(_) => support.remainder_unsigned(to, &a, &b),
            Arith::MinUI(_) => support.minimum_unsigned(to, &a, &b),
            Arith::MaxUI(_) => support.maximum_unsigned(to, &a, &b),
            Arith::ShLI(_) => support.shift_unsigned("<<", to, &a, &b),
            Arith::ShRUI(_) => support.shift_unsigned(">>", to, &a, &b),
            Arith::ShRSI(_) if to.is_mask() => a.clone(),
            Arith::ShRSI(_) => format!("({} >> {b})", support.cast(to, &a)),
            Arith::AndI(_) => infix("&"),
            Arith::OrI(_) => infix("|"),
            Arith::XOrI(_) => infix("^"),
            Arith::CmpF(op) => support.compare(Predicate::Float(op.predicate()), from, &a, &b),
            Arith::CmpI(op) => support.compare(Predicate::Integer(op.predicate()), from, &a, &b),
            Arith::Select(_) => support.select(to, &a, &b, &c),
            Arith::Bitcast(_) => support.bitcast(from, to, &a),
            Arith::FPToSI(_) => support.float_to_integer(from, to, &a),
            Arith::UIToFP(_) | Arith::ExtUI(_) => support.convert_unsigned(from, to, &a),
            Arith::IndexCast(_)
            | Arith::SIToFP(_)
            | Arith::ExtF(_)
            | Arith::TruncF(_)
            | Arith::ExtSI(_)
            | Arith::TruncI(_) => support.convert_signed(from, to, &a),
            _ => unreachable!("lowering leaves only core operations"),
        };
        self.define(op.results()[0], &expression);
    }

    pub fn math(&mut self, typed: Math, op: &Operation) {
        let (shape, [a, b, c]) = self.lanewise_operands(op);
        let expression = match typed {
            Math::Sqrt(_) => self.support.sqrt(shape, &a),
            Math::AbsF(_) => self.support.abs_float(shape, &a),
            Math::AbsI(_) => self.support.abs(shape, &a),
            Math::MathFma(_) => self.support.fma(shape, [&a, &b, &c]),
            Math::Library(call) => {
                let operands = &[&*a, &b][..call.arguments().len()];
                self.support.math(call.function(), shape, operands, call.is_approximate())
            }
            _ => unreachable!("lowering leaves only core operations"),
        };
        self.define(op.results()[0], &expression);
    }

    pub fn affine(&mut self, typed: Affine, op: &Operation) {
        let (map, arguments) = typed.map_and_arguments().expect("it is a core operation");
        let operands = arguments.split_at(map.dims());
        let results: Vec<_> =
            map.results().iter().map(|&result| self.affine_expression(result, operands)).collect();
        let expression = results.into_iter().reduce(|a, b| match typed {
            Affine::AffineMax(_) => self.support.maximum(Shape::INDEX, &a, &b),
            _ => self.support.minimum(Shape::INDEX, &a, &b),
        });
        self.define(op.results()[0], &expression.expect("the verifier found a result"));
    }

    /// The type of the first operand, and the text of each. Missing ones are empty.
    pub fn lanewise_operands(&mut self, op: &Operation) -> (Shape, [String; 3]) {
        let operands: Vec<_> = op.operands().collect();
        let text = |position| operands.get(position).map(|&v| self.text(v)).unwrap_or_default();
        let texts = std::array::from_fn(text);
        (self.shape(operands[0]), texts)
    }

    fn constant(&mut self, op: ConstantOperation) {
        let (result, lanes) = (op.results()[0], &op.value().0);
        let binding = match self.module.type_of(result) {
            Type::INDEX => Binding::Index(Term::constant(lanes[0] as i64)),
            _ => Binding::Expression(self.support.literal(self.shape(result), lanes)),
        };
        self.bindings.insert(result, binding);
    }

    /// Binds `sum` without computing it, if it is an index plus a constant small enough to be an
    /// address's displacement.
    fn bind_offset(&mut self, sum: Value, lhs: Value, rhs: Value) -> bool {
        if self.module.type_of(sum) != Type::INDEX {
            return false;
        }
        let base = self.term(lhs);
        let constant = self.term(rhs).as_constant().and_then(|c| c.checked_add(base.constant));
        let Some(constant) = constant.filter(|&c| i32::try_from(c).is_ok()) else { return false };
        self.bindings.insert(sum, Binding::Index(Term { constant, ..base }));
        true
    }

    /// A scalar condition chooses between values of any type.
    fn select_whole(&mut self, op: SelectOperation) {
        let condition = self.text(op.condition());
        let (yes, no) = (self.fields(&[op.true_value()]), self.fields(&[op.false_value()]));
        for (variable, (yes, no)) in
            self.bind_variables(op.results()).into_iter().zip(yes.iter().zip(no))
        {
            self.declare(variable, &format!("{condition} ? {yes} : {no}"));
        }
    }

    /// `operands` are the dimensions and the symbols.
    fn affine_expression(&mut self, expr: AffineExpr, operands: (&[Value], &[Value])) -> String {
        let (operator, lhs, rhs) = match expr.kind() {
            AffineKind::Constant(value) => return integer(value),
            AffineKind::Dim(position) => return self.text(operands.0[position]),
            AffineKind::Symbol(position) => return self.text(operands.1[position]),
            AffineKind::Binary(operator, lhs, rhs) => (operator, lhs, rhs),
        };
        let [a, b] = [lhs, rhs].map(|operand| self.affine_expression(operand, operands));
        match operator {
            AffineOperator::Add => self.support.add(Shape::INDEX, &a, &b),
            AffineOperator::Mul => self.support.multiply(Shape::INDEX, &a, &b),
            AffineOperator::Mod => self.support.modulo(&a, &b),
            AffineOperator::FloorDiv => self.support.floor_divide(Shape::INDEX, &a, &b),
            AffineOperator::CeilDiv => self.support.ceil_divide(&a, &b),
        }
    }
}
