//! Loop bounds, by Fourier-Motzkin elimination.
//!
//! A shadow holds the projection of every point, and perhaps more. Unlike an exact projection it is
//! convex and has no new floors, so it is always a loop's bounds.

use std::collections::{BTreeMap, BTreeSet};

use tilery_poly::Tuple;
use tilery_program::{Condition, Index, Term, Var};

use super::code::{Conditions, Span};
use crate::obstacle::{Attempt, Obstacle};
use crate::region::Space;

const MAX_INEQUALITIES: usize = 400;

pub fn collect_vars(index: &Index, vars: &mut BTreeSet<Var>) {
    for (term, _) in index.terms() {
        match term {
            Term::Var(var) => drop(vars.insert(*var)),
            Term::Floor(dividend, _) => collect_vars(dividend, vars),
        }
    }
}

pub fn mentions(index: &Index, var: Var) -> bool {
    index.mentions(&|it| *it == var)
}

pub fn in_floor(index: &Index, var: Var) -> bool {
    index
        .terms()
        .iter()
        .any(|(term, _)| matches!(term, Term::Floor(inner, _) if mentions(inner, var)))
}

pub fn is_empty(conditions: &[Condition<Var>]) -> Attempt<bool> {
    let mut vars = BTreeSet::new();
    conditions.iter().for_each(|it| collect_vars(it.affine(), &mut vars));
    let rank = if let Some(Var::Axis(k)) = vars.last() { k + 1 } else { 0 };
    Ok(Space::new(&[]).points(Tuple::anonymous(rank), conditions).is_empty()?)
}

pub fn implies(facts: &[Condition<Var>], condition: &Condition<Var>) -> Attempt<bool> {
    if facts.contains(condition) {
        return Ok(true);
    }
    for slack in slacks(condition) {
        if !is_empty(&[facts, &[slack.below(0)]].concat())? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Without the conditions that the facts and the others imply.
pub fn pruned(facts: &[Condition<Var>], mut conditions: Conditions) -> Attempt<Conditions> {
    conditions.retain(|it| !facts.contains(it));
    // The simplest are the cheapest to keep.
    conditions.sort_by_key(|it| it.affine().terms().len());
    for at in (0..conditions.len()).rev() {
        if implies(&[facts, &conditions[..at], &conditions[at + 1..]].concat(), &conditions[at])? {
            conditions.remove(at);
        }
    }
    Ok(conditions)
}

fn slacks(condition: &Condition<Var>) -> Vec<Index> {
    let value = condition.affine().clone();
    if matches!(condition, Condition::Zero(_)) { vec![value.clone(), -value] } else { vec![value] }
}

/// The same inequality with a lone floor multiplied out, and no common factor.
fn normalised(slack: Index) -> Index {
    let is_floor = |(term, _): &&(Term<Var>, i64)| matches!(term, Term::Floor(..));
    let slack = match slack.terms().iter().filter(is_floor).collect::<Vec<_>>()[..] {
        [&(Term::Floor(ref dividend, divisor), sign @ (1 | -1))]
            if slack.magnitude() < 1 << 30 && divisor < 1 << 30 =>
        {
            let rest = slack.clone() - dividend.floor_div(divisor) * sign;
            rest * divisor + Index::clone(dividend) * sign + if sign < 0 { divisor - 1 } else { 0 }
        }
        _ => slack,
    };
    let common = slack.terms().iter().fold(0, |mut a: i64, &(_, mut b)| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a.abs()
    });
    slack.floor_div(common.max(1))
}

/// Of parallel inequalities, only the tightest.
fn tightest(slacks: impl Iterator<Item = Index>) -> Vec<Index> {
    let mut least = BTreeMap::new();
    for slack in slacks.map(normalised).filter(|it| it.as_constant().is_none_or(|it| it < 0)) {
        let constant = slack.constant_term();
        let known = least.entry(slack - constant).or_insert(constant);
        *known = constant.min(*known);
    }
    least.into_iter().map(|(terms, constant)| terms + constant).collect()
}

/// Inequalities without `gone` that the conditions imply. With nothing gone, they are equivalent.
pub fn shadow(
    conditions: &[Condition<Var>],
    gone: impl IntoIterator<Item = Var>,
) -> Attempt<Conditions> {
    let mut all = tightest(conditions.iter().flat_map(slacks));
    let mut gone: Vec<_> = gone.into_iter().collect();
    // An equality eliminates a variable with no growth.
    let is_decided = |all: &[Index], var: Var| {
        all.iter()
            .find(|it| {
                it.coefficient(&var) == 1 && !in_floor(it, var) && all.contains(&-(*it).clone())
            })
            .cloned()
    };
    while !gone.is_empty() {
        let at = gone.iter().rposition(|&var| is_decided(&all, var).is_some());
        let var = gone.remove(at.unwrap_or(gone.len() - 1));
        let equality = is_decided(&all, var);
        let (own, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| mentions(it, var));
        let side = |sign: i64| {
            own.iter().filter(move |it| it.coefficient(&var).signum() == sign && !in_floor(it, var))
        };
        for (lower, upper) in side(1).flat_map(|lower| side(-1).map(move |upper| (lower, upper))) {
            if equality.as_ref().is_some_and(|it| it != lower && -it.clone() != *upper) {
                continue;
            }
            let (up, down) = (lower.coefficient(&var), -upper.coefficient(&var));
            if lower.magnitude().max(upper.magnitude()).saturating_mul(up.max(down) as u64)
                > 1 << 50
            {
                return Err(Obstacle::TooLarge);
            }
            rest.push(lower.clone() * down + upper.clone() * up);
        }
        all = tightest(rest.into_iter());
        if all.len() > MAX_INEQUALITIES {
            return Err(Obstacle::TooLarge);
        }
    }
    Ok(all.iter().map(|slack| slack.at_least(0)).collect())
}

pub fn axes(rank: usize) -> impl Iterator<Item = Var> {
    (0..rank).map(Var::Axis)
}

/// Inequalities as bounds on a variable. Those that have it in a floor are left out.
pub fn span(inequalities: &[Condition<Var>], var: Var) -> Attempt<Span> {
    let mut span = Span::default();
    for slack in inequalities.iter().map(Condition::affine).filter(|it| !in_floor(it, var)) {
        let factor = slack.coefficient(&var);
        let rest = slack.clone() - Index::var(var) * factor;
        match factor {
            0 => span.guards.push(rest.at_least(0)),
            1.. => span.interval.lower.push(-rest.floor_div(factor)),
            _ => span.interval.upper.push(rest.floor_div(-factor) + 1),
        }
    }
    let is_bounded = !span.interval.lower.is_empty() && !span.interval.upper.is_empty();
    if is_bounded { Ok(span) } else { Err(Obstacle::TooHard) }
}
