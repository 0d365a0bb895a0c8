//! Unions of sets, maps or functions over different tuples.

use indexmap::IndexMap;
use indexmap::map::Entry;

use crate::budget::metered;
use crate::formula::try_all;
use crate::{Function, Id, Map, Result, Set, Tuple};

/// At most one member for each choice of tuples, in order of first appearance.
///
/// Operations pair the members that have the same tuples, so no two unions are incompatible.
///
/// ```
/// use tilery_poly::{UnionMap, UnionSet};
///
/// let instances: UnionSet = "{ S[0:9]; T[] }".parse()?;
/// let writes: UnionMap = "{ S[i] -> A[i + 1]; T[] -> A[0]; U[] -> B[] }".parse()?;
/// assert!(instances.apply(&writes)?.is_equal(&"{ A[0:10] }".parse()?)?);
/// # Ok::<(), tilery_poly::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Union<T> {
    members: IndexMap<Tuples, T>,
}

pub type UnionSet = Union<Set>;
pub type UnionMap = Union<Map>;
pub type UnionFunction = Union<Function>;

/// The input and the output. A set has no input, and a parameter set has neither.
type Tuples = (Option<Tuple>, Option<Tuple>);

impl<T> Default for Union<T> {
    fn default() -> Self {
        Self { members: IndexMap::new() }
    }
}

impl<T> Union<T> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> + Clone {
        self.members.values()
    }

    /// The union of the results of an operation on each member.
    pub fn try_map<U, C: FromIterator<U>>(&self, change: impl FnMut(&T) -> Result<U>) -> Result<C> {
        metered(|| self.iter().map(change).collect())
    }
}

impl<T> IntoIterator for Union<T> {
    type Item = T;
    type IntoIter = indexmap::map::IntoValues<Tuples, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.members.into_values()
    }
}

/// The operations that unions of sets and of maps share.
macro_rules! union_of {
    ($member:ident, $tuples:expr) => {
        impl FromIterator<$member> for Union<$member> {
            fn from_iter<I: IntoIterator<Item = $member>>(members: I) -> Self {
                let mut union = Self::default();
                members.into_iter().for_each(|member| union.insert(member));
                union
            }
        }

        impl From<$member> for Union<$member> {
            fn from(member: $member) -> Self {
                Self::from_iter([member])
            }
        }

        impl Union<$member> {
            /// Adds the points of `member`.
            pub fn insert(&mut self, member: $member) {
                if member.formula.pieces.is_empty() {
                    return;
                }
                match self.members.entry($tuples(&member)) {
                    Entry::Occupied(old) => old.into_mut().formula.absorb(&member.formula),
                    Entry::Vacant(place) => drop(place.insert(member)),
                }
            }

            pub fn union(&self, other: &Self) -> Self {
                self.iter().chain(other.iter()).cloned().collect()
            }

            pub fn intersect(&self, other: &Self) -> Result<Self> {
                let pairs = self.paired_with(other).filter_map(|(own, other)| Some((own, other?)));
                metered(|| pairs.map(|(own, other)| own.intersect(other)).collect())
            }

            pub fn subtract(&self, other: &Self) -> Result<Self> {
                self.change_where_paired(other, $member::subtract)
            }

            /// A simpler description that has the same intersection with `context`.
            pub fn gist(&self, context: &Self) -> Result<Self> {
                let pairs = self.paired_with(context).filter_map(|(own, at)| Some((own, at?)));
                metered(|| pairs.map(|(own, context)| own.gist(context)).collect())
            }

            pub fn is_empty(&self) -> Result<bool> {
                metered(|| try_all(self.iter(), $member::is_empty))
            }

            pub fn is_subset(&self, other: &Self) -> Result<bool> {
                metered(|| {
                    try_all(self.paired_with(other), |(own, other)| {
                        other.map_or_else(|| own.is_empty(), |other| own.is_subset(other))
                    })
                })
            }

            pub fn is_equal(&self, other: &Self) -> Result<bool> {
                metered(|| Ok(self.is_subset(other)? && other.is_subset(self)?))
            }

            pub fn is_disjoint(&self, other: &Self) -> Result<bool> {
                Ok(self.intersect(other)?.members.is_empty())
            }

            pub fn intersect_params(&self, params: &Set) -> Result<Self> {
                self.try_map(|member| member.intersect_params(params))
            }

            pub fn gist_params(&self, context: &Set) -> Result<Self> {
                self.try_map(|member| member.gist_params(context))
            }

            pub fn coalesce(&self) -> Result<Self> {
                self.try_map($member::coalesce)
            }

            pub fn coalesce_slanted(&self) -> Result<Self> {
                self.try_map($member::coalesce_slanted)
            }

            pub fn simple_hull(&self) -> Result<Self> {
                self.try_map($member::simple_hull)
            }

            pub fn affine_hull(&self) -> Result<Self> {
                self.try_map($member::affine_hull)
            }

            /// The lexicographic minimum of each member.
            pub fn lexmin(&self) -> Result<Self> {
                self.try_map($member::lexmin)
            }

            /// The lexicographic maximum of each member.
            pub fn lexmax(&self) -> Result<Self> {
                self.try_map($member::lexmax)
            }

            /// The parameter values for which it has a point.
            pub fn param_set(&self) -> Result<Set> {
                let sets: UnionSet = self.try_map($member::param_set)?;
                Ok(sets.into_iter().next().unwrap_or_else(Set::no_params))
            }

            /// The parameters that its constraints mention, in order.
            pub fn param_ids(&self) -> Vec<Id> {
                let mut ids: Vec<_> = self.iter().flat_map($member::param_ids).collect();
                ids.sort();
                ids.dedup();
                ids
            }

            fn paired_with<'a>(
                &'a self,
                other: &'a Self,
            ) -> impl Iterator<Item = (&'a $member, Option<&'a $member>)> {
                self.members.iter().map(|(tuples, own)| (own, other.members.get(tuples)))
            }

            fn change_where_paired(
                &self,
                other: &Self,
                change: fn(&$member, &$member) -> Result<$member>,
            ) -> Result<Self> {
                let changed = self.paired_with(other).map(|(own, other)| {
                    other.map_or_else(|| Ok(own.clone()), |other| change(own, other))
                });
                metered(|| changed.collect())
            }
        }
    };
}

union_of!(Set, |set: &Set| (None, set.tuple.clone()));
union_of!(Map, |map: &Map| (Some(map.input.clone()), Some(map.output.clone())));

impl UnionSet {
    /// The member with this tuple.
    pub fn get(&self, tuple: &Tuple) -> Option<&Set> {
        self.members.get(&(None, Some(tuple.clone())))
    }

    /// The member that is a set of parameter values.
    pub fn get_params(&self) -> Option<&Set> {
        self.members.get(&(None, None))
    }

    /// The image under a map.
    pub fn apply(&self, map: &UnionMap) -> Result<Self> {
        metered(|| map.intersect_domain(self)?.range())
    }

    /// The maps whose pairs these points are. Members that are not pairs are left out.
    pub fn unwrap(&self) -> UnionMap {
        self.iter().filter_map(Set::unwrap).collect()
    }

    /// Each point to itself.
    pub fn identity(&self) -> Result<UnionMap> {
        let tuples = self.iter().filter_map(Set::tuple);
        tuples.cloned().map(Map::identity).collect::<UnionMap>().intersect_domain(self)
    }

    /// What it says of the points of `tuple`: a parameter set stands for all of them.
    fn restriction(&self, tuple: &Tuple) -> Option<Set> {
        match (self.get(tuple), self.get_params()) {
            (Some(points), Some(params)) => Some(points.union(params)),
            (points, params) => points.or(params).cloned(),
        }
    }
}

impl UnionMap {
    /// The member with these tuples.
    pub fn get(&self, input: &Tuple, output: &Tuple) -> Option<&Map> {
        self.members.get(&(Some(input.clone()), Some(output.clone())))
    }

    pub fn reverse(&self) -> Self {
        self.iter().map(Map::reverse).collect()
    }

    pub fn domain(&self) -> Result<UnionSet> {
        self.try_map(Map::domain)
    }

    pub fn range(&self) -> Result<UnionSet> {
        self.try_map(Map::range)
    }

    /// The differences `output - input` of the members whose two tuples are equal.
    pub fn deltas(&self) -> Result<UnionSet> {
        metered(|| self.iter().filter(|map| map.input == map.output).map(Map::deltas).collect())
    }

    pub fn wrap(&self) -> UnionSet {
        self.iter().map(Map::wrap).collect()
    }

    pub fn domain_map(&self) -> Self {
        self.iter().map(Map::domain_map).collect()
    }

    pub fn range_map(&self) -> Self {
        self.iter().map(Map::range_map).collect()
    }

    /// This map and then `next`.
    pub fn apply_range(&self, next: &Self) -> Result<Self> {
        let mut by_input: IndexMap<&Tuple, Vec<&Map>> = IndexMap::new();
        next.iter().for_each(|map| by_input.entry(&map.input).or_default().push(map));
        let composed = self.iter().flat_map(|first| {
            let seconds = by_input.get(&first.output).into_iter().flatten();
            seconds.map(|second| first.apply_range(second))
        });
        metered(|| composed.collect())
    }

    /// The same outputs, reached from the images of the inputs under `map`.
    pub fn apply_domain(&self, map: &Self) -> Result<Self> {
        map.reverse().apply_range(self)
    }

    pub fn intersect_domain(&self, domain: &UnionSet) -> Result<Self> {
        let restrict = |map: &Map| Some(map.intersect_domain(&domain.restriction(&map.input)?));
        metered(|| self.iter().filter_map(restrict).collect())
    }

    pub fn intersect_range(&self, range: &UnionSet) -> Result<Self> {
        let restrict = |map: &Map| Some(map.intersect_range(&range.restriction(&map.output)?));
        metered(|| self.iter().filter_map(restrict).collect())
    }

    pub fn subtract_domain(&self, domain: &UnionSet) -> Result<Self> {
        metered(|| self.subtract(&self.intersect_domain(domain)?))
    }

    pub fn subtract_range(&self, range: &UnionSet) -> Result<Self> {
        metered(|| self.subtract(&self.intersect_range(range)?))
    }

    /// The same pairs as explicit functions, if each member is one.
    pub fn to_function(&self) -> Result<UnionFunction> {
        self.try_map(Map::to_function)
    }
}

/// Functions with the same tuples become one, so their domains must not overlap.
impl FromIterator<Function> for UnionFunction {
    fn from_iter<I: IntoIterator<Item = Function>>(functions: I) -> Self {
        let mut union = Self::default();
        for function in functions {
            let tuples = (Some(function.input.clone()), Some(function.output.clone()));
            match union.members.entry(tuples) {
                Entry::Occupied(old) => old.into_mut().cases.extend(function.cases),
                Entry::Vacant(place) => drop(place.insert(function)),
            }
        }
        union
    }
}

impl UnionFunction {
    /// The member with these tuples.
    pub fn get(&self, input: &Tuple, output: &Tuple) -> Option<&Function> {
        self.members.get(&(Some(input.clone()), Some(output.clone())))
    }

    pub fn to_map(&self) -> UnionMap {
        self.iter().map(Function::to_map).collect()
    }
}
