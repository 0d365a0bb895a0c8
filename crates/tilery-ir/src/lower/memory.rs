//! The `memref` dialect, and the rows that vector operations load and store.

use super::values::{Buffer, Lane, cut};
use super::{Lowerer, Outcome};
use crate::lanes::{Machine, Row};
use crate::ops::{AllocOperation, GlobalOperation, MemRefDialectOperation as MemRef, OpKind};
use crate::{IntPredicate, Operation, Scalar, Value, Visibility};

/// The part of a row that one piece covers.
struct Part {
    lanes: std::ops::Range<usize>,
    start: Vec<Value>,
    axis: usize,
    mask: Option<Value>,
}

impl<'m> Lowerer<'m> {
    pub(super) fn memref(&mut self, op: MemRef<'m>) -> Outcome {
        let buffer = |value| self.buffers[&value].clone();
        match op {
            MemRef::Load(op) => {
                let indices = self.scalars(op.indices());
                self.load_value(op.results()[0], op.base(), &indices);
            }
            MemRef::Store(op) => {
                let indices = self.scalars(op.indices());
                self.store_value(op.value(), op.base(), &indices);
            }
            MemRef::Prefetch(op) if self.cell_lanes(op.base()).is_some() => {}
            MemRef::ReinterpretCast(_) | MemRef::StridedMetadata(_) | MemRef::SubView(_)
                if op.as_operation().operands().any(|it| self.cell_lanes(it).is_some()) =>
            {
                return Err("a view of a memref that holds vectors cannot be compiled"
                    .to_owned()
                    .into());
            }
            MemRef::Copy(op) => self.copy(&buffer(op.source()), &buffer(op.target())),
            MemRef::Alloca(op) => {
                let alloc = AllocOperation::builder(self.b.module_mut(), self.location);
                let alloc =
                    alloc.dynamic_sizes(op.dynamic_sizes()).symbol_operands(op.symbol_operands());
                let alloc = Operation { results: op.results().to_vec(), ..alloc.build(&[]).into() };
                self.unchanged(alloc);
            }
            MemRef::GetGlobal(op) => {
                self.global(op.symbol())?;
                self.unchanged(op.as_operation().clone());
            }
            MemRef::ReinterpretCast(op)
                if self.source.memref_of(op.source()).is_some_and(|it| it.offset().is_none()) =>
            {
                return Err("a source with a dynamic offset cannot be compiled".to_owned().into());
            }
            _ => self.unchanged(op.as_operation().clone()),
        }
        Ok(())
    }

    /// Writes an operation on memrefs and core types as it is, but for its values.
    pub(super) fn unchanged(&mut self, mut operation: Operation) {
        let parent = operation.operands().find_map(|it| self.buffers.get(&it)).cloned();
        let parent = parent.filter(|_| operation.kind() != OpKind::Call);
        for operand in operation.operands_mut() {
            let memref = self.buffers.get(operand).map(|buffer| buffer.memref);
            *operand = memref.unwrap_or_else(|| self.scalar(*operand));
        }
        let results = std::mem::take(&mut operation.results);
        for &result in &results {
            let ty = self.whole_type(self.source.type_of(result));
            operation.results.push(self.b.module_mut().new_value(ty));
        }
        (operation.location, operation.attributes) = (self.location, Vec::new());
        for (result, new) in results.into_iter().zip(self.b.push(operation)) {
            self.bind_whole(result, new, parent.as_ref());
        }
    }

    fn global(&mut self, symbol: &'m str) -> Result<(), String> {
        let global = GlobalOperation::try_from(self.symbols[symbol]).expect("it is a global");
        let bits = global.initial_value().ok_or("the global is defined elsewhere")?.clone();
        if self.globals.insert(symbol) {
            let ty = self.whole_type(global.memref_type());
            let builder = GlobalOperation::builder(self.b.module_mut(), self.location);
            let builder = builder.symbol(symbol).memref_type(ty).visibility(Visibility::Private);
            let new = builder.initial_value(bits).is_constant(global.is_constant()).build(&[]);
            self.b.module_mut().operations.push(new.into());
        }
        Ok(())
    }

    fn cell_lanes(&self, memref: Value) -> Option<usize> {
        self.source.memref_of(memref)?.cell().lanes()
    }

    /// The row itself, or if its cells are vectors, a row for each.
    pub(super) fn plain_rows(&mut self, row: &Row<Lane>) -> Vec<Row<Lane>> {
        let Some(lanes) = self.cell_lanes(row.base) else { return vec![row.clone()] };
        let cell = |k: usize| {
            let mut start = row.start.clone();
            if let Some(axis) = row.axis {
                let terms = [&start[axis..=axis], &[Lane::Constant(k as u64)]];
                start[axis] = self.lanewise(OpKind::AddI.into(), [Scalar::Index; 2], &terms)[0];
            }
            start.push(Lane::Constant(0));
            let mask = row.mask.as_ref().map(|mask| vec![mask[k]; lanes]);
            Row { base: row.base, axis: Some(row.start.len()), start, cells: lanes, mask }
        };
        (0..row.cells).map(cell).collect()
    }

    /// The lanes of the cell at `indices`, if cells are vectors.
    fn row_of_cell(&mut self, base: Value, indices: &[Value]) -> Option<Row<Lane>> {
        self.cell_lanes(base)?;
        let start = indices.iter().map(|&index| Lane::Scalar(index)).collect();
        self.plain_rows(&Row { base, start, axis: None, cells: 1, mask: None }).pop()
    }

    pub(super) fn load_value(&mut self, result: Value, base: Value, indices: &[Value]) {
        let Some(row) = self.row_of_cell(base, indices) else {
            let loaded = self.load_cell(&self.buffers[&base].clone(), indices);
            return self.bind_whole(result, loaded, None);
        };
        let mut lanes = vec![Lane::Constant(0); row.cells];
        self.load_row(&row, &mut lanes);
        self.bind(result, lanes);
    }

    pub(super) fn store_value(&mut self, value: Value, base: Value, indices: &[Value]) {
        let Some(row) = self.row_of_cell(base, indices) else {
            let value = self.scalar(value);
            return self.store_cell(value, &self.buffers[&base].clone(), indices);
        };
        self.store_row(&row, &self.lanes(value));
    }

    fn load_cell(&mut self, base: &Buffer, indices: &[Value]) -> Value {
        self.check_cell(base, indices);
        self.b.load(base.memref, indices)
    }

    fn store_cell(&mut self, value: Value, base: &Buffer, indices: &[Value]) {
        self.check_cell(base, indices);
        self.b.store(value, base.memref, indices);
    }

    pub(super) fn sizes(&mut self, memref: Value) -> Vec<Value> {
        let rank = self.b.module().memref_of(memref).map_or(0, |it| it.rank());
        (0..rank).map(|axis| self.b.dim(memref, axis)).collect()
    }

    pub(super) fn copy(&mut self, source: &Buffer, target: &Buffer) {
        let (zero, one, mut loops) = (self.b.index(0), self.b.index(1), Vec::new());
        let sizes = self.sizes(source.memref);
        for (&size, other) in sizes.iter().zip(self.sizes(target.memref)) {
            self.check("the sizes differ", |b| b.cmpi(IntPredicate::Eq, size, other));
        }
        loops.extend(sizes.into_iter().map(|size| self.b.begin_for(zero, size, one, &[])));
        let indices: Vec<_> = loops.iter().map(|begun| begun.iv).collect();
        let cell = self.load_cell(source, &indices);
        self.store_cell(cell, target, &indices);
        loops.into_iter().rev().for_each(|begun| drop(self.b.end_for(begun, &[])));
    }

    /// The parts that may be touched, with their bounds checked.
    fn parts(&mut self, row: &Row<Lane>, element: Scalar) -> Vec<Part> {
        let (buffer, axis) = (self.buffers[&row.base].clone(), row.axis.unwrap_or(0));
        let start: Vec<_> = row.start.iter().map(|&it| self.piece(Scalar::Index, &[it])).collect();
        // A cell of a memref of `i1` is a byte, and a lane of a mask need not be.
        let lengths =
            if element == Scalar::I1 { vec![1; row.cells] } else { cut(row.cells).collect() };
        let (mut parts, mut end) = (Vec::new(), 0);
        for length in lengths {
            let (lanes, mut start) = (end..end + length, start.clone());
            end += length;
            let mask = row.mask.as_ref().map(|mask| &mask[lanes.clone()]);
            let is_all = |mask: &[Lane], bit| mask.iter().all(|&it| it == Lane::Constant(bit));
            if mask.is_some_and(|mask| is_all(mask, 0)) {
                continue;
            }
            let mask = mask.filter(|mask| !is_all(mask, 1));
            if let Some(index) = start.get_mut(axis) {
                *index = self.b.add_const(*index, lanes.start as i64);
            }
            self.check_row(&buffer, &start, (axis, length), mask);
            parts.push(Part {
                lanes,
                start,
                axis,
                mask: mask.map(|it| self.piece(Scalar::I1, it)),
            });
        }
        parts
    }

    fn base_of(&self, row: &Row<Lane>) -> (Value, Scalar) {
        let memref = self.module().memref_of(row.base).expect("the verifier found a memref");
        (self.buffers[&row.base].memref, memref.element)
    }

    pub(super) fn load_row(&mut self, row: &Row<Lane>, lanes: &mut [Lane]) {
        let (base, element) = self.base_of(row);
        for Part { lanes: range, start, axis, mask } in self.parts(row, element) {
            let lanes = &mut lanes[range];
            let otherwise = mask.map(|mask| (mask, self.piece(element, lanes)));
            let loaded = match (lanes.len(), otherwise) {
                (1, None) => self.b.load(base, &start),
                (1, Some((is_on, otherwise))) => {
                    let (mut begun, cell) = (self.b.begin_if(is_on), self.b.load(base, &start));
                    self.b.begin_else(&mut begun, &[cell]);
                    self.b.end_if(begun, &[otherwise])[0]
                }
                (count, _) => {
                    let read = self.b.transfer_read(base, &start, axis, count, mask);
                    otherwise
                        .map_or(read, |(is_on, otherwise)| self.b.select(is_on, read, otherwise))
                }
            };
            lanes.copy_from_slice(&self.lanes_of(loaded));
        }
    }

    pub(super) fn store_row(&mut self, row: &Row<Lane>, lanes: &[Lane]) {
        let (base, element) = self.base_of(row);
        for Part { lanes: range, start, axis, mask } in self.parts(row, element) {
            let value = self.piece(element, &lanes[range.clone()]);
            if range.len() > 1 {
                self.b.transfer_write(value, base, &start, axis, mask);
                continue;
            }
            let begun = mask.map(|is_on| self.b.begin_if(is_on));
            self.b.store(value, base, &start);
            begun.into_iter().for_each(|begun| drop(self.b.end_if(begun, &[])));
        }
    }
}
