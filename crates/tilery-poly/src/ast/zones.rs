//! Options that hold for only some iterations of a loop: isolation, classes and partial kinds.

use super::code::Item;
use super::context::Context;
use super::guards::guarded;
use super::loops::Level;
use super::order::{may_precede, sorted};
use super::part::{Part, restrict};
use crate::Result;
use crate::formula::{Conjunction, Constraint, Formula};
use crate::linear::{Linear, Var};
use crate::schedule::LoopKind;

/// A formula on whole dates, `Out`, as one on their dimensions up to `depth`.
pub(super) fn up_to(depth: usize, formula: &Formula) -> Result<Formula> {
    let hidden = formula.rename(|var| match *var {
        Var::Out(position) if position > depth => Some(Var::Local(position)),
        _ => None,
    });
    hidden.eliminate_locals()
}

/// A formula on dates, `Out`, as one on the enclosing iterators and the next.
pub(super) fn at_dates(formula: &Formula, context: &Context) -> Formula {
    let mut dates = context.dates();
    dates.push(Linear::var(context.iterator()));
    formula.substitute(&|var| match var {
        Var::Out(position) => Some(dates[*position].clone()),
        _ => None,
    })
}

/// The parts before the hull of `isolated`, those inside it, and the rest.
pub(super) fn isolate(
    parts: Vec<Part>,
    isolated: &Formula,
    context: &Context,
) -> Result<[Vec<Part>; 3]> {
    let iterator = context.iterator();
    let here = at_dates(&up_to(context.depth(), isolated)?, context);
    let Some(hull) = here.simple_hull()?.pieces.pop() else { return Ok([parts, vec![], vec![]]) };
    let walls = hull.sides().filter(|side| !side.floors_mention(&|var| *var == iterator));
    let mut walls = context.simplify(walls.map(Constraint::non_negative).collect())?;
    let is_lower =
        |wall: &Constraint| wall.expr.coefficient(&iterator).is_some_and(|k| k.is_positive());
    walls.sort_by_key(|wall| (!is_lower(wall), context.settles(&wall.expr)));
    let beyond = (0..walls.len())
        .map(|at| [&walls[..at], &[Constraint::negative(walls[at].expr.clone())]].concat());
    let beyond: Vec<_> = beyond.collect();
    let (before, after) = beyond.split_at(walls.iter().filter(|wall| is_lower(wall)).count());
    Ok([
        restrict(&parts, before.iter().map(Vec::as_slice), context)?,
        restrict(&parts, [&walls[..]], context)?,
        restrict(&parts, after.iter().map(Vec::as_slice), context)?,
    ])
}

/// The options of a schedule map for one dimension, as formulas on the dates up to it.
#[derive(Default)]
pub(super) struct Zones {
    /// Where two kinds overlap, the earlier one holds.
    pub kinds: Vec<(LoopKind, Formula)>,
    /// Iterations of different classes do not share a loop.
    pub classes: Vec<Formula>,
}

/// A convex range of iterations with one kind and class, and the parts cut to it.
struct Zone {
    kind: LoopKind,
    class: usize,
    range: Conjunction,
    parts: Vec<Part>,
}

impl Zones {
    pub fn scan(&self, level: Level, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        let is_everywhere = |zone: &Formula| zone.pieces.iter().any(|p| p.constraints().is_empty());
        match self.kinds.first() {
            _ if !self.classes.is_empty() => {}
            None => return level.scan(parts, context),
            Some((kind, zone)) if is_everywhere(zone) => {
                return level.of_kind(*kind).scan(parts, context);
            }
            Some(_) => {}
        }
        let mut zones = self.cut(&parts, context)?;
        let Some(&Zone { kind, class, .. }) = zones.first() else { return Ok(Vec::new()) };
        let is_uniform = zones.iter().all(|zone| (zone.kind, zone.class) == (kind, class));
        if zones.len() == 1 || (is_uniform && kind != LoopKind::Unroll) {
            return level.of_kind(kind).scan(parts, context);
        }
        let range = |at: usize| zones[at].range.constraints();
        let mut items = Vec::new();
        for group in sorted(zones.len(), |a, b| may_precede(range(a), range(b), context))? {
            let kind = zones[group[0]].kind;
            let is_shared = group.iter().all(|&at| zones[at].kind == kind);
            let level = level.of_kind(if is_shared { kind } else { LoopKind::Default });
            let parts = group.iter().flat_map(|&at| std::mem::take(&mut zones[at].parts)).collect();
            items.extend(guarded(parts, context, &|parts, context| level.scan(parts, context))?);
        }
        Ok(items)
    }

    fn cut(&self, parts: &[Part], context: &Context) -> Result<Vec<Zone>> {
        let kinds = partition(self.kinds.iter().map(|(_, zone)| zone), context)?;
        let mut zones = Vec::new();
        for (class, members) in partition(&self.classes, context)?.iter().enumerate() {
            for (at, zone) in kinds.iter().enumerate() {
                let kind = self.kinds.get(at).map_or(LoopKind::Default, |(kind, _)| *kind);
                for range in members.intersect(zone)?.coalesce()?.make_disjoint()?.pieces {
                    let parts = restrict(parts, [range.constraints()], context)?;
                    zones.extend((!parts.is_empty()).then_some(Zone { kind, class, range, parts }));
                }
            }
        }
        Ok(zones)
    }
}

/// Each formula less the earlier ones, and then all that is left.
fn partition<'a>(
    formulas: impl IntoIterator<Item = &'a Formula>,
    context: &Context,
) -> Result<Vec<Formula>> {
    let (mut cells, mut rest) = (Vec::new(), Formula::all([]));
    for formula in formulas {
        let formula = at_dates(formula, context);
        cells.push(formula.intersect(&rest)?);
        rest = rest.subtract(&formula)?;
    }
    cells.push(rest);
    Ok(cells)
}
