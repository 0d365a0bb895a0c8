//! Sparse rows in one arena, so that deriving a constraint allocates nothing.

use std::ops::Range;

use crate::int::Int;

pub(super) type Column = u32;

/// `terms + constant >= 0`, or `= 0`. Its terms are coprime and sorted by column.
#[derive(Clone)]
pub(super) struct Row {
    span: Range<u32>,
    /// A hash of the terms that changes sign with them, to find parallel rows quickly.
    key: i64,
    /// Whether the row has the opposite signs to the stored terms.
    flipped: bool,
    pub constant: Int,
    pub is_equality: bool,
}

impl Row {
    /// `-self >= 0`.
    pub fn opposite(&self) -> Self {
        Self {
            span: self.span.clone(),
            key: self.key.wrapping_neg(),
            flipped: !self.flipped,
            constant: -&self.constant,
            is_equality: false,
        }
    }

    pub fn with_constant(&self, constant: Int) -> Self {
        Self { constant, ..self.clone() }
    }

    /// `self = value`.
    pub fn fixed_at(&self, value: i64) -> Self {
        Self { constant: &self.constant - value, is_equality: true, ..self.clone() }
    }

    /// Whether it holds, if it has no terms.
    pub fn truth(&self) -> Option<bool> {
        let holds =
            || self.constant.is_zero() || (!self.is_equality && self.constant.is_positive());
        self.span.is_empty().then(holds)
    }
}

#[derive(Clone, Default)]
pub(super) struct Arena {
    terms: Vec<(Column, Int)>,
}

impl Arena {
    pub fn mark(&self) -> usize {
        self.terms.len()
    }

    /// Frees the rows made since `mark`.
    pub fn release(&mut self, mark: usize) {
        self.terms.truncate(mark);
    }

    fn stored(&self, row: &Row) -> &[(Column, Int)] {
        &self.terms[row.span.start as usize..row.span.end as usize]
    }

    pub fn terms(&self, row: &Row) -> impl Iterator<Item = (Column, Int)> {
        self.stored(row).iter().map(|(column, factor)| (*column, factor.negated_if(row.flipped)))
    }

    /// For each term: its column, whether it is negative, and whether it is a unit.
    #[inline]
    pub fn signs(&self, row: &Row) -> impl Iterator<Item = (Column, bool, bool)> {
        let terms = self.stored(row).iter();
        terms.map(|(column, factor)| {
            (*column, factor.is_negative() != row.flipped, factor.is_unit())
        })
    }

    #[inline]
    pub fn coefficient(&self, row: &Row, column: Column) -> Option<Int> {
        let (_, factor) = self.stored(row).iter().find(|(own, _)| *own == column)?;
        Some(factor.negated_if(row.flipped))
    }

    #[inline]
    pub fn are_parallel(&self, a: &Row, b: &Row) -> bool {
        a.key == b.key && self.terms(a).eq(self.terms(b))
    }

    #[inline]
    pub fn are_opposite(&self, a: &Row, b: &Row) -> bool {
        a.key == b.key.wrapping_neg() && self.terms(a).eq(self.terms(&b.opposite()))
    }

    pub fn push_term(&mut self, column: Column, factor: Int) {
        if !factor.is_zero() {
            self.terms.push((column, factor));
        }
    }

    /// Makes a row of the terms pushed since `mark`, tightened to the integer points.
    pub fn finish(&mut self, mark: usize, mut constant: Int, is_equality: bool) -> Row {
        let terms = &mut self.terms[mark..];
        terms.sort_unstable_by_key(|(column, _)| *column);
        let content = Int::gcd_of(terms.iter().map(|(_, factor)| factor));
        if content > Int::ONE {
            if is_equality && !constant.is_multiple_of(&content) {
                self.release(mark);
                return self.finish(mark, Int::MINUS_ONE, false);
            }
            terms.iter_mut().for_each(|(_, factor)| *factor = factor.floor_div(&content));
            constant = constant.floor_div(&content);
        }
        let key = terms.iter().fold(0_i64, |key, (column, factor)| {
            let weight = (i64::from(*column) + 1).wrapping_mul(0x2545_f491_4f6c_dd1d);
            let weight = weight ^ (weight >> 29);
            key.wrapping_add(weight.wrapping_mul(factor.to_i64().unwrap_or(0)))
        });
        let span = mark as u32..self.terms.len() as u32;
        Row { span, key, flipped: false, constant, is_equality }
    }

    /// `x*a + y*b - margin`, related to zero as `a` is.
    pub fn combine(&mut self, (x, a): (&Int, &Row), (y, b): (&Int, &Row), margin: &Int) -> Row {
        let mark = self.mark();
        let constant = x * &a.constant + y * &b.constant - margin;
        let (x, y) = (x.negated_if(a.flipped), y.negated_if(b.flipped));
        let (mut left, mut right) = (a.span.clone(), b.span.clone());
        while !left.is_empty() || !right.is_empty() {
            let column = self.first_column(&left).min(self.first_column(&right));
            let sum = self.take(&mut left, column, &x) + self.take(&mut right, column, &y);
            self.push_term(column, sum);
        }
        self.finish(mark, constant, a.is_equality)
    }

    #[inline]
    fn first_column(&self, span: &Range<u32>) -> Column {
        if span.is_empty() { Column::MAX } else { self.terms[span.start as usize].0 }
    }

    /// Consumes the first term of `span` if it is in `column`, and gives it scaled.
    #[inline]
    fn take(&self, span: &mut Range<u32>, column: Column, scale: &Int) -> Int {
        if self.first_column(span) != column {
            return Int::ZERO;
        }
        span.start += 1;
        scale * &self.terms[span.start as usize - 1].1
    }

    /// The row after the change of variables that reduces the other coefficients of `equality`
    /// modulo its coefficient in `column`. The change is unimodular, so no point is gained or lost.
    pub fn reduce(&mut self, row: &Row, equality: &Row, column: Column) -> Row {
        let (Some(factor), Some(pivot)) =
            (self.coefficient(row, column), self.coefficient(equality, column))
        else {
            return row.clone();
        };
        let others: Vec<_> = self.terms(equality).filter(|(other, _)| *other != column).collect();
        let mark = self.mark();
        for (other, value) in others {
            self.push_term(other, value.round_div(&pivot.abs()));
        }
        let span = mark as u32..self.mark() as u32;
        let quotients =
            Row { span, key: 0, flipped: false, constant: Int::ZERO, is_equality: true };
        let scale = factor.negated_if(pivot.is_positive());
        self.combine((&Int::ONE, row), (&scale, &quotients), &Int::ZERO)
    }
}
