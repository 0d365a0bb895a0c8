//! Splits the ends off a loop whose subscripts or branches change there.
//!
//! In `b[i] = a[(i + 1) % n]` only the last iteration wraps, and `i > 0 ? a[i - 1] : 0` only spares
//! the first. Between those the subscripts are plainly affine, and the loop is a stencil.

use std::collections::BTreeSet;

use tilery_poly::Set;
use tilery_program::{Index, LoopId, Node, Var, for_each_node};

use super::bounds::conjunctions;
use super::loops::Head;
use super::sum::is_counter;
use super::{Parsed, Reader};

/// How far from an end a loop may be split.
const MAX_REACH: i64 = 4;
/// The most nodes that one loop may become.
const MAX_NODES: usize = 160;

impl Reader<'_> {
    /// Notes that the code would be simpler if it ran only inside `points`, or only outside.
    pub(super) fn note_border(&mut self, points: &Set) -> Parsed {
        for condition in conjunctions(points)?.into_iter().flatten() {
            let is_equality = matches!(condition, tilery_program::Condition::Zero(_));
            self.borders.extend(is_equality.then(|| -condition.affine().clone()));
            self.borders.insert(condition.affine().clone());
        }
        Ok(())
    }

    /// The iterations at which the parts of a loop start, and then its count. `whole` is the loop
    /// in one part.
    pub(super) fn cuts(&mut self, id: LoopId, count: &Index, whole: &[Node]) -> Parsed<Vec<Index>> {
        let (own, mut heads, mut tails) = (Var::Loop(id), BTreeSet::from([0]), BTreeSet::from([0]));
        for slack in &self.borders {
            let factor = slack.coefficient(&own);
            let rest = slack.clone() - Index::var(own) * factor;
            let cut = if factor == 1 { -rest } else { rest + 1 };
            let is_near = |distance: &i64| factor.abs() == 1 && (1..=MAX_REACH).contains(distance);
            heads.extend(cut.as_constant().filter(is_near));
            tails.extend((count.clone() - cut).as_constant().filter(is_near));
        }
        let (parts, mut nodes) = (heads.len() + tails.len() - 1, 0);
        for_each_node(whole, &mut |_| nodes += 1);
        if parts == 1 || nodes * parts > MAX_NODES || count.mentions(&is_counter) {
            return Ok(Vec::new());
        }
        let spare = count.clone()
            - 1
            - heads.last().unwrap_or(&0).saturating_add(*tails.last().unwrap_or(&0));
        if !self.path.is_in_branch {
            self.assume(&spare)?;
        }
        let cuts = heads
            .into_iter()
            .map(Index::from)
            .chain(tails.into_iter().rev().map(|it| count.clone() - it));
        Ok(if self.is_known(&spare)? { cuts.collect() } else { Vec::new() })
    }

    pub(super) fn in_parts(&mut self, head: &Head, cuts: &[Index]) -> Parsed<Vec<Node>> {
        let mut nodes = Vec::new();
        for (start, end) in cuts.iter().zip(&cuts[1..]) {
            if end.clone() - start == 1.into() {
                nodes.extend(self.apart(|this| this.iteration(head, start.clone()))?.1);
            } else {
                let id = self.new_counter();
                nodes.push(self.whole_periods(head, id, [start, end], 1)?);
            }
        }
        Ok(nodes)
    }
}
