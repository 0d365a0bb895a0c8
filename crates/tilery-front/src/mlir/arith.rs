//! The `arith` and `math` dialects on scalars.

use tilery_ir::ops::{
    ArithDialectOperation as Arith, ConstantOperation, DialectOperation, LibraryOperation,
    MathDialectOperation as Math, OpKind,
};
use tilery_ir::{
    AffineOperator, FloatPredicate, Form, IntPredicate, MathFunction, Operation, Type,
};
use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Function, Scalar, UnaryOp};

use super::{Number, Read, Reader};

const UNKNOWN: &str = "the optimiser does not have this operation";

impl Reader<'_, '_> {
    pub(super) fn constant(&mut self, op: ConstantOperation) -> Read<Number> {
        let (result, dtype) = (op.results()[0], self.dtype(op.results()[0])?);
        let value = Scalar::from_bits(dtype, op.value().0[0]);
        Ok(match self.source.module.type_of(result) {
            Type::INDEX => self.integer(value.to_i64()),
            _ => Number::Computed(self.add(Expr::Constant(value), dtype)),
        })
    }

    pub(super) fn arithmetic(&mut self, operation: &Operation) -> Read<Number> {
        let (&[result], kind) = (operation.results(), operation.kind()) else {
            return Err(UNKNOWN.into());
        };
        let (to, mut numbers) = (self.dtype(result)?, Vec::new());
        for operand in operation.operands() {
            numbers.push(self.dtype(operand).map(|_| self.numbers[&operand].clone())?);
        }
        if let ([a, b], Type::INDEX) = (&numbers[..], self.source.module.type_of(result)) {
            match kind {
                OpKind::AddI => return Ok(self.combine(AffineOperator::Add, a.clone(), b.clone())),
                OpKind::MulI => return Ok(self.combine(AffineOperator::Mul, a.clone(), b.clone())),
                OpKind::SubI => return Ok(self.subtract(a.clone(), b.clone())),
                _ => {}
            }
        }
        let operands: Vec<_> = numbers.into_iter().map(|number| self.computed(number)).collect();
        Ok(Number::Computed(match (operation.typed(), &operands[..]) {
            (DialectOperation::Arith(Arith::CmpF(op)), &[a, b]) => {
                self.compare_floats(op.predicate(), a, b)
            }
            (DialectOperation::Arith(Arith::CmpI(op)), &[a, b]) => {
                self.compare_integers(op.predicate(), a, b)
            }
            (DialectOperation::Arith(Arith::Select(_)), &[test, a, b]) => {
                self.add(Expr::Select([test, a, b]), to)
            }
            (DialectOperation::Math(Math::Library(op)), _) => self.library(op, &operands),
            (_, &[x]) if kind.form() == Form::Cast => self.convert(kind, x, to)?,
            (_, &[x]) if to != DType::Bool => self.of_one(kind, x)?,
            (_, &[a, b])
                if to != DType::Bool
                    || matches!(kind, OpKind::AndI | OpKind::OrI | OpKind::XOrI) =>
            {
                self.of_two(kind, a, b)?
            }
            _ => return Err(UNKNOWN.into()),
        }))
    }

    fn type_of(&self, expr: ExprId) -> DType {
        self.nest.program.exprs.dtype(expr)
    }

    pub(super) fn unary(&mut self, op: UnaryOp, x: ExprId) -> ExprId {
        self.add(Expr::Unary(op, x), self.type_of(x))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.add(Expr::Binary(op, [a, b]), self.type_of(a))
    }

    fn compare(&mut self, comparison: Comparison, a: ExprId, b: ExprId) -> ExprId {
        self.add(Expr::Compare(comparison, [a, b]), DType::Bool)
    }

    fn cast(&mut self, x: ExprId, to: DType) -> ExprId {
        if self.type_of(x) == to { x } else { self.add(Expr::Cast(x), to) }
    }

    fn unsigned(&mut self, x: ExprId) -> ExprId {
        self.cast(x, as_unsigned(self.type_of(x)))
    }

    /// A true `i1` is -1.
    fn signed(&mut self, x: ExprId) -> ExprId {
        if self.type_of(x) != DType::Bool {
            return x;
        }
        let one = self.cast(x, DType::I8);
        self.unary(UnaryOp::Negate, one)
    }

    fn of_one(&mut self, kind: OpKind, x: ExprId) -> Read<ExprId> {
        Ok(match kind {
            OpKind::NegF => self.unary(UnaryOp::Negate, x),
            OpKind::AbsF | OpKind::AbsI => self.unary(UnaryOp::Abs, x),
            OpKind::Sqrt => self.unary(UnaryOp::Sqrt, x),
            OpKind::Rsqrt => {
                let (dtype, root) = (self.type_of(x), self.unary(UnaryOp::Sqrt, x));
                let one = self.add(Expr::Constant(Scalar::from(1.0).cast(dtype)), dtype);
                self.binary(BinaryOp::Divide, one, root)
            }
            _ => return Err(UNKNOWN.into()),
        })
    }

    fn of_two(&mut self, kind: OpKind, a: ExprId, b: ExprId) -> Read<ExprId> {
        use OpKind::*;
        let op = match kind {
            AddF | AddI => BinaryOp::Add,
            SubF | SubI => BinaryOp::Subtract,
            MulF | MulI => BinaryOp::Multiply,
            DivF => BinaryOp::Divide,
            RemF | RemSI | RemUI => BinaryOp::Fmod,
            FloorDivSI | DivSI | DivUI => BinaryOp::FloorDivide,
            MinimumF | MinNumF | MinSI | MinUI => BinaryOp::Minimum,
            MaximumF | MaxNumF | MaxSI | MaxUI => BinaryOp::Maximum,
            AndI => BinaryOp::And,
            OrI => BinaryOp::Or,
            XOrI => BinaryOp::Xor,
            ShLI => BinaryOp::ShiftLeft,
            ShRSI | ShRUI => BinaryOp::ShiftRight,
            _ => return Err(UNKNOWN.into()),
        };
        let dtype = self.type_of(a);
        let [a, b] = match kind {
            RemUI | DivUI | MinUI | MaxUI | ShRUI => [a, b].map(|it| self.unsigned(it)),
            MinNumF | MaxNumF => [[a, b], [b, a]].map(|[own, other]| {
                let is_number = self.compare(Comparison::Equal, own, own);
                self.add(Expr::Select([is_number, own, other]), dtype)
            }),
            DivSI => {
                let rest = self.binary(BinaryOp::Fmod, a, b);
                [self.binary(BinaryOp::Subtract, a, rest), b]
            }
            _ => [a, b],
        };
        let result = self.binary(op, a, b);
        Ok(self.cast(result, dtype))
    }

    fn convert(&mut self, kind: OpKind, x: ExprId, to: DType) -> Read<ExprId> {
        let x = match kind {
            _ if to == DType::Bool || kind == OpKind::Bitcast => return Err(UNKNOWN.into()),
            OpKind::UIToFP | OpKind::ExtUI | OpKind::IndexCastUI => self.unsigned(x),
            OpKind::FPToUI => self.cast(x, as_unsigned(to)),
            _ => self.signed(x),
        };
        Ok(self.cast(x, to))
    }

    fn compare_integers(&mut self, predicate: IntPredicate, a: ExprId, b: ExprId) -> ExprId {
        use IntPredicate::*;
        let comparison = match predicate {
            Eq => Comparison::Equal,
            Ne => Comparison::NotEqual,
            Slt | Ult => Comparison::Less,
            Sle | Ule => Comparison::LessEqual,
            Sgt | Ugt => Comparison::Greater,
            Sge | Uge => Comparison::GreaterEqual,
        };
        let is_unsigned = matches!(predicate, Ult | Ule | Ugt | Uge);
        let [a, b] = [a, b].map(|it| if is_unsigned { self.unsigned(it) } else { self.signed(it) });
        self.compare(comparison, a, b)
    }

    /// Each unordered predicate denies an ordered one.
    fn compare_floats(&mut self, predicate: FloatPredicate, a: ExprId, b: ExprId) -> ExprId {
        use FloatPredicate::*;
        let ordered = match predicate {
            False | True => self.add(Expr::Constant(false.into()), DType::Bool),
            Oeq | Une => self.compare(Comparison::Equal, a, b),
            Ogt | Ule => self.compare(Comparison::Greater, a, b),
            Oge | Ult => self.compare(Comparison::GreaterEqual, a, b),
            Olt | Uge => self.compare(Comparison::Less, a, b),
            Ole | Ugt => self.compare(Comparison::LessEqual, a, b),
            One | Ueq | Ord | Uno => {
                let other = if matches!(predicate, One | Ueq) {
                    Comparison::Greater
                } else {
                    Comparison::GreaterEqual
                };
                let [below, above] = [Comparison::Less, other].map(|it| self.compare(it, a, b));
                self.binary(BinaryOp::Or, below, above)
            }
        };
        let is_denied = matches!(predicate, True | Une | Ule | Ult | Uge | Ugt | Ueq | Uno);
        if is_denied { self.unary(UnaryOp::Not, ordered) } else { ordered }
    }

    fn library(&mut self, op: LibraryOperation, of: &[ExprId]) -> ExprId {
        let pick = |exact, rough| if op.is_approximate() { rough } else { exact };
        macro_rules! call {
            ($($name:ident)*) => { match op.function() {
                MathFunction::Floor => UnaryOp::Floor,
                MathFunction::Ceil => UnaryOp::Ceil,
                MathFunction::Trunc => UnaryOp::Trunc,
                MathFunction::RoundEven => UnaryOp::Rint,
                MathFunction::CopySign => return self.binary(BinaryOp::CopySign, of[0], of[1]),
                MathFunction::Pow => {
                    return self.binary(pick(BinaryOp::Power, BinaryOp::VectorPower), of[0], of[1]);
                }
                MathFunction::Atan2 => {
                    return self.binary(pick(BinaryOp::Atan2, BinaryOp::VectorAtan2), of[0], of[1]);
                }
                $(MathFunction::$name if op.is_approximate() => UnaryOp::Vector(Function::$name),
                MathFunction::$name => UnaryOp::Libm(Function::$name),)*
            } };
        }
        let function = call! {
            Exp Exp2 Expm1 Log Log2 Log10 Log1p Sin Cos Tan Asin Acos Atan
            Sinh Cosh Tanh Asinh Acosh Atanh Cbrt Erf Erfc
        };
        self.unary(function, of[0])
    }
}

fn as_unsigned(dtype: DType) -> DType {
    DType::from_kind('u', dtype.bytes()).unwrap_or(dtype)
}
