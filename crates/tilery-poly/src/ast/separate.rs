//! Cuts the range of a loop wherever a statement starts or stops.
//!
//! The ranges `0 <= c < n` and `0 <= c < m` are cut into `c < min(n, m)`, `m <= c < n` and
//! `n <= c < m`. The cuts are then sorted. Those whose order depends on the parameters or the
//! outer loops stay together in one loop.
//!
//! Source: Quilleré, Rajopadhye and Wilde, "Generation of efficient nested loops from polyhedra"
//! (2000).

use super::context::Context;
use super::part::{Part, narrow, pieces_of};
use super::shadow::{Pairing, Shadow};
use crate::Result;
use crate::budget::spend;
use crate::formula::{Conjunction, Constraint, Formula};
use crate::linear::{Linear, Var};

/// Groups that share out the instances, in the order of their iterations.
pub(super) fn separate(parts: Vec<Part>, context: &mut Context) -> Result<Vec<Vec<Part>>> {
    let regions = regions(&parts, context)?;
    if regions.len() == 1 {
        return Ok(vec![parts]);
    }
    let restrict = |cluster: Vec<&Conjunction>, context: &mut Context| {
        narrow(&parts, context, |part| {
            let pairs = part
                .instances
                .pieces
                .iter()
                .flat_map(|piece| cluster.iter().map(move |region| (piece, region)));
            part.instances = pairs
                .filter_map(|(piece, region)| piece.and(region.constraints().to_vec()))
                .collect();
        })
    };
    sorted(&regions, context)?.into_iter().map(|cluster| restrict(cluster, context)).collect()
}

/// Disjoint ranges, each wholly inside or outside the shadow of any piece.
fn regions(parts: &[Part], context: &mut Context) -> Result<Vec<Conjunction>> {
    let mut shadows: Vec<Conjunction> = Vec::new();
    for piece in pieces_of(parts) {
        let bounds = context
            .simplify(Shadow::of(piece, context.depth, Pairing::Few)?.constraints().collect())?;
        let shadow = Conjunction::new(bounds).filter(|shadow| !shadows.contains(shadow));
        shadows.extend(shadow);
    }
    let mut regions = Formula::default();
    for shadow in shadows {
        let shadow = Formula::from_iter([shadow]);
        let cuts =
            [regions.intersect(&shadow)?, regions.subtract(&shadow)?, shadow.subtract(&regions)?];
        regions.pieces.clear();
        for region in cuts.into_iter().flat_map(|cut| cut.pieces) {
            if context.admits(region.constraints())? {
                regions.pieces.push(region);
            }
        }
    }
    Ok(regions.pieces)
}

/// The strongly connected components of "has an iteration before one of", in order.
fn sorted<'a>(
    regions: &'a [Conjunction],
    context: &mut Context,
) -> Result<Vec<Vec<&'a Conjunction>>> {
    let count = regions.len();
    spend(count.saturating_pow(3) / 16)?;
    let mut leads = vec![vec![true; count]; count];
    for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))).filter(|(a, b)| a != b) {
        leads[a][b] = may_precede(&regions[a], &regions[b], context)?;
    }
    for via in 0..count {
        let onward = leads[via].clone();
        for row in leads.iter_mut().filter(|row| row[via]) {
            row.iter_mut().zip(&onward).for_each(|(reached, next)| *reached |= next);
        }
    }
    let component = |a: usize| (0..count).find(|&b| leads[a][b] && leads[b][a]);
    let mut order: Vec<_> = (0..count).collect();
    // A component is led by strictly more regions than any component that leads it.
    order.sort_by_cached_key(|&a| (leads.iter().filter(|row| row[a]).count(), component(a)));
    let clusters = order.chunk_by(|&a, &b| component(a) == component(b));
    Ok(clusters.map(|cluster| cluster.iter().map(|&at| &regions[at]).collect()).collect())
}

fn may_precede(first: &Conjunction, second: &Conjunction, context: &mut Context) -> Result<bool> {
    let (iterator, later) = (context.iterator(), Linear::var(Var::In(context.depth + 1)));
    let mut system = first.constraints().to_vec();
    system.extend(
        second.constraints().iter().map(|c| c.with_expr(c.expr.replace(&iterator, &later))),
    );
    system.push(Constraint::negative(Linear::var(iterator) - &later));
    context.admits(&system)
}
