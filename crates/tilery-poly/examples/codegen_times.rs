//! Times loop generation for `benchmarks/loops.py`.
//!
//! For each path on standard input it prints one line: the seconds to read the file's text, and
//! the seconds to generate its code.

use std::error::Error;
use std::time::Instant;

use tilery_poly::ast::Input;

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::io::stdin().lines() {
        let text = std::fs::read_to_string(path?)?;
        let start = Instant::now();
        let input: Input = text.parse()?;
        let read = start.elapsed();
        std::hint::black_box(input.generate()?);
        println!("{} {}", read.as_secs_f64(), (start.elapsed() - read).as_secs_f64());
    }
    Ok(())
}
