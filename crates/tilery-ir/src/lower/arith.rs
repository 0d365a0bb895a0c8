//! Lanewise operations, piece by piece.

use super::Lowerer;
use super::narrow::is_native;
use super::values::{Lane, cut};
use crate::lanes::{Lanewise, Machine, scalar};
use crate::ops::OpKind;
use crate::{AffineMap, FloatPredicate, IntPredicate, MathFunction, Operation, Scalar, Value};

/// Lanes from all over are gathered in pieces of at most this many.
const GATHERED: usize = 8;

impl Lowerer<'_> {
    pub(super) fn lanewise(
        &mut self,
        op: Lanewise,
        types: [Scalar; 2],
        of: &[&[Lane]],
    ) -> Vec<Lane> {
        let mut lanes = Vec::new();
        while lanes.len() < of[0].len() {
            let rest = of.iter().map(|operand| &operand[lanes.len()..]);
            let length = rest.clone().filter_map(|rest| self.leading_piece(rest)).max();
            let length =
                length.or(cut((of[0].len() - lanes.len()).min(GATHERED)).next()).unwrap_or(1);
            let part: Vec<_> = rest.map(|rest| &rest[..length]).collect();
            let folded = (0..length).map(|lane| fold(op, types, part.iter().map(|it| it[lane])));
            if let Some(folded) = folded.collect::<Option<Vec<_>>>() {
                lanes.extend(folded);
                continue;
            }
            let mut operands = Vec::new();
            for (position, operand) in part.into_iter().enumerate() {
                let is_condition = position == 0 && op == OpKind::Select.into();
                operands
                    .push(self.piece(if is_condition { Scalar::I1 } else { types[0] }, operand));
            }
            let result = match types.into_iter().all(is_native) {
                true => self.native(op, types[1], &operands),
                false => self.through_wider(op, types, &operands),
            };
            lanes.extend(self.lanes_of(result));
        }
        lanes
    }

    /// The length of the piece that `lanes` starts with, if it starts with a whole one.
    fn leading_piece(&self, lanes: &[Lane]) -> Option<usize> {
        let Lane::Of(piece, 0) = lanes[0] else { return None };
        let own = self.lanes_of(piece);
        lanes.starts_with(&own).then_some(own.len())
    }

    /// One operation on pieces of core types.
    pub(super) fn native(&mut self, op: Lanewise, to: Scalar, of: &[Value]) -> Value {
        let (b, x, y) = (&mut self.b, of[0], of[of.len() - 1]);
        let (ty, kind) = match op {
            Lanewise::CmpI(predicate) => return b.cmpi(predicate, x, y),
            Lanewise::CmpF(predicate) => return b.cmpf(predicate, x, y),
            Lanewise::Library(function, roughly) => return b.math(function, of, roughly),
            Lanewise::Plain(kind) => (b.type_of(y), kind),
        };
        match kind {
            OpKind::MathFma => b.fma(x, of[1], y),
            OpKind::MinNumF | OpKind::MaxNumF => {
                let [x, y] = [[x, y], [y, x]].map(|[own, other]| {
                    let is_nan = b.cmpf(FloatPredicate::Uno, own, own);
                    b.select(is_nan, other, own)
                });
                if kind == OpKind::MinNumF { b.minimumf(x, y) } else { b.maximumf(x, y) }
            }
            OpKind::CeilDivSI | OpKind::CeilDivUI => {
                let (floor, rest) = match kind {
                    OpKind::CeilDivSI => (b.floordivsi(x, y), b.remsi(x, y)),
                    _ => (b.divui(x, y), b.remui(x, y)),
                };
                let (zero, next) = (b.zero(ty), b.add_const(floor, 1));
                let is_exact = b.cmpi(IntPredicate::Eq, rest, zero);
                b.select(is_exact, floor, next)
            }
            OpKind::Rsqrt => {
                let (one, root) = (b.float(ty, 1.0), b.sqrt(x));
                b.divf(one, root)
            }
            OpKind::Round => {
                // Adding a whole half would round the number just below it up.
                let half = if to == Scalar::F32 {
                    0.5_f32.next_down().into()
                } else {
                    0.5_f64.next_down()
                };
                let half = b.float(ty, half);
                let away = b.math(MathFunction::CopySign, &[half, x], false);
                let sum = b.addf(x, away);
                b.math(MathFunction::Trunc, &[sum], false)
            }
            OpKind::FPToUI => {
                let limit = b.float(ty, -(i64::MIN as f64));
                let (is_low, excess) = (b.cmpf(FloatPredicate::Olt, x, limit), b.subf(x, limit));
                let [low, high] = [x, excess].map(|float| b.fptosi(float, Scalar::I64));
                let high = b.add_const(high, i64::MIN);
                let word = b.select(is_low, low, high);
                b.trunci(word, to)
            }
            OpKind::IndexCastUI => {
                let word = if to == Scalar::Index { b.extui(x, Scalar::I64) } else { x };
                b.index_cast(word, to)
            }
            _ => {
                let mut operation = Operation::blank(kind, self.location);
                operation.operands_mut().zip(of).for_each(|(operand, &value)| *operand = value);
                operation.results = vec![b.module_mut().new_value(ty.with_element(to))];
                b.push(operation)[0]
            }
        }
    }

    /// Each result of an affine map.
    pub(super) fn results_of(&mut self, map: AffineMap, arguments: &[Value]) -> Vec<Value> {
        let arguments = self.scalars(arguments);
        let each = map.results().iter().map(|&it| AffineMap::new(map.dims(), map.symbols(), &[it]));
        each.map(|one| self.b.affine_apply(one, &arguments)).collect()
    }
}

/// The result in one lane, if it takes no operation.
fn fold(op: Lanewise, types: [Scalar; 2], lanes: impl Iterator<Item = Lane>) -> Option<Lane> {
    use Lane::Constant;
    let lanes: Vec<_> = lanes.collect();
    let kind = match op {
        // The C library that runs the code may round otherwise.
        Lanewise::Library(..) => return None,
        Lanewise::CmpI(_) | Lanewise::CmpF(_) => OpKind::CmpI,
        Lanewise::Plain(kind) => kind,
    };
    match (kind, &lanes[..]) {
        (OpKind::Select, &[Constant(holds), yes, no]) => {
            return Some(if holds == 0 { no } else { yes });
        }
        (OpKind::AddI | OpKind::OrI, &[Constant(0), other] | &[other, Constant(0)]) => {
            return Some(other);
        }
        (OpKind::AndI, &[Constant(1), other] | &[other, Constant(1)]) if types[0] == Scalar::I1 => {
            return Some(other);
        }
        _ => {}
    }
    let mut bits = [0; 3];
    for (bits, lane) in bits.iter_mut().zip(lanes) {
        *bits = Lowerer::known(lane)?;
    }
    scalar::evaluate(op, types, bits).ok().map(Constant)
}
