//! What a step does along a row, as one vector function.
//!
//! Neighbouring rows are jammed into one pass, so that a row which several of them read is loaded
//! once. Values that are needed at several offsets along the row are kept in registers from one
//! iteration to the next, and shifted there.

mod body;
mod chunk;
mod describe;
mod kernel;
mod survey;
mod windows;

use tilery_program::{Access, Program};

pub use self::chunk::identity;
use self::describe::describe;
pub use self::kernel::RowKernel;
use self::survey::Survey;
pub use self::survey::Uniform;
use self::windows::Reuse;
use crate::Options;
use crate::nest::{Step, Style};

/// A kernel, and what to pass it after the number of cells.
pub struct Call {
    pub kernel: RowKernel,
    pub jam: i64,
    /// Where each row starts, and by how much it is longer than the number of cells.
    pub rows: Vec<(Access, i64)>,
    pub uniforms: Vec<Uniform>,
}

impl Call {
    /// The cheapest that fits the registers; `None` for a step that cannot be vectorised.
    pub fn of(program: &Program, options: &Options, step: &Step, rows: i64) -> Option<Self> {
        let survey = Survey::of(program, step).filter(|_| !matches!(step.style, Style::Scalar))?;
        let plain = describe(&survey, options, 1, Reuse::NONE);
        if !matches!(step.style, Style::Padded { .. }) {
            return Some(plain);
        }
        let jams = std::iter::successors(Some(rows), |&jam| (jam > 1).then_some(jam / 2));
        let choices = jams.flat_map(|jam| Reuse::ALL.map(|reuse| (jam, reuse)));
        let calls = choices.map(|(jam, reuse)| describe(&survey, options, jam, reuse));
        let cost = |call: &Self| call.kernel.cost(&options.machine) / call.jam as f64;
        let fitting = calls.filter(|call| call.kernel.fits(&options.machine)).chain([plain]);
        fitting.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}
