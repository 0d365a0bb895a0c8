//! Number types that the core lacks: integers of odd widths, and 16-bit floats.
//!
//! Such a number is held as its bits, zero-extended to the integer that it takes up in memory. An
//! operation widens it to 64 bits, and narrows the result.

use super::Lowerer;
use crate::lanes::Lanewise;
use crate::ops::OpKind;
use crate::{FloatPredicate, Form, IntPredicate, Scalar, Value};

const FRACTION_OF_DOUBLE: i64 = 52;
const EXPONENT_OF_DOUBLE: i64 = 0x7ff << FRACTION_OF_DOUBLE;
const SIGN_OF_HALF: i64 = 0x8000;

pub(super) fn is_native(ty: Scalar) -> bool {
    held(ty) == ty
}

/// The core type that holds `ty`.
pub(super) fn held(ty: Scalar) -> Scalar {
    match ty {
        Scalar::F16 | Scalar::BF16 | Scalar::Int(_) | Scalar::Signed(_) | Scalar::Unsigned(_) => {
            Scalar::integer(8 * ty.bytes() as u8)
        }
        _ => ty,
    }
}

/// The bits of a 16-bit float's fraction, the bias of its exponent, and its infinity.
fn format_of(ty: Scalar) -> (i64, i32, i64) {
    if ty == Scalar::F16 { (10, 15, 0x7c00) } else { (7, 127, 0x7f80) }
}

impl Lowerer<'_> {
    pub(super) fn through_wider(
        &mut self,
        op: Lanewise,
        [from, to]: [Scalar; 2],
        of: &[Value],
    ) -> Value {
        use OpKind::*;
        let kind = if let Lanewise::Plain(kind) = op { kind } else { CmpI };
        match kind {
            Select => return self.native(op, held(to), of),
            Bitcast if held(from) == held(to) => return of[0],
            Bitcast if from.is_float() || to.is_float() => return self.native(op, held(to), of),
            _ => {}
        }
        let is_signed = matches!(
            kind,
            CmpI | DivSI
                | RemSI
                | FloorDivSI
                | CeilDivSI
                | ShRSI
                | MinSI
                | MaxSI
                | AbsI
                | SIToFP
                | ExtSI
                | IndexCast
        );
        let wide: Vec<_> = of.iter().map(|&operand| self.widen(operand, from, is_signed)).collect();
        let result = match (to.is_float(), from.is_float()) {
            (true, true) | (false, false) if kind.form() == Form::Cast => wide[0],
            (true, false) if is_native(to) => return self.native(op, to, &wide),
            _ => self.native(op, if to.is_float() { Scalar::F64 } else { Scalar::I64 }, &wide),
        };
        if matches!(op, Lanewise::CmpI(_) | Lanewise::CmpF(_)) {
            result
        } else {
            self.narrow(result, to)
        }
    }

    /// To an `i64` or an `f64`.
    pub(super) fn widen(&mut self, value: Value, ty: Scalar, is_signed: bool) -> Value {
        let word = match ty {
            Scalar::F32 | Scalar::F64 => return self.b.extf(value, Scalar::F64),
            Scalar::Index => return self.b.index_cast(value, Scalar::I64),
            _ => self.b.extui(value, Scalar::I64),
        };
        if ty.is_float() {
            self.half_to_double(word, ty)
        } else if is_signed {
            let high = self.with(OpKind::ShLI, word, (64 - ty.bits()).into());
            self.with(OpKind::ShRSI, high, (64 - ty.bits()).into())
        } else {
            word
        }
    }

    /// The inverse of [`Self::widen`].
    pub(super) fn narrow(&mut self, wide: Value, ty: Scalar) -> Value {
        let word = match ty {
            Scalar::F32 | Scalar::F64 => return self.b.truncf(wide, ty),
            Scalar::Index => return self.b.index_cast(wide, ty),
            Scalar::F16 | Scalar::BF16 => self.double_to_half(wide, ty),
            _ => self.with(OpKind::AndI, wide, ty.truncate(-1) as i64),
        };
        self.b.trunci(word, held(ty))
    }

    fn with(&mut self, kind: OpKind, word: Value, constant: i64) -> Value {
        let constant = self.b.int(self.b.type_of(word), constant);
        self.native(kind.into(), Scalar::I64, &[word, constant])
    }

    fn scaled(&mut self, double: Value, exponent: i32) -> Value {
        let factor = self.b.float(self.b.type_of(double), 2_f64.powi(exponent));
        self.b.mulf(double, factor)
    }

    fn bits_as(&mut self, to: Scalar, value: Value) -> Value {
        self.native(OpKind::Bitcast.into(), to, &[value])
    }

    /// Lines the fields up with a double's, and multiplies to mend the exponent's bias.
    fn half_to_double(&mut self, word: Value, ty: Scalar) -> Value {
        let ((fraction, bias, infinity), words) = (format_of(ty), self.b.type_of(word));
        let magnitude = self.with(OpKind::AndI, word, SIGN_OF_HALF - 1);
        let aligned = self.with(OpKind::ShLI, magnitude, FRACTION_OF_DOUBLE - fraction);
        let tiny = self.bits_as(Scalar::F64, aligned);
        let finite = self.scaled(tiny, 1023 - bias);
        let (finite, limit) = (self.bits_as(Scalar::I64, finite), self.b.int(words, infinity));
        let is_finite = self.b.cmpi(IntPredicate::Slt, magnitude, limit);
        let special = self.with(OpKind::OrI, aligned, EXPONENT_OF_DOUBLE);
        let sign = self.with(OpKind::AndI, word, SIGN_OF_HALF);
        let sign = self.with(OpKind::ShLI, sign, 48);
        let bits = self.b.select(is_finite, finite, special);
        let bits = self.b.ori(bits, sign);
        self.bits_as(Scalar::F64, bits)
    }

    /// Rounds by adding and subtracting a number whose last place is that of the result.
    fn double_to_half(&mut self, double: Value, ty: Scalar) -> Value {
        let ((fraction, bias, infinity), doubles) = (format_of(ty), self.b.type_of(double));
        let [least, most] = [1 - bias, bias + 1].map(|it| self.b.float(doubles, 2_f64.powi(it)));
        let magnitude = self.b.absf(double);
        let magnitude = self.b.minimumf(magnitude, most);
        let normal = self.b.maximumf(magnitude, least);
        let power = self.bits_as(Scalar::I64, normal);
        let power = self.with(OpKind::AndI, power, EXPONENT_OF_DOUBLE);
        let power = self.bits_as(Scalar::F64, power);
        let large = self.scaled(power, (FRACTION_OF_DOUBLE - fraction) as i32);
        let sum = self.b.addf(magnitude, large);
        let rounded = self.b.subf(sum, large);
        let tiny = self.scaled(rounded, bias - 1023);
        let aligned = self.bits_as(Scalar::I64, tiny);
        let number = self.with(OpKind::ShRUI, aligned, FRACTION_OF_DOUBLE - fraction);
        let nan = self.b.int(self.b.type_of(number), infinity | 1 << (fraction - 1));
        let is_nan = self.b.cmpf(FloatPredicate::Uno, double, double);
        let bits = self.b.select(is_nan, nan, number);
        let sign = self.bits_as(Scalar::I64, double);
        let sign = self.with(OpKind::ShRUI, sign, 48);
        let sign = self.with(OpKind::AndI, sign, SIGN_OF_HALF);
        self.b.ori(bits, sign)
    }
}
