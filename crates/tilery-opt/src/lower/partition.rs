//! Cuts a nest's grid into blocks for the threads, when its size is known.

use tilery_ir::{Builder, Callee, IntPredicate, Type, Value, Visibility};

use super::Lowering;
use super::values::{at_least, divide_up};
use crate::nest::{Axis, Nest};
use crate::simplify::reductions::CHUNK;

/// What starting a row costs, in cells.
const ROW_OVERHEAD: i64 = 32;

/// One axis of the grid.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Value,
    pub length: Value,
    /// If so, it is only cut a whole number of chunks from there.
    pub chunks_from: Option<Value>,
}

impl Span {
    /// The `number`th of `parts` nearly equal parts.
    pub fn part(self, b: &mut Builder, number: Value, parts: Value) -> [Value; 2] {
        [number, b.add_const(number, 1)].map(|cut| {
            let scaled = b.muli(self.length, cut);
            let before = b.divsi(scaled, parts);
            let edge = b.addi(self.start, before);
            let Some(origin) = self.chunks_from else { return edge };
            let (distance, whole) = (b.subi(edge, origin), b.index(-CHUNK));
            let chunks = b.andi(distance, whole);
            let aligned = b.addi(origin, chunks);
            let (inside, is_end) =
                (b.maxsi(aligned, self.start), b.cmpi(IntPredicate::Eq, cut, parts));
            b.select(is_end, edge, inside)
        })
    }

    /// How much longer than its share a part may be.
    pub fn slack(self) -> i64 {
        self.chunks_from.map_or(0, |_| CHUNK)
    }
}

pub struct Partition {
    pub spans: Vec<Span>,
    /// The blocks along each axis, and the longest of them.
    pub parts: Vec<Value>,
    pub longest: Vec<Value>,
    /// The longest tile along the chain.
    pub width: Value,
    pub workers: Value,
}

impl Lowering<'_> {
    pub fn spans(&mut self, nest: &Nest) -> Vec<Span> {
        let span = |axis: &Axis| {
            let ends: Vec<_> = axis.spans.iter().map(|span| self.interval(span)).collect();
            let hull =
                |[a, b]: [Value; 2], [c, d]: [Value; 2]| [self.b.minsi(a, c), self.b.maxsi(b, d)];
            let [start, end] = ends.into_iter().reduce(hull).expect("a nest has a step");
            let length = self.b.subi(end, start);
            let chunks_from = axis.chunks_from.as_ref().map(|origin| self.index(origin));
            Span { start, length: at_least(&mut self.b, length, 0), chunks_from }
        };
        nest.axes.iter().map(span).collect()
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Value>) -> Value {
        let one = self.b.index(1);
        factors.into_iter().fold(one, |product, factor| self.b.muli(product, factor))
    }

    pub fn partition(&mut self, nest: &Nest, cells_per_thread: i64) -> Partition {
        let (spans, chain) = (self.spans(nest), nest.chain);
        let depth = nest.time.as_ref().map_or(1, |(_, depth)| *depth);
        let halo = |k: usize| nest.axes[k].halo + (depth - 1) * nest.axes[k].halo_per_level;
        let cells = self.product(spans.iter().map(|span| span.length));
        let b = &mut self.b;
        let grain = b.index(cells_per_thread);
        let worthwhile = b.divsi(cells, grain);
        let workers = b.minsi(worthwhile, self.threads);
        let workers = at_least(b, workers, 1);
        let (mut parts, mut width) = (vec![b.index(1); spans.len()], b.index(nest.tile_cells));
        for k in chain + 1..spans.len() {
            let (length, longest) =
                (at_least(b, spans[k].length, 1), b.index(nest.axes[k].longest));
            parts[k] = divide_up(b, length, longest);
            let longest = divide_up(b, length, parts[k]);
            let padded = b.add_const(longest, halo(k));
            let whole = b.minsi(padded, length);
            width = b.divsi(width, whole);
        }
        let width = b.add_const(width, -halo(chain));
        let width = at_least(b, width, (2 * halo(chain)).max(1));
        parts[chain] = workers;
        if chain > 0 {
            let overhead = if chain + 1 == spans.len() { ROW_OVERHEAD } else { 0 };
            let costs = [b.index(halo(0)), b.index(halo(chain) + overhead)];
            let splitter = self.splitter.get_or_insert_with(|| splitter(b));
            let sizes = [workers, spans[0].length, costs[0], spans[chain].length, costs[1], width];
            parts[chain] = b.call(splitter, &sizes)[0];
            parts[0] = b.divsi(workers, parts[chain]);
        }
        let longest =
            spans.iter().zip(&parts).map(|(span, &parts)| divide_up(b, span.length, parts));
        Partition { longest: longest.collect(), spans, parts, width, workers }
    }
}

/// A function that gives how many of the workers to line up along the chain, the rest going
/// along the first axis, so that the largest block and its halos are smallest.
fn splitter(b: &mut Builder) -> Callee {
    let function = b.begin_function("split_workers", Visibility::Private, &[Type::INDEX; 6]);
    let [workers, first, first_halo, chain, chain_halo, width] = function.args[..] else {
        unreachable!("it has six arguments")
    };
    let (one, end, worst) = (b.index(1), b.add_const(workers, 1), b.index(i64::MAX));
    let best = b.for_loop(one, end, one, &[one, worst], |b, along, best| {
        let across = b.divsi(workers, along);
        let (height, is_cut) =
            (divide_up(b, first, across), b.cmpi(IntPredicate::Sgt, across, one));
        let with_halo = b.addi(height, first_halo);
        let height = b.select(is_cut, with_halo, height);
        let length = divide_up(b, chain, along);
        let tiles = divide_up(b, length, width);
        let halos = b.muli(tiles, chain_halo);
        let length = b.addi(length, halos);
        let cost = b.muli(height, length);
        let is_better = b.cmpi(IntPredicate::Slt, cost, best[1]);
        vec![b.select(is_better, along, best[0]), b.minsi(cost, best[1])]
    });
    b.end_function(function, &best[..1])
}
