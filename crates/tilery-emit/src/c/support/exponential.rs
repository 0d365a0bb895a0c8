//! `exp`, written out. It is the commonest function in a stencil, and a call would cost as much
//! again, since no vector register survives one.
//!
//! The argument is split into `n ln 2 + r`, after Cody and Waite, and `exp(r)` is Taylor's series.

use std::f64::consts::{LN_2, LOG2_E};

use tilery_ir::{FloatPredicate, Scalar};

use super::{Predicate, Support};
use crate::c::shape::Shape;

/// What `LN_2` lacks.
const REST_OF_LN_2: f64 = 2.319_046_813_846_299_6e-17;

impl Support {
    /// A body that is within one ULP of the exponential of `a`, given fused multiply-adds.
    pub(super) fn exponential(&mut self, shape: Shape) -> String {
        let is_single = shape.element == Scalar::F32;
        let (fraction, bias, limit, degree) =
            if is_single { (23, 127, 110.0, 7) } else { (52, 1023, 750.0, 13) };
        let high = if is_single { f64::from(LN_2 as f32) } else { LN_2 };
        // Adding this leaves a whole number in the last bits.
        let rounding = 1.5 * 2_f64.powi(fraction);
        let [least, most, rounding, scale, high, low] =
            [-limit, limit, rounding, LOG2_E, -high, high - LN_2 - REST_OF_LN_2]
                .map(|value| self.real(shape, value));
        let mut lines = Vec::new();
        for (beyond, end) in [(FloatPredicate::Olt, least), (FloatPredicate::Ogt, most)] {
            let is_beyond = self.compare(Predicate::Float(beyond), shape, "a", &end);
            lines.push(format!("a = {};", self.select(shape, &is_beyond, &end, "a")));
        }
        lines.push(format!("{shape} m = {};", self.fma(shape, ["a", &scale, &rounding])));
        lines.push(format!("{shape} n = m - {rounding};"));
        let rough = self.fma(shape, ["n", &high, "a"]);
        lines.push(format!("{shape} r = {};", self.fma(shape, ["n", &low, &rough])));
        let inverse_factorial = |k: i32| 1.0 / (1..=k).map(f64::from).product::<f64>();
        lines.push(format!("{shape} p = {};", self.real(shape, inverse_factorial(degree))));
        for k in (0..degree).rev() {
            let term = self.real(shape, inverse_factorial(k));
            lines.push(format!("p = {};", self.fma(shape, ["p", "r", &term])));
        }
        // Each half of the power of two is a normal number, so results overflow and fade as they should.
        let bits = self.unsigned(shape.as_integers());
        lines
            .push(format!("{bits} e = ({bits})m - ({bits}){rounding} + {}, h = e >> 1;", 2 * bias));
        lines.push(format!(
            "return p * ({shape})(h << {fraction}) * ({shape})((e - h) << {fraction});"
        ));
        lines.join("\n")
    }

    fn real(&mut self, shape: Shape, value: f64) -> String {
        let is_single = shape.element == Scalar::F32;
        self.literal(
            shape,
            &[if is_single { (value as f32).to_bits().into() } else { value.to_bits() }],
        )
    }
}
