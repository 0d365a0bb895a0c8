//! Generated loops against enumeration, for random domains, schedules and options.

use std::collections::BTreeMap;

use tilery_poly::ast::{Input, Node};
use tilery_poly::schedule::Schedule;
use tilery_poly::{Id, Result};

use crate::plans::*;
use crate::random::*;

const KINDS: [&str; 6] = ["default", "default", "atomic", "separate", "separate", "unroll"];

fn random_statements(rng: &mut Rng) -> Vec<Statement> {
    let names = &["A", "B", "C"][..rng.between(1, 3) as usize];
    names.iter().map(|name| Statement::random(rng, name, &[0, 1, 1, 2, 2])).collect()
}

/// Only the order of different statements that share a date is free.
fn check(text: &str, plan: &Plan, statements: &[Statement], least: i64) -> Result<Node> {
    let code = text.parse::<Input>()?.generate()?;
    for n in least..=REACH + 1 {
        let params = [(Id::new("n"), n)];
        let expected = plan.run(statements, &params);
        let dates: BTreeMap<_, _> = expected.iter().map(|(date, own)| (own, date)).collect();
        let mut trace = code.trace(&params).unwrap_or_else(|why| panic!("{why}:\n{text}\n{code}"));
        for tied in trace.chunk_by_mut(|a, b| dates.get(a) == dates.get(b)) {
            tied.sort_by_key(|(name, _)| name.clone());
        }
        assert!(trace.iter().eq(expected.iter().map(|(_, own)| own)), "n = {n}:\n{text}\n{code}");
    }
    Ok(code)
}

#[test]
fn atomic_loops_hold_each_statement_once() {
    for_most_seeds(200, |rng| {
        let (statements, least) = (random_statements(rng), rng.between(-REACH - 1, 0));
        // At a leaf the pieces of a statement may part, so atomic loops fix every coordinate.
        let leaf = |statements: &[Statement]| identity(statements, "atomic[x]");
        let recipe = Recipe { statements: &statements, kinds: &["atomic"], is_rich: false, leaf };
        let plan = recipe.plan(rng, 2, 0);
        let code = check(&plan.tree(&statements, least), &plan, &statements, least)?;
        assert!(count_calls(&code) <= statements.len(), "{code}");
        Ok(())
    });
}

/// A band that orders the instances of each statement, of rank two at most.
pub fn identity(statements: &[Statement], options: &str) -> Plan {
    let value = |at, own: &Statement| Value::plain(if at < own.rank { out(at) } else { 0.into() });
    let members = (0..2).map(|at| statements.iter().map(|own| value(at, own)).collect());
    Plan::Band(members.collect(), options.into(), Box::new(Plan::Leaf))
}

#[test]
fn trees_run_each_instance_in_order_and_survive_printing() {
    for_most_seeds(300, |rng| {
        let (statements, least) = (random_statements(rng), rng.between(-REACH - 1, 0));
        let recipe =
            Recipe { statements: &statements, kinds: &KINDS, is_rich: true, leaf: |_| Plan::Leaf };
        let plan = recipe.plan(rng, 2, 0);
        let mut text = plan.tree(&statements, least);
        if rng.one_in(2) {
            text = text.parse::<Schedule>()?.to_string();
        }
        check(&text, &plan, &statements, least).map(drop)
    });
}

fn random_option(rng: &mut Rng, rank: usize) -> String {
    let depth = rng.between(0, rank as i64 - 1);
    let option = match rng.pick(&["atomic", "separate", "unroll", "class"]) {
        "class" => format!("separation_class[[{depth}] -> [{}]]", rng.between(0, 1)),
        kind => format!("{kind}[{depth}]"),
    };
    let test = if rng.one_in(3) { 0.into() } else { rng.affine(&variables(0, rank)) };
    format!("[{}] -> {option} : {test} >= 0", dims(0..rank))
}

#[test]
fn maps_run_each_instance_in_order_under_any_options() {
    for_most_seeds(200, |rng| {
        let (statements, least) = (random_statements(rng), rng.between(-REACH - 1, 0));
        let recipe =
            Recipe { statements: &statements, kinds: &[], is_rich: true, leaf: |_| Plan::Leaf };
        let members: Vec<_> = (0..rng.between(1, 3)).map(|_| recipe.values(rng)).collect();
        let names: Vec<_> = (0..members.len()).map(|at| format!("t{at}")).collect();
        let maps = statements.iter().enumerate().map(|(of, own)| {
            let values = members.iter().zip(&names).map(|(values, name)| values[of].defining(name));
            let (date, values) = (names.join(", "), join(values, " and "));
            format!("{} -> [{date}] : {values} and ({})", own.tuple(), own.formula())
        });
        let options: Vec<_> =
            (0..rng.between(0, 3)).map(|_| random_option(rng, names.len())).collect();
        let objects = [join(maps, "; "), format!(": n >= {least}"), options.join("; ")];
        let text = join(objects.map(|object| format!("[n] -> {{ {object} }}")), "\n");
        let plan = Plan::Band(members, String::new(), Box::new(Plan::Leaf));
        check(&text, &plan, &statements, least).map(drop)
    });
}

#[test]
fn coefficients_past_64_bits_are_exact() {
    for_most_seeds(60, |rng| {
        let mut wide = || (i128::from(rng.between(-9, 9)) << 70) + i128::from(rng.between(-9, 9));
        let [a, b, c, d, divisor] = [wide(), wide(), wide(), wide(), wide().abs() + (1 << 69)];
        let sum = format!("{a} * i + {b} * j + {c} * n + {d}");
        let text = format!(
            "[n] -> {{ S[i, j] -> [floor(({sum}) / {divisor}), i] : -4 <= i, j <= 4 and {sum} >= 0 }}"
        );
        let code = text.parse::<Input>()?.generate()?;
        for n in -3..=3 {
            let sum =
                |at: &Point| a * i128::from(at[0]) + b * i128::from(at[1]) + c * i128::from(n) + d;
            let mut points: Vec<_> = grid(2, 4).into_iter().filter(|at| sum(at) >= 0).collect();
            points.sort_by_key(|at| sum(at).div_euclid(divisor));
            let expected = points.into_iter().map(|at| (Id::new("S"), at)).collect();
            assert_eq!(code.trace(&[(Id::new("n"), n)]), Ok(expected), "{text}\n{code}");
        }
        Ok(())
    });
}
