//! Other shapes for the same cells.
//!
//! A [`Window`](crate::Window) can add and drop axes of length one. Any other reshaping is a copy,
//! which passes for NumPy's view for as long as nothing could tell them apart.

use ruff_python_ast::{CmpOp, Operator};
use tilery_program::{BinaryOp, Comparison, DType, Expr, Index};

use crate::WindowAxis;
use crate::python::library::{Call, Entry};
use crate::python::lower::point;
use crate::python::stop::VALUE_ERROR;
use crate::python::value::{Number, View};
use crate::python::{Result, Stop, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.ndarray.flatten", flatten),
    ("numpy.ndarray.reshape", |t, call| reshape(t, call.with_packed_tail())),
    ("numpy.ravel", ravel),
    ("numpy.reshape", reshape),
    ("numpy.unravel_index", unravel_index),
];

/// The longest constant stride that is written into an index.
const MAX_STRIDE: i64 = 1 << 20;

/// The position in row-major order of each point of a box, if that is affine.
fn flat_position(shape: &[Index]) -> Option<Index> {
    let (mut position, mut stride) = (Index::from(0), Some(1));
    for (extent, at) in shape.iter().zip(point(shape.len())).rev() {
        position = at * stride? + position;
        stride =
            extent.as_constant().and_then(|n| n.checked_mul(stride?)).filter(|&s| s <= MAX_STRIDE);
    }
    Some(position)
}

impl Tracer<'_> {
    pub(super) fn cell_count(&mut self, shape: &[Index]) -> Result<Index> {
        let size = self.size(shape.to_vec())?;
        self.index(&size)
    }

    /// A new vector of the cells in row-major order.
    pub(super) fn flattened(&mut self, view: &View) -> Result<View> {
        let length = self.cell_count(&view.shape())?;
        let flat = self.temporary(self.cell_type(view), vec![length], vec![0])?;
        self.for_each_block(view, &flat, &|t, block, run, position| {
            let cell = t.load(block);
            t.write(block.shape(), run.cell(&[position]), cell, None)
        })?;
        Ok(flat)
    }

    /// The cells as a vector, for reading at once. They are only copied if they must be.
    pub(super) fn as_vector(&mut self, view: &View) -> Result<View> {
        if view.rank() <= 1 { Ok(view.with_rank(1)) } else { self.flattened(view) }
    }

    /// A new array of the cells of a vector, which has as many.
    pub(super) fn unflattened(&mut self, flat: &View, shape: Vec<Index>) -> Result<View> {
        let (dtype, order) = (self.cell_type(flat), (0..shape.len()).collect());
        if let Some(position) = flat_position(&shape) {
            let cell = self.add(Expr::Load(flat.cell(&[position])), dtype);
            return self.fresh_array(shape, order, cell);
        }
        let grid = self.temporary(dtype, shape, order)?;
        self.for_each_block(&grid, flat, &|t, block, run, position| {
            let cell = t.add(Expr::Load(run.cell(&[position])), dtype);
            t.store(block, cell)
        })?;
        Ok(grid)
    }

    /// Loops over the leading axes of `grid` until positions in `flat` are affine. `visit` gets a
    /// block, its run of `flat`, and where each of its points is in that.
    fn for_each_block(
        &mut self,
        grid: &View,
        flat: &View,
        visit: &dyn Fn(&mut Self, &View, &View, Index) -> Result<()>,
    ) -> Result<()> {
        if let Some(position) = flat_position(&grid.shape()) {
            return visit(self, grid, flat, position);
        }
        let stride = self.cell_count(&grid.shape()[1..])?;
        self.emit_loop(grid.extent(0), |t, row| {
            let factors = [&row, &stride].map(|index| t.index_expr(index.clone()));
            let start = t.add(Expr::Binary(BinaryOp::Multiply, factors), DType::I64);
            let start = t.bind_index(start, 0.into(), flat.extent(0) - &stride);
            t.for_each_block(&grid.at(0, row), &flat.part(0, start, &stride), visit)
        })
    }

    /// The view with another shape, if the two differ only in axes of length one.
    fn with_unit_axes(&mut self, view: &View, shape: &[Index]) -> Option<View> {
        let is_unit = |extent: &Index| extent.as_constant() == Some(1);
        let mut axes = view.window.axes.iter().filter(|axis| !is_unit(&axis.extent));
        let axis = |extent: &Index| match is_unit(extent) {
            true => Some(WindowAxis { extent: 1.into(), along: None }),
            false => {
                axes.next().filter(|axis| self.facts.holds(axis.extent.equals(extent))).cloned()
            }
        };
        let reshaped = shape.iter().map(axis).collect::<Option<_>>()?;
        axes.next().is_none().then(|| view.with_axes(reshaped))
    }

    /// A new array with the same cells in row-major order, and a shape of the same size.
    pub(super) fn reshaped(&mut self, view: &View, shape: Vec<Index>) -> Result<View> {
        if shape.len() == 1 {
            return self.flattened(view);
        }
        let flat = self.as_vector(view)?;
        self.unflattened(&flat, shape)
    }
}

/// Whether an `order` argument asks for column-major order.
fn is_fortran(t: &Tracer, order: &Value) -> Result<bool> {
    match order {
        Value::None => Ok(false),
        Value::Str(letter) if ["C", "F"].contains(&&**letter) => Ok(&**letter == "F"),
        _ => Err(t.refuse("this order is not supported", "use \"C\" or \"F\"")),
    }
}

fn turned(view: View, turn: bool) -> View {
    if turn { view.permuted((0..view.rank()).rev()) } else { view }
}

fn in_order(t: &mut Tracer, call: &Call) -> Result<View> {
    let ([source], [order]) = call.bind(t, ["a"], ["order"])?;
    Ok(turned(t.array_from(&source)?, is_fortran(t, &order)?))
}

fn flatten(t: &mut Tracer, call: Call) -> Result<Value> {
    let view = in_order(t, &call)?;
    Ok(t.flattened(&view)?.into())
}

fn ravel(t: &mut Tracer, call: Call) -> Result<Value> {
    let view = in_order(t, &call)?;
    let is_contiguous = t.is_contiguous(&view);
    if is_contiguous == Some(true) {
        let length = t.cell_count(&view.shape())?;
        if let Some(flat) = t.with_unit_axes(&view, &[length]) {
            return Ok(flat.into());
        }
    }
    let flat = t.flattened(&view)?;
    if is_contiguous != Some(false) {
        t.note_mirror(&flat, &view);
    }
    Ok(flat.into())
}

fn reshape(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([source, shape], [order]) = call.bind(t, ["a", "shape"], ["order"])?;
    let turn = is_fortran(t, &order)?;
    let view = turned(t.array_from(&source)?, turn);
    let mut shape = new_shape(t, &view, &shape)?;
    if turn {
        shape.reverse();
    }
    if let Some(reshaped) = t.with_unit_axes(&view, &shape) {
        return Ok(turned(reshaped, turn).into());
    }
    let (old, new) = (t.size(view.shape())?, t.size(shape.clone())?);
    let fits = t.comparison(CmpOp::Eq, &old, &new)?;
    if !t.truth(&fits)? {
        return Err(does_not_fit(t, &view));
    }
    let copy = t.reshaped(&view, shape)?;
    t.note_mirror(&copy, &view);
    Ok(turned(copy, turn).into())
}

fn unravel_index(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([flat, shape], []) = call.bind(t, ["indices", "shape"], [])?;
    let shape = t.shape_from(&shape)?;
    let flat = match flat {
        Value::Number(x) if t.dtype(x).is_integer() => t.cast(x.expr, DType::I64),
        _ => return Err(call.refuse(t, "integer, shape")),
    };
    let (zero, size) = (t.constant(0_i64), t.cell_count(&shape).map(|size| t.index_expr(size))?);
    for outside in [
        Expr::Compare(Comparison::Less, [flat, zero]),
        Expr::Compare(Comparison::GreaterEqual, [flat, size]),
    ] {
        let (outside, message) =
            (t.add(outside, DType::Bool), "index {} is out of bounds for array with size {}");
        t.raise_if(outside, VALUE_ERROR, message, &[flat, size])?;
    }
    let (mut rest, mut positions) = (flat, Vec::new());
    for extent in shape.into_iter().rev() {
        let extent = t.index_expr(extent);
        let expr = t.fold(BinaryOp::Remainder, [rest, extent])?;
        positions.insert(0, Number { expr, weak: false }.into());
        rest = t.fold(BinaryOp::FloorDivide, [rest, extent])?;
    }
    Ok(Value::tuple(positions))
}

fn does_not_fit(t: &Tracer, view: &View) -> Stop {
    let shape = t.shape_text(&view.shape());
    t.value_error(format!("cannot reshape an array of shape {shape} into this shape"))
}

/// A `shape` argument, with its negative length worked out.
fn new_shape(t: &mut Tracer, view: &View, shape: &Value) -> Result<Vec<Index>> {
    let (mut extents, mut unknown) = (Vec::new(), None);
    for (at, item) in t.one_or_more(shape)?.iter().enumerate() {
        let extent = t.steady_index(item)?;
        if !t.decide(extent.below(0), "the sign of this size")? {
            extents.push(extent);
        } else if unknown.replace(at).is_some() {
            return Err(t.value_error("can only specify one unknown dimension"));
        }
    }
    let Some(unknown) = unknown else { return Ok(extents) };
    // Equal factors cancel, so that `x.reshape(-1, 1)` has the very length of `x`.
    let (mut above, mut below) = (view.shape(), Vec::new());
    for extent in &extents {
        if t.is_empty(extent)? {
            return Err(does_not_fit(t, view));
        }
        match above.iter().position(|other| other == extent) {
            Some(at) => drop(above.remove(at)),
            None => below.push(extent.clone()),
        }
    }
    let (above, below) = (t.size(above)?, t.size(below)?);
    let length = t.binary_operator(Operator::FloorDiv, above, below)?;
    extents.insert(unknown, t.index(&length)?);
    Ok(extents)
}
