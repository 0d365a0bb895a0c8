//! Python's format specifications: `[[fill]align][sign][#][0][width][,][.precision][type]`.

use std::iter::Peekable;
use std::str::Chars;

use super::float::Decimal;

/// The largest width or precision.
const MAX_WIDTH: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub separator: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Spec {
    /// `None` if it is malformed or too wide.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut chars, mut spec) = (text.chars().peekable(), Self::default());
        if text.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
            spec.fill = chars.next();
        }
        spec.align = chars.next_if(|&c| "<>=^".contains(c));
        spec.sign = chars.next_if(|&c| "+- ".contains(c));
        spec.alternate = chars.next_if_eq(&'#').is_some();
        spec.zeros = chars.next_if_eq(&'0').is_some();
        spec.width = count(&mut chars)?;
        spec.separator = chars.next_if(|&c| ",_".contains(c));
        if chars.next_if_eq(&'.').is_some() {
            chars.peek().filter(|c| c.is_ascii_digit())?;
            spec.precision = Some(count(&mut chars)?);
        }
        spec.kind = chars.next();
        chars.next().is_none().then_some(spec)
    }

    /// Reads what follows a `%` in a printf-style format.
    pub fn parse_printf(chars: &mut Peekable<Chars>) -> Option<Self> {
        let flags: String =
            std::iter::from_fn(|| chars.next_if(|&c| "-+ #0".contains(c))).collect();
        let width = count(chars)?;
        let precision = if chars.next_if_eq(&'.').is_some() { Some(count(chars)?) } else { None };
        chars.next_if(|&c| "hlL".contains(c));
        let (kind, is_left) = (chars.next()?, flags.contains('-'));
        let align = Some(if is_left { '<' } else { '>' });
        let padded = Self { align, width, precision, kind: Some(kind), ..Self::default() };
        let zeros = flags.contains('0') && !is_left;
        let sign = "+ ".chars().find(|&sign| flags.contains(sign));
        let (align, alternate) = (align.filter(|_| !zeros), flags.contains('#'));
        Some(if "sr".contains(kind) {
            padded
        } else {
            Self { align, sign, alternate, zeros, ..padded }
        })
    }

    pub fn wants_float(&self) -> bool {
        self.kind.is_some_and(|kind| "eEfFgG%".contains(kind))
    }

    pub fn suits_string(&self) -> bool {
        matches!(self.kind, None | Some('s'))
            && (self.sign, self.separator, self.alternate) == (None, None, false)
            && self.align != Some('=')
    }

    pub fn suits_number(&self, is_float: bool) -> bool {
        let suits_integer = self.precision.is_none()
            && self.kind.is_none_or(|kind| {
                kind == 'd' || "boxX".contains(kind) && self.separator.is_none() && !self.alternate
            });
        // Python would put separators among the zeros too.
        let groups_padding = self.separator.is_some() && (self.zeros || self.fill == Some('0'));
        !groups_padding
            && (self.wants_float() || if is_float { self.kind.is_none() } else { suits_integer })
    }

    pub fn string(&self, text: &str) -> String {
        let text: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        self.pad("", &text, '<')
    }

    pub fn integer(&self, value: i128) -> String {
        let size = value.unsigned_abs();
        let digits = match self.kind {
            Some('b') => format!("{size:b}"),
            Some('o') => format!("{size:o}"),
            Some('x') => format!("{size:x}"),
            Some('X') => format!("{size:X}"),
            _ => size.to_string(),
        };
        self.signed(value < 0, &digits)
    }

    pub fn float(&self, value: f64) -> String {
        let is_percentage = self.kind == Some('%');
        let size = if is_percentage { value.abs() * 100.0 } else { value.abs() };
        let mut text = if size.is_finite() { self.digits(size) } else { size.to_string() };
        match self.kind {
            Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
            _ => text.make_ascii_lowercase(),
        }
        text.extend(is_percentage.then_some('%'));
        self.signed(value.is_sign_negative() && !value.is_nan(), &text)
    }

    fn digits(&self, size: f64) -> String {
        let (precision, point) =
            (self.precision.unwrap_or(6), if self.alternate { "." } else { "" });
        let significant = || {
            let digits = Decimal::rounded(size, precision.max(1));
            if self.alternate { digits } else { digits.trimmed() }
        };
        let (digits, limit, bare) = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('e') => return Decimal::rounded(size, precision + 1).scientific(point),
            Some('f' | '%') if precision == 0 => return format!("{size:.0}{point}"),
            Some('f' | '%') => return format!("{size:.precision$}"),
            Some(_) => (significant(), precision.max(1), point),
            None if self.precision.is_some() => (significant(), precision.max(1) - 1, ".0"),
            None => (Decimal::shortest(size), 16, ".0"),
        };
        let is_moderate = (-4..limit as i32).contains(&digits.exponent);
        if is_moderate { digits.positional(bare) } else { digits.scientific(point) }
    }

    fn signed(&self, is_negative: bool, text: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let mut text = text.to_owned();
        if let Some(separator) = self.separator {
            let whole = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
            (1..whole).rev().skip(2).step_by(3).for_each(|at| text.insert(at, separator));
        }
        self.pad(&String::from_iter(sign), &text, if self.zeros { '=' } else { '>' })
    }

    fn pad(&self, sign: &str, text: &str, align: char) -> String {
        let room = self.width.saturating_sub(sign.len() + text.chars().count());
        let [before, between, after] = match self.align.unwrap_or(align) {
            '<' => [0, 0, room],
            '=' => [0, room, 0],
            '^' => [room / 2, 0, room - room / 2],
            _ => [room, 0, 0],
        }
        .map(|n| self.fill.unwrap_or(if self.zeros { '0' } else { ' ' }).to_string().repeat(n));
        format!("{before}{sign}{between}{text}{after}")
    }
}

/// The number that the next digits spell, which is zero if there are none.
fn count(chars: &mut Peekable<Chars>) -> Option<usize> {
    std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)?.to_digit(10))
        .try_fold(0, |n, digit| Some(10 * n + digit as usize).filter(|&n| n <= MAX_WIDTH))
}
