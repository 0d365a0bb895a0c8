//! Narrows an obstacle down to what in the source causes it.

use tilery_program::Program;

use super::lines::{flattened, own_lines};
use super::{Cause, Missed};
use crate::nest::Style;
use crate::obstacle::Obstacle;
use crate::plan::Plan;
use crate::simplify::reductions::is_internal;

impl From<Obstacle> for Cause {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::InnerControl => Self::Branch,
            Obstacle::Unbounded => Self::Unbounded,
            Obstacle::Aliasing => Self::Aliasing,
            Obstacle::NotAStencil => Self::NotAStencil,
            Obstacle::MovingRegion => Self::MovingRegion,
            Obstacle::NotABox => Self::NotABox,
            Obstacle::TooLarge => Self::TooLarge,
            Obstacle::Unprofitable => Self::Unprofitable,
            Obstacle::TooHard => Self::TooHard,
        }
    }
}

/// Why a loop with this body is not time-tiled.
pub fn of_loop(program: &Program, obstacle: Obstacle, body: &[Plan]) -> Missed {
    if !flattened(body).iter().any(|plan| matches!(plan, Plan::Nest(_))) {
        return Cause::SingleCells.into();
    }
    let is_always = |plan: &&Plan| !matches!(plan, Plan::If(..));
    let always: Vec<_> =
        body.iter().filter(is_always).flat_map(|it| flattened(std::slice::from_ref(it))).collect();
    let narrowed = match obstacle {
        Obstacle::InnerControl => reduction(&always).or_else(|| control(program, body)),
        Obstacle::NotAStencil => reduction(&always).or_else(|| fewer_axes(program, &always)),
        _ => None,
    };
    narrowed.unwrap_or_else(|| Cause::from(obstacle).into())
}

fn blame(cause: Cause, plan: &Plan) -> Missed {
    Missed { cause, at: own_lines(std::slice::from_ref(plan)).into_iter().find(|it| it.line > 0) }
}

fn reduction(plans: &[&Plan]) -> Option<Missed> {
    let reduces = |plan: &&&Plan| match plan {
        Plan::Loop(repeat) => is_internal(repeat.id),
        Plan::Nest(nest) => {
            nest.routine.nest.tile.steps.iter().any(|it| matches!(it.style, Style::Chunks(_)))
        }
        _ => false,
    };
    plans.iter().find(reduces).map(|plan| blame(Cause::Reduction, plan))
}

fn control(program: &Program, body: &[Plan]) -> Option<Missed> {
    body.iter().find_map(|plan| {
        let cause = match plan {
            Plan::Loop(_) => Cause::InnerLoop,
            Plan::Bind(..) => Cause::DataIndex,
            Plan::Event(_) => Cause::Event,
            Plan::Break => Cause::Unbounded,
            Plan::If(condition, [then, otherwise]) => {
                if otherwise.is_empty() && program.exprs.loads(*condition).next().is_none() {
                    return None;
                }
                let has = |test: fn(&Plan) -> bool| then.iter().chain(otherwise).any(test);
                if has(|it| matches!(it, Plan::Break)) {
                    Cause::Unbounded
                } else if has(|it| matches!(it, Plan::Event(event) if event.stops)) {
                    Cause::Event
                } else {
                    Cause::Branch
                }
            }
            _ => return None,
        };
        Some(blame(cause, plan))
    })
}

fn fewer_axes(program: &Program, plans: &[&Plan]) -> Option<Missed> {
    let axes = |plan: &&Plan| match plan {
        Plan::Nest(nest) => nest.routine.nest.axes.len(),
        _ => 0,
    };
    let rank = plans.iter().map(axes).max()?;
    let is_narrower = |plan: &&&Plan| {
        let target = match plan {
            Plan::Point(statement) => statement.target.array,
            Plan::Nest(nest) => nest.routine.nest.tile.steps[0].target.array,
            _ => return false,
        };
        program.arrays[target].shape.len() < rank
    };
    plans.iter().find(is_narrower).map(|plan| blame(Cause::FewerAxes, plan))
}
