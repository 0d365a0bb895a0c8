//! `tilery opt`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::Threads;
use super::{Result, files, mlir, note, wrong};
use crate::explain::words::counted;

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Opt {
    /// An MLIR file
    #[arg(value_name = "FILE.mlir")]
    input: PathBuf,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Allow arithmetic that is faster, but changes the last bits of results
    #[arg(long)]
    fastmath: bool,
    #[command(flatten)]
    threads: Threads,
}

const HELP: &str = "\
Each nest of affine.for becomes a call of a tiled and vectorised function, made for this machine's
vectors and caches. Everything else stays as it is, and so does a nest that cannot be read.

Example:
  tilery opt jacobi.mlir -o fast.mlir";

impl Opt {
    pub fn execute(self) -> Result<()> {
        if !mlir::is_mlir(&self.input) {
            return wrong(format!("{} is not an .mlir file", self.input.display()));
        }
        files::check(
            self.output.as_slice(),
            std::slice::from_ref(&self.input),
            "Choose another file",
        )?;
        let setting = mlir::setting(self.threads.count()?, self.fastmath)?;
        let optimised = mlir::optimise(&mlir::read(&self.input)?.1, &setting);
        files::write_text(self.output, &optimised.whole().to_string())?;
        note(&format!("rewrote {} of loops", counted(optimised.nest_count(), "group")));
        Ok(())
    }
}
