//! Random schedules as isl's text, each with a model that gives its dates by plain evaluation.

use tilery_poly::ast::Node;
use tilery_poly::{Affine, Condition, Dim, Id};

use crate::random::*;

pub type Instance = (Id, Point);

pub struct Statement {
    pub name: Id,
    pub rank: usize,
    pub pieces: Pieces,
}

/// The first expression where the condition is not negative, and the second elsewhere.
pub struct Value {
    condition: Affine<Dim>,
    cases: [Affine<Dim>; 2],
}

pub enum Plan {
    Leaf,
    /// For each member, a value for each statement; and the options.
    Band(Vec<Vec<Value>>, String, Box<Plan>),
    /// Instances go to the first child where the expression of their statement is not negative.
    Split(Vec<Affine<Dim>>, Box<[Plan; 2]>),
    Mark(Box<Plan>),
    /// Instances go on where an expression of the outer dates, this many, is not negative.
    Guard(usize, Affine<Dim>, Box<Plan>),
}

pub fn value_at<'a>(params: &'a [(Id, i64)], point: &'a [i64]) -> impl Fn(&Dim) -> i64 + 'a {
    move |dim| match dim {
        Dim::Param(id) => params.iter().find(|(own, _)| own == id).unwrap().1,
        Dim::In(position) | Dim::Out(position) => point[*position],
    }
}

pub fn count_calls(node: &Node) -> usize {
    match node {
        Node::For { body, .. } | Node::Mark(_, body) => count_calls(body),
        Node::If { then, otherwise, .. } => {
            count_calls(then) + otherwise.as_deref().map_or(0, count_calls)
        }
        Node::Block(nodes) => nodes.iter().map(count_calls).sum(),
        Node::Call { .. } => 1,
    }
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn dims(range: std::ops::Range<usize>) -> String {
    join(range.map(out), ", ")
}

impl Statement {
    pub fn random(rng: &mut Rng, name: &str, ranks: &[usize]) -> Self {
        let rank = rng.pick(ranks);
        Self { name: Id::new(name), rank, pieces: rng.pieces(&variables(0, rank)) }
    }

    pub fn tuple(&self) -> String {
        format!("{}[{}]", self.name, dims(0..self.rank))
    }

    pub fn formula(&self) -> String {
        let test = |condition: &Condition<Dim>| match condition {
            Condition::Zero(affine) => format!("{affine} = 0"),
            Condition::NonNegative(affine) => format!("{affine} >= 0"),
        };
        let piece = |piece: &Vec<_>| format!("({})", join(piece.iter().map(test), " and "));
        join(self.pieces.iter().map(piece), " or ")
    }

    /// Its points within `reach` of the origin.
    pub fn points(&self, params: &[(Id, i64)], reach: i64) -> Vec<Point> {
        let mut points = grid(self.rank, reach);
        points.retain(|point| contains(&self.pieces, &value_at(params, point)));
        points
    }
}

impl Value {
    pub fn plain(value: Affine<Dim>) -> Self {
        Self { condition: Affine::constant(0), cases: [value.clone(), value] }
    }

    pub fn random(rng: &mut Rng, rank: usize, may_branch: bool) -> Self {
        let vars = variables(0, rank);
        let mut case = || match rng.between(0, 7) {
            0 => rng.affine(&vars),
            1 => (rng.pick(&vars) + rng.pick(&vars)).floor_div(rng.between(1, 3)),
            2 => rng.pick(&vars).floor_div(2) * 2,
            3 => rng.pick(&vars).modulo(rng.between(2, 3)),
            4 => rng.pick(&vars) * rng.pick(&[2, 2, 4, 0]) + rng.between(0, 3),
            _ => rng.pick(&vars) * rng.pick(&[1, 1, 1, -1]) + rng.between(0, 1),
        };
        let cases = [case(), case()];
        let branches = may_branch && rng.one_in(8);
        Self { condition: if branches { rng.affine(&vars) } else { Affine::constant(0) }, cases }
    }

    pub fn at(&self, value_of: &impl Fn(&Dim) -> i64) -> i64 {
        let case = usize::from(self.condition.evaluate(value_of).unwrap() < 0);
        self.cases[case].evaluate(value_of).unwrap()
    }

    /// Says that the variable `name` has this value.
    pub fn defining(&self, name: &str) -> String {
        let Self { condition, cases: [first, second] } = self;
        format!(
            "(({condition} >= 0 and {name} = {first}) or ({condition} < 0 and {name} = {second}))"
        )
    }

    fn entries(&self, tuple: &str) -> String {
        let Self { condition, cases: [first, second] } = self;
        format!(
            "{tuple} -> [({first})] : {condition} >= 0; {tuple} -> [({second})] : {condition} < 0"
        )
    }
}

/// What a random plan may hold.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub statements: &'a [Statement],
    pub kinds: &'a [&'a str],
    /// Whether to use piecewise values, filters that cut statements, guards and isolation.
    pub is_rich: bool,
    pub leaf: fn(&[Statement]) -> Plan,
}

impl Recipe<'_> {
    /// A plan of at most `height` levels, below `dates` members.
    pub fn plan(&self, rng: &mut Rng, height: usize, dates: usize) -> Plan {
        let child = |rng: &mut Rng, dates| self.plan(rng, height - 1, dates);
        match rng.between(0, 9) {
            _ if height == 0 => (self.leaf)(self.statements),
            0..=2 => {
                let sides =
                    self.statements.iter().map(|statement| match self.is_rich && rng.one_in(3) {
                        true => rng.affine(&variables(0, statement.rank)),
                        false => Affine::constant(rng.between(-1, 0)),
                    });
                Plan::Split(sides.collect(), Box::new([child(rng, dates), child(rng, dates)]))
            }
            3 if self.is_rich && rng.one_in(2) => {
                Plan::Guard(dates, rng.affine(&variables(0, dates)), Box::new(child(rng, dates)))
            }
            3 => Plan::Mark(Box::new(child(rng, dates))),
            _ => {
                let count = rng.pick(&[1, 1, 2]);
                let members = (0..count).map(|_| self.values(rng)).collect();
                Plan::Band(
                    members,
                    self.options(rng, dates, count),
                    Box::new(child(rng, dates + count)),
                )
            }
        }
    }

    pub fn values(&self, rng: &mut Rng) -> Vec<Value> {
        self.statements.iter().map(|own| Value::random(rng, own.rank, self.is_rich)).collect()
    }

    fn options(&self, rng: &mut Rng, dates: usize, count: usize) -> String {
        let mut options: Vec<_> =
            (0..count).map(|at| format!("{}[{at}]", rng.pick(self.kinds))).collect();
        if self.is_rich && rng.one_in(4) {
            let vars = variables(0, dates + count);
            let connective = rng.pick(&[" and ", " or "]);
            let tests = join((0..2).map(|_| format!("{} >= 0", rng.affine(&vars))), connective);
            options.push(format!(
                "isolate[[{}] -> [{}]] : {tests}",
                dims(0..dates),
                dims(dates..dates + count)
            ));
            options.push(format!("[isolate[] -> {}[x]]", rng.pick(self.kinds)));
        }
        options.join("; ")
    }
}

impl Plan {
    /// The date of a point of the statement at position `of`, unless a guard stops it.
    pub fn date(&self, of: usize, params: &[(Id, i64)], point: &[i64]) -> Option<Vec<i64>> {
        let (mut node, mut date, mut outer) = (self, Vec::new(), Vec::new());
        let value_of = value_at(params, point);
        loop {
            node = match node {
                Self::Leaf => return Some(date),
                Self::Band(members, _, child) => {
                    let values = members.iter().map(|values| values[of].at(&value_of));
                    outer.extend(values.clone());
                    date.extend(values);
                    child
                }
                Self::Split(sides, children) => {
                    let is_second = sides[of].evaluate(&value_of).unwrap() < 0;
                    date.push(is_second.into());
                    &children[usize::from(is_second)]
                }
                Self::Mark(child) => child,
                Self::Guard(_, test, child) => {
                    (test.evaluate(&value_at(params, &outer)).unwrap() >= 0).then_some(child)?
                }
            };
        }
    }

    /// The instances with their dates, in order.
    pub fn run(&self, statements: &[Statement], params: &[(Id, i64)]) -> Vec<(Point, Instance)> {
        let mut dated = Vec::new();
        for (of, statement) in statements.iter().enumerate() {
            for point in statement.points(params, REACH) {
                let date = self.date(of, params, &point);
                dated.extend(date.map(|date| (date, (statement.name.clone(), point))));
            }
        }
        dated.sort();
        dated
    }

    /// A schedule tree in flow style, for values of `n` from `least` on.
    pub fn tree(&self, statements: &[Statement], least: i64) -> String {
        let domain = statements.iter().map(|own| format!("{} : {}", own.tuple(), own.formula()));
        let context = format!("context: \"[n] -> {{ [] : n >= {least} }}\"");
        let (domain, root) = (union(domain), self.node(statements));
        format!("{{ domain: {domain}, child: {{ {context}, child: {root} }} }}")
    }

    fn node(&self, statements: &[Statement]) -> String {
        let tuples = || statements.iter().map(Statement::tuple);
        let (entries, child) = match self {
            Self::Leaf => return "{ leaf }".into(),
            Self::Split(sides, children) => {
                let filters = [">=", "<"].iter().zip(&**children).map(|(relation, child)| {
                    let sets = tuples()
                        .zip(sides)
                        .map(|(own, side)| format!("{own} : {side} {relation} 0"));
                    format!("{{ filter: {}, child: {} }}", union(sets), child.node(statements))
                });
                return format!("{{ sequence: [ {} ] }}", join(filters, ", "));
            }
            Self::Band(members, options, child) => {
                let member = |values: &Vec<Value>| {
                    let entries = tuples().zip(values).map(|(tuple, value)| value.entries(&tuple));
                    format!("{{ {} }}", join(entries, "; "))
                };
                let members = join(members.iter().map(member), ", ");
                (format!("schedule: \"[n] -> [{members}]\", options: {}", union([options])), child)
            }
            Self::Mark(child) => ("mark: \"here\"".into(), child),
            Self::Guard(dates, test, child) => (
                format!("guard: {}", union([format!("[{}] : {test} >= 0", dims(0..*dates))])),
                child,
            ),
        };
        format!("{{ {entries}, child: {} }}", child.node(statements))
    }
}

fn union(entries: impl IntoIterator<Item = impl ToString>) -> String {
    format!("\"[n] -> {{ {} }}\"", join(entries, "; "))
}
