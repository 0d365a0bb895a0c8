//! Pointer variables. Each use must be of a known array, so they only exist while reading.
//!
//! For the code after the region, a pointer's cell holds the number of the variable whose first
//! value it has.

use std::collections::BTreeMap;

use tilery_program::{DType, Index, Scalar};

use super::expression::Value;
use super::scalars::State;
use super::{Parsed, Reader, Refusal, Site};
use crate::c::syntax::{Expr, Initial, Kind, Statement, Type, VariableId};

impl Reader<'_> {
    pub(super) fn is_pointer(&self, id: VariableId) -> bool {
        matches!(self.variable(id).ty, Type::Pointer(_))
    }

    pub(super) fn read_pointer(&self, variable: VariableId, at: usize) -> Parsed<Site> {
        match self.path.states.get(&variable) {
            Some(State::Pointer(site)) => Ok(site.clone()),
            None => Ok(start_of(variable)),
            Some(_) => {
                let name = &self.variable(variable).name;
                Err(Refusal::new(at, format!("cannot tell which cell `{name}` points to here"))
                    .advise("use subscripts, or end the region after the loop that swaps pointers"))
            }
        }
    }

    pub(super) fn write_pointer(&mut self, id: VariableId, value: &Expr) -> Parsed<Site> {
        let (variable, value, at) = (self.variable(id), self.value(value)?, value.at);
        let site = match (value, variable.ty.element()) {
            (Value::Pointer(site), Some(element)) if is_alike(element, self.type_at(&site)) => site,
            _ => return Err(Refusal::new(at, "this is not a pointer of the same type")),
        };
        if site == start_of(site.variable) && !self.is_declared_inside(site.variable) {
            let origin = self.nest.origins.insert_full(self.variable(site.variable).name.clone()).0;
            let number = self.constant(Scalar::wrapped(DType::I32, origin as i128));
            let cell = self.cell(id, DType::I32);
            self.store(cell, &number);
        } else if !self.is_declared_inside(id) && self.is_live(id) {
            let message = format!("`{}` moves here, and is used after the region", variable.name);
            return Err(Refusal::new(at, message).advise("declare another pointer in the region"));
        }
        self.path.states.insert(id, State::Pointer(site.clone()));
        Ok(site)
    }

    /// The pointers that a loop's body hands round, and after how many iterations all are back.
    pub(super) fn rotation(&self, body: &[Statement]) -> (Vec<VariableId>, i64) {
        let mut sources = BTreeMap::<VariableId, Option<VariableId>>::new();
        for (target, value) in body.iter().flat_map(copies).filter(|it| self.is_pointer(it.0)) {
            let source = match value.kind {
                Kind::Variable(id) => sources.get(&id).copied().unwrap_or(Some(id)),
                _ => None,
            };
            sources.insert(target, source);
        }
        let (mut rotated, mut period) = (Vec::new(), 1);
        for &id in sources.keys() {
            let chain = std::iter::successors(sources[&id], |it| *sources.get(it)?);
            if let Some(last @ 1..) =
                chain.take(super::loops::MAX_PERIOD as usize).position(|it| it == id)
            {
                rotated.push(id);
                period = period.max(last as i64 + 1);
            }
        }
        (rotated, period)
    }
}

fn start_of(variable: VariableId) -> Site {
    Site { variable, subscripts: vec![Index::from(0).into()] }
}

/// The plain assignments to variables that a statement consists of.
fn copies(statement: &Statement) -> Vec<(VariableId, &Expr)> {
    let assignment = |expr| match expr {
        &Expr { kind: Kind::Assign { operator: None, ref sides, .. }, .. } => match sides[0].kind {
            Kind::Variable(id) => Some((id, &sides[1])),
            _ => None,
        },
        _ => None,
    };
    match statement {
        Statement::Declare(id, Some(Initial::Value(value))) => vec![(*id, value)],
        Statement::Evaluate(expr) => {
            super::loops::steps(expr).into_iter().filter_map(assignment).collect()
        }
        _ => Vec::new(),
    }
}

fn is_alike(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Number(a), Type::Number(b)) => a == b,
        (Type::Pointer(a), Type::Pointer(b)) | (Type::Array(a, _), Type::Array(b, _)) => {
            is_alike(a, b)
        }
        _ => false,
    }
}
