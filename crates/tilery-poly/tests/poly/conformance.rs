//! isl's dataflow tests, read from `isl/flow` in the folder that `TILERY_CONFORMANCE` names.

use std::io::Write;
use std::path::{Path, PathBuf};

use tilery_poly::flow::{Accesses, Flow};
use tilery_poly::notation::{parse_maps, parse_sets};
use tilery_poly::{Affine, Map, Tuple};

/// A line `key: value` of isl's YAML. The dash of a list item counts as indentation.
struct Line<'a> {
    indent: usize,
    key: &'a str,
    value: &'a str,
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let parsed = text.lines().filter_map(|line| {
        let content = line.trim_start_matches([' ', '-']);
        let (key, value) = content.split_once(':')?;
        Some(Line {
            indent: line.len() - content.len(),
            key,
            value: value.trim().trim_matches('"'),
        })
    });
    parsed.collect()
}

fn maps(lines: &[Line], key: &str) -> Vec<Map> {
    lines
        .iter()
        .filter(|line| line.key == key)
        .flat_map(|line| parse_maps(line.value).unwrap())
        .collect()
}

/// Appends one more coordinate to the dates of a statement.
fn extend(dates: &Map, next: &Map) -> Map {
    let length = dates.output().rank();
    let names: Vec<_> = (0..length).map(|at| format!("t{at}")).collect();
    let longer = format!("[{}]", [&names[..], &["next".into()]].concat().join(", "));
    let keep: Map = format!("{{ [{}] -> {longer} }}", names.join(", ")).parse().unwrap();
    let append: Map = format!("{{ [next] -> {longer} }}").parse().unwrap();
    dates.apply_range(&keep).unwrap().intersect(&next.apply_range(&append).unwrap()).unwrap()
}

/// Flattens a tree of sequences and one-member bands.
fn dates_of_tree(lines: &[Line]) -> Vec<Map> {
    let domain = lines.iter().filter(|line| line.key == "domain");
    let sets = domain.flat_map(|line| parse_sets(line.value).unwrap());
    let dates = sets.map(|set| {
        let tuple = set.tuple().unwrap();
        let mut dates =
            Map::new(tuple.clone(), Tuple::anonymous(0), &[]).intersect_domain(&set).unwrap();
        for (number, line) in (0..).zip(lines).filter(|(_, line)| line.indent > 0) {
            let own = match line.key {
                "filter" => {
                    let holds = parse_sets(line.value)
                        .unwrap()
                        .iter()
                        .any(|set| set.tuple() == Some(tuple));
                    holds.then(|| {
                        Map::from_affines(
                            tuple.clone(),
                            Tuple::anonymous(1),
                            &[Affine::constant(number)],
                        )
                    })
                }
                "schedule" => {
                    let member = parse_maps(&line.value[1..line.value.len() - 1]).unwrap();
                    member.into_iter().find(|map| map.input() == tuple)
                }
                _ => None,
            };
            dates = own.iter().fold(dates, |dates, next| extend(&dates, next));
        }
        dates
    });
    dates.collect()
}

fn covers(all: &[Map], map: &Map) -> bool {
    let alike = all.iter().filter(|own| (own.input(), own.output()) == (map.input(), map.output()));
    alike.fold(map.clone(), |rest, own| rest.subtract(own).unwrap()).is_empty().unwrap()
}

fn check(path: &Path) {
    let [input, answer] =
        ["ai", "flow"].map(|kind| std::fs::read_to_string(path.with_extension(kind)).unwrap());
    let (input, answer) = (lines(&input), lines(&answer));
    let accesses = Accesses {
        sinks: maps(&input, "sink"),
        must_sources: maps(&input, "must_source"),
        may_sources: maps(&input, "may_source"),
        kills: maps(&input, "kill"),
        schedule: [maps(&input, "schedule_map"), dates_of_tree(&input)].concat(),
    };
    let flows = accesses.flow().unwrap();
    let compare = |key, relations: fn(&Flow) -> Vec<Map>| {
        let (found, expected): (Vec<_>, _) =
            (flows.iter().flat_map(relations).collect(), maps(&answer, key));
        let is_equal = found.iter().all(|map| covers(&expected, map))
            && expected.iter().all(|map| covers(&found, map));
        let found: Vec<_> = found.iter().map(Map::to_string).collect();
        assert!(is_equal, "{}: {key} is {found:?}", path.display());
    };
    compare("must_dependence", |flow| flow.sources.iter().map(|own| own.must.clone()).collect());
    compare("may_dependence", |flow| flow.sources.iter().map(|own| own.may.clone()).collect());
    compare("must_no_source", |flow| vec![flow.must_no_source.clone()]);
    compare("may_no_source", |flow| vec![flow.may_no_source.clone()]);
}

/// A relative path starts at the root of the workspace.
fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("TILERY_CONFORMANCE")?;
    Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(named).join("isl/flow"))
}

#[test]
fn dataflow_gives_the_relations_that_isl_gives() {
    let Some(folder) = folder() else {
        // The harness would hide `eprintln!`.
        let notice = "skipped isl's dataflow tests: TILERY_CONFORMANCE is not set";
        return writeln!(std::io::stderr(), "{notice}").unwrap();
    };
    let files = folder.read_dir().unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut cases: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    cases.retain(|path| path.extension().is_some_and(|kind| kind == "ai"));
    cases.sort();
    assert_eq!(cases.len(), 35);
    cases.iter().for_each(|path| check(path));
}
