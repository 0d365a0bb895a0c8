//! The integer programs whose solutions are rows.

use std::collections::BTreeSet;

use super::cone::{Cone, Vector, dot};
use super::graph::{Edge, Row, Vertex};
use crate::budget::metered;
use crate::{Affine, Condition, Dim, Id, Polyhedron, Result, Term, least_solution};

/// Larger coefficients would only merge loops of constant length into one.
const MAX_COEFFICIENT: i64 = 4;
/// How many programs the search for one row may solve, for each statement.
const TRIES_PER_VERTEX: usize = 8;

/// The unknowns of a row, which the program minimises in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unknown {
    /// Whether the row fails to carry some pair of an edge, summed and for each edge.
    Uncarried,
    Misses(usize),
    /// How fast the distances grow with the parameters.
    Growth,
    Distance,
    /// The sum of the magnitudes of the next two kinds.
    Weight,
    Param(usize, usize),
    /// Inner dimensions come first, so that among equals the row takes an outer one.
    Coefficient(usize, std::cmp::Reverse<usize>),
    Constant(usize),
}

type Form = Affine<Unknown>;

fn coefficient(vertex: usize, k: usize) -> Form {
    Form::var(Unknown::Coefficient(vertex, std::cmp::Reverse(k)))
}

/// The distance of a row along one generator of an edge, and that generator's weight: zero for a
/// ray, and the common denominator for a vertex.
type Generator = (Form, i64);

pub(super) struct Problem<'a> {
    vertices: Vec<Vertex>,
    edges: &'a [Edge],
    params: Vec<Id>,
    generators: Vec<BTreeSet<Generator>>,
}

/// The widest band that the search finds, its parallel rows first. It is empty if there is no row.
pub fn band(vertices: &[Vertex], edges: &[Edge]) -> Result<Vec<Row>> {
    metered(|| {
        let mut problem = Problem::new(vertices, edges)?;
        let mut rows = Vec::new();
        let has_coincidence = edges.iter().any(|edge| edge.roles.coincidence);
        for coincident in [true, false].into_iter().take(1 + usize::from(has_coincidence)) {
            let conditions = problem.conditions(coincident);
            while let Some(values) = problem.independent_row(&conditions)? {
                problem.vertices.iter_mut().zip(&values).for_each(|(it, value)| it.fix(value));
                rows.push(Row { values, coincident });
            }
        }
        Ok(rows)
    })
}

impl Vertex {
    pub(super) fn fix(&mut self, value: &Affine<Dim>) {
        self.fixed.push(self.coefficients(value));
    }

    fn coefficients(&self, value: &Affine<Dim>) -> Vector {
        (0..self.rank).map(|k| value.coefficient(&Dim::Out(k))).collect()
    }

    /// A basis of the directions that no fixed function tells apart.
    pub(super) fn freedom(&self) -> Result<Vec<Vector>> {
        let mut cone = Cone::whole(self.rank);
        self.fixed.iter().try_for_each(|row| cone.equate(row))?;
        Ok(cone.lines)
    }
}

impl<'a> Problem<'a> {
    pub fn new(vertices: &[Vertex], edges: &'a [Edge]) -> Result<Self> {
        let params: BTreeSet<_> = edges.iter().flat_map(|edge| edge.pairs.param_ids()).collect();
        let (vertices, params) = (vertices.to_vec(), params.into_iter().collect());
        let mut problem = Self { vertices, edges, params, generators: Vec::new() };
        for edge in edges {
            let mut generators = BTreeSet::new();
            for polyhedron in edge.pairs.polyhedra()? {
                generators.extend(problem.generators_of(edge, &polyhedron)?);
            }
            problem.generators.push(generators);
        }
        Ok(problem)
    }

    /// The cone's dimensions are the weight, the parameters, and then the polyhedron's.
    fn generators_of(&self, edge: &Edge, polyhedron: &Polyhedron) -> Result<Vec<Generator>> {
        let first = 1 + self.params.len();
        let size = first + edge.pairs.rank() + polyhedron.hidden;
        let normal = |affine: &Affine<Dim>| {
            let mut normal = vec![0; size];
            normal[0] = affine.constant_term();
            for (term, factor) in affine.terms() {
                let at = match term {
                    Term::Var(Dim::Out(k)) => first + k,
                    Term::Var(Dim::Param(id)) => 1 + self.params.partition_point(|it| it < id),
                    _ => unreachable!("a polyhedron has no floors or inputs"),
                };
                normal[at] = *factor;
            }
            normal
        };
        let (mut cone, mut conditions) = (Cone::whole(size), polyhedron.conditions.clone());
        conditions.push(Affine::constant(1).at_least(0));
        conditions.sort();
        for condition in &conditions {
            match condition {
                Condition::Zero(affine) => cone.equate(&normal(affine))?,
                Condition::NonNegative(affine) => cone.bound(&normal(affine))?,
            }
        }
        let value = |vertex: usize, generator: &[i64], start: usize| {
            let params =
                (1..first).map(|p| Form::var(Unknown::Param(vertex, p - 1)) * generator[p]);
            let own = (0..self.vertices[vertex].rank)
                .map(|k| coefficient(vertex, k) * generator[start + k]);
            sum(params.chain(own)) + Form::var(Unknown::Constant(vertex)) * generator[0]
        };
        let distance = |it: Vector| {
            let sink = value(edge.sink, &it, first + edge.source_rank);
            (sink - value(edge.source, &it, first), it[0])
        };
        Ok(cone.generators().map(distance).collect())
    }

    fn conditions(&self, coincident: bool) -> Vec<Condition<Unknown>> {
        let mut conditions = BTreeSet::new();
        for (edge, generators) in self.edges.iter().zip(&self.generators) {
            for (distance, weight) in generators {
                if coincident && edge.roles.coincidence {
                    conditions.insert(distance.equals(0));
                    continue;
                }
                let limit = match weight {
                    0 => Form::var(Unknown::Growth),
                    _ => Form::var(Unknown::Distance) * *weight,
                };
                if edge.roles.proximity {
                    conditions.insert(distance.at_most(&limit));
                }
                if edge.roles.validity {
                    conditions.insert(distance.at_least(0));
                } else if edge.roles.proximity {
                    conditions.insert(distance.at_least(-limit));
                }
            }
        }
        conditions.into_iter().collect()
    }

    /// A row that tells more instances apart in the statements that have the most dimensions left.
    fn independent_row(&self, given: &[Condition<Unknown>]) -> Result<Option<Vec<Affine<Dim>>>> {
        let freedoms: Vec<_> = self.vertices.iter().map(Vertex::freedom).collect::<Result<_>>()?;
        let most = freedoms.iter().map(Vec::len).max().unwrap_or(0);
        if most == 0 {
            return Ok(None);
        }
        let needy: Vec<_> =
            freedoms.into_iter().enumerate().filter(|it| it.1.len() == most).collect();
        // Most rows need no sign, parameter or choice, and that program is far smaller.
        let advances = needy.iter().map(|(vertex, basis)| {
            sum(basis.iter().map(|direction| along(*vertex, direction))).at_least(1)
        });
        let usual =
            self.solve(&given.iter().cloned().chain(advances).collect::<Vec<_>>(), false)?;
        if usual.is_some() {
            return Ok(usual);
        }
        self.search(given.to_vec(), &needy, &mut (TRIES_PER_VERTEX * (needy.len() + 1)))
    }

    /// Branches on how the first statement that is given nothing new could be.
    fn search(
        &self,
        mut conditions: Vec<Condition<Unknown>>,
        needy: &[(usize, Vec<Vector>)],
        tries: &mut usize,
    ) -> Result<Option<Vec<Affine<Dim>>>> {
        let Some(left) = tries.checked_sub(1) else { return Ok(None) };
        *tries = left;
        let Some(values) = self.solve(&conditions, true)? else { return Ok(None) };
        let is_idle = |(vertex, basis): &&(usize, Vec<Vector>)| {
            let own = self.vertices[*vertex].coefficients(&values[*vertex]);
            basis.iter().all(|direction| dot(&own, direction) == Ok(0))
        };
        let Some((vertex, basis)) = needy.iter().find(is_idle) else { return Ok(Some(values)) };
        for step in basis.iter().map(|direction| along(*vertex, direction)) {
            for choice in [step.at_least(1), step.at_most(-1)] {
                let narrower = conditions.iter().cloned().chain([choice]).collect();
                if let Some(values) = self.search(narrower, needy, tries)? {
                    return Ok(Some(values));
                }
            }
            conditions.push(step.equals(0));
        }
        Ok(None)
    }

    /// Feautrier's row: it puts the sinks of as many validity edges as it can after their sources.
    pub fn carrying_row(&self) -> Result<Option<Vec<Affine<Dim>>>> {
        let (mut conditions, mut misses) = (Vec::new(), Vec::new());
        for (at, _) in self.edges.iter().enumerate().filter(|(_, edge)| edge.roles.validity) {
            let carried = Form::constant(1) - Form::var(Unknown::Misses(at));
            let generators = self.generators[at].iter();
            conditions
                .extend(generators.map(|(it, weight)| it.at_least(carried.clone() * *weight)));
            conditions.push(carried.at_least(0));
            misses.push(Form::var(Unknown::Misses(at)));
        }
        let uncarried = Form::var(Unknown::Uncarried);
        conditions.extend([uncarried.below(misses.len() as i64), uncarried.equals(sum(misses))]);
        self.solve(&conditions, true)
    }

    /// Unless it `is_general`, coefficients are not negative and parameters have none.
    fn solve(
        &self,
        conditions: &[Condition<Unknown>],
        is_general: bool,
    ) -> Result<Option<Vec<Affine<Dim>>>> {
        let terms = conditions.iter().flat_map(|it| it.affine().terms());
        let mentioned =
            terms.filter_map(|(term, _)| if let Term::Var(it) = term { Some(*it) } else { None });
        let unknowns: BTreeSet<_> = mentioned.chain([Unknown::Weight]).collect();
        // A signed unknown is the difference of two columns, the negative part first.
        let (mut columns, mut weights, mut count) = (Vec::new(), Vec::new(), 0);
        for unknown in unknowns {
            let is_weighed = matches!(unknown, Unknown::Param(..) | Unknown::Coefficient(..));
            let signs: &[i64] = match unknown {
                _ if is_weighed && is_general => &[-1, 1],
                Unknown::Param(..) => &[],
                _ => &[1],
            };
            let own = (count..count + signs.len()).map(Affine::var);
            weights.extend(own.clone().filter(|_| is_weighed));
            columns.push((unknown, sum(own.zip(signs).map(|(column, &sign)| column * sign))));
            count += signs.len();
        }
        let column = |unknown: &Unknown| match columns.binary_search_by_key(unknown, |it| it.0) {
            Ok(at) => columns[at].1.clone(),
            Err(_) => Affine::constant(0),
        };
        let mut program: BTreeSet<_> = conditions.iter().map(|it| it.substitute(&column)).collect();
        program.extend(weights.iter().map(|it| it.at_most(MAX_COEFFICIENT)));
        program.insert(column(&Unknown::Weight).at_least(sum(weights)));
        let Some(solution) = least_solution(count, &Vec::from_iter(program))? else {
            return Ok(None);
        };
        let known = |form: Form| {
            form.substitute(&column)
                .evaluate(&|&at| solution[at])
                .expect("a difference of two naturals")
        };
        let value = |(vertex, own): (usize, &Vertex)| {
            let dims = (0..own.rank).map(|k| (Dim::Out(k), coefficient(vertex, k)));
            let params = self.params.iter().enumerate();
            let params = params
                .map(|(p, id)| (Dim::Param(id.clone()), Form::var(Unknown::Param(vertex, p))));
            let terms = dims.chain(params).map(|(dim, factor)| Affine::var(dim) * known(factor));
            sum(terms) + known(Form::var(Unknown::Constant(vertex)))
        };
        Ok(Some(self.vertices.iter().enumerate().map(value).collect()))
    }
}

/// By how much a statement's row grows in a direction.
fn along(vertex: usize, direction: &[i64]) -> Form {
    sum(direction.iter().enumerate().map(|(k, &step)| coefficient(vertex, k) * step))
}

fn sum<V: Clone + Ord>(terms: impl IntoIterator<Item = Affine<V>>) -> Affine<V> {
    terms.into_iter().fold(Affine::constant(0), |sum, term| sum + term)
}
