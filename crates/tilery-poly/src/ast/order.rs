//! Puts stretches of one loop in order, and keeps together those that interleave.
//!
//! If no instance of `B` comes before one of `A`, then `A` can have a loop of its own ahead of
//! that of `B`. The groups are the strongly connected components of "may come before".

use super::bounds::is_crowded;
use super::context::{Context, contradict};
use super::part::{Part, has_unknown};
use crate::Result;
use crate::budget::{spend, spend_on_rows};
use crate::formula::Constraint;
use crate::int::Int;
use crate::linear::{Linear, Var};

/// How the rest of the schedule orders two instances that share an iteration.
pub(super) struct TieBreak {
    /// The second's value less the first's, for each further dimension.
    pub leads: Vec<Linear>,
    /// Whether the first may come first if all of those are zero.
    pub otherwise: bool,
}

impl TieBreak {
    /// The lexicographic order of two lists of values.
    pub fn between(first: &[Linear], second: &[Linear], otherwise: bool) -> Self {
        let leads = first.iter().zip(second).map(|(own, other)| other.clone() - own).collect();
        Self { leads, otherwise }
    }
}

pub(super) type TieBreaker<'a> = dyn Fn(&Part, &Part) -> TieBreak + 'a;

/// The parts, whose shadows must be cast, in groups that can be scanned one after the other.
///
/// If `is_atomic`, a statement stays in one group, and a crowd is told apart only by inspection.
pub(super) fn components(
    parts: Vec<Part>,
    is_atomic: bool,
    tie_breaker: &TieBreaker,
    context: &Context,
) -> Result<Vec<Vec<Part>>> {
    let ranges: Vec<_> = parts.iter().map(range).collect();
    let is_hurried = is_atomic && is_crowded(&parts);
    let groups = sorted(parts.len(), |a, b| {
        let (first, second) = (&parts[a], &parts[b]);
        if first.statement == second.statement && (is_atomic || first.shadow == second.shadow) {
            return Ok(true);
        }
        if plainly_follows(&ranges[a], &ranges[b], context) {
            return Ok(false);
        }
        let may_lead = match is_hurried {
            true => !first.shadow.starts_at_end_of(&second.shadow),
            false => may_precede(&ranges[a], &ranges[b], context)?,
        };
        Ok(may_lead || wins_tie(first, second, tie_breaker, context)?)
    })?;
    let mut parts: Vec<_> = parts.into_iter().map(Some).collect();
    let take = |group: Vec<usize>| group.into_iter().filter_map(|at| parts[at].take()).collect();
    Ok(groups.into_iter().map(take).collect())
}

/// The shadow of a part, and its other constraints that have no unknown.
pub(super) fn range(part: &Part) -> Vec<Constraint> {
    let mut range: Vec<_> = part.shadow.constraints().collect();
    let is_new = |own: &&Constraint| !has_unknown(&own.expr) && !range.contains(own);
    let more: Vec<_> = part.constraints.iter().filter(is_new).cloned().collect();
    range.extend(more);
    range
}

/// Whether inspection shows that all iterations in `first` come after those in `second`.
fn plainly_follows(first: &[Constraint], second: &[Constraint], context: &Context) -> bool {
    let iterator = context.iterator();
    let mut starts = first.iter().filter(|own| {
        !own.expr.coefficient(&iterator).is_some_and(Int::is_negative)
            && own.expr.floors().next().is_none()
    });
    starts.any(|own| second.iter().any(|other| contradict(own, other)))
}

/// Whether, in one run of the loop, an iteration in `first` may come before one in `second`.
pub(super) fn may_precede(
    first: &[Constraint],
    second: &[Constraint],
    context: &Context,
) -> Result<bool> {
    if plainly_follows(first, second, context) {
        return Ok(false);
    }
    let (iterator, later) = (context.iterator(), Linear::var(Var::In(context.depth() + 1)));
    let mut system = first.to_vec();
    system.extend(second.iter().map(|c| c.with_expr(c.expr.replace(&iterator, &later))));
    system.push(Constraint::negative(Linear::var(iterator) - &later));
    Ok(!context.excludes(&system)?)
}

/// Whether an instance of `first` may come before one of `second` in the same iteration.
fn wins_tie(first: &Part, second: &Part, breaker: &TieBreaker, context: &Context) -> Result<bool> {
    let second = second.apart_from(first);
    let mut system = [&first.constraints[..], &second.constraints].concat();
    spend_on_rows(system.len())?;
    if context.excludes(&system)? {
        return Ok(false);
    }
    let TieBreak { leads, otherwise } = breaker(first, &second);
    for lead in leads {
        match lead.as_constant() {
            Some(lead) if lead.is_zero() => continue,
            Some(lead) => return Ok(lead.is_positive() && !context.excludes(&system)?),
            None => system.push(Constraint::non_negative(lead.clone() - Int::ONE)),
        }
        if !context.excludes(&system)? {
            return Ok(true);
        }
        system.pop();
        system.push(Constraint::zero(lead));
    }
    Ok(otherwise && !context.excludes(&system)?)
}

/// The strongly connected components of a relation on `0..count`, none before one that leads to it.
pub(super) fn sorted(
    count: usize,
    mut precedes: impl FnMut(usize, usize) -> Result<bool>,
) -> Result<Vec<Vec<usize>>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    // For each group, the groups that have an item before one of its own.
    let mut leaders: Vec<Vec<usize>> = Vec::new();
    // Most items interleave with one that was seen, and so need no place of their own.
    'items: for item in 0..count {
        spend(groups.len())?;
        let mut links = Vec::new();
        for group in &mut groups {
            let link = (precedes(group[0], item)?, precedes(item, group[0])?);
            if link == (true, true) {
                group.push(item);
                continue 'items;
            }
            links.push(link);
        }
        leaders.push((0..links.len()).filter(|&at| links[at].0).collect());
        (0..links.len()).filter(|&at| links[at].1).for_each(|at| leaders[at].push(groups.len()));
        groups.push(vec![item]);
    }
    for (a, b) in (0..groups.len()).flat_map(|a| (0..groups.len()).map(move |b| (a, b))) {
        if a != b && groups[a].len() + groups[b].len() > 2 && !leaders[b].contains(&a) {
            let pairs = groups[a].iter().flat_map(|&x| groups[b].iter().map(move |&y| (x, y)));
            for (x, y) in pairs.skip(1) {
                spend(1)?;
                if precedes(x, y)? {
                    leaders[b].push(a);
                    break;
                }
            }
        }
    }
    let items = |component: Vec<usize>| {
        let mut items: Vec<_> = component.iter().flat_map(|&at| &groups[at]).copied().collect();
        items.sort_unstable();
        items
    };
    Ok(strong_components(&leaders).into_iter().map(items).collect())
}

/// Gabow's path-based algorithm. A component comes after those that its edges reach.
fn strong_components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const DONE: usize = usize::MAX;
    let mut place: Vec<Option<usize>> = vec![None; edges.len()];
    let (mut open, mut roots, mut components) = (Vec::new(), Vec::new(), Vec::new());
    // A node to visit, or to leave.
    let mut pending: Vec<_> = (0..edges.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, is_leaving)) = pending.pop() {
        match place[node] {
            None => {
                place[node] = Some(open.len());
                roots.push(open.len());
                open.push(node);
                pending.push((node, true));
                pending.extend(edges[node].iter().rev().map(|&next| (next, false)));
            }
            Some(at) if !is_leaving => roots.truncate(roots.partition_point(|&root| root <= at)),
            Some(at) if roots.last() == Some(&at) => {
                roots.pop();
                let component = open.split_off(at);
                component.iter().for_each(|&member| place[member] = Some(DONE));
                components.push(component);
            }
            Some(_) => {}
        }
    }
    components
}
