//! Builds a schedule tree from the outside in.
//!
//! Each strongly connected component gets a band of its own. Neighbours that proximity links are
//! then fused, as long as no statement loses a parallel or a permutable loop by it.

use super::Constraints;
use super::graph::{Edge, Roles, Row, Vertex, components};
use super::rows::{Problem, band};
use crate::schedule::{Band, LoopKind, Member, Tree};
use crate::{Condition, Dim, Error, Result, Set, Term, Tuple};

#[derive(Clone, Default)]
struct Graph {
    tuples: Vec<Tuple>,
    vertices: Vec<Vertex>,
    edges: Vec<Edge>,
}

/// Statements that share a band.
struct Cluster {
    members: Vec<usize>,
    rows: Vec<Row>,
}

pub fn build(constraints: &Constraints) -> Result<Tree> {
    Graph::of(constraints)?.tree()
}

impl Graph {
    fn of(constraints: &Constraints) -> Result<Self> {
        let (mut graph, domain) =
            (Self::default(), constraints.domain.intersect_params(&constraints.context)?);
        for set in domain.iter() {
            graph.tuples.push(set.tuple().ok_or(Error::UnnamedStatement)?.clone());
            graph.vertices.push(vertex(set)?);
        }
        let none = Roles::default();
        for (relation, roles) in [
            (&constraints.validity, Roles { validity: true, ..none }),
            (&constraints.proximity, Roles { proximity: true, ..none }),
            (&constraints.coincidence, Roles { coincidence: true, ..none }),
        ] {
            let relation = relation.intersect_domain(&domain)?.intersect_range(&domain)?;
            for map in relation.subtract(&domain.identity()?)?.iter() {
                let position = |tuple| graph.tuples.iter().position(|it| it == tuple);
                let Some((source, sink)) = position(map.input()).zip(position(map.output())) else {
                    continue;
                };
                let (wrapped, source_rank) = (map.wrap(), map.input().rank());
                for piece in wrapped.coalesce()?.pieces()? {
                    let pairs = Set::new(Tuple::anonymous(wrapped.rank()), &piece);
                    graph.edges.push(Edge { source, sink, source_rank, pairs, roles });
                }
            }
        }
        Ok(graph)
    }

    fn part(&self, members: &[usize]) -> Self {
        Self {
            tuples: members.iter().map(|&at| self.tuples[at].clone()).collect(),
            vertices: members.iter().map(|&at| self.vertices[at].clone()).collect(),
            edges: self.edges.iter().filter_map(|edge| edge.among(members)).collect(),
        }
    }

    fn cluster(&self, members: Vec<usize>) -> Result<Cluster> {
        let part = self.part(&members);
        Ok(Cluster { rows: band(&part.vertices, &part.edges)?, members })
    }

    fn tree(&self) -> Result<Tree> {
        let mut clusters: Vec<Cluster> = Vec::new();
        for members in components(self.vertices.len(), &self.edges) {
            let mut next = self.cluster(members)?;
            if let Some(fused) =
                clusters.last().map(|last| self.fused(last, &next)).transpose()?.flatten()
            {
                clusters.pop();
                next = fused;
            }
            clusters.push(next);
        }
        let mut children = Vec::new();
        for Cluster { members, rows } in clusters {
            let part = self.part(&members);
            children.push((part.tuples.clone(), part.under(rows)?));
        }
        Ok(match children.len() {
            0 | 1 => children.pop().map_or(Tree::Leaf, |(_, only)| only),
            _ => Tree::sequence(children),
        })
    }

    fn fused(&self, first: &Cluster, second: &Cluster) -> Result<Option<Cluster>> {
        let links = |edge: &Edge| {
            let ends_in =
                |it: &Cluster| it.members.contains(&edge.source) || it.members.contains(&edge.sink);
            edge.roles.proximity && ends_in(first) && ends_in(second)
        };
        if !self.edges.iter().any(links) {
            return Ok(None);
        }
        let both = self.cluster([&first.members[..], &second.members].concat())?;
        let apart = [self.merits(first)?, self.merits(second)?].concat();
        let is_no_loss = apart.iter().zip(self.merits(&both)?).all(|(old, new)| *old <= new);
        Ok((is_no_loss && !both.rows.is_empty()).then_some(both))
    }

    /// For each member, how many of its dimensions the parallel rows fix, and then all the rows.
    fn merits(&self, cluster: &Cluster) -> Result<Vec<usize>> {
        let mut merits = Vec::new();
        for (position, &member) in cluster.members.iter().enumerate() {
            let mut vertex = self.vertices[member].clone();
            for coincident in [true, false] {
                let rows = cluster.rows.iter().filter(|row| row.coincident == coincident);
                rows.for_each(|row| vertex.fix(&row.values[position]));
                merits.push(vertex.rank - vertex.freedom()?.len());
            }
        }
        Ok(merits)
    }

    /// The band of these rows, and what orders the instances that they leave together.
    fn under(mut self, mut rows: Vec<Row>) -> Result<Tree> {
        let permutable = !rows.is_empty();
        if !permutable {
            if !self.edges.iter().any(|edge| edge.roles.validity) {
                return Ok(Tree::Leaf);
            }
            let values = Problem::new(&self.vertices, &self.edges)?.carrying_row()?;
            let reason = "no affine schedule was found for the validity constraints";
            rows.push(Row {
                values: values.ok_or(Error::Unsuitable(reason.into()))?,
                coincident: false,
            });
        }
        let mut members = Vec::new();
        for Row { values, coincident } in rows {
            self.vertices.iter_mut().zip(&values).for_each(|(vertex, value)| vertex.fix(value));
            let tied =
                self.edges.iter().map(|edge| edge.restricted(edge.distance(&values).equals(0)));
            self.edges = tied.filter_map(Result::transpose).collect::<Result<_>>()?;
            let member = Member::new(self.tuples.iter().cloned().zip(values), LoopKind::Default);
            members.push(Member { coincident, ..member });
        }
        Ok(Tree::Band(Band { permutable, ..Band::new(members) }, Box::new(self.tree()?)))
    }
}

fn vertex(domain: &Set) -> Result<Vertex> {
    let mut vertex = Vertex { rank: domain.rank(), fixed: Vec::new() };
    for condition in domain.affine_hull()?.pieces()?.concat() {
        let Condition::Zero(value) = condition else { continue };
        let in_floor = |(term, _): &(Term<Dim>, i64)| matches!(term, Term::Floor(inner, _) if inner.mentions(&|dim| matches!(dim, Dim::Out(_))));
        if !value.terms().iter().any(in_floor) {
            vertex.fix(&value);
        }
    }
    Ok(vertex)
}
