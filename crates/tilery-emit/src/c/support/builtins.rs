//! How gcc and clang name their vector builtins. Calling them directly avoids `immintrin.h`, which
//! takes longer to parse than most kernels take to compile.

use tilery_ir::Scalar;

use super::Support;
use crate::Isa;
use crate::c::shape::Shape;

/// The last argument of some 512-bit builtins: round as the thread's mode says.
pub(super) const CURRENT_ROUNDING: &str = "4";

/// The mask argument that selects every lane.
pub(super) const ALL_LANES: &str = "-1";

/// The size of the smallest vector register.
pub(super) const NARROWEST_BYTES: usize = 16;

/// The letters that x86 instructions have for a type of lane.
pub(super) fn lane_letters(shape: Shape) -> &'static str {
    match shape.element {
        Scalar::F64 => "pd",
        Scalar::F32 => "ps",
        Scalar::I64 | Scalar::Index => "q",
        Scalar::I32 => "d",
        Scalar::I16 => "w",
        _ => "b",
    }
}

/// The name of an AVX-512 builtin, which always states its width.
pub(super) fn masked(stem: &str, shape: Shape) -> String {
    format!("__builtin_ia32_{stem}{}_mask", shape.bytes() * 8)
}

/// The name of an SSE or AVX builtin, which states its width unless that is 128 bits.
pub(super) fn unmasked(stem: &str, shape: Shape) -> String {
    let width = if shape.bytes() == 16 { String::new() } else { (shape.bytes() * 8).to_string() };
    format!("__builtin_ia32_{stem}{width}")
}

impl Support {
    /// Whether `shape` is exactly one register, of any width that the target has.
    pub(super) fn is_native(&self, shape: Shape) -> bool {
        shape.is_vector() && (NARROWEST_BYTES..=self.isa.vector_bytes()).contains(&shape.bytes())
    }

    pub(super) fn is_native_on(&self, isa: Isa, shape: Shape) -> bool {
        self.isa == isa && self.is_native(shape)
    }

    /// `value` as a builtin takes it: to them, bytes are plain `char`.
    pub(super) fn builtin_operand(&mut self, shape: Shape, value: &str) -> String {
        if shape.element == Scalar::I8 {
            format!("(({}){value})", self.vector_of("char", shape))
        } else {
            value.to_owned()
        }
    }

    /// The register-sized type that holds `shape` in its low lanes, if it is smaller than any.
    pub(super) fn padded_shape(shape: Shape) -> Option<Shape> {
        let lanes = NARROWEST_BYTES / shape.lane_bytes();
        (shape.bytes() < NARROWEST_BYTES).then(|| shape.with_lanes(lanes))
    }

    /// `value` in the low lanes of `padded`, with zeros above.
    pub(super) fn pad(&mut self, shape: Shape, padded: Shape, value: &str) -> String {
        let chunks = Self::chunks(shape);
        let filled = format!("({}){{({}){value}}}", self.ty(chunks), chunks.lane());
        self.cast(padded, &filled)
    }

    /// The inverse of [`Self::pad`].
    pub(super) fn unpad(&mut self, shape: Shape, value: &str) -> String {
        let first = format!("{}[0]", self.cast(Self::chunks(shape), value));
        self.cast(shape, &first)
    }

    /// A register of integers, each as large as all of `shape`.
    fn chunks(shape: Shape) -> Shape {
        shape.with_integers_of(shape.bytes()).with_lanes(NARROWEST_BYTES / shape.bytes())
    }
}
