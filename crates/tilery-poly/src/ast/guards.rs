//! Where conditions are tested: as far out as their variables allow.
//!
//! A constraint is settled when all its variables have values. It is tested at the first point
//! where it is settled and every part below needs it, unless an inner loop is empty without it.

use super::code::{Item, Test};
use super::context::{Context, EFFORT, plainly_implies};
use super::part::{Part, has_unknown};
use crate::Result;
use crate::budget::attempt;
use crate::formula::{Conjunction, Constraint, Formula, try_all};

/// Generates the code for some parts, of which there is at least one.
pub(super) type Body<'a> = dyn Fn(Vec<Part>, &Context) -> Result<Vec<Item>> + 'a;

/// The code for the parts, under a test of the settled constraints that they share.
pub(super) fn guarded(mut parts: Vec<Part>, context: &Context, body: &Body) -> Result<Vec<Item>> {
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let shared = shared_constraints(&parts, context);
    if shared.is_empty() {
        return body(parts, context);
    }
    for part in &mut parts {
        part.constraints.retain(|own| !shared.iter().any(|test| plainly_implies(test, own)));
    }
    let mut guard = context.simplify(shared)?;
    drop_enforced(&mut guard, &parts, context)?;
    let items = body(parts, &context.assuming(guard.clone()))?;
    Ok(under(&guard.into_iter().map(Test::Holds).collect::<Vec<_>>(), items))
}

/// The code for each group of parts under its guard, one after the other.
pub(super) fn in_turn(groups: Vec<Vec<Part>>, context: &Context, body: &Body) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for parts in groups {
        items.extend(guarded(parts, context, body)?);
    }
    Ok(items)
}

pub(super) fn under(guard: &[Test], mut items: Vec<Item>) -> Vec<Item> {
    for item in &mut items {
        item.guard.splice(..0, guard.iter().cloned());
    }
    items
}

/// The settled constraints that every part states, each in its weakest form, simplest first.
fn shared_constraints(parts: &[Part], context: &Context) -> Vec<Constraint> {
    let weakest = |constraint: &Constraint| {
        let weakest = parts[1..].iter().try_fold(constraint, |weakest, part| {
            part.constraints.iter().find_map(|own| match () {
                () if plainly_implies(own, weakest) => Some(weakest),
                () if plainly_implies(weakest, own) => Some(own),
                () => None,
            })
        });
        weakest.cloned()
    };
    let settled = parts[0].constraints.iter().filter(|own| context.settles(&own.expr));
    let mut shared: Vec<_> = settled.filter_map(weakest).collect();
    shared.sort_by_key(|constraint| constraint.expr.floors().count());
    shared
}

/// Drops the tests that the bounds of inner loops imply, as `0 <= i < n` implies `n >= 1`.
fn drop_enforced(guard: &mut Vec<Constraint>, parts: &[Part], context: &Context) -> Result<()> {
    let open = |part: &Part| -> Vec<_> {
        part.constraints.iter().filter(|own| !context.settles(&own.expr)).cloned().collect()
    };
    for at in (0..guard.len()).rev() {
        let test = guard.remove(at);
        let is_enforced = !test.is_equality
            && try_all(parts, |part| {
                let mut system = open(part);
                let has_loop = !system.is_empty();
                system
                    .extend(guard.iter().cloned().chain([Constraint::negative(test.expr.clone())]));
                Ok(has_loop && context.excludes(&system)?)
            })?;
        if !is_enforced {
            guard.insert(at, test);
        }
    }
    Ok(())
}

/// The tests that one of the parts has an instance, or `None` if none can.
pub(super) fn any_part(parts: Vec<Part>, context: &Context) -> Result<Option<Vec<Test>>> {
    if parts.iter().any(|part| part.constraints.is_empty()) {
        return Ok(Some(Vec::new()));
    }
    let is_open = parts.iter().flat_map(|part| &part.constraints).any(|c| has_unknown(&c.expr));
    let pieces: Formula =
        parts.into_iter().filter_map(|part| Conjunction::new(part.constraints)).collect();
    any_piece(&if is_open { pieces.eliminate_locals()? } else { pieces }, context)
}

/// The tests that a formula holds, or `None` if it cannot.
pub(super) fn any_piece(formula: &Formula, context: &Context) -> Result<Option<Vec<Test>>> {
    let mut cases = simplified(formula, context)?;
    if cases.len() > 1 {
        if context.implies_any(&[], &cases)? {
            return Ok(Some(Vec::new()));
        }
        let union: Formula = cases.iter().cloned().filter_map(Conjunction::new).collect();
        if let Some(fewer) = attempt(4 * EFFORT, || union.coalesce())?
            && fewer.pieces.len() < cases.len()
        {
            cases = simplified(&fewer, context)?;
        }
    }
    let Some(first) = cases.first() else { return Ok(None) };
    let is_common = |test: &&Constraint| cases.iter().all(|case| case.contains(test));
    let common: Vec<_> = first.iter().filter(is_common).cloned().collect();
    cases.iter_mut().for_each(|case| case.retain(|test| !common.contains(test)));
    let choice = cases.iter().all(|case| !case.is_empty()).then_some(Test::Any(cases));
    Ok(Some(common.into_iter().map(Test::Holds).chain(choice).collect()))
}

fn simplified(formula: &Formula, context: &Context) -> Result<Vec<Vec<Constraint>>> {
    let mut cases = Vec::new();
    for piece in &formula.pieces {
        if !context.excludes(piece.constraints())? {
            let mut tests = piece.constraints().to_vec();
            tests.sort_by_key(|test| test.expr.floors().count());
            let case = context.simplify(tests)?;
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
    }
    Ok(cases)
}
