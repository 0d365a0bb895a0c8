//! The scheduler on classic problems, and against isl's on isl's own.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use tilery_poly::schedule::{Schedule, Tree};
use tilery_poly::scheduler::Constraints;
use tilery_poly::{Tuple, UnionMap};

use crate::conformance::{files, read};

/// For each statement, the leading parallel loops and the permutable ones of its outermost band.
fn merits(schedule: &Schedule) -> BTreeMap<String, [usize; 2]> {
    fn descend(tree: &Tree, statement: &Tuple) -> [usize; 2] {
        match tree {
            Tree::Band(band, _) => {
                let parallel = band.members.iter().take_while(|it| it.coincident).count();
                let tiled = if band.permutable { band.members.len() } else { 1 };
                [parallel, tiled].map(|loops| loops.min(statement.rank()))
            }
            Tree::Sequence(children) | Tree::Set(children) => {
                let own = children.iter().find(|(filter, _)| filter.get(statement).is_some());
                own.map_or([0; 2], |(_, child)| descend(child, statement))
            }
            _ => tree.children().next().map_or([0; 2], |child| descend(child, statement)),
        }
    }
    let statements = schedule.domain.iter().filter_map(|set| set.tuple());
    statements.map(|it| (it.to_string(), descend(&schedule.root, it))).collect()
}

fn problem(domain: &str, dependences: &str) -> Constraints {
    let all: UnionMap = dependences.parse().unwrap();
    let (validity, proximity, coincidence) = (all.clone(), all.clone(), all);
    Constraints { validity, proximity, coincidence, ..Constraints::on(domain.parse().unwrap()) }
}

fn assert_dates(problem: &Constraints, expected: &str) {
    let schedule = problem.schedule().unwrap();
    let expected = expected.parse::<UnionMap>().unwrap().intersect_domain(&problem.domain).unwrap();
    assert_eq!(schedule.dates().unwrap().is_equal(&expected), Ok(true), "{schedule}");
}

#[test]
fn the_parallel_loop_goes_outside() {
    let sums = problem("[n] -> { S[k, i] : 0 <= k, i < n }", "{ S[k, i] -> S[k + 1, i] }");
    assert_dates(&sums, "{ S[k, i] -> [i, k] }");
    assert!(merits(&sums.schedule().unwrap()).values().eq([&[1, 2]]));
}

#[test]
fn a_consumer_is_shifted_and_fused() {
    let pair = problem("[n] -> { A[0:n]; B[0:n-2] }", "{ A[i] -> B[i - 2] }");
    assert_dates(&pair, "{ A[i] -> [i, 0]; B[i] -> [i + 2, 1] }");
}

#[test]
fn a_loop_is_reversed_to_fuse() {
    let pair = problem("[n] -> { A[0:n]; B[0:n] }", "[n] -> { A[i] -> B[n - i] }");
    assert!(
        matches!(pair.schedule().unwrap().root, Tree::Band(band, _) if band.members[0].coincident)
    );
}

#[test]
fn statements_stay_apart_where_fusion_would_cost_parallelism() {
    let pair = problem("[n] -> { A[0:n]; B[0:n] }", "{ A[i] -> B[j] : i - 1 <= j <= i + 1 }");
    assert_dates(&pair, "{ A[i] -> [0, i]; B[i] -> [1, i] }");
}

#[test]
fn a_cycle_has_no_schedule() {
    assert!(problem("{ A[]; B[] }", "{ A[] -> B[]; B[] -> A[] }").schedule().is_err());
}

#[test]
fn the_check_refuses_a_reversed_dependence() {
    let chain = problem("{ S[0:9] }", "{ S[i] -> S[i + 1] }");
    for (date, is_valid) in [("i", true), ("-i", false), ("floor(i/2)", false)] {
        let text =
            format!("domain: \"{{ S[0:9] }}\"\nchild:\n  schedule: \"[{{ S[i] -> [{date}] }}]\"");
        assert_eq!(chain.admits(&text.parse().unwrap()), Ok(is_valid), "{date}");
    }
}

/// `None` if islpy is not installed.
fn schedule_of_isl(path: &Path) -> Option<Schedule> {
    let script = "import islpy, sys
text = open(sys.argv[1]).read()
print(islpy.ScheduleConstraints.read_from_str(islpy.DEFAULT_CONTEXT, text).compute_schedule())";
    let output = Command::new("python3").args(["-c", script]).arg(path).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).parse().unwrap())
}

#[test]
fn isls_problems_get_as_much_parallelism_and_tiling_as_isl_finds() {
    let Some(cases) = files(&["schedule"], "sc") else { return };
    assert_eq!(cases.len(), 21);
    let mut losses = Vec::new();
    for path in cases {
        let schedule = read::<Constraints>(&path).schedule();
        let own = merits(&schedule.unwrap_or_else(|error| panic!("{}: {error}", path.display())));
        let Some(theirs) = schedule_of_isl(&path) else {
            writeln!(std::io::stderr(), "{}: not compared, for want of islpy", path.display())
                .unwrap();
            continue;
        };
        for (statement, least) in merits(&theirs) {
            if own[&statement].iter().zip(least).any(|(&own, least)| own < least) {
                losses.push(format!(
                    "{}: {statement} has {:?}, not {least:?}",
                    path.display(),
                    own[&statement]
                ));
            }
        }
    }
    assert!(losses.is_empty(), "{}", losses.join("\n"));
}
