//! Reads MLIR's text, in custom and generic forms.
//!
//! The parser descends recursively over the bytes, with no separate lexer: what a token is depends
//! on where it stands, as in `4x8xf32`. A region has one block, so a value is defined before it is
//! used, and each type that the text gives for an operand is checked as it is read.

mod attribute;
mod by_format;
mod by_hand;
mod cursor;
mod draft;
mod function;
mod generic;
mod location;
mod number;
mod parallel;
mod region;
mod types;

use rustc_hash::FxHashMap;

use crate::{Attribute, FileId, Location, Module, Type, VerifyError};
use location::{Lines, Place};
use region::Definition;

/// How deep regions, attributes, types and locations may nest.
pub const MAX_NESTING: usize = 256;

/// The bytes that a text may grow by through its aliases, besides 64 times its own length.
const MAX_GROWTH: usize = 16 << 20;

/// Why a text was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseErrorKind {
    /// It breaks a rule of MLIR's.
    Invalid,
    /// It needs an operation, a type or a form that this crate does not have.
    Unsupported,
    /// It passes a limit of size or nesting.
    TooLarge,
}

/// The first mistake in a text. Lines and columns count from 1, and columns count bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct ParseError {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
    pub kind: ParseErrorKind,
}

/// What [`Module::parse_with`] allows beyond [`Module::parse`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Keeps operations of unknown dialects that are in generic form and have no regions, as
    /// `mlir-opt --allow-unregistered-dialect` does.
    pub allow_unregistered: bool,
}

impl Module {
    /// Reads and verifies a module. `file` names the text in errors and locations.
    ///
    /// ```
    /// use tilery_ir::Module;
    ///
    /// let text = "func.func @twice(%x: f32) -> f32 {
    ///     %y = arith.addf %x, %x : f32
    ///     return %y : f32
    /// }";
    /// assert!(Module::parse(text, "twice.mlir").unwrap().function("twice").is_some());
    ///
    /// let error = Module::parse(&text.replace("addf", "addi"), "twice.mlir").unwrap_err();
    /// assert_eq!(error.to_string(), "twice.mlir:2:10: `arith.addi` takes signless integers, not f32");
    /// ```
    pub fn parse(text: &str, file: &str) -> Result<Self, ParseError> {
        Self::parse_with(text, file, ParseOptions::default())
    }

    pub fn parse_with(text: &str, file: &str, options: ParseOptions) -> Result<Self, ParseError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let error = |(line, column), message, kind| ParseError {
            file: file.to_owned(),
            line,
            column,
            message,
            kind,
        };
        let failed = |failure: Box<Failure>| {
            error(Lines::default().find(text, failure.offset), failure.message, failure.kind)
        };
        let mut parser = Parser::new(text, file, options);
        parser.whole_text().map_err(failed)?;
        // Until now each operation's location is its place in the text, where a mistake is wanted.
        parser.module.verify().map_err(|VerifyError { location, message, name, .. }| {
            let place = match location {
                Location::Source { line, column, .. } => (line, column),
                Location::Unknown => (1, 1),
            };
            error(place, format!("`{name}` {message}"), ParseErrorKind::Invalid)
        })?;
        parser.apply_stated_locations().map_err(failed)?;
        Ok(parser.module)
    }
}

struct Failure {
    offset: usize,
    message: String,
    kind: ParseErrorKind,
}

type Parsed<T = ()> = Result<T, Box<Failure>>;

#[cold]
fn fail<T>(kind: ParseErrorKind, offset: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Failure { offset, message: message.into(), kind }))
}

fn invalid<T>(offset: usize, message: impl Into<String>) -> Parsed<T> {
    fail(ParseErrorKind::Invalid, offset, message)
}

fn unsupported<T>(offset: usize, what: impl std::fmt::Display) -> Parsed<T> {
    fail(ParseErrorKind::Unsupported, offset, format!("{what} is not supported"))
}

/// What `#name` stands for.
enum Alias {
    Location(Location),
    /// With the length and the depth that it would have if written out.
    Attribute {
        attribute: Attribute,
        length: usize,
        depth: usize,
    },
}

struct Parser<'t> {
    text: &'t str,
    /// The start of the next token.
    at: usize,
    options: ParseOptions,
    module: Module,
    file: FileId,
    lines: Lines,
    depth: usize,
    deepest: usize,
    growth: usize,
    /// Whether `func.` may be left out of a name here.
    is_in_function: bool,
    values: FxHashMap<&'t str, Definition>,
    /// The keys of `values`, in the order of their definition.
    names: Vec<&'t str>,
    aliases: FxHashMap<&'t str, Alias>,
    /// Type aliases, and the text of each memref type that has been read.
    types: FxHashMap<&'t str, Type>,
    /// The `loc(...)` of the operation at each place in the text.
    stated_locations: FxHashMap<Location, Place<'t>>,
}

impl<'t> Parser<'t> {
    fn new(text: &'t str, file: &str, options: ParseOptions) -> Self {
        let mut module = Module::default();
        Self {
            text,
            at: 0,
            options,
            file: module.file(file),
            module,
            lines: Lines::default(),
            depth: 0,
            deepest: 0,
            growth: 0,
            is_in_function: false,
            values: FxHashMap::default(),
            names: Vec::new(),
            aliases: FxHashMap::default(),
            types: FxHashMap::default(),
            stated_locations: FxHashMap::default(),
        }
    }

    fn whole_text(&mut self) -> Parsed {
        let mut has_module = false;
        self.advance(0);
        while self.at < self.text.len() {
            if self.sees("#") {
                self.attribute_alias()?;
            } else if self.sees("!") {
                self.type_alias()?;
            } else if self.sees("{-#") {
                return unsupported(self.at, "a section of resources");
            } else if has_module {
                return unsupported(self.at, "an operation beside a module");
            } else if self.module.operations.is_empty() && self.outer_module()? {
                has_module = true;
            } else {
                let operation = self.operation()?;
                self.module.operations.push(operation);
            }
        }
        Ok(())
    }

    /// Reads a `builtin.module`, if one comes next.
    fn outer_module(&mut self) -> Parsed<bool> {
        let (start, mut attributes) = (self.at, Vec::new());
        let body = if self.eat("module") || self.eat("builtin.module") {
            self.module.symbol = if self.sees("@") { Some(self.symbol()?) } else { None };
            if self.eat("attributes") {
                attributes = self.dictionary()?;
            }
            self.region(&[])?
        } else if self.eat("\"builtin.module\"") {
            self.expect_all(&["(", ")"])?;
            attributes = self.properties()?;
            let body = self.between("(", ")", |this| this.region(&[]))?;
            attributes.extend(self.optional_dictionary()?);
            self.expect_all(&[":", "(", ")", "->", "(", ")"])?;
            body
        } else {
            return Ok(false);
        };
        self.trailing_location()?;
        if !body.arguments.is_empty() {
            return invalid(start, "a module has no arguments");
        }
        self.module.operations = body.operations;
        for (name, attribute) in attributes {
            match (name.as_str(), attribute) {
                ("sym_name", Attribute::Text(symbol)) => self.module.symbol = Some(symbol),
                (_, attribute) if name.contains('.') || name == "sym_visibility" => {
                    self.module.attributes.push((name, attribute));
                }
                _ => return invalid(start, format!("`{name}` must start with a dialect's name")),
            }
        }
        Ok(true)
    }

    /// Runs `read` one level deeper.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach(1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn reach(&mut self, levels: usize) -> Parsed {
        self.deepest = self.deepest.max(self.depth + levels);
        if self.depth + levels > MAX_NESTING {
            let message = format!("nesting passes the limit of {MAX_NESTING} levels");
            return fail(ParseErrorKind::TooLarge, self.at, message);
        }
        Ok(())
    }

    /// Accounts for something that takes more memory than its text suggests.
    fn grow(&mut self, offset: usize, bytes: usize) -> Parsed {
        self.growth = self.growth.saturating_add(bytes);
        let limit = MAX_GROWTH + 64 * self.text.len();
        if self.growth > limit {
            let message = format!("written out in full, the module passes {limit} bytes");
            return fail(ParseErrorKind::TooLarge, offset, message);
        }
        Ok(())
    }
}
