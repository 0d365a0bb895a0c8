//! Reads affine expressions, maps, sets and subscripts from MLIR's text.

use std::collections::HashMap;
use std::ops::Range;
use std::str::FromStr;

use super::AffineOperator::{self, Add, CeilDiv, FloorDiv, Mod, Mul};
use super::{AffineExpr, AffineMap, IntegerSet};

/// A mistake in the text of an expression, a map or a set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at byte {offset})")]
pub struct AffineSyntaxError {
    pub offset: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, AffineSyntaxError>;

/// Where the names of dimensions and symbols come from.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// Lists before the expressions.
    Declared,
    /// They are `d0`, `s0` and so on.
    Numbered,
    /// They are `%i` and `symbol(%n)`, numbered as they appear.
    Operands,
}

struct Reader<'t> {
    text: &'t str,
    /// The end of the last token.
    at: usize,
    depth: usize,
    naming: Naming,
    names: HashMap<&'t str, AffineExpr>,
    /// Where each dimension, and each symbol, is first named.
    inputs: [Vec<Range<usize>>; 2],
}

impl AffineMap {
    /// Reads a map such as `(i)[n] -> (i + n)` from the start of `text`, and gives its length too.
    pub fn parse_prefix(text: &str) -> Result<(Self, usize)> {
        let mut reader = Reader::new(text, Naming::Declared);
        Ok((reader.map()?, reader.at))
    }

    /// Reads subscripts such as `[%i + 1, symbol(%n)]`, or the same in parentheses. Also gives
    /// where each operand's name is, the dimensions first, and the length that was read.
    pub fn parse_subscripts(text: &str) -> Result<(Self, Vec<Range<usize>>, usize)> {
        let mut reader = Reader::new(text, Naming::Operands);
        let brackets = if reader.rest().starts_with('(') { ["(", ")"] } else { ["[", "]"] };
        let results = reader.list(brackets, "affine map", Reader::sum)?;
        let [dims, symbols] = reader.counts();
        Ok((Self::new(dims, symbols, &results), reader.inputs.concat(), reader.at))
    }
}

impl IntegerSet {
    /// Reads a set such as `(i)[n] : (i >= n)` from the start of `text`, and gives its length too.
    pub fn parse_prefix(text: &str) -> Result<(Self, usize)> {
        let mut reader = Reader::new(text, Naming::Declared);
        Ok((reader.set()?, reader.at))
    }
}

/// The dimensions are `d0`, `d1` and so on, and the symbols `s0`, `s1`.
impl FromStr for AffineExpr {
    type Err = AffineSyntaxError;
    fn from_str(text: &str) -> Result<Self> {
        Reader::new(text, Naming::Numbered).whole(None, Reader::sum)
    }
}

/// With or without `affine_map<...>` around it.
impl FromStr for AffineMap {
    type Err = AffineSyntaxError;
    fn from_str(text: &str) -> Result<Self> {
        Reader::new(text, Naming::Declared).whole(Some("affine_map"), Reader::map)
    }
}

/// With or without `affine_set<...>` around it.
impl FromStr for IntegerSet {
    type Err = AffineSyntaxError;
    fn from_str(text: &str) -> Result<Self> {
        Reader::new(text, Naming::Declared).whole(Some("affine_set"), Reader::set)
    }
}

fn fail<T>(offset: usize, message: impl Into<String>) -> Result<T> {
    Err(AffineSyntaxError { offset, message: message.into() })
}

/// The longest start of `text` whose characters all pass `test`.
fn leading(text: &str, test: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !test(c)).unwrap_or(text.len())]
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.')
}

impl<'t> Reader<'t> {
    fn new(text: &'t str, naming: Naming) -> Self {
        Self { text, at: 0, depth: 0, naming, names: HashMap::new(), inputs: Default::default() }
    }

    /// The text from the next token on.
    fn rest(&self) -> &'t str {
        let mut rest = self.text[self.at..].trim_ascii_start();
        while rest.starts_with("//") {
            rest = rest[leading(rest, |c| !matches!(c, '\n' | '\r')).len()..].trim_ascii_start();
        }
        rest
    }

    fn offset(&self) -> usize {
        self.text.len() - self.rest().len()
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        if is_next {
            self.at = self.offset() + token.len();
        }
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { fail(self.offset(), format!("expected '{token}'")) }
    }

    /// The identifier that comes next, or an empty string.
    fn word(&self) -> &'t str {
        let word = leading(self.rest(), is_in_name);
        if word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { word } else { "" }
    }

    fn counts(&self) -> [usize; 2] {
        self.inputs.each_ref().map(Vec::len)
    }

    fn whole<T>(mut self, keyword: Option<&str>, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let is_wrapped = keyword.is_some_and(|keyword| self.eat(keyword));
        self.expect(if is_wrapped { "<" } else { "" })?;
        let value = read(&mut self)?;
        self.expect(if is_wrapped { ">" } else { "" })?;
        if self.rest().is_empty() {
            Ok(value)
        } else {
            fail(self.offset(), "expected no more text")
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        what: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.eat(open) {
            return fail(self.offset(), format!("expected '{open}' in {what}"));
        }
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return fail(self.offset(), format!("expected '{close}' in {what}"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads the lists of names, and the arrow or colon after them.
    fn declarations(&mut self, separator: &str) -> Result<[usize; 2]> {
        self.list(["(", ")"], "dimensional identifier list", |this| this.declare(false))?;
        if self.rest().starts_with('[') {
            self.list(["[", "]"], "symbol list", |this| this.declare(true))?;
        }
        self.expect(separator)?;
        Ok(self.counts())
    }

    fn declare(&mut self, is_symbol: bool) -> Result<AffineExpr> {
        match self.word() {
            "" => fail(self.offset(), "expected bare identifier"),
            name if self.names.contains_key(name) => {
                fail(self.offset(), format!("redefinition of identifier '{name}'"))
            }
            name => Ok(self.input(name, is_symbol)),
        }
    }

    /// Takes `name`, which comes next, and makes it an input unless it is one.
    fn input(&mut self, name: &'t str, is_symbol: bool) -> AffineExpr {
        self.eat(name);
        *self.names.entry(name).or_insert_with(|| {
            let inputs = &mut self.inputs[usize::from(is_symbol)];
            inputs.push(self.at - name.len()..self.at);
            let make = if is_symbol { AffineExpr::symbol } else { AffineExpr::dim };
            make(inputs.len() - 1)
        })
    }

    fn map(&mut self) -> Result<AffineMap> {
        let [dims, symbols] = self.declarations("->")?;
        Ok(AffineMap::new(dims, symbols, &self.list(["(", ")"], "affine map range", Self::sum)?))
    }

    fn set(&mut self) -> Result<IntegerSet> {
        let [dims, symbols] = self.declarations(":")?;
        let constraints = self.list(["(", ")"], "integer set constraint list", Self::constraint)?;
        Ok(IntegerSet::new(dims, symbols, &constraints))
    }

    fn constraint(&mut self) -> Result<(AffineExpr, bool)> {
        let lhs = self.sum()?;
        match [">", "<", "="].into_iter().find(|first| self.eat(first)).filter(|_| self.eat("=")) {
            Some("<") => Ok((self.sum()? - lhs, false)),
            Some(first) => Ok((lhs - self.sum()?, first == "=")),
            None => fail(
                self.offset(),
                "expected '== affine-expr' or '>= affine-expr' at end of affine constraint",
            ),
        }
    }

    fn sum(&mut self) -> Result<AffineExpr> {
        let mut sum = self.product(false)?;
        loop {
            let offset = self.offset();
            let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign)) else {
                return Ok(sum);
            };
            let term = self.product(true)?;
            sum = combine(offset, Add, sum, if sign == "-" { -term } else { term })?;
        }
    }

    fn product(&mut self, follows_operator: bool) -> Result<AffineExpr> {
        let mut product = self.operand(follows_operator)?;
        loop {
            let offset = self.offset();
            let token = if self.rest().starts_with('*') { "*" } else { self.word() };
            let is_next = |operator: &AffineOperator| operator.spelling() == token;
            let Some(operator) = [Mul, Mod, FloorDiv, CeilDiv].into_iter().find(is_next) else {
                return Ok(product);
            };
            self.eat(token);
            product = combine(offset, operator, product, self.operand(true)?)?;
        }
    }

    fn operand(&mut self, follows_operator: bool) -> Result<AffineExpr> {
        let offset = self.offset();
        match self.rest().bytes().next() {
            Some(b'(' | b'-') => self.nested(),
            Some(b'0'..=b'9') => self.number(),
            Some(b'%') => self.value(false),
            _ if !self.word().is_empty() => self.name(),
            _ if follows_operator => fail(offset, "missing right operand of binary operator"),
            Some(b'+' | b'*') => fail(offset, "missing left operand of binary operator"),
            _ => fail(offset, "expected affine expression"),
        }
    }

    fn nested(&mut self) -> Result<AffineExpr> {
        self.depth += 1;
        if self.depth > AffineExpr::MAX_DEPTH {
            return too_deep(self.offset());
        }
        let inner = if self.eat("-") {
            -self.operand(true)?
        } else if self.eat("(") && self.rest().starts_with(')') {
            return fail(self.offset(), "no expression inside parentheses");
        } else {
            let inner = self.sum()?;
            self.expect(")")?;
            inner
        };
        self.depth -= 1;
        Ok(inner)
    }

    fn number(&mut self) -> Result<AffineExpr> {
        let offset = self.offset();
        let radix = if self.eat("0x") { 16 } else { 10 };
        let digits = leading(self.rest(), |c| c.is_digit(radix));
        self.eat(digits);
        let value = i64::from_str_radix(digits, radix);
        value.map(AffineExpr::constant).or_else(|_| fail(offset, "constant too large for index"))
    }

    fn name(&mut self) -> Result<AffineExpr> {
        let (offset, name) = (self.offset(), self.word());
        self.eat(name);
        let position = name[1..].parse::<u32>().ok().map(|position| position as usize);
        let found = match self.naming {
            Naming::Operands if name == "symbol" => {
                self.expect("(")?;
                let symbol = self.value(true)?;
                return self.expect(")").map(|()| symbol);
            }
            Naming::Numbered if name.starts_with('d') => position.map(AffineExpr::dim),
            Naming::Numbered if name.starts_with('s') => position.map(AffineExpr::symbol),
            _ => self.names.get(name).copied(),
        };
        found.map_or_else(|| fail(offset, format!("use of undeclared identifier '{name}'")), Ok)
    }

    /// An operand such as `%i` or `%pair#1`.
    fn value(&mut self, is_symbol: bool) -> Result<AffineExpr> {
        let rest = self.rest();
        let Some(tail) = rest.strip_prefix('%') else {
            return fail(self.offset(), "expected ssa id");
        };
        if self.naming != Naming::Operands {
            return fail(self.offset(), "unexpected ssa identifier");
        }
        let digits = |text| leading(text, |c| c.is_ascii_digit()).len();
        let length = match digits(tail) {
            0 => leading(tail, |c| is_in_name(c) || c == '-').len(),
            length => length,
        };
        let number = tail[length..].strip_prefix('#').map_or(0, |after| 1 + digits(after));
        Ok(self.input(&rest[..1 + length + number], is_symbol))
    }
}

fn too_deep<T>(offset: usize) -> Result<T> {
    let limit = AffineExpr::MAX_DEPTH;
    fail(offset, format!("the affine expression is nested more than {limit} levels deep"))
}

fn combine(
    offset: usize,
    operator: AffineOperator,
    lhs: AffineExpr,
    rhs: AffineExpr,
) -> Result<AffineExpr> {
    let culprit = match operator {
        _ if operator == Add || rhs.is_symbolic_or_constant() => None,
        Mul if lhs.is_symbolic_or_constant() => None,
        Mul => Some("at least one of the multiply operands".to_owned()),
        _ => Some(format!("right operand of {}", operator.spelling())),
    };
    if let Some(culprit) = culprit {
        let rule = "has to be either a constant or symbolic";
        return fail(offset, format!("non-affine expression: {culprit} {rule}"));
    }
    let expr = AffineExpr::binary(operator, lhs, rhs);
    if expr.facts().depth > AffineExpr::MAX_DEPTH { too_deep(offset) } else { Ok(expr) }
}
