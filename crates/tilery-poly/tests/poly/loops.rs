//! The shape of generated code, and the errors for schedules that have none.

use tilery_poly::ast::{Node, codegen, generate};
use tilery_poly::schedule::{DEPTH_LIMIT, Schedule, Tree};
use tilery_poly::{Error, Id};

use crate::plans::join;

fn assert_code(text: &str, lines: &[&str]) {
    assert_eq!(codegen(text).unwrap().lines().collect::<Vec<_>>(), lines);
}

/// Statements `A` and `B`, with these constraints on `i`, in one loop with these options.
fn fused(options: &str, domains: &[&str]) -> String {
    let sets = ["A", "B"].iter().zip(domains).map(|(name, own)| format!("{name}[i] : {own}"));
    let lines = [
        &format!("domain: \"[n, m] -> {{ {} }}\"", join(sets, "; ")),
        "child:",
        "  context: \"[n] -> { [] : n >= 2 }\"",
        "  child:",
        "    schedule: \"[{ A[i] -> [i]; B[i] -> [i] }]\"",
        &format!("    options: \"[n] -> {{ {options} }}\""),
        "    child:",
        "      sequence:",
        "      - filter: \"{ A[i] }\"",
        "      - filter: \"{ B[i] }\"",
    ];
    lines.join("\n")
}

#[test]
fn the_kind_of_a_loop_decides_between_guards_and_copies() {
    let domains = ["0 <= i < n", "1 <= i <= n"];
    assert_code(
        &fused("atomic[0]", &domains),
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
        &fused("separate[0]", &domains),
        &["A(0);", "for (int c0 = 1; c0 < n; c0 += 1) {", "  A(c0);", "  B(c0);", "}", "B(n);"],
    );
    assert_code(
        &fused("unroll[0]", &["0, n - 3 <= i < n"]),
        &["if (n >= 3)", "  A(n - 3);", "A(n - 2);", "A(n - 1);"],
    );
}

#[test]
fn statements_that_do_not_interleave_get_their_own_loops() {
    assert_code(
        &fused("", &["i = 0", "0 <= i <= n"]),
        &["A(0);", "for (int c0 = 0; c0 <= n; c0 += 1)", "  B(c0);"],
    );
}

#[test]
fn strides_become_steps_shifts_or_remainder_tests() {
    assert_code(
        &fused("atomic[0]", &["0 <= i <= n and i mod 4 = 1", "0 <= i <= n and i mod 2 = 1"]),
        &[
            "for (int c0 = 0; c0 <= (n - 1) / 2; c0 += 1) {",
            "  if (c0 % 2 == 0)",
            "    A(2 * c0 + 1);",
            "  B(2 * c0 + 1);",
            "}",
        ],
    );
    assert_code(
        "{ A[i] -> [2i + 1] : 0 <= i < 9; B[i] -> [2i + 2] : 0 <= i < 9 }",
        &["for (int c0 = 0; c0 <= 8; c0 += 1) {", "  A(c0);", "  B(c0);", "}"],
    );
}

#[test]
fn shared_guards_are_hoisted_and_opposite_ones_become_else() {
    assert_code(
        &fused(
            "atomic[0]",
            &["m >= 0 and 0 <= i <= n and i mod 3 = 0", "m >= 0 and 0 <= i <= n and i mod 3 > 0"],
        ),
        &[
            "if (m >= 0)",
            "  for (int c0 = 0; c0 <= n; c0 += 1) {",
            "    if (c0 % 3 == 0) {",
            "      A(c0);",
            "    } else {",
            "      B(c0);",
            "    }",
            "  }",
        ],
    );
}

#[test]
fn an_isolated_range_has_its_own_loop_and_kind() {
    assert_code(
        &fused("isolate[[] -> [i]] : 4 <= i <= 5; [isolate[] -> unroll[0]]", &["0 <= i <= 9"]),
        &[
            "for (int c0 = 0; c0 <= 3; c0 += 1)",
            "  A(c0);",
            "A(4);",
            "A(5);",
            "for (int c0 = 6; c0 <= 9; c0 += 1)",
            "  A(c0);",
        ],
    );
}

#[test]
fn separation_classes_do_not_share_loops() {
    assert_code(
        "{ A[i] -> [i] : 0 <= i <= 9 } { : } { [i] -> separation_class[[0] -> [7]] : i >= 4 }",
        &[
            "for (int c0 = 0; c0 <= 3; c0 += 1)",
            "  A(c0);",
            "for (int c0 = 4; c0 <= 9; c0 += 1)",
            "  A(c0);",
        ],
    );
}

const EVERY_NODE: &str = r#"domain: "[m, n] -> { G[i0] : i0 >= 0 and i0 < n }"
child:
  schedule: "[{ G[i0] -> [(i0)] }]"
  permutable: 1
  coincident: [ 1 ]
  child:
    guard: "[m] -> { [i0] : m >= 1 }"
    child:
      mark: "a \"row\""
      child:
        context: "[t] -> { [i0] : t >= 0 }"
        child:
          extension: "[t] -> { [i0] -> Load[o0] : o0 = i0 + floor((t)/2) }"
          child:
            set:
            - filter: "{ Load[i0] }"
            - filter: "{ G[i0] }"
              child:
                contraction: "{ S[i0, i1] -> G[(i0)] }"
                expansion: "[m] -> { G[i0] -> S[o0, o1] : o0 = i0 and o1 >= 0 and o1 < m }"
"#;

#[test]
fn every_kind_of_node_is_read_printed_and_run() {
    let printed = EVERY_NODE.parse::<Schedule>().unwrap().to_string();
    let keys = |text: &str| join(text.lines().map(|line| line.split(':').next().unwrap()), "\n");
    assert_eq!(keys(&printed), keys(EVERY_NODE));
    let spoilt = format!("\u{feff}# größe\n{EVERY_NODE}").replace('\n', "\r\n");
    for text in [EVERY_NODE, &printed, &spoilt] {
        assert_code(
            text,
            &[
                "if (m >= 1)",
                "  for (int c0 = 0; c0 < n; c0 += 1) {",
                "    // a \"row\"",
                "    Load(c0 + t / 2);",
                "    for (int c1 = 0; c1 < m; c1 += 1)",
                "      S(c0, c1);",
                "  }",
            ],
        );
    }
}

#[test]
fn a_tiled_band_keeps_its_marks_and_parallel_loops() {
    let text = "{ domain: { S[i] : 0 <= i < 16 }, child: { schedule: [{ S[i] -> [i] }], coincident: [1] } }";
    let mut schedule: Schedule = text.parse().unwrap();
    let Tree::Band(band, child) = schedule.root else { panic!("the root is a band") };
    let (tiles, points) = (band.tiles(&[8]), Box::new(Tree::Band(band, child)));
    schedule.root = Tree::Band(tiles, Box::new(Tree::Mark(Id::new("vector"), points)));
    let Node::For { coincident: true, body, .. } = generate(&schedule).unwrap() else { panic!() };
    let Node::Mark(_, points) = *body else { panic!("the mark is inside the loop over tiles") };
    assert_eq!(points.to_string(), "for (int c1 = 8 * c0; c1 <= 8 * c0 + 7; c1 += 1)\n  S(c1);\n");
}

#[test]
fn a_loop_may_be_endless() {
    assert_code("{ A[i] -> [i] : i >= 0 }", &["for (int c0 = 0; 1; c0 += 1)", "  A(c0);"]);
}

#[test]
fn iterators_avoid_the_names_of_parameters() {
    assert_code(
        "[c0] -> { A[i] -> [i] : 0 <= i <= c0 }",
        &["for (int c_0 = 0; c_0 <= c0; c_0 += 1)", "  A(c_0);"],
    );
}

#[test]
fn impossible_schedules_are_reported() {
    let error = |text: &str| codegen(text).unwrap_err();
    assert_eq!(error(&fused("", &["i < n"])), Error::UnboundedLoop { depth: 0 });
    assert_eq!(error(&fused("unroll[0]", &["0 <= i < n"])), Error::CannotUnroll { depth: 0 });
    assert_eq!(error(&fused("unroll[0]", &["0 <= i < 2^40"])), Error::BudgetSpent);
    assert_eq!(error("{ [i] -> [i] : 0 <= i < 3 }"), Error::UnnamedStatement);
    let partial = fused("", &["0 <= i < n"]).replace("A[i] -> [i]", "A[i] -> [i] : i > 0");
    assert_eq!(error(&partial), Error::Unscheduled(Id::new("A")));
    let wide: Schedule = fused("", &["0 <= i < 2^70"]).parse().unwrap();
    assert_eq!(generate(&wide), Err(Error::Overflow));
    let invalid = |text: &str| error(text).to_string().replace("the schedule is not valid: ", "");
    assert_eq!(invalid("[n'] -> { A[n'] -> [] }"), "\"n'\" is not a name in C");
    assert_eq!(
        invalid("domain: { A[] }\nchild:\n  guard: { [i] }"),
        "the guard has 1 dimensions, but should have 0"
    );
}

#[test]
fn malformed_text_is_reported_with_its_position() {
    let cases = [
        ("domain: \"{ A[i] : i <= }\"", "1:24: "),
        ("domain: \"{ A[i] :\n  i <= }\"", "2:8: "),
        ("{ A[] -> [] }\n\n  { : x }", "3:7: "),
        ("domain: \"{ A[] }", "1:9: this string has no closing quote"),
        ("domain: { A[] }\nchild:\nmark: x", "3:1: expected an indented key, found `m`"),
        ("domain: { A[] }\nchild:\n  band: x", "3:3: no node has the key `band`"),
        ("domain: { A[] }\nchild:\n  mark: x\n  mark: y", "4:3: `mark` is given twice"),
        (
            "domain: { A[] }\nchild:\n  mark: x\n  permutable: 1",
            "4:3: this kind of node has no such key",
        ),
        (
            "domain: { A[] }\nchild:\n  set:\n  - mark: x",
            "4:5: the children of a sequence or a set are filters",
        ),
        ("{ A[] -> [0] }\n{ : }\n{ [i] -> unrol[0] }", "3:1: `unrol[i0]` is not an option"),
        (&fused("unrol[0]", &["i = 0"]), "6:5: `unrol[i0]` is not an option"),
        (&fused("unroll[0]; atomic[x]", &["i = 0"]), "6:5: member 0 has two kinds"),
    ];
    for (text, start) in cases {
        let message = codegen(text).unwrap_err().to_string();
        assert!(message.starts_with(start), "{text}\n{message}");
    }
}

#[test]
fn damaged_text_gives_code_or_an_error() {
    let cuts = EVERY_NODE.char_indices().map(|(at, _)| EVERY_NODE.split_at(at));
    let failures = cuts.flat_map(|(head, tail)| [head.into(), format!("{head}{}", &tail[1..])]);
    assert!(failures.filter(|text: &String| codegen(text).is_err()).count() > EVERY_NODE.len());
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| {
        let dims = join((0..depth).map(|at| format!("i{at}")), ", ");
        let band = |at| format!(", child: {{ schedule: [{{ A[{dims}] -> [i{at}] }}]");
        let bands = join((0..depth).map(band), "");
        codegen(&format!(
            "{{ domain: {{ A[{dims}] : 0 <= {dims} <= 1 }}{bands}{}",
            "}".repeat(depth + 1)
        ))
    };
    assert_eq!(nested(DEPTH_LIMIT - 1).unwrap().lines().count(), DEPTH_LIMIT);
    assert!(nested(DEPTH_LIMIT).unwrap_err().to_string().ends_with("nodes are nested"));
}
