//! Completes the program: the scalars that go in and out, and the arrays in place of the sites.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cranelift_entity::EntityRef;
use tilery_program::{
    Access, Array, ArrayId, BinaryOp, Comparison, DType, Expr, ExprId, Exprs, Index, Layout, Loop,
    Node, Origin, Program, Scalar, Statement, Storage, Var, for_each_node,
};

use super::{FIRST_SITE, Nest, Parsed, Reader, Refusal};
use crate::c::syntax::VariableId;

impl Reader<'_> {
    pub(super) fn finish(mut self) -> Parsed<Nest> {
        self.check_escapes()?;
        let layouts = self.lay_out()?;
        self.at = self.scop.ends[1];
        let live: BTreeSet<_> = self
            .cells
            .keys()
            .copied()
            .filter(|&id| self.is_live(id) && !(self.is_pointer(id) && self.is_declared_inside(id)))
            .collect();
        let mut body = std::mem::take(&mut self.nodes);
        let results = live.iter().map(|&id| self.result(id)).collect::<Parsed<Vec<_>>>()?;
        self.separate_counters(&mut body, &results);
        for id in self
            .exposed
            .clone()
            .into_iter()
            .filter(|&id| !self.is_declared_inside(id))
            .collect::<Vec<_>>()
        {
            self.initialise(id)?;
        }
        self.describe_scalars(&live);
        let body = [std::mem::take(&mut self.nodes), body, results].concat();
        let measure = self.measure(&layouts.measures);
        let program = Program { body, ..self.program };
        let [program, measure] = [program, measure].map(|it| resolved(it, &layouts.accesses));
        Ok(Nest { program, measure, ..self.nest })
    }

    fn check_escapes(&self) -> Parsed {
        let escapes =
            |&&id: &&VariableId| self.variable(id).ty.element().is_some() && self.is_used_later(id);
        self.scop.declared.iter().find(escapes).map_or(Ok(()), |&id| {
            let message = format!("`{}` is used after the region", self.variable(id).name);
            Err(Refusal::new(self.variable(id).declared, message)
                .advise("declare it before `#pragma scop`"))
        })
    }

    fn result(&mut self, id: VariableId) -> Parsed<Node> {
        let name = &self.variable(id).name;
        let value = if self.is_pointer(id) {
            self.nest.pointers.insert(name.clone());
            self.exposed.insert(id);
            self.load(self.cells[&id], DType::I32)
        } else {
            self.read_scalar(id, self.at)?
        };
        let result = self.temporary(name, value.dtype);
        self.program.arrays[result].storage = Storage::Result;
        self.nest.declared.extend(self.is_declared_inside(id).then(|| name.clone()));
        Ok(self.assignment(result, value.expr))
    }

    /// Gives a cell the value that its variable has before the region.
    fn initialise(&mut self, id: VariableId) -> Parsed {
        let value = if self.is_pointer(id) {
            let origin = self.nest.origins.insert_full(self.variable(id).name.clone()).0;
            self.constant(Scalar::wrapped(DType::I32, origin as i128))
        } else {
            self.input(id, self.at)?
        };
        self.store(self.cells[&id], &value);
        Ok(())
    }

    fn describe_scalars(&mut self, live: &BTreeSet<VariableId>) {
        let all: BTreeSet<_> = self.cells.keys().chain(self.inputs.keys()).copied().collect();
        for id in all.into_iter().filter(|&id| !self.is_declared_inside(id)).collect::<Vec<_>>() {
            let name = &self.variable(id).name;
            self.nest
                .types
                .extend(self.scalar_type(id, self.at).ok().map(|dtype| (name.clone(), dtype)));
            self.nest.shared.extend(self.is_shared(id).then(|| (name.clone(), live.contains(&id))));
        }
    }

    fn loaded(&self, nodes: &[Node]) -> BTreeSet<ArrayId> {
        let mut loaded = BTreeSet::new();
        for_each_node(nodes, &mut |node| {
            let loads = node.values().iter().flat_map(|&it| self.program.exprs.loads(it));
            loaded.extend(loads.map(|access| access.array));
        });
        loaded
    }

    /// Takes the assignments to scalars that the body never reads out of it, since they would tie
    /// its iterations together. Those that results need are repeated after it, in loops of their own.
    fn separate_counters(&mut self, body: &mut Vec<Node>, results: &[Node]) {
        let (read, wanted) = (self.loaded(body), self.loaded(results));
        let (mut dropped, mut later) = (BTreeSet::new(), Vec::new());
        for cell in self.cells.values().copied().filter(|it| !read.contains(it)).collect::<Vec<_>>()
        {
            let mut own = if wanted.contains(&cell) { body.clone() } else { Vec::new() };
            retain(&mut own, &|array| array == cell);
            if self.loaded(&own).is_empty() {
                self.skip_to_last(&mut own);
                later.extend(own);
                dropped.insert(cell);
            }
        }
        retain(body, &|array| !dropped.contains(&array));
        body.extend(later);
    }

    /// In nodes that only assign to one scalar, a loop whose iterations all take the same way needs
    /// only its last.
    fn skip_to_last(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            node.lists_mut().into_iter().for_each(|list| self.skip_to_last(list));
            let Node::Loop(Loop { id, count: Some(count), body, .. }) = node else { continue };
            if !self.steers(Var::Loop(*id), body) {
                let [value, zero] = [count.clone() - 1, 0.into()].map(|it| self.index_expr(&it));
                let condition =
                    self.add(Expr::Compare(Comparison::GreaterEqual, [value, zero]), DType::Bool);
                let then = [vec![Node::Bind { id: *id, value }], std::mem::take(body)].concat();
                *node = Node::If { condition, then, otherwise: Vec::new() };
            }
        }
    }

    fn steers(&self, counter: Var, nodes: &[Node]) -> bool {
        let (exprs, mut steers) = (&self.program.exprs, false);
        let moves = |index: &Index| index.mentions(&|var| *var == counter);
        for_each_node(nodes, &mut |node| match node {
            Node::Statement(_) => {}
            Node::Loop(inner) => steers |= inner.count.iter().any(moves),
            _ => {
                let mut parts = node.values().iter().flat_map(|&it| exprs.reachable(it));
                steers |= parts.any(|it| matches!(&exprs[it], Expr::Index(index) if moves(index)));
            }
        });
        steers
    }

    fn measure(&mut self, measures: &[Index]) -> Program {
        let assumed = self.program.assumptions.iter().map(|it| it.affine().clone());
        let slacks: Vec<_> = assumed.chain(self.checks.iter().cloned()).collect();
        let (mut holds, zero) = (self.constant(true.into()).expr, self.index_expr(&0.into()));
        for slack in slacks {
            let slack = self.index_expr(&slack);
            let passes =
                self.add(Expr::Compare(Comparison::GreaterEqual, [slack, zero]), DType::Bool);
            holds = self.add(Expr::Binary(BinaryOp::And, [holds, passes]), DType::Bool);
        }
        let mut values = vec![self.add(Expr::Cast(holds), DType::I64)];
        values.extend(measures.iter().map(|it| self.index_expr(it)));
        let Program { inputs, params, exprs, .. } = self.program.clone();
        let mut measure = Program { inputs, params, exprs, ..Program::default() };
        let array = measure.arrays.push(Array {
            name: "measures".into(),
            dtype: DType::I64,
            shape: vec![(values.len() as i64).into()],
            layout: Layout::row_major(1),
            storage: Storage::Result,
        });
        measure.body.extend((0..).zip(values).map(|(position, value)| {
            let (target, origin) =
                (Access { array, indices: vec![position.into()] }, Origin::default());
            Node::Statement(Statement {
                extents: Vec::new(),
                target,
                value,
                reduction: None,
                origin,
            })
        }));
        measure
    }
}

/// Keeps the statements whose targets pass, and the loops and branches around those.
fn retain(nodes: &mut Vec<Node>, is_kept: &impl Fn(ArrayId) -> bool) {
    nodes.retain_mut(|node| match node {
        Node::Statement(statement) => is_kept(statement.target.array),
        Node::Bind { .. } => true,
        _ => {
            for list in node.lists_mut() {
                retain(list, is_kept);
                while list.pop_if(|last| matches!(last, Node::Bind { .. })).is_some() {}
            }
            node.lists().iter().any(|list| !list.is_empty())
        }
    });
}

/// Copies expressions to a new table, with accesses in place of sites.
struct Resolver<'a> {
    old: Exprs,
    new: Exprs,
    copies: HashMap<ExprId, ExprId>,
    accesses: &'a BTreeMap<usize, Access>,
}

fn resolved(mut program: Program, accesses: &BTreeMap<usize, Access>) -> Program {
    let old = std::mem::take(&mut program.exprs);
    let mut resolver = Resolver { old, new: Exprs::default(), copies: HashMap::new(), accesses };
    program.params.values_mut().for_each(|param| resolver.value(&mut param.value));
    resolver.nodes(&mut program.body);
    Program { exprs: resolver.new, ..program }
}

impl Resolver<'_> {
    fn access(&self, access: &mut Access) {
        if let Some(site) = access.array.index().checked_sub(FIRST_SITE) {
            *access = self.accesses[&site].clone();
        }
    }

    fn value(&mut self, root: &mut ExprId) {
        for id in self.old.reachable(*root) {
            let mut expr = self.old[id].clone();
            expr.operands_mut().iter_mut().for_each(|operand| *operand = self.copies[operand]);
            if let Expr::Load(access) = &mut expr {
                self.access(access);
            }
            self.copies.insert(id, self.new.add(expr, self.old.dtype(id)));
        }
        *root = self.copies[root];
    }

    fn nodes(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            if let Node::Statement(statement) = node {
                self.access(&mut statement.target);
            }
            node.values_mut().iter_mut().for_each(|value| self.value(value));
            node.lists_mut().into_iter().for_each(|list| self.nodes(list));
        }
    }
}
