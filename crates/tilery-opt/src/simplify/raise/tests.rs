//! Raised programs against the plain evaluator.

use tilery_program::{Access, DType, Node};

use super::{load, raise_loops};
use crate::alias::Aliases;
use crate::random_nests::{Nests, assign, changes};
use crate::simplify::for_each_statement;

/// The ranks of the statements of the raised program, which must do what `body` does.
fn raised(nests: Nests, body: Vec<Node>) -> Vec<usize> {
    let program = nests.finish(body);
    let mut raised = program.clone();
    raise_loops(&mut raised, &mut Aliases::of(&program));
    assert!(changes(&raised) == changes(&program), "{program}\nbecame\n{raised}");
    let mut ranks = Vec::new();
    for_each_statement(&raised.body, &mut |statement| ranks.push(statement.extents.len()));
    ranks
}

#[test]
fn random_nests_keep_their_results() {
    let seeds = if std::env::var_os("TILERY_LONG_TESTS").is_some() { 100_000 } else { 1500 };
    let mut widest = [0; 4];
    for seed in 0..seeds {
        let mut nests = Nests::new(seed, DType::F64);
        let body = nests.block(0);
        widest[raised(nests, body).into_iter().max().unwrap_or(0)] += 1;
    }
    assert!(widest[1] > seeds / 10 && widest[2] > seeds / 100, "{widest:?}");
}

/// An array's number and an offset, or else the first scalar.
type Cell = Option<(usize, [i64; 2])>;

/// The ranks that a nest of two loops is raised to. Each statement copies one cell to another.
fn ranks_of(copies: &[[Cell; 2]]) -> Vec<usize> {
    let mut nests = Nests::new(1, DType::F64);
    let size = nests.size.clone();
    let copy = |this: &mut Nests, cells: [Cell; 2]| {
        let [target, source] = cells.map(|cell| match cell {
            Some((array, offset)) => {
                let indices = this.counters.iter().zip(offset).map(|(it, by)| it.clone() + by);
                Access { array: this.arrays[array], indices: indices.collect() }
            }
            None => Access::identity(this.scalars[0], 0),
        });
        assign(target, load(&mut this.program, &source))
    };
    let row = |this: &mut Nests| copies.iter().map(|&cells| copy(this, cells)).collect();
    let nest = nests.repeat(size.clone(), |this| vec![this.repeat(size, row)]);
    raised(nests, vec![nest])
}

#[test]
fn only_cycles_stay_loops() {
    let (a, b) = (|offset| Some((0, offset)), |offset| Some((1, offset)));
    assert_eq!(ranks_of(&[[a([0, 0]), a([0, 1])]]), [2]);
    assert_eq!(ranks_of(&[[a([1, 0]), a([0, 0])]]), [1]);
    assert_eq!(ranks_of(&[[a([0, 1]), a([0, 0])], [b([0, 0]), a([0, 1])]]), [0, 0]);
    assert_eq!(ranks_of(&[[b([0, 0]), a([0, 0])], [a([0, 1]), Some((2, [0, 0]))]]), [2, 2]);
    let swap = [[None, a([0, 0])], [a([0, 0]), b([0, 0])], [b([0, 0]), None]];
    assert_eq!(ranks_of(&swap), [2, 2, 2]);
}
