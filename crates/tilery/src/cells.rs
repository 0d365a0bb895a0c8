//! Arrays and numbers as kernels and the evaluator see them.

use std::{ptr, slice};

use tilery_front::ArrayRef;
use tilery_program::Scalar;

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
    Scalar::from_bytes(array.dtype, unsafe { slice::from_raw_parts(at, array.dtype.bytes()) })
}

/// # Safety
/// The cell must be inside the array, which must be alive.
pub(crate) unsafe fn store(array: &ArrayRef, cell: &[i64], value: Scalar) {
    assert!(array.writable, "the program writes to a read-only array");
    let at = ptr::with_exposed_provenance_mut::<u8>(array.locate(cell));
    let bytes = value.cast(array.dtype).to_bytes();
    // SAFETY: the cell is inside an array that the caller keeps writable.
    unsafe { at.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
}
