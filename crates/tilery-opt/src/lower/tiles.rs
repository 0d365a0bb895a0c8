//! The loops of a nest around its scans: time blocks, blocks and tiles.

use tilery_ir::{IntPredicate, Scalar, Value};
use tilery_program::Index;

use super::Lowering;
use super::partition::{Partition, Span};
use super::values::{at_least, divide_up};
use crate::nest::{HIGH, LOW, Nest, Symbol};
use crate::routine::Routine;

/// A huge grid keeps this depth, though an interrupt then waits longer.
const MIN_PROMPT_DEPTH: i64 = 4;

impl Lowering<'_> {
    fn bind(&mut self, symbol: Symbol, value: Value) {
        self.vars.insert(symbol.var(), value);
    }

    fn bind_edges(
        &mut self,
        symbol: fn(usize, usize) -> Symbol,
        k: usize,
        [low, high]: [Value; 2],
    ) {
        self.bind(symbol(k, LOW), low);
        self.bind(symbol(k, HIGH), high);
    }

    pub fn nest(&mut self, routine: &Routine) {
        let nest = &routine.nest;
        let Some(cells_per_thread) = nest.cells_per_thread else {
            for (k, Span { start, length, .. }) in self.spans(nest).into_iter().enumerate() {
                let end = self.b.addi(start, length);
                self.bind_edges(Symbol::Tile, k, [start, end]);
            }
            return self.scan(&nest.tile, &routine.tile);
        };
        self.periods =
            nest.axes.iter().map(|it| it.period.as_ref().map(|it| self.index(it))).collect();
        let partition = self.partition(nest, cells_per_thread);
        let deepest = self.size_scratch(nest, &partition);
        nest.faces.iter().for_each(|&face| self.allocate(face));
        match &nest.time {
            Some((levels, _)) => self.time_blocks(routine, &partition, levels, deepest),
            None => self.time_block(routine, &partition),
        }
        nest.faces.iter().rev().for_each(|&face| self.free(face));
    }

    /// Binds the sizes of the faces and rings, and gives the greatest depth of a time block: the
    /// nest's own, or less if the faces would otherwise take half as much memory as the grid,
    /// or an interrupt would wait too long.
    fn size_scratch(&mut self, nest: &Nest, partition: &Partition) -> Value {
        let (zero, one) = (self.b.index(0), self.b.index(1));
        let blocks = self.product(partition.parts.iter().copied());
        let mut deepest = self.b.index(nest.time.as_ref().map_or(1, |(_, depth)| *depth));
        if nest.time.is_some() {
            let cells = self.product(partition.spans.iter().map(|span| span.length));
            let (share, b) = (self.b.divsi(cells, partition.workers), &mut self.b);
            let (patience, share) = (b.index(nest.patience), at_least(b, share, 1));
            let prompt = b.divsi(patience, share);
            let prompt = at_least(b, prompt, MIN_PROMPT_DEPTH);
            deepest = b.minsi(deepest, prompt);
        }
        for (k, axis) in nest.axes.iter().enumerate() {
            let (b, longest) = (&mut self.b, partition.longest[k]);
            let tile = if k == nest.chain { b.minsi(longest, partition.width) } else { longest };
            let is_cut = match axis.period {
                Some(_) => b.bool(true),
                None => b.cmpi(IntPredicate::Slt, tile, partition.spans[k].length),
            };
            if axis.halo_per_level > 0 {
                let cells_per_level =
                    b.index(axis.halo_per_level * (2 * nest.axes.len() as i64 + 1));
                let affordable = b.divsi(longest, cells_per_level);
                let limit = b.select(is_cut, affordable, deepest);
                deepest = b.minsi(deepest, limit);
            }
            let faces = b.select(is_cut, blocks, zero);
            let slack = partition.spans[k].slack();
            let (longest, tile) = (b.add_const(longest, slack), b.add_const(tile, 2 * slack));
            self.bind(Symbol::FaceCount(k), faces);
            self.bind(Symbol::LongestBlock(k), longest);
            self.bind(Symbol::LongestTile(k), tile);
        }
        let deepest = self.b.maxsi(deepest, one);
        self.bind(Symbol::Deepest, deepest);
        deepest
    }

    /// Time blocks of nearly equal depth. An interrupt makes the next one the last, so that every
    /// array is left at the same step.
    fn time_blocks(
        &mut self,
        routine: &Routine,
        partition: &Partition,
        levels: &Index,
        deepest: Value,
    ) {
        let (levels, zero) = (self.index(levels), self.b.index(0));
        let test = self.b.begin_while(&[zero]);
        let (start, remains) = (test.args[0], self.b.cmpi(IntPredicate::Slt, test.args[0], levels));
        let body = self.b.begin_while_body(test, remains, &[start]);
        let interrupted = self.poll(body.args[0], levels);
        let (b, start) = (&mut self.b, body.args[0]);
        let remaining = b.subi(levels, start);
        let later = b.add_const(remaining, -1);
        let later = b.divsi(later, deepest);
        let blocks = b.add_const(later, 1);
        let evenly = b.divsi(remaining, blocks);
        let ends = b.cmpi(IntPredicate::Eq, later, zero);
        let (one, is_last) = (b.index(1), b.ori(interrupted, ends));
        let depth = b.select(interrupted, one, evenly);
        let is_last = b.extui(is_last, Scalar::I64);
        let (is_last, end) = (b.index_cast(is_last, Scalar::Index), b.addi(start, depth));
        self.bind(Symbol::Start, start);
        self.bind(Symbol::Depth, depth);
        self.bind(Symbol::IsLast, is_last);
        self.time_block(routine, partition);
        self.stop_if(interrupted);
        self.b.end_while(body, &[end]);
    }

    fn time_block(&mut self, routine: &Routine, partition: &Partition) {
        let nest = &routine.nest;
        if let Some((gather, loops)) = nest.gather.as_ref().zip(routine.gather.as_ref()) {
            let (blocks, one) = (self.product(partition.parts.iter().copied()), self.b.index(1));
            let has_neighbours = match nest.axes.iter().any(|axis| axis.period.is_some()) {
                true => self.b.bool(true),
                false => self.b.cmpi(IntPredicate::Sgt, blocks, one),
            };
            self.when(has_neighbours, |this| {
                this.each_block(partition, |this| this.scan(gather, loops))
            });
        }
        self.each_block(partition, |this| {
            nest.rings.iter().for_each(|&ring| this.allocate(ring));
            this.each_tile(routine, partition);
            nest.rings.iter().rev().for_each(|&ring| this.free(ring));
        });
    }

    fn each_block(&mut self, partition: &Partition, body: impl FnOnce(&mut Self)) {
        let (zero, one) = (self.b.index(0), self.b.index(1));
        let blocks = self.product(partition.parts.iter().copied());
        // A grid that is worth one thread may still have several blocks.
        let is_shared = self.b.cmpi(IntPredicate::Sgt, partition.workers, one);
        let batch = self.b.select(is_shared, one, blocks);
        let batches = self.b.select(is_shared, blocks, one);
        let parallel = self.b.begin_parallel(zero, batches, one);
        let range = [parallel.iv, self.b.addi(parallel.iv, batch)];
        self.count(Symbol::BlockNumber.var(), range, 1, |this| {
            let mut rest = this.vars[&Symbol::BlockNumber.var()];
            for (k, (span, &parts)) in
                partition.spans.iter().zip(&partition.parts).enumerate().rev()
            {
                let number = if k == 0 { rest } else { this.b.remsi(rest, parts) };
                rest = this.b.divsi(rest, parts);
                let edges = span.part(&mut this.b, number, parts);
                this.bind_edges(Symbol::Block, k, edges);
                this.bind_edges(Symbol::Tile, k, edges);
            }
            body(this);
        });
        self.b.end_parallel(parallel);
    }

    fn each_tile(&mut self, routine: &Routine, partition: &Partition) {
        let nest = &routine.nest;
        let [start, end] =
            [LOW, HIGH].map(|side| self.vars[&Symbol::Block(nest.chain, side).var()]);
        let (length, zero, one) = (self.b.subi(end, start), self.b.index(0), self.b.index(1));
        let tiles = divide_up(&mut self.b, length, partition.width);
        let parts = at_least(&mut self.b, tiles, 1);
        let begun = self.b.begin_for(zero, tiles, one, &[]);
        let edges = Span { start, length, ..partition.spans[nest.chain] }.part(
            &mut self.b,
            begun.iv,
            parts,
        );
        self.bind_edges(Symbol::Tile, nest.chain, edges);
        self.scan(&nest.tile, &routine.tile);
        self.b.end_for(begun, &[]);
    }
}
