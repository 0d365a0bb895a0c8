//! The vector operations that touch memory, as loads and stores of rows.

use super::{Lanes, Machine, Result, Steps, flat, positions, shape};
use crate::ops::{OpKind, VectorDialectOperation as Vector};
use crate::{AffineMap, MemRefType, Scalar, Value};

/// Cells in a line. Only those that the mask leaves on are touched.
#[derive(Clone)]
pub(crate) struct Row<Lane> {
    pub base: Value,
    pub start: Vec<Lane>,
    /// `None` for a single cell.
    pub axis: Option<usize>,
    pub cells: usize,
    pub mask: Option<Vec<Lane>>,
}

/// A box of cells, which are taken in the order of the memref's axes.
struct Transfer<Lane> {
    rows: Vec<Row<Lane>>,
    /// For each lane of the vector, its place among those of the rows.
    places: Vec<usize>,
    /// The lanes of one row.
    width: usize,
}

/// Which axis of the memref each axis of a vector runs along, and whether it stays inside.
type Axes = Vec<(Option<usize>, bool)>;

fn axes_of(map: AffineMap, in_bounds: &[bool]) -> Axes {
    let in_bounds = in_bounds.iter().copied().chain(std::iter::repeat(false));
    map.results().iter().map(|result| result.as_dim()).zip(in_bounds).collect()
}

impl<M: Machine> Steps<'_, M> {
    /// The lanes of the result, if there is one. `outer` is the mask of a `vector.mask`.
    pub(super) fn access(
        &mut self,
        op: Vector,
        outer: Option<&[M::Lane]>,
    ) -> Result<Option<Lanes<M>>> {
        let result = || op.as_operation().results()[0];
        let start = |indices: &[Value]| indices.iter().map(|&index| self.lane(index)).collect();
        let (transfer, pass_thru) = match op {
            Vector::VectorLoad(op) => {
                return self.load(op.base(), start(op.indices()), result(), None, None).map(Some);
            }
            Vector::MaskedLoad(op) => {
                let (start, mask) = (start(op.indices()), self.both(Some(op.mask()), outer)?);
                return self.load(op.base(), start, result(), mask, Some(op.pass_thru())).map(Some);
            }
            Vector::VectorStore(op) => {
                return self.store(op.base(), start(op.indices()), op.value(), None).map(|()| None);
            }
            Vector::MaskedStore(op) => {
                let (start, mask) = (start(op.indices()), self.both(Some(op.mask()), outer)?);
                return self.store(op.base(), start, op.value(), mask).map(|()| None);
            }
            Vector::TransferRead(op) => {
                let (start, mask) = (start(op.indices()), self.both(op.mask(), outer)?);
                let axes = axes_of(op.permutation_map(), op.in_bounds());
                (self.transfer(op.base(), start, result(), &axes, mask)?, op.padding())
            }
            Vector::TransferWrite(op) => {
                let (start, mask) = (start(op.indices()), self.both(op.mask(), outer)?);
                let axes = axes_of(op.permutation_map(), op.in_bounds());
                (self.transfer(op.base(), start, op.value(), &axes, mask)?, op.value())
            }
            Vector::Gather(op) => {
                let (start, mask) = (start(op.offsets()), self.both(Some(op.mask()), outer)?);
                (
                    self.indexed(op.base(), start, op.indices(), &mask.unwrap_or_default())?,
                    op.pass_thru(),
                )
            }
            Vector::Scatter(op) => {
                let (start, mask) = (start(op.offsets()), self.both(Some(op.mask()), outer)?);
                (
                    self.indexed(op.base(), start, op.indices(), &mask.unwrap_or_default())?,
                    op.value(),
                )
            }
            Vector::ExpandLoad(op) => {
                (self.packed(op.base(), start(op.indices()), op.mask())?, op.pass_thru())
            }
            Vector::CompressStore(op) => {
                (self.packed(op.base(), start(op.indices()), op.mask())?, op.value())
            }
            _ => return Err("it cannot be used here".into()),
        };
        let lanes = self.0.lanes(pass_thru);
        match op.as_operation().results() {
            [] => self.write(&transfer, &lanes).map(|()| None),
            _ => self.read(&transfer, &lanes).map(Some),
        }
    }

    fn both(&mut self, own: Option<Value>, outer: Option<&[M::Lane]>) -> Result<Option<Lanes<M>>> {
        match (own.map(|own| self.0.lanes(own)), outer) {
            (Some(own), Some(outer)) => {
                self.same(OpKind::AndI, Scalar::I1, &[&own, outer]).map(Some)
            }
            (own, outer) => Ok(own.or(outer.map(<[_]>::to_vec))),
        }
    }

    /// Loads along the last axes of `base`.
    pub(super) fn load(
        &mut self,
        base: Value,
        start: Lanes<M>,
        vector: Value,
        mask: Option<Lanes<M>>,
        pass_thru: Option<Value>,
    ) -> Result<Lanes<M>> {
        let transfer = self.transfer(base, start, vector, &self.last_axes(base, vector), mask)?;
        self.read(&transfer, &pass_thru.map_or(vec![M::constant(0)], |it| self.0.lanes(it)))
    }

    pub(super) fn store(
        &mut self,
        base: Value,
        start: Lanes<M>,
        vector: Value,
        mask: Option<Lanes<M>>,
    ) -> Result<()> {
        let transfer = self.transfer(base, start, vector, &self.last_axes(base, vector), mask)?;
        self.write(&transfer, &self.0.lanes(vector))
    }

    fn memref(&self, base: Value) -> &MemRefType {
        self.0.module().memref_of(base).expect("the verifier found a memref")
    }

    fn last_axes(&self, base: Value, vector: Value) -> Axes {
        let memref = self.memref(base);
        let rank = self.shape(vector).len().saturating_sub(shape(memref.cell()).len());
        (0..rank).map(|k| ((memref.rank() + k).checked_sub(rank), true)).collect()
    }

    /// `otherwise` repeats if it is shorter than the vector.
    fn read(&mut self, transfer: &Transfer<M::Lane>, otherwise: &[M::Lane]) -> Result<Lanes<M>> {
        let mut lanes = transfer.in_rows(otherwise);
        for (row, lanes) in transfer.rows.iter().zip(lanes.chunks_mut(transfer.width)) {
            self.0.load(row, lanes)?;
        }
        Ok(transfer.places.iter().map(|&place| lanes[place]).collect())
    }

    fn write(&mut self, transfer: &Transfer<M::Lane>, lanes: &[M::Lane]) -> Result<()> {
        let lanes = transfer.in_rows(lanes);
        let mut rows = transfer.rows.iter().zip(lanes.chunks(transfer.width));
        rows.try_for_each(|(row, lanes)| self.0.store(row, lanes))
    }

    fn transfer(
        &mut self,
        base: Value,
        start: Lanes<M>,
        vector: Value,
        axes: &Axes,
        mask: Option<Lanes<M>>,
    ) -> Result<Transfer<M::Lane>> {
        let (sizes, memref) = (self.shape(vector), self.memref(base));
        if memref.element != self.element(vector) || sizes[axes.len()..] != shape(memref.cell()) {
            return Err("the vector is not made of the memref's cells".into());
        }
        let mut moving: Vec<_> = (0..axes.len()).filter(|&k| axes[k].0.is_some()).collect();
        moving.sort_by_key(|&k| axes[k].0);
        // The axes past those of the map are within a cell.
        let order: Vec<_> = moving.iter().copied().chain(axes.len()..sizes.len()).collect();
        let stored: Vec<_> = order.iter().map(|&k| sizes[k]).collect();
        let places =
            positions(&sizes).map(|at| flat(&stored, order.iter().map(|&k| at[k]))).collect();
        let (inner, outer) = (moving.last().copied(), moving.len().saturating_sub(1));
        let (axis, cells) = inner.map_or((None, 1), |k| (axes[k].0, sizes[k]));
        let mut rows = Vec::new();
        for (number, at) in positions(&stored[..outer]).enumerate() {
            let mask = mask.as_ref().map(|mask| mask[number * cells..][..cells].to_vec());
            let mut row = Row { base, start: start.clone(), axis, cells, mask };
            for (place, &k) in moving.iter().enumerate() {
                let (Some(axis), is_inside) = axes[k] else { continue };
                if let Some(&by) = at.get(place) {
                    row.start[axis] = self.shifted(start[axis], &[M::constant(by as u64)])?[0];
                }
                if !is_inside {
                    self.keep_inside(&mut row, axis)?;
                }
            }
            rows.push(row);
        }
        Ok(Transfer { rows, places, width: stored[outer..].iter().product() })
    }

    fn shifted(&mut self, index: M::Lane, by: &[M::Lane]) -> Result<Lanes<M>> {
        self.same(OpKind::AddI, Scalar::Index, &[&vec![index; by.len()], by])
    }

    /// Masks off the cells that are past the end of `axis`.
    fn keep_inside(&mut self, row: &mut Row<M::Lane>, axis: usize) -> Result<()> {
        let step = u64::from(row.axis == Some(axis));
        let distances: Vec<_> = (0..row.cells as u64).map(|k| M::constant(k * step)).collect();
        let ends = [&[self.0.size(row.base, axis)][..], &[row.start[axis]]];
        let left = self.same(OpKind::SubI, Scalar::Index, &ends)?[0];
        let inside = self.below(&distances, left)?;
        row.mask = Some(match &row.mask {
            Some(own) => self.same(OpKind::AndI, Scalar::I1, &[own, &inside])?,
            None => inside,
        });
        Ok(())
    }

    fn indexed(
        &mut self,
        base: Value,
        start: Lanes<M>,
        indices: Value,
        mask: &[M::Lane],
    ) -> Result<Transfer<M::Lane>> {
        let types = [self.element(indices), Scalar::Index];
        let distances = self.widen(self.0.lanes(indices), types, true)?;
        self.cell_by_cell(base, start, &distances, mask)
    }

    /// The lanes that are on take adjacent cells.
    fn packed(&mut self, base: Value, start: Lanes<M>, mask: Value) -> Result<Transfer<M::Lane>> {
        let (mask, mut distances) = (self.0.lanes(mask), vec![M::constant(0)]);
        for taken in
            self.widen(mask[..mask.len() - 1].to_vec(), [Scalar::I1, Scalar::Index], false)?
        {
            let next = self.shifted(distances[distances.len() - 1], &[taken])?;
            distances.extend(next);
        }
        self.cell_by_cell(base, start, &distances, &mask)
    }

    /// One cell for each lane, at these distances along the last axis.
    fn cell_by_cell(
        &mut self,
        base: Value,
        start: Lanes<M>,
        distances: &[M::Lane],
        mask: &[M::Lane],
    ) -> Result<Transfer<M::Lane>> {
        let Some((&last, others)) =
            start.split_last().filter(|_| self.memref(base).vector.is_none())
        else {
            return Err("the memref has no row of scalars to run along".into());
        };
        let row = |(index, &is_on)| {
            let start = [others, &[index]].concat();
            Row { base, start, axis: Some(others.len()), cells: 1, mask: Some(vec![is_on]) }
        };
        let rows = self.shifted(last, distances)?.into_iter().zip(mask).map(row).collect();
        Ok(Transfer { rows, places: (0..mask.len()).collect(), width: 1 })
    }
}

impl<Lane: Copy> Transfer<Lane> {
    /// The lanes of a vector in the order of the rows.
    fn in_rows(&self, lanes: &[Lane]) -> Vec<Lane> {
        let mut ordered = vec![lanes[0]; self.rows.len() * self.width];
        let pairs = self.places.iter().zip(lanes.iter().cycle());
        pairs.for_each(|(&place, &lane)| ordered[place] = lane);
        ordered
    }
}
