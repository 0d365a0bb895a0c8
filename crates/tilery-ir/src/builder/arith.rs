//! The `arith`, `math` and `affine` dialects.

use super::Builder;
use crate::ops::OpKind;
use crate::{
    AffineKind, AffineMap, FastMath, FloatPredicate, IntPredicate, Literal, MathFunction, Scalar,
    Type, Value,
};

macro_rules! same_type {
    ($($method:ident $op:ident($first:ident $(, $rest:ident)*)),* $(,)?) => {$(
        pub fn $method(&mut self, $first: Value $(, $rest: Value)*) -> Value {
            let ty = self.type_of($first);
            let operation = operation!(self, $op { $first: $first $(, $rest: $rest)* }, &[ty]);
            self.pure(operation)
        }
    )*};
}

macro_rules! folded {
    ($($method:ident $kind:ident $op:ident),* $(,)?) => {$(
        pub fn $method(&mut self, lhs: Value, rhs: Value) -> Value {
            let (lhs, rhs) = self.canonical_order(OpKind::$kind, lhs, rhs);
            if let Some(simpler) = self.fold_integers(OpKind::$kind, lhs, rhs) {
                return simpler;
            }
            let operation = operation!(self, $op { lhs: lhs, rhs: rhs }, &[self.type_of(lhs)]);
            let result = self.pure(operation);
            if OpKind::$kind == OpKind::AddI {
                self.facts[result].sum = self.as_int(rhs).map(|constant| (lhs, constant));
            }
            result
        }
    )*};
}

macro_rules! casts {
    ($($method:ident $op:ident $($fold:path)?),* $(,)?) => {$(
        /// Converts a scalar, or each lane of a vector. A cast to the same type does nothing.
        pub fn $method(&mut self, operand: Value, to: Scalar) -> Value {
            let ty = self.type_of(operand).with_element(to);
            if ty == self.type_of(operand) {
                return operand;
            }
            $(if let Some(constant) = self.as_int(operand).filter(|_| !to.is_float()) {
                return self.int(ty, $fold(self.element_of(operand), constant));
            })?
            let operation = operation!(self, $op { operand: operand }, &[ty]);
            self.pure(operation)
        }
    )*};
}

macro_rules! affine {
    ($($method:ident $op:ident $pick:ident),*) => {$(
        /// `arguments` are the map's dimensions and then its symbols.
        pub fn $method(&mut self, map: AffineMap, arguments: &[Value]) -> Value {
            if let Some(argument) = projected_argument(map, arguments) {
                return argument;
            }
            if let Some(constant) = self.fold_map(map, arguments).and_then(|all| all.$pick()) {
                return self.index(constant);
            }
            let operation = operation!(self, $op { map: map, arguments: arguments }, &[Type::INDEX]);
            self.pure(operation)
        }
    )*};
}

impl Builder {
    pub fn index(&mut self, value: i64) -> Value {
        self.int(Type::INDEX, value)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.int(Type::I1, value.into())
    }

    /// An integer constant, wrapped to its type, in every lane if that is a vector.
    pub fn int(&mut self, ty: impl Into<Type>, value: i64) -> Value {
        let ty = ty.into();
        let element = ty.element().filter(|element| !element.is_float());
        self.constant(ty, &[element.expect("an integer type").truncate(value)])
    }

    /// A float constant, rounded to its type, in every lane if that is a vector.
    pub fn float(&mut self, ty: impl Into<Type>, value: f64) -> Value {
        let ty = ty.into();
        let element = ty.element().filter(|element| element.is_float());
        self.constant(ty, &[element.expect("a floating-point type").float_bits(value)])
    }

    pub fn zero(&mut self, ty: impl Into<Type>) -> Value {
        self.constant(ty, &[0])
    }

    /// A constant from the zero-extended bits of each lane, or of one that fills them all.
    pub fn constant(&mut self, ty: impl Into<Type>, lanes: &[u64]) -> Value {
        let ty = ty.into();
        let is_splat = ty.lanes() == Some(lanes.len()) && lanes.iter().all(|&b| b == lanes[0]);
        let value =
            Literal(lanes.iter().copied().take(if is_splat { 1 } else { usize::MAX }).collect());
        let operation = operation!(self, ConstantOperation { value: value }, &[ty]);
        self.pure(operation)
    }

    same_type! {
        addf AddFOperation(lhs, rhs), subf SubFOperation(lhs, rhs),
        mulf MulFOperation(lhs, rhs), divf DivFOperation(lhs, rhs),
        minimumf MinimumFOperation(lhs, rhs), maximumf MaximumFOperation(lhs, rhs),
        remf RemFOperation(lhs, rhs), negf NegFOperation(operand), sqrt SqrtOperation(operand),
        absf AbsFOperation(operand), absi AbsIOperation(operand),
        divui DivUIOperation(lhs, rhs), remui RemUIOperation(lhs, rhs),
        minui MinUIOperation(lhs, rhs), maxui MaxUIOperation(lhs, rhs),
        shli ShLIOperation(lhs, rhs), shrsi ShRSIOperation(lhs, rhs),
        shrui ShRUIOperation(lhs, rhs),
    }

    /// A function of the C library's. An approximate one is within 4 ULP, and vectorised.
    pub fn math(&mut self, function: MathFunction, of: &[Value], is_approximate: bool) -> Value {
        let fastmath = if is_approximate { FastMath::AFN } else { FastMath::NONE };
        let operation = operation!(
            self,
            LibraryOperation { function: function, arguments: of, fastmath: fastmath },
            &[self.type_of(of[0])]
        );
        self.pure(operation)
    }

    /// `lhs * rhs + acc`, rounded once: `vector.fma` or `math.fma`.
    pub fn fma(&mut self, lhs: Value, rhs: Value, acc: Value) -> Value {
        let ty = self.type_of(lhs);
        let operation = match ty {
            Type::Vector(_) => {
                operation!(self, FmaOperation { lhs: lhs, rhs: rhs, acc: acc }, &[ty])
            }
            _ => operation!(self, MathFmaOperation { lhs: lhs, rhs: rhs, acc: acc }, &[ty]),
        };
        self.pure(operation)
    }

    folded! {
        addi AddI AddIOperation, subi SubI SubIOperation, muli MulI MulIOperation,
        divsi DivSI DivSIOperation, remsi RemSI RemSIOperation,
        floordivsi FloorDivSI FloorDivSIOperation,
        minsi MinSI MinSIOperation, maxsi MaxSI MaxSIOperation,
        andi AndI AndIOperation, ori OrI OrIOperation, xori XOrI XOrIOperation,
    }

    pub fn add_const(&mut self, value: Value, constant: i64) -> Value {
        let constant = self.int(self.type_of(value), constant);
        self.addi(value, constant)
    }

    pub fn mul_const(&mut self, value: Value, constant: i64) -> Value {
        let constant = self.int(self.type_of(value), constant);
        self.muli(value, constant)
    }

    /// Flips every bit; on `i1`, logical negation.
    pub fn not(&mut self, value: Value) -> Value {
        let ones = self.int(self.type_of(value), -1);
        self.xori(value, ones)
    }

    pub fn cmpf(&mut self, predicate: FloatPredicate, lhs: Value, rhs: Value) -> Value {
        let ty = self.type_of(lhs).with_element(Scalar::I1);
        let operation =
            operation!(self, CmpFOperation { predicate: predicate, lhs: lhs, rhs: rhs }, &[ty]);
        self.pure(operation)
    }

    pub fn cmpi(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        let ty = self.type_of(lhs).with_element(Scalar::I1);
        let known = if lhs == rhs { Some((0, 0)) } else { self.as_int(lhs).zip(self.as_int(rhs)) };
        if let Some((a, b)) = known {
            return self.int(ty, predicate.evaluate(a, b).into());
        }
        let operation =
            operation!(self, CmpIOperation { predicate: predicate, lhs: lhs, rhs: rhs }, &[ty]);
        self.pure(operation)
    }

    /// A scalar condition may also choose between whole vectors or memrefs.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.as_int(condition) {
            Some(0) => return if_false,
            Some(_) => return if_true,
            None if if_true == if_false => return if_true,
            None => {}
        }
        let operation = operation!(
            self,
            SelectOperation { condition: condition, true_value: if_true, false_value: if_false },
            &[self.type_of(if_true)]
        );
        self.pure(operation)
    }

    casts! {
        index_cast IndexCastOperation as_signed, extsi ExtSIOperation as_signed,
        extui ExtUIOperation as_unsigned, trunci TruncIOperation as_signed,
        sitofp SIToFPOperation, uitofp UIToFPOperation, fptosi FPToSIOperation,
        extf ExtFOperation, truncf TruncFOperation,
    }

    affine! {
        affine_apply AffineApplyOperation last,
        affine_min AffineMinOperation min,
        affine_max AffineMaxOperation max
    }

    fn fold_map(&self, map: AffineMap, arguments: &[Value]) -> Option<std::vec::IntoIter<i64>> {
        let constants: Option<Vec<_>> = arguments.iter().map(|&value| self.as_int(value)).collect();
        Some(map.evaluate(&constants?)?.into_iter())
    }
}

fn as_signed(_: Scalar, value: i64) -> i64 {
    value
}

fn as_unsigned(from: Scalar, value: i64) -> i64 {
    from.truncate(value) as i64
}

fn projected_argument(map: AffineMap, arguments: &[Value]) -> Option<Value> {
    let &[only] = map.results() else { return None };
    match only.kind() {
        AffineKind::Dim(position) => arguments.get(position).copied(),
        AffineKind::Symbol(position) => arguments.get(map.dims() + position).copied(),
        AffineKind::Constant(_) | AffineKind::Binary(..) => None,
    }
}
