//! The `vector` dialect.

use tilery_ir::ops::{
    DialectOperation, MaskOperation, ShuffleOperation, TransferReadOperation,
    TransferWriteOperation, VectorDialectOperation as Vector,
};
use tilery_ir::{AffineMap, Mixed, Operation, Value};

use super::Writer;
use super::shape::Shape;
use super::support::Access;

/// What `transfer_read` and `transfer_write` have in common.
struct Transfer<'a> {
    vector: Value,
    base: Value,
    indices: &'a [Value],
    mask: Option<Value>,
    map: AffineMap,
    is_in_bounds: bool,
}

impl Writer<'_> {
    pub fn vector(&mut self, typed: Vector, op: &Operation) {
        let result = || op.results()[0];
        let expression = match typed {
            Vector::VectorLoad(op) => {
                let access = self.adjacent(result(), op.base(), op.indices(), None);
                return self.load(result(), &access, None);
            }
            Vector::VectorStore(op) => {
                let access = self.adjacent(op.value(), op.base(), op.indices(), None);
                let is_aligned = op.alignment() >= Some(access.shape.bytes() as i64);
                if !op.nontemporal() || !is_aligned {
                    return self.store(op.value(), &access);
                }
                let value = self.text(op.value());
                let statement = self.support.stream(access.shape, &access.address, &value);
                return self.code.line(&format!("{statement};"));
            }
            Vector::MaskedLoad(op) => {
                let access = self.adjacent(result(), op.base(), op.indices(), Some(op.mask()));
                let otherwise = self.text(op.pass_thru());
                return self.load(result(), &access, Some(&otherwise));
            }
            Vector::MaskedStore(op) => {
                let access = self.adjacent(op.value(), op.base(), op.indices(), Some(op.mask()));
                return self.store(op.value(), &access);
            }
            Vector::TransferRead(op) => return self.transfer_read(op, op.mask()),
            Vector::TransferWrite(op) => return self.transfer_write(op, op.mask()),
            Vector::Mask(op) => return self.masked_region(op),
            Vector::Yield(_) => {
                unreachable!("the verifier keeps this out of the middle of a region")
            }
            Vector::Broadcast(op) => {
                let scalar = self.text(op.source());
                self.support.broadcast(self.shape(result()), &scalar)
            }
            Vector::Shuffle(op) => self.shuffle(op),
            Vector::Fma(_) => {
                let (shape, [a, b, c]) = self.lanewise_operands(op);
                self.support.fma(shape, [&a, &b, &c])
            }
            Vector::CreateMask(op) => {
                let count = self.text(op.counts()[0]);
                self.support.first_lanes(self.shape(result()), &count)
            }
            Vector::Step(_) => self.support.steps(self.shape(result())),
            Vector::Extract(op) => {
                let (shape, vector) = (self.shape(op.source()), self.text(op.source()));
                let lane = self.lane(shape, op.position()[0]);
                self.support.extract(shape, &vector, &lane)
            }
            Vector::Insert(op) => {
                let [vector, scalar] = [op.dest(), op.value()].map(|value| self.text(value));
                let lane = self.lane(self.shape(result()), op.position()[0]);
                self.support.insert(self.shape(result()), &vector, &lane, &scalar)
            }
            _ => unreachable!("lowering leaves only core operations"),
        };
        self.define(result(), &expression);
    }

    /// A lane out of range may give any value, but must not touch other memory.
    fn lane(&mut self, shape: Shape, position: Mixed) -> String {
        match position {
            Mixed::Static(lane) => lane.to_string(),
            Mixed::Dynamic(lane) => format!("({} & {})", self.text(lane), shape.count() - 1),
        }
    }

    fn shuffle(&mut self, op: ShuffleOperation) -> String {
        let (first, second) = (self.text(op.v1()), self.text(op.v2()));
        let picks: Vec<_> = op.mask().iter().map(|&pick| pick.max(0) as usize).collect();
        self.support
            .shuffle([(self.shape(op.v1()), &first), (self.shape(op.v2()), &second)], &picks)
    }

    fn masked_region(&mut self, op: MaskOperation) {
        let (transfer, mask) = (&op.body().operations[0], Some(op.mask()));
        match transfer.typed() {
            DialectOperation::Vector(Vector::TransferRead(read)) => self.transfer_read(read, mask),
            DialectOperation::Vector(Vector::TransferWrite(write)) => {
                self.transfer_write(write, mask)
            }
            _ => unreachable!("the verifier found a transfer"),
        }
        self.bind_aliases(op.results(), transfer.results());
    }

    fn transfer_read(&mut self, op: TransferReadOperation, mask: Option<Value>) {
        let (vector, base, indices) = (op.results()[0], op.base(), op.indices());
        let (map, is_in_bounds) = (op.permutation_map(), op.in_bounds()[0]);
        let access = self.transfer(Transfer { vector, base, indices, mask, map, is_in_bounds });
        let padding = self.text(op.padding());
        let padding = access.mask.as_ref().map(|_| self.support.broadcast(access.shape, &padding));
        self.load(vector, &access, padding.as_deref());
    }

    fn transfer_write(&mut self, op: TransferWriteOperation, mask: Option<Value>) {
        let (vector, base, indices) = (op.value(), op.base(), op.indices());
        let (map, is_in_bounds) = (op.permutation_map(), op.in_bounds()[0]);
        let access = self.transfer(Transfer { vector, base, indices, mask, map, is_in_bounds });
        self.store(vector, &access);
    }

    fn transfer(&mut self, transfer: Transfer) -> Access {
        let Transfer { vector, base, indices, mask, map, is_in_bounds } = transfer;
        let axis = map.projected_axis().expect("the verifier found an axis");
        let (view, mut access) = (self.view(base), self.adjacent(vector, base, indices, mask));
        if view.strides[axis].as_constant() != Some(access.shape.lane_bytes() as i64) {
            access.stride = Some(self.term_text(view.strides[axis]));
        }
        if !is_in_bounds {
            let (size, start) = (self.term_text(view.sizes[axis]), self.text(indices[axis]));
            let remaining = self.support.subtract(Shape::INDEX, &size, &start);
            let inside = self.support.first_lanes(access.shape, &remaining);
            access.mask =
                Some(access.mask.map_or(inside.clone(), |own| format!("({own} & {inside})")));
        }
        access
    }
}
