//! Times the set operations of a [journal](tilery_poly::journal), for `benchmarks/sets.py`.
//!
//! For each line of standard input it prints the nanoseconds taken and the result. An argument
//! repeats the whole journal that many times, for a profiler.

use std::error::Error;
use std::hint::black_box;
use std::io::{self, BufWriter, Write};
use std::time::Instant;

use tilery_poly::{Affine, Dim, Extremum, Function, Result, Set};

enum Answer {
    Set(Set),
    Truth(bool),
    Value(Extremum),
}

type Operation = Box<dyn Fn() -> Result<Answer>>;

fn prepare(line: &str) -> Result<Operation, Box<dyn Error>> {
    let mut fields = line.split('\t');
    let [name, first, second] = std::array::from_fn(|_| fields.next().unwrap_or("{ }"));
    let a: Set = first.parse()?;
    if let "minimum" | "maximum" = name {
        let objective = objective(second)?;
        let optimum = if name == "minimum" { Set::minimum } else { Set::maximum };
        return Ok(Box::new(move || optimum(&a, &objective).map(Answer::Value)));
    }
    let operation: fn(&Set, &Set) -> Result<Answer> = match name {
        "union" => |a, b| Ok(Answer::Set(a.union(b))),
        "intersect" => |a, b| a.intersect(b).map(Answer::Set),
        "intersect_params" => |a, b| a.intersect_params(b).map(Answer::Set),
        "subtract" => |a, b| a.subtract(b).map(Answer::Set),
        "gist" => |a, b| a.gist(b).map(Answer::Set),
        "gist_params" => |a, b| a.gist_params(b).map(Answer::Set),
        "coalesce" => |a, _| a.coalesce().map(Answer::Set),
        "simple_hull" => |a, _| a.simple_hull().map(Answer::Set),
        "make_disjoint" => |a, _| a.make_disjoint().map(Answer::Set),
        "param_set" => |a, _| a.param_set().map(Answer::Set),
        "is_empty" => |a, _| a.is_empty().map(Answer::Truth),
        "is_subset" => |a, b| a.is_subset(b).map(Answer::Truth),
        "is_equal" => |a, b| a.is_equal(b).map(Answer::Truth),
        "is_disjoint" => |a, b| a.is_disjoint(b).map(Answer::Truth),
        other => return Err(format!("unknown operation `{other}`").into()),
    };
    let b: Set = second.parse()?;
    Ok(Box::new(move || operation(&a, &b)))
}

/// The value of a function, over the dimensions of the set that it takes.
fn objective(text: &str) -> Result<Affine<Dim>> {
    let value = &text.parse::<Function>()?.cases()?[0].values[0];
    Ok(value.substitute(&|dim| match dim {
        Dim::In(position) => Affine::var(Dim::Out(*position)),
        other => Affine::var(other.clone()),
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let repeats = std::env::args().nth(1).map_or(Ok(0), |count| count.parse())?;
    let operations: Vec<_> =
        io::stdin().lines().map(|line| prepare(&line?)).collect::<Result<_, _>>()?;
    for operation in (0..repeats).flat_map(|_| &operations) {
        black_box(operation()?);
    }
    let mut times = Vec::new();
    for operation in &operations {
        let start = Instant::now();
        black_box(operation()?);
        times.push(start.elapsed().as_nanos());
    }
    let mut output = BufWriter::new(io::stdout().lock());
    for (operation, time) in operations.iter().zip(times) {
        match operation()? {
            Answer::Set(set) => writeln!(output, "{time}\t{set}")?,
            Answer::Truth(truth) => writeln!(output, "{time}\t{truth}")?,
            Answer::Value(value) => writeln!(output, "{time}\t{value:?}")?,
        }
    }
    Ok(())
}
