//! The Omega test: does a system of linear constraints have an integer solution?
//!
//! Equalities are solved and substituted. A variable bounded on one side only goes with its
//! constraints. Any other goes by pairing its bounds `l <= a*x` and `b*x <= u` into the real
//! shadow `b*l <= a*u`, which is exact when `a` or `b` is one: so boxes and their skews never
//! branch. Otherwise there is no solution if the real shadow has none, and there is one if the
//! dark shadow `a*u - b*l >= (a-1)*(b-1)` has one. What lies between is within a few planes of a
//! lower bound. For `27 <= 11x + 13y <= 45 and -10 <= 7x - 9y <= 4` the real shadow has a
//! solution, the dark one has none, and neither has any of the planes.
//!
//! Source: Pugh, "The Omega test: a fast and practical integer programming algorithm for
//! dependence analysis" (1991).

use super::rows::{Arena, Column, Row};
use crate::Result;
use crate::budget::{spend, spend_on_rows};
use crate::int::Int;

/// The room between two bounds with these coefficients that guarantees an integer.
pub(crate) fn dark_margin(lower: &Int, upper: &Int) -> Int {
    (lower - 1) * (upper - 1)
}

/// How many planes next to a bound can hold solutions that the dark shadow misses.
pub(crate) fn splinter_count(own: &Int, largest_opposite: &Int) -> usize {
    let reach = own * largest_opposite - own - largest_opposite;
    (reach.floor_div(largest_opposite) + 1).to_count()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Exact,
    /// "No" is certain.
    Real,
    /// "Yes" is certain.
    Dark,
}

/// How a column is used, indexed by whether the coefficient is negative.
#[derive(Clone, Copy, Default)]
struct Usage {
    rows: [u32; 2],
    non_units: [u32; 2],
}

impl Usage {
    fn pairs(&self) -> u64 {
        u64::from(self.rows[0]) * u64::from(self.rows[1])
    }

    fn inexact_pairs(&self) -> u64 {
        u64::from(self.non_units[0]) * u64::from(self.non_units[1])
    }
}

pub(super) struct Omega<'a> {
    arena: &'a mut Arena,
    usage: Vec<Usage>,
}

impl<'a> Omega<'a> {
    pub fn new(arena: &'a mut Arena, columns: usize) -> Self {
        Self { arena, usage: vec![Usage::default(); columns] }
    }

    pub fn is_feasible(&mut self, mut rows: Vec<Row>) -> Result<bool> {
        if rows.iter().any(|row| row.truth() == Some(false)) {
            return Ok(false);
        }
        rows.retain(|row| row.truth().is_none());
        self.drop_one_sided(&mut rows)?;
        let mut system = Vec::with_capacity(rows.len());
        Ok(rows.into_iter().all(|row| self.insert(&mut system, row))
            && self.solve(system, Mode::Exact)?)
    }

    fn solve(&mut self, rows: Vec<Row>, mode: Mode) -> Result<bool> {
        let mark = self.arena.mark();
        let answer = self.eliminate_all(rows, mode);
        self.arena.release(mark);
        answer
    }

    fn eliminate_all(&mut self, mut rows: Vec<Row>, mode: Mode) -> Result<bool> {
        loop {
            self.drop_one_sided(&mut rows)?;
            let is_consistent = if let Some((at, column)) = self.smallest_pivot(&rows) {
                self.eliminate_equality(&mut rows, at, column)?
            } else {
                let Some((column, is_exact)) = self.easiest_column(&rows) else { return Ok(true) };
                if !is_exact && mode == Mode::Exact {
                    return self.branch(rows, column);
                }
                self.eliminate_column(&mut rows, column, mode)?
            };
            if !is_consistent {
                return Ok(false);
            }
        }
    }

    /// Adds a row, merging it with parallel ones. False if that shows a contradiction.
    fn insert(&self, rows: &mut Vec<Row>, mut row: Row) -> bool {
        if let Some(truth) = row.truth() {
            return truth;
        }
        let mut at = 0;
        while !row.is_equality && at < rows.len() {
            let other = &rows[at];
            let mut is_superseded = false;
            if !other.is_equality && self.arena.are_parallel(other, &row) {
                if other.constant <= row.constant {
                    return true;
                }
                is_superseded = true;
            } else if self.arena.are_opposite(other, &row) {
                let width = &other.constant + &row.constant;
                if width.is_negative() {
                    return false;
                }
                is_superseded = width.is_zero();
                row.is_equality = is_superseded;
            }
            if is_superseded {
                rows.swap_remove(at);
            } else {
                at += 1;
            }
        }
        rows.push(row);
        true
    }

    /// Drops the rows that some variable can always satisfy, and counts the uses of the rest.
    fn drop_one_sided(&mut self, rows: &mut Vec<Row>) -> Result<()> {
        spend(rows.len() + 1)?;
        self.usage.fill(Usage::default());
        rows.iter().for_each(|row| self.count(row, 1));
        loop {
            let before = rows.len();
            rows.retain(|row| {
                let is_free = |(column, _, _)| self.usage[column as usize].pairs() == 0;
                let is_dropped = self.arena.signs(row).any(is_free);
                if is_dropped {
                    self.count(row, -1);
                }
                !is_dropped
            });
            if rows.len() == before {
                return Ok(());
            }
        }
    }

    #[inline]
    fn count(&mut self, row: &Row, change: i32) {
        for (column, is_negative, is_unit) in self.arena.signs(row) {
            let (usage, side) = (&mut self.usage[column as usize], usize::from(is_negative));
            usage.rows[side] = usage.rows[side].wrapping_add_signed(change);
            if row.is_equality {
                usage.rows[1 - side] = usage.rows[1 - side].wrapping_add_signed(change);
            } else if !is_unit {
                usage.non_units[side] = usage.non_units[side].wrapping_add_signed(change);
            }
        }
    }

    /// The equality and column with the smallest coefficient, and among those the fewest uses.
    fn smallest_pivot(&self, rows: &[Row]) -> Option<(usize, Column)> {
        let equalities = rows.iter().enumerate().filter(|(_, row)| row.is_equality);
        let terms = equalities.flat_map(|(at, row)| {
            self.arena.terms(row).map(move |(column, factor)| {
                (factor.abs(), self.usage[column as usize].pairs(), at, column)
            })
        });
        terms.min().map(|(_, _, at, column)| (at, column))
    }

    fn eliminate_equality(
        &mut self,
        rows: &mut Vec<Row>,
        at: usize,
        column: Column,
    ) -> Result<bool> {
        let equality = rows[at].clone();
        let pivot = self.arena.coefficient(&equality, column).expect("the pivot is in its row");
        let users = self.take_users(rows, column);
        spend_on_rows(users.len())?;
        Ok(users.into_iter().all(|(factor, row)| {
            let changed = if pivot.is_unit() {
                self.arena.combine((&Int::ONE, &row), (&-(factor * &pivot), &equality), &Int::ZERO)
            } else {
                self.arena.reduce(&row, &equality, column)
            };
            self.insert(rows, changed)
        }))
    }

    /// Removes the rows that use a column, and gives them with their coefficients in it.
    fn take_users(&self, rows: &mut Vec<Row>, column: Column) -> Vec<(Int, Row)> {
        let mut users = Vec::with_capacity(8);
        rows.retain(|row| {
            let factor = self.arena.coefficient(row, column);
            factor.map(|factor| users.push((factor, row.clone()))).is_none()
        });
        users
    }

    /// The column to eliminate next, and whether its real shadow is exact.
    fn easiest_column(&self, rows: &[Row]) -> Option<(Column, bool)> {
        let used = (0..).zip(&self.usage).filter(|(_, usage)| usage.pairs() > 0);
        let ranked = used.map(|(column, usage)| {
            let inexact = usage.inexact_pairs();
            let is_exact = inexact == 0 || (inexact == 1 && self.is_wide_slab(rows, column));
            (!is_exact, usage.pairs(), column)
        });
        ranked.min().map(|(is_inexact, _, column)| (column, !is_inexact))
    }

    /// Whether the two rows where a column is not a unit always leave it a value, as for a floor.
    fn is_wide_slab(&self, rows: &[Row], column: Column) -> bool {
        let mut users = rows.iter().filter_map(|row| {
            Some((self.arena.coefficient(row, column).filter(|factor| !factor.is_unit())?, row))
        });
        let (Some((factor, a)), Some((_, b))) = (users.next(), users.next()) else { return false };
        self.arena.are_opposite(a, b) && &a.constant + &b.constant >= factor.abs() - 1
    }

    fn eliminate_column(
        &mut self,
        rows: &mut Vec<Row>,
        column: Column,
        mode: Mode,
    ) -> Result<bool> {
        let users = self.take_users(rows, column);
        for (a, lower) in users.iter().filter(|(factor, _)| factor.is_positive()) {
            for (b, upper) in users.iter().filter(|(factor, _)| factor.is_negative()) {
                spend_on_rows(1 + rows.len() / 256)?;
                let b = -b;
                let margin = if mode == Mode::Dark { dark_margin(a, &b) } else { Int::ZERO };
                let row = self.arena.combine((&b, lower), (a, upper), &margin);
                if !self.insert(rows, row) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn branch(&mut self, rows: Vec<Row>, column: Column) -> Result<bool> {
        if !self.solve(rows.clone(), Mode::Real)? {
            return Ok(false);
        }
        if self.solve(rows.clone(), Mode::Dark)? {
            return Ok(true);
        }
        let total = |planes: &[(Row, usize)]| {
            planes.iter().map(|(_, count)| *count).fold(0, usize::saturating_add)
        };
        let sides = [false, true].map(|upper| self.splinters(&rows, column, upper));
        let splinters = sides.into_iter().min_by_key(|side| total(side)).unwrap_or_default();
        if let Some(slab) = self.narrowest_slab(&rows).filter(|slab| slab.1 <= total(&splinters)) {
            return self.any_plane(&rows, &[slab]);
        }
        let mut dark = rows.clone();
        Ok((self.eliminate_column(&mut dark, column, Mode::Dark)?
            && self.solve(dark, Mode::Exact)?)
            || self.any_plane(&rows, &splinters)?)
    }

    /// The bounds on one side of a column, each with the number of planes to try next to it.
    fn splinters(&self, rows: &[Row], column: Column, upper: bool) -> Vec<(Row, usize)> {
        let users = self.take_users(&mut rows.to_vec(), column).into_iter();
        let (own, opposite): (Vec<_>, Vec<_>) =
            users.partition(|(factor, _)| factor.is_negative() == upper);
        let largest = opposite.iter().map(|(factor, _)| factor.abs()).max().unwrap_or(Int::ONE);
        own.into_iter()
            .map(|(factor, row)| (row, splinter_count(&factor.abs(), &largest)))
            .collect()
    }

    /// The row with the fewest values between it and an opposite row, and their number.
    fn narrowest_slab(&self, rows: &[Row]) -> Option<(Row, usize)> {
        let pairs = rows.iter().flat_map(|a| rows.iter().map(move |b| (a, b)));
        let slabs = pairs.filter(|(a, b)| self.arena.are_opposite(a, b));
        let counted = slabs.map(|(a, b)| (a.clone(), (&a.constant + &b.constant + 1).to_count()));
        counted.min_by_key(|(_, count)| *count)
    }

    fn any_plane(&mut self, rows: &[Row], planes: &[(Row, usize)]) -> Result<bool> {
        for (row, count) in planes {
            for distance in (0..).take(*count) {
                let system = rows.iter().cloned().chain([row.fixed_at(distance)]).collect();
                if self.solve(system, Mode::Exact)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
