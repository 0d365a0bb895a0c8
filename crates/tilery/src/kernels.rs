//! The kernels of one program: the cost model's, and those that were tuned for a size.

use std::iter::successors;
use std::sync::OnceLock;

use tilery_front::Admitted;
use tilery_opt::Schedule;
use tilery_program::{Index, Node, Program, Var};
use tilery_runtime::{Cache, Kernel, Note};

use crate::Error;
use crate::pipeline::Setting;

/// A tuned schedule serves grids with up to this many times more or fewer cells.
const SIZE_RATIO: f64 = 2.0;
const MAX_REMEMBERED: usize = 32;

pub struct Kernels {
    pub setting: Setting,
    /// Where tuned schedules are kept. A program with no loop has nothing to tune.
    note: Option<Note>,
    /// The distinct shapes of its arrays, by the largest of which a call's size is told.
    shapes: Vec<Vec<Index>>,
    untuned: Choice,
}

/// A link in a list that only grows, so that calls read it with no lock.
#[derive(Default)]
pub struct Choice {
    /// The size that it was tuned for, if it was.
    cells: Option<u64>,
    schedule: Schedule,
    kernel: OnceLock<Kernel>,
    newer: OnceLock<Box<Choice>>,
}

impl Kernels {
    pub fn new(program: &Program, setting: Setting) -> Self {
        let note =
            has_loop(&program.body).then(|| Cache::from_env().note(&topic(program, &setting)));
        let is_fixed = |shape: &Vec<Index>| {
            !shape.iter().any(|length| length.mentions(&|var| !matches!(var, Var::Param(_))))
        };
        let mut shapes: Vec<_> =
            program.arrays.values().map(|array| array.shape.clone()).filter(is_fixed).collect();
        shapes.sort();
        shapes.dedup();
        let kernels = Self { setting, note, shapes, untuned: Choice::default() };
        kernels.remembered().into_iter().for_each(|(cells, schedule)| kernels.add(cells, schedule));
        kernels
    }

    pub fn is_tunable(&self) -> bool {
        self.note.is_some()
    }

    /// The one that was tuned for the nearest size, and among those the newest.
    pub fn choice(&self, call: &Admitted) -> &Choice {
        if self.untuned.newer.get().is_none() {
            return &self.untuned;
        }
        let (cells, mut nearest) = (self.cells(call) as f64, (SIZE_RATIO, &self.untuned));
        for choice in successors(Some(&self.untuned), |it| it.newer.get().map(Box::as_ref)) {
            let ratio = choice.cells.map_or(f64::INFINITY, |tuned| tuned as f64 / cells);
            let ratio = ratio.max(ratio.recip());
            if ratio <= nearest.0 {
                nearest = (ratio, choice);
            }
        }
        nearest.1
    }

    /// Uses `schedule` for calls of this size from now on. Says whether other processes will too.
    pub fn remember(&self, call: &Admitted, schedule: Schedule) -> bool {
        let (cells, mut entries) = (self.cells(call), self.remembered());
        self.add(cells, schedule);
        entries.retain(|entry| entry.0 != cells);
        entries.push((cells, schedule));
        let newest = &entries[entries.len().saturating_sub(MAX_REMEMBERED)..];
        let text: String = newest.iter().map(write_entry).collect();
        self.note.as_ref().is_some_and(|note| note.write(&text))
    }

    fn remembered(&self) -> Vec<(u64, Schedule)> {
        let text = self.note.as_ref().and_then(Note::read).unwrap_or_default();
        text.lines().take(MAX_REMEMBERED).filter_map(read_entry).collect()
    }

    fn add(&self, cells: u64, schedule: Schedule) {
        let mut new = Box::new(Choice { cells: Some(cells), schedule, ..Choice::default() });
        let mut last = &self.untuned;
        while let Err(refused) = last.newer.set(new) {
            (new, last) = (refused, last.newer.get().expect("it was set"));
        }
    }

    fn cells(&self, call: &Admitted) -> u64 {
        let cells = |shape| call.dims(shape).into_iter().fold(1, i64::saturating_mul);
        self.shapes.iter().map(cells).fold(1, i64::max) as u64
    }
}

impl Choice {
    pub fn tuned(&self) -> Option<Schedule> {
        self.cells.map(|_| self.schedule)
    }

    pub fn built(&self) -> Option<&Kernel> {
        self.kernel.get()
    }

    pub fn build(&self, program: &Program, setting: &Setting) -> Result<&Kernel, Error> {
        let kernel = setting.build(&setting.c(program, self.schedule)?)?;
        Ok(self.kernel.get_or_init(|| kernel))
    }
}

fn has_loop(nodes: &[Node]) -> bool {
    let is_or_has = |node: &Node| {
        matches!(node, Node::Loop(_)) || node.lists().into_iter().any(|list| has_loop(list))
    };
    nodes.iter().any(is_or_has)
}

/// All that a schedule's speed depends on but the size. Names and line numbers are left out, so
/// that an edit elsewhere in the file does not lose it.
fn topic(program: &Program, setting: &Setting) -> String {
    fn forget_lines(nodes: &mut [Node]) {
        for node in nodes {
            if let Node::Statement(statement) = node {
                statement.origin = Default::default();
            }
            node.lists_mut().into_iter().for_each(|list| forget_lines(list));
        }
    }
    let mut bare = Program { name: String::new(), ..program.clone() };
    bare.arrays.values_mut().for_each(|array| array.name.clear());
    bare.inputs.values_mut().for_each(|input| input.name.clear());
    forget_lines(&mut bare.body);
    format!("{} {setting:?} {bare:?}", env!("CARGO_PKG_VERSION"))
}

fn write_entry(
    &(cells, Schedule { depth, scratch_bytes, row_cells, rows, skewed }): &(u64, Schedule),
) -> String {
    let fields = [
        depth.map(u32::from),
        scratch_bytes,
        row_cells,
        rows.map(u32::from),
        skewed.map(u32::from),
    ];
    let fields = fields.map(|field| field.map_or("-".into(), |number| number.to_string()));
    format!("{cells} {}\n", fields.join(" "))
}

fn read_entry(line: &str) -> Option<(u64, Schedule)> {
    fn field<T: std::str::FromStr>(text: &str) -> Option<Option<T>> {
        if text == "-" { Some(None) } else { text.parse().ok().map(Some) }
    }
    let [cells, depth, scratch, row, rows, skewed] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (depth, scratch_bytes) = (field(depth)?, field(scratch)?);
    let (row_cells, rows) = (field(row)?, field(rows)?);
    let skewed = field::<u8>(skewed)?.map(|it| it > 0);
    let schedule = Schedule { depth, scratch_bytes, row_cells, rows, skewed };
    Some((cells.parse().ok()?, schedule))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_as_it_was_written() {
        let full = Schedule {
            depth: Some(0),
            scratch_bytes: Some(1 << 20),
            row_cells: Some(64),
            rows: Some(2),
            skewed: Some(true),
        };
        for entry in [(1 << 40, full), (1, Schedule::default())] {
            assert_eq!(read_entry(write_entry(&entry).trim_end()), Some(entry));
        }
        assert_eq!(read_entry("100 - - - 256 -"), None);
        assert_eq!(read_entry("100 4"), None);
    }
}
