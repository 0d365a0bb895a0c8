//! Arrays and numbers as kernels and the evaluator see them.

use std::ptr;

use tilery_front::ArrayRef;
use tilery_program::{DType, Scalar};

/// The words that pass an array to a kernel.
pub(crate) fn array_words(array: &ArrayRef) -> impl Iterator<Item = u64> {
    let dims = array.shape.iter().chain(&array.strides).map(|x| x.cast_unsigned());
    [array.address as u64].into_iter().chain(dims)
}

pub(crate) fn scalar_words(value: Scalar) -> impl Iterator<Item = u64> {
    [value.bits()].into_iter()
}

/// # Safety
/// The cell must be inside the array, which must be readable.
pub(crate) unsafe fn load(array: &ArrayRef, cell: &[i64]) -> Scalar {
    let at = ptr::with_exposed_provenance::<u8>(array.locate(cell));
    // SAFETY: the cell is inside an array that the caller keeps readable.
    let bits = unsafe {
        match array.dtype {
            DType::Bool => (at.read() != 0).into(),
            DType::F32 => at.cast::<u32>().read_unaligned().into(),
            DType::I64 | DType::F64 => at.cast::<u64>().read_unaligned(),
        }
    };
    Scalar::from_bits(array.dtype, bits)
}

/// # Safety
/// The cell must be inside the array, which must be alive.
pub(crate) unsafe fn store(array: &ArrayRef, cell: &[i64], value: Scalar) {
    assert!(array.writable, "the program writes to a read-only array");
    let at = ptr::with_exposed_provenance_mut::<u8>(array.locate(cell));
    // SAFETY: the cell is inside an array that the caller keeps writable.
    unsafe {
        match array.dtype {
            DType::Bool => at.write(value.bits() as u8),
            DType::F32 => at.cast::<u32>().write_unaligned(value.bits() as u32),
            DType::I64 | DType::F64 => at.cast::<u64>().write_unaligned(value.bits()),
        }
    }
}
