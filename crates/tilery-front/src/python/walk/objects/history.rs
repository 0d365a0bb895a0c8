//! Lists that grow during the run, as `residuals.append(r)` and `frames.append(u.copy())` do.
//!
//! Such a list is the items that it was made with, and then the first rows of one array. Their
//! count is in a slot. Every list that is appended to is first tried as a history; if anything else
//! is done to it, or it turns out to grow only at compile time, the trace starts again without.

use std::cell::Cell;
use std::rc::Rc;

use tilery_program::{ArrayId, BinaryOp, Comparison, DType, Expr, ExprId, Index, Node, Var};

use super::Use;
use crate::python::source::Site;
use crate::python::stop::Stop;
use crate::python::value::{Identity, Number, Record, RecordKind, Sequence, SequenceKind, View};
use crate::python::{Result, Tracer, Value};
use crate::{Action, ErrorKind, Exception};

/// Room is set aside before the run. Pages that are never written cost nothing.
const MAX_BYTES: i64 = 1 << 31;
const TOO_LONG: &str = "a list in a compiled function cannot grow past 2 GiB";

pub struct History {
    site: Site,
    count: Rc<str>,
    rows: Option<Rows>,
    /// For a list of tuples, the history of each of their items. They share its count.
    columns: Vec<usize>,
    grows_in_run: bool,
    is_indexed: bool,
    /// Set where a message describes it, which is how every other use of it ends.
    pub is_misused: Cell<bool>,
}

#[derive(Clone)]
struct Rows {
    array: ArrayId,
    /// Whether its cells stand for Python's own numbers.
    weak: bool,
    limit: Index,
}

impl History {
    fn new(site: Site, count: Rc<str>) -> Self {
        let (columns, is_misused) = (Vec::new(), Cell::new(false));
        Self {
            site,
            count,
            rows: None,
            columns,
            grows_in_run: false,
            is_indexed: false,
            is_misused,
        }
    }
}

impl Value {
    pub fn history(&self) -> Option<usize> {
        if let Self::Record(Record { kind: RecordKind::History(at), .. }) = self {
            Some(*at)
        } else {
            None
        }
    }
}

impl Tracer<'_> {
    pub(super) fn new_history(&mut self, site: Site, name: &str, first_items: &[Value]) -> Value {
        let (count, zero) = (Rc::from(format!("length of {name}")), self.integer(0.into()));
        self.scopes.set(&count, zero);
        // One array could not serve the lists of several iterations.
        let is_misused = Cell::new(!self.facts.loops.is_empty());
        let histories = &mut self.outside.slots.histories;
        histories.push(History { is_misused, ..History::new(site, count) });
        Value::record(RecordKind::History(histories.len() - 1), Vec::new(), first_items.to_vec())
    }

    fn give_up_history(&mut self, at: usize) -> Stop {
        self.outside.slots.histories[at].is_misused.set(true);
        self.limit("this list cannot grow during the run".into())
    }

    fn appended(&mut self, at: usize) -> Result<Number> {
        let name = self.outside.slots.histories[at].count.clone();
        match self.slot(&name)? {
            Some(Value::Number(count)) => Ok(count),
            _ => Err(self.give_up_history(at)),
        }
    }

    pub(in crate::python) fn append_to_history(&mut self, at: usize, item: &Value) -> Result<()> {
        let count = self.appended(at)?;
        let parts = self.columns_for(at, item).ok_or_else(|| self.give_up_history(at))?;
        for (column, part) in parts {
            self.store_row(column, part, count)?;
        }
        self.count_row(at, count);
        Ok(())
    }

    /// Where each part of `item` goes, if it is like the items before it.
    fn columns_for<'v>(&mut self, at: usize, item: &'v Value) -> Option<Vec<(usize, &'v Value)>> {
        let histories = &mut self.outside.slots.histories;
        let Value::Sequence(Sequence { kind: SequenceKind::Tuple, class: None, items, .. }) = item
        else {
            return histories[at].columns.is_empty().then(|| vec![(at, item)]);
        };
        if histories[at].columns.is_empty() && histories[at].rows.is_none() {
            for _ in items.iter() {
                let column = histories.len();
                histories.push(History::new(histories[at].site, histories[at].count.clone()));
                histories[at].columns.push(column);
            }
        }
        let columns = &histories[at].columns;
        let is_alike = !items.is_empty() && columns.len() == items.len();
        is_alike.then(|| columns.iter().copied().zip(items.iter()).collect())
    }

    fn store_row(&mut self, at: usize, item: &Value, count: Number) -> Result<()> {
        let rows = self.rows_for(at, item)?.ok_or_else(|| self.give_up_history(at))?;
        let position = match self.as_index(count.expr) {
            Some(index) if self.facts.holds(index.below(&rows.limit)) => index,
            _ => {
                let limit = self.index_expr(rows.limit.clone());
                let is_full = self
                    .add(Expr::Compare(Comparison::GreaterEqual, [count.expr, limit]), DType::Bool);
                self.raise_if(is_full, Exception::Builtin("MemoryError"), TOO_LONG, &[])?;
                self.bind_index(count.expr, 0.into(), rows.limit - 1)
            }
        };
        let uses = self.control.uses.len();
        self.assign(&self.row(rows.array, position), item)?;
        self.control.uses.truncate(uses);
        if let Value::Array(view) = item
            && !self.is_private(view.array)
        {
            self.log(Use::Appended(view.array, rows.array));
        }
        Ok(())
    }

    /// Whether nothing else can reach an array, so that a copy of it is surely as good.
    fn is_private(&self, array: ArrayId) -> bool {
        self.mirrored(array) == array && !self.is_shared(array)
    }

    fn count_row(&mut self, at: usize, count: Number) {
        let one = self.constant(1i64);
        let expr = match self.as_index(count.expr) {
            Some(index) => self.index_expr(index + 1),
            None => self.add(Expr::Binary(BinaryOp::Add, [count.expr, one]), DType::I64),
        };
        let history = &mut self.outside.slots.histories[at];
        history.grows_in_run |= !self.facts.loops.is_empty() || self.facts.is_unsure();
        self.scopes.set(&history.count, Number { expr, weak: true }.into());
    }

    fn row(&self, rows: ArrayId, position: Index) -> View {
        let mut row = View { identity: Identity::Derived, ..self.whole(rows) };
        row.window.origin[0] = position;
        row.window.axes.remove(0);
        row
    }

    /// The array of a history, if `item` can be one of its rows.
    fn rows_for(&mut self, at: usize, item: &Value) -> Result<Option<Rows>> {
        let (dtype, weak, shape, order) = match item {
            Value::Number(number) => (self.dtype(*number), number.weak, Vec::new(), Vec::new()),
            Value::Array(view) if view.rank() > 0 && self.may_lend(view.array) => {
                (self.array(view.array).dtype, false, view.shape(), self.order(view))
            }
            _ => return Ok(None),
        };
        if shape.iter().any(|extent| self.facts.value(extent).is_none()) {
            return Ok(None);
        }
        if let Some(rows) = self.outside.slots.histories[at].rows.clone() {
            let known = self.array(rows.array).clone();
            let is_alike = (known.dtype, rows.weak, known.shape.len())
                == (dtype, weak, shape.len() + 1)
                && known.shape[1..].iter().zip(shape).all(|(a, b)| self.facts.holds(a.equals(b)));
            return Ok(is_alike.then_some(rows));
        }
        let mut limit = self.constant(MAX_BYTES / dtype.bytes() as i64);
        for extent in &shape {
            let (extent, one) = (self.index_expr(extent.clone()), self.constant(1i64));
            let divisor = self.integers(BinaryOp::Maximum, extent, one);
            limit = self.integers(BinaryOp::FloorDivide, limit, divisor);
        }
        let limit = self.index(&Number { expr: limit, weak: true }.into())?;
        let order = std::iter::once(0).chain(order.into_iter().map(|axis| axis + 1)).collect();
        let array = self.temporary(dtype, [vec![limit.clone()], shape].concat(), order)?.array;
        self.outside.slots.histories[at].rows = Some(Rows { array, weak, limit });
        Ok(self.outside.slots.histories[at].rows.clone())
    }

    fn integers(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.add(Expr::Binary(op, [a, b]), DType::I64)
    }

    /// A row of a history is not followed into another.
    fn may_lend(&self, array: ArrayId) -> bool {
        let mut rows = self.outside.slots.histories.iter().flat_map(|history| &history.rows);
        !rows.any(|rows| self.may_alias(rows.array, array))
    }

    /// The rows that have been appended.
    fn filled_rows(&mut self, at: usize) -> Result<Option<(View, bool)>> {
        let count = self.appended(at)?;
        let Some(Rows { array, weak, limit }) = self.outside.slots.histories[at].rows.clone()
        else {
            // A later statement of this loop may yet append to it.
            let is_empty = self.as_index(count.expr) == Some(0.into());
            return if is_empty { Ok(None) } else { Err(self.give_up_history(at)) };
        };
        let mut rows = View { identity: Identity::Derived, ..self.whole(array) };
        rows.window.axes[0].extent = self
            .as_index(count.expr)
            .unwrap_or_else(|| self.bind_index(count.expr, 0.into(), limit));
        Ok(Some((rows, weak)))
    }

    pub(in crate::python) fn history_length(&mut self, list: &Value, at: usize) -> Result<Value> {
        let (first, count) =
            (self.integer((list.elements().len() as i64).into()), self.appended(at)?);
        self.binary_operator(ruff_python_ast::Operator::Add, first, count.into())
    }

    /// `list[key]`, where the key is an integer whose sign is known.
    pub(in crate::python) fn history_item(
        &mut self,
        list: &Value,
        at: usize,
        key: &Value,
    ) -> Result<Value> {
        let index = if let Value::Number(number) = key { self.as_index(number.expr) } else { None };
        let index = index.ok_or_else(|| self.give_up_history(at))?;
        self.outside.slots.histories[at].is_indexed = true;
        let (rows, first) = (self.filled_rows(at)?, list.elements().len() as i64);
        let count = rows.as_ref().map_or(0.into(), |(rows, _)| rows.shape()[0].clone());
        let what = "whether this item was appended";
        // Its place among the rows is negative for the first items.
        let row = if self.decide(index.below(0), what)? { count + index } else { index - first };
        let (is_first, key) = (self.decide(row.below(0), what)?, self.integer(row));
        if is_first {
            return self.get_item(&Value::tuple(list.elements().to_vec()), &key);
        }
        let (rows, weak) = rows.ok_or_else(|| self.give_up_history(at))?;
        Ok(match self.get_cells(&rows, &key)? {
            Value::Number(number) => Number { weak, ..number }.into(),
            row => row,
        })
    }

    /// Whether a library function does with `np.array(list)` what it does with the list.
    pub(in crate::python) fn reads_as_array(
        &self,
        function: &str,
        list: &Value,
        at: usize,
    ) -> bool {
        let History { rows, .. } = &self.outside.slots.histories[at];
        match function.split_once('.') {
            Some(("numpy", name)) => {
                !matches!(name, "copyto" | "fill_diagonal" | "putmask") && !name.ends_with(".at")
            }
            Some(("builtins", "min" | "max" | "sum")) => {
                let is_numbers =
                    |rows: &Rows| !rows.weak && self.array(rows.array).shape.len() == 1;
                list.elements().is_empty() && rows.as_ref().is_some_and(is_numbers)
            }
            _ => false,
        }
    }

    /// `np.array(list)`.
    pub(in crate::python) fn stacked_history(&mut self, list: &Value, at: usize) -> Result<Value> {
        let first = Value::tuple(list.elements().to_vec());
        let Some(mut rows) = self.joined_columns(at)? else { return Ok(first) };
        let count = rows.shape()[0].clone();
        if self.facts.is_bound(&count) {
            // NumPy makes float64 of an empty list, whatever the items would have been.
            let is_float = rows.rank() == 1 && self.array(rows.array).dtype == DType::F64;
            if !is_float {
                let (most, count) = (self.facts.greatest(&count), self.index_expr(count));
                let is_empty = self.compare(count, Comparison::Equal, 0.0);
                let message = "cannot make an array of a list that did not grow";
                self.refuse_if(is_empty, message, "return the list, and convert it in the caller")?;
                rows.window.axes[0].extent = self.bind_index(count, 1.into(), most);
            }
        } else if !self.decide(count.at_least(1), "whether this list has grown")? {
            return Ok(first);
        }
        if list.elements().is_empty() {
            return self.call_named("numpy.copy", [rows.into()]);
        }
        let first = self.call_named("numpy.array", [first])?;
        self.call_named("numpy.concatenate", [Value::tuple(vec![first, rows.into()])])
    }

    /// The rows that have been appended, with the items of tuples along a second axis.
    fn joined_columns(&mut self, at: usize) -> Result<Option<View>> {
        let columns = self.outside.slots.histories[at].columns.clone();
        let Some(&first) = columns.first() else {
            return Ok(self.filled_rows(at)?.map(|(rows, _)| rows));
        };
        let Some((first, _)) = self.filled_rows(first)? else { return Ok(None) };
        let filled = |column: &usize| {
            let rows = self.outside.slots.histories[*column].rows.as_ref();
            let rows = self.whole(rows.expect("the columns are made together").array);
            rows.part(0, 0, first.extent(0)).into()
        };
        let parts = Value::tuple(columns.iter().map(filled).collect());
        let axis = self.integer(1.into());
        let joined = self.call_named("numpy.stack", [parts, axis])?;
        self.array_from(&joined).map(Some)
    }

    /// `value` with each history in it as the step that makes its list.
    pub(super) fn with_lists(&mut self, value: Value) -> Result<Value> {
        if !matches!(value.home(), Some((_, None))) {
            return Ok(value);
        }
        let items = value.elements().iter().map(|item| self.with_lists(item.clone()));
        let items = items.collect::<Result<Vec<_>>>()?;
        let Some(at) = value.history() else { return Ok(value.holding(items.into())) };
        let first = Value::sequence(SequenceKind::List, items);
        let columns = self.outside.slots.histories[at].columns.clone();
        if columns.is_empty() {
            return self.extended(first, at);
        }
        let empty = Value::sequence(SequenceKind::List, Vec::new());
        let columns = columns.into_iter().map(|column| self.extended(empty.clone(), column));
        Ok(Value::action(
            Action::Zip,
            [Ok(first)].into_iter().chain(columns).collect::<Result<_>>()?,
        ))
    }

    fn extended(&mut self, first: Value, at: usize) -> Result<Value> {
        let Some(Rows { array, weak, .. }) = self.outside.slots.histories[at].rows else {
            return Ok(first);
        };
        let (count, weak) = (self.appended(at)?.into(), self.literal(weak).into());
        Ok(Value::action(Action::Extend, vec![first, self.whole(array).into(), count, weak]))
    }

    /// Ends a trace. It is stale if one of its histories should not have been one.
    pub(super) fn check_histories(&mut self, result: &Result<Value>) {
        let is_over = !self.outside.slots.is_stale
            && !result.as_ref().is_err_and(|stop| stop.kind == ErrorKind::Limit);
        let histories = std::mem::take(&mut self.outside.slots.histories);
        for history in &histories {
            let grows = |other: &History| other.site == history.site && other.grows_in_run;
            // An ordinary list can be indexed in ways that made this trace fail.
            let may_settle = is_over && (result.is_ok() || history.is_indexed);
            if history.is_misused.get() || may_settle && !histories.iter().any(grows) {
                self.outside.slots.settle(history.site);
            } else if let Some(rows) = &history.rows {
                self.trim(rows);
            }
        }
        self.outside.slots.histories = histories;
    }

    /// The trace is stale if a history holds a copy that could be told from its array.
    pub(super) fn check_loans(&mut self, result: &Value) {
        let broken = self.broken_loans(result);
        let is_broken = |history: &&History| {
            history.rows.as_ref().is_some_and(|rows| broken.contains(&rows.array))
        };
        let histories = self.outside.slots.histories.iter().filter(is_broken);
        for site in Vec::from_iter(histories.map(|history| history.site)) {
            self.outside.slots.settle(site);
        }
    }

    /// Sets aside no more rows than the loops around the `append`s have iterations.
    fn trim(&mut self, rows: &Rows) {
        let (nodes, limit) =
            (std::mem::take(&mut self.draft.nodes), self.index_expr(rows.limit.clone()));
        let expr = self.most_stores(&nodes, rows.array, limit);
        self.draft.nodes = nodes;
        if let Some(Ok(room)) = expr.map(|expr| self.index(&Number { expr, weak: true }.into())) {
            self.draft.program.arrays[rows.array].shape[0] = room;
        }
    }

    /// A bound on the statements that store into `array`, if any do. It is at most `limit`.
    fn most_stores(&mut self, nodes: &[Node], array: ArrayId, limit: ExprId) -> Option<ExprId> {
        let mut total = None;
        for node in nodes {
            let is_store =
                matches!(node, Node::Statement(statement) if statement.target.array == array);
            let own = is_store.then(|| self.constant(1i64));
            let inner: Vec<_> =
                node.lists().into_iter().map(|list| self.most_stores(list, array, limit)).collect();
            for mut stores in inner.into_iter().chain([own]).flatten() {
                if let Node::Loop(repeat) = node {
                    let count = repeat.count.clone();
                    let count =
                        count.filter(|count| !count.mentions(&|var| !matches!(var, Var::Param(_))));
                    let count = count.map_or(limit, |count| self.index_expr(count));
                    let count = self.integers(BinaryOp::Minimum, count, limit);
                    stores = self.integers(BinaryOp::Multiply, stores, count);
                }
                let sum = total.map_or(stores, |total| self.integers(BinaryOp::Add, total, stores));
                total = Some(self.integers(BinaryOp::Minimum, sum, limit));
            }
        }
        total
    }
}
