//! What stands for each value of the source, and how it is put together when it is needed.

use super::narrow::held;
use super::{Bounds, Lowerer};
use crate::lanes::{self, Lanewise, Machine, Result, Row};
use crate::{AffineMap, MemRefType, Module, Punctuation, Scalar, Type, Value};

/// The most lanes in a piece.
const WIDEST: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Constant(u64),
    Scalar(Value),
    Of(Value, usize),
}

#[derive(Clone)]
pub(super) struct Buffer {
    pub memref: Value,
    /// If bounds are checked.
    pub extent: Option<super::bounds::Extent>,
}

pub(super) fn check_type(module: &Module, value: Value) -> Result<()> {
    let problem = match module.memref_of(value) {
        None => return lanes::check_size(module.type_of(value)),
        Some(memref) if memref.is_unranked => "has no rank",
        Some(memref) if !memref.is_strided() => "is not strided",
        Some(MemRefType { vector: Some(_), layout, map, .. })
            if layout.is_some() || map.is_some() =>
        {
            "holds vectors, and has a layout,"
        }
        Some(memref) => return lanes::check_size(memref.cell()),
    };
    Err(format!("a memref that {problem} cannot be compiled"))
}

/// Powers of two that add up to `length`, the greatest first.
pub(super) fn cut(mut length: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let piece = 1 << length.min(WIDEST).checked_ilog2()?;
        length -= piece;
        Some(piece)
    })
}

/// The lanes of each piece of a scalar or a vector.
fn pieces(ty: Type) -> Vec<usize> {
    let row = lanes::shape(ty).pop().unwrap_or(1);
    (0..ty.lanes().unwrap_or(1) / row).flat_map(|_| cut(row)).collect()
}

pub(super) fn piece_type(lanes: usize, element: Scalar) -> Type {
    if lanes == 1 { held(element).into() } else { Type::vector(lanes, held(element)) }
}

impl Lowerer<'_> {
    pub(super) fn lanes_of(&self, piece: Value) -> Vec<Lane> {
        match self.b.type_of(piece).lanes() {
            Some(count) => (0..count).map(|lane| Lane::Of(piece, lane)).collect(),
            None => vec![Lane::Scalar(piece)],
        }
    }

    /// One scalar or vector that holds `lanes`, whose number is a power of two.
    pub(super) fn piece(&mut self, element: Scalar, lanes: &[Lane]) -> Value {
        let ty = piece_type(lanes.len(), element);
        let constants: Vec<_> = lanes.iter().map(|&lane| Self::known(lane)).collect();
        match *lanes {
            [Lane::Scalar(value)] => return value,
            [Lane::Of(vector, lane)] => return self.b.extract(vector, lane),
            [first, ..] if !constants.contains(&None) || lanes.iter().any(|&it| it != first) => {}
            _ => {
                let scalar = self.piece(element, &lanes[..1]);
                return self.b.broadcast(scalar, lanes.len());
            }
        }
        let bits: Vec<_> = constants.iter().map(|bits| bits.unwrap_or(0)).collect();
        let mut vector = self.b.constant(ty, &bits);
        let mut missing: Vec<_> = (0..lanes.len()).filter(|&k| constants[k].is_none()).collect();
        while let Some(&next) = missing.first() {
            let Lane::Of(source, _) = lanes[next] else {
                let scalar = self.piece(element, &lanes[next..=next]);
                vector = self.b.insert(scalar, vector, missing.remove(0));
                continue;
            };
            vector = self.merge(vector, source, lanes, missing.len() == lanes.len());
            missing.retain(|&k| !matches!(lanes[k], Lane::Of(own, _) if own == source));
        }
        vector
    }

    /// `vector` with those of `lanes` that `source` has. If it `is_blank`, the rest do not matter.
    fn merge(&mut self, vector: Value, source: Value, lanes: &[Lane], is_blank: bool) -> Value {
        let length = self.b.type_of(source).lanes().unwrap_or(1);
        let pick = |(k, &lane): (usize, &Lane)| match lane {
            Lane::Of(own, at) if own == source => at,
            _ if is_blank => k % length,
            _ => length + k,
        };
        let picks: Vec<_> = lanes.iter().enumerate().map(pick).collect();
        self.b.shuffle(source, if is_blank { source } else { vector }, &picks)
    }

    pub(super) fn scalar(&mut self, value: Value) -> Value {
        let element = self.source.type_of(value).element().expect("the verifier found a scalar");
        self.piece(element, &self.lanes(value))
    }

    pub(super) fn scalars(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    /// The new type of a scalar or a memref. Cells that are vectors become one more axis.
    pub(super) fn whole_type(&mut self, ty: Type) -> Type {
        match ty {
            Type::MemRef(id) => {
                let mut memref = self.source[id].clone();
                memref.element = held(memref.element);
                memref.sizes.extend(memref.vector.take().map(|cell| Some(cell.lanes() as i64)));
                self.b.memref_type(memref)
            }
            _ => ty.with_element(ty.element().map_or(Scalar::Index, held)),
        }
    }

    /// Binds a scalar or a memref. A memref is a view of `parent`, or has its own allocation.
    pub(super) fn bind_whole(&mut self, value: Value, new: Value, parent: Option<&Buffer>) {
        if self.source.memref_of(value).is_none() {
            return self.bind(value, self.lanes_of(new));
        }
        let buffer = match parent {
            Some(parent) => self.view_buffer(new, parent.extent.as_ref().map(|it| it.allocation)),
            None => self.whole_buffer(new),
        };
        self.buffers.insert(value, buffer);
    }

    /// The types of what [`Self::spread`] gives.
    pub(super) fn spread_types(&mut self, values: &[Value]) -> Vec<Type> {
        let mut types = Vec::new();
        for ty in self.source.types_of(values) {
            if let Some(element) = ty.element() {
                types.extend(pieces(ty).into_iter().map(|lanes| piece_type(lanes, element)));
            } else {
                types.push(self.whole_type(ty));
                types.extend(vec![Type::INDEX; if self.bounds == Bounds::Checked { 2 } else { 0 }]);
            }
        }
        types
    }

    /// What is passed for `values` to a region or a function.
    pub(super) fn spread(&mut self, values: &[Value]) -> Vec<Value> {
        let mut spread = Vec::new();
        for &value in values {
            let ty = self.source.type_of(value);
            let Some(element) = ty.element() else {
                let Buffer { memref, extent } = &self.buffers[&value];
                spread.push(*memref);
                spread.extend(extent.iter().flat_map(|extent| extent.allocation));
                continue;
            };
            let (lanes, mut first) = (self.lanes(value), 0);
            for length in pieces(ty) {
                spread.push(self.piece(element, &lanes[first..first + length]));
                first += length;
            }
        }
        spread
    }

    /// The inverse of [`Self::spread`].
    pub(super) fn collect(&mut self, values: &[Value], spread: &[Value]) {
        let mut rest = spread;
        for &value in values {
            let own;
            (own, rest) = rest.split_at(self.spread_types(&[value]).len());
            if self.source.memref_of(value).is_some() {
                let buffer = self.view_buffer(own[0], own[1..].try_into().ok());
                self.buffers.insert(value, buffer);
            } else {
                self.bind(value, own.iter().flat_map(|&piece| self.lanes_of(piece)).collect());
            }
        }
    }
}

impl Machine for Lowerer<'_> {
    type Lane = Lane;

    fn module(&self) -> &Module {
        self.source
    }

    fn lanes(&self, value: Value) -> Vec<Lane> {
        self.lanes[&value].clone()
    }

    fn bind(&mut self, value: Value, lanes: Vec<Lane>) {
        self.lanes.insert(value, lanes);
    }

    fn constant(bits: u64) -> Lane {
        Lane::Constant(bits)
    }

    fn known(lane: Lane) -> Option<u64> {
        if let Lane::Constant(bits) = lane { Some(bits) } else { None }
    }

    fn apply(&mut self, op: Lanewise, types: [Scalar; 2], of: &[&[Lane]]) -> Result<Vec<Lane>> {
        Ok(self.lanewise(op, types, of))
    }

    fn indices(&mut self, map: AffineMap, arguments: &[Value]) -> Result<Vec<Lane>> {
        Ok(self.results_of(map, arguments).into_iter().map(Lane::Scalar).collect())
    }

    fn size(&mut self, memref: Value, axis: usize) -> Lane {
        Lane::Scalar(self.b.dim(self.buffers[&memref].memref, axis))
    }

    fn load(&mut self, row: &Row<Lane>, lanes: &mut [Lane]) -> Result<()> {
        let rows = self.plain_rows(row);
        let width = lanes.len() / rows.len();
        rows.iter().zip(lanes.chunks_mut(width)).for_each(|(row, lanes)| self.load_row(row, lanes));
        Ok(())
    }

    fn store(&mut self, row: &Row<Lane>, lanes: &[Lane]) -> Result<()> {
        let rows = self.plain_rows(row);
        let parts = rows.iter().zip(lanes.chunks(lanes.len() / rows.len()));
        parts.for_each(|(row, lanes)| self.store_row(row, lanes));
        Ok(())
    }

    fn print_text(&mut self, text: &str) {
        if !text.is_empty() {
            push!(self, PrintOperation { text: text.to_owned() }, &[]);
        }
    }

    fn print_number(&mut self, ty: Scalar, lane: Lane) {
        let number = self.piece(ty, &[lane]);
        push!(self, PrintOperation { source: number, punctuation: Punctuation::None }, &[]);
    }
}
