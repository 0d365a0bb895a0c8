//! The entry points: from a schedule, its text or an expression to code.

use std::str::FromStr;

use super::code::Item;
use super::context::Context;
use super::guards::any_piece;
use super::lower::Speller;
use super::{Expr, Node, flat, walk};
use crate::budget::{metered, metered_by};
use crate::formula::Formula;
use crate::linear::{Linear, Var};
use crate::schedule::{Schedule, ScheduleMap, Tree};
use crate::yaml::Reader;
use crate::{Affine, DEFAULT_BUDGET, Dim, Error, Id, Map, Result, Set, Tuple};

/// What may be spent on one file outside [`with_budget`](crate::with_budget).
const FILE_BUDGET: u64 = 4 * DEFAULT_BUDGET;

/// The code of a schedule, valid for the parameter values in its context.
///
/// The loop of the band member at depth `d` has the iterator `cd`, with underscores after the `c`
/// if that name is taken. A member whose value the outer loops fix gets no loop. A constant that
/// does not fit in 64 bits is an [`Error::Overflow`].
pub fn generate(schedule: &Schedule) -> Result<Node> {
    Speller::narrow(&tree_names(schedule)?)
        .generate(&schedule.context, |at| walk::generate(schedule, at))
}

/// A schedule in either of isl's forms.
#[derive(Clone, Debug)]
pub enum Input {
    Tree(Schedule),
    Map(ScheduleMap),
}

impl FromStr for Input {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_tree = Reader::new(text).is_at_mapping();
        if is_tree { text.parse().map(Self::Tree) } else { text.parse().map(Self::Map) }
    }
}

impl Input {
    /// As [`generate`], but constants of any size become [`Expr::Wide`].
    pub fn generate(&self) -> Result<Node> {
        let speller = Speller::wide(&self.names()?);
        match self {
            Self::Tree(tree) => speller.generate(&tree.context, |at| walk::generate(tree, at)),
            Self::Map(map) => speller.generate(&map.context, |at| flat::generate(map, at)),
        }
    }

    fn names(&self) -> Result<Vec<Id>> {
        match self {
            Self::Tree(tree) => tree_names(tree),
            Self::Map(ScheduleMap { dates, context, options }) => {
                let statements = dates.iter().filter_map(|map| map.input().name().cloned());
                let params = [dates.param_ids(), context.param_ids(), options.param_ids()];
                Ok(params.into_iter().flatten().chain(statements).collect())
            }
        }
    }
}

/// A C fragment for the text of a `.st` or `.in` file, with statements as calls and with `min`,
/// `max` and `floord` left for the includer to define.
///
/// ```
/// let code = tilery_poly::ast::codegen("[n] -> { S[i] -> [i] : 0 <= i < n and i mod 3 = 1 }")?;
/// assert_eq!(code, "for (int c0 = 1; c0 < n; c0 += 3)\n  S(c0);\n");
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn codegen(text: &str) -> Result<String> {
    metered_by(FILE_BUDGET, || {
        let input: Input = text.parse()?;
        let is_identifier = |name: &str| {
            name.chars().all(|c| c.is_alphanumeric() || c == '_')
                && name.starts_with(|c: char| !c.is_numeric())
        };
        if let Some(name) = input.names()?.iter().find(|name| !is_identifier(name.name())) {
            return Err(Error::InvalidSchedule(format!("{name:?} is not a name in C")));
        }
        Ok(input.generate()?.to_string())
    })
}

/// The parameters and the statements, which no iterator may hide.
fn tree_names(schedule: &Schedule) -> Result<Vec<Id>> {
    let mut names = [schedule.domain.param_ids(), schedule.context.param_ids()].concat();
    let mut statements: Vec<&Tuple> = schedule.domain.iter().filter_map(Set::tuple).collect();
    for node in schedule.root.nodes()? {
        match node {
            Tree::Leaf | Tree::Mark(..) => {}
            Tree::Band(band, _) => {
                let functions = band.members.iter().flat_map(|member| member.value.iter());
                let mut params = band.isolated.as_ref().map(Set::param_ids).unwrap_or_default();
                for case in functions.flat_map(|function| &function.cases) {
                    let tests = case.domain.constraints().iter().map(|test| &test.expr);
                    tests.chain(&case.values).for_each(|expr| expr.collect_params(&mut params));
                }
                names.extend(params);
            }
            Tree::Sequence(children) | Tree::Set(children) => {
                names.extend(children.iter().flat_map(|(filter, _)| filter.param_ids()));
            }
            Tree::Filter(filter, _) => names.extend(filter.param_ids()),
            Tree::Context(set, _) | Tree::Guard(set, _) => names.extend(set.param_ids()),
            Tree::Extension(map, _) | Tree::Expansion { expansion: map, .. } => {
                names.extend(map.param_ids());
                statements.extend(map.iter().map(Map::output));
            }
        }
    }
    names.extend(statements.into_iter().filter_map(Tuple::name).cloned());
    Ok(names)
}

impl Speller {
    fn generate(&self, known: &Set, items: impl Fn(&Context) -> Result<Vec<Item>>) -> Result<Node> {
        if known.rank() > 0 {
            return Err(Error::InvalidSchedule(
                "the context constrains more than parameters".into(),
            ));
        }
        metered(|| {
            let context = Context::new(&known.formula)?;
            let mut items = if known.is_empty()? { Vec::new() } else { items(&context)? };
            self.block(&mut items, &context)
        })
    }
}

/// An expression that equals `value` wherever `context` holds: the modulo extraction of the paper.
///
/// A floor becomes a plain `/` or `%` if the context proves a congruent dividend non-negative,
/// and the cheapest such spelling wins. The dimensions of the context are named like iterators:
/// `c0`, `c1` and so on.
///
/// ```
/// use tilery_poly::{Affine, Dim, Id, Set, ast};
///
/// let i = Affine::var(Dim::Param(Id::new("i")));
/// let remainder = ast::expression(&Set::params(&[i.at_most(0)]), &i.modulo(4))?;
/// assert_eq!(remainder.to_string(), "3 - (3 - i) % 4");
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn expression(context: &Set, value: &Affine<Dim>) -> Result<Expr> {
    let mut params = context.param_ids();
    let value = Linear::from(value).substitute(&as_iterator);
    value.collect_params(&mut params);
    metered(|| Speller::wide(&params).value(&value, &Context::new(&on_iterators(context))?))
}

/// A test of whether a point of `context` is in `set`, with names as in [`expression`].
///
/// ```
/// let test = tilery_poly::ast::condition(&"{ : }".parse()?, &"[i] -> { : i mod 4 = 0 }".parse()?)?;
/// assert_eq!(test.to_string(), "i % 4 == 0");
/// # Ok::<(), tilery_poly::Error>(())
/// ```
pub fn condition(context: &Set, set: &Set) -> Result<Expr> {
    let speller = Speller::wide(&[context.param_ids(), set.param_ids()].concat());
    metered(|| {
        let context = Context::new(&on_iterators(context))?;
        let tests = any_piece(&on_iterators(set), &context)?;
        tests.map_or(Ok(Expr::Int(0)), |tests| speller.all_pass(&tests, &context))
    })
}

fn on_iterators(set: &Set) -> Formula {
    set.formula.substitute(&as_iterator)
}

fn as_iterator(var: &Var) -> Option<Linear> {
    if let Var::Out(depth) = *var { Some(Linear::var(Var::In(depth))) } else { None }
}
