//! The digits of a float that is finite and not negative, laid out as Python does it.

/// `d.ddd` times a power of ten.
pub(super) struct Decimal {
    digits: String,
    pub exponent: i32,
}

impl Decimal {
    /// The fewest digits that tell `value` from its neighbours.
    pub fn shortest(value: impl std::fmt::LowerExp) -> Self {
        Self::parse(&format!("{value:e}"))
    }

    pub fn rounded(value: f64, digits: usize) -> Self {
        Self::parse(&format!("{value:.*e}", digits - 1))
    }

    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').expect("Rust's scientific notation");
        Self { digits: mantissa.replace('.', ""), exponent: exponent.parse().expect("an integer") }
    }

    pub fn trimmed(mut self) -> Self {
        self.digits.truncate(self.digits.trim_end_matches('0').len().max(1));
        self
    }

    /// `bare` follows the digits if none is after the point.
    pub fn scientific(&self, bare: &str) -> String {
        let (first, rest) = self.digits.split_at(1);
        format!("{first}{}e{:+03}", fraction(rest, bare), self.exponent)
    }

    pub fn positional(&self, bare: &str) -> String {
        let Ok(places) = usize::try_from(self.exponent) else {
            return format!("0.{}{}", "0".repeat((-self.exponent - 1) as usize), self.digits);
        };
        let digits = format!("{:0<1$}", self.digits, places + 1);
        let (whole, rest) = digits.split_at(places + 1);
        format!("{whole}{}", fraction(rest, bare))
    }
}

fn fraction(digits: &str, bare: &str) -> String {
    if digits.is_empty() { bare.to_owned() } else { format!(".{digits}") }
}

/// `str` of a `float32`, as NumPy 2.3 and later have it.
pub(super) fn single(value: f32) -> String {
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let (sign, digits) = (value.is_sign_negative().then_some("-"), Decimal::shortest(value.abs()));
    let is_moderate = value == 0.0 || (1e-4..1e6).contains(&f64::from(value.abs()));
    let text = if is_moderate { digits.positional(".0") } else { digits.scientific("") };
    format!("{}{text}", sign.unwrap_or_default())
}
