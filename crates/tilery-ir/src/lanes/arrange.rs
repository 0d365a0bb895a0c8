//! The vector operations that make and move lanes.

use super::{Lanes, Lanewise, Machine, Result, Steps, flat, positions};
use crate::ops::{OpKind, VectorDialectOperation as Vector};
use crate::{IntPredicate, Mixed, Scalar, Value};

impl<M: Machine> Steps<'_, M> {
    pub(super) fn arrange(&mut self, op: Vector) -> Result<Lanes<M>> {
        let result = op.as_operation().results()[0];
        let to = self.shape(result);
        Ok(match op {
            Vector::ShapeCast(_) | Vector::FromElements(_) | Vector::ToElements(_) => {
                op.as_operation().operands().flat_map(|value| self.0.lanes(value)).collect()
            }
            Vector::Step(_) => (0..self.count(result) as u64).map(M::constant).collect(),
            Vector::ConstantMask(op) => {
                self.corner(&to, op.counts().iter().map(|&it| M::constant(it as u64)).collect())?
            }
            Vector::CreateMask(op) => {
                self.corner(&to, op.counts().iter().map(|&count| self.lane(count)).collect())?
            }
            Vector::Broadcast(op) => {
                let from = self.shape(op.source());
                let first = to.len() - from.len();
                self.picked(op.source(), &to, |at, k| at[first + k] % from[k])
            }
            Vector::Transpose(op) => {
                let place = |k| op.permutation().iter().position(|&old| old as usize == k);
                self.picked(op.source(), &to, |at, k| place(k).map_or(0, |new| at[new]))
            }
            Vector::ExtractStridedSlice(op) => {
                let offset = |k| op.offsets().get(k).map_or(0, |&offset| offset as usize);
                self.picked(op.source(), &to, |at, k| at[k] + offset(k))
            }
            Vector::InsertStridedSlice(op) => {
                let (from, mut lanes) = (self.shape(op.value()), self.0.lanes(op.dest()));
                for (at, lane) in positions(&from).zip(self.0.lanes(op.value())) {
                    let at = std::iter::repeat_n(0, to.len() - from.len()).chain(at);
                    lanes[flat(&to, at.zip(op.offsets()).map(|(at, &by)| at + by as usize))] = lane;
                }
                lanes
            }
            Vector::Shuffle(op) => {
                let both = [self.0.lanes(op.v1()), self.0.lanes(op.v2())].concat();
                let width = self.count(result) / op.mask().len();
                let row = |&pick: &i64| &both[pick.max(0) as usize * width..][..width];
                op.mask().iter().flat_map(row).copied().collect()
            }
            Vector::Interleave(op) => {
                let pairs = self.0.lanes(op.lhs()).into_iter().zip(self.0.lanes(op.rhs()));
                pairs.flat_map(|(even, odd)| [even, odd]).collect()
            }
            Vector::Deinterleave(op) => {
                let lanes = self.0.lanes(op.source());
                (0..2).flat_map(|first| lanes.iter().skip(first).step_by(2)).copied().collect()
            }
            Vector::Extract(op) => {
                let (source, mut part) = (self.0.lanes(op.source()), None);
                let (width, ty) = (self.count(result), self.element(result));
                for (row, is_chosen) in self.candidates(op.source(), op.position())? {
                    let own = &source[row * width..][..width];
                    let others = part.as_deref().unwrap_or(own);
                    part = Some(self.same(
                        OpKind::Select,
                        ty,
                        &[&vec![is_chosen; width], own, others],
                    )?);
                }
                part.unwrap_or_else(|| vec![M::constant(0); width])
            }
            Vector::Insert(op) => {
                let (part, mut lanes) = (self.0.lanes(op.value()), self.0.lanes(op.dest()));
                for (row, is_chosen) in self.candidates(op.dest(), op.position())? {
                    let own = &mut lanes[row * part.len()..][..part.len()];
                    let operands = [&vec![is_chosen; part.len()], &part, &*own];
                    let new = self.same(OpKind::Select, self.element(result), &operands)?;
                    own.copy_from_slice(&new);
                }
                lanes
            }
            Vector::VectorBitcast(op) => self.bitcast(op.source(), result)?,
            _ => return Err("it cannot be used here".into()),
        })
    }

    /// The vector of shape `to` whose lane `at` is that of `source` at `index(at, k)` on axis `k`.
    fn picked(
        &self,
        source: Value,
        to: &[usize],
        index: impl Fn(&[usize], usize) -> usize,
    ) -> Lanes<M> {
        let (from, lanes) = (self.shape(source), self.0.lanes(source));
        positions(to).map(|at| lanes[flat(&from, (0..from.len()).map(|k| index(&at, k)))]).collect()
    }

    /// The mask that is on below `counts` along each axis.
    fn corner(&mut self, shape: &[usize], counts: Lanes<M>) -> Result<Lanes<M>> {
        let mut mask = vec![M::constant(1); shape.iter().product()];
        for (k, count) in counts.into_iter().enumerate() {
            let along = positions(shape).map(|at| M::constant(*at.get(k).unwrap_or(&0) as u64));
            let inside = self.below(&along.collect::<Vec<_>>(), count)?;
            mask = if k == 0 {
                inside
            } else {
                self.same(OpKind::AndI, Scalar::I1, &[&mask, &inside])?
            };
        }
        Ok(mask)
    }

    /// The parts of `vector` that `position` may name, each with whether it does. A position that
    /// is out of range names none.
    fn candidates(&mut self, vector: Value, position: &[Mixed]) -> Result<Vec<(usize, M::Lane)>> {
        let mut rows = vec![(0, M::constant(1))];
        for (&index, size) in position.iter().zip(self.shape(vector)) {
            let index = match index {
                Mixed::Static(at) => M::constant(at as u64),
                Mixed::Dynamic(value) => self.lane(value),
            };
            let possible = |&at: &usize| M::known(index).is_none_or(|known| known == at as u64);
            let mut longer = Vec::new();
            for at in (0..size).filter(possible) {
                let (equal, types) =
                    (Lanewise::CmpI(IntPredicate::Eq), [Scalar::Index, Scalar::I1]);
                let here = self.0.apply(equal, types, &[&[index], &[M::constant(at as u64)]])?;
                for &(row, so_far) in &rows {
                    let both = self.same(OpKind::AndI, Scalar::I1, &[&[so_far], &here])?;
                    longer.push((row * size + at, both[0]));
                }
            }
            rows = longer;
        }
        Ok(rows)
    }

    /// Lane 0 holds the lowest bits.
    fn bitcast(&mut self, source: Value, result: Value) -> Result<Lanes<M>> {
        let (from, to, lanes) = (self.element(source), self.element(result), self.0.lanes(source));
        let [old, new] = [from, to].map(|ty| ty.bits() as usize);
        let [narrow, wide] = [old, new].map(|bits| Scalar::integer(bits as u8));
        let lanes = self.reinterpret(lanes, [from, narrow])?;
        if old == new {
            return self.reinterpret(lanes, [narrow, to]);
        }
        let (words, mut parts) = (self.widen(lanes, [narrow, Scalar::I64], false)?, Vec::new());
        for start in (0..self.count(result)).map(|lane| lane * new) {
            let mut word = vec![M::constant(0)];
            for lane in start / old..(start + new).div_ceil(old) {
                let shift = if lane * old < start { OpKind::ShRUI } else { OpKind::ShLI };
                let by = [M::constant(start.abs_diff(lane * old) as u64)];
                let moved = self.same(shift, Scalar::I64, &[&words[lane..=lane], &by])?;
                word = self.same(OpKind::OrI, Scalar::I64, &[&word, &moved])?;
            }
            parts.extend(word);
        }
        if wide != Scalar::I64 {
            parts = self.0.apply(OpKind::TruncI.into(), [Scalar::I64, wide], &[&parts])?;
        }
        self.reinterpret(parts, [wide, to])
    }

    fn reinterpret(&mut self, lanes: Lanes<M>, types: [Scalar; 2]) -> Result<Lanes<M>> {
        let kind = if types.contains(&Scalar::Index) { OpKind::IndexCast } else { OpKind::Bitcast };
        if types[0] == types[1] { Ok(lanes) } else { self.0.apply(kind.into(), types, &[&lanes]) }
    }
}
