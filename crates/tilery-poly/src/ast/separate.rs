//! Cuts the range of a loop wherever a statement starts or stops.
//!
//! The ranges `0 <= c < n` and `0 <= c < m` are cut into `c < min(n, m)`, `m <= c < n` and
//! `n <= c < m`. The cuts are then sorted. Those whose order depends on the parameters or the
//! outer loops stay together in one loop.
//!
//! Source: Quilleré, Rajopadhye and Wilde, "Generation of efficient nested loops from polyhedra"
//! (2000).

use indexmap::IndexSet;

use super::context::{Context, EFFORT, contradict};
use super::order::{may_precede, range, sorted};
use super::part::{Part, has_unknown, restrict};
use super::stride::is_strided;
use crate::Result;
use crate::budget::{attempt, spend_on_rows};
use crate::formula::{Conjunction, Constraint, Formula, tidy};

/// More loops than this repeat too much code, unless they are asked for.
const FEW_GROUPS: usize = 6;

type Range = Vec<Constraint>;

/// Iterations in which the same parts run.
struct Region {
    range: Range,
    /// Positions among the distinct ranges of the parts.
    inside: Vec<usize>,
}

/// Groups that share out the instances, in the order of their iterations, such that the same parts
/// run throughout each. Their shadows are stale.
///
/// Only the bounds that a part states count. Past those that its inner loops imply, it needs no
/// guard anyway.
pub(super) fn separate(parts: Vec<Part>, context: &Context) -> Result<Vec<Vec<Part>>> {
    let stated = |part: &Part| {
        part.constraints.iter().filter(|own| !has_unknown(&own.expr)).cloned().collect()
    };
    let (ranges, range_of) = distinct(parts.iter().map(stated), context)?;
    if ranges.len() == 1 {
        return Ok(vec![parts]);
    }
    let mut stretches = Vec::new();
    for Region { range, inside } in merged(regions(&ranges, context)?, context)? {
        let own = parts.iter().zip(&range_of).filter(|(_, at)| inside.contains(at));
        let own = restrict(own.map(|(part, _)| part), [&range[..]], context)?;
        stretches.push((range, own));
    }
    in_order(stretches, context)
}

/// As [`separate`], but only where a few more loops save idle iterations.
pub(super) fn few_groups(parts: Vec<Part>, context: &Context) -> Result<Vec<Vec<Part>>> {
    // Where a strided part runs alone, it can have its stride back.
    if parts.iter().any(|part| is_strided(part, context))
        && let Some(groups) = attempt(50 * EFFORT, || separate(parts.clone(), context))?
        && groups.len() <= FEW_GROUPS
    {
        return Ok(groups);
    }
    convex_groups(parts, context)
}

/// Cuts only as far as it takes for no loop to cover a gap between the shadows.
fn convex_groups(parts: Vec<Part>, context: &Context) -> Result<Vec<Vec<Part>>> {
    if parts.iter().all(|part| part.shadow == parts[0].shadow) {
        return Ok(vec![parts]);
    }
    let (ranges, _) = distinct(parts.iter().map(range), context)?;
    let facts = || context.facts().cloned();
    let union =
        ranges.into_iter().filter_map(|range| Conjunction::new(range.into_iter().chain(facts())));
    let covers =
        attempt(20 * EFFORT, || union.collect::<Formula>().coalesce())?.unwrap_or_default();
    if !(2..=FEW_GROUPS).contains(&covers.pieces.len()) {
        return Ok(vec![parts]);
    }
    let covers = covers.pieces.into_iter().map(|cover| context.simplify(cover.into_constraints()));
    let covers = covers.collect::<Result<Vec<_>>>()?;
    let mut stretches = Vec::new();
    for (at, cover) in covers.iter().enumerate() {
        for range in outside(cover, &covers[..at], context)? {
            let own = restrict(&parts, [&range[..]], context)?;
            stretches.push((range, own));
        }
    }
    let groups = in_order(stretches, context)?;
    Ok(if groups.len() == 1 { vec![parts] } else { groups })
}

/// Sorts disjoint ranges with their parts, and joins those that have no fixed order.
fn in_order(mut stretches: Vec<(Range, Vec<Part>)>, context: &Context) -> Result<Vec<Vec<Part>>> {
    stretches.retain(|(_, parts)| !parts.is_empty());
    let groups =
        sorted(stretches.len(), |a, b| may_precede(&stretches[a].0, &stretches[b].0, context))?;
    let mut take = |at: usize| std::mem::take(&mut stretches[at].1);
    Ok(groups.into_iter().map(|group| group.into_iter().flat_map(&mut take).collect()).collect())
}

/// The ranges, simplified, filled in and without repeats, and the position there of each.
fn distinct(
    ranges: impl Iterator<Item = Range>,
    context: &Context,
) -> Result<(Vec<Range>, Vec<usize>)> {
    let mut stated = IndexSet::new();
    let iterator = context.iterator();
    let first = ranges.map(|mut range| {
        range.retain(|own| !own.expr.floors_mention(&|var| *var == iterator));
        stated.insert_full(range).0
    });
    let first: Vec<_> = first.collect();
    if stated.len() == 1 {
        return Ok((stated.into_iter().collect(), first));
    }
    let (mut simple, mut second) = (IndexSet::new(), Vec::new());
    for mut range in stated {
        range.sort_by_key(|constraint| context.settles(&constraint.expr));
        second.push(simple.insert_full(context.simplify(range)?).0);
    }
    Ok((simple.into_iter().collect(), first.into_iter().map(|at| second[at]).collect()))
}

/// Disjoint regions, each wholly inside or outside any one of the ranges.
fn regions(ranges: &[Range], context: &Context) -> Result<Vec<Region>> {
    let mut regions: Vec<Region> = Vec::new();
    for (at, range) in ranges.iter().enumerate() {
        let mut met = Vec::new();
        for Region { range: old, inside } in std::mem::take(&mut regions) {
            let Some(outside) = difference(&old, range, context)? else {
                regions.push(Region { range: old, inside });
                continue;
            };
            met.extend_from_slice(&inside);
            let common =
                if outside.is_empty() { Ok(old) } else { tidy([old, range.clone()].concat()) };
            regions.extend(
                common.map(|range| Region { range, inside: [&inside[..], &[at]].concat() }),
            );
            regions
                .extend(outside.into_iter().map(|range| Region { range, inside: inside.clone() }));
        }
        met.sort_unstable();
        met.dedup();
        let fresh = outside(range, met.into_iter().map(|earlier| &ranges[earlier]), context)?;
        regions.extend(fresh.into_iter().map(|range| Region { range, inside: vec![at] }));
    }
    Ok(regions)
}

/// Disjoint ranges that make up `range` less `hole`, or `None` if the two do not meet.
fn difference(
    range: &[Constraint],
    hole: &[Constraint],
    context: &Context,
) -> Result<Option<Vec<Range>>> {
    spend_on_rows(range.len() + hole.len())?;
    let iterator = context.iterator();
    let mut walls: Vec<_> =
        hole.iter().flat_map(Constraint::sides).map(Constraint::non_negative).collect();
    // Cutting along the iterator first leaves whole the iterations that the hole never reaches.
    walls.sort_by_key(|wall| wall.expr.coefficient(&iterator).is_none());
    if range.iter().any(|own| walls.iter().any(|wall| contradict(own, wall))) {
        return Ok(None);
    }
    let walls = context.ask(|solver| {
        solver.assuming(range, |within| {
            if within.admits(&walls)? {
                within.irredundant_within(EFFORT, walls).map(Some)
            } else {
                Ok(None)
            }
        })
    })?;
    Ok(walls.map(|walls| {
        let beyond = (0..walls.len()).filter_map(|at| {
            let failed = Constraint::negative(walls[at].expr.clone());
            tidy(range.iter().chain(&walls[..at]).cloned().chain([failed])).ok()
        });
        beyond.collect()
    }))
}

/// Disjoint ranges that make up `range` less the holes.
fn outside<'a>(
    range: &Range,
    holes: impl IntoIterator<Item = &'a Range>,
    context: &Context,
) -> Result<Vec<Range>> {
    let mut left = vec![range.clone()];
    for hole in holes {
        for rest in std::mem::take(&mut left) {
            left.extend(difference(&rest, hole, context)?.unwrap_or_else(|| vec![rest]));
        }
    }
    Ok(left)
}

/// Joins the regions of the same parts where that leaves them convex, and simplifies all.
fn merged(mut regions: Vec<Region>, context: &Context) -> Result<Vec<Region>> {
    let mut merged = Vec::new();
    while let Some(inside) = regions.first().map(|first| first.inside.clone()) {
        let alike = regions.extract_if(.., |region| region.inside == inside);
        let mut ranges: Vec<_> = alike.map(|region| region.range).collect();
        if ranges.len() > 1 {
            let union: Formula = ranges.iter().cloned().filter_map(Conjunction::new).collect();
            if let Some(fewer) = attempt(4 * EFFORT, || union.coalesce())?
                && fewer.pieces.len() < ranges.len()
                && let Some(fewer) = attempt(4 * EFFORT, || fewer.make_disjoint())?
                && fewer.pieces.len() < ranges.len()
            {
                ranges = fewer.pieces.into_iter().map(Conjunction::into_constraints).collect();
            }
        }
        for mut range in ranges {
            range.sort_by_key(|constraint| context.settles(&constraint.expr));
            merged.push(Region { range: context.simplify(range)?, inside: inside.clone() });
        }
    }
    Ok(merged)
}
