//! Looking in a tuple or list of numbers with a number that the run decides.

use ruff_python_ast::{CmpOp, Operator};
use tilery_program::{BinaryOp, Comparison, DType, Expr, ExprId, Index};

use crate::python::flow::Verdict;
use crate::python::loops::MAX_UNFOLDED;
use crate::python::stop::{Stop, VALUE_ERROR};
use crate::python::value::{Number, Range, Record, RecordKind, SequenceKind};
use crate::python::{Result, Tracer, Value};

/// Each item costs the run a comparison.
const MAX_CHOICES: usize = 256;

impl Tracer<'_> {
    /// `wanted in among`, where the answer may have to wait for the run.
    pub(super) fn membership(&mut self, wanted: &Value, among: &Value) -> Result<Option<Verdict>> {
        let Value::Number(number) = wanted else { return Ok(None) };
        let is_late_integer =
            self.known(number.expr).is_none() && self.dtype(*number) == DType::I64;
        match among {
            Value::Array(_) => {
                let matches = self.comparison(CmpOp::Eq, among, wanted)?;
                let found = self.call_named("numpy.any", [matches])?;
                self.verdict(&found).map(Some)
            }
            Value::Range(range) if is_late_integer => self.is_in_range(wanted, range).map(Some),
            Value::Sequence(_) | Value::Record(Record { kind: RecordKind::Set, .. }) => {
                let Some(tests) = self.matches(wanted, among)? else { return Ok(None) };
                let any = |a, b| self.add(Expr::Binary(BinaryOp::Or, [a, b]), DType::Bool);
                let Some(found) = tests.into_iter().reduce(any) else { return Ok(None) };
                self.verdict(&Number { expr: found, weak: true }.into()).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn is_in_range(&mut self, wanted: &Value, range: &Range) -> Result<Verdict> {
        let [start, step, count, zero] =
            [range.start.clone(), range.step.into(), range.count.clone(), 0.into()]
                .map(|index| self.integer(index));
        let offset = self.binary_operator(Operator::Sub, wanted.clone(), start)?;
        let place = self.binary_operator(Operator::FloorDiv, offset.clone(), step.clone())?;
        let rest = self.binary_operator(Operator::Mod, offset, step)?;
        let misses = [
            (CmpOp::Lt, &place, &zero),
            (CmpOp::GtE, &place, &count),
            (CmpOp::NotEq, &rest, &zero),
        ];
        let is_missed = self.search(&misses, true, &|t, &(op, a, b)| {
            t.comparison(op, a, b).and_then(|outcome| t.verdict(&outcome))
        })?;
        Ok(self.opposite(is_missed))
    }

    /// Whether `wanted` equals each item, if they are numbers and the run must compare some.
    fn matches(&mut self, wanted: &Value, among: &Value) -> Result<Option<Vec<ExprId>>> {
        let items = among.elements();
        let mut is_late = false;
        for value in items.iter().chain([wanted]) {
            let Value::Number(number) = value else { return Ok(None) };
            is_late |= self.known(number.expr).is_none();
        }
        if !is_late || among.is_iterator() || items.len() > MAX_CHOICES {
            return Ok(None);
        }
        let test = |item: &Value| {
            let equal = self.comparison(CmpOp::Eq, wanted, item)?;
            Ok(match self.verdict(&equal)? {
                Verdict::Known(known) => self.constant(known),
                Verdict::Later(condition) => condition,
            })
        };
        items.iter().map(test).collect::<Result<_>>().map(Some)
    }

    /// `among.index(wanted)`, if the run must find it.
    pub(in crate::python) fn late_place(
        &mut self,
        wanted: &Value,
        among: &Value,
    ) -> Result<Option<Value>> {
        let Some(tests) = self.matches(wanted, among)? else { return Ok(None) };
        let mut place = self.constant(-1_i64);
        for (at, &is_here) in tests.iter().enumerate().rev() {
            let at = self.constant(at as i64);
            place = self.add(Expr::Select([is_here, at, place]), DType::I64);
        }
        let is_missing = self.compare(place, Comparison::Less, 0.0);
        self.raise_if(is_missing, VALUE_ERROR, "the value is not in the sequence", &[])?;
        Ok(Some(Number { expr: place, weak: true }.into()))
    }

    /// The item at a `position` that could not be pinned, if the items are like numbers or tuples
    /// of them. A loop that can be split or unfolded instead gets its way.
    pub(super) fn late_item(
        &mut self,
        among: &Value,
        position: &Index,
        stop: Stop,
    ) -> Result<Value> {
        let among = self.current(among.clone())?;
        let items = among.elements();
        let span = self.facts.loops.iter().find(|span| Some(span.id) == stop.varies_in);
        let can_unfold = span.is_some_and(|span| self.facts.example(&span.last) < MAX_UNFOLDED);
        if can_unfold
            || !matches!(among, Value::Sequence(_))
            || !(1..=MAX_CHOICES).contains(&items.len())
            || !items.iter().all(|item| self.are_like_numbers(item, &items[0]))
            || !self.is_left_to_run(&stop)
        {
            return Err(stop);
        }
        let position = self.index_expr(position.clone());
        let numbers = |item: &Value| -> Vec<Number> {
            let number = |leaf: &Value| if let Value::Number(x) = leaf { Some(*x) } else { None };
            item.leaves().into_iter().filter_map(number).collect()
        };
        let mut picked = numbers(&items[0]);
        for (at, item) in items.iter().enumerate().skip(1) {
            let is_here = self.compare(position, Comparison::Equal, at as f64);
            for (earlier, own) in picked.iter_mut().zip(numbers(item)) {
                let choice = Expr::Select([is_here, own.expr, earlier.expr]);
                earlier.expr = self.add(choice, self.dtype(own));
            }
        }
        Ok(items[0].with_leaves(&mut picked.into_iter().map(Value::from)))
    }

    fn are_like_numbers(&self, a: &Value, b: &Value) -> bool {
        if let (Value::Number(a), Value::Number(b)) = (a, b) {
            return self.same_type(*a, *b);
        }
        a.is_sequence(SequenceKind::Tuple)
            && a.has_structure_of(b)
            && a.elements().iter().zip(b.elements()).all(|(a, b)| self.are_like_numbers(a, b))
    }
}
