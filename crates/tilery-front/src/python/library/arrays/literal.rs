//! Arrays from numbers, nested sequences and other arrays.

use tilery_program::{Comparison, DType, Expr, ExprId, Index, Var};

use crate::python::library::{Call, Entry};
use crate::python::value::{Sequence, SequenceKind, View};
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.array", array),
    ("numpy.asanyarray", as_array),
    ("numpy.asarray", as_array),
    ("numpy.ascontiguousarray", as_contiguous),
    ("numpy.ndarray.item", item),
    ("numpy.ndarray.tolist", |t, call| t.array_from(&call.only(t)?).and_then(|a| to_list(t, &a))),
];

/// The most cells in a literal whose values are kept for use as constants.
const MAX_TABLE: usize = 256;

impl Tracer<'_> {
    /// `np.asarray(value)`.
    pub(in crate::python) fn array_from(&mut self, value: &Value) -> Result<View> {
        match value {
            Value::Array(view) => Ok((**view).clone()),
            _ => self.new_array(value, None),
        }
    }

    pub(in crate::python) fn new_array(
        &mut self,
        value: &Value,
        dtype: Option<DType>,
    ) -> Result<View> {
        if let Value::Range(range) = value {
            let (count, position) = (self.length(value)?, Index::var(Var::Axis(0)));
            let item = self.index_expr(range.item(position));
            let item = self.cast(item, dtype.unwrap_or(DType::I64));
            return self.fresh_array(vec![count], vec![0], item);
        }
        let (mut leaves, mut positions) = (Vec::new(), Vec::new());
        let shape = self.gather_leaves(value, &mut positions, &mut leaves)?;
        let types = leaves.iter().map(|(_, leaf)| match leaf {
            Value::Number(number) => self.dtype(*number),
            Value::Array(view) => self.cell_type(view),
            _ => unreachable!("a leaf is a number or an array"),
        });
        let dtype = dtype.or_else(|| types.reduce(DType::promote)).unwrap_or(DType::F64);
        let array = self.temporary(dtype, shape.clone(), (0..shape.len()).collect())?;
        for (positions, leaf) in &leaves {
            self.assign(&positions.iter().fold(array.clone(), |part, &at| part.at(0, at)), leaf)?;
        }
        let cells = leaves.iter().map(|(_, leaf)| match leaf {
            Value::Number(x) => self.known(x.expr).map(|_| self.convert(*x, dtype)),
            _ => None,
        });
        let cells = cells.collect::<Option<Vec<_>>>();
        if let Some(cells) = cells.filter(|cells| (1..=MAX_TABLE).contains(&cells.len())) {
            let table = self.table(&cells, &shape, 0);
            self.define(array.array, table);
        }
        Ok(array)
    }

    /// The shape of nested sequences. Each number or array in them is listed with its position.
    fn gather_leaves(
        &mut self,
        value: &Value,
        positions: &mut Vec<i64>,
        leaves: &mut Vec<(Vec<i64>, Value)>,
    ) -> Result<Vec<Index>> {
        let items = match value {
            Value::Number(_) | Value::Array(_) => {
                leaves.push((positions.clone(), value.clone()));
                return Ok(if let Value::Array(view) = value { view.shape() } else { Vec::new() });
            }
            Value::Sequence(Sequence { kind: SequenceKind::Iterator, .. }) => None,
            Value::Sequence(_) | Value::Range(_) => Some(self.items(value)?),
            _ => None,
        };
        let items = items.ok_or_else(|| self.refuse_value(value, "as an array"))?;
        let mut inner: Option<Vec<Index>> = None;
        for (at, item) in items.iter().enumerate() {
            positions.push(at as i64);
            let shape = self.nested(|t| t.gather_leaves(item, positions, leaves))?;
            positions.pop();
            let first = inner.get_or_insert_with(|| shape.clone());
            if !self.are_one_shape(first, &shape)? {
                return Err(self.value_error("the requested array has an inhomogeneous shape"));
            }
        }
        Ok([vec![(items.len() as i64).into()], inner.unwrap_or_default()].concat())
    }

    /// An expression that picks among row-major `cells` by the positions from `axis` on.
    pub(super) fn table(&mut self, cells: &[ExprId], shape: &[Index], axis: usize) -> ExprId {
        let Some(length) = shape.get(axis).and_then(Index::as_constant) else { return cells[0] };
        let position = self.index_expr(Index::var(Var::Axis(axis)));
        let mut picked = None;
        for (at, row) in cells.chunks(cells.len() / length as usize).enumerate() {
            let (row, at) = (self.table(row, shape, axis + 1), self.constant(at as i64));
            let is_here = self.add(Expr::Compare(Comparison::Equal, [position, at]), DType::Bool);
            picked = Some(picked.map_or(row, |earlier| self.choose(is_here, row, earlier)));
        }
        picked.expect("a table has a cell")
    }

    /// Whether NumPy would find that a view's cells fill a block of memory in row-major order.
    /// `None` if that depends on strides that are not guarded.
    pub(super) fn is_contiguous(&mut self, view: &View) -> Option<bool> {
        let base = self.array(view.array).clone();
        let moving: Vec<_> = view.window.axes.iter().filter(|a| a.extent != 1.into()).collect();
        if moving.is_empty() {
            return Some(true);
        }
        let inner = &base.layout.order[base.shape.len().saturating_sub(moving.len())..];
        let in_order = moving.iter().map(|a| a.along).eq(inner.iter().map(|&at| Some((at, 1))));
        let is_whole =
            in_order && (1..moving.len()).all(|at| moving[at].extent == base.shape[inner[at]]);
        let is_own = self.operands_of(view.array).is_empty();
        if is_whole && base.layout.unit_stride && (is_own || moving.len() == 1) {
            return Some(true);
        }
        let is_cut = in_order
            && (1..moving.len())
                .any(|at| self.facts.holds(moving[at].extent.below(&base.shape[inner[at]])));
        let is_turned = !self.order(view).is_sorted();
        let has_gaps =
            is_cut || is_turned || is_own && !in_order && moving.len() == base.shape.len();
        (has_gaps && moving.iter().all(|a| self.facts.holds(a.extent.at_least(2)))).then_some(false)
    }
}

fn array(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [dtype, copy, order]) =
        call.bind_named(t, ["object"], ["dtype", "copy", "order"], 2)?;
    if call.gives(2, "copy") && !t.truth(&copy)? {
        return Err(t.refuse("`np.array` without a copy is not supported", "use `np.asarray`"));
    }
    let is_new = !matches!(source, Value::Array(_));
    let source =
        if is_new { t.new_array(&source, t.optional_dtype(&dtype)?)?.into() } else { source };
    if is_new && order == Value::None {
        return Ok(source);
    }
    let own = t.attribute(&source, "dtype")?;
    t.numpy("ndarray.astype", [source, if dtype == Value::None { own } else { dtype }, order])
}

fn as_array(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source], [dtype]) = call.bind(t, ["a"], ["dtype"])?;
    match (&source, t.optional_dtype(&dtype)?) {
        (Value::Array(_), Some(dtype)) => t.retyped(source, dtype),
        (Value::Array(_), None) => Ok(source),
        (_, dtype) => Ok(t.new_array(&source, dtype)?.into()),
    }
}

fn as_contiguous(t: &mut Tracer, call: Call) -> Result<Value> {
    let given = call.bind(t, ["a"], ["dtype"])?.0;
    let source = as_array(t, call)?;
    let view = t.array_from(&source)?.with_rank(1);
    let is_contiguous = t.is_contiguous(&view);
    if is_contiguous == Some(true) {
        return Ok(view.into());
    }
    let cell = t.load(&view);
    let copy = t.fresh_array(view.shape(), (0..view.rank()).collect(), cell)?;
    if is_contiguous.is_none() && given == [source] {
        t.note_mirror(&copy, &view);
    }
    Ok(copy.into())
}

/// A cell as one of Python's own numbers.
fn python_number(t: &mut Tracer, cell: &View) -> Result<Value> {
    let (dtype, number) = (t.cell_type(cell), t.get_cells(cell, &Value::tuple(Vec::new()))?);
    let name = match dtype {
        DType::Bool => "builtins.bool",
        _ if dtype.is_integer() => "builtins.int",
        _ if dtype.is_float() => "builtins.float",
        _ => "builtins.complex",
    };
    t.library(name, [number])
}

fn item(t: &mut Tracer, call: Call) -> Result<Value> {
    let mut view = t.array_from(&call.only(t)?)?;
    while view.rank() > 0 {
        if !t.are_equal(&view.extent(0), &1.into())? {
            return Err(t.value_error("can only convert an array of size 1 to a Python scalar"));
        }
        view = view.at(0, 0);
    }
    python_number(t, &view)
}

fn to_list(t: &mut Tracer, view: &View) -> Result<Value> {
    if view.rank() == 0 {
        return t.nested(|t| python_number(t, view));
    }
    let length = t.pin(&view.extent(0), "the length of this list")?;
    t.check_length(length as usize)?;
    let items = (0..length).map(|at| to_list(t, &view.at(0, at))).collect::<Result<_>>()?;
    t.sequence(SequenceKind::List, items)
}
