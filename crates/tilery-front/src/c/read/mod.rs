//! Turns a region's tree into a program.
//!
//! The reader follows the code once. Along the way it knows the set of iterations that reach each
//! place, and the value of each scalar that does not depend on the data. Accesses are numbered as
//! sites at first, and get their arrays and indices once all are known.

mod arithmetic;
mod bounds;
mod expression;
mod finish;
mod integer;
mod layout;
mod library;
mod loops;
mod peel;
mod pointers;
mod scalars;
mod statement;
mod sum;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cranelift_entity::EntityRef;
use indexmap::{IndexMap, IndexSet};
use tilery_poly::Set;
use tilery_program::{
    Access, ArrayId, DType, Expr, ExprId, Index, LoopId, Node, Origin, ParamId, Program, Statement,
};

use self::bounds::Maximum;
use self::integer::Exact;
pub(super) use self::library::is_library_function;
use self::scalars::State;
use self::sum::Sum;
use super::syntax::{Scop, Variable, VariableId};
use super::{Nest, Parsed, Refusal, Unit};

/// Sites stand in accesses as arrays with ids from this one on.
const FIRST_SITE: usize = 1 << 30;
/// The place of a refusal that is about the whole region.
const ANYWHERE: usize = usize::MAX;
/// The integer-set operations that a region may cost.
const BUDGET: u64 = 200_000_000;

impl From<tilery_poly::Error> for Refusal {
    fn from(_: tilery_poly::Error) -> Self {
        Self::new(ANYWHERE, "the bounds and conditions of this region are too complex")
            .advise("split it into several")
    }
}

/// The most that a value may depend on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Varies {
    Never,
    WithCounters,
    WithData,
}

#[derive(Clone)]
struct Number {
    expr: ExprId,
    dtype: DType,
    varies: Varies,
    exact: Option<Exact>,
}

/// A cell, or a pointer to a cell or a row.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site {
    variable: VariableId,
    subscripts: Vec<Sum>,
}

/// What holds at a place in the code.
#[derive(Clone, Default)]
struct Path {
    /// The iterations that may come here, as a position among the reader's domains.
    domain: usize,
    is_in_branch: bool,
    /// Whether the data decide if they do.
    is_doubtful: bool,
    /// A variable that is missing still has the value that it had before the region.
    states: BTreeMap<VariableId, State>,
    /// The sites that have been accessed on the way.
    touched: BTreeSet<usize>,
}

struct Use {
    site: usize,
    domain: usize,
    is_doubtful: bool,
}

struct Reader<'a> {
    unit: &'a Unit<'a>,
    scop: &'a Scop,
    nest: Nest,
    program: Program,
    /// The list that is being filled.
    nodes: Vec<Node>,
    path: Path,
    at: usize,
    domains: Vec<Set>,
    /// The program's assumptions.
    context: Set,
    /// Indices that must not be negative either, and of which the optimiser need not know.
    checks: IndexSet<Index>,
    /// Indices whose signs decide a branch, or the form of a subscript.
    borders: IndexSet<Index>,
    /// For each loop and bound index, a value from the middle of its range.
    middles: Vec<Index>,
    params: HashMap<ExprId, ParamId>,
    /// The parameters that are products, by their factors.
    products: IndexMap<Vec<Index>, Index>,
    /// The greatest value of an index in a domain.
    maxima: HashMap<(usize, Index), Option<Maximum>>,
    /// With the place of the first use.
    sites: IndexMap<Site, usize>,
    uses: Vec<Use>,
    written: BTreeSet<VariableId>,
    inputs: BTreeMap<VariableId, Number>,
    cells: BTreeMap<VariableId, ArrayId>,
    /// The scalars whose cells may be read before they are written.
    exposed: BTreeSet<VariableId>,
}

pub(super) fn read(unit: &Unit, scop: &Scop) -> Parsed<Nest> {
    let mut reader = Reader {
        unit,
        scop,
        nest: Nest { types: scop.typedefs.clone(), ..Nest::default() },
        program: Program::default(),
        nodes: Vec::new(),
        path: Path::default(),
        at: scop.ends[0],
        domains: vec![Set::params(&[])],
        context: Set::params(&[]),
        checks: IndexSet::new(),
        borders: IndexSet::new(),
        middles: Vec::new(),
        params: HashMap::new(),
        products: IndexMap::new(),
        maxima: HashMap::new(),
        sites: IndexMap::new(),
        uses: Vec::new(),
        written: BTreeSet::new(),
        inputs: BTreeMap::new(),
        cells: BTreeMap::new(),
        exposed: BTreeSet::new(),
    };
    let read = || reader.statements(&scop.body).and_then(|()| reader.finish());
    tilery_poly::with_budget(BUDGET, read).map_err(|refusal| match refusal.at {
        ANYWHERE => Refusal { at: scop.ends[0], ..refusal },
        _ => refusal,
    })
}

impl<'a> Reader<'a> {
    fn variable(&self, id: VariableId) -> &'a Variable {
        &self.unit.variables[id]
    }

    fn is_declared_inside(&self, id: VariableId) -> bool {
        self.variable(id).declared > self.scop.ends[0]
    }

    fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        self.program.exprs.add(expr, dtype)
    }

    fn operation(&mut self, expr: Expr, dtype: DType, operands: &[&Number]) -> Number {
        let varies = operands.iter().map(|it| it.varies).max().unwrap_or(Varies::Never);
        Number { expr: self.add(expr, dtype), dtype, varies, exact: None }
    }

    fn load(&mut self, array: ArrayId, dtype: DType) -> Number {
        let expr = self.add(Expr::Load(Access::identity(array, 0)), dtype);
        Number { expr, dtype, varies: Varies::WithData, exact: None }
    }

    fn assignment(&self, array: ArrayId, value: ExprId) -> Node {
        let origin = Origin { file: 0, line: self.unit.tokens.list[self.at].line as u32 };
        let target = Access::identity(array, 0);
        Node::Statement(Statement { extents: Vec::new(), target, value, reduction: None, origin })
    }

    fn store(&mut self, array: ArrayId, value: &Number) {
        self.nodes.push(self.assignment(array, value.expr));
    }

    fn new_counter(&mut self) -> LoopId {
        self.middles.push(0.into());
        LoopId::new(self.middles.len() - 1)
    }

    /// Notes an access, and gives the array that stands for its site.
    fn access(&mut self, site: Site, at: usize) -> ArrayId {
        let entry = self.sites.entry(site);
        let site = entry.index();
        entry.or_insert(at);
        self.touch(site);
        ArrayId::new(FIRST_SITE + site)
    }

    fn touch(&mut self, site: usize) {
        if self.path.touched.insert(site) {
            let Path { domain, is_doubtful, .. } = self.path;
            self.uses.push(Use { site, domain, is_doubtful });
        }
    }

    /// Reads code into a list of its own. Gives that, and the path at its end.
    fn apart<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<(T, Vec<Node>, Path)> {
        let (nodes, path) = (std::mem::take(&mut self.nodes), self.path.clone());
        let value = read(self)?;
        let inner = std::mem::replace(&mut self.nodes, nodes);
        Ok((value, inner, std::mem::replace(&mut self.path, path)))
    }
}
