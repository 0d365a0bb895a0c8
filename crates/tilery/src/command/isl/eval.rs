//! `tilery isl eval`.

use std::path::PathBuf;

use clap::Args;
use tilery_poly::calculator::{self, OPERATORS};

use super::Source;
use crate::command::{Result, files, say, wrong};

#[derive(Args)]
#[command(after_help = format!("Operators, tightest first:\n  {OPERATORS}\n\n{EXAMPLES}"))]
pub struct Eval {
    /// Expressions and `NAME := EXPR`, separated by `;`, or `-` to read them from standard input
    #[arg(value_name = "EXPR", required_unless_present = "file")]
    script: Option<String>,
    /// Read the statements from this file
    #[arg(short, long, value_name = "FILE", conflicts_with = "script")]
    file: Option<PathBuf>,
    /// Draw the last result: a set of two dimensions, or a map from one to its tiles
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  tilery isl eval 'lexmax [n] -> { [i, j] : 0 <= j <= i < n }'
  tilery isl eval '{ [t, i] -> [t // 4, (t + i) // 4] } * { [0:11, 0:7] }' --svg tiles.svg";

impl Eval {
    pub fn execute(self) -> Result<()> {
        let source = match self.script {
            Some(text) if text != "-" => Source { name: "expression".into(), text },
            _ => Source::read(self.file.as_deref().unwrap_or("-".as_ref()))?,
        };
        let is_piped = self.svg.as_ref().is_some_and(|path| path.as_os_str() == "-");
        let outputs = if is_piped { &[] } else { self.svg.as_slice() };
        files::check(outputs, self.file.as_slice(), "Choose another file")?;
        let results = calculator::evaluate(&source.text).map_err(|error| source.explain(error))?;
        if let Some(path) = self.svg {
            let Some(last) = results.last() else { return wrong("there is no result to draw") };
            let picture = calculator::svg(last).map_err(|error| source.explain(error))?;
            if is_piped {
                return say(&picture);
            }
            files::write(vec![(path, Box::new(|file| file.write_all(picture.as_bytes())))])?;
        }
        results.iter().try_for_each(|result| say(&format!("{result}\n")))
    }
}
