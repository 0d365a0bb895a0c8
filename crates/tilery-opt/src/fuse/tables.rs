//! Sorts a set of points along the grid's first axis, by counting, before a nest runs.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::EntityRef;
use tilery_program::{Access, BinaryOp, Condition, DType, Index, LoopId, Node, Program, Var};

use super::place::{Grid, Placed};
use super::points::PointSet;
use crate::nest::{Style, Symbol};
use crate::region::{axis, replacing};
use crate::simplify::{Nodes, temporary};

/// The loops and bound indices made here are numbered from this up, among the internal ones.
const FIRST_LOOP: usize = 3 << 28;
/// Each tile looks at all the points in its planes. With more than this many for each cell along
/// the grid's edges, that would cost more than tiling saves.
const POINTS_PER_CELL: i64 = 16;

/// The style of each statement that runs at points. Adds the nodes that fill their tables.
pub fn of(
    program: &mut Program,
    grid: &Grid,
    sets: &[Option<PointSet>],
    guards: &mut Vec<Condition<Var>>,
    setup: &mut Vec<Node>,
) -> BTreeMap<usize, Style> {
    let (mut styles, mut known) = (BTreeMap::new(), HashMap::new());
    for (number, (set, placed)) in sets.iter().zip(&grid.statements).enumerate() {
        let Some(set) = set else { continue };
        let style = known.entry((set, &placed.bounds, &placed.own_axes)).or_insert_with(|| {
            let lengths = placed.bounds.axes.iter().map(|it| it.upper[0].clone() - &it.lower[0]);
            let edges = lengths.fold(Index::from(0), |sum, length| sum + length);
            guards.push((edges * POINTS_PER_CELL).at_least(&set.count));
            let (style, nodes) = sorted(program, set, placed);
            setup.extend(nodes);
            style
        });
        styles.insert(number, style.clone());
    }
    styles
}

/// The style of a step at these points, and the nodes that fill its tables. Points in one cell
/// keep their order.
fn sorted(program: &mut Program, set: &PointSet, placed: &Placed) -> (Style, Vec<Node>) {
    let (point, [line, slot]) = (point_loop(), [1, 2].map(|n| LoopId::new(FIRST_LOOP + n)));
    let var = |id| Index::var(Var::Loop(id));
    let (rank, lines) = (placed.own_axes.len(), &placed.bounds.axes[0]);
    let (origin, length) = (&lines.lower[0], lines.upper[0].clone() - &lines.lower[0]);
    let starts = temporary(program, DType::I64, vec![length.clone() + 2], vec![0]);
    let table = temporary(
        program,
        DType::I64,
        vec![set.count.clone(), (rank as i64 + 1).into()],
        vec![0, 1],
    );
    let start = |at: Index| Access { array: starts, indices: vec![at] };
    let cell = |row: Index, column: usize| Access {
        array: table,
        indices: vec![row, (column as i64).into()],
    };
    let mut b = Nodes(program);
    let own_position = |k: usize| {
        let own = placed.own_axes.iter().position(|it| it.coefficient(&Var::Axis(k)) == 1);
        set.positions[own.expect("the statement spans the grid")]
    };
    let at_point = replacing(Var::Axis(0), var(point));
    let positions: Vec<_> =
        (0..rank).map(|k| b.0.exprs.substitute(own_position(k), &at_point)).collect();
    let find_line = Node::Bind { id: line, value: positions[0] };
    let [zero, one] = [0, 1].map(|value| b.index(value));
    // The count of a line is kept two places on, and the end of those placed so far one place on.
    let counting = vec![find_line.clone(), b.increase(&start(var(line) + 2), one)];
    let before = b.load(&start(var(point) + 1));
    let summing = vec![b.increase(&start(var(point) + 2), before)];
    let mut placing =
        vec![find_line, Node::Bind { id: slot, value: b.load(&start(var(line) + 1)) }];
    for (k, position) in positions.into_iter().enumerate() {
        let shift = b.index(placed.bounds.axes[k].lower[0].clone());
        placing.push(Nodes::assign(&cell(var(slot), k), b.binary(BinaryOp::Add, position, shift)));
    }
    placing.push(Nodes::assign(&cell(var(slot), rank), b.index(var(point))));
    placing.push(b.increase(&start(var(line) + 1), one));
    let nodes = vec![
        Nodes::fill(&start(axis(0)), zero, vec![length.clone() + 2]),
        Nodes::repeat(point, &set.count, counting),
        Nodes::repeat(point, &length, summing),
        Nodes::repeat(point, &set.count, placing),
    ];
    let entry = (0..=rank).map(|column| cell(Symbol::Entry.index(), column)).collect();
    (Style::Points { first: start(axis(0) - origin), entry }, nodes)
}

pub fn point_loop() -> LoopId {
    LoopId::new(FIRST_LOOP)
}
