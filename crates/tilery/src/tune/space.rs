//! The schedules that are one change away from another, the smallest changes first.

use tilery_opt::Schedule;
use tilery_opt::report::{Pass, Report};
use tilery_runtime::Host;

const DEPTHS: [u16; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// In eighths of the level 2 cache.
const SCRATCH: [u32; 12] = [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96];
const ROW_CELLS: [u32; 12] = [64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096, 8192];
const ROWS: [u8; 4] = [1, 2, 4, 8];
/// Changes by a smaller factor than this are lost in the noise, so they come last.
const TELLING_RATIO: f64 = 1.3;

/// Knows roughly what the cost model chose, for the fields that a schedule leaves to it.
pub struct Space {
    depth: f64,
    row_cells: f64,
    is_skewed: bool,
    l2_bytes: u32,
    outer_bytes: u32,
    /// Greater depths than this are all alike.
    levels: i64,
}

impl Space {
    pub fn around(report: &Report, host: &Host) -> Self {
        let weight = |pass: &&Pass| {
            let steps = pass.time.and_then(|time| time.steps).unwrap_or(1);
            (pass.work.unfused_bytes * steps as f64) as u64
        };
        let main = report.passes().into_iter().filter(|it| it.time.is_some()).max_by_key(weight);
        let time = main.and_then(|pass| pass.time);
        let row = main.and_then(|pass| pass.geometry.as_ref()?.tile().pop());
        Self {
            depth: time.map_or(2, |time| time.depth / time.period) as f64,
            row_cells: row.unwrap_or(512).max(1) as f64,
            is_skewed: main.and_then(|pass| pass.geometry.as_ref()).is_some_and(|it| it.is_skewed),
            outer_bytes: host.outer_bytes.min(64 << 20) as u32,
            l2_bytes: host.l2_bytes.min(64 << 20) as u32,
            levels: time.and_then(|time| Some(time.steps? / time.period)).unwrap_or(i64::MAX),
        }
    }

    pub fn neighbours(&self, of: Schedule) -> Vec<Schedule> {
        let mut all = Vec::new();
        let mut add = |new: f64, old: f64, schedule: Schedule| {
            let ratio = (new / old).max(old / new);
            all.push((if ratio < TELLING_RATIO { f64::INFINITY } else { ratio }, schedule));
        };
        let depth = of.depth.map_or(self.depth, |depth| f64::from(depth).max(0.5));
        let useful = DEPTHS.partition_point(|&depth| i64::from(depth) < self.levels) + 1;
        for new in DEPTHS.into_iter().take(useful) {
            add(new.into(), depth, Schedule { depth: Some(new), ..of });
        }
        add(1.0, depth.clamp(2.0, 3.0), Schedule { depth: Some(0), ..Schedule::default() });
        let is_skewed = of.skewed.unwrap_or(self.is_skewed);
        add(1.0, 1.5, Schedule { skewed: Some(!is_skewed), ..Schedule::default() });
        let usual = if is_skewed { self.outer_bytes } else { self.l2_bytes * 3 / 4 };
        let scratch = of.scratch_bytes.unwrap_or(usual).max(1);
        for new in SCRATCH.map(|eighths| self.l2_bytes / 8 * eighths) {
            add(new.into(), scratch.into(), Schedule { scratch_bytes: Some(new), ..of });
        }
        let row_cells = of.row_cells.map_or(self.row_cells, f64::from);
        for new in ROW_CELLS {
            add(new.into(), row_cells, Schedule { row_cells: Some(new), ..of });
        }
        for new in ROWS {
            add(new.into(), of.rows.unwrap_or(4).into(), Schedule { rows: Some(new), ..of });
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.into_iter().map(|(_, schedule)| schedule).collect()
    }
}
