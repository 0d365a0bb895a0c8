//! Lists of normal constraints, sorted by direction, in which parallel ones are merged.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Constraint;
use super::constraint::Contradiction;
use crate::int::Int;

/// Normalises and sorts constraints, and merges the parallel ones.
pub(crate) fn tidy(
    constraints: impl IntoIterator<Item = Constraint>,
) -> Result<Vec<Constraint>, Contradiction> {
    let constraints = constraints.into_iter();
    let mut normal = Vec::with_capacity(constraints.size_hint().0);
    for constraint in constraints {
        constraint.normalize(&mut |constraint| {
            normal.push(constraint);
            Ok(())
        })?;
    }
    normal.sort_by(|a, b| a.expr.compare_direction(&b.expr));
    let mut merged: Cow<[_]> = Cow::Owned(Vec::with_capacity(normal.len()));
    for constraint in normal {
        let from = merged.len().saturating_sub(2);
        insert(&mut merged, from, Cow::Owned(constraint))?;
    }
    Ok(merged.into_owned())
}

/// Adds a normal constraint that belongs at `from` or later, and gives the place of its direction.
/// The list is copied only if it changes.
pub(super) fn insert(
    list: &mut Cow<[Constraint]>,
    from: usize,
    new: Cow<Constraint>,
) -> Result<usize, Contradiction> {
    let order = |at: usize| {
        list.get(at).map_or(Ordering::Greater, |old| old.expr.compare_direction(&new.expr))
    };
    let mut start = from;
    let first = loop {
        match order(start) {
            Ordering::Less => start += 1,
            other => break other,
        }
    };
    if first.is_gt() {
        owned(list).insert(start, new.into_owned());
        return Ok(start);
    }
    let is_lower = !list[start].is_equality && !list[start].expr.descends();
    let end = start + 1 + usize::from(is_lower && order(start + 1).is_eq());
    let old = [0, 1].map(|side| list[start..end].iter().find_map(|old| slack(old, side)));
    let tighter = [0, 1]
        .map(|side| slack(&new, side).filter(|own| old[side].as_ref().is_none_or(|old| own < old)));
    if tighter.iter().all(Option::is_none) {
        return Ok(start);
    }
    let width = match [0, 1].map(|side| tighter[side].as_ref().or(old[side].as_ref())) {
        [Some(lower), Some(upper)] => lower + upper,
        _ => Int::ONE,
    };
    if width.is_negative() {
        return Err(Contradiction);
    }
    let (list, new) = (owned(list), new.into_owned());
    if width.is_zero() {
        list.drain(start + 1..end);
        list[start] = Constraint::zero(if new.expr.descends() { -new.expr } else { new.expr });
        return Ok(start);
    }
    match (new.expr.descends(), &old) {
        (false, [Some(_), _]) => list[start] = new,
        (false, [None, _]) => list.insert(start, new),
        (true, [_, Some(_)]) => list[end - 1] = new,
        (true, [_, None]) => list.insert(end, new),
    }
    Ok(start)
}

/// The constant of its lower (0) or upper (1) bound on its direction, if it has that bound.
#[inline]
fn slack(constraint: &Constraint, side: usize) -> Option<Int> {
    let constant = &constraint.expr.constant;
    if constraint.is_equality {
        return Some(constant.negated_if(side == 1));
    }
    (usize::from(constraint.expr.descends()) == side).then(|| constant.clone())
}

fn owned<'a>(list: &'a mut Cow<[Constraint]>) -> &'a mut Vec<Constraint> {
    if let Cow::Borrowed(old) = *list {
        let mut copy = Vec::with_capacity(old.len() + 3);
        copy.extend_from_slice(old);
        *list = Cow::Owned(copy);
    }
    list.to_mut()
}
