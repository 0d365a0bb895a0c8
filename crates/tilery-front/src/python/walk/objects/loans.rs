//! Whether a history may copy an array that still has a name, as in `frames.append(u)`.
//!
//! Python's list holds the array itself. A copy is as good if nothing writes the array afterwards,
//! and the caller cannot reach its cells in two ways. The trace keeps a log of what happens to
//! arrays, and the log is replayed at the end, each loop until nothing new turns up.

use std::collections::{BTreeMap, BTreeSet};

use tilery_program::{ArrayId, Storage};

use crate::python::{Tracer, Value};

pub enum Use {
    Made(ArrayId),
    Written(ArrayId),
    /// An array is copied into these rows of a history.
    Appended(ArrayId, ArrayId),
    /// All at once, each first array comes to stand for what the second did.
    Moved(Vec<(ArrayId, ArrayId)>),
    /// A loop's copy stands for an array that others can still reach.
    Shared(ArrayId, ArrayId),
    Loop {
        body: Vec<Use>,
        /// Whether it is only ever left at the end of an iteration.
        completes: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tag {
    /// It is in the history with these rows.
    Lent(ArrayId),
    StandsFor(ArrayId),
}

/// What may hold of each array.
type Tags = BTreeSet<(ArrayId, Tag)>;

#[derive(Default)]
struct Replay {
    now: Tags,
    /// All that has held since the innermost loop began.
    seen: Tags,
    /// For the rows of each history with a loan, whether it may hold one array twice.
    borrowers: BTreeMap<ArrayId, bool>,
    spoiled: BTreeSet<ArrayId>,
}

impl Tracer<'_> {
    pub(in crate::python) fn log(&mut self, what: Use) {
        if !self.outside.slots.histories.is_empty() {
            self.control.uses.push(what);
        }
    }

    /// The rows of the histories whose copies could be told from the arrays, given the `result`.
    pub(super) fn broken_loans(&self, result: &Value) -> BTreeSet<ArrayId> {
        let mut replay = Replay::default();
        replay.run(self, &self.control.uses);
        let returned = arrays_in(result);
        let is_returned = |array| returned.iter().any(|&other| self.may_alias(array, other));
        let is_visible = |array| {
            self.array(self.mirrored(array)).storage == Storage::Argument || is_returned(array)
        };
        let is_broken = |&(&rows, &repeats): &(&ArrayId, &bool)| {
            let mut lent = replay.now.iter().filter(|(_, tag)| *tag == Tag::Lent(rows));
            is_returned(rows) && (repeats || lent.any(|&(array, _)| is_visible(array)))
        };
        let exposed = replay.borrowers.iter().filter(is_broken).map(|(&rows, _)| rows);
        exposed.chain(replay.spoiled.iter().copied()).collect()
    }
}

impl Replay {
    fn run(&mut self, t: &Tracer, uses: &[Use]) {
        for step in uses {
            match step {
                Use::Made(array) => self.now.retain(|(tagged, _)| tagged != array),
                Use::Written(array) => {
                    self.spoiled.extend(self.holders(t, *array));
                    self.spoiled.extend(self.borrowers.contains_key(array).then_some(*array));
                }
                Use::Appended(array, rows) => self.append(t, *array, *rows),
                Use::Moved(moves) => {
                    let moved = |&(to, from): &(ArrayId, ArrayId)| {
                        self.tags(t, from).into_iter().map(move |tag| (to, tag))
                    };
                    let moved: Vec<_> = moves.iter().flat_map(moved).collect();
                    self.now.retain(|(array, _)| moves.iter().all(|(to, _)| to != array));
                    self.now.extend(moved);
                }
                Use::Shared(copy, array) => self.now.extend([(*copy, Tag::StandsFor(*array))]),
                Use::Loop { body, completes } => self.repeat(t, body, *completes),
            }
            self.seen.extend(&self.now);
        }
    }

    fn tags(&self, t: &Tracer, array: ArrayId) -> Vec<Tag> {
        let own = self.now.iter().filter(|(tagged, _)| t.may_alias(*tagged, array));
        own.map(|&(_, tag)| tag).collect()
    }

    /// The rows of the histories that `array` may be in.
    fn holders(&self, t: &Tracer, array: ArrayId) -> Vec<ArrayId> {
        let rows = |tag| if let Tag::Lent(rows) = tag { Some(rows) } else { None };
        self.tags(t, array).into_iter().filter_map(rows).collect()
    }

    fn append(&mut self, t: &Tracer, array: ArrayId, rows: ArrayId) {
        let holders = self.holders(t, array);
        *self.borrowers.entry(rows).or_default() |= !holders.is_empty();
        self.borrowers.extend(holders.into_iter().map(|rows| (rows, true)));
        let original = |tag| if let Tag::StandsFor(array) = tag { Some(array) } else { None };
        let same = self.tags(t, array).into_iter().filter_map(original).chain([array]);
        self.now.extend(same.flat_map(|x| t.candidates(x)).map(|x| (x, Tag::Lent(rows))));
    }

    fn repeat(&mut self, t: &Tracer, body: &[Use], completes: bool) {
        let outer = std::mem::replace(&mut self.seen, self.now.clone());
        loop {
            let (start, borrowers) = (self.now.clone(), self.borrowers.len());
            self.run(t, body);
            if self.now.is_subset(&start) && self.borrowers.len() == borrowers {
                break;
            }
            self.now.extend(start);
        }
        if !completes {
            self.now.extend(&self.seen);
        }
        self.seen.extend(outer);
    }
}

fn arrays_in(value: &Value) -> Vec<ArrayId> {
    match value {
        Value::Array(view) => vec![view.array],
        _ => value.elements().iter().flat_map(arrays_in).collect(),
    }
}
