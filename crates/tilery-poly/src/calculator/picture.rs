//! Pictures of the points of a plane, and of the tiles that they belong to.

use std::collections::BTreeMap;

use super::Value;
use super::operators::count;
use crate::budget::metered;
use crate::int::Int;
use crate::{Error, IBig, Map, Point, Result, Set, Tuple, UnionMap, UnionSet};

/// The most points that a picture may have, and the furthest apart that they may be.
pub const POINT_LIMIT: usize = 20_000;

const MARGIN: f64 = 48.0;
const LONGEST_SIDE: f64 = 720.0;
const WIDEST_STEP: f64 = 32.0;

/// Coordinates, counted from the least of the picture.
type Cell = [i64; 2];

/// The points of one tuple of a set, or those that a map sends to one output.
struct Group {
    label: String,
    points: Vec<[IBig; 2]>,
}

/// Draws a set of two dimensions as dots, the first dimension across and the second upwards.
///
/// A map from such a set is a tiling: the points that share an output share a colour and, if they
/// fill their convex hull, an outline. Each parameter must have one value.
///
/// ```
/// use tilery_poly::calculator::{evaluate, svg};
///
/// let tiling = "{ [i, j] -> [floor(i/2), floor((i + j)/3)] } * { [0:5, 0:5] }";
/// assert_eq!(svg(&evaluate(tiling)?[0])?.matches("<circle").count(), 36);
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn svg(value: &Value) -> Result<String> {
    let groups = metered(|| match value {
        Value::Sets(sets) => by_tuple(sets),
        Value::Maps(maps) => by_output(maps),
        Value::Functions(functions) => by_output(&functions.to_map()),
        _ => {
            Err(Error::Unsuitable(format!("a picture needs a set or a map, not {}", value.kind())))
        }
    })?;
    let frame = Frame::around(&groups)?;
    let (mut outlines, mut dots) = (String::new(), String::new());
    for (index, group) in groups.iter().enumerate() {
        // Steps of the golden angle keep neighbours apart in hue.
        let colour = format!("hsl({},65%,42%)", (215 + index * 1375 / 10) % 360);
        if !matches!(value, Value::Sets(_)) {
            outlines += &frame.outline(group, &colour);
        }
        dots += &frame.dots(group, &colour);
    }
    let [width, height] = frame.last.map(|last| (last as f64 * frame.step + 2.0 * MARGIN).ceil());
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"11\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}{outlines}{dots}</svg>\n",
        frame.axes()
    ))
}

fn check_drawable(mut ranks: impl Iterator<Item = usize>, all: &UnionSet) -> Result<()> {
    if let Some(rank) = ranks.find(|&rank| rank != 2) {
        return Err(Error::Unsuitable(format!(
            "a picture needs points of 2 dimensions, not {rank}"
        )));
    }
    match count(all)? {
        count if count > POINT_LIMIT.into() => Err(Error::Unsuitable(format!(
            "a picture has at most {POINT_LIMIT} points, not {count}"
        ))),
        _ => Ok(()),
    }
}

fn place(point: &Point) -> [IBig; 2] {
    [0, 1].map(|axis| point.coordinates[axis].clone())
}

fn name(tuple: Option<&Tuple>) -> &str {
    tuple.and_then(Tuple::name).map_or("", |name| name.name())
}

fn by_tuple(sets: &UnionSet) -> Result<Vec<Group>> {
    check_drawable(sets.iter().map(Set::rank), sets)?;
    sets.try_map(|set| {
        Ok(Group {
            label: name(set.tuple()).into(),
            points: set.points()?.iter().map(place).collect(),
        })
    })
}

fn by_output(maps: &UnionMap) -> Result<Vec<Group>> {
    check_drawable(maps.iter().map(|map| map.input.rank()), &maps.wrap())?;
    let mut tiles: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for map in maps.iter() {
        for pair in Map::wrap(map).points()? {
            tiles
                .entry((&map.output, pair.coordinates[2..].to_vec()))
                .or_default()
                .push(place(&pair));
        }
    }
    let groups = tiles.into_iter().map(|((tuple, output), points)| {
        let output: Vec<_> = output.iter().map(IBig::to_string).collect();
        Group { label: format!("{}[{}]: ", name(Some(tuple)), output.join(", ")), points }
    });
    Ok(groups.collect())
}

/// Where the cells go in the picture.
struct Frame {
    origin: [IBig; 2],
    last: Cell,
    step: f64,
}

impl Frame {
    fn around(groups: &[Group]) -> Result<Self> {
        let along = |axis: usize| groups.iter().flat_map(|it| &it.points).map(move |it| &it[axis]);
        let origin = [0, 1].map(|axis| along(axis).min().cloned().unwrap_or_default());
        let mut last = [0; 2];
        for (axis, last) in last.iter_mut().enumerate() {
            let length = along(axis).max().map_or(IBig::ZERO, |end| end - &origin[axis]);
            *last = i64::try_from(length).ok().filter(|&it| it <= POINT_LIMIT as i64).ok_or_else(
                || Error::Unsuitable(format!("a picture's points are at most {POINT_LIMIT} apart")),
            )?;
        }
        Ok(Self {
            origin,
            last,
            step: (LONGEST_SIDE / last[0].max(last[1]) as f64).min(WIDEST_STEP),
        })
    }

    fn cell(&self, point: &[IBig; 2]) -> Cell {
        [0, 1].map(|axis| {
            i64::try_from(&point[axis] - &self.origin[axis]).expect("it is in the frame")
        })
    }

    fn position(&self, [across, up]: Cell) -> [f64; 2] {
        [across, self.last[1] - up].map(|cells| MARGIN + cells as f64 * self.step)
    }

    /// Grid lines with their numbers, at round values that leave room for them.
    fn axes(&self) -> String {
        let ([left, bottom], [right, top]) = (self.position([0, 0]), self.position(self.last));
        let mut text = String::from("<g fill=\"#555\">\n");
        for axis in 0..2 {
            let ends = [self.origin[axis].clone(), &self.origin[axis] + self.last[axis]];
            let digits = ends.iter().map(|end| end.to_string().len()).max().unwrap_or(1);
            let room = if axis == 0 { 12.0 + 7.0 * digits as f64 } else { 20.0 };
            let round = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
            let gap =
                round.into_iter().find(|&gap| gap as f64 * self.step >= room).unwrap_or(i64::MAX);
            for cell in (0..=self.last[axis]).filter(|&cell| (&ends[0] + cell) % gap == 0) {
                let ([x, y], value) = (self.position([cell; 2]), &ends[0] + cell);
                let (line, [x, y], anchor) = match axis {
                    0 => (format!("M{x:.1} {top:.1}V{bottom:.1}"), [x, bottom + 30.0], "middle"),
                    _ => (format!("M{left:.1} {y:.1}H{right:.1}"), [left - 18.0, y + 4.0], "end"),
                };
                text += &format!(
                    "<path d=\"{line}\" stroke=\"#e2e2e2\"/>\
                     <text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{value}</text>\n"
                );
            }
        }
        text + "</g>\n"
    }

    fn dots(&self, group: &Group, colour: &str) -> String {
        let (label, radius) = (escaped(&group.label), (self.step * 0.17).max(1.0));
        let dots = group.points.iter().map(|point| {
            let ([x, y], [i, j]) = (self.position(self.cell(point)), point);
            format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"><title>{label}[{i}, {j}]</title></circle>\n")
        });
        format!("<g fill=\"{colour}\">\n{}</g>\n", dots.collect::<String>())
    }

    /// The convex hull of a group, unless that holds other points too.
    fn outline(&self, group: &Group, colour: &str) -> String {
        let mut cells: Vec<_> = group.points.iter().map(|point| self.cell(point)).collect();
        cells.sort_unstable();
        cells.dedup();
        let hull = [half_hull(cells.iter()), half_hull(cells.iter().rev())].concat();
        if points_within(&hull) != cells.len() as i64 {
            return String::new();
        }
        let corners = hull.iter().map(|&cell| self.position(cell));
        let path: Vec<_> = corners.map(|[x, y]| format!("{x:.1} {y:.1}")).collect();
        format!(
            "<path d=\"M{}Z\" fill=\"{colour}\" stroke=\"{colour}\" stroke-width=\"{:.1}\" \
             stroke-linejoin=\"round\" stroke-linecap=\"round\" opacity=\"0.25\"/>\n",
            path.join("L"),
            self.step * 0.62
        )
    }
}

/// Twice the signed area of a triangle.
fn turn(a: Cell, b: Cell, c: Cell) -> i64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

/// One of the two chains of Andrew's algorithm, for cells in order.
fn half_hull<'a>(cells: impl Iterator<Item = &'a Cell>) -> Vec<Cell> {
    let mut chain = Vec::new();
    for &cell in cells {
        while matches!(chain[..], [.., a, b] if turn(a, b, cell) <= 0) {
            chain.pop();
        }
        chain.push(cell);
    }
    chain
}

/// The integer points in a closed chain, by Pick's theorem.
fn points_within(chain: &[Cell]) -> i64 {
    let doubled = chain.array_windows().map(|&[a, b]| {
        let on_edge = Int::from(b[0] - a[0]).gcd(&Int::from(b[1] - a[1]));
        turn([0, 0], a, b) + on_edge.to_count() as i64
    });
    doubled.sum::<i64>() / 2 + 1
}

fn escaped(text: &str) -> String {
    let printable = text
        .replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
    printable.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
