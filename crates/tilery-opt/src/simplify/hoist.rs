//! Takes out of a loop the work beside its grids, which would keep it from being time-tiled.
//!
//! Tables and scalars that every iteration computes alike are computed once. Scalars that change
//! without looking at a grid, as `time += dt` does, are run ahead for a stretch of iterations, and
//! kept in tables.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use tilery_program::{
    Access, ArrayId, BinaryOp, Carried, Comparison, DType, Expr, Index, Loop, LoopId, Node,
    Program, Statement, Storage, Var,
};

use super::reductions::is_internal;
use super::{
    Nodes, each_list, for_each_node, for_each_statement, rename_all, substitute, temporary, writes,
};
use crate::alias::Aliases;
use crate::liveness::defines_whole;
use crate::region::replacing;
use crate::unroll::over_points;

/// The iterations whose scalars are tabulated at once.
const STRETCH: i64 = 1024;
/// The loops and bound indices made here are numbered from this up.
pub const FIRST_LOOP: usize = 1 << 28;

/// Whether the loop runs a stretch of one of the user's.
pub fn is_stretch(id: LoopId) -> bool {
    id.index() >= FIRST_LOOP && !is_internal(id)
}

pub fn hoist_invariants(program: &mut Program, aliases: &Aliases) {
    each_list(program, &mut |program, nodes| {
        let mut changed = Vec::new();
        for mut node in nodes {
            if let Node::Loop(repeat) = &mut node {
                let invariant = take_invariants(program, aliases, repeat);
                changed.extend(if_it_runs(program, repeat, invariant));
            }
            changed.push(node);
        }
        changed
    });
}

fn widest(nodes: &[Node]) -> usize {
    let mut rank = 0;
    for_each_statement(nodes, &mut |statement| rank = rank.max(statement.extents.len()));
    rank
}

fn indices<'a>(program: &'a Program, statement: &'a Statement) -> Vec<&'a Index> {
    let inside = program.exprs.reachable(statement.value).into_iter();
    let inside = inside.flat_map(|id| match &program.exprs[id] {
        Expr::Load(load) => &load.indices[..],
        Expr::Index(index) => std::slice::from_ref(index),
        _ => &[],
    });
    inside.chain(&statement.extents).chain(&statement.target.indices).collect()
}

/// Whole grids stay, since keeping one costs memory and saves little.
fn take_invariants(program: &Program, aliases: &Aliases, repeat: &mut Loop) -> Vec<Node> {
    let (mut written, rank) = (writes(&repeat.body), widest(&repeat.body));
    let mut varying = BTreeSet::from([Var::Loop(repeat.id)]);
    let (mut read, mut may_have_left) = (BTreeSet::new(), false);
    let is_invariant = |node: &mut Node| {
        let is_invariant = matches!(&*node, Node::Statement(it) if {
            let array = it.target.array;
            !may_have_left
                && it.extents.len() < rank
                && program.arrays[array].storage == Storage::Temporary
                && (written[&array], read.contains(&array)) == (1, false)
                && defines_whole(program, it)
                && !aliases.is_entangled(array)
                && aliases.is_unchanged(program, it.value, &written.keys().copied().collect())
                && indices(program, it).iter().all(|it| !it.mentions(&|var| varying.contains(var)))
        });
        for_each_node(std::slice::from_ref(node), &mut |node| {
            let loads = node.values().iter().flat_map(|&value| program.exprs.loads(value));
            read.extend(loads.map(|load| load.array));
            match node {
                Node::Bind { id, .. } => drop(varying.insert(Var::Loop(*id))),
                Node::Break => may_have_left = true,
                Node::Statement(it) if is_invariant => drop(written.remove(&it.target.array)),
                _ => {}
            }
        });
        is_invariant
    };
    repeat.body.extract_if(.., is_invariant).collect()
}

/// The accesses of a loop that never runs may be outside their arrays.
fn if_it_runs(program: &mut Program, repeat: &Loop, then: Vec<Node>) -> Vec<Node> {
    let Some(count) = repeat.count.clone().filter(|_| !then.is_empty()) else { return then };
    let mut b = Nodes(program);
    let operands = [count, 0.into()].map(|index| b.index(index));
    vec![b.when(Comparison::Greater, operands, then)]
}

/// This adds carried names, so aliases must be found again.
pub fn tabulate_scalars(program: &mut Program, aliases: &Aliases) {
    let mut loops = (FIRST_LOOP..).map(LoopId::new);
    each_list(program, &mut |program, mut nodes| {
        for node in &mut nodes {
            if let Node::Loop(repeat) = node
                && let Some(cells) = free_scalars(program, aliases, repeat)
            {
                let ids = [(); 3].map(|()| loops.next().expect("the range has no end"));
                in_stretches(program, repeat, &cells, ids);
            }
        }
        nodes
    });
}

/// The scalars that a loop of statements on grids assigns, if none of them depends on a grid.
fn free_scalars(program: &Program, aliases: &Aliases, repeat: &Loop) -> Option<BTreeSet<ArrayId>> {
    let is_cell = |array: &ArrayId| program.arrays[*array].shape.is_empty();
    let (cells, grids): (BTreeSet<_>, BTreeSet<_>) =
        writes(&repeat.body).into_keys().partition(is_cell);
    let is_free = |node: &Node| match node {
        Node::Statement(it) if cells.contains(&it.target.array) => {
            it.extents.is_empty() && aliases.is_unchanged(program, it.value, &grids)
        }
        Node::Statement(it) => it.reduction.is_none(),
        Node::Loop(inner) => over_points(inner).is_some_and(|it| !is_cell(&it.1.target.array)),
        Node::If { condition, then, otherwise } => {
            let mut is_plain =
                otherwise.is_empty() && aliases.is_unchanged(program, *condition, &grids);
            for_each_node(then, &mut |node| {
                is_plain &= !matches!(node, Node::Break)
                    && !matches!(node, Node::Loop(inner) if !inner.carried.is_empty())
            });
            is_plain && !writes(then).keys().any(is_cell)
        }
        _ => false,
    };
    let is_own = |&cell: &ArrayId| {
        program.arrays[cell].storage != Storage::Argument && !aliases.is_entangled(cell)
    };
    let applies = repeat.count.is_some() && !cells.is_empty() && widest(&repeat.body) > 0;
    // A temporary's shape could not follow the loop's index into the new loops.
    let shapes = || program.arrays.values().flat_map(|array| &array.shape);
    (applies
        && cells.iter().all(is_own)
        && repeat.body.iter().all(is_free)
        && !shapes().any(|extent| extent.mentions(&|var| *var == Var::Loop(repeat.id))))
    .then_some(cells)
}

fn in_stretches(
    program: &mut Program,
    repeat: &mut Loop,
    cells: &BTreeSet<ArrayId>,
    [length, ahead, behind]: [LoopId; 3],
) {
    let var = |id| Index::var(Var::Loop(id));
    let (first, count) = (var(repeat.id) * STRETCH, repeat.count.clone().expect("a counted loop"));
    let (mut scalars, mut grids) =
        tabulated(program, std::mem::take(&mut repeat.body), cells, [ahead, behind]);
    for (nodes, id) in [(&mut scalars, ahead), (&mut grids, behind)] {
        substitute(
            nodes,
            &mut program.exprs,
            &replacing(Var::Loop(repeat.id), first.clone() + var(id)),
        );
    }
    let names: BTreeMap<_, _> = (repeat.carried.iter())
        .map(|it| (it.variable, program.arrays.push(program.arrays[it.variable].clone())))
        .collect();
    rename_all(program, &mut grids, &mut |access| Access {
        array: names.get(&access.array).copied().unwrap_or(access.array),
        ..access.clone()
    });
    let inner = |outer: &mut Carried| {
        let (variable, next) = (names[&outer.variable], names[&outer.next]);
        outer.next = variable;
        Carried { variable, initial: outer.variable, next }
    };
    let carried = repeat.carried.iter_mut().map(inner).collect();
    let limits = [count.clone() - first, STRETCH.into()]
        .map(|it| program.exprs.add(Expr::Index(it), DType::I64));
    let value = program.exprs.add(Expr::Binary(BinaryOp::Minimum, limits), DType::I64);
    let stretch =
        |id, carried, body| Node::Loop(Loop { id, count: Some(var(length)), carried, body });
    repeat.body = vec![
        Node::Bind { id: length, value },
        stretch(ahead, Vec::new(), scalars),
        stretch(behind, carried, grids),
    ];
    repeat.count = Some((count + (STRETCH - 1)).floor_div(STRETCH));
}

/// The statements on scalars, which also fill tables, and the other nodes, which read those.
fn tabulated(
    program: &mut Program,
    body: Vec<Node>,
    cells: &BTreeSet<ArrayId>,
    [ahead, behind]: [LoopId; 2],
) -> (Vec<Node>, Vec<Node>) {
    let entry = |array, id| Access { array, indices: vec![Index::var(Var::Loop(id))] };
    let (mut scalars, mut grids, mut tables) = (Vec::new(), Vec::new(), BTreeMap::new());
    for node in body {
        if let Node::Statement(statement) = &node
            && cells.contains(&statement.target.array)
        {
            tables.remove(&statement.target.array);
            scalars.push(node);
            continue;
        }
        let mut reader = vec![node];
        let mut read = BTreeSet::new();
        for_each_node(&reader, &mut |node| {
            let loads = node.values().iter().flat_map(|&value| program.exprs.loads(value));
            read.extend(loads.map(|load| load.array).filter(|it| cells.contains(it)));
        });
        for cell in read {
            tables.entry(cell).or_insert_with(|| {
                let dtype = program.arrays[cell].dtype;
                let table = temporary(program, dtype, vec![STRETCH.into()], vec![0]);
                let value = program.exprs.add(Expr::Load(Access::identity(cell, 0)), dtype);
                let (extents, reduction, origin) = Default::default();
                scalars.push(Node::Statement(Statement {
                    extents,
                    target: entry(table, ahead),
                    value,
                    reduction,
                    origin,
                }));
                table
            });
        }
        rename_all(program, &mut reader, &mut |access| {
            tables.get(&access.array).map_or_else(|| access.clone(), |&table| entry(table, behind))
        });
        grids.extend(reader);
    }
    (scalars, grids)
}
