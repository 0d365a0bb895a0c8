//! The descent through the dimensions of a schedule map.

use indexmap::IndexMap;

use super::code::Item;
use super::context::Context;
use super::guards::guarded;
use super::leaf::leaf;
use super::loops::Level;
use super::order::TieBreak;
use super::part::{Part, change_each};
use super::zones::{Zones, up_to};
use crate::budget::spend_on_rows;
use crate::formula::{Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::schedule::{LoopKind, ScheduleMap};
use crate::solver::Solver;
use crate::{Error, Map, Result, Tuple, UnionMap};

/// Dates with different tuples are not ordered, so each tuple gets code of its own.
pub(super) fn generate(schedule: &ScheduleMap, context: &Context) -> Result<Vec<Item>> {
    let mut by_date: IndexMap<&Tuple, Vec<Part>> = IndexMap::new();
    for map in schedule.dates.iter() {
        let pairs = map.wrap();
        let parts = Part::all_of(map.input(), pairs.rank(), &pairs.formula, context)?;
        by_date.entry(map.output()).or_default().extend(parts);
    }
    let mut items = Vec::new();
    for (tuple, parts) in by_date {
        let zones = (0..tuple.rank()).map(|depth| zones_at(depth, tuple, &schedule.options));
        let zones = zones.collect::<Result<Vec<_>>>()?;
        items.extend(guarded(parts, context, &|parts, context| scan(&zones, parts, context))?);
    }
    Ok(items)
}

/// There are zones for each dimension that remains.
fn scan(zones: &[Zones], parts: Vec<Part>, context: &Context) -> Result<Vec<Item>> {
    let Some((own, inner)) = zones.split_first() else { return leaf(parts, context) };
    let parts = change_each(parts, |part| {
        let value = last(&part, zones.len())[0].clone();
        part.placed(&value, context)
    })?;
    let tie_breaker = &|a: &Part, b: &Part| {
        TieBreak::between(last(a, inner.len()), last(b, inner.len()), a.statement == b.statement)
    };
    let body = &|parts, context: &Context| scan(inner, parts, context);
    own.scan(Level::new(tie_breaker, body), parts, context)
}

/// The last dimensions of the date.
fn last(part: &Part, count: usize) -> &[Linear] {
    &part.arguments[part.arguments.len() - count..]
}

fn zones_at(depth: usize, dates: &Tuple, options: &UnionMap) -> Result<Zones> {
    let named = |name: &'static str, rank: usize| {
        options.iter().filter(move |option| {
            let output = option.output();
            option.input() == dates
                && output.rank() == rank
                && output.name().is_some_and(|own| own.name() == name)
        })
    };
    let mut zones = Zones::default();
    for kind in [LoopKind::Unroll, LoopKind::Atomic, LoopKind::Separate] {
        for option in named(kind.name(), 1) {
            let zone = up_to(depth, &dates_with(option, &[Int::from(depth as i64)]))?;
            zones.kinds.extend((!zone.pieces.is_empty()).then_some((kind, zone)));
        }
    }
    for option in named("separation_class", 2) {
        for class in classes(depth, option)? {
            zones
                .classes
                .push(up_to(depth, &dates_with(option, &[Int::from(depth as i64), class]))?);
        }
    }
    Ok(zones)
}

/// The dates, as `Out`, that an option maps to these values.
fn dates_with(option: &Map, values: &[Int]) -> Formula {
    option.formula.substitute(&|var| match *var {
        Var::In(position) => Some(Linear::var(Var::Out(position))),
        Var::Out(position) => Some(Linear::constant(values[position].clone())),
        _ => None,
    })
}

/// The classes that a `separation_class` option names for one dimension, in order.
fn classes(depth: usize, option: &Map) -> Result<Vec<Int>> {
    let class = Linear::var(Var::Out(1));
    let here = Linear::constant(Int::from(depth as i64));
    let mut classes = Vec::new();
    for piece in
        option.formula.substitute(&|var| (*var == Var::Out(0)).then(|| here.clone())).pieces
    {
        let mut solver = Solver::new(piece.constraints());
        if !solver.is_feasible()? {
            continue;
        }
        if solver.minimum(&-class.clone())?.is_none() || solver.minimum(&class)?.is_none() {
            return Err(Error::InvalidSchedule("there is no end of separation classes".into()));
        }
        while solver.is_feasible()? {
            spend_on_rows(1024)?;
            let next = solver.minimum(&class)?.expect("it has a lower bound");
            solver.assume(&Constraint::non_negative(class.clone() - (&next + 1)));
            classes.push(next);
        }
    }
    classes.sort();
    classes.dedup();
    Ok(classes)
}
