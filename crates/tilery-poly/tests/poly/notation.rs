use tilery_poly::notation::{DIVIDEND_LIMIT, NESTING_LIMIT, VARIABLE_LIMIT};
use tilery_poly::{Error, Id, Map, Set, Tuple, UnionMap, UnionSet};

use crate::maps::{pairs, random_map};
use crate::random::*;

#[test]
fn printed_sets_and_maps_are_read_back() {
    for_seeds(200, |rng| {
        let set = random_set(rng, 3).0.project_out(1..2).unwrap();
        assert_eq!(points(&set.to_string().parse().unwrap()), points(&set), "{set}");
        let (map, inside) = random_map(rng, 1, 1);
        assert_eq!(pairs(&map.to_string().parse().unwrap()), inside, "{map}");
    });
}

#[test]
fn printing_is_the_inverse_of_reading_on_its_own_output() {
    for text in [
        "{ : true }",
        "[n] -> { : n >= 3 }",
        "{ S[] }",
        "{ S[i0] : false }",
        "[n] -> { S[i0, i1] : 0 <= i0 < n and i1 = 2i0 - 1 }",
        "{ [i0] : (i0 <= -1) or ((i0 + 3) mod 4 = 0) }",
        "{ N[S[i0] -> [[i1] -> A[i2]]] : i2 > i0 }",
        "[i0] -> { [i_0] : i_0 <= i0 }",
        r#"["a.shape[\"0\"]", "min"] -> { "1st"[i0] : i0 = "a.shape[\"0\"]" + "min" }"#,
        "{ [i0] : i0 >= 340282366920938463463374607431768211456 }",
    ] {
        assert_eq!(text.parse::<Set>().unwrap().to_string(), text);
    }
    let text = "[n] -> { S[i0] -> [T[o0] -> a[o1]] : o0 = i0 + 1 and o1 = n }";
    assert_eq!(text.parse::<Map>().unwrap().to_string(), text);
}

#[test]
fn each_form_has_its_meaning() {
    type Meaning = fn(i64, i64, i64) -> bool;
    let table: &[(&str, Meaning)] = &[
        ("[i, j] : 0 <= i, j < n", |n, i, j| (0..n).contains(&i) && (0..n).contains(&j)),
        ("[i, i + 1]", |_, i, j| j == i + 1),
        ("[n, j = 2n]", |n, i, j| i == n && j == 2 * n),
        ("[0:n, j = -1:1]", |n, i, j| (0..=n).contains(&i) && j.abs() <= 1),
        ("[i, i/2]", |_, i, j| i == 2 * j),
        ("[:n, 1:]", |n, i, j| i <= n && j >= 1),
        ("[i, j] : i, j <<= n, 2^1", |n, i, j| (i, j) <= (n, 2)),
        ("[i, i < 0 ? -i : i > n ? n : i/2]", |n, i, j| {
            if i < 0 {
                j == -i
            } else if i > n {
                j == n
            } else {
                2 * j == i
            }
        }),
        ("[i, (i : i > 0; n : i < 0)]", |n, i, j| (i > 0 && j == i) || (i < 0 && j == n)),
        ("[[n/2], j] : j % (1 + 2) = 0", |n, i, j| i == n.div_euclid(2) && j % 3 == 0),
        ("[*, 0]; [0, j];", |_, i, j| i == 0 || j == 0),
        ("[i, j] : not i = 1 and j != n or i > 3", |n, i, j| (i != 1 && j != n) || i > 3),
        ("[i, j] : !(i == 1 || j > 0) && (true \\/ false)", |_, i, j| i != 1 && j <= 0),
        ("[i, j] : i > 0 implies (j) > (0)", |_, i, j| i <= 0 || j > 0),
        ("[i, j] : exists a, b' : i = 2a and j = 3 b' + a", |_, i, j| {
            i % 2 == 0 && (j - i / 2) % 3 == 0
        }),
        ("[i, j] : exists (a = [i/3] : j = a) or i = 4", |_, i, j| j == i.div_euclid(3) || i == 4),
        ("[i, j] : exists a : i = 2a and not exists b : a = 2b", |_, i, _| i.rem_euclid(4) == 2),
        ("[i, j] : j = floor(i/2 + n/3)", |n, i, j| j == (3 * i + 2 * n).div_euclid(6)),
        ("[i, j] : j = ceil(i/3) and n = ceild(i, 2)", |n, i, j| {
            j == (i + 2).div_euclid(3) && n == (i + 1).div_euclid(2)
        }),
        ("[i, j] : j = i // 2 + floord(n, 3) # a comment\n", |n, i, j| {
            j == i.div_euclid(2) + n.div_euclid(3)
        }),
        ("[i, j] : j = (3i) mod 4", |_, i, j| j == (3 * i).rem_euclid(4)),
        ("[i, j] : j = -2i mod 4 and n = -3 mod 4", |n, i, j| j == -2 * i.rem_euclid(4) && n == 1),
        ("[i, j] : j = 1 - i % 4 * 2", |_, i, j| j == 1 - i.rem_euclid(4) * 2),
        ("[i, j] : j = max(i, min(n, 2), -i) - 1", |n, i, j| j == i.abs().max(n.min(2)) - 1),
    ];
    for (entry, meaning) in table {
        let set: Set = format!("[n] -> {{ {entry} }}").parse().unwrap();
        let expected = grid(3, REACH + 1).into_iter().filter(|p| meaning(p[0], p[1], p[2]));
        assert_eq!(points(&set), expected.collect(), "{entry}");
    }
}

#[test]
fn unions_are_grouped_by_tuple() {
    let sets = Vec::from_iter("{ A[0]; B[]; A[1]; A[0, 0] }".parse::<UnionSet>().unwrap());
    let named = |name, rank| Tuple::named(Id::new(name), rank);
    let tuples: Vec<_> = sets.iter().map(|set| set.tuple().unwrap().clone()).collect();
    assert_eq!(tuples, [named("A", 1), named("B", 0), named("A", 2)]);
    assert_eq!(sets[0].is_equal(&"{ A[0:1] }".parse().unwrap()), Ok(true));
    assert_eq!("{ }".parse::<UnionMap>().unwrap().is_empty(), Ok(true));
}

#[test]
fn errors_say_where_and_what() {
    for (text, message) in [
        ("", "1:1: expected `{`, found the end of the text"),
        ("{ [i] : i >= 0", "1:15: expected `;` or `}`, found the end of the text"),
        (
            "{ [i] :\n  i < n }",
            "2:7: `n` is not declared: a parameter goes before the braces, as in `[n] -> { ... }`",
        ),
        ("{ [i, j] : i * j = 0 }", "1:14: a product needs a constant factor"),
        ("{ [i] : i mod 0 = 0 }", "1:15: expected a positive number, found `0`"),
        ("{ [i] : i }", "1:11: expected a comparison, found `}`"),
        ("{ [i] : i ≤ 3 }", "1:11: unexpected character `≤`"),
        ("{ \"S[i] }", "1:3: this quote is never closed"),
        ("{ [i] -> [j] }", "1:3: expected a set, found a map"),
        ("{ A[]; B[] }", "1:8: these tuples differ from those of the first entry"),
        ("{ [i] } }", "1:9: expected nothing more, found `}`"),
    ] {
        assert_eq!(text.parse::<Set>().unwrap_err().to_string(), message);
    }
    assert_eq!(
        "{ [i] }".parse::<Map>().unwrap_err().to_string(),
        "1:3: expected a map, found a set"
    );
}

#[test]
fn depth_and_size_are_limited() {
    let bracketed = |depth| format!("{{ [i] : {}i{} = 0 }}", "(".repeat(depth), ")".repeat(depth));
    assert!(bracketed(NESTING_LIMIT).parse::<Set>().is_ok());
    let mut deep = vec![bracketed(NESTING_LIMIT + 1), format!("{{ {}", "[".repeat(10_000))];
    for opener in ["(", "not ", "- ", "exists a : ", "2 * ", "floor(", "[", "true implies "] {
        deep.push(format!("{{ [i] : {}i = 0 }}", opener.repeat(10_000)));
    }
    for text in deep {
        let error = text.parse::<Set>().unwrap_err().to_string();
        assert!(error.ends_with(&format!("nests more than {NESTING_LIMIT} deep")), "{error}");
    }
    let wide = format!("{{ [{}*] }}", "*, ".repeat(VARIABLE_LIMIT)).parse::<Set>().unwrap_err();
    assert!(wide.to_string().ends_with(&format!("more than {VARIABLE_LIMIT} variables")), "{wide}");
    let remainders: String = (1..99).rev().map(|at| format!(" mod {}", 2 * at + 1)).collect();
    let error = format!("{{ [i, i{remainders}] }}").parse::<Set>().unwrap_err().to_string();
    assert!(error.ends_with(&format!("divides more than {DIVIDEND_LIMIT} terms")), "{error}");
}

#[test]
fn damaged_text_is_read_or_refused_with_a_position() {
    let text = "[n] -> { S [ i , j = 2 i ] : exists ( a = [ i / 3 ] : 0 <= a , j < min ( n , 7 ) ) \
                or not i mod 2 = 1 ; [ A [ 0 : n ] -> [ ] ] }";
    let words: Vec<_> = text.split(' ').collect();
    for_seeds(2000, |rng| {
        let mut damaged = words.clone();
        for _ in 0..rng.between(1, 3) {
            let at = rng.between(0, words.len() as i64 - 1) as usize;
            damaged[at] = if rng.one_in(3) { "" } else { rng.pick(&words) };
        }
        let damaged = damaged.join(" ");
        match damaged.parse::<UnionSet>() {
            Ok(sets) => sets.iter().for_each(|set| {
                assert_eq!(set.is_equal(&set.to_string().parse().unwrap()), Ok(true))
            }),
            Err(Error::Syntax { line, column, .. }) => {
                assert!(line == 1 && column <= damaged.len() + 1)
            }
            Err(other) => panic!("{other} for {damaged}"),
        }
    });
}
