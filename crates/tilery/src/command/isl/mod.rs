//! `tilery isl`: the integer-set library on isl's text formats.

mod eval;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use tilery_poly::flow::Accesses;
use tilery_poly::scheduler::Constraints;
use tilery_poly::{Error, ast, with_budget};

use super::{Result, say, wrong};

const LARGEST_INPUT: u64 = 8 << 20;

/// How much of a long line is shown on each side of an error.
const EXCERPT: usize = 60;

#[derive(Args)]
pub struct Isl {
    #[command(subcommand)]
    action: Action,
    /// Give up after this many operations, of which fifty million take about a second
    #[arg(long, global = true, value_name = "OPERATIONS")]
    budget: Option<u64>,
}

#[derive(Subcommand)]
enum Action {
    /// Calculate with sets and maps, or draw one
    Eval(eval::Eval),
    /// Print the loops of a schedule as a C fragment
    Codegen {
        /// A schedule tree (.st), or a schedule map, a context and options (.in); `-` is standard input
        file: PathBuf,
    },
    /// Print the dataflow dependences of some accesses
    Flow {
        /// Sinks, sources, kills and a schedule (.ai); `-` is standard input
        file: PathBuf,
    },
    /// Print a schedule tree that respects some dependences
    Schedule {
        /// A domain, and validity, proximity and coincidence constraints (.sc); `-` is standard input
        file: PathBuf,
    },
}

impl Isl {
    pub fn execute(self) -> Result<()> {
        let work = || match self.action {
            Action::Eval(eval) => eval.execute(),
            Action::Codegen { file } => translate(&file, ast::codegen),
            Action::Schedule { file } => {
                translate(&file, |text| Ok(text.parse::<Constraints>()?.schedule()?.to_string()))
            }
            Action::Flow { file } => {
                translate(&file, |text| Ok(text.parse::<Accesses>()?.relations()?.to_string()))
            }
        };
        match self.budget {
            Some(operations) => with_budget(operations, work),
            None => work(),
        }
    }
}

fn translate(path: &Path, work: fn(&str) -> tilery_poly::Result<String>) -> Result<()> {
    let source = Source::read(path)?;
    let text = work(&source.text).map_err(|error| source.explain(error))?;
    say(&if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" })
}

/// A text, and what to call it in errors.
struct Source {
    name: String,
    text: String,
}

impl Source {
    /// `-` is standard input.
    fn read(path: &Path) -> Result<Self> {
        let (name, input): (_, io::Result<Box<dyn Read>>) = match path.to_str() {
            Some("-") => ("standard input".into(), Ok(Box::new(io::stdin()))),
            _ => (path.display().to_string(), File::open(path).map(|file| Box::new(file) as _)),
        };
        let mut bytes = Vec::new();
        input
            .and_then(|input| input.take(LARGEST_INPUT + 1).read_to_end(&mut bytes))
            .or_else(|error| wrong(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > LARGEST_INPUT {
            return wrong(format!("{name} is larger than {} MiB", LARGEST_INPUT >> 20));
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { name, text })
    }

    /// Words a failure of the library, with the line that it is about.
    fn explain(&self, error: Error) -> crate::Error {
        let mut message = match &error {
            Error::Syntax { line, column, .. } => {
                format!("{}:{error}\n{}", self.name, self.excerpt(*line, *column))
            }
            _ => format!("{}: {error}", self.name),
        };
        if error.to_string().ends_with(&Error::BudgetSpent.to_string()) {
            message += "\nA larger --budget allows more time and memory";
        }
        crate::Error::Usage(message)
    }

    fn excerpt(&self, line: usize, column: usize) -> String {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or("");
        let skipped = column.saturating_sub(1 + EXCERPT);
        let shown = text.chars().skip(skipped).take(2 * EXCERPT);
        let shown: String = shown.map(|it| if it.is_control() { ' ' } else { it }).collect();
        format!("  {shown}\n  {:>1$}", "^", column - skipped)
    }
}
