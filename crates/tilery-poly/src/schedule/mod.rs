//! Schedule trees and maps: the order in which the instances of statements run.
//!
//! Two instances are ordered by the first node, from the root, that tells them apart: a band by
//! the lexicographic order of its members' values, a sequence by the position of their filters.
//! A [`Schedule`] is read and printed as isl's YAML.
//!
//! ```
//! use tilery_poly::schedule::{Schedule, Tree};
//!
//! let mut schedule: Schedule = r#"
//! domain: "[n] -> { S[i] : 0 <= i < n }"
//! child:
//!   schedule: "[{ S[i] -> [i] }]"
//! "#.parse()?;
//! if let Tree::Band(band, child) = schedule.root {
//!     schedule.root = Tree::Band(band.tiles(&[8]), Box::new(Tree::Band(band, child)));
//! }
//! let dates = "[n] -> { S[i] -> [floor(i/8), i] : 0 <= i < n }".parse()?;
//! assert!(schedule.dates()?.is_equal(&dates)?);
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! Sources: Verdoolaege, Guelton, Grosser and Cohen, "Schedule trees" (2014); the isl manual.

mod dates;
mod read;
mod write;

pub(crate) use dates::padded;
pub(crate) use read::schedule as read_schedule;

use crate::formula::{Case, Conjunction};
use crate::int::Int;
use crate::linear::{Linear, Var};
use crate::set::check_dims;
use crate::{Affine, Dim, Error, Function, Id, Result, Set, Tuple};
use crate::{UnionFunction, UnionMap, UnionSet};

/// How deep the nodes of a tree, and the loops of its code, may nest.
pub const DEPTH_LIMIT: usize = 128;

/// Statement instances, and an order on them.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The instances. Each tuple is named after its statement.
    pub domain: UnionSet,
    /// What the parameters are known to satisfy.
    pub context: Set,
    pub root: Tree,
}

/// An order given by dates. Its text is the three fields in turn, as in isl's `.in` files.
#[derive(Clone, Debug)]
pub struct ScheduleMap {
    /// An instance runs once at each of its dates. Dates of one tuple compare lexicographically.
    pub dates: UnionMap,
    /// What the parameters are known to satisfy.
    pub context: Set,
    /// Dates to `atomic[d]`, `separate[d]`, `unroll[d]` or `separation_class[[d] -> [class]]`,
    /// for the loop of dimension `d`.
    pub options: UnionMap,
}

/// The *outer dates* of a node are the values of the band members above it, outermost first.
#[derive(Clone, Debug)]
pub enum Tree {
    /// Statements that reach it are not ordered. Generated code runs the instances of each in
    /// lexicographic order.
    Leaf,
    Band(Band, Box<Tree>),
    /// Children that run one after the other, each on the instances in its filter.
    Sequence(Vec<(UnionSet, Tree)>),
    /// As a sequence, but any order of the children would do.
    Set(Vec<(UnionSet, Tree)>),
    /// Only these instances go on.
    Filter(UnionSet, Box<Tree>),
    /// A label that comes back around the code of the subtree.
    Mark(Id, Box<Tree>),
    /// What the code below may assume of the parameters and the outer dates.
    Context(Set, Box<Tree>),
    /// A condition on the parameters and the outer dates that is tested here.
    Guard(Set, Box<Tree>),
    /// More instances, given by the outer dates, for each iteration of the enclosing loops.
    Extension(UnionMap, Box<Tree>),
    /// Each instance stands for a group of others.
    Expansion {
        /// Each group to its members.
        expansion: UnionMap,
        /// Each member to its group.
        contraction: UnionFunction,
        child: Box<Tree>,
    },
}

/// Nested loops, outermost first.
#[derive(Clone, Debug)]
pub struct Band {
    pub members: Vec<Member>,
    /// Whether the members may be reordered, and so tiled.
    pub permutable: bool,
    /// Iterations, as `[outer dates -> members]`, that get loops of their own: full tiles, say.
    pub isolated: Option<Set>,
}

/// One loop.
#[derive(Clone, Debug)]
pub struct Member {
    /// The iteration in which each instance runs, as `[value]`.
    pub value: UnionFunction,
    pub kind: LoopKind,
    /// Its kind in the isolated iterations of the band.
    pub isolated_kind: LoopKind,
    /// Whether its iterations may run in parallel.
    pub coincident: bool,
}

/// How a loop trades code size for guards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopKind {
    /// Statements, and pieces of one, share a loop where their instances interleave.
    #[default]
    Default,
    /// Each statement appears once, under a guard if it skips some iterations.
    Atomic,
    /// A loop for each range of iterations in which the same statements run.
    Separate,
    /// No loop, but a copy of the body for each iteration.
    Unroll,
}

impl LoopKind {
    pub(crate) const ALL: [Self; 4] = [Self::Default, Self::Atomic, Self::Separate, Self::Unroll];

    /// The name of its option in isl's notation.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Atomic => "atomic",
            Self::Separate => "separate",
            Self::Unroll => "unroll",
        }
    }
}

impl Tree {
    /// A sequence whose children hold whole statements.
    pub fn sequence(children: impl IntoIterator<Item = (Vec<Tuple>, Tree)>) -> Self {
        let filter = |statements: Vec<Tuple>| statements.into_iter().map(Set::universe).collect();
        Self::Sequence(children.into_iter().map(|(own, child)| (filter(own), child)).collect())
    }

    pub fn children(&self) -> impl Iterator<Item = &Tree> {
        let (only, several) = match self {
            Self::Leaf => (None, &[][..]),
            Self::Sequence(children) | Self::Set(children) => (None, &children[..]),
            Self::Band(_, child)
            | Self::Filter(_, child)
            | Self::Mark(_, child)
            | Self::Context(_, child)
            | Self::Guard(_, child)
            | Self::Extension(_, child)
            | Self::Expansion { child, .. } => (Some(&**child), &[][..]),
        };
        only.into_iter().chain(several.iter().map(|(_, child)| child))
    }

    /// All its nodes, unless they nest too deeply.
    pub(crate) fn nodes(&self) -> Result<Vec<&Tree>> {
        let (mut nodes, mut done) = (vec![self], 0);
        for _ in 0..=DEPTH_LIMIT {
            let below: Vec<_> = nodes[done..].iter().flat_map(|node| node.children()).collect();
            if below.is_empty() {
                return Ok(nodes);
            }
            done = nodes.len();
            nodes.extend(below);
        }
        Err(Error::InvalidSchedule(format!("more than {DEPTH_LIMIT} nodes are nested")))
    }
}

impl Band {
    pub fn new(members: Vec<Member>) -> Self {
        Self { members, permutable: false, isolated: None }
    }

    /// The loops over its tiles, to put above it. There is a positive size for each of its first
    /// members. The order stays valid if the band is permutable.
    pub fn tiles(&self, sizes: &[i64]) -> Self {
        assert!(sizes.len() <= self.members.len(), "there are more tile sizes than members");
        let members = self.members.iter().zip(sizes).map(|(member, &size)| {
            assert!(size > 0, "a tile size is not positive");
            let value = member.value.iter().cloned().map(|mut function| {
                for value in function.cases.iter_mut().flat_map(|case| &mut case.values) {
                    *value = value.floor_div(&Int::from(size));
                }
                function
            });
            Member { coincident: member.coincident, ..Member::of(value.collect()) }
        });
        Self { permutable: self.permutable, ..Self::new(members.collect()) }
    }
}

impl Member {
    /// From the iteration of each statement's instances, over `Out` and parameters.
    pub fn new(values: impl IntoIterator<Item = (Tuple, Affine<Dim>)>, kind: LoopKind) -> Self {
        let functions = values.into_iter().map(|(input, value)| {
            check_dims(&value, 0, input.rank());
            let value = Linear::from(&value).substitute(&|var| match *var {
                Var::Out(position) => Some(Linear::var(Var::In(position))),
                _ => None,
            });
            let cases = vec![Case { domain: Conjunction::default(), values: vec![value] }];
            Function { input, output: Tuple::anonymous(1), cases }
        });
        Self { kind, ..Self::of(functions.collect()) }
    }

    /// With no options.
    pub fn of(value: UnionFunction) -> Self {
        let kind = LoopKind::Default;
        Self { value, kind, isolated_kind: kind, coincident: false }
    }

    /// A function with no input stands for every statement.
    pub(crate) fn cases(&self, statement: &Tuple) -> &[Case] {
        let of = |input: &Tuple| self.value.get(input, &Tuple::anonymous(1));
        of(statement).or_else(|| of(&Tuple::anonymous(0))).map_or(&[], |function| &function.cases)
    }
}

/// Checks that a set on dates has one dimension for each.
pub(crate) fn check_rank(what: &str, rank: usize, dates: usize) -> Result<()> {
    if rank == dates {
        return Ok(());
    }
    Err(Error::InvalidSchedule(format!(
        "the {what} has {rank} dimensions, but should have {dates}"
    )))
}

/// The error for instances to which a band gives no value.
pub(crate) fn unscheduled(statement: &Tuple) -> Error {
    Error::Unscheduled(statement.name().cloned().unwrap_or_else(|| Id::new(&statement.to_string())))
}
