use std::collections::BTreeSet;

use tilery_poly::flow::{Accesses, Source};
use tilery_poly::schedule::Schedule;
use tilery_poly::{Affine, Id, Map, Tuple, UnionMap, with_budget};

use crate::plans::{Instance, Plan, Recipe, Statement};
use crate::random::*;
use crate::scans::identity;

/// A source, its instance, the instance of the sink and the element.
type Edges = BTreeSet<(Source, Point, Point, i64)>;
type Reads = BTreeSet<(Point, i64)>;

/// Wide enough for every subscript of [`random_access`].
const ELEMENTS: i64 = 2 * REACH + 1;

fn random_access(rng: &mut Rng, tuples: &[Tuple]) -> Map {
    let tuple = rng.pick(tuples);
    let vars = variables(tuple.rank(), 0);
    let subscript = match rng.between(0, 5) {
        0 => Affine::constant(0),
        1 => rng.pick(&vars) - rng.pick(&vars),
        2 => rng.pick(&vars).modulo(2),
        _ => rng.pick(&vars[1..]) + rng.between(-1, 1),
    };
    Map::from_affines(tuple, Tuple::named(Id::new("a"), 1), &[subscript])
}

fn random_program(rng: &mut Rng) -> (Plan, [Statement; 2], Accesses) {
    let mut statements = ["A", "B"].map(|name| Statement::random(rng, name, &[1, 1, 2]));
    statements.iter_mut().for_each(|statement| statement.pieces.truncate(1));
    let tuples = statements.each_ref().map(|own| Tuple::named(own.name.clone(), own.rank));
    // No two instances share a date.
    let leaf = |all: &[Statement]| {
        Plan::Split(vec![0.into(), (-1).into()], Box::new([identity(all, ""), identity(all, "")]))
    };
    let recipe = Recipe { statements: &statements, kinds: &["default"], is_rich: false, leaf };
    let plan = recipe.plan(rng, 2, 0);
    let schedule: Schedule = plan.tree(&statements, -REACH).parse().unwrap();
    let mut some =
        |most| (0..rng.between(0, most)).map(|_| random_access(rng, &tuples)).collect::<Vec<_>>();
    let (must_sources, may_sources, kills) = (some(2), some(1), some(1));
    let sinks = vec![random_access(rng, &tuples)];
    let accesses =
        Accesses { sinks, must_sources, may_sources, kills, schedule: schedule.dates().unwrap() };
    (plan, statements, accesses)
}

/// Tests whether a map holds the point that lists `n`, the inputs and the outputs.
fn membership(map: &Map) -> impl Fn(&[&[i64]]) -> bool + use<> {
    let (pieces, inputs) = (map.pieces().unwrap(), map.input().rank());
    move |point| contains(&pieces, &coordinates(&point.concat(), inputs))
}

fn element(access: &Map, n: i64, (statement, point): &Instance) -> Option<i64> {
    let holds = (access.input().name() == Some(statement)).then(|| membership(access))?;
    (-ELEMENTS..=ELEMENTS).find(|&element| holds(&[&[n], point, &[element]]))
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    may: Edges,
    must: Edges,
    must_no_source: Reads,
    may_no_source: Reads,
}

/// Walks back from each read until a certain write or a kill.
fn simulate(accesses: &Accesses, n: i64, order: &[Instance]) -> Outcome {
    let hits = |maps: &[Map]| -> Vec<Vec<_>> {
        order
            .iter()
            .map(|instance| maps.iter().map(|map| element(map, n, instance)).collect())
            .collect()
    };
    let (must, may, kills) =
        (hits(&accesses.must_sources), hits(&accesses.may_sources), hits(&accesses.kills));
    let mut outcome = Outcome::default();
    for (now, sink) in order.iter().enumerate() {
        let Some(cell) = element(&accesses.sinks[0], n, sink) else { continue };
        let is_certain =
            |&then: &usize| must[then].contains(&Some(cell)) || kills[then].contains(&Some(cell));
        let last = (0..now).rfind(is_certain);
        let mut reaching = Vec::new();
        for then in last.unwrap_or(0)..now {
            let writers = |hits: &[Option<i64>]| {
                (0..hits.len()).filter(|&at| hits[at] == Some(cell)).collect::<Vec<_>>()
            };
            reaching.extend(writers(&must[then]).into_iter().map(|at| (Source::Must(at), then)));
            reaching.extend(writers(&may[then]).into_iter().map(|at| (Source::May(at), then)));
        }
        for &(source, then) in &reaching {
            let edge = (source, order[then].1.clone(), sink.1.clone(), cell);
            let is_alone =
                matches!(source, Source::Must(_)) && reaching.iter().all(|other| other.1 == then);
            outcome.must.extend(is_alone.then(|| edge.clone()));
            outcome.may.insert(edge);
        }
        let read = last.is_none().then(|| (sink.1.clone(), cell));
        outcome.must_no_source.extend(read.clone().filter(|_| reaching.is_empty()));
        outcome.may_no_source.extend(read);
    }
    outcome
}

/// The points of a map for one value of `n`, each split into its input and its output.
fn pairs_at(map: &Map, n: i64) -> Vec<(Point, Point)> {
    let (pieces, inputs) = (map.pieces().unwrap(), map.input().rank());
    let cells =
        |point: Point| (-ELEMENTS..=ELEMENTS).map(move |cell| [&[n], &point[..], &[cell]].concat());
    let all = grid(inputs + map.output().rank() - 1, REACH).into_iter().flat_map(cells);
    let inside = all.filter(|point| contains(&pieces, &coordinates(point, inputs)));
    inside.map(|point| (point[1..=inputs].to_vec(), point[1 + inputs..].to_vec())).collect()
}

#[test]
fn flow_agrees_with_running_the_program() {
    for_most_seeds(100, |rng| {
        let (plan, statements, accesses) = random_program(rng);
        let flow = accesses.flow()?.remove(0);
        let n = rng.between(-1, 1);
        let reads =
            |map| pairs_at(map, n).into_iter().map(|(sink, cell)| (sink, cell[0])).collect();
        let mut found = Outcome {
            must_no_source: reads(&flow.must_no_source),
            may_no_source: reads(&flow.may_no_source),
            ..Outcome::default()
        };
        for dependence in &flow.sources {
            for (edges, map) in
                [(&mut found.may, &dependence.may), (&mut found.must, &dependence.must)]
            {
                for (write, mut read) in pairs_at(map, n) {
                    let cell = read.pop().unwrap();
                    edges.insert((dependence.source, write, read, cell));
                }
            }
        }
        let dated = plan.run(&statements, &[(Id::new("n"), n)]);
        let order: Vec<_> = dated.into_iter().map(|(_, instance)| instance).collect();
        assert_eq!(found, simulate(&accesses, n, &order));
        Ok(())
    });
}

#[test]
fn a_parametric_stencil_is_analysed_cheaply() {
    let union =
        |entries: &str| format!("[T, n, m] -> {{ {entries} }}").parse::<UnionMap>().unwrap();
    let maps = |entries: &str| Vec::from_iter(union(entries));
    let inside = "0 <= t < T and 0 < i < n - 1 and 0 < j < m - 1";
    let accesses = Accesses {
        sinks: maps("S[t, i, j] -> a[i - 1, j]"),
        must_sources: maps("C[t, i, j] -> a[i, j]"),
        schedule: union(&format!(
            "S[t, i, j] -> [t, 0, i, j] : {inside}; C[t, i, j] -> [t, 1, i, j] : {inside}"
        )),
        ..Accesses::default()
    };
    let flow = with_budget(200_000, || accesses.flow()).unwrap().remove(0);
    let carried = format!(
        "C[u, k, l] -> [S[t, i, j] -> a[k, l]] : {inside} and u = t - 1 >= 0 and k = i - 1 > 0 and l = j"
    );
    assert_eq!(flow.sources[0].must.is_equal(&maps(&carried)[0]), Ok(true));
    let initial = format!("S[t, i, j] -> a[i - 1, j] : {inside} and (t = 0 or i = 1)");
    assert_eq!(flow.must_no_source.is_equal(&maps(&initial)[0]), Ok(true));
}

#[test]
fn an_instance_without_a_date_does_not_run() {
    let text = "sink: { S[] -> a[] }\nmust_source: { T[] -> a[] }\nschedule_map: { S[] -> [1] }";
    let relations = text.parse::<Accesses>().unwrap().relations().unwrap();
    assert_eq!(relations.may_dependence.is_empty(), Ok(true));
    assert_eq!(relations.must_no_source.to_string(), "{ S[] -> a[] }");
}
