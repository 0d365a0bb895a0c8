//! The code for instances that the schedule leaves unordered.

use indexmap::IndexMap;

use super::code::{Code, Item};
use super::context::Context;
use super::guards::{any_part, in_turn};
use super::loops::Level;
use super::order::TieBreak;
use super::part::{Part, change_each};
use crate::formula::{Constraint, try_all};

use crate::{Error, Result, Tuple};

/// Runs one statement after the other, each in the lexicographic order of its instances.
pub(super) fn leaf(parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    if parts.len() == 1 {
        return coordinates(0, parts, context);
    }
    let groups = by_statement(parts).into_values().collect();
    in_turn(groups, context, &|parts, context| coordinates(0, parts, context))
}

pub(super) fn by_statement(parts: Vec<Part>) -> IndexMap<Tuple, Vec<Part>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for part in parts {
        groups.entry(part.statement.clone()).or_default().push(part);
    }
    groups
}

/// Loops over the coordinates of one statement that are still open, from position `first` on.
fn coordinates(first: usize, mut parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    let rank = parts[0].statement.rank();
    parts.iter_mut().for_each(|part| part.arguments.truncate(rank));
    let mut position = first;
    while position < rank && share_argument(position, &mut parts, context)? {
        position += 1;
    }
    if position == rank {
        return call(parts, context);
    }
    let parts = change_each(parts, |part| {
        let value = part.arguments[position].clone();
        part.placed(&value, context)
    })?;
    let body = |mut parts: Vec<Part>, context: &Context| {
        for part in &mut parts {
            part.arguments[position] = part.date.clone();
        }
        coordinates(position + 1, parts, context)
    };
    let tie_breaker = &|a: &Part, b: &Part| {
        TieBreak::between(&a.arguments[position + 1..], &b.arguments[position + 1..], true)
    };
    Level::new(tie_breaker, &body).scan(parts, context)
}

/// Gives the parts one expression for a coordinate, if the enclosing loops fix it so.
fn share_argument(position: usize, parts: &mut [Part], context: &Context) -> Result<bool> {
    let mut candidates: Vec<_> =
        parts.iter().map(|part| part.arguments[position].clone()).collect();
    candidates.dedup();
    if let [only] = &candidates[..] {
        return Ok(context.settles(only));
    }
    candidates.retain(|value| context.settles(value));
    candidates.sort_by_key(|value| value.floors().count());
    for value in candidates.into_iter().chain(context.dates().into_iter().rev()) {
        let agrees = |part: &Part| {
            let is_equal = Constraint::zero(part.arguments[position].clone() - &value);
            context.implies_any(&part.constraints, &[vec![is_equal]])
        };
        if try_all(&*parts, agrees)? {
            parts.iter_mut().for_each(|part| part.arguments[position] = value.clone());
            return Ok(true);
        }
    }
    Ok(false)
}

fn call(mut parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    let name = parts[0].statement.name().ok_or(Error::UnnamedStatement)?.clone();
    let code = Code::Call(name, std::mem::take(&mut parts[0].arguments));
    Ok(any_part(parts, context)?.map(|guard| Item { guard, code }).into_iter().collect())
}
