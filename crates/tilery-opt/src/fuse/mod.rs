//! Fuses stencil statements, and the levels of a time loop around them, into overlapped tiles.
//!
//! A tile copies its cells and a halo into private ring buffers, advances them by several levels
//! behind one skewed wavefront, and writes its own cells back. The halo shrinks at each level, so
//! tiles need nothing from each other within a time block. See Krishnamoorthy and others,
//! "Effective automatic parallelization of stencil computations" (PLDI 2007), and Nguyen and
//! others, "3.5-D blocking optimization for stencil computations" (SC 2010).

mod assemble;
mod colours;
mod demand;
mod faces;
mod inline;
mod jobs;
mod place;
mod prefetch;
mod records;
mod rings;
mod sizes;
mod skew;
mod torus;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use tilery_program::{Condition, ExprId, Exprs, Index, Program, Statement, Term, Var};

use crate::alias::Aliases;
use crate::liveness::Live;
use crate::obstacle::{Attempt, Obstacle};
use crate::region::{Space, is_dense};
use crate::routine::{Invocation, Routines};
use crate::{Options, Schedule};

const MAX_STATEMENTS: usize = 256;
/// How many loads must share their line with another, along every axis.
const WIDE_STENCIL: usize = 14;

pub struct Request<'a> {
    pub statements: &'a [Statement],
    /// How often they repeat, if they are the body of a loop.
    pub levels: Option<Index>,
    /// The arrays whose values matter afterwards.
    pub live: &'a Live,
    pub facts: &'a [Condition<Var>],
}

pub struct Fused {
    pub nest: Invocation,
    /// The nest is only right where these hold. They leave out grids a few cells wide, whose
    /// opposite boundaries meet.
    pub guards: Vec<Condition<Var>>,
    /// The fewest cells that repay the copies.
    pub fewest_cells: i64,
}

/// Whether a value reads a box so dense that it pays to compute it from and into aligned buffers,
/// where its columns can be shifted in registers.
pub fn is_wide(exprs: &Exprs, value: ExprId) -> bool {
    let mut arrays = BTreeMap::<_, Vec<_>>::new();
    for load in exprs.loads(value).filter(|load| is_dense(load)) {
        arrays.entry(load.array).or_default().push(&load.indices);
    }
    arrays.into_values().any(|loads| {
        let repeats = |k: usize| {
            let lines: BTreeSet<_> = loads.iter().map(|it| (&it[..k], &it[k + 1..])).collect();
            loads.len() - lines.len()
        };
        (0..loads[0].len()).map(repeats).filter(|&it| it > 0).min() >= Some(WIDE_STENCIL)
    })
}

/// How many of the leading statements lie on one grid.
pub fn longest_stencil(
    program: &mut Program,
    aliases: &Aliases,
    statements: &[Statement],
) -> usize {
    let lengths: Vec<_> = (1..=statements.len().min(MAX_STATEMENTS)).collect();
    lengths.partition_point(|&length| place::place(program, aliases, &statements[..length]).is_ok())
}

pub fn fuse(
    program: &mut Program,
    aliases: &Aliases,
    options: &Options,
    routines: &mut Routines,
    request: &Request,
) -> Attempt<Fused> {
    let (machine, timed) = (&options.machine, request.levels.is_some());
    let schedule = if timed { options.schedule } else { Schedule::default() };
    if request.statements.len() > MAX_STATEMENTS {
        return Err(Obstacle::TooLarge);
    }
    let mut statements = request.statements.to_vec();
    if timed {
        let space = Space::new(request.facts);
        for statement in &mut statements {
            *statement =
                colours::on_every_cell(program, &space, statement).unwrap_or(statement.clone());
        }
    }
    let grid = place::place(program, aliases, &statements)?;
    let mut guards = grid.roomy(program);
    let space = Space::new(&[&simple_facts(request.facts)[..], &guards].concat());
    let is_live = |array| aliases.roots(array).iter().any(|root| request.live.contains(root));
    let mut graph = versions::Graph::new(&mut program.exprs, &space, &grid, is_live, timed)?;
    graph.simplify()?;
    let jobs = graph.into_jobs()?.staged(program, &space)?;
    let skews = skew::Skews::of(&jobs, schedule.rows);
    for (k, period) in jobs.periods.iter().enumerate() {
        // A halo must not reach past the next image.
        let halo = skews.halos[k].iter().map(|side| side.most(1)).fold(0, i64::max);
        guards.extend(period.iter().map(|period| period.at_least(2 * halo)));
    }
    let rings = rings::Rings::of(&jobs, &skews, machine);
    let sizes = sizes::choose(program, machine, schedule, &jobs, &skews, &rings)?;
    if timed
        && schedule.depth.is_none()
        && sizes.cycles >= sizes::cycles_untiled(program, machine, request.statements)
    {
        return Err(Obstacle::Unprofitable);
    }
    let tiling = assemble::Tiling { jobs: &jobs, skews: &skews, rings: &rings, sizes: &sizes };
    let nest = tiling.nest(program, machine, request.levels.clone())?;
    let nest = routines.invoke(program, nest)?;
    let bytes_per_cell: usize = grid.fields.values().map(|field| field.dtype.bytes()).sum();
    Ok(Fused { nest, guards, fewest_cells: (machine.l1_bytes / bytes_per_cell) as i64 })
}

/// The others say little about boxes, and can make every question about sets slow.
fn simple_facts(facts: &[Condition<Var>]) -> Vec<Condition<Var>> {
    let is_simple = |fact: &&Condition<Var>| {
        let terms = fact.affine().terms();
        terms.len() <= 3 && terms.iter().all(|(term, _)| matches!(term, Term::Var(_)))
    };
    facts.iter().filter(is_simple).cloned().collect()
}
