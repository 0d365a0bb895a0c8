//! Tidies the guards on parameters, and spells sizes that are equal in one way.

use std::collections::BTreeMap;

use tilery_program::{Access, Condition, Expr, Index, Node, ParamId, Program, Term, Var};

use crate::python::facts::Facts;
use crate::python::lower::for_each_node;

/// An integer up to this large, which sets the distance between two reads of an array, is taken
/// for a stencil's radius and compiled in.
const MAX_RADIUS: u64 = 8;

pub(super) struct Assumptions {
    /// Parameters that equal an expression in others, which are not keys.
    solved: BTreeMap<ParamId, Index>,
    unsolved: Vec<Condition<Var>>,
}

impl Assumptions {
    pub fn new(program: &Program, facts: &Facts) -> Self {
        let mut all = Self { solved: BTreeMap::new(), unsolved: Vec::new() };
        let is_extent =
            |id: ParamId| matches!(program.exprs[program.params[id].value], Expr::Extent(..));
        let extents = program.params.keys().filter(|&id| is_extent(id));
        for condition in extents.map(|id| var(id).at_least(0)).chain(facts.guards.iter().cloned()) {
            all.add(condition, &is_extent);
        }
        for id in all.spacings(program) {
            if !is_extent(id) && facts.values[id].unsigned_abs() <= MAX_RADIUS {
                all.add(var(id).equals(facts.values[id]), &is_extent);
            }
        }
        all
    }

    /// Solves an equality for its last parameter, an extent only if there is no other.
    fn add(&mut self, condition: Condition<Var>, is_extent: &impl Fn(ParamId) -> bool) {
        let Condition::Zero(zero) = condition.substitute(&|v| self.value(v)) else {
            return self.unsolved.push(condition);
        };
        let solution = |(id, factor): (ParamId, i64)| {
            let value = var(id) - zero.clone() * factor;
            (factor.abs() == 1 && !value.mentions(&|v| *v == Var::Param(id))).then_some((id, value))
        };
        let best = params(&zero).filter_map(solution).max_by_key(|(id, _)| (!is_extent(*id), *id));
        let Some((id, value)) = best else { return self.unsolved.push(condition) };
        let with = |v: &Var| if *v == Var::Param(id) { value.clone() } else { Index::var(*v) };
        self.solved.values_mut().for_each(|known| *known = known.substitute(&with));
        self.solved.insert(id, value);
    }

    /// The spelling of a variable.
    pub fn value(&self, var: &Var) -> Index {
        let solved = if let Var::Param(id) = var { self.solved.get(id) } else { None };
        solved.cloned().unwrap_or_else(|| Index::var(*var))
    }

    /// The parameters by which two slices of one array, along one axis, are apart.
    fn spacings(&self, program: &Program) -> Vec<ParamId> {
        let (mut first, mut found) = (BTreeMap::new(), Vec::new());
        let mut note = |access: &Access| {
            for (axis, index) in access.indices.iter().enumerate() {
                if index.mentions(&|v| matches!(v, Var::Axis(_))) {
                    let index = index.substitute(&|v| self.value(v));
                    let earlier = first.entry((access.array, axis)).or_insert(index.clone());
                    found.extend(params(&(index - &*earlier)).map(|(id, _)| id));
                }
            }
        };
        for_each_node(&program.body, &mut |node| {
            if let Node::Statement(statement) = node {
                program.exprs.loads(statement.value).for_each(&mut note);
            }
        });
        found.sort();
        found.dedup();
        found
    }

    /// The equalities, then the strongest of each family of parallel inequalities.
    pub fn conditions(&self) -> Vec<Condition<Var>> {
        let mut conditions: Vec<_> =
            self.solved.iter().map(|(id, value)| var(*id).equals(value)).collect();
        let mut bounds = BTreeMap::new();
        for condition in self.unsolved.iter().map(|c| c.substitute(&|v| self.value(v))) {
            match condition {
                _ if condition.affine().as_constant().is_some() => {}
                Condition::NonNegative(index) => {
                    let constant = index.constant_term();
                    let least = bounds.entry(index - constant).or_insert(constant);
                    *least = constant.min(*least);
                }
                Condition::Zero(_) if conditions.contains(&condition) => {}
                Condition::Zero(_) => conditions.push(condition),
            }
        }
        conditions
            .extend(bounds.into_iter().map(|(index, constant)| (index + constant).at_least(0)));
        conditions
    }
}

fn var(id: ParamId) -> Index {
    Index::var(Var::Param(id))
}

/// The parameters of an index outside its quotients, with their coefficients.
fn params(index: &Index) -> impl Iterator<Item = (ParamId, i64)> {
    index.terms().iter().filter_map(|(term, factor)| match term {
        Term::Var(Var::Param(id)) => Some((*id, *factor)),
        _ => None,
    })
}
