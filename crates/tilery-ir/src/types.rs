//! Types. Every [`Type`] is `Copy`; a memref's description is uniqued in its module.

use cranelift_entity::entity_impl;

use crate::{AffineExpr, AffineKind, AffineMap, AffineOperator};

/// The type of a scalar, of a vector's lanes or of a memref's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    /// A 64-bit integer for sizes and subscripts.
    Index,
    I1,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    F16,
    BF16,
    /// A signless integer of another width, up to 64. [`Scalar::integer`] picks the variant.
    Int(u8),
    /// `siN`, which `arith` does not take.
    Signed(u8),
    /// `uiN`, which `arith` does not take.
    Unsigned(u8),
}

impl Scalar {
    /// The signless integer of from 1 to 64 bits.
    pub fn integer(bits: u8) -> Self {
        let named = [Self::I1, Self::I8, Self::I16, Self::I32, Self::I64];
        named.into_iter().find(|scalar| scalar.bits() == bits.into()).unwrap_or(Self::Int(bits))
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::Int(bits) | Self::Signed(bits) | Self::Unsigned(bits) => bits.into(),
            Self::I32 | Self::F32 => 32,
            Self::Index | Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8).next_power_of_two()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F16 | Self::BF16)
    }

    /// Whether it is `index` or an integer with no sign of its own.
    pub fn is_signless(self) -> bool {
        !self.is_float() && !matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    /// The number that `bits` stands for in this floating-point type.
    pub fn float_value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::BF16 => Self::F32.float_value(bits << 16),
            Self::F16 => {
                let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
                let magnitude = match exponent {
                    0 => fraction * 2f64.powi(-24),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
                };
                if bits >> 15 == 0 { magnitude } else { -magnitude }
            }
            _ => f32::from_bits(bits as u32).into(),
        }
    }

    /// The bits of the nearest number of this floating-point type, with ties to even.
    pub fn float_bits(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F16 => half_bits(value, 10),
            Self::BF16 => half_bits(value, 7),
            _ => (value as f32).to_bits().into(),
        }
    }

    /// The low bits of `value` that this type holds, zero-extended.
    pub fn truncate(self, value: i64) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The signed integer that `bits` stands for in this type. A true `i1` is -1.
    pub fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits as i64) << unused >> unused
    }
}

/// Rounds to a 16-bit float with this many bits of fraction.
fn half_bits(value: f64, fraction: i32) -> u64 {
    let (bias, infinity) = ((1 << (14 - fraction)) - 1, 0x7fff >> fraction << fraction);
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(1 - bias, bias + 1);
    let units = (value.abs() * 2f64.powi(fraction - exponent)).round_ties_even() as u64;
    // The leading one of `units`, and any carry out of it, adds to the exponent.
    let finite = (((exponent + bias - 1) as u64) << fraction).saturating_add(units);
    let magnitude =
        if value.is_nan() { infinity | 1 << (fraction - 1) } else { finite.min(infinity) };
    u64::from(value.is_sign_negative()) << 15 | magnitude
}

/// A vector of fixed shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VectorType {
    pub element: Scalar,
    rank: u8,
    shape: [u32; Self::MAX_RANK],
}

impl VectorType {
    pub const MAX_RANK: usize = 8;

    /// # Panics
    /// If there are more than [`Self::MAX_RANK`] axes.
    pub fn new(shape: &[u32], element: Scalar) -> Self {
        let mut padded = [0; Self::MAX_RANK];
        padded[..shape.len()].copy_from_slice(shape);
        Self { element, rank: shape.len() as u8, shape: padded }
    }

    pub fn shape(&self) -> &[u32] {
        &self.shape[..self.rank as usize]
    }

    /// The number of elements.
    pub fn lanes(&self) -> usize {
        self.shape().iter().map(|&size| size as usize).product()
    }
}

/// A size, stride or offset in a type: `None` is MLIR's `?`.
pub type Extent = Option<i64>;

/// Where a memref's elements lie, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StridedLayout {
    pub strides: Vec<Extent>,
    pub offset: Extent,
}

/// A view of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemRefType {
    pub element: Scalar,
    pub sizes: Vec<Extent>,
    /// `None` is dense and row-major, unless there is a `map`.
    pub layout: Option<StridedLayout>,
    /// A layout given as an affine map other than the identity.
    pub map: Option<AffineMap>,
    /// The type of each cell, if cells are vectors of `element`.
    pub vector: Option<VectorType>,
    pub memory_space: u64,
    /// `memref<*xT>`, which has no `sizes`. It can only be cast, copied, measured and passed on.
    pub is_unranked: bool,
}

impl MemRefType {
    /// Dense and row-major.
    pub fn dense(element: Scalar, sizes: &[Extent]) -> Self {
        let (layout, map, vector) = (None, None, None);
        let sizes = sizes.to_vec();
        Self { element, sizes, layout, map, vector, memory_space: 0, is_unranked: false }
    }

    /// With the given strides and a dynamic offset.
    pub fn strided(element: Scalar, sizes: &[Extent], strides: &[Extent]) -> Self {
        let layout = StridedLayout { strides: strides.to_vec(), offset: None };
        Self { layout: Some(layout), ..Self::dense(element, sizes) }
    }

    /// The type that `memref.load` gives.
    pub fn cell(&self) -> Type {
        self.vector.map_or(Type::Scalar(self.element), Type::Vector)
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.sizes.iter().flatten().all(|&size| size >= 0)
            && self.layout.as_ref().is_none_or(|layout| layout.strides.len() == self.rank())
            && self.map.is_none_or(|map| map.dims() == self.rank() && self.layout.is_none())
    }

    /// Whether cells lie at regular strides, as they do unless a `map` divides or permutes.
    pub fn is_strided(&self) -> bool {
        self.map.is_none_or(|map| strides_of(map).is_some())
    }

    /// The stride of `axis` in elements, whether stated or implied.
    pub fn stride(&self, axis: usize) -> Extent {
        match (&self.layout, self.map) {
            (Some(layout), _) => layout.strides[axis],
            (_, Some(map)) => strides_of(map)?.strides[axis],
            _ => (self.sizes[axis + 1..].iter()).try_fold(1i64, |n, &size| n.checked_mul(size?)),
        }
    }

    pub fn offset(&self) -> Extent {
        match (&self.layout, self.map) {
            (Some(layout), _) => layout.offset,
            (_, Some(map)) => strides_of(map)?.offset,
            _ => Some(0),
        }
    }

    /// The type of rank 0 that stands for the whole allocation.
    pub fn base_buffer(&self) -> Self {
        Self { sizes: Vec::new(), layout: None, map: None, ..*self }
    }

    /// The type of a subview that keeps every axis.
    pub fn slice(&self, offsets: &[Extent], sizes: &[Extent], steps: &[Extent]) -> Self {
        let scale = |axis, factor| multiply(self.stride(axis), factor);
        let axes = 0..self.rank();
        let strides = axes.clone().map(|axis| scale(axis, steps[axis])).collect();
        let shift = |sum: i64, axis| sum.checked_add(scale(axis, offsets[axis])?);
        let offset = self.offset().and_then(|start| axes.into_iter().try_fold(start, shift));
        let layout = Some(StridedLayout { strides, offset });
        Self { sizes: sizes.to_vec(), layout, map: None, ..*self }
    }

    /// The axes that remain in `reduced`, if that is this type less some axes of size one.
    pub fn axes_kept_in(&self, reduced: &Self) -> Option<Vec<usize>> {
        let mut kept = Vec::new();
        for (axis, &size) in self.sizes.iter().enumerate() {
            let next = kept.len();
            if reduced.sizes.get(next) == Some(&size) && reduced.stride(next) == self.stride(axis) {
                kept.push(axis);
            } else if size != Some(1) {
                return None;
            }
        }
        let same_cells = self.cell() == reduced.cell()
            && self.memory_space == reduced.memory_space
            && self.offset() == reduced.offset();
        (same_cells && kept.len() == reduced.rank()).then_some(kept)
    }
}

/// The strides and offset of a layout map that is one sum of multiples of its dimensions.
fn strides_of(map: AffineMap) -> Option<StridedLayout> {
    let &[address] = map.results() else { return None };
    let mut layout = StridedLayout { strides: vec![Some(0); map.dims()], offset: Some(0) };
    let has_dims = |expr: AffineExpr| {
        let mut found = false;
        expr.walk(&mut |part| found |= matches!(part.kind(), AffineKind::Dim(_)));
        found
    };
    let add =
        |sum: &mut Extent, term: Extent| *sum = sum.zip(term).and_then(|(a, b)| a.checked_add(b));
    let mut terms = vec![(address, Some(1))];
    while let Some((term, factor)) = terms.pop() {
        match term.kind() {
            _ if !has_dims(term) => add(&mut layout.offset, multiply(factor, term.as_constant())),
            AffineKind::Dim(axis) => add(&mut layout.strides[axis], factor),
            AffineKind::Binary(AffineOperator::Add, a, b) => {
                terms.extend([(a, factor), (b, factor)])
            }
            AffineKind::Binary(AffineOperator::Mul, a, b) if !has_dims(b) => {
                terms.push((a, multiply(factor, b.as_constant())));
            }
            _ => return None,
        }
    }
    Some(layout)
}

/// As in MLIR, zero times an unknown is zero.
fn multiply(a: Extent, b: Extent) -> Extent {
    if a == Some(0) || b == Some(0) { Some(0) } else { a?.checked_mul(b?) }
}

/// A [`MemRefType`] uniqued in a module, which `module[id]` looks up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemRefId(u32);
entity_impl!(MemRefId, "memref");

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    Vector(VectorType),
    MemRef(MemRefId),
}

impl Type {
    pub const INDEX: Self = Self::Scalar(Scalar::Index);
    pub const I1: Self = Self::Scalar(Scalar::I1);
    pub const I8: Self = Self::Scalar(Scalar::I8);
    pub const I16: Self = Self::Scalar(Scalar::I16);
    pub const I32: Self = Self::Scalar(Scalar::I32);
    pub const I64: Self = Self::Scalar(Scalar::I64);
    pub const F32: Self = Self::Scalar(Scalar::F32);
    pub const F64: Self = Self::Scalar(Scalar::F64);

    /// A one-dimensional vector.
    pub fn vector(lanes: usize, element: Scalar) -> Self {
        let lanes = u32::try_from(lanes).expect("a lane count fits in 32 bits");
        Self::Vector(VectorType::new(&[lanes], element))
    }

    /// The type of a scalar, or of a vector's lanes.
    pub fn element(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(scalar),
            Self::Vector(vector) => Some(vector.element),
            Self::MemRef(_) => None,
        }
    }

    pub fn as_vector(self) -> Option<VectorType> {
        if let Self::Vector(vector) = self { Some(vector) } else { None }
    }

    /// The number of elements, if this is a vector.
    pub fn lanes(self) -> Option<usize> {
        match self {
            Self::Vector(vector) => Some(vector.lanes()),
            Self::Scalar(_) | Self::MemRef(_) => None,
        }
    }

    /// A vector of the same shape if this is a vector, and otherwise a scalar.
    pub fn with_element(self, element: Scalar) -> Self {
        match self {
            Self::Vector(vector) => Self::Vector(VectorType { element, ..vector }),
            Self::Scalar(_) | Self::MemRef(_) => Self::Scalar(element),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}
