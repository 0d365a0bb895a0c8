//! Fields as PNG and GIF images, with the first row at the top.

use std::borrow::Cow;
use std::io::{self, Write};

use clap::ValueEnum;
use tilery_program::{DType, Scalar};

use crate::cells;
use crate::host::Array;

/// Smaller fields are enlarged by a whole factor, to about this many pixels.
const ENLARGED: usize = 512;
/// The colour of NaN and the infinities, which comes after those of the map.
const NOT_FINITE: u8 = 255;

#[derive(Clone, Copy, ValueEnum)]
pub enum Colours {
    Viridis,
    Inferno,
    Magma,
    Turbo,
    Grey,
    Diverging,
}

/// The values of one picture, row by row.
pub struct Frame {
    pub size: [usize; 2],
    values: Vec<f64>,
}

/// Turns values into colours.
pub struct Scale {
    colours: Colours,
    pub range: [f64; 2],
}

impl Frame {
    /// The last two axes of `array` at `outer`, or all of one with a single axis as a strip.
    /// Cells are skipped to keep within `longest` pixels. Complex numbers give their magnitude.
    pub fn of(array: &Array, outer: Option<i64>, longest: i64) -> Self {
        let shape = &array.cells.shape[usize::from(outer.is_some())..];
        let columns = shape[shape.len() - 1];
        let rows = if shape.len() == 2 { shape[0] } else { (columns / 16).clamp(1, 32) };
        let step = |length: i64| {
            let longer = rows.max(columns).unsigned_abs().div_ceil(longest.unsigned_abs());
            (0..length).step_by(longer as usize)
        };
        let (mut cell, mut values) = (Vec::new(), Vec::new());
        for (row, column) in step(rows).flat_map(|row| step(columns).map(move |x| (row, x))) {
            cell.clear();
            cell.extend(outer.into_iter().chain((shape.len() == 2).then_some(row)).chain([column]));
            // SAFETY: the cell is inside the array, which has its own buffer.
            values.push(magnitude(unsafe { cells::load(&array.cells, &cell) }));
        }
        Self { size: [step(columns).count(), step(rows).count()], values }
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.values[..]) as u64
    }

    pub fn not_finite(&self) -> usize {
        self.values.iter().filter(|value| !value.is_finite()).count()
    }

    fn zoom(&self) -> usize {
        (ENLARGED / self.size[0].max(self.size[1])).max(1)
    }

    fn pixels(&self, scale: &Scale) -> Vec<u8> {
        let (zoom, mut pixels) = (self.zoom(), Vec::new());
        for row in self.values.chunks(self.size[0]) {
            let line = row.iter().flat_map(|&value| std::iter::repeat_n(scale.index(value), zoom));
            pixels.extend(line.collect::<Vec<_>>().repeat(zoom));
        }
        pixels
    }
}

fn magnitude(value: Scalar) -> f64 {
    let real = |part: Scalar| part.cast(DType::F64).to_f64();
    if value.dtype().is_complex() {
        real(value.real()).hypot(real(value.imag()))
    } else {
        real(value)
    }
}

impl Scale {
    /// By default it spans the finite values of all the frames.
    pub fn new(colours: Colours, range: Option<[f64; 2]>, frames: &[Frame]) -> Self {
        let finite =
            frames.iter().flat_map(|frame| &frame.values).filter(|value| value.is_finite());
        let found = finite.map(|&x| [x, x]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = found.unwrap_or_default();
        let widest = high.max(-low);
        let usual =
            if matches!(colours, Colours::Diverging) { [-widest, widest] } else { [low, high] };
        Self { colours, range: range.unwrap_or(usual) }
    }

    fn index(&self, value: f64) -> u8 {
        // Halves cannot overflow when they are subtracted.
        let [low, high] = self.range.map(|end| end / 2.0);
        let part =
            if low == high { 0.5 } else { ((value / 2.0 - low) / (high - low)).clamp(0.0, 1.0) };
        if value.is_finite() {
            (part * f64::from(NOT_FINITE - 1)).round() as u8
        } else {
            NOT_FINITE
        }
    }

    fn palette(&self) -> Vec<u8> {
        let (gradient, is_reversed) = match self.colours {
            Colours::Viridis => (colorous::VIRIDIS, false),
            Colours::Inferno => (colorous::INFERNO, false),
            Colours::Magma => (colorous::MAGMA, false),
            Colours::Turbo => (colorous::TURBO, false),
            Colours::Grey => (colorous::GREYS, true),
            Colours::Diverging => (colorous::RED_BLUE, true),
        };
        let count = usize::from(NOT_FINITE);
        let colour =
            |at| gradient.eval_rational(if is_reversed { count - 1 - at } else { at }, count);
        (0..count).flat_map(|at| colour(at).as_array()).chain([255, 0, 255]).collect()
    }
}

pub fn png(frame: &Frame, scale: &Scale, file: &mut dyn Write) -> io::Result<()> {
    let [width, height] = frame.size.map(|length| (length * frame.zoom()) as u32);
    let mut encoder = png::Encoder::new(file, width, height);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(scale.palette());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&frame.pixels(scale))?;
    Ok(writer.finish()?)
}

/// The frames must have one size, of at most 65,535 pixels each way.
pub fn gif(
    frames: &[Frame],
    scale: &Scale,
    per_second: u16,
    file: &mut dyn Write,
) -> io::Result<()> {
    let [width, height] = frames[0].size.map(|length| (length * frames[0].zoom()) as u16);
    let encode = || {
        let mut encoder = gif::Encoder::new(file, width, height, &scale.palette())?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        for frame in frames {
            let (buffer, delay) =
                (Cow::Owned(frame.pixels(scale)), (100 + per_second / 2) / per_second);
            encoder.write_frame(&gif::Frame {
                width,
                height,
                delay,
                buffer,
                ..gif::Frame::default()
            })?;
        }
        encoder.into_inner().map(drop)
    };
    encode().map_err(io::Error::other)
}
