//! Names, tuples and dimensions: what the coordinates of a point mean.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

/// The name of a parameter, statement, iterator or mark. Ids are equal when their names are.
///
/// Each distinct name is stored once, for the life of the process, so an `Id` is a plain pointer.
#[derive(Clone)]
pub struct Id(&'static Name);

struct Name {
    /// The first bytes of the text, which decide most comparisons in one instruction.
    prefix: u64,
    text: Box<str>,
}

/// A node of a tree that branches on the bits of a hash. It only grows, so reading takes no lock.
struct Node {
    name: Name,
    children: [OnceLock<Box<Node>>; 4],
}

static NAMES: OnceLock<Box<Node>> = OnceLock::new();

impl Id {
    pub fn new(name: &str) -> Self {
        let create = || {
            let bytes = std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0));
            let prefix = u64::from_be_bytes(bytes);
            Box::new(Node {
                name: Name { prefix, text: name.into() },
                children: Default::default(),
            })
        };
        let mut path = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let mut node: &'static Node = NAMES.get_or_init(create);
        while *node.name.text != *name {
            node = node.children[path as usize % 4].get_or_init(create);
            path = path.rotate_right(2);
        }
        Self(&node.name)
    }

    pub fn name(&self) -> &str {
        &self.0.text
    }
}

impl PartialEq for Id {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Id {}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Ord for Id {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        self.0.prefix.cmp(&other.0.prefix).then_with(|| self.name().cmp(other.name()))
    }
}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// `stem`, with enough underscores that no number after it makes one of the `taken` names.
pub(crate) fn unused_prefix(stem: &str, taken: &[Id]) -> String {
    let mut prefix = String::from(stem);
    let is_number = |text: &str| text.parse::<usize>().is_ok();
    while taken.iter().any(|id| id.name().strip_prefix(&prefix).is_some_and(is_number)) {
        prefix.push('_');
    }
    prefix
}

/// A variable of a set or a map. The dimensions of a set are `Out`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Param(Id),
    In(usize),
    Out(usize),
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Param(id) => id.fmt(f),
            Self::In(position) => write!(f, "i{position}"),
            Self::Out(position) => write!(f, "o{position}"),
        }
    }
}

/// The shape of a point: `S[i, j]`, `[i]`, or a wrapped pair such as `[S[i] -> A[j]]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tuple {
    name: Option<Id>,
    rank: usize,
    halves: Option<Arc<(Tuple, Tuple)>>,
}

impl Tuple {
    pub fn named(name: Id, rank: usize) -> Self {
        Self::anonymous(rank).with_name(name)
    }

    pub fn anonymous(rank: usize) -> Self {
        Self { name: None, rank, halves: None }
    }

    /// `[first -> second]`, whose dimensions are those of `first` and then those of `second`.
    pub fn pair(first: Tuple, second: Tuple) -> Self {
        Self { name: None, rank: first.rank + second.rank, halves: Some(Arc::new((first, second))) }
    }

    pub fn with_name(self, name: Id) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn name(&self) -> Option<&Id> {
        self.name.as_ref()
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Its dimensions and the tuples nested in it, counted together.
    pub(crate) fn size(&self) -> usize {
        self.halves().map_or(self.rank, |(first, second)| 2 + first.size() + second.size())
    }

    /// The two tuples of a [pair](Self::pair).
    pub fn halves(&self) -> Option<(&Tuple, &Tuple)> {
        self.halves.as_deref().map(|(first, second)| (first, second))
    }
}
