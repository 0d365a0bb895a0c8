use tilery_poly::calculator::{evaluate, svg};

fn run(script: &str) -> String {
    let results =
        evaluate(script).map(|all| all.iter().map(|it| it.to_string()).collect::<Vec<_>>());
    results.map_or_else(|error| error.to_string(), |all| all.join(" | "))
}

#[test]
fn each_operator_has_its_meaning() {
    let names =
        "S := { A[0:3]; B[] }; M := { A[i] -> A[i + 1]; B[] -> C[7] }; N := [n] -> { A[0:n] };";
    for claim in [
        "M(S) = { A[1:4]; C[7] }",
        "S . M = M(S)",
        "M^-1(S) = { A[-1:2] }",
        "M . M = { A[i] -> A[i + 2] }",
        "{ C[i] -> D[i] } after M = { B[] -> D[7] }",
        "dom (M * S) = S",
        "ran (M - { A[i] }) = { C[7] }",
        "deltas M = { A[1] }",
        "params N = [n] -> { : n >= 0 }",
        "N * [n] -> { : n = 1 } = [n = 1] -> { A[0:1] }",
        "S - { A[1:2] } + { D[] } = { A[0]; A[3]; B[]; D[] }",
        "lexmax N = [n] -> { A[n] : n >= 0 }",
        "complement { A[0:] } = { A[:-1] }",
        "unwrap wrap M = M",
        "identity S = { A[i = 0:3] -> A[i]; B[] -> B[] }",
        "range_map { A[] -> B[1] } = { [A[] -> B[1]] -> B[1] }",
        "{ A[] } cross { B[1] } = wrap ({ A[] } -> { B[1] })",
        "({ [0:1] } << { [0:1] }) = { [0] -> [1] }",
        "({ A[i] -> [i] } >>= { B[i] -> [i] }) = { A[i] -> B[j] : i >= j }",
        "{ } < M",
        "S > { B[] }",
        "S != N",
        "empty (S * { A[4] })",
    ] {
        assert_eq!(run(&format!("{names} {claim}")), "True", "{claim}");
    }
}

#[test]
fn results_are_simple() {
    for (script, result) in [
        ("coalesce { [0, 0]; [1, 2]; [2, 4] }", "{ [i0, i1] : 0 <= i0 <= 2 and i1 = 2i0 }"),
        ("coalesce { [i] : i mod 2 = 0 or i mod 2 = 1 }", "{ [i0] }"),
        ("aff { [i, 2i] : i mod 3 = 0 and i > 0 }", "{ [i0, i1] : i1 = 2i0 and i0 mod 3 = 0 }"),
        ("hull { [0]; [4] }", "{ [i0] : 0 <= i0 <= 4 }"),
        ("{ [i, j] : i + j >= 0 and j > 0 } % { [i, 3] }", "{ [i0, i1] : i0 >= -3 }"),
        ("scan { [i, j] : 0 <= j < i < 3 }", "{ [1, 0]; [2, 0]; [2, 1] }"),
        ("sample [n] -> { S[i] -> T[i + 1] : i > n > 5 }", "[n] -> { S[7] -> T[8] : n = 6 }"),
        ("card (scan { [0:199, 0:99] } + { [199, 99]; [0, 100] })", "20001"),
        ("card { [i, j] : 0 <= j < i < 3000 }", "4498500"),
        (
            "max { [i] -> [2^64 i] : i <= 2 }; min { [:3] }; max { }",
            "36893488147419103232 | -infty | NaN",
        ),
        ("function lexmin { [i] -> [j] : 3j >= i }", "{ [i0] -> [(floor((i0 + 2)/3))] }"),
    ] {
        assert_eq!(run(script), result);
    }
}

#[test]
fn errors_point_at_the_operator() {
    for (script, message) in [
        ("{ [] } +\n dom { [i] }", "2:2: `dom` does not take a set"),
        ("{ [] } + { [] -> [] }", "1:8: `+` does not take a set and a map"),
        ("lexmin { [i] }", "1:1: the set has no lexicographic optimum: it is unbounded"),
        ("{ [] } { [] }", "1:8: expected an operator or `;`, found `{`"),
        ("{ []; [] -> [] }", "1:7: expected a set, found a map"),
        (
            "card [n] -> { [0:n] }",
            "1:1: parameter `n` needs one value, as in `S * [n] -> { : n = 8 }`",
        ),
    ] {
        assert_eq!(run(script), message);
    }
    for opener in ["(", "dom ", "{ }("] {
        assert!(run(&opener.repeat(10_000)).ends_with("deep"));
    }
}

#[test]
fn only_tiles_that_fill_their_hull_are_outlined() {
    let draw = |script: &str| svg(&evaluate(script).unwrap()[0]);
    let outlines = |script| draw(script).unwrap().matches("opacity").count();
    assert_eq!(outlines("{ [i, j] -> [(i + j) // 3] } * { [0:3, 0:3] }"), 3);
    assert_eq!(outlines("{ [i, j] -> [i mod 2] } * { [0:3, 0:3] }"), 0);
    assert_eq!(outlines("{ }"), 0);
    let message = draw("{ [0:999, 0:999] }").unwrap_err().to_string();
    assert_eq!(message, "a picture has at most 20000 points, not 1000000");
}
