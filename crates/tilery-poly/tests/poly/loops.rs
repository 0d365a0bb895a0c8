use tilery_poly::ast::{Node, generate};
use tilery_poly::schedule::{Band, LoopKind, Member, Schedule, Tree};
use tilery_poly::{Affine, Dim, Error, Id, Set, Tuple};

use crate::random::*;

pub type Instance = (Id, Point);

pub fn value_at<'a>(params: &'a [(Id, i64)], point: &'a [i64]) -> impl Fn(&Dim) -> i64 + 'a {
    move |dim| match dim {
        Dim::Param(id) => params.iter().find(|(own, _)| own == id).unwrap().1,
        Dim::In(position) | Dim::Out(position) => point[*position],
    }
}

/// The values and positions on the way from the root to the leaf of an instance.
pub fn date(tree: &Tree, statement: &Id, value_of: &impl Fn(&Dim) -> i64) -> Vec<i64> {
    let (own, child) = match tree {
        Tree::Band(band, child) => {
            let values = band.members.iter().flat_map(|member| &member.values);
            let own = values.filter(|(id, _)| id == statement);
            (own.map(|(_, value)| value.evaluate(value_of).unwrap()).collect(), &**child)
        }
        Tree::Sequence(children) => {
            let at = children.iter().position(|(filter, _)| filter.contains(statement)).unwrap();
            (vec![at as i64], &children[at].1)
        }
        Tree::Mark(_, child) => (Vec::new(), &**child),
        Tree::Leaf => return Vec::new(),
    };
    [own, date(child, statement, value_of)].concat()
}

/// The instances within `reach` of the origin, in the order of the schedule.
pub fn instances_in_order(schedule: &Schedule, params: &[(Id, i64)], reach: i64) -> Vec<Instance> {
    let mut instances = Vec::new();
    for set in &schedule.domain {
        let (name, pieces) = (set.tuple().unwrap().name().unwrap(), set.pieces().unwrap());
        let inside =
            grid(set.rank(), reach).into_iter().filter(|p| contains(&pieces, &value_at(params, p)));
        instances.extend(inside.map(|point| (name.clone(), point)));
    }
    instances
        .sort_by_cached_key(|(name, point)| date(&schedule.root, name, &value_at(params, point)));
    instances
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

pub fn random_tree(rng: &mut Rng, tuples: &[Tuple], kinds: &[LoopKind], depth: usize) -> Tree {
    let name = |tuple: &Tuple| tuple.name().unwrap().clone();
    match rng.between(0, 5) {
        _ if depth == 0 => Tree::Leaf,
        0 | 1 if tuples.len() > 1 => {
            let (first, second) = tuples.split_at(rng.between(1, tuples.len() as i64 - 1) as usize);
            let child = |own: &[Tuple]| {
                (own.iter().map(name).collect(), random_tree(rng, own, kinds, depth - 1))
            };
            Tree::Sequence([second, first].map(child).into())
        }
        2 => Tree::Mark(Id::new("mark"), Box::new(random_tree(rng, tuples, kinds, depth - 1))),
        _ => {
            let values =
                tuples.iter().map(|tuple| (name(tuple), random_value(rng, tuple.rank()))).collect();
            let members = vec![Member { values, kind: rng.pick(kinds) }];
            Tree::Band(Band { members }, Box::new(random_tree(rng, tuples, kinds, depth - 1)))
        }
    }
}

fn random_value(rng: &mut Rng, rank: usize) -> Affine<Dim> {
    let vars = variables(0, rank);
    match rng.between(0, 3) {
        0 => rng.affine(&vars),
        1 => (rng.pick(&vars) + rng.pick(&vars)).floor_div(rng.between(1, 3)),
        _ => rng.pick(&vars) * rng.pick(&[1, 1, 1, -1, 2]) + rng.between(0, 1),
    }
}

fn random_schedule(rng: &mut Rng, kinds: &[LoopKind], depth: usize) -> Schedule {
    let names = &["A", "B", "C"][..rng.between(1, 3) as usize];
    let tuples: Vec<_> =
        names.iter().map(|name| Tuple::named(Id::new(name), rng.pick(&[0, 1, 2, 2]))).collect();
    let domain = tuples
        .iter()
        .map(|tuple| union_of(tuple, &rng.pieces(&variables(0, tuple.rank()))))
        .collect();
    let context = Set::params(&[param("n").at_least(rng.between(-REACH - 1, 0))]);
    Schedule { domain, context, root: random_tree(rng, &tuples, kinds, depth) }
}

fn check(schedule: &Schedule) -> Node {
    let code = generate(schedule).unwrap();
    for n in -REACH - 1..=REACH + 1 {
        let params = [(Id::new("n"), n)];
        if contains(&schedule.context.pieces().unwrap(), &value_at(&params, &[])) {
            let expected = instances_in_order(schedule, &params, REACH);
            assert_eq!(code.trace(&params), Ok(expected), "n = {n} in\n{code}");
        }
    }
    code
}

#[test]
fn atomic_loops_run_each_instance_in_order_from_one_call() {
    for_seeds(300, |rng| {
        let schedule = random_schedule(rng, &[LoopKind::Atomic], 3);
        assert!(count_calls(&check(&schedule)) <= schedule.domain.len());
    });
}

#[test]
fn separated_and_unrolled_loops_run_each_instance_in_order() {
    for_seeds(150, |rng| {
        check(&random_schedule(rng, &[LoopKind::Atomic, LoopKind::Separate, LoopKind::Unroll], 2));
    });
}

/// Statements `A`, `B` and so on, with these constraints on their one dimension, in one loop.
fn fused(kind: LoopKind, domains: &[&[tilery_poly::Condition<Dim>]]) -> Schedule {
    let names = ["A", "B", "C"].map(Id::new);
    let domain =
        names.iter().zip(domains).map(|(name, own)| Set::new(Tuple::named(name.clone(), 1), own));
    let values = names.iter().map(|name| (name.clone(), out(0))).collect();
    let root = Tree::Band(Band { members: vec![Member { values, kind }] }, Box::new(Tree::Leaf));
    Schedule { domain: domain.collect(), context: Set::params(&[param("n").at_least(2)]), root }
}

fn assert_code(schedule: &Schedule, lines: &[&str]) {
    assert_eq!(generate(schedule).unwrap().to_string().lines().collect::<Vec<_>>(), lines);
}

#[test]
fn the_kind_of_a_loop_decides_between_guards_and_copies() {
    let (i, n) = (out(0), param("n"));
    let domains: [&[_]; 2] = [&[i.at_least(0), i.below(&n)], &[i.at_least(1), i.at_most(&n)]];
    assert_code(
        &fused(LoopKind::Atomic, &domains),
        &[
            "for (int c0 = 0; c0 <= n; c0 += 1) {",
            "  if (c0 < n)",
            "    A(c0);",
            "  if (c0 >= 1)",
            "    B(c0);",
            "}",
        ],
    );
    assert_code(
        &fused(LoopKind::Separate, &domains),
        &[
            "A(0);",
            "for (int c0 = 1; c0 <= n - 1; c0 += 1) {",
            "  A(c0);",
            "  B(c0);",
            "}",
            "B(n);",
        ],
    );
    let last_three = [i.at_least(0), i.at_least(n.clone() - 3), i.below(&n)];
    assert_code(
        &fused(LoopKind::Unroll, &[&last_three]),
        &["if (n >= 3)", "  A(n - 3);", "A(n - 2);", "A(n - 1);"],
    );
}

#[test]
fn strides_become_steps_or_remainder_tests() {
    let (i, n) = (out(0), param("n"));
    let every = |step, first: i64| [i.at_least(0), i.at_most(&n), i.modulo(step).equals(first)];
    assert_code(
        &fused(LoopKind::Atomic, &[&every(4, 1), &every(2, 1)]),
        &[
            "for (int c0 = 1; c0 <= n; c0 += 2) {",
            "  if ((c0 - 1) % 4 == 0)",
            "    A(c0);",
            "  B(c0);",
            "}",
        ],
    );
}

#[test]
fn shared_guards_are_hoisted_and_opposite_ones_become_else() {
    let (i, n, m) = (out(0), param("n"), param("m"));
    let front = [m.at_least(0), i.at_least(0), i.below(&n)];
    let back = [m.at_least(0), i.at_least(&n), i.at_most(n.clone() * 2)];
    assert_code(
        &fused(LoopKind::Atomic, &[&front, &back]),
        &[
            "if (m >= 0)",
            "  for (int c0 = 0; c0 <= 2 * n; c0 += 1) {",
            "    if (c0 < n) {",
            "      A(c0);",
            "    } else {",
            "      B(c0);",
            "    }",
            "  }",
        ],
    );
}

#[test]
fn iterators_avoid_the_names_of_parameters() {
    let domain = [out(0).at_least(0), out(0).at_most(param("c0"))];
    assert_code(
        &fused(LoopKind::Atomic, &[&domain]),
        &["for (int c_0 = 0; c_0 <= c0; c_0 += 1)", "  A(c_0);"],
    );
}

#[test]
fn impossible_schedules_are_reported() {
    let (i, a) = (out(0), Id::new("A"));
    let range = [i.at_least(0), i.below(param("n"))];
    assert_eq!(
        generate(&fused(LoopKind::Atomic, &[&range[..1]])),
        Err(Error::UnboundedLoop { depth: 0 })
    );
    assert_eq!(
        generate(&fused(LoopKind::Unroll, &[&range])),
        Err(Error::CannotUnroll { depth: 0 })
    );
    let huge = [i.at_least(0), i.below(1 << 40)];
    assert_eq!(generate(&fused(LoopKind::Unroll, &[&huge])), Err(Error::BudgetSpent));
    let under = |root| generate(&Schedule { root, ..fused(LoopKind::Atomic, &[&range]) });
    assert_eq!(under(Tree::Sequence(Vec::new())), Err(Error::Unscheduled(a.clone())));
    assert_eq!(
        under(Tree::Sequence(vec![(vec![a.clone()], Tree::Leaf); 2])),
        Err(Error::ScheduledTwice(a.clone()))
    );
    let members = vec![Member { values: vec![(a.clone(), out(1))], kind: LoopKind::Atomic }];
    assert_eq!(
        under(Tree::Band(Band { members }, Box::new(Tree::Leaf))),
        Err(Error::StrayDimension(a))
    );
}
