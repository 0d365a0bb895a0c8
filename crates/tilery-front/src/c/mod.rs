//! Reads the `#pragma scop` regions of a C file into [`Program`]s.
//!
//! `lexer` and `parse` make a tree of each region from the preprocessor's output, and `read` turns
//! it into loops, branches and statements on single cells. A pointer has no length, so an array is
//! the box of the cells that the region touches. A second program computes those boxes, and says
//! whether the first one's assumptions hold.

mod lexer;
mod parse;
mod read;
mod source;
mod syntax;

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexSet;
use tilery_program::{DType, Program};

use self::lexer::Tokens;
pub use self::lexer::token_length;
use self::source::Source;
use self::syntax::{Scop, Variables};
use crate::Error;

pub struct File {
    pub regions: Vec<Region>,
    /// The names of all its macros.
    pub macros: BTreeSet<String>,
}

pub struct Region {
    /// The bytes of the file that its two pragmas take up.
    pub pragmas: [Range<usize>; 2],
    /// The lines on which they start.
    pub lines: [usize; 2],
    /// Its text, fit to be the argument of a macro.
    pub text: Vec<u8>,
    /// Its tokens after preprocessing, with nothing between them.
    pub expansion: String,
    pub nest: Nest,
}

/// What a region computes. The names in it are C expressions.
#[derive(Default)]
pub struct Nest {
    /// Its inputs and its arguments are named after the variables that they stand for. So are its
    /// results, which come last and hold the values that variables have after the region.
    pub program: Program,
    /// With the same inputs, it fills one `I64` array: whether `program`'s assumptions hold, and
    /// then for each axis of each argument the first index, the length, and the factor of its step.
    pub measure: Program,
    pub arguments: Vec<Argument>,
    /// The results that the region itself declares.
    pub declared: BTreeSet<String>,
    /// The results that are pointers. Each is given as a position in `origins`.
    pub pointers: BTreeSet<String>,
    /// The pointers and arrays whose values are handed on.
    pub origins: IndexSet<String>,
    /// The scalars to which a pointer might lead, and whether they are written.
    pub shared: Vec<(String, bool)>,
    /// Expressions and names of types, with the types that they were taken to have.
    pub types: BTreeSet<(String, DType)>,
    /// Constants, with the values that they were taken to have.
    pub constants: BTreeSet<(String, i64)>,
}

pub struct Argument {
    pub name: String,
    /// How many subscripts lead to a number.
    pub depth: usize,
    /// For each axis, the subscript that it comes from. A flat subscript gives several.
    pub subscripts: Vec<usize>,
    /// Whether the first subscript gives a pointer.
    pub has_row_pointers: bool,
    pub is_written: bool,
}

/// Why a region cannot be read, at the position of a token.
struct Refusal {
    at: usize,
    message: String,
    advice: Option<&'static str>,
}

type Parsed<T = ()> = Result<T, Refusal>;

impl Refusal {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), advice: None }
    }

    fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }
}

/// All that is known of the file.
struct Unit<'a> {
    source: &'a Source<'a>,
    tokens: &'a Tokens<'a>,
    variables: Variables,
    /// Whether `exp` and its kin may be a few ULP from the C library's.
    fastmath: bool,
}

/// `preprocessed` is what `cc -E -dD` makes of the file at `path`, which holds `source`.
pub fn read(
    path: &str,
    source: &[u8],
    preprocessed: &str,
    fastmath: bool,
) -> Result<File, Box<Error>> {
    let (source, tokens) = (Source::new(path, source), Tokens::new(preprocessed));
    let regions = parse::parse(&tokens).and_then(|(scops, variables)| {
        let unit = Unit { source: &source, tokens: &tokens, variables, fastmath };
        scops.iter().map(|scop| unit.region(scop)).collect()
    });
    let regions = regions.map_err(|refusal| source.report(&tokens, refusal))?;
    Ok(File { regions, macros: tokens.macros })
}

impl Unit<'_> {
    fn region(&self, scop: &Scop) -> Parsed<Region> {
        let ([start, end], source) = (scop.ends, self.source);
        let pragmas = [source.pragma(self.tokens, start)?, source.pragma(self.tokens, end)?];
        let inside = pragmas[0].end..pragmas[1].start;
        self.check_directives(&inside).map_err(|message| Refusal::new(start, message))?;
        Ok(Region {
            lines: [0, 1].map(|k| source.line(pragmas[k].start)),
            pragmas,
            text: source.as_argument(inside),
            expansion: (start + 1..end).map(|at| self.tokens.text(at)).collect(),
            nest: read::read(self, scop)?,
        })
    }

    /// The region's text is preprocessed twice in the output, and must mean the same both times.
    fn check_directives(&self, inside: &Range<usize>) -> Result<(), &'static str> {
        const UNPAIRED: &str = "an `#if` has only one of its ends in this region";
        let (mut open, mut defined) = (0, Vec::new());
        for directive in self.source.directives.iter().filter(|it| inside.contains(&it.span.start))
        {
            match directive.words[..] {
                [b"if" | b"ifdef" | b"ifndef", ..] => open += 1,
                [b"else" | b"elif" | b"endif", ..] if open == 0 => return Err(UNPAIRED),
                [b"endif", ..] => open -= 1,
                [b"include", ..] => return Err("a region cannot hold an `#include`"),
                [b"define", name, ..] => defined.push(name),
                [b"undef", name] if !defined.contains(&name) => {
                    return Err("a region can only `#undef` the macros that it defines");
                }
                _ => {}
            }
        }
        if open == 0 { Ok(()) } else { Err(UNPAIRED) }
    }
}
