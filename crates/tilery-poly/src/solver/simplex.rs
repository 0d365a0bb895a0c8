//! An exact simplex tableau in which every constraint is a bound on an unknown.
//!
//! An unknown is a variable or a linear form of variables. Those in columns sit at integer values
//! within their bounds, and fix those in rows. For `0 <= i < n` the columns are `i` and `n`, and
//! the one row is the form `n - i`, with the lower bound 1. Assuming or retracting a constraint
//! only changes a bound, so a run of similar questions costs a pivot or two each.
//!
//! Source: Dutertre and de Moura, "A fast linear-arithmetic solver for DPLL(T)" (2006). Bland's
//! rule prevents cycles.

use crate::Result;
use crate::budget::{charge, spend};
use crate::int::Int;

pub(super) type Unknown = usize;

/// The lower and the upper bound, indexed by [`LOWER`] and [`UPPER`].
pub(super) type Bounds = [Option<Int>; 2];
pub(super) const LOWER: usize = 0;
pub(super) const UPPER: usize = 1;

/// Pivots that may be chosen for speed before Bland's rule takes over.
const FREE_CHOICES: usize = 64;

#[derive(Clone, Copy)]
enum Place {
    Row(usize),
    Column(usize),
}

#[derive(Clone)]
struct Slot {
    place: Place,
    bounds: Bounds,
    /// In a row, the numerator of the value.
    value: Int,
    /// Of the value and of the row's cells. One in a column.
    denominator: Int,
}

/// How far an unknown can be pushed over the rationals.
pub(super) enum Reach {
    Unbounded,
    /// It has reached the goal, and might go further.
    Goal,
    Optimum,
}

#[derive(Clone, Default)]
pub(super) struct Tableau {
    slots: Vec<Slot>,
    rows: Vec<Unknown>,
    columns: Vec<Unknown>,
    /// Row by row, `stride` apart, and zero past the last column.
    cells: Vec<Int>,
    stride: usize,
    /// Whether every unknown is known to be within its bounds.
    is_settled: bool,
}

/// Whether `a` is strictly past `b`, going towards `side`.
#[inline]
pub(super) fn is_past(side: usize, a: &Int, b: &Int) -> bool {
    if side == LOWER { a < b } else { a > b }
}

impl Slot {
    /// The side on which the value would be out of bounds.
    #[inline]
    fn violation(&self, value: &Int) -> Option<usize> {
        (LOWER..=UPPER).find(|&side| match &self.bounds[side] {
            Some(bound) if self.denominator.is_unit() => is_past(side, value, bound),
            Some(bound) => is_past(side, value, &(bound * &self.denominator)),
            None => false,
        })
    }

    /// Whether it can leave its column's value towards `side`.
    #[inline]
    fn can_move(&self, side: usize) -> bool {
        self.bounds[side].as_ref() != Some(&self.value)
    }

    #[inline]
    fn is_integer(&self) -> bool {
        self.denominator.is_unit() || self.value.is_multiple_of(&self.denominator)
    }
}

/// The side to which a column must go to take a row with this cell towards `side`.
#[inline]
fn along(side: usize, cell: &Int) -> usize {
    side ^ usize::from(cell.is_negative())
}

impl Tableau {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn bounds(&self, unknown: Unknown) -> &Bounds {
        &self.slots[unknown].bounds
    }

    /// The value, rounded towards `side`.
    pub fn rounded(&self, unknown: Unknown, side: usize) -> Int {
        let Slot { value, denominator, .. } = &self.slots[unknown];
        if side == LOWER { value.floor_div(denominator) } else { value.ceil_div(denominator) }
    }

    pub fn is_integer(&self, unknown: Unknown) -> bool {
        self.slots[unknown].is_integer()
    }

    pub fn is_integral(&self) -> bool {
        self.rows.iter().all(|&unknown| self.is_integer(unknown))
    }

    #[inline]
    fn row(&self, row: usize) -> &[Int] {
        &self.cells[row * self.stride..][..self.columns.len()]
    }

    #[inline]
    fn cell(&self, row: usize, column: usize) -> &Int {
        &self.cells[row * self.stride + column]
    }

    fn push(&mut self, place: Place, value: Int, denominator: Int) -> Unknown {
        if self.slots.is_empty() {
            self.slots.reserve(24);
        }
        self.slots.push(Slot { place, bounds: [None, None], value, denominator });
        self.slots.len() - 1
    }

    pub fn add_variable(&mut self) -> Unknown {
        if self.columns.len() == self.stride {
            self.widen();
        }
        self.columns.push(self.slots.len());
        self.push(Place::Column(self.columns.len() - 1), Int::ZERO, Int::ONE)
    }

    fn widen(&mut self) {
        let stride = (self.stride + self.stride / 2).max(8);
        charge(self.rows.len() * stride);
        let old =
            std::mem::replace(&mut self.cells, Vec::with_capacity((self.rows.len() + 8) * stride));
        let mut old = old.into_iter();
        for row in 1..=self.rows.len() {
            self.cells.extend(old.by_ref().take(self.stride));
            self.cells.resize(row * stride, Int::ZERO);
        }
        self.columns.reserve(stride - self.stride);
        self.rows.reserve(8);
        self.stride = stride;
    }

    pub fn add_form(&mut self, terms: &[(Unknown, Int)]) -> Unknown {
        charge(1 + self.stride / 2);
        let (row, width, start) = (self.rows.len(), self.columns.len(), self.cells.len());
        self.cells.resize_with(start + self.stride, || Int::ZERO);
        let (old, new) = self.cells.split_at_mut(start);
        let denominators = terms.iter().map(|(unknown, _)| &self.slots[*unknown].denominator);
        let denominator = denominators.fold(Int::ONE, |common, own| common.lcm(own));
        let mut value = Int::ZERO;
        for (unknown, factor) in terms {
            let slot = &self.slots[*unknown];
            let scale = factor * denominator.floor_div(&slot.denominator);
            value.add_product(&scale, &slot.value);
            match slot.place {
                Place::Column(column) => new[column].add_product(&scale, &Int::ONE),
                Place::Row(own) => add_scaled(new, &scale, &old[own * self.stride..][..width]),
            }
        }
        self.rows.push(self.slots.len());
        let unknown = self.push(Place::Row(row), value, denominator);
        self.reduce(row);
        unknown
    }

    /// Removes the newest unknown.
    pub fn pop(&mut self) {
        let unknown = self.slots.len() - 1;
        if let Place::Column(column) = self.slots[unknown].place
            && let Some(row) = (0..self.rows.len()).find(|&row| !self.cell(row, column).is_zero())
        {
            let leaving = self.rows[row];
            self.is_settled &= self.is_integer(leaving);
            self.pivot(row, column, self.rounded(leaving, LOWER));
            self.clamp(leaving);
        }
        match self.slots.pop().expect("there is an unknown").place {
            Place::Row(row) => {
                let last = self.rows.len() - 1;
                self.rows.swap_remove(row);
                if let Some(&moved) = self.rows.get(row) {
                    self.slots[moved].place = Place::Row(row);
                    let (kept, tail) = self.cells.split_at_mut(last * self.stride);
                    kept[row * self.stride..][..self.stride].swap_with_slice(tail);
                }
                self.cells.truncate(last * self.stride);
            }
            Place::Column(column) => {
                let last = self.columns.len() - 1;
                self.columns.swap_remove(column);
                if let Some(&moved) = self.columns.get(column) {
                    self.slots[moved].place = Place::Column(column);
                    self.cells.chunks_mut(self.stride).for_each(|row| row.swap(column, last));
                }
            }
        }
    }

    /// Gives the old bound. The new one must not cross the opposite bound.
    pub fn set_bound(&mut self, unknown: Unknown, side: usize, bound: Option<Int>) -> Option<Int> {
        let old = std::mem::replace(&mut self.slots[unknown].bounds[side], bound);
        self.clamp(unknown);
        old
    }

    fn clamp(&mut self, unknown: Unknown) {
        let slot = &self.slots[unknown];
        let Some(side) = slot.violation(&slot.value) else { return };
        self.is_settled = false;
        if let (Place::Column(column), Some(bound)) = (slot.place, &slot.bounds[side]) {
            self.shift(column, &(bound - &slot.value));
        }
    }

    fn shift(&mut self, column: usize, step: &Int) {
        self.slots[self.columns[column]].value.add_product(step, &Int::ONE);
        for (row, &unknown) in self.rows.iter().enumerate() {
            self.slots[unknown].value.add_product(step, &self.cells[row * self.stride + column]);
        }
    }

    /// Exchanges a row and a column. The unknown that leaves the row takes the given value.
    fn pivot(&mut self, row: usize, column: usize, value: Int) {
        charge(1 + self.rows.len() / 8 + self.columns.len() / 8);
        let (leaving, entering) = (self.rows[row], self.columns[column]);
        let (stride, width) = (self.stride, self.columns.len());
        let old = std::mem::replace(&mut self.slots[leaving].denominator, Int::ONE);
        let cells = &mut self.cells[row * stride..][..width];
        let pivot = std::mem::replace(&mut cells[column], -&old);
        if pivot.is_positive() {
            cells.iter_mut().filter(|cell| !cell.is_zero()).for_each(|cell| *cell = -&*cell);
        }
        let denominator = pivot.abs();
        // The entering unknown moves by this, over the denominator.
        let step = (old * &value - &self.slots[leaving].value).negated_if(pivot.is_negative());
        let moved = &self.slots[entering].value * &denominator + &step;
        for other in (0..self.rows.len()).filter(|&other| other != row) {
            let factor = std::mem::replace(&mut self.cells[other * stride + column], Int::ZERO);
            if factor.is_zero() {
                continue;
            }
            charge(1 + width / 8);
            let spans = [other, row].map(|at| at * stride..at * stride + width);
            let [target, source] = self.cells.get_disjoint_mut(spans).expect("the rows differ");
            let slot = &mut self.slots[self.rows[other]];
            if !denominator.is_unit() {
                let numbers = target.iter_mut().chain([&mut slot.value, &mut slot.denominator]);
                numbers.filter(|it| !it.is_zero()).for_each(|it| *it = &*it * &denominator);
            }
            add_scaled(target, &factor, source);
            slot.value.add_product(&factor, &step);
            self.reduce(other);
        }
        (self.rows[row], self.columns[column]) = (entering, leaving);
        let slot = &mut self.slots[entering];
        (slot.place, slot.value, slot.denominator) = (Place::Row(row), moved, denominator);
        let slot = &mut self.slots[leaving];
        (slot.place, slot.value) = (Place::Column(column), value);
    }

    #[inline]
    fn reduce(&mut self, row: usize) {
        let slot = &mut self.slots[self.rows[row]];
        if slot.denominator.is_unit() {
            return;
        }
        charge(self.columns.len() / 4);
        let cells = &mut self.cells[row * self.stride..][..self.columns.len()];
        let common = Int::gcd_of([&slot.denominator].into_iter().chain(cells.iter()));
        if !common.is_unit() {
            let numbers = cells.iter_mut().chain([&mut slot.value, &mut slot.denominator]);
            numbers.filter(|it| !it.is_zero()).for_each(|it| *it = it.floor_div(&common));
        }
    }

    /// The columns that can take a row towards `side`, with their cells.
    #[inline]
    fn levers(&self, row: usize, side: usize) -> impl Iterator<Item = (usize, &Int)> {
        self.row(row).iter().enumerate().filter(move |(column, cell)| {
            !cell.is_zero() && self.slots[self.columns[*column]].can_move(along(side, cell))
        })
    }

    /// Brings every unknown within its bounds, if rational values allow it.
    pub fn settle(&mut self) -> Result<bool> {
        let mut steps = 0;
        while !self.is_settled {
            spend(1 + self.rows.len() / 8)?;
            let violations = self.rows.iter().enumerate().filter_map(|(row, &unknown)| {
                let slot = &self.slots[unknown];
                Some((unknown, row, slot.violation(&slot.value)?))
            });
            let Some((unknown, row, side)) = violations.min() else { break };
            steps += 1;
            let is_free = steps <= FREE_CHOICES + self.rows.len();
            if is_free && self.mend_by_shift(row, side) {
                continue;
            }
            let levers = self.levers(row, 1 - side);
            let rank = |(column, cell): &(usize, &Int)| {
                (is_free && !cell.is_unit(), self.columns[*column])
            };
            let Some((column, _)) = levers.min_by_key(rank) else { return Ok(false) };
            let bound = self.slots[unknown].bounds[side].clone().expect("it is violated");
            self.pivot(row, column, bound);
        }
        self.is_settled = true;
        Ok(true)
    }

    /// Mends a row by a whole step of one column that breaks nothing. Unlike a pivot, that brings
    /// in no fractions.
    fn mend_by_shift(&mut self, row: usize, side: usize) -> bool {
        let slot = &self.slots[self.rows[row]];
        let bound = slot.bounds[side].as_ref().expect("it is violated");
        let gap = (bound * &slot.denominator - &slot.value).abs();
        let mut steps = self.levers(row, 1 - side).map(|(column, cell)| {
            (column, gap.ceil_div(&cell.abs()).negated_if(along(1 - side, cell) == LOWER))
        });
        let mend = steps.find(|(column, step)| self.allows(*column, step, row));
        drop(steps);
        mend.map(|(column, step)| self.shift(column, &step)).is_some()
    }

    /// Whether a step of a column leaves `row` within bounds, and every unknown that is so now.
    fn allows(&self, column: usize, step: &Int, row: usize) -> bool {
        charge(self.rows.len() / 8);
        let own = &self.slots[self.columns[column]];
        own.violation(&(&own.value + step)).is_none()
            && self.rows.iter().enumerate().all(|(other, &unknown)| {
                let (slot, cell) = (&self.slots[unknown], self.cell(other, column));
                cell.is_zero()
                    || slot.violation(&(step * cell + &slot.value)).is_none()
                    || (other != row && slot.violation(&slot.value).is_some())
            })
    }

    /// Moves an unknown of a settled tableau towards `side`, but no further once it is at `goal`.
    pub fn push_towards(
        &mut self,
        unknown: Unknown,
        side: usize,
        goal: Option<&Int>,
    ) -> Result<Reach> {
        loop {
            spend(1 + (self.rows.len() + self.columns.len()) / 8)?;
            let slot = &self.slots[unknown];
            if goal.is_some_and(|goal| !is_past(side, &(goal * &slot.denominator), &slot.value)) {
                return Ok(Reach::Goal);
            }
            let lever = match slot.place {
                Place::Column(column) => slot.can_move(side).then_some((column, side)),
                Place::Row(row) => {
                    let first = self.levers(row, side).min_by_key(|(at, _)| self.columns[*at]);
                    first.map(|(column, cell)| (column, along(side, cell)))
                }
            };
            let Some((column, way)) = lever else { return Ok(Reach::Optimum) };
            let Some((blocker, bound)) = self.first_blocker(column, way) else {
                return Ok(Reach::Unbounded);
            };
            match self.slots[blocker].place {
                Place::Row(row) => self.pivot(row, column, bound),
                Place::Column(_) => self.shift(column, &(bound - &self.slots[blocker].value)),
            }
        }
    }

    /// The unknown that first meets a bound as a column goes towards `way`, and that bound.
    fn first_blocker(&self, column: usize, way: usize) -> Option<(Unknown, Int)> {
        let rows = self.rows.iter().enumerate().map(|(row, &it)| (it, self.cell(row, column)));
        let one = Int::ONE;
        let movers = rows.filter(|(_, cell)| !cell.is_zero()).chain([(self.columns[column], &one)]);
        let blockers = movers.filter_map(|(unknown, cell)| {
            let slot = &self.slots[unknown];
            let bound = slot.bounds[along(way, cell)].as_ref()?;
            Some((unknown, bound, (bound * &slot.denominator - &slot.value).abs(), cell.abs()))
        });
        let first = blockers.min_by(|(a, _, a_gap, a_rate), (b, _, b_gap, b_rate)| {
            (a_gap * b_rate).cmp(&(b_gap * a_rate)).then(a.cmp(b))
        });
        first.map(|(unknown, bound, _, _)| (unknown, bound.clone()))
    }

    /// Whether some row shows by divisibility that there is no integer point. Whole steps of the
    /// columns that are not fixed change its numerator only by multiples of their cells.
    pub fn has_indivisible_row(&self) -> bool {
        self.rows.iter().enumerate().any(|(row, &unknown)| {
            let slot = &self.slots[unknown];
            let is_loose = |column: usize| {
                let own = &self.slots[self.columns[column]];
                own.can_move(LOWER) || own.can_move(UPPER)
            };
            let loose = self.row(row).iter().enumerate().filter(|(at, _)| is_loose(*at));
            let steps = [&slot.denominator].into_iter().chain(loose.map(|(_, cell)| cell));
            !slot.is_integer() && !slot.value.is_multiple_of(&Int::gcd_of(steps))
        })
    }
}

#[inline]
fn add_scaled(target: &mut [Int], scale: &Int, source: &[Int]) {
    for (sum, cell) in target.iter_mut().zip(source).filter(|(_, cell)| !cell.is_zero()) {
        sum.add_product(scale, cell);
    }
}
