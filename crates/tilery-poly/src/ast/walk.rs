//! The descent through a schedule tree.

use super::code::{Code, Item};
use super::context::Context;
use super::guards::{any_piece, guarded, under};
use super::leaf::{by_statement, leaf};
use super::loops::Level;
use super::order::TieBreak;
use super::part::{Part, restrict};
use super::zones::{at_dates, isolate};
use crate::formula::{Case, Conjunction, Constraint, Formula};
use crate::linear::Linear;
use crate::schedule::{Band, Member, Schedule, Tree, check_rank, unscheduled};
use crate::{Error, Result, Set, Tuple, UnionMap, UnionSet};

pub(super) fn generate(schedule: &Schedule, context: &Context) -> Result<Vec<Item>> {
    let mut parts = Vec::new();
    for set in schedule.domain.iter() {
        let statement = set.tuple().ok_or(Error::UnnamedStatement)?;
        parts.extend(Part::all_of(statement, set.rank(), &set.formula, context)?);
    }
    enter(&schedule.root, parts, context)
}

/// The code of a subtree under the guard that its parts share.
fn enter(node: &Tree, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    if parts.is_empty() {
        Ok(Vec::new())
    } else if matches!(node, Tree::Context(..)) || is_extended(node) {
        tree(node, parts, context)
    } else {
        guarded(parts, context, &|parts, context| tree(node, parts, context))
    }
}

/// Whether instances join before the next loop. The guards of the others must not hold them back.
fn is_extended(node: &Tree) -> bool {
    match node {
        Tree::Extension(..) => true,
        Tree::Band(band, _) if !band.members.is_empty() => false,
        _ => node.children().any(is_extended),
    }
}

fn tree(node: &Tree, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    match node {
        Tree::Leaf => leaf(parts, context),
        Tree::Band(band, child) => {
            if let Some(isolated) = &band.isolated {
                check_rank(
                    "isolate option",
                    isolated.rank(),
                    context.depth() + band.members.len(),
                )?;
            }
            Rest { band, first: 0, child, is_isolated: band.isolated.is_some() }
                .scan(parts, context)
        }
        Tree::Sequence(children) | Tree::Set(children) => {
            filtered(children.iter().map(|(filter, child)| (filter, child)), parts, context)
        }
        Tree::Filter(filter, child) => filtered([(filter, &**child)], parts, context),
        Tree::Mark(mark, child) => {
            Ok(Item::marked(mark, tree(child, parts, context)?).into_iter().collect())
        }
        Tree::Context(known, child) => {
            assumed(&on_dates("context", known, context)?, child, parts, context)
        }
        Tree::Guard(guard, child) => {
            let guard = on_dates("guard", guard, context)?;
            let Some(tests) = any_piece(&guard, context)? else { return Ok(Vec::new()) };
            Ok(under(&tests, assumed(&guard, child, parts, context)?))
        }
        Tree::Extension(extension, child) => {
            enter(child, [parts, added(extension, context)?].concat(), context)
        }
        Tree::Expansion { expansion, child, .. } => {
            enter(child, expanded(&parts, expansion, context)?, context)
        }
    }
}

fn filtered<'a>(
    children: impl IntoIterator<Item = (&'a UnionSet, &'a Tree)>,
    parts: Vec<Part>,
    context: &Context,
) -> Result<Vec<Item>> {
    let (statements, mut items) = (by_statement(parts), Vec::new());
    for (filter, child) in children {
        let mut passed = Vec::new();
        for set in filter.iter() {
            let groups = statements.values().filter(|_| set.tuple().is_none());
            for part in groups.chain(set.tuple().and_then(|own| statements.get(own))).flatten() {
                match &set.formula.pieces[..] {
                    [all] if all.constraints().is_empty() => passed.push(part.clone()),
                    _ => passed.extend(part.within(&set.formula, context)?),
                }
            }
        }
        items.extend(enter(child, passed, context)?);
    }
    Ok(items)
}

/// The set of a context or guard node, over the enclosing iterators.
fn on_dates(node: &str, set: &Set, context: &Context) -> Result<Formula> {
    if set.tuple().is_some() {
        check_rank(node, set.rank(), context.depth())?;
    }
    Ok(at_dates(&set.formula, context))
}

fn assumed(
    known: &Formula,
    child: &Tree,
    parts: Vec<Part>,
    context: &Context,
) -> Result<Vec<Item>> {
    if known.pieces.is_empty() {
        return Ok(Vec::new());
    }
    let inside = context.knowing(known)?;
    let facts = inside.facts().take(inside.facts().count() - context.facts().count());
    let facts = facts.cloned().collect();
    let body = enter(child, restrict(&parts, [&[][..]], &inside)?, &inside)?;
    Ok((!body.is_empty()).then(|| Item::unguarded(Code::Assume(facts, body))).into_iter().collect())
}

/// The instances that an extension node brings to this iteration.
fn added(extension: &UnionMap, context: &Context) -> Result<Vec<Part>> {
    let origin = Part::everything(&Tuple::anonymous(0), 0);
    let (dates, mut parts) = (context.dates(), Vec::new());
    for map in extension.iter() {
        check_rank("extension", map.input().rank(), context.depth())?;
        for piece in &map.formula.pieces {
            parts.extend(origin.related(&dates, map.output(), piece, context)?);
        }
    }
    Ok(parts)
}

fn expanded(parts: &[Part], expansion: &UnionMap, context: &Context) -> Result<Vec<Part>> {
    let mut members = Vec::new();
    for map in expansion.iter() {
        for part in parts.iter().filter(|part| part.statement == *map.input()) {
            for piece in &map.formula.pieces {
                members.extend(part.related(&part.arguments, map.output(), piece, context)?);
            }
        }
    }
    Ok(members)
}

/// The members of a band from `first` on, and the subtree below them.
#[derive(Clone, Copy)]
struct Rest<'a> {
    band: &'a Band,
    first: usize,
    child: &'a Tree,
    /// Whether the loops so far are in the isolated part of the band.
    is_isolated: bool,
}

impl Rest<'_> {
    fn scan(self, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        let Some(member) = self.band.members.get(self.first) else {
            return tree(self.child, parts, context);
        };
        let mut placed = Vec::with_capacity(parts.len());
        for part in parts {
            place(part, member, context, &mut placed)?;
        }
        let Some(isolated) = self.band.isolated.as_ref().filter(|_| self.is_isolated) else {
            return self.level(member, placed, context);
        };
        let mut items = Vec::new();
        for (at, parts) in isolate(placed, &isolated.formula, context)?.into_iter().enumerate() {
            let rest = Self { is_isolated: at == 1, ..self };
            items.extend(guarded(parts, context, &|own, inner| rest.level(member, own, inner))?);
        }
        Ok(items)
    }

    fn level(self, member: &Member, parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
        let inner = Self { first: self.first + 1, ..self };
        let kind = if self.is_isolated { member.isolated_kind } else { member.kind };
        Level::new(&|a, b| inner.tie_break(a, b), &|parts, context| inner.scan(parts, context))
            .of_kind(kind)
            .parallel_if(member.coincident)
            .scan(parts, context)
    }

    /// Follows two parts down the tree for as long as each takes one path.
    fn tie_break(self, a: &Part, b: &Part) -> TieBreak {
        let (mut members, mut node) = (&self.band.members[self.first..], self.child);
        let mut leads = Vec::new();
        let otherwise = 'descent: loop {
            for member in std::mem::take(&mut members) {
                let (Some(own), Some(other)) = (only_value(a, member), only_value(b, member))
                else {
                    break 'descent true;
                };
                leads.push(other - &own);
            }
            node = match node {
                Tree::Leaf => break a.statement == b.statement,
                Tree::Band(band, child) => {
                    members = &band.members;
                    child
                }
                Tree::Sequence(children) | Tree::Set(children) => {
                    match (only_child(a, children), only_child(b, children)) {
                        (Some(own), Some(other)) if own == other => &children[own].1,
                        (Some(own), Some(other)) => break own < other,
                        _ => break true,
                    }
                }
                Tree::Extension(..) | Tree::Expansion { .. } => break true,
                Tree::Filter(_, child)
                | Tree::Mark(_, child)
                | Tree::Context(_, child)
                | Tree::Guard(_, child) => child,
            };
        };
        TieBreak { leads, otherwise }
    }
}

fn only_value(part: &Part, member: &Member) -> Option<Linear> {
    let [only] = member.cases(&part.statement) else { return None };
    Some(part.at_arguments(&only.values[0]))
}

fn only_child(part: &Part, children: &[(UnionSet, Tree)]) -> Option<usize> {
    let holds = |filter: &UnionSet| filter.get(&part.statement).or(filter.get_params()).is_some();
    let mut holders = (0..children.len()).filter(|&at| holds(&children[at].0));
    holders.next().filter(|_| holders.next().is_none())
}

/// Puts a part on the iterator of a member, in one piece for each case of the member's value.
fn place(part: Part, member: &Member, context: &Context, placed: &mut Vec<Part>) -> Result<()> {
    let cases = member.cases(&part.statement);
    if let [Case { domain, values }] = cases
        && domain.constraints().is_empty()
    {
        let value = part.at_arguments(&values[0]);
        placed.extend(part.placed(&value, context)?);
        return Ok(());
    }
    let at_arguments = |case: &Case| -> Vec<Constraint> {
        case.domain.constraints().iter().map(|c| c.with_expr(part.at_arguments(&c.expr))).collect()
    };
    let covered: Formula = cases.iter().map(at_arguments).filter_map(Conjunction::new).collect();
    if !Formula::all(context.facts().chain(&part.constraints).cloned()).is_subset(&covered)? {
        return Err(unscheduled(&part.statement));
    }
    for case in cases {
        if let Some(own) = part.narrowed(at_arguments(case), context)? {
            let value = own.at_arguments(&case.values[0]);
            placed.extend(own.placed(&value, context)?);
        }
    }
    Ok(())
}
