//! Value-based dataflow: which writes can have produced the value that a read sees.
//!
//! A write reaches a read of the same element if it is earlier, and no certain write or kill of
//! that element falls strictly between them. It must be the source if it is certain and no other
//! instance reaches the read.
//!
//! ```
//! use tilery_poly::flow::Accesses;
//!
//! // for (i = 0; i < 9; i++) S: a[i] = a[i - 1];
//! let accesses = Accesses {
//!     sinks: vec!["{ S[i] -> a[i - 1] }".parse()?],
//!     must_sources: vec!["{ S[i] -> a[i] }".parse()?],
//!     schedule: "{ S[i] -> [i] : 0 <= i < 9 }".parse()?,
//!     ..Accesses::default()
//! };
//! let flow = &accesses.flow()?[0];
//! assert!(flow.sources[0].must.is_equal(&"{ S[i] -> [S[i + 1] -> a[i]] : 0 <= i < 8 }".parse()?)?);
//! assert!(flow.must_no_source.is_equal(&"{ S[0] -> a[-1] }".parse()?)?);
//! # Ok::<(), tilery_poly::Error>(())
//! ```
//!
//! The last certain write is a lexicographic maximum of dates. It is sought first among the dates
//! that share the longest prefix with the read's, so each level sees only the reads still open.
//!
//! Sources: Feautrier, "Dataflow analysis of array and scalar references" (1991); Maslov, "Lazy
//! array data-flow dependence analysis" (1994).

mod text;

use crate::budget::metered;
use crate::formula::Formula;
use crate::map::ordered_at;
use crate::schedule::padded;
use crate::{Map, Result, Set, Tuple, UnionMap};

/// Each access is a map from the instances of a statement to the elements of an array.
///
/// It is read from the YAML of isl's `.ai` files.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// The reads.
    pub sinks: Vec<Map>,
    /// The writes that certainly happen.
    pub must_sources: Vec<Map>,
    /// The writes that may happen.
    pub may_sources: Vec<Map>,
    /// The points where an element's value dies. A kill hides earlier writes but is no source.
    pub kills: Vec<Map>,
    /// The one date of each instance, as from [`Schedule::dates`](crate::schedule::Schedule::dates).
    /// Dates compare lexicographically, short ones padded with zeros. An instance with no date
    /// does not run.
    pub schedule: UnionMap,
}

/// Where the values that one sink reads come from.
#[derive(Clone, Debug)]
pub struct Flow {
    /// The sources that reach it, in the order of [`Source`].
    pub sources: Vec<Dependence>,
    /// The part of the sink that no write or kill precedes.
    pub must_no_source: Map,
    /// The part of the sink that no certain write or kill precedes.
    pub may_no_source: Map,
}

/// The unions of the relations in each [`Flow`], read and printed as isl's `.flow` files.
#[derive(Clone, Debug, Default)]
pub struct Relations {
    pub must_dependence: UnionMap,
    pub may_dependence: UnionMap,
    pub must_no_source: UnionMap,
    pub may_no_source: UnionMap,
}

/// A position in one of the lists of [`Accesses`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Must(usize),
    May(usize),
}

/// Relations from the instances of a source to pairs `[sink instance -> element]`.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: Source,
    /// The writes that reach the read.
    pub may: Map,
    /// The part of `may` where the write is certainly the source.
    pub must: Map,
}

/// A source or a kill, seen from the reads `[sink instance -> element]`.
struct Writer {
    /// `None` for a kill.
    source: Option<Source>,
    /// Each read to the instances that write its element, at any time.
    instances: Map,
    dates: Map,
}

impl Writer {
    fn is_certain(&self) -> bool {
        !matches!(self.source, Some(Source::May(_)))
    }
}

/// The dates from which a write can reach each read.
struct Window {
    /// The date of the last certain write or kill.
    last: Map,
    /// All dates before the read's.
    earlier: Map,
    /// The reads that have no `last`.
    open: Set,
}

impl Accesses {
    /// The flow into each sink, in order.
    pub fn flow(&self) -> Result<Vec<Flow>> {
        let schedule = padded(self.schedule.iter());
        self.sinks.iter().map(|sink| metered(|| self.flow_into(sink, &schedule))).collect()
    }

    /// The flow into all sinks together.
    pub fn relations(&self) -> Result<Relations> {
        let mut all = Relations::default();
        for flow in self.flow()? {
            for Dependence { may, must, .. } in flow.sources {
                all.may_dependence.insert(may);
                all.must_dependence.insert(must);
            }
            all.must_no_source.insert(flow.must_no_source);
            all.may_no_source.insert(flow.may_no_source);
        }
        Ok(all)
    }

    fn flow_into(&self, sink: &Map, schedule: &UnionMap) -> Result<Flow> {
        let dates = dates_of(sink.input(), schedule);
        let sink = sink.intersect_domain(&dates.domain()?)?;
        let writers = self.writers(&sink, schedule)?;
        let window = Window::new(&sink.domain_map().apply_range(&dates)?, &writers)?;
        let reaching = writers.iter().map(|writer| window.reaching(writer));
        let reaching = reaching.collect::<Result<Vec<_>>>()?;
        let (mut sources, mut unwritten) = (Vec::new(), window.open.clone());
        for (writer, own) in writers.iter().zip(&reaching) {
            let Some(source) = writer.source.filter(|_| !own.formula.pieces.is_empty()) else {
                continue;
            };
            let mut must = own.with(Formula::default());
            if writer.is_certain() {
                must = unrivalled(own, &reaching)?;
            } else {
                unwritten = unwritten.subtract(&own.domain()?)?;
            }
            sources.push(Dependence { source, may: own.reverse(), must: must.reverse() });
        }
        let as_access = |reads: &Set| {
            Ok(Map::from_wrapped(
                sink.input().clone(),
                sink.output().clone(),
                &reads.coalesce()?.formula,
            ))
        };
        Ok(Flow {
            sources,
            must_no_source: as_access(&unwritten)?,
            may_no_source: as_access(&window.open)?,
        })
    }

    fn writers(&self, sink: &Map, schedule: &UnionMap) -> Result<Vec<Writer>> {
        let must =
            self.must_sources.iter().enumerate().map(|(at, map)| (Some(Source::Must(at)), map));
        let may = self.may_sources.iter().enumerate().map(|(at, map)| (Some(Source::May(at)), map));
        let all = must.chain(may).chain(self.kills.iter().map(|map| (None, map)));
        let (elements, mut writers) = (sink.range_map(), Vec::new());
        for (source, access) in all.filter(|(_, access)| access.output() == sink.output()) {
            let instances = elements.apply_range(&access.reverse())?;
            writers.push(Writer { source, instances, dates: dates_of(access.input(), schedule) });
        }
        Ok(writers)
    }
}

/// The dates of one statement, among dates of one length.
fn dates_of(statement: &Tuple, schedule: &UnionMap) -> Map {
    let date = schedule.iter().next().map_or(Tuple::anonymous(0), |map| map.output().clone());
    schedule.get(statement, &date).cloned().unwrap_or_else(|| Map::empty(statement.clone(), date))
}

impl Window {
    fn new(read_dates: &Map, writers: &[Writer]) -> Result<Self> {
        let nothing = read_dates.with(Formula::default());
        let mut certain = nothing.clone();
        for writer in writers.iter().filter(|writer| writer.is_certain()) {
            certain = certain.union(&writer.instances.apply_range(&writer.dates)?);
        }
        let mut window =
            Self { last: nothing.clone(), earlier: nothing, open: read_dates.domain()? };
        let dates = Map::identity(read_dates.output().clone());
        for level in (0..dates.output().rank()).rev() {
            let earlier = read_dates.apply_range(&dates.with(ordered_at(level)).reverse())?;
            let last = certain.intersect(&earlier)?.intersect_domain(&window.open)?.lexmax()?;
            window.open = window.open.subtract(&last.domain()?)?.coalesce()?;
            window.last = window.last.union(&last);
            window.earlier = window.earlier.union(&earlier);
        }
        Ok(window)
    }

    /// Each read to the instances of a writer that reach it.
    fn reaching(&self, writer: &Writer) -> Result<Map> {
        let mut dates = self.last.clone();
        if !writer.is_certain() {
            let later = self.last.apply_range(&Map::lex_less(self.last.output().clone()))?;
            dates = dates
                .union(&later.intersect(&self.earlier)?)
                .union(&self.earlier.intersect_domain(&self.open)?);
        }
        dates.apply_range(&writer.dates.reverse())?.intersect(&writer.instances)?.coalesce()
    }
}

/// The part of `own` where no other instance, of any writer, reaches the read.
fn unrivalled(own: &Map, reaching: &[Map]) -> Result<Map> {
    let mut alone = own.clone();
    for rival in reaching {
        let others = if rival.output() == own.output() {
            let before = Map::lex_less(own.output().clone());
            before.union(&before.reverse())
        } else {
            Map::new(rival.output().clone(), own.output().clone(), &[])
        };
        alone = alone.subtract(&rival.apply_range(&others)?)?;
    }
    alone.coalesce()
}
