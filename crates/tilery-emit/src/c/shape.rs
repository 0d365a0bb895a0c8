//! The type of a scalar or a vector, as C sees it.

use std::fmt;

use tilery_ir::{Scalar, Type};

/// Its `Display` is the name of its C type, such as `f64` or `i8x16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    /// Never `Index`, which is `I64` here.
    pub element: Scalar,
    pub lanes: Option<usize>,
}

impl Shape {
    pub const INDEX: Self = Self { element: Scalar::I64, lanes: None };

    pub fn of(ty: Type) -> Option<Self> {
        Some(Self { lanes: ty.lanes(), ..Self::INDEX }.with_element(ty.element()?))
    }

    pub fn with_element(self, element: Scalar) -> Self {
        Self { element: if element == Scalar::Index { Scalar::I64 } else { element }, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub fn with_integers_of(self, bytes: usize) -> Self {
        self.with_element(match bytes {
            ..=1 => Scalar::I8,
            2 => Scalar::I16,
            3..=4 => Scalar::I32,
            _ => Scalar::I64,
        })
    }

    /// The same size of lane, holding integers.
    pub fn as_integers(self) -> Self {
        self.with_integers_of(self.lane_bytes())
    }

    /// The type of a comparison's result.
    pub fn mask(self) -> Self {
        self.with_element(Scalar::I1)
    }

    pub fn lane(self) -> Self {
        Self { lanes: None, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.lanes.is_some()
    }

    pub fn is_mask(self) -> bool {
        self.element == Scalar::I1
    }

    pub fn count(self) -> usize {
        self.lanes.unwrap_or(1)
    }

    pub fn lane_bytes(self) -> usize {
        self.element.bytes() as usize
    }

    pub fn bytes(self) -> usize {
        self.count() * self.lane_bytes()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.element)?;
        self.lanes.map_or(Ok(()), |lanes| write!(f, "x{lanes}"))
    }
}
