//! The range of a Python number, which can rule out errors and so spare a loop their checks.

use tilery_program::{BinaryOp, DType, Expr, ExprId, Function, Scalar, UnaryOp};

use crate::python::Tracer;

/// How far into an expression to look for its range.
const DEPTH: usize = 7;

/// The least and greatest value of a number, unless it is a NaN.
#[derive(Clone, Copy)]
pub(in crate::python) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Rounding never reverses an order, so the extremes are among the results at the corners.
    fn around(corners: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        corners.into_iter().fold(empty, |it, x| Self { low: it.low.min(x), high: it.high.max(x) })
    }

    pub fn combine(self, other: Self, op: fn(f64, f64) -> f64) -> Self {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| op(a, b)));
        let corners = corners.as_flattened();
        if corners.iter().any(|x| x.is_nan()) {
            Self::ANY
        } else {
            Self::around(corners.iter().copied())
        }
    }

    pub fn abs(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low) }
    }

    pub fn is_finite(self) -> bool {
        self.abs().high.is_finite()
    }
}

impl Tracer<'_> {
    /// What is certain of a real number in every call that the program will be used for.
    pub(in crate::python) fn bounds(&mut self, x: ExprId) -> Bounds {
        self.bounds_within(x, DEPTH)
    }

    fn bounds_within(&mut self, x: ExprId, depth: usize) -> Bounds {
        let dtype = self.draft.program.exprs.dtype(x);
        if let Some(value) = self.as_constant(x).map(Scalar::to_f64).filter(|value| !value.is_nan())
        {
            return Bounds::around([value]);
        }
        if let Some(range) = dtype.range().or((dtype == DType::Bool).then_some(0..=1)) {
            return Bounds::around([*range.start() as f64, *range.end() as f64]);
        }
        if let Some(bounds) = self.known_bounds(x) {
            return bounds;
        }
        if depth == 0 || dtype != DType::F64 {
            return Bounds::ANY;
        }
        let expr = self.node(x).clone();
        let inner: Vec<_> =
            expr.operands().iter().map(|&it| self.bounds_within(it, depth - 1)).collect();
        let is_square = |[a, b]: [ExprId; 2], op| match op {
            BinaryOp::Multiply => a == b,
            _ => op == BinaryOp::Power && inner[1].low == 2.0 && inner[1].high == 2.0,
        };
        match expr {
            Expr::Cast(from) if !self.draft.program.exprs.dtype(from).is_complex() => inner[0],
            Expr::Unary(op, _) => of_unary(op, inner[0]),
            Expr::Binary(op, operands) if is_square(operands, op) => {
                let size = inner[0].abs();
                Bounds { low: 0.0, high: 2.0 * size.high * size.high }
            }
            Expr::Binary(op, _) => of_binary(op, inner[0], inner[1]),
            Expr::Select(_) => Bounds::around(inner[1..].iter().flat_map(|it| [it.low, it.high])),
            _ => Bounds::ANY,
        }
    }

    /// Loose bounds on a number that is known before the run, so that their guards seldom fail.
    fn known_bounds(&mut self, x: ExprId) -> Option<Bounds> {
        let value = self.known(x)?.to_f64();
        let sized = Bounds::around([1e-30, 1e30].map(|size: f64| size.copysign(value)));
        let Bounds { low, high } =
            if value.abs() < 1e-30 { Bounds::around([-1e30, 1e30]) } else { sized };
        let is_inside =
            self.formula([x], |[x]| x.cast(DType::F64).ge(low) & x.cast(DType::F64).le(high));
        ((low..=high).contains(&value) && self.test(is_inside)?).then_some(Bounds { low, high })
    }

    /// Whether `holds` can be said of a number's bounds. Those of a known one are not looked into,
    /// since testing it directly makes fewer guards.
    pub(in crate::python) fn is_certainly(
        &mut self,
        x: ExprId,
        holds: impl Fn(Bounds) -> bool,
    ) -> bool {
        self.known(x).is_none() && holds(self.bounds(x))
    }
}

fn of_unary(op: UnaryOp, x: Bounds) -> Bounds {
    match op {
        UnaryOp::Negate => Bounds { low: -x.high, high: -x.low },
        UnaryOp::Abs => x.abs(),
        UnaryOp::Sqrt => Bounds { low: x.low.max(0.0).sqrt(), high: x.high.max(0.0).sqrt() },
        UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::Rint => {
            Bounds { low: x.low.floor(), high: x.high.ceil() }
        }
        UnaryOp::Libm(Function::Exp) => Bounds { low: 0.0, high: x.high.exp() * 2.0 },
        UnaryOp::Libm(Function::Cosh) => Bounds { low: 1.0, high: f64::INFINITY },
        UnaryOp::Libm(Function::Sin | Function::Cos | Function::Tanh | Function::Erf) => {
            Bounds::around([-1.0, 1.0])
        }
        _ => Bounds::ANY,
    }
}

fn of_binary(op: BinaryOp, a: Bounds, b: Bounds) -> Bounds {
    match op {
        BinaryOp::Add => a.combine(b, |a, b| a + b),
        BinaryOp::Subtract => a.combine(b, |a, b| a - b),
        BinaryOp::Multiply => a.combine(b, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        BinaryOp::Divide if b.abs().low > 0.0 => a.combine(b, |a, b| a / b),
        BinaryOp::Minimum => a.combine(b, f64::min),
        BinaryOp::Maximum => a.combine(b, f64::max),
        _ => Bounds::ANY,
    }
}
