//! NumPy's `.npy` files. `npyz` parses their headers; the cells are moved as bytes, which serves
//! every type alike.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, Order};
use tilery_program::DType;

use super::{Result, wrong};
use crate::Error;
use crate::host::Array;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 1 << 16;

pub fn read(path: &Path) -> Result<Array> {
    read_array(path).or_else(|error| wrong(format!("cannot read {}: {error}", path.display())))
}

fn read_array(path: &Path) -> Result<Array> {
    let failed = |error: io::Error| Error::Usage(error.to_string());
    let mut file = BufReader::new(File::open(path).map_err(failed)?);
    match file.fill_buf().map_err(failed)? {
        [] => return wrong("it is empty"),
        [b'P', b'K', ..] => {
            return wrong("it is a .npz archive. Unzip it, and pass one of its .npy files");
        }
        start if !start.starts_with(MAGIC) => {
            return wrong("it is not a .npy file. Make one with `np.save`");
        }
        _ => {}
    }
    let header = crate::error::contain("", || {
        Ok(NpyHeader::from_reader(file.by_ref().take(MAX_HEADER_BYTES)))
    });
    let Ok(Ok(header)) = header else { return wrong("its header is damaged or cut short") };
    let (dtype, is_swapped) = element(&header)?;
    let shape: Vec<_> =
        header.shape().iter().map(|&n| i64::try_from(n).unwrap_or(i64::MAX)).collect();
    let wanted =
        header.shape().iter().fold(dtype.bytes() as u64, |size, &n| size.saturating_mul(n));
    let cut_short = |found: &str| {
        let needs = format!("{dtype} with shape {shape:?} takes {wanted} bytes");
        Error::Usage(format!("it is cut short: {needs}, but it has {found}"))
    };
    let length =
        file.get_ref().metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
    if let Some(found) =
        length.zip(file.stream_position().ok()).map(|(all, used)| all.saturating_sub(used))
        && found < wanted
    {
        return Err(cut_short(&found.to_string()));
    }
    let strides = Array::dense_strides(dtype, &shape, header.order() == Order::Fortran);
    Array::new((dtype, &shape, &strides), |bytes| {
        match file.read_exact(bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(cut_short("fewer"));
            }
            other => other.map_err(failed)?,
        }
        if is_swapped {
            bytes.chunks_exact_mut(dtype.part().bytes()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })
}

/// The type of the cells, and whether their bytes are in the other order.
fn element(header: &NpyHeader) -> Result<(DType, bool)> {
    if let npyz::DType::Plain(name) = header.dtype()
        && let Some((kind, bytes)) = name.type_char().to_str().chars().next().zip(name.num_bytes())
        && let Some(dtype) = DType::from_kind(kind, bytes)
    {
        return Ok((dtype, name.endianness() != Endianness::of_machine()));
    }
    let (found, known) = (header.dtype().descr(), DType::ALL.map(DType::name).join(", "));
    wrong(format!("its type {found} is not supported. Save it as one of {known}"))
}

/// Writes an array in Fortran's order if it lies so, and otherwise in C's.
pub fn write(array: &Array, file: &mut dyn Write) -> io::Result<()> {
    let (dtype, shape) = (array.cells.dtype, &array.cells.shape);
    let is_fortran =
        shape.len() > 1 && array.cells.strides == Array::dense_strides(dtype, shape, true);
    let order = if dtype.bytes() == 1 { "|" } else { Endianness::of_machine().to_str() };
    let extents: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!(
        "{{'descr': '{order}{}{}', 'fortran_order': {}, 'shape': ({extents}), }}",
        dtype.kind(),
        dtype.bytes(),
        if is_fortran { "True" } else { "False" },
    );
    let start = MAGIC.len() + 4;
    let length = (start + header.len() + 1).next_multiple_of(64) - start;
    file.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(file, "{header:0$}", length - 1)?;
    let mut stored = array.clone();
    if is_fortran {
        stored.cells.shape.reverse();
        stored.cells.strides.reverse();
    }
    stored.pieces(|piece| file.write_all(piece))
}
