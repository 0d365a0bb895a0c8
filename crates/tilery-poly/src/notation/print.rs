//! Sets and maps as text that the parser reads back.

use std::fmt::{self, Display, Formatter};

use super::lexer::spelling;
use crate::formula::{Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::space::unused_prefix;
use crate::{Map, Set, Tuple};

impl Display for Set {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let prefix = unused_prefix("i", &self.param_ids());
        let tuple = self.tuple().map(|tuple| tuple_text(tuple, &prefix, 0));
        Printer { input: "", output: &prefix }.object(f, tuple, &self.formula)
    }
}

impl Display for Map {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let params = self.param_ids();
        let (input, output) = (&unused_prefix("i", &params), &unused_prefix("o", &params));
        let tuples = [tuple_text(&self.input, input, 0), tuple_text(&self.output, output, 0)];
        Printer { input, output }.object(f, Some(tuples.join(" -> ")), &self.formula)
    }
}

impl Display for Tuple {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&tuple_text(self, "i", 0))
    }
}

/// Its dimensions are `prefix` followed by numbers from `first` on.
fn tuple_text(tuple: &Tuple, prefix: &str, first: usize) -> String {
    let inside = match tuple.halves() {
        Some((a, b)) => {
            [tuple_text(a, prefix, first), tuple_text(b, prefix, first + a.rank())].join(" -> ")
        }
        None => join((first..first + tuple.rank()).map(|at| format!("{prefix}{at}")), ", "),
    };
    format!("{}[{inside}]", tuple.name().map(spelling).unwrap_or_default())
}

fn join(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

/// The prefixes of the names of dimensions.
struct Printer<'a> {
    input: &'a str,
    output: &'a str,
}

impl Printer<'_> {
    fn object(
        &self,
        f: &mut Formatter<'_>,
        tuples: Option<String>,
        formula: &Formula,
    ) -> fmt::Result {
        let params = formula.param_ids();
        if !params.is_empty() {
            write!(f, "[{}] -> ", join(params.iter().map(spelling), ", "))?;
        }
        let is_universe = formula.pieces.iter().any(|piece| piece.constraints().is_empty());
        match (tuples, is_universe) {
            (Some(tuples), true) => write!(f, "{{ {tuples} }}"),
            (Some(tuples), false) => write!(f, "{{ {tuples} : {} }}", self.formula(formula)),
            (None, true) => f.write_str("{ : true }"),
            (None, false) => write!(f, "{{ : {} }}", self.formula(formula)),
        }
    }

    fn formula(&self, formula: &Formula) -> String {
        match &formula.pieces[..] {
            [] => "false".into(),
            [only] => self.piece(only),
            pieces => join(pieces.iter().map(|piece| format!("({})", self.piece(piece))), " or "),
        }
    }

    fn piece(&self, piece: &Conjunction) -> String {
        join(piece.constraints().iter().map(|constraint| self.constraint(constraint)), " and ")
    }

    /// The last term goes on the left.
    fn constraint(&self, constraint: &Constraint) -> String {
        if let Some((dividend, divisor)) = constraint.as_divisibility() {
            return format!("({}) mod {divisor} = 0", self.sum(&dividend));
        }
        let flip = constraint.expr.descends();
        let is_strict = !constraint.is_equality
            && constraint.expr.constant == Int::MINUS_ONE
            && constraint.expr.terms().len() > 1;
        let expr = (constraint.expr.clone() + i64::from(is_strict)) * &Int::ONE.negated_if(flip);
        let last = expr.terms().last().map(|(var, _)| var);
        let right = last.map_or_else(|| expr.clone(), |last| expr.without(last));
        let relation = match (is_strict, flip) {
            _ if constraint.is_equality => "=",
            (false, false) => ">=",
            (true, false) => ">",
            (false, true) => "<=",
            (true, true) => "<",
        };
        format!("{} {relation} {}", self.sum(&(expr.clone() - &right)), self.sum(&-right))
    }

    fn sum(&self, sum: &Linear) -> String {
        let mut terms: Vec<_> = sum
            .terms()
            .iter()
            .map(|(var, factor)| (factor, self.term(&factor.abs(), var)))
            .collect();
        terms.sort_by_key(|(factor, _)| factor.is_negative());
        if terms.is_empty() || !sum.constant.is_zero() {
            terms.push((&sum.constant, sum.constant.abs().to_string()));
        }
        let signed = terms.into_iter().enumerate().map(|(at, (factor, term))| {
            match (at, factor.is_negative()) {
                (0, false) => term,
                (0, true) => format!("-{term}"),
                (_, false) => format!(" + {term}"),
                (_, true) => format!(" - {term}"),
            }
        });
        signed.collect()
    }

    fn term(&self, factor: &Int, var: &Var) -> String {
        let text = match var {
            Var::Param(id) => spelling(id),
            Var::In(position) => format!("{}{position}", self.input),
            Var::Out(position) => format!("{}{position}", self.output),
            Var::Floor(floor) => {
                format!("floor(({})/{})", self.sum(&floor.dividend), floor.divisor)
            }
            Var::Local(_) => unreachable!("a local variable outlived its operation"),
        };
        match var {
            _ if factor.is_unit() => text,
            Var::Floor(_) => format!("{factor}*{text}"),
            _ => format!("{factor}{text}"),
        }
    }
}
