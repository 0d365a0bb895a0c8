//! Places in the text, and the `loc(...)` that the text states.
//!
//! Of a named, fused or call-site location, the first place in a file is kept.

use super::{Alias, Parsed, Parser, invalid};
use crate::{Location, Operation};

/// Turns offsets, which must come in increasing order, into lines and columns.
#[derive(Default)]
pub(super) struct Lines {
    offset: usize,
    line: u32,
    line_start: usize,
}

impl Lines {
    pub fn find(&mut self, text: &str, offset: usize) -> (u32, u32) {
        let passed = &text.as_bytes()[self.offset..offset];
        if let Some(last) = passed.iter().rposition(|&byte| byte == b'\n') {
            self.line += passed.iter().filter(|&&byte| byte == b'\n').count() as u32;
            self.line_start = self.offset + last + 1;
        }
        self.offset = offset;
        (self.line + 1, (offset - self.line_start) as u32 + 1)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Place<'t> {
    Known(Location),
    /// `mlir-opt` defines these after the module.
    Alias {
        name: &'t str,
        offset: usize,
    },
}

impl<'t> Parser<'t> {
    /// Where the next token is.
    pub(super) fn here(&mut self) -> Location {
        let (line, column) = self.lines.find(self.text, self.at);
        Location::Source { file: self.file, line, column }
    }

    pub(super) fn trailing_location(&mut self) -> Parsed<Option<Place<'t>>> {
        if self.eat("loc") { self.between("(", ")", Self::place).map(Some) } else { Ok(None) }
    }

    fn place(&mut self) -> Parsed<Place<'t>> {
        if self.sees("#") {
            return Ok(Place::Alias { offset: self.at, name: self.prefixed(b'#', "a location")? });
        }
        self.nested(Self::spelled_location).map(Place::Known)
    }

    pub(super) fn location(&mut self) -> Parsed<Location> {
        let place = self.place()?;
        self.resolve(place)
    }

    fn resolve(&self, place: Place) -> Parsed<Location> {
        match place {
            Place::Known(location) => Ok(location),
            Place::Alias { name, offset } => match self.aliases.get(name) {
                Some(&Alias::Location(location)) => Ok(location),
                _ => invalid(offset, format!("`{name}` is not defined as a location")),
            },
        }
    }

    fn spelled_location(&mut self) -> Parsed<Location> {
        let parts = if self.eat("unknown") {
            Vec::new()
        } else if self.eat("callsite") {
            let callee = self.between("(", "at", Self::location)?;
            let caller = self.location()?;
            self.expect(")")?;
            vec![callee, caller]
        } else if self.eat("fused") {
            if self.sees("<") {
                self.between("<", ">", Self::attribute)?;
            }
            self.list("[", "]", Self::location)?
        } else if self.sees("\"") {
            vec![self.file_or_name()?]
        } else {
            return self.expected("a location");
        };
        Ok(parts.into_iter().find(|&part| part != Location::Unknown).unwrap_or_default())
    }

    fn file_or_name(&mut self) -> Parsed<Location> {
        let name = self.string()?;
        if self.sees("(") {
            return self.between("(", ")", Self::location);
        }
        if !self.eat(":") {
            return Ok(Location::Unknown);
        }
        let line = self.coordinate()?;
        let column = if self.eat(":") { self.coordinate()? } else { 0 };
        if self.eat("to") {
            if !self.sees(":") {
                self.coordinate()?;
            }
            self.expect(":")?;
            self.coordinate()?;
        }
        Ok(self.module.location(&name, line, column))
    }

    fn coordinate(&mut self) -> Parsed<u32> {
        Ok(self.number()?.bits(crate::Scalar::Unsigned(32))? as u32)
    }

    pub(super) fn apply_stated_locations(&mut self) -> Parsed {
        let mut operations = std::mem::take(&mut self.module.operations);
        if !self.stated_locations.is_empty() {
            self.relocate(&mut operations)?;
        }
        self.module.operations = operations;
        Ok(())
    }

    fn relocate(&self, operations: &mut [Operation]) -> Parsed {
        for operation in operations {
            if let Some(&place) = self.stated_locations.get(&operation.location) {
                operation.location = self.resolve(place)?;
            }
            operation.regions_mut().try_for_each(|region| self.relocate(&mut region.operations))?;
        }
        Ok(())
    }
}
