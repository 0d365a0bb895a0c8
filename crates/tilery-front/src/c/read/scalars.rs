//! Scalar variables: where their values are, and whether they matter after the region.

use std::collections::BTreeMap;

use tilery_program::{Array, ArrayId, DType, Expr, Input, Layout, Scalar, Storage};

use super::{Number, Parsed, Reader, Refusal, Site, Varies};
use crate::c::syntax::{self, Home, Kind, Operator, Type, VariableId};

/// How far the value of a constant is followed through other constants and operators.
const MAX_DEPTH: usize = 8;

#[derive(Clone)]
pub enum State {
    /// The value does not depend on the data.
    Known(Number),
    /// It is in the variable's cell.
    Stored,
    /// It is there if the region has assigned to the variable.
    PerhapsStored,
    Pointer(Site),
}

type States = BTreeMap<VariableId, State>;

/// The states after a branch, from those before it and at the end of each side.
pub fn join(before: &States, sides: [&States; 2]) -> States {
    let joined = |&id: &VariableId| {
        let state = match (before.get(&id), sides.map(|side| side.get(&id))) {
            (Some(State::Known(old)), [Some(State::Known(a)), Some(State::Known(b))])
                if [a.expr, b.expr] == [old.expr; 2] =>
            {
                State::Known(old.clone())
            }
            (_, [Some(State::Pointer(a)), Some(State::Pointer(b))]) if a == b => {
                State::Pointer(a.clone())
            }
            (_, [Some(State::Known(_) | State::Stored), Some(State::Known(_) | State::Stored)]) => {
                State::Stored
            }
            _ => State::PerhapsStored,
        };
        (id, state)
    };
    sides.iter().flat_map(|side| side.keys()).map(joined).collect()
}

impl Reader<'_> {
    pub(super) fn scalar_type(&self, id: VariableId, at: usize) -> Parsed<DType> {
        let (name, ty) = (&self.variable(id).name, &self.variable(id).ty);
        match ty {
            Type::Number(dtype) => Ok(*dtype),
            Type::Pointer(_) => {
                Err(Refusal::new(at, format!("a region cannot step the pointer `{name}`"))
                    .advise("use subscripts"))
            }
            _ => Err(Refusal::new(
                at,
                format!("`{name}` is {}, and not a plain number", ty.describe()),
            )),
        }
    }

    pub(super) fn temporary(&mut self, name: &str, dtype: DType) -> ArrayId {
        let (name, shape, layout) = (name.to_owned(), Vec::new(), Layout::row_major(0));
        self.program.arrays.push(Array { name, dtype, shape, layout, storage: Storage::Temporary })
    }

    pub(super) fn cell(&mut self, id: VariableId, dtype: DType) -> ArrayId {
        let known = self.cells.get(&id).copied();
        let cell = known.unwrap_or_else(|| self.temporary(&self.variable(id).name, dtype));
        *self.cells.entry(id).or_insert(cell)
    }

    pub(super) fn read_scalar(&mut self, id: VariableId, at: usize) -> Parsed<Number> {
        let dtype = self.scalar_type(id, at)?;
        match self.path.states.get(&id) {
            Some(State::Known(number)) => return Ok(number.clone()),
            Some(State::PerhapsStored) => drop(self.exposed.insert(id)),
            Some(_) => {}
            None => return self.input(id, at),
        }
        let cell = self.cell(id, dtype);
        Ok(self.load(cell, dtype))
    }

    /// Gives the new value.
    pub(super) fn write_scalar(
        &mut self,
        id: VariableId,
        value: Number,
        at: usize,
    ) -> Parsed<Number> {
        let dtype = self.scalar_type(id, at)?;
        let (value, cell) = (self.convert(value, dtype)?, self.cell(id, dtype));
        self.store(cell, &value);
        self.written.insert(id);
        let is_known = value.varies != Varies::WithData;
        self.path.states.insert(id, if is_known { State::Known(value) } else { State::Stored });
        self.read_scalar(id, at)
    }

    /// From here on the value is read from the variable's cell.
    pub(super) fn forget(&mut self, id: VariableId) {
        let state = self.path.states.entry(id).or_insert(State::PerhapsStored);
        if let State::Known(_) | State::Pointer(_) = state {
            *state = State::Stored;
        }
    }

    /// The value that a variable has before the region.
    pub(super) fn input(&mut self, id: VariableId, at: usize) -> Parsed<Number> {
        let (name, dtype) = (self.variable(id).name.clone(), self.scalar_type(id, at)?);
        if self.is_declared_inside(id) {
            return Err(Refusal::new(at, format!("`{name}` has no value here")));
        } else if let Some(known) = self.inputs.get(&id) {
            return Ok(known.clone());
        }
        let number = if let Some(value) = self.constant_value(id, MAX_DEPTH) {
            self.nest.constants.insert((name, value.into()));
            self.constant(Scalar::wrapped(dtype, value.into()))
        } else {
            let input = self.program.inputs.push(Input { name, dtype });
            self.operation(Expr::Input(input), dtype, &[])
        };
        Ok(self.inputs.entry(id).or_insert(number).clone())
    }

    /// The likely value of a constant integer, which is tested at run time.
    fn constant_value(&self, id: VariableId, depth: usize) -> Option<i32> {
        let Type::Number(dtype) = self.variable(id).ty else { return None };
        let value = self.evaluate(self.variable(id).constant.as_ref()?, depth)?;
        dtype.range()?.contains(&value.into()).then_some(value)
    }

    fn evaluate(&self, expr: &syntax::Expr, depth: usize) -> Option<i32> {
        let depth = depth.checked_sub(1)?;
        match &expr.kind {
            Kind::Constant(value) if value.dtype().is_integer() => value.to_i128().try_into().ok(),
            Kind::Variable(id) => self.constant_value(*id, depth),
            Kind::Negate(inner) => self.evaluate(inner, depth)?.checked_neg(),
            Kind::Arithmetic(operator, sides) => {
                let (a, b) = (self.evaluate(&sides[0], depth)?, self.evaluate(&sides[1], depth)?);
                match operator {
                    Operator::Add => a.checked_add(b),
                    Operator::Subtract => a.checked_sub(b),
                    Operator::Multiply => a.checked_mul(b),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn places_of(&self, id: VariableId) -> impl Iterator<Item = usize> {
        let (variable, [start, end]) = (self.variable(id), self.scop.ends);
        let outside = (self.scop.function.start..start).chain(end..self.scop.function.end);
        outside
            .filter(move |&at| at > variable.declared && self.unit.tokens.text(at) == variable.name)
    }

    pub(super) fn is_used_later(&self, id: VariableId) -> bool {
        self.places_of(id).any(|at| at > self.scop.ends[1])
    }

    /// Whether a pointer may lead to it.
    pub(super) fn is_shared(&self, id: VariableId) -> bool {
        let tokens = self.unit.tokens;
        let is_address =
            |at: usize| (0..at).rev().map(|k| tokens.text(k)).find(|it| *it != "(") == Some("&");
        match self.variable(id).home {
            _ if self.is_declared_inside(id) => false,
            Home::Local => self.places_of(id).any(is_address) && !self.is_register(id),
            home => home == Home::Shared,
        }
    }

    /// The `&` before it was then an operator with two operands.
    fn is_register(&self, id: VariableId) -> bool {
        let before = (0..self.variable(id).declared).rev().map(|at| self.unit.tokens.text(at));
        before.take_while(|it| !matches!(*it, ";" | "{" | "}" | "(")).any(|it| it == "register")
    }

    /// Whether anything may read the value that the region leaves in it.
    pub(super) fn is_live(&self, id: VariableId) -> bool {
        let (tokens, scop) = (self.unit.tokens, self.scop);
        let lines = tokens.list[scop.ends[1]].line + 1..tokens.list[scop.function.end].line + 1;
        let is_wanted =
            || self.is_used_later(id) || self.unit.source.mentions(lines, &self.variable(id).name);
        if self.is_declared_inside(id) {
            return scop.declared.contains(&id) && is_wanted();
        }
        let may_repeat =
            scop.is_repeated || scop.function.clone().any(|at| tokens.text(at) == "goto");
        let is_read_earlier = self.exposed.contains(&id)
            || self.inputs.contains_key(&id)
            || self.is_pointer(id)
            || self.places_of(id).next().is_some();
        self.is_shared(id) || may_repeat && is_read_earlier || is_wanted()
    }
}
