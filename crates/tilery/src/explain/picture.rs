//! Pictures of the tiles, in SVG.

use tilery_opt::report::{Geometry, Time};

use super::words::counted;

const LEFT: f64 = 24.0;
const TOP: f64 = 8.0;
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 150.0;
/// More cuts than this along an axis would fill the picture, so only some are drawn.
const MAX_CUTS: i64 = 100;

pub fn figures(geometry: &Geometry, time: Option<Time>) -> String {
    let draw = if geometry.is_skewed { leaning } else { through_time };
    let in_time = time.map(|time| draw(geometry, time.depth)).unwrap_or_default();
    format!("<div class=\"figures\">{}{in_time}</div>\n", from_above(geometry))
}

/// One axis of a picture. A grid of one axis gets a blank one as its second.
struct Side {
    cells: i64,
    blocks: i64,
    tiles: i64,
    halo: i64,
}

impl Side {
    fn of(geometry: &Geometry, axis: Option<usize>) -> Self {
        axis.map_or(Self { cells: 1, blocks: 1, tiles: 1, halo: 0 }, |k| Self {
            cells: geometry.grid[k].max(1),
            blocks: geometry.blocks[k],
            tiles: geometry.blocks[k] * geometry.tiles[k],
            halo: if geometry.is_skewed { 0 } else { geometry.halo[k] },
        })
    }

    /// The start and length of the middle tile, as parts of the axis.
    fn tile(&self, with_halo: bool) -> [f64; 2] {
        let margin = if with_halo { self.halo as f64 / 2.0 / self.cells as f64 } else { 0.0 };
        let edge = |number: i64| number as f64 / self.tiles as f64;
        let start = (edge(self.tiles / 2) - margin).max(0.0);
        [start, (edge(self.tiles / 2 + 1) + margin).min(1.0) - start]
    }
}

/// The last two axes, with every block and tile, and one tile's halo.
fn from_above(geometry: &Geometry) -> String {
    let last = geometry.grid.len() - 1;
    let [down, across] = [last.checked_sub(1), Some(last)].map(|axis| Side::of(geometry, axis));
    let mut svg = rect("class=\"own\" fill-opacity=\".12\"", [0.0, 1.0], [0.0, 1.0]);
    svg += &rect("class=\"halo\"", across.tile(true), down.tile(true));
    svg += &rect("class=\"own\"", across.tile(false), down.tile(false));
    for (counts, width) in [([across.tiles, down.tiles], 0.4), ([across.blocks, down.blocks], 1.6)]
    {
        let [columns, rows] = counts.map(|count| {
            let numbers = (0..count).step_by((count as usize).div_ceil(MAX_CUTS as usize));
            numbers.chain([count]).map(move |number| number as f64 / count as f64)
        });
        let columns = columns.map(|at| format!("M{:.1} {TOP}v{HEIGHT}", LEFT + at * WIDTH));
        let rows = rows.map(|at| format!("M{LEFT} {:.1}h{WIDTH}", TOP + at * HEIGHT));
        let path: String = columns.chain(rows).collect();
        svg += &format!("<path class=\"cut\" stroke-width=\"{width}\" d=\"{path}\"/>");
    }
    let side = if last > 0 { counted(down.cells, "row") } else { String::new() };
    let what = if last > 1 { "The grid's last two axes" } else { "The grid" };
    let halo = if across.halo + down.halo > 0 { ", with its halo in orange" } else { "" };
    let caption =
        format!("{what}. Thick lines part blocks, and thin ones tiles. One tile is filled{halo}.");
    figure(&svg, &counted(across.cells, "cell"), &side, &caption)
}

/// One tile along the axis with the most halo, from its first step at the bottom to its last.
fn through_time(geometry: &Geometry, depth: i64) -> String {
    let tile = geometry.tile();
    let share = |k: usize| geometry.halo[k] as f64 / (tile[k] + geometry.halo[k]).max(1) as f64;
    let axis = (0..tile.len()).max_by(|&a, &b| share(a).total_cmp(&share(b))).unwrap_or(0);
    let (margin, bars) = (share(axis) / 2.0, depth.min(32));
    let mut svg = String::new();
    for bar in 0..bars {
        let (reach, height) = (margin * (bar + 1) as f64 / bars as f64, 1.0 / bars as f64);
        let down = [bar as f64 * height, height * 0.88];
        svg += &rect("class=\"halo\"", [margin - reach, 1.0 - 2.0 * (margin - reach)], down);
        svg += &rect("class=\"own\"", [margin, 1.0 - 2.0 * margin], down);
    }
    let (below, caption) = match geometry.halo[axis] {
        0 => (counted(tile[axis], "cell"), "One tile through time, upwards. It needs no halo."),
        halo => (
            format!("{} and {halo} of halo", counted(tile[axis], "cell")),
            "One tile through time, upwards. Its halo shrinks at each step.",
        ),
    };
    figure(&svg, &below, &counted(depth, "step"), caption)
}

/// One block along the axis with the most tiles: those tiles, and the gaps at its ends.
fn leaning(geometry: &Geometry, depth: i64) -> String {
    let axes = 0..geometry.grid.len();
    let axis = axes.max_by_key(|&k| (geometry.tiles[k], geometry.halo[k])).unwrap_or(0);
    let (cells, tiles) = (geometry.grid[axis] / geometry.blocks[axis], geometry.tiles[axis]);
    let lean = (geometry.halo[axis] as f64 / 2.0 / cells.max(1) as f64).min(0.5);
    let (has_gaps, bars, mut svg) = (geometry.blocks[axis] > 1, depth.min(32), String::new());
    let tiles = tiles.min(MAX_CUTS);
    for bar in 0..bars {
        let behind = lean * (bars - 1 - bar) as f64 / bars as f64;
        let (gap, down) =
            (if has_gaps { behind } else { 0.0 }, [bar as f64, 0.88].map(|it| it / bars as f64));
        let edge = |tile: i64| match tile == tiles {
            true => 1.0 - gap,
            false => (tile as f64 / tiles as f64 - behind).max(gap),
        };
        svg += &rect("class=\"halo\"", [0.0, gap], down);
        svg += &rect("class=\"halo\"", [1.0 - gap, gap], down);
        for tile in 0..tiles {
            let style =
                format!("class=\"own\" fill-opacity=\"{}\"", [1.0, 0.55][tile as usize % 2]);
            svg += &rect(&style, [edge(tile), edge(tile + 1) - edge(tile)], down);
        }
    }
    let gaps = if has_gaps { " The gaps, in orange, are filled afterwards." } else { "" };
    let caption = format!("One block through time, upwards. Each tile leans on the last.{gaps}");
    figure(&svg, &counted(cells, "cell"), &counted(depth, "step"), &caption)
}

fn rect(attributes: &str, [x, width]: [f64; 2], [y, height]: [f64; 2]) -> String {
    let (x, y, width, height) =
        (LEFT + x * WIDTH, TOP + y * HEIGHT, width * WIDTH, height * HEIGHT);
    format!(
        "<rect {attributes} x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"/>"
    )
}

fn figure(svg: &str, below: &str, beside: &str, caption: &str) -> String {
    let (centre, middle, foot) = (LEFT + WIDTH / 2.0, TOP + HEIGHT / 2.0, TOP + HEIGHT + 15.0);
    format!(
        "<figure><svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{caption}\">{svg}\
         <text x=\"{centre}\" y=\"{foot}\">{below}</text>\
         <text transform=\"translate(15 {middle}) rotate(-90)\">{beside}</text></svg>\
         <figcaption>{caption}</figcaption></figure>\n",
        LEFT + WIDTH + 8.0,
        foot + 6.0
    )
}
