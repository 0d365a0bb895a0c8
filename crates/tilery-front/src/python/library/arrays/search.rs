//! Finding places: where a mask holds, and where numbers fall in a sorted vector.

use ruff_python_ast::{CmpOp, Operator};
use tilery_program::{BinaryOp, Comparison, DType, ExprId, Index};

use crate::python::library::{Call, Entry};
use crate::python::lower::Ufunc;
use crate::python::value::{Number, View};
use crate::python::{Result, Tracer, Value};

pub const FUNCTIONS: &[Entry] = &[
    ("numpy.argwhere", |t, call| {
        let coordinates = t.nonzero(&call.only(t)?)?;
        t.numpy("column_stack", [coordinates])
    }),
    ("numpy.flatnonzero", |t, call| {
        let flat = t.numpy("ravel", [call.only(t)?])?;
        Ok(t.nonzero(&flat)?.elements()[0].clone())
    }),
    ("numpy.interp", interpolate),
    ("numpy.searchsorted", search_sorted),
];

impl Tracer<'_> {
    /// A vector of real numbers that never fall. NumPy's answers for any other are accidents.
    fn sorted_vector(&mut self, value: &Value) -> Result<View> {
        let vector = self.array_from(value)?;
        if vector.rank() != 1 {
            return Err(self.value_error("the sorted array must have one axis"));
        }
        let [later, earlier] = self.neighbours(&vector, 0)?;
        let rises = self.comparison(CmpOp::GtE, &later, &earlier)?;
        let is_sorted = self.numpy("all", [rises]).and_then(|all| self.scalar(&all))?;
        let is_unsorted = self.not(is_sorted.expr);
        let advice = "sort them before the call, and leave out NaNs";
        self.refuse_if(is_unsorted, "the points to search are not in rising order", advice)?;
        Ok(vector)
    }

    /// For each of `keys`, how many cells of `sorted` it is not `below`.
    fn places(&mut self, sorted: &View, keys: &View, below: Comparison) -> Result<View> {
        let places = self.row_major(DType::I64, keys.shape())?;
        let (length, zero) = (sorted.extent(0), self.constant(0_i64));
        self.store(&places, zero)?;
        if !self.is_empty(&length)? {
            // Lengths of up to 8, 16, 24 or more bits share their code.
            let bits = (8..=48).step_by(8).find(|bits| self.facts.holds(length.below(1 << bits)));
            let bits = bits.ok_or_else(|| self.varies(&length, "the length of this vector"))?;
            self.bisect(sorted, [keys, &places], below, bits)?;
        }
        Ok(places)
    }

    /// Settles the `bits` of each place, from the highest down.
    fn bisect(
        &mut self,
        sorted: &View,
        cells: [&View; 2],
        below: Comparison,
        bits: i64,
    ) -> Result<()> {
        let [keys, places] = cells;
        if keys.rank() > 0 {
            return self.emit_loop(keys.extent(0), |t, at| {
                t.bisect(sorted, [&keys.at(0, &at), &places.at(0, &at)], below, bits)
            });
        }
        self.emit_loop(bits.into(), |t, round| {
            let (one, bit) = (t.constant(1_i64), t.index_expr(Index::from(bits - 1) - round));
            let (step, place) = (t.fold(BinaryOp::ShiftLeft, [one, bit])?, t.load(places));
            let (trial, length) = (t.fold(BinaryOp::Add, [place, step])?, sorted.extent(0));
            let end = t.index_expr(length.clone());
            let trial = t.fold(BinaryOp::Minimum, [trial, end])?;
            let passed = t.bind_index(trial, 1.into(), length);
            let (key, last) = (t.load(keys), t.load(&sorted.at(0, passed - 1)));
            let is_too_far = t.pointwise(Ufunc::Compare(below), [key, last])?;
            let place = t.choose(is_too_far, place, trial);
            t.store(places, place)
        })
    }

    fn doubles(&mut self, value: &Value) -> Result<View> {
        let array = self.array_from(value)?;
        if self.cell_type(&array).is_complex() {
            return Err(self.refuse("cannot interpolate complex numbers", "take each part in turn"));
        }
        self.retyped(array.into(), DType::F64).and_then(|doubles| self.array_from(&doubles))
    }

    /// The cell at each point of `vector[places]`.
    fn cells_at(&mut self, vector: &View, places: &Value) -> Result<ExprId> {
        let picked = self.get_item(&vector.clone().into(), places)?;
        self.array_from(&picked).map(|picked| self.load(&picked))
    }
}

fn search_sorted(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([sorted, keys], [side]) = call.bind(t, ["a", "v"], ["side"])?;
    let below = match &side {
        Value::None => Comparison::LessEqual,
        Value::Str(side) if &**side == "left" => Comparison::LessEqual,
        Value::Str(side) if &**side == "right" => Comparison::Less,
        _ => return Err(t.value_error("search side must be 'left' or 'right'")),
    };
    let (sorted, keys) = (t.sorted_vector(&sorted)?, t.array_from(&keys)?);
    let places = t.places(&sorted, &keys, below)?;
    Ok(t.array_or_number(places))
}

fn interpolate(t: &mut Tracer, call: Call) -> Result<Value> {
    let ([x, xs, ys], ends) = call.bind(t, ["x", "xp", "fp"], ["left", "right"])?;
    let (x, xs, ys) = (t.doubles(&x)?, t.doubles(&xs)?, t.doubles(&ys)?);
    if !t.are_one_shape(&xs.shape(), &ys.shape())? {
        return Err(t.value_error("fp and xp are not of the same length."));
    }
    let xs = t.sorted_vector(&xs.into())?;
    if !t.decide(xs.extent(0).at_least(2), "whether there are two points")? {
        return Err(t.refuse("`np.interp` needs two points", "treat shorter vectors apart"));
    }
    let places = t.places(&xs, &x, Comparison::Less).map(|places| t.array_or_number(places))?;
    let last = xs.extent(0) - 1;
    let [one, most] = [1.into(), last.clone()].map(|index| t.integer(index));
    let after = t.numpy("clip", [places, one.clone(), most])?;
    let before = t.operate(&after, Operator::Sub, &one)?;
    let [x0, x1] = [t.cells_at(&xs, &before)?, t.cells_at(&xs, &after)?];
    let [y0, y1] = [t.cells_at(&ys, &before)?, t.cells_at(&ys, &after)?];
    let mut outside = [0.into(), last].map(|at| t.load(&ys.at(0, at)));
    for (cell, given) in outside.iter_mut().zip(&ends).filter(|(_, end)| **end != Value::None) {
        *cell = t.scalar(given).map(|Number { expr, .. }| t.cast(expr, DType::F64))?;
    }
    let operands = [t.load(&x), x0, x1, y0, y1, outside[0], outside[1]];
    let cell = t.formula(operands, |[x, x0, x1, y0, y1, left, right]| {
        let slope = (y1 - y0) / (x1 - x0);
        let (forward, backward) = (slope * (x - x0) + y0, slope * (x - x1) + y1);
        // An infinity at one end spoils the line from that end only.
        let backward = backward.unless(backward.is_nan() & y0.eq(y1), y0);
        let line = forward.unless(forward.is_nan(), backward);
        let inside = line.unless(x.eq(x0), y0).unless(x.eq(x1), y1);
        inside.unless(x.lt(x0), left).unless(x1.lt(x), right).unless(x.is_nan(), x)
    });
    let result = t.fresh_array(x.shape(), (0..x.rank()).collect(), cell)?;
    Ok(t.array_or_number(result))
}
