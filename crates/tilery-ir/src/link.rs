//! Joins one module to another.

use std::collections::{HashMap, HashSet};

use crate::ops::{FuncOperation, GlobalOperation};
use crate::{Field, Location, Module, Operation, Type, Value};

impl Module {
    /// The function or global of each name.
    pub fn symbols(&self) -> HashMap<&str, &Operation> {
        self.operations.iter().filter_map(|it| Some((symbol(it)?, it))).collect()
    }

    /// Adds the functions and globals of `other`, under the names that `rename` gives them. Each
    /// takes the place of a declaration of its name, and is left out if its name is defined.
    pub fn link(&mut self, other: &Self, rename: &dyn Fn(&str) -> String) {
        let added: HashSet<_> = other.symbols().into_keys().map(rename).collect();
        self.operations.retain(|own| {
            let function = FuncOperation::try_from(own);
            !function.is_ok_and(|it| it.is_declaration() && added.contains(it.symbol()))
        });
        let defined: HashSet<_> = self.symbols().into_keys().map(str::to_owned).collect();
        let mut linker = Linker { module: self, other, rename, values: HashMap::new() };
        for operation in &other.operations {
            if symbol(operation).is_some_and(|name| !defined.contains(&rename(name))) {
                let mut copy = operation.clone();
                linker.adopt(&mut copy);
                linker.module.operations.push(copy);
            }
        }
    }
}

fn symbol(operation: &Operation) -> Option<&str> {
    let global = GlobalOperation::try_from(operation).map(|it| it.symbol());
    global.or(FuncOperation::try_from(operation).map(|it| it.symbol())).ok().map(String::as_str)
}

struct Linker<'a> {
    module: &'a mut Module,
    other: &'a Module,
    rename: &'a dyn Fn(&str) -> String,
    values: HashMap<Value, Value>,
}

impl Linker<'_> {
    fn ty(&mut self, ty: Type) -> Type {
        if let Type::MemRef(id) = ty { self.module.memref_type(self.other[id].clone()) } else { ty }
    }

    fn define(&mut self, values: &mut [Value]) {
        for value in values {
            let ty = self.ty(self.other.type_of(*value));
            let old = std::mem::replace(value, self.module.new_value(ty));
            self.values.insert(old, *value);
        }
    }

    /// Attributes that are not declared are dropped, as they may hold the other module's types.
    fn adopt(&mut self, operation: &mut Operation) {
        operation.operands_mut().for_each(|operand| *operand = self.values[operand]);
        self.define(&mut operation.results);
        operation.attributes.clear();
        if let Location::Source { file, line, column } = operation.location {
            operation.location = self.module.location(&self.other[file], line, column);
        }
        for (field, slot) in operation.fields.iter_mut().zip(operation.kind.declaration().slots) {
            match field {
                Field::Text(name) if matches!(slot.name, "symbol" | "callee") => {
                    *name = (self.rename)(name);
                }
                Field::Type(ty) => *ty = self.ty(*ty),
                Field::Types(types) => types.iter_mut().for_each(|ty| *ty = self.ty(*ty)),
                Field::Region(region) => {
                    self.define(&mut region.arguments);
                    region.operations.iter_mut().for_each(|inner| self.adopt(inner));
                }
                _ => {}
            }
        }
    }
}
