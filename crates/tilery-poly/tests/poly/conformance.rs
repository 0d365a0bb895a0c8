//! isl's test files, read from `isl` in the folder that `TILERY_CONFORMANCE` names.
//!
//! `tests/test_isl_loops.py` compares the generated loops with isl's.

use std::io::Write;
use std::path::{Path, PathBuf};

use tilery_poly::ast::generate;
use tilery_poly::flow::{Accesses, Relations};
use tilery_poly::schedule::Schedule;

/// The files with one extension in some folders. A relative path starts at the workspace's root.
pub fn files(folders: &[&str], extension: &str) -> Option<Vec<PathBuf>> {
    let Some(named) = std::env::var_os("TILERY_CONFORMANCE") else {
        // The harness would hide `eprintln!`.
        let notice = format!("skipped isl's .{extension} files: TILERY_CONFORMANCE is not set");
        let _ = writeln!(std::io::stderr(), "{notice}");
        return None;
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(named).join("isl");
    let entries = folders.iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    Some(paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect())
}

pub fn read<T: std::str::FromStr<Err = tilery_poly::Error>>(path: &Path) -> T {
    let text = std::fs::read_to_string(path).unwrap();
    text.parse().unwrap_or_else(|error| panic!("{}:{error}", path.display()))
}

#[test]
fn dataflow_gives_the_relations_that_isl_gives() {
    let Some(cases) = files(&["flow"], "ai") else { return };
    assert_eq!(cases.len(), 35);
    let four = |all: Relations| {
        [all.must_dependence, all.may_dependence, all.must_no_source, all.may_no_source]
    };
    for path in cases {
        let found = read::<Accesses>(&path).relations().unwrap().to_string();
        let expected = four(read(&path.with_extension("flow")));
        for (own, expected) in four(found.parse().unwrap()).iter().zip(&expected) {
            assert_eq!(own.is_equal(expected), Ok(true), "{}:\n{found}", path.display());
        }
    }
}

#[test]
fn printed_trees_have_the_same_dates() {
    let Some(cases) = files(&["codegen", "codegen/cloog", "schedule"], "st") else { return };
    assert!(cases.len() > 190);
    for path in cases {
        let schedule: Schedule = read(&path);
        let copy: Schedule = schedule.to_string().parse().unwrap();
        let is_equal = schedule.dates().unwrap().is_equal(&copy.dates().unwrap());
        assert_eq!(is_equal, Ok(true), "{}:\n{copy}", path.display());
        assert_eq!(generate(&copy).is_ok(), generate(&schedule).is_ok(), "{}", path.display());
    }
}
