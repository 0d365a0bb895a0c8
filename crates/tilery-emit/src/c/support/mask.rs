//! Booleans and vectors of them.
//!
//! A scalar is 0 or 1. With AVX-512, a vector is an integer with one bit for each lane and zeros
//! above. Otherwise it is a vector of 0 and -1, in lanes as wide as fit one register: the width
//! of the widest data that has as many lanes, so that comparing and blending convert nothing.

use super::builtins::{lane_letters, unmasked};
use super::{Predicate, Support, Variant, first_available, lane_by_lane, returning};
use crate::Isa;
use crate::c::shape::Shape;
use crate::c::text::call;

use tilery_ir::{IntPredicate, Scalar};

impl Support {
    /// The integer vector that holds a mask for `shape`, or `None` if it is held in bits.
    pub(super) fn mask_lanes(&self, shape: Shape) -> Option<Shape> {
        let is_bits = self.isa == Isa::Avx512 && shape.count() <= 64;
        (!is_bits).then(|| shape.with_integers_of(self.isa.vector_bytes() / shape.count()))
    }

    pub(super) fn mask_storage(&mut self, shape: Shape) -> String {
        match self.mask_lanes(shape) {
            Some(lanes) => self.ty(lanes),
            None => format!("u{}", shape.count().max(8)),
        }
    }

    pub(super) fn mask_literal(&mut self, shape: Shape, lanes: &[u64]) -> String {
        if let Some(held) = self.mask_lanes(shape) {
            let filled = lanes.iter().map(|&bit| held.element.truncate(-(bit as i64)));
            return self.literal(held, &filled.collect::<Vec<_>>());
        }
        let bits = lanes.iter().cycle().take(shape.count()).enumerate();
        format!("{:#x}u", bits.fold(0, |word, (lane, bit)| word | bit << lane))
    }

    /// Lane `lane` of `mask`, as a scalar.
    pub(super) fn mask_lane(&self, shape: Shape, mask: &str, lane: &str) -> String {
        match self.mask_lanes(shape) {
            Some(_) => format!("({mask}[{lane}] & 1)"),
            None => format!("((u64){mask} >> {lane} & 1)"),
        }
    }

    /// Logical negation, of a scalar or of each lane.
    pub(super) fn not(&mut self, shape: Shape, mask: &str) -> String {
        format!("({mask} ^ {})", self.number(shape.mask(), 1))
    }

    /// True in the first `count` lanes.
    pub fn first_lanes(&mut self, shape: Shape, count: &str) -> String {
        let (mask, lanes) = (shape.mask(), shape.count());
        self.call_helper(&format!("first_{mask}"), mask, &[(Shape::INDEX, count)], |support| {
            let Some(held) = support.mask_lanes(mask) else {
                let all = support.number(mask, 1);
                return format!("return a >= {lanes} ? {all} : (1ULL << (a < 0 ? 0 : a)) - 1;");
            };
            // SSE2 cannot compare 64-bit lanes, and a byte cannot count past 127.
            if lanes > 64 || (support.isa == Isa::Generic && held.element == Scalar::I64) {
                let each: Vec<_> = (0..lanes).map(|lane| format!("-(a > {lane})")).collect();
                return returning(&support.vector_from(held, &each));
            }
            let (steps, limit) = (support.steps(held), support.broadcast(held, "n"));
            let clamp = format!("{} n = a < 0 ? 0 : a > {lanes} ? {lanes} : a;", held.lane());
            format!("{clamp}\nreturn ({mask})({steps} < {limit});")
        })
    }

    /// True where the integer `value` is not zero.
    pub(super) fn is_nonzero(&mut self, shape: Shape, value: &str) -> String {
        let zero = self.number(shape, 0);
        self.compare(Predicate::Integer(IntPredicate::Ne), shape, value, &zero)
    }

    /// A mask held in lanes, with lanes as wide as those of `shape`.
    pub(super) fn mask_as_wide_as(&mut self, shape: Shape, held: Shape, mask: &str) -> String {
        self.convert(held, shape.as_integers(), mask)
    }

    /// Chooses lane by lane; or, for a scalar `shape`, just once.
    pub fn select(&mut self, shape: Shape, mask: &str, yes: &str, no: &str) -> String {
        if !shape.is_vector() {
            return format!("({mask} ? {yes} : {no})");
        }
        let arguments = [(shape.mask(), mask), (shape, yes), (shape, no)];
        self.call_helper(&format!("select_{shape}"), shape, &arguments, |support| {
            match support.mask_lanes(shape) {
                _ if shape.is_mask() => "return (a & b) | (~a & c);".to_owned(),
                Some(held) => support.select_by_lanes(shape, held),
                None => support.select_by_bits(shape),
            }
        })
    }

    fn select_by_bits(&mut self, shape: Shape) -> String {
        if let Some(padded) = Self::padded_shape(shape) {
            let [yes, no] = ["b", "c"].map(|name| self.pad(shape, padded, name));
            let chosen = self.select(padded, "a", &yes, &no);
            return returning(&self.unpad(shape, &chosen));
        }
        let by_lane = lane_by_lane(shape, "a >> k & 1 ? b[k] : c[k]");
        if !self.is_native(shape) {
            return by_lane;
        }
        let kind = format!("{}_{}", lane_letters(shape), shape.bytes() * 8);
        let [yes, no] = ["b", "c"].map(|name| self.builtin_operand(shape, name));
        let variants = [
            Variant::new(format!("__builtin_ia32_blendm{kind}_mask"), &[&no, &yes, "a"]),
            Variant::new(format!("__builtin_ia32_select{kind}"), &["a", &yes, &no]),
        ];
        first_available(variants.map(|variant| variant.map(|e| self.cast(shape, e))), &by_lane)
    }

    fn select_by_lanes(&mut self, shape: Shape, held: Shape) -> String {
        let (bits, mask) = (shape.as_integers(), self.mask_as_wide_as(shape, held, "a"));
        if self.is_native_on(Isa::Avx2, shape) && shape.lane_bytes() >= 4 {
            let element = if shape.lane_bytes() == 8 { Scalar::F64 } else { Scalar::F32 };
            let floats = shape.with_element(element);
            let blend = unmasked(&format!("blendv{}", lane_letters(floats)), floats);
            let [no, yes, mask] = ["c", "b", &mask].map(|value| self.cast(floats, value));
            return returning(&self.cast(shape, &call(&blend, &[&no, &yes, &mask])));
        }
        let [yes, no] = ["b", "c"].map(|name| self.cast(bits, name));
        format!("{bits} m = {mask};\nreturn ({shape})((m & {yes}) | (~m & {no}));")
    }
}
