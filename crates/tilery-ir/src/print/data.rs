//! The text that follows the name in the `arith`, `math`, `affine`, `memref` and `vector` dialects.

use std::fmt;

use super::tokens::literal_text;
use super::{Printer, list};
use crate::ops::{
    ALLOC_ALIGNMENT, AffineDialectOperation as Affine, ArithDialectOperation as Arith,
    MathDialectOperation as Math, MemRefDialectOperation as MemRef,
    VectorDialectOperation as Vector,
};
use crate::{AffineMap, Form, Mixed, Operation, Type, Value};

impl Printer<'_> {
    pub(super) fn lanewise(&mut self, op: &Operation) -> fmt::Result {
        match op.kind().form() {
            Form::Cast => self.conversion(op),
            _ => self.plain(op, op.results()),
        }
    }

    pub(super) fn arith(&mut self, typed: Arith, op: &Operation) -> fmt::Result {
        match typed {
            Arith::Constant(constant) => {
                let ty = op.results().first().map_or(Type::INDEX, |&v| self.module.type_of(v));
                write!(self.out, " {}", literal_text(self.module, constant.value(), ty))
            }
            Arith::CmpF(cmp) => self.comparison(op, cmp.predicate().keyword(), cmp.lhs()),
            Arith::CmpI(cmp) => self.comparison(op, cmp.predicate().keyword(), cmp.lhs()),
            Arith::Select(select) if self.module.type_of(select.condition()) != Type::I1 => {
                self.plain(op, &[select.condition(), select.true_value()])
            }
            _ => self.lanewise(op),
        }
    }

    pub(super) fn math(&mut self, typed: Math, op: &Operation) -> fmt::Result {
        let Math::Library(call) = typed else { return self.lanewise(op) };
        let flags = if call.is_approximate() { " fastmath<afn>" } else { "" };
        write!(self.out, "{} {}{flags}", call.function().keyword(), self.operands(op))?;
        self.colon(op.results())
    }

    fn comparison(&mut self, op: &Operation, predicate: &str, lhs: Value) -> fmt::Result {
        write!(self.out, " {predicate},")?;
        self.plain(op, &[lhs])
    }

    pub(super) fn affine(&mut self, op: Affine) -> fmt::Result {
        let (map, arguments) = op.map_and_arguments();
        let (dims, symbols) = arguments.split_at(map.dims().min(arguments.len()));
        write!(self.out, " affine_map<{map}>({})[{}]", self.values(dims), self.values(symbols))
    }

    pub(super) fn memref(&mut self, op: MemRef) -> fmt::Result {
        match op {
            MemRef::Alloc(op) => {
                write!(self.out, "({}) {{alignment = {ALLOC_ALIGNMENT}}}", self.operands(&op))?;
                self.colon(op.results())
            }
            MemRef::Dealloc(op) => self.plain(&op, &[op.memref()]),
            MemRef::Dim(op) => self.plain(&op, &[op.source()]),
            MemRef::Load(op) => {
                self.access(None, op.base(), op.indices(), &[])?;
                self.colon(&[op.base()])
            }
            MemRef::Store(op) => {
                self.access(Some(op.value()), op.base(), op.indices(), &[])?;
                self.colon(&[op.base()])
            }
            MemRef::Prefetch(op) => {
                self.access(None, op.base(), op.indices(), &[])?;
                let intent = if op.is_write() { "write" } else { "read" };
                write!(self.out, ", {intent}, locality<{}>, data", op.locality())?;
                self.colon(&[op.base()])
            }
            MemRef::Cast(op) => self.conversion(&op),
            MemRef::SubView(op) => {
                let lists = [op.offsets(), op.sizes(), op.steps()].map(|list| self.mixed(list));
                write!(self.out, " {}{}", self.value(op.source()), lists.join(" "))?;
                self.colon_between(&[op.source()], "to", op.results())
            }
        }
    }

    pub(super) fn vector(&mut self, op: Vector) -> fmt::Result {
        match op {
            Vector::VectorLoad(op) => {
                self.access(None, op.base(), op.indices(), &[])?;
                self.colon(&[&[op.base()], op.results()].concat())
            }
            Vector::VectorStore(op) => {
                self.access(Some(op.value()), op.base(), op.indices(), &[])?;
                self.colon(&[op.base(), op.value()])
            }
            Vector::MaskedLoad(op) => {
                self.access(None, op.base(), op.indices(), &[op.mask(), op.pass_thru()])?;
                self.colon_between(&[op.base(), op.mask(), op.pass_thru()], "into", op.results())
            }
            Vector::MaskedStore(op) => {
                self.access(None, op.base(), op.indices(), &[op.mask(), op.value()])?;
                self.colon(&[op.base(), op.mask(), op.value()])
            }
            Vector::TransferRead(op) => {
                let trailing = [&[op.padding()], op.mask().as_slice()].concat();
                self.access(None, op.base(), op.indices(), &trailing)?;
                self.transfer_attributes(op.in_bounds(), op.permutation_map())?;
                self.colon(&[&[op.base()], op.results()].concat())
            }
            Vector::TransferWrite(op) => {
                self.access(Some(op.value()), op.base(), op.indices(), op.mask().as_slice())?;
                self.transfer_attributes(op.in_bounds(), op.permutation_map())?;
                self.colon(&[op.value(), op.base()])
            }
            Vector::Broadcast(op) => self.conversion(&op),
            Vector::Shuffle(op) => {
                write!(self.out, " {} [{}]", self.operands(&op), list(op.mask()))?;
                self.colon(&[op.v1(), op.v2()])
            }
            Vector::Fma(op) => self.lanewise(&op),
            Vector::CreateMask(op) => self.plain(&op, op.results()),
            Vector::Step(op) => self.colon(op.results()),
            Vector::Extract(op) => {
                write!(self.out, " {}{}", self.value(op.source()), self.mixed(op.position()))?;
                self.colon_between(op.results(), "from", &[op.source()])
            }
            Vector::Insert(op) => {
                let operands = self.values(&[op.value(), op.dest()]);
                write!(self.out, " {operands} {}", self.mixed(op.position()))?;
                self.colon_between(&[op.value()], "into", &[op.dest()])
            }
            Vector::Mask(op) => {
                write!(self.out, " {}", self.value(op.mask()))?;
                self.region(op.body())?;
                self.colon(&[op.mask()])?;
                self.arrow(&self.module.types_of(op.results()))
            }
            Vector::Yield(op) => self.passed_on(op.values()),
        }
    }

    /// All the operands, then the types of `typed`.
    fn plain(&mut self, op: &Operation, typed: &[Value]) -> fmt::Result {
        write!(self.out, " {}", self.operands(op))?;
        self.colon(typed)
    }

    fn conversion(&mut self, op: &Operation) -> fmt::Result {
        write!(self.out, " {}", self.operands(op))?;
        self.colon_between(&op.operands().collect::<Vec<_>>(), "to", op.results())
    }

    fn access(
        &mut self,
        leading: Option<Value>,
        base: Value,
        indices: &[Value],
        trailing: &[Value],
    ) -> fmt::Result {
        let names = |values: &[Value]| values.iter().map(|&v| self.value(v)).collect::<Vec<_>>();
        let cell = vec![format!("{}[{}]", self.value(base), self.values(indices))];
        let parts = [names(leading.as_slice()), cell, names(trailing)].concat();
        write!(self.out, " {}", list(parts))
    }

    fn transfer_attributes(&mut self, in_bounds: &[bool], map: AffineMap) -> fmt::Result {
        let in_bounds = list(in_bounds);
        write!(self.out, " {{in_bounds = [{in_bounds}], permutation_map = affine_map<{map}>}}")
    }

    fn colon(&mut self, typed: &[Value]) -> fmt::Result {
        write!(self.out, " : {}", self.types(typed))
    }

    fn colon_between(&mut self, first: &[Value], keyword: &str, second: &[Value]) -> fmt::Result {
        write!(self.out, " : {} {keyword} {}", self.types(first), self.types(second))
    }

    fn mixed(&self, indices: &[Mixed]) -> String {
        let text = |index: &Mixed| match *index {
            Mixed::Static(number) => number.to_string(),
            Mixed::Dynamic(value) => self.value(value),
        };
        format!("[{}]", list(indices.iter().map(text)))
    }
}
