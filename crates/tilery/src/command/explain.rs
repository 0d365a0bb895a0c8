//! `tilery explain`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::{Function, Threads};
use super::{Result, emit, files, say};

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Explain {
    #[command(flatten)]
    function: Function,
    /// Each argument as `run` takes it, or its type as `emit` does
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    /// Write to this file: a page with pictures if it ends in .html, and otherwise the text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

const HELP: &str = "\
Examples:
  tilery explain heat.py:heat u=@u.npy alpha=0.1 steps=1000
  tilery explain heat.py:heat 'u=f64[4096,4096]' alpha=f64 steps=1000 -o heat.html";

impl Explain {
    pub fn execute(self) -> Result<()> {
        let kernel = self.threads.of(self.function.kernel()?)?;
        let given = emit::typical_call(&kernel, &self.arguments)?;
        let inputs = [&given.files[..], &kernel.top.files()].concat();
        files::check(self.output.as_slice(), &inputs, "Choose another file")?;
        let explanation = kernel.with_jit(&given.passed(), &mut |_| false, |jit, call| {
            call.has_examples = true;
            jit.explain(call)
        })?;
        let Some(path) = self.output.filter(|path| path.as_os_str() != "-") else {
            return say(&format!("{explanation}\n"));
        };
        let text = explanation.for_file(&path);
        files::write(vec![(path, Box::new(|file| file.write_all(text.as_bytes())))])
    }
}
