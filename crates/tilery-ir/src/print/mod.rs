//! MLIR's text, as `mlir-opt` prints it: custom forms, its names for values, and aliases for maps.

mod attribute;
mod by_format;
mod by_hand;
mod names;
mod number;
mod tokens;

use std::fmt::{self, Write};

use indexmap::IndexSet;

pub(crate) use tokens::{list, location_text, type_text};

use crate::ops::OpKind;
use crate::{AffineMap, IntegerSet, Location, Module, Operation, Type, Value};
use names::Names;

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer {
            module: self,
            names: Names::new(self),
            out: String::new(),
            indent: 0,
            shows_locations: f.alternate(),
            maps: IndexSet::new(),
            sets: IndexSet::new(),
            memrefs: Default::default(),
        };
        printer.module();
        for (position, map) in printer.maps.iter().enumerate() {
            writeln!(f, "{} = affine_map<{map}>", alias("map", position))?;
        }
        for (position, set) in printer.sets.iter().enumerate() {
            writeln!(f, "{} = affine_set<{set}>", alias("set", position))?;
        }
        f.write_str(&printer.out)
    }
}

fn alias(stem: &str, position: usize) -> String {
    if position == 0 { format!("#{stem}") } else { format!("#{stem}{position}") }
}

struct Printer<'a> {
    module: &'a Module,
    names: Names,
    out: String,
    indent: usize,
    shows_locations: bool,
    maps: IndexSet<AffineMap>,
    sets: IndexSet<IntegerSet>,
    /// The text of each memref type met so far.
    memrefs: cranelift_entity::SecondaryMap<crate::MemRefId, String>,
}

impl Printer<'_> {
    fn module(&mut self) {
        let module = self.module;
        self.text("module");
        if let Some(symbol) = &module.symbol {
            self.text(" ");
            self.symbol(symbol);
        }
        self.dictionary_after(" attributes ", &module.attributes);
        self.block(&[], &module.operations, false);
        self.text("\n");
    }

    /// The braces of a region, with a label for any `arguments` that its parent has not named.
    fn block(&mut self, arguments: &[Value], operations: &[Operation], is_function: bool) {
        self.text(" {");
        if !arguments.is_empty() {
            self.new_line();
            self.text("^bb0(");
            self.separated(arguments, |this, &argument| this.declaration(argument));
            self.text("):");
        }
        self.indent += 1;
        for operation in operations {
            self.new_line();
            self.names.write_definitions(&mut self.out, operation.results());
            self.operation(operation, is_function);
        }
        self.indent -= 1;
        self.new_line();
        self.text("}");
    }

    fn operation(&mut self, operation: &Operation, is_in_function: bool) {
        let name = operation.full_name();
        let is_short = is_in_function && matches!(operation.kind, OpKind::Return | OpKind::Call);
        match operation.kind {
            OpKind::Unregistered => self.text(&tokens::quoted(&name)),
            _ => self.text(if is_short { &name["func.".len()..] } else { &name }),
        }
        match &operation.kind.format().pieces[..] {
            [] => self.by_hand(operation),
            pieces => self.pieces(operation, pieces),
        }
        if self.shows_locations && operation.location != Location::Unknown {
            self.show(format_args!(" loc({})", location_text(self.module, operation.location)));
        }
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        (0..self.indent).for_each(|_| self.out.push_str("  "));
    }

    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn show(&mut self, item: impl fmt::Display) {
        write!(self.out, "{item}").expect("a string takes any text");
    }

    fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, each: impl Fn(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.text(", ");
            }
            each(self, item);
        }
    }

    fn value(&mut self, value: Value) {
        self.names.write(&mut self.out, value);
    }

    fn values(&mut self, values: &[Value]) {
        self.separated(values, |this, &value| this.value(value));
    }

    fn declaration(&mut self, value: Value) {
        self.value(value);
        self.text(": ");
        self.type_of(value);
    }

    fn type_of(&mut self, value: Value) {
        self.ty(self.module.type_of(value));
    }

    fn types_of(&mut self, values: &[Value]) {
        self.separated(values, |this, &value| this.type_of(value));
    }

    fn ty(&mut self, ty: Type) {
        match ty {
            Type::Scalar(scalar) => tokens::write_scalar(&mut self.out, scalar),
            Type::Vector(vector) => tokens::write_vector(&mut self.out, vector),
            Type::MemRef(id) => {
                if self.memrefs[id].is_empty() {
                    let map = self.module[id].map.map(|map| self.map_alias(map));
                    self.memrefs[id] = tokens::memref_text(&self.module[id], map);
                }
                self.out.push_str(&self.memrefs[id]);
            }
        }
    }

    fn parenthesised_types(&mut self, types: &[Type]) {
        self.text("(");
        self.separated(types, |this, &ty| this.ty(ty));
        self.text(")");
    }

    /// What follows an arrow.
    fn result_types(&mut self, types: &[Type]) {
        if let &[only] = types { self.ty(only) } else { self.parenthesised_types(types) }
    }

    fn map_alias(&mut self, map: AffineMap) -> String {
        alias("map", self.maps.insert_full(map).0)
    }

    fn map(&mut self, map: AffineMap) {
        let alias = self.map_alias(map);
        self.text(&alias);
    }

    fn set(&mut self, set: IntegerSet) {
        let position = self.sets.insert_full(set).0;
        self.text(&alias("set", position));
    }

    fn symbol(&mut self, symbol: &str) {
        self.show(format_args!("@{}", tokens::identifier(symbol)));
    }
}
