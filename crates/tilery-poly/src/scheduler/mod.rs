//! Finds a schedule for statements from the dependences between their instances.
//!
//! A *row* gives each statement an affine function of its instances. A *band* is a list of
//! independent rows along none of which a dependence runs backwards, so its loops can be permuted
//! and tiled. Each row is the least solution of an integer program: parallel if it can be, and then
//! with the shortest dependences. Skewing, shifting and reversal are just its coefficients.
//!
//! ```
//! use tilery_poly::scheduler::Constraints;
//!
//! let problem: Constraints = r#"
//! domain: "[n] -> { S[t, i] : 0 <= t, i < n }"
//! validity: "{ S[t, i] -> S[t + 1, j] : i - 1 <= j <= i + 1 }"
//! "#.parse()?;
//! let skewed = "[n] -> { S[t, i] -> [t, t + i] : 0 <= t, i < n }".parse()?;
//! assert!(problem.schedule()?.dates()?.is_equal(&skewed)?);
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! [`Constraints::schedule`] builds a whole tree. A caller with a cost model of its own takes one
//! [`band`] at a time, between calls of [`components`].
//!
//! Sources: Bondhugula, Hartono, Ramanujam and Sadayappan, "A practical automatic polyhedral
//! parallelizer and locality optimizer" (2008); Verdoolaege and Janssens, "Scheduling for PPCG"
//! (2017); Feautrier, "Some efficient solutions to the affine scheduling problem, part II" (1992).

mod cone;
mod graph;
mod rows;
mod tree;

use std::str::FromStr;

pub use graph::{Edge, Roles, Row, Vertex, components};
pub use rows::band;

use crate::budget::metered;
use crate::schedule::Schedule;
use crate::yaml::Reader;
use crate::{Error, Map, Result, Set, UnionMap, UnionSet};

/// A scheduling problem. It is read from the YAML of isl's `.sc` files.
#[derive(Clone, Debug)]
pub struct Constraints {
    pub domain: UnionSet,
    /// What the parameters are known to satisfy.
    pub context: Set,
    /// Each instance to those that must run after it.
    pub validity: UnionMap,
    /// Pairs that should run close together.
    pub proximity: UnionMap,
    /// Pairs that a parallel loop must keep in one iteration.
    pub coincidence: UnionMap,
}

impl Constraints {
    pub fn on(domain: UnionSet) -> Self {
        let (validity, proximity, coincidence) = Default::default();
        Self { domain, context: Set::params(&[]), validity, proximity, coincidence }
    }

    /// A schedule that has passed [`Self::admits`].
    pub fn schedule(&self) -> Result<Schedule> {
        metered(|| {
            let (domain, context) = (self.domain.clone(), self.context.clone());
            let schedule = Schedule { domain, context, root: tree::build(self)? };
            match self.admits(&schedule)? {
                true => Ok(schedule),
                false => Err(Error::InvalidSchedule("it reverses a dependence".into())),
            }
        })
    }

    /// Whether a schedule, from any source, runs the first of each validity pair before the second.
    pub fn admits(&self, schedule: &Schedule) -> Result<bool> {
        metered(|| {
            let dates = schedule.dates()?;
            let instances = self.domain.intersect_params(&self.context)?;
            let pairs = self.validity.subtract(&instances.identity()?)?;
            let mut is_ordered = instances.is_subset(&dates.domain()?)?;
            for dated in pairs.apply_range(&dates)?.apply_domain(&dates)?.iter() {
                is_ordered &= dated.is_subset(&Map::lex_less(dated.input().clone()))?;
            }
            Ok(is_ordered)
        })
    }
}

impl FromStr for Constraints {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut problem = Self::on(UnionSet::default());
        let mut entry = |reader: &mut Reader, key: &str, offset| {
            match key {
                "domain" => problem.domain = reader.object()?,
                "context" => problem.context = reader.object()?,
                "validity" => problem.validity = reader.object()?,
                "proximity" => problem.proximity = reader.object()?,
                "coincidence" => problem.coincidence = reader.object()?,
                _ => return Err(reader.error(offset, format!("unknown key `{key}`"))),
            }
            Ok(())
        };
        metered(|| Reader::read(text, |reader| reader.mapping(&mut entry)))?;
        Ok(problem)
    }
}
