//! Sets and maps as text that the parser reads back.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::FunctionList;
use super::lexer::spelling;
use crate::formula::{Case, Conjunction, Constraint, Formula};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::space::unused_prefix;
use crate::{Function, Id, Map, Set, Tuple, Union};

/// What is printed as entries between braces.
trait Entries {
    fn params(&self) -> Vec<Id>;
    fn entries(&self, names: &Names) -> Vec<String>;
}

impl Entries for Set {
    fn params(&self) -> Vec<Id> {
        self.param_ids()
    }

    fn entries(&self, names: &Names) -> Vec<String> {
        let printer = Printer { input: "", output: &names.input };
        if let Some(tuple) = self.tuple()
            && let Some(points) = printer.points(&self.formula, None, tuple)
        {
            return points;
        }
        let tuple = self.tuple().map(|tuple| tuple_text(tuple, &names.input, 0));
        vec![printer.entry(tuple, &self.formula.pieces)]
    }
}

impl Entries for Map {
    fn params(&self) -> Vec<Id> {
        self.param_ids()
    }

    fn entries(&self, names: &Names) -> Vec<String> {
        let Names { input, output } = names;
        let printer = Printer { input, output };
        if let Some(pairs) = printer.points(&self.formula, Some(&self.input), &self.output) {
            return pairs;
        }
        let tuples = [tuple_text(&self.input, input, 0), tuple_text(&self.output, output, 0)];
        vec![printer.entry(Some(tuples.join(" -> ")), &self.formula.pieces)]
    }
}

impl Entries for Function {
    fn params(&self) -> Vec<Id> {
        self.to_map().param_ids()
    }

    fn entries(&self, names: &Names) -> Vec<String> {
        let printer = Printer { input: &names.input, output: "" };
        let input = tuple_text(&self.input, &names.input, 0);
        let entry = |value: &dyn Fn(usize) -> String, domain: &[Conjunction]| {
            printer.entry(Some(format!("{input} -> {}", filled(&self.output, value, 0))), domain)
        };
        if self.cases.is_empty() {
            return vec![entry(&|_| "(0)".into(), &[])];
        }
        let entries = self.cases.iter().map(|Case { domain, values }| {
            entry(&|at| format!("({})", printer.sum(&values[at])), std::slice::from_ref(domain))
        });
        entries.collect()
    }
}

impl<T: Entries> Entries for Union<T> {
    fn params(&self) -> Vec<Id> {
        sorted(self.iter().flat_map(T::params))
    }

    fn entries(&self, names: &Names) -> Vec<String> {
        self.iter().flat_map(|member| member.entries(names)).collect()
    }
}

fn sorted(ids: impl Iterator<Item = Id>) -> Vec<Id> {
    BTreeSet::from_iter(ids).into_iter().collect()
}

/// The prefixes of the names of dimensions, which differ from those of the parameters.
struct Names {
    input: String,
    output: String,
}

impl Names {
    /// Writes the declaration of the parameters.
    fn declare(f: &mut Formatter<'_>, params: &[Id]) -> Result<Self, fmt::Error> {
        if !params.is_empty() {
            write!(f, "[{}] -> ", join(params.iter().map(spelling), ", "))?;
        }
        Ok(Self { input: unused_prefix("i", params), output: unused_prefix("o", params) })
    }

    fn braces(&self, object: &impl Entries) -> String {
        let entries = object.entries(self);
        if entries.is_empty() { "{ }".into() } else { format!("{{ {} }}", entries.join("; ")) }
    }
}

macro_rules! display_entries {
    ($($object:ty),*) => {$(
        impl Display for $object {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let names = Names::declare(f, &self.params())?;
                f.write_str(&names.braces(self))
            }
        }
    )*};
}

display_entries!(Set, Map, Function, Union<Set>, Union<Map>, Union<Function>);

impl Display for FunctionList {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names = Names::declare(f, &sorted(self.members.iter().flat_map(Entries::params)))?;
        let members = join(self.members.iter().map(|member| names.braces(member)), ", ");
        write!(f, "{}[{members}]", self.name.as_ref().map(spelling).unwrap_or_default())
    }
}

impl Display for Tuple {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&tuple_text(self, "i", 0))
    }
}

/// Its dimensions are `prefix` followed by numbers from `first` on.
fn tuple_text(tuple: &Tuple, prefix: &str, first: usize) -> String {
    filled(tuple, &|at| format!("{prefix}{at}"), first)
}

fn filled(tuple: &Tuple, element: &dyn Fn(usize) -> String, first: usize) -> String {
    let inside = match tuple.halves() {
        Some((a, b)) => {
            [filled(a, element, first), filled(b, element, first + a.rank())].join(" -> ")
        }
        None => join((first..first + tuple.rank()).map(element), ", "),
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
    fn entry(&self, tuples: Option<String>, pieces: &[Conjunction]) -> String {
        let is_universe = pieces.iter().any(|piece| piece.constraints().is_empty());
        match (tuples, is_universe) {
            (Some(tuples), true) => tuples,
            (Some(tuples), false) => format!("{tuples} : {}", self.formula(pieces)),
            (None, true) => ": true".into(),
            (None, false) => format!(": {}", self.formula(pieces)),
        }
    }

    /// An entry such as `[1, 2]` for each piece, if there are some and each fixes every dimension.
    fn points(
        &self,
        formula: &Formula,
        input: Option<&Tuple>,
        output: &Tuple,
    ) -> Option<Vec<String>> {
        let inputs = input.map_or(0, Tuple::rank);
        let entries = formula.pieces.iter().map(|piece| {
            let is_dim = |var: &Var| matches!(var, Var::In(_) | Var::Out(_));
            let (fixed, others): (Vec<_>, Vec<_>) =
                piece.constraints().iter().partition(|it| it.expr.mentions(&is_dim));
            let is_constant = |it: &&Constraint| {
                it.is_equality && matches!(it.expr.terms(), [(var, _)] if is_dim(var))
            };
            if fixed.is_empty()
                || fixed.len() != inputs + output.rank()
                || !fixed.iter().all(is_constant)
            {
                return None;
            }
            let value = |at: usize| (-&fixed[at].expr.constant).to_string();
            let tuples = input
                .map(|input| filled(input, &value, 0))
                .into_iter()
                .chain([filled(output, &value, inputs)]);
            let params = Conjunction::new(others.into_iter().cloned())?;
            Some(self.entry(Some(join(tuples, " -> ")), &[params]))
        });
        entries.collect::<Option<Vec<_>>>().filter(|entries| !entries.is_empty())
    }

    fn formula(&self, pieces: &[Conjunction]) -> String {
        match pieces {
            [] => "false".into(),
            [only] => self.piece(only),
            pieces => join(pieces.iter().map(|piece| format!("({})", self.piece(piece))), " or "),
        }
    }

    fn piece(&self, piece: &Conjunction) -> String {
        let (mut parts, mut rest) = (Vec::new(), piece.constraints());
        while let Some((first, others)) = rest.split_first() {
            let chain = others.first().and_then(|second| self.chain(first, second));
            rest = &others[usize::from(chain.is_some())..];
            parts.push(chain.unwrap_or_else(|| self.constraint(first)));
        }
        parts.join(" and ")
    }

    /// `0 <= i < n`, if the two bound the same term from opposite sides.
    fn chain(&self, first: &Constraint, second: &Constraint) -> Option<String> {
        let (lower, upper) = if first.expr.descends() { (second, first) } else { (first, second) };
        let ([term, above, low], [same, below, high]) = (self.sides(lower), self.sides(upper));
        (term == same && above.starts_with('>') && below.starts_with('<'))
            .then(|| format!("{low} {} {term} {below} {high}", above.replace('>', "<")))
    }

    fn constraint(&self, constraint: &Constraint) -> String {
        let Some((dividend, divisor)) = constraint.as_divisibility() else {
            return self.sides(constraint).join(" ");
        };
        format!("{} mod {divisor} = 0", self.operand(&dividend))
    }

    /// In parentheses, unless it is one variable.
    fn operand(&self, sum: &Linear) -> String {
        match sum.terms() {
            [(_, factor)] if *factor == Int::ONE && sum.constant.is_zero() => self.sum(sum),
            _ => format!("({})", self.sum(sum)),
        }
    }

    /// The last term, the relation and the rest.
    fn sides(&self, constraint: &Constraint) -> [String; 3] {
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
        [self.sum(&(expr.clone() - &right)), relation.into(), self.sum(&-right)]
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
                format!("floor({}/{})", self.operand(&floor.dividend), floor.divisor)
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
