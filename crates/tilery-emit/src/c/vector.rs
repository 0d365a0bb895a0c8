//! The `vector` dialect.

use tilery_ir::ops::{
    PrintOperation, ShuffleOperation, TransferReadOperation, TransferWriteOperation,
    VectorDialectOperation as Vector,
};
use tilery_ir::{AffineMap, Mixed, Operation, Type, Value};

use super::Writer;
use super::shape::Shape;
use super::support::Access;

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
            Vector::TransferRead(op) => return self.transfer_read(op),
            Vector::TransferWrite(op) => return self.transfer_write(op),
            Vector::Print(op) => return self.print(op),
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

    fn print(&mut self, op: PrintOperation) {
        let arguments = match (op.text(), op.source()) {
            (None, Some(number)) => match self.module.type_of(number) {
                Type::F64 => format!(r#""%g", {}"#, self.text(number)),
                Type::INDEX => format!(r#""%llu", (u64){}"#, self.text(number)),
                _ => format!(r#""%lld", (i64){}"#, self.text(number)),
            },
            (text, _) => format!(r#""%s", {}"#, self.support.message(text.map_or("", |it| it))),
        };
        self.code.line(&format!("__builtin_printf({arguments});"));
    }

    fn transfer_read(&mut self, op: TransferReadOperation) {
        let mut access = self.adjacent(op.results()[0], op.base(), op.indices(), op.mask());
        self.run_along(&mut access, op.base(), op.permutation_map());
        let padding = self.text(op.padding());
        let padding = access.mask.as_ref().map(|_| self.support.broadcast(access.shape, &padding));
        self.load(op.results()[0], &access, padding.as_deref());
    }

    fn transfer_write(&mut self, op: TransferWriteOperation) {
        let mut access = self.adjacent(op.value(), op.base(), op.indices(), op.mask());
        self.run_along(&mut access, op.base(), op.permutation_map());
        self.store(op.value(), &access);
    }

    /// Gives `access` the stride of the axis that the map picks.
    fn run_along(&mut self, access: &mut Access, base: Value, map: AffineMap) {
        let stride = self.view(base).strides[map.projected_axis().expect("it is a core transfer")];
        if stride.as_constant() != Some(access.shape.lane_bytes() as i64) {
            access.stride = Some(self.term_text(stride));
        }
    }
}
