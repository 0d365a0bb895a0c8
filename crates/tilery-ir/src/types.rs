//! Types. Every [`Type`] is `Copy`; a memref's description is uniqued in its module.

use cranelift_entity::entity_impl;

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
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::Index | Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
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

/// A vector of fixed shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VectorType {
    pub element: Scalar,
    rank: u8,
    shape: [u32; Self::MAX_RANK],
}

impl VectorType {
    pub const MAX_RANK: usize = 6;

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
    /// `None` is dense and row-major.
    pub layout: Option<StridedLayout>,
}

impl MemRefType {
    /// Dense and row-major.
    pub fn dense(element: Scalar, sizes: &[Extent]) -> Self {
        Self { element, sizes: sizes.to_vec(), layout: None }
    }

    /// With the given strides and a dynamic offset.
    pub fn strided(element: Scalar, sizes: &[Extent], strides: &[Extent]) -> Self {
        let layout = StridedLayout { strides: strides.to_vec(), offset: None };
        Self { element, sizes: sizes.to_vec(), layout: Some(layout) }
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.sizes.iter().flatten().all(|&size| size >= 0)
            && self.layout.as_ref().is_none_or(|layout| layout.strides.len() == self.rank())
    }

    /// The stride of `axis` in elements, whether stated or implied.
    pub fn stride(&self, axis: usize) -> Extent {
        match &self.layout {
            Some(layout) => layout.strides[axis],
            None => (self.sizes[axis + 1..].iter()).try_fold(1i64, |n, &size| n.checked_mul(size?)),
        }
    }

    pub fn offset(&self) -> Extent {
        self.layout.as_ref().map_or(Some(0), |layout| layout.offset)
    }

    /// The type of a subview that keeps every axis.
    pub fn slice(&self, offsets: &[Extent], sizes: &[Extent], steps: &[Extent]) -> Self {
        let scale = |axis, factor| multiply(self.stride(axis), factor);
        let axes = 0..self.rank();
        let strides = axes.clone().map(|axis| scale(axis, steps[axis])).collect();
        let shift = |sum: i64, axis| sum.checked_add(scale(axis, offsets[axis])?);
        let offset = self.offset().and_then(|start| axes.into_iter().try_fold(start, shift));
        let layout = Some(StridedLayout { strides, offset });
        Self { element: self.element, sizes: sizes.to_vec(), layout }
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
        let same_cells = self.element == reduced.element && self.offset() == reduced.offset();
        (same_cells && kept.len() == reduced.rank()).then_some(kept)
    }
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
