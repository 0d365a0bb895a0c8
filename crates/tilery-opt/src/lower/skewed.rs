//! The loops of a skewed nest around its scan: blocks, then the gaps between them, and tiles.

use tilery_ir::{IntPredicate, Value};

use super::Lowering;
use super::partition::Partition;
use crate::nest::{HIGH, LOW, Symbol};
use crate::routine::Routine;

impl Lowering<'_> {
    /// Each bit of a phase says whether it takes the gaps of one axis, or the blocks.
    pub fn skewed_blocks(&mut self, routine: &Routine, partition: &Partition) {
        let (nest, axes) = (&routine.nest, &partition.cut.axes);
        let leaning: Vec<_> = (0..axes.len()).filter(|&k| nest.halo(k) > 0).collect();
        let [zero, one, phases] = [0, 1, 1 << leaning.len()].map(|it| self.b.index(it));
        let phase = self.b.begin_for(zero, phases, one, &[]);
        let mut counts: Vec<_> = axes.iter().map(|axis| axis.blocks).collect();
        let mut in_gap = vec![self.b.bool(false); axes.len()];
        for (bit, &k) in leaning.iter().enumerate() {
            let bit = self.b.index(1 << bit);
            let picked = self.b.andi(phase.iv, bit);
            in_gap[k] = self.b.cmpi(IntPredicate::Ne, picked, zero);
            // The grid's ends have half a gap each, which keeps the threads equally busy.
            let edges = self.b.add_const(axes[k].blocks, 1);
            let gaps = self.b.muli(edges, axes[k].is_cut);
            counts[k] = self.b.select(in_gap[k], gaps, counts[k]);
        }
        self.in_parallel(partition, &counts, |this, numbers| {
            for (k, span) in partition.spans.iter().enumerate() {
                let [low, high] = span.part(&mut this.b, numbers[k], axes[k].blocks);
                let high = this.b.select(in_gap[k], low, high);
                let is_whole = this.b.cmpi(IntPredicate::Eq, axes[k].is_cut, zero);
                let (widens, halo) = (this.b.ori(in_gap[k], is_whole), this.b.index(nest.halo(k)));
                let reach = this.b.select(widens, halo, zero);
                let (before, beyond) = (this.b.subi(low, reach), this.b.addi(high, reach));
                this.bind_edges(Symbol::Tile, k, [low, beyond]);
                this.bind_edges(Symbol::Block, k, [before, high]);
            }
            this.leaning_tiles(routine, partition.cut.width);
        });
        self.b.end_for(phase, &[]);
    }

    /// Cuts the block where the wavefront's groups of rows start.
    fn leaning_tiles(&mut self, routine: &Routine, width: Value) {
        let (chain, scan) = (routine.nest.chain, &routine.nest.tile);
        let [start, end] = [LOW, HIGH].map(|side| self.vars[&Symbol::Tile(chain, side).var()]);
        let stride = scan.steps[0].stride(chain, scan.rows);
        let (groups, wider) = (self.b.index(-stride), self.b.add_const(width, stride - 1));
        let (first, width) = (self.b.andi(start, groups), self.b.andi(wider, groups));
        let tiles = self.b.begin_for(first, end, width, &[]);
        let next = self.b.addi(tiles.iv, width);
        let edges = [self.b.maxsi(tiles.iv, start), self.b.minsi(next, end)];
        self.bind_edges(Symbol::Tile, chain, edges);
        self.scan(scan, &routine.tile);
        self.b.end_for(tiles, &[]);
    }
}
