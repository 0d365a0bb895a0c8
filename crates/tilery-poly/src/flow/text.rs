//! Dataflow problems and their answers in isl's YAML.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use super::{Accesses, Relations};
use crate::budget::metered;
use crate::schedule::read_schedule;
use crate::yaml::{Reader, quoted};
use crate::{Error, Result, UnionMap};

/// Fills a value from a mapping. `entry` says whether it knows the key.
fn read<T: Default>(text: &str, entry: fn(&mut T, &mut Reader, &str) -> Result<bool>) -> Result<T> {
    let mut value = T::default();
    let mut checked = |reader: &mut Reader, key: &str, offset| {
        let is_known = entry(&mut value, reader, key)?;
        if is_known { Ok(()) } else { Err(reader.error(offset, format!("unknown key `{key}`"))) }
    };
    metered(|| Reader::read(text, |reader| reader.mapping(&mut checked)))?;
    Ok(value)
}

impl FromStr for Accesses {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        read(text, |accesses: &mut Self, reader, key| {
            match key {
                "sink" => accesses.sinks.extend(reader.object::<UnionMap>()?),
                "must_source" => accesses.must_sources.extend(reader.object::<UnionMap>()?),
                "may_source" => accesses.may_sources.extend(reader.object::<UnionMap>()?),
                "kill" => accesses.kills.extend(reader.object::<UnionMap>()?),
                "schedule_map" => accesses.schedule = reader.object()?,
                "schedule" => accesses.schedule = read_schedule(reader)?.dates()?,
                _ => return Ok(false),
            }
            Ok(true)
        })
    }
}

impl FromStr for Relations {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        read(text, |relations: &mut Self, reader, key| {
            let relation = match key {
                "must_dependence" => &mut relations.must_dependence,
                "may_dependence" => &mut relations.may_dependence,
                "must_no_source" => &mut relations.must_no_source,
                "may_no_source" => &mut relations.may_no_source,
                _ => return Ok(false),
            };
            *relation = reader.object()?;
            Ok(true)
        })
    }
}

impl Display for Relations {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "must_dependence: {}", quoted(&self.must_dependence))?;
        writeln!(f, "may_dependence: {}", quoted(&self.may_dependence))?;
        writeln!(f, "must_no_source: {}", quoted(&self.must_no_source))?;
        writeln!(f, "may_no_source: {}", quoted(&self.may_no_source))
    }
}
